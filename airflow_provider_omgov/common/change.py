"""What happens to one entity, as plans and reports tell it."""

from dataclasses import dataclass
from pathlib import PurePath
from traceback import extract_tb
from typing import Literal

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError

Action = Literal["created", "updated", "unchanged", "deleted", "skipped", "failed"]


@dataclass(frozen=True, slots=True)
class Change:
    """What happens, or happened, to one entity."""

    entity: str
    """Its full name."""
    action: Action
    """What is done to it."""
    detail: str = ""
    """What changes, or why it failed or was skipped."""
    kind: str = "table"
    """The kind of entity."""
    permanent: bool = False
    """For a failure: running again cannot help."""

    @classmethod
    def failure(cls, entity: str, error: Exception, kind: str = "table") -> "Change":
        return cls(entity, "failed", explain(error), kind, permanent=isinstance(error, ConfigurationError))

    def __str__(self) -> str:
        name = self.entity if self.kind == "table" else f"{self.kind} {self.entity}"
        return f"{self.action:<9} {name}: {self.detail}".removesuffix(": ")


def explain(error: Exception) -> str:
    """Describe an error safely: ours by its message, and any other by its place, as it may quote a cell or a token."""
    if isinstance(error, OmgovError):
        return str(error)
    frames = extract_tb(error.__traceback__)[-4:]
    places = " > ".join(f"{PurePath(frame.filename).name}:{frame.lineno}" for frame in frames)
    return f"unexpected {type(error).__name__} at {places}; please report it"
