from datetime import datetime, timezone
from functools import partial
from types import SimpleNamespace

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from airflow_provider_omgov.sources.iceberg.rows import scan
from tests.sources.iceberg.builder import field, struct_of
from tests.support.lake import register
from tests.support.measuring import (
    CASES,
    case,
    csv_table,
    failed_rows,
    has_number,
    iceberg_table,
    make_test,
    results,
    sent,
)
from tests.support.payloads import add
from tests.support.proxy import HANG_UP, Reply, lose_reply
from tests.support.tasks import counts, fails, run

T = "sales.t"
FIELDS = [field(1, "score", "long"), field(2, "grade", "string"), field(3, "pay", "long")]
ROWS = [(5, "A", 987654), (101, "C", 987655), (None, "A", 987656)]
IN_RANGE = QualityTest(T, "columnValuesToBeBetween", "score", {"minValue": 0, "maxValue": 100}, name="range")
FILLED = QualityTest(T, "columnValuesToBeNotNull", "grade", name="filled")


@pytest.fixture
def table(iceberg, lake_folder):
    return iceberg_table(lake_folder, iceberg, FIELDS, ROWS)


@pytest.fixture
def passing(iceberg, table):
    return partial(run, QualityTestsOperator, source=iceberg)


@pytest.fixture
def failing(iceberg, table):
    return partial(fails, QualityTestsOperator, source=iceberg)


def statuses(om, name, key=T):
    return [result["testCaseStatus"] for result in reversed(results(om, key, name))]


def test_a_test_from_the_ui_fails_with_its_rows_and_later_passes(om, table, failing, passing, lake_folder):
    make_test(om, T, "range", "columnValuesToBeBetween", "score", minValue=0, maxValue=100)
    failure = failing()
    assert "score.range: Failed: 1 of 3 rows are not at least 0 and at most 100" in failure.message
    (result,) = results(om, T, "score.range")
    assert (result["passedRows"], result["failedRows"], failure.retried) == (2, 1, False)
    assert failed_rows(om, T, "score.range") == [[101, "C", 987655]]
    assert case(om, T, "score.range")["incidentId"]

    table.delete_equal(FIELDS[:1], [(101,)])
    register(lake_folder, T, table.commit().save())
    assert counts(passing()) == {"updated": 1}
    assert (statuses(om, "score.range"), failed_rows(om, T, "score.range")) == (["Failed", "Success"], None)


def test_all_tests_share_one_scan_and_some_need_none(om, passing, monkeypatch):
    opened, read = [], scan.read
    monkeypatch.setattr(scan, "read", lambda *given: opened.append(1) or read(*given))
    passing(tests=[QualityTest(T, "tableColumnToMatchSet", parameters={"columnNames": ["pay", "score", "grade"]})])
    assert not opened
    sql = QualityTest(T, "tableCustomSQLQuery", parameters={"sqlExpression": "SELECT * FROM t WHERE pay < 0"})
    passing(tests=[FILLED, sql, QualityTest("sales.*", "columnValuesToBeUnique", "pay")])
    assert opened == [1]


def test_a_declared_set_must_hold_every_value_but_the_uis_keeps_its_meaning(om, failing):
    make_test(om, T, "loose", "columnValuesToBeInSet", "grade", allowedValues='["A","B"]')
    failing(tests=[QualityTest(T, "columnValuesToBeInSet", "grade", {"allowedValues": ["A", "B"]}, name="strict")])
    assert (statuses(om, "grade.loose"), results(om, T, "grade.strict")[0]["failedRows"]) == (["Success"], 1)
    assert statuses(om, "grade.strict") == ["Failed"]


def test_a_warning_is_posted_but_does_not_fail_the_task(om, passing):
    make_test(om, T, "soft_null", "columnValuesToBeNotNull", "score")
    report = passing(tests=[QualityTest(**vars(IN_RANGE) | {"warn": True})], warn="soft_*")
    assert [change["detail"].partition(":")[0] for change in report["changes"]] == ["Warning"] * 2
    assert statuses(om, "score.range") == statuses(om, "score.soft_null") == ["Failed"]


