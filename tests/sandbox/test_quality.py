from urllib.parse import quote
from uuid import uuid4

import pytest

from tests.support.payloads import add, column, now

CASES = "/dataQuality/testCases"
ROWS = {"columns": ["id"], "rows": [[None]]}


@pytest.fixture
def put_case(bot, table):
    def put(definition="columnValuesToBeNotNull", column="id", **fields):
        link = f"<#E::table::{table['fullyQualifiedName']}::columns::{column}>"
        return bot("PUT", CASES, {"name": "c", "testDefinition": definition, "entityLink": link, **fields})

    return put


@pytest.fixture
def case(put_case):
    return put_case().json()


@pytest.fixture
def post_result(bot, case):
    def post(status, at):
        body = {"timestamp": at, "testCaseStatus": status}
        return bot("POST", f"{CASES}/testCaseResults/{case['fullyQualifiedName']}", body).status_code

    return post


@pytest.mark.needs("a test's dimensions")
def test_case_needs_its_definition_column_and_parameters(put_case):
    assert put_case("noSuchTest").status_code == 404
    assert put_case(column="nope").status_code == put_case(dimensionColumns=["nope"]).status_code == 400
    assert put_case("columnValuesToMatchRegex", parameterValues=[{"name": "x", "value": "1"}]).status_code == 400


@pytest.mark.needs("results kept apart from their test")
def test_result_makes_no_later_put_a_change(bot, case, put_case, post_result):
    post_result("Failed", now())
    assert put_case().json()["version"] == 0.1
    assert bot.ok("PATCH", f"{CASES}/{case['id']}", [add("/description", "d")])["version"] == 0.2


def test_tables_link_lists_column_cases_only_on_request(bot, case, table):
    path = f"{CASES}?entityLink=" + quote(f"<#E::table::{table['fullyQualifiedName']}>")
    assert [len(bot.ok("GET", path + more)["data"]) for more in ("", "&includeAllTests=true")] == [0, 1]


@pytest.mark.needs("the faults of 1.12's listings")
def test_underscore_in_a_link_matches_any_character(bot, case, table, put_table):
    link = quote(f"<#E::table::{put_table(table['name'][:-1] + '_').json()['fullyQualifiedName']}>")
    assert [it["id"] for it in bot.ok("GET", f"{CASES}?entityLink={link}&includeAllTests=true")["data"]] == [case["id"]]


@pytest.mark.needs("any character in a test's link")
def test_link_takes_a_columns_name_unquoted(put_table, put_case, table):
    put_table(table["name"], columns=[column("a.b"), column("No.")])
    assert [put_case(column=name).status_code for name in ('"a.b"', "a.b", "No.")] == [400, 201, 500]


@pytest.mark.needs("any character in a test's link")
def test_link_cannot_hold_some_names(bot, put_table, put_case, table):
    names = ("a|b", "a<b", "a:", "a:b")
    put_table(table["name"], columns=list(map(column, names)))
    assert [put_case(column=name).status_code for name in names] == [400, 400, 400, 201]
    assert bot("GET", f"{CASES}?entityLink=" + quote("<#E::table::a.b.c.d<e>")).status_code == 400


def test_suite_makes_the_table_need_a_recursive_delete(bot, case, table):
    assert bot("DELETE", f"/tables/{table['id']}").status_code == 400
    bot.ok("DELETE", f"/tables/{table['id']}?recursive=true")
    assert bot("GET", f"{CASES}/{case['id']}").status_code == 404
    bot.ok("PUT", "/tables/restore", {"id": table["id"]})
    assert bot("GET", f"{CASES}/{case['id']}").status_code == 200


def test_repeated_result_is_409(post_result):
    at = now()
    assert [post_result("Success", at) for _ in range(2)] == [201, 409]


def test_failed_rows_need_a_failure_and_go_with_a_success(bot, case, post_result):
    path, at = f"{CASES}/{case['id']}/failedRowsSample", now()
    assert bot("PUT", path, ROWS).status_code == 400
    post_result("Failed", at)
    assert bot("PUT", path, ROWS | {"columns": ["nope"]}).status_code == 400
    bot.ok("PUT", path, ROWS)
    assert bot.ok("GET", path) == ROWS
    post_result("Success", at + 1)
    assert bot("GET", path).status_code == 404


def test_stock_bot_may_not_delete_failed_rows(admin, bot, case, post_result):
    path = f"{CASES}/{case['id']}/failedRowsSample"
    post_result("Failed", now())
    bot.ok("PUT", path, ROWS)
    assert [caller("DELETE", path).status_code for caller in (bot, admin)] == [403, 200]
    assert bot("GET", path).status_code == 404


def test_only_a_logical_suite_takes_more_tests_and_each_once(case, bot, unique):
    def join(suite, case_id=case["id"]):
        return bot(
            "PUT", f"{CASES}/logicalTestCases", {"testSuiteId": suite["id"], "testCaseIds": [case_id]}
        ).status_code

    suite, basic = bot.ok("POST", "/dataQuality/testSuites", {"name": unique}), case["testSuite"]
    assert [join(suite), join(suite), join(basic), join(suite, suite["id"])] == [200, 200, 400, 400]
    shown = bot.ok("GET", f"{CASES}/{case['id']}?fields=testSuites")["testSuites"]
    assert {it["id"]: it["basic"] for it in shown} == {basic["id"]: True, suite["id"]: False}
    assert [it["id"] for it in bot.ok("GET", f"{CASES}?testSuiteId={suite['id']}")["data"]] == [case["id"]]


@pytest.mark.needs("a test's dimensions")
def test_results_by_dimension_are_kept_apart_and_go_with_their_result(bot, case):
    fqn, at = case["fullyQualifiedName"], now()

    def post(at, *values):
        common = {"timestamp": at, "testCaseStatus": "Success"}
        groups = [
            {"id": str(uuid4()), "testCaseResultId": str(uuid4()), "dimensionKey": f"id={it}"}
            | {"dimensionValues": [{"name": "id", "value": it}], **common}
            for it in values
        ]
        return bot("POST", f"{CASES}/testCaseResults/{fqn}", common | {"dimensionResults": groups})

    assert "dimensionResults" not in post(at - 9, "a", "b").json()
    assert post(at - 8, "c").ok
    assert not post(at - 7, "x" * 510).ok
    assert not post(at - 6, "d", "d").ok
    assert len(bot.ok("GET", f"{CASES}/dimensionResults/{fqn}?dimensionalityKey=id=a")["data"]) == 1
    bot.ok("DELETE", f"{CASES}/testCaseResults/{fqn}/{at - 9}")
    assert bot.ok("GET", f"{CASES}/dimensionResults/{fqn}/dimensions") == {"id": ["c", "d"]}
    assert bot("PATCH", f"{CASES}/{case['id']}", [add("/dimensionColumns", ["nope"])]).status_code == 400
