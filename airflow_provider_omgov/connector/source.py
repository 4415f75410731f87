"""The first step of the SDK's metadata workflow."""

from collections.abc import Iterable
from typing import Any

from metadata.generated.schema.metadataIngestion.workflow import Source as WorkflowSource
from metadata.ingestion.api.step import WorkflowFatalError
from metadata.ingestion.api.steps import Source as SourceStep
from metadata.ingestion.connections.test_connections import raise_test_connection_exception
from typing_extensions import Self

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.gc import rare_gc
from airflow_provider_omgov.common.logs import logging_to
from airflow_provider_omgov.connector.connection_test import test_connection
from airflow_provider_omgov.connector.filters import FilteredReader
from airflow_provider_omgov.connector.settings import read_entry
from airflow_provider_omgov.connector.status import SdkLogHandler, StrictStatus
from airflow_provider_omgov.connector.work import endpoint_of, run_jobs
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.runtime.sources import open_reader

_STOPPED = "The run was stopped before its end; run it again."


class LakeSource(SourceStep):
    """Catalogues the Iceberg or file source that a Custom Database service's options describe.

    It applies its own plans, and gives the SDK's sink nothing: that would overwrite people's edits.
    """

    def __init__(self, config: WorkflowSource, metadata: Any) -> None:
        super().__init__()
        self.config, self.metadata, self.status = config, metadata, StrictStatus()
        self.service_connection = config.serviceConnection.root.config

    @classmethod
    def create(cls, config_dict: dict[str, Any], metadata: Any, pipeline_name: str | None = None) -> Self:
        return cls(WorkflowSource.model_validate(config_dict), metadata)

    @property
    def name(self) -> str:
        return "LakeSource"

    def prepare(self) -> None:
        """Check nothing yet: after an error here, the SDK would leave the run shown as running."""

    def test_connection(self) -> None:
        raise_test_connection_exception(test_connection(self.metadata, None, self.service_connection))

    def close(self) -> None:
        """Nothing is left open after `_iter`."""

    def _iter(self) -> Iterable[Any]:
        report = Report()
        try:
            with logging_to(SdkLogHandler(self.status)), rare_gc():
                self._work(report)
        except Exception as error:
            report.record([Change.failure(self.config.serviceName, error, "task")])
        except BaseException as stop:  # Airflow's kill or time limit, which the SDK would post as a success
            report.record([Change(self.config.serviceName, "failed", _STOPPED, "task")])
            raise WorkflowFatalError(_STOPPED) from stop
        finally:
            self.status.show(report)
        return ()

    def _work(self, report: Report) -> None:
        connection, settings = self.service_connection, self.config.sourceConfig.config
        entry = read_entry(self.config.serviceName, connection, settings)
        reader = FilteredReader(open_reader(entry.source), connection, settings)
        run_jobs(entry, reader, endpoint_of(self.metadata), report)
        for key, setting in reader.left_out.items():
            self.status.filter(key, f"left out by {setting}")