def test_what_cannot_be_run_is_aborted_even_as_a_warning(om, failing, passing):
    make_test(om, T, "x_diff", "tableDiff", table2="a.b.c.d", keyColumns="[]")
    make_test(om, T, "x_dynamic", "tableRowCountToBeBetween", fields={"useDynamicAssertion": True})
    make_test(om, T, "x_bound", "columnValuesToBeBetween", "score", minValue="0); DROP VIEW t; --")
    make_test(om, T, "x_kind", "columnValuesSumToBeBetween", "grade", minValueForColSum=0)
    make_test(om, T, "x_pattern", "columnValuesToMatchRegex", "grade", regex="(?=A)")
    make_test(om, T, "x_list", "columnValuesToBeNotInSet", "grade", forbiddenValues="A, B")
    failure = failing(tests=[FILLED], warn="*")
    assert (counts(failure.report), failure.message.count("Aborted: ")) == ({"created": 1, "failed": 6}, 6)
    assert "unexpected" not in failure.message
    assert (statuses(om, "x_diff"), statuses(om, "grade.filled")) == (["Aborted"], ["Success"])
    assert counts(passing(tests=[FILLED], skip="x_*")) == {"updated": 1, "skipped": 6}


def test_an_unreadable_table_aborts_its_tests_and_is_retried(om, failing, lake_folder):
    next((lake_folder / T).glob("*.parquet")).unlink()
    assert (failing(tests=[FILLED]).retried, statuses(om, "grade.filled")) == (True, ["Aborted"])


def test_other_platforms_tests_are_left_alone(om, passing, failing, unique):
    definition = {"name": unique, "description": "d", "entityType": "TABLE", "testPlatforms": ["Soda"]}
    om.admin.ok("PUT", "/dataQuality/testDefinitions", definition)
    make_test(om, T, "theirs", unique)
    assert "None of 1 tables has a test" in failing().message
    assert (counts(passing(tests=[FILLED])), statuses(om, "theirs")) == ({"created": 1}, [])


@pytest.mark.parametrize("trouble", [lose_reply, HANG_UP])
def test_retries_post_no_duplicate_but_a_new_outcome(om, iceberg, table, proxy, lake_folder, trouble):
    proxy.on("POST", "/testCaseResults/", trouble)
    context = {"dag_run": SimpleNamespace(start_date=datetime.now(timezone.utc))}
    task = QualityTestsOperator(task_id="task", source=iceberg, tests=[IN_RANGE], warn="range")
    for _ in range(2):
        task.execute(context)
    assert statuses(om, "score.range") == ["Failed"]
    table.delete_equal(FIELDS[:1], [(101,)])
    register(lake_folder, T, table.commit().save())
    task.execute(context)
    assert statuses(om, "score.range") == ["Failed", "Success"]


def test_declared_tests_are_registered_updated_and_retired(om, passing, proxy):
    make_test(om, T, "theirs", "tableRowCountToEqual", value=3)
    wide = QualityTest(**vars(IN_RANGE) | {"parameters": {"maxValue": 200}})
    proxy.reset()
    assert (counts(passing(tests=[wide, FILLED], dry_run=True)), proxy.writes) == ({"created": 2, "updated": 1}, [])
    passing(tests=[wide, FILLED])
    proxy.reset()
    passing(tests=[wide, FILLED])
    assert all("/testCaseResults/" in path for _, path in proxy.writes)

    wider = QualityTest(**vars(IN_RANGE) | {"parameters": {"maxValue": 300}})
    passing(tests=[wider], only="sales.*")
    assert case(om, T, "score.range")["parameterValues"] == [{"name": "maxValue", "value": "300"}]
    assert sorted(om.tests(T)) == ["grade.filled", "score.range", "theirs"]
    passing(task_id="other", tests=[FILLED])
    assert len(statuses(om, "score.range")) == 3
    passing(tests=[])
    assert sorted(om.tests(T)) == ["grade.filled", "theirs"]
    assert counts(passing(task_id="other")) == {"updated": 1, "deleted": 1}
    passing(tests=[FILLED])
    assert len(statuses(om, "grade.filled")) == 4


