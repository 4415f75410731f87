"""A topic on the real broker, and an application that writes to it."""

import hmac
import json
import time
from contextlib import closing
from functools import cache

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.support.lake import kafka_settings

KEY = "0123456789abcdef0123456789abcdef"
OTHER_KEY = "fedcba9876543210fedcba9876543210"
PASSWORD = "kafka-secret"


def signed(body, key=KEY, application="billing"):
    """By the manual alone, as a producer in another language would do it."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    start = f"omgov/1 {application}".encode()
    return start + b" " + hmac.new(key.encode(), start + b"\n" + body, "sha256").hexdigest().encode() + b"\n" + body


@cache
def cluster():
    return AdminClient({**kafka_settings(), "log_level": 3})


@cache
def producer():
    return Producer({**kafka_settings(), "log_level": 3, "linger.ms": 0, "message.max.bytes": 2_000_000})


class Queue:
    """Its records are about one service, and their `at` is in seconds since a moment ten minutes ago."""

    def __init__(self, name, service):
        self.name, self.dead_name, self.service = name, f"{name}.dead", service
        self.start = int(time.time() - 600) * 1000
        topics = [NewTopic(name, 2), NewTopic(self.dead_name, 1, config={"max.message.bytes": "700000"})]
        for created in cluster().create_topics(topics).values():
            created.result()
        for topic in (name, self.dead_name):
            while cluster().list_topics(topic, 10).topics[topic].error:
                time.sleep(0.02)

    def delete(self):
        for deleted in cluster().delete_topics([self.name, self.dead_name]).values():
            deleted.result()

    def fqn(self, table):
        return f"{self.service}.default.sales.{table}"

    def table(self, name, *columns, at=0, **more):
        columns = [{"name": it, "type": "string"} if isinstance(it, str) else it for it in columns or ["id"]]
        return self._of_table("table", name, at) | {"columns": columns, **more}

    def trend(self, name, rows, at=0, **more):
        return self._of_table("trend", name, at) | {"rows": rows, **more}

    def lineage(self, source, target, at=0, job=None, **more):
        source, target = (it if "." in it else self.fqn(it) for it in (source, target))
        edge = {"source": source, "target": target, **more}
        return {"kind": "lineage", "at": self.start + at * 1000, "edges": [edge], "job": job}

    def put(self, *records, partition=0, key=KEY):
        errors = []
        for record in records:
            value = signed(record, key) if isinstance(record, dict) else record
            producer().produce(self.name, value, partition=partition, on_delivery=lambda error, _: errors.append(error))
            producer().flush(30)  # one at a time: a new topic may put one off, and the next would overtake it
        assert errors == [None] * len(records)

    def committed(self):
        with self._consumer(f"omgov.{self.name}") as consumer:
            found = consumer.committed([TopicPartition(self.name, it) for it in (0, 1)], 30)
        return [max(it.offset, 0) for it in found]

    def rewind(self):
        with self._consumer(f"omgov.{self.name}") as consumer:
            consumer.commit(offsets=[TopicPartition(self.name, it, 0) for it in (0, 1)], asynchronous=False)

    def dead(self):
        """Each letter's headers, and its `value`."""
        with self._consumer("reader") as consumer:
            start = TopicPartition(self.dead_name, 0, 0)
            count = consumer.get_watermark_offsets(start, 30)[1]
            consumer.assign([start])
            letters = consumer.consume(count, 30) if count else []
        return [
            {name.removeprefix("omgov-"): text.decode() for name, text in it.headers()} | {"value": it.value()}
            for it in letters
        ]

    def _of_table(self, kind, name, at):
        return {"kind": kind, "at": self.start + at * 1000, "service": self.service, "schema": "sales", "table": name}

    def _consumer(self, group):
        return closing(
            Consumer({**kafka_settings(), "group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 5})
        )
