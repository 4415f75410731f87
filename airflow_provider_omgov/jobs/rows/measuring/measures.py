"""The three sorts of number that can be asked of a table, and the query for each sort.

A query takes any number of measures of its sort, and reads the table once. It gives one row, or one for each value of
a key, which is then its first column, `k`. The measures follow as `m0`, `m1` and so on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from airflow_provider_omgov.jobs.rows.measuring.literals import literal


@dataclass(frozen=True)
class SqlTerm:
    """SQL over the fields of one view. The empty view stands for any."""

    view: str
    sql: str


@dataclass(frozen=True)
class Aggregate(SqlTerm):
    """An aggregate function, such as `max(c0)`."""

    @staticmethod
    def query(measures: Sequence["Aggregate"], source: str, key: str | None) -> str:
        return _select([it.sql for it in measures], source, key)


@dataclass(frozen=True)
class Distinct(SqlTerm):
    """How many different values an expression has, nulls aside."""

    only_once: bool = False
    """Count only those that are in a single row."""

    @staticmethod
    def query(measures: Sequence["Distinct"], source: str, key: str | None) -> str:
        names = _numbered(measures)
        counts = [
            f"count(CASE WHEN times = 1 AND {names[it.sql]} IS NOT NULL THEN 1 END)"
            if it.only_once
            else f"count({names[it.sql]})"
            for it in measures
        ]
        return _select(counts, f"({_frequencies(list(names), source, key)}) AS counted", key and "k")


@dataclass(frozen=True)
class Quantile(SqlTerm):
    """A quantile of an expression, as a double: the midpoint of its two neighbours. NULL if there are no values."""

    share: float

    @staticmethod
    def query(measures: Sequence["Quantile"], source: str, key: str | None) -> str:
        """It ranks the values. The engines' own functions either estimate, or hold every value in memory."""
        places = {sql: place for place, sql in enumerate(_numbered(measures))}
        keys = [f"{key} AS k"] if key else []
        groups = ["k"] * bool(key) + ["place"] * (len(places) > 1)
        if len(places) > 1:  # each row once for each expression
            source += f" CROSS JOIN ({' UNION ALL '.join(f'SELECT {it} AS place' for it in places.values())}) AS places"
            cases = " ".join(f"WHEN {place} THEN ({sql})::DOUBLE" for sql, place in places.items())
            columns = [*keys, "place", f"CASE place {cases} END AS x"]
        else:
            columns = [*keys, "0 AS place", f"({measures[0].sql})::DOUBLE AS x"]
        within = f"PARTITION BY {', '.join(groups)}" if groups else ""
        ranked = (
            f"(SELECT *, row_number() OVER ({within} ORDER BY x) - 1 AS below, count(*) OVER ({within}) - 1 AS others "
            f"FROM (SELECT {', '.join(columns)} FROM {source}) AS numbers WHERE x IS NOT NULL) AS ranked"
        )

        def half(it: Quantile, rounding: str) -> str:
            rank = f"{rounding}(others * {it.share}::DOUBLE)"
            return f"min(CASE WHEN place = {places[it.sql]} AND below = {rank} THEN x END) / 2"

        return _select([f"{half(it, 'floor')} + {half(it, 'ceil')}" for it in measures], ranked, key and "k")


@dataclass(frozen=True)
class Bins(SqlTerm):
    """A histogram of an expression. It is no single number, so it has no place in a row of measures."""

    starts: tuple[float, ...]

    @staticmethod
    def query(histograms: Sequence["Bins"], source: str) -> str:
        """A row for each bin that has values: its index in one of the columns, and then its frequency."""
        numbers = ", ".join(f"({it.sql})::DOUBLE AS v{at}" for at, it in enumerate(histograms))
        found = [
            f"CASE WHEN v{at} IS NOT NULL THEN {it._search(f'v{at}', 0, len(it.starts))} END"
            for at, it in enumerate(histograms)
        ]
        return _frequencies(found, f"(SELECT {numbers} FROM {source}) AS numbers")

    def _search(self, x: str, low: int, high: int) -> str:
        """A value's bin, by binary search. Dividing by the width would misplace values on an edge."""
        if (middle := (low + high) // 2) == low:
            return str(low)
        return (
            f"if({x} < {literal(self.starts[middle])}, {self._search(x, low, middle)}, {self._search(x, middle, high)})"
        )


Measure = Aggregate | Distinct | Quantile
ROWS = Aggregate("", "count(*)")


def count_of(view: str, condition: str) -> Aggregate:
    """How many rows meet the condition."""
    return Aggregate(view, f"count(CASE WHEN {condition} THEN 1 END)")


def _frequencies(expressions: Sequence[str], source: str, key: str | None = None) -> str:
    """A query for how many `times` each expression has each value. A row has one of `x0`, `x1`…; the rest are NULL."""
    names, keys = [f"x{index}" for index in range(len(expressions))], ["k"] if key else []
    columns = [f"{key} AS k"] * bool(key) + [f"{sql} AS {name}" for sql, name in zip(expressions, names, strict=True)]
    sets = [", ".join([*keys, name]) for name in names]
    groups = sets[0] if len(sets) == 1 else f"GROUPING SETS (({'), ('.join(sets)}))"
    values = f"(SELECT {', '.join(columns)} FROM {source}) AS cells"
    return f"SELECT {', '.join(keys + names)}, count(*) AS times FROM {values} GROUP BY {groups}"


def _numbered(measures: Sequence[SqlTerm]) -> dict[str, str]:
    return {sql: f"x{index}" for index, sql in enumerate(dict.fromkeys(it.sql for it in measures))}


def _select(aggregates: Sequence[str], source: str, key: str | None) -> str:
    columns = ", ".join(f"{sql} AS m{index}" for index, sql in enumerate(aggregates))
    return f"SELECT {key} AS k, {columns} FROM {source} GROUP BY 1" if key else f"SELECT {columns} FROM {source}"
