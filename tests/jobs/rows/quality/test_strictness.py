"""No test or contract passes on data that breaks it, and a dry run fails where no data could pass."""

import random
from datetime import datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.parameters import Parameters
from airflow_provider_omgov.operators import ProfileTablesOperator, QualityTestsOperator, SampleDataOperator
from airflow_provider_omgov.sources.tables import NOT_READ, ColumnSpec, Snapshot, TableSpec
from tests.sources.iceberg.builder import field, stored, struct_of
from tests.support.lake import register
from tests.support.measuring import column_profile, csv_table, failed_rows, iceberg_table, make_test, results, series
from tests.support.tasks import counts, fails, run

T = "sales.t"


def judging(data_type, values):
    spec = TableSpec(columns=(ColumnSpec(name="x", data_type=data_type, type_text=""),), version="")
    return local_copy(Snapshot(spec, None, lambda: iter([pa.record_batch({"x": values})])))


def passes(copy, kind, **parameters):
    given = Parameters({name: str(value) for name, value in parameters.items()})
    plain = Sensitivity(frozenset(), frozenset())
    subject = CheckInput(
        table=copy, place=(), sensitivity=plain, sql_timeout=0, sql_memory=0, path="x", parameters=given
    )
    return subject.outcome(DEFINITIONS[kind].check(subject)).status == "Success"


@pytest.mark.parametrize(("data_type", "scale"), [("LONG", 0), ("DECIMAL", 0), ("DECIMAL", 2), ("DECIMAL", 9)])
def test_exact_numbers_are_compared_exactly(data_type, scale):
    rng, step = random.Random(scale), Decimal(1).scaleb(-scale)
    for _ in range(4):
        value = rng.choice([-1, 1]) * rng.randrange(2**53, 2**62) * step
        cells = pa.array([int(value)]) if data_type == "LONG" else pa.array([value], pa.decimal128(38, scale))
        with judging(data_type, cells) as copy:
            for given in (value - step, value - step / 2, value, value + step / 2, value + step):
                assert [
                    passes(copy, "columnValuesToBeBetween", maxValue=given),
                    passes(copy, "columnValuesSumToBeBetween", maxValueForColSum=given),
                    passes(copy, "columnValueMinToBeBetween", minValueForMinInCol=given),
                    passes(copy, "columnValuesToBeInSet", allowedValues=f'["{given}"]'),
                ] == [value <= given, value <= given, value >= given, value == given]


def test_an_end_beyond_any_number_and_a_long_list():
    with judging("LONG", pa.array([5])) as copy:
        assert passes(copy, "columnValuesToBeBetween", minValue="-1e999999999", maxValue="1e60")
        assert not passes(copy, "columnValuesToBeBetween", minValue="1e60")
        assert not passes(copy, "columnValuesToBeNotInSet", forbiddenValues=list(range(50_000)))


def test_a_double_meets_the_end_that_is_written_as_it_is():
    with judging("DOUBLE", pa.array([0.1])) as copy:
        assert passes(copy, "columnValuesToBeBetween", minValue="0.1", maxValue="0.1")
        assert passes(copy, "columnValueMaxToBeBetween", minValueForMaxInCol="0.1", maxValueForMaxInCol="0.1")


def test_a_moment_is_compared_to_the_microsecond():
    with judging("TIMESTAMPZ", pa.array([datetime(2024, 1, 31, microsecond=300, tzinfo=timezone.utc)])) as copy:
        assert not passes(copy, "columnValuesToBeBetween", maxValue="2024-01-31")
        assert not passes(copy, "columnValueMaxToBeBetween", maxValueForMaxInCol="2024-01-31")
        assert passes(copy, "columnValuesToBeBetween", maxValue="2024-01-31T00:00:00.000300")


FITS = {
    "decimal(9, 2)": (["1.23", "1.2300", "9999999.99", "-0.10", "7", "1e-2"], ["1.23456", "10000000", "1e-3", "inf"]),
    "decimal(20, 1)": (["9007199254740993.5"], ["9007199254740993.55"]),
    "int": (["2147483647", "-2147483648"], ["2147483648"]),
    "long": (["2147483648"], ["0.5"]),
    "float": (["0.1"], ["1e300"]),
    "date": (["2024-01-31", "2024-01-31 00:00:00", "1/2/2024"], ["2024-01-31 09:30", "1/2/2024 00:00:01"]),
}


