"""HTTP, tokens, and the ways to start a sandbox."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from importlib.metadata import version

import jwt
import pytest
import requests

from airflow_provider_omgov.cli import main
from airflow_provider_omgov.sandbox.server import Sandbox
from tests.support.caller import Caller
from tests.support.payloads import bot_user


@pytest.mark.needs("a web UI")
def test_paths_outside_the_api_give_a_page(server_url):
    reply = requests.get(f"{server_url}/v1/tables", timeout=60)
    assert (reply.status_code, reply.headers["Content-Type"][:9]) == (200, "text/html")


@pytest.mark.needs("4xx for each malformed request")
def test_unknown_route_is_404(bot):
    assert bot("GET", "/nothing").json()["code"] == 404


def test_only_the_version_needs_no_token(server_url):
    paths = ("system/version", "tables")
    assert [requests.get(f"{server_url}/api/v1/{path}", timeout=60).status_code for path in paths] == [200, 401]


@pytest.mark.needs("4xx for each malformed request")
@pytest.mark.parametrize(("seconds", "word"), [(-60, "Expired"), (60, "")])
def test_expiry_is_checked_before_the_signature(server_url, seconds, word):
    token = jwt.encode({"sub": "admin", "exp": int(time.time()) + seconds}, "not the server's key" * 2)
    reply = Caller(server_url, token)("GET", "/tables")
    assert (reply.status_code, word in reply.json()["message"]) == (401, True)


def test_new_token_ends_a_bots_last_one(admin, unique):
    user = admin.ok("POST", "/users", bot_user(unique))
    tokens = [admin.new_token(user, life) for life in ("OneHour", "7")]
    assert [Caller(admin.url, token)("GET", "/users/loggedInUser").status_code for token in tokens] == [401, 200]


@pytest.mark.needs("4xx for each malformed request")
def test_nan_is_not_json(bot, table):
    headers = {"Authorization": f"Bearer {bot.token}", "Content-Type": "application/json"}
    body = json.dumps({"columns": ["id"], "rows": [[float("nan")]]})
    reply = requests.put(f"{bot.url}/api/v1/tables/{table['id']}/sampleData", body, headers=headers, timeout=60)
    assert reply.status_code == 400


def test_sandbox_poses_as_the_sdks_version_and_waits_as_told():
    with Sandbox(latency_ms=100) as sandbox:
        reply = Caller(sandbox.url, sandbox.bot_token)("GET", "/system/version")
        assert Caller(sandbox.url, sandbox.admin_token).ok("GET", "/users/loggedInUser")["isAdmin"]
    assert version("openmetadata-ingestion").startswith(reply.json()["version"])
    assert reply.elapsed.total_seconds() >= 0.1
    with pytest.raises(requests.ConnectionError):
        requests.get(sandbox.url, timeout=60)


def test_connection_fixture_points_airflow_at_the_sandbox(omgov_connection, omgov_sandbox):
    connection = json.loads(os.environ[f"AIRFLOW_CONN_{omgov_connection.upper()}"])
    assert connection == {"conn_type": "omgov", "host": omgov_sandbox.url, "password": omgov_sandbox.bot_token}


def test_pytest_plugin_imports_nothing_heavy():
    code = "import sys, airflow_provider_omgov.sandbox.pytest_plugin; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"airflow", "metadata", "starlette", "uvicorn", "pyarrow"}.isdisjoint(modules)


def test_command_prints_what_a_client_needs_and_stops_on_ctrl_c():
    code = "import sys; from airflow_provider_omgov.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "sandbox", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            banner = "".join(process.stdout.readline() for _ in range(4))
            url, bot_token, _ = re.findall(r": +(\S+)", banner)
            assert "test double" in banner
            assert Caller(url, bot_token).ok("GET", "/users/loggedInUser")["name"] == "ingestion-bot"
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_command_explains_a_busy_port(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["sandbox", "--port", str(taken.getsockname()[1])]) == 1
    assert "Choose another with --port" in capsys.readouterr().err


def test_command_gives_its_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"omgov {version('airflow-provider-omgov')}\n"
