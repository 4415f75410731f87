"""Drains a topic of signed reports into the catalog."""

from airflow_provider_omgov.addons.kafka_reports.drain import Drain, Limits
from airflow_provider_omgov.addons.kafka_reports.session import Session

__all__ = ["Drain", "Limits", "Session"]
