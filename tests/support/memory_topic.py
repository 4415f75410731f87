"""Stands in for Kafka where a test is about what records do to the catalog."""

from contextlib import nullcontext

from airflow_provider_omgov.addons.kafka_reports.topic import Message
from tests.addons.kafka_reports.support import signed


class MemoryTopic:
    """One partition, whose offset is in `kept`. It has no lock, so two runs really overlap."""

    name, dead_letters = "reports", "reports.dead"

    def __init__(self, records, kept, before_commit=lambda: None):
        self._records, self._kept, self._before_commit = records, kept, before_commit

    def extents(self):
        return {0: range(len(self._records))}

    def committed(self):
        return dict(self._kept)

    def read(self, partition, offsets):
        yield from (Message(0, it, None, signed(self._records[it]), self._records[it]["at"]) for it in offsets)

    def commit(self, commits):
        self._before_commit()
        self._kept.update(commits)

    def reject(self, letters):
        raise AssertionError(f"good records went to the dead letters: {letters}")

    def alone(self, patience):
        return nullcontext()

    def check(self):
        pass

    close = check
