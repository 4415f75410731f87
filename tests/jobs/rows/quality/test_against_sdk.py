"""Each kind of test gives the verdict, the measures and the failed rows of the SDK's own pandas validator."""

import json
import math
import random
import uuid
from datetime import datetime, timedelta, timezone
from importlib import import_module

import pandas as pd
import pyarrow as pa
import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.dimensions import with_dimensions
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotRun, Parameters
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.sources.tables import ColumnSpec, Snapshot, TableSpec

TYPES = {"n": "LONG", "x": "DOUBLE", "s": "STRING", "id": "LONG", "at": "TIMESTAMP", "b": "BOOLEAN", "l": "ARRAY"}
TYPES |= {"g": "STRING"}
NOW = datetime.now(timezone.utc).replace(tzinfo=None, microsecond=0)


def table(seed):
    r = random.Random(seed)
    return pa.table(
        {
            "n": [r.randint(0, 9) for _ in range(40)],
            "x": [r.choice([r.randint(-40, 40) / 4] * 5 + [None, math.nan]) for _ in range(40)],
            "s": [r.choice(["ab", "역삼역", "b7", "", "abcd", None]) for _ in range(40)],
            "id": range(40),
            "at": [NOW - timedelta(days=day) for day in range(40)],
        }
    )


def between(kind, column, *pairs):
    return [(kind, column, dict(zip(DEFINITIONS[kind].parameters, pair, strict=False))) for pair in pairs]


CASES = [
    *between("tableRowCountToEqual", "", [40], [41]),
    *between("tableRowCountToBeBetween", "", [40, 40], [41], [0, 39]),
    *between("tableColumnCountToEqual", "", [5], [4]),
    *between("tableColumnCountToBeBetween", "", [1, 5], [6, 9]),
    *between("tableColumnNameToExist", "", ["x"], ["X"]),
    *between("tableColumnToMatchSet", "", ["x, n,s,id,at"], ["x,n,s,id,at", "true"], ["n,x,s,id,at", "true"], ["n"]),
    *(it for column in "nxs" for it in between("columnValuesToBeNotNull", column, [])),
    *(it for column in ("id", "x", "s") for it in between("columnValuesToBeUnique", column, [])),
    *between("columnValuesToBeBetween", "n", [0, 9], [1, 8], [2.5, 100]),
    *between("columnValuesToBeBetween", "x", [-10, 10], [-2, 3]),
    *between("columnValueLengthsToBeBetween", "s", [0, 4], [1, 3]),
    *between("columnValuesToBeInSet", "s", ['["ab"]'], ['["zz"]'], ['["ab","역삼역","b7","","abcd"]', "true"]),
    *between("columnValuesToBeInSet", "n", [json.dumps(list(range(10))), "true"], ["[1, 2]", "true"]),
    *between("columnValuesToBeNotInSet", "s", ["['ab', 'b7']"], ['["zz"]']),
    *between("columnValuesToBeNotInSet", "n", ["[3]"]),
    # On pandas 2 the SDK matches a null as the text None.
    *between("columnValuesToMatchRegex", "s", ["^[^N]{0,4}$"], ["b"], [r"\d$"]),
    *between("columnValuesToNotMatchRegex", "s", ["z"], ["^ab"]),
    *between("columnValuesMissingCount", "n", [0], [1], [0, "[3]"]),
    *between("columnValuesMissingCount", "s", [0], [0, '["ab"]']),
    *between("columnValuesSumToBeBetween", "x", [-400, 400], [400, 500]),
    *(
        it
        for measure in ("Min", "Max", "Mean", "Median", "StdDev")
        for column in "nx"
        for it in between(f"columnValue{measure}ToBeBetween", column, [-10, 10], [11, 12])
    ),
    *between("columnValueMeanToBeBetween", "s", [0, 4]),
    *between(
        "tableRowInsertedCountToBeBetween", "", *([2, 9, "at", unit, 3] for unit in ("HOUR", "DAY", "MONTH", "YEAR"))
    ),
]


