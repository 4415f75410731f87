"""Renames after which the old name is another table's, so that its entity is taken over and not retired."""

from functools import partial

from airflow_provider_omgov.operators import IngestTablesOperator as Ingest
from tests.faults.stage import scenario, task
from tests.support.scripted_lake import field, plain


def curate(stage, table, sensitive):
    om = stage.om
    for part in (None, "id", "email"):
        om.edit(table, part, description=f"Of {table}")
    om.edit(table, sensitive, description="Written long ago", extension={"basis": table})
    om.tag(table, "PII.Sensitive", sensitive)
    om.tag(table, om.define_tag(table.replace(".", "_"), "ByHand"))
    om.add_test(table, "id")
    stage.admin.ok("PUT", f"/tables/{om.table(table)['id']}/tableProfilerConfig", {"excludeColumns": [sensitive]})


@scenario(Ingest)
def swapped_tables(stage):
    lake, om, person = stage.lake, stage.om, stage.person
    ingest = task(Ingest, source=stage.iceberg)
    blue, green = "sales.blue", "sales.green"
    lake.create(blue, [*plain(), field(3, "fax")])
    lake.create(green, [*plain(), field(3, "card")])
    lake.create("sales.raw")
    stage.run(stage.restriction(), ingest)
    curate(stage, blue, "fax")
    curate(stage, green, "card")
    om.draw("sales.raw", blue, [("email", "email")])
    lake.swap(blue, green)
    edits = [person.annotates("sales.raw", blue)]
    for old, new in ((blue, green), (green, blue)):
        moving, tag = partial(person.while_moving, old, new), om.define_tag(f"from_{old[6:]}", "ByHand")
        edits += [
            moving(description=f"Edited on {old}"),
            moving(column="email", description=f"Edited on the email of {old}"),
            moving(column="id", tag=tag, stays=True),
            person.on_arrival(old, new, person.describes(new, "id")),
            person.on_arrival(old, new, person.tags(new, "email")),
        ]
    return [ingest], edits


@scenario(Ingest)
def archived_and_made_again(stage):
    lake, om, person = stage.lake, stage.om, stage.person
    ingest = task(Ingest, source=stage.iceberg)
    name, archive = "sales.orders", "archive.orders_2026"
    lake.create(name, [*plain(), field(3, "fax")])
    lake.create("sales.raw")
    stage.run(stage.restriction(), ingest)
    curate(stage, name, "fax")
    om.draw("sales.raw", name, [("email", "email")])
    lake.rename(name, archive)
    lake.create(name, [field(1, "email"), field(2, "id", "long"), field(3, "fax"), field(4, "note")])
    moving = partial(person.while_moving, name, archive, stays=True)
    return [ingest], [
        moving(description="Edited on the way"),
        moving(column="fax", description="Edited on fax"),
        moving(column="email", tag="PII.Sensitive"),
        person.on_arrival(name, archive, person.describes(archive, "id")),
        person.on_arrival(name, archive, person.tags(archive, "id")),
        person.on_arrival(name, archive, person.owns(archive)),
        person.describes(name, "note"),
        person.annotates("sales.raw", name),
    ]
