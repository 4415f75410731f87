"""Several jobs in one run: one listing, one write an asset, and a dry run that is the same plan."""

import json
import random
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.spec.jobs import CurateSpec, IngestSpec, LineageSpec, PropagateSpec, RestrictSpec, TagSpec
from tests.support.catalog import Catalog
from tests.support.payloads import tags_of
from tests.support.proxy import Reply
from tests.support.runner import runner
from tests.support.scripted_lake import field, plain

PII = "PII.Sensitive"


@pytest.fixture
def run(unique, proxy):
    """Returns the plan's lines, its fingerprint and the report."""

    def run(specs, **options):
        proxy.requests.clear()
        with runner(f"{unique}_dags", **options) as it:
            plan = it.plan(specs)
            it.apply(plan)
        return list(map(str, plan.changes)), fingerprint(plan), it.report

    return run


@pytest.fixture
def jobs(iceberg, team):
    def jobs(service=iceberg.service, edges=(("raw", "orders"), ("orders", "daily"))):
        om, everything = Catalog(None, service), Selector(service=service)
        drawn = [Edge(om.fqn(f"sales.{one}"), om.fqn(f"sales.{other}"), {"email": "email"}) for one, other in edges]
        return [
            IngestSpec(claimant="ingest", source=replace(iceberg, service=service)),
            RestrictSpec(
                claimant="hide",
                select=everything,
                tag=f"{service}.Hidden",
                teams=team,
                search_access_control_is_on=True,
            ),
            CurateSpec(claimant="own", select=everything, owners=team, tier="Tier2", properties={"days": 30}),
            TagSpec(claimant="tag", select=everything, tags=f"{service}.Lake", define=f"{service}.Lake"),
            TagSpec(claimant="pii", select=Selector(service=service, table="raw", column="email"), tags=PII),
            LineageSpec(claimant="draw", edges=drawn),
        ]

    return jobs


@pytest.fixture
def tables(lake):
    names = ["raw", "orders", "daily", *(f"t{number}" for number in range(27))]
    for name in names:
        lake.create(f"sales.{name}")
    return names


def table_writes(proxy):
    """How often each table was created, by name, or changed, by id."""
    written = Counter()
    for request in proxy.requests:
        if request.method != "GET" and request.path.startswith("/tables"):
            body = json.loads(request.body or "{}")
            created = body if request.path == "/tables/bulk" else [body] if request.path == "/tables" else None
            written.update([it["name"] for it in created] if created else [request.path.split("/")[2]])
    return written


def listings(proxy):
    return sum((it.method, it.path) == ("GET", "/tables") for it in proxy.requests)


def test_a_first_run_lists_once_and_creates_each_table_whole_in_one_write(tables, jobs, run, om, proxy, team, unique):
    planned, approved, _ = run(jobs(), dry_run=True)
    assert not proxy.all_writes
    lines, _, report = run(jobs(), approved_plan=approved)

    assert (lines, report.failures) == (planned, [])
    assert (listings(proxy), table_writes(proxy)) == (1, Counter(tables))
    assert not [path for method, path in proxy.writes if method == "PATCH" and path.startswith(("/data", "/serv"))]
    for name in tables:
        table = om.table(f"sales.{name}")
        assert om.tags(f"sales.{name}") == ["Tier.Tier2", f"{unique}.Hidden", f"{unique}.Lake"]
        assert ([it["name"] for it in table["owners"]], table["extension"]["days"]) == ([team], 30)
    assert om.tags("sales.raw", "email") == [PII]
    assert om.links("sales.raw", "sales.orders") == om.links("sales.orders", "sales.daily") == [("email", "email")]
    [line] = (it for it in lines if it.startswith(f"created   {om.fqn('sales.raw')}:"))
    assert all(it in line for it in ("2 columns", f"+{unique}.Hidden", f"owners = {team}", f"+{PII} on email"))


def test_a_second_run_lists_once_and_writes_nothing(tables, jobs, run, proxy):
    run(jobs())
    _, _, report = run(jobs())

    assert (listings(proxy), proxy.all_writes, report.failures) == (1, [], [])


