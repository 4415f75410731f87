"""Keeps a tag, its DENY policy, the role, its holders and the tag on every selected asset in step."""

from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.govern.restrict import checks, coverage
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.jobs.govern.restrict.policy import DenyPolicy
from airflow_provider_omgov.jobs.govern.tag import define_tag
from airflow_provider_omgov.spec.jobs import RestrictSpec


class Restricting(Job[RestrictSpec]):
    def plan(self) -> Plan:
        spec, server = self.spec, self.server
        label = server.vocabulary.find(spec.tag)
        if label and label.source != "Classification":
            raise ConfigurationError(f'"{spec.tag}" is a glossary term, which a policy cannot name; use a tag.')
        conn_id = spec.admin_conn_id
        admin = Admin(server, partial(self.environment.connect, conn_id) if conn_id else None)
        deny = DenyPolicy(server, admin, spec)
        checks.refuse_lockout(server, admin.own_user, deny.blocked)
        search = [checks.search(admin, spec)] if deny.blocked else []

        result = Plan(page=("policy", spec.policy_name))
        if admin.problem:
            result.add(Change.failure("admin_conn_id", admin.problem, "argument"))
        if not label:
            result.prepare(define_tag(server, spec.tag, "Assets with this tag are hidden from some users."))
        result.prepare(deny.policy())
        result.prepare(deny.role())
        tagged = coverage.Coverage(server, spec, deny.earlier_services())
        holders = list(deny.holders())
        result.prepare(*holders)
        result.add(*tagged.edits)
        result.add(*deny.former_holders(needs=[it for it in holders if isinstance(it, Step)]))
        result.add(*deny.undeclared_holders())
        result.add(*deny.forget_pruned(needs=result.steps))
        result.add(*search, *checks.holders(server, admin, deny.blocked, tagged.examples))
        result.nothing_matched = why = tagged.why_amiss()
        if why:
            detail = f"{why}; nothing is hidden yet" if tagged.is_empty else why
            result.add(Change(", ".join(spec.select.services), "skipped", detail, "service"))
        return result
