"""The hook and the client: URLs, tokens, TLS, retries and what their errors say."""

import json
import logging
import ssl
import subprocess
import sys
import threading

import jwt
import pytest
import trustme
from cryptography.fernet import Fernet

from airflow_provider_omgov import CsvSource, Selector
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.http_session import HttpSession
from airflow_provider_omgov.hooks import IcebergCatalogHook, OpenMetadataHook
from airflow_provider_omgov.openmetadata import http
from airflow_provider_omgov.operators import BulkTagOperator, IngestTablesOperator
from tests.support.lake import stack_properties
from tests.support.needs import lacks
from tests.support.proxy import HANG_UP, Proxy, Reply
from tests.support.tasks import connect, counts, fails, run

KEY = Fernet.generate_key().decode()


def encrypted(token):
    return "fernet:" + Fernet(KEY).encrypt(token.encode()).decode()


@pytest.fixture
def hook(monkeypatch, proxy, bot):
    def hook(**fields):
        defaults = {"conn_type": "omgov", "host": proxy.url, "password": bot.token}
        return OpenMetadataHook(connect(monkeypatch, "openmetadata_default", **(defaults | fields)))

    return hook


@pytest.fixture
def tagging(put_table, unique):
    put_table()
    return {"select": Selector(service=unique), "tags": ["Tier.Tier1"]}


@pytest.mark.parametrize(
    ("fields", "url"),
    [
        ({"host": "http://om:8585"}, "http://om:8585"),
        ({"host": " https://om/api/ "}, "https://om"),
        ({"host": "https://corp/om/api/v1", "port": 8443}, "https://corp:8443/om"),
        ({"host": "om:9000"}, "http://om:9000"),
        ({"conn_type": "openmetadata", "host": "om"}, "http://om:8585"),
        ({"conn_type": "openmetadata", "host": "om", "schema": "https", "port": 443}, "https://om:443"),
    ],
)
def test_the_host_may_be_written_in_any_usual_way(hook, fields, url):
    assert hook(**fields).url == url


def test_the_connection_test_names_the_server_and_the_user(hook):
    passed, message = hook().test_connection()
    assert (passed, "as ingestion-bot" in message) == (True, True)


@pytest.mark.parametrize("dress", [encrypted, "{}\n".format, "Bearer {}".format])
def test_a_token_works_as_people_copy_it(hook, bot, dress):
    assert hook(
        password=dress(bot.token), extra={"fernet_key": KEY, "verify": "", "public_url": None}
    ).test_connection()[0]


def test_each_fault_has_its_own_sentence_with_no_secret_and_no_retry(hook, tagging, bot, proxy, caplog):
    caplog.set_level(logging.DEBUG)
    expired = jwt.encode({"sub": "ingestion-bot", "exp": 1_700_000_000}, "k" * 32)
    faults = {
        "set the fernet_key extra": {"password": encrypted(bot.token)},
        "does not decrypt": {"password": encrypted(bot.token), "extra": {"fernet_key": Fernet.generate_key().decode()}},
        "expired on 2023-11-14": {"password": expired},
        "does not accept (401)": {"password": "garbage"},
        "has no token": {"password": ""},
        "stray character": {"password": f"{bot.token[:50]}\n{bot.token[50:]}"},
        "web page (HTML)": {"host": f"{proxy.url}/explore"},
        "must be a URL": {"host": "ftp://user:hunter2@om"},
        "path of a CA file": {"extra": {"verify": "/no/such.pem"}},
    }
    if lacks("a web UI"):
        del faults["web page (HTML)"]
    for said, fields in faults.items():
        passed, message = hook(**fields).test_connection()
        failure = fails(BulkTagOperator, **tagging)
        assert (passed, failure.message, failure.retried) == (False, message, False)
        assert [other for other in faults if other in message] == [said]
        assert ". " not in message
        for secret in (bot.token[50:], KEY, "hunter2", fields.get("password") or KEY):
            assert secret not in f"{failure} {caplog.text}"


