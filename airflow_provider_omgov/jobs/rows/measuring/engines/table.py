"""A table that is measured where an engine reads it. Each query is a scan there, so they are few."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pyarrow as pa
import sqlglot
from sqlglot import exp
from typing_extensions import Self

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.masking.cells import INSPECTED_VALUES
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.engines import casts, pinned
from airflow_provider_omgov.jobs.rows.measuring.engines.cells import Selection
from airflow_provider_omgov.jobs.rows.measuring.engines.dialects import writer_for
from airflow_provider_omgov.jobs.rows.measuring.fields import Field, typed_field
from airflow_provider_omgov.jobs.rows.measuring.literals import literal
from airflow_provider_omgov.jobs.rows.measuring.measures import ROWS, Aggregate, Measure, Quantile, SqlTerm
from airflow_provider_omgov.jobs.rows.measuring.table import SAMPLE_ROWS, MeasuredTable
from airflow_provider_omgov.sources.sql_engine import EngineError, QueryError, SqlEngine
from airflow_provider_omgov.sources.tables import ColumnSpec, Pin, Snapshot

RANKED_ROWS = 10_000_000
"""The most rows whose quantiles are exact. One of the engine's workers has to sort all the values of a column."""
_VIEW = "engine_rows"
_FIRST_ROWS = 1000
_AGGREGATES_A_QUERY = 600
_EXPRESSIONS_A_QUERY = 32  # for the queries that repeat each row for each expression
_ODD_TEXT = "\\' \"${env:HOME} %s ? \v\n--"
_TEXTS = {
    **dict.fromkeys(("STRING", "UUID"), "{}"),
    **dict.fromkeys(("INT", "LONG", "DECIMAL", "DATE"), "{}::VARCHAR"),
    "BOOLEAN": "(CASE {} WHEN true THEN 'true' WHEN false THEN 'false' END)",
}
_SqlTerm = TypeVar("_SqlTerm", bound=SqlTerm)


