"""Carrying tags downstream, reading governance, and the gate."""

import random

import pytest
from airflow.sdk import Asset

from airflow_provider_omgov import Selector
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.jobs.govern.governance import Risk
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.operators import GovernanceGateOperator, PropagateTagsOperator
from tests.support.payloads import column, label, now, ref, tags_of
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

PII, MAIL = "PII.Sensitive", [("email", "email")]


@pytest.fixture
def graph(put_table, om):
    """Draws `"ab"` as an edge from sales.a to sales.b, making the tables as needed."""
    made = set()

    def draw(*edges, links=MAIL):
        for name in set("".join(edges)) - made:
            made.add(put_table(name).json()["name"])
        for source, target in edges:
            om.draw(f"sales.{source}", f"sales.{target}", links)

    return draw


@pytest.fixture
def cut(om, admin):
    return lambda edge: admin.ok(
        "DELETE", "/lineage/table/{}/table/{}".format(*(om.table(f"sales.{it}")["id"] for it in edge))
    )


@pytest.fixture
def propagate(unique):
    def propagate(*tags, runner=run, **arguments):
        return runner(
            PropagateTagsOperator,
            **{"select": Selector(service=unique), "tags": tags, "ownership_mark": unique, **arguments},
        )

    return propagate


@pytest.fixture
def having(om):
    return lambda tag, column="email": "".join(it for it in om.names() if tag in om.tags(f"sales.{it}", column))


@pytest.fixture
def x(om):
    return om.define_tag("X")


def test_an_edge_that_only_names_a_pipeline_carries_nothing_from_it(graph, om, admin, unique, x, propagate, having):
    admin.ok("PUT", "/services/pipelineServices", {"name": f"{unique}_dags", "serviceType": "CustomPipeline"})
    pipeline = ref(admin.ok("PUT", "/pipelines", {"name": "p", "service": f"{unique}_dags"}), "pipeline")
    graph("ab", "cd")
    om.draw("sales.c", "sales.d", pipeline=pipeline)
    a, b = (ref(om.table(f"sales.{name}"), "table") for name in "ab")
    for source, target in ((a, pipeline), (pipeline, b)):
        edge = {"fromEntity": source, "toEntity": target, "lineageDetails": {"pipeline": pipeline}}
        admin.ok("PUT", "/lineage", {"edge": edge})
    om.tag("sales.a", x, "id")
    propagate(x)
    assert having(x, None) == "b"


def test_more_tags_on_a_hub_load_its_targets_no_more_often(graph, om, x, propagate, monkeypatch):
    graph("ab", "ac", "ad", links=[("id", "id"), *MAIL])
    load, loads = StoredAsset.load, []

    for name in ("id", "email"):
        om.tag("sales.a", x, name)
        loads.append([])
        with monkeypatch.context() as patch:
            patch.setattr(StoredAsset, "load", lambda it: loads[-1].append(it.fqn) or load(it))
            assert counts(propagate(x, dry_run=True)) == {"updated": 3}
    assert loads[0].count(om.fqn("sales.b")) == loads[1].count(om.fqn("sales.b")) > 0


def test_a_tag_follows_column_links_to_any_depth_and_round_cycles(graph, propagate, having, om, proxy):
    graph("ab", "bc", "cd", "de", "ef", "fb", "fa")
    graph("bg", links=[("id", "id")])
    om.tag("sales.a", PII, "email")
    planned = propagate(PII, dry_run=True)
    assert proxy.writes == []
    assert propagate(PII) == planned
    assert (having(PII), having(PII, "id"), having(PII, None)) == ("abcdef", "", "")
    assert om.part("sales.f", "email")["tags"][0]["labelType"] == "Propagated"
    assert om.table("sales.f")["extension"]["upstreamRisk"] == f"{PII} on email from {om.fqn('sales.a')}.email (5 hops)"
    assert "extension" not in om.table("sales.a")
    proxy.reset()
    assert (counts(propagate(PII)), proxy.writes) == ({"unchanged": 5}, [])


