from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import instance, mapping, several, text, uris
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.runtime.sources import read_file
from airflow_provider_omgov.spec.edge import Edge

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.lineage.flows import Flow
    from airflow_provider_omgov.jobs.lineage.sql import Script
    from airflow_provider_omgov.openmetadata.server import Server

File = str | PathLike[str]


class EmitLineageOperator(GovernanceOperator):
    """Add edges and their column links to the lineage graph, keeping what others drew.

    Without `edges`, `file`, `sql` or `events`, each of the task's inlets is linked to each of its outlets.

    :param file: YAML or CSV files of edges: paths, relative to the DAG's folder, or `s3://` URIs.
    :param sql: Statements, or a `.sql` template. `service`, `database`, `schema` and `dialect` say how to read them.
    :param events: OpenLineage events, as dicts or as JSON or JSON Lines files.
    :param namespaces: From a namespace or URI prefix to the service, database or schema that catalogues it.
    :param prune: Remove what this task wrote earlier and no longer declares.
    """

    template_fields = (
        *GovernanceOperator.template_fields,
        *(
            "edges",
            "file",
            "csv_options",
            "sql",
            "events",
            "service",
            "database",
            "schema",
            "dialect",
            "namespaces",
            "aws_conn_id",
            "prune",
        ),
    )
    template_ext = (".sql",)
    template_fields_renderers = {"sql": "sql"}

    def __init__(
        self,
        *,
        edges: Sequence[Edge] = (),
        file: File | Sequence[File] | None = None,
        csv_options: Mapping[str, Any] | None = None,
        sql: str | Sequence[str] | None = None,
        service: str | None = None,
        database: str = "default",
        schema: str | None = None,
        dialect: str = "ansi",
        events: File | Mapping[str, Any] | Sequence[File | Mapping[str, Any]] | None = None,
        namespaces: Mapping[str, str] | None = None,
        aws_conn_id: str | None = None,
        prune: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.edges = edges
        self.file = file
        self.csv_options = csv_options
        self.sql = sql
        self.service = service
        self.database = database
        self.schema = schema
        self.dialect = dialect
        self.events = events
        self.namespaces = namespaces
        self.aws_conn_id = aws_conn_id
        self.prune = prune
        self._flows: list[Flow] = []

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.lineage import Emission

        edges = [
            replace(it, columns=mapping("columns", instance("edges", it, Edge).columns)) for it in several(self.edges)
        ]
        files, events, scripts = several(self.file), several(self.events), self._scripts()
        if not (edges or files or events or scripts):
            edges = [Edge(inlet, outlet) for inlet in uris(self.inlets) for outlet in uris(self.outlets)]
        emission = Emission(
            server=server,
            workflow=self.workflow(),
            owner=self.claimant,
            namespaces=self.hook.namespaces | mapping("namespaces", self.namespaces),
            edges=edges,
            edge_files=[str(file) for file in files],
            csv_options=mapping("csv_options", self.csv_options),
            scripts=scripts,
            events=[it for it in events if isinstance(it, Mapping)],
            event_files=[str(it) for it in events if not isinstance(it, Mapping)],
            read=partial(read_file, conn_id=text("aws_conn_id", self.aws_conn_id), folder=self.dag_folder),
            only=self.only_globs,
            prune=self.pruning(self.prune),
        )
        self._flows = emission.flows
        return emission.plan()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        from airflow_provider_omgov.operators.facets import with_flows

        return with_flows(
            super().get_openlineage_facets_on_complete(task_instance), () if self.was_dry else self._flows
        )

    def _is_template_file(self, text: str) -> bool:
        """Airflow would also look for the file of a table, a column or a job whose name ends in .sql."""
        scripts = [*several(self.sql), *(it.sql for it in several(self.edges) if isinstance(it, Edge))]
        return super()._is_template_file(text) and text in scripts

    def _scripts(self) -> list["Script"]:
        if not (statements := several(self.sql)):
            return []
        from airflow_provider_omgov.jobs.lineage.sql import Script

        if not (service := text("service", self.service)):
            raise ConfigurationError("sql needs service: the one in OpenMetadata that its tables are in.")
        return [
            Script(
                text=[instance("sql", it, str) for it in statements],
                service=service,
                database=text("database", self.database) or "default",
                schema=text("schema", self.schema),
                dialect=text("dialect", self.dialect) or "ansi",
            )
        ]
