from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

LINEAGE_KINDS = ("table", "topic", "dashboard", "dashboardDataModel", "mlmodel", "container", "pipeline")


@dataclass(frozen=True)
class Edge:
    """Data flows from `source` to `target`. An end is a table's FQN, or `kind:FQN`, as in `topic:kafka.orders`.

    `columns` maps each target column to the source columns that feed it. A nested column is named by its dotted path.
    `sql` is shown on the edge, without its literals and comments.
    """

    source: str
    target: str
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    sql: str | None = None


def kind_and_fqn(end: str) -> tuple[str, str]:
    kind, _, fqn = end.partition(":")
    return (kind, fqn) if kind in LINEAGE_KINDS else ("table", end)