class EngineTable(MeasuredTable):
    """One snapshot of an Iceberg table, in an engine."""

    def __init__(
        self,
        snapshot: Snapshot,
        pin: Pin,
        wants: Callable[[str], bool],
        engine: SqlEngine,
        seconds: int,
        is_trial: bool = False,
    ) -> None:
        """Each query may take so many seconds. A trial has only the table's first rows."""
        super().__init__(snapshot.table, wants)
        self.engine, self._seconds, self._is_trial = engine, seconds, is_trial
        self._writer = writer_for(engine.dialect)
        self._table = pinned.table_at(pin, engine.catalog, self._writer)
        self._selected: dict[str, exp.Expression] = {}
        self._types: dict[Field, ColumnSpec] = {}
        for top, column in self.top_level.items():
            if reason := pinned.why_unread(column, pin, self._writer):
                self.unread[top], self.notes[top] = reason, f"was not read: {reason}"
                continue
            for path, expression in pinned.expressions(top, column, pin).items():
                self._selected[name := f"c{len(self._selected)}"] = expression
                self.fields[path] = field = replace(typed_field(self.columns[path], name), view=_VIEW)
                self._types[field] = self.columns[path]
        self._check_same_table(snapshot, pin)

    def _check_same_table(self, snapshot: Snapshot, pin: Pin) -> None:
        """Also check that the engine leaves text in quotes as it is, before anyone's text is sent."""
        is_counted = pin.rows is not None and not self._is_trial  # with no deletes, that needs no scan
        source = _VIEW if is_counted else f"(SELECT * FROM {_VIEW} LIMIT 1) AS one_row"
        name = ".".join([self.engine.catalog] * bool(self.engine.catalog) + list(pin.identifier))
        try:
            rows, text = self.one(f"SELECT count(*) AS counted, {literal(_ODD_TEXT)} AS odd FROM {source}")
        except EngineError as error:
            if not error.code:
                raise
            if odd := [it.name for it in pin.columns.values() if pinned.odd_type(it, self._writer)]:
                raise QueryError(
                    f"{self.engine} cannot read {name} ({error.code}), most likely for the type of its column "
                    f"{odd[0]}; use another engine, or none"
                ) from None
            raise type(error)(
                f"{self.engine} cannot read {name} at snapshot {pin.snapshot_id} ({error.code}); "
                "check that engine_catalog is its name for the source's catalog, and its rights there"
            ) from None
        if text != _ODD_TEXT:
            raise ConfigurationError(
                f"{self.engine} changes text between quotes, so it is not safe to use; check its settings for escapes"
            )
        if is_counted:
            if rows != pin.rows and snapshot.facts().rows not in (rows, None):  # a summary can be wrong
                raise ConfigurationError(
                    f"{self.engine} shows {rows:,} of the {pin.rows:,} rows of {name}; let its user read them all"
                )
            self._known[ROWS] = rows

    def run(self, query: exp.Expression, seconds: int | None = None) -> pa.Table:
        """The result of a query in DuckDB's SQL, whose only table is a `source`."""
        used = {it.name for it in query.find_all(exp.Column)}
        columns = [it.as_(name) for name, it in self._selected.items() if name in used]
        table = exp.alias_(self._table, "pinned", table=True)
        rows = exp.select(*columns or [exp.Literal.number(1).as_("one")]).from_(table)
        rows = rows.limit(_FIRST_ROWS) if self._is_trial else rows
        query = query.transform(
            lambda it: rows.subquery(_VIEW) if isinstance(it, exp.Table) and it.name == _VIEW else it
        )
        return self.engine.run(self._writer.written(query), seconds or self._seconds)

    def all(self, query: str) -> list[tuple[Any, ...]]:
        return list(zip(*(it.to_pylist() for it in self._ask(query).columns), strict=True))

    def sql_type(self, path: str) -> str:
        return pinned.sql_type(self.columns[path])

    def text(self, field: Field) -> str:
        if (column := self._types[field]).data_type not in _TEXTS:
            raise casts.no_text(column.name, column.data_type)
        return _TEXTS[column.data_type].format(field.value)

    def where(self, condition: exp.Expression) -> Self:
        narrowed = super().where(condition)
        self.check_casts(sqlglot.parse_one(f"SELECT 1 FROM {narrowed.source()}", dialect="duckdb"))
        return narrowed

    def check_casts(self, query: exp.Expression) -> None:
        """Refuse a person's query over a `source`, if it would not convert values as DuckDB does."""
        used = {it.name for it in query.find_all(exp.Column)}
        casts.check_casts(query, _VIEW, {it.stored: column for it, column in self._types.items() if it.stored in used})

    def sampled(self, size: int) -> None:
        """An engine's sample has other rows in each query, so the metrics would contradict each other."""

    def is_estimate(self, measure: Measure) -> bool:
        return isinstance(measure, Quantile) and self.rows > RANKED_ROWS

    def first_values(self, sensitivity: Sensitivity) -> Mapping[str, list[Any]]:
        """Only of the columns whose values decide whether they are sensitive. Each comes alone, so no row does."""

        def is_in_doubt(path: str) -> bool:
            is_harmless = self.columns[path].data_type == "BOOLEAN" or self.fields[path].kind in ("moment", "time")
            return not is_harmless and sensitivity.inspects(path) and self._may_come(path, sensitivity)

        def values(path: str) -> list[Any]:
            selection = Selection({path: self.columns[path]}, self.fields, is_in_doubt)
            source = f"{self.source()} WHERE {self.fields[path].stored} IS NOT NULL LIMIT {INSPECTED_VALUES}"
            return [value for (value,) in self._rows(selection, source)]

        return {path: values(path) for path in self.top_level if path in self.fields and is_in_doubt(path)}

    def rows_where(self, condition: SqlTerm, sensitivity: Sensitivity) -> list[list[Any]]:
        return self._failed_rows(f"{self.source()} WHERE {condition.sql}", sensitivity)

    def rows_sharing(self, field: Field, sensitivity: Sensitivity) -> list[list[Any]]:
        x, order = field.identity, f"ORDER BY {field.identity}" * (field.kind != "other")
        within = f"OVER (PARTITION BY {x} ORDER BY {field.present})"
        counted = f"SELECT *, row_number() {within} AS place, count(*) {within} AS times FROM {self.source()}"
        pairs = f"({counted} WHERE {field.present}) AS counted WHERE times > 1 AND place <= 2 {order}"
        return self._failed_rows(pairs, sensitivity)

    def _failed_rows(self, source: str, sensitivity: Sensitivity) -> list[list[Any]]:
        selection = Selection(self.top_level, self.fields, lambda path: self._may_come(path, sensitivity))
        return self._rows(selection, f"{source} LIMIT {SAMPLE_ROWS}")

    def _may_come(self, path: str, sensitivity: Sensitivity) -> bool:
        column = self.columns[path]
        if column.children:
            return not sensitivity.hides(path)
        is_nested = column.data_type in ("ARRAY", "MAP")
        return not sensitivity.touches(path) and (self._writer.GIVES_NESTED_CELLS or not is_nested)

    def _rows(self, selection: Selection, source: str) -> list[list[Any]]:
        return selection.rows(self._ask(f"SELECT {selection.sql} FROM {source}"))

    def _ask(self, query: str) -> pa.Table:
        return self.run(sqlglot.parse_one(query, dialect="duckdb"))

    def _compute(self, measures: Sequence[Measure]) -> None:
        estimates = {
            it: Aggregate(it.view, f"approx_quantile(({it.sql})::DOUBLE, {it.share})")
            for it in measures
            if isinstance(it, Quantile) and self.is_estimate(it)
        }
        super()._compute([estimates.get(it, it) if isinstance(it, Quantile) else it for it in measures])
        self._known.update({it: self._known[estimate] for it, estimate in estimates.items()})

    def _joined(self, views: Sequence[str]) -> str:
        return _VIEW

    def _batches(self, terms: Sequence[_SqlTerm]) -> Iterator[Sequence[_SqlTerm]]:
        alike: dict[str, list[_SqlTerm]] = {}
        for it in terms:
            alike.setdefault(it.sql, []).append(it)
        groups = list(alike.values())
        size = _AGGREGATES_A_QUERY if terms and isinstance(terms[0], Aggregate) else _EXPRESSIONS_A_QUERY
        for start in range(0, len(groups), size):
            yield [it for group in groups[start : start + size] for it in group]
