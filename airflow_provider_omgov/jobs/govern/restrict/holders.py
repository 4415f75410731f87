"""The users and teams to whom tasks have given a restriction's role."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.access import RestrictingRule
from airflow_provider_omgov.openmetadata.errors import ForbiddenError
from airflow_provider_omgov.openmetadata.people import Party, PartyKind
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RestrictionClaim

Holder = tuple[PartyKind, str]


def holders_of(claim: RestrictionClaim) -> set[Holder]:
    return {*(("user", name) for name in claim.users), *(("team", name) for name in claim.teams)}


def add_holder(claim: RestrictionClaim, party: Party) -> None:
    names = claim.users if party.kind == "user" else claim.teams
    names[:] = sorted({*names, party.name})


def other_claims(
    rules: Iterable[RestrictingRule], claimant: str, own: Collection[tuple[str, str]]
) -> Iterator[tuple[RestrictingRule, RestrictionClaim]]:
    """Every claim on these rules, but for the claimant's on those whose keys are in `own`."""
    for rule in rules:
        yield from ((rule, it) for name, it in rule.state.claims.items() if name != claimant or rule.key not in own)


class RoleHolders:
    """Gives and takes one role for a claimant's rules, whose keys are in `own`."""

    def __init__(
        self, server: Server, admin: Admin, role: str, claimant: str, own: Collection[tuple[str, str]]
    ) -> None:
        self._server, self._admin, self._role, self._claimant, self._own = server, admin, role, claimant, own

    def held_for_others(self) -> set[Holder]:
        """Those to whom any other claim has given the role, and goes on giving it."""
        return self._holders_in(self._server.access.restricting_rules())

    def given_by_others(self) -> set[Holder]:
        """The same, with those whom an earlier job of the run plans to take off it. A later job may take them over."""
        return self.held_for_others() | self._holders_in(self._server.access.stored_rules())

    def _holders_in(self, rules: Iterable[RestrictingRule]) -> set[Holder]:
        claims = (claim for _, claim in other_claims(rules, self._claimant, self._own))
        return {holder for claim in claims if claim.role == self._role for holder in holders_of(claim)}

    def still_holding(self, holders: Iterable[Holder]) -> list[Party]:
        parties = (self._server.people.find(kind, name) for kind, name in sorted(holders))
        return [party for party in parties if party and party.holds(self._role)]

    def require_admin_for(self, losing: Sequence[Party], gaining: Sequence[Party] = ()) -> None:
        """Fail while planning, or the policy and the tags would be written and block nobody."""
        if users := [party.name for party in (*gaining, *losing) if party.kind == "user"]:
            self._admin.required(f"Only an admin may change a user's roles ({listed(users)})")
        if gaining and self._only_admins_give:
            self._admin.required(f"Only an admin may give a team a role ({listed(it.name for it in gaining)})")

    @property
    def _only_admins_give(self) -> bool:
        return self._server.http.has(releases.ONLY_ADMINS_GIVE_ROLES)

    def give(self, party: Party) -> Step:
        change = Change(party.name, "updated", f"given role {self._role}", party.kind)
        return Step([change], partial(self._set, party, held=True))

    def take(self, party: Party, needs: Sequence[Step]) -> Step:
        def write() -> Iterator[Change]:
            if (party.kind, party.name) in self.held_for_others():
                yield Change(party.name, "skipped", f"keeps role {self._role} for another task", party.kind)
            else:
                self._set(party, held=False)

        change = Change(party.name, "updated", f"taken off role {self._role}", party.kind)
        return Step([change], write, needs=needs, lifts=f"takes the role {self._role} off {party.name}")

    def _set(self, party: Party, *, held: bool) -> None:
        if (role := self._server.access.role(self._role)) is None:
            raise OmgovError(f"the role {self._role} could not be made; correct that failure, and run again")
        if party.kind == "team" and not (held and self._only_admins_give):
            try:
                return self._server.people.set_role(party, role.ref, held=held)
            except ForbiddenError as error:  # a server's own policies may refuse the bot
                if not self._admin.server:
                    raise ForbiddenError(f"{error} If only admins may give teams a role, set admin_conn_id.") from None
        party = self._server.people.find(party.kind, party.name) or party  # a planned team has its id by now
        return self._admin.required("Only an admin may change roles").people.set_role(party, role.ref, held=held)
