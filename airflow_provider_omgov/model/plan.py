from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from traceback import extract_tb
from typing import Any, Literal, NamedTuple

from airflow_provider_omgov.model.errors import ConfigurationError, OmgovError

Action = Literal["created", "updated", "unchanged", "deleted", "skipped", "failed"]


@dataclass(frozen=True)
class Change:
    """What happens, or happened, to one entity."""

    entity: str
    action: Action
    detail: str = ""
    kind: str = "table"
    permanent: bool = False
    """For a failure: running again cannot help."""

    @classmethod
    def failure(cls, entity: str, error: Exception, kind: str = "table") -> "Change":
        return cls(entity, "failed", explain(error), kind, permanent=isinstance(error, ConfigurationError))

    def __str__(self) -> str:
        name = self.entity if self.kind == "table" else f"{self.kind} {self.entity}"
        return f"{self.action:<9} {name}: {self.detail}".removesuffix(": ")


def explain(error: Exception) -> str:
    """Our own errors speak for themselves. Another's text may quote a cell or a token, so only its place is given."""
    if isinstance(error, OmgovError):
        return str(error)
    frames = extract_tb(error.__traceback__)[-4:]
    places = " > ".join(f"{PurePath(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"unexpected {type(error).__name__} at {places}; please report it"


class Draft(NamedTuple):
    """How a step would change one entity. `openmetadata.drafts` makes these."""

    kind: str
    name: str
    difference: dict[str, Any]


@dataclass(frozen=True, eq=False)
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
    drafts: Callable[[], Iterable[Draft]] = tuple
    """What it would leave in the catalog. The later tasks of a dry run plan against that."""


@dataclass
class Plan:
    """The steps of a stage run side by side; a stage starts when the one before it has ended."""

    findings: list[Change] = field(default_factory=list)
    """What needs no write: the unchanged, the skipped, and what failed while planning."""
    stages: list[Sequence[Step]] = field(default_factory=list)
    nothing_matched: str | None = None
    """Says what was looked for, when none of it was found or a name seems misspelt."""
    page: tuple[str, str] | None = None
    """The kind and FQN of the entity whose page best shows the result."""
    only_edits: bool = False
    """Its steps read no rows, so more of them may run at once."""

    def add(self, *items: Step | Change) -> None:
        """Add one stage of steps, and findings."""
        self.findings += [item for item in items if isinstance(item, Change)]
        if steps := [item for item in items if isinstance(item, Step)]:
            self.stages.append(steps)

    @property
    def steps(self) -> list[Step]:
        return [step for stage in self.stages for step in stage]

    @property
    def changes(self) -> list[Change]:
        """All that is worth a line, groundwork included."""
        changes = [*(change for step in self.steps for change in step.changes), *self.findings]
        return list(dict.fromkeys(change for change in changes if change.action != "unchanged"))