def test_every_cell_of_a_file_must_fit_its_promised_type(files, bucket, om, tmp_path):
    cases = [(kind, cell, cell in good) for kind, (good, bad) in FITS.items() for cell in (*good, *bad)]
    names = [f"c{index}" for index in range(len(cases))]
    first = ["2024-01-01" if kind == "date" else "1" for kind, _, _ in cases]
    csv_table(bucket, files, "\n".join(map(",".join, (names, first, first, [cell for _, cell, _ in cases]))))
    schema = ", ".join(f'{{name: {name}, type: "{kind}"}}' for name, (kind, _, _) in zip(names, cases, strict=True))
    (contract := tmp_path / "contract.yaml").write_text(f"table: t.csv\nschema: [{schema}]")
    message = fails(QualityTestsOperator, source=files, contract=contract).message
    assert [case for name, case in zip(names, cases, strict=True) if (f'"{name}"' in message) == case[2]] == []
    assert "has 1 value(s) that do not fit DECIMAL(9,2)" in message


@pytest.mark.needs("data contracts")
def test_a_struct_whose_fields_are_listed_may_have_no_others(iceberg, lake_folder, tmp_path):
    listed, whole = (struct_of(field(n, "a", "long"), field(n + 1, "b", "long")) for n in (3, 5))
    iceberg_table(lake_folder, iceberg, [field(1, "listed", listed), field(2, "whole", whole)], [])
    contract = tmp_path / "contract.yaml"
    contract.write_text("table: sales.t\nextra_columns: false\nschema: [{name: listed.a}, {name: whole}]")
    message = fails(QualityTestsOperator, source=iceberg, contract=contract).message
    assert message.endswith('broken: column "listed.b" is not in the contract')


def sql(query, name="q", table="*", **more):
    return QualityTest(table, "tableCustomSQLQuery", parameters={"sqlExpression": query, **more}, name=name)


def test_a_count_is_not_taken_for_one_bad_row(files, bucket, om):
    key = csv_table(bucket, files, "n\n" + "-1\n" * 9)
    queries = {"all": "", "grouped": "GROUP BY n", "having": "HAVING count(*) > 8"}
    tests = [
        sql(f"SELECT 'bad', sum((n < 0)::INT) FROM this {end}", name, threshold=5) for name, end in queries.items()
    ]
    assert "give it the strategy COUNT" in fails(QualityTestsOperator, source=files, tests=tests).message
    assert [results(om, key, name)[0]["testCaseStatus"] for name in queries] == ["Aborted", "Success", "Success"]


def test_dates_that_are_in_doubt_or_far_ahead_prove_nothing(files, bucket, om):
    key = csv_table(bucket, files, "doubtful,at\n01/02/2024,2020-01-01\n03/02/2024,9999-12-31\n")
    recent = {"min": 1, "columnName": "at", "rangeType": "DAY", "rangeInterval": 1}
    tests = [
        sql("SELECT 1 FROM this WHERE doubtful > '2020-01-01'"),
        QualityTest("*", "tableRowInsertedCountToBeBetween", parameters=recent, name="recent"),
    ]
    assert "day or the month first" in fails(QualityTestsOperator, source=files, tests=tests).message
    assert [results(om, key, name)[0]["testCaseStatus"] for name in ("q", "recent")] == ["Aborted", "Failed"]


def test_a_mistake_in_a_query_is_named_on_a_sensitive_table_too(files, bucket):
    csv_table(bucket, files, "amount,password\n1,hunter2\n")
    tests = [sql("SELECT * FROM this WHERE amuont < 0", "typo"), sql("FROM this WHERE password::INT > 0", "cast")]
    message = fails(QualityTestsOperator, source=files, tests=tests).message
    assert ('"amuont" not found' in message, "hunter2" in message) == (True, False)


