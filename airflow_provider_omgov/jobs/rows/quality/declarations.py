"""The tests and contracts that a task declares, checked before anything is written."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field, field_validator

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.documents import Document, validated
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.documents import read_yaml
from airflow_provider_omgov.spec.quality import QualityTest

_MINUTES = {"m|mins?|minutes?": 1, "h|hrs?|hours?": 60, "d|days?": 1440, "w|weeks?": 10_080}
_LISTS = ("allowedValues", "forbiddenValues", "missingValueMatch", "columnNames")
_TYPES = (
    *("BOOLEAN", "INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL", "DATE", "DATETIME", "TIME", "TIMESTAMP", "TIMESTAMPZ"),
    *("STRING", "UUID", "FIXED", "BINARY", "STRUCT", "ARRAY", "MAP"),
)
_SYNONYMS = {"BOOL": "BOOLEAN", "INTEGER": "INT", "BIGINT": "LONG", "TEXT": "STRING", "VARCHAR": "STRING"}
_SYNONYMS |= {"TIMESTAMPTZ": "TIMESTAMPZ", "LIST": "ARRAY"}


class _Test(Document):
    test: str
    column: str | None = None
    parameters: dict[str, Any] = {}
    name: str | None = None
    description: str | None = None
    warn: bool = False


class _TestOfTables(_Test):
    table: str


class _Tests(Document):
    tests: list[_TestOfTables]


class ContractColumn(Document):
    name: str
    type: str | None = None
    required: bool = False

    @field_validator("type")
    @classmethod
    def _is_known(cls, text: str) -> str:
        word, bracket, size = text.upper().replace(" ", "").partition("(")
        word = _SYNONYMS.get(word, word)
        if word not in _TYPES or (bracket and not (word == "DECIMAL" and re.fullmatch(r"\d\d?,\d\d?\)", size))):
            raise ValueError(f'"{text}" is not one of {", ".join(_TYPES)} or DECIMAL(p,s){did_you_mean(word, _TYPES)}')
        precision, _, scale = size.rstrip(")").partition(",")
        if bracket and not max(1, int(scale)) <= int(precision) <= 38:
            raise ValueError(f'"{text}" needs a precision from 1 to 38, and a scale that is no larger')
        return word + bracket + size


class Freshness(Document):
    minutes: int = Field(alias="max_age")
    column: str | None = None

    @field_validator("minutes", mode="before")
    @classmethod
    def _is_a_duration(cls, text: Any) -> int:
        for unit, minutes in _MINUTES.items():
            if found := re.fullmatch(rf"([1-9]\d*)\s*({unit})", str(text).strip(), re.IGNORECASE):
                return int(found[1]) * minutes
        raise ValueError("it must be a whole number and a unit, such as 90m, 24h, 2d or 1w")


class _Contract(Document):
    table: str
    name: str = "contract"
    description: str | None = None
    columns: list[ContractColumn] = Field([], alias="schema")
    extra_columns: bool = True
    tests: list[_Test] = []
    freshness: Freshness | None = None


@dataclass(frozen=True, kw_only=True)
class Contract:
    table: str
    name: str
    description: str | None
    columns: list[ContractColumn]
    extra_columns: bool
    tests: list[QualityTest]
    freshness: Freshness | None


def read_tests(data: bytes, file: str) -> list[QualityTest]:
    content = read_yaml(data, file)
    document = validated(_Tests, {"tests": content} if isinstance(content, list) else content, file)
    return [checked(QualityTest(**dict(test)), f"{file}: ") for test in document.tests]


def read_contract(data: bytes, file: str) -> Contract:
    document = validated(_Contract, read_yaml(data, file), file)
    if twice := [name for name, times in Counter(it.name for it in document.columns).items() if times > 1]:
        raise ConfigurationError(f'{file}: the column "{twice[0]}" is in its schema twice.')
    if not (document.columns or document.tests or document.freshness):
        raise ConfigurationError(f"{file} promises nothing; give it a schema, tests or freshness.")
    filled = [_Test(test="columnValuesToBeNotNull", column=it.name) for it in document.columns if it.required]
    tests = [checked(QualityTest(document.table, **dict(test)), f"{file}: ") for test in (*filled, *document.tests)]
    return Contract(**dict(document) | {"tests": tests, "name": names.entity_name(document.name)})


def checked(test: QualityTest, where: str = "") -> QualityTest:
    """The test with its name, and with its parameters as OpenMetadata stores them: as text."""

    def refuse(problem: str) -> ConfigurationError:
        return ConfigurationError(f"{where}the test {test.name or test.test} of {test.table} {problem}.")

    if not (definition := DEFINITIONS.get(test.test)):
        raise refuse(f"is of no known kind{did_you_mean(str(test.test), DEFINITIONS)}")
    if test.test.startswith("column") != bool(test.column):
        raise refuse("takes no column" if test.column else "needs a column")
    if not isinstance(test.parameters, Mapping) or str(test.warn).lower() not in ("true", "false"):
        raise refuse("needs a dict as its parameters, and True or False as warn")
    given = {name: _as_text(name, value) for name, value in test.parameters.items() if value not in (None, "")}
    for name in sorted(test.parameters.keys() - definition.parameters):
        takes = ", ".join(definition.parameters) or "none"
        raise refuse(f'has no parameter "{name}"{did_you_mean(str(name), definition.parameters)}; it takes {takes}')
    for name, value in test.parameters.items():
        # Unquoted in YAML, the pattern [^0-9] is a list, whose text would be another pattern.
        if isinstance(value, list | tuple | set | frozenset | dict) and name not in _LISTS:
            raise refuse(f"takes one value as {name}; in YAML, put it in quotes")
    if missing := [name for name in definition.required if name not in given]:
        raise refuse(f"needs {' and '.join(missing)}")
    if test.test.endswith("Between") and not given.keys() & definition.parameters[:2]:
        raise refuse(f"could never fail; give it {' or '.join(definition.parameters[:2])}")
    if test.test == "columnValuesToBeInSet":  # otherwise one allowed value would be enough to pass
        given.setdefault("matchEnum", "true")
    name = names.entity_name(test.name or "_".join(filter(None, (test.column, test.test))).replace(".", "_"))
    return replace(test, name=name, parameters=given, warn=str(test.warn).lower() == "true")


def _as_text(name: str, value: Any) -> str:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if name == "columnNames" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if isinstance(value, list | tuple | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
