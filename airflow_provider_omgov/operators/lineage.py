"""The operator that writes lineage."""

from typing import TYPE_CHECKING, Any, cast

from airflow_provider_omgov.operators.base import uris
from airflow_provider_omgov.operators.job import JobOperator
from airflow_provider_omgov.spec.arguments import several
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.jobs import LineageSpec

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.engine.runner import Runner
    from airflow_provider_omgov.jobs.lineage.emission import Emission
    from airflow_provider_omgov.jobs.lineage.flows import Flow


class EmitLineageOperator(JobOperator):
    """Add edges and their column links to the lineage graph, keeping what others drew.

    Without `edges`, `file`, `sql` or `events`, each of the task's inlets is linked to each of its outlets.
    """

    spec_type = LineageSpec
    template_ext = (".sql",)
    template_fields_renderers = {"sql": "sql"}

    edges: Any
    sql: Any
    _written: "tuple[Flow, ...]" = ()

    def given(self) -> dict[str, Any]:
        given = super().given()
        if not any(several(given[name]) for name in ("edges", "file", "sql", "events")):
            given["edges"] = [Edge(inlet, outlet) for inlet in uris(self.inlets) for outlet in uris(self.outlets)]
        return given

    def run_job(self, runner: "Runner", context: "Context") -> None:
        super().run_job(runner, context)
        self._written = () if self.was_dry else tuple(cast("Emission", runner.jobs[0]).flows)

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow_provider_omgov.operators.facets import with_flows

        return with_flows(super().get_openlineage_facets_on_complete(task_instance), self._written)

    def _is_template_file(self, text: str) -> bool:
        """Whether the text names a file of SQL. A table, a column or a job may have a name that ends in .sql too."""
        scripts = [*several(self.sql), *(it.sql for it in several(self.edges) if isinstance(it, Edge))]
        return super()._is_template_file(text) and text in scripts