def test_a_query_sees_the_rows_of_a_wide_table_whole(files, bucket, om):
    rows = [[f"c{n}" for n in range(70)], *([str(row * 100 + n) for n in range(70)] for row in range(3000))]
    key = csv_table(bucket, files, "\n".join(map(",".join, rows)))
    fails(QualityTestsOperator, source=files, tests=[sql("SELECT * FROM this WHERE c69 - c0 <> 69 OR c40 = 299940")])
    assert failed_rows(om, key, "q") == [rows[-1]]


class TestDryRun:
    @pytest.fixture(autouse=True)
    def key(self, files, bucket):
        return csv_table(bucket, files, "amount,note,empty\n-5,a,\n7,b,\n")

    @pytest.mark.parametrize(
        ("test", "cause"),
        [
            (QualityTest("*", "columnValuesToBeNotNull", "amuont"), 'did you mean "amount"'),
            (sql("selec * frm this"), "syntax error"),
            (sql("SELECT amuont FROM this"), "amuont"),
            (QualityTest("*", "tableColumnNameToExist", parameters={"columnName": "amuont"}), 'no column "amuont"'),
            (sql("DROP VIEW this"), "single SELECT"),
            (QualityTest("*", "columnValuesToMatchRegex", "note", {"regex": "(?<=a)"}), "RE2"),
            (QualityTest("*", "columnValuesToBeBetween", "amount", {"minValue": "ten"}), "must be a number"),
            (QualityTest("*", "columnValuesToBeBetween", "note", {"minValue": 1}), "cannot measure"),
        ],
    )
    def test_it_fails_as_the_real_run_does(self, files, proxy, test, cause):
        proxy.reset()
        failure = fails(QualityTestsOperator, source=files, tests=[test], dry_run=True)
        assert (cause in failure.message, failure.retried, proxy.writes) == (True, False, [])
        assert cause in fails(QualityTestsOperator, source=files, tests=[test]).message

    def test_so_it_does_for_a_test_from_the_ui_and_for_a_contract(self, key, files, om, tmp_path):
        make_test(om, key, "theirs", "tableCustomSQLQuery", sqlExpression="selec 1")
        contract = tmp_path / "contract.yaml"
        contract.write_text("table: t.csv\nschema: [{name: amuont}]\nfreshness: {max_age: 1d, column: when}")
        message = fails(QualityTestsOperator, source=files, contract=contract, dry_run=True).message
        assert ("theirs" in message, '"amuont" is missing' in message, 'no column "when"' in message) == (True,) * 3

    def test_it_gives_no_verdict_on_the_data(self, files):
        tests = [
            QualityTest("*", "columnValuesToBeBetween", "amount", {"minValue": 0}),
            QualityTest("*", "columnValueMeanToBeBetween", "empty", {"minValueForMeanInCol": 0}),
            sql("SELECT * FROM this WHERE note::INT > 0"),
        ]
        assert counts(run(QualityTestsOperator, source=files, tests=tests, dry_run=True)) == {"created": 3}


def test_a_column_that_cannot_be_read_costs_only_what_needs_it(iceberg, lake_folder, om):
    table = iceberg_table(lake_folder, iceberg, [field(1, "id", "long"), field(2, "bad", "long")], [])
    table.add(stored(id=pa.array([1, 2]), bad=pa.array(["x", "y"])))
    register(lake_folder, T, table.commit().save())
    for operator in (SampleDataOperator, ProfileTablesOperator):
        assert "bad was not read" in str(run(operator, source=iceberg))
    assert (series(om, T)[0]["rowCount"], column_profile(om, T, "id")["max"]) == (2, 2)
    assert (column_profile(om, T, "bad"), om.sample(T)["rows"][0]) == (None, [1, NOT_READ])
    tests = [
        QualityTest(T, "columnValuesToBeBetween", "bad", {"minValue": 0}, name="q"),
        QualityTest(T, "columnValuesToBeBetween", "id", {"minValue": 2}, name="q"),
        sql("SELECT id FROM this WHERE bad < 0", "uses"),
        sql("SELECT id FROM this WHERE id < 0", "spares"),
    ]
    fails(QualityTestsOperator, source=iceberg, tests=tests)
    found = [results(om, T, name)[0]["testCaseStatus"] for name in ("bad.q", "id.q", "uses", "spares")]
    assert (found, failed_rows(om, T, "id.q")) == (["Aborted", "Failed", "Aborted", "Success"], [[1, NOT_READ]])
