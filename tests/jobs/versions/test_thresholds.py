"""A test may tolerate some failing rows, or some distance from its bounds. Only 2.1 can store that."""

from contextlib import suppress
from functools import partial

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from airflow_provider_omgov.sandbox import releases, seed
from airflow_provider_omgov.sandbox.server import Sandbox
from airflow_provider_omgov.sandbox.store import EntityStore
from tests.sources.iceberg.builder import field
from tests.support.lake import register, sqlite_catalog
from tests.support.measuring import CASES, case, csv_table, iceberg_table, make_test, results
from tests.support.payloads import add
from tests.support.tasks import fails, run

# 10 rows: n is 1 to 10; word is missing twice, and is "b" twice.
TEXT = "n,word\n" + "".join(f"{n},{word}\n" for n, word in enumerate(["", "", "b", "b", *"aaaaaa"], 1))
# Each test, with the least threshold that lets it pass: absolute, and as a percentage.
LIMITS = [
    ("columnValuesToBeNotNull", "word", {}, 2, 20),
    ("columnValuesToBeUnique", "word", {}, 8, 100),
    ("columnValuesToMatchRegex", "word", {"regex": "a"}, 2, 25),
    ("columnValuesToNotMatchRegex", "word", {"forbiddenRegex": "b"}, 2, 20),
    ("columnValuesToBeInSet", "word", {"allowedValues": ["a"], "matchEnum": "true"}, 4, 40),
    ("columnValuesToBeNotInSet", "word", {"forbiddenValues": ["b"]}, 2, 20),
    ("columnValuesToBeBetween", "n", {"maxValue": 7}, 3, 30),
    ("columnValueLengthsToBeBetween", "n", {"maxLength": 1}, 1, 10),
    ("columnValueMaxToBeBetween", "n", {"maxValueForMaxInCol": 8}, 2, 25),
    ("columnValueMinToBeBetween", "n", {"maxValueForMinInCol": -1}, 2, 200),
    ("columnValuesSumToBeBetween", "n", {"minValueForColSum": 100}, 45, 45),
    ("columnValuesMissingCount", "word", {"missingCountValue": 4}, 2, 50),
    ("tableRowCountToEqual", None, {"value": 8}, 2, 25),
    ("tableColumnCountToBeBetween", None, {"minColValue": 4}, 2, 50),
    ("tableCustomSQLQuery", None, {"sqlExpression": 'SELECT * FROM "t.csv" WHERE n > 7'}, 3, 30),
]


@pytest.fixture
def version():
    return "2.1"


@pytest.fixture
def key(bucket, files):
    return csv_table(bucket, files, TEXT)


@pytest.mark.parametrize("unit", ["ABSOLUTE", "PERCENTAGE"])
def test_a_test_from_the_ui_passes_up_to_its_threshold(key, om, files, unit):
    expected = {}
    for kind, column, parameters, *limits in LIMITS:
        limit = limits[unit == "PERCENTAGE"]
        for status, threshold in (("Success", limit), ("Failed", limit - 0.5)):
            make_test(om, key, kind + status, kind, column, **parameters, threshold=threshold, thresholdUnit=unit)
            expected[".".join(filter(None, (column, kind + status)))] = status
    fails(QualityTestsOperator, source=files)
    assert {name: results(om, key, name)[0]["testCaseStatus"] for name in expected} == expected
    assert "incidentId" not in case(om, key, "word.columnValuesToBeNotNullSuccess")


def declared(**parameters):
    return [QualityTest("t.csv", "columnValuesToBeNotNull", column="word", name="filled", parameters=parameters)]


def test_a_declared_threshold_is_stored_and_the_failing_rows_are_still_counted(key, om, files):
    run(QualityTestsOperator, source=files, tests=declared(threshold=20, thresholdUnit="PERCENTAGE"))
    [result] = results(om, key, "word.filled")
    assert (result["testCaseStatus"], result["failedRows"], "20%" in result["result"]) == ("Success", 2, True)
    assert {"name": "threshold", "value": "20"} in case(om, key, "word.filled")["parameterValues"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"threshold": -1},
        {"threshold": "inf"},
        {"threshold": "5%"},
        {"threshold": 1, "thresholdUnit": "RATIO"},
        {"threshold": 101, "thresholdUnit": "PERCENTAGE"},
    ],
)
def test_a_meaningless_threshold_is_refused(key, files, proxy, parameters):
    assert "threshold" in fails(QualityTestsOperator, source=files, tests=declared(**parameters)).message
    assert not [path for _, path in proxy.writes if "testCases" in path]


older = pytest.mark.parametrize("version", ["2.0"])


def parameters_of(om, key, name):
    return {it["name"]: it["value"] for it in case(om, key, name)["parameterValues"]}


@pytest.mark.parametrize(("version", "unit"), [("1.12", "PERCENTAGE"), ("1.13", "ABSOLUTE"), ("2.0", "PERCENTAGE")])
def test_an_older_server_gets_the_verdict_of_a_declared_threshold(key, om, files, unit):
    tests, expected = [], {}
    for kind, column, parameters, *limits in LIMITS:
        limit = limits[unit == "PERCENTAGE"]
        for status, threshold in (("Success", limit), ("Failed", limit - 0.5)):
            given = parameters | {"threshold": threshold, "thresholdUnit": unit}
            tests.append(QualityTest("t.csv", kind, column, given, name=kind + status))
            expected[".".join(filter(None, (column, kind + status)))] = status, f"{threshold}{'%' * (unit[0] == 'P')}"
    fails(QualityTestsOperator, source=files, tests=tests)
    for name, (status, threshold) in expected.items():
        [result] = results(om, key, name)
        assert (result["testCaseStatus"], result["result"].split()[-1]) == (status, threshold), name


