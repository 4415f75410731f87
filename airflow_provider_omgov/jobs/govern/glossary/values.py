"""Turns a row's cells into a term's values, checking that all they name exists."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.govern.glossary import claims
from airflow_provider_omgov.jobs.govern.glossary.rows import TermRow
from airflow_provider_omgov.jobs.govern.glossary.tree import Tree
from airflow_provider_omgov.jobs.govern.tag import labels_for
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import is_made_up
from airflow_provider_omgov.openmetadata.entities import own
from airflow_provider_omgov.openmetadata.glossaries import STATUSES, Reference, TermRelation
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.sources.files.csv.records import csv_reader
from airflow_provider_omgov.spec.names import STATE_PROPERTIES

_Columns = dict[str, tuple[str, Callable[[str], Any]]]
"""By column, the term's attribute and the function that reads a cell."""
REFERRING = ("owners", "reviewers", "domains")
"""The fields that refer to other entities."""
_URL = re.compile(r'https?://[\w.:-]+([/?#][^\s"<>\\^`{|}]*)?')
"""Java refuses these characters in a URI."""


@dataclass
class Values:
    """What a row says. An empty cell says nothing."""

    fields: dict[str, Any] = field(default_factory=dict)
    """By the name of the term's attribute, or of a custom property."""
    related_by: list[TermRelation] = field(default_factory=list)
    """The terms whose rows list this one."""
    notes: list[str] = field(default_factory=list)

    def of(self, *fields: str) -> dict[str, Any]:
        return {name: value for name, value in self.fields.items() if name in fields}

    def with_real_ids(self, server: Server) -> "Values":
        """The values, once the teams and domains that were only planned have been created."""
        planned = {name: refs for name, refs in self.of(*REFERRING).items() if any(is_made_up(it.id) for it in refs)}
        created = {name: look_up(server, name, names_of(refs)) for name, refs in planned.items()}
        return replace(self, fields=self.fields | created)


def look_up(server: Server, attribute: str, items: Sequence[str]) -> list[Ref]:
    """The owners, reviewers or domains of these names."""
    if attribute == "owners":
        return server.people.named_owners(items)
    return list(map(server.vocabulary.domain if attribute == "domains" else server.people.named_owner, items))


def names_of(refs: list[Ref]) -> list[str]:
    """The reverse of `look_up`."""
    return [it.fully_qualified_name or "" if it.type == "domain" else f"{it.type}:{it.name}" for it in own(refs)]


class ValueReader:
    def __init__(self, server: Server, tree: Tree) -> None:
        self._server, self._tree = server, tree
        self._columns: _Columns = {
            "relatedTerms": ("relations", lambda cell: [self._relation(item) for item in _items(cell)]),
            "tags": ("tags", cache(lambda cell: labels_for(server, _items(cell)))),
            "reviewers": ("reviewers", lambda cell: look_up(server, "reviewers", _items(cell))),
            "owner": ("owners", lambda cell: look_up(server, "owners", _items(cell))),
            "domains": ("domains", cache(lambda cell: look_up(server, "domains", _items(cell)))),
        }

    def read(self, row: TermRow) -> Values:
        values = Values(read_plain(row) | _converted(row, self._columns))
        # An entry that holds a semicolon is quoted, as in a CSV line of its own.
        lines = io.StringIO(row.cells.get("extension", ""), newline="")
        for entry in chain.from_iterable(csv_reader(lines, delimiter=";", skipinitialspace=True)):
            name, _, text = entry.partition(":")
            if name and name not in STATE_PROPERTIES:
                self._read_property(name, text, values)
        return values

    def _read_property(self, name: str, text: str, values: Values) -> None:
        defined = self._server.properties.of("glossaryTerm")
        if name not in defined:
            raise ConfigurationError(f'terms have no custom property "{name}"{did_you_mean(name, defined)}')
        if defined[name].is_plain:
            values.fields[claims.PROPERTY + name] = defined[name].convert(text)
        else:
            values.notes.append(f'left out "{name}", as a property of type {defined[name].type} is not imported')

    def _relation(self, item: str) -> TermRelation:
        kind, _, typed = item.partition(":")
        for relation, name in (("relatedTo", item), (kind, typed)):
            if name and (entry := self._tree.find(name)):
                return TermRelation(fqn=entry.fqn, type=relation)
            if name and (elsewhere := self._server.vocabulary.find(name)) and elsewhere.source == "Glossary":
                return TermRelation(fqn=elsewhere.tag, type=relation)
        raise ConfigurationError(f'its related term "{item}" is neither in the file nor in OpenMetadata')


def read_plain(row: TermRow) -> dict[str, Any]:
    """The values that name nothing in OpenMetadata."""
    if column := next((column for column, cell in row.cells.items() if "\0" in cell), None):
        raise ConfigurationError(f"its {column} holds a NUL character, which OpenMetadata cannot store; remove it")
    columns: _Columns = {
        "displayName": ("display_name", str),
        "description": ("description", str),
        "synonyms": ("synonyms", _synonyms),
        "references": ("references", _references),
        "glossaryStatus": ("entity_status", _status),
        "color": ("color", str),
        "iconURL": ("icon", str),
    }
    return _converted(row, columns)


def _converted(row: TermRow, columns: _Columns) -> dict[str, Any]:
    values = {name: convert(cell) for column, (name, convert) in columns.items() if (cell := row.cells.get(column))}
    return {name: value for name, value in values.items() if value}


def _items(cell: str) -> list[str]:
    return list(dict.fromkeys(item.strip() for item in cell.split(";") if item.strip()))


def _synonyms(cell: str) -> list[str]:
    """The synonyms in a cell. OpenMetadata holds them to the rules for names."""
    if any(len(item) > names.MAX_LENGTH or re.search("::|[\r\n]", item) for item in _items(cell)):
        raise ConfigurationError("a synonym must have at most 256 characters, and no :: or line break")
    return _items(cell)


def _references(cell: str) -> list[Reference]:
    items = [item.strip() for item in cell.rstrip("; ").split(";")]
    if len(items) % 2 or not all(_URL.fullmatch(url) for url in items[1::2]):
        raise ConfigurationError("references must be pairs, as in name;https://example.com;name;https://example.org")
    return [Reference(name=name, endpoint=url) for name, url in zip(items[::2], items[1::2], strict=True)]


def _status(cell: str) -> str:
    if cell.title() not in STATUSES:
        raise ConfigurationError(f'the status "{cell}" is none of {", ".join(STATUSES)}')
    return cell.title()
