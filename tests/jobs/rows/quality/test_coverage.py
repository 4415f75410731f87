"""Which rows tests and profiles cover: by a filter, by the table's settings, since the last run, or on a branch."""

import json
import os
from datetime import date, datetime, timedelta, timezone
from functools import partial
from types import SimpleNamespace

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_omgov import FileSource, QualityTest
from airflow_provider_omgov.operators import IngestTablesOperator, ProfileTablesOperator, QualityTestsOperator
from airflow_provider_omgov.sources.iceberg.rows import scan
from tests.sources.iceberg.builder import field
from tests.support.dag_run import Outcome, example
from tests.support.lake import register, sqlite_catalog
from tests.support.measuring import (
    case,
    column_profile,
    csv_table,
    failed_rows,
    iceberg_table,
    make_test,
    results,
    sent,
    series,
)
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

T = "sales.t"
TODAY = datetime.now(timezone.utc).date()
FIELDS = [field(1, "day", "date"), field(2, "city", "string"), field(3, "amount", "long")]
ROWS = [(TODAY - timedelta(40), "Oslo", None), (TODAY, "Seoul", 5), (TODAY, "Busan", 7)]
LAST_WEEK = {"partitionColumnName": "day", "partitionInterval": 7, "partitionIntervalUnit": "DAY"}
LAST_WEEK |= {"enablePartitioning": True, "partitionIntervalType": "TIME-UNIT"}
filled = partial(QualityTest, T, "columnValuesToBeNotNull", "amount", name="filled")


@pytest.fixture
def table(iceberg, lake_folder):
    return iceberg_table(lake_folder, iceberg, FIELDS, ROWS)


@pytest.fixture
def passing(iceberg):
    return partial(run, QualityTestsOperator, source=iceberg)


@pytest.fixture
def failing(iceberg):
    return partial(fails, QualityTestsOperator, source=iceberg)


@pytest.fixture
def decoded(monkeypatch):
    """The path and the decoded columns of each data file that is opened."""
    found, read = [], scan.read

    def recording(opener, file, *more):
        for batch in read(opener, file, *more):
            found.append((file.path, batch.schema.names))
            yield batch

    monkeypatch.setattr(scan, "read", recording)
    return found


def configure(om, key=T, **settings):
    om.admin.ok("PUT", f"/tables/{om.table(key)['id']}/tableProfilerConfig", settings)


def said(om, name="amount.filled", key=T):
    latest = results(om, key, name)[0]
    return f"{latest['testCaseStatus']}: {latest['result']}"


def test_one_day_of_365_opens_one_file_and_other_columns_only_on_failure(
    om, lake_folder, ingest, passing, failing, decoded
):
    catalog = sqlite_catalog(lake_folder)
    catalog.create_namespace("sales")
    days = [date(2023, 1, 1) + timedelta(it) for it in range(365)]
    amounts = [None if it == date(2023, 3, 2) else 1 for it in days]
    rows = pa.table({"day": days, "email": ["kim@example.org"] * 365, "amount": amounts})
    year = catalog.create_table(T, rows.schema)
    year.update_spec().add_identity("day").commit()
    year.append(rows)
    ingest()

    passing(tests=[filled(where="day = '2023-03-01'")])
    assert [("day=2023-03-01" in path, columns) for path, columns in decoded] == [(True, ["day", "amount"])]
    assert said(om) == "Success: 0 of 1 rows are null; covers only rows where day = '2023-03-01'"

    decoded.clear()
    failing(tests=[filled(where="day = '2023-03-02'")])
    assert [("day=2023-03-02" in path, len(columns)) for path, columns in decoded] == [(True, 2), (True, 3)]
    assert failed_rows(om, T, "amount.filled") == [["2023-03-02", "********", None]]


def test_days_that_are_text_are_skipped_by_the_partition_setting(om, lake_folder, ingest, failing, decoded):
    catalog = sqlite_catalog(lake_folder)
    catalog.create_namespace("sales")
    days = [str(TODAY - timedelta(it)) for it in (0, 7, 8, 30)] + ["soon", None]
    rows = pa.table({"day": days, "amount": pa.nulls(6, pa.int64())})
    table = catalog.create_table(T, rows.schema)
    table.update_spec().add_identity("day").commit()
    table.append(rows)
    ingest()
    configure(om, partitioning=LAST_WEEK)
    failing(tests=[filled()])
    assert (said(om).startswith("Failed: 3 of 3 rows"), len(decoded)) == (True, 3)


