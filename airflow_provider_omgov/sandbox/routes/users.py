"""Users, their tokens and their permissions."""

import base64

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.sandbox import lifecycle, releases, sdk, shapes, views
from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.errors import BadRequest, HttpError
from airflow_provider_omgov.sandbox.kinds import KINDS, named
from airflow_provider_omgov.sandbox.routes.entities import page, put, save
from airflow_provider_omgov.sandbox.routing import Call, Reply, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord
from airflow_provider_omgov.sandbox.tokens import issue_token

_USER = KINDS["user"]
_HOUR = 3600
_LIFETIMES = {"OneHour": _HOUR, "Unlimited": None} | {str(days): days * 24 * _HOUR for days in (1, 7, 30, 60, 90)}


@route("GET", "users")
def list_users(call: Call) -> Json:
    users = call.store.listing("user")
    for flag in {"isAdmin", "isBot"} & call.query.keys():
        users = [user for user in users if user.doc[flag] == call.flag(flag)]
    if name := call.query.get("team"):
        team = call.store.find("team", name)
        users = [user for user in users if team and team.id in user.doc["teams"]]
    found = page(call, _USER, users)
    for user in [] if call.subject.is_admin or call.subject.is_bot else found["data"]:
        user["email"] = "********@masked.com"
    return found


@route("PUT POST", "users")
def write_user(call: Call) -> Reply:
    request = call.body(_USER.request)
    if any(request.get(power) for power in ("isAdmin", "isBot", "roles")):
        call.subject.require_admin()
    if not request.pop("authenticationMechanism", None) and request.get("isBot"):
        raise BadRequest(f"Authentication mechanism is empty bot user: [{request['name']}]")
    request |= {name: request[name].lower() for name in ("name", "email")}
    if call.method == "POST":  # so it is on a server whose people log in with passwords
        request["name"] = request["email"].partition("@")[0]
    drafted = lifecycle.draft(call.store, _USER, request)
    if call.method == "PUT" and drafted.name == call.subject.name:  # no policy is asked about a PUT of oneself
        return put(call, drafted)
    reply = save(call, drafted)
    if reply.status == 201:
        user = call.store.by_id[reply.body["id"]]
        user.attached["password"] = request.get("password")
        issue_token(call.store, user)
    return reply


@route("POST", "users/login", public=True)
def log_in(call: Call) -> Json:
    body = call.body("auth.loginRequest.LoginRequest")
    for user in call.store.listing("user"):
        password = base64.b64encode((user.attached.get("password") or "").encode()).decode()
        if password and not user.deleted and (user.doc["email"], password) == (body["email"].lower(), body["password"]):
            token = issue_token(call.store, user, _HOUR)
            return {"accessToken": token, "tokenType": "Bearer", "expiryDuration": now() + _HOUR * 1000}
    raise HttpError(401, "You have entered an invalid username or password.")


@route("GET", "users/loggedInUser")
def logged_in_user(call: Call) -> Json:
    return views.render(call.store, call.subject.user, call.fields(_USER))


@route("GET", "users/token/{id:user}")
@route("PUT", "users/generateToken/{id:user}")
def bot_token(call: Call, bot: EntityRecord) -> Json:
    """Show a bot's token. A PUT first replaces it."""
    if not bot.doc["isBot"]:
        raise BadRequest("JWT token is only supported for bot users")
    call.subject.require_admin()
    if call.method == "PUT":
        expiry = str(body.get("JWTTokenExpiry")) if isinstance(body := call.json(), dict) else ""
        if expiry not in _LIFETIMES:
            raise BadRequest(f"JWTTokenExpiry must be one of {list(_LIFETIMES)}")
        bot.attached["expiry"] = expiry
        issue_token(call.store, bot, _LIFETIMES[expiry])
    return {"JWTToken": bot.attached.get("token", ""), "JWTTokenExpiry": bot.attached.get("expiry", "Unlimited")}


@route("GET", "users/auth-mechanism/{id:user}")
def auth_mechanism(call: Call, bot: EntityRecord) -> Json:
    return {"authType": "JWT", "config": bot_token(call, bot)}


@route("GET", "permissions/{resource}")
@route("GET", "permissions/{resource}/{id}")
@route("GET", "permissions/{resource}/name/{fqn}")
def permissions(call: Call, resource: str, key: str | None = None) -> Json:
    """List what a user may do to one entity, or to a kind as a whole."""
    name = call.query.get("user", call.subject.name)
    if name != call.subject.name:
        call.subject.require_admin()
    subject = Principal(call.store, call.store.get_by_name("user", name))
    if resource == "rdf" and releases.SPARQL_PERMISSION.applies():
        access, _ = subject.access_to_kind(shapes.SPARQL, resource)
        return {"resource": resource, "permissions": [{"operation": shapes.SPARQL, "access": access}]}
    target = named(resource).name if key is None else call.entity(resource, key, "all")

    def permission(operation: str) -> Json:
        if subject.is_admin or isinstance(target, str):
            access, grant = subject.access_to_kind(operation, resource)
        else:
            grant = subject.deciding(operation, target)
            access = grant.rule["effect"] if grant else "notAllow"
        if not grant:
            return {"operation": operation, "access": access}
        via = {"policy": grant.policy.name, "rule": grant.rule} | ({"role": grant.role.name} if grant.role else {})
        return {"operation": operation, "access": access, **via}

    operations = sdk.model("entity.policies.accessControl.resourceDescriptor.Operation")
    return {"resource": resource, "permissions": [permission(op.value) for op in operations if op.value != "All"]}
