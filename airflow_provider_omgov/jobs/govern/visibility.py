"""Says what is hidden from whom, and by which rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.engine.restrictions import Restriction
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.jobs.govern.restrict.coverage import Services
from airflow_provider_omgov.jobs.govern.restrict.excepted_teams import teams_above
from airflow_provider_omgov.openmetadata import conditions, names
from airflow_provider_omgov.openmetadata.access import Policy, Rule
from airflow_provider_omgov.openmetadata.conditions import Verdict
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.people import Party
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.names import ROOT_TEAM
from airflow_provider_omgov.spec.selector import Selector

_ABOUT_THE_USER = ("inAnyTeam", "hasAnyRole")
_JUDGED = (*_ABOUT_THE_USER, "matchAnyTag", "matchAllTags", conditions.BY_SERVICE)


@dataclass(frozen=True)
class MarkSelectors:
    """A task's or rule set's part in a restriction."""

    mark: str
    selectors: tuple[str, ...]


@dataclass(frozen=True)
class Hiding:
    """A deny rule, and what it hides."""

    policy: str
    rule: str
    condition: str
    tags: tuple[str, ...]
    hidden_from: str
    claims: tuple[MarkSelectors, ...]
    """Empty for a rule that a person wrote."""
    assets: tuple[str, ...]
    exposed: tuple[str, ...]
    """The assets that it selects, but that lack its tag and are in no service that it names, and so are visible."""
    confirmed: bool | None
    """Whether the server hides one of the assets from one of the users. None if it was not asked."""


@dataclass(frozen=True)
class Unjudged:
    """A deny rule that may hide more."""

    policy: str
    rule: str
    condition: str
    why: str


@dataclass(frozen=True)
class Visibility:
    subject: str
    hidden: tuple[Hiding, ...]
    unjudged: tuple[Unjudged, ...]
    notes: tuple[str, ...]


def explain_access(
    server: Server,
    *,
    user: str | None = None,
    team: str | None = None,
    asset: str | None = None,
    admin: Server | None = None,
) -> Visibility:
    """What is hidden from a user or from a team's members, or from whom an asset is hidden. Nothing is written.

    `asset` is an FQN, which may start with `kind:`. With a user or a team, it narrows the answer to that asset.
    """
    if (user and team) or not (user or team or asset):
        raise ConfigurationError("Name a user, a team or an asset; a user and a team cannot go together.")
    party = server.people.named(user, "user") if user else server.people.named(team, "team") if team else None
    checked = Admin(server, (lambda: admin) if admin else None)
    if checked.problem:
        raise checked.problem
    return _Inquiry(server, checked.server, party, asset).answer()


class _AssetFacts(NamedTuple):
    """All that a condition which can be judged asks of an asset."""

    service: str
    tags: frozenset[str]

    @classmethod
    def of(cls, asset: StoredAsset) -> "_AssetFacts":
        return cls(asset.place[0], asset.tag_names)


class _Inquiry:
    def __init__(self, server: Server, admin: Server | None, party: Party | None, asset: str | None) -> None:
        self._server, self._admin, self._party = server, admin, party
        self._asset = _find(server, asset) if asset else None
        self._everyone = server.people.everyone()
        self._teams_by_id: dict[str, list[Party]] = {}

    def answer(self) -> Visibility:
        policies = self._server.access.policies()
        denials = [(policy, rule) for policy in policies for rule in policy.rules if rule.denies_viewing]
        found = [it for policy, rule in denials for it in self._judge(policy, rule)]
        subject = [f"{self._party.kind} {self._party.name}"] if self._party else []
        subject += [f"{self._asset.kind} {self._asset.fqn}"] if self._asset else []
        return Visibility(
            " and ".join(subject),
            tuple(it for it in found if isinstance(it, Hiding)),
            tuple(it for it in found if isinstance(it, Unjudged)),
            tuple(self._notes()),
        )

    @cached_property
    def _services(self) -> Services:
        return Services(self._server, self._asset.place[:1] if self._asset else ["*"])

    def _judge(self, policy: Policy, rule: Rule) -> Iterator[Hiding | Unjudged]:
        holders, condition, party = policy.holders(self._everyone), rule.condition or "", self._party
        # A team's own policies also bind whoever opens an asset that the team owns.
        if policy.teams and not (party and party.is_admin):
            teams = listed(it.name or "" for it in policy.teams)
            why = f"it may also bind anybody on the assets that {teams} owns, as the team has it without a role"
            yield Unjudged(policy.name, rule.name, condition, why)
        if not holders or (party and not self._has(party, holders)):
            return
        kinds = [self._asset.kind] if self._asset else KINDS
        if not any(map(rule.covers, kinds)) or self._verdict(rule, party, None) is False:
            return
        assets = [it for it in ([self._asset] if self._asset else self._services.assets) if rule.covers(it.kind)]
        verdicts = {facts: self._verdict(rule, party, facts) for facts in set(map(_AssetFacts.of, assets))}
        if None in verdicts.values():
            yield Unjudged(policy.name, rule.name, condition, _why_unjudged(condition))
        hidden = [it for it in assets if verdicts[_AssetFacts.of(it)]]
        claims, exposed = self._claims(policy, rule, assets)
        if hidden or exposed or (claims and not self._asset):
            yield Hiding(
                policy.name,
                rule.name,
                condition,
                tuple(conditions.tags_in(condition)),
                _audience(holders, condition),
                claims,
                tuple(sorted(it.fqn for it in hidden)),
                exposed,
                self._confirm(rule, holders, hidden[0]) if hidden else None,
            )

    def _claims(
        self, policy: Policy, rule: Rule, assets: Sequence[StoredAsset]
    ) -> tuple[tuple[MarkSelectors, ...], tuple[str, ...]]:
        """The claims on a rule of ours, and the assets that they select but that it does not reach."""
        if not (state := policy.restriction_in(rule)):
            return (), ()
        selectors = {mark: [Selector(**it) for it in claim.selectors] for mark, claim in sorted(state.claims.items())}
        kept = [Restriction.of(self._server, mark, it, state.tag) for mark, its in selectors.items() for it in its]
        contents = self._services.contents if any(it.select.exclude for it in kept) else ()
        named = conditions.services_in(rule.condition)
        bare = (it for it in assets if state.tag not in it.tag_names and it.place[0] not in named)
        exposed = sorted(asset.fqn for asset in bare if any(it.covers(asset, contents) for it in kept))
        return tuple(MarkSelectors(mark, tuple(map(str, its))) for mark, its in selectors.items()), tuple(exposed)

    def _verdict(self, rule: Rule, party: Party | None, asset: _AssetFacts | None) -> Verdict:
        """Whether the rule applies. Without a party, to somebody in none of the teams and roles that it names."""

        def answer(function: str, arguments: Sequence[str]) -> Verdict:
            if function == conditions.BY_SERVICE:
                return asset.service in arguments if asset else None
            if function not in _ABOUT_THE_USER:
                return conditions.matches_tags(function, arguments, asset.tags) if asset else None
            if party is None:
                return False
            teams = self._teams(party)
            roles = (role.name for it in (party, *teams) for role in it.roles)
            return not {*arguments}.isdisjoint([it.name for it in teams] if function == "inAnyTeam" else roles)

        if not rule.condition:
            return True
        verdict = conditions.evaluate(rule.condition, answer)
        if party or verdict is not False:
            return verdict
        # It spares that somebody, but it may bind those whom it does name.
        return conditions.evaluate(rule.condition, lambda it, its: None if it in _ABOUT_THE_USER else answer(it, its))

    def _teams(self, party: Party) -> list[Party]:
        if party.id not in self._teams_by_id:
            self._teams_by_id[party.id] = list(teams_above(self._server.people, party).values())
        return self._teams_by_id[party.id]

    def _has(self, party: Party, holders: Sequence[Party]) -> bool:
        """Whether a policy with these holders binds the user, or every member of the team."""
        sources = {it.id for it in (party, *(() if party.is_bot else self._teams(party)))}
        return not party.is_admin and any(it.id in sources for it in holders)

    def _confirm(self, rule: Rule, holders: Sequence[Party], asset: StoredAsset) -> bool | None:
        if not self._admin:
            return None
        users = self._server.people.users_in([self._party]) if self._party else self._everyone
        bound = (it for it in users if it.kind == "user" and self._has(it, holders))
        user = next((it for it in bound if self._verdict(rule, it, _AssetFacts.of(asset))), None)
        return self._admin.access.hides_from(user.name, asset) if user else None

    def _notes(self) -> Iterator[str]:
        party = self._party
        if party and party.is_admin:
            yield f"{party.name} is an admin, and no policy binds admins."
        elif party and party.is_bot:
            yield f"{party.name} is a bot: it gets no role from a team, and search shows it everything."
        elif party and party.kind == "team":
            yield "This is for somebody who is in no other team. Another team or a role can change what they see."
        else:
            yield "Admins, and an asset's reviewers, bypass every rule."
        if not self._admin:
            yield "The server was not asked to confirm this, or whether search obeys policies; only an admin may ask."
        elif not self._admin.access.search_obeys_policies():
            yield "Search access control is off, so search shows hidden assets to everybody."


def _find(server: Server, name: str) -> StoredAsset:
    prefix, _, rest = name.partition(":")
    kinds, fqn = ([prefix], rest) if prefix in KINDS else ([it for it in KINDS if it != "glossaryTerm"], name)
    found = [it for kind in kinds if (it := server.assets.find_stored(kind, fqn))]
    if len(found) == 1:
        return found[0]
    if found:
        raise ConfigurationError(
            f'Several assets are named "{fqn}"; write {found[0].kind}:{fqn} or {found[1].kind}:{fqn}.'
        )
    known = server.assets.service_names()
    if (service := names.split(fqn)[0]) in known:
        known = [it.fqn for it in Services(server, [service]).assets]
    raise ConfigurationError(f'OpenMetadata has no asset "{fqn}"{did_you_mean(fqn, known)}.')


def _audience(holders: Sequence[Party], condition: str) -> str:
    """In words, whom a rule binds."""
    is_everybody = any((it.kind, it.name) == ("team", ROOT_TEAM) for it in holders)
    whom = "everybody" if is_everybody else listed(sorted(f"{it.kind} {it.name}" for it in holders), 20)
    calls = [it for it in conditions.calls_in(condition) if it[0] in _ABOUT_THE_USER]
    lists = [teams for function, teams in calls if function == "inAnyTeam"]
    if len(lists) == len(calls) and (clause := conditions.outside_any(lists)) and condition.endswith(f" && {clause}"):
        return f"{whom} but " + " who are also in ".join(f"team {' or '.join(it)}" for it in lists)
    return f"{whom}, if they meet the condition" if calls else whom


def _why_unjudged(condition: str) -> str:
    functions = {function for function, _ in conditions.calls_in(condition)}
    if unknown := sorted(it for it in functions.difference(_JUDGED) if it.isidentifier()):
        return f"it depends on {' and '.join(f'{it}()' for it in unknown)}, which only the server can work out"
    if conditions.evaluate(condition, lambda *_: True) is None:
        return "its condition is more than calls joined by and, or and not"
    return "it depends on the user's teams or roles; ask about a user or a team"
