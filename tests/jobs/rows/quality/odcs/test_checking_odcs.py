"""ODCS contracts against real tables."""

import json
import operator
import random
import re
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_omgov.jobs.rows.quality.expectation import expectation_of
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.sources.iceberg.builder import field, list_of, struct_of
from tests.support.lake import register, sqlite_catalog
from tests.support.measuring import column_profile, csv_table, failed_rows, iceberg_table, make_test, results, sent
from tests.support.odcs import document, last_result, read, stored
from tests.support.payloads import add
from tests.support.tasks import counts, fails, run

pytestmark = pytest.mark.needs("data contracts")

T = "sales.t"
NOW = datetime.now(timezone.utc)
ODD = """it's "odd"; --"""
FIELDS = [
    field(1, "shop", "string"),
    field(2, "no", "long"),
    field(3, "amount", "decimal(9, 2)"),
    field(4, "made_at", "timestamptz"),
    field(5, "day", "date"),
    field(6, "tags", list_of(20, "string")),
    field(7, "address", struct_of(field(21, "city", "string"))),
    field(8, "follows", "long"),
    field(9, ODD, "double"),
]
GOOD = [
    ("NO", 1, Decimal("0.50"), NOW, date(2024, 1, 2), ["a", None], {"city": "Oslo"}, None, 0.3),
    ("KR", 1, Decimal("99.95"), NOW, date(2024, 12, 31), ["a", "b"], None, 1, None),
]
BAD = [
    ("NO", 1, Decimal(0), None, date(2024, 1, 1), [], {"city": None}, 7, 0.35),
    ("xyz", None, Decimal("100.01"), None, date(2025, 1, 1), ["a", "a", "b"], None, None, 9.0),
    ("KR", 200, None, None, None, None, None, None, None),
]
PROPERTIES = [
    {"name": "shop", "physicalType": "CHAR(2)", "primaryKey": True, "enum": [{"value": "NO"}, {"value": "KR"}]}
    | {"logicalType": "string", "logicalTypeOptions": {"pattern": r"^[\u0041-Z]+$"}},
    {"name": "no", "logicalType": "integer", "primaryKey": True, "logicalTypeOptions": {"format": "i8"}},
    {"name": "amount", "logicalType": "number", "physicalType": "numeric(9, 2)", "required": True}
    | {"logicalTypeOptions": {"exclusiveMinimum": 0, "maximum": 100}},
    {"name": "made", "physicalName": "made_at", "logicalType": "timestamp", "logicalTypeOptions": {"timezone": True}},
    {"name": "day", "logicalType": "date"}
    | {"logicalTypeOptions": {"exclusiveMinimum": "2024-01-01", "maximum": "2024-12-31", "format": "yyyy-MM-dd"}},
    {"name": "tags", "logicalType": "array", "items": {"logicalType": "string"}}
    | {"logicalTypeOptions": {"minItems": 1, "maxItems": 2, "uniqueItems": True}},
    {"name": "address", "logicalType": "object", "properties": [{"name": "city", "required": True}]},
    {"name": "follows", "relationships": [{"to": "t.no"}]},
    {"name": ODD, "logicalType": "number", "logicalTypeOptions": {"multipleOf": 0.1}}
    | {"quality": [{"id": "small", "query": "SELECT max(${property}) < 1 FROM {object}; -- {x}", "mustBe": True}]},
]
LATENCY = [{"property": "latency", "value": 2, "unit": "d", "element": "t.made"}]


def status(om, key=T):
    return last_result(om, key)["contractExecutionStatus"]


