"""What one file may cost."""

from airflow_provider_omgov.common.errors import ContentError

HEAD_BYTES = 4 * 2**20
"""The size of a file's head, after decompression. Everything is decided from it."""
HEAD_ROWS = 100_000
HEAD_CELLS = 2**23
"""The most cells in a head. Short rows are filled up, so bytes alone do not bound a wide table."""
PROBE_ROWS = 300
"""The delimiter and the header are looked for in this many rows."""
CELL_CHARACTERS = 2**20
ROW_CHARACTERS = 4 * 2**20
COLUMNS = 16_384
"""The most columns: as many as a spreadsheet has."""
SMALL_FILE_ROWS, SMALL_FILE_CELLS, SMALL_FILE_CHARACTERS = 250_000, 5_000_000, 64 * 2**20
"""For a file that is held in memory whole, such as a glossary."""
HEAD_PARTS = 10
"""A folder is described from this many of its parts."""


class UnreadableError(ContentError):
    """What is wrong inside a file, and the option that settles it. Never holds a cell's value."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"line {line} {problem}" if line else problem)
