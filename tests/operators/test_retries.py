"""A task is retried exactly when another try may end differently."""

from dataclasses import replace

import pytest

from airflow_provider_omgov import Edge, QualityTest, Selector
from airflow_provider_omgov.operators import (
    BulkTagOperator,
    EmitLineageOperator,
    IngestTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.support.payloads import add
from tests.support.proxy import HANG_UP, Reply
from tests.support.tasks import connect, fails, run

GOOD = b"id,name\n1,x\n2,y\n"


@pytest.mark.parametrize(
    "content", [b"", b'id,name\n1,"x\n2,y\n', b"id,name\n1,x\n2,y,z\n3,w\n", b"\x1f\x8b\x08 not gzip", b"\0\1\2\3" * 99]
)
def test_a_broken_file_is_not_retried(bucket, files, content):
    (bucket / "good.csv").write_bytes(GOOD)
    (bucket / "broken.csv").write_bytes(content)
    assert not fails(IngestTablesOperator, source=files).retried


def test_damaged_metadata_is_not_retried(lake, iceberg):
    lake.create("sales.orders")
    lake.corrupt("sales.orders")
    assert not fails(IngestTablesOperator, source=iceberg).retried


def test_a_mistyped_name_is_not_retried(bucket, files, om, unique):
    (bucket / "a.csv").write_bytes(GOOD)
    run(IngestTablesOperator, source=files)
    table = om.fqn("bucket.a.csv")
    mistakes = [
        (IngestTablesOperator, {"source": files, "only": ["b.cvs"]}),
        (IngestTablesOperator, {"source": replace(files, include="*.cvs")}),
        (SampleDataOperator, {"source": replace(files, service=f"{unique}x")}),
        (BulkTagOperator, {"select": Selector(service=f"{unique}x"), "tags": ["PII.Sensitive"]}),
        (BulkTagOperator, {"select": Selector(service=unique, column=["id", "nmae"]), "tags": ["PII.Sensitive"]}),
        (EmitLineageOperator, {"edges": [Edge(table, om.fqn("bucket.b.csv"))]}),
        (QualityTestsOperator, {"source": files, "tests": [QualityTest("b.csv", "columnValuesToBeUnique", "id")]}),
        (QualityTestsOperator, {"source": files, "tests": [QualityTest("a.csv", "columnValuesToBeUnique", "di")]}),
    ]
    assert [it.message for operator, given in mistakes if (it := fails(operator, **given)).retried] == []


@pytest.mark.parametrize(
    ("reply", "is_retried"),
    [
        *((Reply.of(status, {"message": "no"}), False) for status in (400, 401, 403, 413, 422)),
        *((Reply.of(status, {"message": "no"}), True) for status in (404, 408, 409, 429, 500, 503)),
        (Reply.of(400, {"message": "Unknown custom field omgov"}), True),
        (HANG_UP, True),
    ],
)
def test_a_refused_write_is_retried_only_if_the_server_may_yet_take_it(put_table, proxy, unique, reply, is_retried):
    put_table()
    proxy.on("PATCH", "/tables/", reply, times=-1)
    assert fails(BulkTagOperator, select=Selector(service=unique), tags=["PII.Sensitive"]).retried is is_retried


def test_one_failure_that_may_pass_is_enough_for_a_retry(bucket, files, proxy):
    (bucket / "good.csv").write_bytes(GOOD)
    (bucket / "broken.csv").write_bytes(b"")
    proxy.on("PUT", "/tables/bulk", Reply.of(500, {"message": "down"}), times=-1)
    failure = fails(IngestTablesOperator, source=files)
    assert (failure.retried, len(failure.report["failures"])) == (True, 2)


def test_a_table_that_another_dag_may_be_ingesting_is_retried(bucket, files):
    (bucket / "old.csv").write_bytes(GOOD)
    run(IngestTablesOperator, source=files)
    (bucket / "new.csv").write_bytes(GOOD)
    assert fails(SampleDataOperator, source=files).retried


@pytest.mark.parametrize(("status", "is_retried"), [(400, True), (403, False)])
def test_a_row_that_a_bulk_write_failed_to_store_is_retried(bucket, files, om, proxy, status, is_retried):
    (bucket / "a.csv").write_bytes(GOOD)
    row = {"request": om.fqn("bucket.a.csv"), "status": status, "message": "Deadlock found when trying to get lock"}
    proxy.on("PUT", "/tables/bulk", Reply.of(200, {"failedRequest": [row]}))
    assert fails(IngestTablesOperator, source=files).retried is is_retried


def test_a_test_that_somebody_edits_at_the_same_moment_is_retried(bucket, files, admin, proxy):
    def declared(least):
        return {
            "source": files,
            "tests": [QualityTest("*", "tableRowCountToBeBetween", parameters={"minValue": least})],
        }

    def edit_first(request):
        admin.ok("PATCH", request.path, [add("/displayName", "By hand")])

    (bucket / "a.csv").write_bytes(GOOD)
    run(IngestTablesOperator, source=files)
    run(QualityTestsOperator, **declared(1))
    proxy.on("PATCH", "/testCases/", edit_first)
    assert fails(QualityTestsOperator, **declared(2)).retried
    run(QualityTestsOperator, **declared(2))


def test_a_service_that_another_shard_has_just_made_is_no_mistake(bucket, files, admin, om, proxy, unique):
    def make_it_first(_):
        admin.ok("PUT", "/services/databaseServices", {"name": unique, "serviceType": "CustomDatabase"})

    (bucket / "a.csv").write_bytes(GOOD)
    proxy.on("GET", "/tables", make_it_first)
    run(IngestTablesOperator, source=files)
    assert om.names() == ["a.csv"]


def test_a_user_who_may_only_edit_tags_is_told_why_that_is_not_enough(put_table, person, proxy, unique, monkeypatch):
    put_table()
    conn_id = connect(monkeypatch, "tagger", conn_type="omgov", host=proxy.url, password=person.token)
    tagging = {"select": Selector(service=unique), "tags": ["PII.Sensitive"], "openmetadata_conn_id": conn_id}
    run(BulkTagOperator, task_id="defines", select=Selector(service=unique), tags=["Tier.Tier3"])
    failure = fails(BulkTagOperator, **tagging)
    assert ("such as EditTags will not do" in " ".join(failure.message.split()), failure.retried) == (True, False)
