"""The arguments of the job that writes lineage."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.arguments import (
    ONE_OR_MORE,
    OptionalText,
    Options,
    Texts,
    declared,
    mapping,
    read_by,
    several,
    text_or,
)
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune

_Edge = Annotated[
    Edge, declared(Edge, "Edge objects"), AfterValidator(lambda it: replace(it, columns=mapping("columns", it.columns)))
]


def _events_or_files(_: str, value: Any) -> list[Any]:
    return [it if isinstance(it, Mapping) else str(it) for it in several(value)]


class LineageSpec(JobSpec):
    job = "jobs.lineage.emission:Emission"

    edges: Annotated[tuple[_Edge, ...], ONE_OR_MORE] = ()
    """Edges, with their column links."""
    file: Texts = ()
    """YAML or CSV files of edges, of up to 64 MiB each: paths, relative to the DAG's folder, or buckets' URIs."""
    csv_options: Options = {}
    """Options of `CsvSource`, such as `encoding`, for a CSV file whose form is not detected."""
    sql: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Statements, or a `.sql` template. Several texts run one after another, in one session."""
    service: OptionalText = None
    """The service that the SQL's tables are in."""
    database: Annotated[str, text_or("default")] = "default"
    """The database of the SQL's tables, where it names none."""
    schema_: OptionalText = Field(default=None, alias="schema")
    """The schema of the SQL's tables, where it names none."""
    dialect: Annotated[str, text_or("ansi")] = "ansi"
    """The SQL's dialect: `ansi`, or one of sqlglot's, such as `postgres` or `starrocks`."""
    events: Annotated[tuple[Any, ...], read_by(_events_or_files, str | list[str | dict[str, Any]])] = ()
    """OpenLineage events, as dicts or as JSON or JSON Lines files of up to 64 MiB each."""
    namespaces: Options = {}
    """From a namespace or URI prefix to the service, database or schema that catalogues it."""
    aws_conn_id: OptionalText = None
    """The connection for files in a bucket."""
    prune: Prune = False
    """Remove what this task wrote earlier and no longer declares."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sql and not self.service:
            raise ConfigurationError("sql needs service: the one in OpenMetadata that its tables are in.")
        return self