def test_a_profile_query_may_name_columns_and_have_a_limit(om, iceberg, table, failing):
    configure(om, profileQuery="SELECT amount FROM t WHERE city <> 'Lima' LIMIT 2")
    failing(tests=[filled()])
    assert said(om).startswith("Failed: 1 of 3 rows are null; the profile query's LIMIT does not apply to tests")
    run(ProfileTablesOperator, source=iceberg)
    amount = column_profile(om, T, "amount")
    assert (amount["valuesCount"] + amount["nullCount"], column_profile(om, T, "city")) == (2, None)

    configure(om, profileQuery="SELECT * FROM t ORDER BY day DESC LIMIT 2")
    assert "LIMIT is not applied" in json.dumps(run(ProfileTablesOperator, source=iceberg))
    assert column_profile(om, T, "city")["valuesCount"] == 3


def test_deletes_apply_though_their_column_is_not_tested(om, table, passing, lake_folder):
    table.delete_equal(FIELDS[1:2], [("Oslo",)])
    register(lake_folder, T, table.commit().save())
    passing(tests=[filled()])
    assert said(om) == "Success: 0 of 2 rows are null"


def test_the_partition_setting_narrows_tests_and_profiles(om, iceberg, table, passing, failing):
    make_test(om, T, "filled", "columnValuesToBeNotNull", "amount")
    configure(om, partitioning=LAST_WEEK | {"enablePartitioning": False})
    failing()
    configure(om, partitioning=LAST_WEEK)
    passing()
    assert said(om).endswith(f"by the profiler settings, where day >= '{TODAY - timedelta(7)}'")

    profile = partial(run, ProfileTablesOperator, source=iceberg, quick=True)
    profile()
    amount = column_profile(om, T, "amount")
    assert (amount["nullCount"], amount["mean"], series(om, T)[0]["rowCount"]) == (0, 6, 3)
    assert counts(profile()) == {"unchanged": 1}
    configure(
        om, partitioning=LAST_WEEK, profileQuery="SELECT * FROM sales.t WHERE city <> 'Busan'", excludeColumns=["city"]
    )
    profile()
    assert (column_profile(om, T, "amount")["mean"], len(series(om, T, "columnProfile", "city"))) == (5, 1)


def test_a_filter_of_its_own_custom_sql_and_a_contract_ignore_the_settings(om, table, failing, tmp_path):
    configure(om, partitioning=LAST_WEEK)
    (contract := tmp_path / "c.yaml").write_text(f"table: {T}\nschema: [{{name: amount, required: true}}]")
    query = partial(QualityTest, T, "tableCustomSQLQuery", None, {"sqlExpression": "FROM this WHERE amount IS NULL"})
    tests = [filled(where="true"), query(name="all"), query(name="seoul", where="city = 'Seoul'")]
    failing(tests=tests, contract=str(contract))
    names = "amount.filled", "all", "amount.amount_columnValuesToBeNotNull", "seoul"
    assert [said(om, it).partition(":")[0] for it in names] == ["Failed", "Failed", "Failed", "Success"]


def test_a_setting_that_cannot_be_applied_aborts(om, iceberg, table, failing):
    configure(om, profileQuery="SELECT * FROM hr.pay")
    assert not failing(tests=[filled()]).retried
    assert said(om).startswith("Aborted: the table's profile query is refused: it may read only its own table")
    assert "profile query is refused" in fails(ProfileTablesOperator, source=iceberg).message


def test_a_test_of_no_rows_is_no_success(om, table, passing, failing):
    none = "city = 'Lima'"
    failing(
        tests=[filled(where=none), QualityTest(T, "tableRowCountToEqual", None, {"value": 0}, name="n", where=none)]
    )
    assert said(om) == f"Aborted: no rows were checked, as none match; covers only rows where {none}"
    assert said(om, "n").startswith("Success: rowCount is 0")
    passing(tests=[filled(where=none, warn=True)])
    passing(tests=[filled(where=none)], allow_empty=True)
    assert said(om).startswith("Aborted")


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (filled(where="amount IN (SELECT 1)"), "a subquery is not allowed"),
        (filled(where=""), "has a filter that is refused"),
        (filled(where="amont > 1"), 'no column "amont" (did you mean "amount"?)'),
        (QualityTest(T, "columnValuesToBeUnique", "city", incremental=True), "cannot be incremental"),
        (filled({"threshold": 5, "thresholdUnit": "PERCENTAGE"}, incremental=True), "incremental with a threshold"),
        (filled({"threshold": 1}, incremental=True), "incremental with a threshold"),
        (QualityTest(T, "tableColumnCountToEqual", None, {"columnCount": 3}, where="true"), "takes no where"),
    ],
)
def test_a_dry_run_refuses_what_cannot_be_covered(table, failing, test, words):
    assert words in failing(tests=[test], dry_run=True).message


