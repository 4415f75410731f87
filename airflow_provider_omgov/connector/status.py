"""Shows the engine's report and log in the SDK's status and log, which are what OpenMetadata's UI shows."""

import logging

from metadata.generated.schema.entity.services.ingestionPipelines.status import StackTraceError
from metadata.ingestion.api.status import Status
from metadata.utils.logger import ingestion_logger

from airflow_provider_omgov.connections import redacted
from airflow_provider_omgov.engine.report import Report


class StrictStatus(Status):
    """A status that any failure makes a failed run."""

    def calculate_success(self) -> float:
        """The SDK fails a run only if this is under its threshold, which may be 0."""
        return -1 if self.failures else 100

    def show(self, report: Report) -> None:
        """Count each table once, and list every failure and skip."""
        for it in report:
            if it.action == "failed":
                cause = redacted(it.detail if it.kind == "task" else f"{it.entity}: {it.detail}")
                self.failed(StackTraceError(name=it.entity, error=cause, stackTrace=cause))
            elif it.action == "skipped":
                self.warning(it.entity, redacted(it.detail))
            elif it.kind == "table":
                (self.updated_records if it.action in ("updated", "deleted") else self.records).append(it.entity)


class SdkLogHandler(logging.Handler):
    """Logs through the SDK, which has the level that the agent asks for, and may stream the lines to the server."""

    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status

    def emit(self, record: logging.LogRecord) -> None:
        ingestion_logger().log(record.levelno, "%s", message := redacted(record.getMessage()))
        if record.levelno >= logging.WARNING:
            self._status.warning(record.module, message)
