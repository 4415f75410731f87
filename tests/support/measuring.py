"""Tables to profile and test, and what a person then sees in OpenMetadata."""

import re
from urllib.parse import quote

from airflow_provider_omgov.operators import IngestTablesOperator
from tests.sources.iceberg.builder import TableBuilder
from tests.support.lake import register
from tests.support.tasks import run

EVER = "startTs=0&endTs=9999999999999"
CASES = "/dataQuality/testCases"


def iceberg_table(folder, source, fields, rows, key="sales.t"):
    builder = TableBuilder(folder / key, *fields)
    if rows:
        builder.add(rows)
        builder.commit()
    register(folder, key, builder.save())
    run(IngestTablesOperator, source=source)
    return builder


def csv_table(bucket, source, text):
    (bucket / "t.csv").write_text(text)
    run(IngestTablesOperator, source=source)
    return "bucket.t.csv"


def series(om, key, of="tableProfile", column=None):
    fqn = ".".join(filter(None, (om.fqn(key), column)))
    return om.admin.ok("GET", f"/tables/{quote(fqn, safe='')}/{of}?{EVER}")["data"]


def column_profile(om, key, column):
    found = series(om, key, "columnProfile", column)
    return {name: value for name, value in found[0].items() if name not in ("name", "timestamp")} if found else None


def make_test(om, key, name, definition, column=None, fields=None, **parameters):
    link = f"<#E::table::{om.fqn(key)}{f'::columns::{column}' if column else ''}>"
    values = [{"name": name, "value": str(value)} for name, value in parameters.items()]
    body = {"name": name, "testDefinition": definition, "entityLink": link, "parameterValues": values}
    return om.admin.ok("PUT", CASES, body | (fields or {}))


def case(om, key, name):
    return om.admin.ok("GET", f"{CASES}/name/{quote(f'{om.fqn(key)}.{name}', safe='')}?fields=incidentId")


def results(om, key, name):
    return om.admin.ok("GET", f"{CASES}/testCaseResults/{quote(f'{om.fqn(key)}.{name}', safe='')}?{EVER}")["data"]


def failed_rows(om, key, name):
    reply = om.admin("GET", f"{CASES}/{case(om, key, name)['id']}/failedRowsSample")
    return reply.json()["rows"] if reply.ok else None


def sent(proxy):
    return b" ".join(request.body for request in proxy.requests).decode()


def has_number(text, start):
    """Whether a number starts with these digits. Inside a timestamp or an id, they turn up by chance."""
    return bool(re.search(rf"(?<![0-9a-f.]){start}", text))
