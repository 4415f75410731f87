"""People's tests, as their table or column is renamed."""

import random
from itertools import count
from urllib.parse import unquote

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from tests.support.measuring import CASES, make_test
from tests.support.payloads import add, label, ref
from tests.support.proxy import Reply
from tests.support.scripted_lake import field, plain
from tests.support.tasks import fails, killed_after, run

SUITES = "/dataQuality/testSuites"
A, B = "sales.a", "sales.b"
RENAMED = [plain()[0], field(2, "mail")]


@pytest.fixture(autouse=True)
def case(lake, ingest, om):
    lake.create(A)
    ingest()
    return om.add_test(A, "email")


def route(om, key, test):
    return f"{CASES}/name/{om.fqn(key)}.{test}"


def patch(om, at, operations, by=None):
    (by or om.admin).ok("PATCH", f"{CASES}/{om.admin.ok('GET', at)['id']}", operations)


def curate(om, at, text, tag, owners):
    patch(om, at, [add("/description", text), add("/tags", [label(tag)]), add("/owners", owners)])


def curation(om, at):
    case = om.admin.ok("GET", f"{at}?fields=tags,owners")
    return case.get("description") or "", [it["tagFQN"] for it in case["tags"]], [it["id"] for it in case["owners"]]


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
    patch(om, route(om, B, "email.filled"), [add("/description", "Newer")])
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
@pytest.mark.needs("data contracts")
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


