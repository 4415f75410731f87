"""The columns of a glossary file: OpenMetadata's export layout, or any few of them."""

import logging
import re
from dataclasses import dataclass
from unicodedata import normalize

from airflow_provider_omgov.model.errors import ConfigurationError, SourceError
from airflow_provider_omgov.model.suggestions import did_you_mean
from airflow_provider_omgov.readers.csv import read_small_file

log = logging.getLogger(__name__)

COLUMNS = (
    *("parent", "name", "displayName", "description", "synonyms", "relatedTerms", "references", "tags"),
    *("reviewers", "owner", "glossaryStatus", "color", "iconURL", "domains", "extension"),
)
_BY_SPELLING = {column.lower(): column for column in COLUMNS} | {
    "term": "name",
    "definition": "description",
    "owners": "owner",
    "status": "glossaryStatus",
    "domain": "domains",
}


@dataclass(frozen=True, eq=False)
class Row:
    line: int
    cells: dict[str, str]
    """By column, trimmed. A column that the file lacks is absent."""


def read_rows(data: bytes, file: str, encoding: str | None) -> list[Row]:
    try:
        # A term with few fields looks like a title or a note, so nothing is taken for one, and short rows are fine.
        table = read_small_file(data, file, encoding=encoding, footer_lines=0, pad_rows=True)
    except SourceError as error:
        raise ConfigurationError(str(error)) from None
    log.info("Read %s: %s", file, table.detected)
    columns = [_column(header, file) for header in table.header]
    if "name" not in columns or len(set(columns)) < len(columns):
        raise ConfigurationError(f'{file} needs one "name" column, and no column twice; it has {", ".join(columns)}.')
    return [
        Row(line, {column: normalize("NFC", cell).strip() for column, cell in zip(columns, cells, strict=True)})
        for line, cells in table.rows
        if any(cell.strip() for cell in cells)
    ]


def _column(header: str, file: str) -> str:
    if column := _BY_SPELLING.get(re.sub(r"[\s_*-]", "", header).lower()):
        return column
    raise ConfigurationError(
        f'{file} has a column "{header}" that a term does not have{did_you_mean(header, COLUMNS)}; '
        f"the columns are {', '.join(COLUMNS)}."
    )
