"""`omgov demo`, run as a user runs it."""

import os
import re
import signal
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from airflow_provider_omgov import CsvSource
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.demo import evidence, names, target
from airflow_provider_omgov.operators import IngestTablesOperator
from airflow_provider_omgov.sandbox.server import Sandbox
from tests.in_airflow.support import Api
from tests.support.caller import Caller
from tests.support.proxy import Proxy, Reply
from tests.support.tasks import connect, counts, run

OLD_LINE = version("apache-airflow").startswith("3.1.")
default_line = pytest.mark.skipif(OLD_LINE, reason="the demo needs the default line")
ROUTES = "services/databaseServices databases databaseSchemas tables classifications tags policies roles teams users"
ROUTES += " domains services/pipelineServices pipelines"


@pytest.fixture
def start(tmp_path):
    """Starts the demo for a user whose own Airflow settings would break it."""
    (tmp_path / "tmp").mkdir()
    own = {
        "AIRFLOW_HOME": str(tmp_path / "own-home"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": "nonsense://",
        "OPENMETADATA_TOKEN": "",
        "TMPDIR": str(tmp_path / "tmp"),
    }
    started = []

    def start(*arguments, **environment):
        command = [Path(sys.executable).with_name("omgov"), "demo", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | own | environment, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait()
    assert not (tmp_path / "own-home").exists()


@pytest.fixture
def demo(start):
    def demo(*arguments, **environment):
        process = start(*arguments, **environment)
        output = process.stdout.read()
        return process.wait(), output

    return demo


def everything(admin):
    return {
        (kind, it["fullyQualifiedName"], it["version"])
        for kind in ROUTES.split()
        for it in admin.ok("GET", f"/{kind}?include=all&limit=1000")["data"]
    }


def read_until_ui(process):
    output = ""
    for line in process.stdout:
        output += line
        if "Ctrl-C" in line:
            return output
    pytest.fail(output)


@default_line
def test_it_shows_what_landed_and_leaves_nothing_behind(demo, tmp_path):
    status, output = demo()
    assert status == 0, output
    for shown in (
        "test double",
        "시청",
        "north | ****",
        "승차, 하차 -> riders",
        f"403 for {names.TRIPS}",
        "Nothing changed",
        "The plan: ",
        "+Tier.Tier3",
        f"{names.TRIPS}: Tier.Tier1, {names.OWNERS}, {names.DOMAIN}",
    ):
        assert shown in output
    assert len(output.splitlines()) < 80
    assert list((tmp_path / "tmp").glob("omgov-demo-*")) == []


@default_line
def test_on_a_shared_server_with_own_files_it_touches_only_its_own(demo, tmp_path, monkeypatch):
    (folder := tmp_path / "내 파일").mkdir()
    (folder / "good.csv").write_text("역명,승차\n종각,7\n을지로입구,9\n", "cp949")
    (folder / "bad.csv.gz").write_bytes(b"\x1f\x8bnot gzip")
    with Sandbox() as sandbox, Proxy(sandbox.url) as proxy:
        admin = Caller(sandbox.url, sandbox.admin_token)
        admin.ok("PUT", "/services/databaseServices", {"name": "omgov_demo_theirs", "serviceType": "CustomDatabase"})
        admin.ok("PUT", "/classifications", {"name": "omgov_demonstration", "description": "d"})
        admin.ok("PUT", "/teams", {"name": "contractors", "teamType": "Group"})
        before = everything(admin)
        server, token = ("--openmetadata", f"{proxy.url}/api"), {"OPENMETADATA_TOKEN": sandbox.bot_token}

        status, output = demo(*server, "--token", sandbox.admin_token)
        assert (status, proxy.writes) == (1, [])
        assert "Search access control is off" in output

        (earlier := tmp_path / "open-data").mkdir()  # as an earlier demo leaves it
        (earlier / "trips.csv").write_text("a,b\n1,2\n")
        connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=sandbox.url, password=sandbox.bot_token)
        run(IngestTablesOperator, source=CsvSource(service=names.FILES, uri=earlier.as_uri()))

        status, output = demo(*server, "--csv", folder, **token)
        assert status == 1
        assert re.search(r"FAILED .*bad\.csv\.gz", output), output
        for shown in (
            "종각 | 7",
            "Nothing changed",
            "No 403 was tried",
            "may not check search access control",
            'custom property "omgov"',
        ):
            assert shown in output
        [log] = (tmp_path / "tmp").glob("omgov-demo-*")
        assert str(log) in output
        assert sandbox.bot_token not in output + log.read_text("utf-8")
        after = everything(admin)
        assert before < after
        others = {name for _, name, _ in after - before if not name.startswith("omgov_demo")}
        assert others == {"omgov", f"omgov.{names.RULE_SET}"}
        assert [path for _, path in proxy.writes if path.startswith(("/users", "/system"))] == []

        # A server that answers 200 and stores no sample gets no credit for one.
        http = target.client(proxy.url, sandbox.bot_token)
        proxy.on("GET", "/sampleData", Reply.of(200, {}))
        with pytest.raises(OmgovError, match="sample is missing"):
            list(evidence.findings(target.Target("", http, http), evidence.read(http, names.LAKE, names.FILES)))

        assert demo(*server, "--clean", **token)[0] == 0
        assert everything(admin) == before
        assert demo(*server, "--clean", **token) == (0, "Nothing of the demo's is there.\n")


@default_line
@pytest.mark.stack  # it needs no stack, but is as slow as the tests that do
def test_the_ui_runs_the_dag_unedited_and_ctrl_c_stops_everything(start, tmp_path):
    process = start("--ui")
    url, password = re.search(r"Open (http://[\d.:]+).*password (\S+)", read_until_ui(process)).groups()
    api = Api(url, password)
    dag_run = api.run("govern_lakehouse")
    assert api.get(dag_run)["state"] == "success"
    assert counts(api.xcom(dag_run, "ingest_lake")) == {"unchanged": 2}

    family = psutil.Process(process.pid).children(recursive=True)
    pids = {member.pid for member in family}
    listening = {it.laddr.ip for it in psutil.net_connections() if it.pid in pids and it.status == "LISTEN"}
    assert listening == {"127.0.0.1"}
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    _, left = psutil.wait_procs(family, timeout=10)
    assert [member for member in left if member.status() != psutil.STATUS_ZOMBIE] == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(url).port))
    assert list((tmp_path / "tmp").glob("omgov-demo-*")) == []


@pytest.mark.skipif(not OLD_LINE, reason="only the older line refuses")
def test_the_older_line_refuses(demo):
    status, output = demo()
    assert status == 1
    assert "Airflow 3.3 line" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--clean"], "need --openmetadata"),
        (["--openmetadata", "http://127.0.0.1"], "set OPENMETADATA_TOKEN"),
        (["--csv", "absent"], "absent is not a folder"),
        (["--openmetadata", "localhost", "--token", "t", "--clean"], "takes a URL"),
    ],
)
def test_bad_arguments_are_explained(demo, arguments, message):
    status, output = demo(*arguments)
    assert status != 0
    assert message in output
    assert "Traceback" not in output


def test_on_2_1_the_bots_token_is_refused_before_anything_is_written():
    with Sandbox(version="2.1") as sandbox:
        before = everything(admin := Caller(sandbox.url, sandbox.admin_token))
        with pytest.raises(OmgovError, match="an admin's token"), target.own_server(sandbox.url, sandbox.bot_token):
            pass
        assert everything(admin) == before
