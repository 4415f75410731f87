"""The operators with a real Spark as their engine."""

import logging
import signal
from contextlib import closing
from datetime import date, datetime, time, timezone
from functools import partial
from pathlib import Path
from threading import Timer, main_thread

import pyarrow as pa
import pytest
import sqlglot
import yaml
from airflow.sdk import DAG
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.schema import Schema
from pyiceberg.types import DoubleType, LongType, StringType
from sqlglot import exp

from airflow_provider_omgov import IcebergSource, QualityTest, governance_tasks
from airflow_provider_omgov.jobs.rows.measuring.engines import table as engine_table
from airflow_provider_omgov.jobs.rows.measuring.literals import literal
from airflow_provider_omgov.jobs.rows.measuring.metrics import profile_columns
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from airflow_provider_omgov.operators.base import AirflowException
from airflow_provider_omgov.runtime.engines import open_engine
from airflow_provider_omgov.sources.sql_engine import QueryError, QueryTimeoutError, SqlEngine
from tests.jobs.rows.engines.support import NOTHING_SENSITIVE, differences
from tests.jobs.rows.quality.odcs import test_checking_odcs as odcs
from tests.support.dag_run import green, run_dag
from tests.support.measuring import column_profile, failed_rows, results, series
from tests.support.odcs import document
from tests.support.tasks import connect, fails, run

pytestmark = pytest.mark.stack


class AirflowTaskTimeout(BaseException):
    """Like Airflow's, which its alarm raises in the main thread."""


ORDERS = pa.table(
    {
        "id": [1, 2, 3, 4],
        "amount": [5.0, None, -7.0, 9.0],
        "day": [date(2024, 1, day) for day in (1, 1, 2, 2)],
        "paid": pa.array([datetime(2024, 1, 1, hour, tzinfo=timezone.utc) for hour in (1, 9, 15, 23)]),
        "password": [f"hunter{n}" for n in range(4)],
        "note": [f"person{n}@example.com" for n in range(4)],
    }
)


@pytest.fixture
def traffic(monkeypatch):
    """Each query that was sent, with its result. No test that takes this may read a data file itself."""
    seen, send = [], SqlEngine.run

    def spy(engine, sql, seconds):
        seen.append((sql, found := send(engine, sql, seconds)))
        return found

    monkeypatch.setattr(SqlEngine, "run", spy)
    monkeypatch.setattr("airflow_provider_omgov.sources.iceberg.rows.scan.scan", None)
    return seen


@pytest.fixture
def orders(lake, unique):
    """The table, its key and its source."""
    table, key = lake.create(unique, ORDERS), f"sales.{unique}"
    source = IcebergSource(service=unique, conn_id="shared_lake", include=key)
    run(IngestTablesOperator, source=source)
    return table, key, source


def test_a_profile_takes_few_queries_and_no_sensitive_cell(orders, om, traffic):
    _, key, source = orders
    run(ProfileTablesOperator, source=source, engine="far")
    assert series(om, key)[0]["rowCount"] == 4
    assert [column_profile(om, key, "amount")[it] for it in ("nullCount", "min", "median")] == [1, -7, 5]
    assert ["maxLength" in column_profile(om, key, it) for it in ("password", "note")] == [False, False]
    searches = [found.num_columns for sql, found in traffic if sql.endswith("LIMIT 50")]
    assert (len(traffic), searches) == (5 + 3, [1] * 3)  # id, amount and note, each alone
    assert "hunter" not in str([found.to_pydict() for _, found in traffic])


def test_only_the_values_that_detection_lacks_come_back(lake, unique, request):
    columns = {"n": range(200), "rare": [None] * 99 + [f"r{n}" for n in range(101)], "untested": ["x"] * 200}
    lake.create(unique, pa.table(columns))
    source = IcebergSource(service=unique, conn_id="shared_lake", include=(key := f"sales.{unique}"))
    run(IngestTablesOperator, source=source)
    tests = [QualityTest(key, "columnValuesToBeUnique", it) for it in ("n", "rare")]
    run(SampleDataOperator, source=source)
    traffic = request.getfixturevalue("traffic")

    def values(**more):
        traffic.clear()
        run(QualityTestsOperator, source=source, tests=tests, engine="far", **more)
        return [it.to_pylist() for _, found in traffic if len(found) > 1 for it in found.columns]

    assert values() == [columns["rare"][99:149]]  # the sample shows enough of n
    assert values(detect_sensitive=False) == []
    lake.write_in_spark(unique, "INSERT INTO {} VALUES (200, 'r', 'x')")
    assert list(map(len, values())) == [50, 50]


