"""What a test is run on, and the ways of judging that the kinds of test share."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.column_paths import path_of, paths_of, top_of
from airflow_provider_omgov.jobs.rows.masking.cells import mask_rows
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.fields import Field, Kind
from airflow_provider_omgov.jobs.rows.measuring.literals import literal
from airflow_provider_omgov.jobs.rows.measuring.measures import ROWS, Measure, SqlTerm
from airflow_provider_omgov.jobs.rows.measuring.table import MeasuredTable
from airflow_provider_omgov.jobs.rows.quality.expectation import Expectation
from airflow_provider_omgov.jobs.rows.quality.parameters import Bounds, CannotMeasure, CannotRun, Parameters
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.sql_engine import EngineOutageError
from airflow_provider_omgov.sources.tables import ColumnSpec
from airflow_provider_omgov.spec.quality import Outcome

_NONE = Parameters({})


@dataclass(frozen=True)
class Check:
    """A test as the numbers that it needs, and its verdict on them. They can be of a table, or of a group of rows."""

    measures: Mapping[str, Measure]
    verdict: Callable[..., Outcome]
    """Takes each of `measures` by its name."""
    failed: str = "0"
    """SQL for how many rows fail, over `row_count` and the names of `measures`. A lone measure fails all or none."""
    failed_rows: Callable[[], list[list[Any]]] | None = None
    """Reads some of those rows, unmasked."""


@dataclass(frozen=True, kw_only=True)
class CheckInput:
    """The table that a test is run on, with the test's column and parameters."""

    table: MeasuredTable
    """It is empty if no test of the table needs the rows."""
    place: tuple[str, ...]
    """The names of its service, database, schema and table."""
    sensitivity: Sensitivity
    sql_timeout: int
    sql_memory: int
    path: str = ""
    parameters: Parameters = _NONE
    expected: Expectation | None = None
    """What a contract's rule asks, in place of the threshold."""

    @property
    def field(self) -> Field:
        if top_of(self.path) in self.table.unread:
            raise CannotRun(f"the column {self.table.notes[top_of(self.path)]}")
        if self.path not in self.table.fields:
            hint = did_you_mean(names.dotted(self.path), map(names.dotted, self.table.fields))
            raise CannotRun(f'the table has no column "{names.dotted(self.path)}"{hint}')
        return self.table.fields[self.path]

    @property
    def column(self) -> ColumnSpec:
        return self.table.columns[self.path]

    @property
    def text(self) -> str:
        """SQL for the column as text."""
        return self.table.text(self.field)

    @property
    def sql_type(self) -> str:
        """DuckDB's type for the column's values."""
        return self.table.sql_type(self.path)

    @property
    def scale(self) -> int | None:
        """How many decimals the column's numbers have, if they are exact."""
        if self.field.kind == "integer":
            return 0
        found = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", self.sql_type)
        return int(found[1]) if found else None

    def for_column(self, name: str) -> "CheckInput":
        """The same table, to test the column that a person named."""
        return replace(self, path=path_of(name, self.table.fields))

    def ordered(self, *kinds: str) -> str:
        """SQL for the column as numbers. The test is aborted unless the column is of one of these kinds."""
        if self.field.kind not in kinds or not self.field.number:
            note = self.table.notes.get(self.path)
            error = CannotMeasure if note else CannotRun
            raise error(f"the column {note or f'is {self.column.data_type}'}, which this test cannot measure")
        return self.field.number

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Measures of the column, or none if they would say too much of it."""
        plain = {name: self._plain(it) for name, it in values.items()}
        return plain if self.sensitivity.allows(self.path, self.column.data_type, plain.values()) else {}

    def _plain(self, value: Any) -> Any:
        if self.field.kind == "moment" and value is not None:
            return math.floor(value)
        return float(value) if isinstance(value, Decimal) else value

    def aggregate(self, sql: str) -> Any:
        """The value of an aggregate of the column, measured at once."""
        measure = self.field.aggregate(sql)
        return self.table.measure([measure])[measure]

    def count(self, condition: str) -> int:
        return self.aggregate(self.field.count(condition).sql)

    def by_rows(self, failing: str, what: str, values: Callable[..., Mapping[str, Any]], **measures: Measure) -> Check:
        """A test that each row fails if it meets a condition. `values` gives the result's values from the measures.

        Two of those are always there: how many `failed`, `among` how many, which by default is all rows.
        """
        judge = self.judge_of_rows(what)
        return Check(
            {"failed": self.field.count(failing), "among": ROWS, "total": ROWS, **measures},
            lambda total, **found: judge(found["failed"], found["among"], total, values(**found)),
            "failed",
            lambda: self.table.rows_where(SqlTerm(self.field.view, failing), self.sensitivity),
        )

    def judge_of_rows(self, what: str) -> Callable[[int, int, int, Mapping[str, Any]], Outcome]:
        """Gives the outcome from the counts of failed, tested and all rows. `what` says what is wrong with those."""
        threshold = self.parameters.threshold(of_rows=True)

        def judge(failed: int, among: int, total: int, values: Mapping[str, Any]) -> Outcome:
            if self.expected:
                message = f"{failed} of {total} rows {what}; expected {self.expected}"
                return Outcome(status(self.expected.holds(failed, total)), message, values, (total - failed, failed))
            message = f"{failed} of {among} rows {what}" + f"; the threshold is {threshold}" * bool(threshold.amount)
            return Outcome(status(failed <= threshold.of(among)), message, values, (among - failed, failed))

        return judge

    def bounds_of_measure(self, low: str, high: str, kind: Kind = "number") -> Bounds:
        """The bounds of a test of one measure, widened by its threshold."""
        if (threshold := self.parameters.threshold()).amount and kind in ("moment", "time"):
            raise CannotRun("a threshold has no meaning for a date or a time; widen the bounds instead")
        return self.parameters.bounds(low, high, kind).widened(threshold)

    def prepare(self, checks: Iterable[Check]) -> None:
        """Measure for many tests at once. If that fails, each measures for itself, and finds its own error."""
        try:
            self.table.measure(it for check in checks for it in check.measures.values())
        except EngineOutageError:
            raise
        except Exception:
            pass

    def outcome(self, check: Check) -> Outcome:
        """The outcome for the whole table. Its failed rows are a further query: see `sample`."""
        found = self.table.measure(check.measures.values())
        outcome = check.verdict(**{name: found[it] for name, it in check.measures.items()})
        is_estimate = any(map(self.table.is_estimate, found))
        return replace(outcome, message=outcome.message + "; this is the engine's estimate" * is_estimate)

    def sample(self, check: Check) -> tuple[list[str], list[list[Any]]] | None:
        """The column names and some failed rows, masked. The table must have been opened with all of its columns."""
        # To be among the failed rows tells of a row's value, masked or not.
        if not check.failed_rows or self.sensitivity.touches(self.path):
            return None
        rows = mask_rows(self.table.spec.columns, check.failed_rows(), self.sensitivity).rows()
        return [names.split(path)[0] for path, _ in paths_of(self.table.spec.columns)], rows


def latest() -> int:
    """The last time that can have passed. A local time that is read as UTC can be up to a day ahead."""
    return now() + 86_400_000


def status(passed: bool) -> Literal["Success", "Failed"]:
    return "Success" if passed else "Failed"


def is_within(x: str, bounds: Bounds, scale: int | None = None) -> str:
    """SQL for whether a number of so many decimals is within bounds. It is NULL where the number is."""
    ends = zip((">=", "<="), bounds.for_scale(scale).values(), (-math.inf, math.inf), strict=True)
    return " AND ".join(f"{x} {sign} {literal(end)}" for sign, end, no_end in ends if end != no_end) or f"{x} = {x}"


def of_count(bounds: Bounds, name: str, count: Measure) -> Check:
    """A test that a count is within bounds."""
    return Check({"found": count}, lambda found: within(bounds, name, found), all_unless(is_within("found", bounds)))


def all_unless(condition: str) -> str:
    """For `Check.failed`, where one measure decides."""
    return f"CASE WHEN NOT ({condition}) THEN row_count ELSE 0 END"


def within(bounds: Bounds, name: str, value: float | Decimal, shown: Mapping[str, Any] | None = None) -> Outcome:
    """The outcome of a test of one measure. `shown` has it as it may be posted, and is empty if it may not."""
    shown = {name: value} if shown is None else shown
    found = f"{name} is {shown[name]}" if shown else f"{name} is withheld as sensitive"
    return Outcome(status(bounds.holds(value)), f"{found}; expected {bounds.words}", shown)
