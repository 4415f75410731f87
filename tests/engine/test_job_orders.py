"""Jobs that get in each other's way within one run."""

import json
from dataclasses import replace

import pytest

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.spec.jobs import (
    CurateSpec,
    GateSpec,
    GlossarySpec,
    IngestSpec,
    LineageSpec,
    PropagateSpec,
    RestrictSpec,
    SampleSpec,
    TagSpec,
)
from tests.support.payloads import label
from tests.support.proxy import Reply
from tests.support.runner import runner

PII = "PII.Sensitive"
REFUSAL = Reply.of(403, {"message": "no"})


@pytest.fixture
def run(unique, proxy):
    def run(*specs):
        proxy.requests.clear()
        with runner(f"{unique}_dags") as it:
            return it.run(specs)

    return run


@pytest.fixture
def everything(unique):
    return Selector(service=unique)


@pytest.fixture
def ingestion(iceberg, lake):
    lake.create("sales.raw")
    lake.create("sales.orders")
    return IngestSpec(claimant="ingest", source=iceberg)


@pytest.fixture
def hide(everything, unique, team):
    def hide(claimant="hide", **more):
        given = {"select": everything, "tag": f"{unique}.Hidden", "teams": team} | more
        return RestrictSpec(claimant=claimant, search_access_control_is_on=True, **given)

    return hide


def created(proxy):
    """The tables as they were sent to be created."""
    bodies = [
        json.loads(it.body) for it in proxy.requests if it.method != "GET" and it.path in ("/tables", "/tables/bulk")
    ]
    return [table for body in bodies for table in (body if isinstance(body, list) else [body])]


def test_a_sample_between_ingestion_and_rules_waits_for_the_rules(run, files, bucket, hide, om, proxy, unique):
    (bucket / "a.csv").write_text("id,pay\n1,marigold\n")
    report = run(
        IngestSpec(claimant="ingest", source=files),
        SampleSpec(claimant="sample", source=files),
        hide(),
        TagSpec(claimant="pii", select=Selector(service=unique, column="pay"), tags=PII),
    )

    assert report.failures == []
    assert [[it["tagFQN"] for it in table["tags"]] for table in created(proxy)] == [[f"{unique}.Hidden"]]
    assert om.sample("bucket.a.csv")
    assert not any(b"marigold" in (it.body or b"") for it in proxy.requests)


def test_a_restriction_before_ingestion_hides_tables_from_their_creation(run, ingestion, hide, proxy, unique):
    assert run(hide(allow_empty=True), ingestion).failures == []
    assert [[it["tagFQN"] for it in table["tags"]] for table in created(proxy)] == [[f"{unique}.Hidden"]] * 2


def test_a_value_that_the_server_refuses_does_not_hold_back_a_restriction(
    run, ingestion, hide, everything, om, proxy, team, unique
):
    run(ingestion)
    proxy.on("PATCH", "/tables/", lambda it: b'"/owners"' in it.body and REFUSAL, times=-1)
    report = run(CurateSpec(claimant="own", select=everything, owners=team), hide())

    assert sorted(it.entity for it in report.failures) == [om.fqn("sales.orders"), om.fqn("sales.raw")]
    assert om.tags("sales.raw") == [f"{unique}.Hidden"]


@pytest.mark.parametrize("is_new", [True, False])
def test_one_jobs_failed_groundwork_holds_back_only_its_own_edits(is_new, run, ingestion, hide, om, proxy, unique):
    source = Selector(service=unique, table="raw")
    edge = LineageSpec(claimant="draw", edges=Edge(om.fqn("sales.raw"), om.fqn("sales.orders")))
    if not is_new:
        run(ingestion)
    for method in ("POST", "PUT", "PATCH"):
        proxy.on(method, "/pipelines", lambda _: REFUSAL, times=-1)
    report = run(
        ingestion,
        edge,
        TagSpec(claimant="pii", select=source, tags=PII),
        PropagateSpec(claimant="carry", select=source, tags=PII),
        hide(),
    )

    assert [it.kind for it in report.failures] == ["pipeline"]
    assert om.tags("sales.orders") == [f"{unique}.Hidden"]
    held_back = [it.entity for it in report if "an earlier step failed" in it.detail]
    assert sorted(held_back) == [om.fqn("sales.orders"), f"{om.fqn('sales.raw')} -> {om.fqn('sales.orders')}"]


def test_a_new_table_may_lose_a_tag_of_ingestion_to_a_later_job(run, ingestion, everything, om):
    tagged = ingestion.model_copy(update={"tags": ("Tier.Tier3",)})
    report = run(tagged, TagSpec(claimant="tier", select=everything, tags="Tier.Tier1", replace=True))

    assert (report.failures, om.tags("sales.raw")) == ([], ["Tier.Tier1"])


def test_a_restriction_that_is_narrowed_does_not_reach_a_new_table(run, ingestion, hide, lake, om, unique):
    run(ingestion, hide())
    lake.create("sales.new")
    report = run(ingestion, hide(select=Selector(service=unique, table="raw"), prune=True))

    assert report.failures == []
    assert [om.tags(f"sales.{it}") for it in ("raw", "orders", "new")] == [[f"{unique}.Hidden"], [], []]


def test_a_table_counts_as_created_though_a_job_left_its_value(run, ingestion, everything):
    first, second = (CurateSpec(claimant=it, select=everything, tier=it) for it in ("Tier1", "Tier2"))
    tables = [it for it in run(ingestion, first, second) if it.kind == "table"]

    assert [(it.action, "kept the tier" in it.detail) for it in tables] == [("created", True)] * 2