def test_a_retired_test_leaves_no_note_behind_a_run_that_failed_at_its_last_write(om, passing, failing, proxy):
    passing(tests=[FILLED, QualityTest(T, "tableRowCountToEqual", parameters={"value": 3}, name="retired")])
    proxy.on("PATCH", "/tables", lambda it: None if b"retired" in it.body else Reply(500), times=-1)
    failing(tests=[FILLED])
    proxy.reset()
    passing(tests=[FILLED])
    assert "retired" not in om.table(T)["extension"]["omgov"]


def test_a_renamed_table_keeps_its_declared_tests(om, iceberg, lake, ingest):
    lake.create("sales.old")
    ingest()
    run(QualityTestsOperator, source=iceberg, tests=[QualityTest("*", "columnValuesToBeNotNull", "id", name="a")])
    lake.rename("sales.old", "sales.new")
    ingest()
    run(QualityTestsOperator, source=iceberg, tests=[QualityTest("*", "columnValuesToBeUnique", "id", name="b")])
    assert om.tests("sales.new") == ["id.b"]


def test_a_persons_test_is_never_overwritten_or_retired(om, failing, passing):
    make_test(om, T, "range", "columnValuesToBeBetween", "score", maxValue=500)
    make_test(om, T, "filled", "columnValuesToBeNotNull", "grade")
    assert "somebody else made its test score.range" in failing(tests=[IN_RANGE]).message
    passing(tests=[FILLED])
    assert counts(passing()) == {"updated": 2}


def test_typos_fail_and_retire_nothing(om, failing, passing):
    passing(tests=[FILLED])
    assert 'did you mean "sales.t"' in failing(tests=[QualityTest("sale.t", FILLED.test, "grade")]).message
    assert om.tests(T) == ["grade.filled"]
    assert 'no column "grde" (did you mean "grade"?)' in failing(tests=[QualityTest(T, FILLED.test, "grde")]).message


def test_sensitive_values_go_nowhere(om, failing, proxy, caplog):
    tests = [
        IN_RANGE,
        QualityTest(T, "columnValuesToBeBetween", "pay", {"maxValue": 1}),
        QualityTest(T, "columnValueMaxToBeBetween", "pay", {"maxValueForMaxInCol": 1}),
    ]
    failing(tests=tests)
    assert has_number(sent(proxy), "98765")
    om.tag(T, "PII.Sensitive", "pay")
    proxy.reset()
    caplog.clear()
    failure = failing(tests=tests, skip="range")
    assert failed_rows(om, T, "score.range") == []
    failing(tests=tests)
    assert failed_rows(om, T, "score.range") == [[101, "C", "********"]]
    assert not has_number(sent(proxy) + str(failure.report) + failure.message + caplog.text, "98765")


def test_a_drifted_table_is_tested_but_gets_counts_only(om, table, failing, proxy, lake_folder):
    om.tag(T, "PII.Sensitive", "pay")
    table.evolve(*FIELDS[:2], field(3, "salary", "long"))
    register(lake_folder, T, table.save())
    assert "1 of 3 rows" in failing(tests=[IN_RANGE]).message
    assert not has_number(sent(proxy), "98765")


@pytest.mark.needs("any character in a test's link")
def test_odd_names_and_nested_fields(om, iceberg, lake_folder):
    odd = 'a"; DROP VIEW t; --.b'
    fields = [field(1, odd, "string"), field(2, "home", struct_of(field(3, "zip", "int")))]
    iceberg_table(
        lake_folder, iceberg, fields, [("x') OR true --", {"zip": 1}), ("kim@example.com", None), ("y", None)]
    )
    tests = [
        QualityTest(T, "columnValuesToBeNotInSet", odd, {"forbiddenValues": ["x') OR true --"]}),
        QualityTest(T, "columnValuesToBeNotNull", "home.zip", name="zip"),
    ]
    message = fails(QualityTestsOperator, source=iceberg, tests=tests).message
    assert "1 of 3 rows are in the forbidden set" in message
    assert failed_rows(om, T, "home.zip") == [["********", None], ["y", None]]


