"""Digests of what a task has written to a table's tests and contract. Any other value there is a person's."""

from collections.abc import Iterable, Mapping

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER


class Ledger:
    """Before a write, note both the old value and the new: a run may be killed on either side of it."""

    def __init__(self, server: Server, table: Asset, claimant: str) -> None:
        self._server, self._table, self._claimant = server, table, claimant + LEDGER
        self._saved = table.state.values.get(self._claimant, {})
        self._mine = dict(self._saved)
        self._others = [it for claimant, it in table.state.values.items() if claimant != self._claimant]

    def knows(self, field: str) -> bool:
        return any(field in notes for notes in (self._mine, *self._others))

    def wrote(self, field: str, value: object) -> bool:
        return _mark(value) in self._mine.get(field, "").split()

    def may_set(self, field: str, stored: object, wanted: object) -> bool:
        """Another task's value gives way only to a new declaration, so that two tasks cannot take turns."""
        is_a_tasks = any(_mark(stored) in notes.get(field, "").split() for notes in self._others)
        return (
            _mark(stored) == _mark(wanted)
            or self.wrote(field, stored)
            or (is_a_tasks and not self.wrote(field, wanted))
        )

    def note(self, field: str, values: Iterable[object] = ()) -> None:
        self._mine[field] = " ".join(sorted(set(map(_mark, values))))
        if not self._mine[field]:
            del self._mine[field]

    def save(self) -> None:
        def edit(draft: Asset) -> None:
            if notes := self._merged_with(draft.state.values.pop(self._claimant, {})):
                draft.state.values[self._claimant] = notes

        if self._mine != self._saved:
            self._server.assets.update(self._server.assets.read(self._table), edit)
            self._saved = dict(self._mine)

    def _merged_with(self, stored: Mapping[str, str]) -> dict[str, str]:
        """What an overlapping run has noted meanwhile stays, or its values would pass for a person's."""
        merged = dict(self._mine)
        for field, marks in stored.items():
            if theirs := set(marks.split()).difference(self._saved.get(field, "").split()):
                merged[field] = " ".join(sorted(theirs.union(merged.get(field, "").split())))
        return merged


def _mark(value: object) -> str:
    return digest(gist(value) if isinstance(value, str) else value, length=8)