def test_two_jobs_that_fail_on_one_table_are_both_reported(run, ingestion, everything):
    run(ingestion, TagSpec(claimant="first", select=everything, tags="Tier.Tier1"))
    report = run(
        TagSpec(claimant="tag", select=everything, tags="Tier.Tier2"), GateSpec(claimant="gate", select=everything)
    )

    assert [("Tier2" in it.detail, "no owner" in it.detail) for it in report.failures] == [(True, True)] * 2


def test_rules_without_ingestion_list_the_tables_once(run, ingestion, everything, proxy, unique):
    run(ingestion)
    run(
        TagSpec(claimant="tag", select=everything, tags=PII),
        CurateSpec(claimant="tier", select=everything, tier="Tier1"),
        TagSpec(claimant="one", select=Selector(service=unique, schema="sales", table="raw", column="id"), tags=PII),
    )

    assert [it.path for it in proxy.requests if it.method == "GET" and it.path.startswith("/tables")] == ["/tables"]


def test_two_sources_share_a_new_service_and_a_gate_sees_what_is_planned(
    run, ingestion, files, bucket, everything, om, team
):
    (bucket / "a.csv").write_text("id\n1\n")
    second = IngestSpec(claimant="files", source=replace(files, service=ingestion.source.service))
    own = CurateSpec(claimant="own", select=everything, owners=team)
    assert run(ingestion, second, own, GateSpec(claimant="gate", select=everything)).failures == []
    assert sorted(om.names()) == ["a.csv", "orders", "raw"]


def test_a_schema_that_was_deleted_comes_back_with_every_rule(run, ingestion, hide, everything, om, admin, unique):
    run(ingestion)
    schema = admin.ok("GET", f"/databaseSchemas/name/{unique}.default.sales")
    admin.ok("DELETE", f"/databaseSchemas/{schema['id']}?recursive=true")
    report = run(ingestion, hide(), CurateSpec(claimant="tier", select=everything, tier="Tier1"))

    assert (report.failures, om.tags("sales.raw")) == ([], ["Tier.Tier1", f"{unique}.Hidden"])


@pytest.mark.parametrize("is_new", [True, False])
def test_a_restriction_by_tag_reaches_a_table_that_gets_the_tag_from_a_term(is_new, run, ingestion, hide, om, unique):
    term = om.define_term("Pay", tags=[label(PII)])
    if not is_new:
        run(ingestion)
    tag = TagSpec(claimant="term", select=Selector(service=unique, table="raw"), tags=term)
    report = run(ingestion, tag, hide(select=Selector(service=unique, has_tag=PII)))

    assert (report.failures, f"{unique}.Hidden" in om.tags("sales.raw")) == ([], True)


def test_terms_can_be_imported_and_used_in_one_run(run, ingestion, everything, om, unique, tmp_path):
    (file := tmp_path / "terms.csv").write_text("name,description\nRevenue,Money in\n")
    terms = GlossarySpec(claimant="terms", glossary=unique, file=str(file))
    report = run(ingestion, terms, TagSpec(claimant="tag", select=everything, tags=f"{unique}.Revenue"))

    assert (report.failures, om.tags("sales.raw")) == ([], [f"{unique}.Revenue"])


def test_a_team_that_passes_from_one_restriction_to_another_stays_blocked(run, ingestion, hide, admin, team, unique):
    other = admin.ok("PUT", "/teams", {"name": f"{unique}_other", "teamType": "Group"})["name"]
    run(ingestion, hide("first"))
    assert run(hide("first", teams=other, prune=True), hide("second")).failures == []

    assert admin.ok("GET", f"/teams/name/{team}?fields=defaultRoles")["defaultRoles"]


@pytest.mark.parametrize("order", [1, -1])
def test_an_edge_passes_from_one_job_to_another(order, run, ingestion, om, proxy):
    raw, orders = om.fqn("sales.raw"), om.fqn("sales.orders")
    edge, back = Edge(raw, orders, {"id": "id"}), Edge(orders, raw)
    run(ingestion, LineageSpec(claimant="first", edges=edge))
    jobs = [LineageSpec(claimant="first", edges=back, prune=True), LineageSpec(claimant="second", edges=edge)][::order]
    assert run(*jobs).failures == []
    assert om.links("sales.raw", "sales.orders") == [("id", "id")]
    run(*jobs)
    assert proxy.all_writes == []

    run(LineageSpec(claimant="second", edges=back, prune=True))
    assert not om.edge("sales.raw", "sales.orders")


def test_two_jobs_draw_one_new_edge_and_each_can_take_back_its_link(run, ingestion, om, proxy):
    raw, orders = om.fqn("sales.raw"), om.fqn("sales.orders")
    jobs = [LineageSpec(claimant=it, edges=Edge(raw, orders, {it: it})) for it in ("id", "email")]
    assert run(ingestion, *jobs).failures == []
    run(ingestion, *jobs)
    assert proxy.all_writes == []

    run(LineageSpec(claimant="id", edges=Edge(orders, raw), prune=True))
    assert om.links("sales.raw", "sales.orders") == [("email", "email")]


def test_a_team_that_two_restrictions_prune_in_one_run_is_let_go(run, ingestion, hide, admin, team, unique):
    other = admin.ok("PUT", "/teams", {"name": f"{unique}_other", "teamType": "Group"})["name"]
    run(ingestion, hide("first"), hide("second"))
    assert run(*(hide(it, teams=other, prune=True) for it in ("first", "second"))).failures == []

    assert not admin.ok("GET", f"/teams/name/{team}?fields=defaultRoles").get("defaultRoles")
