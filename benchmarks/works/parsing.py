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
from benchmarks.process import Measure
from benchmarks.rows import Row, Within

EXAMPLE = Path(__file__).parents[2] / "dags" / "govern_lakehouse.py"
TASKS = 6
PARSES = 50
_WARM_UP = 3
_PATIENCE_SECONDS = 600


def rows(bench):
    ours, empty = map(Measure, median_seconds(bench.folder, bench.sized(PARSES)))
    yield Row("Parsing a DAG", ours, "EmptyOperators", empty, Within(1.1))


def twin(source):
    """The same DAG and trigger form, with nothing of ours."""
    block = next(node for node in ast.parse(source).body if isinstance(node, ast.With))
    call = block.items[0].context_expr
    call.args[0].value = "twin"
    call.keywords = [it for it in call.keywords if it.arg not in ("params", "user_defined_macros")]
    exec(source, example := {})
    params = example["dag"].params
    fields = {name: (it.value, it.description, it.schema) for name in params for it in [params.get_param(name)]}
    form = f"{{name: Param(value, about, **schema) for name, (value, about, schema) in {fields!r}.items()}}"
    call.keywords.append(ast.keyword("params", ast.parse(form).body[0].value))
    block.body = ast.parse(f"chain(*(EmptyOperator(task_id=f't{{n}}') for n in range({TASKS})))").body
    imports = "from airflow.providers.standard.operators.empty import EmptyOperator\n"
    return f"{imports}from airflow.sdk import DAG, Param, chain\n{ast.unparse(block)}"


def median_seconds(home, parses):
    """The example's and its twin's. One dag-processor parses them by turns, so a busy moment slows both."""
    (home / "dags").mkdir(parents=True)
    (home / "dags" / EXAMPLE.name).write_text(source := EXAMPLE.read_text())
    (home / "dags" / "twin.py").write_text(twin(source))
    environment = Deployment(home).environment | {
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "0",
        "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    }
    airflow = [sys.executable, "-m", "airflow"]
    with (home / "log").open("w") as log:
        options = {"env": environment, "cwd": home, "stdout": log, "stderr": log}
        subprocess.run([*airflow, "db", "migrate"], check=True, **options)
        with subprocess.Popen([*airflow, "dag-processor"], **options) as processor:
            try:
                return [statistics.median(it[_WARM_UP:]) for it in _durations(home, processor, parses)]
            finally:
                processor.terminate()


def _durations(home, processor, parses):
    seen, deadline = {EXAMPLE.stem: {}, "twin": {}}, time.monotonic() + _PATIENCE_SECONDS
    with closing(sqlite3.connect(home / "airflow.db", timeout=30)) as database:
        while min(map(len, seen.values())) < _WARM_UP + parses:
            if processor.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"The dag-processor did not parse the DAGs:\n{(home / 'log').read_text()[-3000:]}")
            for dag_id, at, took in database.execute("SELECT dag_id, last_parsed_time, last_parse_duration FROM dag"):
                seen[dag_id][at] = took
            time.sleep(0.1)
    return [list(it.values()) for it in seen.values()]
