"""A catalog on which each of the release's tasks has run, and which people have edited since."""

import os
from pathlib import Path

from airflow_provider_omgov import CsvSource, Edge, QualityTest, Selector, operators
from tests.released.half_done import DAILY, LAKE, ORDERS, RAW, SERVICE, Lake
from tests.support.payloads import add, ref
from tests.support.scripted_lake import field, plain

# A folder is known by a digest of its absolute path. This one means the working directory on any Linux machine.
FILES = CsvSource(service=SERVICE, uri="file:///proc/self/cwd/bucket")
TRIPS, OLD, BACK = "bucket.trips.csv", "sales.old", "sales.back"
FQN = f"{SERVICE}.default."
SALES = Selector(service=SERVICE, schema="sales", table=["orders", "raw"])
TERMS = "name,description,synonyms\nRevenue,Money in,sales;turnover\nChurn,Customers lost,\n"
CONTRACT = "table: trips.csv\nname: trips\ndescription: One row a trip.\nschema:\n  - {name: id, type: long}\n"

TASKS = {
    "restrict": (
        operators.RestrictAccessOperator,
        {
            "select": Selector(service=SERVICE, schema="sales"),
            "tag": "DataAccess.Lake",
            "teams": ["contractors", "interns"],
            "allow_empty": True,
        },
    ),
    "ingest": (operators.IngestTablesOperator, {"source": LAKE, "tags": ["PersonalData.Personal"]}),
    "ingest_files": (operators.IngestTablesOperator, {"source": FILES}),
    "tag": (
        operators.BulkTagOperator,
        {"select": Selector(service=SERVICE, table=["raw", "orders"], column="id"), "tags": ["PII.NonSensitive"]},
    ),
    "curate": (
        operators.CurateOperator,
        {"select": SALES, "owners": ["finance"], "domain": "Sales", "tier": "Tier2", "properties": {"days": 365}},
    ),
    "glossary": (operators.ImportGlossaryOperator, {"glossary": "Business", "file": "terms.csv"}),
    "lineage": (
        operators.EmitLineageOperator,
        {
            "edges": [
                Edge(FQN + RAW, FQN + ORDERS, columns={"email": ["email"]}, sql="INSERT INTO orders SELECT * FROM raw"),
                Edge(FQN + ORDERS, FQN + DAILY, columns={"email": ["email"]}),
            ]
        },
    ),
    "propagate": (operators.PropagateTagsOperator, {"select": Selector(service=SERVICE), "tags": ["PII.Sensitive"]}),
    "sample": (operators.SampleDataOperator, {"source": FILES}),
    "profile": (operators.ProfileTablesOperator, {"source": FILES}),
    "sample_lake": (operators.SampleDataOperator, {"source": LAKE, "only": [RAW]}),
    "profile_lake": (operators.ProfileTablesOperator, {"source": LAKE, "only": [RAW]}),
    "check": (
        operators.QualityTestsOperator,
        {
            "source": FILES,
            "tests": [
                QualityTest("trips.csv", "columnValuesToBeUnique", "id", name="unique", description="From the task"),
                QualityTest("trips.csv", "columnValuesToBeNotNull", "stop", name="named", description="From the task"),
                QualityTest("trips.csv", "columnValuesToBeUnique", "stop", name="once", warn=True),
            ],
            "contract": "contract.yaml",
        },
    ),
    "report": (
        operators.OwnerReportOperator,
        {"folder": "file:///proc/self/cwd/reports", "targets": {"owner": 95, "description": 80}},
    ),
}


def run(task_id, **changes):
    operator, arguments = TASKS[task_id]
    return operator(task_id=task_id, **arguments | changes).execute({})


def first_sources():
    Path("bucket").mkdir()
    (trips := Path("bucket/trips.csv")).write_text("id,stop,riders\n1,Mapo,5\n2,Guro,7\n3,Guro,2\n")
    os.utime(trips, (1_700_000_000, 1_700_000_000))
    Path("terms.csv").write_text(TERMS)
    Path("contract.yaml").write_text(CONTRACT)
    lake = Lake()
    lake.create(RAW, comment="From the source")
    lake.create(ORDERS, [*plain(), field(3, "fax")], comment="From the source")
    for key in (DAILY, OLD, BACK):
        lake.create(key)
    return lake


def change_sources(lake):
    """Returns the table that was dropped."""
    lake.alter(ORDERS, plain())
    lake.rename(OLD, "sales.new")
    return lake.drop(BACK)


def history(om):
    """Only the recorder runs this."""
    admin, lake = om.admin, first_sources()
    teams = {
        name: admin.ok("POST", "/teams", {"name": name, "teamType": "Group"})
        for name in ("contractors", "interns", "finance", "audit")
    }
    for name in ("Sales", "Retail"):
        admin.ok("PUT", "/domains", {"name": name, "description": "d", "domainType": "Aggregate"})
    for task_id in ("restrict", "ingest", "ingest_files"):
        run(task_id)

    om.tag(RAW, "PII.Sensitive", "email")
    om.tag(RAW, "PII.NonSensitive", "id")
    om.edit(ORDERS, "fax", description="By hand")
    om.tag(ORDERS, "PII.Sensitive", "fax")
    om.edit(OLD, description="By hand")
    om.edit(BACK, description="By hand")
    om.add_test(BACK, "email")
    admin.ok("DELETE", f"/dataQuality/testCases/{om.add_test(BACK, 'id')['id']}")
    om.draw(ORDERS, DAILY, [("id", "id")])
    change_sources(lake)
    for task_id in TASKS:
        run(task_id)

    om.edit(ORDERS, description="By hand", owners=[ref(teams["audit"], "team")])
    _edit(admin, "/glossaryTerms", "Business.Churn", add("/description", "By hand"))
    _edit(admin, "/glossaryTerms", "Business.Revenue", add("/synonyms/-", "income"))
    _edit(admin, "/dataQuality/testCases", f"{FQN}bucket.%22trips.csv%22.stop.named", add("/description", "By hand"))
    _edit(admin, "/kpi", "omgov-description-coverage", add("/targetValue", 70))
    run("ingest")  # puts back the definitions that people's edits erased


def _edit(admin, route, name, operation):
    admin.ok("PATCH", f"{route}/{admin.ok('GET', f'{route}/name/{name}')['id']}", [operation])
