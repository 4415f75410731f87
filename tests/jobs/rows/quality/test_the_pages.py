"""The examples of docs/quality.md and docs/contracts.md, run as they are written."""

import re
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path

import pytest

from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.operators import QualityTestsOperator
from tests.sources.iceberg.builder import field
from tests.support.measuring import iceberg_table
from tests.support.tasks import fails, run

DOCS = Path(__file__).parents[4] / "docs"
QUALITY, CONTRACTS = ((DOCS / page).read_text("utf-8") for page in ("quality.md", "contracts.md"))
IN_SET, CUSTOM_SQL, ODCS, SHORT = re.findall(r"```yaml\n(.*?)```", QUALITY + CONTRACTS, re.S)
ID, AMOUNT = field(1, "id", "long"), field(2, "amount", "decimal(9, 2)")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "declared.yaml"


def test_the_table_of_kinds_has_each_parameter():
    for kind, definition in DEFINITIONS.items():
        if not re.match("columnValue(Max|Mean|Median|StdDev)", kind):  # these share the row of Min
            [row] = re.findall(rf"^\|.*`{kind}`.*", QUALITY, re.M)
            assert re.findall(r"\*\*`(\w+)`\*\*", row) == definition.required
            assert [name for name in definition.parameters if f"`{name}`" not in row] == []


def test_the_tests_files(iceberg, lake_folder, file):
    address = field(4, "address", {"type": "struct", "fields": [field(5, "country", "string")]})
    fields = [ID, field(2, "amount", "long"), field(3, "refund", "long"), address]
    iceberg_table(lake_folder, iceberg, fields, [(1, 5, 6, {"country": "NO"})], "sales.orders")
    file.write_text(IN_SET)
    assert "Success" in str(run(QualityTestsOperator, source=iceberg, tests=file))
    file.write_text(CUSTOM_SQL)
    assert "the query found 1" in fails(QualityTestsOperator, source=iceberg, tests=file).message


@pytest.mark.needs("data contracts")
@pytest.mark.parametrize("contract", [ODCS, SHORT], ids=["ODCS", "short"])
def test_the_contracts(iceberg, lake_folder, file, om, contract):
    fields = [ID, AMOUNT, field(3, "created_at", "timestamptz")]
    iceberg_table(lake_folder, iceberg, fields, [(1, Decimal(5), datetime.now(timezone.utc))], "sales.orders")
    file.write_text(contract)
    assert run(QualityTestsOperator, source=iceberg, contract=file)["failures"] == []
    assert om.admin.ok("GET", f"/dataContracts/entity?entityId={om.table('sales.orders')['id']}&entityType=table")