@older
def test_a_threshold_that_is_not_stored_can_change_and_go(key, om, files, proxy):
    check = partial(run, QualityTestsOperator, source=files)
    check(tests=declared(threshold=2))
    proxy.reset()
    check(tests=declared(threshold=2))
    assert [path for _, path in proxy.writes if "testCaseResults" not in path] == []
    assert "the threshold is 1" in fails(QualityTestsOperator, source=files, tests=declared(threshold=1)).message
    assert "threshold" not in fails(QualityTestsOperator, source=files, tests=declared()).message
    check(tests=declared(threshold=3))
    check(allow_empty=True)
    assert "threshold" not in om.table(key)["extension"]["omgov"]


@pytest.mark.parametrize("version", ["2.0", "2.1"])
def test_of_two_tasks_the_later_threshold_stands(key, om, files):
    def status(task, **parameters):
        with suppress(AirflowException, AirflowFailException):
            run(QualityTestsOperator, task, source=files, tests=declared(**parameters))
        return results(om, key, "word.filled")[0]["testCaseStatus"]

    assert [status("a", threshold=2), status("b", threshold=2), status("a", threshold=2)] == ["Success"] * 3
    assert [status("b"), status("a", threshold=2), status("b")] == ["Failed", "Aborted", "Failed"]
    assert [status("a", threshold=3), status("b"), status("b", threshold=3)] == ["Success", "Aborted", "Success"]


@older
def test_a_threshold_does_not_loosen_a_persons_test(key, om, files):
    make_test(om, key, "filled", "columnValuesToBeNotNull", "word")
    assert "somebody else" in fails(QualityTestsOperator, source=files, tests=declared(threshold=2)).message


def at_most(limit, table="t.csv", column="n", **more):
    return [QualityTest(table, "columnValuesToBeBetween", column, {"maxValue": limit, **more}, name="small")]


@older
def test_a_persons_edit_of_a_test_with_a_threshold_stays(key, om, files):
    run(QualityTestsOperator, source=files, tests=at_most(8, threshold=2))
    om.admin.ok("PATCH", f"{CASES}/{case(om, key, 'n.small')['id']}", [add("/parameterValues/0/value", "7")])
    assert "has changed its" in fails(QualityTestsOperator, source=files, tests=at_most(8, threshold=2)).message
    assert parameters_of(om, key, "n.small") == {"maxValue": "7"}
    run(QualityTestsOperator, source=files, tests=at_most(7, threshold=3))


@older
def test_a_threshold_follows_a_renamed_table_and_column(om, iceberg, lake_folder):
    table = iceberg_table(lake_folder, iceberg, [field(1, "n", "long")], [(1,), (9,)])
    run(QualityTestsOperator, source=iceberg, tests=at_most(8, "sales.t", threshold=1))
    table.evolve(field(1, "m", "long"))
    register(lake_folder, "sales.t", table.save())
    sqlite_catalog(lake_folder).rename_table("sales.t", "sales.u")
    run(IngestTablesOperator, source=iceberg)
    run(QualityTestsOperator, source=iceberg, tests=at_most(7, "sales.u", "m", threshold=1))
    assert results(om, "sales.u", "m.small")[0]["result"].endswith("at most 7; the threshold is 1")


class TestUpgrade:
    @pytest.fixture
    def sandbox_of(self):
        with Sandbox(version="2.0") as sandbox:
            yield lambda _: sandbox

    @pytest.fixture
    def upgrade(self, sandbox_of):
        """The server's migration adds the two parameters to its definitions, and leaves the tests as they are."""

        def upgrade():
            app, newer = sandbox_of("")._server.config.app, EntityStore("")
            with releases.posing_as(releases.LINES["2.1"]):
                seed.seed(newer)
            for it in newer.listing("testDefinition"):
                app.store.find("testDefinition", it.fqn).doc["parameterDefinition"] = it.doc["parameterDefinition"]
            app.version = releases.LINES["2.1"]

        return upgrade

    def test_the_threshold_moves_into_the_parameters(self, key, om, files, upgrade):
        share = {"threshold": "30", "thresholdUnit": "PERCENTAGE"}
        query = {"sqlExpression": "SELECT * FROM this WHERE n > 7"}
        tests = [*at_most(7, **share), QualityTest("t.csv", "tableCustomSQLQuery", None, query | share, name="sql")]
        run(QualityTestsOperator, source=files, tests=tests)
        upgrade()
        run(QualityTestsOperator, source=files, tests=tests)
        assert parameters_of(om, key, "n.small") == {"maxValue": "7"} | share
        assert parameters_of(om, key, "sql") == query | share
        assert "threshold" not in om.table(key)["extension"]["omgov"]

    def test_one_that_a_person_has_set_by_then_stays(self, key, om, files, upgrade):
        run(QualityTestsOperator, source=files, tests=at_most(8, threshold=2))
        upgrade()
        theirs = add("/parameterValues/-", {"name": "threshold", "value": "1"})
        om.admin.ok("PATCH", f"{CASES}/{case(om, key, 'n.small')['id']}", [theirs])
        assert "has changed its" in fails(QualityTestsOperator, source=files, tests=at_most(8, threshold=2)).message
        assert parameters_of(om, key, "n.small")["threshold"] == "1"
