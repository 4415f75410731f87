"""Parses a file with the standard's own package, and keeps the line of each of its parts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, Generic, TypeVar, cast

from open_data_contract_standard import model as odcs
from pydantic import BaseModel, ValidationError

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.sources.yaml_nodes import YamlNode

_Value = TypeVar("_Value")
_PROMISING = (
    *(odcs.SchemaObject, odcs.SchemaProperty, odcs.DataQuality, odcs.Relationship),
    *(odcs.ServiceLevelAgreementProperty, odcs.EnumValue, odcs.MapDefinition),
)
"""The package drops an unknown key of these without a word, and a misspelt promise would go with it."""
_ALSO_KNOWN = ("description", "validValues")
"""The standard's text gives a relationship the first, and 3.0 gives a rule the second. The package has neither."""
_MAX_DIGITS = 400


@dataclass(frozen=True)
class FilePart(Generic[_Value]):
    """A part of the file: what the package made of it, and where it is."""

    value: _Value
    node: YamlNode
    file: str

    def __bool__(self) -> bool:
        """Whether the file gives it."""
        return self.node.value not in (None, "", [], {})

    def __getitem__(self, key: str) -> "FilePart[Any]":
        node = self.node.members.get(key) or YamlNode(None, self.node.line)
        kind: type = type(self.value)
        name = _fields(kind).get(key)
        return FilePart(getattr(self.value, name) if name else _data(node), node, self.file)

    def __iter__(self) -> Iterator["FilePart[Any]"]:
        if self and not self.node.items:
            raise self.refusal("it must be a list")
        values = cast(list[Any], self.value or [])
        return (FilePart(value, node, self.file) for value, node in zip(values, self.node.items, strict=True))

    @property
    def keys(self) -> list[str]:
        """Those that have a value."""
        return [key for key in self.node.members if self[key]]

    @property
    def text(self) -> str:
        """As it is written, which for a number is exact."""
        if isinstance(self.node.value, list | dict):
            raise self.refusal("it must be one value; if it starts with [ or {, put it in quotes")
        return self.node.value or ""

    @property
    def word(self) -> str:
        return self.text.strip().lower()

    @property
    def number(self) -> Decimal:
        with suppress(ArithmeticError):
            if (number := Decimal(self.text)).is_finite() and abs(number.adjusted()) < _MAX_DIGITS:
                return number
        raise self.refusal(f'"{self.text}" is not a number; write one such as 1234.5')

    @property
    def flag(self) -> bool:
        if self.word not in ("true", "false", "yes", "no"):
            raise self.refusal(f'"{self.text}" is neither true nor false; write one of those')
        return self.word in ("true", "yes")

    @property
    def values(self) -> list[str | None]:
        """A list's, in which null stays None."""
        return [None if it.node.value is None else it.text for it in self]

    def refuse_keys_besides(self, *known: str) -> None:
        if self and not self.node.members:
            raise self.refusal("it must be made of `key: value` lines")
        for key in (it for it in self.node.members if it not in known):
            step = "correct it, or move it to customProperties"
            raise self[key].refusal(f'"{key}" is no key that is known here{did_you_mean(key, known)}; {step}')

    def refusal(self, problem: str) -> ConfigurationError:
        return ConfigurationError(f"{self.file}, line {self.node.line}: {problem}.")


def parse(root: YamlNode, file: str) -> FilePart[odcs.OpenDataContractStandard]:
    given = FilePart(data := _data(root), root, file)
    if not re.fullmatch(r"v?3(\.\d+){0,2}", given["apiVersion"].word):
        raise given["apiVersion"].refusal("apiVersion must be that of ODCS 3; write one such as v3.1.0")
    if given["kind"].word != "datacontract":
        raise given["kind"].refusal("it is no data contract; give it kind: DataContract")
    given.refuse_keys_besides(*_fields(odcs.OpenDataContractStandard))
    try:
        document = FilePart(odcs.OpenDataContractStandard.model_validate(data), root, file)
    except ValidationError as error:
        raise _refusal(given, error) from None
    _check_keys(document)
    return document


def _refusal(part: FilePart[Any], error: ValidationError) -> ConfigurationError:
    fault, key = error.errors()[0], ""
    for step in fault["loc"]:  # which also names the types of a union
        if isinstance(step, int):
            part = list(part)[step]
        elif step in part.node.members:
            part, key = part[step], step
    cause = "it must be made of `key: value` lines" if fault["type"] == "model_type" else fault["msg"].lower()
    return part.refusal(f"{key}: {cause}")


def _check_keys(parent: FilePart[Any]) -> None:
    for child in (parent[key] for key in parent.keys):
        for part in child if child.node.items else [child]:
            if isinstance(part.value, _PROMISING):
                known = _fields(type(part.value))
                has_more = isinstance(part.value, odcs.DataQuality | odcs.Relationship)
                part.refuse_keys_besides(*known, *(_ALSO_KNOWN if has_more else ()))
                _check_keys(part)


@cache
def _fields(kind: type) -> dict[str, str]:
    """By its key in a file, the name of each field of one of the package's models."""

    return {it.alias or name: name for name, it in kind.model_fields.items()} if issubclass(kind, BaseModel) else {}


def _data(node: YamlNode) -> Any:
    if isinstance(node.value, dict):
        return {key: _data(it) for key, it in node.value.items()}
    return list(map(_data, node.value)) if isinstance(node.value, list) else node.value