@pytest.mark.needs("4xx for each malformed request")
def test_a_refused_token_that_never_ends_is_explained_too(hook):
    endless = jwt.encode({"sub": "ingestion-bot", "exp": 2**63 - 1}, "k" * 32)
    assert "does not accept (401)" in hook(password=endless).test_connection()[1]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(302, headers={"Location": "/login"}), "redirect"),
        (Reply(404, b"default backend"), "does not serve"),
        (Reply.of(200, {"hello": 1}), "does not serve"),
    ],
)
def test_another_service_at_the_url_is_not_taken_for_an_empty_catalog(tagging, proxy, reply, said):
    proxy.on("*", "", reply, times=-1)
    assert said in fails(BulkTagOperator, allow_empty=True, **tagging).message


def test_a_403_says_what_was_refused_and_hides_tokens(tagging, proxy, bot):
    proxy.on("GET", "/tables", Reply.of(403, {"code": 403, "message": f"[ViewAll] not allowed for {bot.token}"}))
    failure = fails(BulkTagOperator, **tagging)
    assert ("(403)" in failure.message, "ViewAll" in failure.message, failure.retried) == (True, True, False)
    assert bot.token not in failure.message


def test_a_403_that_no_role_can_lift_asks_for_an_admins_token(tagging, proxy):
    proxy.on("GET", "/tables", Reply.of(403, {"message": "Principal: CatalogPrincipal{name='bot'} is not admin"}))
    assert "use an admin's token" in fails(BulkTagOperator, **tagging).message


@pytest.mark.parametrize("operator", [BulkTagOperator, IngestTablesOperator])
def test_a_missing_connection_is_named(tagging, operator):
    source = CsvSource(service="s", uri="s3://bucket", conn_id="nope")
    arguments = {"source": source} if operator is IngestTablesOperator else {**tagging, "openmetadata_conn_id": "nope"}
    failure = fails(operator, **arguments)
    assert ('no connection "nope"' in failure.message, failure.retried) == (True, False)


CUT = Reply(200, b'{"data": [', {"Content-Length": "500"})


@pytest.mark.parametrize("reply", [*map(Reply, (429, 502, 503, 504)), HANG_UP, CUT], ids=lambda it: str(it.status))
@pytest.mark.parametrize("method", ["GET", "PATCH"])
def test_a_passing_fault_is_retried(tagging, proxy, om, method, reply):
    proxy.on(method, "/tables", reply, times=3)
    assert counts(run(BulkTagOperator, **tagging)) == {"updated": 1}
    assert om.tags("sales.t") == ["Tier.Tier1"]


def test_pauses_grow_and_respect_retry_after(tagging, proxy, monkeypatch):
    pauses = []
    monkeypatch.setattr(http, "FIRST_PAUSE", 1)
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": pauses.append}))
    proxy.on("GET", "/tables", Reply(429, headers={"Retry-After": "30"}))
    proxy.on("GET", "/tables", Reply(503), times=-1)
    assert fails(BulkTagOperator, **tagging).retried
    assert [int(pause) for pause in pauses] == [30, 2, 4, 8, 16]


def test_an_insert_is_never_repeated(hook, proxy):
    proxy.on("POST", "", HANG_UP, times=-1)
    with hook().server() as server, pytest.raises(OmgovError, match="did not answer"):
        server.http.send("POST", "/dataQuality/testCases/testCaseResults/x", {})
    assert len(proxy.writes) == 1


def test_one_busy_moment_for_every_thread_is_no_outage(hook, proxy):
    proxy.on("POST", "", Reply(503), times=16)
    with hook().server() as server:
        for _ in range(16):
            with pytest.raises(OmgovError, match="503"):
                server.http.send("POST", "/dataQuality/testCases/testCaseResults/x", {})
        assert server.http.get("/system/version")["version"]


@pytest.mark.parametrize("start", [b"", b'{"data": [{"na'])
def test_a_reply_that_ends_early_is_asked_for_again(tagging, proxy, start):
    proxy.on("GET", "/tables", Reply(200, start, {"Content-Type": "application/json"}))
    assert counts(run(BulkTagOperator, **tagging)) == {"updated": 1}


def test_a_silent_server_times_out(hook, proxy):
    released = threading.Event()
    proxy.on("GET", "", lambda _: released.wait(30) and HANG_UP)
    passed, message = hook(extra={"timeout": 0.2}).test_connection()
    released.set()
    assert (passed, "timed out" in message) == (False, True)


