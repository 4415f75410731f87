"""Keeps profiler settings and custom metrics with their table and its columns, whatever those are named.

They have routes of their own, so the write that changes a name lists them as pending. Nothing is profiled meanwhile.
"""

from collections.abc import Sequence
from functools import partial

from airflow_provider_omgov.jobs.ingest.columns.matching import Past
from airflow_provider_omgov.jobs.ingest.rename import renaming
from airflow_provider_omgov.jobs.ingest.rename.copy_extras import key_of, mark_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.extras import (
    PROFILER,
    Extra,
    Values,
    also_keeping_out,
    excluded_in_place,
    excluded_paths,
    with_columns_moved,
)
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Pending, Setting
from airflow_provider_omgov.sources.tables import TableSpec


def renamed(server: Server, past: Past) -> list[Setting]:
    """Under its old name, a column that somebody kept out of profiles would be profiled."""
    has_renames = any(old != new for old, new in past.new_paths.items())
    present = _stored(server, past.table) if has_renames or past.stood_there else {}
    if not (has_renames or excluded_in_place(present, past.stood_there)):
        return []
    return _changes(present, present | _moved(present, past))


def note(server: Server, table: Asset) -> None:
    """In memory, before its curation is held: the table that takes its entity may bring other settings."""
    if table.source:
        table.source.settings = _changes({}, _of(server, table))


def bring(server: Server, predecessor: Asset, spec: TableSpec, before: Asset, after: Asset) -> None:
    """In memory, as a renamed table arrives. Its settings win, but what the entity kept out stays out."""
    arriving = with_columns_moved(_fetch(server, predecessor), Past(predecessor, spec).new_paths)
    present, past = _stored(server, before), Past(before, spec)
    copies = before.source.copied if before.source else {}
    own = {extra: value for extra, value in present.items() if copies.get(key_of(extra)) != mark_of(value)}
    own = _moved(own, past)
    wanted = own | arriving
    if PROFILER in own:
        wanted[PROFILER] = also_keeping_out(wanted[PROFILER], own[PROFILER], [*past.old_paths, *past.stood_there])
    _make_pending(after, present, wanted)
    if (source := after.source) and renaming.original_of(after, predecessor):  # the old name is open to edits
        stale = set(map(key_of, present))
        source.copied = {key: mark for key, mark in source.copied.items() if key not in stale}
        source.copied |= {key_of(extra): mark_of(value) for extra, value in arriving.items() if wanted[extra] == value}


def catch_up(server: Server, predecessor: Asset, spec: TableSpec, before: Asset, after: Asset) -> None:
    """In memory, once another table has the old name. What is still a mere copy follows the changes made there.

    Profiler settings that were changed under both names keep out what either does.
    """
    arriving = with_columns_moved(_of(server, predecessor), Past(predecessor, spec).new_paths)
    present, copies = _stored(server, before), before.source.copied if before.source else {}
    wanted = present | with_columns_moved(present, Past(before, spec).new_paths)
    for extra in present | arriving:
        if copies.get(key_of(extra), mark_of(None)) == mark_of(present.get(extra)):
            wanted[extra] = arriving.get(extra)
        elif extra == PROFILER and extra in wanted and copies.get(key_of(extra)) != mark_of(arriving.get(extra)):
            wanted[extra] = also_keeping_out(wanted[extra], arriving.get(extra, {}), after.columns_by_path())
    _make_pending(after, present, wanted)


def excluded(server: Server, table: Asset) -> set[str]:
    """The paths that its profiler settings exclude."""
    return excluded_paths(_of(server, table))


def keep_out(server: Server, before: Asset, after: Asset, columns: Sequence[str]) -> None:
    """In memory, on top of the settings that are pending."""
    if not columns:
        return
    wanted = dict(present := _stored(server, before))
    _apply(after.state.pending.settings if after.state.pending else (), after, wanted)
    if more := [it for it in columns if names.join(it) not in excluded_paths(wanted)]:
        config = with_columns_moved(wanted, {path: path for path in after.parts()}).get(PROFILER, {})
        wanted[PROFILER] = config | {"excludeColumns": [*config.get("excludeColumns", ()), *more]}
        _make_pending(after, present, wanted)


def restore(server: Server, table: Asset, settings: Sequence[Setting]) -> None:
    if settings:
        server.extras.update(table, partial(_apply, settings))


def _moved(values: Values, past: Past) -> Values:
    moved = with_columns_moved(values, past.new_paths)
    if more := excluded_in_place(values, past.stood_there):
        moved[PROFILER]["excludeColumns"] = list(dict.fromkeys((*moved[PROFILER]["excludeColumns"], *more)))
    return moved


def _make_pending(table: Asset, present: Values, wanted: Values) -> None:
    if (changes := _changes(present, wanted, arrives=True)) or table.state.pending:
        table.state.pending = (table.state.pending or Pending(columns=True)).model_copy(update={"settings": changes})


def _apply(settings: Sequence[Setting], table: Asset, values: Values) -> None:
    """One that a person has changed since stays so. A metric of a column that is gone is not shown."""
    for setting in settings:
        if (extra := Extra(setting.kind, setting.name)) not in values or mark_of(values[extra]) == setting.was:
            values.pop(extra, None)
            values |= {extra: setting.value} if setting.value else {}
        elif setting.arrives and setting.value and extra == PROFILER:  # that person never saw what it keeps out
            values[extra] = also_keeping_out(values[extra], setting.value, table.columns_by_path())


def _fetch(server: Server, predecessor: Asset) -> Values:
    """Another table may take its entity just as they are read, and has noted them by then."""
    values = _of(server, predecessor)
    now = renaming.latest(predecessor, server.assets.read(predecessor, deleted_too=True))
    return _of(server, now) if now.source and now.source.settings is not None else values


def _of(server: Server, table: Asset) -> Values:
    """As they were noted, or else as they will be once nothing is pending."""
    if table.source and (noted := table.source.settings) is not None:
        return {Extra(it.kind, it.name): it.value for it in noted}
    values = _stored(server, table)
    _apply(table.state.pending.settings if table.state.pending else (), table, values)
    return values


def _stored(server: Server, table: Asset) -> Values:
    values = server.extras.of(table).values if table.id else {}
    return {extra: value for extra, value in values.items() if extra.is_setting}


def _changes(present: Values, wanted: Values, *, arrives: bool = False) -> list[Setting]:
    return [
        Setting(kind=it.kind, name=it.name, value=wanted.get(it), was=mark_of(present.get(it)), arrives=arrives)
        for it in present | wanted
        if present.get(it) != wanted.get(it)
    ]
