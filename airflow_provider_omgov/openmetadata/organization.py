"""Teams, domains, data products, classifications, tags and services: the entities that hold no state of ours."""

import json
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist, storable
from airflow_provider_omgov.openmetadata.entities import Asset, own
from airflow_provider_omgov.openmetadata.errors import ForbiddenError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE, KINDS
from airflow_provider_omgov.openmetadata.patch import Operation, add, expect, patch_carefully, remove
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.wire import Ref

# For each kind: its route, and the fields to ask for.
ROUTES = {
    "team": ("/teams", "owners,parents,users,policies"),
    "domain": ("/domains", "owners,experts"),
    "dataProduct": ("/dataProducts", "owners,experts,domains"),
    "classification": ("/classifications", ""),
    "tag": ("/tags", ""),
    **{kind: (KINDS[kind].route, "owners") for kind in ASSETS_OF_SERVICE},
}


class Unit(Asset):
    """A team, domain, data product, classification, tag or service. A service's connection is dropped on reading."""

    provider: str | None = None
    domain_type: str | None = None
    team_type: str | None = None
    mutually_exclusive: bool = False
    parents: list[Ref] = []
    users: list[Ref] = []
    experts: list[Ref] = []
    policies: list[Ref] = []

    @classmethod
    def from_reply(cls, kind: str, reply: dict[str, Any]) -> "Unit":
        given = {key: value for key, value in reply.items() if value is not None and key != "extension"}
        return cls.model_validate(given | {"kind": kind})

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.fqn

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type=self.kind, name=self.name, fully_qualified_name=self.fqn)


class Units:
    def __init__(self, http: Http, people: People) -> None:
        self._http, self._people = http, people

    def all(self, kind: str, needed: Collection[str] | None = None) -> dict[str, Unit]:
        """Those of one kind by FQN, soft-deleted ones too. If only some are `needed`, others may be missing."""
        if kind == "team" and needed is not None:  # a listing would bring every member of every team
            teams = all_of(list(needed), partial(self.find, kind), "Reading teams")
            return {fqn: team for fqn, team in zip(needed, teams, strict=True) if team}
        units = (Unit.from_reply(kind, it) for it in self._http.pages(ROUTES[kind][0], **_query(kind)))
        return {it.fqn: it for it in units}

    def find(self, kind: str, fqn: str) -> Unit | None:
        reply = self._http.find(f"{ROUTES[kind][0]}/name/{segment(fqn)}", **_query(kind))
        return Unit.from_reply(kind, reply) if reply else None

    def creator(self, unit: Unit) -> str:
        """The name of the user who wrote its first version."""
        versions = self._http.get(f"{ROUTES[unit.kind][0]}/{unit.id}/versions")["versions"]
        return min(map(json.loads, versions), key=lambda it: it["version"])["updatedBy"]

    def create(self, unit: Unit) -> Unit | None:
        """Create it, and return it as it is stored. None if its name is taken."""
        reply = self._http.create(ROUTES[unit.kind][0], _request(unit))
        self._written(unit)
        return Unit.from_reply(unit.kind, reply) if reply else None

    def update(self, unit: Unit, edited: Callable[[Unit], Unit]) -> None:
        """Write the difference to `edited(unit)`, which is asked again if somebody else has written meanwhile."""
        route = ROUTES[unit.kind][0]

        def read() -> Unit:
            return Unit.from_reply(unit.kind, self._http.get(f"{route}/{unit.id}", **_query(unit.kind)))

        def plan(current: Unit) -> list[Operation]:
            versions[:] = current, edited(current)
            operations = [it for it in difference(*versions) if it["path"] != "/displayName"]
            return operations and [*_keep_inherited(current, "owners", "experts"), *operations]

        versions: list[Unit] = []
        patch_carefully(self._http, route, unit, plan, read)
        self._written(unit)
        if (old := versions[0].display_name) != (new := versions[1].display_name):
            self._set_display_name(versions[1], old, new)

    def _set_display_name(self, unit: Unit, old: str | None, new: str | None) -> None:
        """By itself, so that a policy against changing display names, such as the stock bot's, has its say."""
        path = f"{ROUTES[unit.kind][0]}/{unit.id}"
        change = [add("/displayName", new) if new else remove("/displayName"), *_keep_inherited(unit, "owners")]
        try:
            self._http.patch(path, [expect("/displayName", old), *change] if old else change)
        except ForbiddenError:
            raise ForbiddenError(
                "this token may not change a display name, as the stock bot may not; declare the one that it has, "
                "or use a token whose role allows EditDisplayName"
            ) from None

    def delete(self, unit: Unit) -> None:
        """Delete it for good, so that its name is free again."""
        path = f"{ROUTES[unit.kind][0]}/{unit.id}"
        self._http.delete(path, repeatable=False, hardDelete="true", recursive="false")
        self._written(unit)

    def _written(self, unit: Unit) -> None:
        if unit.kind == "team":
            self._people.refresh_team(unit.name)


def difference(before: Unit, after: Unit) -> Iterator[Operation]:
    """The patch between two versions. It names single fields, so it cannot reach a service's connection."""
    if gist(before.description) != gist(after.description):
        yield add("/description", storable(after.description or ""))
    if before.display_name != after.display_name:
        yield add("/displayName", after.display_name) if after.display_name else remove("/displayName")
    if before.domain_type != after.domain_type:
        yield add("/domainType", after.domain_type)
    for field in ("owners", "parents"):
        if {it.id for it in own(getattr(before, field))} != {it.id for it in own(getattr(after, field))}:
            yield add(f"/{field}", [it.bare() for it in own(getattr(after, field))])
    # One at a time: a user who joins a team gives it no new version.
    old, new = ({it.id for it in unit.users} for unit in (before, after))
    for index, user in reversed(list(enumerate(before.users))):
        if user.id not in new:
            yield from (expect(f"/users/{index}/id", user.id), remove(f"/users/{index}"))
    yield from (add("/users/-", it.bare()) for it in after.users if it.id not in old)


def _keep_inherited(unit: Unit, *fields: str) -> list[Operation]:
    """Any patch of a sub-domain makes what it inherits its own, unless the patch empties that field."""
    return [add(f"/{field}", []) for field in fields if any(it.inherited for it in getattr(unit, field))]


def _query(kind: str) -> dict[str, Any]:
    return {"fields": ROUTES[kind][1] or None, "include": "all"}


def _request(unit: Unit) -> dict[str, Any]:
    path = names.split(unit.fqn)
    given = {
        "displayName": unit.display_name,
        "owners": [it.bare() for it in unit.owners],
        "domains": [it.fully_qualified_name for it in unit.domains],
        "domainType": unit.domain_type,
        "teamType": unit.team_type,
        "mutuallyExclusive": unit.mutually_exclusive,
        "parents": [it.id for it in unit.parents],
        "users": [it.id for it in unit.users],
        "classification": unit.kind == "tag" and names.join(path[0]),
        "parent": len(path) > (2 if unit.kind == "tag" else 1) and names.parent(unit.fqn),
    }
    # By default anybody may join a team, and so see what is hidden from everybody else.
    closed = {"isJoinable": False} if unit.kind == "team" else {}
    request = {"name": unit.name, "description": storable(unit.description or ""), **closed}
    return request | {field: value for field, value in given.items() if value}
