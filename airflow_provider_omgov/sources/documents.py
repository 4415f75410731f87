"""The YAML and CSV files that tasks take as input."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, SourceError
from airflow_provider_omgov.sources.files.csv.limits import SMALL_FILE_CELLS, SMALL_FILE_CHARACTERS, SMALL_FILE_ROWS
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Record
from airflow_provider_omgov.sources.yaml_nodes import YamlError, YamlNode, parse_yaml
from airflow_provider_omgov.spec.source import CsvSource

log = logging.getLogger(__name__)


def read_yaml(data: bytes, file: str) -> Any:
    """The content of a file of one document, with every value as text."""
    return read_document(data, file).data()


def read_document(data: bytes, file: str) -> YamlNode:
    """The root of a file of one document. An empty file's has no value and no line."""
    try:
        documents = parse_yaml(data)
    except YamlError as error:
        line, fault = error.faults[0]
        raise ConfigurationError(f"{file}, line {line}: {fault}." if line else f"{file} {fault}.") from None
    if len(documents) > 1:
        raise ConfigurationError(
            f"{file} holds {len(documents)} YAML documents, divided by ---; join them, or give each a file of its own."
        )
    return documents[0] if documents else YamlNode(None, 0)


@dataclass(frozen=True)
class SmallFile:
    header: list[str]
    rows: list[Record]
    """Each row's line number, and one cell for every name in the header. An empty cell is ""."""
    detected: str
    """What was detected, with how many lines were left out as titles and notes. Show it to the user."""


def read_small_file(data: bytes, name: str, **options: object) -> SmallFile:
    """Read a whole file. `name` is for messages, and the options are those of `CsvSource`."""
    from airflow_provider_omgov.sources.files.csv.file import CsvFile  # it brings PyArrow, which YAML does not need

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


def read_csv(data: bytes, file: str, options: Mapping[str, Any]) -> SmallFile:
    """Read a task's input file, with the user's `csv_options`."""
    try:
        # A row with few fields looks like a note, so none is taken for one or for units, and short rows are fine.
        table = read_small_file(data, file, **{"footer_lines": 0, "unit_lines": 0, "pad_rows": True, **options})
    except SourceError as error:
        raise ConfigurationError(f"{error} (such options go in csv_options)") from None
    except TypeError:
        raise ConfigurationError("csv_options takes those of CsvSource, such as encoding and delimiter") from None
    log.info("Read %s: %s", file, table.detected)
    return table
