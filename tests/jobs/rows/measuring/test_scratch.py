"""A scan holds unmasked rows, so it must leave nothing in any folder, however it ends."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil
import pytest

from airflow_provider_omgov.jobs.rows.measuring import scratch

ROOT = Path(__file__).parents[4]
SCAN = """
import sys, time
import pyarrow as pa
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.sources.tables import ColumnSpec, TableSpec
from airflow_provider_omgov.sources.tables import Snapshot

spec = TableSpec(columns=(ColumnSpec(name="a", data_type="STRING", type_text=""),), version="")
with local_copy(Snapshot(spec, None, lambda: iter([pa.record_batch({"a": ["private"]})]))) as copy:
    copy.all("SET memory_limit = '20MB'")
    copy.all("CREATE TEMP TABLE big AS SELECT c0 || md5(i::TEXT) FROM t0, range(900000) r(i)")
    print(copy.one("SELECT sum(temporary_storage_bytes) FROM duckdb_memory()")[0], flush=True)
    time.sleep(120)
"""


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_scan_leaves_no_file(tmp_path, kill):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", SCAN], env=environment, cwd=tmp_path, stdout=subprocess.PIPE) as scan:
        spilled = int(scan.stdout.readline())
        scan.send_signal(kill)
    assert (spilled > 10**6, list(tmp_path.iterdir())) == (True, [])


def test_threads_that_spill_side_by_side_get_the_right_answer(monkeypatch):
    opened = []
    monkeypatch.setattr(scratch, "TemporaryFile", lambda **it: opened.append(1) or tempfile.TemporaryFile(**it))  # noqa: SIM115
    with duckdb.connect(config={"memory_limit": "100MB", "threads": 2}) as database:
        scratch.spill_to_scratch(database)
        database.execute("CREATE TEMP TABLE t AS SELECT i, md5((i % 2000000)::TEXT) AS s FROM range(3000000) r(i)")
        groups = "SELECT count(*) AS times, min(i) AS first FROM t GROUP BY s"
        found = database.execute(f"SELECT count(*), sum(times), sum(first) FROM ({groups})").fetchone()
    assert (found, len(opened) > 1) == ((2_000_000, 3_000_000, sum(range(2_000_000))), True)


QUERY = """
from tests.jobs.rows.quality.test_against_sdk import ours
import pyarrow as pa

endless = {"sqlExpression": "FROM range(1000000000000000) r(n) WHERE hash(n) = 1"}
ours(pa.table({"n": [1]}), "tableCustomSQLQuery", "", endless)
"""


def test_a_query_ends_with_its_task(tmp_path):
    with subprocess.Popen([sys.executable, "-c", QUERY], env={**os.environ, "TMPDIR": str(tmp_path)}, cwd=ROOT) as task:
        while task.poll() is None and not (queries := _running_queries(task.pid)):
            time.sleep(0.1)
        task.kill()
    deadline = time.monotonic() + 60
    while _is_alive(queries[0]) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert (_is_alive(queries[0]), list(tmp_path.iterdir())) == (False, [])


def _running_queries(pid):
    children = psutil.Process(pid).children()
    return [it for it in children if "sql_process" in " ".join(it.cmdline()) and it.cpu_times().user > 1.5]


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
