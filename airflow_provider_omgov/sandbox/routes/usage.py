"""Queries, usage counts and joins."""

from datetime import date, datetime, timezone

from airflow_provider_omgov.sandbox import columns, names, views
from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, HttpError
from airflow_provider_omgov.sandbox.routing import Call, Reply, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord

_COUNTED = ("table", "pipeline", "dashboard", "chart", "mlmodel")


@route("POST", "usage/{type}/{id}")
def report_usage(call: Call, kind: str, id: str) -> Reply:
    """Store one day's count, in place of any earlier one."""
    if kind not in _COUNTED:
        raise ApiError(f"Entity type {kind} not supported")
    entity, usage = call.store.get(kind, id), call.body("type.dailyCount.DailyCountOfSomeMeasurement")
    call.subject.require("EditUsage", entity)
    entity.attached.setdefault("usage", {})[usage["date"]] = usage["count"]
    return Reply(201, None)


@route("GET", "usage/{type}/{id}")
def get_usage(call: Call, kind: str, id: str) -> Json:
    entity = call.permitted("ViewUsage", call.store.get(kind, id))
    last, days = date.fromisoformat(call.query.get("date") or str(date.today())), call.number("days", 1, 30)
    usage = [
        {"date": day, "dailyStats": {"count": count}}
        for day, count in sorted(entity.attached.get("usage", {}).items(), reverse=True)
        if 0 <= (last - date.fromisoformat(day)).days < days
    ]
    return {"entity": call.store.reference(entity), "usage": usage}


@route("POST", "usage/compute.percentile/{type}/{date}")
def compute_percentiles(call: Call, kind: str, _: str) -> Reply:
    """Accept the request and do nothing: the sandbox keeps no percentiles."""
    call.subject.require("EditUsage", kind)
    return Reply(201, None)


@route("PUT", "tables/{id:table}/joins", needs="EditAll")
def put_joins(call: Call, table: EntityRecord) -> Json:
    joins = call.body("entity.data.table.TableJoins")
    if not 0 <= (datetime.now(timezone.utc).date() - date.fromisoformat(joins["startDate"])).days <= 30:
        raise BadRequest("Date range can only include past 30 days starting today")
    for join in joins.get("columnJoins", []):
        columns.check_known(table.doc, [join["columnName"]])
        for other in join.get("joinedWith", []):
            parts = names.split(other["fullyQualifiedName"])
            columns.check_known(call.store.get_by_name("table", ".".join(parts[:4])).doc, [parts[-1].strip('"')])
    return views.render(call.store, table, set()) | {"joins": joins}


@route("PUT", "queries/{id:query}/{relation}", needs="EditAll")
def add_to_query(call: Call, query: EntityRecord, relation: str) -> Reply:
    match relation:
        case "usage":
            field, added = "queryUsedIn", [call.store.get(it["type"], it["id"]).id for it in call.json()]
        case "users":
            field, added = "users", [call.store.get_by_name("user", name).id for name in call.json()]
        case "usedBy":
            field, added = "usedBy", call.json()
        case _:
            raise HttpError(404)
    query.doc = query.doc | {field: sorted({*query.doc.get(field, ()), *added})}
    return Reply(201, None)


@route("POST", "queryCostRecord")
def add_cost(call: Call) -> Reply:
    record = call.body("api.data.createQueryCostRecord.CreateQueryCostRecordRequest")
    call.subject.require("EditAll", call.store.get("query", record["queryReference"]["id"]))
    return Reply(201, record)
