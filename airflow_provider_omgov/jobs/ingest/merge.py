"""Lays the source's definition over a table, keeping what people entered on it and on the table it succeeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.provenance.labels import claimed_labels, set_claimed_labels
from airflow_provider_omgov.jobs.column_paths import paths_of, walk
from airflow_provider_omgov.jobs.ingest.columns.dropped import Departures
from airflow_provider_omgov.jobs.ingest.columns.matching import Past, statement
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import (
    FILE_FORMATS,
    SENSITIVE,
    Asset,
    Column,
    Constraint,
    Label,
    Partition,
    PartitionColumn,
    own,
)
from airflow_provider_omgov.openmetadata.patch import same_definition
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER, SourceState
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.sources.tables import ColumnSpec, TableSpec

_KEY = "PRIMARY_KEY"


@dataclass
class Merge:
    server: Server
    spec: TableSpec
    pasts: Sequence[Past]
    """Where two disagree, the first wins."""
    departures: Departures
    overwrite_descriptions: bool
    _said: set[str] = field(default_factory=set)

    def apply(self, table: Asset, source: SourceState) -> None:
        spec, tables, before = self.spec, [past.table for past in self.pasts], table.model_copy()
        table.columns = self._columns(spec.columns, "")
        table.tags = self._labels([it.tags for it in tables])
        table.description = self._description("", spec.comment, [(it, "", it.table.description) for it in self.pasts])
        table.display_name = next((it.display_name for it in (*tables, table) if it.display_name), None)
        table.owners = self._owners()
        table.domains = next((own(it.domains) for it in tables if own(it.domains)), [])
        table.extension = {name: value for it in reversed(tables) for name, value in it.extension.items()}
        table.table_constraints = self._constraints(table)
        table.table_type = "View" if spec.is_view else "Regular"
        table.table_partition = _partition(spec)
        table.schema_definition, table.location_path = spec.definition, spec.location
        table.file_format = spec.file_format if spec.file_format in FILE_FORMATS else None
        self._move_claims(table)

        columns = dict(walk(spec.columns))
        source.uuid, source.paths, source.said = spec.uuid, digest(list(columns)), sorted(self._said)
        source.field_ids = [column.field_id for column in columns.values() if column.field_id is not None]
        source.departed = self.departures.remaining()
        if earlier := table.source:
            source.revision = earlier.revision + (not same_definition(before, table))
        table.state.source = source

    def _columns(self, siblings: Sequence[ColumnSpec], parent: str) -> list[Column]:
        return [self._column(path, spec) for path, spec in paths_of(siblings, parent)]

    def _column(self, path: str, spec: ColumnSpec) -> Column:
        origins = [(past, past.old_paths[path]) for past in self.pasts if path in past.old_paths]
        olds = [past.columns[old] for past, old in origins]
        inherited = list(self.departures.inherited(path, bool(spec.children)))
        labels = [*(old.tags for old in olds), *([[], inherited] if inherited else [])]
        if returning := self.departures.returning(path):  # last, as what stood in its place is newer
            olds.append(returning)
            labels.append(returning.tags)
        name = names.split(path)[-1]
        column = olds[0].model_copy() if olds else Column(name=name)
        column.display_name = next(_display_names(olds, name), spec.name if spec.name != name else None)
        column.name, column.data_type, column.data_type_display = name, spec.data_type, spec.type_text
        column.array_data_type, column.data_length = spec.item_type, spec.length
        column.precision, column.scale = spec.precision, spec.scale
        # Other constraints are people's, and so is this one where the source cannot say (a file has no field ids).
        if column.constraint in (None, "NOT_NULL") and spec.field_id is not None:
            column.constraint = "NOT_NULL" if spec.required else None
        column.tags = self._labels(labels)
        texts = [(past, old, past.columns[old].description) for past, old in origins]
        column.description = self._description(path, spec.comment, texts)
        if returning and returning.description and column.description in (None, "", spec.comment):
            column.description = returning.description
        column.children = self._columns(spec.children, path) if spec.data_type == "STRUCT" else None
        return column

    def _settle(self, topic: str, offered: Any, stored: Sequence[tuple[Past, str, Any]]) -> tuple[Past | None, Any]:
        """A three-way merge: a value that the source did not give is a person's, and so is the clearing of one."""
        if offered:
            self._said.add(statement(topic, offered))
        for past, old_topic, value in stored:
            if value and not past.has_said(old_topic, value):
                return past, value
        for past, old_topic, value in stored[:1]:
            if offered and not value and past.has_said(old_topic, offered):
                return past, value
        return None, offered

    def _description(self, path: str, comment: str | None, texts: Sequence[tuple[Past, str, str | None]]) -> str | None:
        _, text = self._settle(path, comment, texts)
        return comment if comment and self.overwrite_descriptions else text

    def _owners(self) -> list[Ref]:
        found = self.server.people.owner(self.spec.owner) if self.spec.owner else None
        offered = [found] if found else []
        stored = [(past, "::owner", [ref.id for ref in own(past.table.owners)]) for past in self.pasts]
        past, _ = self._settle("::owner", [ref.id for ref in offered], stored)
        return own(past.table.owners) if past else offered

    def _constraints(self, table: Asset) -> list[Constraint]:
        stored = [(past, "::key", _key(past.table)) for past in self.pasts]
        winner, key = self._settle("::key", sorted(map(names.column_name, self.spec.primary_key)), stored)
        key = (winner.renamed(key) or []) if winner else key
        # The server refuses a key on both the table and a column.
        has_key = key and all(column.constraint != _KEY for column in table.columns)
        constraints = [Constraint(constraint_type=_KEY, columns=key)] if has_key else []
        for past in self.pasts:
            for old in past.table.table_constraints:
                new = old.model_copy(update={"columns": past.renamed(old.columns)})
                if old.constraint_type != _KEY and new.columns and new not in constraints:
                    constraints.append(new)
        before = table.table_constraints
        return before if len(before) == len(constraints) and all(it in constraints for it in before) else constraints

    def _labels(self, sets: Sequence[list[Label]]) -> list[Label]:
        """All of them. Of two that exclude each other the first stays, unless the other is PII.Sensitive."""
        if len(sets) < 2:
            return list(sets[0]) if sets else []
        kept: list[Label] = []
        for label in sorted((it for labels in sets for it in labels), key=lambda it: it.tag != SENSITIVE):
            if not any(label.tag == other.tag or self.server.vocabulary.excludes(label, other) for other in kept):
                kept.append(label)
        return kept

    def _move_claims(self, table: Asset) -> None:
        table.state.labels = {}
        for claimant in {name for past in self.pasts for name in past.table.state.labels}:
            moved = {
                (tag, past.new_paths.get(path))
                for past in self.pasts
                for tag, path in claimed_labels(past.table, claimant)
            }
            set_claimed_labels(table, claimant, {(tag, path) for tag, path in moved if path is not None})
        for past in reversed(self.pasts):
            # Claims on tests go only where the tests are copied.
            table.state.values |= {
                name: it for name, it in past.table.state.values.items() if not name.endswith(LEDGER)
            }
            for claimant, risks in past.table.state.risks.items():
                kept = (risk for risk in risks if risk.column in past.new_paths)
                table.state.risks[claimant] = [
                    it.model_copy(update={"column": past.new_paths[it.column]}) for it in kept
                ]
            for claimant, edges in past.table.state.edges.items():
                for source, claim in edges.items():
                    links = {past.new_paths[to]: it for to, it in claim.links.items() if to in past.new_paths}
                    table.state.edges.setdefault(claimant, {})[source] = claim.model_copy(update={"links": links})


def _key(table: Asset) -> list[str]:
    return next((sorted(it.columns) for it in table.table_constraints if it.constraint_type == _KEY), [])


def _display_names(olds: Sequence[Column], name: str) -> Iterator[str]:
    """Connectors repeat a column's name as its display name. That one is not a person's, and must not outlive it."""
    for old in olds:
        if old.display_name and (old.name == name or names.column_name(old.display_name) != old.name):
            yield old.display_name


def _partition(spec: TableSpec) -> Partition | None:
    columns = [
        PartitionColumn(column_name=names.column_name(it.column), interval_type=it.interval_type, interval=it.interval)
        for it in spec.partitions
    ]
    return Partition(columns=columns) if columns else None
