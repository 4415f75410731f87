"""The standard's library of metrics. One of a column becomes OpenMetadata's test of the rows that it counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import THIS
from airflow_provider_omgov.jobs.rows.quality.odcs.comparisons import (
    NONE_AT_ALL,
    expectation_in,
    query_test,
    row_count_test,
    rows_test,
)
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import (
    CannotCheck,
    ContractDraft,
    Path,
    Test,
    column_sql,
    count_sql,
)
from airflow_provider_omgov.jobs.rows.quality.odcs.patterns import matching, re2_pattern

_ARGUMENTS = {
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
    "rowCount": (),
}
_NAMES_IN_3_0 = {"duplicateCount": "duplicateValues", "validValues": "invalidValues", "nullCheck": "nullValues"}
_WITHOUT_OPERATOR = ("validValues", "nullCheck")
_IS_PERCENT = dict.fromkeys(("", "row", "rows"), False) | dict.fromkeys(("percent", "percentage", "%"), True)


def metric_test(draft: ContractDraft, element: FilePart[Any], rule: FilePart[Any], path: Path) -> Test:
    name = (rule["metric"] or rule["rule"]).text.strip()
    if (metric := _NAMES_IN_3_0.get(name, name)) not in _ARGUMENTS:
        raise CannotCheck(f'"{name}" is no metric of the standard{did_you_mean(name, _ARGUMENTS)}')
    rule["arguments"].refuse_keys_besides(*_ARGUMENTS[metric])
    if not (expected := expectation_in(rule) or (NONE_AT_ALL if name in _WITHOUT_OPERATOR else None)):
        raise rule.refusal(f"the rule compares {name} with nothing; give it an operator, such as mustBe: 0")
    if (unit := rule["unit"].word) not in _IS_PERCENT or (_IS_PERCENT[unit] and metric == "rowCount"):
        raise CannotCheck(f'{name} is not measured in "{unit}"')
    expected = replace(expected, is_percent=_IS_PERCENT[unit])
    if metric == "rowCount":
        return row_count_test(expected) or query_test(f"SELECT count(*) FROM {THIS}", expected)
    if together := rule["arguments"]["properties"]:
        return query_test(duplicates_sql([draft.column(it.text.strip()) for it in together]), expected)
    if not path:
        raise rule.refusal(
            f"{name} needs a property; move the rule to one, or list arguments.properties for duplicates"
        )
    return rows_test(_counting(metric, element, rule), expected)


def duplicates_sql(paths: Sequence[Path]) -> str:
    """Counts the rows that share these columns' values with another, as the test of one column does."""
    copies = f"count(*) OVER (PARTITION BY {', '.join(map(column_sql, paths))})"
    return count_sql("copies > 1", f"(SELECT {copies} AS copies FROM {THIS}) AS counted")


def enum_of(element: FilePart[Any]) -> list[str | None]:
    return [None if it.value.value is None else it["value"].text for it in element["enum"]]


def one_of(values: Sequence[str | None]) -> Test:
    """A null is never an invalid value. `required` is what forbids it."""
    return Test("columnValuesToBeInSet", {"allowedValues": [*dict.fromkeys([*values, None])]})


def _counting(metric: str, element: FilePart[Any], rule: FilePart[Any]) -> Test:
    """The test that exactly the metric's rows fail."""
    arguments = rule["arguments"]
    if metric == "nullValues":
        return Test("columnValuesToBeNotNull")
    if metric == "duplicateValues":
        return Test("columnValuesToBeUnique")
    if metric == "missingValues":
        missing = [*dict.fromkeys([None, *(arguments["missingValues"].values or [""])])]
        return Test("columnValuesToBeNotInSet", {"forbiddenValues": missing})
    valid = (arguments["validValues"] or rule["validValues"]).values or ([] if arguments.keys else enum_of(element))
    pattern = arguments["pattern"].text and re2_pattern(arguments["pattern"].text)
    if valid:
        return one_of(matching(pattern, valid))
    if not pattern:
        raise rule.refusal("the rule does not say what is valid; give it arguments.validValues or arguments.pattern")
    return Test("columnValuesToMatchRegex", {"regex": pattern})
