"""The task at which a person approves a rule set's plan."""

from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.hitl import ApprovalOperator

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.spec.arguments import flag

if TYPE_CHECKING:
    from airflow.sdk import Context


class ApprovePlanOperator(ApprovalOperator):
    """Ask a person about the plan of an earlier task, unless nothing would be written or no approval is needed."""

    template_fields = (*ApprovalOperator.template_fields, "dry_run")

    def __init__(self, *, planned_by: str, always: bool, dry_run: bool | str = False, **kwargs: Any) -> None:
        shown = {"subject": "Apply this plan in OpenMetadata?", "body": pulled(planned_by, "plan_markdown")}
        super().__init__(**shown | kwargs)
        self.planned_by, self.always = planned_by, always
        self.dry_run = dry_run  # type: ignore[assignment,method-assign]

    def execute(self, context: "Context") -> None:
        def planned(key: str) -> Any:
            return context["ti"].xcom_pull(task_ids=self.planned_by, key=key)

        if flag("dry_run", self.dry_run) or planned("plan_fingerprint") == fingerprint(Plan()):
            self.log.info("Nobody is asked, as nothing would be written.")
        elif not self.always and planned("plan_needs_approval") is False:
            self.log.info("Nobody is asked, as the plan needs no approval.")
        else:
            super().execute(context)

    def fingerprint_to_apply(self, otherwise: object) -> str:
        """A template for the applying task's `approved_plan`: the plan's fingerprint, if a person had to see it."""
        planned = pulled(self.planned_by, "plan_fingerprint")
        if self.always:
            return planned
        is_safe = f"{_pull(self.planned_by, 'plan_needs_approval')} is false"
        return f"{{% if {is_safe} %}}{'' if otherwise is None else otherwise}{{% else %}}{planned}{{% endif %}}"


def pulled(task_id: str, key: str) -> str:
    """A template that gives an XCom."""
    return f"{{{{ {_pull(task_id, key)} }}}}"


def _pull(task_id: str, key: str) -> str:
    return f"ti.xcom_pull(task_ids={task_id!r}, key={key!r})"
