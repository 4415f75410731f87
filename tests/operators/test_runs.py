"""What OpenMetadata shows of the tasks' own runs."""

import json
import logging
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.engine.run_history import FAILURES_SHOWN
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.support.lake import register
from tests.support.measuring import csv_table
from tests.support.payloads import add
from tests.support.proxy import HANG_UP, Reply, lose_reply
from tests.support.runs import AGENTS, agents_of
from tests.support.tasks import connect, counts, fails, run

NO = Reply.of(500, {"message": "no"})
NOT_EMPTY = QualityTest(table="*", test="tableRowCountToBeBetween", parameters={"minValue": 1})


@pytest.fixture
def agents(admin, unique):
    return lambda: agents_of(admin, unique)


@pytest.fixture
def states(agents):
    return lambda: [it["pipelineState"] for agent in agents() for it in agent["runs"]]


@pytest.fixture
def last(agents):
    return lambda: agents()[-1]["runs"][-1]["status"][0]


@pytest.fixture
def ingested(lake, ingest, proxy):
    lake.create("sales.a")
    ingest()
    proxy.reset()


@dataclass
class Instance:
    """The part of Airflow's task instance that a task uses."""

    run_id: str
    running: tuple = ()
    dag_id: str = "dag"
    task_id: str = "task"
    map_index: int = -1

    def get_ti_count(self, dag_id, task_ids, run_ids, map_index, states):
        return len(set(run_ids) & set(self.running))

    def xcom_push(self, key, value):
        pass


def test_a_first_ingestion_is_running_once_it_has_made_its_service(lake, ingest, proxy, agents, states, unique):
    seen = []
    proxy.on("PUT", "/tables/bulk", lambda _: seen.extend(states()))
    lake.create("sales.a")
    ingest()
    [agent] = agents()
    [only] = agent["runs"]
    assert (seen, only["pipelineState"]) == (["running"], "success")
    assert only["timestamp"] == only["startDate"] <= only["endDate"]
    assert (agent["pipelineType"], agent["service"]["name"]) == ("metadata", unique)
    assert (agent["deployed"], agent["airflowConfig"].get("scheduleInterval")) == (False, None)
    assert agent["sourceConfig"]["config"]["markDeletedTables"] is False


def test_the_counts_are_the_reports(lake, ingest, last):
    for name in "abcd":
        lake.create(f"sales.{name}")
    ingest()
    lake.drop("sales.d")
    lake.create("sales.e")
    ingest(only=["sales.a"], tags=["Tier.Tier1"])
    assert (last()["records"], last()["updated_records"], last()["errors"]) == (1, 1, 0)
    assert counts(ingest()) == {"created": 1, "unchanged": 3, "deleted": 1}
    assert (last()["records"], last()["updated_records"], last()["errors"]) == (5, 0, 0)


@pytest.mark.parametrize(
    ("operator", "arguments", "shown_as"),
    [
        (IngestTablesOperator, {}, ("metadata", "DatabaseMetadata", "databaseService")),
        pytest.param(
            SampleDataOperator,
            {},
            ("autoClassification", "AutoClassification", "databaseService"),
            marks=pytest.mark.needs("autoClassification runs"),
        ),
        (ProfileTablesOperator, {}, ("profiler", "Profiler", "databaseService")),
        (QualityTestsOperator, {"tests": [NOT_EMPTY]}, ("TestSuite", "TestSuite", "testSuite")),
    ],
)
def test_each_task_has_its_kind_of_agent_made_once(operator, arguments, shown_as, bucket, files, proxy, agents):
    files = replace(files, service=f"{files.service}.서울")
    csv_table(bucket, files, "id,name\n1,a\n")
    proxy.reset()
    operator(task_id="z", source=files, dry_run=True, **arguments).execute({})
    assert proxy.all_writes == []
    run(operator, "z", source=files, **arguments)
    proxy.reset()
    run(operator, "z", source=files, **arguments)
    assert [write for write in proxy.writes if AGENTS in write[1] or "testSuites" in write[1]] == []
    agent = agents()[-1]
    assert (agent["pipelineType"], agent["sourceConfig"]["config"]["type"], agent["service"]["type"]) == shown_as
    assert [(it["pipelineState"], it["status"][0]["records"]) for it in agent["runs"]] == [("success", 1)] * 2


def test_a_second_run_adds_three_requests_and_writes_only_its_status(ingested, ingest, proxy):
    ingest()
    assert [path.rpartition("/")[2] for _, path in proxy.all_writes] == ["pipelineStatus"] * 2
    assert len([it for it in proxy.requests if AGENTS in it.path]) == 3