def test_a_server_that_goes_down_ends_the_task_soon_with_every_table_named(tagging, put_table, proxy, monkeypatch):
    monkeypatch.setattr(http, "GIVE_UP_AFTER", 2 * http.ATTEMPTS)
    for index in range(39):
        put_table(f"t{index}")
    proxy.on("PATCH", "", Reply(503), times=-1)
    assert counts(fails(BulkTagOperator, **tagging).report) == {"failed": 40}
    assert len(proxy.writes) < 20 * http.ATTEMPTS


def test_tls_is_verified_unless_the_connection_says_otherwise(hook, server_url, tmp_path):
    authority, context, pem = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), tmp_path / "ca.pem"
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(pem)
    with Proxy(server_url, tls=context) as secure:
        for extra in ({}, {"verifySSL": "no-ssl"}):
            assert "not trusted" in hook(host=secure.url, extra=extra).test_connection()[1]
        for extra in ({"verify": str(pem)}, {"verify": False}, {"verifySSL": "validate", "sslConfig": str(pem)}):
            assert hook(host=secure.url, extra=extra).test_connection()[0]


def test_get_conn_gives_the_sdks_client(hook, put_table, bot, server_version):
    from importlib.metadata import version

    from metadata.generated.schema.entity.data.table import Table

    if not version("openmetadata-ingestion").startswith("{}.{}.".format(*server_version)):
        pytest.skip("the SDK talks only to a server of its own version")
    fqn = put_table().json()["fullyQualifiedName"]
    client = hook(password=encrypted(bot.token), extra={"fernet_key": KEY}).get_conn()
    assert client.get_by_name(Table, fqn).name.root == "t"


def test_a_whole_task_runs_in_a_plain_process_without_the_sdk(bucket, files):
    (bucket / "a.csv").write_text("a,b\n1,2\n")
    script = (
        "import json, sys; from airflow_provider_omgov import *; from airflow_provider_omgov.operators import *;"
        f"report = IngestTablesOperator(task_id='t', source={files!r}).execute({{}});"
        "print(json.dumps([report['counts']['created'], 'metadata' in sys.modules]))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert json.loads(output.splitlines()[-1]) == [1, False]


@pytest.mark.stack
@pytest.mark.parametrize(
    ("changed", "said"), [({}, "Connected"), ({"scope": "other"}, "other"), ({"warehouse": "nope"}, "nope")]
)
def test_the_iceberg_connection_test_asks_the_real_catalog(monkeypatch, changed, said):
    extra = stack_properties(credential=None, **changed)
    fields = {"host": extra.pop("uri"), "login": "airflow", "password": "airflow-secret", "extra": extra}
    passed, message = IcebergCatalogHook(
        connect(monkeypatch, "lake", conn_type="omgov_iceberg", **fields)
    ).test_connection()
    assert (passed, said in message, "airflow-secret" in message) == (not changed, True, False)


def test_a_session_finds_each_hosts_own_proxy(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "localhost")
    session = HttpSession()
    for url, proxy in [("http://localhost/a", None), ("http://127.0.0.1/a", "http://127.0.0.1:9")] * 2:
        assert session.merge_environment_settings(url, {}, None, True, None)["proxies"].get("http") == proxy


def test_a_garbled_variable_is_not_called_missing_nor_repeated(tagging, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_OPENMETADATA_DEFAULT", "{'conn_type': 'omgov', 'password': 'SECRET'}")
    (failure,) = fails(BulkTagOperator, **tagging).report["failures"]
    assert failure["reason"].startswith("Airflow cannot read the variable AIRFLOW_CONN_OPENMETADATA_DEFAULT")
    assert "SECRET" not in failure["reason"]


def test_a_server_that_never_answers_points_to_the_connection(hook, proxy, monkeypatch):
    monkeypatch.setattr(http, "LONGEST_PAUSE", 0)
    proxy.on("GET", "", HANG_UP, times=-1)
    is_working, said = hook().test_connection()
    assert not is_working
    assert 'check the scheme, host and port of connection "openmetadata_default"' in said
