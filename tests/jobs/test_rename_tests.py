"""People's tests, as their table or column is renamed."""

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from tests.support.measuring import CASES
from tests.support.payloads import add, label, ref
from tests.support.proxy import Reply
from tests.support.scripted_lake import field, plain
from tests.support.tasks import fails, run

SUITES = "/dataQuality/testSuites"
A, B = "sales.a", "sales.b"
RENAMED = [plain()[0], field(2, "mail")]


@pytest.fixture(autouse=True)
def case(lake, ingest, om):
    lake.create(A)
    ingest()
    return om.add_test(A, "email")


@pytest.fixture
def move(lake, ingest):
    def move(old, new, fields=None):
        lake.rename(old, new)
        lake.alter(new, fields)
        ingest()

    return move


def route(om, key, test):
    return f"{CASES}/name/{om.fqn(key)}.{test}"


@pytest.mark.parametrize("column_first", [False, True])
def test_a_test_does_not_return_under_its_columns_old_name(move, om, column_first):
    if column_first:
        move(A, A, RENAMED)
    move(A, B)
    move(B, B, RENAMED)
    move(B, A)
    assert om.tests(A) == ["mail.filled"]


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_rename_back_brings_the_tests_as_people_left_them(
    move, lake, iceberg, ingest, om, admin, proxy, is_interrupted
):
    om.add_test(A, "id")
    move(A, B)
    admin.ok("PATCH", route(om, B, "email.filled"), [add("/description", "Newer")])
    admin.ok("DELETE", f"{CASES}/{admin.ok('GET', route(om, B, 'id.filled'))['id']}")
    lake.rename(B, A)
    if is_interrupted:
        proxy.on("DELETE", CASES, Reply.of(500, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
    ingest()
    assert om.tests(A) == ["email.filled"]
    assert admin.ok("GET", route(om, A, "email.filled"))["description"] == "Newer"


def test_a_test_that_was_left_behind_is_there_when_its_table_returns(move, om):
    move(A, "sales.a<b")
    move("sales.a<b", A)
    assert om.tests(A) == ["email.filled"]


@pytest.mark.parametrize("is_interrupted", [False, True])
@pytest.mark.parametrize("key", [A, B])
def test_a_copy_joins_the_suites_that_people_chose(
    case, lake, iceberg, ingest, om, admin, proxy, unique, key, is_interrupted
):
    contract = admin.ok("PUT", "/dataContracts", {"name": "promise", "entity": ref(om.table(A), "table")})
    kinds = {"nightly": {}, "deleted": {}, "of_contract": {"dataContract": ref(contract, "dataContract")}}
    suites = {name: admin.ok("POST", SUITES, {"name": f"{unique}_{name}", **more}) for name, more in kinds.items()}
    for suite in suites.values():
        admin.ok("PUT", f"{CASES}/logicalTestCases", {"testSuiteId": suite["id"], "testCaseIds": [case["id"]]})
    admin.ok("DELETE", f"{SUITES}/{suites['deleted']['id']}")
    lake.alter(A, RENAMED)
    lake.rename(A, key)
    if is_interrupted:
        proxy.on("PUT", "/logicalTestCases", Reply.of(500, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
    ingest()
    copy = admin.ok("GET", route(om, key, "mail.filled?fields=testSuites"))
    assert [it["name"] for it in copy["testSuites"] if not it["basic"]] == [f"{unique}_nightly"]


@pytest.mark.parametrize("is_interrupted", [False, True])
@pytest.mark.parametrize(("key", "fields", "column"), [(A, RENAMED, "mail"), (B, None, "email")])
def test_a_rename_back_keeps_what_people_replaced_in_a_test(
    move, lake, iceberg, ingest, om, admin, person, proxy, key, fields, column, is_interrupted
):
    def edit(at, text, tag, owners):
        admin.ok("PATCH", at, [add("/description", text), add("/tags", [label(tag)]), add("/owners", owners)])

    edit(route(om, A, "email.filled"), "Older", "PersonalData.Personal", [{"id": person.id, "type": "user"}])
    move(A, key, fields)
    edit(route(om, key, f"{column}.filled"), "Newer", "PersonalData.SpecialCategory", [])
    lake.rename(key, A)
    lake.alter(A, plain())
    if is_interrupted:
        proxy.on("PATCH", CASES, Reply.of(500, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
    ingest()
    back = admin.ok("GET", route(om, A, "email.filled?fields=tags,owners"))
    assert back["description"] == "Newer"
    assert [it["tagFQN"] for it in back["tags"]] == ["PersonalData.SpecialCategory"]
    assert not back["owners"]


@pytest.mark.parametrize("is_catalogued", [False, True])
def test_testing_fails_while_a_tables_tests_are_under_its_old_name(lake, iceberg, ingest, om, is_catalogued):
    check = {"source": iceberg, "allow_empty": True}
    lake.create("sales.untested")
    ingest()
    lake.rename(A, B)
    lake.rename("sales.untested", "sales.still_untested")
    if is_catalogued:
        ingest(only=[B, "sales.still_untested"])
    (failure,) = fails(QualityTestsOperator, **check).report["failures"]
    assert failure["entity"] == om.fqn(B)
    assert f"its old name {om.fqn(A)} has tests" in failure["reason"]
    ingest()
    planned = run(QualityTestsOperator, **check, dry_run=True)["changes"]
    assert [it["entity"] for it in planned] == [f"{om.fqn(B)}.email.filled"]


def test_an_archived_table_does_not_wait_for_tests_that_stay_with_its_old_name(lake, iceberg, ingest):
    lake.rename(A, B)
    lake.create(A)
    ingest(only=B)
    assert run(QualityTestsOperator, source=iceberg, only=B, allow_empty=True)["failures"] == []
