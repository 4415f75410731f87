"""Reads a rule set's `sources`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.rules.entries import FileEntry, Sections
from airflow_provider_omgov.rules.files import RulesFolder
from airflow_provider_omgov.rules.outline import sources_with
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.stores import locate
from airflow_provider_omgov.spec.globs import as_tuple
from airflow_provider_omgov.spec.jobs import IngestSpec
from airflow_provider_omgov.spec.names import RECORDS_SERVICE
from airflow_provider_omgov.spec.rules import ROW_SPECS, SourceEntry
from airflow_provider_omgov.spec.rules_file import ENGINE_OPTIONS, INGEST_OPTIONS, SOURCE_MODELS, SOURCE_TYPES
from airflow_provider_omgov.spec.source import FileSource, IcebergSource


def read_sources(sections: Sections, folder: RulesFolder) -> dict[str, SourceEntry]:
    """The sources that are right, by key."""
    declared = sections.declared("sources")
    sources = {entry.key: it for entry in sections["sources"] if (it := read_source(entry))}
    by_database: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key, source in ((key, it.source) for key, it in sources.items()):
        neighbours = by_database[source.service, source.database]
        if rival := next((it for it in neighbours if _clash(sources[it].source, source)), None):
            declared[key].refuse(
                f'can have tables of the same names as "{rival}" ({declared[rival].place}), in the same database; '
                "give it another service or database, or divide the tables with include and exclude"
            )
        neighbours.append(key)
    return sources | dict(_with_tests(sources, sections, folder))


def _with_tests(
    sources: Mapping[str, SourceEntry], sections: Sections, folder: RulesFolder
) -> Iterator[tuple[str, SourceEntry]]:
    """The sources that have tests or contracts, with those."""
    if not (sections["tests"] or sections["contracts"]):
        return
    from airflow_provider_omgov.rules.quality import read_contracts, read_tests

    def source_of(entry: FileEntry, table: str) -> str | None:
        return _source_of(entry, table, declared) if sections.are_whole else None

    declared, tests, contracts = sections.declared("sources"), defaultdict(list), defaultdict(list)
    for key, test in read_tests(sections["tests"], source_of):
        tests[key].append(test)
    accepted = {key: as_tuple((it.test or {}).get("accept_unchecked")) for key, it in sources.items()}
    for key, address in read_contracts(sections["contracts"], source_of, folder, accepted):
        contracts[key].append(address)
    for key in sources.keys() & {*tests, *contracts}:
        if declared[key].value.get("test") is False:
            declared[key].refuse("has test: false, so its tests and contracts would not run; remove that", "test")
        options = sources[key].test or _inherited(declared[key].value, "test")
        yield key, replace(sources[key], test=options, tests=tuple(tests[key]), contracts=tuple(contracts[key]))


def read_source(entry: FileEntry) -> SourceEntry | None:
    """One source, or None once its problems are noted."""
    given, before = entry.value, len(entry.problems)
    kind = SOURCE_TYPES[given["type"]]
    own = {it.name: given[it.name] for it in fields(kind) if it.name in given}
    own = {name: tuple(it) if isinstance(it, list) else it for name, it in own.items()}
    source = kind(**own | {"service": given.get("service") or entry.key})
    jobs = {job: given[job] for job in ROW_SPECS if given.get(job, False) is not False}
    work: dict[str, Any] = {job: _inherited(given, job) | ({} if it is True else it) for job, it in jobs.items()}
    ingest = {name: given[name] for name in INGEST_OPTIONS if name in given}

    model = entry.build(SOURCE_MODELS[given["type"]], {key: it for key, it in given.items() if key not in ROW_SPECS})
    if entry.build(IngestSpec, {"claimant": "unused", "source": source, **ingest}):
        for job, options in work.items():
            entry.build(ROW_SPECS[job], {"claimant": "unused", "source": source, **options}, job)
    if source.service == RECORDS_SERVICE:
        entry.refuse(f'would use the service "{RECORDS_SERVICE}", which this provider has taken; choose another')
    if isinstance(source, FileSource):
        options = {name: it for name, it in own.items() if name in Options.model_fields and it != ""}
        entry.build(Options, options | {"quote": source.quote})  # an empty quote says that there is none
        with entry.checking("uri"):
            _folder_of(source)
        with entry.checking("formats"):
            source.format_names()
    elif not source.conn_id:
        entry.refuse("has an empty conn_id; name the catalog's connection", "conn_id")
    if model is None or len(entry.problems) > before:
        return None
    return SourceEntry(source=source, ingest=ingest, shards=model.shards, sensitive_tags=model.sensitive_tags, **work)


def _inherited(given: Mapping[str, Any], job: str) -> dict[str, Any]:
    """What a row job takes from its source: the engine, and that there may be no tables."""
    engine = {name: given[name] for name in ENGINE_OPTIONS if name in given and name in ROW_SPECS[job].model_fields}
    return engine | ({"allow_empty": True} if given.get("allow_empty") else {})


def _folder_of(source: FileSource) -> tuple[str, str]:
    """The bucket or local folder of a source, and the start of its keys."""
    store, path = locate(source.uri, lambda _: None, is_file=lambda _: False)
    return store.uri(""), f"{path.rstrip('/')}/" if path else ""


def _clash(one: IcebergSource | FileSource, other: IcebergSource | FileSource) -> bool:
    """Whether two sources of one database can have tables of the same names, as far as their globs tell."""
    if type(one) is not type(other):
        return False
    start = ""
    if isinstance(one, FileSource) and isinstance(other, FileSource):
        if not set(one.format_names()) & set(other.format_names()):
            return False
        (store, outer), (other_store, start) = sorted(map(_folder_of, (one, other)))
        if store != other_store or not start.startswith(outer):
            return False
    names = (glob for it in (one, other) for glob in as_tuple(it.include) or [f"{start}*"])
    return any(one.selects(name) and other.selects(name) for name in names)


def _source_of(entry: FileEntry, table: str, declared: Mapping[str, FileEntry]) -> str | None:
    """The key of the source that a test or contract belongs to."""
    if named := isinstance(entry.value, dict) and entry.value.get("source", "").strip():
        if named in declared:
            return named
        entry.refuse(
            f'names an unknown source "{named}"{did_you_mean(named, declared)}; give a key of sources', "source"
        )
    elif len(found := sources_with(table, {key: it.node for key, it in declared.items()})) == 1:
        return found[0]
    elif declared:
        entry.refuse(f'does not say which source has "{table}"; give it source: {" or ".join(found or declared)}')
    else:
        entry.refuse("needs a source to read rows from; declare one under sources")
    return None
