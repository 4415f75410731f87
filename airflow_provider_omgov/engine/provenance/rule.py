"""The rule that says whose a stored value is, and what a claimant may do with it.

Values are compared by *key*: a digest, a tag's name or anything else that is equal for equal values. An empty field
has the key None.
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto


class Holder(IntEnum):
    """Whose a value is, as one claimant sees it. The higher it is, the more it takes to replace the value."""

    NOBODY = auto()
    ME = auto()
    SHARED = auto()
    """This claimant's, and another's too."""
    OTHERS = auto()
    PERSON = auto()
    """No task claims it."""


class Action(Enum):
    WRITE = auto()
    """Store the wanted value, and claim it."""
    CLAIM = auto()
    """A task has stored the wanted value already. Keep or share the claim on it."""
    WITHDRAW = auto()
    """Remove the value: it is not wanted, and this was its last claim."""
    LEAVE = auto()
    """Write and claim nothing. A person's value stays theirs, even if it is the wanted one."""
    REFUSE = auto()
    """Keep another's value, or a person's clearing, in place of the wanted value."""

    @property
    def is_claimed(self) -> bool:
        return self in (Action.WRITE, Action.CLAIM)


@dataclass(frozen=True)
class Claims:
    """The keys of what was written to one field: by this claimant, and by each other one."""

    mine: Collection[Hashable] = ()
    others: Mapping[str, Collection[Hashable]] = field(default_factory=dict)

    @classmethod
    def of(cls, claimant: str, written: Mapping[str, Collection[Hashable]]) -> "Claims":
        """Split every claimant's keys into this one's and the others'."""
        return cls(written.get(claimant, ()), {name: keys for name, keys in written.items() if name != claimant})

    def others_holding(self, stored: Hashable) -> list[str]:
        """The other claimants that claim this value."""
        return sorted(name for name, keys in self.others.items() if stored in keys)

    def holder(self, stored: Hashable) -> Holder:
        if stored is None:
            return Holder.NOBODY
        if stored in self.mine:
            return Holder.SHARED if self.others_holding(stored) else Holder.ME
        return Holder.OTHERS if self.others_holding(stored) else Holder.PERSON

    def decide(
        self,
        stored: Hashable,
        wanted: Hashable,
        *,
        overwrite: bool = False,
        keep_cleared: bool = False,
        change_replaces: Holder = Holder.ME,
    ) -> Action:
        """What to do with a field that holds `stored`. `wanted` is None if this claimant no longer declares it.

        `overwrite` replaces anybody's value. With `keep_cleared`, a value that a person removed is not put back until
        another is wanted. `change_replaces` is the highest holder whose value gives way to a declaration that has
        changed. A repeated one never replaces another's value, so two claimants cannot take turns.
        """
        holder, has_changed = self.holder(stored), wanted not in self.mine
        if wanted is None:
            return Action.WITHDRAW if holder is Holder.ME else Action.LEAVE
        if wanted == stored:
            return Action.LEAVE if holder is Holder.PERSON else Action.CLAIM
        if holder is Holder.NOBODY:
            may_write = has_changed or not keep_cleared
        else:
            may_write = holder <= change_replaces and (has_changed or stored in self.mine)
        return Action.WRITE if may_write or overwrite else Action.REFUSE


def who(claimants: Collection[str]) -> str:
    """Names the holders of a value in a report."""
    if not claimants:
        return "a person or another tool"
    return f"{'task' if len(claimants) == 1 else 'tasks'} {' and '.join(claimants)}"
