"""The YAML and CSV files that tasks take as input."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import yaml

from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, SourceError
from airflow_provider_omgov.sources.files.csv.charsets import choose_encoding
from airflow_provider_omgov.sources.files.csv.file import CsvFile
from airflow_provider_omgov.sources.files.csv.limits import SMALL_FILE_CELLS, SMALL_FILE_CHARACTERS, SMALL_FILE_ROWS
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.records import Record
from airflow_provider_omgov.spec.source import CsvSource

log = logging.getLogger(__name__)

MAX_VALUES = 500_000
MAX_CHARACTERS = 16_000_000
_MARKED_VALUE = re.compile(r"""(?:(?<=alias)|(?<=tag)|(?<=handle)) ['"].*""")
"""Matches a value that PyYAML's error quotes, such as a password that starts with * or !."""


class _TooLarge(Exception):
    pass


class _TextLoader(yaml.SafeLoader):
    """A loader that keeps every value but null as text. YAML would make the country NO false, and 010 eight."""

    yaml_implicit_resolvers = {
        first: [it for it in resolvers if it[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    yaml_constructors = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if not str(tag).endswith((":set", ":omap", ":pairs"))
    } | {
        f"tag:yaml.org,2002:{tag}": yaml.SafeLoader.construct_scalar
        for tag in ("bool", "int", "float", "timestamp", "binary")
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._values = self._characters = 0
        self._sizes: dict[yaml.Node, tuple[int, int]] = {}
        """The values and characters of each node that has an anchor."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Compose a node, and count its size with aliases expanded: a few can stand for billions of values."""
        event, before = self.peek_event(), (self._values, self._characters)
        node = super().compose_node(parent, index)
        if not isinstance(event, yaml.AliasEvent):
            values, characters = 1, len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        elif node in self._sizes:
            values, characters = self._sizes[node]
        else:
            raise RecursionError  # the alias is inside its own anchor
        self._values, self._characters = self._values + values, self._characters + characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise _TooLarge
        if event.anchor and node not in self._sizes:
            self._sizes[node] = self._values - before[0], self._characters - before[1]
        return node

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        """Compose a scalar, joining the two halves in which JSON escapes an emoji. A lone half is an error."""
        node = super().compose_scalar_node(anchor)
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:  # the second would silently replace the first
                    raise yaml.MarkedYAMLError(problem=f'"{key.value}" is given twice', problem_mark=key.start_mark)
                seen.add(key.value)
                if key.tag.endswith(":null"):  # a key is a name
                    key.tag = self.DEFAULT_SCALAR_TAG
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Build a dict in which a key with no value has empty text. Only in a list does null stay None."""
        return {key: "" if it is None else it for key, it in super().construct_mapping(node, deep).items()}


def read_yaml(data: bytes, file: str) -> Any:
    """The content of a file of one document, with every value as text."""
    try:
        text = _text_of(data, file)
        documents = [it for it in yaml.load_all(text, _TextLoader) if it is not None]
    except _TooLarge:
        raise ConfigurationError(
            f"{file} is too large: with its aliases written out, a YAML file may have {MAX_CHARACTERS:,} characters "
            f"and {MAX_VALUES:,} values; split it."
        ) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        is_unseen = "\t" in text or "\xa0" in text
        advice = "replace its tabs and no-break spaces with spaces" if is_unseen else "correct its YAML"
        problem, is_marked = _MARKED_VALUE.subn("", str(error.problem))
        advice = "put quotes around a value that starts with * or !" if is_marked else advice
        raise ConfigurationError(f"{file}{line}: {problem}; {advice}.") from None
    except yaml.YAMLError:
        raise ConfigurationError(f"{file} is not a text file; save it as UTF-8.") from None
    except (ValueError, OverflowError, RecursionError):
        raise ConfigurationError(f"{file} nests without end, or has an escape that is no character; fix it.") from None
    if len(documents) > 1:
        raise ConfigurationError(
            f"{file} holds {len(documents)} YAML documents, divided by ---; join them, or give each a file of its own."
        )
    return documents[0] if documents else None


def _text_of(data: bytes, file: str) -> str:
    if len(data) > MAX_CHARACTERS:
        raise _TooLarge
    try:
        return data.decode(choose_encoding(data, ()))
    except (SourceError, UnicodeError):
        raise ConfigurationError(f"{file} is not UTF-8 text; save it as UTF-8.") from None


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
