"""Finds out which stored column each of the source's columns used to be."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.provenance.rule import Claims, Holder
from airflow_provider_omgov.jobs.column_paths import child_path, paths_of, walk
from airflow_provider_omgov.jobs.ingest.columns.inner_fields import has_inner_fields, with_inner_fields
from airflow_provider_omgov.jobs.ingest.columns.unseen import with_unseen
from airflow_provider_omgov.jobs.source_tables import field_ids, uuid_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset, Constraint
from airflow_provider_omgov.sources.tables import ColumnSpec, TableSpec

_ENCODINGS = (
    *("utf-8", "cp949", "cp932", "euc_jp", "gb18030", "cp950", "big5hkscs", "cp874", "koi8-u", "cp866", "cp850"),
    *("mac-roman", *(f"cp{page}" for page in range(1250, 1259))),
    *(f"iso8859-{part}" for part in (1, 2, 4, 5, 6, 7, 8, 9, 13, 15)),
)


class ColumnMatch:
    """A stored table, and where each of the source's columns was in it."""

    def __init__(self, table: Asset, spec: TableSpec) -> None:
        self.table = table
        self.columns = table.columns_by_path()
        ids = field_ids(table) if uuid_of(table) == spec.uuid and spec.records_renames else {}
        self.has_ids = bool(ids)
        self.old_paths = _match_columns(self.columns.keys(), ids, spec)
        goes_by_names = spec.uuid is None and all(it.field_id is None for it in spec.columns)
        if goes_by_names and any(map(has_inner_fields, self.columns.values())):
            stored = {new: self.columns[old] for new, old in self.old_paths.items()}
            spec = replace(spec, columns=with_inner_fields(spec.columns, stored))
            self.old_paths = _match_columns(self.columns.keys(), ids, spec)
        shown = set(self.old_paths.values())
        self.missing = [path for path in self.columns if path not in shown]
        """The stored paths that the source does not show."""
        paths = [path for path, _ in walk(spec.columns)] if self.missing and not self.has_ids else []
        places = zip(self.columns, paths, strict=True) if len(paths) == len(self.columns) else ()
        self.in_place_of = {new: old for old, new in places if old not in shown and new not in self.old_paths}
        """New path to old, of a header that changed in place. It was probably renamed, so it stays protected."""
        if self.missing and goes_by_names and spec.may_have_more_columns:
            spec = replace(spec, columns=with_unseen(spec.columns, table, self.old_paths))
            self.old_paths = _match_columns(self.columns.keys(), ids, spec) | self.old_paths
        self.spec = spec
        """The source's definition, with the stored columns and fields that stay."""
        self.new_paths = {"": "", **{old: new for new, old in self.old_paths.items()}}
        self.gone = [path for path in self.columns if path not in self.new_paths]
        self.claims = Claims(set(table.source.from_source if table.source else ()))

    def is_a_persons(self, topic: str, value: object) -> bool:
        """Whether there is a value, and the source did not give it at the last run."""
        return self.claims.holder(value_digest(topic, value)) is Holder.PERSON


def renamed_columns(columns: Sequence[str], new_paths: Mapping[str, str]) -> list[str] | None:
    """Top-level columns under their new names, sorted as the server does, or None if one is gone."""
    paths = [new_paths.get(names.join(name)) for name in columns]
    return sorted(names.split(path)[0] for path in paths if path) if all(paths) else None


def renamed_constraints(table: Asset, new_paths: Mapping[str, str]) -> list[Constraint]:
    """The table's constraints on its columns' new names. One that has lost a column is left out."""
    moved = ((it, renamed_columns(it.columns, new_paths)) for it in table.table_constraints)
    return [it.model_copy(update={"columns": columns}) for it, columns in moved if columns]


def column_moves(old: Asset, new: Asset) -> dict[str, str]:
    """From each path of one entity to the same column's path in another."""
    return follow_columns(uuid_of(old), dict.fromkeys(old.columns_by_path()) | field_ids(old), new)


def follow_columns(uuid: str | None, columns: Mapping[str, int | None], table: Asset) -> dict[str, str]:
    """Where a table has these paths now: by field id if it has this UUID, and otherwise by name."""
    by_id = {it: path for path, it in field_ids(table).items()} if uuid_of(table) == uuid else {}
    moves = {path: by_id[it] for path, it in columns.items() if it in by_id}
    free = table.columns_by_path().keys() - moves.values()
    by_name = {loosely(path): path for path in free - columns.keys()}
    named = {path: path if path in free else by_name.get(loosely(path)) for path in columns if path not in moves}
    return {"": ""} | moves | {old: new for old, new in named.items() if new}


def value_digest(topic: str, value: object) -> str | None:
    """The digest under which `source.from_source` lists a value, or None for an empty one."""
    if not value:
        return None
    return _text_digest(topic, value) if isinstance(value, str) else digest(topic, value, length=8)


@lru_cache(maxsize=1024)  # each of a table's comments is compared several times
def _text_digest(topic: str, text: str) -> str:
    return digest(topic, gist(text), length=8)


def _match_columns(old_paths: Collection[str], ids: Mapping[str, int], spec: TableSpec) -> dict[str, str]:
    """New path to old path. By field id within one table, and by name across a replacement or without ids."""
    path_of_id = {field_id: path for path, field_id in ids.items()}
    matched = {new: path_of_id[it.field_id] for new, it in walk(spec.columns) if it.field_id in path_of_id}
    if len(matched) == len(old_paths):
        return matched

    if not ids and len(old_paths) == len(spec.columns):  # a file that is now read in another encoding, or given names
        for position, (old, (new, column)) in enumerate(zip(old_paths, paths_of(spec.columns), strict=True)):
            name = names.place(old)[-1]
            if new not in old_paths and (name == f"Unnamed: {position}" or _is_garbled_form(name, column.name)):
                matched[new] = old

    def by_name(siblings: Sequence[ColumnSpec], parent: str) -> None:
        columns = paths_of(siblings, parent)
        old_parent = matched.get(parent, parent)
        free = set(old_paths).difference(matched.values())
        same = {new: child_path(old_parent, names.split(new)[-1]) for new, _ in columns if new not in matched}
        former = {
            new: child_path(old_parent, names.column_name(it.former_name)) for new, it in columns if it.former_name
        }
        # Garbled names count only where they are what is stored: one of them may be another column's real name.
        is_garbled = (set(former.values()) & free) - set(same.values())
        for candidates in (former, same) if is_garbled else (same,):
            matched.update({new: old for new, old in candidates.items() if old in free and new not in matched})
            free.difference_update(matched.values())
        by_loose_name = {loosely(old): old for old in sorted(free)} if same.keys() - matched else {}
        for new, old in same.items():
            if new not in matched and loosely(old) in by_loose_name:
                matched[new] = by_loose_name.pop(loosely(old))
        for new, column in columns:
            if column.children:
                by_name(column.children, new)

    by_name(spec.columns, "")
    return matched


def loosely(path: str) -> tuple[str, ...]:
    """A path without case, outer spaces or excess length. Server 2.0 may hold a name that is longer than ours."""
    return tuple(names.column_name(name).strip().casefold() for name in names.split(path))


def _is_garbled_form(stored: str, name: str) -> bool:
    """Whether both are the same bytes in two encodings, as `£ódŸ` and `Łódź` are."""
    return not stored.isascii() and not _spellings(stored).isdisjoint(_spellings(name))


def _spellings(name: str) -> set[bytes]:
    found = set()
    for encoding in _ENCODINGS:
        with suppress(UnicodeError):
            found.add(name.encode(encoding))
    return found
