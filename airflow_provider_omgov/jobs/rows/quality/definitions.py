"""The kinds of test that can be run, by OpenMetadata's names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from airflow_provider_omgov.jobs.rows.quality import column_tests, table_tests
from airflow_provider_omgov.jobs.rows.quality.sql import custom_sql
from airflow_provider_omgov.spec.quality import Outcome


@dataclass(frozen=True)
class Definition:
    run: Callable[..., Outcome]
    """Takes the `CheckInput`, and then the name of each parameter."""
    signature: str = ""
    """The parameters. A star marks a required one."""
    reads_rows: bool = True

    @property
    def parameters(self) -> list[str]:
        return self.signature.replace("*", "").split()

    @property
    def required(self) -> list[str]:
        return [name.rstrip("*") for name in self.signature.split() if name.endswith("*")]


DEFINITIONS = {
    "tableRowCountToEqual": Definition(table_tests.row_count, "value*"),
    "tableRowCountToBeBetween": Definition(table_tests.row_count, "minValue maxValue"),
    "tableColumnCountToEqual": Definition(table_tests.column_count, "columnCount*", reads_rows=False),
    "tableColumnCountToBeBetween": Definition(table_tests.column_count, "minColValue maxColValue", reads_rows=False),
    "tableColumnNameToExist": Definition(table_tests.has_column, "columnName*", reads_rows=False),
    "tableColumnToMatchSet": Definition(table_tests.has_columns, "columnNames* ordered", reads_rows=False),
    "tableRowInsertedCountToBeBetween": Definition(
        table_tests.rows_inserted, "min max columnName* rangeType* rangeInterval*"
    ),
    "tableCustomSQLQuery": Definition(custom_sql, "sqlExpression* strategy operator threshold"),
    "columnValuesToBeNotNull": Definition(column_tests.not_null),
    "columnValuesToBeUnique": Definition(column_tests.unique),
    "columnValuesToBeBetween": Definition(column_tests.values_between, "minValue maxValue"),
    "columnValueLengthsToBeBetween": Definition(column_tests.lengths_between, "minLength maxLength"),
    "columnValuesToBeInSet": Definition(column_tests.in_set, "allowedValues* matchEnum"),
    "columnValuesToBeNotInSet": Definition(column_tests.not_in_set, "forbiddenValues*"),
    "columnValuesToMatchRegex": Definition(column_tests.matches, "regex*"),
    "columnValuesToNotMatchRegex": Definition(column_tests.does_not_match, "forbiddenRegex*"),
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
