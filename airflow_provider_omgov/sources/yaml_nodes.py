"""Parses YAML into nodes that know their lines. All values but null stay text: YAML would make NO false, and 010 eight.

Nothing heavy is imported here, as rules files are read while a DAG is parsed.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import yaml

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.files.csv.charsets import choose_encoding

MAX_VALUES = 500_000
MAX_CHARACTERS = 16_000_000
MAX_DEPTH = 100
_NULLS = ("", "~", "null", "Null", "NULL")
_TAG = "tag:yaml.org,2002:"
_TAGS = {None, *(_TAG + it for it in ("map", "seq", "str", "null", "bool", "int", "float", "timestamp", "binary"))}
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_MARKED_VALUE = re.compile(r"""(?<=handle) ['"].*""")
"""Matches a value that PyYAML's error quotes, such as a password that starts with !."""
_QUOTE_IT = "put quotes around a value that starts with * or !"
_FastParser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True, slots=True)
class YamlNode:
    value: "str | list[YamlNode] | dict[str, YamlNode] | None"
    line: int
    """Counted from 1. In a mapping, it is the line of the key."""
    is_plain: bool = False
    """Whether it is a text with no quotes and no tag."""
    depth: int = 0
    """How many levels of lists and mappings it has."""

    def data(self) -> Any:
        """The value as plain data. A key with no value has empty text, so only in a list does null stay None."""
        if isinstance(self.value, dict):
            return {key: "" if it.value is None else it.data() for key, it in self.value.items()}
        return [it.data() for it in self.value] if isinstance(self.value, list) else self.value

    @property
    def members(self) -> "dict[str, YamlNode]":
        """What it holds, if it is a mapping."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> "list[YamlNode]":
        """What it holds, if it is a list."""
        return self.value if isinstance(self.value, list) else []


class YamlError(ConfigurationError):
    """A file cannot be read as YAML. Each fault is a line, or None for the whole file, with a cause and a next step."""

    def __init__(self, *faults: tuple[int | None, str]) -> None:
        super().__init__(*faults)
        self.faults = faults


def parse_yaml(data: bytes) -> list[YamlNode]:
    """The documents of a file, without the empty ones."""
    text = _text_of(data)
    if conflict := _CONFLICT.search(text):
        raise YamlError((_line_at(text, conflict.start()), "git has left a conflict here; resolve it"))
    try:
        # libyaml is ten times as fast, but PyYAML says better what is wrong, and reads an emoji that JSON escaped.
        with suppress(yaml.YAMLError):
            return _Composer(text, _FastParser).documents()
        return _Composer(text, yaml.SafeLoader).documents()
    except yaml.MarkedYAMLError as error:
        raise YamlError(_syntax_fault(error, text)) from None
    except yaml.YAMLError:
        raise YamlError((None, "is not a text file; save it as UTF-8")) from None
    except (ValueError, OverflowError, RecursionError):
        raise YamlError((None, "nests without end, or has an escape that is no character; fix it")) from None


def _text_of(data: bytes) -> str:
    if len(data) > MAX_CHARACTERS:
        raise _too_large()
    try:
        return data.decode(choose_encoding(data, ())).removeprefix("\ufeff")
    except (SourceError, UnicodeError):
        raise YamlError((None, "is not UTF-8 text; save it as UTF-8")) from None


def _too_large() -> YamlError:
    limits = f"{MAX_CHARACTERS:,} characters and {MAX_VALUES:,} values"
    return YamlError((None, f"is too large: with its aliases written out, a YAML file may have {limits}; split it"))


def _line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> tuple[int | None, str]:
    problem, is_marked = _MARKED_VALUE.subn("", str(error.problem))
    context, mark = error.context or "", error.problem_mark
    if context.endswith(("simple key", "quoted scalar")):  # the parser notices only further down
        mark = error.context_mark
    if is_marked or context.endswith(("an alias", "a tag")):
        advice = _QUOTE_IT
    elif "`" in problem:
        advice = "remove the ``` lines of Markdown, or put quotes around a text that starts with `"
    elif "\t" in text or "\xa0" in text:
        advice = "replace its tabs and no-break spaces with spaces"
    elif problem == "mapping values are not allowed here":
        advice = "correct its indentation, or put quotes around a text that holds a colon"
    elif "flow" in context and error.context_mark:
        advice = f"close the bracket of line {error.context_mark.line + 1}, or put quotes around the text"
    else:
        advice = "correct its YAML"
    return mark.line + 1 if mark else None, f"{problem}; {advice}"


class _Composer:
    """Makes nodes of a parser's events. Sizes are counted with aliases written out: a few can stand for billions."""

    def __init__(self, text: str, parser: Any) -> None:
        self._text = text
        self._events: Iterator[Any] = yaml.parse(text, parser)
        self._values = self._characters = 0
        self._anchors: dict[str, tuple[YamlNode, int, int] | None] = {}
        """Each anchor's node, with its values and characters. It is None until the node ends."""
        self._faults: list[tuple[int | None, str]] = []

    def documents(self) -> list[YamlNode]:
        nodes = [self._node(event) for event in self._events if isinstance(event, yaml.NodeEvent)]
        if self._faults:
            raise YamlError(*self._faults)
        return [it for it in nodes if it.value is not None]

    def _node(self, event: Any, line: int | None = None) -> YamlNode:
        line, values, characters = line or event.start_mark.line + 1, self._values, self._characters
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        if event.tag not in _TAGS:
            self._faults.append((line, f"could not determine a constructor for the tag; {_QUOTE_IT}"))
        if event.anchor:
            self._anchors[event.anchor] = None
        node = self._scalar(event, line) if isinstance(event, yaml.ScalarEvent) else self._collection(event, line)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values, self._characters - characters
        return node

    def _collection(self, event: yaml.CollectionStartEvent, line: int) -> YamlNode:
        self._count(1, 0)
        is_list = isinstance(event, yaml.SequenceStartEvent)
        value = list(map(self._node, self._children())) if is_list else self._mapping(bool(event.flow_style))
        depth = 1 + max((it.depth for it in (value if isinstance(value, list) else value.values())), default=0)
        if depth > MAX_DEPTH:
            raise YamlError((line, f"it nests deeper than the limit of {MAX_DEPTH} levels; flatten it"))
        return YamlNode(value, line, depth=depth)

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, anchor: str, line: int) -> YamlNode:
        if anchor not in self._anchors:
            self._faults.append((line, f"found undefined alias; {_QUOTE_IT}"))
            return YamlNode("", line)
        if not (found := self._anchors[anchor]):
            raise RecursionError  # the alias is inside its own anchor
        self._count(*found[1:])
        return replace(found[0], line=line)

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> YamlNode:
        text, is_plain = event.value, not event.style and not event.tag
        self._count(1, len(text))
        if event.style == '"':  # JSON escapes an emoji in two halves. A lone half is an error.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")
        is_null = text in _NULLS if is_plain else event.tag == f"{_TAG}null"
        return YamlNode(None if is_null else text, line, is_plain)

    def _mapping(self, is_in_braces: bool) -> dict[str, YamlNode]:
        own: dict[str, YamlNode] = {}
        last, has_merge = None, False
        for event in self._children():
            key = self._node(event)
            value = self._node(next(self._events), key.line)
            name = getattr(event, "value", key.value)  # a key is a name, even `null`
            if not isinstance(name, str):
                self._faults.append((key.line, "a key is not a name; put quotes around a text that starts with {{"))
            elif name in own:  # the second would silently replace the first
                self._faults.append(
                    (key.line, f'"{name}" is given twice, here and on line {own[name].line}; remove one')
                )
            elif is_in_braces and value.value is None and last and last.is_plain and not self._has_colon(event):
                self._faults.append((key.line, "inside braces, a comma ends a text; put quotes around the text"))
            else:
                own[name], last = value, None if value.value is None else value
                has_merge |= name == "<<" and key.is_plain
        return self._merged(own.pop("<<")) | own if has_merge else own

    def _merged(self, node: YamlNode) -> dict[str, YamlNode]:
        """What `<<` brings in. Of several mappings, the first wins."""
        parts = node.value if isinstance(node.value, list) else [node]
        if not all(isinstance(it.value, dict) for it in parts):
            self._faults.append((node.line, "<< merges only mappings; give it the alias of one, such as *defaults"))
        return {key: value for part in reversed(parts) for key, value in part.members.items()}

    def _has_colon(self, key: yaml.Event) -> bool:
        end: Any = key.end_mark
        return self._lines[end.line][end.column : end.column + 80].lstrip().startswith(":")

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.splitlines()

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise _too_large()