def test_bad_tables_make_a_partial_success_and_are_named(ingested, lake, iceberg, om, states, last):
    for index in range(FAILURES_SHOWN + 2):
        register(lake.folder, f"sales.bad{index}", lake.folder / "absent.json")
    failure = fails(IngestTablesOperator, source=iceberg)
    assert (last()["records"], last()["errors"], len(last()["failures"])) == (1, FAILURES_SHOWN + 2, FAILURES_SHOWN)
    assert last()["failures"][0] == {"name": om.fqn("sales.bad0"), "error": failure.report["failures"][0]["reason"]}
    fails(IngestTablesOperator, source=iceberg, only=["sales.bad*"])
    assert states() == ["success", "partialSuccess", "failed"]


def test_a_task_that_cannot_plan_has_failed(ingested, iceberg, states, last):
    fails(IngestTablesOperator, source=replace(iceberg, conn_id="nope"))
    assert states() == ["success", "failed"]
    assert 'no connection "nope"' in last()["failures"][0]["error"]


def test_a_name_that_the_server_cannot_store_does_not_lose_the_run(ingested, iceberg, states):
    test = replace(NOT_EMPTY, table="a\x00b")
    fails(QualityTestsOperator, "z", source=iceberg, tests=[test])
    assert states() == ["success", "failed"]


def test_a_failure_before_the_service_exists_makes_nothing(iceberg, proxy):
    failure = fails(IngestTablesOperator, source=replace(iceberg, conn_id="nope"))
    assert (counts(failure.report), proxy.all_writes) == ({"failed": 1}, [])


def test_a_failure_after_the_service_was_made_is_shown(lake, iceberg, proxy, states):
    lake.create("sales.a")
    proxy.on("PUT", "/tables/bulk", NO)
    fails(IngestTablesOperator, source=iceberg)
    assert states() == ["failed"]


def test_a_wrong_argument_shows_as_a_failed_run(ingested, iceberg, states, last):
    fails(IngestTablesOperator, source=iceberg, force="maybe")
    assert (states(), last()["failures"][0]["error"][:10]) == (["success", "failed"], "force must")


def test_an_unexpected_errors_words_are_left_out(ingested, ingest, monkeypatch, states, last):
    monkeypatch.setattr("airflow_provider_omgov.jobs.ingest.planner.Ingestion.plan", lambda *_: int("010-1234-5678"))
    with pytest.raises(ValueError, match="010-1234"):
        ingest()
    assert states()[-1] == "failed"
    assert ("ValueError" in str(last()), "010-1234" in str(last())) == (True, False)


def test_what_a_test_measured_is_left_out(bucket, files, states, last):
    csv_table(bucket, files, "id,pay\n1,987654321\n")
    low = QualityTest(table="*", column="pay", test="columnValueMaxToBeBetween", parameters={"maxValueForMaxInCol": 5})
    tests = [NOT_EMPTY, replace(low, name="gate"), replace(low, name="hint", warn=True)]
    assert "987654321" in fails(QualityTestsOperator, "z", source=files, tests=tests).message
    assert (states()[-1], last()["records"], last()["errors"], last()["warnings"]) == ("partialSuccess", 2, 1, 1)
    assert last()["failures"][0]["name"].endswith(".pay.gate")
    assert "987654321" not in str(last())


def test_a_failed_shard_is_not_hidden_by_a_later_one(lake, iceberg, ingest, agents):
    for index in range(8):
        lake.create(f"sales.t{index}")
    ingest(shard=(1, 2))
    fails(IngestTablesOperator, source=replace(iceberg, conn_id="nope"), shard=(1, 2))
    ingest(shard=(0, 2))
    first, second = agents()
    assert second["displayName"].endswith("shard 2 of 2)")
    assert [agent["runs"][-1]["pipelineState"] for agent in (first, second)] == ["success", "failed"]
    assert first["runs"][0]["status"][0]["records"] + second["runs"][0]["status"][0]["records"] == 8


@pytest.mark.parametrize("operator", [SampleDataOperator, QualityTestsOperator])
def test_tasks_that_make_an_agent_at_once_both_show(operator, bucket, files, proxy, agents):
    csv_table(bucket, files, "id,name\n1,a\n")
    both = threading.Barrier(2)
    proxy.on("POST", AGENTS, lambda _: both.wait(60), times=2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: run(operator, "z", source=files, allow_empty=True), range(2)))
    assert [it["pipelineState"] for it in agents()[-1]["runs"]] == ["success"] * 2


def test_a_persons_edits_of_the_agent_survive(ingested, ingest, admin, agents, unique):
    edits = [add("/displayName", f"Nightly {unique}"), add("/description", "Ask the platform team.")]
    edited = admin.ok("PATCH", f"{AGENTS}/{agents()[0]['id']}", edits)
    ingest()
    [agent] = agents()
    assert len(agent["runs"]) == 2
    assert all(agent[field] == edited[field] for field in ("displayName", "description", "version", "updatedAt"))


