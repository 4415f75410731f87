"""What a task reads and writes for a stock workflow, outside the SDK."""

from typing import Any

from airflow_provider_omgov.openmetadata.entities import Asset, Column
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import KINDS

_DELETED = {
    "DatabaseMetadata": ("Tables", "StoredProcedures"),
    "MessagingMetadata": ("Topics",),
    "DashboardMetadata": ("Dashboards", "DataModels", "Charts"),
    "PipelineMetadata": ("Pipelines",),
    "MlModelMetadata": ("MlModels",),
    "StorageMetadata": ("Containers",),
    "SearchMetadata": ("SearchIndexes",),
    "ApiMetadata": ("ApiCollections",),
}
FILTERS = dict.fromkeys(("DatabaseMetadata", "Profiler", "AutoClassification", "DBT"), "tableFilterPattern") | {
    f"{family}Metadata": f"{asset}FilterPattern"
    for family, asset in (("Messaging", "topic"), ("Dashboard", "dashboard"), ("Pipeline", "pipeline"))
}
_AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "DatabaseUsage": ("usage", {}),
    "DatabaseLineage": ("lineage", {}),
    "Profiler": ("profiler", {}),
    "AutoClassification": ("autoClassification", {}),
    "TestSuite": ("TestSuite", {}),
    "DBT": ("dbt", {"dbtConfigSource": {"dbtConfigType": "local", "dbtManifestFilePath": "see the task in Airflow"}}),
}


def no_deletions(kind: str, is_v2: bool) -> dict[str, bool]:
    """Return the settings that turn deletion off. By default a workflow deletes even what it could not read."""
    return {f"markDeleted{assets}": False for assets in _DELETED.get(kind, ()) if is_v2 or assets != "Charts"}


def type_of(column: Column) -> tuple[str | None, str | None]:
    """Return the type by which the server knows a column. If it changes, the column counts as new."""
    return column.data_type, column.array_data_type


def has_connection(http: Http, service: Asset) -> bool:
    return bool((http.get(f"{KINDS[service.kind].route}/{service.id}").get("connection") or {}).get("config"))


def agent_type(kind: str, is_v2: bool) -> tuple[str, dict[str, Any]]:
    """Return the type and config of a workflow's agent. Run from the UI, it would find and delete nothing."""
    pipeline_type, config = _AGENTS.get(kind, ("metadata", {}))
    nothing = {FILTERS[kind]: {"excludes": [".*"]}} if kind in FILTERS else {}
    return pipeline_type, {"type": kind, **config, **nothing, **no_deletions(kind, is_v2)}
