from functools import partial

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import CurateOperator
from tests.support.payloads import label, ref
from tests.support.tasks import counts, fails, run


@pytest.fixture
def curate(unique):
    return partial(run, CurateOperator, select=Selector(service=unique))


@pytest.fixture
def declared(admin, unique, person):
    admin.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
    return {"owners": [person.name], "domain": unique, "tier": "Tier2", "properties": {f"{unique}days": 30}}


@pytest.fixture
def seen(om, unique):
    def seen(name="t"):
        table = om.table(f"sales.{name}")
        links = ([it["name"] for it in table.get(field, [])] for field in ("owners", "domains"))
        return *links, om.tags(f"sales.{name}"), table.get("extension", {}).get(f"{unique}days")

    return seen


def test_what_is_empty_is_filled_in_one_write(put_table, curate, declared, seen, person, unique, proxy):
    put_table()
    planned = curate(**declared, dry_run=True)
    assert proxy.writes == []
    assert curate(**declared) == planned
    assert seen() == ([person.name], [unique], ["Tier.Tier2"], 30)
    assert [method for method, path in proxy.writes if path.startswith("/tables")] == ["PATCH"]
    proxy.reset()
    assert (counts(curate(**declared)), proxy.writes) == ({"unchanged": 1}, [])


def test_this_tasks_own_values_follow_the_declaration(put_table, curate, declared, seen, team, unique):
    put_table()
    curate(**declared)
    curate(owners=[f"team:{team}"], tier="Tier.Tier1", properties={f"{unique}days": "90"})
    assert seen() == ([team], [unique], ["Tier.Tier1"], 90)


def test_a_persons_values_are_overwritten_only_on_request(
    put_table, curate, declared, seen, om, make_person, person, unique
):
    put_table()
    curate(**declared)
    chosen = make_person()
    om.edit("sales.t", owners=[ref(vars(chosen), "user")], tags=[label("Tier.Tier4")], **{f"extension/{unique}days": 7})
    curate(**declared)
    [change] = curate(**declared)["changes"]
    assert (change["action"], f"owners, property {unique}days, tier" in change["detail"]) == ("skipped", True)
    assert seen() == ([chosen.name], [unique], ["Tier.Tier4"], 7)
    curate(**declared, overwrite=True)
    assert seen() == ([person.name], [unique], ["Tier.Tier2"], 30)


def test_an_owner_set_during_the_run_is_kept(put_table, curate, declared, seen, om, make_person, proxy):
    put_table()
    chosen = make_person()
    proxy.on("PATCH", "/tables", lambda _: om.edit("sales.t", owners=[ref(vars(chosen), "user")]))
    curate(**declared)
    assert seen()[::2] == ([chosen.name], ["Tier.Tier2"])


def test_pruning_removes_only_what_no_one_else_keeps(put_table, curate, declared, seen, person, unique):
    put_table("ours")
    put_table("shared")
    put_table("theirs", owners=[ref(vars(person), "user")], tags=[label("Tier.Tier2")])
    curate(**declared)
    curate(**declared, task_id="other", select=Selector(service=unique, table="shared"))
    curate(prune=True)
    assert seen("ours") == ([], [], [], None)
    assert seen("shared") == ([person.name], [unique], ["Tier.Tier2"], 30)
    assert seen("theirs") == ([person.name], [], ["Tier.Tier2"], None)


def test_two_tasks_do_not_take_turns(put_table, curate, seen, person, team):
    put_table()
    curate(owners=[person.name])
    assert counts(curate(owners=[team], task_id="other")) == {"skipped": 1}
    assert seen()[0] == [person.name]


def test_an_enum_takes_its_choices(put_table, curate, admin, om, unique):
    put_table()
    table_type, enum = (admin.ok("GET", f"/metadata/types/name/{name}") for name in ("table", "enum"))
    body = {"name": unique, "description": "d", "propertyType": ref(enum, "type")}
    admin.ok(
        "PUT",
        f"/metadata/types/{table_type['id']}",
        {**body, "customPropertyConfig": {"config": {"values": ["gold", "raw"]}}},
    )
    assert "gold" in fails(CurateOperator, select=Selector(service=unique), properties={unique: "tin"}).message
    curate(properties={unique: "gold"})
    assert om.table("sales.t")["extension"][unique] == ["gold"]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"owners": ["admn"]}, 'did you mean "admin"'),
        ({"owners": ["Organization"]}, "only a Group"),
        ({"domain": "nowhere"}, 'no domain "nowhere"'),
        ({"tier": "Tier9"}, "did you mean"),
        ({"properties": {"omgov": "x"}}, "provider's own"),
        ({"properties": {"novel": True}}, "define that custom property"),
        ({"properties": ["a"]}, "must be a dict"),
        ({"properties": {"a": None}}, "has no value"),
        ({}, "at least one"),
    ],
)
def test_bad_arguments_fail_before_any_write(put_table, unique, proxy, wrong, said):
    put_table()
    failure = fails(CurateOperator, select=Selector(service=unique), **wrong)
    assert (said in failure.message, failure.retried, proxy.writes) == (True, False, [])
