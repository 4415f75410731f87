"""Digests of what a task has written to a table's tests and contract. Any other value there is a person's."""

from collections.abc import Iterable, Mapping

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.engine.provenance.rule import Action, Claims, Holder
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER


class Ledger:
    """One task's digests. Before a write, note both the old value and the new: a run may end on either side of it."""

    def __init__(self, server: Server, table: Asset, claimant: str) -> None:
        self._server, self._table, self._claimant = server, table, claimant + LEDGER
        self._saved = table.state.values.get(self._claimant, {})
        self._mine = dict(self._saved)
        self._others = {name: it for name, it in table.state.values.items() if name != self._claimant}

    def knows(self, field: str) -> bool:
        """Whether any task has written this field."""
        return any(field in notes for notes in (self._mine, *self._others.values()))

    def wrote(self, field: str, value: object) -> bool:
        return _key(value) in self._claims(field).mine

    def may_set(self, field: str, stored: object, wanted: object) -> bool:
        """Whether the field may hold the wanted value. Of two tasks, the one that declared its value last wins."""
        action = self._claims(field).decide(_key(stored), _key(wanted), change_replaces=Holder.OTHERS)
        return action is not Action.REFUSE

    def note(self, field: str, values: Iterable[object] = ()) -> None:
        """Record these values as this task's, in place of the earlier ones."""
        self._mine[field] = " ".join(sorted(set(map(_key, values))))
        if not self._mine[field]:
            del self._mine[field]

    def save(self) -> None:
        def edit(draft: Asset) -> None:
            if notes := self._merged_with(draft.state.values.pop(self._claimant, {})):
                draft.state.values[self._claimant] = notes

        if self._mine != self._saved:
            self._server.assets.update(self._server.assets.read(self._table), edit)
            self._saved = dict(self._mine)

    def _claims(self, field: str) -> Claims:
        others = {name: notes.get(field, "").split() for name, notes in self._others.items()}
        return Claims(self._mine.get(field, "").split(), others)

    def _merged_with(self, stored: Mapping[str, str]) -> dict[str, str]:
        """This run's digests and those that an overlapping run has stored, which would else pass for a person's."""
        merged = dict(self._mine)
        for field, keys in stored.items():
            if theirs := set(keys.split()).difference(self._saved.get(field, "").split()):
                merged[field] = " ".join(sorted(theirs.union(merged.get(field, "").split())))
        return merged


def _key(value: object) -> str:
    return digest(gist(value) if isinstance(value, str) else value, length=8)
