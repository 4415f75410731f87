"""The tests and contracts that a task declares, checked before anything is written."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic_core import PydanticCustomError

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotRun, Parameters
from airflow_provider_omgov.jobs.rows.quality.promises import Contract, Freshness, PromisedColumn
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.documents import read_document
from airflow_provider_omgov.sources.yaml_nodes import YamlNode
from airflow_provider_omgov.spec.arguments import BLANK, ArgumentError, texts, whole_number
from airflow_provider_omgov.spec.quality import MOST_TOP_DIMENSIONS, QualityTest

_MINUTES = {"m|mins?|minutes?": 1, "h|hrs?|hours?": 60, "d|days?": 1440, "w|weeks?": 10_080}
_LISTS = ("allowedValues", "forbiddenValues", "missingValueMatch", "columnNames")
_TYPES = (
    *("BOOLEAN", "INT", "LONG", "FLOAT", "DOUBLE", "DECIMAL", "DATE", "DATETIME", "TIME", "TIMESTAMP", "TIMESTAMPZ"),
    *("STRING", "UUID", "FIXED", "BINARY", "STRUCT", "ARRAY", "MAP"),
)
_SYNONYMS = {"BOOL": "BOOLEAN", "INTEGER": "INT", "BIGINT": "LONG", "TEXT": "STRING", "VARCHAR": "STRING"}
_SYNONYMS |= {"TIMESTAMPTZ": "TIMESTAMPZ", "LIST": "ARRAY"}
_Document = TypeVar("_Document", bound="Document")


class Document(BaseModel):
    """A part of a YAML file. An unknown key is refused: ignored, it would be a test that silently is not run."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("it must be made of `key: value` lines")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given.keys() - known:
            message = f'"{key}" is not one of {", ".join(known)}{did_you_mean(str(key), known)}'
            raise PydanticCustomError("unknown_key", "{message}", {"key": key, "message": message})
        return {key: value for key, value in given.items() if value not in (None, "")}


class _Test(Document):
    test: str
    column: str | None = None
    parameters: dict[str, Any] = {}
    name: str | None = None
    description: str | None = None
    warn: bool = False
    where: str | None = None
    incremental: bool = False
    dimensions: list[str] | str = []
    top_dimensions: str | int | None = None


class _TestOfTables(_Test):
    table: str


class _Tests(Document):
    tests: list[_TestOfTables]


class _Column(Document):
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


class _Freshness(Document):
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
    name: Annotated[str, AfterValidator(names.entity_name)] = "contract"
    description: str | None = None
    columns: list[_Column] = Field([], alias="schema")
    extra_columns: bool = True
    listed_tests: list[_Test] = Field([], alias="tests")
    freshness: _Freshness | None = None

    def promises(self) -> Contract:
        """Its tests are those that it lists, after a not-null test for each required column."""
        filled = [_Test(test="columnValuesToBeNotNull", column=it.name) for it in self.columns if it.required]
        return Contract(
            table=self.table,
            name=self.name,
            description=self.description,
            columns=tuple(PromisedColumn(it.name, (it.type,) if it.type else ()) for it in self.columns),
            extra_columns=self.extra_columns,
            tests=tuple(checked(QualityTest(self.table, **dict(test))) for test in (*filled, *self.listed_tests)),
            freshness=(Freshness(self.freshness.minutes, self.freshness.column),) if self.freshness else (),
        )


def read_tests(data: bytes, file: str) -> list[QualityTest]:
    root = read_document(data, file)
    root = YamlNode({"tests": root}, root.line) if isinstance(root.value, list) else root
    tests = enumerate(_validated(_Tests, root, file).tests)
    return [checked(QualityTest(**dict(test)), _where(file, root, "tests", index)) for index, test in tests]


def read_contract(root: YamlNode, file: str, check: Callable[[QualityTest, str], None] | None = None) -> Contract:
    """A contract in this provider's own format."""
    contract = _validated(_Contract, root, file)
    firsts: dict[str, int] = {}
    for index, name in enumerate(it.name for it in contract.columns):
        if firsts.setdefault(name, index) != index:
            where = _where(file, root, "schema", index)
            raise ConfigurationError(f'{where}the column "{name}" is in its schema twice.')
    for index, test in enumerate(contract.listed_tests):
        named = checked(QualityTest(contract.table, **dict(test)), where := _where(file, root, "tests", index))
        if check:
            check(named, where)
    if not (contract.listed_tests or contract.columns or contract.freshness):
        raise ConfigurationError(f"{file} promises nothing; give it a schema, tests or freshness.")
    return contract.promises()


