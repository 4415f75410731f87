"""The files that rules files name: contracts, and the CSV files of glossaries."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.rules.entries import FileEntry, Sections
from airflow_provider_omgov.rules.files import RulesFolder
from airflow_provider_omgov.rules.problems import Problems
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.spec.jobs import GlossarySpec


@dataclass(frozen=True)
class NamedFile:
    name: str
    """Its path from the rule set's folder."""
    address: str
    data: bytes
    problems: Problems

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Note an error of the file's reader as a problem. Its message starts with the name, and perhaps a line."""
        try:
            yield
        except ConfigurationError as error:
            start = re.match(rf"({re.escape(self.name)}[:,]? )?(line (?P<line>\d+):? )?", str(error))
            line, length = (start["line"], start.end()) if start else (None, 0)
            self.problems.add_error(self.name, int(line) if line else None, str(error)[length:])


def read_named(entry: FileEntry, folder: RulesFolder) -> NamedFile | None:
    """The file of an entry that is a path, or has one as its `file`."""
    path = entry.value["file"] if isinstance(entry.value, dict) else entry.value
    if not path.strip():
        entry.refuse("names no file; give it a path")
        return None
    with entry.checking("file"):
        address = folder.address_of(path, entry.document)
        try:
            return NamedFile(folder.name_of(address), address, folder.read(address), entry.problems)
        except ConfigurationError as error:
            raise ConfigurationError(str(error) if address in str(error) else f"{path} {error}") from None
    return None


def read_glossaries(sections: Sections, folder: RulesFolder) -> dict[str, dict[str, Any]]:
    """By name, the arguments of each glossary's import."""
    glossaries = {}
    for entry in sections["glossaries"]:
        if not (file := read_named(entry, folder)):
            continue
        arguments = (entry.value if isinstance(entry.value, dict) else {}) | {"file": file.address}
        spec = entry.build(GlossarySpec, {"claimant": "unused", "glossary": entry.key, **arguments})
        if spec and entry.build(Options, spec.csv_options, "csv_options"):
            with file.checking():
                _check_terms(spec, file)
            glossaries[entry.key] = arguments
    return glossaries


def _check_terms(spec: GlossarySpec, file: NamedFile) -> None:
    # These are slow to import, and many sets have no glossary.
    from airflow_provider_omgov.jobs.govern.glossary.offline import check_rows
    from airflow_provider_omgov.jobs.govern.glossary.rows import read_rows

    rows, _ = read_rows(file.data, file.name, spec.csv_options)
    if not rows and not spec.allow_empty:
        raise ConfigurationError("has no terms; add some, or give its glossary allow_empty: true")
    # An older server let terms of different parents share a name, so only a plan can judge those.
    parents: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        parents[row.name.casefold()].add(row.cells.get("parent", ""))
    undecided = {row.line for row in rows if len(parents[row.name.casefold()]) > 1}
    for line, cause in check_rows(spec, rows):
        if line not in undecided:
            file.problems.add_error(file.name, line, cause)