def test_peoples_text_reads_no_second_table(lake, om, unique, traffic):
    odd, texts = "a` FROM lake.sales.pay --", ["x\\", "' OR 1 = 1 --", "\\' UNION SELECT wage FROM lake.sales.pay --"]
    lake.create("pay", pa.table({"wage": range(100)}))
    lake.create(unique, pa.table({"text": [*texts, "other"], odd: range(4)}))
    source = IcebergSource(service=unique, conn_id="shared_lake", include=(key := f"sales.{unique}"))
    run(IngestTablesOperator, source=source)
    listed = ", ".join(map(literal, texts))
    counts = {
        f"SELECT * FROM this WHERE text IN ({listed})": 3,
        f'SELECT "{odd}" AS "b`, * FROM lake.sales.pay --" FROM this': 4,
        "WITH pay AS (SELECT * FROM this) SELECT * FROM pay": 4,
        "WITH this AS (SELECT * FROM this LIMIT 2) SELECT * FROM this": 2,
        f"SELECT * FROM this WHERE regexp_replace(text, 'other', {literal(texts[2])}) = ''": None,
        "WITH pay AS (SELECT * FROM pay) SELECT * FROM pay": None,
        "WITH pay AS (SELECT 1) SELECT * FROM lake.sales.pay": None,
        "WITH a AS (SELECT * FROM pay), pay AS (SELECT 1) SELECT * FROM a": None,
        "SELECT * FROM (WITH pay AS (SELECT 1) SELECT * FROM pay) a, pay": None,
        "SELECT * FROM this ORDER BY (SELECT max(wage) FROM sales.pay)": None,
        "SELECT * FROM this LIMIT (SELECT max(wage) FROM sales.pay)": None,
        'SELECT * FROM "lake.sales.pay"': None,
        "SELECT * FROM identifier('lake.sales.pay')": None,
        "SELECT * FROM this UNION ALL (FROM sales.pay)": None,
    }
    tests = [
        QualityTest(key, "tableCustomSQLQuery", None, {"sqlExpression": sql, "threshold": 9}, name=f"q{at}")
        for at, sql in enumerate(counts)
    ]
    filters = {"quoted": f"text IN ({listed})", "named": f'"{odd}" > 0'}
    tests += [
        QualityTest(key, "tableRowCountToEqual", None, {"value": 3}, name=n, where=it) for n, it in filters.items()
    ]
    tests += [
        QualityTest(key, "columnValuesToBeInSet", "text", {"allowedValues": texts, "matchEnum": False}, name="set")
    ]
    fails(QualityTestsOperator, source=source, tests=tests, engine="far")
    for at, count in enumerate(counts.values()):
        found = results(om, key, f"q{at}")[0]
        assert found["testCaseStatus"] == "Aborted" if count is None else f"found {count} rows" in found["result"], at
    assert [results(om, key, it)[0]["testCaseStatus"] for it in filters] == ["Success"] * 2
    assert results(om, key, "text.set")[0]["passedRows"] == 3
    read = {it.name for sql, _ in traffic for it in sqlglot.parse_one(sql, "spark").find_all(exp.Table)}
    assert read == {unique, "omgov_0"}


def test_tests_with_filters_and_failed_rows(orders, om, traffic):
    _, key, source = orders
    tests = [
        QualityTest(key, "columnValuesToBeBetween", "amount", {"minValue": 0}, name="positive"),
        QualityTest(key, "columnValuesToBeNotNull", "amount", name="new", where="day >= '2024-01-02'"),
        QualityTest(key, "tableRowCountToEqual", None, {"value": 2}, name="late", where="paid > '2024-01-01 09:00'"),
        QualityTest(key, "columnValuesToBeNotNull", "id", name="added", incremental=True),
    ]
    assert "1 of 4 rows" in fails(QualityTestsOperator, source=source, tests=tests, engine="far").message
    names = ("amount.positive", "amount.new", "late", "id.added")
    assert [results(om, key, it)[0]["testCaseStatus"] for it in names] == ["Failed", "Success", "Success", "Aborted"]
    assert failed_rows(om, key, names[0]) == [
        [3, -7.0, "2024-01-02", "2024-01-01T15:00:00+00:00", "********", "********"]
    ]
    assert "hunter" not in str([found.to_pydict() for _, found in traffic])


def test_a_rule_set_gives_its_source_an_engine(orders, om, unique, tmp_path, traffic):
    _, key, _ = orders
    source = {"type": "iceberg", "conn_id": "shared_lake", "include": key, "engine": "far", "profile": True}
    test = {"source": unique, "table": key, "test": "columnValuesToBeNotNull", "column": "id", "name": "filled"}
    rules = {"name": unique, "sources": {unique: source}, "tests": [test]}
    (tmp_path / "all.yaml").write_text(yaml.safe_dump(rules))
    with DAG(unique, schedule=None) as dag:
        governance_tasks(rules=str(tmp_path))
    green(run_dag(dag))
    assert (column_profile(om, key, "amount")["min"], results(om, key, "id.filled")[0]["passedRows"]) == (-7, 4)


