"""Which stored column each of the source's columns used to be."""

from collections.abc import Sequence

from airflow_provider_omgov.jobs.tables import child_path, field_ids, paths_of, uuid_of, walk
from airflow_provider_omgov.model.tables import ColumnSpec, TableSpec
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset


def match_columns(table: Asset, spec: TableSpec) -> dict[str, str]:
    """New path to old path. By field id within one table, and by name across a replacement or without ids."""
    old_paths = table.columns_by_path().keys()
    ids = field_ids(table) if uuid_of(table) == spec.uuid else {}
    path_of_id = {field_id: path for path, field_id in ids.items()}
    matched = {new: path_of_id[it.field_id] for new, it in walk(spec.columns) if it.field_id in path_of_id}

    def by_name(siblings: Sequence[ColumnSpec], parent: str) -> None:
        columns = paths_of(siblings, parent)
        old_parent = matched.get(parent, parent)
        free = old_paths - matched.values()
        same = {new: child_path(old_parent, names.split(new)[-1]) for new, _ in columns if new not in matched}
        former = {
            new: child_path(old_parent, names.column_name(it.former_name)) for new, it in columns if it.former_name
        }
        # Garbled names count only where they are what is stored: one of them may be another column's real name.
        if (set(former.values()) & free) - set(same.values()):
            matched.update({new: old for new, old in former.items() if old in free})
            free = old_paths - matched.values()
        matched.update({new: old for new, old in same.items() if old in free and new not in matched})
        loosely = {_loose(old): old for old in sorted(old_paths - matched.values())} if same.keys() - matched else {}
        for new, old in same.items():
            if new not in matched and _loose(old) in loosely:
                matched[new] = loosely.pop(_loose(old))
        for new, column in columns:
            if column.children:
                by_name(column.children, new)

    by_name(spec.columns, "")
    return matched


def _loose(path: str) -> tuple[str, ...]:
    return tuple(name.strip().casefold() for name in names.split(path))
