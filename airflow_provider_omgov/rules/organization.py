"""Reads a rule set's teams, domains, data products and classifications."""

from collections.abc import Mapping
from typing import get_args

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.rules.entries import SETTINGS, FileEntry, Sections
from airflow_provider_omgov.spec.jobs.organization import Organization, TeamEntry
from airflow_provider_omgov.spec.names import check_name


def read_organization(sections: Sections) -> Organization:
    """The entries that are right."""
    given = {it.key: it.value for it in sections[SETTINGS] if it.key in Organization.model_fields}
    for section, field in Organization.model_fields.items():
        firsts: dict[str, FileEntry] = {}
        for entry in sections[section]:
            _check_names(section, entry)
            same = {"teams": entry.key.casefold(), "domains": entry.key.replace('"', "")}.get(section, entry.key)
            if (first := firsts.setdefault(same, entry)) is not entry:
                entry.refuse(f"is {first.subject} in another spelling (see {first.place}); remove one")
            elif built := entry.build(get_args(field.annotation)[1], entry.value):
                given.setdefault(section, {})[entry.key] = built
    teams = given.get("teams", {})
    for entry in (it for it in sections["teams"] if it.key in teams):
        _check_parents(entry, teams)
    return Organization.model_construct(**given)


def _check_names(section: str, entry: FileEntry) -> None:
    """The key of a domain or a tag is a path of names."""
    with entry.checking():
        for name in _path(entry.key) if section == "domains" else [entry.key]:
            check_name("name", name)
    for tag in entry.value.get("tags", ()):
        with entry.checking("tags", tag):
            for name in _path(tag):
                check_name("tag", name)


def _path(key: str) -> tuple[str, ...]:
    """The names in a key. One with a stray dot or quote has an empty name."""
    parts = names.split(key)
    return parts if parts and ".".join(parts) == key.replace('"', "") else ("",)


def _check_parents(entry: FileEntry, teams: Mapping[str, TeamEntry]) -> None:
    parent = teams[entry.key].parent
    if parent and parent in teams and teams[parent].type == "Group":
        step = "make that a Department, a Division or a BusinessUnit"
        entry.refuse(f'has the parent "{parent}", a Group, which cannot have sub-teams; {step}', "parent")
    above = set()
    while parent and parent in teams and parent not in above:
        above.add(parent)
        parent = teams[parent].parent
    if entry.key in above:
        entry.refuse("is its own ancestor; correct its parent", "parent")
