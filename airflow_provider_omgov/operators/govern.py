"""The operators that govern what is already in the catalog."""

from typing import Any

from airflow_provider_omgov.operators.base import uris
from airflow_provider_omgov.operators.job import JobOperator
from airflow_provider_omgov.spec.jobs import CurateSpec, GateSpec, GlossarySpec, PropagateSpec, RestrictSpec, TagSpec


class BulkTagOperator(JobOperator):
    """Keep tags or glossary terms on every asset or column that a selector matches."""

    spec_type = TagSpec


class CurateOperator(JobOperator):
    """Keep owners, a domain, a tier and custom properties on every asset that a selector matches."""

    spec_type = CurateSpec


class RestrictAccessOperator(JobOperator):
    """Hide what a selector matches from some users and teams, by a tag and a policy that denies it."""

    spec_type = RestrictSpec


class ImportGlossaryOperator(JobOperator):
    """Create and update a glossary's terms from a CSV file. Nothing is written unless the whole file is right."""

    spec_type = GlossarySpec


class PropagateTagsOperator(JobOperator):
    """Carry tags from the selected assets and their columns to everything downstream, in any service."""

    spec_type = PropagateSpec


class GovernanceGateOperator(JobOperator):
    """Fail if an input carries a forbidden tag, has no owner, or has a test that does not pass."""

    spec_type = GateSpec

    def given(self) -> dict[str, Any]:
        return super().given() | {"inlets": uris(self.inlets)}
