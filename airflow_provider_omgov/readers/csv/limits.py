"""What one file may cost."""

from airflow_provider_omgov.model.errors import SourceError

HEAD_BYTES = 4 * 2**20
"""Everything is decided from this much of a file, after decompression."""
HEAD_ROWS = 100_000
PROBE_ROWS = 300
"""The delimiter and the header are looked for in this many rows."""
CELL_CHARACTERS = 2**20
ROW_CHARACTERS = 4 * 2**20
COLUMNS = 16_384
"""As many as a spreadsheet has."""
NOTE_LINES = 100
HEAD_PARTS = 10
"""A folder is described from this many of its parts."""


class UnreadableError(SourceError):
    """What is wrong inside a file, and the option that settles it. Never holds a cell's value."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"line {line} {problem}" if line else problem)
