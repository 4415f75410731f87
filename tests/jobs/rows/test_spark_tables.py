"""Ingestion, samples and profiles of every table that Spark wrote to the SQL, Hive and Glue catalogs."""

import pytest

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.sources.iceberg.spark import written
from tests.support.measuring import column_profile, series
from tests.support.tasks import connect, counts, fails, run

pytestmark = pytest.mark.stack


@pytest.mark.parametrize(("catalog", "views", "skipped"), [("sql", 1, 0), ("hive", 1, 2), ("glue", 0, 2)])
def test_every_table_is_sampled_and_profiled(catalog, views, skipped, om, unique, monkeypatch):
    spark = written()
    connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra=spark.catalogs[catalog])
    source = IcebergSource(service=unique, conn_id="lake", exclude="*_backup_")
    tables = {name.partition(".")[2]: it for name, it in spark.tables.items() if name.startswith(f"{catalog}.")}

    found = counts(run(IngestTablesOperator, source=source))
    assert (found["created"], found.get("skipped", 0)) == (len(tables) + views, skipped)
    run(SampleDataOperator, source=source)
    run(ProfileTablesOperator, source=source)
    for name, table in tables.items():
        key, rows = f"{spark.namespace}.{name}", table["rows"]
        assert series(om, key)[0]["rowCount"] == len(rows), name
        assert len(om.sample(key)["rows"]) == min(len(rows), 50), name
        for index, column in enumerate(table["columns"]):
            nulls = sum(row[index] in (None, "NaN") for row in rows)
            assert column_profile(om, key, column)["nullCount"] == nulls, (name, column)


def test_a_freshness_contract_holds_after_maintenance_and_not_on_an_emptied_table(om, unique, monkeypatch, tmp_path):
    spark = written()
    connect(monkeypatch, "lake", conn_type="omgov_iceberg", extra=spark.catalogs["sql"])
    kept, emptied = (f"{spark.namespace}.history_{name}" for name in ("compacted_and_expired", "all_deleted"))
    source = IcebergSource(service=unique, conn_id="lake", include=[kept, emptied])
    for table in (kept, emptied):
        (tmp_path / f"{table}.yaml").write_text(f"table: {table}\nfreshness: {{max_age: 1000h}}")

    run(IngestTablesOperator, source=source)
    run(QualityTestsOperator, source=source, contract=tmp_path / f"{kept}.yaml")
    assert "no rows" in fails(QualityTestsOperator, source=source, contract=tmp_path / f"{emptied}.yaml").message