def test_a_table_keeps_every_kind_of_promise_and_then_breaks_each(om, iceberg, lake_folder, write):
    table = iceberg_table(lake_folder, iceberg, FIELDS, GOOD)
    about = {"purpose": "Orders.", "usage": "Reports."}
    file = write(*PROPERTIES, slaProperties=LATENCY, name="orders", description=about, price={"priceAmount": 1})
    run(QualityTestsOperator, source=iceberg, contract=file)
    contract, result = stored(om), last_result(om)
    assert (contract["name"], contract["entityStatus"]) == ("orders", "Approved")
    assert contract["description"] == "Orders.\n\n**Usage:**\nReports."
    assert contract["sla"] == {"maxLatency": {"value": 2, "unit": "day"}}
    assert [it["dataType"] for it in contract["schema"][:4]] == ["STRING", "LONG", "DECIMAL", "TIMESTAMPZ"]
    assert (result["contractExecutionStatus"], result["slaValidation"]) == ("Success", {"latencyMet": True})
    assert result["result"] == "The table keeps its contract.\nDocumentation only: price."

    table.add([*BAD, (None, 2, *[None] * 7)])
    register(lake_folder, T, table.commit().save())
    fails(QualityTestsOperator, source=iceberg, contract=file)
    result, tests = last_result(om), read(file.read_text())[0].tests
    assert result["contractExecutionStatus"] == "Failed"
    broken = re.findall(r"test (\S+): (?:\d+ of|the query (?:found|gives))", result["result"])
    # Each exclusive bound is two tests, and the rows are at the bound and not beyond it.
    assert {it.name for it in tests} - set(broken) == {"amount_exclusiveMinimum", "day_exclusiveMinimum"}
    assert len(tests) == len(contract["qualityExpectations"]) == 21


def test_wrong_types_and_stale_rows_are_breaches(om, iceberg, lake_folder, write):
    iceberg_table(lake_folder, iceberg, FIELDS, [(*GOOD[0][:3], NOW - timedelta(days=3), *GOOD[0][4:])])
    file = write(
        {"name": "shop", "logicalType": "number"},
        {"name": "no", "logicalType": "integer", "physicalType": "int"},
        {"name": "amount", "logicalType": "integer"},
        {"name": "made", "physicalName": "made_at", "physicalType": "timestamp_ntz"},
        {"name": "tags", "physicalType": "array<int>"},
        {"name": "address", "logicalTypeOptions": {"required": ["zip"]}},
        slaProperties=LATENCY,
    )
    fails(QualityTestsOperator, source=iceberg, contract=file)
    assert re.sub(r"4,\d+", "N", last_result(om)["result"]).split("; ") == [
        'column "shop" is STRING, not DOUBLE or FLOAT or DECIMAL or LONG or INT',
        'column "no" is LONG, not INT',
        'column "amount" is DECIMAL(9,2), not LONG or INT or DECIMAL(*,0)',
        'column "made_at" is TIMESTAMPZ, not TIMESTAMP',
        'column "tags" has items of STRING, not INT',
        'column "address.zip" is missing',
        "its newest data is N minutes old",
        "at most 2,880 minutes are allowed",
    ]


def test_a_csv_files_cells_must_fit_and_its_date_format_is_not_checked(om, bucket, files, write):
    key = csv_table(bucket, files, "n,x,day\n1,1.5,2024-01-31\n2,2,2024-02-01\n")
    day = {"name": "day", "logicalType": "date", "logicalTypeOptions": {"format": "dd.MM.yyyy"}}
    file = write(*({"name": it, "logicalType": "integer"} for it in "nx"), day, table={"physicalName": "t.csv"})
    fails(QualityTestsOperator, source=files, contract=file)
    result = last_result(om, key)
    assert result["schemaValidation"]["failedFields"] == ["x"]
    assert "t.day.format is not checked" in result["result"]


def test_an_unchecked_promise_fails_the_task_until_it_is_accepted_and_is_never_a_success(
    om, iceberg, lake_folder, write, caplog
):
    iceberg_table(lake_folder, iceberg, FIELDS, GOOD)
    rules = [{"id": "audited", "type": "text"}, {"metric": "duplicateValues", "mustBe": 0, "severity": "Warning"}]
    file = write({"name": "no", "required": True, "quality": rules})
    arguments = {"source": iceberg, "contract": file}
    assert "t.no.audited is not checked" in fails(QualityTestsOperator, **arguments, dry_run=True).message
    failure = fails(QualityTestsOperator, **arguments, accept_unchecked="*.retention")
    assert (status(om), failure.retried) == ("Aborted", False)
    assert "accept_unchecked" in failure.message

    caplog.set_level("INFO")
    report = run(QualityTestsOperator, **arguments, accept_unchecked="t.*.audited")
    result = last_result(om)
    assert (result["contractExecutionStatus"], result["qualityValidation"]["passed"]) == ("PartialSuccess", 1)
    assert counts(report)["skipped"] == 1
    assert all("t.no.audited" in it for it in (result["result"], json.dumps(report), caplog.text))
    assert results(om, T, "no.no_duplicateValues")[0]["testCaseStatus"] == "Failed"

    run(QualityTestsOperator, **arguments, skip="*NotNull", accept_unchecked=["*.audited", "*NotNull"])
    assert (status(om), "qualityValidation" in last_result(om)) == ("PartialSuccess", False)


