"""Lets a function plan among the jobs of a run, against the drafts of the earlier ones."""

from collections.abc import Callable

from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.spec.jobs import JobSpec


class PartSpec(JobSpec):
    job = "jobs.govern.claims.part:Part"

    planner: Callable[[], Plan]


class Part(Job[PartSpec]):
    def plan(self) -> Plan:
        return self.spec.planner()
