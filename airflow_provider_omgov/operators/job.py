"""Operators whose work is one job, which the runner plans and applies."""

from typing import TYPE_CHECKING, ClassVar

from airflow_provider_omgov.engine.plan import Plan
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

    def work(self, context: "Context") -> None:
        from airflow_provider_omgov.engine.runner import Runner
        from airflow_provider_omgov.runtime.environment import environment_of

        earlier = upstream.planned_before(self, context.get("ti") if self.was_dry else None, self.approved_plan)
        with self.hook.server() as server, environment_of(self, context) as environment:
            runner = Runner(
                server,
                environment,
                dry_run=self.was_dry,
                approved_plan=str(self.approved_plan) if self.needs_approval else None,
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
            plan = runner.plan([self.read_spec()])
        finally:
            self.link_to(runner.page)
        if self.was_dry:
            push(context, "plan_markdown", as_markdown(plan))
            push(context, "plan_fingerprint", planned := fingerprint(plan))
        if self.was_dry and plan.steps:
            upstream.pass_on(self, context.get("ti"), planned, (it for step in plan.steps for it in step.drafts()))
        elif self.needs_approval and plan.steps:
            # Once a plan is applied for real, later tasks must read the catalog, and not its drafts.
            upstream.pass_on(self, context.get("ti"), str(self.approved_plan), ())
        return plan


class SourceOperator(JobOperator):
    """Works through the tables of a source, and shows each real run on the source's service in OpenMetadata."""

    shown_as: ClassVar[Work]
    """The kind of agent whose runs those are."""

    def run_job(self, runner: "Runner", context: "Context") -> None:
        from airflow_provider_omgov.engine.run_history import RunHistory

        if self.was_dry:
            super().run_job(runner, context)
            return
        # Only these are read yet, so that any other wrong argument shows as a failed run.
        spec = SourceSpec.model_validate({name: getattr(self, name) for name in ("claimant", "source", "shard")})
        agent = Agent.of_source(self.shown_as, spec, airflow_page(self.dag_id, self.task_id))
        history = RunHistory(runner.server, agent, self.report, try_of(context.get("ti")))
        self.when_stopped(history.stop)
        with history:
            self.apply(runner, history.announced_in(self.plan(runner, context)), spec, context)

    def apply(self, runner: "Runner", plan: Plan, spec: SourceSpec, context: "Context") -> None:
        """Apply the plan of a real run."""
        runner.apply(plan)
