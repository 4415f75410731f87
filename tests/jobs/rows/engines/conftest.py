import os
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.jobs.rows.engines.support import Lake
from tests.support.lake import register
from tests.support.tasks import connect

ROOT = Path(__file__).resolve().parents[4]


@pytest.fixture(scope="session")
def server():
    """A real Spark's connection, and a function that shows it a table."""
    state = os.environ.get("STATE", str(ROOT / ".lakehouse"))
    subprocess.run([ROOT / "tests/lakehouse/spark/serve.sh"], env=os.environ | {"STATE": state}, check=True)

    address = {"host": "localhost", "port": int(os.environ.get("CONNECT_PORT", "15002")), "password": "spark-secret"}
    return {"conn_type": "spark_connect", **address, "extra": {"catalog": "lake"}}, partial(
        register, Path(state, "spark/lake"), catalog="lake"
    )


@pytest.fixture(scope="module")
def lake(server, tmp_path_factory):
    """Tables that both the connection `shared_lake` and the engine `far` read."""
    connection, show = server
    with pytest.MonkeyPatch.context() as patch:
        lake = Lake(tmp_path_factory.mktemp("lake"), show)
        connect(patch, "far", **connection)
        connect(patch, "shared_lake", conn_type="omgov_iceberg", extra=lake.properties)
        yield lake