def test_without_links_the_whole_asset_is_marked_whatever_its_kind(graph, propagate, having, om, bot, unique):
    graph("ab", links=[])
    graph("bc")
    bot.ok("PUT", "/services/dashboardServices", {"name": f"{unique}bi", "serviceType": "CustomDashboard"})
    dashboard = bot.ok("PUT", "/dashboards", {"name": "d", "service": f"{unique}bi"})
    bot.ok(
        "PUT",
        "/lineage",
        {"edge": {"fromEntity": ref(om.table("sales.c"), "table"), "toEntity": ref(dashboard, "dashboard")}},
    )
    om.tag("sales.a", PII, "email")
    propagate(PII)
    assert (having(PII, None), tags_of(bot.ok("GET", f"/dashboards/{dashboard['id']}?fields=tags"))) == ("bc", [PII])


def test_a_link_from_a_struct_carries_its_fields_tags(graph, put_table, propagate, having, om):
    graph("ab", links=[])
    put_table("a", [column("addr", "STRUCT", children=[column("phone")]), column("address")])
    om.draw("sales.a", "sales.b", [("addr", "email"), ("address", "id")])
    om.tag("sales.a", PII, "addr.phone")
    propagate(PII)
    assert (om.tags("sales.b", "email"), om.tags("sales.b", "id")) == ([PII], [])


def test_a_label_is_withdrawn_with_its_path_or_its_source_but_a_persons_stays(graph, cut, propagate, having, x, om):
    graph("ab", "bc", "cb", "ad", "ae")
    om.tag("sales.a", x, "email")
    om.tag("sales.e", x, "email")
    propagate(x)
    cut("ab")
    propagate(x)
    assert (having(x), om.table("sales.b").get("extension", {})) == ("ade", {})
    om.untag("sales.a", x, "email")
    propagate(x)
    assert (having(x), om.table("sales.e").get("extension", {})) == ("e", {})


@pytest.mark.parametrize("kind", ["PII", "declared", "term"])
def test_a_sensitive_tag_is_withdrawn_only_with_prune(graph, cut, propagate, having, x, om, kind):
    tag = {"PII": PII, "declared": x, "term": om.define_term("Mail", tags=[label(PII)])}[kind]
    graph("ab")
    om.tag("sales.a", tag, "email", source="Glossary" if kind == "term" else "Classification")
    propagate(tag)
    cut("ab")
    report = propagate(tag, sensitive_tags=[x])
    assert (having(tag), "prune=True" in report["changes"][0]["detail"]) == ("ab", True)
    propagate(tag, prune=True)
    assert having(tag) == "a"


def test_nothing_is_withdrawn_after_a_failed_read_or_under_only(graph, cut, propagate, having, x, om, proxy):
    graph("ab", "bc", "ad")
    om.tag("sales.a", x, "email")
    propagate(x)
    cut("ad")
    propagate(x, only="a", prune=True)
    proxy.on("GET", f"/lineage/table/name/{om.fqn('sales.b')}", Reply.of(500, {"message": "no"}))
    propagate(x, runner=fails, prune=True)
    assert (having(x), "upstreamRisk" in om.table("sales.c")["extension"]) == ("abcd", True)


def test_a_persons_opposite_tag_ends_the_path(graph, propagate, having, om):
    graph("ab", "bc")
    om.tag("sales.a", PII, "email")
    om.tag("sales.b", "PII.NonSensitive", "email")
    assert (counts(propagate(PII)), having(PII)) == ({"skipped": 1}, "a")


@pytest.mark.parametrize("seed", range(4))
def test_what_is_tagged_is_what_can_be_reached(graph, cut, propagate, having, x, om, seed):
    rng = random.Random(seed)
    edges = {"ab", *(a + b for a, b in (rng.sample("abcdefgh", 2) for _ in range(12)))}
    graph(*edges)
    om.tag("sales.a", x, "email")
    for _ in range(3):
        reached = {"a"}
        while more := {target for source, target in edges if source in reached} - reached:
            reached |= more
        propagate(x)
        assert set(having(x)) == reached
        for edge in rng.sample(sorted(edges), 2):
            edges.remove(edge)
            cut(edge)