def test_all_edits_of_a_stored_table_are_one_patch(lake, jobs, run, om, proxy):
    for name in ("raw", "orders", "daily"):
        lake.create(f"sales.{name}")
    run(jobs()[:1])
    lake.create("sales.new")
    _, _, report = run(jobs(edges=[("raw", "orders"), ("new", "daily")]))

    assert (listings(proxy), report.failures) == (1, [])
    assert sorted(table_writes(proxy).values()) == [1, 1, 1, 1]
    assert om.links("sales.new", "sales.daily") == [("email", "email")]


def test_edges_made_with_their_tables_can_be_pruned_even_in_a_circle(lake, jobs, run, om):
    for name in ("raw", "orders", "daily"):
        lake.create(f"sales.{name}")
    circle = [("raw", "orders"), ("orders", "daily"), ("daily", "raw")]
    assert run(jobs(edges=circle))[2].failures == []
    assert all(om.edge(f"sales.{one}", f"sales.{other}") for one, other in circle)
    run([jobs(edges=circle[:1])[-1].model_copy(update={"prune": True})])

    assert [bool(om.edge(f"sales.{one}", f"sales.{other}")) for one, other in circle] == [True, False, False]


def test_a_persons_edit_between_plan_and_write_stays(lake, jobs, run, om, proxy, person):
    lake.create("sales.raw")
    run(jobs()[:1])
    mine = [{"id": person.id, "type": "user"}]
    proxy.on("PATCH", "/tables/", lambda _: om.edit("sales.raw", description="Mine", owners=mine))
    run(jobs()[:-1])

    table = om.table("sales.raw")
    assert (table["description"], [it["id"] for it in table["owners"]]) == ("Mine", [person.id])
    assert len(om.tags("sales.raw")) == 3


def test_a_table_that_another_run_creates_first_still_gets_every_edit(lake, jobs, run, om, proxy, unique):
    lake.create("sales.raw")

    def overtake(_):
        with runner("unused") as other:
            other.run(jobs()[:1])

    proxy.on("POST", "/databaseSchemas", overtake)
    _, _, report = run(jobs()[:-1])

    assert report.failures == []
    assert om.tags("sales.raw") == ["Tier.Tier2", f"{unique}.Hidden", f"{unique}.Lake"]
    schema = om.admin.ok("GET", f"/databaseSchemas/name/{unique}.default.sales?fields=tags")
    assert [it["tagFQN"] for it in schema["tags"]] == [f"{unique}.Hidden"]


def test_a_table_that_is_refused_costs_only_itself_and_its_edges(lake, jobs, run, om, proxy):
    for name in ("raw", "orders", "daily"):
        lake.create(f"sales.{name}")
    refusal = Reply.of(400, {"message": "no"})
    proxy.on("POST", "/tables", lambda it: json.loads(it.body)["name"] == "raw" and refusal, times=-1)
    _, _, report = run(jobs())

    raw, orders = om.fqn("sales.raw"), om.fqn("sales.orders")
    assert sorted(it.entity for it in report.failures) == [raw, f"{raw} -> {orders}"]
    assert om.links("sales.orders", "sales.daily") == [("email", "email")]


@pytest.mark.parametrize("seed", range(4))
def test_jobs_together_leave_what_they_leave_one_by_one(seed, lake, jobs, run, admin, unique):
    """Over a history of new, renamed, changed and dropped tables, with the later jobs in any order."""
    rng = random.Random(seed)
    together, apart = f"{unique}a", f"{unique}b"
    for name in ("raw", "orders", "daily", "spare"):
        lake.create(f"sales.{name}")

    def specs(service, order, edges):
        ingest, *others = jobs(service, edges)
        others.append(PropagateSpec(claimant="carry", select=Selector(service=service, table="raw"), tags=PII))
        return [ingest, *(others[index] for index in order)]

    def content(service):
        om = Catalog(admin, service)
        keys = [f"sales.{name}" for name in om.names()]
        tables, edges = list(map(om.table, keys)), []
        curation = [
            (sorted(tags_of(it)), sorted(tags_of(it["columns"][1])), len(it["owners"]), it["extension"].get("days"))
            for it in tables
        ]
        live = {it["id"]: it["name"] for it in tables}
        for table in tables:
            graph = admin.ok("GET", f"/lineage/table/{table['id']}?upstreamDepth=0&downstreamDepth=1")
            shown = (it for it in graph.get("downstreamEdges", ()) if it["toEntity"] in live)
            edges += sorted((live[it["toEntity"]], it["lineageDetails"].get("columnsLineage")) for it in shown)
        return json.dumps([keys, curation, edges]).replace(service, "service")

    for turn in range(3):
        names = sorted(key.removeprefix("sales.") for key in lake.tables)
        order, edges = rng.sample(range(6), 6), [tuple(rng.sample(names, 2)) for _ in range(2)]
        planned, approved, _ = run(specs(together, order, edges), dry_run=True)
        lines, _, report = run(specs(together, order, edges), approved_plan=approved)
        for spec in specs(apart, order, edges):
            assert run([spec])[2].failures == []

        assert (lines, report.failures) == (planned, [])
        assert content(together) == content(apart)
        renamed, changed = rng.sample([it for it in names if it != "raw"], 2)
        lake.rename(f"sales.{renamed}", f"sales.{renamed}{turn}")
        lake.alter(f"sales.{changed}", [*plain(), field(3 + turn, f"extra{turn}")])
        lake.create(f"sales.new{turn}")


