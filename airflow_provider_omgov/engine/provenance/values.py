"""Keeps a field that holds one value, such as the owners or the tier, and passes it from task to task.

Tasks run apart and in any order, so each leaves a note on the asset. One that is refused notes the value that it wants.
One that no longer selects the asset writes a waiting task's value in place of its own, or else notes that any task may.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.rule import Action, Claims
from airflow_provider_omgov.openmetadata.entities import Asset, Label, own
from airflow_provider_omgov.openmetadata.glossaries import Reference, TermRelation
from airflow_provider_omgov.openmetadata.state import Handover
from airflow_provider_omgov.openmetadata.wire import Ref

_NO_NOTE = Handover()


@dataclass
class ClaimedField(ABC):
    """One field of one asset, which its methods edit. A subclass says how the value and its claims are stored."""

    asset: Asset
    name: str
    resolve: Callable[[Any], Any]
    """Gives a declared value as it is stored. Raises ConfigurationError if it cannot be set."""
    is_selected_by: Callable[[str], bool]
    """Whether a claimant's selector still matches the asset, as far as is known."""

    @abstractmethod
    def stored_key(self) -> str | None:
        """The digest of the stored value, or None if the field is empty."""

    @abstractmethod
    def claims(self) -> Mapping[str, Collection[str]]:
        """By claimant, the digests of what it wrote."""

    @abstractmethod
    def put(self, claimant: str, value: Any) -> bool:
        """Store and claim a value, and return whether that was possible. None drops the claim, and a value with it."""

    def key(self, value: Any) -> str:
        """The digest by which a value of this field is claimed."""
        return value_digest(value)

    def yields(self) -> bool:
        """Whether the stored value gives way to any declared one."""
        return False

    @abstractmethod
    def has_overruled(self) -> bool:
        """Whether the stored value stands in place of a person's, which comes back when it is withdrawn."""

    def holders(self) -> list[str]:
        """The claimants that hold the stored value and still select the asset."""
        return [it for it in Claims(others=self.claims()).others_holding(self.stored_key()) if not self._has_lapsed(it)]

    def declare(self, claimant: str, declared: Any, *, overwrite: bool = False) -> bool:
        """Set or share a value, if the rule allows it. Returns whether the field has that value now."""
        value, written, note = self.resolve(declared), self.claims(), self._note(claimant)
        rivals = {name: written[name] for name in self.holders() if name != claimant}
        lapsed = [name for name in written if name != claimant and self._has_lapsed(name)]
        # Of two tasks that both overwrite, the one that has lost does not take the field back.
        has_lost = self.key(value) in written.get(claimant, ()) or digest(note.wants) == digest(declared)
        may_overwrite = overwrite and not (has_lost and any(self._note(name).overwrote for name in rivals))
        claims = Claims([key for name in (claimant, *lapsed) for key in written.get(name, ())], rivals)
        action = claims.decide(self.stored_key(), self.key(value), overwrite=may_overwrite or self.yields())

        if not (action.is_claimed and self.put(claimant, value)):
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
        if claimant in self.claims():
            self.put(claimant, None)
        self._set_note(claimant, _NO_NOTE)

    def leave(self, claimant: str) -> None:
        """Stop declaring the field, and leave its value. Any task may replace it if the asset is not selected."""
        if self.stored_key() in self.claims().get(claimant, ()):
            self._set_note(claimant, Handover(lapsed=not self.is_selected_by(claimant)))
        else:
            self.withdraw(claimant)

    def hand_over(self) -> list[str]:
        """Try again for each task that is waiting for the field. Returns those that have their value now."""
        served = []
        for name in filter(self.is_selected_by, sorted(self.asset.state.handovers)):
            try:
                if (wanted := self._note(name).wants) is not None and self.declare(name, wanted):
                    served.append(name)
            except ConfigurationError:  # it names a team or a domain that is gone, which its own task reports
                self.withdraw(name)
        return served

    def _has_lapsed(self, claimant: str) -> bool:
        return self._note(claimant).lapsed or not self.is_selected_by(claimant)

    def _note(self, claimant: str) -> Handover:
        return self.asset.state.handovers.get(claimant, {}).get(self.name) or _NO_NOTE

    def _set_note(self, claimant: str, note: Handover) -> None:
        set_entry(self.asset.state.handovers, claimant, self.name, None if note == _NO_NOTE else note)


def set_entry(groups: dict[str, dict[str, Any]], group: str, name: str, entry: Any) -> None:
    """Set one entry of a group in the state, such as a claimant's. None removes it, and the group with its last."""
    entries = groups.setdefault(group, {})
    entries[name] = entry
    if entry is None:
        del entries[name]
    if not entries:
        del groups[group]


def value_digest(value: Any) -> str:
    """A digest by which a later run knows a value again, whatever the server added to it. It must never change."""
    match value:
        case Label():
            value = value.tag
        case TermRelation():
            value = value.fqn
        case Reference():
            value = value.name, (value.endpoint or "").rstrip("/")
        case [Ref(), *_]:
            value = sorted(ref.id for ref in own(value))
        case float() if value.is_integer():
            value = int(value)
    return digest(value, length=8)