def test_an_object_finds_one_table_or_says_why_not(om, iceberg, lake_folder, write):
    for key in (T, "staging.t", "sales.u"):
        iceberg_table(lake_folder, iceberg, FIELDS[:1], [("NO",)], key)
    shop = {"name": "shop"}
    assert (
        "could mean sales.t or staging.t" in fails(QualityTestsOperator, source=iceberg, contract=write(shop)).message
    )
    elsewhere = write(shop, servers=[{"server": "a", "schema": "archive"}])
    assert "archive.t: tests are declared" in fails(QualityTestsOperator, source=iceberg, contract=elsewhere).message
    objects = [{"name": name, "properties": [shop]} for name in "tu"]
    both = write(schema=objects, servers=[{"server": "a", "namespace": "sales"}])
    assert counts(run(QualityTestsOperator, source=iceberg, contract=both)) == {"created": 2}
    assert (status(om), status(om, "sales.u")) == ("Success", "Success")


def test_the_status_follows_the_file_until_a_person_sets_it(om, iceberg, lake_folder, write):
    iceberg_table(lake_folder, iceberg, FIELDS[:1], [("NO",)])

    def status_after(word):
        run(QualityTestsOperator, source=iceberg, contract=write({"name": "shop"}, status=word))
        return stored(om)["entityStatus"]

    assert [status_after(it) for it in ("in development", "active")] == ["Draft", "Approved"]
    om.admin.ok("PATCH", f"/dataContracts/{stored(om)['id']}", [add("/entityStatus", "Deprecated")])
    assert status_after("active") == "Deprecated"


def test_no_task_shows_a_classified_columns_values(om, iceberg, lake_folder, write, proxy):
    fields = [field(1, "no", "long"), field(2, "grade", "string"), field(3, "score", "long")]
    iceberg_table(lake_folder, iceberg, fields, [(None, "hush", 73519)])
    make_test(om, T, "filled", "columnValuesToBeNotNull", "no")
    run(SampleDataOperator, source=iceberg)
    run(ProfileTablesOperator, source=iceberg)
    fails(QualityTestsOperator, source=iceberg)
    assert failed_rows(om, T, "no.filled") == om.sample(T)["rows"] == [[None, "hush", 73519]]

    file = write(
        {"name": "no", "classification": "Public"},
        {"name": "mark", "physicalName": "grade", "classification": "restricted"},
        {"name": "score", "classification": "C3", "logicalTypeOptions": {"maximum": 5}}
        | {"quality": [{"query": "SELECT max(score) FROM t", "mustBeLessThan": 5}]},
    )
    proxy.reset()
    failure = fails(QualityTestsOperator, source=iceberg, contract=file)
    masked = [[None, "********", "********"]]
    assert (failed_rows(om, T, "no.filled"), om.sample(T)) == (masked, None)
    assert [om.tags(T, it) for it in ("no", "grade")] == [[], []]
    run(SampleDataOperator, source=iceberg)
    run(ProfileTablesOperator, source=iceberg)
    assert om.sample(T)["rows"] == masked
    assert "max" not in column_profile(om, T, "score")
    assert not re.search(r"hush|(?<![\da-f])73519", sent(proxy) + failure.message)

    file = write({"name": "grade", "classification": "internal"}, {"name": "score", "classification": "public"})
    fails(QualityTestsOperator, source=iceberg, contract=file)
    run(SampleDataOperator, source=iceberg)
    assert om.sample(T)["rows"] == [[None, "********", 73519]]
    proxy.reset()
    fails(QualityTestsOperator, source=iceberg, contract=file)
    assert not [path for method, path in proxy.writes if method == "PATCH" or path.endswith("sampleData")]

    fails(QualityTestsOperator, source=iceberg)
    run(SampleDataOperator, source=iceberg)
    assert om.sample(T)["rows"] == [[None, "hush", 73519]]


