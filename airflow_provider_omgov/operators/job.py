"""Operators whose work is one job, which the runner plans and applies."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.review import as_markdown, fingerprint
from airflow_provider_omgov.operators import upstream
from airflow_provider_omgov.operators.base import GovernanceOperator, push
from airflow_provider_omgov.runtime.dag import airflow_page, try_of
from airflow_provider_omgov.spec.agent import Agent, Work
from airflow_provider_omgov.spec.jobs.tables import SourceSpec

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.engine.runner import Runner


class JobOperator(GovernanceOperator):
    """Gives its spec to the runner, and passes a dry run's plan on to the tasks after it."""

    takes_approval = True

    def work(self, context: "Context") -> None:
        from airflow_provider_omgov.engine.runner import Runner
        from airflow_provider_omgov.runtime.environment import environment_of

        # A fingerprint may be pasted with spaces. A template that finds no XCom gives None, which approves no plan.
        self.approved_plan = str(self.approved_plan).strip() if self.needs_approval else None
        earlier = upstream.planned_before(self, context.get("ti") if self.was_dry else None, self.approved_plan)
        with self.hook.server() as server, environment_of(self, context) as environment:
            runner = Runner(
                server,
                environment,
                dry_run=self.was_dry,
                approved_plan=self.approved_plan,
                earlier_drafts=earlier,
                report=self.report,
                is_stopped=lambda: self.is_stopped,
            )
            self.run_job(runner, context)

    def run_job(self, runner: "Runner", context: "Context") -> None:
        runner.apply(self.plan(runner, context))

    def plan(self, runner: "Runner", context: "Context") -> Plan:
        """Plan the job. A dry plan is offered for approval, and to the dry tasks downstream."""
        try:
            plan = self.make_plan(runner)
        finally:
            self.link_to(runner.page)
        if self.was_dry:
            push(context, "plan_markdown", as_markdown(plan))
            push(context, "plan_fingerprint", fingerprint(plan))
            push(context, "plan_needs_approval", bool(plan.needs_approval))
        if plan.steps:
            self.pass_on(plan, context)
        return plan

    def make_plan(self, runner: "Runner") -> Plan:
        return runner.plan([self.read_spec()])

    def pass_on(self, plan: Plan, context: "Context") -> None:
        """Tell the dry tasks downstream what of this plan will still be unwritten when they run."""
        if self.was_dry:
            drafts = (it for step in plan.steps for it in step.drafts())
            upstream.pass_on(self, context.get("ti"), fingerprint(plan), drafts)
        elif self.approved_plan:
            upstream.pass_on(self, context.get("ti"), self.approved_plan, ())


class SourceOperator(JobOperator):
    """Works through the tables of its sources, and shows each real run on their services in OpenMetadata."""

    shown_as: Work
    """The kind of agent whose runs those are."""

    def sources(self) -> Sequence[SourceSpec]:
        """The task's sources. No other argument is read yet, so that a wrong one shows as a failed run."""
        return [SourceSpec.model_validate({name: getattr(self, name) for name in ("claimant", "source", "shard")})]

    def agent_of(self, source: SourceSpec) -> Agent:
        return Agent.of_source(self.shown_as, source, airflow_page(self.dag_id, self.task_id))

    def report_of(self, source: SourceSpec, runner: "Runner", whole: Report) -> Report:
        """The part of the report that is shown on this source's service."""
        return whole

    def run_job(self, runner: "Runner", context: "Context") -> None:
        from airflow_provider_omgov.engine.run_history import RunHistory

        if self.was_dry:
            super().run_job(runner, context)
            return
        sources, this_try = self.sources(), try_of(context.get("ti"))
        histories = [
            RunHistory(runner.server, self.agent_of(it), self.report, this_try, partial(self.report_of, it, runner))
            for it in sources
        ]
        with ExitStack() as running:
            for history in histories:
                self.when_stopped(history.stop)
                running.enter_context(history)
            plan = self.plan(runner, context)
            for history in histories:
                plan = history.announced_in(plan)
            self.apply(runner, plan, sources, context)

    def apply(self, runner: "Runner", plan: Plan, sources: Sequence[SourceSpec], context: "Context") -> None:
        """Apply the plan of a real run."""
        runner.apply(plan)
