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
    own_links: dict[str, Link] = field(default_factory=dict)
    parts: tuple[str, ...] = ()  # the path to its columns, fields, tasks or features
    on_request: tuple[str, ...] = ()  # stored, but sent only when `fields` names it
    unnoticed: tuple[str, ...] = ()  # a write that changes only these is answered with 200 and dropped
    lost_on_patch: tuple[str, ...] = ()  # not loaded for a PATCH, which then stores the entity without them
    inherits: tuple[str, ...] = ("domains",)
    renamable: bool = False

    @property
    def role(self) -> str:
        """The field under which its descendants refer to it."""
        return "service" if self.name.endswith("Service") else self.name

    @property
    def properties(self) -> frozenset[str]:
        return sdk.properties(self.model)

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
_OWNED = ("owners", "domains")


def _kind(name: str, path: str, package: str, **options: Any) -> EntityType:
    """Describe a kind whose schemas are named in the usual way."""
    title = options.pop("title", name[0].upper() + name[1:])
    request = options.pop("request", f"api.{package}.create{title}.Create{title}Request")
    model = options.pop("model", f"entity.{package}.{name}.{title}")
    return EntityType(name, path, request, model, **options)


def _service(name: str, **options: Any) -> EntityType:
    return _kind(f"{name}Service", f"services/{name}Services", "services", unnoticed=("serviceType",), **options)


def _asset(name: str, path: str, service: str, **options: Any) -> EntityType:
    parents = options.pop("parents", {}) | {"service": f"{service}Service"}
    return _kind(name, path, "data", parents=parents, filters={"service": (f"{service}Service",)}, **options)


def _in_schema(name: str, path: str, **options: Any) -> EntityType:
    filters = {"databaseSchema": ("databaseSchema",)} | options.pop("filters", {})
    parents = {"databaseSchema": "databaseSchema"}
    return _kind(name, path, "data", parents=parents, filters=filters, inherits=_OWNED, **options)


_ALL = [
    *(_service(name) for name in ("database", "messaging", "dashboard", "pipeline", "storage")),
    _service("mlmodel", title="MlModelService"),
    _asset("database", "databases", "database", inherits=_OWNED),
    _kind(
        "databaseSchema",
        "databaseSchemas",
        "data",
        parents={"database": "database"},
        filters={"database": ("database",)},
        inherits=_OWNED,
    ),
    _in_schema(
        "table",
        "tables",
        # The server matches a prefix of the FQN, so `database` takes a schema too. The 1.12 SDK relies on that.
        filters={"database": ("database", "databaseSchema")},
        parts=("columns",),
        own_links={"followers": Link(("user",), read_only=True)},
        on_request=("tableConstraints", "schemaDefinition", "tableProfilerConfig", "dataModel"),
        unnoticed=("tablePartition", "fileFormat", *(() if sdk.V2 else ("schemaDefinition",))),
        lost_on_patch=("schemaDefinition",),
    ),
    _in_schema("storedProcedure", "storedProcedures"),
    _asset(
        "query",
        "queries",
        "database",
        own_links={"queryUsedIn": Link(("table", "dashboard")), "users": Link(("user",))},
    ),
    _asset("topic", "topics", "messaging", parts=("messageSchema", "schemaFields")),
    _asset("chart", "charts", "dashboard", own_links={"dashboards": Link(("dashboard",), "charts", sticky=True)}),
    _asset(
        "dashboard",
        "dashboards",
        "dashboard",
        own_links={"charts": Link(("chart",), "dashboards"), "dataModels": Link(("dashboardDataModel",))},
    ),
    _asset("dashboardDataModel", "dashboard/datamodels", "dashboard", parts=("columns",)),
    _asset("pipeline", "pipelines", "pipeline", parts=("tasks",), on_request=("tasks",)),
    _asset(
        "container",
        "containers",
        "storage",
        parents={"parent": "container"},
        parts=("dataModel", "columns"),
        on_request=("dataModel", "parent"),
    ),
    _asset(
        "mlmodel",
        "mlmodels",
        "mlmodel",
        title="MlModel",
        parts=("mlFeatures",),
        own_links={"dashboard": Link(("dashboard",), single=True)},
    ),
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
        own_links={"relatedTerms": Link(("glossaryTerm",), "relatedTerms")},
        inherits=(*_OWNED, "reviewers"),
        renamable=True,
    ),
    _kind("domain", "domains", "domains", parents={"parent": "domain"}, inherits=("owners",), on_request=("parent",)),
    _kind("dataProduct", "dataProducts", "domains"),
    _kind(
        "policy",
        "policies",
        "policies",
        own_links={"roles": Link(("role",), read_only=True), "teams": Link(("team",), read_only=True)},
    ),
    _kind(
        "role",
        "roles",
        "teams",
        own_links={
            "policies": Link(("policy",), "roles"),
            "users": Link(("user",), read_only=True),
            "teams": Link(("team",), read_only=True),
        },
    ),
    _kind(
        "team",
        "teams",
        "teams",
        own_links={
            "parents": Link(("team",), "children", by_id=True),
            "children": Link(("team",), "parents", by_id=True),
            "users": Link(("user",), "teams", by_id=True),
            "defaultRoles": Link(("role",), "teams", by_id=True),
            "policies": Link(("policy",), "teams", by_id=True),
        },
    ),
    _kind(
        "user",
        "users",
        "teams",
        own_links={"teams": Link(("team",), "users", by_id=True), "roles": Link(("role",), "users", by_id=True)},
    ),
    _kind("testDefinition", "dataQuality/testDefinitions", "tests", model="tests.testDefinition.TestDefinition"),
    _kind("testSuite", "dataQuality/testSuites", "tests", model="tests.testSuite.TestSuite", inherits=_OWNED),
    _kind(
        "testCase",
        "dataQuality/testCases",
        "tests",
        model="tests.testCase.TestCase",
        own_links={"testDefinition": Link(("testDefinition",), single=True)},
        on_request=("testSuite",),
        inherits=_OWNED,
    ),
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
