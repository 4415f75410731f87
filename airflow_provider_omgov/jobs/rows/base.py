"""What the jobs that read rows share: samples, profiles and tests."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.jobs.rows.masking.linked_columns import LinkedColumns
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.source_tables import (
    Lineup,
    Located,
    database_of,
    is_anothers,
    locate,
    old_names,
    stored_tables,
    uuid_of,
    why_empty,
)
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.sources.base import Reader
from airflow_provider_omgov.spec.jobs.tables import RowsSpec

RowsSpecT = TypeVar("RowsSpecT", bound=RowsSpec)


class RowsJob(Job[RowsSpecT]):
    """A job that reads the rows of tables that OpenMetadata already has."""

    @cached_property
    def reader(self) -> Reader:
        return self.environment.open_source(self.spec.source)

    @property
    def run_started(self) -> int | None:
        """When the run started, in milliseconds since the epoch."""
        started = self.environment.started
        return int(started.timestamp() * 1000) if started else None

    def start_plan(self, *, even_unlisted: bool = False) -> tuple[Plan, Lineup]:
        """The plan holds the listing's failures. With `even_unlisted`, a source that cannot be listed is one."""
        for tag in self.spec.sensitive_tags:
            self.server.vocabulary.label(tag)  # a typo would mask nothing
        source = self.reader.source
        stored = stored_tables(self.server, source)
        plan = Plan(page=("database", database_of(source).fqn))
        try:
            located, failures = locate(source, self.reader.list_tables(), stored)
            plan.nothing_matched = why_empty(source, self.spec.scope, located)
        except OmgovError as error:
            if not even_unlisted:
                raise
            located, failures = [], [Change.failure(source.service, error, "source")]
        plan.add(*failures)
        return plan, Lineup(stored, located, [it for it in located if self.spec.scope.holds(it.ref.key, it.fqn)])

    def sensitivity(self, table: Asset) -> Sensitivity:
        """What of the table is sensitive by its tags, its columns' names and its lineage."""
        return self.marked(table).with_links(self._linked.of(table))

    def marked(self, asset: Asset) -> Sensitivity:
        """The same without its lineage, so it takes no request."""
        return Sensitivity.of(asset, self.spec.sensitive_tags, self.spec.detect_sensitive)

    def sensitivities(self, tables: Sequence[Asset]) -> Iterator[tuple[Asset, Sensitivity]]:
        """For planning purges. A table whose lineage cannot be read fails later, but its own tags count even so."""
        for table, found in each(tables, self.sensitivity, "Reading lineage"):
            yield table, self.marked(table) if isinstance(found, Exception) else found

    @cached_property
    def _linked(self) -> LinkedColumns:
        return LinkedColumns(self.server, self.spec.sensitive_tags, self.spec.detect_sensitive)

    def ingested(self, located: Located, stored: Mapping[str, Asset]) -> Asset:
        """The table, if OpenMetadata has it and it can be written to. `check_lined_up` compares UUIDs later."""
        if (table := stored.get(located.fqn)) is None:
            error = OmgovError if stored else ConfigurationError  # another DAG may be ingesting just now
            raise error("it is not in OpenMetadata; run IngestTablesOperator first")
        if table.state_error:
            raise ConfigurationError(table.state_error)
        if is_anothers(table, self.reader.origin, uuid_of(table), located.ref.version):
            raise ConfigurationError("another source made the table of this name; give one of them its own database")
        for old, original in old_names(table, stored):
            if lacking := self.not_copied(table, old, original):
                raise OmgovError(f"its old name {old.fqn} has {lacking}; run IngestTablesOperator first")
        return table

    def not_copied(self, table: Asset, old: Asset, original: Asset) -> str | None:
        """In words, a protection that people have put on the table's old name since `original` was copied."""
        now, then = (Sensitivity.of(it, self.spec.sensitive_tags, detect=False) for it in (old, original))
        return "a sensitive tag that is not copied yet" if now.masked - then.masked else None
