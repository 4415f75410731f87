"""Shows an SDK workflow's runs in OpenMetadata, with the task's own result. The SDK's would pass at 90 %."""

from airflow_provider_omgov.addons.sdk_workflows.config import service_of
from airflow_provider_omgov.addons.sdk_workflows.workflow import SdkWorkflow
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.run_history import RunHistory
from airflow_provider_omgov.openmetadata.sdk_runs import agent_type
from airflow_provider_omgov.spec.agent import Agent, TaskTry


class SdkRunHistory(RunHistory):
    def __init__(self, workflow: SdkWorkflow, url: str, report: Report, this_try: TaskTry | None) -> None:
        agent = Agent(
            work="tests" if workflow.kind == "TestSuite" else "ingestion",
            service=service_of(workflow.config),
            key=workflow.kind,
            subject=workflow.kind,
            claimant=workflow.spec.claimant,
            url=url,
        )
        super().__init__(workflow.server, agent, report, this_try)
        self._workflow = workflow

    def _create_agent(self) -> bool:
        if service := self._workflow.service():
            self._server.runs.create(self._agent, service, agent_type(self._workflow.kind, self._server.http.is_v2))
        return service is not None

    def _public_reason(self, failure: Change) -> str:
        """Leave out the SDK's words, which can quote a row or a query."""
        return super()._public_reason(failure) if failure.kind == "test" else "See the task's log in Airflow."
