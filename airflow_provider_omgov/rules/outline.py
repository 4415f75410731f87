"""Tells which tasks a rule set needs. It runs whenever a DAG is parsed, so it reads and imports as little as it can."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.rules.files import RulesDocument, RulesFolder
from airflow_provider_omgov.rules.problems import Problems
from airflow_provider_omgov.sources.files.formats import format_of
from airflow_provider_omgov.sources.yaml_nodes import YamlNode, parse_yaml
from airflow_provider_omgov.spec.globs import is_plain, matches, trimmed
from airflow_provider_omgov.spec.rules import MAX_SHARDS
from airflow_provider_omgov.spec.source import FileSource

_SECTIONS = re.compile(rb"""(sources|tests|contracts)["']?\s*:|\0""")
"""Matches in any file that may have one of these sections. UTF-16 holds zero bytes."""
_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_FILE_KEY = re.compile(r"/|\.([ct]sv|gz|parquet|orc|avro|(nd)?jsonl?)$", re.IGNORECASE)


@dataclass(frozen=True)
class SourceOutline:
    """The work on one source's rows."""

    shards: int
    sample: bool
    profile: bool
    test: bool


def outline_sources(location: str | PathLike[str]) -> dict[str, SourceOutline]:
    """Each source of a local folder or file, by its key. Only `load_rules` checks all that the files say."""
    problems = Problems()
    folder = RulesFolder(location, problems)
    documents = folder.documents(wanted=lambda data: bool(_SECTIONS.search(data)))
    problems.raise_any()
    sources = {
        trimmed(key): it for document in documents for key, it in _member(document.root, "sources").members.items()
    }
    tested = {key for document in documents for key in _tested(folder, document, sources)}
    return {
        key: SourceOutline(
            _shards(it), _is_on(it, "sample"), _is_on(it, "profile"), key in tested or _is_on(it, "test")
        )
        for key, it in sources.items()
    }


def flag_of(text: str) -> bool | None:
    """What a text means as a flag, or None if it is none."""
    return _FLAGS.get(text.strip().lower())


def sources_with(table: str, sources: Mapping[str, YamlNode]) -> list[str]:
    """The keys of the sources that could have a table, as far as its name or glob tells."""
    if len(sources) == 1:
        return list(sources)
    named = [key for key, it in sources.items() if table.startswith(_database(key, it) + ".")]
    if not named:
        return [key for key, it in sources.items() if _could_have(it, table)]
    in_quotes = table.removesuffix('"').rpartition('."')[2]  # as a file's name is in an FQN
    return [key for key in named if table.endswith('"') and _could_have(sources[key], in_quotes)] or named


def _could_have(source: YamlNode, table: str) -> bool:
    is_files, is_file_key = _text(source, "type") == "files", bool(_FILE_KEY.search(table))
    if not is_plain(table):
        return is_files or not is_file_key
    include, exclude = _texts(source, "include"), _texts(source, "exclude")
    if not is_files:
        is_selected = (not include or matches(table, include)) and not matches(table, exclude)
        return "." in table and not is_file_key and is_selected
    files = FileSource(service="", uri="", include=include, exclude=exclude, formats=_texts(source, "formats"))
    could_be_folder = "." not in table or "folders" in source.members
    return (is_file_key or could_be_folder) and files.selects(table) and _reads_format_of(files, table)


def _reads_format_of(source: FileSource, table: str) -> bool:
    """Whether the source reads the format that a table's name shows. A folder may have any but Excel."""
    format_ = format_of(source.workbook_of(table) or table)
    try:
        return format_ in source.format_names() if format_ else source.format_names() != ("excel",)
    except ConfigurationError:  # `load_rules` reports it
        return True


def _tested(folder: RulesFolder, document: RulesDocument, sources: Mapping[str, YamlNode]) -> Iterator[str]:
    """The keys of the sources that a document has tests or contracts for."""
    for test in _member(document.root, "tests").items:
        yield from [key] if (key := _text(test, "source")) else sources_with(_text(test, "table"), sources)
    for contract in _member(document.root, "contracts").items:
        if key := _text(contract, "source"):
            yield key
            continue
        candidates = list(sources)  # a task with nothing to do is better than a contract that none checks
        with suppress(ConfigurationError):
            path = contract.value if isinstance(contract.value, str) else _text(contract, "file")
            for root in parse_yaml(folder.read(folder.address_of(path, document))):
                candidates = sources_with(table, sources) if (table := _text(root, "table")) else candidates
        yield from candidates


def _database(key: str, source: YamlNode) -> str:
    names = _text(source, "service") or key, _text(source, "database") or "default"
    return ".".join(f'"{name}"' if "." in name else name for name in names)


def _shards(source: YamlNode) -> int:
    shards = re.fullmatch(r"\+?\d{1,18}", _text(source, "shards"), re.ASCII)
    return min(max(int(shards[0]), 1), MAX_SHARDS) if shards else 1


def _is_on(source: YamlNode, job: str) -> bool:
    return isinstance(_member(source, job).value, dict) or bool(flag_of(_text(source, job)))


def _member(node: YamlNode, key: str) -> YamlNode:
    return node.members.get(key) or YamlNode(None, node.line)


def _text(node: YamlNode, key: str) -> str:
    return trimmed(value) if isinstance(value := _member(node, key).value, str) else ""


def _texts(node: YamlNode, key: str) -> list[str]:
    member = _member(node, key)
    return [it.value for it in member.items or [member] if isinstance(it.value, str)]
