"""Offsets, dead letters and failures, on the real broker."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from airflow_provider_omgov.addons.kafka_reports import cursor, drain
from airflow_provider_omgov.addons.kafka_reports.kafka import KafkaTopic
from tests.addons.kafka_reports.support import KEY, OTHER_KEY, PASSWORD, cluster, signed
from tests.support.examples import example_task
from tests.support.lake import kafka_settings
from tests.support.proxy import HANG_UP
from tests.support.tasks import connect, counts

pytestmark = pytest.mark.stack

LIVELY = {"heartbeat.interval.ms": 100, "session.timeout.ms": 2000}
CONSUMER = """
import json, sys
from airflow_provider_omgov.operators import ConsumeReportsOperator
ConsumeReportsOperator(task_id="task", **json.loads(sys.argv[1])).execute({})
"""


def test_bad_records_go_to_the_dead_letters_and_block_nothing(queue, consume, consume_fails, om, columns, caplog):
    bad = {
        signed(queue.table("forged"), OTHER_KEY): "its signature is not",
        signed(queue.table("honest")).replace(b"honest", b"edited"): "its signature is not",
        signed(queue.table("t"), application="stranger"): '"stranger" is not among',
        signed(queue.table("t")).replace(b"omgov/1", b"omgov/2"): "it has format 2",
        signed(queue.table("a", "frozen", at=10**8)): "in the future",
        signed(b"\xff{"): "Invalid JSON",
        None: "its first line",
        b"x" * 600_000: "600,000 bytes",
        b"x" * 900_000: "900,000 bytes",  # too large for the dead letters too
    }
    queue.put(*bad, queue.table("a"))
    failure = consume_fails()
    assert (counts(failure.report), failure.retried) == ({"created": 1, "failed": 9}, False)
    assert (om.names(), columns("a"), queue.committed()) == (["a"], ["id"], [10, 0])
    letters = sorted(queue.dead(), key=lambda it: int(it["offset"]))
    assert all(reason in it["reason"] for it, reason in zip(letters, bad.values(), strict=True))
    assert [it["value"] or None for it in letters] == [*list(bad)[:-1], None]
    assert (letters[-1]["omitted-bytes"], letters[0]["topic"], letters[0]["partition"]) == ("900000", queue.name, "0")
    assert "its signature is not" in caplog.text
    assert not any(secret in f"{letters}{failure}{caplog.text}" for secret in (KEY, PASSWORD))
    assert counts(consume()) == {}


def test_a_consumer_killed_in_mid_batch_loses_nothing(queue, arguments, consume_fails, proxy, om, trend, monkeypatch):
    connect(monkeypatch, "kafka_default", conn_type="kafka", extra=kafka_settings() | LIVELY)
    queue.put(b"junk", queue.table("a"), queue.trend("a", 1), queue.table("b"))
    queue.put(queue.table("c"), queue.trend("c", 2), queue.lineage("b", "c", sql="S", columns={"id": ["id"]}))
    queue.put(queue.lineage("b", "c", at=1))

    def kill(request):
        request.forward()
        process.kill()
        return HANG_UP

    proxy.on("PATCH", "/tables", kill)  # the edge is claimed, with the later record's time, and not yet drawn
    with subprocess.Popen([sys.executable, "-c", CONSUMER, json.dumps(arguments | {"batch_size": 4})]) as process:
        assert process.wait(120) == -signal.SIGKILL
    assert (queue.committed(), trend("c"), om.edge("sales.b", "sales.c")) == ([4, 0], [(0, 2)], None)

    failure = consume_fails()
    assert counts(failure.report) == {"unchanged": 2, "created": 1, "failed": 1}
    assert "a run that was cut short sent 1 to" in failure.message
    assert (queue.committed(), trend("c"), len(queue.dead())) == ([8, 0], [(0, 2)], 1)
    assert (om.edge("sales.b", "sales.c")["sqlQuery"], om.links("sales.b", "sales.c")) == ("S", [("id", "id")])


def test_a_second_run_waits_for_the_first(queue, consume, consume_fails, proxy, trend, monkeypatch):
    lively = kafka_settings() | LIVELY
    connect(monkeypatch, "kafka_default", conn_type="kafka", extra=lively)
    connect(monkeypatch, "impatient", conn_type="kafka", extra=lively | {"socket.timeout.ms": 2000})
    queue.put(queue.table("a"), queue.trend("a", 1))
    writing, go_on = threading.Event(), threading.Event()
    proxy.on("PUT", "/tableProfile", lambda _: (writing.set(), go_on.wait(90)))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(consume)
        assert writing.wait(60)
        second = pool.submit(consume)
        try:
            third = consume_fails(kafka_conn_id="impatient", max_seconds=1)
        finally:
            go_on.set()
    assert "Another run is still consuming" in third.message
    assert (counts(first.result()), counts(second.result()), trend("a")) == ({"created": 2}, {}, [(0, 1)])


def test_a_wrong_setting_fails_before_anything_is_consumed(queue, consume_fails, arguments, monkeypatch, proxy):
    def keyed(conn_id, **fields):
        if fields:
            connect(monkeypatch, conn_id, conn_type="generic", **fields)
        return {"applications": {"billing": {"key_conn_id": conn_id, "services": "s"}}}

    def kafka(conn_id, extra):
        return {"kafka_conn_id": connect(monkeypatch, conn_id, conn_type="kafka", extra=extra)}

    queue.put(queue.table("a"))
    billing, quick = arguments["applications"]["billing"], kafka_settings() | {"socket.timeout.ms": 1500}
    for changes, words in (
        (keyed("absent"), 'no connection "absent"'),
        (keyed("short", password="hunter2"), "at least 32 characters"),
        (keyed("typo", password=KEY, extra={"second_key": OTHER_KEY}), "only extra"),
        ({"applications": {"billing": billing, "twin": billing}}, "share a key"),
        ({"applications": {"billing": billing | {"key": KEY}}}, "takes key_conn_id"),
        ({"applications": {}}, "is empty"),
        ({"topic": "no.such.topic"}, 'no topic "no.such.topic"'),
        ({"dead_letter_topic": "no.such.topic"}, 'no topic "no.such.topic"'),
        ({"dead_letter_topic": queue.name}, "two different topics"),
        ({"only": "sales.*"}, "neither only"),
        ({"batch_size": 0}, "batch_size must"),
        (kafka("bare", {}), "bootstrap.servers"),
        (kafka("odd", quick | {"no.such.setting": 1}), "no.such.setting"),
        (kafka("refused", quick | {"sasl.password": PASSWORD + "x"}), "Authentication failed"),
    ):
        failure = consume_fails(**changes)
        assert (words in failure.message, failure.retried) == (True, False), failure.message
        assert not any(secret in failure.message for secret in (KEY, OTHER_KEY, PASSWORD, "hunter2"))

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        failure = consume_fails(**kafka("down", quick | {"bootstrap.servers": f"127.0.0.1:{unused.getsockname()[1]}"}))
    assert ("Connection refused" in failure.message, failure.retried) == (True, True)
    assert (proxy.writes, queue.committed(), queue.dead()) == ([], [0, 0], [])


def test_nothing_is_committed_until_the_broker_has_the_dead_letter(queue, consume_fails):
    name = f"{queue.name}.compacted"  # it refuses a message without a key
    cluster().create_topics([NewTopic(name, 1, config={"cleanup.policy": "compact"})])[name].result()
    queue.put(b"junk")
    try:
        assert f'Could not write to "{name}"' in consume_fails(dead_letter_topic=name).message
    finally:
        cluster().delete_topics([name])[name].result()
    assert queue.committed() == [0, 0]


def test_a_run_is_bounded_and_a_backlog_fails_it(queue, consume, consume_fails, proxy):
    queue.put(*(queue.table(name) for name in "abcd"))
    queue.put(*(queue.table(name) for name in "efgh"), partition=1)
    proxy.on("POST", "/tables", lambda _: queue.put(queue.table("meanwhile")))
    failure = consume_fails(max_records=2, max_backlog=6)
    assert "7 records are left, and max_backlog is 6" in failure.message
    assert queue.committed() == [1, 1]
    proxy.on("POST", "/tables", lambda _: time.sleep(1))
    assert counts(consume(batch_size=1, max_seconds=1, max_backlog=6)) == {"created": 1}


@pytest.mark.parametrize("is_stopped", [False, True])
def test_records_that_expired_unread_fail_the_task_once(queue, consume, consume_fails, monkeypatch, is_stopped):
    queue.put(queue.trend("never", 1))
    consume()
    queue.put(queue.table("b"), queue.table("c"))
    for deleted in cluster().delete_records([TopicPartition(queue.name, 0, 2)]).values():
        deleted.result()
    if is_stopped:
        with monkeypatch.context() as patch:
            patch.setattr(drain.Drain, "_apply", lambda *_, **__: sys.exit())
            with pytest.raises(SystemExit):
                consume()
    failure = consume_fails()
    assert (counts(failure.report), failure.retried) == ({"created": 1, "failed": 1}, False)
    assert ("cut short sent 2" if is_stopped else "Kafka deleted 2 records of partition 0") in failure.message
    assert counts(consume()) == {}


def test_an_idle_run_commits_again_so_that_kafka_keeps_the_offsets(queue, consume, monkeypatch):
    queue.put(queue.table("a"))
    consume()
    monkeypatch.setattr(KafkaTopic, "commit", (commits := []).append)
    consume()
    assert [it[0][0] for it in commits] == [1]


def test_the_example_dag(queue, admin, unique):
    queue.put(queue.table("a", service="billing", database=unique))
    task, context = example_task("consume_reports", topic=queue.name)
    assert counts(task.execute(context)) == {"created": 1}
    assert (admin.table(f"billing.{unique}.sales.a")["name"], queue.committed()) == ("a", [1, 0])


def test_large_records_make_small_batches(queue, consume, proxy, monkeypatch):
    monkeypatch.setattr(cursor, "BATCH_BYTES", 2000)
    queue.put(*(queue.table(name, description="x" * 1000) for name in "abc"))
    seen = []
    proxy.on("POST", "/tables", lambda it: b'"name": "c"' in it.body and seen.append(queue.committed()), times=-1)
    assert (counts(consume()), seen) == ({"created": 3}, [[2, 0]])
