"""A source's reading options, checked."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.spec.csv_source import CsvSource
from airflow_provider_omgov.spec.globs import as_tuple

TYPES = ("INT", "FLOAT", "BOOLEAN", "DATETIME", "TIME", "STRING")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The reading options of a `CsvSource`, checked and in one form."""

    encoding: tuple[str, ...] = ()
    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    comment: str | None = None
    header_line: int | None = None
    unit_lines: int | None = None
    footer_lines: int | None = None
    pad_rows: bool = False
    decimal: str | None = None
    column_names: tuple[str, ...] = ()
    column_types: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, source: CsvSource) -> "Options":
        """Check a source's options. A template that renders to nothing leaves its option unset."""
        options = cls(
            encoding=_encodings(source.encoding),
            delimiter=_character("delimiter", "\t" if source.delimiter in ("\\t", "tab") else source.delimiter),
            quote="" if source.quote == "" else _character("quote", source.quote),
            escape=_character("escape", source.escape),
            comment=str(source.comment) if source.comment else None,
            header_line=_count("header_line", source.header_line),
            unit_lines=_count("unit_lines", source.unit_lines),
            footer_lines=_count("footer_lines", source.footer_lines),
            pad_rows=_choice("pad_rows", source.pad_rows or False, ("TRUE", "FALSE")) == "TRUE",
            decimal=_choice("decimal", source.decimal, (".", ",")) if source.decimal else None,
            column_names=tuple(map(str, as_tuple(source.column_names))),
            column_types=_types(source.column_types or {}),
        )
        marks = [options.delimiter, '"' if options.quote is None else options.quote, options.escape]
        if any(mark and marks.count(mark) > 1 for mark in marks):
            raise ConfigurationError("delimiter, quote and escape must differ; doubled quotes need no escape")
        return options

    def given(self) -> dict[str, object]:
        """Return the options that are set, so that a new option leaves the version of every file as it is."""
        unset = vars(Options())
        return {name: value for name, value in vars(self).items() if value != unset[name]}


def _encodings(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return Python's names of the given encodings. A form or a template gives a list as text, with commas."""
    names = given if isinstance(given, list | tuple) else str(given or "").split(",")
    return tuple(dict.fromkeys(_encoding(name) for it in names if (name := str(it).strip())))


def _encoding(name: str) -> str:
    try:
        "a".encode(name)  # unlike a look-up, this also refuses codecs that are not for text
    except (LookupError, TypeError, ValueError):
        raise ConfigurationError(f"encoding={name!r} is not a Python text encoding, such as 'cp949'") from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _character(option: str, value: str | None) -> str | None:
    if value and (not isinstance(value, str) or len(value) > 1 or value in "\r\n"):
        raise ConfigurationError(f"{option}={value!r} must be one character, and not a line end")
    return value or None


def _count(option: str, value: int | str | None) -> int | None:
    if value is None or value == "":
        return None
    if not str(value).strip().isdecimal():
        raise ConfigurationError(f"{option}={value!r} must be a whole number, 0 or more")
    return int(value)


def _choice(option: str, value: object, choices: tuple[str, ...]) -> str:
    if str(value).upper() not in choices:
        raise ConfigurationError(f"{option}={value!r} must be one of {', '.join(map(repr, choices))}")
    return str(value).upper()


def _types(types: Mapping[str, str]) -> dict[str, str]:
    if not isinstance(types, Mapping):
        raise ConfigurationError("column_types must map names to types, as in {'zip': 'STRING'}")
    return {str(name): _choice(f"column_types[{name!r}]", kind, TYPES) for name, kind in types.items()}
