"""The kinds of argument that jobs take, and how each is read.

A value may come from Python, from YAML or from a Jinja template. A template gives only text, so "False" is read as
false, "['a']" as a list, and "None", which is what a form's empty field renders to, as left out.
"""

import re
from ast import literal_eval
from collections.abc import Callable, Mapping
from contextlib import suppress
from os import PathLike
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator, model_validator
from pydantic.fields import FieldInfo

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.docstrings import field_docstrings
from airflow_provider_omgov.spec.globs import trimmed

BLANK = (None, "None", "")


class _Verbatim(str):
    pass


def verbatim(text: str) -> str:
    """Mark a text that no template rendered, such as one of a rules file, so that it is not read as None or a list."""
    return _Verbatim(text) if text == "None" or native(text) is not text else text


def _is_blank(value: Any) -> bool:
    return value in BLANK and not isinstance(value, _Verbatim)


class ArgumentError(ConfigurationError):
    """One argument is wrong. The message starts with its name."""

    def __init__(self, argument: str, problem: str) -> None:
        super().__init__(argument, problem)
        self.argument, self.problem = argument, problem

    def __str__(self) -> str:
        return f"{self.argument} {self.problem}."


class Arguments(BaseModel):
    """A frozen set of checked arguments. A field's docstring is its description, for operators and JSON Schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for name, docstring in field_docstrings(cls).items():
            if field := cls.model_fields.get(name):
                field.description = docstring

    @classmethod
    def arguments(cls) -> dict[str, FieldInfo]:
        """The fields, by the names that users write."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="wrap")
    @classmethod
    def _in_plain_words(cls, given: Any, read: Callable[[Any], Any]) -> Any:
        """Replace pydantic's error, which quotes the input, with one sentence about the first wrong argument."""
        try:
            return read(given)
        except ValidationError as error:
            first = error.errors()[0]
        problem = _PROBLEMS.get(first["type"]) or first["msg"].removeprefix("Input ")
        path = [part for part in first["loc"] if isinstance(part, str) and part.isidentifier()]
        raise ArgumentError(".".join(path) or "The arguments", problem)


_PROBLEMS = {"missing": "is missing"} | dict.fromkeys(("extra_forbidden", "unexpected_keyword_argument"), "is unknown")


def native(value: Any) -> Any:
    """Turn a list, tuple or dict that a template rendered as text back into itself."""
    if isinstance(value, str) and not isinstance(value, _Verbatim) and value.strip().startswith(("[", "(", "{")):
        # A glob may start with a bracket too.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(parsed := literal_eval(value.strip()), list | tuple | dict):
                return parsed
    return value


def several(value: Any) -> list[Any]:
    """Read one thing, a list of them or a blank as a list."""
    value = native(value)
    return [] if _is_blank(value) else list(value) if isinstance(value, list | tuple) else [value]


def flag(name: str, value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "false"):
        raise ArgumentError(name, f"must be True or False, not {shown(value)}")
    return word == "true"


def text(name: str, value: Any) -> str | None:
    """Read a text without its outer spaces. A blank gives None."""
    if not isinstance(value, str | PathLike | None):
        raise ArgumentError(name, f"must be a text, not {shown(value)}")
    return None if _is_blank(value) else trimmed(str(value)) or None


def required_text(name: str, value: Any) -> str:
    if not (given := text(name, value)):
        raise ArgumentError(name, "is empty")
    return given


def texts(name: str, value: Any) -> tuple[str, ...]:
    """Read one text or several, each without its outer spaces."""
    items = list(value) if isinstance(value, set | frozenset) else several(value)
    if not all(isinstance(item, str | PathLike) for item in items):
        raise ArgumentError(name, f"must be a text or a list of texts, not {shown(value)}")
    return tuple(filter(None, (trimmed(str(item)) for item in items)))


def mapping(name: str, value: Any) -> dict[Any, Any]:
    value = {} if value in BLANK else native(value)
    if not isinstance(value, Mapping):
        raise ArgumentError(name, f"must be a dict, not {type(value).__name__}")
    return dict(value)


def whole_number(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    if not (digits := str(value).strip()).isdecimal() or len(digits) > 18:
        raise ArgumentError(name, f"must be a whole number, not {shown(value)}")
    if (number := int(digits)) < least or (most and number > most):
        raise ArgumentError(name, f"must be {f'from {least} to {most}' if most else f'{least} or more'}, not {number}")
    return number


def integer(name: str, value: Any) -> int:
    if not re.fullmatch(r"[-+]?\d{1,18}", digits := str(value).strip()):
        raise ArgumentError(name, f"must be a whole number, not {shown(value)}")
    return int(digits)


def index_and_count(name: str, value: Any) -> tuple[int, int]:
    match native(value):
        case _ if value in BLANK:
            return 0, 1
        case [index, count] if whole_number(name, index) < whole_number(name, count):
            return int(index), int(count)
    raise ArgumentError(name, f"must be (index, count), with the index from 0 to count - 1, not {shown(value)}")


def read_by(reader: Callable[[str, Any], Any], accepts: Any = Any) -> BeforeValidator:
    """Annotate a field to be read by a function of its name and value. `accepts` is its type in JSON Schema."""
    return BeforeValidator(lambda value, info: reader(info.field_name.rstrip("_"), value), accepts)


def between(least: int, most: int | None = None) -> BeforeValidator:
    """Annotate a field as a whole number within these bounds."""
    accepts = Annotated[int, Field(ge=least, le=most)]
    return read_by(lambda name, value: whole_number(name, value, least, most), accepts)


def text_or(default: str) -> BeforeValidator:
    """Annotate a field as a text that is `default` when it is blank."""
    return read_by(lambda name, value: text(name, value) or default, str)


def declared(kind: type, called: str) -> WrapValidator:
    """Annotate a field as a declaration, such as a `Selector`: the object itself, or a dict of its fields."""

    def read(value: Any, from_fields: Callable[[Any], Any], info: Any) -> Any:
        if not isinstance(value, kind | Mapping):
            raise ArgumentError(info.field_name, f"must be {called}, not {type(value).__name__}")
        return value if isinstance(value, kind) else from_fields(value)

    return WrapValidator(read)


def shown(value: Any) -> str:
    """Name a wrong value in a message. What a dict or a list of texts holds is not quoted, as it may be a secret."""
    is_numbers = isinstance(value, list | tuple) and all(isinstance(it, int) for it in value)
    is_plain = is_numbers or isinstance(value, str | int | float | None)
    return repr(value) if is_plain else f"this {type(value).__name__}"


Flag = Annotated[bool, read_by(flag, bool)]
Text = Annotated[str, read_by(required_text, str)]
OptionalText = Annotated[str | None, read_by(text, str | None)]
Texts = Annotated[tuple[str, ...], read_by(texts, str | list[str])]
Options = Annotated[dict[str, Any], read_by(mapping, dict[str, Any])]
WholeNumber = Annotated[int, between(0)]
Integer = Annotated[int, read_by(integer, int)]
ONE_OR_MORE = BeforeValidator(several)