@pytest.mark.parametrize("name", ["GRADE", "grade"])
def test_a_classified_column_is_masked_from_the_first_run_whatever_its_tags(
    om, iceberg, lake_folder, write, proxy, name
):
    iceberg_table(lake_folder, iceberg, [field(1, "no", "long"), field(2, "grade", "string")], [(None, "hush")])
    om.tag(T, "PII.NonSensitive", "grade")
    file = write({"name": "no", "required": True}, {"name": name, "classification": "secret"})
    run(SampleDataOperator, source=iceberg, contract=file)
    fails(QualityTestsOperator, source=iceberg, contract=file)
    assert results(om, T, "no.no_columnValuesToBeNotNull")[0]["testCaseStatus"] == "Failed"
    assert "hush" not in sent(proxy)
    assert om.tags(T, "grade") == ["PII.NonSensitive"]
    astray = write({"name": name, "classification": "secret"}, table={"physicalName": "sales.T"})
    assert 'did you mean "sales.t"' in fails(SampleDataOperator, source=iceberg, contract=astray).message


VALUES = ["a", "a", "a", "b", "it's", "N/A", "", None, None, "z9"]
METRICS = [
    ({"metric": "nullValues"}, 2),
    ({"metric": "missingValues"}, 3),
    ({"metric": "missingValues", "arguments": {"missingValues": ["N/A", "it's"]}}, 4),
    ({"metric": "invalidValues", "arguments": {"validValues": ["a", "it's"]}}, 4),
    ({"metric": "invalidValues", "arguments": {"pattern": "^[a-z']+$"}}, 3),
    ({"metric": "invalidValues", "arguments": {"pattern": "^[a-z]+$", "validValues": ["a", "z9"]}}, 5),
    ({"metric": "duplicateValues"}, 3),
]
OPERATORS = {
    **{"mustBe": operator.eq, "mustNotBe": operator.ne, "mustBeLessThan": operator.lt},
    **{"mustBeLessOrEqualTo": operator.le, "mustBeGreaterThan": operator.gt, "mustBeGreaterOrEqualTo": operator.ge},
    "mustBeBetween": lambda value, ends: ends[0] < value < ends[1],
    "mustNotBeBetween": lambda value, ends: not ends[0] < value < ends[1],
}


def random_rules(seed):
    """Each metric with each operator and unit, at a limit near its value, and whether the rule holds."""
    rng = random.Random(seed)
    for metric, count in METRICS:
        for key, holds in OPERATORS.items():
            for unit in ("rows", "percent"):
                value = count * 10 if unit == "percent" else count
                limit = float(value + rng.choice([-1, -0.5, 0, 0, 0.5, 1]))
                limit = sorted([limit, limit + rng.choice([-2, 2])]) if "Between" in key else limit
                yield {**metric, key: limit, "unit": unit}, holds(value, limit)


def broken_by(om, source, file, key=T):
    """By name, the message of each test that breaks the contract."""
    fails(QualityTestsOperator, source=source, contract=file)
    return dict(re.findall(r"test (\S+): (.*?)(?=; test |$)", last_result(om, key)["result"].partition("\n")[0]))


def test_every_metric_operator_and_unit_gives_what_arithmetic_does(om, iceberg, lake_folder, write):
    iceberg_table(lake_folder, iceberg, [field(1, "a", "string")], [(it,) for it in VALUES])
    cases = {f"r{number}": it for number, it in enumerate(random_rules(1))}
    file = write({"name": "a", "quality": [{"id": name, **it} for name, (it, _) in cases.items()]})
    broken = broken_by(om, iceberg, file)
    assert broken.keys() == {name for name, (_, holds) in cases.items() if not holds}
    assert all(re.match(r"\d of 10 rows", it) for it in broken.values())


@pytest.mark.parametrize("key", OPERATORS)
def test_a_row_count_is_compared_as_arithmetic_does(key):
    for limit in ([1, 2], [0.5, 3]) if "Between" in key else (2, 2.5):
        (test,) = read(document(table={"quality": [{"metric": "rowCount", key: limit}]}))[0].tests
        least, most = (int(test.parameters.get(name, end)) for name, end in (("minValue", 0), ("maxValue", 9)))
        for rows in range(5):
            holds = rule.holds(rows, rows) if (rule := expectation_of(test)) else least <= rows <= most
            assert holds == OPERATORS[key](rows, limit)


