"""What profiles and tests measure, wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, TypeVar

from typing_extensions import Self

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.column_paths import paths_of, top_of, walk
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.fields import Field
from airflow_provider_omgov.jobs.rows.measuring.measures import ROWS, Bins, Measure, SqlTerm
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.tables import TableSpec

if TYPE_CHECKING:
    from sqlglot import exp

MAX_COLUMNS = 20_000
SAMPLE_ROWS = 50
_SqlTerm = TypeVar("_SqlTerm", bound=SqlTerm)


class MeasuredTable(ABC):
    """One version of a table, or those of its rows that meet a condition. It remembers what it has measured."""

    def __init__(self, spec: TableSpec, wants: Callable[[str], bool]) -> None:
        self.spec = spec
        self.top_level = {path: column for path, column in paths_of(spec.columns) if wants(path)}
        self.columns = {path: column for path, column in walk(spec.columns) if top_of(path) in self.top_level}
        if len(self.columns) > MAX_COLUMNS:
            raise ConfigurationError(
                f"it is too wide: at most {MAX_COLUMNS:,} columns and fields can be measured; exclude it"
            )
        self.fields: dict[str, Field] = {}
        self.unread: dict[str, str] = {}
        """By path, why a top-level column could not be read. It has no field."""
        self.notes: dict[str, str] = {}
        """By path, what a column's cells showed that its type does not say."""
        self.unlisted: dict[str, str] = {}
        """Where the rows first have a column, and a nested field, that `spec` lacks."""
        self.conditions: tuple[str, ...] = ()
        """SQL over the fields, for which of the rows it has."""
        self._filtered_views: frozenset[str] = frozenset()
        self._known: dict[Measure, Any] = {}

    @abstractmethod
    def all(self, query: str) -> list[tuple[Any, ...]]:
        """The rows of a query in DuckDB's SQL, which selects from a `source`."""

    @abstractmethod
    def sql_type(self, path: str) -> str:
        """DuckDB's type for a field's values."""

    @abstractmethod
    def first_values(self, sensitivity: Sensitivity) -> Mapping[str, list[Any]]:
        """Some values of each top-level column, to tell whether it is sensitive."""

    @abstractmethod
    def rows_where(self, condition: SqlTerm, sensitivity: Sensitivity) -> list[list[Any]]:
        """Some rows that meet the condition, as a sample shows them. They are yet to be masked."""

    @abstractmethod
    def rows_sharing(self, field: Field, sensitivity: Sensitivity) -> list[list[Any]]:
        """The same for rows that share their value, with two for each value, so that they show what clashes."""

    @abstractmethod
    def sampled(self, size: int) -> Self | None:
        """Exactly so many rows, spread over all of the table and the same each time. None if that cannot be had."""

    @abstractmethod
    def _joined(self, views: Sequence[str]) -> str:
        """What to select from to have the fields of all these views, if any."""

    @abstractmethod
    def _batches(self, terms: Sequence[_SqlTerm]) -> Iterable[Sequence[_SqlTerm]]:
        """Divide terms of one sort into those that share a query."""

    @property
    def rows(self) -> int:
        return self.measure([ROWS])[ROWS]

    def text(self, field: Field) -> str:
        """SQL for a field as text. It is refused where that would not be the text that DuckDB writes."""
        return field.text

    def shares(self) -> Iterable[Sequence[str]]:
        """The paths of `fields`, divided into those that are best measured together, histograms included."""
        return [list(self.fields)]

    def is_estimate(self, measure: Measure) -> bool:
        return False

    def one(self, query: str) -> tuple[Any, ...]:
        return self.all(query)[0]

    def describe_notes(self) -> list[str]:
        notes = [f"{names.dotted(path)} {note}" for path, note in self.notes.items()]
        return [*notes, *(f"{what} was not read: {reason}" for what, reason in self.unlisted.items())]

    def where(self, condition: "exp.Expression") -> Self:
        """The rows that meet a checked condition, in which columns and struct fields have their exact names."""
        from airflow_provider_omgov.jobs.rows.measuring.conditions import over_fields  # sqlglot is slow to import

        return self._narrowed(*over_fields(condition, self))

    def _narrowed(self, condition: str, views: Collection[str] = ()) -> Self:
        narrowed = copy(self)
        narrowed.conditions, narrowed._known = (*self.conditions, f"({condition})"), {}
        narrowed._filtered_views = self._filtered_views.union(views)
        return narrowed

    def source(self, *terms: SqlTerm | Field | None) -> str:
        """What to select these from."""
        joined = self._joined(sorted({it.view for it in terms if it and it.view} | self._filtered_views))
        if not self.conditions:
            return joined
        return f"(SELECT * FROM {joined} WHERE {' AND '.join(self.conditions)}) AS narrowed"

    def measure(self, measures: Iterable[Measure]) -> Mapping[Measure, Any]:
        """The measures' values, in as few queries as will do."""
        wanted = dict.fromkeys(measures)
        self._compute([it for it in wanted if it not in self._known])
        return {it: self._known[it] for it in wanted}

    def _compute(self, measures: Sequence[Measure]) -> None:
        for sort, alike in _by_sort(measures).items():
            for batch in self._batches(alike):
                self._known.update(zip(batch, self.one(sort.query(batch, self.source(*batch), None)), strict=True))

    def grouped(self, key: SqlTerm, measures: Mapping[str, Measure]) -> str:
        """A query with a row for each value of the key, NULL too: `k`, its `row_count`, and each measure by name."""
        named = {"row_count": ROWS, **measures}
        parts: list[str] = []
        columns: dict[Measure, str] = {}
        for at, (sort, alike) in enumerate(_by_sort(dict.fromkeys(named.values())).items()):
            part = f"({sort.query(alike, self.source(key, *alike), key.sql)}) AS p{at}"
            parts.append(f"LEFT JOIN {part} ON p0.k IS NOT DISTINCT FROM p{at}.k" if at else part)
            columns |= {it: f"p{at}.m{index}" for index, it in enumerate(alike)}
        selected = ", ".join(f"{columns[it]} AS {name}" for name, it in named.items())
        return f"SELECT p0.k AS k, {selected} FROM {' '.join(parts)}"

    def frequencies(self, histograms: Iterable[Bins]) -> dict[Bins, list[int]]:
        """How many values each bin has."""
        found = {it: [0] * len(it.starts) for it in histograms}
        for batch in self._batches(list(found)):
            for *indexes, times in self.all(Bins.query(batch, self.source(*batch))):
                for it, index in zip(batch, indexes, strict=True):
                    if index is not None:
                        found[it][index] = times
        return found


def _by_sort(measures: Iterable[Measure]) -> dict[Any, list[Any]]:
    sorts: dict[Any, list[Any]] = {}
    for it in measures:
        sorts.setdefault(type(it), []).append(it)
    return sorts
