"""A bucket of many formats, through the operators."""

import logging
import shutil
from dataclasses import replace

import pytest

from airflow_provider_omgov import CsvSource, Edge, FileSource
from airflow_provider_omgov.operators import (
    EmitLineageOperator,
    IngestTablesOperator,
    ProfileTablesOperator,
    SampleDataOperator,
)
from tests.support.buckets import OnS3
from tests.support.lake import stack_catalog
from tests.support.measuring import series
from tests.support.mixed_bucket import PEOPLE, TABLES, write_mixed, write_parts, write_workbook
from tests.support.tasks import counts, fails, run


@pytest.fixture
def files(bucket, unique):
    write_mixed(bucket)
    return FileSource(service=unique, uri=bucket.as_uri())


def outcomes(report, action):
    return {it["entity"]: it["detail"] for it in report["changes"] if it["action"] == action}


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture
def s3(monkeypatch):
    return OnS3(monkeypatch)


@pytest.fixture
def iceberg_folder(s3, unique):
    (catalog := stack_catalog()).create_namespace(unique)
    table = catalog.create_table(f"{unique}.t", PEOPLE.schema, location=f"{s3.uri}/warehouse/t")
    table.append(PEOPLE)
    yield table.location()
    catalog.drop_table(f"{unique}.t")
    catalog.drop_namespace(unique)


@pytest.mark.stack
def test_a_mixed_bucket_on_minio_needs_no_settings(s3, iceberg_folder, bucket, om, proxy, unique):
    write_mixed(bucket)
    s3.copy(bucket)
    source = FileSource(service=unique, uri=s3.uri, conn_id=s3.conn_id)

    report = run(IngestTablesOperator, source=source)
    assert om.names() == TABLES
    assert set(outcomes(report, "skipped")) == {"warehouse/t", "*.pdf", "*.parquet", "*.avro", "*.json"}
    run(SampleDataOperator, source=source)
    run(ProfileTablesOperator, source=source)
    for name in TABLES:
        key, days = f"{s3.name}.{name}", 2 if name == "sales/trips" else 1
        sample = om.sample(key)
        assert sample["columns"] == ["id", "contact", "day"][: days + 1]
        assert [(int(row[0]), row[1]) for row in sample["rows"]] == [(id_, "********") for id_ in (1, 2, 3)] * days
        assert series(om, key)[0]["rowCount"] == 3 * days
    assert not any(b"@example.com" in request.body for request in proxy.requests)

    proxy.reset()
    assert counts(run(IngestTablesOperator, source=source)) == {"unchanged": len(TABLES), "skipped": 5}
    assert counts(run(SampleDataOperator, source=source)) == {"unchanged": len(TABLES)}
    assert proxy.writes == []

    s3.fill({"broken.parquet": "PAR1 and no more", "new.csv": "id\n1\n"})
    failure = fails(IngestTablesOperator, source=source)
    assert [it["entity"] for it in failure.report["failures"]] == [om.fqn(f"{s3.name}.broken.parquet")]
    assert (om.names(), failure.retried) == (sorted([*TABLES, "new.csv"]), False)

    inside = replace(source, uri=f"{iceberg_folder}/data")
    assert f"inside the Iceberg table {iceberg_folder}," in fails(IngestTablesOperator, source=inside).message


@pytest.mark.parametrize("name", ["stops", "sales/orders", "budget.xlsx/2025"])
def test_a_removed_table_is_retired_and_comes_back_with_its_curation(files, bucket, om, tmp_path, name):
    run(IngestTablesOperator, source=files)
    om.tag(key := f"bucket.{name}", "PII.Sensitive", "id")
    shutil.copytree(bucket, tmp_path / "copy")
    write_workbook(bucket / "budget.xlsx", "2024") if "xlsx" in name else remove(bucket / name)
    assert list(outcomes(run(IngestTablesOperator, source=files), "deleted")) == [om.fqn(key)]
    shutil.copytree(tmp_path / "copy", bucket, dirs_exist_ok=True)
    run(IngestTablesOperator, source=files)
    assert (om.names(), om.tags(key, "id")) == (TABLES, ["PII.Sensitive"])