@pytest.mark.parametrize("seed", range(1))
def test_pruning_jobs_together_leave_what_they_leave_one_by_one(seed, lake, iceberg, run, admin, team, unique):
    """With ingestion at any place, selectors that move from run to run, and a service of topics."""
    rng = random.Random(seed)
    together, apart = f"{unique}a", f"{unique}b"
    for name in ("a1", "a2", "b1", "b2"):
        lake.create(f"sales.{name}")
    for service in (together, apart):
        admin.ok("PUT", "/services/messagingServices", {"name": f"{service}_k", "serviceType": "Kafka"})
        admin.ok("PUT", "/topics", {"name": "a1", "service": f"{service}_k", "partitions": 1})
        run([IngestSpec(claimant="ingest", source=replace(iceberg, service=service))])

    def specs(service, globs, order):
        select = (Selector(service=[service, f"{service}_k"], table=it) for it in globs)
        pruning = {"prune": True, "allow_empty": True}
        hiding = {"teams": team, "search_access_control_is_on": True, **pruning}
        jobs = [
            IngestSpec(claimant="ingest", source=replace(iceberg, service=service), allow_mass_deletion=True),
            RestrictSpec(claimant="hide", select=next(select), tag=f"{service}.Hidden", **hiding),
            RestrictSpec(claimant="hide too", select=next(select), tag=f"{service}.Hidden", **hiding),
            TagSpec(claimant="pii", select=replace(next(select), column="email"), tags=PII, **pruning),
            TagSpec(claimant="pii too", select=replace(next(select), column="*"), tags=PII, **pruning),
            CurateSpec(claimant="gold", select=next(select), tier="Tier1", owners=team, **pruning),
            CurateSpec(claimant="iron", select=next(select), tier="Tier3", properties={"days": 3}, **pruning),
        ]
        return [jobs[index] for index in order]

    def content(service):
        om = Catalog(admin, service)
        topic = admin.ok("GET", f"/topics/name/{service}_k.a1?fields=tags,owners,extension")
        curation = [
            (
                (it["name"], len(it["owners"]), it.get("extension", {}).get("days")),
                [sorted(tags_of(part)) for part in (it, *it.get("columns", ()))],
            )
            for it in (topic, *(om.table(f"sales.{name}") for name in om.names()))
        ]
        return json.dumps(curation).replace(service, "service")

    for turn in range(3):
        turn_of = partial(specs, globs=rng.choices(["*", "a*", "b*", "?1*"], k=6), order=rng.sample(range(7), 7))
        planned, approved, _ = run(turn_of(together), dry_run=True)
        lines, _, report = run(turn_of(together), approved_plan=approved)
        for spec in turn_of(apart):
            assert run([spec])[2].failures == []

        assert (lines, report.failures) == (planned, [])
        assert content(together) == content(apart)
        renamed, changed, dropped = rng.sample(sorted(lake.tables), 3)
        lake.rename(renamed, f"sales.{rng.choice('ab')}1r{turn}")
        lake.alter(changed, [*plain(), field(3 + turn, f"extra{turn}")])
        lake.drop(dropped)
        lake.create(f"sales.{rng.choice('ab')}2n{turn}")
