"""A dry run of several tasks: each plans against what those before it would have written."""

import base64
import random
import zlib
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, Asset, Param, chain

from airflow_provider_omgov import Edge, QualityTest, Selector
from airflow_provider_omgov.addons.alerts.failures import place_of
from airflow_provider_omgov.callbacks import report_run
from airflow_provider_omgov.openmetadata import drafts, entities
from airflow_provider_omgov.operators import (
    BulkTagOperator,
    CurateOperator,
    EmitLineageOperator,
    GovernanceGateOperator,
    ImportGlossaryOperator,
    IngestTablesOperator,
    ProfileTablesOperator,
    PropagateTagsOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.support.dag_run import example, green, plans, run_dag
from tests.support.lake import sqlite_properties
from tests.support.payloads import add
from tests.support.proxy import Reply
from tests.support.scripted_lake import field
from tests.support.tasks import connect, counts

PII = "PII.Sensitive"


@pytest.fixture
def govern(lake, bucket, team, unique, om, monkeypatch):
    """Runs the example `govern_lakehouse` on a small lake and bucket."""
    lake.create("transit.trips", [field(1, "riders", "long")])
    lake.create("sales.orders")
    (bucket / "trips.csv").write_text("역명,승차\n시청,1520\n서울역,3480\n")
    connect(monkeypatch, "lakekeeper", conn_type="omgov_iceberg", extra=sqlite_properties(lake.folder))
    conf = {
        "lake_service": unique,
        "files_service": f"{unique}_files",
        "files_uri": bucket.as_uri(),
        "tag": f"{unique}.Hidden",
        "teams": [team],
        "search_access_control_is_on": True,
        "edge_from": f'{unique}_files.default.bucket."trips.csv"',
        "edge_to": om.fqn("transit.trips"),
    }
    return lambda **more: run_dag(example("govern_lakehouse"), **conf | more)


@pytest.fixture
def dag(unique):
    with DAG(unique, params={"dry_run": Param(False)}, default_args={"dry_run": "{{ params.dry_run }}"}) as dag:
        yield dag


def foretold(run, proxy):
    """Run dry and then for real, check that both have the same plans, and give those."""
    proxy.reset()
    dry = plans(run(dry_run=True))
    assert proxy.all_writes == []
    assert dry == plans(run())
    return dry


def test_a_first_dry_run_shows_the_six_plans_of_the_real_run(govern, proxy, om, unique):
    dry = foretold(govern, proxy)
    assert [bool(plan) for plan in dry.values()] == [True] * 6
    assert f"created   {om.fqn('transit.trips')}: 1 columns; {unique}.Hidden" in dry["ingest_lake"]
    assert any(line.endswith("transit.trips: 승차 -> riders") for line in dry["lineage"])


def test_a_later_dry_run_follows_renames_drops_and_new_columns(govern, lake, proxy, om):
    lake.create("sales.gone")
    green(govern())
    om.tag("sales.orders", PII, "email")
    lake.drop("sales.gone")
    lake.rename("sales.orders", "sales.sold")
    lake.alter("transit.trips", [field(1, "riders", "long"), field(2, "boarded", "long")])
    dry = foretold(lambda **conf: govern(edge_columns={"boarded": ["승차"]}, **conf), proxy)
    assert any(f"deleted   sample and failed rows of {om.fqn('sales.sold')}" in line for line in dry["sample_lake"])


@pytest.mark.parametrize(
    ("typo", "task", "hint"),
    [
        (lambda om: {"edge_to": om.fqn("transit.trps")}, "lineage", "did you mean"),
        (lambda om: {"edge_columns": {"ridrs": ["승차"]}}, "lineage", '"riders"'),
        (lambda om: {"teams": ["no_such_team"]}, "restrict", "no_such_team"),
    ],
)
def test_a_mistyped_name_fails_a_first_dry_run_at_once(govern, om, proxy, typo, task, hint):
    outcomes = govern(dry_run=True, **typo(om))
    assert [task_id for task_id, it in outcomes.items() if it.error] == [task]
    assert hint in str(outcomes[task].error)
    assert (outcomes[task].is_retried, outcomes[task].report["dry_run"], proxy.all_writes) == (False, True, [])


def test_only_may_match_one_source_but_not_neither(govern):
    green(govern())
    green(govern(only=["sales.*"]))
    lineage = govern(only=["slaes.*"])["lineage"]
    assert ("matches only" in str(lineage.error), lineage.is_retried) == (True, False)


def test_a_table_that_the_dry_run_would_restore_is_found(govern, lake):
    green(govern())
    dropped = lake.drop("sales.orders")
    green(govern())
    lake.put_back("sales.orders", dropped)
    assert sum(green(govern(dry_run=True))["sample_lake"].report["counts"].values()) == 2


def test_a_name_that_the_dry_run_would_drop_is_not_found(govern, lake):
    green(govern())
    lake.drop("transit.trips")
    assert "has no table" in str(govern(dry_run=True)["lineage"].error)


def test_every_kind_of_task_plans_against_those_before_it(dag, files, bucket, team, om, proxy, unique, tmp_path):
    (bucket / "a.csv").write_text("id,nick\n1,x\n2,y\n")
    (bucket / "b.csv").write_text("id,alias\n1,x\n2,y\n")
    (terms := tmp_path / "terms.csv").write_text("name,description\nHandle,What they go by\n")
    everything, a, b = Selector(service=unique), om.fqn("bucket.a.csv"), om.fqn("bucket.b.csv")
    nick = Selector(service=unique, column="nick")
    chain(
        IngestTablesOperator(task_id="ingest", source=files),
        ImportGlossaryOperator(task_id="terms", glossary=f"{unique}_terms", file=terms),
        [
            BulkTagOperator(task_id="tag", select=nick, tags=[PII, f"{unique}_terms.Handle"]),
            CurateOperator(task_id="curate", select=everything, owners=[team], tier="Tier2"),
        ],
        EmitLineageOperator(task_id="lineage", sql=None, edges=[Edge(a, b, {"alias": "nick"})]),
        PropagateTagsOperator(task_id="carry", select=Selector(service=unique, has_tag="Tier.Tier2"), tags=[PII]),
        SampleDataOperator(task_id="sample", source=files),
        ProfileTablesOperator(task_id="profile", source=files),
        QualityTestsOperator(task_id="test", source=files, tests=[QualityTest("*", "columnValuesToBeUnique", "id")]),
        GovernanceGateOperator(task_id="gate", select=everything, tags=[PII], warn_only=True),
    )
    dry = foretold(lambda **conf: run_dag(dag, **conf), proxy)
    assert f"skipped   {b}: it carries {PII} on alias" in dry["gate"]


def test_a_planned_table_inherits_its_schemas_owner(dag, lake, iceberg, schema, admin, person, proxy, unique):
    admin.ok("PATCH", f"/databaseSchemas/{schema['id']}", [add("/owners", [{"id": person.id, "type": "user"}])])
    lake.create("sales.orders")
    IngestTablesOperator(task_id="ingest", source=iceberg) >> GovernanceGateOperator(
        task_id="gate", select=Selector(service=unique)
    )
    foretold(lambda **conf: run_dag(dag, **conf), proxy)


def test_a_planned_table_has_no_tests_though_the_server_does_not_know_it(dag, lake, iceberg, proxy, unique):
    lake.create("sales.orders")
    proxy.on("GET", "/testCases", Reply.of(404, {"message": "table instance not found"}), times=-1)
    gate = GovernanceGateOperator(task_id="gate", select=Selector(service=unique), require_owner=False)
    IngestTablesOperator(task_id="ingest", source=iceberg) >> gate
    assert counts(green(run_dag(dag, dry_run=True))["gate"].report) == {"unchanged": 1}


def test_a_real_task_never_counts_on_a_dry_one(dag, lake, iceberg, proxy):
    lake.create("sales.orders")
    IngestTablesOperator(task_id="ingest", source=iceberg, dry_run=True) >> SampleDataOperator(
        task_id="sample", source=iceberg
    )
    assert "not in OpenMetadata" in str(run_dag(dag)["sample"].error)


def test_what_is_passed_on_holds_no_cell_and_goes_only_where_it_is_of_use(govern):
    outcomes = green(govern(dry_run=True))
    passed = {task: it.xcoms["plan_drafts"]["drafts"] for task, it in outcomes.items() if "plan_drafts" in it.xcoms}
    assert passed.keys() == {"restrict", "ingest_lake", "ingest_files", "lineage"}
    text = zlib.decompress(base64.b64decode(passed["ingest_files"])).decode("unicode_escape")
    assert [word in text for word in ("역명", "시청", "서울역")] == [True, False, False]


def test_a_plan_past_the_limit_fails_only_the_task_that_needs_it(dag, lake, iceberg, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_PACKED_BYTES", 0)
    lake.create("sales.orders")
    IngestTablesOperator(task_id="ingest", source=iceberg) >> SampleDataOperator(task_id="sample", source=iceberg)
    ingest, sample = run_dag(dag, dry_run=True).values()
    assert (ingest.error, sample.is_retried) == (None, False)
    assert 'The plan of the task "ingest" is over' in str(sample.error)


def test_a_dry_approval_asks_nobody_and_still_checks_its_plan(put_table, proxy, unique):
    put_table()
    outcomes = green(run_dag(example("approve_tags"), service=unique, dry_run=True))
    assert (counts(outcomes["apply"].report), outcomes["apply"].report["dry_run"]) == ({"updated": 1}, True)
    assert proxy.all_writes == []
    assert outcomes["approve"].xcoms["approved_plan"] == outcomes["plan"].xcoms["plan_fingerprint"]


def planned_and_applied(name, operator, **arguments):
    """The two tasks around an approval."""
    approved = f"{{{{ ti.xcom_pull(task_ids='plan_{name}', key='plan_fingerprint') }}}}"
    return (
        operator(task_id=f"plan_{name}", dry_run=True, ownership_mark=name, **arguments),
        operator(task_id=f"apply_{name}", approved_plan=approved, ownership_mark=name, **arguments),
    )


def test_several_plans_can_share_one_approval(dag, lake, iceberg, om, proxy, unique):
    lake.create("sales.orders")
    ingest = planned_and_applied("ingest", IngestTablesOperator, source=iceberg)
    tag = planned_and_applied("tag", BulkTagOperator, select=Selector(service=unique, column="email"), tags=[PII])
    tier = planned_and_applied("tier", BulkTagOperator, select=Selector(service=unique), tags=["Tier.Tier3"])
    planning, applying = zip(ingest, tag, tier, strict=True)
    chain(*planning, *applying)
    foretold(lambda **conf: run_dag(dag, **conf), proxy)
    assert om.tags("sales.orders", "email") == [PII]


def test_a_plan_that_was_applied_no_longer_hides_the_catalog(dag, put_table, proxy, unique):
    put_table()
    everything = Selector(service=unique)
    chain(
        *planned_and_applied("first", BulkTagOperator, select=everything, tags=["Tier.Tier3"]),
        BulkTagOperator(task_id="raise", select=everything, tags=["Tier.Tier1"], replace=True),
        *planned_and_applied("second", BulkTagOperator, select=everything, tags=["Tier.Tier2"], replace=True),
    )
    foretold(lambda **conf: run_dag(dag, **conf), proxy)


def test_an_edge_is_passed_on_without_the_literals_of_its_sql(dag, put_table, om, unique):
    put_table("a")
    put_table("b")
    edge = Edge(om.fqn("sales.a"), om.fqn("sales.b"), sql="insert into b select * from a where pw = 'hunter2'")
    EmitLineageOperator(task_id="lineage", edges=[edge]) >> GovernanceGateOperator(
        task_id="gate", select=Selector(service=unique), warn_only=True
    )
    packed = green(run_dag(dag, dry_run=True))["lineage"].xcoms["plan_drafts"]["drafts"]
    text = zlib.decompress(base64.b64decode(packed)).decode()
    assert ("insert into b" in text.lower(), "hunter2" in text) == (True, False)


@pytest.mark.parametrize("dry_run", [True, False])
def test_only_a_real_run_starts_the_dags_that_wait_for_its_outlets(put_table, unique, dry_run):
    put_table()
    arguments = {"select": Selector(service=unique), "tags": [PII], "outlets": [Asset("tagged")]}
    task = BulkTagOperator(task_id="tag", dry_run=dry_run, **arguments)
    assert task.execute({})["dry_run"] is dry_run
    assert bool(task.outlets) is not dry_run


def test_callbacks_know_a_dry_run(dag, proxy):
    context = {"dag": dag, "run_id": "r", "reason": "success", "dag_run": SimpleNamespace(conf={"dry_run": True})}
    report_run(context)
    assert (place_of(context), proxy.requests) == (f"{dag.dag_id} (dry run)", [])


def some_table(rng):
    def labels():
        return [entities.Label.automated(tag) for tag in sorted(rng.sample(["A.a", "A.b", "B.c"], rng.randint(0, 2)))]

    def columns(depth):
        return [
            entities.Column(name=name, tags=labels(), children=(columns(depth - 1) or None) if depth else None)
            for name in rng.sample(["id", "tags", "order", "columns", "a.b", "이름"], rng.randint(0, 3))
        ]

    table = entities.Asset.new("table", "s", "d", "x", "t")
    table.id, table.tags, table.columns, table.description = "1", labels(), columns(2), rng.choice([None, "a", "b"])
    table.state.labels = {name: {"A.a": [""]} for name in rng.sample("xyz", rng.randint(0, 2))}
    return table


@pytest.mark.parametrize("seed", range(50))
def test_a_draft_turns_any_table_into_any_other(seed):
    def essence(table):
        parts = [(path, part.tag_names, part.description) for path, part in table.parts().items()]
        return parts, table.state.labels

    rng = random.Random(seed)
    before, after = some_table(rng), some_table(rng)
    (passed := drafts.Drafts()).add(drafts.pack([drafts.draft_of(after, before)]), "task")
    assert essence(
        drafts.drafted_asset("table", before.fqn, before, passed.differences("table", before.fqn))
    ) == essence(after)
