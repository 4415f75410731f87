"""A table's followers, votes and custom metrics. None of them makes a new version."""

from airflow_provider_omgov.sandbox import columns, views
from airflow_provider_omgov.sandbox.routing import Call, api
from airflow_provider_omgov.sandbox.sdk import V2, Json
from airflow_provider_omgov.sandbox.store import EntityRecord


def _set_following(call: Call, id: str, user_id: str, *, follows: bool) -> Json:
    if V2 and user_id != call.subject.user.id:
        call.subject.require_admin()
    table, user = call.store.get("table", id), call.store.get("user", user_id)
    others = set(table.doc["followers"]) - {user.id}
    table.doc = table.doc | {"followers": sorted(others | {user.id} if follows else others)}
    return {"entityType": "table", "entityId": id}


@api.on("PUT", "tables/{id}/followers")
def follow(call: Call, id: str) -> Json:
    return _set_following(call, id, str(call.json()), follows=True)


@api.on("DELETE", "tables/{id}/followers/{user}")
def unfollow(call: Call, id: str, user: str) -> Json:
    return _set_following(call, id, user, follows=False)


@api.on("PUT", "tables/{id}/vote")
def vote(call: Call, id: str) -> Json:
    votes = call.store.get("table", id).attached.setdefault("votes", {})
    votes[call.subject.user.id] = call.body("api.voteRequest.QueryVote")["updatedVoteType"]
    return {"entityType": "table", "entityId": id}


@api.on("PUT", "tables/{id:table}/customMetric", needs="EditDataProfile")
def put_metric(call: Call, table: EntityRecord) -> Json:
    metric = call.body("api.tests.createCustomMetric.CreateCustomMetricRequest")
    on_column = "columnName" in metric
    if on_column:
        columns.check_known(table.doc, [metric["columnName"]])
    # The column's name is no part of the key, so two columns cannot have metrics of one name.
    table.attached.setdefault("metrics", {})[f"{on_column} {metric['name']}"] = metric
    return views.render(call.store, table, {"columns", "customMetrics"})


@api.on("DELETE", "tables/{id:table}/customMetric/{name}", needs="EditTests")
@api.on("DELETE", "tables/{id:table}/customMetric/{column}/{name}", needs="EditTests")
def delete_metric(call: Call, table: EntityRecord, *path: str) -> Json:
    *column, name = path
    columns.check_known(table.doc, column)
    table.attached.get("metrics", {}).pop(f"{bool(column)} {name}", None)
    return views.render(call.store, table, {"columns", "customMetrics"})
