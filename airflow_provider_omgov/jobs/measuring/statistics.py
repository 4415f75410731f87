"""The measures that need a sort or a hash table. They are exact, and spill to disk."""

import math
from collections.abc import Sequence

from airflow_provider_omgov.jobs.measuring.fields import Field
from airflow_provider_omgov.jobs.measuring.local_copy import LocalCopy


def distinct_and_unique(copy: LocalCopy, field: Field) -> tuple[int, int]:
    """How many values differ, and how many occur only once."""
    groups = f"SELECT count(*) AS times FROM t WHERE {field.present} GROUP BY {field.identity}"
    return copy.one(f"SELECT count(*), count(*) FILTER (times = 1) FROM ({groups})")


def quantiles(copy: LocalCopy, number: str, count: int, shares: Sequence[float]) -> list[float]:
    """Each is midway between its two neighbours, as OpenMetadata has it. DuckDB's own cannot spill."""
    ranks = [(math.floor((count - 1) * share) + 1, math.ceil((count - 1) * share) + 1) for share in shares]
    ranked = f"SELECT row_number() OVER (ORDER BY x) AS rank, x FROM (SELECT {number} AS x FROM t) WHERE x IS NOT NULL"
    wanted = ", ".join(str(rank) for pair in ranks for rank in pair)
    found = dict(copy.all(f"SELECT rank, x::DOUBLE FROM ({ranked}) WHERE rank IN ({wanted})"))
    return [found[low] / 2 + found[high] / 2 for low, high in ranks]
