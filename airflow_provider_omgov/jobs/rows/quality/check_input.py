"""What a test is run on, and the ways of judging that the kinds of test share."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.column_paths import path_of, paths_of, top_of
from airflow_provider_omgov.jobs.rows.masking.cells import mask_rows
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.fields import Field, Kind
from airflow_provider_omgov.jobs.rows.measuring.local_copy import LocalCopy
from airflow_provider_omgov.jobs.rows.quality.parameters import Bounds, CannotMeasure, CannotRun, Parameters
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.tables import ColumnSpec
from airflow_provider_omgov.spec.quality import Outcome

SAMPLE_ROWS = 50
_NONE = Parameters({})


@dataclass(frozen=True, kw_only=True)
class CheckInput:
    """The table that a test is run on, with the test's column and parameters."""

    copy: LocalCopy
    """It is empty if no test of the table needs the rows."""
    place: tuple[str, ...]
    """The names of its service, database, schema and table."""
    sensitivity: Sensitivity
    sql_timeout: int
    sql_memory: int
    path: str = ""
    parameters: Parameters = _NONE

    @property
    def field(self) -> Field:
        if top_of(self.path) in self.copy.unread:
            raise CannotRun(f"the column {self.copy.notes[top_of(self.path)]}")
        if self.path not in self.copy.fields:
            hint = did_you_mean(names.dotted(self.path), map(names.dotted, self.copy.fields))
            raise CannotRun(f'the table has no column "{names.dotted(self.path)}"{hint}')
        return self.copy.fields[self.path]

    @property
    def column(self) -> ColumnSpec:
        return self.copy.columns[self.path]

    @property
    def sql_type(self) -> str:
        """DuckDB's type for the column's values."""
        return self.copy.one(f"DESCRIBE SELECT {self.field.value} FROM {self.field.view}")[1]

    @property
    def scale(self) -> int | None:
        """How many decimals the column's numbers have, if they are exact."""
        if self.field.kind == "integer":
            return 0
        found = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", self.sql_type)
        return int(found[1]) if found else None

    def for_column(self, name: str) -> "CheckInput":
        """The same table, to test the column that a person named."""
        return replace(self, path=path_of(name, self.copy.fields))

    def ordered(self, *kinds: str) -> str:
        """SQL for the column as numbers. The test is aborted unless the column is of one of these kinds."""
        if self.field.kind not in kinds or not self.field.number:
            note = self.copy.notes.get(self.path)
            error = CannotMeasure if note else CannotRun
            raise error(f"the column {note or f'is {self.column.data_type}'}, which this test cannot measure")
        return f"(epoch_us({self.field.value}::TIMESTAMP) / 1000)" if self.field.kind == "moment" else self.field.number

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Measures of the column, or none if they would say too much of it."""
        plain = {name: self._plain(it) for name, it in values.items()}
        return plain if self.sensitivity.allows(self.path, self.column.data_type, plain.values()) else {}

    def _plain(self, value: Any) -> Any:
        if self.field.kind == "moment" and value is not None:
            return math.floor(value)
        return float(value) if isinstance(value, Decimal) else value

    def count(self, condition: str, **bound: Any) -> int:
        return self.copy.one(f"SELECT count(*) FROM {self.field.view} WHERE {condition}", **bound)[0]

    def by_rows(
        self, failing: str, what: str, values: Mapping[str, Any], failed: int, among: int | None = None, **bound: Any
    ) -> Outcome:
        """The outcome of a test that `failed` rows fail, by meeting the condition `failing`."""
        among = self.copy.rows if among is None else among
        threshold = self.parameters.threshold(of_rows=True)
        passed = failed <= threshold.of(among)
        message = f"{failed} of {among} rows {what}" + f"; the threshold is {threshold}" * bool(threshold.amount)
        sample = None if passed else self._sample(failing, bound)
        return Outcome(status(passed), message, values, (among - failed, failed), sample)

    def bounds_of_measure(self, low: str, high: str, kind: Kind = "number") -> Bounds:
        """The bounds of a test of one measure, widened by its threshold."""
        if (threshold := self.parameters.threshold()).amount and kind in ("moment", "time"):
            raise CannotRun("a threshold has no meaning for a date or a time; widen the bounds instead")
        return self.parameters.bounds(low, high, kind).widened(threshold)

    def _sample(self, failing: str, bound: Mapping[str, Any]) -> tuple[list[str], list[list[Any]]] | None:
        # To be among the failed rows tells of a row's value, masked or not.
        if self.sensitivity.touches(self.path):
            return None
        first = self.copy.all(
            f"SELECT n FROM {self.field.view} WHERE {failing} ORDER BY n LIMIT {SAMPLE_ROWS}", **bound
        )
        rows = mask_rows(self.copy.spec.columns, self.copy.cells([n for (n,) in first]), self.sensitivity).rows()
        return [names.split(path)[0] for path, _ in paths_of(self.copy.spec.columns)], rows


def latest() -> int:
    """The last time that can have passed. A local time that is read as UTC can be up to a day ahead."""
    return now() + 86_400_000


def status(passed: bool) -> Literal["Success", "Failed"]:
    return "Success" if passed else "Failed"


def within(bounds: Bounds, name: str, value: float | Decimal, shown: Mapping[str, Any] | None = None) -> Outcome:
    """The outcome of a test of one measure. `shown` has it as it may be posted, and is empty if it may not."""
    shown = {name: value} if shown is None else shown
    found = f"{name} is {shown[name]}" if shown else f"{name} is withheld as sensitive"
    return Outcome(status(bounds.holds(value)), f"{found}; expected {bounds.words}", shown)