def test_a_csv_cell_that_does_not_fit_is_not_filtered_away(om, files, bucket):
    key = csv_table(bucket, files, "n,amount\n" + "1,1\n" * 200_000 + "one,\n")
    test = QualityTest("t.csv", "columnValuesToBeNotNull", "amount", name="filled", where="n = 1")
    fails(QualityTestsOperator, source=files, tests=[test])
    assert said(om, key=key).startswith('Aborted: its filter needs the column "n", which has 1 value(s) that are not')


BELOW_6 = partial(QualityTest, T, "columnValuesToBeBetween", "amount", {"maxValue": 6}, name="low", dimensions="day")


def test_a_filter_on_a_sensitive_column_shows_only_counts(om, iceberg, table, failing, proxy):
    om.tag(T, "PII.Sensitive", "city")
    configure(om, profileQuery="city = 'Busan'")
    failure = failing(tests=[BELOW_6(where="city = 'Busan'"), filled(where='city = "Busan"')])
    report = run(ProfileTablesOperator, source=iceberg)
    assert "Busan" not in sent(proxy) + json.dumps([failure.report, report])
    [result] = results(om, T, "amount.low")
    assert (result["failedRows"], result["testResultValue"], failed_rows(om, T, "amount.low")) == (1, [], [])
    assert "dimensionResults" not in sent(proxy)
    assert "max" not in column_profile(om, T, "amount")


def test_what_a_filter_showed_goes_when_its_column_becomes_sensitive(om, iceberg, table, failing, passing):
    configure(om, profileQuery="city = 'Busan'")
    failing(tests=[BELOW_6()])
    run(ProfileTablesOperator, source=iceberg)
    assert ("Busan" in said(om, "amount.low"), column_profile(om, T, "amount")["max"]) == (True, 7)

    configure(om)
    om.tag(T, "PII.Sensitive", "city")
    passing(tests=[BELOW_6()], skip="low", allow_empty=True)
    [result] = results(om, T, "amount.low")
    assert (result["testCaseStatus"], result["testResultValue"], "Busan" in result["result"]) == ("Failed", [], False)
    run(ProfileTablesOperator, source=iceberg)
    assert [it["valuesCount"] for it in series(om, T, "columnProfile", "amount")] == [2]


class Growing:
    """A table that passes an incremental test, and then changes."""

    def __init__(self, om, iceberg, folder):
        self._om, self._folder = om, folder
        self.builder = iceberg_table(folder, iceberg, FIELDS, ROWS[1:])
        self.task = partial(
            QualityTestsOperator, task_id="task", source=iceberg, tests=[filled(incremental=True, warn=True)]
        )
        assert self.check() == "Success: 0 of 2 rows are null; covers old rows too"

    def add(self, *amounts):
        path = self.builder.add([(TODAY, "Lima", it) for it in amounts])
        self.builder.commit()
        return path

    def check(self, context=None, **arguments):
        register(self._folder, T, self.builder.save())
        self.task(**arguments).execute(context or {})
        return said(self._om)


@pytest.fixture
def growing(om, iceberg, lake_folder):
    return Growing(om, iceberg, lake_folder)


def test_new_rows_are_covered_until_they_pass(growing, decoded, om):
    first = growing.add(1)
    assert growing.check() == "Success: 0 of 1 rows are null; covers only rows in new files"
    assert [path for path, _ in decoded] == [first]
    assert growing.check().startswith("Success: no rows were checked, as none are new")
    assert "passedRows" not in results(om, T, "amount.filled")[0]

    bad = growing.add(None)
    assert growing.check().startswith("Failed: 1 of 1 rows")
    growing.add(2)
    assert growing.check().startswith("Failed: 1 of 2 rows")
    assert failed_rows(om, T, "amount.filled") == [[str(TODAY), "Lima", None]]
    before = growing.builder.document["current-snapshot-id"]
    growing.builder.delete_at([(bad, 0)])
    growing.builder.commit()
    assert growing.check().startswith("Success: 0 of 1 rows")

    growing.builder.document["current-snapshot-id"] = before  # a rollback brings the deleted row back
    assert growing.check().startswith("Failed: 1 of")


