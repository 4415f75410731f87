"""Pruning, and the DAG's own pipeline."""

from datetime import datetime, timezone
from types import SimpleNamespace

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.callbacks import report_run
from airflow_provider_omgov.operators import EmitLineageOperator
from airflow_provider_omgov.spec.jobs import LineageSpec, PropagateSpec, TagSpec
from tests.support.payloads import add, now
from tests.support.proxy import Reply
from tests.support.runner import runner
from tests.support.tasks import counts, fails, run

C = "sales.c"


@pytest.fixture
def edge(put_table, om):
    for name in "abcde":
        put_table(name)
    return lambda source, target="c", **more: Edge(om.fqn(f"sales.{source}"), om.fqn(f"sales.{target}"), **more)


@pytest.fixture
def emit(unique):
    def emit(*edges, task="one", runner=run, **arguments):
        return runner(EmitLineageOperator, edges=list(edges), ownership_mark=f"{unique}.{task}", **arguments)

    return emit


@pytest.fixture
def sources(om):
    return lambda: "".join(name for name in "abde" if om.edge(f"sales.{name}", C))


def test_only_what_this_task_no_longer_declares_goes(edge, emit, sources, om, proxy):
    om.draw("sales.d", C)
    emit(edge("e"), task="other")
    emit(edge("a"), edge("b", columns={"id": "id"}, sql="select a"), edge("d"), edge("a", "b"))
    emit(edge("a"))
    emit(edge("a"), prune=True, only="a")
    assert sources() == "abde"
    planned = emit(edge("a"), prune=True, dry_run=True)
    assert emit(edge("a"), prune=True) == planned
    assert (counts(planned), sources(), om.edge("sales.a", "sales.b")) == (
        {"deleted": 2, "updated": 1, "unchanged": 1},
        "ade",
        None,
    )
    assert "pipeline" not in om.edge("sales.d", C)
    proxy.reset()
    emit(edge("a"), prune=True)
    assert proxy.writes == []


def test_a_link_goes_and_a_persons_link_stays(edge, emit, om):
    om.draw("sales.a", C, [("id", "id")])
    emit(edge("a", columns={"id": ["id", "email"], "email": "email"}))
    emit(edge("a", columns={"email": "email"}), prune=True)
    assert om.links("sales.a", C) == [("email", "email"), ("id", "id")]


@pytest.mark.parametrize("addition", [add("/description", "By hand"), add("/sqlQuery", "theirs"), "link"], ids=str)
def test_our_edge_stays_for_what_a_person_added_to_it(edge, emit, om, admin, addition):
    emit(edge("a", columns={"id": "id"}))
    link = {"fromColumns": [f"{om.fqn('sales.a')}.email"], "toColumn": f"{om.fqn(C)}.email"}
    path = f"/lineage/table/{om.table('sales.a')['id']}/table/{om.table(C)['id']}"
    admin.ok("PATCH", path, [add("/columnsLineage/-", link) if addition == "link" else addition])
    emit(prune=True, allow_empty=True)
    assert om.links("sales.a", C) == [("email", "email")] * (addition == "link")


def test_a_shared_edge_goes_with_its_last_claim(edge, emit, sources, om):
    emit(edge("a", columns={"id": "id", "email": "email"}, sql="select a"))
    emit(edge("a", columns={"id": "id"}), task="two")
    emit(prune=True, allow_empty=True)
    assert om.links("sales.a", C) == [("id", "id")]
    emit(prune=True, allow_empty=True, task="two")
    assert sources() == ""


@pytest.mark.parametrize(
    "wrong", [{"file": "/no/such.yaml"}, {"sql": "insert into", "service": "s"}, {"events": [{}]}, "edge"], ids=str
)
def test_nothing_goes_while_any_input_is_wrong(edge, emit, sources, wrong):
    emit(edge("a"), edge("b"))
    more, arguments = ([edge("typo")], {}) if wrong == "edge" else ([], wrong)
    emit(edge("a"), *more, prune=True, runner=fails, **arguments)
    assert sources() == "ab"


@pytest.mark.parametrize("method", ["DELETE", "PATCH"])
def test_an_interrupted_pruning_is_finished_by_the_next(edge, emit, sources, om, proxy, method):
    emit(edge("a"), edge("b"))
    proxy.on(method, "", Reply.of(500, {"message": "no"}))
    emit(edge("a"), prune=True, runner=fails)
    emit(edge("a"), prune=True)
    assert (sources(), om.table("sales.b")["id"] in om.table(C)["extension"]["omgov"]) == ("a", False)


