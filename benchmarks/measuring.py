"""Times the profile and the tests of one large table, and measures their peak memory. Linux only.

    python benchmarks/measuring.py csv 3000000
    python benchmarks/measuring.py iceberg 30000000

Each task runs in a process of its own, against the sandbox. Its memory is the greatest sum of the resident sets of that
process and its children, read every 20 ms, or its own high-water mark if that is more.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def batches(rows):
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    random = np.random.default_rng(1)
    for start in range(0, rows, 1_500_000):
        ids = np.arange(start, min(start + 1_500_000, rows))
        yield pa.table(
            {
                "id": ids,
                "code": pc.binary_join_element_wise("order-", pa.array(ids * 7919).cast("string"), ""),
                "station": pa.array([f"역 {number}" for number in range(300)]).take(random.integers(0, 300, len(ids))),
                "riders": pa.array(random.integers(0, 5000, len(ids)), mask=random.random(len(ids)) < 0.05),
                "fare": random.normal(1500, 300, len(ids)).round(4),
                "at": pa.array(1_700_000_000 + ids, pa.timestamp("s")),
            }
        )


def write(kind, rows, folder):
    if kind == "csv":
        from pyarrow import csv

        with (folder / "trips.csv").open("wb") as file:
            for index, batch in enumerate(batches(rows)):
                csv.write_csv(batch, file, csv.WriteOptions(include_header=not index))
        return
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("default", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("transit")
    for batch in batches(rows):
        catalog.create_table_if_not_exists("transit.trips", batch.schema).append(batch)


def run_task(task, kind, folder):
    from airflow_provider_omgov import CsvSource, IcebergSource, QualityTest, operators

    source = (
        CsvSource(service="s", uri=f"file://{folder}") if kind == "csv" else IcebergSource(service="s", conn_id="l")
    )
    query = "SELECT station FROM this GROUP BY station HAVING avg(fare) < 0"
    tests = [
        QualityTest("*", "columnValuesToBeUnique", "code"),
        QualityTest("*", "columnValuesToBeNotNull", "riders", warn=True),
        QualityTest("*", "columnValuesToMatchRegex", "code", {"regex": r"^order-\d+$"}),
        QualityTest("*", "columnValueMedianToBeBetween", "fare", {"minValueForMedianInCol": 1000}),
        QualityTest("*", "tableCustomSQLQuery", parameters={"sqlExpression": query}),
    ]
    arguments = {"tests": tests} if task == "QualityTests" else {}
    getattr(operators, f"{task}Operator")(task_id="task", source=source, **arguments).execute({})


def memory(pid, field="VmRSS"):
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024
    return 0


def children(pid):
    with suppress(OSError):
        return [
            child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
        ]
    return []


def measure(task, kind, folder, environment):
    started, peak = time.monotonic(), 0
    with subprocess.Popen([sys.executable, __file__, task, kind, folder], env=environment, stdout=sys.stderr) as run:
        while run.poll() is None:
            peak = max(peak, memory(run.pid, "VmHWM"), sum(map(memory, [run.pid, *children(run.pid)])))
            time.sleep(0.02)
    print(f"{kind} {task}: exit {run.returncode}, {time.monotonic() - started:.0f} s, {peak:.0f} MiB", flush=True)


def main(kind, rows):
    from airflow_provider_omgov.sandbox.server import Sandbox

    with tempfile.TemporaryDirectory() as folder, Sandbox(port=0, latency_ms=0) as sandbox:
        write(kind, int(rows), Path(folder))
        lake = {"type": "sql", "uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}"}
        server = {"conn_type": "omgov", "host": sandbox.url, "password": sandbox.bot_token}
        environment = os.environ | {
            "AIRFLOW_HOME": f"{folder}/.airflow",
            "AIRFLOW_CONN_OPENMETADATA_DEFAULT": json.dumps(server),
            "AIRFLOW_CONN_L": json.dumps({"conn_type": "omgov_iceberg", "extra": lake}),
        }
        for task in ("IngestTables", "ProfileTables", "QualityTests"):
            measure(task, kind, folder, environment)


if __name__ == "__main__":
    (main if len(sys.argv) == 3 else run_task)(*sys.argv[1:])
