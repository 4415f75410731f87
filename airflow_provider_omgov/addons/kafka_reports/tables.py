"""Applies table records, with the parts of ingestion that create and update a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from airflow_provider_omgov.addons.kafka_reports.session import OLD_REPORT, DrainSession, Received, fqn_of, superseded
from airflow_provider_omgov.addons.kafka_reports.verdicts import BadRecord, ServerFailure, Verdict, Verdicts
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import UnfitError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.restrictions import apply_restrictions, stored_restrictions
from airflow_provider_omgov.engine.table_finder import TableFinder
from airflow_provider_omgov.jobs.ingest.columns.foreign_keys import Referrers
from airflow_provider_omgov.jobs.ingest.parents import Parents
from airflow_provider_omgov.jobs.ingest.planner import restrictions_of
from airflow_provider_omgov.jobs.ingest.update import TableUpdate, plan_table
from airflow_provider_omgov.jobs.source_tables import Located, all_tables
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import SourceState
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.reporter.records import ReportedColumn, TableRecord
from airflow_provider_omgov.sources.tables import ColumnSpec, TableRef, TableSpec
from airflow_provider_omgov.spec.source import Source

Queues = dict[str, list[Received[TableRecord]]]
"""By FQN, the newest first."""
ORIGIN = digest("reports")
"""Marks the tables that records have made."""

_NEED_LENGTH = ("CHAR", "VARCHAR", "BINARY", "VARBINARY")
_KNOWN = (
    *("TINYINT", "SMALLINT", "INT", "BIGINT", "LONG", "FLOAT", "DOUBLE", "DECIMAL", "NUMERIC", "NUMBER", "BOOLEAN"),
    *("DATE", "TIME", "DATETIME", "TIMESTAMP", "TIMESTAMPZ", "INTERVAL", "STRING", "TEXT", "BYTES", "BLOB", "BYTEA"),
    *("UUID", "JSON", "XML", "ENUM", "GEOMETRY", "GEOGRAPHY", "VARIANT", "ARRAY", "MAP", "STRUCT", *_NEED_LENGTH),
)
_TYPES = {name.lower(): name for name in _KNOWN} | {
    **{"integer": "INT", "real": "FLOAT", "bool": "BOOLEAN", "jsonb": "JSON", "list": "ARRAY"},
    **{"timestamptz": "TIMESTAMPZ", "character": "CHAR", "character varying": "VARCHAR", "nvarchar": "VARCHAR"},
    **{"int2": "SMALLINT", "int4": "INT", "int32": "INT", "int64": "BIGINT", "float32": "FLOAT", "float64": "DOUBLE"},
    "varchar2": "VARCHAR",
}
_TYPE = re.compile(r"\s*(character varying|\w*)\s*(?:\(\s*([0-9]{1,9})\s*(?:,\s*([0-9]{1,9})\s*)?\))?<?(.*)")


@dataclass(frozen=True, kw_only=True)
class ReportedUpdate(TableUpdate):
    """An update that never takes a table back to an earlier record."""

    as_of: int
    """When the reported definition was true."""

    def definition_for(self, table: Asset) -> TableSpec | None:
        return None if self._has_report(table) else self.spec

    def new_source(self) -> SourceState:
        return super().new_source().model_copy(update={"as_of": self.as_of})

    def plan(self, stored: StoredAsset) -> Step | Change:
        if not self._has_report(table := stored.load()):
            return super().plan(stored)
        if table.deleted:
            return Change(table.fqn, "skipped", "it was deleted after this was reported", OLD_REPORT)
        planned, is_other = super().plan(stored), table.source and table.source.version != self.located.ref.version
        return superseded(table.fqn) if is_other and planned == Change(table.fqn, "unchanged") else planned

    def _has_report(self, table: Asset) -> bool:
        """Whether the table has this record, or a later one."""
        return table.source is not None and table.source.origin in self.origins and table.source.as_of >= self.as_of


def apply(session: DrainSession, batch: Sequence[Received[TableRecord]]) -> Verdicts:
    databases: dict[Source, Queues] = {}
    for it in sorted(batch, key=lambda it: -it.record.at):
        source = Source(service=it.record.service, database=it.record.database)
        databases.setdefault(source, {}).setdefault(fqn_of(it.record), []).append(it)
    verdicts: Verdicts = {}
    for source, queues in databases.items():
        while queues:
            queues = _apply_newest(session, source, queues, verdicts)
    return verdicts


def _apply_newest(session: DrainSession, source: Source, queues: Queues, verdicts: Verdicts) -> Queues:
    """Apply each table's newest record. Returns the earlier records of the tables whose newest is bad."""
    failures = _ingest(session, source, {fqn: queue[0].record for fqn, queue in queues.items()})
    remaining = {}
    for fqn, (newest, *earlier) in queues.items():
        if (verdict := failures.get(fqn)) is None:
            session.report.record([superseded(fqn)] * any(it.record != newest.record for it in earlier))
        elif isinstance(verdict, BadRecord):
            verdicts[newest.record_id], remaining[fqn] = verdict, earlier
        else:
            verdicts.update((it.record_id, verdict) for it in (newest, *earlier))
    return {fqn: queue for fqn, queue in remaining.items() if queue}


