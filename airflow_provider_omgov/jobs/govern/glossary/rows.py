"""The columns of a glossary file: OpenMetadata's export layout, or any few of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.documents import read_csv

COLUMNS = (
    *("parent", "name", "formerName", "displayName", "description", "synonyms", "relatedTerms", "references", "tags"),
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
class TermRow:
    line: int
    cells: dict[str, str]
    """By column, trimmed. A column that the file lacks is absent."""

    @property
    def name(self) -> str:
        return self.cells["name"]

    @property
    def former_name(self) -> str | None:
        former = self.cells.get("formerName")
        return former if former and former != self.name else None

    def check_name(self) -> None:
        if not self.name or names.entity_name(self.name) != self.name:
            raise ConfigurationError('a name must have 1 to 256 characters, and no ::, >, " or line break')


def read_rows(data: bytes, file: str, options: Mapping[str, Any]) -> tuple[list[TermRow], list[str]]:
    """The rows of a file, and the columns that were left out, such as a spreadsheet's remarks."""
    table = read_csv(data, file, options)
    columns = [_column(header, file) for header in table.header]
    known = list(filter(None, columns))
    if "name" not in known or len(set(known)) < len(known):
        raise ConfigurationError(f'{file} needs one "name" column, and none twice; it has {", ".join(table.header)}.')
    rows = (
        TermRow(
            line,
            {column: normalize("NFC", cell).strip() for column, cell in zip(columns, cells, strict=True) if column},
        )
        for line, cells in table.rows
    )
    ignored = [header for header, column in zip(table.header, columns, strict=True) if not column]
    return [row for row in rows if any(row.cells.values())], ignored


def _column(header: str, file: str) -> str | None:
    spelling = re.sub(r"[\s_*-]", "", header).lower()
    if spelling not in _BY_SPELLING and (meant := get_close_matches(spelling, _BY_SPELLING, n=1, cutoff=0.8)):
        if meant == ["formername"] and not typo_hint(spelling, meant):  # such as "formal name"
            return None
        raise ConfigurationError(f'{file} has a column "{header}" (did you mean "{_BY_SPELLING[meant[0]]}"?).')
    return _BY_SPELLING.get(spelling)