def test_in_doubt_it_covers_the_old_rows_too(growing, ingest):
    growing.add(1)
    del growing.builder.document["snapshots"][0]
    assert growing.check() == "Success: 0 of 3 rows are null; covers old rows too"
    changed = [filled(incremental=True, warn=True, where="amount > 1")]
    assert growing.check(tests=changed).startswith("Success: 0 of 2 rows are null; covers only rows where")
    growing.check()
    growing.builder.evolve(*FIELDS[:2], field(4, "amount", "long"))  # dropped, and added again
    assert growing.check().startswith("Failed: 3 of 3 rows")


def test_a_result_that_was_not_posted_is_found_again_and_a_retry_keeps_it(growing, om, proxy):
    growing.add(1)
    proxy.on("POST", "/testCaseResults/", Reply.of(403, {"message": "no"}))
    with pytest.raises(Exception, match="posting that failed"):
        growing.check()
    context = {"dag_run": SimpleNamespace(start_date=datetime.now(timezone.utc))}
    assert [growing.check(context) for _ in range(2)] == [
        "Success: 0 of 1 rows are null; covers only rows in new files"
    ] * 2


def test_rewritten_files_are_covered(om, lake_folder, ingest, passing, failing):
    catalog = sqlite_catalog(lake_folder)
    catalog.create_namespace("sales")
    table = catalog.create_table(T, pa.schema({"amount": pa.int64()}))
    for amounts in ([1, 2], [3]):
        table.append(pa.table({"amount": amounts}))
    ingest()
    passing(tests=[filled(incremental=True)])
    table.append(pa.table({"amount": [4, None]}))
    table.delete("amount = 4")  # its file is written again, without that row
    failing(tests=[filled(incremental=True)])
    assert said(om).startswith("Failed: 1 of 1 rows")
    table.overwrite(table.scan().to_arrow())
    failing(tests=[filled(incremental=True)])
    assert said(om).startswith("Failed: 1 of 4 rows")


@pytest.mark.parametrize("format_", ["parquet", "csv", "delta"])
def test_a_folder_is_covered_from_its_new_parts_until_an_old_one_changes(om, bucket, unique, format_):
    source = FileSource(service=unique, uri=bucket.as_uri())
    (folder := bucket / "t").mkdir()
    test = QualityTest("t", "columnValuesToBeNotNull", "amount", name="filled", incremental=True, warn=True)

    def check_with(part, amounts, mode="append"):
        rows = pa.table({"id": range(len(amounts)), "amount": pa.array(amounts, pa.int64())})
        file = folder / f"part-{part}.{format_}"
        if format_ == "delta":
            deltalake.write_deltalake(folder, rows, mode=mode)
        elif format_ == "csv":
            rows.to_pandas().astype("Int64").to_csv(file, index=False)
        else:
            pq.write_table(rows, file)
        if mode == "overwrite" and format_ != "delta":  # as a copy that keeps its time does
            os.utime(file, (1, 1))
        run(IngestTablesOperator, source=source)
        run(QualityTestsOperator, source=source, tests=[test])
        return said(om, key="bucket.t")

    assert check_with(1, [1, 2]) == "Success: 0 of 2 rows are null; covers old rows too"
    assert check_with(0, [3]) == "Success: 0 of 1 rows are null; covers only rows in new files"
    assert check_with(1, [1, None], "overwrite").endswith("rows are null; covers old rows too")
    assert said(om, key="bucket.t").startswith("Failed: 1 of")