def ours(data, kind, column, parameters, by=(), top=None):
    columns = tuple(ColumnSpec(name=name, data_type=TYPES[name], type_text="") for name in data.column_names)
    spec = TableSpec(columns=columns, version="")
    with local_copy(Snapshot(spec, None, lambda: iter(data.to_batches()))) as copy:
        subject = CheckInput(
            place=("s", "d", "c", "t"),
            table=copy,
            sensitivity=Sensitivity(frozenset(), frozenset()),
            sql_timeout=60,
            sql_memory=512,
            path=column,
            parameters=Parameters({name: str(value) for name, value in parameters.items()}),
        )
        test, check = QualityTest("t", kind, top_dimensions=top), DEFINITIONS[kind].check(subject)
        split = QualityCheck(fqn="", path=column, test=test, stored=test, case=None, dimensions=by)
        return with_dimensions(subject.outcome(check), subject, check, split)


def theirs(data, kind, column, parameters, by=()):
    from metadata.generated.schema.tests.testCase import TestCase
    from metadata.profiler.processor.runner import PandasRunner

    module = import_module(f"metadata.data_quality.validations.{'column' if column else 'table'}.pandas.{kind}")
    case = TestCase(
        name="c",
        entityLink=f"<#E::table::s.d.c.t{f'::columns::{column}' if column else ''}>",
        testSuite={"id": uuid.uuid4(), "type": "testSuite"},
        testDefinition={"id": uuid.uuid4(), "type": "testDefinition"},
        parameterValues=[{"name": name, "value": str(value)} for name, value in parameters.items()],
        computePassedFailedRowCount=True,
        dimensionColumns=list(by),
    )
    frame = data.to_pandas()
    runner = PandasRunner(lambda: iter([frame]), lambda: iter([frame]))
    return getattr(module, f"{kind[0].upper()}{kind[1:]}Validator")(runner, case, 10**12).run_validation()


@pytest.mark.parametrize(("seed", "kind", "column", "parameters"), [(n, *case) for n, case in enumerate(CASES)])
def test_same_outcome(seed, kind, column, parameters):
    mine, sdk = (run(table(seed), kind, column, parameters) for run in (ours, theirs))
    assert mine.status == sdk.testCaseStatus.value, sdk.result
    assert mine.values == pytest.approx({it.name: float(it.value) for it in sdk.testResultValue})
    if sdk.failedRows is not None and mine.rows:
        assert mine.rows[1] == sdk.failedRows


def uneven_table(seed):
    """Its groups differ in size, so that no two have one impact score. From one to the next, n and x rise."""
    r = random.Random(seed)
    sizes = dict(zip(["a", None, "역", "d", "it's", "f", "g", "h"], [7, 23, 41, 67, 89, 130, 11, 1100], strict=True))
    rows = [
        {
            "g": value,
            "n": r.randint(0, 9) + rank,
            "x": None if at % 5 == 3 or r.random() < rank / 20 else r.randint(0, 400) / 4 + 50 * rank,
            "s": r.choice(["ab", "역삼역", "b7", "abcd"]),
        }
        for rank, (value, size) in enumerate(sizes.items())
        for at in range(size)
    ]
    return pa.Table.from_pylist(r.sample(rows, len(rows)))


SPLIT = [
    *between("columnValuesToBeNotNull", "x", []),
    *between("columnValuesToBeUnique", "n", []),
    *between("columnValuesToBeBetween", "n", [0, 8]),
    *between("columnValueLengthsToBeBetween", "s", [0, 3]),
    *between("columnValuesToBeInSet", "s", ['["ab", "b7"]', "true"]),
    *between("columnValuesToBeNotInSet", "s", ['["ab"]']),
    *between("columnValuesToMatchRegex", "s", ["^ab"]),
    *between("columnValuesToNotMatchRegex", "s", ["^ab"]),
    *between("columnValuesMissingCount", "x", [1]),
    *between("columnValuesSumToBeBetween", "n", [0, 180]),
    *between("columnValueMinToBeBetween", "x", [0, 140]),
    *between("columnValueMaxToBeBetween", "x", [0, 210]),
    *between("columnValueMeanToBeBetween", "x", [0, 175]),
    *between("columnValueMedianToBeBetween", "x", [0, 175]),
    *between("columnValueStdDevToBeBetween", "x", [0, 1]),
]


