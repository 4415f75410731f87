import pytest

from airflow_provider_omgov.cli import main
from airflow_provider_omgov.openmetadata.endpoint import Endpoint
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.sandbox.server import Sandbox
from tests.support.caller import Caller
from tests.support.payloads import add, ref


def test_two_sandboxes_in_one_process_each_keep_to_their_release():
    def accepts(sandbox):
        admin = Caller(sandbox.url, sandbox.admin_token)
        admin.ok("PUT", "/glossaries", {"name": "g", "description": "d"})
        a, b = (admin.ok("PUT", "/glossaryTerms", {"glossary": "g", "name": it, "description": "d"}) for it in "ab")
        plain = ref(b, "glossaryTerm")
        related = [
            admin("PATCH", f"/glossaryTerms/{a['id']}", [add("/relatedTerms", [it])]) for it in (plain, {"term": plain})
        ]
        iceberg = admin("PUT", "/services/databaseServices", {"name": "s", "serviceType": "Iceberg"})
        return admin.ok("GET", "/system/version")["version"], *(it.ok for it in (*related, iceberg))

    with Sandbox(version="1.12") as old, Sandbox(version="1.13.0") as new:
        assert (accepts(old), accepts(new)) == (("1.12.1", True, False, True), ("1.13.0", False, True, False))


@pytest.mark.parametrize("version", ["2", "3.0", "1.6.0", "latest", ""])
def test_the_command_refuses_a_version_that_it_cannot_pose_as(version, capsys):
    assert main(["sandbox", "--port", "0", "--version", version]) != 0
    assert "1.12, 1.13, 2.0, 2.1" in capsys.readouterr().err


def test_a_client_warns_once_of_an_unknown_newer_server(caplog):
    with Sandbox(version="2.2.0") as sandbox:
        http = Http(Endpoint(url=sandbox.url, token=sandbox.bot_token))
        assert http.server_version == http.server_version == "2.2.0"
    assert caplog.text.count("2.2.0 is newer than this provider") == 1
