"""The server that every contender writes to, and how each contender is started."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from benchmarks.data import BUCKET
from benchmarks.process import measure
from tests.support.caller import Caller
from tests.support.lake import kafka_settings, stack_properties

PEERS = Path(os.environ.get("PEERS", ".venv-peers")).absolute()
SIGNING_KEY = "0123456789abcdef" * 2
_NO_TELEMETRY = {"DATAHUB_TELEMETRY_ENABLED": "false", "SODA_CORE_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1"}


@contextmanager
def sandbox():
    """Starts a sandbox and gives its URL. It poses as 1.12, as that line's connectors refuse any other."""
    command = [Path(sys.executable).with_name("omgov"), "sandbox", "--port=0", "--version=1.12"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            _, url = (process.stdout.readline().split()[-1] for _ in range(2))
            yield url
        finally:
            process.kill()


def python_of(peer):
    """The Python of the environment that `make bench` installs from peers/<peer>.txt."""
    return PEERS / peer / "bin" / "python"


def new_service():
    return f"bench_{uuid.uuid4().hex[:8]}"


@dataclass(frozen=True)
class Bench:
    admin: Caller
    bot: Caller
    folder: Path
    size: float

    @classmethod
    def on(cls, url, folder, size):
        """Logs in to a throwaway server as its default admin."""
        admin = Caller.log_in(url.rstrip("/"), "admin", "admin")
        bot = admin.ok("GET", "/users/name/ingestion-bot")
        return cls(admin, Caller(admin.url, admin.ok("GET", f"/users/token/{bot['id']}")["JWTToken"]), folder, size)

    def sized(self, count):
        return max(1, round(count * self.size))

    def ours(self, operator, service, **arguments):
        return self.script("task", operator, service, json.dumps(arguments))

    def script(self, name, *arguments, python=sys.executable):
        connections = {
            "OPENMETADATA_DEFAULT": {"conn_type": "omgov", "host": self.bot.url, "password": self.bot.token},
            "OPENMETADATA_ADMIN": {"conn_type": "omgov", "host": self.admin.url, "password": self.admin.token},
            "LAKE": {"conn_type": "omgov_iceberg", "extra": stack_properties()},
            "MINIO": {"conn_type": "aws", "extra": {"endpoint_url": os.environ["S3_ENDPOINT"]}},
            "KAFKA_DEFAULT": {"conn_type": "kafka", "extra": kafka_settings()},
            "SIGNING_KEY": {"conn_type": "generic", "password": SIGNING_KEY},
        }
        environment = os.environ | {f"AIRFLOW_CONN_{name}": json.dumps(it) for name, it in connections.items()}
        environment |= _NO_TELEMETRY | {
            "AIRFLOW_HOME": str(self.folder),
            "AWS_ENDPOINT_URL": os.environ["S3_ENDPOINT"],
            "OPENMETADATA_URL": self.bot.url,
            "OPENMETADATA_TOKEN": self.bot.token,
        }
        return measure(python, name, arguments, environment, self.folder)

    def iceberg_connector(self, service, namespaces):
        lake = stack_properties()
        # The connector cannot ask Keycloak for a scope, so it is handed a token.
        login = {"grant_type": "client_credentials", "scope": lake["scope"]}
        reply = requests.post(lake["oauth2-server-uri"], login, auth=tuple(lake["credential"].split(":")), timeout=30)
        connection = {"uri": lake["uri"], "token": reply.json()["access_token"]}
        catalog = {"name": "lake", "warehouseLocation": lake["warehouse"], "connection": connection}
        work = {"type": "DatabaseMetadata", "schemaFilterPattern": {"includes": namespaces}}
        return self._stock(service, {"type": "Iceberg", "catalog": catalog}, work)

    def datalake_connector(self, service, prefix):
        return self._stock(service, _datalake(prefix), {"type": "DatabaseMetadata"})

    def tables(self, service):
        path = f"/tables?database={service}.default&fields=tags,columns,owners&limit=1000000"
        return self.bot.ok("GET", path)["data"]

    def passed_tests(self, *services):
        """The numbers of each passed test's result, by their names."""
        cases = self.bot.ok("GET", "/dataQuality/testCases?fields=testCaseResult&limit=1000000")["data"]
        results = (it["testCaseResult"] for it in cases if it["fullyQualifiedName"].partition(".")[0] in services)
        passed = (it["testResultValue"] for it in results if it["testCaseStatus"] == "Success")
        return [{it["name"]: float(it["value"]) for it in numbers} for numbers in passed]

    def _stock(self, service, connection, work):
        source = {
            "type": connection["type"].lower(),
            "serviceName": service,
            "serviceConnection": {"config": connection},
            "sourceConfig": {"config": work},
        }
        sink = {"type": "metadata-rest", "config": {}}
        config = {"source": source, "sink": sink}
        return self.script("stock", json.dumps(config), python=python_of("openmetadata"))


def _datalake(prefix):
    keys = {
        "awsAccessKeyId": os.environ["AWS_ACCESS_KEY_ID"],
        "awsSecretAccessKey": os.environ["AWS_SECRET_ACCESS_KEY"],
        "awsRegion": os.environ["AWS_REGION"],
        "endPointURL": os.environ["S3_ENDPOINT"],
    }
    return {"type": "Datalake", "configSource": {"securityConfig": keys}, "bucketName": BUCKET, "prefix": prefix}
