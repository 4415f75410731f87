"""Drains a topic of signed reports into the catalog."""

from airflow_provider_omgov.jobs.consuming.drain import Drain, Limits
from airflow_provider_omgov.jobs.consuming.session import Session

__all__ = ["Drain", "Limits", "Session"]
