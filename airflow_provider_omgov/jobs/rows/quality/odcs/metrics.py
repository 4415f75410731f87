"""The standard's library of metrics. One that only limits the bad rows becomes OpenMetadata's test of those."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import THIS
from airflow_provider_omgov.jobs.rows.quality.odcs.comparisons import NONE_AT_ALL, Comparison
from airflow_provider_omgov.jobs.rows.quality.odcs.document import Part
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import (
    CannotCheck,
    Draft,
    Path,
    Test,
    column_sql,
    count_sql,
    text_sql,
)
from airflow_provider_omgov.jobs.rows.quality.odcs.patterns import re2_pattern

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


def metric_test(draft: Draft, element: Part[Any], rule: Part[Any], path: Path) -> Test:
    name = (rule["metric"] or rule["rule"]).text.strip()
    if (metric := _NAMES_IN_3_0.get(name, name)) not in _ARGUMENTS:
        raise CannotCheck(f'"{name}" is no metric of the standard{did_you_mean(name, _ARGUMENTS)}')
    rule["arguments"].refuse_keys_besides(*_ARGUMENTS[metric])
    if not (comparison := Comparison.of(rule) or (NONE_AT_ALL if name in _WITHOUT_OPERATOR else None)):
        raise rule.refusal(f"the rule compares {name} with nothing; give it an operator, such as mustBe: 0")
    if (unit := rule["unit"].word) not in _IS_PERCENT or (_IS_PERCENT[unit] and metric == "rowCount"):
        raise CannotCheck(f'{name} is not measured in "{unit}"')
    comparison = replace(comparison, is_percent=_IS_PERCENT[unit])
    if metric == "rowCount":
        bounds = comparison.whole_bounds()
        return Test("tableRowCountToBeBetween", bounds) if bounds else comparison.test_of(count_sql("true"))
    if together := rule["arguments"]["properties"]:
        return comparison.test_of(duplicates_sql([draft.column(it.text.strip()) for it in together]))
    if not path:
        raise rule.refusal(
            f"{name} needs a property; move the rule to one, or list arguments.properties for duplicates"
        )
    test, counting = _bad_rows(metric, element, rule, path)
    if test and (tolerance := comparison.tolerance()) is not None:
        return Test(test.kind, {**test.parameters, **tolerance})
    return comparison.test_of(counting)


def duplicates_sql(paths: Sequence[Path], among: str = "true") -> str:
    """Counts the rows that share these columns' values with another, as the test of one column does."""
    copies = f"count(*) OVER (PARTITION BY {', '.join(map(column_sql, paths))})"
    return count_sql("copies > 1", f"(SELECT {copies} AS copies FROM {THIS} WHERE {among}) AS counted")


def enum_of(element: Part[Any]) -> list[str | None]:
    return [None if it.value.value is None else it["value"].text for it in element["enum"]]


def one_of(values: Sequence[str | None]) -> Test:
    """A null is never an invalid value. `required` is what forbids it."""
    return Test("columnValuesToBeInSet", {"allowedValues": [*dict.fromkeys([*values, None])]})


def _bad_rows(metric: str, element: Part[Any], rule: Part[Any], path: Path) -> tuple[Test | None, str]:
    """The test that the metric's rows fail, if there is one, and a query that counts them."""
    column, arguments = column_sql(path), rule["arguments"]
    if metric == "nullValues":
        return Test("columnValuesToBeNotNull"), count_sql(f"{column} IS NULL")
    if metric == "duplicateValues":
        return Test("columnValuesToBeUnique"), duplicates_sql([path], f"{column} IS NOT NULL")
    if metric == "missingValues":
        missing = [*dict.fromkeys([None, *(arguments["missingValues"].values or [""])])]
        test = Test("columnValuesToBeNotInSet", {"forbiddenValues": missing})
        return test, count_sql(f"{column} IS NULL OR {_is_among(f'CAST({column} AS VARCHAR)', missing)}")
    criteria = {}
    if valid := (arguments["validValues"] or rule["validValues"]).values or ([] if arguments else enum_of(element)):
        criteria[_is_among(column, valid)] = one_of(valid)
    if arguments["pattern"]:
        pattern = re2_pattern(arguments["pattern"].text)
        matching = f"regexp_matches(CAST({column} AS VARCHAR), {text_sql(pattern)})"
        criteria[matching] = Test("columnValuesToMatchRegex", {"regex": pattern})
    if not criteria:
        raise rule.refusal("the rule does not say what is valid; give it arguments.validValues or arguments.pattern")
    first, *others = criteria.values()
    return None if others else first, count_sql(f"{column} IS NOT NULL AND NOT ({' AND '.join(criteria)})")


def _is_among(value: str, values: Sequence[str | None]) -> str:
    texts = [text_sql(it) for it in values if it is not None]
    return f"{value} IN ({', '.join(texts)})" if texts else "false"
