"""Runs a service's jobs: the ingestion, and then the work on its rows."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timezone
from functools import partial
from typing import Any

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.urls import server_root
from airflow_provider_omgov.connections import mask_secret
from airflow_provider_omgov.engine.job import Environment
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.openmetadata.endpoint import Endpoint, usable_token
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.runtime.engines import open_engine
from airflow_provider_omgov.sources.tables import Reader
from airflow_provider_omgov.spec.jobs import IngestSpec, JobSpec
from airflow_provider_omgov.spec.rules import ROW_SPECS, RowWorkSpec, SourceEntry
from airflow_provider_omgov.spec.workflow import record_of

_CONFIG = "the workflow's openMetadataServerConfig"


def endpoint_of(client: Any) -> Endpoint:
    """Where the SDK's client connects. It has already fetched a token or a CA that its config only refers to."""
    config = client.client.config
    if config.extra_headers:
        raise ConfigurationError(
            f"LakeSource cannot send the extraHeaders of {_CONFIG}; give it a hostPort that needs none."
        )
    mask_secret(token := usable_token(config.auth_token()[0], None, _CONFIG))
    verify = True if config.verify is None else config.verify  # "no-ssl" checks against the system's CAs
    return Endpoint(url=server_root(str(config.base_url)), token=token, verify=verify, connection=_CONFIG)


def run_jobs(entry: SourceEntry, reader: Reader, endpoint: Endpoint, report: Report) -> None:
    """Run each job to its end, whatever became of those before it: a row job also purges what became sensitive."""
    service = entry.source.service
    mark = f"connector.{service}"  # not the agent's name, which is new whenever the agent is made again
    environment = Environment(
        open_source=lambda _: reader,
        open_engine=open_engine,
        workflow=partial(record_of, mark),
        public_url=endpoint.url,
        started=datetime.now(timezone.utc),
    )
    with closing(Http(endpoint)) as http:
        server = Server(http)
        for spec in _specs(entry, mark):
            try:
                Runner(server, environment, report=report).run([spec])
            except Exception as error:
                report.record([Change.failure(service, error, "task")])


def _specs(entry: SourceEntry, mark: str) -> Iterator[JobSpec]:
    yield IngestSpec(claimant=mark, source=entry.source, **entry.ingest)
    yield RowWorkSpec(claimant=mark, sources={entry.source.service: entry})
    yield from (entry.rows_spec(job, mark) for job in ROW_SPECS if getattr(entry, job) is not None)
