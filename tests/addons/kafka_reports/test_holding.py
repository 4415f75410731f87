"""Records that cannot be applied yet, on the real broker."""

import pytest

from airflow_provider_omgov.addons.kafka_reports import cursor
from tests.addons.kafka_reports.support import KEY, OTHER_KEY
from tests.support.proxy import Reply
from tests.support.tasks import connect, counts

pytestmark = pytest.mark.stack


@pytest.mark.parametrize(("status", "retried"), [(503, True), (401, False), (403, False)])
def test_the_servers_trouble_is_no_bad_record(queue, consume, consume_fails, proxy, status, retried):
    queue.put(queue.table("a"), queue.table("b"), queue.trend("a", 1), queue.lineage("a", "b"))
    proxy.on("GET", "/system/version", lambda request: request.forward())
    proxy.on("POST" if status == 403 else "*", "/", Reply.of(status, {"message": "no"}), times=-1)
    failure = consume_fails(wait_seconds=0)
    assert (str(status) in failure.message, failure.retried) == (True, retried)
    assert (queue.committed(), queue.dead()) == ([0, 0], [])
    proxy.reset()
    assert counts(consume()) == {"created": 4}


def test_a_record_that_the_server_always_fails_on_blocks_nothing(queue, consume_fails, proxy, om):
    proxy.on("POST", "/tables", lambda it: b"cursed" in it.body and Reply.of(500, {"message": "no"}), times=-1)
    queue.put(queue.table("cursed"), queue.table("a"), b"junk")
    assert not consume_fails(reject_held=True).retried  # a retry that succeeded would hide the dead letter
    queue.put(queue.table("b"))
    assert counts(consume_fails().report) == {"created": 1, "failed": 1}
    assert (om.names(), queue.committed(), len(queue.dead())) == (["a", "b"], [0, 0], 1)
    consume_fails(reject_held=True)
    assert (queue.committed(), [it["offset"] for it in queue.dead()]) == ([4, 0], ["2", "0"])


def test_a_table_that_cannot_be_read_holds_only_its_own_record(queue, consume, consume_fails, proxy, om):
    proxy.on("GET", queue.fqn("cursed"), Reply.of(403, {"message": "no"}), times=-1)
    queue.put(queue.table("cursed"), queue.table("a"))
    assert (counts(consume_fails().report), om.names()) == ({"created": 1, "failed": 1}, ["a"])
    proxy.reset()
    assert counts(consume())["created"] == 1


def test_a_wrong_key_holds_the_records_until_it_is_put_right(queue, consume, consume_fails, monkeypatch):
    queue.put(*(queue.table(name) for name in "abc"), key=OTHER_KEY)
    failure = consume_fails()
    assert '3 records fit no key of the connection "billing_key"' in failure.message
    queue.put(queue.table("d"))
    queue.put(*(queue.trend("d", 1, at=at) for at in range(17)), key=OTHER_KEY)
    assert counts(consume_fails().report) == {"created": 1, "failed": 1}
    assert (queue.committed(), queue.dead()) == ([0, 0], [])

    connect(monkeypatch, "billing_key", conn_type="generic", password=OTHER_KEY, extra={"second_secret": KEY})
    queue.put(queue.table("e"))
    assert counts(consume()) == {"created": 21}

    queue.put(*[queue.table("forged")] * 3, key="x" * 32)
    consume_fails(reject_held=True)
    assert (queue.committed(), len(queue.dead())) == ([25, 0], 3)


def test_a_record_waits_for_its_table(queue, consume, consume_fails, om, trend):
    queue.put(queue.trend("a", 1), queue.lineage("a", "b", columns={"late": ["id"]}), queue.trend("never", 1))
    queue.put(queue.table("b"), queue.table("c"), queue.table("d"), queue.table("a"), partition=1)
    assert counts(consume(batch_size=2, max_records=6, wait_seconds=0)) == {"created": 3, "skipped": 3}
    assert counts(consume()) == {"created": 2, "skipped": 2}
    assert (trend("a"), queue.committed()) == ([(0, 1)], [1, 4])

    queue.put(queue.table("b", "id", "late", at=1), partition=1)
    assert counts(consume_fails(wait_seconds=0).report) == {"updated": 1, "created": 1, "failed": 1}
    assert (om.links("sales.a", "sales.b"), queue.committed()) == ([("id", "late")], [3, 5])
    assert [it["reason"] for it in queue.dead()] == [f"OpenMetadata has no table {queue.fqn('never')}"]


def test_after_a_long_outage_a_record_finds_a_table_that_was_held_too(queue, consume, consume_fails, proxy, trend):
    queue.put(queue.trend("a", 1))
    queue.put(queue.table("a"), partition=1)
    proxy.on("POST", "/tables", Reply.of(403, {"message": "no"}), times=-1)
    consume_fails(wait_seconds=0)
    proxy.reset()
    consume(wait_seconds=0)
    assert trend("a") == [(0, 1)]


def test_more_waiting_records_than_the_note_holds_do_not_stall_a_partition(queue, consume_fails, om, monkeypatch):
    monkeypatch.setattr(cursor, "MAX_NOTE", 24)  # too short for two held offsets
    queue.put(*(queue.trend("never", 1, at=at) for at in range(3)), queue.table("a"), b"junk")
    for _ in range(2):
        consume_fails(max_records=3, wait_seconds=0)
    assert (om.names(), queue.committed(), len(queue.dead())) == (["a"], [5, 0], 4)
