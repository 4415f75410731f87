"""Keeps each quality test with its column. The server cannot move one, so it is copied."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, count
from typing import NamedTuple

from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.rows.quality.ledger import note_renamed
from airflow_provider_omgov.jobs.source_tables import moved_from
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import (
    Case,
    can_have_tests,
    description_key,
    dimensions_key,
    key_of,
    threshold_key,
)
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER, Pending, QualityState, State

log = logging.getLogger(__name__)

_NOWHERE = ""
"""Where a test goes that cannot follow its column, and would judge another if it stayed."""


class _TestMove(NamedTuple):
    case: Case
    column: str
    name: str
    key: str
    existing: Case | None
    """The test that has that name there: a copy already, or a deleted one that becomes the copy."""


def survey(server: Server, before: Asset, after: Asset, new_paths: Mapping[str, str], pending: Pending) -> None:
    """Add to `pending` the tests that must move once `after` has been written over `before`."""
    cases = server.quality.cases(before)
    for case, column in _leaving(cases, before, after, new_paths):
        pending.tests[case.id] = column
        dimensions = map(names.join, case.dimension_columns or ())
        pending.renamed |= {it: new_paths[it] for it in dimensions if it in new_paths}
    for case in cases:
        if case.id not in pending.tests and case.column in new_paths and _has_renamed_dimension(case, new_paths):
            followed = case.dimensions.followed(after, new_paths)
            pending.dimensions[case.id] = {"before": list(case.dimensions.columns), "after": list(followed.columns)}
    _follow_dimension_claims(after.state, cases, after, new_paths)


def _has_renamed_dimension(case: Case, new_paths: Mapping[str, str]) -> bool:
    return any(new_paths.get(path, path) != path for path in map(names.join, case.dimensions.columns))


def _follow_dimension_claims(state: State, cases: Sequence[Case], table: Asset, new_paths: Mapping[str, str]) -> None:
    """Keep a task's dimensions the task's under their new names."""
    for case in cases:
        field = dimensions_key(key_of(case.column, case.name))
        note_renamed(state, field, case.dimensions, case.dimensions.followed(table, new_paths))


def finish(server: Server, table: Asset, pending: Pending) -> None:
    """Move the pending tests. No copy takes the place of a test that is listed, so this can be repeated."""
    if pending.deleted_tests:  # restoring the table has brought them back
        live = server.quality.ids(table, deleted=False)
        now = server.assets.read(table).state.pending  # an overlapping run may have made a copy of one by now
        for case_id in (it for it in live if now and it in now.deleted_tests):
            server.quality.soft_delete(case_id)
    for case in server.quality.cases(table) if pending.dimensions else ():
        if (change := pending.dimensions.get(case.id)) and change["before"] == case.dimension_columns:
            server.quality.rename_dimensions(case, change["after"])
    if pending.tests:
        leaving = ((it, pending.tests[it.id]) for it in server.quality.cases(table) if it.id in pending.tests)
        due = [(case, column) for case, column in leaving if can_have_tests(table, column)]
        _copy(server, table, table, _moves(server, table, due, pending.tests), pending.renamed)
        for case, _ in due:
            server.quality.soft_delete(case.id)


def note_deleted(server: Server, table: Asset) -> None:
    """Note in memory the deleted tests, which restoring the table would bring back. Not while tests are moving."""
    pending = table.state.pending or Pending(columns=True)
    if not pending.tests and (ids := server.quality.ids(table, deleted=True)):
        pending.deleted_tests = sorted({*pending.deleted_tests, *ids})
        table.state.pending = pending


def copy_to(server: Server, old: Asset, new: Asset, cases: Sequence[Case], new_paths: Mapping[str, str]) -> list[Case]:
    """Copy a renamed table's tests to its new entity. Returns those whose table or column can have none there."""
    kept = [(it, new_paths[it.column]) for it in cases if it.column in new_paths]
    due = [(case, column) for case, column in kept if can_have_tests(new, column)]
    _follow_dimension_claims((old := old.clone()).state, cases, new, new_paths)
    _copy(server, old, new, _moves(server, new, due, ()), new_paths)
    return [case for case, column in kept if not can_have_tests(new, column)]


def remarks(server: Server, before: Asset, after: Asset, new_paths: Mapping[str, str]) -> Iterator[str]:
    """The report's remarks on the tests that will not simply follow their columns."""
    if all(old == new for old, new in new_paths.items()) and not before.state.pending:
        return
    cases = server.quality.cases(before)
    leaving = list(_leaving(cases, before, after, new_paths))
    deleted = [case.title(before) for case, column in leaving if column == _NOWHERE]
    yield from (f"{it} is soft-deleted, as another column has its column's name" for it in deleted)
    due, new_columns = [it for it in leaving if it[1] != _NOWHERE], {case.id: column for case, column in leaving}
    moves = _moves(server, before, due, new_columns)
    yield from (f"{it.case.title(before)} is now {it.key}" for it in moves if it.name != it.case.name)
    for case in (it for it in cases if it.id in new_columns or _has_renamed_dimension(it, new_paths)):
        if gone := [it for it in case.dimensions.columns if new_paths.get(names.join(it)) is None]:
            yield f"{case.title(before)} is no longer split by {listed(gone)}"
    under_way = (before.state.pending.tests if before.state.pending else {}) | new_columns
    stuck = {case_id for case_id, column in under_way.items() if column and not can_have_tests(after, column)}
    if stayed := [it.title(before) for it in cases if it.id in stuck]:
        yield f"left on the old column: {listed(stayed)}"


