"""What a task has written to a table's tests and contract, as noted in the table's state."""

from collections.abc import Collection, Iterable, Mapping

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.provenance.rule import Action, Claims, Holder
from airflow_provider_omgov.openmetadata.assets import Edit
from airflow_provider_omgov.openmetadata.contracts import CONTRACT
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import CLASSIFIED, LEDGER, RESULTS, Passed, QualityState, State


class Ledger:
    """Which of a table's tests a task claims, and what it wrote to them and the contract. All else is a person's.

    Before a write, note both the old value and the new: a run may end on either side of it.
    """

    def __init__(self, server: Server, table: Asset, claimant: str) -> None:
        self._server, self._table, self._task, self._claimant = server, table, claimant, claimant + LEDGER
        self._saved = table.state.values.get(self._claimant, {})
        self._mine, self._has_written = dict(self._saved), False
        self._others = {name: it for name, it in table.state.values.items() if name != self._claimant}
        claims = table.state.quality.tests if table.state.quality else {}
        self.tests = set(claims.get(claimant, ()))
        """The keys of the tests that this task has claimed."""
        self.others_tests = {key: task for task, keys in claims.items() if task != claimant for key in keys}
        """The keys of those that other tasks have claimed, each with its task."""
        self._other_tasks = claims.keys() - {claimant}

    @property
    def contract_fields(self) -> list[str]:
        """The terms of the table's contract that this task has written."""
        return [field for field in self._mine if field.startswith(CONTRACT)]

    @property
    def classified(self) -> set[str]:
        """The paths of the columns that this task's contract classifies."""
        return {field.removeprefix(CLASSIFIED) for field in self._mine if field.startswith(CLASSIFIED)}

    @property
    def shares_contract(self) -> bool:
        """Whether another task has written terms of it."""
        return any(field.startswith(CONTRACT) for notes in self._others.values() for field in notes)

    @property
    def has_results(self) -> bool:
        """Whether this task has stored results of tests that it does not claim."""
        return RESULTS in self._mine

    def is_tested_by_others(self, besides: Collection[str]) -> bool:
        """Whether a task other than this one and these runs the table's tests, and so purges what they show."""
        noted = (name.removesuffix(LEDGER) for name, notes in self._others.items() if RESULTS in notes)
        return bool(self._other_tasks.union(noted).difference(besides))

    def knows(self, field: str) -> bool:
        """Whether any task has written this field."""
        return any(field in notes for notes in (self._mine, *self._others.values()))

    def wrote(self, field: str, value: object) -> bool:
        return _key(value) in self._mine.get(field, "").split()

    def may_set(self, field: str, stored: object, wanted: object) -> bool:
        """Whether the field may hold the wanted value. Of two tasks, the one that declared its value last wins."""
        others = {name: notes.get(field, "").split() for name, notes in self._others.items()}
        claims = Claims(self._mine.get(field, "").split(), others)
        return claims.decide(_key(stored), _key(wanted), change_replaces=Holder.OTHERS) is not Action.REFUSE

    def note(self, field: str, values: Iterable[object] = ()) -> None:
        """Record these values as this task's, in place of the earlier ones."""
        self._mine[field] = " ".join(sorted(set(map(_key, values))))
        if not self._mine[field]:
            del self._mine[field]

    def declare(self, field: str, value: object, *, is_new: bool) -> str | None:
        """Note a value that the server cannot hold, and return the task that has since declared another, if any.

        With nothing stored to compare, each change takes the next number, and the highest stands. No note is `{}`.
        """
        wanted, empty = _key(value), _key({})

        def last(notes: Mapping[str, str]) -> tuple[int, str]:
            turns = (it.split(":") for it in notes.get(field, f"0:{empty}").split())
            return max((int(number), key) for number, key in turns)

        others = {name.removesuffix(LEDGER): last(notes) for name, notes in self._others.items() if field in notes}
        turn, noted = last(self._mine)
        if {wanted, *(key for _, key in others.values())} == {empty} and not self._other_tasks:
            self.note(field)
        elif wanted != noted or (is_new and others):
            turn = 1 + max([turn, *(number for number, _ in others.values())])
            self._mine[field] = f"{turn}:{wanted}"
        return next((task for task, (number, key) in others.items() if number > turn and key != wanted), None)

    def is_declared_by_others(self, field: str) -> bool:
        """Whether another task has noted a value there with `declare`."""
        turns = (it for notes in self._others.values() for it in notes.get(field, "").split())
        return any(it.partition(":")[2] != _key({}) for it in turns)

    def save(self, tests: set[str] | None = None, *, purge_again: bool = False, sensitivity: str | None = None) -> None:
        """Store the notes, and claim these tests in place of the earlier ones. A `sensitivity` digest goes too."""
        claimed = self.tests if tests is None else tests

        def edit(draft: Asset) -> None:
            if notes := self._merged_with(draft.state.values.pop(self._claimant, {})):
                draft.state.values[self._claimant] = notes
            state = draft.state.quality or QualityState()
            if claimed != self.tests:
                state.tests = {
                    task: keys for task, keys in (state.tests | {self._task: sorted(claimed)}).items() if keys
                }
            if not notes or self.tests - claimed:
                still_claimed = {key for keys in state.tests.values() for key in keys}
                state.passed = {key: it for key, it in state.passed.items() if key in still_claimed}
            if purge_again or sensitivity:
                state.sensitivity = sensitivity
            draft.state.quality = state if state.as_json() else None

        if purge_again or (self._mine, claimed) != (self._saved, self.tests):
            self._write(edit)
            self._saved, self.tests = dict(self._mine), claimed

    def note_passed(self, marks: Mapping[str, Passed]) -> None:
        """Store how far these incremental tests have passed. That stays true whoever runs them next."""

        def edit(draft: Asset) -> None:
            draft.state.quality = draft.state.quality or QualityState()
            draft.state.quality.passed = {**draft.state.quality.passed, **marks}

        known = self._table.state.quality.passed if self._table.state.quality else {}
        if any(known.get(key) != it for key, it in marks.items()):
            self._write(edit)

    def _write(self, edit: Edit) -> None:
        """The first write starts from the table as it was given. It is read again only if somebody got in between."""
        table = self._server.assets.read(self._table) if self._has_written else self._table
        self._has_written = True
        self._server.assets.update(table, edit)

    def _merged_with(self, stored: Mapping[str, str]) -> dict[str, str]:
        """This run's digests and those that an overlapping run has stored, which would else pass for a person's."""
        merged = dict(self._mine)
        for field, keys in stored.items():
            if theirs := set(keys.split()).difference(self._saved.get(field, "").split()):
                merged[field] = " ".join(sorted(theirs.union(merged.get(field, "").split())))
        return merged


def note_renamed(state: State, field: str, old: object, new: object) -> None:
    """Have each task that wrote the old value own the new one too, which is the same after a rename."""
    for name, notes in state.values.items():
        if name.endswith(LEDGER) and _key(old) in (keys := notes.get(field, "").split()):
            notes[field] = " ".join(sorted({*keys, _key(new)}))


def _key(value: object) -> str:
    return digest(gist(value) if isinstance(value, str) else value, length=8)
