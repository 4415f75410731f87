"""A row of the results, and the proof that its work was done."""

from dataclasses import dataclass, field

from benchmarks.process import Measure


@dataclass(frozen=True)
class Row:
    work: str
    ours: Measure
    peer_name: str = ""
    peer: Measure | None = None
    speed: float = 0
    """How many times as fast as the peer ours must be."""
    limits: dict = field(default_factory=dict)
    """The most that other fields of our measure may be."""


def expect(what, wanted, found):
    if (count := sum(found)) != wanted:
        raise SystemExit(f"Expected {wanted} {what}, but found {count}; a run that left work undone is not timed.")
