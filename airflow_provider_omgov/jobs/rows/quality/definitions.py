"""The kinds of test that can be run, by OpenMetadata's names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from airflow_provider_omgov.jobs.rows.quality import column_tests, table_tests
from airflow_provider_omgov.jobs.rows.quality.check_input import Check, CheckInput
from airflow_provider_omgov.jobs.rows.quality.parameters import THRESHOLD, THRESHOLD_UNIT
from airflow_provider_omgov.jobs.rows.quality.sql import custom_sql


@dataclass(frozen=True)
class Definition:
    define: Callable[..., Check]
    """Takes the `CheckInput`, and then the name of each parameter."""
    signature: str = ""
    """The parameters. A star marks a required one."""
    reads_rows: bool = True
    threshold: Literal["rows", "distance", "bound", None] = "distance"
    """What its threshold is: the failing rows that it tolerates, a distance from its bounds, or the bound itself."""
    counts_rows: bool = False
    """Whether no rows at all are a finding too."""
    follows_settings: bool = True
    """Whether the table's partition setting and profile query apply. In OpenMetadata, a query is run as it is."""

    def check(self, data: CheckInput) -> Check:
        return self.define(data, *self.parameters)

    @property
    def parameters(self) -> list[str]:
        return self.signature.replace("*", "").split()

    @property
    def accepted(self) -> list[str]:
        """The parameters, with those of the threshold."""
        return self.parameters + ([THRESHOLD, THRESHOLD_UNIT] if self.threshold else [])

    @property
    def required(self) -> list[str]:
        return [name.rstrip("*") for name in self.signature.split() if name.endswith("*")]


_of_rows = partial(Definition, threshold="rows")
DEFINITIONS = {
    "tableRowCountToEqual": Definition(table_tests.row_count, "value*", counts_rows=True),
    "tableRowCountToBeBetween": Definition(table_tests.row_count, "minValue maxValue", counts_rows=True),
    "tableColumnCountToEqual": Definition(table_tests.column_count, "columnCount*", reads_rows=False),
    "tableColumnCountToBeBetween": Definition(table_tests.column_count, "minColValue maxColValue", reads_rows=False),
    "tableColumnNameToExist": Definition(table_tests.has_column, "columnName*", reads_rows=False, threshold=None),
    "tableColumnToMatchSet": Definition(
        table_tests.has_columns, "columnNames* ordered", reads_rows=False, threshold=None
    ),
    "tableRowInsertedCountToBeBetween": Definition(
        table_tests.rows_inserted, "min max columnName* rangeType* rangeInterval*", counts_rows=True
    ),
    "tableCustomSQLQuery": Definition(
        custom_sql, "sqlExpression* strategy operator", threshold="bound", follows_settings=False
    ),
    "columnValuesToBeNotNull": _of_rows(column_tests.not_null),
    "columnValuesToBeUnique": _of_rows(column_tests.unique),
    "columnValuesToBeBetween": _of_rows(column_tests.values_between, "minValue maxValue"),
    "columnValueLengthsToBeBetween": _of_rows(column_tests.lengths_between, "minLength maxLength"),
    "columnValuesToBeInSet": _of_rows(column_tests.in_set, "allowedValues* matchEnum"),
    "columnValuesToBeNotInSet": _of_rows(column_tests.not_in_set, "forbiddenValues*"),
    "columnValuesToMatchRegex": _of_rows(column_tests.matches, "regex*"),
    "columnValuesToNotMatchRegex": _of_rows(column_tests.does_not_match, "forbiddenRegex*"),
    "columnValuesMissingCount": Definition(column_tests.missing_count, "missingCountValue* missingValueMatch"),
    "columnValuesSumToBeBetween": Definition(
        partial(column_tests.measure_between, "sum"), "minValueForColSum maxValueForColSum"
    ),
    **{
        f"columnValue{it}ToBeBetween": Definition(
            partial(column_tests.measure_between, it.lower()), f"minValueFor{it}InCol maxValueFor{it}InCol"
        )
        for it in ("Min", "Max", "Mean", "Median", "StdDev")
    },
}
