"""The operator that keeps what the other operators refer to."""

from airflow_provider_omgov.operators.job import JobOperator
from airflow_provider_omgov.spec.jobs.organization import OrganizationTaskSpec


class OrganizationOperator(JobOperator):
    """Keep teams, domains, data products and classifications, and the owners and descriptions of services."""

    spec_type = OrganizationTaskSpec
