"""Profiles, tests and a contract against Keycloak, the reference REST catalog and MinIO."""

import boto3
import pyarrow as pa
import pytest

from airflow_provider_omgov import CsvSource, IcebergSource, QualityTest
from airflow_provider_omgov.operators import IngestTablesOperator, ProfileTablesOperator, QualityTestsOperator
from tests.support.lake import stack_catalog, stack_properties, stack_setting
from tests.support.measuring import column_profile, failed_rows, series
from tests.support.tasks import connect, counts, fails, run

pytestmark = pytest.mark.stack


@pytest.fixture
def s3(unique, monkeypatch):
    """Has a bucket named `unique`, which the connection `minio` reaches."""
    endpoint = {"endpoint_url": stack_setting("S3_ENDPOINT")}
    keys = {"login": stack_setting("AWS_ACCESS_KEY_ID"), "password": stack_setting("AWS_SECRET_ACCESS_KEY")}
    connect(monkeypatch, "minio", conn_type="aws", extra=endpoint, **keys)
    client = boto3.client("s3", **endpoint)
    client.create_bucket(Bucket=unique)
    yield client
    for entry in client.list_objects_v2(Bucket=unique).get("Contents", ()):
        client.delete_object(Bucket=unique, Key=entry["Key"])
    client.delete_bucket(Bucket=unique)


@pytest.fixture
def in_catalog(unique, monkeypatch):
    catalog, key = stack_catalog(), f"{unique}.t"
    rows = pa.table({"score": [5, 101, None, 7], "역": ["서울", "부산", "대전", "광주"]})
    catalog.create_namespace(unique)
    table = catalog.create_table(key, rows.schema)
    table.append(rows)
    table.delete("score = 7")
    connect(monkeypatch, "rest", conn_type="omgov_iceberg", extra=stack_properties())
    yield IcebergSource(service=unique, conn_id="rest", include=key), key
    catalog.drop_table(key)
    catalog.drop_namespace(unique)


@pytest.fixture
def in_bucket(s3, unique):
    s3.put_object(Bucket=unique, Key="t.csv", Body="score,역\n5,서울\n101,부산\n,대전\n".encode("cp949"))
    return CsvSource(service=unique, uri=f"s3://{unique}/", conn_id="minio", encoding="cp949"), f"{unique}.t.csv"


@pytest.mark.parametrize("place", ["in_catalog", "in_bucket"])
def test_a_table_is_profiled_tested_and_held_to_its_contract(om, s3, unique, request, place):
    source, key = request.getfixturevalue(place)
    run(IngestTablesOperator, source=source)
    for quick in (True, False):
        run(ProfileTablesOperator, source=source, quick=quick)
        score = column_profile(om, key, "score")
        assert (series(om, key)[0]["rowCount"], score["nullCount"], score["min"], score["max"]) == (3, 1, 5, 101)
    assert counts(run(ProfileTablesOperator, source=source)) == {"unchanged": 1}

    contract = b"table: '*'\nschema: [{name: score, type: long}]\nfreshness: {max_age: 1h}"
    s3.put_object(Bucket=unique, Key="contract.yaml", Body=contract)
    tests = [
        QualityTest("*", "columnValuesToBeBetween", "score", {"maxValue": 100}, name="range"),
        QualityTest("*", "tableCustomSQLQuery", parameters={"sqlExpression": "FROM this WHERE score < 0"}),
    ]
    failure = fails(
        QualityTestsOperator, source=source, tests=tests, contract=f"s3://{unique}/contract.yaml", aws_conn_id="minio"
    )
    assert counts(failure.report) == {"created": 2, "failed": 1}
    assert [row[1] for row in failed_rows(om, key, "score.range")] == ["부산"]