def test_claims_follow_renamed_tables(lake, ingest, emit, om):
    lake.create("sales.a")
    lake.create("sales.b")
    ingest()
    emit(Edge(om.fqn("sales.a"), om.fqn("sales.b"), columns={"id": "id"}))
    for old, new in (("sales.a", "sales.x"), ("sales.b", "sales.y")):
        lake.rename(old, new)
        ingest()
    assert om.edge("sales.x", "sales.y")
    emit(prune=True, allow_empty=True)
    assert om.edge("sales.x", "sales.y") is None


class TestLaterJobsOfTheRun:
    @pytest.fixture
    def together(self, unique):
        """Runs jobs as one, and checks that a dry run of them says the same."""

        def together(*specs):
            reports = []
            for is_dry in (True, False):
                with runner(f"{unique}_dags", dry_run=is_dry) as it:
                    reports.append(sorted(map(str, it.run(specs))))
                    assert not it.report.failures
            assert reports[0] == reports[1]

        return together

    def test_a_tag_follows_no_edge_or_link_that_the_run_removes(self, edge, together, om, unique):
        def tagged(table):
            return {it["name"] for it in om.table(table)["columns"] if it.get("tags")}

        emails = Selector(service=unique, table="a", column="email")
        together(
            LineageSpec(
                claimant="draw", edges=[edge("a", "b", columns={"id": "email"}), edge("a", columns={"id": "email"})]
            )
        )
        together(
            LineageSpec(claimant="draw", edges=[edge("a", columns={"email": "email"})], prune=True),
            TagSpec(claimant="tag", select=emails, tags=["PII.Sensitive"]),
            PropagateSpec(claimant="carry", select=emails, tags=["PII.Sensitive"]),
        )
        assert (om.edge("sales.a", "sales.b"), tagged("sales.b"), tagged(C)) == (None, set(), {"email"})
        assert om.links("sales.a", C) == [("email", "email")]
        assert om.table("sales.a")["id"] not in om.table("sales.b").get("extension", {}).get("omgov", "")

    def test_masking_still_sees_an_edge_that_is_yet_to_be_removed(self, edge, together, om, unique):
        together(LineageSpec(claimant="one", edges=[edge("a")]))
        with runner(f"{unique}_dags") as it:
            it.catalog.hold(it.plan([LineageSpec(claimant="one", prune=True, allow_empty=True)]))
            table, around = it.catalog.assets.find("table", om.fqn(C)), it.catalog.lineage.around
            assert (len(around(table)), len(around(table, deleted_too=True))) == (0, 1)

    def test_a_shared_edge_goes_when_both_jobs_drop_it(self, edge, together, sources):
        for claimant in ("one", "two"):
            together(LineageSpec(claimant=claimant, edges=[edge("a")]))
        together(*(LineageSpec(claimant=it, prune=True, allow_empty=True) for it in ("one", "two")))
        assert sources() == ""

    def test_an_edge_passes_from_one_job_to_the_next(self, edge, together, om):
        linked = edge("a", columns={"id": "id"})
        together(LineageSpec(claimant="one", edges=[linked]))
        together(LineageSpec(claimant="one", prune=True, allow_empty=True), LineageSpec(claimant="two", edges=[linked]))
        assert om.links("sales.a", C) == [("id", "id")]


