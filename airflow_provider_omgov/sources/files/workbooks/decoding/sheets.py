"""What the decoder gives, and what a workbook may cost."""

from typing import NamedTuple

FILE_BYTES = 150 * 2**20
MEMORY_BYTES = 512 * 2**20
PACKED_BYTES = 128 * 2**20
"""All the rows of a workbook, as compressed text."""
UNPACKED_BYTES, UNPACKED_TIMES = 64 * 2**20, 400
"""A workbook may unpack to so many bytes, or to so many times its size."""
SECONDS, SECONDS_A_MIB = 10, 20
ROW_CHARACTERS = 4 * 2**20
SHEET_CELLS = 100_000_000
"""Empty ones too, as each row is filled up to the width of those above it."""
MERGES = 20_000
"""Only those of the header matter, and they come first."""
TOP_ROWS = 64
"""The first rows with a value, which tell a table from a cover sheet."""

UNCALCULATED = "\ufffe"
"""Stands for a formula with no saved result. XML cannot hold this character."""
RESAVE = "open it in a spreadsheet and save it as .xlsx, or exclude it"
PROTECTED = "is protected by a password; save it without one, or exclude it"

Merge = tuple[int, int, int, int]
"""The first row and column of merged cells, and the last. Rows count from 1, and columns from 0."""


class SheetRow(NamedTuple):
    line: int
    cells: list[str]
    """From column A on."""
    sums_above: bool = False
    """One of its formulas adds up the cells above it."""


class RefusedWorkbookError(Exception):
    """What is wrong and the next step, in words that hold no cell."""


def column_letters(position: int) -> str:
    return (column_letters(position // 26 - 1) if position > 25 else "") + chr(ord("A") + position % 26)
