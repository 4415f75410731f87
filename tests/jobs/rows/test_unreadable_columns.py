"""What samples, profiles and tests make of an Iceberg column that cannot be read, and of a variant."""

import pyarrow as pa
import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import ProfileTablesOperator, QualityTestsOperator, SampleDataOperator
from airflow_provider_omgov.sources.tables import NOT_READ
from tests.sources.iceberg.builder import field, stored, struct_of
from tests.support.measuring import column_profile, iceberg_table, results, sent, series
from tests.support.tasks import fails, run

T = "sales.t"


@pytest.fixture(params=["long", struct_of(field(4, "x", "long"))])
def table(request, lake_folder, iceberg):
    text = b"kim@example.com"
    variant = {"metadata": b"\1\0\0", "value": bytes([len(text) << 2 | 1]) + text}
    rows = stored(id=pa.array([1, 2]), odd=pa.array(["a", "b"]), v=pa.array([variant, None]))
    iceberg_table(
        lake_folder, iceberg, [field(1, "id", "long"), field(2, "odd", request.param), field(3, "v", "variant")], rows
    )


def test_a_sample_marks_it(table, iceberg, om, proxy):
    assert "odd" in str(run(SampleDataOperator, source=iceberg))
    assert [row[:2] for row in om.sample(T)["rows"]] == [[1, NOT_READ], [2, NOT_READ]]
    assert "kim@" not in sent(proxy)


def test_a_profile_has_the_other_columns(table, iceberg, om):
    assert "odd" in str(run(ProfileTablesOperator, source=iceberg))
    assert series(om, T)[0]["rowCount"] == 2
    assert (column_profile(om, T, "id")["sum"], column_profile(om, T, "v")["nullCount"]) == (3, 1)
    assert column_profile(om, T, "odd") is None


def test_only_its_tests_are_aborted(table, iceberg, om):
    def query(name, sql):
        return QualityTest(T, "tableCustomSQLQuery", parameters={"sqlExpression": sql}, name=name)

    tests = [QualityTest(T, "columnValuesToBeUnique", column, name="unique") for column in ("id", "odd")]
    tests += [
        query("on_id", "SELECT id FROM t WHERE id < 0"),
        query("on_odd", "SELECT id FROM t WHERE odd IS NOT NULL"),
    ]
    fails(QualityTestsOperator, source=iceberg, tests=tests)
    found = {name: results(om, T, name)[0]["testCaseStatus"] for name in ("id.unique", "odd.unique", "on_id", "on_odd")}
    assert found == {"id.unique": "Success", "odd.unique": "Aborted", "on_id": "Success", "on_odd": "Aborted"}