def test_governance_is_a_typed_view_with_the_risks(graph, propagate, om, person):
    graph("ab", "bc")
    om.tag("sales.a", PII, "email")
    om.edit("sales.c", description="C", owners=[ref(vars(person), "user")], tags=[label("Tier.Tier1")])
    propagate(PII)
    view = OpenMetadataHook().governance(om.fqn("sales.c"))
    assert (view.description, view.owners, view.tier, list(view.properties)) == (
        "C",
        (person.name,),
        "Tier.Tier1",
        ["upstreamRisk"],
    )
    assert {name: it.tags for name, it in view.columns.items()} == {"id": set(), "email": {PII}}
    assert view.risks == (Risk(tag=PII, origin=f"{om.fqn('sales.a')}.email", hops=2, column="email"),)


class TestGate:
    @pytest.fixture
    def select(self, put_table, person, unique):
        put_table("t", owners=[ref(vars(person), "user")])
        return Selector(service=unique)

    @pytest.fixture(params=["carries PII.Sensitive on email", "no owner", "filled (Failed)", "filled (Aborted)"])
    def breach(self, request, select, om, admin):
        if "carries" in request.param:
            om.tag("sales.t", om.define_term("Mail", tags=[label(PII)]), "email", source="Glossary")
        elif "owner" in request.param:
            om.edit("sales.t", owners=[])
        else:
            result = {"timestamp": now(), "testCaseStatus": request.param[8:-1]}
            admin.ok(
                "POST",
                f"/dataQuality/testCases/testCaseResults/{om.add_test('sales.t', 'id')['fullyQualifiedName']}",
                result,
            )
        return request.param

    def test_well_governed_inputs_pass(self, select, om, proxy):
        om.add_test("sales.t", "id")
        assert (counts(run(GovernanceGateOperator, select=select, tags=[PII])), proxy.writes) == ({"unchanged": 1}, [])

    def test_a_breach_stops_the_pipeline_or_only_warns(self, select, breach, om):
        for inputs in ({"select": select}, {"inlets": [Asset(om.fqn("sales.t"))]}):
            failure = fails(GovernanceGateOperator, tags=[PII], **inputs)
            assert (breach in failure.message, failure.retried) == (True, False)
        assert breach in run(GovernanceGateOperator, select=select, tags=[PII], warn_only=True)["changes"][0]["detail"]
        assert counts(run(GovernanceGateOperator, select=select, require_owner=False, require_passing_tests=False)) == {
            "unchanged": 1
        }

    def test_what_cannot_be_checked_does_not_pass(self, select, om):
        assert "did you mean" in fails(GovernanceGateOperator, select=select, tags=["PII.Sensitiv"]).message
        assert (
            "has no table" in fails(GovernanceGateOperator, inlets=[Asset(om.fqn("sales.no"))], warn_only=True).message
        )
        assert "inputs" in fails(GovernanceGateOperator).message


def test_a_column_glob_never_lets_anything_through(put_table, om, unique):
    put_table()
    om.tag("sales.t", PII, "email")
    arguments = {"tags": [PII], "require_owner": False}
    assert (
        "None of 1"
        in fails(GovernanceGateOperator, select=Selector(service=unique, column="typo"), **arguments).message
    )
    assert (
        "None of 1" in fails(PropagateTagsOperator, select=Selector(service=unique, column="typo"), tags=[PII]).message
    )
    arguments["select"] = Selector(service=unique, column="id")
    assert counts(run(GovernanceGateOperator, **arguments)) == {"unchanged": 1}
    assert "carries" in fails(GovernanceGateOperator, inlets=[Asset(om.fqn("sales.t"))], **arguments).message
    assert "Asset.ref" in fails(GovernanceGateOperator, inlets=[Asset.ref(name="t")], **arguments).message