def _validated(model: type[_Document], root: YamlNode, file: str) -> _Document:
    try:
        return model.model_validate(root.data())
    except ValidationError as error:
        faults = (
            " ".join(f"#{step + 1}" if isinstance(step, int) else step for step in fault["loc"])
            + f": {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        first = error.errors()[0]
        where = _where(file, root, *first["loc"], first.get("ctx", {}).get("key", ""))
        raise ConfigurationError(f"{where}{'; '.join(fault.removeprefix(': ') for fault in faults)}.") from None


def _where(file: str, node: YamlNode, *path: str | int) -> str:
    """The start of an error about what these keys and indexes lead to, or the nearest thing that the file has."""
    for step in path:
        node = (node.items[step] if isinstance(step, int) else node.members.get(step)) or node
    return f"{file}, line {node.line}: " if node.line else f"{file}: "


def checked(test: QualityTest, where: str = "") -> QualityTest:
    """The test with its name, and with its parameters as OpenMetadata stores them: as text."""

    def refuse(problem: str) -> ConfigurationError:
        return ConfigurationError(f"{where}the test {test.name or test.test} of {test.table} {problem}.")

    if not (definition := DEFINITIONS.get(test.test)):
        raise refuse(f"is of no known kind{did_you_mean(str(test.test), DEFINITIONS)}")
    if test.test.startswith("column") != bool(test.column):
        raise refuse("takes no column" if test.column else "needs a column")
    flags = {name: str(getattr(test, name)).lower() for name in ("warn", "incremental")}
    if not isinstance(test.parameters, Mapping) or not {*flags.values()} <= {"true", "false"}:
        raise refuse("needs a dict as its parameters, and True or False as warn and as incremental")
    given = {name: _as_text(name, value) for name, value in test.parameters.items() if value not in (None, "")}
    for name in sorted(test.parameters.keys() - definition.accepted):
        takes = ", ".join(definition.accepted)
        raise refuse(f'has no parameter "{name}"{did_you_mean(str(name), definition.accepted)}; it takes {takes}')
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
    if definition.threshold != "bound":
        try:
            threshold = Parameters(given).threshold(of_rows=definition.threshold == "rows")
            if threshold.amount and "matchEnum" in given and not Parameters(given).flag("matchEnum"):
                raise CannotRun("without matchEnum no row fails, so a threshold has no meaning")
        except CannotRun as error:
            raise refuse(f"cannot run: {error}") from None
    name = names.entity_name(test.name or "_".join(filter(None, (test.column, test.test))).replace(".", "_"))
    warn, incremental = (flag == "true" for flag in flags.values())
    test = replace(test, where=None if test.where is None else str(test.where))
    if problem := _coverage_problem(replace(test, parameters=given, incremental=incremental)):
        raise refuse(problem)
    try:
        return _with_dimensions(replace(test, name=name, parameters=given, warn=warn, incremental=incremental))
    except ArgumentError as error:
        raise refuse(f"cannot run: {error.argument} {error.problem}") from None


def _with_dimensions(test: QualityTest) -> QualityTest:
    columns, top = tuple(dict.fromkeys(texts("dimensions", test.dimensions))), test.top_dimensions
    if columns and not test.column:
        raise ArgumentError("dimensions", "are for tests of a column")
    if top in BLANK:
        return replace(test, dimensions=columns, top_dimensions=None)
    if not columns:
        raise ArgumentError("top_dimensions", "needs dimensions")
    return replace(test, dimensions=columns, top_dimensions=whole_number("top_dimensions", top, 1, MOST_TOP_DIMENSIONS))


def _coverage_problem(test: QualityTest) -> str | None:
    """Why a test cannot have its filter, or cannot be incremental."""
    definition = DEFINITIONS[test.test]
    is_of_each_row = definition.threshold == "rows" and test.test != "columnValuesToBeUnique"
    if test.incremental and not (is_of_each_row and test.parameters.get("matchEnum", "true").lower() == "true"):
        return "cannot be incremental, as it does not judge each row by itself; give it a filter with where"
    if test.incremental and Parameters(test.parameters).threshold(of_rows=True).amount:
        why = "old rows come into new files at a compaction, and would count towards it"
        return f"cannot be incremental with a threshold, as {why}; give it a filter with where"
    if test.where is None:
        return None
    if not definition.reads_rows:
        return "reads no rows, so it takes no where"
    try:
        allowed_sql.condition(test.where)
    except allowed_sql.RefusedSqlError as error:
        return f"has a filter that is refused: {error}"
    return None


def _as_text(name: str, value: Any) -> str:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if name == "columnNames" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if isinstance(value, list | tuple | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
