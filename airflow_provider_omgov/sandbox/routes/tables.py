"""What a table has without a new version: samples, profiles, followers, votes, metrics and a dbt model."""

from airflow_provider_omgov.sandbox import checks, columns, labels, names, releases, sdk, views
from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, HttpError
from airflow_provider_omgov.sandbox.routing import Call, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore


def read_sample(call: Call, table: EntityRecord, *, check_columns: bool = True) -> Json:
    sample: Json = {"columns": [], "rows": []} | call.body("entity.data.table.TableData")
    if check_columns:
        columns.check_known(table.doc, sample["columns"])
    for row in sample["rows"]:
        if len(row) != len(sample["columns"]):
            raise BadRequest(f"Number of columns is {len(sample['columns'])} but row has {len(row)} sample values")
    sdk.check_storable(sample)
    return sample


def _is_sensitive(store: EntityStore, table: EntityRecord, fqn: str) -> bool:
    return any(tag["tagFQN"] == "PII.Sensitive" for tag in labels.with_derived(store, table.labels.get(fqn, [])))


def is_hidden(call: Call, table: EntityRecord, column_fqn: str) -> bool:
    return _is_sensitive(call.store, table, column_fqn) and not call.subject.sees_pii(table)


def masked(store: EntityStore, table: EntityRecord, sample: Json) -> Json:
    """Hide the values of sensitive top-level columns."""
    hidden = {c["name"] for c in table.doc["columns"] if _is_sensitive(store, table, c["fullyQualifiedName"])}
    if _is_sensitive(store, table, table.fqn):
        hidden = set(sample["columns"])
    if not hidden.issubset(sample["columns"]):
        raise ApiError(f"Index -1 out of bounds for length {len(sample['columns'])}")
    hide = [name in hidden for name in sample["columns"]]
    return {
        "columns": [f"{name} [MASKED]" if name in hidden else name for name in sample["columns"]],
        "rows": [["********" if h else value for h, value in zip(hide, row, strict=True)] for row in sample["rows"]],
    }


def _with(call: Call, table: EntityRecord, **fields: Json | None) -> Json:
    return views.render(call.store, table, set()) | {name: value for name, value in fields.items() if value}


@route("PUT", "tables/{id:table}/sampleData", needs="EditSampleData")
def put_sample(call: Call, table: EntityRecord) -> Json:
    table.attached["sample"] = read_sample(call, table)
    return _with(call, table, sampleData=table.attached["sample"])


@route("GET", "tables/{id:table}/sampleData", needs="ViewSampleData")
def get_sample(call: Call, table: EntityRecord) -> Json:
    sample = table.attached.get("sample")
    if sample and not call.subject.sees_pii(table):
        sample = masked(call.store, table, sample)
    return _with(call, table, sampleData=sample)


@route("DELETE", "tables/{id:table}/sampleData", needs="EditSampleData")
def delete_sample(call: Call, table: EntityRecord) -> Json:
    table.attached.pop("sample", None)
    return _with(call, table)


def _profiles(table: EntityRecord, fqn: str) -> list[Json]:
    return table.attached.setdefault("profiles", {}).setdefault(fqn, [])


@route("PUT", "tables/{id:table}/tableProfile", needs="EditDataProfile")
def put_profile(call: Call, table: EntityRecord) -> Json:
    body = call.body("api.data.createTableProfile.CreateTableProfileRequest")
    for profile in (body["tableProfile"], *body.get("columnProfile", []), *body.get("systemProfile", [])):
        checks.check_milliseconds(profile["timestamp"])
    sdk.check_storable(body)
    _profiles(table, table.fqn).append(body["tableProfile"])  # it stays, even if a column is refused below
    known = {
        column["fullyQualifiedName"].removeprefix(f"{table.fqn}.").replace('"', ""): column["fullyQualifiedName"]
        for column in columns.walk(table.doc["columns"])
    }
    for profile in body.get("columnProfile", []):
        if profile["name"] not in known:
            raise BadRequest(f"Invalid column name {profile['name']}")
        _profiles(table, known[profile["name"]]).append(profile)
    for operation in body.get("systemProfile", []):  # unlike the others, it replaces its like
        table.attached.setdefault("operations", {})[operation["timestamp"], operation["operation"]] = operation
    return _with(call, table, profile=body["tableProfile"])


def _table_holding(call: Call, fqn: str, operation: str) -> EntityRecord:
    """Return the table that has this FQN, or a column that has."""
    return call.permitted(operation, call.store.get_by_name("table", ".".join(names.split(fqn)[:4])))


@route("GET", "tables/{fqn:table}/tableProfile/latest", needs="ViewDataProfile")
def latest_profile(call: Call, table: EntityRecord) -> Json:
    def with_profile(column: Json) -> Json:
        profile = views.latest(_profiles(table, column["fullyQualifiedName"]))
        return column | ({"profile": profile} if profile else {})

    view = _with(call, table, profile=views.latest(_profiles(table, table.fqn)))
    return columns.rewritten(table.kind, view, with_profile)


@route("GET", "tables/{fqn:table}/tableProfile", needs="ViewDataProfile")
def table_profiles(call: Call, table: EntityRecord) -> Json:
    return call.between(_profiles(table, table.fqn))


@route("GET", "tables/{fqn}/columnProfile")
def column_profiles(call: Call, fqn: str) -> Json:
    table = _table_holding(call, fqn, "ViewDataProfile")
    found = call.between(_profiles(table, names.normalise(fqn)))
    return found | {"data": [{} for _ in found["data"]]} if is_hidden(call, table, names.normalise(fqn)) else found


