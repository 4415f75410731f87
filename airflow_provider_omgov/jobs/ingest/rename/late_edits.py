"""Carries over the edits that people made on an entity after a snapshot of it was taken."""

from collections.abc import Mapping

from airflow_provider_omgov.jobs.ingest.columns.matching import column_moves, renamed_columns
from airflow_provider_omgov.jobs.ingest.merge import merged_labels
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Constraint, Labelled, own
from airflow_provider_omgov.openmetadata.server import Server


def apply(server: Server, before: Asset, after: Asset, table: Asset) -> None:
    """Change `table`, in memory, as `before` was changed into `after`."""
    old_paths, new_paths = column_moves(after, before), column_moves(after, table)
    old_parts, new_parts = before.parts(), table.parts()
    for path, part in after.parts().items():
        if path in old_paths and path in new_paths:
            _apply_to_part(server, old_parts[old_paths[path]], part, new_parts[new_paths[path]])
    for field in ("owners", "domains"):
        if [it.id for it in own(getattr(before, field))] != [it.id for it in own(getattr(after, field))]:
            setattr(table, field, getattr(after, field))
    for name in before.custom_properties | after.custom_properties:
        if (value := after.extension.get(name)) != before.extension.get(name):
            table.extension = {key: it for key, it in (table.extension | {name: value}).items() if it is not None}
    old, new = _constraints(before, column_moves(before, table)), _constraints(after, new_paths)
    kept = [it for it in table.table_constraints if it in new or it not in old]
    table.table_constraints = kept + [it for it in new if it not in old and it not in kept]


def _apply_to_part(server: Server, before: Labelled, after: Labelled, part: Labelled) -> None:
    more = ("extension", "constraint") if isinstance(part, Column) else ()
    for field in ("description", "display_name", *more):
        if (value := getattr(after, field) or None) != (getattr(before, field) or None):
            setattr(part, field, value)
    part.tags = [it for it in part.tags if it.tag in after.tag_names or it.tag not in before.tag_names]
    if added := [it for it in after.own_labels if it.tag not in before.tag_names]:
        part.tags = merged_labels(server, [added, part.tags])


def _constraints(table: Asset, new_paths: Mapping[str, str]) -> list[Constraint]:
    moved = ((it, renamed_columns(it.columns, new_paths)) for it in table.table_constraints)
    return [it.model_copy(update={"columns": columns}) for it, columns in moved if columns]
