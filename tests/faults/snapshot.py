"""All that a sandbox holds, but for what differs between any two runs: ids, times, versions and the log of runs."""

import json
import re

from airflow_provider_omgov.common.digest import digest

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_STAMPS = {
    *("id", "href", "version", "changeDescription", "revision", "incidentId", "stateId", "resultId"),
    *("timestamp", "createdAt", "updatedAt", "appliedAt", "startDate", "endDate"),
    *("createdBy", "updatedBy", "appliedBy"),
    "contract::tests",  # digests of ids
}
_UNORDERED = {"columnsLineage", "fromColumns", "relatedTerms", "synonyms", "qualityExpectations", "defaultRoles"}
_MEMBERSHIP = re.compile(r"/(team|user) [^/]*/(children|teams|users)")


def with_names(store, text):
    """Names in the place of ids, without the quotes that would break JSON."""

    def name(found):
        return store.by_id[found[0]].fqn.replace('"', "") if found[0] in store.by_id else found[0]

    return _ID.sub(name, text)


def snapshot(store):
    """From the path of each value to that value."""
    content = {
        f"{entity.kind.name} {entity.fqn}": _content(entity)
        for entity in store.by_id.values()
        if not _only_shows_runs(entity) and entity.kind.name != "testDefinition"
    }
    for source, edges in store.downstream.items():
        for target, details in edges.items():
            if not any(_was_renamed(store.by_id[end]) for end in (source, target)):
                content[f"edge {source} -> {target}"] = {"exists": True, **details}
    content["search"] = store.search_settings
    found = _flat("", json.loads(with_names(store, json.dumps(content))))
    # A claim on an owner or a domain is a digest of its id, which is new each time that a run makes it.
    claimed = {digest([it.id], length=8): it.fqn for it in store.by_id.values() if it.kind.name in ("team", "domain")}
    return {path: claimed.get(value, value) for path, value in found}


def differences(expected, found):
    paths = sorted(path for path in expected.keys() | found.keys() if expected.get(path) != found.get(path))
    return [f"{path}: {found.get(path)!r}, not {expected.get(path)!r}" for path in paths]


def _only_shows_runs(entity):
    """A run that cannot be shown does not fail its task."""
    return entity.kind.name == "ingestionPipeline" or entity.name.startswith("omgov_runs_")


def _was_renamed(entity):
    return entity.deleted and "movedTo" in entity.doc.get("extension", {}).get("omgov", "")


def _content(entity):
    if _was_renamed(entity):  # which edits the old name got depends on when they were made
        return {"retired": True, **_attached(entity)}
    return {**entity.doc, "labels": _labels(entity), **_attached(entity)}


def _labels(entity):
    return {target: {label["tagFQN"]: label for label in labels} for target, labels in entity.labels.items()}


def _attached(entity):
    """Each run adds a point to a trend and a result to a test, so only news and repeated times count."""
    attached = dict(entity.attached)
    for fqn, points in attached.pop("profiles", {}).items():
        attached[f"profiles of {fqn}"] = {
            "distinct": sorted({json.dumps(point | {"timestamp": 0}, sort_keys=True) for point in points}),
            "doubled": len(points) - len({point["timestamp"] for point in points}),
        }
    results = attached.pop("results", [])
    results = results.values() if isinstance(results, dict) else results
    attached["latest result"] = max(results, key=lambda result: result["timestamp"], default=None)
    attached["operations"] = list(attached.get("operations", {}).values())
    return attached


def _flat(path, value, name=""):
    if name == "omgov":
        value = json.loads(value)
    if name in _UNORDERED or _MEMBERSHIP.fullmatch(path):
        value = sorted(value, key=lambda item: sorted(map(str, _flat("", item))))
    if name == "customProperties":
        value = sorted(value, key=lambda item: item["name"])
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _STAMPS or (key == "id" and "type" in value):
                yield from _flat(f"{path}/{key}", item, key)
    elif value:
        yield path, value
