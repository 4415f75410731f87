"""Against a real MinIO."""

import gzip
import os
import socket
import uuid

import boto3
import pytest
from botocore.config import Config

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.spec.source import CsvSource
from tests.sources.files.csv.support import read_table

pytestmark = pytest.mark.stack


def connect(endpoint=None, secret=None):
    return boto3.client(
        "s3",
        endpoint_url=endpoint or os.environ["S3_ENDPOINT"],
        aws_access_key_id=os.environ["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=secret or os.environ["AWS_SECRET_ACCESS_KEY"],
        region_name="us-east-1",
        config=Config(retries={"total_max_attempts": 1}),
    )


@pytest.fixture
def s3():
    return connect()


@pytest.fixture
def bucket(s3):
    name = f"csv-test-{uuid.uuid4().hex[:12]}"
    s3.create_bucket(Bucket=name)
    yield name
    for entry in s3.list_objects_v2(Bucket=name).get("Contents", ()):
        s3.delete_object(Bucket=name, Key=entry["Key"])
    s3.delete_bucket(Bucket=name)


def reader(s3, uri, **options):
    return FileReader(CsvSource(service="files", uri=uri, **options), lambda _: s3)


def test_a_listing_is_paged_and_stays_in_its_prefix(s3, bucket):
    keys = [f"data/{name}" for name in ("a #1?.csv", "b+%20.csv", "c.tsv", "d/e.csv", "역.csv")]
    for key in [*keys, "data-old/a.csv", "data/notes.txt"]:
        s3.put_object(Bucket=bucket, Key=key, Body=b"a,b\n1,2\n")
    paged = connect()
    paged.meta.events.register("provide-client-params.s3.ListObjectsV2", lambda params, **_: {**params, "MaxKeys": 2})
    tables = reader(paged, f"s3://{bucket}/data").list_tables().tables
    assert [(table.schema, table.name) for table in tables] == [(bucket, key) for key in keys]
    for key in keys:
        assert read_table(reader(s3, f"s3://{bucket}/{key}")).spec.location == f"s3://{bucket}/{key}"


@pytest.mark.parametrize(("key", "pack"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_an_object_larger_than_the_head(s3, bucket, key, pack):
    text = "역명,인원\n" + ("서울역에서 내린 사람 " * 50 + ",12\n") * 6000
    s3.put_object(Bucket=bucket, Key=key, Body=pack(text.encode("cp949")))
    result = read_table(reader(s3, f"s3://{bucket}"))
    assert (result.names, len(result.rows)) == (["역명", "인원"], 6000)


def test_version_follows_the_content(s3, bucket):
    versions = []
    for body in (b"a,b\n1,2\n", b"a,b\n1,2\n", b"a,b\n1,3\n"):
        s3.put_object(Bucket=bucket, Key="a.csv", Body=body)
        versions.append(read_table(reader(s3, f"s3://{bucket}/")).spec.version)
    assert versions[0] == versions[1] != versions[2]
    assert reader(s3, f"s3://{bucket}/x").origin == reader(s3, f"s3://{bucket}").origin != reader(s3, "s3://b").origin


def test_empty_and_vanished_objects_fail_alone(s3, bucket):
    connect().put_object(Bucket=bucket, Key="empty.csv", Body=b"")  # MinIO stalls the connection after an empty upload
    s3.put_object(Bucket=bucket, Key="gone.csv", Body=b"a,b\n")
    files = reader(s3, f"s3://{bucket}")
    tables = files.list_tables().tables
    s3.delete_object(Bucket=bucket, Key="gone.csv")
    for table, cause in zip(tables, ("is empty", "NoSuchKey"), strict=True):
        with pytest.raises(SourceError, match=cause):
            files.describe(table)


def test_a_failed_listing_is_never_an_empty_one(s3, bucket):
    with pytest.raises(ConfigurationError, match="NoSuchBucket"):
        reader(s3, f"s3://{bucket}-missing").list_tables()
    with pytest.raises(ConfigurationError, match="SignatureDoesNotMatch"):
        reader(connect(secret="wrong"), f"s3://{bucket}").list_tables()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(SourceError, match="EndpointConnectionError"):
            reader(connect(f"http://127.0.0.1:{unheard.getsockname()[1]}"), f"s3://{bucket}").list_tables()
