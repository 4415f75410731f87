"""Brings a source's tables into OpenMetadata, and keeps them in step with it."""

from airflow_provider_omgov.jobs.ingestion.planner import Ingestion

__all__ = ["Ingestion"]
