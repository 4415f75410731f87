"""A whole small file at once, for jobs that take their own input as CSV."""

from dataclasses import dataclass
from io import BytesIO

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.csv.file import CsvFile
from airflow_provider_omgov.sources.files.csv.limits import SMALL_FILE_CELLS, SMALL_FILE_CHARACTERS, SMALL_FILE_ROWS
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Record
from airflow_provider_omgov.spec.source import CsvSource


@dataclass(frozen=True)
class SmallFile:
    header: list[str]
    rows: list[Record]
    """Each row's line number, and one cell for every name in the header. An empty cell is ""."""
    detected: str
    """What was detected, with how many lines were left out as titles and notes. Show it to the user."""


def read_small_file(data: bytes, name: str, **options: object) -> SmallFile:
    """Read a whole file. `name` is for messages, and the options are those of `CsvSource`."""
    file = CsvFile(BytesIO(data), name, Options.of(CsvSource(service="", uri=name, **options)))  # type: ignore[arg-type]
    rows, characters = [], 0
    for row in file.all_rows():
        rows.append(row)
        characters += len("".join(row.cells))
        if len(rows) > min(SMALL_FILE_ROWS, SMALL_FILE_CELLS // len(row.cells)) or characters > SMALL_FILE_CHARACTERS:
            raise ContentError(
                f"{name}: line {row.line} passes the limit of {SMALL_FILE_ROWS:,} rows, {SMALL_FILE_CELLS:,} cells or "
                f"{SMALL_FILE_CHARACTERS >> 20} MiB of text; split the file"
            )
    return SmallFile(file.names, rows, file.detected())
