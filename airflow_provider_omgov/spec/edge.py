from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

LINEAGE_KINDS = ("table", "topic", "dashboard", "dashboardDataModel", "mlmodel", "container", "pipeline")


@dataclass(frozen=True)
class Edge:
    """One edge of the lineage graph: data flows from `source` to `target`."""

    source: str
    """Where the data comes from: a table's FQN, `kind:FQN` as in `topic:kafka.orders`, or a location's URI."""
    target: str
    """Where it goes, named in the same way."""
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """For each target column, the source columns that feed it. A nested column is named by its dotted path."""
    sql: str | None = None
    """Shown on the edge, without its literals and comments."""


def kind_and_fqn(end: str) -> tuple[str, str]:
    kind, _, fqn = end.partition(":")
    return (kind, fqn) if kind in LINEAGE_KINDS else ("table", end)
