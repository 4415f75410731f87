"""What a source can tell of a table without reading its rows. Times are milliseconds since 1970."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Commit:
    at: int
    inserted: int
    deleted: int


@dataclass(frozen=True)
class ColumnFacts:
    nulls: int
    bounds: tuple[float, float] | None = None
    """The least and the greatest value, in a profile's units."""


@dataclass(frozen=True, kw_only=True)
class Facts:
    size: int
    files: int
    partitions: int
    commits: Sequence[Commit] = ()
    rows: int | None = None
    """Set only where it is exact, like all of `columns`."""
    columns: Mapping[str, ColumnFacts] = field(default_factory=dict)