@pytest.mark.parametrize(("seed", "kind", "column", "parameters"), [(n, *case) for n, case in enumerate(SPLIT)])
def test_same_results_by_dimension(seed, kind, column, parameters):
    from metadata.data_quality.validations.impact_score import calculate_impact_score

    mine, sdk = (run(uneven_table(seed), kind, column, parameters, by=("g",)) for run in (ours, theirs))
    expected = {it.dimensionKey: it for it in sdk.dimensionResults}
    assert {f"{it.dimension}={it.label}" for it in mine.groups} == expected.keys()
    assert len(expected) == 6
    for group in mine.groups:
        same, outcome = expected[f"g={group.label}"], group.outcome
        if group.label == "Others" and kind in ("columnValuesToBeBetween", "columnValueLengthsToBeBetween"):
            # In this group alone, the SDK counts every row as failed if one fails. Its other counts give the truth.
            assert same.passedRows == 0
            size, failed = (
                same.failedRows,
                sdk.failedRows - sum(it.failedRows for it in expected.values() if it != same),
            )
            same.passedRows, same.failedRows = size - failed, failed
            same.impactScore = round(calculate_impact_score(failed, size), 4)
        assert (outcome.status, round(group.impact, 4)) == (same.testCaseStatus.value, same.impactScore), group.label
        assert outcome.values == pytest.approx({it.name: float(it.value) for it in same.testResultValue}), group.label
        if outcome.rows:
            assert outcome.rows == (same.passedRows, same.failedRows), group.label


def test_every_kind_is_compared():
    assert {kind for kind, *_ in SPLIT} == {kind for kind in DEFINITIONS if kind.startswith("column")}
    assert DEFINITIONS.keys() - {kind for kind, *_ in CASES} == {"tableCustomSQLQuery"}


def test_custom_sql_counts_as_the_sdks_filter_does():
    mine = ours(table(1), "tableCustomSQLQuery", "", {"sqlExpression": "SELECT * FROM t WHERE n > 4"})
    sdk = theirs(table(1), "tableCustomSQLQuery", "", {"sqlExpression": "n > 4"})
    assert (mine.status, str(mine.values["resultRowCount"])) == (sdk.testCaseStatus.value, sdk.testResultValue[0].value)


@pytest.mark.parametrize(
    "bound", ["2024-01-02", "2024/1/2", "2024. 1. 2.", "2024-01-02T09:00+09:00", 1704153600, 1704153600000]
)
def test_bounds_of_dates(bound):
    data = pa.table({"at": pd.to_datetime(["2024-01-01", "2024-01-02", None])})
    assert ours(data, "columnValuesToBeBetween", "at", {"minValue": bound}).rows == (2, 1)


def test_infinity_is_a_value_and_nothing_has_no_mean():
    data = pa.table({"x": [1.0, math.inf, 2.0], "n": pa.nulls(3, pa.int64())})
    assert ours(data, "columnValuesToBeBetween", "x", {"maxValue": 1e300}).rows == (2, 1)
    assert ours(data, "columnValueMeanToBeBetween", "x", {"minValueForMeanInCol": 9}).values == {"mean": math.inf}
    assert ours(data, "columnValuesToBeBetween", "n", {"minValue": 1}).status == "Success"
    with pytest.raises(CannotRun, match="no values"):
        ours(data, "columnValueMeanToBeBetween", "n", {"minValueForMeanInCol": 0})


@pytest.mark.parametrize(
    ("kind", "column", "parameters"),
    [
        *between("columnValuesToBeBetween", "n", []),
        *between("tableRowCountToBeBetween", "", []),
        *between("columnValuesToBeBetween", "at", [2024], [202401], [20240131], [202401310930], [0, 10**15]),
        *between("columnValuesToBeNotInSet", "n", ["[]"], ['["1,000"]'], ["[[1000]]"]),
        *between("columnValuesToBeNotInSet", "at", ['["31/01/2020"]']),
        *between("columnValuesToBeNotInSet", "b", ["[1]"]),
        *between("columnValueLengthsToBeBetween", "l", [1]),
        *between("tableRowInsertedCountToBeBetween", "", [0, 0, "at", "DAY", -9000], [0, 0, "at", "DAY", 0.5]),
    ],
)
def test_parameters_that_would_pass_without_checking_abort(kind, column, parameters):
    data = pa.table(
        {"n": [1000], "at": [datetime(2020, 1, 31)], "b": [True], "l": pa.array([[]], pa.large_list(pa.int8()))}
    )
    with pytest.raises(CannotRun):
        ours(data, kind, column, parameters)


def test_milliseconds_before_2001_are_not_seconds():
    assert ours(table(0), "columnValuesToBeBetween", "at", {"maxValue": 946684800000}).status == "Failed"
