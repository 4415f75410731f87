"""Keeps the descriptions, display names and owners of services."""

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.govern.organization.declarations import values_of
from airflow_provider_omgov.jobs.govern.organization.keeper import Keeper
from airflow_provider_omgov.jobs.govern.organization.record import MarkRecord
from airflow_provider_omgov.jobs.govern.organization.settling import Declaration
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.jobs.organization import ServicesSpec


class ServiceCuration(Job[ServicesSpec]):
    """Its steps come after the writes of assets, so that a service that ingestion creates is there by then."""

    def plan(self) -> Plan:
        spec, assets, record = self.spec, self.server.assets, MarkRecord(self.server, self.spec.claimant)
        found = {name: assets.services(name) for name in spec.services if not spec.only or matches(name, spec.only)}
        entries = ((it, spec.services[name]) for name, services in found.items() for it in services)
        declared = [Declaration(it.kind, it.fqn, values_of(entry), entry.overwrite) for it, entry in entries]
        missing = [name for name, services in found.items() if not services]
        if spec.prune and not missing:  # a misspelt name would cost the right one its values
            left = sorted(record.notes.keys() - {it.key for it in declared})
            declared += (Declaration(*key, has_left=True) for key in left if key[0] in ASSETS_OF_SERVICE)

        services = filter(None, (assets.find(*it.key, deleted_too=True) for it in declared))
        stored = {(it.kind, it.fqn): Unit.model_validate(it.as_json()) for it in services}
        plan = Keeper(self.server, record, prune=spec.prune).plan(declared, stored)
        for name in missing:
            detail = f"OpenMetadata has no such service{did_you_mean(name, assets.service_names())}"
            plan.add(Change(name, "failed", detail, "service", permanent=True))
        return plan
