"""Results by dimension: what is posted, whose the dimensions are, and what is withheld and purged."""

import json
import math
import random
from collections import Counter
from datetime import date
from functools import partial
from urllib.parse import quote

import pyarrow as pa
import pytest
from airflow.sdk import DAG

from airflow_provider_omgov import QualityTest, governance_tasks
from airflow_provider_omgov.jobs.rows.measuring.local_copy import LocalCopy
from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator, SampleDataOperator
from tests.jobs.rows.quality.test_against_sdk import ours
from tests.sources.iceberg.builder import field, list_of, struct_of
from tests.support.dag_run import green, run_dag
from tests.support.lake import register, sqlite_catalog
from tests.support.measuring import CASES, EVER, case, csv_table, iceberg_table, make_test, results, sent
from tests.support.payloads import add
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

pytestmark = pytest.mark.needs("a test's dimensions")

KEY, NOT_NULL = "sales.t", "columnValuesToBeNotNull"
FIELDS = [field(1, "n", "long"), field(2, "land", "string"), field(3, "shop", "string")]
ROWS = [(1, "Korea", "east"), (None, "Korea", "west"), (None, "Norway", "west"), (4, None, "west")]


def split(*dimensions, table=KEY, column="n", **more):
    return [QualityTest(table, NOT_NULL, column, {"threshold": 2}, name="filled", dimensions=dimensions, **more)]


@pytest.fixture
def table(lake_folder, iceberg):
    return iceberg_table(lake_folder, iceberg, FIELDS, ROWS)


@pytest.fixture
def check(iceberg):
    return partial(run, QualityTestsOperator, source=iceberg)


@pytest.fixture
def groups(om):
    """The stored results of all runs, by key."""

    def groups(name="n.filled", key=KEY):
        found = om.admin.ok("GET", f"{CASES}/dimensionResults/{quote(f'{om.fqn(key)}.{name}', safe='')}?{EVER}")
        return {it["dimensionKey"]: it for it in found["data"]}

    return groups


@pytest.fixture
def evolve(table, lake_folder, iceberg):
    def evolve(*fields):
        table.evolve(*fields)
        register(lake_folder, KEY, table.save())
        run(IngestTablesOperator, source=iceberg)

    return evolve


def dimensions_of(groups):
    return {key.partition("=")[0] for key in groups}


def choose(om, *columns):
    om.admin.ok("PATCH", f"{CASES}/{case(om, KEY, 'n.filled')['id']}", [add("/dimensionColumns", list(columns))])


def test_a_test_from_the_ui_gets_a_result_for_each_value(table, om, iceberg, groups):
    make_test(om, KEY, "filled", NOT_NULL, "n", {"dimensionColumns": ["LAND", "shop"]})
    fails(QualityTestsOperator, source=iceberg)
    found, [overall] = groups(), results(om, KEY, "n.filled")
    assert {key: (it["testCaseStatus"], it["passedRows"], it["failedRows"]) for key, it in found.items()} == {
        "land=Korea": ("Failed", 1, 1),
        "land=Norway": ("Failed", 0, 1),
        "land=NULL": ("Success", 1, 0),
        "shop=east": ("Success", 1, 0),
        "shop=west": ("Failed", 1, 2),
    }
    assert found["land=Norway"]["dimensionValues"] == [{"name": "land", "value": "Norway"}]
    assert (found["land=Norway"]["impactScore"], found["land=Norway"]["timestamp"]) == (0.0017, overall["timestamp"])
    assert overall["result"] == "2 of 4 rows are null; by land, 1 of 3 groups pass; by shop, 1 of 2 groups pass"


def test_a_files_test_is_split_and_only_its_overall_verdict_gates(bucket, files, om, groups):
    key = csv_table(bucket, files, "n,land\n1,Korea\n,Korea\n,Norway\n4,\n")
    (bucket.parent / "tests.yaml").write_text(
        f"- {{table: t.csv, test: {NOT_NULL}, column: n, name: filled, dimensions: land, top_dimensions: 1,\n"
        "   parameters: {threshold: 50, thresholdUnit: PERCENTAGE}}\n"
    )
    run(QualityTestsOperator, source=files, tests=str(bucket.parent / "tests.yaml"))
    found = {name: (it["testCaseStatus"], it["failedRows"]) for name, it in groups(key=key).items()}
    assert found == {"land=Norway": ("Failed", 1), "land=Others": ("Success", 1)}
    assert case(om, key, "n.filled")["dimensionColumns"] == ["land"]


