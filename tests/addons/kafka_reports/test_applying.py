"""What records do to the catalog."""

import json
from datetime import datetime, timezone

import pytest

from airflow_provider_omgov import CsvSource, Selector
from airflow_provider_omgov.operators import IngestTablesOperator, RestrictAccessOperator
from airflow_provider_omgov.reporter import DeliveryError, Edge, RecordError, Reporter
from tests.addons.kafka_reports.support import KEY, PASSWORD
from tests.jobs.govern.test_restriction import search_obeys_policies  # noqa: F401
from tests.support.lake import kafka_settings
from tests.support.proxy import Reply
from tests.support.tasks import counts, run

pytestmark = pytest.mark.stack


def test_a_reporters_records_arrive_and_a_replay_writes_nothing(queue, consume, om, admin, proxy, trend):
    reporter = Reporter(kafka_settings(), topic=queue.name, application="billing", key=KEY + "\n")
    orders, raw, totals = map(queue.fqn, ("orders", '"raw.csv"', "totals"))
    address = {"name": "addr", "type": "struct", "fields": [{"name": "우편", "type": "varchar(5)"}]}
    reporter.table(orders, {"id": "int"})
    reporter.table(orders, {"id": "BIGINT", "sum": "numeric(9, 2)", "ids": "int[]", "x": "odd"}, primary_key="id")
    reporter.table(raw, [address], description="As received")
    reporter.table(totals, {"n": "int"}, view=True)
    reporter.trend(orders, rows=42, bytes=1000, at=datetime.fromtimestamp(queue.start / 1000, timezone.utc))
    reporter.lineage(Edge(raw, orders, {"id": "addr.우편"}, "SELECT 1"))
    reporter.job(f"{om.service}_jobs", "sum.up", inputs=orders, outputs=totals, url="https://jobs.example.org/1")

    assert counts(consume()) == {"created": 6, "skipped": 1}
    table = om.table("sales.orders")
    assert [it["dataType"] for it in table["columns"]] == ["BIGINT", "NUMERIC", "ARRAY", "UNKNOWN"]
    assert (table["columns"][1]["scale"], table["tableConstraints"][0]["columns"]) == (2, ["id"])
    assert (om.table("sales.raw.csv")["description"], om.table("sales.totals")["tableType"]) == ("As received", "View")
    assert trend("orders") == [(0, 42)]
    assert om.links("sales.raw.csv", "sales.orders") == [("addr.우편", "id")]
    assert "pipeline" not in om.edge("sales.raw.csv", "sales.orders")
    job = admin.ok("GET", f"/pipelines/{om.edge('sales.orders', 'sales.totals')['pipeline']['id']}")
    assert (job["name"], job["sourceUrl"]) == ("sum.up", "https://jobs.example.org/1")
    assert sum(queue.committed()) == 7

    proxy.reset()
    assert counts(consume()) == {}
    queue.rewind()
    assert counts(consume()) == {"unchanged": 6, "skipped": 1}
    assert proxy.writes == []


def test_the_reporter_raises_rather_than_lose_a_record(queue):
    def reporter(topic=queue.name, **changes):
        return Reporter(kafka_settings() | changes, topic=topic, application="billing", key=KEY, timeout=0.7)

    with pytest.raises(DeliveryError, match=r'may not have reached "no\.such\.topic"'):
        reporter("no.such.topic").trend(queue.fqn("t"), rows=1)
    with pytest.raises(DeliveryError, match=r"(?i)authentication") as refused:
        reporter(**{"sasl.password": PASSWORD + "x"}).trend(queue.fqn("t"), rows=1)
    assert PASSWORD not in str(refused.value)
    sender = reporter()
    with pytest.raises(RecordError, match=r"trend\.rows"):
        sender.trend(queue.fqn("t"), rows=-1)
    with pytest.raises(RecordError, match="time zone"):
        sender.trend(queue.fqn("t"), rows=1, at=datetime.now())
    with pytest.raises(RecordError, match="double quotes"):
        sender.trend(queue.fqn("t.csv"), rows=1)


