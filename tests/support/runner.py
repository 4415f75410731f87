"""Runs several jobs together, as a front end other than an operator does."""

from contextlib import contextmanager

from airflow_provider_omgov.engine.job import Environment
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.runtime.sources import open_reader
from airflow_provider_omgov.spec.workflow import Workflow


@contextmanager
def runner(pipeline_service, conn_id="openmetadata_default", **options):
    workflow = Workflow(service=pipeline_service, name="govern")
    with OpenMetadataHook(conn_id).server() as server:
        yield Runner(server, Environment(open_source=open_reader, workflow=lambda: workflow), **options)