def test_values_that_look_alike_or_are_odd_each_get_a_result(lake_folder, iceberg, check, groups):
    values = ["kr", "KR", "kŕ", "kr (2)", "Others", "null", None, "", "a\0b", "x'); --", "é" * 900, "é" * 901]
    iceberg_table(lake_folder, iceberg, FIELDS, [(1, it, "") for it in [*values, *values, "zz"]])
    check(tests=split("land", top_dimensions=len(values)))
    found = {key: it["passedRows"] for key, it in groups().items()}
    assert (found.pop("land=Others"), list(found.values())) == (1, [2] * len(values))
    assert {"land=NULL", "land=null (2)", "land=Others (2)", "land=KR", "land=x'); --"} <= found.keys()


@pytest.mark.parametrize("seed", range(8))
def test_the_groups_share_out_all_rows_and_the_worst_come_first(seed):
    r = random.Random(seed)
    rows = [{"g": r.choice([None, *"abcdefgh"[: seed + 1]]), "n": r.choice([None, 1, 2])} for _ in range(90)]
    top = r.randint(1, 6)
    found = ours(pa.Table.from_pylist(rows), NOT_NULL, "n", {}, by=("g",), top=top).groups
    named = [it.label for it in found[:top]]
    labels = [label if (label := it["g"] or "NULL") in named else "Others" for it in rows]
    failing = Counter(label for label, it in zip(labels, rows, strict=True) if it["n"] is None)
    expected = {label: (size - failing[label], failing[label]) for label, size in Counter(labels).items()}
    assert {it.label: it.outcome.rows for it in found} == expected
    assert [it.impact for it in found[:top]] == sorted((it.impact for it in found[:top]), reverse=True)


def test_many_values_take_two_queries_of_a_few_rows(monkeypatch):
    sizes, query = [], LocalCopy.all

    def counted(self, sql):
        rows = query(self, sql)
        sizes.extend([len(rows)] * ("GROUP BY" in sql))
        return rows

    monkeypatch.setattr(LocalCopy, "all", counted)
    data = pa.table({"id": range(200_000), "n": [None if it == 777 else 1 for it in range(200_000)]})
    found = ours(data, NOT_NULL, "n", {}, by=("id",)).groups
    assert (sizes, found[0].label, found[-1].outcome.rows) == ([6, 2], "777", (199_995, 0))


def test_a_group_with_nothing_to_measure_is_aborted():
    data = pa.table({"g": ["a", "b"], "n": [1, None]})
    found = ours(data, "columnValueMeanToBeBetween", "n", {"minValueForMeanInCol": 0}, by=("g",)).groups
    assert {it.label: it.outcome.status for it in found} == {"a": "Success", "b": "Aborted"}


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_dimension_that_cannot_be_computed_fails_the_task(lake_folder, iceberg, om, groups, dry_run):
    iceberg_table(lake_folder, iceberg, [*FIELDS, field(4, "l", list_of(5, "long"))], [(1, "a", "b", [1])])
    tests = split("lnad", "l", "shop", warn=True)
    failure = fails(QualityTestsOperator, source=iceberg, tests=tests, dry_run=dry_run)
    assert ('did you mean "land"' in failure.message, "by l: it must be" in failure.message) == (True, True)
    if not dry_run:
        [result] = results(om, KEY, "n.filled")
        assert (result["testCaseStatus"], "no results by lnad" in result["result"]) == ("Success", True)
        assert list(groups()) == ["shop=b"]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (QualityTest(KEY, "tableRowCountToEqual", None, {"value": 1}, dimensions="land"), "tests of a column"),
        (*split("land", top_dimensions=51), "from 1 to 50"),
        (*split(top_dimensions=3), "needs dimensions"),
        (*split(3), "list of texts"),
    ],
)
def test_meaningless_dimensions_are_refused(iceberg, table, test, cause):
    assert cause in fails(QualityTestsOperator, source=iceberg, tests=[test]).message


