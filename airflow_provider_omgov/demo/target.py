"""The server that the demo writes to: getting it ready, and cleaning up."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.demo import names
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.access import Access
from airflow_provider_omgov.openmetadata.endpoint import usable_token
from airflow_provider_omgov.openmetadata.http import Endpoint, Http
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.spec.names import RECORDS_SERVICE

_SOURCE = "--openmetadata"
_SERVICES = [
    *(("service", "/services/databaseServices", name) for name in (names.LAKE, names.FILES, names.YOUR_FILES)),
    ("service", "/services/pipelineServices", names.PIPELINES),
]
_OF_THE_RULES = [
    ("domain", "/domains", names.DOMAIN),
    ("team", "/teams", names.OWNERS),
    ("pipeline", "/pipelines", f"{RECORDS_SERVICE}.{names.RULE_SET}"),
]


@dataclass(frozen=True)
class Target:
    """The server that the demo writes to, as a client for each user."""

    title: str
    writer: Http
    """The client whose token Airflow gets."""
    reader: Http
    blocked: Http | None = None
    admin: Http | None = None
    """The client whose token checks the search setting for the restriction."""


def client(url: str, token: str) -> Http:
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise ConfigurationError(f"{_SOURCE} takes a URL such as http://localhost:8585, with no password in it.")
    root = url.rstrip("/").removesuffix("/api/v1").removesuffix("/api")
    http = Http(Endpoint(url=root, token=usable_token(token, None, _SOURCE), connection=_SOURCE))
    _ = http.server_version  # at a wrong URL, everything would seem to be gone already
    return http


@contextmanager
def sandbox() -> Iterator[Target]:
    from airflow_provider_omgov.sandbox.server import Sandbox

    with Sandbox() as server:
        admin = client(server.url, server.admin_token)
        Access(admin).make_search_obey_policies()
        title = f"the sandbox, an in-memory test double of OpenMetadata {server.version}, at {server.url}"
        blocked = client(server.url, _make_user(admin, _make_team(admin)))
        yield Target(title, client(server.url, server.bot_token), admin, blocked, admin)


@contextmanager
def own_server(url: str, token: str) -> Iterator[Target]:
    http = client(url, token)
    needs_admin = http.has(releases.ONLY_ADMINS_GIVE_ROLES)
    if needs_admin and not People(http).me().is_admin:
        raise ConfigurationError(
            f"On OpenMetadata {http.server_version} only an admin may give a team a role, as the restrict task does; "
            "give the demo an admin's token. Nothing was written."
        )
    search_obeys = Access(http).search_obeys_policies()
    if search_obeys is False:
        or_as_bot = "" if needs_admin else ", or use the ingestion bot's token"
        raise ConfigurationError(
            "Search access control is off on this server, which fails the restrict task. The demo changes no settings: "
            f"turn it on under Settings > Preferences > Search{or_as_bot}. Nothing was written."
        )
    # Each demo's lakehouse is a new source, which may not take over an earlier one's tables.
    for made in (*_SERVICES, *_OF_THE_RULES):
        _delete(http, *made, why=", left by an earlier demo.")
    _make_team(http)
    if search_obeys is None:
        print("This token may not check search access control. While that is off, search finds the hidden tables too.")
    yield Target(f"OpenMetadata {http.server_version} at {http.endpoint.url}", http, http)


def clean(http: Http) -> bool:
    """Delete what the demo made, naming each thing once it is gone. Returns whether there was any."""
    made = [*_SERVICES, *_OF_THE_RULES, ("team", "/teams", names.TEAM)]
    for kind, route in (("role", "/roles"), ("policy", "/policies")):
        everything = (it["name"] for it in http.pages(route, include="all"))
        made += [(kind, route, name) for name in everything if name.startswith(names.DENIAL)]
    # The tag goes last: a policy that outlives its tag can come to deny everything.
    made.append(("classification", "/classifications", names.PREFIX))
    removed = [it for it in made if _delete(http, *it)]
    if removed and _is_unused(http, RECORDS_SERVICE):
        _delete(http, "service", "/services/pipelineServices", RECORDS_SERVICE)
    return bool(removed)


def _is_unused(http: Http, pipeline_service: str) -> bool:
    """Whether the service exists and holds no pipeline, not even a deleted one."""
    exists = http.find(f"/services/pipelineServices/name/{pipeline_service}")
    return bool(exists) and not any(http.pages("/pipelines", service=pipeline_service, include="all"))


def _delete(http: Http, kind: str, route: str, name: str, why: str = "") -> bool:
    if found := http.find(f"{route}/name/{name}", include="all"):
        http.delete(f"{route}/{found['id']}", hardDelete="true", recursive="true")
        if http.find(f"{route}/name/{name}", include="all"):
            raise ConfigurationError(f"{name} is still there after its deletion; delete it in the UI.")
        print(f"Removed the {kind} {name}{why}")
    return bool(found)


def _make_team(http: Http) -> str:
    http.create("/teams", {"name": names.TEAM, "teamType": "Group", "description": "Made by `omgov demo`."})
    return http.get(f"/teams/name/{names.TEAM}")["id"]


def _make_user(admin: Http, team_id: str) -> str:
    """Create a user in the team, and return their token."""
    email, password = f"{names.USER}@open-metadata.org", f"Aa1!{secrets.token_hex(8)}"
    login = {"password": password, "confirmPassword": password, "createPasswordType": "ADMIN_CREATE"}
    admin.create("/users", {"name": names.USER, "email": email, "teams": [team_id], **login})
    encoded = base64.b64encode(password.encode()).decode()
    return admin.send("POST", "/users/login", {"email": email, "password": encoded})["accessToken"]
