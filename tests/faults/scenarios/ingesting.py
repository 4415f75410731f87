import shutil

from airflow_provider_omgov import Edge, FileSource
from airflow_provider_omgov.operators import EmitLineageOperator, RestrictAccessOperator, SampleDataOperator
from airflow_provider_omgov.operators import IngestTablesOperator as Ingest
from tests.faults.stage import scenario, task
from tests.support.measuring import CASES
from tests.support.mixed_bucket import write_delta, write_lines, write_mixed, write_workbook
from tests.support.payloads import add, column, label
from tests.support.scripted_lake import field, plain


@scenario(RestrictAccessOperator, Ingest)
def first_ingestion(stage):
    stage.admin.ok("POST", "/users", {"name": "etl", "email": "etl@example.com"})
    stage.lake.create("sales.orders", comment="From the source", owner="etl")
    stage.lake.create("sales.refunds", [field(1, "id", "long", doc="From the source")])
    stage.lake.create("hr.staff")
    person = stage.person
    edits = [
        *person.curates("sales.orders"),
        *person.curates("sales.refunds"),
        person.draws("hr.staff", "sales.orders"),
    ]
    edits.append(person.describes("hr.staff", field="displayName"))
    return [stage.restriction(), task(Ingest, source=stage.iceberg, tags=["Tier.Tier3"])], edits


@scenario(Ingest)
def changed_columns(stage):
    lake, om, person = stage.lake, stage.om, stage.person
    ingest = task(Ingest, source=stage.iceberg)
    lake.create("sales.orders", [*plain(), field(3, "total", "int"), field(4, "fax")])
    lake.create("sales.daily", [*plain(), field(3, "total", "int")])
    lake.create("sales.raw")
    stage.run(stage.restriction(), ingest)
    for name in ("email", "fax"):
        om.tag("sales.orders", "PII.Sensitive", name)
    om.tag("sales.orders", "Tier.Tier1", "total")
    om.edit("sales.orders", "email", extension={"basis": "consent"})
    om.draw("sales.orders", "sales.daily", [("email", "email"), ("total", "total")], sqlQuery="SELECT 1")
    om.add_test("sales.orders", "email")
    om.put_sample("sales.orders", [1, "a@example.com", 2, "555"])
    lake.alter("sales.orders", [plain()[0], field(2, "mail"), field(3, "total", "long"), field(5, "note")])
    lake.alter("sales.daily", [*plain(), field(3, "sum", "int")])
    return [ingest], [
        *person.curates("sales.orders"),
        person.describes("sales.orders", "email|mail"),
        person.tags("sales.orders", "email|mail"),
        person.tags("sales.orders", "total"),
        person.tags("sales.orders", "note"),
        person.describes("sales.daily", "total|sum"),
        person.annotates("sales.orders", "sales.daily"),
        person.links("sales.orders", "sales.daily", "id", "id"),
        person.draws("sales.raw", "sales.orders"),
    ]


@scenario(Ingest)
def renamed_table(stage, with_test=True):
    lake, om, person = stage.lake, stage.om, stage.person
    ingest = task(Ingest, source=stage.iceberg)
    for name in ("orders", "raw", "daily", "audit"):
        lake.create(f"sales.{name}")
    edge = Edge(om.fqn("sales.orders"), om.fqn("sales.daily"), columns={"id": ["id"]})
    stage.run(stage.restriction(), ingest, task(EmitLineageOperator, edges=[edge]))
    om.edit("sales.orders", description="Written long ago", retentionPeriod="P90D")
    stage.admin.ok("PUT", f"/tables/{om.table('sales.orders')['id']}/tableProfilerConfig", {"excludeColumns": ["id"]})
    om.edit("sales.orders", "email", description="Written long ago", extension={"basis": "consent"})
    om.tag("sales.orders", "PII.Sensitive", "email")
    om.tag("sales.orders", "Tier.Tier1")
    om.tag("sales.orders", "Tier.Tier2", "id")
    om.draw("sales.raw", "sales.orders", [("email", "email")])
    if with_test:
        om.add_test("sales.orders", "id")
    lake.rename("sales.orders", "shop.purchases")
    old, new = "sales.orders|shop.purchases", "shop.purchases|sales.orders"
    return [ingest], [
        *person.curates(old),
        person.describes(new, "email"),
        person.tags(new, "email"),
        person.untags(old, "Tier.Tier1"),
        person.untags(new, "Tier.Tier2", "id"),
        person.annotates("sales.raw", old),
        person.links(old, "sales.daily", "email", "email"),
        person.draws(old, "sales.audit"),
    ]


@scenario(Ingest)
def renamed_back(stage, with_test=True):
    lake, om, person = stage.lake, stage.om, stage.person
    ingest = task(Ingest, source=stage.iceberg)
    for name in ("orders", "raw", "daily", "audit"):
        lake.create(f"sales.{name}")
    stage.run(stage.restriction(), ingest)
    om.draw("sales.raw", "sales.orders", [("email", "email")], description="Older")
    om.draw("sales.orders", "sales.daily", [("id", "id")])
    if with_test:
        om.add_test("sales.orders", "id")
    lake.rename("sales.orders", "shop.purchases")
    stage.run(ingest)
    om.draw("sales.raw", "shop.purchases", [("id", "id")], description="Newer")
    om.tag("shop.purchases", "PII.Sensitive", "email")
    curation = [add("/description", "Newer"), add("/tags", [label("PersonalData.Personal")])]
    if with_test:
        stage.admin.ok("PATCH", f"{CASES}/name/{om.fqn('shop.purchases')}.id.filled", curation)
    lake.rename("shop.purchases", "sales.orders")
    old = "shop.purchases|sales.orders"
    return [ingest], [
        *person.curates(old),
        person.annotates(old, "sales.daily"),
        person.links("sales.raw", old, "email", "id"),
        person.draws(old, "sales.audit"),
    ]