def test_declared_dimensions_follow_the_declaration_until_a_person_changes_them(table, check, om, proxy):
    def after(*dimensions):
        check(tests=split(*dimensions))
        return case(om, KEY, "n.filled").get("dimensionColumns", []), results(om, KEY, "n.filled")[0]["result"]

    assert [after(*it)[0] for it in (["land"], ["shop"], [], ["land"])] == [["land"], ["shop"], [], ["land"]]
    proxy.reset()
    after("land")
    assert [path for _, path in proxy.writes if "testCaseResults" not in path] == []
    choose(om, "shop")
    for stored, message in (after("land"), after()):
        assert (stored, "by shop" in message, "by land" in message) == (["shop"], True, False)
    check(allow_empty=True)
    assert after()[0] == ["shop"]


@pytest.mark.parametrize("cause", ["tag", "name", "values", "worst values", "lineage", "tested column"])
def test_sensitive_values_are_withheld(lake_folder, iceberg, check, om, groups, proxy, cause):
    name, secret = "email" if cause == "name" else "land", "kim@example.com" if "values" in cause else "Atlantis"
    rows = [(1, "plain", "s")] * 500 * (cause == "worst values") + [(None, secret, "s")]
    fields = [FIELDS[0], field(2, name, "string"), FIELDS[2]]
    iceberg_table(lake_folder, iceberg, fields, rows)
    if cause in ("tag", "tested column"):
        om.tag(KEY, "PII.Sensitive", "land" if cause == "tag" else "n")
    if cause == "lineage":
        iceberg_table(lake_folder, iceberg, fields, [], key="sales.raw")
        om.tag("sales.raw", "PII.Sensitive", "land")
        om.draw("sales.raw", KEY, [("land", "land")])
    check(tests=split(name, "shop", top_dimensions=1))
    assert secret not in sent(proxy)
    assert f"no results by {name}, as" in results(om, KEY, "n.filled")[0]["result"]
    assert dimensions_of(groups()) == (set() if cause == "tested column" else {"shop"})


@pytest.mark.parametrize(("column", "left"), [("land", False), ("n", False), ("shop", True)])
@pytest.mark.parametrize("operator", [QualityTestsOperator, SampleDataOperator])
def test_a_new_tag_purges_them_and_keeps_the_verdict(table, iceberg, om, groups, operator, column, left):
    make_test(om, KEY, "filled", NOT_NULL, "n", {"dimensionColumns": ["land"]})
    fails(QualityTestsOperator, source=iceberg)
    choose(om)
    om.tag(KEY, "PII.Sensitive", column)
    run(operator, source=iceberg, **({"skip": "*", "allow_empty": True} if operator is QualityTestsOperator else {}))
    assert (bool(groups()), results(om, KEY, "n.filled")[0]["testCaseStatus"]) == (left, "Failed")


def test_values_that_turn_sensitive_purge_the_earlier_ones(bucket, files, groups):
    key = csv_table(bucket, files, "n,land\n1,Korea\n")
    run(QualityTestsOperator, source=files, tests=split("land", table="t.csv"))
    assert groups(key=key)
    csv_table(bucket, files, "n,land\n1,kim@example.com\n2,lee@example.com\n")
    run(QualityTestsOperator, source=files, tests=split("land", table="t.csv"))
    assert not groups(key=key)


def test_those_that_a_failed_request_left_are_purged_too(table, iceberg, check, om, groups, proxy):
    def twice(request):
        body = json.loads(request.body)
        body["dimensionResults"] *= 2
        om.admin("POST", request.path, body)
        return Reply.of(400, {"message": "no"})

    proxy.on("POST", "testCaseResults", twice)
    fails(QualityTestsOperator, source=iceberg, tests=split("land"))
    assert (bool(groups()), results(om, KEY, "n.filled")) == (True, [])
    om.tag(KEY, "PII.Sensitive", "land")
    check(tests=split("land"))
    assert not groups()


