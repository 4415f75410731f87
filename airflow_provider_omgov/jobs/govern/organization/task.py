"""The work of `OrganizationOperator`: the three jobs that a rule set runs apart, one after the other."""

from airflow_provider_omgov.engine.catalog import Catalog
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.govern.organization.deletion import Deletion
from airflow_provider_omgov.jobs.govern.organization.job import Organizing
from airflow_provider_omgov.jobs.govern.organization.services import ServiceCuration
from airflow_provider_omgov.spec.jobs.base import JobSpec
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec, Organization, OrganizationTaskSpec


class OrganizationTask(Job[OrganizationTaskSpec]):
    def plan(self) -> Plan:
        spec, catalog, plan = self.spec, self.server, Plan(only_edits=True)
        assert isinstance(catalog, Catalog)
        jobs: list[tuple[type[Job], JobSpec]] = [(Organizing, spec), (ServiceCuration, spec)]
        if spec.delete_unused and spec.prune:
            sections = {name: getattr(spec, name) for name in (*Organization.model_fields, "services")}
            jobs.append((Deletion, DeleteUnusedSpec(claimant=spec.claimant, **sections)))
        for job, its_spec in jobs:
            catalog.hold(part := job(its_spec, catalog, self.environment, self.dry_run).plan())
            plan.findings += part.findings
            plan.groundwork += part.groundwork
            plan.stages += part.stages
        if not (spec.teams or spec.domains or spec.data_products or spec.classifications or spec.services):
            plan.nothing_matched = "Nothing is declared"
        elif not (plan.steps or plan.findings):
            plan.nothing_matched = f"Nothing that is declared matches only={list(spec.only)}"
        return plan
