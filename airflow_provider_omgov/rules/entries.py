"""Joins the documents of a rule set into its entries, each with the place where it stands."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar
from unicodedata import normalize

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.rules.files import RulesDocument, RulesFolder
from airflow_provider_omgov.rules.problems import Problems
from airflow_provider_omgov.rules.schema import Schema, rules_schema
from airflow_provider_omgov.rules.shapes import ShapeReader, member_schema
from airflow_provider_omgov.sources.yaml_nodes import YamlNode
from airflow_provider_omgov.spec.arguments import Arguments
from airflow_provider_omgov.spec.globs import trimmed

SETTINGS = ""
"""The section of the top-level keys that have a single value, such as `name`."""
_Model = TypeVar("_Model", bound=Arguments)


@dataclass(frozen=True, eq=False)
class FileEntry:
    """One member of a section: a rule, an edge, a setting and so on."""

    subject: str
    """What names it in messages, as in `rules.hr`."""
    key: str
    document: RulesDocument
    node: YamlNode
    value: Any
    """None if it has the wrong shape."""
    problems: Problems

    @property
    def place(self) -> str:
        return f"{self.document.file}:{self.node.line}"

    def line(self, *path: str) -> int:
        """The line of a key or a list's item inside it, or of the nearest that holds it."""
        node = self.node
        for step in path:
            node = node.members.get(step) or next((it for it in node.items if it.value == step), node)
        return node.line

    def refuse(self, message: str, *path: str) -> None:
        """Note a problem, at the line of a key inside it. The message follows its subject."""
        self.problems.add(self.document.file, self.line(*path), f"{self.subject} {message}")

    def checking(self, *path: str) -> AbstractContextManager[None]:
        """Note a `ConfigurationError` of the block as its problem, and go on."""
        return self.problems.at(self.document.file, self.line(*path), self.subject)

    def build(self, model: type[_Model], values: Mapping[str, Any], *path: str) -> _Model | None:
        """The model of these values, or None if any is wrong. A model names only the first, so it is asked again."""
        left, is_right = dict(values), True
        while True:
            try:
                built = model(**left)
                return built if is_right else None
            except ConfigurationError as error:
                key = re.split(r"\W", str(error))[0]  # it starts with the argument's name
                if is_right or key in left:
                    self.problems.add_error(self.document.file, self.line(*path, key), f"{self.subject}: {error}")
                if left.pop(key, None) is None:
                    return None
                is_right = False


class Sections:
    """The entries of all documents, by section."""

    def __init__(self, folder: RulesFolder, problems: Problems) -> None:
        self._problems = problems
        self._entries: dict[str, list[FileEntry]] = defaultdict(list)
        self._by_key: dict[tuple[str, str], FileEntry] = {}
        documents = folder.documents()
        self.are_whole = not problems
        """Whether every section was read. If not, what seems to be missing may be in one that was not."""
        for document in documents:
            self._add_document(document)

    def __getitem__(self, section: str) -> list[FileEntry]:
        """A section's entries that have the right shape."""
        return [it for it in self._entries[section] if it.value is not None]

    def declared(self, section: str) -> dict[str, FileEntry]:
        """All of a section's entries by key, the wrong ones too."""
        return {it.key: it for it in self._entries[section]}

    def places(self) -> dict[tuple[str, str], str]:
        return {(section, it.key): it.place for (section, _), it in self._by_key.items()}

    def _add_document(self, document: RulesDocument) -> None:
        root, reader, known = document.root, ShapeReader(document.file, self._problems), rules_schema()["properties"]
        if not isinstance(root.value, dict) or root.members.keys() & {"table", "apiVersion"}:
            step = "list a contract under contracts, and put a list of tests or edges under tests or edges"
            self._problems.add(document.file, root.line, f"it is not made of sections, such as `rules:`; {step}")
            self.are_whole = False
            return
        for section, node in root.members.items():
            if section in known:
                for where, key, subject, member, schema in self._members(reader, section, node, known[section]):
                    before = len(self._problems)
                    value = reader.read(member, schema, subject)
                    value = value if len(self._problems) == before else None
                    self._add(where, FileEntry(subject, key, document, member, value, self._problems))
            elif not section.startswith("x-"):
                reader.refuse_key(section, node, list(known), "the file")
                self.are_whole = False

    def _members(
        self, reader: ShapeReader, section: str, node: YamlNode, schema: Schema
    ) -> Iterator[tuple[str, str, str, YamlNode, Schema]]:
        """Each entry's section, key, subject, node and schema. An item of a list has no key."""
        types = schema["type"] if isinstance(schema.get("type"), list) else ()
        if not types:
            yield SETTINGS, section, section, node, schema
        elif "object" in types and isinstance(node.value, dict):
            for key, member in node.value.items():
                yield section, trimmed(key), f"{section}.{trimmed(key)}", member, member_schema(schema, key)
        elif "array" in types and isinstance(node.value, list):
            for number, item in enumerate(node.value, start=1):
                yield section, "", f"{section}[{number}]", item, schema["items"]
        elif node.value is not None:
            reader.refuse_type(node, types, section)
            self.are_whole = False

    def _add(self, section: str, entry: FileEntry) -> None:
        if not entry.key and not entry.subject.endswith("]"):
            entry.refuse("has an empty name; give it one")
        elif (
            entry.key and (first := self._by_key.setdefault((section, normalize("NFC", entry.key)), entry)) is not entry
        ):
            entry.refuse(f"is given twice, here and at {first.place}; remove one")
        else:
            self._entries[section].append(entry)
