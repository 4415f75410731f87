"""Keeps profiler settings and custom metrics with their table and its columns, whatever those are named.

They have routes of their own, so the write that changes a name lists them as pending. Nothing is profiled meanwhile.
"""

from collections.abc import Sequence

from airflow_provider_omgov.jobs.ingest.columns.matching import ColumnMatch, column_moves
from airflow_provider_omgov.jobs.ingest.rename.snapshots import earlier_version, is_editable
from airflow_provider_omgov.jobs.source_tables import moves_of, uuid_of
from airflow_provider_omgov.openmetadata import extras, names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.extras import PROFILER, Extra, Values, mark_of, noted_on
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import Pending, Setting
from airflow_provider_omgov.sources.tables import TableSpec


def renamed(server: Server, match: ColumnMatch) -> list[Setting]:
    """The changes that renamed columns need. Under its old name, a column that was kept out would be profiled."""
    has_renames = any(old != new for old, new in match.new_paths.items())
    present = _stored(server, match.table) if has_renames or match.in_place_of else {}
    if not (has_renames or extras.excluded_in_place(present, match.in_place_of)):
        return []
    return _changes(present, present | _moved(present, match))


def with_extras(server: Server, table: Asset) -> Asset:
    """A copy of a table that has its settings and other extras in its state, for when it loses its entity."""
    values = {extra: it for extra, it in server.extras.of(table).values.items() if not extra.is_setting}
    if (copy := table.clone()).source:
        copy.source.extras = _changes({}, values | _of(server, table))
    return copy


def bring(server: Server, old: Asset, spec: TableSpec, before: Asset, after: Asset) -> None:
    """Make a renamed table's settings pending on its new entity. They win, but what that kept out stays out."""
    arriving = extras.with_columns_moved(_fetch(server, old), ColumnMatch(old, spec).new_paths)
    present, match = _stored(server, before), ColumnMatch(before, spec)
    copies = before.source.replaceable if before.source else {}
    own = _moved({extra: value for extra, value in present.items() if copies.get(extra.key) != mark_of(value)}, match)
    wanted = own | arriving
    if PROFILER in own:
        paths = [*match.old_paths, *match.in_place_of]
        wanted[PROFILER] = extras.also_keeping_out(wanted[PROFILER], own[PROFILER], paths)
    _make_pending(after, present, wanted)
    if (source := after.source) and source.moved_from and is_editable(old):  # `catch_up` has to know the copies
        source.copied = {key: mark for key, mark in source.copied.items() if key not in {it.key for it in present}}
        source.copied |= {extra.key: mark_of(value) for extra, value in arriving.items() if wanted[extra] == value}


def catch_up(server: Server, old: Asset, table: Asset) -> None:
    """Make pending the changes of settings that people made on the old entity after they were copied.

    Profiler settings that were changed under both names keep out what either does.
    """
    arriving = extras.with_columns_moved(_of(server, old), column_moves(old, table))
    wanted, copies = dict(present := _stored(server, table)), table.source.copied if table.source else {}
    for extra in present | arriving:
        if copies.get(extra.key, mark_of(None)) == mark_of(present.get(extra)):
            wanted[extra] = arriving.get(extra)
        elif extra == PROFILER and extra in wanted and copies.get(extra.key) != mark_of(arriving.get(extra)):
            wanted[extra] = extras.also_keeping_out(wanted[extra], arriving.get(extra, {}), table.columns_by_path())
    _make_pending(table, present, wanted)


def excluded(server: Server, table: Asset) -> set[str]:
    """The paths that a table's profiler settings exclude."""
    return extras.excluded_paths(_of(server, table))


def keep_out(server: Server, before: Asset, after: Asset, columns: Sequence[str]) -> None:
    """Make the exclusion of these columns pending, on top of the settings that already are."""
    if not columns:
        return
    wanted = dict(present := _stored(server, before))
    apply(after.state.pending.settings if after.state.pending else (), after, wanted)
    if more := [it for it in columns if names.join(it) not in extras.excluded_paths(wanted)]:
        config = extras.with_columns_moved(wanted, {path: path for path in after.parts()}).get(PROFILER, {})
        _make_pending(after, present, wanted | {PROFILER: extras.excluding(config, more)})


def _moved(values: Values, match: ColumnMatch) -> Values:
    moved = extras.with_columns_moved(values, match.new_paths)
    if more := extras.excluded_in_place(values, match.in_place_of):
        moved[PROFILER] = extras.excluding(moved[PROFILER], more)
    return moved


def _make_pending(table: Asset, present: Values, wanted: Values) -> None:
    if (changes := _changes(present, wanted, arrives=True)) or table.state.pending:
        table.state.pending = (table.state.pending or Pending(columns=True)).model_copy(update={"settings": changes})


def apply(settings: Sequence[Setting], table: Asset, values: Values) -> None:
    """Change `values` as pending, except where a person has since. A metric of a column that is gone is not shown."""
    for setting in settings:
        if (extra := Extra(setting.kind, setting.name)) not in values or mark_of(values[extra]) == setting.was:
            values.pop(extra, None)
            values |= {extra: setting.value} if setting.value else {}
        elif setting.arrives and setting.value and extra == PROFILER:  # that person never saw what it keeps out
            values[extra] = extras.also_keeping_out(values[extra], setting.value, table.columns_by_path())


def _fetch(server: Server, old: Asset) -> Values:
    """A renamed table's settings. Another table may take its entity as they are read, and has noted them by then."""
    values = _of(server, old)
    now = earlier_version(server.assets.read(old, deleted_too=True), uuid_of(old), moves_of(old) + 1)
    return values if now is None or noted_on(now) is None else _of(server, now)


def _of(server: Server, table: Asset) -> Values:
    """A table's settings as its snapshot has them, or else as they will be once nothing is pending."""
    if (noted := noted_on(table)) is not None:
        return {extra: value for extra, value in noted.items() if extra.is_setting}
    values = _stored(server, table)
    apply(table.state.pending.settings if table.state.pending else (), table, values)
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
