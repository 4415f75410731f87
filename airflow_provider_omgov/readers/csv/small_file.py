"""A whole small file at once, for jobs that take their own input as CSV."""

from dataclasses import dataclass
from io import BytesIO

from airflow_provider_omgov.model.csv_source import CsvSource
from airflow_provider_omgov.readers.csv.file import CsvFile
from airflow_provider_omgov.readers.csv.options import Options
from airflow_provider_omgov.readers.csv.records import Record


@dataclass(frozen=True)
class SmallFile:
    header: list[str]
    rows: list[Record]
    """Each row's line number, and one cell for every name in the header. An empty cell is ""."""
    detected: str
    """Says how many lines were left out as titles and notes: show it."""


def read_small_file(data: bytes, name: str, **options: object) -> SmallFile:
    """`name` is for messages. The options are those of `CsvSource`, such as `encoding`."""
    file = CsvFile(BytesIO(data), name, Options.of(CsvSource(service="", uri=name, **options)))  # type: ignore[arg-type]
    return SmallFile(file.names, list(file.all_rows()), file.detected())