@pytest.mark.needs("tags on tests")
@pytest.mark.parametrize("is_interrupted", [False, True])
@pytest.mark.parametrize(("key", "fields", "column"), [(A, RENAMED, "mail"), (B, None, "email")])
def test_a_rename_back_keeps_what_people_replaced_in_a_test(
    move, lake, iceberg, ingest, om, person, proxy, key, fields, column, is_interrupted
):
    curate(om, route(om, A, "email.filled"), "Older", "PersonalData.Personal", [{"id": person.id, "type": "user"}])
    move(A, key, fields)
    curate(om, route(om, key, f"{column}.filled"), "Newer", "PersonalData.SpecialCategory", [])
    lake.rename(key, A)
    lake.alter(A, plain())
    if is_interrupted:
        proxy.on("PATCH", CASES, Reply.of(500, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
    ingest()
    assert curation(om, route(om, A, "email.filled")) == ("Newer", ["PersonalData.SpecialCategory"], [])


@pytest.mark.parametrize("refused", [None, ("POST", "/tables"), ("PUT", CASES)], ids=str)
def test_testing_fails_while_a_tables_tests_are_under_its_old_name(lake, iceberg, ingest, om, proxy, refused):
    check = {"source": iceberg, "allow_empty": True}
    lake.create("sales.untested")
    ingest()
    lake.rename(A, B)
    lake.rename("sales.untested", "sales.still_untested")
    if refused:
        proxy.on(*refused, Reply.of(403, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
    (failure,) = fails(QualityTestsOperator, **check).report["failures"]
    assert failure["entity"] == om.fqn(B)
    assert "run IngestTablesOperator first" in failure["reason"]
    ingest()
    planned = run(QualityTestsOperator, **check, dry_run=True)["changes"]
    assert [it["entity"] for it in planned] == [f"{om.fqn(B)}.email.filled"]


def test_an_archived_table_does_not_wait_for_tests_that_stay_with_its_old_name(lake, iceberg, ingest):
    lake.rename(A, B)
    lake.create(A)
    ingest(only=B)
    assert run(QualityTestsOperator, source=iceberg, only=B, allow_empty=True)["failures"] == []


ID, RANGE, LENGTH = plain()[0], "columnValuesToBeBetween", "columnValueLengthsToBeBetween"
TWO = [ID, field(2, "x", "long"), field(3, "y", "long")]
SWAPPED = [ID, field(2, "y", "long"), field(3, "x", "long")]
TAKEN = [ID, field(3, "x", "long")]
C = "sales.c"


@pytest.fixture
def namesakes(lake, ingest, om):
    """Each of two columns has a test named `range`, whose bound is the column's field id."""
    lake.create(C, TWO)
    ingest()
    make_test(om, C, "range", RANGE, "x", minValue=2)
    make_test(om, C, "range", RANGE, "y", minValue=3)


def bounds(om, key):
    return {it: int(om.admin.ok("GET", route(om, key, it))["parameterValues"][0]["value"]) for it in om.tests(key)}


@pytest.mark.parametrize(
    ("steps", "expected", "reported"),
    [
        ([SWAPPED], {"y.range_2": 2, "x.range_2": 3}, "test x.range is now y.range_2"),
        ([TAKEN], {"x.range_2": 3}, "test x.range is soft-deleted, as another column has its column's name"),
        ([[ID, TWO[2]], TAKEN], {"x.range_2": 3}, "test x.range is soft-deleted"),
        ([[*TAKEN, field(2, "z", "long")]], {"z.range": 2, "x.range_2": 3}, "test y.range is now x.range_2"),
        ([[*TAKEN, field(2, "No.", "long")]], {"x.range_2": 3}, "test x.range is soft-deleted"),
    ],
    ids=["swapped", "dropped", "dropped earlier", "renamed", "renamed to a name that can have none"],
)
def test_a_test_follows_its_column_to_the_name_of_another(namesakes, lake, ingest, om, steps, expected, reported):
    for fields in steps:
        lake.alter(C, fields)
        (change,) = ingest()["changes"]
    assert bounds(om, C) == expected
    assert reported in change["detail"]
    assert "left on" not in change["detail"]


def test_a_test_that_was_left_behind_is_there_when_its_column_returns(move, om):
    move(A, A, [ID, field(2, "No.")])
    move(A, A, plain())
    assert om.tests(A) == ["email.filled"]


@pytest.mark.parametrize(
    ("kind", "parameter", "name"), [(RANGE, "minValue", "range"), (LENGTH, "minLength", "range_2")]
)
def test_a_test_takes_nothing_from_a_deleted_namesake(lake, move, ingest, om, admin, kind, parameter, name):
    lake.create(C, TWO)
    ingest()
    make_test(om, C, "range", RANGE, "x", {"description": "Of x"}, minValue=2)
    make_test(om, C, "range", kind, "y", **{parameter: 3})
    move(C, C, [ID, field(2, "z", "long"), TWO[2]])
    move(C, C, [*TAKEN, field(2, "z", "long")])
    assert bounds(om, C) == {"z.range": 2, f"x.{name}": 3}
    assert not admin.ok("GET", route(om, C, f"x.{name}")).get("description")


def test_a_test_does_not_give_way_to_one_of_a_dropped_table(namesakes, lake, move, ingest, om):
    lake.create(B, TWO)
    ingest()
    make_test(om, B, "range", RANGE, "y", minValue=9)
    lake.drop(B)
    ingest()
    move(C, B, SWAPPED)
    assert bounds(om, B) == {"y.range": 9, "y.range_2": 2, "x.range": 3}


@pytest.mark.parametrize("then_renamed", [False, True])
def test_a_swap_that_is_cut_short_after_any_write_is_finished(lake, iceberg, ingest, om, proxy, then_renamed):
    for writes in count(1):
        lake.create(key := f"sales.t{writes}", TWO)
        ingest()
        make_test(om, key, "range", RANGE, "x", minValue=2)
        make_test(om, key, "range", RANGE, "y", minValue=3)
        lake.alter(key, SWAPPED)
        was_cut = killed_after(writes, proxy, source=iceberg)
        if then_renamed:
            lake.rename(key, key := f"{key}_new")
        ingest()
        assert sorted((test[0], bound) for test, bound in bounds(om, key).items()) == [("x", 3), ("y", 2)]
        if not was_cut:
            break
    assert writes > 5


def test_a_rename_that_is_cut_short_at_its_end_brings_no_deleted_test_back(namesakes, lake, iceberg, move, om, proxy):
    move(C, C, TAKEN)
    lake.rename(C, B)
    refusal = Reply.of(403, {"message": "no"})
    proxy.on("PATCH", "/tables/", lambda _: om.table(C)["deleted"] and refusal, times=-1)
    fails(IngestTablesOperator, source=iceberg)
    assert om.table(C)["deleted"]
    proxy.reset()
    move(B, B)
    assert bounds(om, B) == {"x.range_2": 3}


def test_a_live_namesake_keeps_what_people_wrote_on_it(lake, ingest, om, admin, bot, person):
    lake.create(B)
    ingest()
    make_test(om, A, "range", "columnValuesToBeBetween", "id", minValue=1)
    make_test(om, B, "range", "columnValuesToBeBetween", "id", minValue=0)
    namesake = route(om, B, "id.range")
    patch(om, namesake, [add("/description", "Mine"), add("/owners", [{"id": person.id, "type": "user"}])])
    patch(om, namesake, [add("/parameterValues", [{"name": "minValue", "value": "1"}])], by=bot)
    lake.drop(B)
    lake.rename(A, B)
    ingest()

    kept = admin.ok("GET", f"{namesake}?fields=owners")
    assert (kept["description"], len(kept["owners"])) == ("Mine", 1)


def test_a_tag_that_leaves_the_table_as_a_test_is_copied_is_not_taken_for_its_own(move, om, admin, proxy):
    def untag(request):
        if "fields=tags,columns&" in unquote(request.target) and om.tags(A):
            om.untag(A, "Tier.Tier1")

    om.tag(A, "Tier.Tier1")
    proxy.on("GET", om.fqn(A), untag, times=-1)
    move(A, A, RENAMED)

    assert om.tags(A) == []
    assert admin.ok("GET", route(om, A, "mail.filled?fields=tags"))["tags"] == []


@pytest.mark.needs("tags on tests")
@pytest.mark.parametrize("renames_table", [False, True])
def test_a_return_with_other_bounds_that_is_cut_short_after_any_write_keeps_the_newer_edits(
    lake, iceberg, move, ingest, om, admin, person, proxy, renames_table
):
    for writes in count(1):
        lake.create(key := f"sales.t{writes}", TWO)
        ingest()
        make_test(om, key, "range", RANGE, "x", minValue=2)
        curate(om, route(om, key, "x.range"), "Older", "PersonalData.Personal", [{"id": person.id, "type": "user"}])
        away, column = (f"{key}_away", "x") if renames_table else (key, "z")
        move(key, away, [ID, field(2, column, "long"), TWO[2]])
        curate(om, copy := route(om, away, f"{column}.range"), "Newer", "PersonalData.SpecialCategory", [])
        admin.ok("PATCH", copy, [add("/parameterValues", [{"name": "minValue", "value": "5"}])])
        lake.rename(away, key)
        lake.alter(key, TWO)
        was_cut = killed_after(writes, proxy, source=iceberg)
        ingest()
        assert bounds(om, key) == {"x.range": 5}
        assert curation(om, route(om, key, "x.range")) == ("Newer", ["PersonalData.SpecialCategory"], [])
        assert "revived" not in om.table(key)["extension"]["omgov"]
        if not was_cut:
            break
    assert writes > 3


@pytest.mark.needs("tags on tests")
def test_an_edit_of_a_test_that_is_only_just_back_is_kept_beside_the_rest(move, lake, iceberg, ingest, om, proxy):
    move(A, A, RENAMED)
    curate(om, route(om, A, "mail.filled"), "Newer", "PersonalData.Personal", [])
    lake.alter(A, plain())
    proxy.on("PATCH", CASES, Reply.of(403, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    patch(om, route(om, A, "email.filled"), [add("/description", "Newest")])
    ingest()
    assert curation(om, route(om, A, "email.filled")) == ("Newest", ["PersonalData.Personal"], [])


@pytest.mark.needs("tags on tests")
def test_a_dropped_tables_namesake_keeps_what_the_arriving_test_lacks(lake, move, ingest, om, admin, person):
    lake.create(B)
    ingest()
    om.add_test(B, "email")
    curate(om, route(om, B, "email.filled"), "Of b", "PersonalData.Personal", [{"id": person.id, "type": "user"}])
    patch(om, route(om, A, "email.filled"), [add("/description", "Of a")])
    lake.drop(B)
    ingest()
    move(A, B)
    assert curation(om, route(om, B, "email.filled")) == ("Of a", ["PersonalData.Personal"], [person.id])


@pytest.mark.needs("tags on tests")
def test_a_test_that_was_first_curated_under_another_name_returns_with_all_of_it(move, om, person):
    move(A, A, RENAMED)
    curate(om, route(om, A, "mail.filled"), "First", "PersonalData.Personal", [{"id": person.id, "type": "user"}])
    move(A, A, plain())
    assert curation(om, route(om, A, "email.filled")) == ("First", ["PersonalData.Personal"], [person.id])


@pytest.mark.needs("tags on tests")
@pytest.mark.parametrize("seed", range(3))
def test_a_test_is_as_people_last_left_it_wherever_it_has_been(lake, iceberg, ingest, om, admin, person, proxy, seed):
    rng, key, column = random.Random(seed), C, "x"
    lake.create(C, TWO)
    ingest()
    make_test(om, C, "range", RANGE, "x", minValue=2)
    for _ in range(8):
        text, bound = rng.choice(["", "One", "Two"]), rng.choice([2, 5])
        tags = rng.choice([[], ["PersonalData.Personal"], ["PersonalData.SpecialCategory"]])
        owners = rng.choice([[], [person.id]])
        edits = {
            "description": text,
            "tags": list(map(label, tags)),
            "owners": [{"id": it, "type": "user"} for it in owners],
            "parameterValues": [{"name": "minValue", "value": str(bound)}],
        }
        patch(om, route(om, key, f"{column}.range"), [add(f"/{it}", edits[it]) for it in edits])
        lake.rename(key, key := rng.choice([B, C]))
        lake.alter(key, [ID, field(2, column := rng.choice("xz"), "long")])
        killed_after(rng.randrange(12), proxy, source=iceberg)
        ingest()
        assert bounds(om, key) == {f"{column}.range": bound}
        assert curation(om, route(om, key, f"{column}.range")) == (text, tags, owners)


def cut_short(method, proxy, iceberg):
    proxy.on(method, CASES, Reply.of(403, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()


@pytest.mark.parametrize(("key", "fields", "column"), [(A, RENAMED, "mail"), (B, None, "email")])
def test_no_note_is_left_of_a_test_that_is_deleted_on_its_way_back(
    move, lake, iceberg, ingest, om, admin, proxy, key, fields, column
):
    move(A, key, fields)
    lake.rename(key, A)
    lake.alter(A, plain())
    cut_short("PUT", proxy, iceberg)
    admin.ok("DELETE", f"{CASES}/{admin.ok('GET', route(om, key, f'{column}.filled'))['id']}")
    ingest()
    assert om.tests(A) == []
    assert "revived" not in om.table(A)["extension"]["omgov"]


@pytest.mark.needs("tags on tests")
def test_a_test_that_is_half_back_as_its_column_is_renamed_gets_the_newer_edits(move, lake, iceberg, om, proxy):
    curate(om, route(om, A, "email.filled"), "Older", "PersonalData.Personal", [])
    move(A, B)
    curate(om, route(om, B, "email.filled"), "Newer", "PersonalData.SpecialCategory", [])
    lake.rename(B, A)
    cut_short("PATCH", proxy, iceberg)
    move(A, A, RENAMED)
    assert om.tests(A) == ["mail.filled"]
    assert curation(om, route(om, A, "mail.filled")) == ("Newer", ["PersonalData.SpecialCategory"], [])
    assert "revived" not in om.table(A)["extension"]["omgov"]
