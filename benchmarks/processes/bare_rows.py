"""Samples, profiles or tests every table with pyiceberg and DuckDB alone. Usage: bare_rows.py job service namespace...

It masks nothing, and keeps no record of what it has done.
"""

import json
import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import requests
from pyiceberg.catalog import load_catalog

job, service, *namespaces = sys.argv[1:]
catalog = load_catalog("lake", **json.loads(os.environ["AIRFLOW_CONN_LAKE"])["extra"])
session = requests.Session()
session.headers["Authorization"] = f"Bearer {os.environ['OPENMETADATA_TOKEN']}"
if job != "sample":
    import duckdb

    database = duckdb.connect()

NUMBERS, MOMENTS = ("int", "long", "double", "decimal"), ("date", "timestamp")


def call(method, path, body=None, **query):
    text = body and json.dumps(body, default=str)
    url, headers = f"{os.environ['OPENMETADATA_URL']}/api/v1{path}", {"Content-Type": "application/json"}
    reply = session.request(method, url, params=query, data=text, headers=headers)
    reply.raise_for_status()
    return reply.json()


def sample(table, entity):
    rows = table.scan(limit=50).to_arrow()
    body = {"columns": rows.column_names, "rows": list(zip(*rows.to_pydict().values(), strict=True))}
    call("PUT", f"/tables/{entity['id']}/sampleData", body)


def profile(table, entity):
    cursor, rows, now = database.cursor(), table.scan().to_arrow(), time.time_ns() // 10**6
    cursor.register("t", rows)
    wanted = {it.name: aggregates(it.name, str(it.field_type).partition("(")[0]) for it in table.schema().fields}
    values = iter(select(cursor, [sql for each in wanted.values() for sql in each.values()]))
    columns = {column: derived({name: next(values) for name in each}, len(rows)) for column, each in wanted.items()}
    bins = {column: bin_starts(it) for column, it in columns.items() if "median" in it}
    counted = [
        f"histogram(least(floor(({column} - {starts[0]}) / {width}), {len(starts) - 1})::INT)"
        for column, (starts, width) in bins.items()
    ]
    for (column, (starts, width)), counts in zip(bins.items(), select(cursor, counted), strict=True):
        columns[column]["histogram"] = {
            "boundaries": [f"{start:.3f} to {start + width:.3f}" for start in starts],
            "frequencies": [counts.get(index, 0) for index in range(len(starts))],
        }
    summary = table.current_snapshot().summary
    totals = {"rowCount": len(rows), "columnCount": len(columns), "sizeInByte": int(summary["total-files-size"])}
    totals["customMetrics"] = [{"name": "files", "value": int(summary["total-data-files"])}]
    body = {
        "tableProfile": {"timestamp": now, **totals},
        "columnProfile": [{"name": name, "timestamp": now, **it} for name, it in columns.items()],
        "systemProfile": [
            {"timestamp": it.timestamp_ms, "operation": "INSERT", "rowsAffected": int(it.summary["added-records"])}
            for it in table.snapshots()
        ],
    }
    call("PUT", f"/tables/{entity['id']}/tableProfile", body)


def select(cursor, expressions):
    return cursor.execute(f"SELECT {', '.join(expressions)} FROM t").fetchone()


def aggregates(x, kind):
    found = {"valuesCount": f"count({x})", "times": f"map_values(histogram({x}))"}
    if kind == "string":
        found |= {"minLength": f"min(length({x}))", "maxLength": f"max(length({x}))", "mean": f"avg(length({x}))"}
    elif kind in MOMENTS:
        found |= {"min": f"epoch_ms(min({x}))", "max": f"epoch_ms(max({x}))"}
    elif kind in NUMBERS:
        functions = {"min": "min", "max": "max", "sum": "sum", "stddev": "stddev_pop"}
        found |= {name: f"{function}({x}::DOUBLE)" for name, function in functions.items()}
        found["sorted"] = f"list_sort(list({x}::DOUBLE), 'ASC', 'NULLS LAST')"
    return found


def derived(metrics, rows):
    values, times = metrics["valuesCount"], metrics.pop("times")
    metrics["duplicateCount"] = values - len(times)
    shares = {"null": (rows - values, rows), "distinct": (len(times), values), "unique": (times.count(1), values)}
    for name, (count, whole) in shares.items():
        metrics |= {f"{name}Count": count, f"{name}Proportion": count / whole}
    if "minLength" not in metrics:
        metrics["validCount"] = values
    if ordered := metrics.pop("sorted", None):  # OpenMetadata's quartile is the midpoint of its two neighbours
        ranks, mean = [(values - 1) * it for it in (0.25, 0.5, 0.75)], metrics["sum"] / values
        first, median, third = ((ordered[math.floor(it)] + ordered[math.ceil(it)]) / 2 for it in ranks)
        metrics |= {"firstQuartile": first, "median": median, "thirdQuartile": third, "mean": mean}
        metrics |= {"interQuartileRange": third - first, "nonParametricSkew": (mean - median) / metrics["stddev"]}
    return metrics


def bin_starts(metrics):
    """By Freedman and Diaconis's rule. Gives the bins' width too."""
    width = 2 * metrics["interQuartileRange"] * metrics["valuesCount"] ** (-1 / 3)
    return [metrics["min"] + at * width for at in range(math.ceil((metrics["max"] - metrics["min"]) / width))], width


def test(table, entity):
    cursor = database.cursor()
    cursor.register("t", table.scan(selected_fields=("column_1",)).to_arrow())
    groups = "SELECT count(*) AS times FROM t WHERE column_1 IS NOT NULL GROUP BY column_1"
    values, unique = cursor.execute(f"SELECT sum(times), count(*) FILTER (times = 1) FROM ({groups})").fetchone()
    link = f"<#E::table::{entity['fullyQualifiedName']}::columns::column_1>"
    case = {"name": "unique", "testDefinition": "columnValuesToBeUnique", "entityLink": link, "parameterValues": []}
    fqn = call("PUT", "/dataQuality/testCases", case)["fullyQualifiedName"]
    result = {
        "timestamp": time.time_ns() // 10**6,
        "testCaseStatus": "Success" if values == unique else "Failed",
        "result": f"{unique} of {values} values are unique",
        "testResultValue": [
            {"name": "valueCount", "value": str(values)},
            {"name": "uniqueCount", "value": str(unique)},
        ],
        "passedRows": unique,
        "failedRows": values - unique,
    }
    call("POST", f"/dataQuality/testCases/testCaseResults/{fqn}", result)


def work(name):
    {"sample": sample, "profile": profile, "test": test}[job](catalog.load_table(name), entities[".".join(name)])


listed = call("GET", "/tables", database=f"{service}.default", limit=1_000_000)["data"]
entities = {it["fullyQualifiedName"].removeprefix(f"{service}.default."): it for it in listed}
with ThreadPoolExecutor(8) as pool:
    list(pool.map(work, [name for names in pool.map(catalog.list_tables, namespaces) for name in names]))