def test_a_soft_deleted_agent_stays_deleted_and_a_purged_one_returns(ingested, ingest, admin, agents, states):
    route = f"{AGENTS}/{agents()[0]['id']}"
    admin.ok("DELETE", route)
    assert ("soft-deleted" in ingest()["changes"][0]["detail"], agents()) == (True, [])
    admin.ok("DELETE", f"{route}?hardDelete=true")
    ingest()
    assert states() == ["success"]


def test_the_token_in_the_replies_goes_nowhere(lake, ingest, proxy, caplog):
    replies = []
    caplog.set_level(logging.DEBUG)
    proxy.on("*", AGENTS, lambda it: replies.append(it.forward()) or replies[-1], times=-1)
    lake.create("sales.a")
    reports = [ingest(), ingest()]
    servers = [
        it for reply in replies for name, it in json.loads(reply.body).items() if name.endswith("ServerConnection")
    ]
    tokens = [server["securityConfig"]["jwtToken"] for server in servers if server]
    assert tokens
    assert not any(token in f"{caplog.text} {reports} {[it.body for it in proxy.requests]}" for token in tokens)


@pytest.mark.parametrize("denied", ["Create", "EditIngestionPipelineStatus", "ViewAll"])
def test_a_user_who_may_not_record_runs_is_told_and_the_work_is_done(
    denied, lake, iceberg, ingest, admin, make_person, om, proxy, monkeypatch, caplog, unique
):
    rules = [
        {"name": "work", "effect": "allow", "operations": ["All"], "resources": ["All"]},
        {"name": "runs", "effect": "deny", "operations": [denied], "resources": ["ingestionPipeline"]},
    ]
    admin.ok("PUT", "/policies", {"name": unique, "rules": rules})
    user = make_person(roles=[admin.ok("PUT", "/roles", {"name": unique, "policies": [unique]})["id"]])
    connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=proxy.url, password=user.token)
    lake.create("sales.a")
    ingest()
    lake.create("sales.b")
    report = ingest()
    assert (counts(report), om.names()) == ({"created": 1, "unchanged": 1, "skipped": 1}, ["a", "b"])
    assert all(words in report["changes"][0]["detail"] for words in ("not shown", "403", "give that user a role"))
    assert any(it.levelname == "WARNING" and "not shown" in it.getMessage() for it in caplog.records)

    lake.create("sales.c")
    proxy.on("PUT", "/tables/bulk", NO)
    failure = fails(IngestTablesOperator, source=iceberg)
    assert (failure.message.startswith(om.fqn("sales.c")), "403" in failure.message) == (True, False)
    assert failure.retried


@pytest.mark.parametrize(("method", "trouble"), [("GET", NO), ("PUT", NO), ("PUT", lose_reply)])
def test_trouble_at_the_start_still_leaves_one_run(ingested, ingest, proxy, states, method, trouble):
    proxy.on(method, AGENTS, trouble)
    assert (counts(ingest()), states()) == ({"unchanged": 1}, ["success"] * 2)


def test_a_time_out_is_a_failure(ingested, ingest, monkeypatch, states, last):
    class TimeOut(BaseException):
        pass

    def plan(*_):
        raise TimeOut

    monkeypatch.setattr("airflow_provider_omgov.jobs.ingest.planner.Ingestion.plan", plan)
    with pytest.raises(TimeOut):
        ingest()
    assert (states()[-1], "timed out" in last()["failures"][0]["error"]) == ("failed", True)


def test_sigterm_in_the_middle_of_a_request_is_shown_at_once(ingested, iceberg, proxy, states):
    task, seen, handled = IngestTablesOperator(task_id="task", source=iceberg), [], threading.Event()

    def on_term(*_):  # as Airflow's handler does
        task.on_kill()
        seen.extend(states())
        handled.set()

    main = threading.main_thread().ident
    proxy.on("GET", "/tables", lambda _: signal.pthread_kill(main, signal.SIGTERM) or handled.wait(60))
    before = signal.signal(signal.SIGTERM, on_term)
    try:
        task.execute({})
    finally:
        signal.signal(signal.SIGTERM, before)
    assert seen == ["success", "failed"]
    task.on_kill()
    assert states() == ["success", "success"]  # it was left the time to finish


@pytest.mark.parametrize(
    ("later", "state"),
    [(Instance("a", running=("a",)), "failed"), (Instance("b"), "failed"), (Instance("b", running=("a",)), "running")],
    ids=["its retry", "the next run", "a run beside it"],
)
@pytest.mark.needs("a run's metadata")
def test_a_run_that_never_ended_is_closed_unless_airflow_still_runs_it(ingested, iceberg, proxy, states, later, state):
    proxy.on("PUT", "/pipelineStatus", lambda it: None if b'"running"' in it.body else HANG_UP, times=-1)
    IngestTablesOperator(task_id="task", source=iceberg).execute({"ti": Instance("a")})
    proxy.reset()
    IngestTablesOperator(task_id="task", source=iceberg).execute({"ti": later})
    assert states() == ["success", state, "success"]
