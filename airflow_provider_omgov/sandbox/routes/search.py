"""Just enough of search for the stock workflows' look-ups, and its settings."""

import json
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from airflow_provider_omgov.sandbox import columns, lifecycle, releases, sdk, views
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.routing import Call, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord


def _indexed(index: str) -> list[str]:
    if index in ("all", "dataAsset"):
        assets = (kind for kind in KINDS.values() if {"service", "tags"} <= kind.properties)
        return [kind.name for kind in assets if kind.name != "query"]
    wanted = index.removesuffix("_search_index").replace("_", "").lower()
    if found := [name for name in KINDS if name.lower() == wanted]:
        return found
    raise BadRequest(f"Failed to find index {index}")


def _document(call: Call, entity: EntityRecord) -> Json:
    fields = {"tags", "columns", "owners", "domains", "schemaDefinition", "queryUsedIn"}
    upstream = [{"fromEntity": {"id": id}} for id in call.store.upstream[entity.id]]
    indexed = {"entityType": entity.kind.name, "deleted": entity.deleted, "upstreamLineage": upstream}
    document = views.render(call.store, entity, fields, entity.attached.get("indexed")) | indexed
    if entity.kind.name == "table":  # its columns' tags are indexed as its own
        document["tags"] = [tag for part in (document, *columns.walk(document["columns"])) for tag in part["tags"]]
    return document


def _field(document: Any, name: str) -> Any:
    for step in name.removesuffix(".keyword").split("."):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def _holds(query: Json, document: Json) -> bool:
    """Whether a document matches a query. Keywords are indexed in lower case, and a term is lowered to match."""

    def clauses(name: str) -> list[bool]:
        found = query["bool"].get(name, [])
        return [_holds(clause, document) for clause in (found if isinstance(found, list) else [found])]

    match query:
        case {"bool": _}:
            needed, optional = clauses("must") + clauses("filter"), clauses("should")
            return all(needed) and not any(clauses("must_not")) and (bool(needed) or not optional or any(optional))
        case {"term": dict(term)}:
            return _holds({"terms": {name: [value] for name, value in term.items()}}, document)
        case {"terms": dict(terms)}:
            return all(
                str(_field(document, name)).lower() in [str(value).lower() for value in values]
                for name, values in terms.items()
            )
        case {"exists": {"field": name}}:
            return _field(document, name) is not None
        case {"ids": {"values": ids}}:
            return document["id"] in ids
    raise BadRequest(f"The sandbox's search has no query {next(iter(query), '')}")


def _answer(call: Call, matches: Callable[[EntityRecord], bool]) -> Json:
    kinds = [kind for index in call.query.get("index", "table").split(",") for kind in _indexed(index)]
    live = (entity for kind in kinds for entity in call.store.listing(kind) if entity.deleted == call.flag("deleted"))
    found = [it for it in live if it.attached.get("indexed", True) and matches(it)]
    total, is_sorted = len(found), call.query.get("sort_field") == "fullyQualifiedName"
    if is_sorted:
        descending, after = call.query.get("sort_order", "desc") == "desc", call.query.get("search_after")
        found.sort(key=lambda entity: entity.fqn.lower(), reverse=descending)
        found = [it for it in found if not after or (it.fqn.lower() < after if descending else it.fqn.lower() > after)]
    start = call.number("from", 0)
    hits = [
        {"_index": f"{it.kind.name}_search_index", "_id": it.id, "_source": _document(call, it)}
        | ({"sort": [it.fqn.lower()]} if is_sorted else {})
        for it in found[start : start + call.number("size", 10, 10_000)]
    ]
    return {"hits": {"total": {"value": total, "relation": "eq"}, "hits": hits}}


@route("GET", "search/query")
def search(call: Call) -> Json:
    """Find the entities whose FQN holds every word of `q`, and that pass `query_filter`."""
    subject = call.subject
    words = re.findall(r"\w+", re.sub(r"[\w.]+:", "", call.query.get("q", "")).lower())
    filtered = call.store.search_settings["globalSettings"]["enableAccessControl"] and not subject.is_bot
    query = json.loads(call.query.get("query_filter") or "{}").get("query")

    def matches(entity: EntityRecord) -> bool:
        found = all(word in entity.fqn.lower() for word in words)
        found = found and (not query or _holds(query, _document(call, entity)))
        return found and (not filtered or subject.may("ViewBasic", entity))

    return _answer(call, matches)


@route("GET", "search/fieldQuery")
def search_by_field(call: Call) -> Json:
    """Answer a wildcard query, in which only `*` and `?` are special."""
    name, pattern = call.query.get("fieldName", ""), call.query.get("fieldValue", "").lower().replace("[", "[[]")
    return _answer(call, lambda entity: fnmatchcase(str(_field(entity.doc, name)).lower(), pattern))


@route("GET", "system/settings/searchSettings")
def search_settings(call: Call) -> Json:
    call.subject.require_admin()  # even to read
    return {"config_type": "searchSettings", "config_value": call.store.search_settings}


@route("PUT", "system/settings")
@route("PATCH", "system/settings/searchSettings")
def write_settings(call: Call) -> Json:
    if call.method == "PUT" and releases.INHERITED_TAGS.applies() and "tagPropagationSettings" in call.json().values():
        call.subject.require_admin()
        call.store.inherits_tags = call.json().get("config_value", {}).get("enabled") is True
        return call.json()
    if call.method == "PATCH":
        value = lifecycle.apply_patch(search_settings(call)["config_value"], call.patch())
    elif isinstance(body := call.json(), dict) and body.get("config_type") == "searchSettings":
        value = body.get("config_value", {})
    else:
        raise BadRequest("The sandbox has only the config_type searchSettings")
    call.subject.require_admin()
    value = sdk.validated("configuration.searchSettings.SearchSettings", value)
    value.setdefault("globalSettings", {}).setdefault("enableAccessControl", False)
    call.store.search_settings = value
    return search_settings(call)