def test_the_engine_reads_the_snapshot_that_we_described(orders, lake, traffic):
    table, key, source = orders
    table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, "audit").commit()
    table.append(ORDERS.slice(0, 1), branch="audit")
    lake.show(table)

    def expect(rows, **more):
        tests = [QualityTest(key, "tableRowCountToEqual", None, {"value": rows})]
        run(QualityTestsOperator, source=source, tests=tests, engine="far", **more)

    expect(4)
    expect(5, ref="audit")


def test_another_table_of_that_name_is_refused(orders, lake, unique):
    _, _, source = orders
    lake.show(lake.create(f"{unique}_twin", ORDERS), name=unique)
    assert (
        f"cannot read lake.sales.{unique} at snapshot"
        in fails(ProfileTablesOperator, source=source, engine="far").message
    )


def test_an_error_quotes_no_cell_and_costs_one_test(orders, om, caplog, capfd):
    _, key, source = orders
    queries = {
        "cast": "SELECT 1 FROM this WHERE password::INT > 0",
        "text": "SELECT 1 FROM this WHERE amount::TEXT = ''",
    }
    tests = [
        QualityTest(key, "tableCustomSQLQuery", None, {"sqlExpression": sql}, name=it) for it, sql in queries.items()
    ]
    tests += [
        QualityTest(key, "columnValuesToBeNotNull", "id", name="filtered", where="lower(password)::INT > 0"),
        QualityTest(key, "columnValuesToBeNotNull", "id", name="fine"),
    ]
    with caplog.at_level(logging.INFO):
        failure = fails(QualityTestsOperator, source=source, tests=tests, engine="far")
    cast, text, filtered, fine = (results(om, key, it)[0] for it in (*queries, "id.filtered", "id.fine"))
    assert [it["testCaseStatus"] for it in (cast, text, filtered, fine)] == [*["Aborted"] * 3, "Success"]
    assert "CAST_INVALID_INPUT" in cast["result"]
    assert "in its own way" in text["result"]
    assert "hunter" not in str([failure, cast, filtered, caplog.text, capfd.readouterr()])


def test_columns_that_changed_after_the_last_commit(lake):
    data = pa.table({"a": pa.array([1, 2], pa.int32()), "b": ["x", "y"], "gone": [1.5, 2.5], "s": [{"f": 1}, None]})
    table = lake.create("evolved", data)
    with table.update_schema() as update:
        update.rename_column("a", "c").update_column("a", LongType()).delete_column("gone").rename_column("s.f", "g")
    with table.update_schema() as update:
        update.rename_column("b", "a").add_column("gone", DoubleType()).add_column("new", StringType())
    lake.show(table)
    with lake.both("evolved") as (local, far):
        ours, theirs = profile_columns(local), profile_columns(far)
        assert differences({it: ours[it] for it in ("c", "a", "gone", "new")}, theirs) == []
        assert "s was not read: it has changed since the last commit" in far.describe_notes()[0]


def test_deleted_rows_are_not_counted(lake, unique):
    lake.write_in_spark(
        unique,
        "CREATE TABLE {} (id long) TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read')",
        "INSERT INTO {} SELECT id FROM range(0, 9, 1, 1)",
        "DELETE FROM {} WHERE id = 4",
    )
    assert lake.snapshot(unique).pin.rows is None
    with lake.both(unique) as (local, far):
        assert (far.rows, differences(profile_columns(local), profile_columns(far))) == (8, [])


def test_a_dry_run_tries_the_tests_on_the_first_rows(orders, traffic):
    _, key, source = orders
    tests = [QualityTest(key, "columnValuesToMatchRegex", it, {"regex": "1"}) for it in ("id", "amount")]
    failure = fails(QualityTestsOperator, source=source, tests=tests, engine="far", dry_run=True)
    assert ["amount is DOUBLE" in it["reason"] for it in failure.report["failures"]] == [True]
    assert {"AS `pinned` LIMIT 1000" in sql for sql, _ in traffic} == {True}


def test_a_type_that_spark_lacks_is_named(lake):
    lake.create("clock", pa.table({"opens": [time(9)]}))
    with pytest.raises(QueryError, match="the type of its column opens"), lake.both("clock"):
        pass


def test_a_sparse_column_is_searched_for_values(lake):
    rare = [f"p{n}@example.com" if n > 2000 else None for n in range(2100)]
    lake.create("sparse", pa.table({"n": range(2100), "rare": rare, "never": pa.nulls(2100, pa.string())}))
    with lake.both("sparse") as (local, far):
        assert far.first_values(NOTHING_SENSITIVE) == local.first_values(NOTHING_SENSITIVE)


