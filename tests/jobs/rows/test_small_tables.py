"""What each small table costs, by counts, and that small tables are scanned side by side."""

import re
from collections import Counter
from contextlib import suppress
from threading import Barrier, BrokenBarrierError

import pyarrow as pa
import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.jobs.rows.base import RowsJob
from airflow_provider_omgov.operators import IngestTablesOperator, ProfileTablesOperator, QualityTestsOperator
from airflow_provider_omgov.sources.iceberg import describe
from airflow_provider_omgov.sources.iceberg.storage import FileOpener
from tests.support.lake import sqlite_catalog
from tests.support.tasks import run

UNIQUE = {"tests": [QualityTest("*", "columnValuesToBeUnique", "n")]}
SQL = {"tests": [QualityTest("*", "tableCustomSQLQuery", parameters={"sqlExpression": "FROM this LIMIT 0"}, name="q")]}


@pytest.fixture(autouse=True)
def tables(lake_folder, iceberg):
    catalog, rows = sqlite_catalog(lake_folder), pa.table({"n": [1, 2, 3]})
    catalog.create_namespace("sales")
    for name in "ab":
        catalog.create_table(f"sales.{name}", rows.schema).append(rows)
    run(IngestTablesOperator, source=iceberg)


@pytest.mark.parametrize(
    ("operator", "arguments", "limits", "meet"),
    [
        (ProfileTablesOperator, {}, {"total-records": 3}, True),
        (QualityTestsOperator, UNIQUE, {}, True),
        (ProfileTablesOperator, {}, {"total-records": 2}, False),
        (ProfileTablesOperator, {}, {"last-column-id": 0}, False),
        (QualityTestsOperator, SQL, {}, False),
    ],
)
def test_only_small_tables_are_open_at_once(iceberg, monkeypatch, operator, arguments, limits, meet):
    both, open_table = Barrier(2), RowsJob.open_table

    def waiting(*given):
        with suppress(BrokenBarrierError):
            both.wait(60 if meet else 0.5)
        return open_table(*given)

    monkeypatch.setattr(describe, "_SMALL", describe._SMALL | limits)
    monkeypatch.setattr(RowsJob, "open_table", waiting)
    run(operator, source=iceberg, **arguments)
    assert both.broken != meet


def test_a_profile_opens_each_file_once(iceberg, monkeypatch):
    opened, usual = Counter(), FileOpener.open
    monkeypatch.setattr(FileOpener, "open", lambda self, it: opened.update([it]) or usual(self, it))
    run(ProfileTablesOperator, source=iceberg)
    assert [times for path, times in opened.items() if not path.endswith(".json")] == [1] * 6


@pytest.mark.parametrize("is_sensitive", [False, True])
def test_the_requests_of_a_new_test_and_of_its_next_run(iceberg, om, proxy, is_sensitive):
    def methods():
        proxy.reset()
        run(QualityTestsOperator, source=iceberg, **UNIQUE)
        return Counter(
            it.method for it in proxy.requests if re.match("/(tables/|dataQuality/testCases|lineage)", it.path)
        )

    for key in ("sales.a", "sales.b") * is_sensitive:
        om.tag(key, "PII.Sensitive", "n")
    lineage = 2 * (not is_sensitive)
    assert methods() == {"GET": 14 + lineage, "PATCH": 2, "PUT": 2, "POST": 2}
    assert methods() == {"GET": 12 + lineage, "POST": 2}
