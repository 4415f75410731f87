"""Adds edges to the lineage graph, beside what people and other tools drew."""

from airflow_provider_omgov.jobs.lineage.emission import Emission

__all__ = ["Emission"]
