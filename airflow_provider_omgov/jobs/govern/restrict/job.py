"""Keeps a tag, its DENY policy, the role, its holders and the tag on every selected asset in step."""

from dataclasses import replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.govern.restrict import checks
from airflow_provider_omgov.jobs.govern.restrict.coverage import (
    Coverage,
    Services,
    has_failures,
    plan_untagging,
    services_of,
)
from airflow_provider_omgov.jobs.govern.restrict.inheritance import Retagging
from airflow_provider_omgov.jobs.govern.restrict.policy import DenyPolicy
from airflow_provider_omgov.jobs.govern.restrict.run import AccessJob
from airflow_provider_omgov.jobs.govern.restrict.whole_services import unnamed_services
from airflow_provider_omgov.jobs.govern.restrict.withdrawal import Withdrawal
from airflow_provider_omgov.jobs.govern.tag import define_tag
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.names import RESTRICTING_DESCRIPTION, why_search_shows


class Restricting(AccessJob[RestrictSpec]):
    def plan(self) -> Plan:
        server, run, may_lift = self.server, self.run, self.environment.may_withdraw
        spec = self.spec if may_lift else self.spec.model_copy(update={"prune": False})
        label = server.vocabulary.find(spec.tag)
        if label and label.source != "Classification":
            raise ConfigurationError(f'"{spec.tag}" is a glossary term, which a policy cannot name; use a tag.')
        admin = run.admin(spec.admin_conn_id)
        deny = DenyPolicy(server, admin, spec)
        audience = checks.Audience(server, admin, deny.blocked, deny.exceptions)
        audience.refuse_lockout()
        search = list(checks.search_once(run, spec)) if deny.blocked else []

        plan = Plan(page=("policy", spec.policy_name))
        if deny.blocked and (leak := why_search_shows(spec.tag)):
            if deny.is_new:
                raise ConfigurationError(leak)
            plan.add(Change(spec.tag, "failed", leak, "tag", permanent=True))  # it still hides the assets' pages
        if admin.problem:
            plan.add(Change.failure("admin_conn_id", admin.problem, "argument"))
        if not label:
            plan.prepare(define_tag(server, spec.tag, RESTRICTING_DESCRIPTION))
        plan.prepare(deny.policy())
        recorded = plan.steps  # what is given before the policy has recorded it would later pass for a person's work
        for stage in ([deny.role()], deny.holders()):
            plan.prepare(*(replace(it, needs=recorded) if isinstance(it, Step) else it for it in stage))
        run.groundwork += plan.steps
        run.before_admitting += plan.steps

        coverage = self._cover_and_prune(spec, plan, deny)
        plan.add(*deny.new_services(needs=recorded), *unnamed_services(server, spec.select))
        plan.add(*deny.still_blocked() if may_lift else ())
        plan.add(*audience.checks(coverage.examples, is_in_force=not plan.steps), *search)
        plan.nothing_matched = why = coverage.why_amiss()
        if why:
            detail = f"{why}; nothing is hidden yet" if coverage.is_empty else why
            plan.add(Change(", ".join(self._services), "skipped", detail, "service"))
        return plan

    @property
    def _services(self) -> list[str]:
        return list(dict.fromkeys(name for select in self.spec.select for name in select.services))

    def _cover_and_prune(self, spec: RestrictSpec, plan: Plan, deny: DenyPolicy) -> Coverage:
        server, run = self.server, self.run
        if not spec.prune:
            plan.add(*(coverage := Coverage(run, spec)).edits(plan.steps))
            return coverage
        rules = server.access.restricting_rules()
        mine = [it for it in rules if it.state.tag == spec.tag and spec.claimant in it.state.claims]
        services = Services(server, {*self._services, *deny.earlier_services, *services_of(mine, spec.claimant)})
        coverage = Coverage(run, spec)  # second, so that the whole listing answers its reads
        untagging = list(plan_untagging(run, spec.claimant, [spec.tag], services, coverage))
        plan.add(*coverage.edits(plan.steps), *untagging)
        retagging = Retagging(run, spec.claimant, services, untagging, coverage.restrictions)
        deny.covered_services = retagging.add_to(plan, [deny.rule])
        if has_failures(untagging):  # the stored selectors tell a later run where to look for the tag
            return coverage
        plan.add(*deny.former_holders(needs=run.before_admitting))
        plan.add(*deny.forget_pruned(needs=[*run.before_admitting, *plan.steps]))
        # The task had another rule if it has changed between teams and except_teams, or names another policy.
        if replaced := [it for it in mine if it.key != deny.rule.key]:
            withdrawal = Withdrawal(server, lambda: run.admin(spec.admin_conn_id), spec.claimant, replaced, [deny.rule])
            withdrawal.add_to(plan, needs=[*run.before_admitting, *plan.steps])
        return coverage
