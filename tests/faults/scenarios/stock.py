"""OpenMetadata's own SQLite connector."""

from airflow_provider_omgov.operators import IngestionWorkflowOperator as Workflow
from tests.addons.sdk_workflows.sqlite import Sqlite
from tests.faults.stage import SERVICE, scenario, task

ORDERS, STAFF, BACK, NEW = "main.orders", "main.staff", "main.back", "main.refunds"


@scenario(Workflow)
def stock_metadata(stage):
    source, om, person = Sqlite(stage.folder, SERVICE), stage.om, stage.person
    ingest = task(Workflow, config=source.config(markDeletedTables=True))
    source.define(orders="id int, fax text, email text, total int", staff="id int", old="id int", back="id int")
    stage.run(ingest, stage.restriction())
    for key in (ORDERS, STAFF, BACK):
        om.edit(key, description="Written long ago", displayName="Named long ago")
    for column in ("email", "total"):
        om.edit(ORDERS, column, description="Written long ago")
        om.tag(ORDERS, "PII.Sensitive", column)
    stage.admin.ok("DELETE", f"/tables/{om.table(BACK)['id']}")
    source.sql("DROP TABLE old")
    source.define(orders="id int, email text, total text", back="id int, more text", refunds="id int")
    edits = [*person.curates(ORDERS), *person.curates(NEW), person.tags(ORDERS, "total")]
    return [ingest], [*edits, person.describes(ORDERS, "total"), person.tags(BACK), person.owns(STAFF)]


@scenario(Workflow)
def stock_lineage(stage):
    source, om, person = Sqlite(stage.folder, SERVICE), stage.om, stage.person
    source.define(orders="id int, total int")
    for view in ("big", "small"):
        source.view(view, "SELECT id, total FROM orders")
    stage.run(task(Workflow, config=source.config()), stage.restriction())
    om.draw(ORDERS, "main.big", [("id", "id")], description="Written long ago")
    lineage = task(Workflow, config=source.config("DatabaseLineage", processQueryLineage=False))
    return [lineage], [person.annotates(ORDERS, "main.big"), person.annotates(ORDERS, "main.small")]
