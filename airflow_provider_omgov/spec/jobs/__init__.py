"""Each job's arguments, with their types, defaults, descriptions and the checks that need no server."""

from airflow_provider_omgov.spec.jobs.base import JobSpec
from airflow_provider_omgov.spec.jobs.govern import (
    CurateSpec,
    GateSpec,
    GlossarySpec,
    PropagateSpec,
    RestrictSpec,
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
