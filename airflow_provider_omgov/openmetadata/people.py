"""Users and teams."""

import threading
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import ConfigDict

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean, folded
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import Operation, add, expect, patch_carefully, remove
from airflow_provider_omgov.openmetadata.wire import Entity, Ref

PartyKind = Literal["user", "team"]
# For each kind: the field of its roles, then of the teams that it is directly in.
_FIELDS: dict[PartyKind, tuple[str, str]] = {"user": ("roles", "teams"), "team": ("defaultRoles", "parents")}
_MASKED_EMAIL = "********@masked.com"  # every user's, to a person who is no admin


class Party(Entity):
    """A user or a team."""

    model_config = ConfigDict(extra="ignore")

    kind: PartyKind
    email: str | None = None
    is_admin: bool = False
    is_bot: bool = False
    is_joinable: bool = False
    team_type: str | None = None
    roles: list[Ref] = []
    teams: list[Ref] = []

    @classmethod
    def from_reply(cls, kind: PartyKind, reply: dict[str, Any]) -> "Party":
        roles, teams = (reply.get(field) or [] for field in _FIELDS[kind])
        email = None if reply.get("email") == _MASKED_EMAIL else reply.get("email")
        return cls.model_validate({**reply, "kind": kind, "email": email, "roles": roles, "teams": teams})

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type=self.kind, name=self.name)

    @property
    def may_own(self) -> bool:
        return self.team_type in (None, "Group")

    def holds(self, role: str) -> bool:
        return any(held.name == role for held in self.roles)


class People:
    """Finds users and teams. It lists each kind once, which costs less than a look-up for each table's owner."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._directories: dict[PartyKind, dict[str, Party]] = {}
        self._reading = threading.Lock()

    def me(self) -> Party:
        return Party.from_reply("user", self._http.get("/users/loggedInUser"))

    def find(self, kind: PartyKind, name: str) -> Party | None:
        """Find a user or team by name or e-mail address, in any case."""
        return self._directory(kind).get(folded(name.strip()))

    def named(self, name: str, *kinds: PartyKind) -> Party:
        """Return the user or team of that name, of the first kind that has one, or fail with a hint."""
        if party := next(filter(None, (self.find(kind, name) for kind in kinds)), None):
            return party
        hint = did_you_mean(name, (it.name for kind in kinds for it in self._directory(kind).values()))
        raise ConfigurationError(
            f'OpenMetadata has no {" or ".join(kinds)} "{name}"{hint}; '
            "correct the name, or create it. Nothing was written."
        )

    def owner(self, name: str) -> Ref | None:
        """Return the user of that name, or else the team if it may own assets. None if there is neither."""
        party = self.find("user", name) or self.find("team", name)
        return party.ref if party and party.may_own else None

    def named_owner(self, name: str) -> Ref:
        """Return the owner that a DAG names, or fail. `user:` or `team:` in front says which is meant."""
        prefix, _, rest = name.partition(":")
        kinds: list[PartyKind] = [kind for kind in _FIELDS if kind == prefix] or list(_FIELDS)
        party = self.named(rest if len(kinds) == 1 else name, *kinds)
        if not party.may_own:
            raise ConfigurationError(
                f'The team "{party.name}" is of type {party.team_type}, and only a Group may own assets; '
                "name a Group below it."
            )
        return party.ref

    def named_owners(self, declared: Iterable[str]) -> list[Ref]:
        owners = [self.named_owner(name) for name in declared]
        if len(owners) > 1 and any(owner.type == "team" for owner in owners):
            raise ConfigurationError(
                "A team cannot share an asset with other owners; name one team, or only users. Nothing was written."
            )
        return owners

    def everyone(self) -> list[Party]:
        return list({party.id: party for kind in _FIELDS for party in self._directory(kind).values()}.values())

    def users_in(self, parties: Iterable[Party]) -> list[Party]:
        """The users among these, and the members of the teams and of their sub-teams."""
        reached = {party.id for party in parties}
        everyone = self.everyone()
        while more := {p.id for p in everyone if reached.intersection(t.id for t in p.teams)} - reached:
            reached |= more
        return [party for party in everyone if party.id in reached and party.kind == "user"]

    def read(self, party: Party) -> Party:
        """The user or team as it is now. It is found by name, as a team that was only planned has a made-up id."""
        path = f"/{party.kind}s/name/{segment(names.join(party.name))}"
        reply = self._http.get(path, fields=",".join(_FIELDS[party.kind]))
        return Party.from_reply(party.kind, reply)

    def set_role(self, party: Party, role: Ref, *, held: bool) -> None:
        path = "/" + _FIELDS[party.kind][0]

        def plan(current: Party) -> list[Operation]:
            ids = [known.id for known in current.roles]
            if held == (role.id in ids):
                return []
            if held:
                return [add(f"{path}/{len(ids)}", role.bare())]
            at = f"{path}/{ids.index(role.id)}"
            return [expect(f"{at}/id", role.id), remove(at)]

        patch_carefully(self._http, f"/{party.kind}s", self.read(party), plan, lambda: self.read(party))

    def refresh_team(self, name: str) -> None:
        """Read one team again after it was written. Listing them all again is slow on a real server."""
        reply = self._http.find(f"/teams/name/{segment(names.join(name))}", fields=",".join(_FIELDS["team"]))
        with self._reading:
            if "team" in self._directories:
                others = {key: it for key, it in self._directories["team"].items() if it.name != name}
                team = Party.from_reply("team", reply) if reply else None
                keys = filter(None, (team.email, team.name)) if team else ()
                self._directories["team"] = others | {folded(key): team for key in keys if team}

    def _directory(self, kind: PartyKind) -> dict[str, Party]:
        with self._reading:
            if kind not in self._directories:
                replies = self._http.pages(f"/{kind}s", fields=",".join(_FIELDS[kind]))
                parties = [Party.from_reply(kind, reply) for reply in replies]
                by_email = {folded(party.email): party for party in parties if party.email}
                self._directories[kind] = by_email | {folded(party.name): party for party in parties}
            return self._directories[kind]