def test_only_a_server_without_their_route_has_none_to_purge(table, iceberg, check, proxy):
    check(tests=split())
    proxy.on("GET", "dimensionResults", Reply.of(500, {"responseMessage": "An exception with message [timeout]"}))
    fails(QualityTestsOperator, source=iceberg, allow_empty=True)
    proxy.on("GET", "dimensionResults", Reply.of(500, {"responseMessage": "An exception [HTTP 404 Not Found]"}))
    assert counts(check(allow_empty=True)) == {"deleted": 1}


def test_a_retired_test_and_a_dropped_table_keep_none(table, check, groups, lake_folder, iceberg):
    check(tests=split("land"))
    check(allow_empty=True)
    assert not groups()
    check(tests=split("land"))
    assert groups()
    sqlite_catalog(lake_folder).drop_table(KEY)
    run(IngestTablesOperator, source=iceberg, allow_empty=True, allow_mass_deletion=True)
    assert not groups()


def test_a_dropped_dimension_is_purged_and_then_fails_a_persons_test(table, evolve, om, iceberg, check, groups):
    make_test(om, KEY, "filled", "columnValuesToBeUnique", "n", {"dimensionColumns": ["land"]})
    check()
    evolve(*FIELDS[:2])
    assert groups()
    evolve(FIELDS[0])
    assert not groups()
    assert 'has no column "land"' in fails(QualityTestsOperator, source=iceberg).message


@pytest.mark.parametrize(("key", "column"), [(KEY, "n"), (KEY, "m"), ("sales.u", "m")])
def test_a_renamed_dimension_is_purged_followed_and_still_the_tasks(
    table, check, om, groups, lake_folder, iceberg, key, column
):
    check(tests=split("land"))
    table.evolve(field(1, column, "long"), field(2, "shop", "string"), field(3, "land", "string"))
    register(lake_folder, KEY, table.save())
    if key != KEY:
        sqlite_catalog(lake_folder).rename_table(KEY, key)
    run(IngestTablesOperator, source=iceberg)
    assert (groups(), case(om, key, f"{column}.filled")["dimensionColumns"]) == ({}, ["shop"])
    check(tests=split("land", "shop", table=key, column=column))
    assert {"shop=Korea", "land=east"} <= groups(f"{column}.filled", key).keys()


@pytest.mark.parametrize("writes", range(3))
def test_a_change_of_dimensions_that_was_cut_off_is_no_persons_edit(table, iceberg, check, om, proxy, writes):
    check(tests=split("land"))
    proxy.reset()
    proxy.on("*", "", lambda _: len(proxy.writes) > writes and Reply.of(403, {"message": "no"}), times=-1)
    fails(QualityTestsOperator, source=iceberg, tests=split("shop"))
    proxy.reset()
    check(tests=split("land", "shop"))
    assert case(om, KEY, "n.filled")["dimensionColumns"] == ["land", "shop"]


def test_only_the_rows_that_a_filter_selects_are_split_and_a_sensitive_one_withholds(table, check, om, groups):
    check(tests=split("land", where="shop = 'east'"))
    assert list(groups()) == ["land=Korea"]
    om.tag(KEY, "PII.Sensitive", "shop")
    check(tests=split("land", where="shop = 'east'"))
    assert not groups()


def test_a_dimension_may_be_far_from_the_tested_column_in_a_wide_table(bucket, files, groups):
    between = range(300)
    lines = [["n", *(f"c{it}" for it in between), "land"], ["", *between, "Korea"], [1, *between, "Norway"]]
    key = csv_table(bucket, files, "".join(",".join(map(str, line)) + "\n" for line in lines))
    run(QualityTestsOperator, source=files, tests=split("land", table="t.csv"))
    assert {name: it["failedRows"] for name, it in groups(key=key).items()} == {"land=Korea": 1, "land=Norway": 0}


