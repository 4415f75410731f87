"""Shows a stock workflow's runs in OpenMetadata, with the task's own verdict. The SDK's would pass at 90 %."""

from airflow_provider_omgov.addons.sdk_workflows import StockWorkflow
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.run_history import Recording
from airflow_provider_omgov.openmetadata.sdk_runs import agent_type


class StockRecording(Recording):
    """Writes nothing until the config has proved valid."""

    _workflow: StockWorkflow | None = None

    def begin(self, workflow: StockWorkflow) -> None:
        self._workflow = workflow
        self._announce()

    def _find_agent(self) -> bool:
        return bool(self._workflow) and super()._find_agent()

    def _create_agent(self) -> bool:
        if not self._workflow or not (service := self._workflow.service()):
            return False
        self._server.runs.create(self._agent, service, agent_type(self._workflow.kind, self._server.http.is_v2))
        return True

    def _public_reason(self, failure: Change) -> str:
        """The SDK's words can quote a row or a query."""
        return super()._public_reason(failure) if failure.kind == "test" else "See the task's log in Airflow."
