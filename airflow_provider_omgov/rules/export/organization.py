"""The service's own values, and the teams, domains, data products and classifications that an export names."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from airflow_provider_omgov.engine.restrictions import RESTRICTION
from airflow_provider_omgov.jobs.govern.organization.fields import field_of
from airflow_provider_omgov.jobs.govern.organization.record import notes_in, records
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import own
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.rules.export.tally import Tally, filled

_SECTIONS = {"team": "teams", "domain": "domains", "dataProduct": "data_products", "classification": "classifications"}
_ROOT_TEAM = "Organization"


class OrganizationReader:
    """One that a task or a rule set made is declared too, but without the values which that claims."""

    def __init__(self, server: Server, tally: Tally) -> None:
        self._server, self._tally, self._units = server, tally, cache(server.units.all)
        self._notes = [notes_in(it) for it in records(server)]

    def service(self, services: Sequence[StoredAsset]) -> dict[str, Any]:
        """The entry of a service. Those of several kinds may share a name, and then an entry."""
        entries = []
        for service in services:
            entries.append(self._values(self._units(service.kind)[service.fqn]))
            for label in (it for it in service.load().own_labels if not (it.reason or "").endswith(RESTRICTION)):
                self._tally.omit(service.fqn, f"tag {label.tag}", "a file gives a service no tags")
            for domain in self._server.insights.domains_of(service):
                self._tally.omit(service.fqn, f"domain {domain}", "a file gives a service no domain")
        if any(it != entries[0] for it in entries):
            self._tally.omit(services[0].fqn, "its own values", "services of several kinds have this name")
            return {}
        self._tally.counts["services"] += bool(entries[0])
        return entries[0]

    def sections(self) -> dict[str, dict[str, Any]]:
        """All that is needed so far, and all that this needs in turn."""
        entries: dict[tuple[str, str], dict[str, Any] | None] = {}
        while waiting := {it for it in self._tally.needed if it[0] != "glossaryTerm"} - entries.keys():
            entries |= {(kind, fqn): self._entry(self._units(kind).get(fqn)) for kind, fqn in waiting}
        sections: dict[str, dict[str, Any]] = {it: {} for it in _SECTIONS.values()}
        for (kind, fqn), entry in sorted(entries.items()):  # a classification comes before its tags
            name, *path = names.split(fqn)
            if entry is not None and kind == "tag":
                tags = sections["classifications"].setdefault(name, {}).setdefault("tags", {})
                tags[names.join(*path)] = entry.get("description", "")
            elif entry is not None:
                sections[_SECTIONS[kind]][fqn if kind == "domain" else name] = entry
        self._tally.counts.update({f"{key.replace('_', ' ')} declared": len(it) for key, it in sections.items() if it})
        return sections

    def _entry(self, unit: Unit | None) -> dict[str, Any] | None:
        """None for one that every server has."""
        if unit is None or unit.provider == "system":
            return None
        need, entry, parent = self._tally.need, self._values(unit), names.parent(unit.fqn)
        match unit.kind:
            case "team":
                return entry | self._team(unit)
            case "domain":
                if parent:
                    need("domain", parent)
                return entry | filled(type=unit.domain_type != "Aggregate" and unit.domain_type)
            case "dataProduct":
                first, *others = sorted(it.fully_qualified_name or "" for it in unit.domains) or [""]
                for other in others:
                    self._tally.omit(unit.fqn, f"domain {other}", "a file gives a data product one domain")
                return {"domain": need("domain", first)} | entry if first else None
            case "tag":
                need("tag" if names.parent(parent) else "classification", parent)
                for what in filled(display_name=entry.get("display_name"), exclusive=unit.mutually_exclusive):
                    self._tally.omit(unit.fqn, what.replace("_", " "))
                return entry
        return entry | filled(exclusive=unit.mutually_exclusive)

    def _team(self, team: Unit) -> dict[str, Any]:
        parents = sorted(it.name or "" for it in team.parents if it.name != _ROOT_TEAM)
        if team.users:
            self._tally.omit(team.fqn, "members of the team", "accounts belong to their server")
        if len(team.parents) > 1:
            self._tally.omit(team.fqn, "parents of the team", "a file gives a team one parent, and it has several")
        elif parents:
            self._tally.need("team", names.join(parents[0]))
        parent = parents[0] if len(team.parents) == 1 and parents else None
        return filled(type=team.team_type != "Group" and team.team_type, parent=parent)

    def _values(self, unit: Unit) -> dict[str, Any]:
        people, notes = self._server.people, [it[key] for it in self._notes if (key := (unit.kind, unit.fqn)) in it]

        def is_a_persons(name: str) -> bool:
            key = field_of(people, unit, name).stored_key()
            return key is not None and all(name not in it.fields or it.fields[name].value != key for it in notes)

        return filled(
            display_name=is_a_persons("display_name") and (unit.display_name or "").strip(),
            description=is_a_persons("description") and (unit.description or "").strip(),
            owners=is_a_persons("owners") and self._tally.owners(people, unit, own(unit.owners)),
        )
