"""The arguments of the jobs that work through a source's tables: ingestion, samples, profiles and tests."""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag, model_validator
from typing_extensions import Self

from airflow_provider_omgov.spec.arguments import (
    ArgumentError,
    Flag,
    OptionalText,
    Texts,
    WholeNumber,
    between,
    declared,
    index_and_count,
    read_by,
    required_text,
    several,
)
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune
from airflow_provider_omgov.spec.names import check_name
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.scope import Scope
from airflow_provider_omgov.spec.source import CsvSource, FileSource, IcebergSource, Source


def _kind_of(source: Mapping[str, Any]) -> str:
    """Which source a dict describes. An object never comes here: it stays what it is."""
    if "uri" not in source:
        return "(iceberg)"
    return "(files)" if "formats" in source else "(csv)"


_EitherSource = Annotated[
    Annotated[IcebergSource, Tag("(iceberg)")]
    | Annotated[CsvSource, Tag("(csv)")]
    | Annotated[FileSource, Tag("(files)"), Field(json_schema_extra={"required": ["formats"]})],
    Discriminator(_kind_of),
]


class SourceSpec(JobSpec):
    source: Annotated[_EitherSource, declared(Source, "a source, such as an IcebergSource or a FileSource")]
    """The tables, and the service and database that catalogue them."""
    only: Texts = ()
    """Globs on a table's key or FQN that narrow this run. Such a run prunes nothing, and retires no dropped table."""
    shard: Annotated[tuple[int, int], read_by(index_and_count, tuple[int, int])] = (0, 1)
    """`(index, count)`: take only this share of the tables, counted from 0. A table is always in the same share."""
    force: Flag = False
    """Redo the work even where nothing seems to have changed."""

    @property
    def subject(self) -> str:
        return f"{self.source.service}.{self.source.database}"

    @property
    def scope(self) -> Scope:
        return Scope(only=self.only, shard=self.shard)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        check_name("service", self.source.service)
        check_name("database", self.source.database)
        return self


class IngestSpec(SourceSpec):
    job = "jobs.ingest.planner:Ingestion"
    fails_alone = True

    force: Flag = False
    """Read files that look unchanged, take over a table that another source made, create the database `default` though
    another one has tables of these names, and accept the loss of a sensitive column."""
    tags: Texts = ()
    """Tags or glossary terms to keep on every table."""
    prune: Prune = False
    """Remove the tags that this task put on its tables earlier and no longer lists."""
    overwrite_descriptions: Flag = False
    """Let the source's comments replace descriptions that people edited."""
    allow_mass_deletion: Flag = False
    """Soft-delete missing tables even if they are all, or over 30% of ten or more."""


class RowsSpec(SourceSpec):
    sensitive_tags: Texts = ()
    """Tags or glossary terms that make a column or table sensitive, as `PII.Sensitive` always does."""
    detect_sensitive: Flag = True
    """Also count as sensitive the columns whose names or values plainly are. Samples suggest the tag for those."""
    contract: Texts = ()
    """Contracts, as paths from the DAG's folder or URIs. Tests check them, and every job masks what they classify."""
    aws_conn_id: OptionalText = None
    """The connection for files in a bucket."""


class SampleSpec(RowsSpec):
    job = "jobs.rows.sample:SampleJob"

    rows: Annotated[int, between(1, 1000)] = 50
    """How many rows of each table to store."""


class MeasuringSpec(RowsSpec):
    engine: OptionalText = None
    """The connection to a Spark, Trino or StarRocks that reads the source's tables. The work then runs there."""
    engine_catalog: OptionalText = None
    """The engine's name for the source's catalog. By default, the connection's `catalog`."""
    engine_timeout: WholeNumber = 3600
    """Seconds that one query on the engine may take."""

    @model_validator(mode="after")
    def _check_engine(self) -> Self:
        if self.engine and not isinstance(self.source, IcebergSource):
            raise ArgumentError("engine", "works only with an Iceberg source; take it out")
        if self.engine_catalog and not self.engine:
            raise ArgumentError("engine_catalog", "needs an engine; give that too, or take it out")
        return self


class ProfileSpec(MeasuringSpec):
    job = "jobs.rows.profile:ProfileJob"

    quick: Flag = False
    """Read only the metadata of Iceberg, Delta, Parquet or ORC, for the tables whose rows it counts exactly."""


def _tests_or_files(name: str, value: Any) -> list[Any]:
    items = [str(it) if isinstance(it, PathLike) else it for it in several(value)]
    if wrong := [it for it in items if not isinstance(it, QualityTest | dict | str)]:
        raise ArgumentError(name, f"takes QualityTest objects and files, not {type(wrong[0]).__name__}")
    return items


def _branch_or_tag(name: str, value: Any) -> str | None:
    """A template that comes out blank must not have the table itself tested in place of the branch."""
    return None if value is None else required_text(name, value)


class QualitySpec(MeasuringSpec):
    job = "jobs.rows.quality.job:QualityJob"

    tests: Annotated[tuple[QualityTest | str, ...], read_by(_tests_or_files, str | list[QualityTest | str])] = ()
    """Tests to register and run beside those made in the UI: `QualityTest` objects, or YAML files of them."""
    accept_unchecked: Texts = ()
    """Globs on a contract's promises that cannot be checked. These do not fail the task, and are still named."""
    warn: Texts = ()
    """Globs on a test's name or FQN. Its failure is posted, but does not fail the task."""
    skip: Texts = ()
    """Globs on tests not to run, such as those of a kind that is not supported."""
    ref: Annotated[str | None, read_by(_branch_or_tag, str | None)] = None
    """An Iceberg branch or tag to test in place of the table. Its results decide the task, and are not posted."""
    sql_timeout: WholeNumber = 300
    """Seconds that one custom SQL test may take."""
    sql_memory: WholeNumber = 512
    """MiB that one custom SQL test may use."""

    @model_validator(mode="after")
    def _check_ref(self) -> Self:
        if self.ref and not isinstance(self.source, IcebergSource):
            raise ArgumentError("ref", "needs an IcebergSource, as only Iceberg tables have branches and tags")
        return self


class ReleaseTestsSpec(JobSpec):
    """Retires the claimant's tests and contracts, except in the databases where a task of its own keeps them."""

    job = "jobs.rows.quality.release:TestRelease"

    keep: Texts = ()
    """The FQNs of those databases."""
    services: Texts = ()
    """Services to search, besides those in which the claimant has noted tests."""
    released_with: Texts = ()
    """The marks that the same run releases."""
