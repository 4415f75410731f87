"""Where each kind of entity lives in the API and in the UI."""

from dataclasses import dataclass

from airflow_provider_omgov.openmetadata import names

_COMMON = "tags,owners,domains,extension"
_CURATION = f"{_COMMON},dataProducts,certification"


@dataclass(frozen=True)
class Kind:
    route: str
    page: str
    fields: str = _CURATION
    columns_at: tuple[str, ...] = ()

    @property
    def keeps_state(self) -> bool:
        return "extension" in self.fields


ASSETS_OF_SERVICE = {
    "databaseService": ("table",),
    "messagingService": ("topic",),
    "dashboardService": ("dashboard", "chart", "dashboardDataModel"),
    "pipelineService": ("pipeline",),
    "storageService": ("container",),
    "mlmodelService": ("mlmodel",),
}
KINDS = {
    **{kind: Kind(f"/services/{kind}s", f"service/{kind}s", fields="tags,owners") for kind in ASSETS_OF_SERVICE},
    "database": Kind("/databases", "database"),
    "databaseSchema": Kind("/databaseSchemas", "databaseSchema"),
    "table": Kind(
        "/tables", "table", f"{_CURATION},columns,tableConstraints,tablePartition,schemaDefinition", ("columns",)
    ),
    "storedProcedure": Kind("/storedProcedures", "storedProcedure"),
    "topic": Kind("/topics", "topic", f"{_CURATION},messageSchema", ("messageSchema", "schemaFields")),
    "dashboard": Kind("/dashboards", "dashboard"),
    "chart": Kind("/charts", "chart"),
    "dashboardDataModel": Kind("/dashboard/datamodels", "dashboardDataModel", f"{_CURATION},columns", ("columns",)),
    "pipeline": Kind("/pipelines", "pipeline"),
    "container": Kind("/containers", "container", f"{_CURATION},dataModel", ("dataModel", "columns")),
    "glossaryTerm": Kind("/glossaryTerms", "glossary", f"{_COMMON},relatedTerms,reviewers"),
    "mlmodel": Kind("/mlmodels", "mlmodel", columns_at=("mlFeatures",)),
}
PARENT_KIND = {"table": "databaseSchema", "databaseSchema": "database", "database": "databaseService"}

OUR_SERVICE_TYPES = ("CustomDatabase", "Iceberg", "Datalake", "DeltaLake")
"""The types of service that ingestion may write to."""


def holder_of(kind: str, fqn: str) -> tuple[str, str]:
    """The kind and FQN of the database or service by which such an asset is listed."""
    if kind in ("table", "databaseSchema"):
        return "database", names.join(*names.split(fqn)[:2])
    services = (service for service, kinds in ASSETS_OF_SERVICE.items() if kind in (service, *kinds))
    return next(services, "databaseService"), names.join(*names.split(fqn)[:1])
