"""What other tasks and people meet while a rename is unfinished."""

from functools import partial

from airflow_provider_omgov import Edge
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
