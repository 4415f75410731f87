"""Turns a row's cells into a term's values, checking that all they name exists."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.jobs.govern.glossary.rows import Row
from airflow_provider_omgov.jobs.govern.glossary.tree import Tree
from airflow_provider_omgov.jobs.govern.tag import labels_for
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.glossaries import STATUSES, Reference, TermRelation
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import PROPERTY
from airflow_provider_omgov.sources.files.csv.records import csv_reader

_URL = re.compile(r'https?://[\w.:-]+([/?#][^\s"<>\\^`{|}]*)?')
"""Java refuses these characters in a URI."""


@dataclass
class Values:
    """What a row says. An empty cell says nothing."""

    fields: dict[str, Any] = field(default_factory=dict)
    """By the name of the term's attribute."""
    properties: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class ValueReader:
    def __init__(self, server: Server, tree: Tree) -> None:
        self._server, self._tree = server, tree
        self._columns: dict[str, tuple[str, Callable[[str], Any]]] = {
            "displayName": ("display_name", str),
            "description": ("description", str),
            "synonyms": ("synonyms", _synonyms),
            "relatedTerms": ("relations", lambda cell: [self._relation(item) for item in _items(cell)]),
            "references": ("references", _references),
            "tags": ("tags", cache(lambda cell: labels_for(server, _items(cell)))),
            "reviewers": ("reviewers", lambda cell: [server.people.named_owner(item) for item in _items(cell)]),
            "owner": ("owners", lambda cell: server.people.named_owners(_items(cell))),
            "glossaryStatus": ("entity_status", _status),
            "color": ("color", str),
            "iconURL": ("icon", str),
            "domains": ("domains", cache(lambda cell: [server.vocabulary.domain(item) for item in _items(cell)])),
        }

    def read(self, row: Row) -> Values:
        if column := next((column for column, cell in row.cells.items() if "\0" in cell), None):
            raise ConfigurationError(f"its {column} holds a NUL character, which OpenMetadata cannot store; remove it")
        values = Values()
        for column, (attribute, convert) in self._columns.items():
            if (cell := row.cells.get(column)) and (value := convert(cell)):
                values.fields[attribute] = value
        # An entry that holds a semicolon is quoted, as in a CSV line of its own.
        lines = io.StringIO(row.cells.get("extension", ""), newline="")
        for entry in chain.from_iterable(csv_reader(lines, delimiter=";", skipinitialspace=True)):
            name, _, text = entry.partition(":")
            if name and name != PROPERTY:
                self._read_property(name, text, values)
        return values

    def _read_property(self, name: str, text: str, values: Values) -> None:
        defined = self._server.properties.of("glossaryTerm")
        if name not in defined:
            raise ConfigurationError(f'terms have no custom property "{name}"{did_you_mean(name, defined)}')
        if defined[name].is_plain:
            values.properties[name] = defined[name].convert(text)
        else:
            values.notes.append(f'left out "{name}", as a property of type {defined[name].type} is not imported')

    def _relation(self, item: str) -> TermRelation:
        kind, _, typed = item.partition(":")
        for relation, name in (("relatedTo", item), (kind, typed)):
            elsewhere = name and not self._tree.find(name) and self._server.vocabulary.find(name)
            if fqn := elsewhere.tag if elsewhere and elsewhere.source == "Glossary" else name and self._tree.find(name):
                return TermRelation(fqn=fqn, type=relation)
        raise ConfigurationError(f'its related term "{item}" is neither in the file nor in OpenMetadata')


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