def test_a_csv_cell_that_does_not_fit_fails_or_aborts(om, files, bucket, monkeypatch):
    monkeypatch.setattr("airflow_provider_omgov.sources.files.csv.grid.HEAD_ROWS", 2)
    key = csv_table(bucket, files, 'n,m\n"1,000",a\n2,b\nN/A,c\n')
    make_test(om, key, "range", "columnValuesToBeBetween", "n", minValue=0)
    make_test(om, key, "mean", "columnValueMeanToBeBetween", "n", minValueForMeanInCol=0)
    make_test(om, key, "missing", "columnValuesMissingCount", "n", missingCountValue=1, missingValueMatch='["N/A"]')
    make_test(om, key, "set", "columnValuesToBeInSet", "n", allowedValues='[1000, 2.0, "N/A"]', matchEnum="true")
    make_test(om, key, "filled", "columnValuesToBeNotNull", "n")
    fails(QualityTestsOperator, source=files)
    found = [statuses(om, f"n.{name}", key)[0] for name in ("range", "mean", "missing", "set", "filled")]
    assert found == ["Failed", "Aborted", "Success", "Success", "Success"]
    assert failed_rows(om, key, "n.range") == [["N/A", "c"]]


def test_declared_tests_are_templated(iceberg):
    declared = QualityTest("{{ params.table }}", "tableRowCountToEqual", parameters={"value": "{{ params.rows }}"})
    task = QualityTestsOperator(task_id="task", source=iceberg, tests=[declared])
    task.render_template_fields({"params": {"table": T, "rows": 3}})
    assert task.tests == [QualityTest(T, "tableRowCountToEqual", parameters={"value": "3"})]


def up_to(bound, description=None):
    return [QualityTest(**vars(IN_RANGE) | {"parameters": {"maxValue": bound}, "description": description})]


def edit(om, field, value):
    om.admin.ok("PATCH", f"{CASES}/{case(om, T, 'score.range')['id']}", [add(f"/{field}", value)])


def test_parameters_edited_in_the_ui_stay_and_abort_only_that_test(om, passing, failing):
    passing(tests=up_to(200))
    edit(om, "parameterValues", theirs := [{"name": "maxValue", "value": "150"}])
    for bound in (200, 300):
        assert "has changed its parameters" in failing(tests=[*up_to(bound), FILLED]).message
        assert case(om, T, "score.range")["parameterValues"] == theirs
    assert (statuses(om, "score.range")[-1], statuses(om, "grade.filled")[-1]) == ("Aborted", "Success")
    passing(tests=up_to(150))
    passing(tests=up_to(400))
    assert case(om, T, "score.range")["parameterValues"][0]["value"] == "400"


def test_an_edited_test_is_not_retired_but_becomes_the_persons(om, passing, failing):
    passing(tests=up_to(200))
    edit(om, "parameterValues", [{"name": "maxValue", "value": "50"}])
    for _ in range(2):
        assert "are not at most 50" in failing(tests=[FILLED]).message


def test_a_description_follows_the_declaration_until_a_person_writes_one(om, passing):
    for description in (None, "first", "second"):
        passing(tests=up_to(200, description))
        assert case(om, T, "score.range").get("description") == description
    edit(om, "description", "mine")
    passing(tests=up_to(300, "third"))
    assert case(om, T, "score.range")["description"] == "mine"


def test_a_declared_test_made_dynamic_is_aborted(om, passing, failing):
    passing(tests=up_to(200))
    edit(om, "useDynamicAssertion", True)
    assert "bounds are dynamic" in failing(tests=up_to(200)).message


def test_two_tasks_do_not_take_turns_at_one_test(om, passing, failing):
    passing(tests=up_to(200))
    passing(task_id="other", tests=up_to(300))
    assert "another task has changed" in failing(tests=up_to(200)).message
    passing(tests=up_to(300))


