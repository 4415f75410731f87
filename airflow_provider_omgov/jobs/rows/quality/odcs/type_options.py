"""A property's `logicalTypeOptions`."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from airflow_provider_omgov.jobs.rows.measuring.fields import Kind
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import (
    CannotCheck,
    ContractDraft,
    Path,
    Test,
    column_sql,
    count_sql,
    finding_none,
)
from airflow_provider_omgov.jobs.rows.quality.odcs.patterns import FORMATS, re2_pattern
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotRun, Parameters

_TIMES = ("date", "timestamp", "time")
_UTC = ("utc", "etc/utc", "gmt", "z")
_LARGEST_F32 = "3.4028235e38"
_BOUNDS = {"minimum": "minValue", "maximum": "maxValue", "exclusiveMinimum": "minValue", "exclusiveMaximum": "maxValue"}
_OF_THE_SCHEMA = ("required", "timezone")
"""These narrow the promised columns, and are no tests."""


def add_options(draft: ContractDraft, element: FilePart[Any], path: Path) -> None:
    options, logical = element["logicalTypeOptions"], element["logicalType"].word
    options.refuse_keys_besides(*_TESTS, *_OF_THE_SCHEMA)
    for key in (it for it in options.keys if it in _TESTS):
        try:
            for test in _TESTS[key](options, key, path, logical):
                draft.add(test, path, key)
        except CannotCheck as reason:
            draft.leave_unchecked(options[key], path, key, str(reason), key == "format" and logical in _TIMES)


def number_format(name: str) -> Iterator[Test]:
    """The test that numbers fit one of Rust's types."""
    if found := re.fullmatch(r"([iu])(8|16|32|64|128)", name):
        size = 2 ** int(found[2])
        least = -size // 2 if found[1] == "i" else 0
        yield Test("columnValuesToBeBetween", {"minValue": least, "maxValue": least + size - 1})
    elif name == "f32":
        yield Test("columnValuesToBeBetween", {"minValue": f"-{_LARGEST_F32}", "maxValue": _LARGEST_F32})
    elif name != "f64":  # which holds any number
        raise CannotCheck(f'there is no test for the format "{name}"')


def _bound(options: FilePart[Any], key: str, _: Path, logical: str) -> Iterator[Test]:
    given, is_exclusive = options[key], key.startswith("exclusive")
    if is_exclusive and given.word in ("true", "false"):  # in 3.0 it is a flag on the bound beside it
        if not (bound := options[key.removeprefix("exclusive").lower()]):
            raise given.refusal(f"{key} has no bound to exclude; give it the bound itself")
        if given.flag:
            yield Test("columnValuesToBeNotInSet", {"forbiddenValues": [bound.text.strip()]})
        return
    yield Test("columnValuesToBeBetween", {_BOUNDS[key]: _ordered(given, logical)})
    if is_exclusive:
        yield Test("columnValuesToBeNotInSet", {"forbiddenValues": [given.text.strip()]})


def _ordered(bound: FilePart[Any], logical: str) -> str:
    kinds: tuple[Kind, ...] = ("moment", "time") if logical in _TIMES else ("number",)
    for kind in kinds if logical else ("number", "moment", "time"):
        with suppress(CannotRun):
            Parameters({"bound": bound.text}).number("bound", kind)
            return bound.text.strip()
    example = "2024-01-31 or 09:30" if logical in _TIMES else "1234.5"
    raise bound.refusal(f'"{bound.text}" cannot be read as a bound; write one such as {example}')


def _length(options: FilePart[Any], key: str, *_: Any) -> Iterator[Test]:
    yield Test("columnValueLengthsToBeBetween", {key: f"{options[key].number:f}"})


def _pattern(options: FilePart[Any], key: str, *_: Any) -> Iterator[Test]:
    yield Test("columnValuesToMatchRegex", {"regex": re2_pattern(options[key].text)})


def _format(options: FilePart[Any], key: str, _: Path, logical: str) -> Iterator[Test]:
    if logical in _TIMES:
        raise CannotCheck("dates and times are read in any usual form")
    if (name := options[key].word) in FORMATS:
        yield Test("columnValuesToMatchRegex", {"regex": FORMATS[name]})
    elif name != "password":  # which only says that it is secret
        yield from number_format(name)


def _multiple(options: FilePart[Any], key: str, path: Path, _: str) -> Iterator[Test]:
    if (step := options[key].number) <= 0:
        raise options[key].refusal(f"{key} must be above 0; correct it")
    if step.adjusted() >= 20 or step.scaleb(18) != step.scaleb(18).to_integral_value():
        raise CannotCheck("its number has more than 20 digits, or 18 decimals")
    exact = "CAST(CAST({} AS VARCHAR) AS DECIMAL(38, 18))".format  # through text, the double 0.3 is three times 0.1
    yield finding_none(count_sql(f"{exact(column_sql(path))} % {exact(f'{step:f}')} <> 0"))


def _item_count(options: FilePart[Any], key: str, path: Path, _: str) -> Iterator[Test]:
    sign = "<" if key == "minItems" else ">"
    yield finding_none(count_sql(f"array_length({column_sql(path)}) {sign} {options[key].number:f}"))


def _unique_items(options: FilePart[Any], key: str, path: Path, _: str) -> Iterator[Test]:
    if options[key].flag:
        items = f"list_filter({column_sql(path)}, lambda item: item IS NOT NULL)"
        yield finding_none(count_sql(f"array_length(list_distinct({items})) < array_length({items})"))


def _zone(options: FilePart[Any], key: str, *_: Any) -> Iterator[Test]:
    if options[key].word not in _UTC:
        raise CannotCheck("a time that has no zone is read as UTC")
    return iter(())


def _field_count(*_: Any) -> Iterator[Test]:
    raise CannotCheck("the fields of each value are not counted")


_TESTS: dict[str, Callable[[FilePart[Any], str, Path, str], Iterator[Test]]] = {
    **dict.fromkeys(_BOUNDS, _bound),
    **dict.fromkeys(("minLength", "maxLength"), _length),
    **dict.fromkeys(("minItems", "maxItems"), _item_count),
    **dict.fromkeys(("minProperties", "maxProperties"), _field_count),
    "pattern": _pattern,
    "format": _format,
    "multipleOf": _multiple,
    "uniqueItems": _unique_items,
    "defaultTimezone": _zone,
}
