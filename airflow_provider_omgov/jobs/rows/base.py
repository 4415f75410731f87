"""What samples, profiles and tests share: which tables they work on, what is sensitive there, and the plan's order."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs import source_tables
from airflow_provider_omgov.jobs.rows.masking.cells import INSPECTED_VALUES, MASK, mask_columns, mask_rows
from airflow_provider_omgov.jobs.rows.masking.linked_columns import LinkedColumns
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.rows.quality.classification import classified_paths
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.jobs.source_tables import Located, database_of, is_anothers, moved_from, uuid_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.sources.tables import NOT_READ, Listing, Reader, Snapshot
from airflow_provider_omgov.spec.globs import is_plain
from airflow_provider_omgov.spec.jobs.tables import MeasuringSpec, RowsSpec
from airflow_provider_omgov.spec.scope import Scope

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.measuring.table import MeasuredTable

_Spec = TypeVar("_Spec", bound=RowsSpec)
_Values = TypeVar("_Values", bound=StoredValues)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan(Step):
    """A step that reads a whole table."""

    located: Located
    is_small: bool
    """If not, it gets a stage of its own, so that memory holds one large table at a time."""


class TaskTables:
    """A source's tables on both sides, and those of them that one task works on. Each mapping is by FQN."""

    def __init__(self, server: Server, reader: Reader, scope: Scope) -> None:
        source, self.is_listed = reader.source, True
        try:
            listing = reader.list_tables()
        except OmgovError as error:  # purges must happen all the same
            listing = Listing(tables=(), failures={source.service: error}, covers=lambda _: False)
            self.is_listed = False
        is_named = scope.only and all(map(is_plain, scope.only))
        named = source_tables.named_tables(server, source, Scope(only=scope.only), listing) if is_named else None
        self.stored = {fqn: it for fqn, it in (named or {}).items() if not it.deleted}
        """The database's tables in OpenMetadata, or just those that `only` names, if both sides have them all."""
        if not self.stored or len(self.stored) != len(scope.only):
            self.stored = {it.fqn: it for it in server.assets.inside(database_of(source), "table")}
        located, self.failures = source_tables.locate(source, scope, listing, self.stored)
        self.located = {it.fqn: it for it in located}
        """Every table that the source lists."""
        self._reader, self._listing = reader, listing
        keys = {fqn: self._key(it) or self._likely_key(it) for fqn, it in self.stored.items()}
        known = (fqn for fqn, key in keys.items() if key and fqn not in self.located and scope.holds(key, fqn))
        self.in_scope = dict.fromkeys(known) | {it.fqn: it for it in located if scope.holds(it.ref.key, it.fqn)}
        """The task's own. None stands for one that the source does not list now, which is only purged."""
        others = (it for fqn, it in self.stored.items() if fqn not in self.located and fqn not in self.in_scope)
        self.unselected = [it.fqn for it in others if it.source and scope.holds(it.source.key, it.fqn)]
        """The database's other ingested tables. Those on which the task has stored values are purged too."""
        self.nothing_matched = source_tables.why_empty(source, scope, located, listing) if self.is_listed else None

    def was_missed(self, table: AnyAsset) -> bool:
        """Whether the table is in a part of the source that could not be listed."""
        return table.fqn not in self.located and (key := self._key(table)) is not None and not self._listing.covers(key)

    def _key(self, table: AnyAsset) -> str | None:
        """The table's name in the source, if it was ingested from there and the source's globs select it."""
        key = table.source and source_tables.key_in(self._listing, [self._reader.origin], table)
        return key if key and self._reader.source.selects(key) else None

    def _likely_key(self, table: StoredAsset) -> str | None:
        """The same for a table that another tool ingested, if its rows were read once and it cannot be listed now."""
        source = self._reader.source
        key = source.key_of(*table.place[-2:])
        if table.source or not self.failures or self._listing.covers(key) or not source.selects(key):
            return None
        state = table.load().state
        return key if state.sample or state.profile or state.quality else None