def test_an_update_that_failed_is_finished_by_the_next_run(om, passing, failing, proxy):
    passing(tests=up_to(200))
    proxy.on("PATCH", "/testCases/", Reply(400))
    assert "lacks the column" not in failing(tests=up_to(300)).message
    passing(tests=up_to(400))


def test_failed_rows_do_not_say_who_has_a_sensitive_value(om, failing):
    om.tag(T, "PII.Sensitive", "grade")
    failing(tests=[QualityTest(T, "columnValuesToBeNotInSet", "grade", {"forbiddenValues": ["C"]}, name="bad")])
    assert (results(om, T, "grade.bad")[0]["failedRows"], failed_rows(om, T, "grade.bad")) == (1, [])


def test_a_tag_that_returns_removes_the_rows_posted_meanwhile(om, failing, passing):
    om.tag(T, "PII.Sensitive", "pay")
    failing(tests=[IN_RANGE])
    om.untag(T, "PII.Sensitive", "pay")
    failing(tests=[IN_RANGE])
    om.tag(T, "PII.Sensitive", "pay")
    passing(tests=[IN_RANGE, FILLED], skip="range")
    assert not failed_rows(om, T, "score.range")


def test_the_mean_of_numbers_read_as_text_is_not_that_of_their_lengths(om, files, bucket):
    key = csv_table(bucket, files, "id,price,word\n1,500,a\n2,free,bb\n3,700,ccc\n")
    for column in ("price", "word"):
        make_test(om, key, "mean", "columnValueMeanToBeBetween", column, maxValueForMeanInCol=100)
    assert "price.mean: Aborted: the column is STRING but" in fails(QualityTestsOperator, source=files).message
    assert results(om, key, "word.mean")[0]["result"] == "mean length is 2.0; expected at most 100"


def test_a_test_that_is_left_to_another_task_is_reported(passing):
    passing(task_id="former", tests=[FILLED])
    report = passing(tests=up_to(200))
    assert counts(report) == {"created": 1, "skipped": 1}
    assert "former declares it" in str(report["changes"])


def test_a_retired_test_keeps_no_rows(om, failing, passing, lake_folder):
    failing(tests=[IN_RANGE])
    passing(tests=[FILLED])
    next((lake_folder / T).glob("*.parquet")).unlink()
    failing(tests=[IN_RANGE])
    assert not failed_rows(om, T, "score.range")


def test_the_tests_of_a_table_with_a_similar_name_are_not_run(om, bucket, files):
    (bucket / "a_b.csv").write_text("id,n\n1,\n")
    (bucket / "a-b.csv").write_text("id,n\n1,2\n")
    run(IngestTablesOperator, source=files)
    make_test(om, "bucket.a-b.csv", "filled", "columnValuesToBeNotNull", "n")
    run(QualityTestsOperator, source=files)
    assert statuses(om, "n.filled", "bucket.a-b.csv") == ["Success"]


def test_a_column_with_a_dot_in_its_name_is_tested(om, bucket, files):
    key = csv_table(bucket, files, "id,net.price\n1,5\n")
    make_test(om, key, "theirs", "columnValuesToBeUnique", "net.price")
    declared = [QualityTest("t.csv", "columnValuesToBeNotNull", "net.price", name="ours")]
    for _ in range(2):
        run(QualityTestsOperator, source=files, tests=declared, force=True)
    assert [statuses(om, f"net.price.{name}", key) for name in ("ours", "theirs")] == [["Success"] * 2] * 2


def test_a_column_that_can_have_no_test_is_refused_for_good(bucket, files):
    csv_table(bucket, files, "id,No.\n1,5\n")
    failure = fails(QualityTestsOperator, source=files, tests=[QualityTest("t.csv", "columnValuesToBeNotNull", "No.")])
    assert ("rename it at the source" in failure.message, failure.retried) == (True, False)


def test_a_test_whose_bounds_the_token_cannot_see_is_not_run_without_them(om, failing, as_editor):
    make_test(om, T, "range", "columnValuesToBeBetween", "score", minValue=0, maxValue=100)
    om.tag(T, "PII.Sensitive", "score")
    assert "use a bot's" in failing(**as_editor).message
    assert results(om, T, "score.range") == []
