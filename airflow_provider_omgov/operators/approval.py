"""The task at which a person approves a plan."""

from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.hitl import ApprovalOperator

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.operators.base import AirflowFailException, pulled, push
from airflow_provider_omgov.spec.arguments import flag

if TYPE_CHECKING:
    from airflow.sdk import Context


class ApprovePlanOperator(ApprovalOperator):
    """Ask a person about the plan of an earlier task. Nobody is asked if nothing would be written.

    :param planned_by: The id of the task that made the plan, in a dry run.
    :param always: If false, ask only about a rule set's plan that needs approval.
    :param approved_plan: What the applying task is held to, if the plan needs no approval.
    :param dry_run: Whether the applying task is dry too.
    """

    template_fields = (*ApprovalOperator.template_fields, "approved_plan", "dry_run")

    def __init__(
        self,
        *,
        planned_by: str,
        always: bool = True,
        approved_plan: str | None = None,
        dry_run: bool | str = False,
        **kwargs: Any,
    ) -> None:
        shown = {"subject": "Apply this plan in OpenMetadata?", "body": pulled(planned_by, "plan_markdown")}
        super().__init__(**shown | kwargs)
        self.planned_by, self.always, self.approved_plan = planned_by, always, approved_plan
        self.dry_run = dry_run  # type: ignore[assignment,method-assign]

    @property
    def fingerprint(self) -> str:
        """The applying task's `approved_plan`. The planning task's XCom would change if that alone ran again."""
        return pulled(self.task_id, "approved_plan")

    def execute(self, context: "Context") -> None:
        ti = context["ti"]
        if not self.always and ti.xcom_pull(task_ids=self.planned_by, key="plan_needs_approval") is False:
            self.log.info("Nobody is asked, as the plan needs no approval.")
            push(context, "approved_plan", self.approved_plan or "")
            return
        planned = ti.xcom_pull(task_ids=self.planned_by, key="plan_fingerprint")
        is_harmless = flag("dry_run", self.dry_run) or planned == fingerprint(Plan())
        if ti.try_number > 1 and not is_harmless:
            raise AirflowFailException(
                "Airflow would show the plan of this task's first try, which may not be the one to be applied, "
                "so nobody is asked. Trigger the DAG again."
            )
        push(context, "approved_plan", planned)
        if is_harmless:
            self.log.info("Nobody is asked, as nothing would be written.")
        else:
            super().execute(context)
