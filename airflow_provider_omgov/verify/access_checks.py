"""The checks of restrictions: two throwaway users log in, and ask for what is hidden from one of them."""

import base64
import secrets
from contextlib import closing
from dataclasses import replace

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata.errors import ForbiddenError, ServerError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.verify.job_checks import failed_rows_path
from airflow_provider_omgov.verify.source import OFFERS
from airflow_provider_omgov.verify.trial import NotCheckedError, Trial, expect

_NO_ADMIN = "give --admin-conn-id"


def make_teams(trial: Trial) -> None:
    """Make a department with two groups. Nobody can join them, so their roles bind no real user."""
    names = trial.names
    department = trial.make("/teams", names.department, teamType="Department", isJoinable=False)
    for team in (names.blocked_team, names.excepted_team):
        trial.make("/teams", team, teamType="Group", isJoinable=False, parents=[department["id"]])


def restrict(trial: Trial) -> None:
    settings = {"admin_conn_id": trial.admin_conn_id, "search_access_control_is_on": True}
    for table, spec in trial.names.restrictions().items():
        try:
            trial.run(spec.model_copy(update=settings), tolerated=["setting"])  # that of search, which gets a note
        except OmgovError as error:
            if not trial.admin and "set admin_conn_id" in str(error):
                raise NotCheckedError(f"This token may not give a team a role; {_NO_ADMIN}.") from None
            raise
        rules = trial.read("/policies", spec.policy_name)["rules"]
        denials = [it for it in rules if it["effect"] == "deny" and spec.tag in it.get("condition", "")]
        policies = trial.read("/roles", spec.role_name, "policies").get("policies") or ()
        roles = trial.read("/teams", spec.bound_teams[0], "defaultRoles").get("defaultRoles") or ()
        expect("A rule that denies the tag", any("ViewAll" in it["operations"] for it in denials), True)
        expect("The role's policies", [it["name"] for it in policies], [spec.policy_name])
        expect("The team's roles", [it["name"] for it in roles], [spec.role_name])
        expect(f"The restriction's tag on {table}", spec.tag in trial.labels(table), True)


def blocked_user(trial: Trial) -> None:
    answers = _ask(trial, trial.names.blocked_user, trial.names.blocked_team)
    if shown := [what for what, is_shown in answers if is_shown]:
        raise OmgovError(f"The blocked user was given {', '.join(shown)}.")


def excepted_user(trial: Trial) -> None:
    answers = _ask(trial, trial.names.excepted_user, trial.names.excepted_team)
    if refused := [what for what, is_shown in answers if not is_shown]:
        raise OmgovError(f"The excepted user was refused {', '.join(refused)}.")


def _ask(trial: Trial, user: str, team: str) -> list[tuple[str, bool]]:
    """Each part of the restricted tables, and whether a new member of this team is given it."""
    with closing(_new_user(trial, user, team)) as http:
        for what, path in _parts(trial, OFFERS).items():
            if not _is_shown(http, path):
                raise NotCheckedError(f"A new user is refused even {what}, unrestricted, so a refusal proves nothing.")
        parts = (part for table in trial.names.restrictions() for part in _parts(trial, table).items())
        return [(what, _is_shown(http, path)) for what, path in parts]


def _parts(trial: Trial, table: str) -> dict[str, str]:
    path = f"/tables/{trial.table(table)['id']}"
    return {
        f"the table {table}": path,
        f"the sample of {table}": f"{path}/sampleData",
        f"the failed rows of {table}": failed_rows_path(trial, table),
    }


def _is_shown(http: Http, path: str) -> bool:
    """Whether the user gets the table's columns, or the rows, that the path leads to."""
    try:
        reply = http.get(path)
    except ForbiddenError:
        return False
    content = reply.get("sampleData") if path.endswith("/sampleData") else reply
    return bool(content and content.get("columns"))


def _new_user(trial: Trial, name: str, team: str) -> Http:
    """Make a user and log them in. The server may mail the password, so the address is one that takes no mail."""
    if not trial.admin:
        raise NotCheckedError(f"Only an admin may make a user; {_NO_ADMIN}.")
    email, password = f"{name}@example.com", f"Aa1!{secrets.token_hex(16)}"
    user = {"name": name, "email": email, "teams": [trial.read("/teams", team)["id"]]}
    user |= {"password": password, "confirmPassword": password, "createPasswordType": "ADMIN_CREATE"}
    trial.admin.send("POST", "/users", user, confidential=True)
    login = {"email": email, "password": base64.b64encode(password.encode()).decode()}
    try:
        token = trial.admin.send("POST", "/users/login", login, confidential=True)["accessToken"]
        http = Http(replace(trial.admin.endpoint, token=token, connection=f"the user {name}"))
        http.get("/users/loggedInUser")
    except (ServerError, ConfigurationError):
        raise NotCheckedError(
            "The server lets no new user of example.com log in with a password, as with SSO or LDAP; "
            "try a restriction with a user of your own."
        ) from None
    return http
