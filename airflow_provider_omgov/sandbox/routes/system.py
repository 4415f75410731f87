"""What a new server says of itself: its version, its profiler settings and its connection tests."""

from airflow_provider_omgov.sandbox import releases
from airflow_provider_omgov.sandbox.errors import NotFound
from airflow_provider_omgov.sandbox.routing import Call, Reply, route
from airflow_provider_omgov.sandbox.sdk import Json


@route("GET", "system/version", public=True)
def version(_: Call) -> Json:
    return {"version": releases.posed(), "revision": "omgov-sandbox", "timestamp": 0}


@route("GET", "system/settings/profilerConfiguration")
def profiler_settings(call: Call) -> Reply:
    """Answer that there are no profiler settings, as a new server does."""
    if not call.subject.is_bot:
        call.subject.require_admin()
    return Reply(204, None)


# Each connector's steps; a star marks one that must pass.
_CONNECTION_TESTS = {
    "Postgres": "CheckAccess* GetDatabases* GetSchemas* GetTables* GetViews GetTags GetQueries",
    "SQLite": "CheckAccess* GetSchemas* GetTables* GetViews",
    "Kafka": "GetTopics*",
    "Iceberg": "GetNamespaces* GetTables*",
    "Datalake": "ListBuckets*",
}


@route("GET", "services/testConnectionDefinitions/name/{fqn}")
def connection_test(_: Call, fqn: str) -> Json:
    name = fqn.removesuffix(".testConnectionDefinition")
    if name not in _CONNECTION_TESTS:
        raise NotFound(f"testConnectionDefinition instance for {fqn} not found")
    steps = [
        {"name": step.rstrip("*"), "description": step.rstrip("*"), "mandatory": step.endswith("*")}
        for step in _CONNECTION_TESTS[name].split()
    ]
    return {"name": name, "fullyQualifiedName": fqn, "steps": steps}
