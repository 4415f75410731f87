"""The standard's own examples, each against tables that are made to fit it, and then to break it.

Set ODCS_EXAMPLES to `docs/examples` in a checkout of the standard.
"""

import os
import re
import uuid
from datetime import datetime, time, timedelta, timezone
from decimal import Decimal
from itertools import count
from pathlib import Path

import pytest
import yaml

from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from tests.sources.iceberg.builder import TableBuilder, field, list_of, map_of, struct_of
from tests.support.lake import register
from tests.support.odcs import last_result
from tests.support.tasks import fails, run

FOLDER = os.environ.get("ODCS_EXAMPLES")
FILES = sorted(Path(FOLDER).rglob("*.odcs.yaml")) if FOLDER else []
PHYSICAL = {
    **{"bigint|long": "long", "int|serial": "int", "float|double": "double", "uuid": "uuid", "bytea": "binary"},
    **{"numeric|decimal": "decimal(18, 2)", "timestamp": "timestamp", "time": "time"},
}
LOGICAL = {"integer": "long", "number": "double", "date": "date", "timestamp": "timestamp", "boolean": "boolean"}

pytestmark = pytest.mark.needs("data contracts")


def name_of(element):
    return element.get("physicalName", element["name"])


def columns_of(holder):
    return [it for it in holder.get("properties", ()) if it.get("semanticType") != "measure"]


def column(element, ids):
    """An Iceberg type for a property, and a function from a row's number to a value that fits."""
    logical, physical = element.get("logicalType"), element.get("physicalType", "").lower()
    options = element.get("logicalTypeOptions", {})
    if logical == "array":
        kind, value = column(element.get("items", {}), ids)
        return list_of(next(ids), kind), lambda n: [value(n)]
    if logical == "map":
        return map_of((next(ids), next(ids))[0], "string", "string"), lambda _: [("k", "v")]
    if logical == "object":
        inner = columns_of(element) or [{"name": it} for it in options.get("required", "x")]
        made = {name_of(it): column(it, ids) for it in inner}
        kind = struct_of(*(field(next(ids), name, kind) for name, (kind, _) in made.items()))
        return kind, lambda n: {name: value(n) for name, (_, value) in made.items()}
    kind = next((it for names, it in PHYSICAL.items() if re.match(names, physical)), LOGICAL.get(logical, "string"))
    kind = physical if re.match(r"decimal\(", physical) else "timestamptz" if options.get("timezone") else kind
    return kind, value_for(element, kind, options)


def value_for(element, kind, options):
    listed = [it.get("arguments", {}).get("validValues") for it in element.get("quality", ())]
    if valid := [it["value"] for it in element.get("enum", ())] or next(filter(None, listed), None):
        return lambda _: valid[-1]
    if pattern := options.get("pattern"):
        return lambda _: re.sub(r"\[(.)-.\]\{(\d+)\}", lambda it: it[1] * int(it[2]), pattern.strip("^$"))
    if kind in ("date", "timestamp", "timestamptz"):
        moment = datetime.fromisoformat(options.get("maximum", datetime.now().isoformat())[:10])
        moment = (moment - timedelta(days="maximum" in options)).replace(tzinfo=timezone.utc)
        return lambda _: moment.date() if kind == "date" else moment
    least, size = options.get("minimum", 1), re.search(r"char.(\d+)", element.get("physicalType", "").lower())
    others = {"boolean": True, "time": time(12), "binary": b"x", "uuid": uuid.UUID(int=1).bytes}
    if kind == "string":
        return lambda n: "a@example.com" if options.get("format") == "email" else str(n)[: int(size[1]) if size else 9]
    return lambda n: others[kind] if kind in others else Decimal(least + n) if "decimal" in kind else least + n


def make_table(folder, key, element, is_broken):
    """A broken one has every row twice, a row of nulls, and its last column under another name."""
    ids = count(1)
    made = {name_of(it): column(it, ids) for it in columns_of(element)}
    names = [*list(made)[:-1], list(made)[-1] + "_old" * is_broken]
    fields = [field(next(ids), name, kind) for name, (kind, _) in zip(names, made.values(), strict=True)]
    size = 1 + max((it.get("mustBeGreaterThan", 0) for it in element.get("quality", ())), default=0)
    rows = [tuple(value(n) for _, value in made.values()) for n in range(1 if is_broken else size)]
    table = TableBuilder(folder / f"{key}{is_broken}", *fields)
    table.add([*rows, *rows, (None,) * len(fields)] if is_broken else rows)
    register(folder, key, table.commit().save())


@pytest.mark.skipif(not FOLDER, reason="ODCS_EXAMPLES is not set")
@pytest.mark.parametrize("file", FILES, ids=lambda it: it.name)
def test_it_is_checked_or_refused(om, iceberg, lake_folder, file):
    given, arguments = yaml.safe_load(file.read_bytes()), {"source": iceberg, "contract": file}
    schema = next((it["schema"] for it in given.get("servers", ()) if "schema" in it), "sales")
    objects = {f"{schema}.{name_of(it)}": it for it in given.get("schema", ()) if columns_of(it)}
    if not objects:
        assert re.search("names no table|promises nothing", fails(QualityTestsOperator, **arguments).message)
        return
    for is_broken in (False, True):
        for key, element in objects.items():
            make_table(lake_folder, key, element, is_broken)
        run(IngestTablesOperator, source=iceberg, force=True)
        (fails if is_broken else run)(QualityTestsOperator, **arguments, accept_unchecked="*")
        for key, element in objects.items():
            result = last_result(om, key)
            kept = "PartialSuccess" if "Accepted without a check" in result["result"] else "Success"
            assert result["contractExecutionStatus"] == ("Failed" if is_broken else kept)
            if is_broken and any(it.get("required") or it.get("primaryKey") for it in columns_of(element)[:-1]):
                assert "1 of 3 rows are null" in result["result"]