@route("GET", "tables/{fqn:table}/systemProfile", needs="ViewDataProfile")
def system_profiles(call: Call, table: EntityRecord) -> Json:
    return call.between(list(table.attached.get("operations", {}).values()))


@route("DELETE", "tables/{fqn}/{of}/{timestamp}/profile")
def delete_profile(call: Call, fqn: str, of: str, timestamp: str) -> None:
    table = _table_holding(call, fqn, "EditDataProfile")
    if of not in ("table", "column"):
        raise HttpError(404)
    series = _profiles(table, names.normalise(fqn))
    series[:] = [profile for profile in series if str(profile["timestamp"]) != timestamp]


@route("PUT", "tables/{id:table}/tableProfilerConfig", needs="EditDataProfile")
def put_profiler_config(call: Call, table: EntityRecord) -> Json:
    model = "entity.data.table.TableProfilerConfig"
    config = sdk.defaults(model) | call.body(model)
    included = [column.get("columnName") for column in config.get("includeColumns", [])]
    columns.check_known(table.doc, config.get("excludeColumns", []) + included)
    sample = config.get("profileSampleConfig", {}).get("config", config)
    if sample.get("profileSampleType") == "PERCENTAGE" and not 0 <= sample.get("profileSample", 0) <= 100:
        raise BadRequest("Profile sample value must be between 0 and 100")
    table.attached["profilerConfig"] = config
    return _with(call, table, tableProfilerConfig=config)


@route("DELETE", "tables/{id:table}/tableProfilerConfig", needs="EditDataProfile")
def delete_profiler_config(call: Call, table: EntityRecord) -> Json:
    table.attached.pop("profilerConfig", None)
    return _with(call, table)


@route("GET", "tables/{id:table}/tableProfilerConfig", needs="ViewDataProfile")
def get_profiler_config(call: Call, table: EntityRecord) -> Json:
    return _with(call, table, tableProfilerConfig=table.attached.get("profilerConfig"))


@route("PUT", "tables/{id}/followers")
@route("DELETE", "tables/{id}/followers/{user}")
def set_following(call: Call, id: str, leaving: str | None = None) -> Json:
    user_id = leaving or str(call.json())
    if releases.ONLY_ADMINS_ADD_FOLLOWERS.applies() and user_id != call.subject.user.id:
        call.subject.require_admin()
    table, user = call.store.get("table", id), call.store.get("user", user_id)
    others = set(table.doc["followers"]) - {user.id}
    table.doc = table.doc | {"followers": sorted(others if leaving else others | {user.id})}
    return {"entityType": "table", "entityId": id}


@route("PUT", "tables/{id}/vote")
def vote(call: Call, id: str) -> Json:
    votes = call.store.get("table", id).attached.setdefault("votes", {})
    votes[call.subject.user.id] = call.body("api.voteRequest.QueryVote")["updatedVoteType"]
    return {"entityType": "table", "entityId": id}


@route("PUT", "tables/{id:table}/customMetric", needs="EditDataProfile")
def put_metric(call: Call, table: EntityRecord) -> Json:
    metric = call.body("api.tests.createCustomMetric.CreateCustomMetricRequest")
    on_column = "columnName" in metric
    if on_column:
        columns.check_known(table.doc, [metric["columnName"]])
    # The column's name is no part of the key, so two columns cannot have metrics of one name.
    table.attached.setdefault("metrics", {})[f"{on_column} {metric['name']}"] = metric
    return views.render(call.store, table, {"columns", "customMetrics"})


@route("DELETE", "tables/{id:table}/customMetric/{name}", needs="EditTests")
@route("DELETE", "tables/{id:table}/customMetric/{column}/{name}", needs="EditTests")
def delete_metric(call: Call, table: EntityRecord, *path: str) -> Json:
    *column, name = path
    columns.check_known(table.doc, column)
    table.attached.get("metrics", {}).pop(f"{bool(column)} {name}", None)
    return views.render(call.store, table, {"columns", "customMetrics"})


@route("PUT", "tables/{id:table}/dataModel", needs="EditAll")
def put_data_model(call: Call, table: EntityRecord) -> Json:
    """Store a table's dbt model and its labels."""
    model = call.body("entity.data.table.DataModel")
    stored = {column["name"].lower(): column["fullyQualifiedName"] for column in columns.of(table.kind, table.doc)}
    _merge_labels(call.store, table, table.fqn, model.get("tags", []))
    for column in model.get("columns", []):
        if target := stored.get(column["name"].lower()):
            _merge_labels(call.store, table, target, column.get("tags", []))
    table.doc = table.doc | {"dataModel": model}
    return views.render(call.store, table, {"tags", "columns", "owners", "dataModel"})


def _merge_labels(store: EntityStore, table: EntityRecord, target: str, sent: list[Json]) -> None:
    """Add a model's labels. Of two that exclude each other, the model's wins."""
    labels.check(store, sent)

    def family(label: Json) -> EntityRecord | None:
        return store.get_by_name(labels.SOURCES[label["source"]], label["tagFQN"]).parent

    exclusive = {parent for parent in map(family, sent) if parent and parent.doc["mutuallyExclusive"]}
    labels.remove(table, target, [label for label in table.labels.get(target, []) if family(label) in exclusive])
    labels.add(table, target, sent)