def test_lineage_finds_each_table_by_its_location(files, om):
    run(IngestTablesOperator, source=files)
    *sources, target = TABLES
    run(EmitLineageOperator, edges=[Edge(f"{files.uri}/{it}", f"{files.uri}/{target}") for it in sources])
    assert [it for it in sources if om.edge(f"bucket.{it}", f"bucket.{target}") is not None] == sources


def test_nothing_is_retired_that_is_broken_or_being_written(files, bucket, om):
    run(IngestTablesOperator, source=files)
    (bucket / "budget.xlsx").write_bytes(b"PK")
    (bucket / "sales/orders/_delta_log/00000000000000000001.json").write_text("{")
    remove(bucket / "stops")
    write_parts(bucket / "stops/_temporary/0/_temporary/attempt_1")
    failure = fails(IngestTablesOperator, source=files, allow_mass_deletion=True)
    assert {it["entity"] for it in failure.report["failures"]} == {"budget.xlsx", om.fqn("bucket.sales/orders")}
    assert om.names() == TABLES


def test_a_broken_workbook_does_not_fail_a_task_that_names_another_table(files, bucket):
    (bucket / "budget.xlsx").write_bytes(b"PK")
    for operator in (IngestTablesOperator, SampleDataOperator):
        assert run(operator, source=files, only="staff.csv")["failures"] == []
        assert "budget.xlsx" in fails(operator, source=files, only=["staff.csv", "budget.xlsx/2024"]).message


def test_sources_of_different_formats_retire_only_their_own(files, bucket, om):
    parquet, others = replace(files, formats="parquet"), replace(files, formats="csv, json, excel, delta")
    run(IngestTablesOperator, source=parquet)
    run(IngestTablesOperator, source=others)
    assert om.names() == TABLES
    om.draw("bucket.stops", "bucket.staff.csv", [("id", "id")])
    run(SampleDataOperator, source=others)
    for name in ("stops", "sales/orders"):
        remove(bucket / name)
    for source, gone in ((others, "sales/orders"), (parquet, "stops")):
        assert list(outcomes(run(IngestTablesOperator, source=source), "deleted")) == [om.fqn(f"bucket.{gone}")]


@pytest.mark.parametrize(
    ("path", "name"), [("sales/orders", "orders"), ("sales/trips", "trips"), ("clicks.jsonl", "clicks.jsonl")]
)
def test_a_uri_may_be_one_table(files, bucket, om, path, name):
    run(IngestTablesOperator, source=replace(files, uri=(bucket / path).as_uri()))
    assert om.names() == [name]


def test_a_uri_inside_a_delta_table_is_refused(files, bucket):
    for path in (bucket / "sales/orders/_delta_log", next(bucket.glob("sales/orders/*.parquet"))):
        failure = fails(IngestTablesOperator, source=replace(files, uri=f"file://{path}"))
        assert ("give that folder as uri" in failure.message, failure.retried) == (True, False)


def test_what_is_left_out_is_counted_once_over_the_shards(files, unique, caplog):
    caplog.set_level(logging.INFO)
    source = CsvSource(service=unique, uri=files.uri)
    reports = [run(IngestTablesOperator, source=source, shard=(index, 3)) for index in range(3)]
    lines = sorted((key, why.split()[0]) for report in reports for key, why in outcomes(report, "skipped").items())
    assert lines == [("*.json", "2"), ("*.jsonl", "1"), ("*.parquet", "5"), ("*.pdf", "1"), ("*.xlsx", "1")]
    assert "*.pdf: 1 file is left out: report.pdf" in caplog.text


def test_a_task_that_finds_no_table_says_what_is_there(files):
    failure = fails(IngestTablesOperator, source=replace(files, include="*.pdf"))
    assert "it skipped *.pdf (1 file is left out: report.pdf)" in failure.message