def test_peoples_edits_survive_and_absent_tables_stay(queue, consume, om, columns):
    queue.put(queue.table("a", "id", "mail", description="First"), queue.table("b"), queue.lineage("b", "a", sql="S1"))
    consume()
    om.edit("sales.a", description="By a person")
    om.tag("sales.a", "PII.Sensitive", "mail")
    om.draw("sales.b", "sales.a", [("id", "mail")], sqlQuery="By a person")
    queue.put(
        queue.table("a", "id", "new", {"name": "mail", "type": "text"}, at=1, description="Second"),
        queue.lineage("b", "a", at=1, sql="S2", columns={"new": ["id"]}),
        queue.lineage("b", "a", at=2, columns={"id": ["id"]}),
    )
    assert counts(consume()) == {"updated": 2}
    assert (columns("a"), om.names()) == (["id", "new", "mail"], ["a", "b"])
    assert (om.table("sales.a")["description"], om.tags("sales.a", "mail")) == ("By a person", ["PII.Sensitive"])
    assert om.links("sales.b", "sales.a") == [("id", "id"), ("id", "mail"), ("id", "new")]
    assert om.edge("sales.b", "sales.a")["sqlQuery"] == "By a person"


def test_a_table_in_a_restricted_service_is_never_visible(queue, consume, team, person, proxy, unique):
    restriction = {"select": Selector(service=unique), "tag": f"{unique}_access.Hidden", "teams": [team]}
    run(RestrictAccessOperator, allow_empty=True, search_access_control_is_on=True, **restriction)
    at_birth = []

    def look(request):
        reply = request.forward()
        at_birth.append(person("GET", f"/tables/name/{queue.fqn('a')}").status_code)
        return reply

    proxy.on("POST", "/tables", look)
    queue.put(queue.table("a"))
    consume()
    assert at_birth == [403]


def test_an_old_record_never_overwrites_a_newer_one(queue, consume, om, admin, columns, trend):
    queue.put(queue.table("a", "id", at=1), queue.table("b"), queue.table("gone"), queue.trend("a", 30, at=3))
    queue.put(queue.lineage("b", "a", at=1, sql="S1"))
    consume()
    queue.put(queue.table("a", "id", at=3), queue.lineage("b", "a", at=3, sql="S3"))  # only the table's time is new
    consume()
    admin.ok("DELETE", f"/tables/{om.table('sales.gone')['id']}")
    late = [queue.table("a", "old", at=2), queue.trend("a", 20, at=2), queue.table("gone")]
    queue.put(*late, queue.lineage("b", "a", at=2, sql="S2", columns={"id": ["id"]}), partition=1)
    assert counts(consume(task_id="another_task")) == {"created": 1, "updated": 1, "skipped": 2}
    assert (columns("a"), om.names(), trend("a")) == (["id"], ["a", "b"], [(2, 20), (3, 30)])
    assert (om.edge("sales.b", "sales.a")["sqlQuery"], om.links("sales.b", "sales.a")) == ("S3", [("id", "id")])

    om.draw("sales.b", "sales.a", sqlQuery="S3")  # a person removes the link
    queue.put(queue.lineage("b", "a", at=2, sql="S2", columns={"id": ["id"]}))
    queue.put(queue.lineage("b", "a", columns={"dropped": ["id"]}))
    assert (counts(consume()), om.links("sales.b", "sales.a")) == ({"skipped": 1}, [])


def test_a_held_record_keeps_its_links_when_a_later_one_overtakes_it(queue, consume, consume_fails, proxy, om):
    queue.put(queue.table("a", "x", "y"), queue.table("b"), queue.lineage("b", "a", sql="S", columns={"x": ["id"]}))
    queue.put(queue.lineage("b", "a", at=1, columns={"late": ["id"]}))
    proxy.on("PUT", "/lineage", Reply.of(400, {"message": "no"}), times=-1)
    consume_fails()
    proxy.reset()
    queue.put(queue.table("a", "x", "y", "late", at=2), queue.lineage("b", "a", at=2, columns={"y": ["id"]}))
    consume()
    assert om.links("sales.b", "sales.a") == [("id", "late"), ("id", "x"), ("id", "y")]
    assert om.edge("sales.b", "sales.a")["sqlQuery"] == "S"


