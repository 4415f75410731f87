"""Checks a glossary file without a server."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.govern.glossary.entries import TermEntry
from airflow_provider_omgov.jobs.govern.glossary.rows import TermRow
from airflow_provider_omgov.jobs.govern.glossary.tree import Place, Tree
from airflow_provider_omgov.jobs.govern.glossary.values import read_plain
from airflow_provider_omgov.spec.jobs import GlossarySpec


def check_rows(spec: GlossarySpec, rows: Sequence[TermRow]) -> Iterator[tuple[int, str]]:
    """The line and the cause of each error that a new server would find too. An unknown parent may be a stored term."""
    entries = {row: TermEntry(row, None) for row in rows}
    tree = Tree(spec.glossary, spec.former_name, list(entries.values()))
    places: dict[TermEntry, Place] = {}
    for row, entry in entries.items():
        places[entry] = tree.top, row.name
        with suppress(ConfigurationError):
            places[entry] = tree.find(row.cells.get("parent", ""), other_than=entry) or tree.top, row.name
        try:
            row.check_name()
            read_plain(row)
        except ConfigurationError as error:
            entry.fail(str(error))
    tree.arrange(places)
    return ((row.line, entry.error) for row, entry in entries.items() if entry.error)