def _leaving(
    cases: Sequence[Case], before: Asset, after: Asset, new_paths: Mapping[str, str]
) -> Iterator[tuple[Case, str]]:
    old_paths, had, has = {new: old for old, new in new_paths.items()}, before.parts(), after.parts()
    for case in cases:
        new, arriving = new_paths.get(case.column), old_paths.get(case.column)
        if new and new != case.column:
            yield case, new if can_have_tests(after, new) or case.column not in has else _NOWHERE
        # A column that comes from a name that can have no test may be returning to those that it left.
        elif new is None and arriving and (case.column in had or can_have_tests(before, arriving)):
            yield case, _NOWHERE


def _moves(server: Server, table: Asset, due: Sequence[tuple[Case, str]], leaving: Collection[str]) -> list[_TestMove]:
    """Choose a name for each copy. It keeps its own, unless a different test has that one there."""
    present = {key_of(it.column, it.name): it for it in server.quality.cases(table, deleted_too=True)} if due else {}
    moves: dict[str, _TestMove] = {}

    def options(case: Case, column: str) -> Iterator[_TestMove]:
        for name in chain([case.name], (f"{case.name}_{number}" for number in count(2))):
            there = present.get(key := key_of(column, name))
            if key not in moves and (not there or (there.id not in leaving and _may_be_copy(there, case))):
                yield _TestMove(case, column, name, key, there)

    for case, column in sorted(due, key=lambda it: it[0].name):
        if column != _NOWHERE or not case.column:
            move = next(options(case, column))
            moves[move.key] = move
    return list(moves.values())


def _may_be_copy(there: Case, case: Case) -> bool:
    """Whether the test that is there can serve as the copy. A deleted one is brought back."""
    return there.kind == case.kind and (there.deleted or there.parameters == case.parameters)


def _copy(server: Server, old: Asset, table: Asset, moves: Sequence[_TestMove], new_paths: Mapping[str, str]) -> None:
    """Make the copies. The claims come first, or after a kill a task's test or an old text would seem a person's."""
    if not moves:
        return
    old_keys = {it.key: key_of(it.case.column, it.case.name) for it in moves}
    originals = {it.key: old_keys[it.key] for it in moves if not it.existing or it.existing.deleted}
    reviving = {it.key: server.case_copies.marks(it.existing) for it in moves if it.existing and it.existing.deleted}
    current = server.assets.read(table)
    stale = (current.state.quality or QualityState()).revived | reviving

    def note(draft: Asset) -> None:
        _copy_claims(old.state, originals, draft)
        _note_revived(reviving, draft)

    server.assets.update(current, note)
    for move in moves:
        server.case_copies.make(move.case, table, move.column, move.name, new_paths, stale.get(move.key, {}))
        if move.name != move.case.name:
            log.warning("The test %s is now %s.%s", move.case.fully_qualified_name, table.fqn, move.key)
    # A copy of a test that still waits for its own original's curation waits in its place.
    waiting = stale if old.id == table.id else {}
    notes = {key: waiting.get(old_key, {}) for key, old_key in old_keys.items()}
    if any(marks or key in stale for key, marks in notes.items()):
        server.assets.update(server.assets.read(table), partial(_note_revived, notes))


def forget_revived(table: Asset) -> None:
    """Drop in memory the notes on revived tests, unless a rename or a change of columns is under way."""
    if table.state.quality and not table.state.pending and not moved_from(table):
        _note_revived({key: {} for key in table.state.quality.revived}, table)


def _note_revived(marks: Mapping[str, dict[str, str]], table: Asset) -> None:
    """Store the marks of revived tests. A test with no marks loses its note."""
    quality = table.state.quality or QualityState()
    quality.revived = {key: it for key, it in {**quality.revived, **marks}.items() if it}
    table.state.quality = quality if quality.as_json() else None


def _copy_claims(old: State, originals: Mapping[str, str], table: Asset) -> None:
    """Give each copy to the tasks that claim its original. Each lets go of the old key at its next run."""
    state, claims = table.state, old.quality.tests if old.quality else {}
    quality = state.quality or QualityState()
    for task in claims | quality.tests:
        copies = {key for key, original in originals.items() if original in claims.get(task, ())}
        quality.tests[task] = sorted(copies.union(set(quality.tests.get(task, ())).difference(originals)))
    quality.tests = {task: keys for task, keys in quality.tests.items() if keys}
    state.quality = quality if quality.as_json() else None

    parts = (str, description_key, dimensions_key, threshold_key)
    fields = {part(key): part(original) for key, original in originals.items() for part in parts}
    for ledger in [it for it in old.values | state.values if it.endswith(LEDGER)]:
        noted = old.values.get(ledger, {})
        kept = {field: marks for field, marks in state.values.pop(ledger, {}).items() if field not in fields}
        if notes := kept | {field: noted[original] for field, original in fields.items() if original in noted}:
            state.values[ledger] = notes
