"""Checks that the restriction holds: in search, and for each blocked user."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.jobs.govern.restrict.excepted_teams import teams_above
from airflow_provider_omgov.jobs.govern.restrict.run import AccessRun
from airflow_provider_omgov.openmetadata.people import Party
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import RestrictSpec

MAX_USERS_ASKED = 20
OUTSIDERS_ASKED = 2
_WHERE = "Settings > Preferences > Search"


def search_once(run: AccessRun, spec: RestrictSpec) -> Iterator[Step | Change]:
    """The check of the search setting, unless an earlier restriction of the run has made the same one."""
    arguments = spec.admin_conn_id, spec.enable_search_access_control, spec.search_access_control_is_on
    if arguments not in run.search_checks:
        run.search_checks.add(arguments)
        yield _search(run.admin(spec.admin_conn_id), spec)


def _search(admin: Admin, spec: RestrictSpec) -> Step | Change:
    """Check or turn on the setting without which search ignores policies. Only an admin may read it."""
    setting = partial(Change, "search access control", kind="setting")
    if admin.problem:  # which fails the task
        return setting("skipped", "not checked, as the admin's connection does not work")
    if spec.enable_search_access_control:
        access = admin.required("Only an admin may turn on search access control").access
        if not access.search_obeys_policies():
            return Step([setting("updated", "turned on")], access.make_search_obey_policies)
        return setting("unchanged")
    if admin.server:
        if admin.server.access.search_obeys_policies():
            return setting("unchanged")
        reason = (
            "it is off, so search shows restricted assets to everybody; "
            f"turn it on under {_WHERE}, or set enable_search_access_control=True"
        )
        return setting("failed", reason, permanent=True)
    if spec.search_access_control_is_on:
        return setting("skipped", "stated to be on; only an admin may check that")
    reason = (
        "not known to be on, so search may show restricted assets to everybody; set admin_conn_id to have it checked, "
        f"or turn it on under {_WHERE} and set search_access_control_is_on=True"
    )
    failure = setting("failed", reason, permanent=True)
    return Step([setting("skipped", f"a real run will fail: it is {reason}")], lambda: [failure])


@dataclass(frozen=True)
class Audience:
    """The users whom a restriction is to block."""

    server: Server
    admin: Admin
    holders: Sequence[Party]
    exceptions: Sequence[Sequence[str]]

    def refuse_lockout(self) -> None:
        """Refuse to block the task's own user, who could then neither keep the restriction nor lift it."""
        me = self.admin.own_user
        user = self.server.people.find("user", me.name)
        if user and self._is_meant(user) and not _why_unbound(user, self.holders):
            raise ConfigurationError(
                f"The restriction would block {me.name}, as whom this task runs; let them through, or put a bot's "
                f"token in {self.server.http.endpoint.connection}. Nothing was written."
            )

    def checks(self, examples: Sequence[StoredAsset], *, is_in_force: bool) -> Iterator[Step | Change]:
        """Check that the policy binds each blocked user, and ask the server whether they are denied the examples.

        If nothing is to be written, it is asked now, so that the plan has no steps.
        """
        if self.exceptions:  # admins and bots are expected to pass, and one role binds all the others
            people = (
                it for it in self.server.people.everyone() if it.kind == "user" and not (it.is_admin or it.is_bot)
            )
            bound = list(islice(filter(self._is_meant, people), OUTSIDERS_ASKED))
        else:
            users = {it.name: (it, _why_unbound(it, self.holders)) for it in self.server.people.users_in(self.holders)}
            bound = [user for user, reason in users.values() if not reason]
            for user, reason in users.values():
                if reason and not (user.is_bot and user.id == self.admin.own_user.id):
                    yield Change(user.name, "failed", reason, "user", permanent=True)

        unasked, why = bound, "only an admin may ask" if examples else "no asset is selected yet"
        if self.admin.server and examples and bound:
            unasked, why = bound[MAX_USERS_ASKED:], f"only {MAX_USERS_ASKED} users are checked"
            ask = partial(_ask_about, self.admin.server, bound[:MAX_USERS_ASKED], examples, not self.exceptions)
            if is_in_force and not any(it.is_planned for it in examples):
                yield from ask()
            else:
                yield Step([Change("permissions", "unchanged", kind="check")], ask, counted=False)
        if unasked:
            whom = "outsiders" if self.exceptions else f"{len(unasked)} of {len(bound)} users"
            yield Change("permissions", "skipped", f"not checked for {whom}: {why}", "check")

    def _is_meant(self, user: Party) -> bool:
        above = teams_above(self.server.people, user).keys()
        holds = user in self.holders or any(it.kind == "team" and it.name in above for it in self.holders)
        return holds and (not self.exceptions or any(map(above.isdisjoint, self.exceptions)))


def _why_unbound(user: Party, blocked: Sequence[Party]) -> str | None:
    if user.is_admin:
        return "is an admin, and no policy binds admins; take that right away, or leave them out"
    if user.is_bot and user not in blocked:
        return "is a bot, and bots get no role from their team; name it in users, or take it out of the team"
    return None


def _ask_about(admin: Server, users: Sequence[Party], examples: Sequence[StoredAsset], graph_too: bool) -> list[Change]:
    """The server's answer about the graph passes over conditions, so it says nothing of a rule with exceptions."""
    answers = all_of(users, lambda user: list(_ask(admin, user, examples, graph_too)), "Checking permissions")
    return [failure for failures in answers for failure in failures]


def _ask(admin: Server, user: Party, examples: Sequence[StoredAsset], graph_too: bool) -> Iterator[Change]:
    allowed = [f"view or edit {asset.fqn}" for asset in examples if not admin.access.is_denied(user.name, asset)]
    if admin.access.may_tag_in_bulk(user.name, examples[0].kind):
        allowed.append("remove the tag from its own page")
    if graph_too and admin.access.may_query_graph(user.name):
        allowed.append("run SPARQL queries, which no policy filters")
    if allowed:
        cause = f"OpenMetadata says that they may still {', and '.join(allowed)}"
        yield Change(user.name, "failed", f"{cause}; see which rules bind them with `omgov access --user`", "user")
