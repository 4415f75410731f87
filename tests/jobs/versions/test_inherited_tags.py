"""With inheritance on, an asset shows its parents' tags as Derived."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import (
    BulkTagOperator,
    CurateOperator,
    PropagateTagsOperator,
    RestrictAccessOperator,
)
from tests.support.payloads import add, label, tags_of
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

T = "sales.t"


@pytest.fixture
def version():
    return "2.1"


@pytest.fixture(autouse=True)
def inheritance(admin):
    def turn(on):
        admin.ok("PUT", "/system/settings", {"config_type": "tagPropagationSettings", "config_value": {"enabled": on}})

    turn(True)
    yield turn
    turn(False)


@pytest.fixture
def tag_schema(admin, schema):
    return lambda *tags: admin.ok("PATCH", f"/databaseSchemas/{schema['id']}", [add("/tags", list(map(label, tags)))])


@pytest.mark.parametrize(
    ("operator", "value"), [(BulkTagOperator, {"tags": ["Tier.Tier1"]}), (CurateOperator, {"tier": "Tier1"})]
)
def test_an_inherited_tier_gives_way(put_table, tag_schema, om, unique, operator, value):
    put_table()
    tag_schema("Tier.Tier3")
    assert om.tags(T) == ["Tier.Tier3"]
    run(operator, select=Selector(service=unique), **value)
    assert om.tags(T) == ["Tier.Tier1"]
    assert counts(run(operator, select=Selector(service=unique), **value)) == {"unchanged": 1}


@pytest.mark.parametrize(
    ("operator", "value"), [(BulkTagOperator, {"tags": ["Tier.Tier1"]}), (CurateOperator, {"tier": "Tier1"})]
)
def test_a_tag_that_is_inherited_too_is_sent_once_and_outlives_the_parents(
    put_table, tag_schema, om, unique, proxy, operator, value
):
    put_table()
    tag_schema("Tier.Tier1")
    run(operator, select=Selector(service=unique), **value)
    assert b'"Automated"' in next(it.body for it in proxy.requests if it.method == "PATCH" and "/tables" in it.path)
    assert counts(run(operator, select=Selector(service=unique), **value)) == {"unchanged": 1}
    tag_schema()
    run(operator, select=Selector(service=unique), **value)
    assert om.tags(T) == ["Tier.Tier1"]


def test_a_table_stays_hidden_when_its_schema_is_opened(put_table, restriction, unique, sees, proxy):
    hidden, opened = put_table().json(), put_table("open").json()
    run(RestrictAccessOperator, select=Selector(service=unique, schema="sales"), **restriction)
    late = put_table("late").json()
    run(RestrictAccessOperator, select=Selector(service=unique, schema="sales"), **restriction)
    proxy.reset()
    run(RestrictAccessOperator, select=Selector(service=unique, schema="sales"), **restriction)
    assert proxy.writes == []
    untagged = put_table("open_too").json()
    run(RestrictAccessOperator, select=Selector(service=unique, exclude="open*"), prune=True, **restriction)
    assert [sees(it) for it in (hidden, late, opened, untagged)] == [False, False, True, True]


def test_no_tag_shadows_the_inherited_tag_of_a_restriction(schema, put_table, om, restriction, unique, sees):
    public = [om.define_tag(it, f"{unique}_access", mutuallyExclusive=True) for it in ("Lake", "Public")][1]
    hide = {"select": Selector(service=unique, schema="sales"), "allow_empty": True, **restriction}
    run(RestrictAccessOperator, **hide)
    table = put_table().json()
    for _ in range(2):
        assert (
            "excludes" in fails(BulkTagOperator, select=Selector(service=unique), tags=[public], replace=True).message
        )
        assert not sees(table)
        run(RestrictAccessOperator, **hide)


def test_an_inherited_risk_is_carried_downstream(lake, ingest, om, admin, unique):
    lake.create(T)
    lake.create("mart.copy")
    ingest()
    risk = om.define_tag("Risk")
    admin.ok("PATCH", f"/databaseSchemas/{om.table(T)['databaseSchema']['id']}", [add("/tags", [label(risk)])])
    om.draw(T, "mart.copy")
    run(PropagateTagsOperator, select=Selector(service=unique, schema="sales"), tags=[risk])
    assert tags_of(om.table("mart.copy")) == [risk]


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_table_that_only_inherits_its_tag_is_never_visible_while_its_schema_is_opened(
    put_table, restriction, unique, sees, proxy, is_refused
):
    whole, narrower = Selector(service=unique, schema="sales"), Selector(service=unique, schema="sales", exclude="open")
    put_table()
    run(RestrictAccessOperator, select=whole, **restriction)
    late, opened = put_table("late").json(), put_table("open").json()
    run(RestrictAccessOperator, select=whole, **restriction)
    seen = []

    def before_the_write(_):
        seen.append(sees(late))
        return is_refused and Reply.of(403, {"code": 403, "message": "no"})

    proxy.on("PATCH", f"/tables/{late['id']}", before_the_write, times=-1)
    (fails if is_refused else run)(RestrictAccessOperator, select=narrower, prune=True, **restriction)
    assert (set(seen), sees(late), sees(opened)) == ({False}, False, not is_refused)
    proxy.reset()
    run(RestrictAccessOperator, select=narrower, prune=True, **restriction)
    assert (sees(late), sees(opened)) == (False, True)
    proxy.reset()
    run(RestrictAccessOperator, select=narrower, prune=True, **restriction)
    assert proxy.writes == []
