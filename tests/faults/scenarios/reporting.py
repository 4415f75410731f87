import threading

from airflow_provider_omgov.operators import ConsumeReportsOperator, OwnerReportOperator
from tests.addons.kafka_reports.support import KEY
from tests.faults.stage import SERVICE, scenario, task
from tests.support.memory_topic import MemoryTopic
from tests.support.payloads import now
from tests.support.tasks import connect


@scenario(OwnerReportOperator)
def kpis(stage):
    stage.tables("orders")
    stage.run(stage.restriction(), task(OwnerReportOperator, folder=stage.folder / "reports", targets={"owner": 80}))
    report = task(OwnerReportOperator, folder=stage.folder / "reports", targets={"owner": 90, "description": 70})
    edits = [stage.person.sets("/kpi", f"omgov-{it}-coverage", "displayName") for it in ("owner", "description")]
    return [report], [*edits, stage.person.describes("sales.orders")]


@scenario(ConsumeReportsOperator)
def reports_from_kafka(stage):
    return _reports(stage, threading.Lock())


@scenario(ConsumeReportsOperator)
def reports_after_a_lost_lock(stage):
    """Kafka has taken a run for dead, and lets the next one in beside it."""
    return _reports(stage, None)


def _reports(stage, lock):
    om, person, start = stage.om, stage.person, now() - 600_000
    records, lines = [], {line.conn_id: line for line in stage.lines}

    def report(kind, **content):
        records.append({"kind": kind, "at": start + len(records), **content})

    def table(name, **types):
        columns = [{"name": column, "type": it} for column, it in types.items()]
        report("table", service=SERVICE, schema="sales", table=name, columns=columns)

    def lineage(*columns):
        edge = {"source": om.fqn("sales.orders"), "target": om.fqn("sales.daily")}
        job = {"service": "jobs", "name": "sum"}
        report("lineage", edges=[edge | {"columns": {it: [it] for it in columns}}], job=job)

    def work(operator, context, work=ConsumeReportsOperator.work):
        running.line = lines[operator.openmetadata_conn_id]
        work(operator, context)

    def topic(_):
        offsets = vars(stage.world.store).setdefault("offsets", {})  # so that they are rewound with the catalog
        return MemoryTopic(records, offsets, running.line.check_alive, lock, running.line.give_way)

    running = threading.local()  # overlapping runs have a thread each
    stage.monkeypatch.setattr(ConsumeReportsOperator, "work", work)
    stage.monkeypatch.setattr("airflow_provider_omgov.addons.kafka_reports.open_topic", topic)
    connect(stage.monkeypatch, "key", conn_type="generic", password=KEY)
    applications = {"billing": {"key_conn_id": "key", "services": [SERVICE, "jobs"]}}
    consume = task(ConsumeReportsOperator, topic="reports", applications=applications, batch_size=2)
    table("orders", id="int", total="int")
    stage.run(stage.restriction(), consume)
    om.tag("sales.orders", "Tier.Tier1", "total")
    lineage("id")  # before its table
    table("orders", id="int", total="bigint", note="string")
    table("daily", id="int", note="string")
    if lock:  # the server takes no condition on a point, so only the lock covers the moment of its write
        report("trend", service=SERVICE, schema="sales", table="daily", rows=42)
    lineage("note")  # not the retyped column, whose new links no client can protect
    edits = [*person.curates("sales.orders"), *person.curates("sales.daily")]
    return [consume], [*edits, person.annotates("sales.orders", "sales.daily")]
