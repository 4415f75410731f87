"""Checks that the restriction holds: in search, and for each blocked user."""

from collections.abc import Iterator, Sequence
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.jobs.govern.restrict.admin import Admin
from airflow_provider_omgov.openmetadata.people import Party
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import RestrictSpec

MAX_USERS_ASKED = 20
_WHERE = "Settings > Preferences > Search"


def search(admin: Admin, spec: RestrictSpec) -> Step | Change:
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


def refuse_lockout(server: Server, me: Party, blocked: Sequence[Party]) -> None:
    """Refuse to block the task's own user, who could then neither keep the restriction nor lift it."""
    if any(user.id == me.id and not _why_unbound(user, blocked) for user in server.people.users_in(blocked)):
        raise ConfigurationError(
            f"The restriction would block {me.name}, as whom this task runs; leave them out, or put a bot's token in "
            f"{server.http.endpoint.connection}. Nothing was written."
        )


def holders(
    server: Server, admin: Admin, blocked: Sequence[Party], examples: Sequence[StoredAsset]
) -> Iterator[Step | Change]:
    """Check that the policy binds each blocked user, and ask the server whether they are denied the examples."""
    bound = []
    for user in server.people.users_in(blocked):
        if not (reason := _why_unbound(user, blocked)):
            bound.append(user)
        elif not (user.is_bot and user.id == admin.own_user.id):
            yield Change(user.name, "failed", reason, "user", permanent=True)

    unasked, why = bound, "only an admin may ask" if examples else "no asset is selected yet"
    if admin.server and examples:
        unasked, why = bound[MAX_USERS_ASKED:], "a few stand for the rest"
        for user in bound[:MAX_USERS_ASKED]:
            ask = partial(_ask, admin.server, user, examples)
            yield Step([Change(user.name, "unchanged", kind="user")], ask, counted=False)
    if unasked:
        yield Change("permissions", "skipped", f"not checked for {len(unasked)} of {len(bound)} users: {why}", "check")


def _why_unbound(user: Party, blocked: Sequence[Party]) -> str | None:
    if user.is_admin:
        return "is an admin, and no policy binds admins; take that right away, or leave them out"
    if user.is_bot and user not in blocked:
        return "is a bot, and bots get no role from their team; name it in users, or take it out of the team"
    return None


def _ask(admin: Server, user: Party, examples: Sequence[StoredAsset]) -> Iterator[Change]:
    allowed = [f"view or edit {asset.fqn}" for asset in examples if not admin.access.is_denied(user.name, asset)]
    if admin.access.may_tag_in_bulk(user.name, examples[0].kind):
        allowed.append("remove the tag from its own page")
    if allowed:
        yield Change(user.name, "failed", f"OpenMetadata says that they may still {', and '.join(allowed)}", "user")