def test_columns_with_odd_names_keep_their_results_until_they_are_sensitive(lake_folder, iceberg, check, om, proxy):
    odd = ["a.b", "shop=x", 'say "x"::y']
    fields = [field(at, name, "string") for at, name in enumerate(["n::1", "shop", *odd], 1)]
    iceberg_table(lake_folder, iceberg, fields, [tuple("vwxyz")])
    for _ in range(2):
        check(tests=split(*odd, column="n::1"))
    assert [method for method, _ in proxy.writes if method == "DELETE"] == []
    assert sent(proxy).count("dimensionKey") == 6
    proxy.reset()
    check(tests=split("shop=x", column="n::1"))
    om.tag(KEY, "PII.Sensitive", "shop=x")
    check(tests=split("shop=x", column="n::1"))
    assert len([method for method, _ in proxy.writes if method == "DELETE"]) == 3


@pytest.mark.parametrize("operator", [QualityTestsOperator, SampleDataOperator])
def test_a_test_that_a_person_deleted_is_purged_and_stays_deleted(table, iceberg, check, om, groups, operator):
    made = make_test(om, KEY, "filled", "columnValuesToBeUnique", "n", {"dimensionColumns": ["land"]})
    check()
    om.admin.ok("DELETE", f"{CASES}/{made['id']}?recursive=true")
    om.tag(KEY, "PII.Sensitive", "land")
    assert groups()
    run(operator, source=iceberg, allow_empty=True)
    assert (groups(), om.tests(KEY)) == ({}, [])


def test_a_field_beside_a_sensitive_one_is_not_split_and_keeps_its_history(lake_folder, iceberg, check, om, groups):
    home = field(4, "home", struct_of(field(5, "city", "string"), field(6, "email", "string")))
    iceberg_table(lake_folder, iceberg, [FIELDS[1], home], [("Korea", {"city": "Seoul", "email": "x"})])
    for _ in range(2):
        check(tests=split("land", column="home.city"))
    assert ["no results by land" in it["result"] for it in results(om, KEY, "home.filled")] == [True, True]
    assert not groups("home.filled")


def test_values_of_each_type_are_named_as_people_read_them(lake_folder, iceberg, check, groups):
    kinds = {"n": "long", "day": "date", "flag": "boolean", "rate": "double", "지역": "string"}
    rows = [(1, date(2024, 1, 2), True, 0.1, "각"), (2, None, False, math.nan, "가")]
    iceberg_table(lake_folder, iceberg, [field(at, *it) for at, it in enumerate(kinds.items(), 1)], rows)
    check(tests=split(*list(kinds)[1:]))
    expected = "day=2024-01-02 day=NULL flag=true flag=false rate=0.1 rate=NULL 지역=각 지역=가"
    assert sorted(groups()) == sorted(expected.split())


def test_a_rule_sets_tests_and_contracts_are_split_and_have_thresholds(bucket, om, groups, unique, tmp_path):
    (bucket / "t.csv").write_text("n,land,day\n1,서울,1\n,Others,1\n,서울,2\n3,부산,2\n", encoding="utf-8")
    test = f"test: {NOT_NULL}, column: n, dimensions: land, parameters: {{threshold: 50, thresholdUnit: PERCENTAGE}}"
    (tmp_path / "t.yaml").write_text(f"table: t.csv\ntests: [{{{test}, name: promised, top_dimensions: 1}}]\n")
    (rules := tmp_path / "rules.yaml").write_text(
        f"name: {unique}\nsources: {{{unique}: {{type: files, uri: '{bucket.as_uri()}'}}}}\ncontracts: [t.yaml]\n"
        f"tests: [{{{test}, table: t.csv, name: filled, where: day = 2}}]\n"
    )
    with DAG("d") as dag:
        governance_tasks(rules=str(rules))
    green(run_dag(dag))
    found = [groups(f"n.{name}", "bucket.t.csv") for name in ("filled", "promised")]
    assert [{key: it["testCaseStatus"] for key, it in each.items()} for each in found] == [
        {"land=서울": "Failed", "land=부산": "Success"},
        {"land=Others (2)": "Failed", "land=Others": "Success"},
    ]
