"""Each job's arguments, with their types, defaults, descriptions and the checks that need no server."""

from airflow_provider_omgov.spec.jobs.access import RestrictSpec
from airflow_provider_omgov.spec.jobs.base import JobSpec
from airflow_provider_omgov.spec.jobs.curation import CurateSpec
from airflow_provider_omgov.spec.jobs.glossary import GlossarySpec
from airflow_provider_omgov.spec.jobs.govern import (
    GateSpec,
    PropagateSpec,
    TagSpec,
)
from airflow_provider_omgov.spec.jobs.lineage import LineageSpec
from airflow_provider_omgov.spec.jobs.tables import IngestSpec, ProfileSpec, QualitySpec, SampleSpec

__all__ = [
    "CurateSpec",
    "GateSpec",
    "GlossarySpec",
    "IngestSpec",
    "JobSpec",
    "LineageSpec",
    "ProfileSpec",
    "PropagateSpec",
    "QualitySpec",
    "RestrictSpec",
    "SampleSpec",
    "TagSpec",
]
