"""Lays the source's definition over a table, keeping what people entered on it and under its old name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.provenance.comments import note_comment
from airflow_provider_omgov.engine.provenance.renames import carry_claims
from airflow_provider_omgov.engine.provenance.rule import Action
from airflow_provider_omgov.jobs.column_paths import paths_of, walk
from airflow_provider_omgov.jobs.ingest.columns.dropped import DroppedColumns
from airflow_provider_omgov.jobs.ingest.columns.matching import (
    ColumnMatch,
    renamed_columns,
    renamed_constraints,
    value_digest,
)
from airflow_provider_omgov.openmetadata import entities, names
from airflow_provider_omgov.openmetadata.drafts import is_made_up
from airflow_provider_omgov.openmetadata.entities import FILE_FORMATS, SENSITIVE, Asset, Column, Constraint, Label, own
from airflow_provider_omgov.openmetadata.patch import same_definition
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import SourceState, description_field
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.sources.tables import ColumnSpec, TableSpec

_KEY = "PRIMARY_KEY"


@dataclass
class Merge:
    """Builds a table from the source's definition and from its earlier forms in OpenMetadata."""

    server: Server
    spec: TableSpec
    matches: Sequence[ColumnMatch]
    """One for each earlier form. Where two disagree, the first wins."""
    dropped: DroppedColumns
    overwrite_descriptions: bool
    _from_source: set[str] = field(default_factory=set)

    def apply(self, table: Asset, source: SourceState) -> None:
        spec, tables, before = self.spec, [match.table for match in self.matches], table.model_copy()
        table.columns = self._columns(spec.columns, "")
        inherited = [it for form in tables for it in self.server.vocabulary.inherited_by(form)] if tables[1:] else []
        table.tags = merged_labels(self.server, [[it for it in form.tags if it not in inherited] for form in tables])
        table.description = self._description("", spec.comment, [(it, "", it.table.description) for it in self.matches])
        table.display_name = next((it.display_name for it in (*tables, table) if it.display_name), None)
        table.owners = self._owners()
        table.domains = next((own(it.domains) for it in tables if own(it.domains)), [])
        table.extension = {name: value for it in reversed(tables) for name, value in it.extension.items()}
        table.table_constraints = self._constraints(table)
        table.table_type = "View" if spec.is_view else "Regular"
        table.table_partition = _partition(spec)
        table.schema_definition, table.location_path = spec.definition, spec.location
        table.file_format = spec.file_format if spec.file_format in FILE_FORMATS else None
        carry_claims(table, [(match.table, match.new_paths) for match in self.matches])

        columns = dict(walk(spec.columns))
        given = {mark for it in tables if it.source for mark in it.source.from_source}
        described = {name for fields in table.state.values.values() for name in fields}
        for path, comment in (("", spec.comment), *((path, it.comment) for path, it in columns.items())):
            if description_field(path) in described:
                note_comment(table, path, comment, is_new=value_digest(path, comment) not in given)
        source.uuid, source.paths, source.from_source = spec.uuid, digest(list(columns)), sorted(self._from_source)
        source.field_ids = [column.field_id for column in columns.values() if column.field_id is not None]
        source.unknown_owner = spec.owner if spec.owner and not self.server.people.owner(spec.owner) else None
        source.departed = self.dropped.remaining()
        if earlier := table.source:
            source.revision = earlier.revision + (not same_definition(before, table))
        table.state.source = source

    def _columns(self, siblings: Sequence[ColumnSpec], parent: str) -> list[Column]:
        return [self._column(path, spec) for path, spec in paths_of(siblings, parent)]

    def _column(self, path: str, spec: ColumnSpec) -> Column:
        origins = [(match, match.old_paths[path]) for match in self.matches if path in match.old_paths]
        olds = [match.columns[old] for match, old in origins]
        inherited = list(self.dropped.inherited(path, bool(spec.children)))
        labels = [*(old.tags for old in olds), *([[], inherited] if inherited else [])]
        if returning := self.dropped.returning(path):  # last, as what stood in its place is newer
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
        column.tags = merged_labels(self.server, labels)
        column.extension = {key: it for old in reversed(olds) for key, it in (old.extension or {}).items()} or None
        texts = [(match, old, match.columns[old].description) for match, old in origins]
        column.description = self._description(path, spec.comment, texts)
        if returning and returning.description and column.description in (None, "", spec.comment):
            column.description = returning.description
        column.children = self._columns(spec.children, path) if spec.children or spec.data_type == "STRUCT" else None
        return column

    def _settle(
        self, topic: str, offered: Any, stored: Sequence[tuple[ColumnMatch, str, Any]]
    ) -> tuple[ColumnMatch | None, Any]:
        """The value to store, and the earlier form in which a person entered or cleared it, if one did."""
        if mark := value_digest(topic, offered):
            self._from_source.add(mark)
        for match, old_topic, value in stored:
            if match.is_a_persons(old_topic, value):
                return match, value
        for match, old_topic, value in stored[:1]:
            keys = value_digest(old_topic, value), value_digest(old_topic, offered)
            if match.claims.decide(*keys, keep_cleared=True) is Action.REFUSE:
                return match, value
        return None, offered

    def _description(
        self, path: str, comment: str | None, texts: Sequence[tuple[ColumnMatch, str, str | None]]
    ) -> str | None:
        if not (comment or any(text for _, _, text in texts)):
            return comment
        _, text = self._settle(path, comment, texts)
        return comment if comment and self.overwrite_descriptions else text

    def _owners(self) -> list[Ref]:
        found = self.server.people.owner(self.spec.owner) if self.spec.owner else None
        offered = [found] if found else []
        stored = [(match, "::owner", [ref.id for ref in own(match.table.owners)]) for match in self.matches]
        match, _ = self._settle("::owner", [ref.id for ref in offered], stored)
        return own(match.table.owners) if match else offered

    def _constraints(self, table: Asset) -> list[Constraint]:
        stored = [(match, "::key", _key(match.table)) for match in self.matches]
        winner, key = self._settle("::key", sorted(map(names.column_name, self.spec.primary_key)), stored)
        key = (renamed_columns(key, winner.new_paths) or []) if winner else key
        # The server refuses a key on both the table and a column.
        has_key = key and all(column.constraint != _KEY for column in table.columns)
        constraints = [Constraint(constraint_type=_KEY, columns=key)] if has_key else []
        for match in self.matches:
            for moved in renamed_constraints(match.table, match.new_paths):
                if moved.constraint_type != _KEY and moved not in constraints:
                    constraints.append(moved)
        before = table.table_constraints
        return before if len(before) == len(constraints) and all(it in constraints for it in before) else constraints


