"""Keeps a field that holds one value, such as the owners or the tier, and passes it from task to task.

Tasks run apart and in any order, so each leaves a note on the asset. One that is refused notes the value that it wants.
One that stops declaring a value writes a waiting task's in its place, or else notes that any task may take the field.
A table that has moved out of a task's reach needs no note: `selectors` shows that.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.rule import Action, Claims
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import Handover


class SingleField(ABC):
    """How one kind of value, and the claims on it, are stored on an asset."""

    name: str

    @abstractmethod
    def wanted_key(self, kind: str, declared: Any) -> str:
        """The key of a declared value on this kind of asset. Raises ConfigurationError if it cannot be set."""

    @abstractmethod
    def stored_key(self, asset: Asset) -> str | None: ...

    @abstractmethod
    def claims(self, asset: Asset) -> Mapping[str, Collection[str]]:
        """By claimant, the keys of what it wrote."""

    @abstractmethod
    def keep(self, asset: Asset, claimant: str, declared: Any) -> bool:
        """Store a value in place of any other, and claim it. Returns whether that was possible."""

    @abstractmethod
    def release(self, asset: Asset, claimant: str) -> None:
        """Drop a claim. The value is removed with its last claim."""


@dataclass(frozen=True)
class ClaimedField:
    """One field of one asset, which its methods edit."""

    asset: Asset
    field: SingleField
    is_selected_by: Callable[[str], bool] = lambda _: True
    """Whether a claimant's selector still matches the asset, as far as is known."""

    @property
    def holders(self) -> list[str]:
        """The claimants that hold the stored value and still declare it."""
        claims = Claims(others=self.field.claims(self.asset))
        return [it for it in claims.others_holding(self.field.stored_key(self.asset)) if not self._has_lapsed(it)]

    def declare(self, claimant: str, declared: Any, *, overwrite: bool = False) -> bool:
        """Set or share a value, if the rule allows it. Returns whether the field has that value now."""
        asset, field, note = self.asset, self.field, self._note(claimant)
        written, wanted = field.claims(asset), field.wanted_key(asset.kind, declared)
        rivals = [name for name in self.holders if name != claimant]
        lapsed = [name for name in written if name != claimant and self._has_lapsed(name)]
        # Of two tasks that both overwrite, the one that has lost does not take the field back.
        has_lost = wanted in written.get(claimant, ()) or digest(note.wants) == digest(declared)
        may_overwrite = overwrite and not (has_lost and any(self._note(name).overwrote for name in rivals))
        mine = [key for name in (claimant, *lapsed) for key in written.get(name, ())]
        claims = Claims(mine, {name: written[name] for name in rivals})
        action = claims.decide(field.stored_key(asset), wanted, overwrite=may_overwrite)

        if not (action.is_claimed and field.keep(asset, claimant, declared)):
            self.withdraw(claimant)
            self._set_note(claimant, Handover(wants=declared if rivals else None))
            return action is Action.LEAVE
        for name in lapsed if action is Action.WRITE else ():
            self.withdraw(name)
        overwrote = overwrite and (note.overwrote or (action is Action.WRITE and bool(rivals)))
        self._set_note(claimant, Handover(overwrote=overwrote))
        return True

    def withdraw(self, claimant: str) -> None:
        """Drop all that a claimant has on the field. The value goes too, unless it is somebody else's as well."""
        if claimant in self.field.claims(self.asset):
            self.field.release(self.asset, claimant)
        self._set_note(claimant, Handover())

    def lapse(self, claimant: str) -> None:
        """Leave a claimant's value in place, for any task to replace."""
        if self.field.stored_key(self.asset) in self.field.claims(self.asset).get(claimant, ()):
            self._set_note(claimant, Handover(lapsed=True))
        else:
            self.withdraw(claimant)

    def hand_over(self) -> list[str]:
        """Try again for each task that is waiting for the field. Returns those that have their value now."""
        served = []
        for name in sorted(self.asset.state.handovers):
            try:
                if (wanted := self._note(name).wants) is not None and self.declare(name, wanted):
                    served.append(name)
            except ConfigurationError:  # it names a team or a domain that is gone, which its own task reports
                self.withdraw(name)
        return served

    def _has_lapsed(self, claimant: str) -> bool:
        return self._note(claimant).lapsed or not self.is_selected_by(claimant)

    def _note(self, claimant: str) -> Handover:
        return self.asset.state.handovers.get(claimant, {}).get(self.field.name) or Handover()

    def _set_note(self, claimant: str, note: Handover) -> None:
        set_entry(self.asset.state.handovers, claimant, self.field.name, note if note.as_json() else None)


def set_entry(by_claimant: dict[str, dict[str, Any]], claimant: str, name: str, entry: Any) -> None:
    """Set one of a claimant's entries in the state. None removes it, and the claimant too if it was the last."""
    entries = by_claimant.pop(claimant, {}) | {name: entry}
    if kept := {key: it for key, it in entries.items() if it is not None}:
        by_claimant[claimant] = kept