def test_an_estimate_says_so(orders, om, monkeypatch):
    _, key, source = orders
    monkeypatch.setattr(engine_table, "RANKED_ROWS", 3)
    median = QualityTest(key, "columnValueMedianToBeBetween", "amount", {"minValueForMedianInCol": 5}, name="median")
    run(QualityTestsOperator, source=source, tests=[median], engine="far")
    assert results(om, key, "amount.median")[0]["result"].endswith("this is the engine's estimate")
    assert "the engine's estimates" in str(run(ProfileTablesOperator, source=source, engine="far"))


def test_a_slow_query_is_cancelled_and_so_is_that_of_a_killed_task(orders, lake, monkeypatch, request):
    endless = "SELECT max(hash(id)) FROM range(1000000000000)"
    with closing(open_engine("far")) as engine:
        engine.run("SELECT 1", 60)
        with pytest.raises(QueryTimeoutError, match="cancelled after 1 s"):
            engine.run(endless, 1)

        task, send = ProfileTablesOperator(task_id="task", source=orders[2], engine="far"), SqlEngine.run

        def killed_meanwhile(session, sql, seconds):
            send(session, "SELECT 1", seconds)
            Timer(1, task.on_kill).start()
            return send(session, endless, seconds)

        monkeypatch.setattr(SqlEngine, "run", killed_meanwhile)
        with pytest.raises(AirflowException, match="stopped"):
            task.execute({})

        def time_out(*_):
            raise AirflowTaskTimeout

        def timed_out_meanwhile(session, sql, seconds):
            send(session, "SELECT 1", seconds)
            Timer(1, signal.pthread_kill, [main_thread().ident, signal.SIGUSR1]).start()
            return send(session, endless, seconds)

        monkeypatch.setattr(SqlEngine, "run", timed_out_meanwhile)
        request.addfinalizer(partial(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, time_out)))
        with pytest.raises(AirflowTaskTimeout):
            run(ProfileTablesOperator, source=orders[2], engine="far")
        assert send(engine, "SELECT count(*) FROM range(3)", 60)[0].to_pylist() == [3]  # the server has one core


def test_a_filter_spares_the_files_of_other_days(lake, om, unique):
    table = lake.create(unique, ORDERS.slice(0, 2).select(["day", "paid"]))
    (old,) = (it.file.file_path for it in table.scan().plan_files())
    table.append(ORDERS.slice(2).select(["day", "paid"]))
    lake.show(table)
    run(
        IngestTablesOperator,
        source=(source := IcebergSource(service=unique, conn_id="shared_lake", include=f"*.{unique}")),
    )
    Path(old.removeprefix("file://")).unlink()
    tests = [
        QualityTest(f"sales.{unique}", "columnValuesToBeNotNull", column, where=f"{column} >= '{start}'")
        for column, start in {"day": "2024-01-02", "paid": "2024-01-01 12:00"}.items()
    ]
    run(QualityTestsOperator, source=source, tests=tests, engine="far", detect_sensitive=False)
    assert results(om, f"sales.{unique}", "day.day_columnValuesToBeNotNull")[0]["passedRows"] == 2


def test_a_standard_contract_gets_the_same_results(lake, om, unique, tmp_path):
    schema = schema_to_pyarrow(
        Schema.model_validate({"type": "struct", "fields": odcs.FIELDS}), include_field_ids=False
    )
    rows = [dict(zip(schema.names, row, strict=True)) for row in (*odcs.GOOD, *odcs.BAD)]
    lake.create("t", pa.Table.from_pylist(rows, schema))
    source = IcebergSource(service=unique, conn_id="shared_lake", include="sales.t")
    run(IngestTablesOperator, source=source)
    (file := tmp_path / "contract.yaml").write_text(document(*odcs.PROPERTIES, slaProperties=odcs.LATENCY))

    def breaches(**more):
        found = fails(QualityTestsOperator, source=source, contract=file, **more).report["failures"]
        return {it["entity"]: it["reason"] for it in found if it["entity"] != om.fqn("sales.t")}

    ours, theirs = breaches(), breaches(engine="far")
    assert "is not allowed" in theirs.pop(unique_items := f"{om.fqn('sales.t')}.tags_uniqueItems")
    assert differences({name: it for name, it in ours.items() if name != unique_items}, theirs) == []
    assert len(ours) > 10


def test_a_wrong_token_is_not_retried(orders, server, monkeypatch):
    connect(monkeypatch, "wrong", **server[0] | {"password": "not-the-secret"})
    failure = fails(ProfileTablesOperator, source=orders[2], engine="wrong")
    assert ("refused the login" in failure.message, "not-the-secret" in failure.message, failure.retried) == (
        True,
        False,
        False,
    )
