"""A rule set with a source, as its files and its source change. Each plan is applied whole, and leaves no second."""

import pytest

from airflow_provider_omgov.operators import ProfileTablesOperator, QualityTestsOperator, SampleDataOperator
from airflow_provider_omgov.spec.quality import QualityTest
from tests.support.measuring import iceberg_table
from tests.support.scripted_lake import field
from tests.support.tasks import run

LAKE = {"type": "iceberg", "conn_id": "lake"}


@pytest.fixture
def apply(omgov, write, iceberg, unique):
    def apply(*rules, source=(), **sections):
        """Returns the apply's JSON."""
        sources = {unique: LAKE | dict(source)}
        folder = write(*rules, **{"sources": sources, "admin_conn_id": "as_admin", **sections})
        plan = omgov("plan", folder, "--format=json").json["plan"]
        result = omgov("apply", folder, "--format=json", "--plan", plan["fingerprint"]).json
        assert (result["errors"], omgov("plan", folder, "--format=json").json["plan"]["has_changes"]) == ([], False)
        return result

    return apply


def edges(om, *pairs):
    return [{"source": om.fqn(f"s.{source}"), "target": om.fqn(f"s.{target}")} for source, target in pairs]


def test_the_comment_that_comes_back_is_the_sources_latest(apply, lake, om):
    def fields(*comments):
        return [field(at, name, doc=it) for at, (name, it) in enumerate(zip("abcd", comments, strict=True), start=1)]

    lake.create("s.t", fields(None, "Old", "Dropped", "Cleared"))
    apply()
    om.edit("s.t", "d", description="")
    rules = {"description": "Ours"}, {"select": {"column": "*"}, "description": "Ours"}
    apply(*rules)
    lake.alter("s.t", fields("Arrived", "New", None, "Cleared"), comment="Of the table")
    apply(*rules)
    assert om.part("s.t", "a")["description"] == "Ours"
    apply()
    texts = [om.part("s.t", it).get("description") or None for it in (None, *"abcd")]
    assert texts == ["Of the table", "Arrived", "New", None, None]


def test_a_misspelt_exception_neither_gives_way_to_the_default_nor_stops_being_carried(apply, lake, om):
    lake.create("s.sales")
    lake.create("s.mart")
    public, secret = (om.define_tag(it, mutuallyExclusive=True) for it in ("Public", "Secret"))
    default = {"select": {"table": "sales"}, "tier": "Tier3", "tags": [public], "priority": -1, "overwrite": True}
    exception = {"tier": "Tier1", "tags": [secret], "propagate": True}
    for name, status in (("sales", "applied"), ("slaes", "error")):
        result = apply(default, exception | {"select": {"table": name}}, edges=edges(om, ("sales", "mart")))
        assert (om.tags("s.sales"), om.tags("s.mart")) == (sorted(["Tier.Tier1", secret]), [secret])
        assert result["status"] == status


def test_a_chain_of_carried_tags_comes_and_goes_in_one_run(apply, lake, om, team, unique):
    for name in "abc":
        lake.create(f"s.{name}")
    first, second, hidden = om.define_tag("First"), om.define_tag("Second"), f"{unique}_access.Hidden"
    start = {"select": {"table": "a"}, "tags": [first], "propagate": True}
    chain = (
        {"select": {"table": "b", "has_tag": first}, "tags": [second], "propagate": True},
        {"select": {"has_tag": second}, "tier": "Tier1", "restrict": {"tag": hidden, "teams": [team]}},
    )
    apply(start, *chain, edges=edges(om, "ab", "bc"))
    assert om.tags("s.c") == sorted([first, second, hidden, "Tier.Tier1"])
    assert apply(*chain, edges=edges(om, "ab", "bc"))["plan"]["needs_approval"]
    assert om.tags("s.b") == om.tags("s.c") == []


def test_a_data_product_goes_by_the_domain_that_its_schema_is_about_to_get(apply, lake, om, unique):
    lake.create("s.old")
    apply()
    lake.create("s.new")
    name = f"{unique}_pay"
    organization = {"domains": {name: {"description": "d"}}, "data_products": {name: {"domain": name}}}
    result = apply({"level": "schema", "domain": name}, {"data_products": [name]}, **organization)
    assert result["status"] == "applied"
    for key in ("s.old", "s.new"):
        table = om.admin.ok("GET", f"{om.route(key)}?fields=dataProducts,domains")
        assert ([it["name"] for it in table["dataProducts"]], table["domains"][0]["inherited"]) == ([name], True)

    changes = apply(delete_unused=True)["applied"]["changes"]
    assert [it["action"] for it in changes if it["kind"] in ("domain", "dataProduct")] == ["deleted"] * 2


def test_a_team_that_a_rule_still_names_is_not_deleted(apply, lake, unique):
    lake.create("s.t")
    rule = {"select": {"table": "to_come"}, "owners": [f"{unique}_team"], "allow_empty": True}
    apply(rule, teams={f"{unique}_team": {}})
    assert "deleted" not in [it["action"] for it in apply(rule, delete_unused=True)["plan"]["changes"]]


def test_masking_less_needs_approval(apply, lake, om, unique):
    lake.create("s.t")
    tag = om.define_tag("Secret")
    body = {"name": "Pay", "classification": unique, "parent": tag, "description": "d"}
    child = om.admin.ok("PUT", "/tags", body)["fullyQualifiedName"]
    masking = {"sample": True, "sensitive_tags": [tag]}
    assert apply({"tags": [child]}, source=masking)["plan"]["needs_approval"] == []
    assert apply(source=masking)["plan"]["needs_approval"] == [f"takes {child} off {om.fqn('s.t')}"]
    [reason] = apply(source={"sample": {"detect_sensitive": False}})["plan"]["needs_approval"]
    assert (f"stops masking {tag}" in reason, "stops detecting" in reason) == (True, True)


def test_a_source_loses_its_samples_and_tests_while_its_neighbour_keeps_them(apply, iceberg, lake_folder, om, unique):
    tests = [{"table": f"{it}.t", "test": "columnValuesToBeNotNull", "column": "id", "source": it} for it in "ab"]
    sources = {it: LAKE | {"service": unique, "include": [f"{it}.*"], "sample": True} for it in "ab"}
    for name in "ab":
        iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,)], key=f"{name}.t")
    apply(sources=sources, tests=tests)
    run(SampleDataOperator, source=iceberg)
    test = QualityTest("*", "columnValuesToBeNotNull", column="id")
    run(QualityTestsOperator, source=iceberg, tests=[test], ownership_mark=unique)

    sources["a"]["sample"] = False
    apply(sources=sources, tests=tests[1:])
    assert [(bool(om.sample(it)), len(om.tests(it))) for it in ("a.t", "b.t")] == [(False, 0), (True, 1)]


def test_profiles_that_show_values_go_with_their_job_and_come_back_with_it(apply, iceberg, lake_folder, om):
    def shows_value():
        route = f"/tables/{om.fqn('s.t')}.pay/columnProfile?startTs=0&endTs={2**42}"
        return any(it.get("max") == 91234 for it in om.admin.ok("GET", route)["data"])

    iceberg_table(lake_folder, iceberg, [field(1, "pay", "long")], [(91234,)], key="s.t")
    for _ in range(2):
        apply(source={"profile": True})
        run(ProfileTablesOperator, source=iceberg)
        assert shows_value()
        apply()
        assert not shows_value()
