"""From 2.1, a test may tolerate some failing rows, or some distance from its bounds."""

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import QualityTestsOperator
from tests.support.measuring import case, csv_table, make_test, results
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
        {"threshold": 1, "thresholdUnit": "RATIO"},
        {"threshold": 101, "thresholdUnit": "PERCENTAGE"},
    ],
)
def test_a_meaningless_threshold_is_refused(key, files, proxy, parameters):
    assert "threshold" in fails(QualityTestsOperator, source=files, tests=declared(**parameters)).message
    assert not [path for _, path in proxy.writes if "testCases" in path]


@pytest.mark.parametrize("version", ["2.0.8"])
def test_an_older_server_is_named_as_the_cause(key, files):
    assert "needs OpenMetadata 2.1" in fails(QualityTestsOperator, source=files, tests=declared(threshold=2)).message
