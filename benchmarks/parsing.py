"""Parse times as a running dag-processor records them, for an example DAG and for its twin of EmptyOperators."""

import ast
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from airflow_provider_omgov.demo.deployment import Deployment

EXAMPLE = Path(__file__).parents[1] / "dags" / "govern_lakehouse.py"
TASKS = 6
PARSES = 30
_WARM_UP = 3
_PATIENCE_SECONDS = 600


def twin(source):
    """The same DAG and trigger form, with nothing of ours."""
    block = next(node for node in ast.parse(source).body if isinstance(node, ast.With))
    block.body = ast.parse(f"chain(*(EmptyOperator(task_id=f't{{n}}') for n in range({TASKS})))").body
    imports = "from airflow.providers.standard.operators.empty import EmptyOperator\n"
    return f"{imports}from airflow.sdk import DAG, Param, chain\n{ast.unparse(block)}"


def median_seconds(home, source):
    """Each file has a dag-processor to itself, since that keeps what one file imports for the next."""
    (home / "dags").mkdir(parents=True)
    (home / "dags" / "dag.py").write_text(source)
    environment = Deployment(home).environment | {"AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "0"}
    airflow = [sys.executable, "-m", "airflow"]
    with (home / "log").open("w") as log:
        options = {"env": environment, "cwd": home, "stdout": log, "stderr": log}
        subprocess.run([*airflow, "db", "migrate"], check=True, **options)
        with subprocess.Popen([*airflow, "dag-processor"], **options) as processor:
            try:
                return statistics.median(_durations(home, processor)[_WARM_UP:])
            finally:
                processor.terminate()


def _durations(home, processor):
    seen, deadline = {}, time.monotonic() + _PATIENCE_SECONDS
    with closing(sqlite3.connect(home / "airflow.db", timeout=30)) as database:
        while len(seen) < _WARM_UP + PARSES:
            if processor.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"The dag-processor did not parse the DAG:\n{(home / 'log').read_text()[-3000:]}")
            seen.update(database.execute("SELECT last_parsed_time, last_parse_duration FROM dag").fetchall())
            time.sleep(0.1)
    return list(seen.values())
