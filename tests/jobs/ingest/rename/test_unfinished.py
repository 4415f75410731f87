"""What other tasks and people meet while a rename is unfinished."""

import json
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

from airflow_provider_omgov import Edge
from airflow_provider_omgov.jobs.ingest.columns import profiler_settings, restore_pending
from airflow_provider_omgov.openmetadata.entities import Asset, Column
from airflow_provider_omgov.openmetadata.extras import PROFILER, mark_of
from airflow_provider_omgov.openmetadata.state import SourceState
from airflow_provider_omgov.operators import EmitLineageOperator, IngestTablesOperator
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

A, B, NEW = "sales.a", "sales.b", "sales.new"
REFUSAL = Reply.of(403, {"message": "no"})


def test_an_edge_that_is_pruned_before_it_is_copied_is_pruned_again(lake, iceberg, ingest, om, proxy, unique):
    for key in (A, B, "sales.c"):
        lake.create(key)
    ingest()
    draw = partial(run, EmitLineageOperator, prune=True, ownership_mark=unique)
    kept = Edge(om.fqn(B), om.fqn("sales.c"))
    draw(edges=[kept, Edge(om.fqn(B), om.fqn(A))])
    lake.rename(A, NEW)
    proxy.on("PUT", "/lineage", REFUSAL)
    fails(IngestTablesOperator, source=iceberg)
    draw(edges=[kept])
    ingest()
    draw(edges=[kept])
    assert om.edge(B, NEW) is None


def test_the_run_that_finishes_a_swap_reports_both_tables(lake, iceberg, ingest, om, proxy):
    lake.create(A)
    lake.create(B)
    ingest()
    lake.swap(A, B)
    proxy.on("PATCH", om.table(A)["id"], REFUSAL)
    fails(IngestTablesOperator, source=iceberg)
    assert counts(ingest(dry_run=True)) == counts(ingest()) == {"updated": 2}


def test_few_tables_are_hidden_at_once_when_a_namespace_is_renamed(lake, ingest, proxy):
    keys = [f"sales.t{number}" for number in range(20)]
    for key in keys:
        lake.create(key)
    ingest()
    for key in keys:
        lake.rename(key, key.replace("sales", "shop"))
    proxy.reset()
    ingest()
    before_the_first = proxy.writes[: proxy.writes.index(("POST", "/tables"))]
    assert sum(method == "DELETE" and path.count("/") == 2 for method, path in before_the_first) < len(keys)


def test_an_older_look_at_the_edges_never_replaces_the_record_of_an_overlapping_run(
    lake, iceberg, ingest, om, proxy, monkeypatch
):
    """The other run may delete the table at any moment, and the record is then all that is left of its edges."""
    monkeypatch.setattr(restore_pending, "ONE_AT_A_TIME", nullcontext())  # the two runs share this process
    lake.create("sales.a")
    lake.create("sales.b")
    ingest()
    lake.rename("sales.a", "sales.new")
    records, route = [], f"/tables/{om.table('sales.a')['id']}"

    refusals = [Reply.of(403, {"message": "no"})]

    def note(request):
        reply = request.forward()
        records.append(om.table("sales.a")["extension"]["omgov"])
        return reply

    def overlap(_):
        om.draw("sales.b", "sales.a", description="By hand")
        proxy.on("DELETE", route, lambda it: it.path == route and refusals and refusals.pop(), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.on("PATCH", route, note, times=-1)

    proxy.on("PATCH", route, overlap)
    ingest()

    assert all("By hand" in it for it in records)
    assert om.edge("sales.b", "sales.new")["description"] == "By hand"


def test_an_exclusion_survives_a_catch_up_that_comes_after_the_next_retirement_has_begun():
    def table(excluded, **source):
        asset = Asset.new("table", "lake", "default", "sales", "t")
        asset.id, asset.columns = json.dumps(excluded), [Column(name="id"), Column(name="email")]
        asset.state.source = SourceState(origin="lake", key="sales.t", **source)
        return asset

    def settings(it):
        return SimpleNamespace(values={PROFILER: {"excludeColumns": json.loads(it.id)}})

    by_hand = ["id", "email"]
    new = table(by_hand, moved_to="next", took_along={PROFILER.key: mark_of({"excludeColumns": by_hand})})
    server = SimpleNamespace(extras=SimpleNamespace(of=settings))
    profiler_settings.catch_up(server, table(["id"]), new)

    assert profiler_settings.excluded(server, new) == set(by_hand)
