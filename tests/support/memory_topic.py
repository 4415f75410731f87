"""Stands in for Kafka where a test is about what records do to the catalog."""

import threading
import time
from contextlib import contextmanager

from airflow_provider_omgov.addons.kafka_reports.cursor import Message
from airflow_provider_omgov.common.errors import OmgovError
from tests.addons.kafka_reports.support import signed


class MemoryTopic:
    """One partition, whose offset is in `kept`. The runs of one group share `lock`, and `wait` while it is taken."""

    name, dead_letters = "reports", "reports.dead"

    def __init__(self, records, kept, before_commit=lambda: None, lock=None, wait=lambda: time.sleep(0.01)):
        self._records, self._kept, self._before_commit = records, kept, before_commit
        self._lock, self._wait = lock or threading.Lock(), wait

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

    @contextmanager
    def alone(self, patience):
        deadline = time.monotonic() + patience
        while not self._lock.acquire(blocking=False):
            if time.monotonic() > deadline:
                raise OmgovError(
                    f'Another run is still consuming "{self.name}", so this one did nothing; run again later.'
                )
            self._wait()
        try:
            yield
        finally:
            self._lock.release()

    def check(self):
        pass

    close = check
