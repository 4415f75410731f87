"""The entity types, and all that differs between them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from airflow_provider_omgov.sandbox import sdk
from airflow_provider_omgov.sandbox.errors import NotFound


@dataclass(frozen=True)
class Link:
    """A field that refers to other entities. It is stored as a list of ids."""

    to: tuple[str, ...]
    inverse: str | None = None  # the field of the other entity that points back
    by_id: bool = False  # how a create request names the others, where it does not send references
    single: bool = False
    sticky: bool = False  # a PUT that leaves it empty keeps it
    read_only: bool = False


@dataclass(frozen=True, eq=False)
class EntityType:
    name: str
    path: str
    request: str
    model: str
    parents: dict[str, str] = field(default_factory=dict)  # request field -> kind; the first one sent holds the entity
    filters: dict[str, tuple[str, ...]] = field(default_factory=dict)  # list parameter -> kinds that it may name
    parts: tuple[str, ...] = ()  # the path to its columns, fields, tasks or features
    on_request: tuple[str, ...] = ()  # stored, but sent only when `fields` names it
    unnoticed: tuple[str, ...] = ()  # a write that changes only these is answered with 200 and dropped
    lost_on_patch: tuple[str, ...] = ()  # not loaded for a PATCH, which then stores the entity without them
    inherits: tuple[str, ...] = ("domains",)
    renamable: bool = False

    @property
    def properties(self) -> frozenset[str]:
        return sdk.properties(self.model)

    @property
    def own_links(self) -> dict[str, Link]:
        return _OWN_LINKS.get(self.name, {})

    @cached_property
    def links(self) -> dict[str, Link]:
        return {name: link for name, link in (_COMMON_LINKS | self.own_links).items() if name in self.properties}


_COMMON_LINKS = {
    "owners": Link(("user", "team"), sticky=True),
    "reviewers": Link(("user", "team")),
    "experts": Link(("user",)),
    "domains": Link(("domain",), sticky=True),
    "dataProducts": Link(("dataProduct",), sticky=True),
}
_OWN_LINKS = {
    "table": {"followers": Link(("user",), read_only=True)},
    "query": {"queryUsedIn": Link(("table", "dashboard")), "users": Link(("user",))},
    "chart": {"dashboards": Link(("dashboard",), "charts", sticky=True)},
    "dashboard": {"charts": Link(("chart",), "dashboards"), "dataModels": Link(("dashboardDataModel",))},
    "mlmodel": {"dashboard": Link(("dashboard",), single=True)},
    "glossaryTerm": {"relatedTerms": Link(("glossaryTerm",), "relatedTerms")},
    "policy": {"roles": Link(("role",), read_only=True), "teams": Link(("team",), read_only=True)},
    "role": {
        "policies": Link(("policy",), "roles"),
        "users": Link(("user",), read_only=True),
        "teams": Link(("team",), read_only=True),
    },
    "team": {
        "parents": Link(("team",), "children", by_id=True),
        "children": Link(("team",), "parents", by_id=True),
        "users": Link(("user",), "teams", by_id=True),
        "defaultRoles": Link(("role",), "teams", by_id=True),
        "policies": Link(("policy",), "teams", by_id=True),
    },
    "user": {"teams": Link(("team",), "users", by_id=True), "roles": Link(("role",), "users", by_id=True)},
    "testCase": {"testDefinition": Link(("testDefinition",), single=True)},
}
_OWNED = ("owners", "domains")


def field_for(holder: str) -> str:
    """Return the field by which an entity refers to an ancestor of this kind."""
    return "service" if holder.endswith("Service") else holder


def _kind(name: str, path: str, package: str, title: str = "", **options: Any) -> EntityType:
    """Describe a kind whose schemas are named in the usual way."""
    title = title or name[0].upper() + name[1:]
    model = f"{'' if package == 'tests' else 'entity.'}{package}.{name}.{title}"
    return EntityType(name, path, f"api.{package}.create{title}.Create{title}Request", model, **options)


def _service(name: str, title: str = "") -> EntityType:
    return _kind(f"{name}Service", f"services/{name}Services", "services", title, unnoticed=("serviceType",))


def _asset(name: str, path: str, holder: str, **options: Any) -> EntityType:
    """Describe a kind that is created in, and listed by, an entity of the kind `holder`."""
    parents = options.pop("parents", {}) | {field_for(holder): holder}
    filters = {field_for(holder): (holder,)} | options.pop("filters", {})
    return _kind(name, path, "data", parents=parents, filters=filters, **options)


_ALL = [
    *(_service(name) for name in ("database", "messaging", "dashboard", "pipeline", "storage")),
    _service("mlmodel", title="MlModelService"),
    _asset("database", "databases", "databaseService", inherits=_OWNED),
    _asset("databaseSchema", "databaseSchemas", "database", inherits=_OWNED),
    _asset(
        "table",
        "tables",
        "databaseSchema",
        # The server matches a prefix of the FQN, so `database` takes a schema too. The 1.12 SDK relies on that.
        filters={"database": ("database", "databaseSchema")},
        parts=("columns",),
        on_request=("tableConstraints", "schemaDefinition", "tableProfilerConfig", "dataModel"),
        unnoticed=("tablePartition", "fileFormat"),
        # OpenMetadata's issues 29438 and 32625 report this from 1.11 on. A 1.6 server keeps the definition.
        lost_on_patch=("schemaDefinition",),
        inherits=_OWNED,
    ),
    _asset("storedProcedure", "storedProcedures", "databaseSchema", inherits=_OWNED),
    _asset("query", "queries", "databaseService"),
    _asset("topic", "topics", "messagingService", parts=("messageSchema", "schemaFields")),
    _asset("chart", "charts", "dashboardService"),
    _asset("dashboard", "dashboards", "dashboardService"),
    _asset("dashboardDataModel", "dashboard/datamodels", "dashboardService", parts=("columns",)),
    _asset("pipeline", "pipelines", "pipelineService", parts=("tasks",), on_request=("tasks",)),
    _asset(
        "container",
        "containers",
        "storageService",
        parents={"parent": "container"},
        parts=("dataModel", "columns"),
        on_request=("dataModel", "parent"),
    ),
    _asset("mlmodel", "mlmodels", "mlmodelService", title="MlModel", parts=("mlFeatures",)),
    _kind(
        "ingestionPipeline",
        "services/ingestionPipelines",
        "services.ingestionPipelines",
        parents={"service": "databaseService"},
        filters={"service": ("databaseService", "messagingService", "dashboardService")},
    ),
    _kind("classification", "classifications", "classification", renamable=True),
    _kind(
        "tag",
        "tags",
        "classification",
        parents={"parent": "tag", "classification": "classification"},
        filters={"parent": ("classification", "tag")},
        inherits=_OWNED,
        renamable=True,
    ),
    _kind("glossary", "glossaries", "data", renamable=True),
    _kind(
        "glossaryTerm",
        "glossaryTerms",
        "data",
        parents={"parent": "glossaryTerm", "glossary": "glossary"},
        filters={"parent": ("glossaryTerm",), "glossary": ("glossary",)},
        inherits=(*_OWNED, "reviewers"),
        renamable=True,
    ),
    _kind("domain", "domains", "domains", parents={"parent": "domain"}, inherits=("owners",), on_request=("parent",)),
    _kind("dataProduct", "dataProducts", "domains"),
    _kind("policy", "policies", "policies"),
    *(_kind(name, f"{name}s", "teams") for name in ("role", "team", "user")),
    _kind("testDefinition", "dataQuality/testDefinitions", "tests"),
    _kind("testSuite", "dataQuality/testSuites", "tests", inherits=_OWNED),
    _kind("testCase", "dataQuality/testCases", "tests", on_request=("testSuite",), inherits=_OWNED),
    _kind("dataContract", "dataContracts", "data"),
    EntityType(
        "kpi",
        "kpi",
        "api.dataInsight.kpi.createKpiRequest.CreateKpiRequest",
        "dataInsight.kpi.kpi.Kpi",
        on_request=("dataInsightChart",),
    ),
    EntityType(
        "type", "metadata/types", "api.createType.CreateType", "entity.type.Type", on_request=("customProperties",)
    ),
]
KINDS = {kind.name: kind for kind in _ALL}


def named(name: str) -> EntityType:
    if name not in KINDS:
        raise NotFound(f"Entity type {name} not found")
    return KINDS[name]
