"""Delta tables through the operators."""

import shutil

import pytest

from airflow_provider_omgov import FileSource, QualityTest
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.sources.delta.writing import actions, alter, commit, commits, delete_by_vector, needing, rename, write
from tests.support.tasks import counts, fails, run

KEY, MASK = "bucket.people", "********"


@pytest.fixture
def files(bucket, unique):
    return FileSource(service=unique, uri=bucket.as_uri())


@pytest.fixture
def people(bucket):
    folder = bucket / "people"
    columns = {"id": [1, 2], "grade": ["low", "top"], "desk": ["d1", "d2"], "home": [{"north": "s", "south": "t"}] * 2}
    write(folder, options={"description": "Who works here"}, **columns)
    return folder


@pytest.fixture(params=["with column mapping", "before column mapping"])
def curated(files, people, om, request):
    """Curates `grade` and `home.north`."""
    if request.param == "with column mapping":
        rename(people)
    run(IngestTablesOperator, source=files)
    for column in ("grade", "home.north"):
        om.tag(KEY, "PII.Sensitive", column)
        om.edit(KEY, column, description=f"About {column}")


def test_a_table_is_ingested_sampled_profiled_tested_and_retired(files, bucket, om, admin):
    folder = bucket / "people"
    contacts = [{"at": f"user{number}@example.com"} for number in range(3)]
    write(folder, options={"description": "All", "partition_by": "day"}, id=[1, 2, 3], day=["a"] * 3, to=contacts)
    delete_by_vector(folder, actions(folder, "add")[0], [1])
    write(bucket / "other", id=[1])
    assert counts(run(IngestTablesOperator, source=files)) == {"created": 2}
    table = om.table(KEY)
    assert (table["description"], table["tablePartition"]["columns"][0]["columnName"]) == ("All", "day")

    run(SampleDataOperator, source=files)
    assert [row[:2] for row in om.sample(KEY)["rows"]] == [[1, "a"], [3, "a"]]
    assert "example.com" not in str(om.sample(KEY))
    run(ProfileTablesOperator, source=files)
    profile = admin.ok("GET", f"/tables/{om.fqn(KEY)}/tableProfile/latest")
    assert (profile["profile"]["rowCount"], profile["columns"][0]["profile"]["sum"]) == (2, 4)
    tests = [QualityTest(table="people", test="tableRowCountToEqual", parameters={"value": 2})]
    run(QualityTestsOperator, source=files, tests=tests)
    for operator in (IngestTablesOperator, SampleDataOperator, ProfileTablesOperator):
        assert counts(run(operator, source=files))["unchanged"] == 2

    shutil.rmtree(bucket / "other")
    run(IngestTablesOperator, source=files)
    assert om.names() == ["people"]


def test_curation_follows_a_renamed_column_and_field(curated, files, people, om):
    rename(people, grade="level", home="plot", north="line")
    run(IngestTablesOperator, source=files)
    run(SampleDataOperator, source=files)
    for column, old in {"level": "grade", "plot.line": "home.north"}.items():
        assert (om.part(KEY, column)["description"], om.tags(KEY, column)) == (f"About {old}", ["PII.Sensitive"])
    assert om.sample(KEY)["rows"][0] == [1, MASK, "d1", {"line": MASK, "south": "t"}]


def test_swapped_names_leak_nothing(curated, files, people, om):
    rename(people, grade="desk", desk="grade", north="south", south="north")
    for operator in (SampleDataOperator, ProfileTablesOperator):
        assert "run IngestTablesOperator first" in fails(operator, source=files).message
    run(IngestTablesOperator, source=files)
    run(SampleDataOperator, source=files)
    assert (om.tags(KEY, "desk"), om.tags(KEY, "grade")) == (["PII.Sensitive"], [])
    assert om.sample(KEY)["rows"][0] == [1, MASK, "d1", {"south": MASK, "north": "t"}]


def test_a_table_that_was_made_again_goes_by_names(curated, files, people, om):
    rename(people, grade="desk", desk="grade")
    run(IngestTablesOperator, source=files)
    shutil.rmtree(people)
    write(people, grade=["d1"], desk=["low"])
    rename(people)
    run(IngestTablesOperator, source=files)
    assert (om.tags(KEY, "desk"), om.tags(KEY, "grade")) == (["PII.Sensitive"], [])


def test_a_table_that_loses_its_column_mapping_goes_by_names(curated, files, people, om):
    rename(people, grade="desk", desk="grade")
    run(IngestTablesOperator, source=files)
    alter(people, lambda fields: None, **{"delta.columnMapping.mode": "none"})
    run(IngestTablesOperator, source=files)
    assert (om.tags(KEY, "desk"), om.tags(KEY, "grade")) == (["PII.Sensitive"], [])


def test_a_column_that_a_rewrite_renamed_stays_masked(files, people, om):
    run(IngestTablesOperator, source=files)
    om.tag(KEY, "PII.Sensitive", "grade")
    columns = {"id": [1], "level": ["low"], "desk": ["d1"], "home": [{"north": "s", "south": "t"}]}
    write(people, "overwrite", {"schema_mode": "overwrite"}, **columns)
    run(IngestTablesOperator, source=files)
    run(SampleDataOperator, source=files)
    assert om.sample(KEY)["rows"][0][:3] == [1, MASK, "d1"]


def test_a_broken_table_or_an_unknown_feature_costs_only_its_table(files, bucket, people, om):
    for name in ("broken", "newer"):
        write(bucket / name, id=[1])
    run(IngestTablesOperator, source=files)
    commit(bucket / "newer", needing("timeMachine"))
    commits(bucket / "broken")[0].write_text("{")
    assert "broken" in fails(IngestTablesOperator, source=files).message
    assert om.names() == ["broken", "newer", "people"]
    failure = fails(SampleDataOperator, source=files)
    assert ("timeMachine" in failure.message, failure.retried) == (True, False)
    assert len(om.sample(KEY)["rows"]) == 2
