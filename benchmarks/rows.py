"""A row of the results, its target, and the proof that its work was done."""

from dataclasses import dataclass, field

from benchmarks.process import Measure


@dataclass(frozen=True)
class Faster:
    """Ours must be this many times as fast as the peer."""

    times: float

    def judge(self, ours, peer):
        return f"{peer / ours:.2f}× as fast, target {self.times:g}×", peer / ours >= self.times


@dataclass(frozen=True)
class Within:
    """Ours may take this many times the peer's time."""

    times: float

    def judge(self, ours, peer):
        return f"{ours / peer:.2f}× its time, at most {self.times:g}×", ours / peer <= self.times


@dataclass(frozen=True)
class SecondsOver:
    """Ours may take this much longer than the peer."""

    seconds: float

    def judge(self, ours, peer):
        return f"{ours - peer:.2f} s over, at most {self.seconds:g} s", ours - peer <= self.seconds


@dataclass(frozen=True)
class Row:
    work: str
    ours: Measure
    peer_name: str = ""
    peer: Measure | None = None
    """Another program, a bare script, or ours on other work."""
    target: Faster | Within | SecondsOver | None = None
    limits: dict = field(default_factory=dict)
    """The most that other fields of our measure may be."""

    def __str__(self):
        verdicts = [self.target.judge(self.ours.seconds, self.peer.seconds)] if self.target else []
        verdicts += [(f"at most {most} {name}", getattr(self.ours, name) <= most) for name, most in self.limits.items()]
        result = "; ".join(f"{text}: {'met' if is_met else '**missed**'}" for text, is_met in verdicts)
        return f"| {self.work} | {self.ours} | {f'{self.peer_name}: {self.peer}' if self.peer else ''} | {result} |"


def expect(what, wanted, found):
    if (count := sum(found)) != wanted:
        raise SystemExit(f"Expected {wanted} {what}, but found {count}; a run that left work undone is not timed.")