def test_a_query_may_give_any_number_and_a_failure_names_it(om, iceberg, lake_folder, write):
    iceberg_table(lake_folder, iceberg, [field(1, "a", "string"), field(2, "b", "long")], [(it, 1) for it in VALUES])
    rules = {
        "share": {"query": "SELECT avg(b) / 4 FROM this -- as a fraction", "mustBeBetween": [0.25, 1]},
        "tenth": {
            "query": "SELECT avg(b) / 10 FROM {table} WHERE '{column}' = 'a' AND \"{column}\" = 'a';",
            "mustBe": 0.1,
        },
        "none": {"query": "SELECT max(b) FROM t WHERE false", "mustNotBe": 1},
        "many": {"query": "SELECT b FROM t", "mustBe": 1},
        "pairs": {
            "metric": "duplicateValues",
            "arguments": {"properties": ["a", "b"]},
            "mustBeLessThan": 50,
            "unit": "%",
        },
    }
    assert broken_by(
        om, iceberg, write({"name": "a", "quality": [{"id": name, **it} for name, it in rules.items()]})
    ) == {
        "share": "the query gives 0.25; expected > 0.25 and < 1",
        "none": "the query gives null or no finite number; expected != 1",
        "many": "its query is refused: it must give one row, with a number or true or false",
        "pairs": "the query gives 5 of 10 rows; expected < 50%",
    }
    assert results(om, T, "share")[0].get("failedRows") is None


def test_missing_values_are_compared_as_the_columns_type(om, iceberg, lake_folder, write):
    iceberg_table(lake_folder, iceberg, [field(1, "x", "double"), field(2, "n", "long")], [(-999.0, 1), (1.5, 2)])
    rule = {"metric": "missingValues", "arguments": {"missingValues": ["N/A", -999]}}
    file = write(*({"name": it, "quality": [rule | {"mustBeLessThan": 1, "unit": "percent"}]} for it in "xn"))
    assert broken_by(om, iceberg, file) == {"x_missingValues": "1 of 2 rows are in the forbidden set; expected < 1%"}
    assert read(file.read_text())[0].tests[0].parameters["threshold"] == "1"


def test_a_changed_contract_follows_its_file_and_a_removed_one_shows_no_old_success(om, iceberg, lake_folder, write):
    iceberg_table(lake_folder, iceberg, FIELDS[:1], [("NO",)])
    make_test(om, T, "filled", "columnValuesToBeNotNull", "shop")

    def check(**arguments):
        rule = {"metric": "invalidValues", "arguments": arguments, "mustBe": 0}
        run(QualityTestsOperator, source=iceberg, contract=write({"name": "shop", "quality": [rule]}))
        return status(om), om.tests(T)

    assert check(validValues=["NO"]) == ("Success", ["shop.filled", "shop.shop_invalidValues"])
    assert check(pattern="^N") == ("Success", ["shop.filled", "shop.shop_invalidValues_pattern"])
    route = f"/dataContracts/{stored(om)['id']}"
    run(QualityTestsOperator, source=iceberg, only=T)
    assert status(om) == "Success"
    assert counts(run(QualityTestsOperator, source=iceberg)) == {"deleted": 2, "updated": 1}
    assert (om.admin("GET", route).status_code, om.tests(T)) == (404, ["shop.filled"])
    assert check(pattern="^N")[0] == "Success"

    om.admin.ok("PATCH", f"/dataContracts/{stored(om)['id']}", [add("/description", "Ask the shop first.")])
    run(QualityTestsOperator, source=iceberg)
    assert stored(om)["description"] == "Ask the shop first."


def test_a_classified_column_stays_masked_when_it_and_its_table_are_renamed(om, iceberg, lake_folder, write):
    catalog = sqlite_catalog(lake_folder)
    catalog.create_namespace_if_not_exists("sales")
    rows = pa.table({"no": [1], "grade": ["hush"]})
    catalog.create_table(T, rows.schema).append(rows)
    run(IngestTablesOperator, source=iceberg)
    run(QualityTestsOperator, source=iceberg, contract=write({"name": "grade", "classification": "internal"}))
    catalog.rename_table(T, "sales.u").update_schema().rename_column("grade", "level").commit()
    run(IngestTablesOperator, source=iceberg)
    run(SampleDataOperator, source=iceberg)
    assert om.sample("sales.u")["rows"] == [[1, "********"]]