def resolve_planned_owner(server: Server, table: Asset) -> list[str]:
    """Give a new table the real id of its owner, a team that was yet to be created when the table was planned."""
    if (planned := table.owners) and is_made_up(planned[0].id) and (source := table.source):
        name = planned[0].name or ""
        table.owners = [found] if (found := server.people.owner(name)) else []
        old, new = (value_digest("::owner", [it.id for it in owners]) for owners in (planned, table.owners))
        source.from_source = sorted(filter(None, {*source.from_source} - {old} | {new}))
        source.unknown_owner = None if found else name
    return []


def merged_labels(server: Server, sets: Sequence[list[Label]]) -> list[Label]:
    """The labels of all the sets. Of two that exclude each other the first stays, unless the other is PII.Sensitive."""
    if len(sets) < 2:
        return list(sets[0]) if sets else []
    kept: list[Label] = []
    for label in sorted((it for labels in sets for it in labels), key=lambda it: it.tag != SENSITIVE):
        if not any(label.tag == other.tag or server.vocabulary.excludes(label, other) for other in kept):
            kept.append(label)
    return kept


def _key(table: Asset) -> list[str]:
    return next((sorted(it.columns) for it in table.table_constraints if it.constraint_type == _KEY), [])


def _display_names(olds: Sequence[Column], name: str) -> Iterator[str]:
    """The display names that people gave. Connectors repeat a column's name there, and that must not outlive it."""
    for old in olds:
        if old.display_name and (old.name == name or names.column_name(old.display_name) != old.name):
            yield old.display_name


def _partition(spec: TableSpec) -> entities.Partition | None:
    columns = [
        {"column_name": names.column_name(it.column), "interval_type": it.interval_type, "interval": it.interval}
        for it in spec.partitions
    ]
    return entities.Partition.model_validate({"columns": columns}) if columns else None