def test_a_branch_is_tested_and_nothing_of_the_table_changes(
    growing, om, iceberg, lake_folder, proxy, failing, tmp_path
):
    document = growing.builder.document
    main = document["current-snapshot-id"]
    for name, kind, amount in (("good", "tag", 1), ("bad", "branch", None)):
        growing.add(amount)
        document.setdefault("refs", {})[name] = {"snapshot-id": document["current-snapshot-id"], "type": kind}
    document["current-snapshot-id"] = main
    register(lake_folder, T, growing.builder.save())
    (contract := tmp_path / "c.yaml").write_text(f"table: {T}\nschema: [{{name: amount, required: true}}]")
    arguments = {"task_id": "audit", "tests": [filled(incremental=True)], "contract": str(contract)}
    arguments["detect_sensitive"] = False  # any other task would now purge the table's failed rows
    proxy.reset()

    message = failing(ref="bad", **arguments).message
    assert "Failed: 1 of 2 rows are null; covers only rows in new files" in message
    assert "its contract is broken" in message
    task = Outcome({})
    report = QualityTestsOperator(source=iceberg, ref="good", **arguments).execute({"ti": task})
    assert (task.xcoms["audited"], list(counts(report))) == ({om.fqn(T): str(main + 1)}, ["unchanged"])
    assert [it for it in proxy.writes if not it[1].endswith(("/testSuites", "/ingestionPipelines"))] == []  # its runs
    assert not case(om, T, "amount.filled").get("incidentId")

    assert 'no branch or tag "god" (did you mean "good"?)' in failing(ref="god", **arguments).message
    assert "ref is empty" in failing(ref="", **arguments).message


def branch(table, folder, *rows):
    """Gives the table the branch `load`, which has these rows too."""
    main = table.document["current-snapshot-id"]
    table.add(list(rows))
    table.commit()
    table.document.setdefault("refs", {})["load"] = {
        "snapshot-id": table.document["current-snapshot-id"],
        "type": "branch",
    }
    table.document["current-snapshot-id"] = main
    register(folder, T, table.save())


@pytest.mark.needs("data contracts")
def test_an_audit_runs_the_tests_of_other_tasks(om, table, lake_folder, passing, failing, tmp_path):
    configure(om, partitioning=LAST_WEEK)
    (contract := tmp_path / "c.yaml").write_text(f"table: {T}\nschema: [{{name: city, required: true}}]")
    in_seoul = QualityTest(T, "tableRowCountToBeBetween", None, {"minValue": 1}, name="seoul", where="city = 'Seoul'")
    passing(task_id="nightly", tests=[filled(), in_seoul], contract=str(contract))
    branch(table, lake_folder, (TODAY, "Lima", None), (TODAY - timedelta(40), None, 1))

    message = failing(task_id="audit", ref="load").message
    assert "amount.filled: Failed: 1 of 3 rows" in message
    assert "city_columnValuesToBeNotNull: Failed: 1 of 5 rows" in message
    assert "nightly declares it with more than OpenMetadata keeps" in message
    report = passing(task_id="audit", ref="load", tests=[in_seoul], skip="filled", warn="city_*")
    assert counts(report) == {"unchanged": 3, "skipped": 1}
    assert said(om).startswith("Success")


@pytest.mark.parametrize(
    "arguments", [{}, {"tests": [filled(where="amount > 0")], "skip": "*"}, {"tests": [filled()], "dry_run": True}]
)
def test_an_audit_that_ran_no_test_names_no_snapshot(iceberg, table, lake_folder, arguments):
    branch(table, lake_folder, (TODAY, "Lima", None))
    task = Outcome({})
    QualityTestsOperator(task_id="audit", source=iceberg, ref="load", allow_empty=True, **arguments).execute(
        {"ti": task}
    )
    assert "audited" not in task.xcoms


def test_the_example_publishes_the_audited_snapshot_or_nothing(lake_folder, iceberg):
    catalog = sqlite_catalog(lake_folder)
    catalog.create_namespace("sales")
    table = catalog.create_table(T, pa.schema({"amount": pa.int64()}))
    table.append(pa.table({"amount": [1]}))
    write, publish = (example("write_audit_publish").get_task(it).python_callable for it in ("write", "publish"))
    params = {"conn_id": "lake", "table": T, "dry_run": False, "rows": [{"amount": 2}]}

    def audited(run_id):
        written = write(params, run_id)
        return {T: str(table.refresh().refs()[written["branch"]].snapshot_id)}, written, params

    first, second = audited("first"), audited("second")
    table.append(pa.table({"amount": [-1]}), branch="audit_first")
    for _ in range(2):
        publish(*first)
    with pytest.raises(ValueError, match="has changed since"):
        publish(*second)
    with pytest.raises(ValueError, match="has changed since"):  # only `write` was run again
        publish(second[0], *audited("second")[1:])
    assert sorted(table.refresh().scan().to_arrow()["amount"].to_pylist()) == [1, 2]
