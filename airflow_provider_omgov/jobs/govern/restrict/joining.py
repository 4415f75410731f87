"""Keeps excepted teams closed. At their first login, a new user may pick any public team."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.jobs.govern.restrict.excepted_teams import existing_teams, is_within
from airflow_provider_omgov.jobs.govern.restrict.holders import other_claims
from airflow_provider_omgov.openmetadata.people import Party
from airflow_provider_omgov.openmetadata.server import Server


class ClosedTeams:
    """Closes and reopens teams for a claimant's rules, whose keys are in `own`."""

    def __init__(self, server: Server, claimant: str, own: Collection[tuple[str, str]]) -> None:
        self._server, self._claimant, self._own = server, claimant, own

    def to_claim(self, excepted: Sequence[str], claimed: Iterable[str]) -> list[str]:
        """The teams at or below these that are public, or were until a restriction closed them.

        `claimed` are those in the claimant's own rule, which may be newer than the run's listing of the policies.
        """
        people, rules = self._server.people, self._server.access.stored_rules()  # an earlier job may plan to reopen one
        closed = {name for rule in rules for claim in rule.state.claims.values() for name in claim.closed_teams}
        closed.update(claimed)
        teams = (it for it in people.everyone() if it.is_joinable or (it.kind == "team" and it.name in closed))
        return sorted(it.name for it in teams if is_within(people, it, excepted))

    def close(self, names: Iterable[str]) -> Iterator[Step]:
        for team in existing_teams(self._server.people, names):
            if team.is_joinable:
                change = Change(team.name, "updated", "no longer public, so nobody can join it by themselves", "team")
                yield Step([change], partial(self._server.access.set_joinable, team, False))

    def reopen(self, names: Collection[str], needs: Sequence[Step]) -> Iterator[Step]:
        """Make these teams public again, unless another claim keeps them closed."""
        for team in existing_teams(self._server.people, sorted({*names} - self._closed_for_others()) if names else ()):
            if not team.is_joinable:
                change = Change(team.name, "updated", "public again", "team")
                yield Step([change], partial(self._reopen, team), needs=needs)

    def _reopen(self, team: Party) -> Iterator[Change]:
        if team.name in self._closed_for_others():
            yield Change(team.name, "skipped", "stays closed for another restriction", "team")
        else:
            self._server.access.set_joinable(team, True)

    def _closed_for_others(self) -> set[str]:
        claims = other_claims(self._server.access.restricting_rules(), self._claimant, self._own)
        return {name for _, claim in claims for name in claim.closed_teams}
