"""OpenMetadata's connection test: checks a service's options, and lists its source."""

from typing import Any

from metadata.generated.schema.entity.automations.workflow import WorkflowStatus
from metadata.generated.schema.entity.services.connections.testConnectionResult import (
    StatusType,
    TestConnectionResult,
    TestConnectionStepResult,
)

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.connections import redacted
from airflow_provider_omgov.connector.options import options_of, read_options
from airflow_provider_omgov.runtime.sources import open_reader


def get_connection(service_connection: Any) -> None:
    """Open nothing: an error here would not reach the test's result."""


def test_connection(metadata: Any, client: None, service_connection: Any, automation_workflow: Any = None) -> Any:  # noqa: PT028
    """Return the SDK's `TestConnectionResult`, and post it to the automation workflow that asked for it."""
    step = {"name": "ListTables", "mandatory": True}
    try:
        step |= {"passed": True, "message": _probe(options_of(service_connection))}
    except Exception as error:
        cause = redacted(explain(error))
        step |= {"passed": False, "message": cause, "errorLog": cause}
    status = StatusType.Successful if step["passed"] else StatusType.Failed
    result = TestConnectionResult(status=status, steps=[TestConnectionStepResult(**step)])
    if automation_workflow:
        metadata.patch_automation_workflow_response(automation_workflow, result, WorkflowStatus.Successful)
    return result


def _probe(options: dict[str, str]) -> str:
    service = options.get("service", "").strip() or "untitled"  # it is tested before it is saved
    listing = open_reader(read_options(options, service).source).list_tables()
    for key, cause in listing.failures.items():
        raise SourceError(f"{key}: {cause}")
    return f"Tables found: {len(listing.tables):,}"
