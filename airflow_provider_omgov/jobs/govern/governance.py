"""What OpenMetadata says about a table, for a task to act on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Risk:
    """A tag that was carried here along lineage."""

    tag: str
    origin: str
    """The FQN of the nearest asset or column that has it of its own."""
    hops: int
    column: str | None
    """The column that it reached, or None for the table as a whole."""


@dataclass(frozen=True, kw_only=True)
class ColumnGovernance:
    description: str | None
    tags: frozenset[str]
    """Tags and glossary terms, those derived from terms too."""
    properties: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Governance:
    fqn: str
    description: str | None
    owners: tuple[str, ...]
    """Names of users or teams, inherited ones too."""
    domains: tuple[str, ...]
    tier: str | None
    tags: frozenset[str]
    properties: Mapping[str, Any]
    columns: Mapping[str, ColumnGovernance]
    """By name; nested ones by their dotted path."""
    risks: tuple[Risk, ...]
