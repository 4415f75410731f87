"""An ODCS contract's quality rules on a real Spark. The promises of its schema are in test_on_spark.py."""

import pyarrow as pa
import pytest

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from tests.support.odcs import document, last_result
from tests.support.tasks import fails, run

pytestmark = [pytest.mark.stack, pytest.mark.needs("data contracts")]

RULES = {
    "shared": {"metric": "duplicateValues", "mustBeLessThan": 50, "unit": "percent"},
    "missing": {"metric": "missingValues", "arguments": {"missingValues": ["N/A", -999]}, "mustBe": 0},
    "mean": {"query": "SELECT avg({property}) FROM {object} WHERE {property} > 0", "mustBeBetween": [1, 5]},
    "positive": {"query": "SELECT min({property}) > 0 FROM {object}", "mustBe": True},
}


def test_rules_are_measured_there(lake, om, unique, tmp_path):
    lake.create(unique, pa.table({"A share": [0.25, 0.25, -999.0, None]}))
    source = IcebergSource(service=unique, conn_id="shared_lake", include=(key := f"sales.{unique}"))
    run(IngestTablesOperator, source=source)
    share = {"name": "A share", "quality": [{"id": name, **it} for name, it in RULES.items()]}
    (file := tmp_path / "c.yaml").write_text(document(share, table={"physicalName": key}))
    fails(QualityTestsOperator, source=source, contract=file, engine="far")
    assert f"; {last_result(om, key)['result']}".split("; test ")[1:] == [
        "shared: 2 of 4 rows share their value; expected < 50%",
        "missing: 2 of 4 rows are in the forbidden set; expected == 0",
        "mean: the query gives 0.25; expected > 1 and < 5",
        "positive: the query gives 0; expected == 1",
    ]