@scenario(Ingest)
def renamed_without_tests(stage):
    """So the old entity is soft-deleted before the new one is made."""
    return renamed_table(stage, with_test=False)


@scenario(Ingest)
def renamed_back_without_tests(stage):
    return renamed_back(stage, with_test=False)


@scenario(Ingest)
def renamed_neighbours(stage):
    lake, om, person = stage.lake, stage.om, stage.person
    ingest, names = task(Ingest, source=stage.iceberg), ("raw", "orders", "daily")
    for name in names:
        lake.create(f"sales.{name}")
    edge = Edge(om.fqn("sales.raw"), om.fqn("sales.orders"), columns={"email": ["email"]})
    stage.run(stage.restriction(), ingest, task(EmitLineageOperator, edges=[edge]))
    om.draw("sales.orders", "sales.daily", [("email", "email")], description="Written long ago")
    om.add_test("sales.daily", "id")
    for name in names:
        lake.rename(f"sales.{name}", f"shop.{name}")
    lake.alter("shop.orders", [plain()[0], field(2, "mail")])
    return [ingest], [edit for name in names for edit in person.curates(f"sales.{name}|shop.{name}")[:2]]


@scenario(Ingest)
def dropped_and_restored_tables(stage):
    lake, person = stage.lake, stage.person
    ingest = task(Ingest, source=stage.iceberg)
    for name in ("orders", "old", "back", "replaced"):
        lake.create(f"sales.{name}")
    stage.run(stage.restriction(), ingest)
    stage.om.tag("sales.back", "PII.Sensitive", "email")
    stage.om.add_test("sales.old", "id")
    away = lake.drop("sales.back")
    stage.run(ingest)
    lake.put_back("sales.back", away)
    lake.drop("sales.old")
    lake.drop("sales.replaced")
    lake.create("sales.replaced", [field(7, "id", "long"), field(8, "more")])
    return [ingest], [*person.curates("sales.back"), *person.curates("sales.replaced")]


@scenario(Ingest)
def changed_files(stage):
    bucket, person = stage.bucket, stage.person
    ingest = task(Ingest, source=stage.files)
    for name in ("trips", "stops", "old"):
        (bucket / f"{name}.csv").write_text("id,name,riders\n1,Mapo,5\n2,Guro,7\n")
    stage.run(stage.restriction(), ingest)
    stage.om.tag("bucket.trips.csv", "Tier.Tier1", "riders")
    stage.om.draw("bucket.stops.csv", "bucket.trips.csv", [("riders", "riders")])
    (bucket / "trips.csv").write_text("id,name,riders,line\n1,Mapo,5.5,A\n2,Guro,7.5,B\n")
    (bucket / "new.csv").write_bytes("id,역명\n1,서울역\n2,시청역\n".encode("cp949"))
    (bucket / "old.csv").unlink()
    edits = [*person.curates("bucket.trips.csv"), *person.curates("bucket.new.csv")]
    return [ingest], [*edits, person.tags("bucket.trips.csv", "riders")]


@scenario(Ingest)
def mixed_files(stage):
    """A Delta table and the fields in a list are adopted, while a sheet and a folder go."""
    bucket, person, om = stage.bucket, stage.person, stage.om
    ingest = task(Ingest, source=FileSource(service=om.service, uri=bucket.as_uri()))
    write_mixed(bucket)
    stage.run(stage.restriction(), ingest)
    write_delta(bucket / "old/refunds")
    write_lines(bucket / "visits.jsonl", [{"id": 1, "wards": [{"name": "east"}]}])
    wards = column("wards", "ARRAY", arrayDataType="STRUCT", children=[column("name", "STRING", description="Theirs")])
    for name, other in (("refunds", column("contact", "STRING")), ("visits.jsonl", wards)):
        columns = [column("id", tags=[label("PII.Sensitive")]), other]
        stage.admin.ok(
            "PUT", "/tables", {"name": name, "databaseSchema": f"{om.service}.default.bucket", "columns": columns}
        )
    stage.run(stage.restriction())
    write_workbook(bucket / "budget.xlsx", "2025", "2026")
    shutil.rmtree(bucket / "stops")
    return [ingest], [*person.curates("bucket.refunds"), *person.curates("bucket.visits.jsonl")]


@scenario(RestrictAccessOperator, Ingest, EmitLineageOperator, SampleDataOperator)
def the_readmes_dag(stage):
    om, person = stage.om, stage.person
    for name in ("trips", "stops"):
        (stage.bucket / f"{name}.csv").write_text("id,mail\n1,a@example.com\n2,b@example.com\n")
    edge = Edge(om.fqn("bucket.stops.csv"), om.fqn("bucket.trips.csv"), columns={"id": ["id"]})
    dag = [
        stage.restriction(),
        task(Ingest, source=stage.files),
        task(EmitLineageOperator, edges=[edge]),
        task(SampleDataOperator, source=stage.files),
    ]
    return dag, [*person.curates("bucket.trips.csv"), person.annotates("bucket.stops.csv", "bucket.trips.csv")]
