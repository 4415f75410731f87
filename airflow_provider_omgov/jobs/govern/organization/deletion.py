"""Deletes what a mark created and no longer declares, if nothing uses it."""

from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.govern.organization.declarations import KINDS, declarations_of
from airflow_provider_omgov.jobs.govern.organization.keeper import change_of
from airflow_provider_omgov.jobs.govern.organization.record import Record
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec


class Deletion(Job[DeleteUnusedSpec]):
    def plan(self) -> Plan:
        declared = {it.key for it in declarations_of(self.server, self.spec)}
        notes = Record(self.server, self.spec.claimant).notes
        left = (key for key, it in sorted(notes.items()) if key[0] in KINDS and it.made and key not in declared)
        return Plan(findings=[change_of(key, "skipped", "it stays, as its use cannot be checked") for key in left])
