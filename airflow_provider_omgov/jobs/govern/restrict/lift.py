"""Lifts a claimant's restrictions whole."""

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.govern.restrict.coverage import Services, plan_untagging, services_of
from airflow_provider_omgov.jobs.govern.restrict.run import AccessJob
from airflow_provider_omgov.jobs.govern.restrict.withdrawal import Withdrawal
from airflow_provider_omgov.spec.jobs.access import LiftSpec


class Lifting(AccessJob[LiftSpec]):
    def plan(self) -> Plan:
        spec, server, run = self.spec, self.server, self.run
        mine = [it for it in server.access.restricting_rules() if spec.claimant in it.state.claims]
        plan = Plan(claims=len(mine), only_edits=True)
        if not spec.only and (lifted := [it for it in mine if it.state.tag not in spec.keep]):
            services = Services(server, services_of(lifted, spec.claimant))
            plan.add(*plan_untagging(run, spec.claimant, {it.state.tag for it in lifted}, services))
            withdrawal = Withdrawal(server, lambda: run.admin(spec.admin_conn_id), spec.claimant, lifted)
            withdrawal.add_to(plan, needs=[*run.groundwork, *plan.steps])
        return plan
