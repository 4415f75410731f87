"""Splits lines into cells."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from airflow_provider_omgov.sources.files.csv.limits import CELL_CHARACTERS, COLUMNS, ROW_CHARACTERS, UnreadableError

QUOTING_HELP = 'set escape="\\\\" if quotes are escaped with a backslash, or quote="" if they are ordinary text'
_BACKSLASH = re.compile(r"""\\(["'\\])?""")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None
    spaced: bool = False
    """Spaces follow every delimiter, and are no part of the cell."""
    padded: bool = False
    """Spaces stand between some quoted cells and their delimiters, and are no part of the cell."""
    backslashed: bool = False
    """A backslash escapes a quote or another backslash, and is ordinary text before anything else."""
    fence: str | None = None
    """The line that ends the Markdown code block in which the table stands."""


class Record(NamedTuple):
    line: int
    """Where it starts, counted from 1."""
    cells: list[str]


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip().strip("\x1a\0")  # DOS ends a file with Ctrl-Z


def extent(cells: list[str]) -> int:
    """How many cells there are, up to the last that holds something."""
    filled = len(cells)
    while filled and not cells[filled - 1].strip():
        filled -= 1
    return filled


def csv_reader(lines: Iterable[str], **dialect: Any) -> Iterator[list[str]]:
    """Like `csv.reader`, but accepts NUL on Python 3.10 too, where a lone surrogate stands in for it."""
    if sys.version_info >= (3, 11):
        return csv.reader(lines, **dialect)
    rows = csv.reader((line.replace("\0", "\udc00") for line in lines), **dialect)
    return ([cell.replace("\udc00", "\0") for cell in cells] for cells in rows)


def read_records(
    lines: Iterable[str],
    dialect: Dialect,
    *,
    first_line: int = 1,
    strict: bool = True,
    is_cut: bool = False,
    tally: Counter[str] | None = None,
    numbers: Iterable[int] | None = None,
) -> Iterator[Record]:
    """Yield the records of some lines. A comment comes as a record with no cells, like a blank line.

    `is_cut` says that the file has more lines. `numbers` gives each line's number, where some are read by others.
    """
    start, size, ended = 0, 0, False

    def feed() -> Iterator[str]:
        nonlocal start, size, ended
        is_fenced_off = False
        for line, number in zip(lines, numbers or count(1), strict=False):
            if not size:
                start = number
            if size + len(line) > ROW_CHARACTERS:
                raise _too_long("row", ROW_CHARACTERS, start)
            if is_fenced_off:
                if line.strip():
                    raise UnreadableError("follows the Markdown fence that ends the table; remove the fences", number)
                yield "\n"  # so that it counts as a blank line
            elif dialect.fence and not size and number >= first_line and line.strip() == dialect.fence:
                is_fenced_off = True
            elif number >= first_line:
                is_comment = not size and dialect.comment and line.startswith(dialect.comment)
                is_unended = not size and not line.endswith(("\n", "\r"))
                size += len(line)
                if dialect.padded and size == len(line):
                    line = _without_padding(line, dialect)
                if dialect.backslashed and "\\" in line:
                    line = _BACKSLASH.sub(lambda found: "\\" + (found[1] or "\\"), line)
                yield "\n" if is_comment else line
                if is_unended and size and dialect.quote and tally is not None:
                    # Some portals drop a file's last bytes. A quote left open there has swallowed no other row.
                    tally["unclosed last quote"] += 1
                    yield dialect.quote
        ended = True

    # The module's own limit is shared by the whole process: only ever raise it, and keep ours above.
    csv.field_size_limit(max(csv.field_size_limit(), ROW_CHARACTERS))
    reader = csv_reader(
        feed(),
        delimiter=dialect.delimiter,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar="\\" if dialect.backslashed else dialect.escape,
        skipinitialspace=dialect.spaced,
        strict=strict,
    )
    try:
        for cells in reader:
            if len(cells) > COLUMNS:
                raise UnreadableError(f"has more than the limit of {COLUMNS:,} columns; check delimiter", start)
            if strict and size > CELL_CHARACTERS and max(map(len, cells), default=0) > CELL_CHARACTERS:
                raise _too_long("cell", CELL_CHARACTERS, start)
            size = 0
            yield Record(start, cells)
    except csv.Error:
        if not (ended and is_cut):
            problem = "opens a quote that is never closed" if ended else "has text after a closing quote"
            raise UnreadableError(f"{problem}; {QUOTING_HELP}", start) from None
        if size > CELL_CHARACTERS:
            raise _too_long("cell", CELL_CHARACTERS, start) from None


def _without_padding(line: str, dialect: Dialect) -> str:
    """Remove the spaces around the quoted cells of a row's first line, up to a quote that stays open."""
    d, q = re.escape(dialect.delimiter), re.escape(dialect.quote)
    quoted = f"{q}[^{q}]*(?:{q}{q}[^{q}]*)*{q}"
    return re.sub(rf"(?<![^{d}])(?: *({quoted}) *(?![^{d}\r\n])|{q}.*)", lambda found: found[1] or found[0], line)


def _too_long(what: str, limit: int, line: int) -> UnreadableError:
    return UnreadableError(
        f"starts a {what} longer than the limit of {limit:,} characters; if a stray quote does that, {QUOTING_HELP}",
        line,
    )