def _ingest(session: DrainSession, source: Source, records: Mapping[str, TableRecord]) -> dict[str, Verdict]:
    """Create or update these tables. Returns the failures by FQN."""
    server = session.server
    try:
        parents, restrictions = Parents(server, source), restrictions_of(server, source.service)
        parents.read_schemas(records)
    except Exception as error:
        return dict.fromkeys(records, _verdict(error))
    referrers = Referrers(partial(all_tables, server, source))
    at_the_end = cache(partial(stored_restrictions, server, source.service))
    finder = TableFinder(server.assets, deleted_too=True)
    finder.expect(records)

    def plan_one(fqn: str) -> Step | Change:
        ref, spec = described(records[fqn])
        update = ReportedUpdate(
            server=server,
            located=Located(ref, fqn),
            spec=spec,
            origins=[ORIGIN],
            referrers=referrers,
            tag=partial(apply_restrictions, restrictions),
            force=session.force,
            as_of=records[fqn].at,
        )
        stored = finder.find(fqn)
        # A bulk write would go over a later report that another run has just created.
        return update.plan(stored) if stored else plan_table(update, at_the_end, in_bulk=False)

    plan, planned = Plan(), dict(each(list(records), plan_one, "Finding tables"))
    written = [fqn for fqn, it in planned.items() if isinstance(it, Step)]
    parents.provide(plan, written, restrictions, records)
    plan.add(*(it for it in planned.values() if not isinstance(it, Exception)))
    failures = {fqn: _verdict(it, f"{fqn}: ") for fqn, it in planned.items() if isinstance(it, Exception)}
    return session.apply(plan, records) | failures


def _verdict(error: Exception, prefix: str = "") -> Verdict:
    verdict = BadRecord(str(error)) if isinstance(error, UnfitError) else ServerFailure.of(error)
    return replace(verdict, reason=prefix + verdict.reason)


def described(record: TableRecord) -> tuple[TableRef, TableSpec]:
    """The reported table's names and its definition, with a version that changes with anything in the record."""
    version = digest(record.model_dump(by_alias=True, exclude_defaults=True))
    key = f"{record.schema_name}.{record.table}"
    ref = TableRef(key=key, schema=record.schema_name, name=record.table, version=version)
    return ref, TableSpec(
        columns=tuple(map(_column, record.columns)),
        version=version,
        is_view=record.view,
        comment=record.description or None,
        primary_key=tuple(record.primary_key),
    )


def _column(column: ReportedColumn) -> ColumnSpec:
    kind, size, scale, rest = _read_type(column.type)
    item = _read_type(rest)[0] if kind == "ARRAY" else None
    if column.type.rstrip().endswith("[]"):
        kind, item = "ARRAY", kind
    if column.fields:  # only a struct shows its fields; its text still says what it is
        kind, item = "STRUCT", None
    is_decimal = kind in ("DECIMAL", "NUMERIC", "NUMBER") and size is not None and (scale or 0) <= size
    return ColumnSpec(
        name=column.name,
        data_type=kind,
        type_text=column.type,
        item_type=item,
        length=(size or 0) if kind in _NEED_LENGTH else None,
        precision=size if is_decimal else None,
        scale=scale if is_decimal else None,
        comment=column.description or None,
        children=tuple(map(_column, column.fields)),
    )


def _read_type(text: str) -> tuple[str, int | None, int | None, str]:
    """Split a type's text into OpenMetadata's type name, its size, its scale and the rest."""
    word, size, scale, rest = _TYPE.findall(text.lower())[0]
    return _TYPES.get(word, "UNKNOWN"), int(size) if size else None, int(scale) if scale else None, rest