class TestPipeline:
    @pytest.fixture
    def dag(self, edge, unique):
        def make(*before):
            with DAG(unique, description="Loads c") as dag:
                lineage = EmitLineageOperator(task_id="lineage", edges=[edge("a")])
                [EmptyOperator(task_id=name) for name in before] >> lineage
            return dag

        return make

    @pytest.fixture
    def pipeline(self, admin, unique):
        return lambda: admin.ok("GET", f"/pipelines/name/airflow.{unique}?fields=tasks")

    def test_the_dag_appears_with_its_tasks_and_edges_name_it(self, dag, pipeline, om, unique, monkeypatch, proxy):
        monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://airflow.example.com/")
        dag("group.load").get_task("lineage").execute({})
        stored = pipeline()
        assert (stored["sourceUrl"], stored["description"]) == (f"https://airflow.example.com/dags/{unique}", "Loads c")
        assert {it["name"]: it["downstreamTasks"] for it in stored["tasks"]} == {
            "group.load": ["lineage"],
            "lineage": [],
        }
        assert om.edge("sales.a", C)["pipeline"]["id"] == stored["id"]
        proxy.reset()
        dag("group.load").get_task("lineage").execute({})
        assert proxy.writes == []

    def test_a_change_of_order_alone_is_stored(self, dag, pipeline, proxy):
        dag("a", "b").get_task("lineage").execute({})
        changed = dag("a", "b")
        changed.get_task("a").set_downstream(changed.get_task("b"))
        changed.get_task("lineage").execute({})
        assert {it["name"]: it["downstreamTasks"] for it in pipeline()["tasks"]}["a"] == ["b", "lineage"]
        proxy.reset()
        changed.get_task("lineage").execute({})
        assert proxy.writes == []

    def test_a_task_that_left_the_dag_stays_only_if_a_person_described_it(self, dag, pipeline, admin):
        dag("plain", "described").get_task("lineage").execute({})
        index = [it["name"] for it in pipeline()["tasks"]].index("described")
        admin.ok("PATCH", f"/pipelines/{pipeline()['id']}", [add(f"/tasks/{index}/description", "Mine")])
        dag("new").get_task("lineage").execute({})
        assert {it["name"]: it.get("description") for it in pipeline()["tasks"]} == {
            "described": "Mine",
            "lineage": None,
            "new": None,
        }

    @pytest.mark.needs("owners of a pipeline's tasks")
    def test_a_task_that_left_the_dag_stays_if_it_has_an_owner(self, dag, pipeline, admin, person):
        dag("owned").get_task("lineage").execute({})
        index = [it["name"] for it in pipeline()["tasks"]].index("owned")
        owners = add(f"/tasks/{index}/owners", [{"id": person.id, "type": "user"}])
        admin.ok("PATCH", f"/pipelines/{pipeline()['id']}", [owners])
        dag().get_task("lineage").execute({})
        assert {it["name"] for it in pipeline()["tasks"]} == {"owned", "lineage"}

    def test_the_callback_reports_a_run_and_its_second_ending_replaces_the_first(self, dag, admin, unique):
        for reason, state in (("task_failure", "failed"), ("success", "success")):
            states = {"r1": {"load_0": "success", "load_1": state, "lineage": "skipped"}}
            task_instance = SimpleNamespace(get_task_states=lambda states=states, **_: states)
            dag_run = SimpleNamespace(start_date=datetime(2025, 1, 1, tzinfo=timezone.utc))
            report_run({"dag": dag("load"), "run_id": "r1", "reason": reason, "ti": task_instance, "dag_run": dag_run})
            [status] = admin.ok("GET", f"/pipelines/airflow.{unique}/status?startTs=0&endTs={now()}")["data"]
            outcome = "Successful" if state == "success" else "Failed"
            tasks = {it["name"]: it["executionStatus"] for it in status["taskStatus"]}
            assert (status["executionStatus"], tasks) == (outcome, {"load": outcome, "lineage": "Skipped"})


@pytest.mark.parametrize("edit", ["function", "redrawn"])
def test_our_link_is_a_persons_once_they_have_worked_on_it(edge, emit, om, admin, edit):
    emit(edge("a", columns={"id": "id"}))
    path = f"/lineage/table/{om.table('sales.a')['id']}/table/{om.table(C)['id']}"
    if edit == "function":
        admin.ok("PATCH", path, [add("/columnsLineage/0/function", "md5")])
    else:
        om.draw("sales.a", C, [("id", "id")])
    emit(prune=True, allow_empty=True)
    assert om.links("sales.a", C) == [("id", "id")]


def test_sql_that_two_tasks_declare_stays_for_the_second(edge, emit, om):
    for task in ("one", "two"):
        emit(edge("a", sql="select a"), task=task)
    emit(prune=True, allow_empty=True)
    assert om.edge("sales.a", C)["sqlQuery"] == "select a"


def test_an_empty_file_prunes_nothing(edge, emit, sources, tmp_path):
    emit(edge("a"), edge("b"))
    (tmp_path / "events").touch()
    emit(edge("a"), events=tmp_path / "events", prune=True)
    assert sources() == "ab"
