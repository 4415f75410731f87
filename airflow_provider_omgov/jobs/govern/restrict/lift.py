"""Lifts a claimant's restrictions whole."""

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.govern.restrict.coverage import (
    Services,
    has_failures,
    plan_untagging,
    restrictions_of,
    services_of,
)
from airflow_provider_omgov.jobs.govern.restrict.inheritance import Retagging
from airflow_provider_omgov.jobs.govern.restrict.run import AccessJob
from airflow_provider_omgov.jobs.govern.restrict.withdrawal import Withdrawal
from airflow_provider_omgov.spec.jobs.access import LiftSpec


class Lifting(AccessJob[LiftSpec]):
    def plan(self) -> Plan:
        spec, server, run = self.spec, self.server, self.run
        run.declared += (it for kept in spec.keep for it in restrictions_of(server, kept))
        mine = [it for it in server.access.restricting_rules() if spec.claimant in it.state.claims]
        staying = {it.tag for it in spec.keep}
        lifted = [it for it in mine if it.state.tag not in staying]
        plan = Plan(claims=len(mine), only_edits=True)
        if lifted and self.environment.may_withdraw and not spec.only:
            services = Services(server, services_of(lifted, spec.claimant))
            plan.add(*plan_untagging(run, spec.claimant, {it.state.tag for it in lifted}, services))
            Retagging(run, spec.claimant, services, plan.steps).add_to(plan, lifted)
            if not has_failures(plan.findings):
                withdrawal = Withdrawal(server, lambda: run.admin(spec.admin_conn_id), spec.claimant, lifted)
                withdrawal.add_to(plan, needs=[*run.groundwork, *plan.steps])
        return plan
