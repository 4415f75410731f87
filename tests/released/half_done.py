"""Four changes at the source, each to a catalog that people have curated. The release is killed as it follows them."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from airflow_provider_omgov import Edge, IcebergSource
from airflow_provider_omgov.operators import EmitLineageOperator, IngestTablesOperator
from airflow_provider_omgov.sandbox import sdk
from tests.support.payloads import add, label, ref
from tests.support.scripted_lake import ScriptedLake, field, plain

SERVICE = "lake"
LAKE = IcebergSource(service=SERVICE, conn_id="lake")
# A source is known by a digest of its address, so the address is relative to the working directory.
LAKE_CONNECTION = {"conn_type": "omgov_iceberg", "extra": {"type": "sql", "uri": "sqlite:///lake/catalog.db"}}
ORDERS, RETURNS, PURCHASES, RAW, DAILY = "sales.orders", "sales.returns", "shop.purchases", "sales.raw", "sales.daily"
OWN_COLUMN = {ORDERS: "fax", RETURNS: "card"}
"""The column by which a person tells each curated table from the others, whatever its name is."""


class Lake(ScriptedLake):
    """In the working directory. Its tables have the same UUIDs every time."""

    def __init__(self):
        super().__init__(Path("lake"))
        self._made = 0

    def create(self, key, fields=None, **properties):
        self._made += 1
        table = {"uuid": str(uuid.UUID(int=self._made)), "fields": fields or plain(), "properties": properties}
        self.put_back(key, table | {"identifier": []})


def ingest(**arguments):
    return IngestTablesOperator(task_id="ingest", source=LAKE, **arguments).execute({})


def declare_edge(om, *sources, **arguments):
    edges = [Edge(om.fqn(source), om.fqn(DAILY), columns={"email": ["email"]}) for source in sources]
    return EmitLineageOperator(task_id="lineage", edges=edges, **arguments).execute({})


def columns(own_column):
    return [*plain(), field(3, own_column), field(4, "total", "int")]


@dataclass(frozen=True)
class Story:
    curated: tuple[str, ...]
    change: Callable[[Lake], None]

    def lake(self):
        """The source before the change."""
        lake = Lake()
        for key in self.curated:
            lake.create(key, columns(OWN_COLUMN[key]))
        lake.create(RAW)
        lake.create(DAILY)
        return lake

    def curate(self, om):
        """What people and other tasks did before the change. Only the recorder runs this."""
        for key in self.curated:
            _curate(om, key, in_product=self.change is not _swap)  # a data product keeps a table in its domain
        declare_edge(om, ORDERS)
        if self.change is _change_columns:
            ends = {"columns": ["email"], "referredColumns": [f"{om.fqn(ORDERS)}.email"]}
            # Server 1.12 refuses to correct a key soon after the bot's own edit, so the bot must have none to make.
            definition = om.table(RAW)["schemaDefinition"]
            om.edit(RAW, tableConstraints=[{"constraintType": "FOREIGN_KEY", **ends}], schemaDefinition=definition)


def _curate(om, key, *, in_product):
    """Each value names its table, so that it shows when it arrives on the wrong one."""
    admin, name, own_column = om.admin, key.partition(".")[2], OWN_COLUMN[key]
    team = admin.ok("POST", "/teams", {"name": name, "teamType": "Group"})
    domain = admin.ok("PUT", "/domains", {"name": name, "description": "d", "domainType": "Aggregate"})
    product = admin.ok("PUT", "/dataProducts", {"name": name, "description": "d", "domains": [name]})
    string = admin.ok("GET", "/metadata/types/name/string")
    basis = {"name": "basis", "description": "d", "propertyType": ref(string, "type")}
    admin.ok("PUT", f"/metadata/types/{admin.ok('GET', '/metadata/types/name/table')['id']}", basis)
    table = f"/tables/{om.table(key)['id']}"
    values = {
        "/description": f"All {name}",
        "/owners": [ref(team, "team")],
        "/domains": [ref(domain, "domain")],
        "/dataProducts": [ref(product, "dataProduct")] if in_product else [],
        "/tags": [label(om.define_tag(name, "ByHand")), label(om.define_term(name), source="Glossary")],
        "/extension/basis": f"Contract on {name}",
        "/certification": {"tagLabel": label("Certification.Gold"), "appliedDate": 0, "expiryDate": 0},
        "/retentionPeriod": "P90D",
        "/sourceUrl": f"https://example.com/{name}",
        "/columns/1/description": f"The email of {name}",
        "/columns/1/displayName": f"Email of {name}",
        "/columns/1/extension": {"basis": f"Consent to {name}"},
        "/columns/1/tags": [label("PII.Sensitive")],
        "/columns/2/description": f"The {own_column} of {name}",
        "/columns/3/description": f"The total of {name}",
        "/columns/3/tags": [label(f"ByHand.{name}")],
    }
    admin.ok("PATCH", table, [add(path, value) for path, value in values.items()])
    filled = sdk.defaults("entity.data.table.TableProfilerConfig")  # a server adds them; the release's sandbox did not
    settings = filled | {"excludeColumns": ["email"], "sampleDataCount": len(name)}
    admin.ok("PUT", f"{table}/tableProfilerConfig", settings)
    admin.ok("PUT", f"{table}/customMetric", {"name": name, "expression": "select 1", "columnName": "email"})
    om.draw(RAW, key, [("email", "email"), ("id", "total")], description=f"Fills {name}", sqlQuery="SELECT 1")
    case = om.add_test(key, "email")
    admin.ok("PATCH", f"/dataQuality/testCases/{case['id']}", [add("/description", f"Checks {name}")])


def _rename(lake):
    lake.rename(ORDERS, PURCHASES)


def _rename_and_reuse_the_name(lake):
    lake.rename(ORDERS, PURCHASES)
    lake.create(ORDERS, columns("note"))


def _swap(lake):
    lake.swap(ORDERS, RETURNS)


def _change_columns(lake):
    lake.alter(ORDERS, [field(1, "id", "long"), field(2, "mail"), field(3, "fax"), field(4, "total", "long")])


STORIES = {
    "renamed": Story((ORDERS,), _rename),
    "name_taken": Story((ORDERS,), _rename_and_reuse_the_name),
    "swapped": Story((ORDERS, RETURNS), _swap),
    "columns_changed": Story((ORDERS,), _change_columns),
}