def test_a_trend_has_only_the_figures_that_were_reported_and_one_point_a_time(queue, consume, proxy, trend):
    queue.put(queue.table("a"), queue.trend("a", 1), queue.trend("a", 2), queue.trend("a", 3, at=1, bytes=0, files=0))
    assert counts(consume()) == {"created": 3, "skipped": 1}
    sent = [json.loads(it.body)["tableProfile"] for it in proxy.requests if it.path.endswith("Profile") and it.body]
    assert {it.pop("timestamp") - queue.start: it for it in sent} == {
        0: {"rowCount": 1, "columnCount": 1},
        1000: {"rowCount": 3, "columnCount": 1, "sizeInByte": 0, "customMetrics": [{"name": "files", "value": 0}]},
    }
    queue.put(queue.trend("a", 2))
    assert (counts(consume()), trend("a")) == ({"skipped": 1}, [(0, 1), (1, 3)])


def test_another_consumers_newer_write_wins_a_race(queue, consume, proxy, om, columns):
    """Two groups share no lock, so only the state on the entity protects it."""

    def overtake(*records):
        def meanwhile(_):
            queue.put(*records, partition=1)
            consume(group_id=f"{queue.name}.rival")

        return meanwhile

    proxy.on("POST", "/tables", overtake(queue.table("a", "two", at=2), queue.table("b")))
    queue.put(queue.table("a", "one", at=1))
    consume()
    assert columns("a") == ["two"]

    proxy.on("PATCH", "/tables", overtake(queue.table("a", "two", "four", at=4)))
    queue.put(queue.table("a", "two", "three", at=3))
    consume()
    assert columns("a") == ["two", "four"]

    proxy.on("PATCH", "/tables", overtake(queue.lineage("b", "a", at=6, sql="S6")))
    queue.put(queue.lineage("b", "a", at=5, sql="S5", columns={"four": ["id"]}))
    consume()
    assert om.edge("sales.b", "sales.a")["sqlQuery"] == "S6"
    assert f'"asOf":{queue.start + 6000}' in om.table("sales.a")["extension"]["omgov"]


def test_a_change_that_stops_between_its_two_writes_is_finished(queue, consume, consume_fails, proxy, om, columns):
    queue.put(queue.table("a", "id", "mail"), queue.table("b"), queue.table("c"))
    consume()
    om.tag("sales.a", "PII.Sensitive", "mail")
    for table in ("sales.a", "sales.c"):
        proxy.on("PATCH", om.table(table)["id"], lambda request: request.forward())
        proxy.on("PATCH", om.table(table)["id"], Reply(503), times=-1)
    proxy.on("PUT", "/lineage", Reply(503), times=-1)
    queue.put(queue.table("a", "id", {"name": "mail", "type": "text"}, at=2), queue.lineage("b", "c", at=2, sql="S2"))
    assert consume_fails().retried
    assert '"pending"' in om.table("sales.a")["extension"]["omgov"]
    assert '"edges"' in om.table("sales.c")["extension"]["omgov"]
    assert (om.edge("sales.b", "sales.c"), queue.committed()) == (None, [3, 0])

    proxy.reset()
    queue.put(queue.table("a", "old", at=1), queue.lineage("b", "c", at=1, sql="S1"), partition=1)
    consume()
    assert (columns("a"), om.tags("sales.a", "mail")) == (["id", "mail"], ["PII.Sensitive"])
    assert '"pending"' not in om.table("sales.a")["extension"]["omgov"]
    assert (om.edge("sales.b", "sales.c")["sqlQuery"], queue.committed()) == ("S2", [5, 2])


def test_a_record_that_does_not_fit_the_catalog_is_bad(queue, consume, consume_fails, om, admin, columns, tmp_path):
    (tmp_path / "sales").mkdir()
    (tmp_path / "sales/file.csv").write_text("id,n\n1,2\n")
    run(IngestTablesOperator, source=CsvSource(service=om.service, uri=(tmp_path / "sales").as_uri()))
    connected = f"{om.service}_jobs"
    admin.ok("PUT", "/services/databaseServices", {"name": connected, "serviceType": "Postgres"})
    queue.put(queue.table("a", "id", "mail"))
    consume()
    om.tag("sales.a", "PII.Sensitive", "mail")
    queue.put(queue.table("a", "id", "mail", "x", at=1), queue.table("a", "id", "y", "z", at=2))
    queue.put(queue.table("file.csv"), queue.table("t", service=connected))
    consume_fails()
    letters = queue.dead()
    for letter, reason in zip(letters, ("sensitive column mail", "another source", "type Postgres"), strict=True):
        assert reason in letter["reason"]
    assert (columns("a"), columns("file.csv")) == (["id", "mail", "x"], ["id", "n"])

    queue.put(letters[0]["value"])
    consume(force=True)
    assert columns("a") == ["id", "y", "z"]


