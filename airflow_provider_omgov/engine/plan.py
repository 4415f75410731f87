"""What a job would write, in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from airflow_provider_omgov.common.change import Change

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.drafts import Draft


def _no_drafts() -> Iterable["Draft"]:
    return ()


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """Some writes, and the changes that they bring about."""

    changes: Sequence[Change]
    write: Callable[[], Iterable[Change] | None]
    """May return outcomes. Each replaces the planned change of its entity."""
    counted: bool = True
    """False for groundwork and checks, which reach the report only if they fail."""
    needs: Sequence["Step"] = ()
    """Steps of earlier stages. If one of them failed, this one is left for the next run."""
    content: object = None
    """JSON that differs whenever what is written would, for telling one plan from another."""
    drafts: Callable[[], Iterable["Draft"]] = _no_drafts
    """What it would leave in the catalog. Later jobs, and the later tasks of a dry run, plan against that."""
    lifts: str = ""
    """If it lets somebody see more, what it does, as in `takes the role X off hr`. A rule set then needs approval."""
    lost_tags: Sequence[tuple[str, str]] = ()
    """Each tag that it takes off something other than an asset, with that thing in words."""
    withdraws: int = 0
    """How many claims it withdraws. An `AssetStep` need not say: its asset shows that."""

    @property
    def has_drafts(self) -> bool:
        return self.drafts is not _no_drafts

    def held_back(self) -> list[Change]:
        """Its outcomes when a step that it needs has failed."""
        skipped = partial(replace, action="skipped", detail="left for the next run, as an earlier step failed")
        return [it if it.action in ("unchanged", "failed") else skipped(it) for it in self.changes]


@dataclass
class Plan:
    """The steps of a stage run side by side; a stage starts when the one before it has ended."""

    findings: list[Change] = field(default_factory=list)
    """What needs no write: the unchanged, the skipped, and what failed while planning."""
    groundwork: list[Sequence[Step]] = field(default_factory=list)
    """The stages that come before any job of the run writes an asset, such as one that defines a tag."""
    stages: list[Sequence[Step]] = field(default_factory=list)
    nothing_matched: str | None = None
    """Says what was looked for, when none of it was found or a name seems misspelt."""
    page: tuple[str, str] | None = None
    """The kind and FQN of the entity whose page best shows the result."""
    only_edits: bool = False
    """Its steps read no rows, so more of them may run at once."""
    claims: int = 0
    """How many claims its claimant holds on things other than assets, such as glossary terms."""
    holds_withdrawals: bool = False
    """Whether a declaration failed, perhaps by a typo, so that the run's later jobs are to withdraw nothing."""
    needs_approval: list[str] = field(default_factory=list)
    """Why it may be applied only with its fingerprint."""
    failed: set[Step] = field(default_factory=set)
    """While it is applied: the steps that have failed, or were held back by one that has."""

    def prepare(self, *items: Step | Change) -> None:
        """Add one stage of groundwork, and findings."""
        self._add(self.groundwork, items)

    def add(self, *items: Step | Change) -> None:
        """Add one stage of steps, and findings."""
        self._add(self.stages, items)

    def _add(self, stages: list[Sequence[Step]], items: Sequence[Step | Change]) -> None:
        self.findings += [item for item in items if isinstance(item, Change)]
        if steps := [item for item in items if isinstance(item, Step)]:
            stages.append(steps)

    @property
    def steps(self) -> list[Step]:
        return [step for stage in (*self.groundwork, *self.stages) for step in stage]

    @property
    def changes(self) -> list[Change]:
        """All that is worth a line, groundwork included."""
        changes = [*(change for step in self.steps for change in step.changes), *self.findings]
        return list(dict.fromkeys(change for change in changes if change.action != "unchanged"))
