"""Loads a rule set from its files, and checks all that can be checked with no server."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from os import PathLike
from typing import Any

from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.engine.provenance.marks import mark_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.rules.checks import DeclaredNames, check_restrictions, check_rule
from airflow_provider_omgov.rules.entries import SETTINGS, FileEntry, Sections
from airflow_provider_omgov.rules.files import RulesFolder
from airflow_provider_omgov.rules.named_files import read_glossaries
from airflow_provider_omgov.rules.organization import read_organization
from airflow_provider_omgov.rules.problems import Problems
from airflow_provider_omgov.rules.sources import read_sources
from airflow_provider_omgov.spec.arguments import BLANK
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.globs import trimmed
from airflow_provider_omgov.spec.jobs.access import AccessSettings, RestrictEntry
from airflow_provider_omgov.spec.jobs.curation import AssetRule
from airflow_provider_omgov.spec.jobs.organization import ServiceEntry
from airflow_provider_omgov.spec.names import check_name
from airflow_provider_omgov.spec.rules import RuleEntry, RuleSet


def load_rules(
    location: str | PathLike[str],
    store_client: Callable[[str | None, str], Any] | None = None,
    aws_conn_id: str | None = None,
) -> RuleSet:
    """The rule set of a folder, a file or a bucket's prefix. A `RulesError` has all that is wrong with it.

    `store_client` makes a client from `aws_conn_id` and a bucket's URI. It is called only if a file is in a bucket.
    """
    problems = Problems()
    folder = RulesFolder(location, problems, cache(partial(store_client, aws_conn_id)) if store_client else None)
    sections = Sections(folder, problems)
    settings = {it.key: it.value for it in sections[SETTINGS]}
    if "name" in settings:
        _check_name(sections.declared(SETTINGS)["name"])
    elif sections.are_whole and "name" not in sections.declared(SETTINGS):
        problems.add(folder.name, None, "no file names the rule set; add a line such as `name: platform` to one")

    organization = read_organization(sections)
    sources, glossaries = read_sources(sections, folder), read_glossaries(sections, folder)
    rules = {entry: it for entry in sections["rules"] if (it := _rule(entry))}
    assets, services = _assets(sections["assets"])
    edges = tuple(_edges(sections["edges"]))

    declared = DeclaredNames(organization, (it.restrict for it in rules.values() if it.restrict))
    check_restrictions(rules)
    for entry, rule in rules.items():
        check_rule(entry, rule)
        declared.check(entry, rule)
    for entry, asset in assets.items():
        declared.check(entry, asset)
    for key, entry in sections.declared("sources").items():
        declared.check_spelling(entry, sources[key].sensitive_tags if key in sources else (), "sensitive_tags")
    problems.raise_any()
    return RuleSet(
        name=trimmed(settings["name"]),
        sources=sources,
        organization=organization,
        glossaries=glossaries,
        rules={entry.key: it for entry, it in rules.items()},
        assets={entry.key: it for entry, it in assets.items()},
        services=services,
        edges=edges,
        access=AccessSettings(**{key: it for key, it in settings.items() if key in AccessSettings.model_fields}),
        aws_conn_id=aws_conn_id,
        places=sections.places(),
    )


def _check_name(entry: FileEntry) -> None:
    if (name := trimmed(entry.value)) in BLANK or mark_of(name) != name:
        entry.refuse("is empty or reserved; give the rule set another, such as platform")
        return
    with entry.checking():
        check_name("name", name)


def _rule(entry: FileEntry) -> RuleEntry | None:
    """Its restriction is checked first, so that a problem there gets that line."""
    if "restrict" in entry.value and not entry.build(RestrictEntry, entry.value["restrict"], "restrict"):
        return None
    return entry.build(RuleEntry, entry.value)


def _assets(entries: list[FileEntry]) -> tuple[dict[FileEntry, AssetRule], dict[str, ServiceEntry]]:
    """The entries that name an asset, and by name those that name a service."""
    assets, services = {}, {}
    firsts: dict[tuple[str, str], FileEntry] = {}
    for entry in entries:
        kind, colon, fqn = entry.key.partition(":")
        if kind not in KINDS or not colon:
            if colon and (hint := typo_hint(kind, KINDS)):
                entry.refuse(f'starts with an unknown kind "{kind}"{hint}; correct it')
            kind, fqn = "", entry.key
        parts = names.split(fqn)
        is_service = len(parts) == 1
        if (first := firsts.setdefault(("" if is_service else kind, ".".join(parts)), entry)) is not entry:
            entry.refuse(f"is given twice, here and at {first.place}; remove one")
        elif not any(it not in ("", [], {}) for key, it in entry.value.items() if key != "overwrite"):
            entry.refuse("gives nothing; give it a value such as description, or remove it")
        elif is_service and (service := entry.build(ServiceEntry, entry.value)):
            services[parts[0]] = service
        elif not is_service and (asset := entry.build(AssetRule, entry.value)):
            assets[entry] = asset
    return assets, services


def _edges(entries: list[FileEntry]) -> Iterator[Edge]:
    for entry in entries:
        from airflow_provider_omgov.jobs.lineage.declared import edge_of  # slow, and many sets have no edge

        with entry.checking():
            yield edge_of(entry.value)