class RowsJob(Job[_Spec], Generic[_Spec, _Values]):
    """A job that reads the rows of tables that OpenMetadata already has.

    A loaded table is large, so no step keeps one: each reads its own when its turn comes.
    """

    stores: type[_Values]

    @abstractmethod
    def plan_table(self, located: Located, values: _Values) -> Iterable[Step | Change]:
        """The steps and findings for one table that both sides have."""

    def plan_missing(self, located: Located) -> Iterable[Change]:
        """The findings for a table that OpenMetadata lacks."""
        error = OmgovError if self.tables.stored else ConfigurationError  # another DAG may be ingesting just now
        raise error("it is not in OpenMetadata; run IngestTablesOperator first")

    @cached_property
    def reader(self) -> Reader:
        return self.environment.open_source(self.spec.source)

    @cached_property
    def tables(self) -> TaskTables:
        return TaskTables(self.server, self.reader, self.spec.scope)

    @property
    def run_started(self) -> int | None:
        """When the run started, in milliseconds since the epoch."""
        started = self.environment.started
        return int(started.timestamp() * 1000) if started else None

    @cached_property
    def clock(self) -> datetime:
        """The time that filters go by, the same for all of the job's tables."""
        return datetime.fromtimestamp(now() / 1000, timezone.utc)

    @property
    def is_local(self) -> bool:
        """Whether the task itself reads the rows that it measures."""
        return not (isinstance(self.spec, MeasuringSpec) and self.spec.engine)

    @property
    def sample_rows(self) -> int:
        """How many of a table's first rows are searched for sensitive values."""
        return INSPECTED_VALUES

    def plan(self) -> Plan:
        for tag in self.spec.sensitive_tags:
            self.server.vocabulary.label(tag)  # a typo would mask nothing
        source = self.reader.source
        plan = Plan(
            page=("database", database_of(source).fqn), findings=[*self.tables.failures, *self._classified_in_vain()]
        )
        items: list[Step | Change] = []
        # Another task with this mark may select those, and the two would undo each other's masking.
        unselected = () if self.environment.shares_claimant else self.tables.unselected
        for fqn, planned in each([*self.tables.in_scope, *unselected], self._plan_one, "Reading tables"):
            items += [Change.failure(fqn, planned)] if isinstance(planned, Exception) else planned
        purges = dict.fromkeys(it for it in items if isinstance(it, Step) and not it.counted)
        plan.add(*purges)
        large = dict.fromkeys(it for it in items if isinstance(it, Scan) and not (it.is_small and self.is_local))
        plan.add(*(it for it in items if it not in purges and it not in large))
        for scan in large:
            plan.add(scan)
        plan.nothing_matched = self.why_empty(plan)
        if plan.nothing_matched and purges and not self.spec.allow_empty:  # the engine would refuse the purges too
            failure = Change.failure(source.service, ConfigurationError(plan.nothing_matched), "source")
            return Plan(page=plan.page, findings=[*plan.findings, failure], stages=plan.stages[:1])
        return plan

    def why_empty(self, plan: Plan) -> str | None:
        """The reason that the plan has none of the work that was asked for, or None."""
        return self.tables.nothing_matched

    def open_table(self, snapshot: Snapshot, wants: Callable[[str], bool]) -> AbstractContextManager["MeasuredTable"]:
        """The rows to measure. `wants` chooses among the paths of the top-level columns."""
        # Samples need neither DuckDB nor sqlglot, which are slow to import.
        if isinstance(self.spec, MeasuringSpec) and self.spec.engine:
            from airflow_provider_omgov.jobs.rows.measuring.engines.opening import in_engine

            return in_engine(snapshot, wants, self.environment.open_engine(self.spec.engine), self.spec, self.dry_run)
        from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy

        return local_copy(snapshot, wants)

    def detect(self, rows: "MeasuredTable", table: Asset, sensitivity: Sensitivity) -> Collection[str]:
        """The paths of the columns that only their values show to be sensitive."""
        known = {} if self.is_local else self._sampled_values(rows, table)
        fetched = rows.first_values(replace(sensitivity, cleared=sensitivity.cleared.union(known)))
        return mask_columns(rows.spec.columns, {**fetched, **known}, sensitivity).detected

    def _sampled_values(self, rows: "MeasuredTable", table: Asset) -> dict[str, list[Any]]:
        """By path, the plain columns of which a current sample shows enough, so that an engine need send nothing."""
        state, stored = table.state.sample, None
        if self.spec.detect_sensitive and state and state.data == self.sample_digest(table, rows.spec.version):
            with suppress(OmgovError):  # the token need not be one that may see samples
                stored = self.server.samples.columns(table.id)
        sampled = {names.join(name): [it for it in cells if it is not None] for name, cells in (stored or {}).items()}
        return {
            path: cells
            for path, cells in sampled.items()
            if path in rows.top_level and not rows.top_level[path].children and len(cells) >= INSPECTED_VALUES
            if not any(MASK in str(it) or it == NOT_READ for it in cells)
        }

    def read(self, located: Located) -> _Values:
        """The table as it is at this moment. Call it after the slow part, so that a tag added meanwhile counts."""
        fresh = self.server.assets.read(self.tables.stored[located.fqn])
        return self.stores(self.server, fresh, self.sensitivity(fresh))

    def record(self, values: _Values, detected: Collection[str], edit: Callable[[Asset], None]) -> None:
        """Note in the table's state what was just stored. If its tags have changed since, take that back and fail."""

        def checked(draft: Asset) -> None:
            if draft.updated_at != values.table.updated_at:
                # It may have the suggestions for `detected` already, after a lost reply or from another run.
                now = self.sensitivity(draft).also_masking(detected)
                if now != values.sensitivity.also_masking(detected):
                    values.delete(now)
                    raise OmgovError("its tags changed while it was read, so what was stored is deleted; run again")
            edit(draft)

        self.server.assets.update(values.table, checked)

    def own_sensitivity(self, table: Asset) -> Sensitivity:
        """What is sensitive in the table by its tags, its columns' names and its contract."""
        located = self.tables.located.get(table.fqn)
        classified = classified_paths(self.contracts_of(located), table) if located else ()
        return Sensitivity.of(table, self.spec.sensitive_tags, self.spec.detect_sensitive, classified)

    @cached_property
    def contracts(self) -> list[Contract]:
        if not self.spec.contract:
            return []
        # Its checks of tests load DuckDB, which a sample does without.
        from airflow_provider_omgov.jobs.rows.quality.contract_files import read_contracts

        files = ((self.environment.read_file(file, self.spec.aws_conn_id), file) for file in self.spec.contract)
        return [contract for data, file in files for contract in read_contracts(data, file)]

    def contracts_of(self, located: Located) -> list[Contract]:
        return [it for it in self.contracts if it.is_of(located)]

    def sensitivity(self, table: Asset) -> Sensitivity:
        """The same, with what lineage links to a sensitive column."""
        own = self.own_sensitivity(table)
        return own.with_links(dict(self._links.of(table, own)))

    def sample_digest(self, table: Asset, version: str) -> str:
        """A digest of the rows that a sample holds, and of the columns in which it did not look for sensitive ones."""
        cleared = sorted(self.own_sensitivity(table).cleared)
        return digest(version, self.sample_rows, list(table.columns_by_path()), *cleared)

    def _classified_in_vain(self) -> Iterator[Change]:
        """A failure for each contract that classifies columns of no table, and so masks nothing."""
        tables = self.tables.located.values()
        for contract in self.contracts if self.tables.is_listed else ():
            if contract.classified and not any(map(contract.is_of, tables)):
                hint = did_you_mean(contract.place, (it.ref.key for it in tables))
                cause = f"a contract classifies its columns, but the source has no such table{hint}"
                yield Change(contract.place, "failed", cause, "source", permanent=True)

    def _plan_one(self, fqn: str) -> list[Step | Change]:
        """One table's purge, and the rest of its plan. A failure of the rest does not hold back the purge."""
        located, stored = self.tables.in_scope.get(fqn), self.tables.stored.get(fqn)
        if stored is None:
            return list(self.plan_missing(located) if located else ())
        table = stored.load()
        values = self.stores(self.server, table, own := self.own_sensitivity(table))
        if fqn not in self.tables.in_scope and not values.belong_to(self.spec.claimant):
            return []
        items: list[Step | Change] = []
        linked: dict[str, str] = {}
        try:
            linked.update(self._links.of(table, own) if values.may_exist else ())
        except Exception as error:  # the links that were found before it still call for a purge
            items.append(Change.failure(fqn, error))
        values.sensitivity = sensitivity = own.with_links(linked)
        is_unknown = bool(items) and not sensitivity.masked  # links that could not be read are not links that went
        if values.needs_purge and not is_unknown:
            change = Change(fqn, "deleted", "any earlier ones that may show sensitive values", values.kind)
            items.append(Step([change], partial(self._purge, stored, sensitivity), counted=False))
        try:
            if located:
                self._check_writable(located, table)
                items += self.plan_table(located, values)
        except Exception as error:
            items.append(Change.failure(fqn, error))
        return items

    def _purge(self, table: StoredAsset, sensitivity: Sensitivity) -> None:
        self.stores(self.server, self.server.assets.read(table), sensitivity).purge()

    def _check_writable(self, located: Located, table: Asset) -> None:
        if table.state_error:
            raise ConfigurationError(table.state_error)
        uuid = uuid_of(table)
        if uuid and table.source and table.source.origin != self.reader.origin:
            uuid = self.reader.describe(located.ref).uuid
        if is_anothers(table, self.reader.origin, uuid, located.ref.version):
            raise ConfigurationError(
                "another source made the table of this name; give one of them its own database, "
                "or run IngestTablesOperator first if this source has replaced the other"
            )
        if moved_from(table):  # a sensitive tag, an exclusion or a test may be yet to arrive
            raise OmgovError("its rename did not finish; run IngestTablesOperator first")

    @cached_property
    def _links(self) -> LinkedColumns:
        return LinkedColumns(self.server, self.spec.sensitive_tags, self.spec.detect_sensitive, self._detect_upstream)

    def _detect_upstream(self, fqn: str) -> Iterable[str]:
        """The columns of a table upstream whose values are sensitive, but which no sample has tagged so yet."""
        if not (table := self.spec.detect_sensitive and self.server.assets.find("table", fqn)):
            return ()
        if self.tables.was_missed(table):
            raise OmgovError(f"{fqn} feeds it and cannot be checked for sensitive values: it could not be listed")
        if not (located := self.tables.located.get(fqn)):
            return ()
        own, state = self.own_sensitivity(table), table.state
        has_its_tags = all(own.hides(path) for tags in state.labels.values() for path in tags.get(SENSITIVE, ()))
        try:
            spec = None if located.ref.version else self.reader.describe(located.ref)
            data = self.sample_digest(table, spec.version if spec else located.ref.version or "")
            if (spec and spec.is_view) or (state.sample and state.sample.data == data and has_its_tags):
                return own.masked
            sample = self.reader.sample(located.ref, self.sample_rows)
        except OmgovError as error:
            raise OmgovError(f"{fqn} feeds it and cannot be checked for sensitive values: {error}") from None
        return own.masked.union(mask_rows(sample.table.columns, sample.rows, own).detected)
