from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.faults.person import making_work
from tests.faults.stage import scenario, task
from tests.sources.iceberg.builder import TableBuilder, field
from tests.support.lake import register
from tests.support.measuring import CASES

STAFF, TRIPS = "bucket.staff.csv", "bucket.trips.csv"
CONTRACT = """
table: {table}
name: promise
description: {about}
schema:
  - {{name: id, type: int, required: true}}
  - {{name: {column}}}
"""


def write_files(stage, rows):
    for name in ("staff", "trips"):
        lines = (f"{row},{7000 + row},{row % 2}\n" for row in range(rows))
        (stage.bucket / f"{name}.csv").write_text("id,pay,grade\n" + "".join(lines))


def ingest_files(stage):
    write_files(stage, 3)
    stage.run(stage.restriction(), task(IngestTablesOperator, source=stage.files))


def one_column_has_become_sensitive(stage, reading):
    """And another does so during the run."""
    ingest_files(stage)
    stage.run(reading)
    write_files(stage, 4)
    stage.om.tag(STAFF, "PII.Sensitive", "pay")
    person = stage.person
    edits = [*person.curates(STAFF), person.describes(TRIPS), making_work(person.tags(TRIPS, "pay", "PII.Sensitive"))]
    return [reading], edits


@scenario(SampleDataOperator)
def samples(stage):
    return one_column_has_become_sensitive(stage, task(SampleDataOperator, source=stage.files))


@scenario(ProfileTablesOperator)
def profiles(stage):
    return one_column_has_become_sensitive(stage, task(ProfileTablesOperator, source=stage.files))


@scenario(SampleDataOperator, ProfileTablesOperator)
def iceberg_rows(stage):
    table = TableBuilder(stage.folder / "staff", field(1, "id", "long"), field(2, "mail", "string"))
    table.add([(1, "a@example.com"), (2, "b@example.com")])
    register(stage.lake.folder, "hr.staff", table.commit().save())
    stage.run(stage.restriction(), task(IngestTablesOperator, source=stage.iceberg))
    dag = [task(it, source=stage.iceberg) for it in (SampleDataOperator, ProfileTablesOperator)]
    return dag, stage.person.curates("hr.staff")


@scenario(QualityTestsOperator)
def quality_tests(stage):
    def tests(most, *more):
        bounds = QualityTest("staff.csv", "columnValuesToBeBetween", "id", {"maxValue": most}, name="bounds")
        failing = QualityTest("staff.csv", "columnValuesToBeUnique", "grade", name="failing", warn=True)
        more = [QualityTest("staff.csv", "columnValuesToBeNotNull", "id", name=it, description="Ours") for it in more]
        return task(QualityTestsOperator, source=stage.files, tests=[bounds, failing, *more])

    ingest_files(stage)
    stage.run(tests(10, "retired"))
    person, fqn = stage.person, stage.om.fqn(STAFF)
    return [tests(20, "new")], [
        *person.curates(STAFF),
        making_work(person.tags(STAFF, "pay", "PII.Sensitive")),
        person.sets(CASES, f"{fqn}.id.bounds", "description"),
        person.sets(CASES, f"{fqn}.id.new", "displayName"),
    ]


@scenario(QualityTestsOperator)
def contracts(stage):
    def contract(table, about, column):
        (file := stage.folder / f"{table}.yaml").write_text(CONTRACT.format(table=table, about=about, column=column))
        return file

    ingest_files(stage)
    stage.run(task(QualityTestsOperator, source=stage.files, contract=contract("staff.csv", "First", "pay")))
    files = [contract("staff.csv", "Second", "grade"), contract("trips.csv", "New", "pay")]
    person = stage.person
    named = [f"{stage.om.fqn(key)}.dataContract_promise" for key in (STAFF, TRIPS)]
    edits = [*person.curates(TRIPS), *(person.sets("/dataContracts", fqn, "displayName") for fqn in named)]
    return [task(QualityTestsOperator, source=stage.files, contract=files)], edits
