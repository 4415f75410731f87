"""An ODCS contract on a real Spark: the SQL that it becomes must pass the engine's list of what is allowed."""

import re
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from tests.support.odcs import document, last_result
from tests.support.tasks import fails, run

pytestmark = [pytest.mark.stack, pytest.mark.needs("data contracts")]

ROWS = pa.table(
    {
        "Shop": ["NO", "NO", "it's", None],
        "no": [1, 1, 200, 3],
        "follows": [None, 1, 7, 3],
        "price": [Decimal("0.50"), Decimal("0.00"), Decimal("0.55"), None],
        "a share": [0.3, 0.35, -999.0, 1e7],
        "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
        "tags": [["a"], [], ["a", "a", "b"], None],
        "place": [{"city": "Oslo"}, {"city": None}, None, None],
    }
)
PROPERTIES = [
    {"name": "Shop", "physicalType": "char(2)", "primaryKey": True, "enum": [{"value": "NO"}]}
    | {"logicalTypeOptions": {"format": "hostname"}}
    | {"quality": [{"metric": "duplicateValues", "mustBeLessThan": 50, "unit": "percent"}]},
    {"name": "no", "primaryKey": True, "logicalTypeOptions": {"format": "i8"}}
    | {"quality": [{"id": "mean", "query": "SELECT avg({property}) FROM {object}", "mustBeBetween": [0, 5]}]},
    {"name": "follows", "relationships": [{"to": "t.no"}]}
    | {"quality": [{"id": "small", "query": "SELECT max({property}) < 5 FROM {object}", "mustBe": True}]},
    {"name": "price", "logicalTypeOptions": {"exclusiveMinimum": 0, "multipleOf": 0.5}},
    {"name": "a share", "logicalTypeOptions": {"multipleOf": 0.1}}
    | {"quality": [{"metric": "missingValues", "arguments": {"missingValues": ["N/A", -999]}, "mustBe": 0}]},
    {"name": "day", "logicalType": "date", "logicalTypeOptions": {"exclusiveMaximum": "2024-01-04"}},
    {"name": "tags", "logicalType": "array", "logicalTypeOptions": {"minItems": 1, "maxItems": 2, "uniqueItems": True}},
    {"name": "place", "properties": [{"name": "city", "required": True}]},
]


def test_each_kind_of_promise_is_measured_there(lake, om, unique, tmp_path):
    lake.create(unique, ROWS)
    source = IcebergSource(service=unique, conn_id="shared_lake", include=(key := f"sales.{unique}"))
    run(IngestTablesOperator, source=source)
    latency = [{"property": "latency", "value": 1, "unit": "d", "element": "t.day"}]
    (file := tmp_path / "c.yaml").write_text(document(*PROPERTIES, table={"physicalName": key}, slaProperties=latency))

    fails(QualityTestsOperator, source=source, contract=file, engine="far")
    stale, *tests = last_result(om, key)["result"].split("; test ")
    messages = dict(it.split(": ", 1) for it in tests)
    assert "minutes old" in stale
    assert "is not allowed" in messages.pop("tags_uniqueItems")
    assert "is DOUBLE" in messages.pop("a_share_multipleOf")
    numbers = {name: float(re.match(r"(?:the query \w+ )?([\d.]+)", it)[1]) for name, it in messages.items()}
    others = {name: it for name, it in numbers.items() if it != 1}
    assert (len(numbers), others) == (17, {"Shop_duplicateValues": 2, "primaryKey": 2, "mean": 51.25, "small": 0})
