"""What else the stock workflows ask for: connection tests, dbt models and a table's test suite."""

from airflow_provider_omgov.sandbox import columns, labels, views
from airflow_provider_omgov.sandbox.errors import NotFound
from airflow_provider_omgov.sandbox.routes.entities import written
from airflow_provider_omgov.sandbox.routes.quality import suite_of
from airflow_provider_omgov.sandbox.routing import Call, Reply, api
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore

# Each connector's steps; a star marks one that must pass.
_CONNECTION_TESTS = {
    "Postgres": "CheckAccess* GetDatabases* GetSchemas* GetTables* GetViews GetTags GetQueries",
    "SQLite": "CheckAccess* GetSchemas* GetTables* GetViews",
    "Kafka": "GetTopics*",
    "Iceberg": "GetNamespaces* GetTables*",
    "Datalake": "ListBuckets*",
}


@api.on("GET", "services/testConnectionDefinitions/name/{fqn}")
def connection_test(_: Call, fqn: str) -> Json:
    name = fqn.removesuffix(".testConnectionDefinition")
    if name not in _CONNECTION_TESTS:
        raise NotFound(f"testConnectionDefinition instance for {fqn} not found")
    steps = [
        {"name": step.rstrip("*"), "description": step.rstrip("*"), "mandatory": step.endswith("*")}
        for step in _CONNECTION_TESTS[name].split()
    ]
    return {"name": name, "fullyQualifiedName": fqn, "steps": steps}


@api.on("PUT", "tables/{id:table}/dataModel", needs="EditAll")
def put_data_model(call: Call, table: EntityRecord) -> Json:
    """Store a table's dbt model and its labels. It makes no new version."""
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


@api.on("PUT", "dataQuality/testSuites/executable")
def put_suite_of_table(call: Call) -> Reply:
    request = call.body("api.tests.createTestSuite.CreateTestSuiteRequest")
    table = call.permitted("EditTests", call.store.get_by_name("table", request.get("basicEntityReference", "")))
    existed = call.store.find("testSuite", f"{table.fqn}.testSuite")
    return Reply(200 if existed else 201, written(call, suite_of(call, table)))
