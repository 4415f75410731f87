"""Brings a source's tables into OpenMetadata, and keeps them in step with it. Start at `planner`."""

from airflow_provider_omgov.jobs.ingest.planner import Ingestion

__all__ = ["Ingestion"]
