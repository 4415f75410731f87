"""A source's reading options, checked."""

import codecs
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator
from typing_extensions import Self

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.arguments import ArgumentError, Arguments, Flag, WholeNumber, read_by
from airflow_provider_omgov.spec.globs import as_tuple
from airflow_provider_omgov.spec.source import FileSource

TYPES = ("INT", "FLOAT", "BOOLEAN", "DATETIME", "TIME", "STRING")


def _encodings(given: str | Sequence[str]) -> tuple[str, ...]:
    """Return Python's names of the given encodings. A form or a template gives a list as text, with commas."""
    names = given if isinstance(given, list | tuple) else str(given).split(",")
    return tuple(dict.fromkeys(_encoding(name) for it in names if (name := str(it).strip())))


def _encoding(name: str) -> str:
    try:
        "a".encode(name)  # unlike a look-up, this also refuses codecs that are not for text
    except (LookupError, TypeError, ValueError):
        raise ConfigurationError(f"encoding={name!r} is not a Python text encoding, such as 'cp949'") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _character(option: str, value: Any) -> str:
    if option == "delimiter" and value in ("\\t", "tab"):
        return "\t"
    if not isinstance(value, str) or len(value) > 1 or value in ("\r", "\n"):
        raise ArgumentError(option, f"must be one character other than a line end, not {value!r}")
    return value


def _type(option: str, value: Any) -> str:
    if (name := str(value).upper()) not in TYPES:
        raise ArgumentError(option, f"takes the types {', '.join(TYPES)}, not {value!r}")
    return name


_Character = Annotated[str, read_by(_character)]
_Text = Annotated[str, BeforeValidator(str)]


class Options(Arguments):
    """The reading options of a `FileSource`, checked and in one form."""

    encoding: Annotated[tuple[str, ...], BeforeValidator(_encodings)] = ()
    delimiter: _Character | None = None
    quote: _Character | None = None
    escape: _Character | None = None
    comment: _Text | None = None
    header_line: WholeNumber | None = None
    unit_lines: WholeNumber | None = None
    footer_lines: WholeNumber | None = None
    pad_rows: Flag = False
    decimal: Literal[".", ","] | None = None
    column_names: Annotated[tuple[_Text, ...], BeforeValidator(as_tuple)] = ()
    column_types: dict[_Text, Annotated[str, read_by(_type)]] = {}

    @classmethod
    def of(cls, source: FileSource) -> "Options":
        """Check a source's options. A template that renders to nothing leaves its option unset."""
        given = {name: value for name in cls.model_fields if (value := getattr(source, name)) not in (None, "")}
        return cls(**given | {"quote": source.quote})  # an empty quote says that there is none

    @model_validator(mode="after")
    def _check(self) -> Self:
        marks = [self.delimiter, '"' if self.quote is None else self.quote, self.escape]
        if any(mark and marks.count(mark) > 1 for mark in marks):
            raise ConfigurationError("delimiter, quote and escape must differ; doubled quotes need no escape")
        return self

    def given(self) -> dict[str, object]:
        """Return the options that are set, so that a new option leaves the version of every file as it is."""
        return self.model_dump(exclude_defaults=True)
