"""Terms, holders and edges that pass from one job of a run to another."""

import pytest

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.spec.jobs import (
    GlossarySpec,
    IngestSpec,
    LineageSpec,
    RestrictSpec,
    TagSpec,
)
from tests.support.runner import runner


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
