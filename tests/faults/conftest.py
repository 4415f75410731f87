import logging
from contextlib import ExitStack, closing, nullcontext
from functools import cached_property, partial

import pytest
from urllib3 import HTTPConnectionPool

from airflow_provider_omgov.addons.sdk_workflows import process
from airflow_provider_omgov.common.capacity import Capacity
from airflow_provider_omgov.jobs.govern.glossary import steps as glossary
from airflow_provider_omgov.jobs.ingest.columns import restore_pending
from airflow_provider_omgov.openmetadata import http
from tests.addons.sdk_workflows.forked import Forked
from tests.faults.line import Line
from tests.faults.stage import Stage
from tests.faults.world import World
from tests.support.tasks import connect


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.setattr(http, "LONGEST_PAUSE", 0)
    for threads in ("waiting_threads", "editing_threads"):
        monkeypatch.setattr(Capacity, threads, 1)  # so that a seed gives one order of requests
    # Two runs are two processes, which share no lock.
    monkeypatch.setattr(restore_pending, "ONE_AT_A_TIME", nullcontext())
    monkeypatch.setattr(glossary, "_RELATING", nullcontext())
    monkeypatch.setattr(cached_property, "__get__", _get_without_a_lock)
    with ExitStack() as stack:
        logging.disable()
        stack.callback(logging.disable, logging.NOTSET)
        world = stack.enter_context(closing(World()))
        lines = [stack.enter_context(Line(world, conn_id)) for conn_id in ("first", "second")]
        for line in lines:
            connect(monkeypatch, line.conn_id, conn_type="omgov", host=line.url, password=world.bot.token)
        monkeypatch.setattr(HTTPConnectionPool, "urlopen", _carried_by({line.port: line for line in lines}))
        monkeypatch.setattr(process, "Popen", Forked)
        monkeypatch.setattr(process.WorkflowProcess, "run", _lending({line.url: line for line in lines}))
        yield Stage(world, lines, tmp_path, monkeypatch)


def _get_without_a_lock(self, instance, owner=None):
    """Before Python 3.12, all the instances of a class share one."""
    return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


def _carried_by(lines, urlopen=HTTPConnectionPool.urlopen):
    def carry(pool, method, url, body=None, **options):
        return lines[pool.port].carry(partial(urlopen, pool, method, url, body), method, url, body, options)

    return carry


def _lending(lines, run=process.WorkflowProcess.run):
    def lend(self, config, endpoint, dry_run, folder, on_start):
        on_start()  # before the process, and not beside it, so that a seed gives one order of requests
        line = lines[endpoint.url]
        line.is_lent = True
        run(self, config, endpoint, dry_run, folder, lambda: None)
        line.is_lent = False
        line.check_alive()

    return lend
