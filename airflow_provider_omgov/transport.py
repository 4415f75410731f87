"""An OpenLineage transport that writes what Airflow's operators emit to OpenMetadata."""

import logging
from dataclasses import dataclass, field
from typing import Any

from openlineage.client.serde import Serde
from openlineage.client.transport import Config, Transport

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.runtime.dag import workflow_around
from airflow_provider_omgov.spec.jobs import LineageSpec

log = logging.getLogger(__name__)


@dataclass
class OpenMetadataConfig(Config):
    conn_id: str = OpenMetadataHook.default_conn_name
    namespaces: dict[str, str] = field(default_factory=dict)
    seconds: float = 5
    """The longest that a task waits."""

    @classmethod
    def from_dict(cls, params: dict[str, Any]) -> "OpenMetadataConfig":
        return cls(**{name: value for name, value in params.items() if name != "type"})


class OpenMetadataTransport(Transport):
    kind = "omgov"
    config_class = OpenMetadataConfig

    def __init__(self, config: OpenMetadataConfig) -> None:
        self.config = config

    def emit(self, event: Any) -> None:
        """Lineage is never worth a user's task, so every fault is only logged."""
        try:
            content = Serde.to_dict(event)
            if content.get("eventType") == "COMPLETE" and _names_a_flow(content):
                self._write(content)
        except Exception as error:
            log.warning("No lineage was sent to OpenMetadata: %s", explain(error))

    def _write(self, event: dict[str, Any]) -> None:
        from airflow_provider_omgov.engine.job import Environment
        from airflow_provider_omgov.engine.merging import merge
        from airflow_provider_omgov.engine.runner import apply_plan
        from airflow_provider_omgov.jobs.lineage.emission import Emission

        facets, job = event["run"].get("facets", {}), event["job"]["name"]
        if "omgov" in facets:  # this provider's operators have written exactly what they meant to
            return
        airflow = facets.get("airflow", {})
        dag_id = airflow.get("dag", {}).get("dag_id") or job.partition(".")[0]
        task_id = airflow.get("task", {}).get("task_id") or job.partition(".")[2] or job
        hook, report = OpenMetadataHook(self.config.conn_id), Report()
        spec = LineageSpec(claimant=f"{dag_id}.{task_id}", namespaces=self.config.namespaces, events=(event,))
        workflow = workflow_around(dag_id, task_id, hook.pipeline_service)
        environment = Environment(workflow=lambda: workflow, namespaces=lambda: hook.namespaces)
        with hook.server(within=self.config.seconds) as server:
            emission = Emission(spec, server, environment, in_a_hurry=True)
            apply_plan(merge([emission.plan()], server), report, dry_run=False)
        for failure in report.failures:
            log.warning("Lineage for OpenMetadata %s", failure)


def _names_a_flow(event: dict[str, Any]) -> bool:
    holders = (event["job"], event["run"], *event.get("outputs", ()))
    has_facet = any("lineage" in it.get("facets", ()) for it in holders)
    return has_facet or bool(event.get("inputs") and event.get("outputs"))
