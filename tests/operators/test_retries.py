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
from tests.support.proxy import HANG_UP, Reply
from tests.support.tasks import fails, run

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
        (EmitLineageOperator, {"edges": [Edge("s3://nowhere/b.csv", table)]}),
        (EmitLineageOperator, {"sql": "insert into x.y select * from x.z", "service": unique}),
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
