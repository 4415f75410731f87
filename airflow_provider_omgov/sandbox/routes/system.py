"""The server's version, its search settings, and just enough of search to show what those do."""

import re

from airflow_provider_omgov.sandbox import patching, sdk, views
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.routing import Call, Router
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import Entity

api = Router()


@api.on("GET", "system/version", public=True)
def version(_: Call) -> Json:
    return {"version": sdk.VERSION, "revision": "omgov-sandbox", "timestamp": 0}


@api.on("GET", "system/settings/searchSettings")
def search_settings(call: Call) -> Json:
    call.subject.require_admin()  # even to read
    return {"config_type": "searchSettings", "config_value": call.store.search_settings}


def _store_settings(call: Call, value: Json) -> Json:
    call.subject.require_admin()
    value = sdk.validated("configuration.searchSettings.SearchSettings", value)
    call.store.search_settings = value | {
        "globalSettings": {"enableAccessControl": False} | value.get("globalSettings", {})
    }
    return search_settings(call)


@api.on("PUT", "system/settings")
def put_settings(call: Call) -> Json:
    body = call.json()
    if not isinstance(body, dict) or body.get("config_type") != "searchSettings":
        raise BadRequest("The sandbox has only the config_type searchSettings")
    return _store_settings(call, body.get("config_value", {}))


@api.on("PATCH", "system/settings/searchSettings")
def patch_settings(call: Call) -> Json:
    return _store_settings(call, patching.apply(search_settings(call)["config_value"], call.patch()))


def _indexed(index: str) -> list[str]:
    if index in ("all", "dataAsset"):
        return [kind.name for kind in KINDS.values() if "service" in kind.properties and "tags" in kind.properties]
    wanted = index.removesuffix("_search_index").replace("_", "").lower()
    if found := [name for name in KINDS if name.lower() == wanted]:
        return found
    raise BadRequest(f"Failed to find index {index}")


@api.on("GET", "search/query")
def search(call: Call) -> Json:
    """Find the entities whose FQN holds every word of `q`."""
    subject = call.subject
    words = re.findall(r"\w+", re.sub(r"[\w.]+:", "", call.query.get("q", "")).lower())
    filtered = call.store.search_settings["globalSettings"]["enableAccessControl"] and not subject.is_bot

    def matches(entity: Entity) -> bool:
        found = entity.deleted == call.flag("deleted") and all(word in entity.fqn.lower() for word in words)
        return found and (not filtered or subject.may("ViewBasic", entity))

    def hit(entity: Entity) -> Json:
        source = views.render(call.store, entity, {"tags", "columns", "owners", "domains"})
        return {"_id": entity.id, "_source": source | {"entityType": entity.kind.name}}

    kinds = [kind for index in call.query.get("index", "table").split(",") for kind in _indexed(index)]
    hits = [entity for kind in kinds for entity in call.store.listing(kind) if matches(entity)]
    start = call.number("from", 0)
    shown = hits[start : start + call.number("size", 10, 10_000)]
    return {"hits": {"total": {"value": len(hits), "relation": "eq"}, "hits": [hit(entity) for entity in shown]}}