def test_an_application_stays_in_its_services(queue, consume, consume_fails, arguments, om, admin, unique):
    lake, billing = f"{unique}_lake", arguments["applications"]["billing"]
    theirs = f"{lake}.default.sales.t"
    queue.put(queue.table("a"), queue.table("b"), queue.table("t", service=lake))
    consume(applications={"billing": billing | {"services": [unique, lake]}})
    trespasses = [
        queue.table("t", "other", at=1, service=lake),
        queue.trend("t", 1, service=lake),
        queue.lineage("a", theirs),
        queue.lineage("a", "b", job={"service": lake, "name": "j"}),
    ]
    queue.put(*trespasses, queue.lineage(theirs, "a"))
    assert counts(consume_fails().report) == {"failed": 5}
    queue.put(*trespasses, queue.lineage(theirs, "a"))
    report = consume_fails(applications={"billing": billing | {"sources": [lake]}}).report
    assert (counts(report), report["changes"][0]["entity"]) == (
        {"failed": 4, "created": 1},
        f"{theirs} -> {queue.fqn('a')}",
    )
    assert {it["reason"] for it in queue.dead()} == {
        f'the application "billing" may not write to the service "{lake}"; check its services'
    }
    assert admin.table(theirs)["columns"][0]["name"] == "id"


def test_a_dry_run_writes_and_commits_nothing(queue, consume_fails, proxy):
    queue.put(queue.trend("a", 1), queue.lineage("a", "b"), queue.table("a"), queue.table("b"), b"junk")
    failure = consume_fails(dry_run="True", batch_size=2)
    assert counts(failure.report) == {"created": 4, "failed": 1}
    assert "would go to" in failure.message
    assert (proxy.writes, queue.committed(), queue.dead()) == ([], [0, 0], [])
    assert counts(consume_fails().report) == {"created": 4, "failed": 1}


def test_a_batch_reads_only_its_own_tables(queue, consume, proxy):
    queue.put(queue.table("a"), queue.table("b"))
    consume()
    proxy.reset()
    queue.put(queue.table("a", "id", "more", at=1), queue.table("c"))

    assert counts(consume()) == {"created": 1, "updated": 1}
    assert ("GET", "/tables") not in [(it.method, it.path) for it in proxy.requests]


def test_a_foreign_key_outside_the_batch_follows_a_re_cased_column(queue, consume, om):
    queue.put(queue.table("a"), queue.table("b"))
    consume()
    key = {"constraintType": "FOREIGN_KEY", "columns": ["id"], "referredColumns": [f"{queue.fqn('a')}.id"]}
    om.edit("sales.b", tableConstraints=[key])
    queue.put(queue.table("a", "ID", at=1))
    consume()

    assert om.table("sales.b")["tableConstraints"][0]["referredColumns"] == [f"{queue.fqn('a')}.ID"]


def test_reported_sql_is_stored_without_its_literals(queue, consume, om):
    queue.put(queue.table("a"), queue.table("b"), queue.lineage("b", "a", sql="select id from b where pw = 'hunter2'"))
    consume()
    assert om.edge("sales.b", "sales.a")["sqlQuery"] == "select id from b where pw = ?"


def test_a_dry_run_checks_an_edge_against_the_columns_of_a_table_that_it_would_create(queue, consume):
    queue.put(queue.table("a"), queue.table("b"), queue.lineage("a", "b", columns={"id": ["nope"]}))
    planned = consume(dry_run=True)

    assert counts(planned) == {"created": 2, "skipped": 1}
    assert 'has no column "nope"' in planned["changes"][0]["detail"]
    assert counts(consume()) == counts(planned)
