"""Whether the restriction holds, as far as the token can tell."""

from collections.abc import Iterator, Sequence
from functools import partial

from airflow_provider_omgov.jobs.restriction.request import Restriction
from airflow_provider_omgov.model.errors import ConfigurationError
from airflow_provider_omgov.model.plan import Change, Step
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.people import Party
from airflow_provider_omgov.openmetadata.server import Server

MAX_USERS_ASKED = 20
_SETTING = "searchSettings.enableAccessControl"


def search(server: Server, restriction: Restriction, me: Party) -> Step | Change:
    obeys = server.access.search_obeys_policies()
    if obeys:
        return Change(_SETTING, "unchanged", kind="setting")
    if restriction.enable_search_access_control:
        if not me.is_admin:
            raise ConfigurationError(
                f"enable_search_access_control=True needs an admin's token, and {me.name} is none. Nothing was written."
            )
        return Step([Change(_SETTING, "updated", "turned on", "setting")], server.access.make_search_obey_policies)
    if obeys is None:
        return Change(_SETTING, "skipped", "not checked, as only an admin may read it; it must be on", "setting")
    reason = (
        "it is off, so search shows restricted assets to everybody; turn on Search RBAC under "
        "Settings > Preferences > Search, or set enable_search_access_control=True with an admin's token"
    )
    return Change(_SETTING, "failed", reason, "setting", permanent=True)


def holders(server: Server, parties: Sequence[Party], examples: Sequence[Asset], me: Party) -> Iterator[Step | Change]:
    users = server.people.users_in(parties)
    for admin in (user for user in users if user.is_admin):
        reason = "is an admin, and no policy binds admins; take that right away, or leave them out"
        yield Change(admin.name, "failed", reason, "user", permanent=True)

    bound = [user for user in users if not user.is_admin]
    asked = bound[:MAX_USERS_ASKED] if me.is_admin and examples else []
    for user in asked:
        yield Step([Change(user.name, "unchanged", kind="user")], partial(_ask, server, user, examples), counted=False)
    if len(asked) < len(bound):
        why = "no asset is selected yet" if not examples else "" if me.is_admin else "only an admin may ask"
        detail = f"not checked for {len(bound) - len(asked)} of {len(bound)} users: {why or 'a few stand for the rest'}"
        yield Change("permissions", "skipped", detail, "check")


def _ask(server: Server, user: Party, examples: Sequence[Asset]) -> Iterator[Change]:
    for asset in examples:
        if not server.access.is_denied(user.name, asset):
            yield Change(user.name, "failed", f"OpenMetadata says that they may still view or edit {asset.fqn}", "user")
