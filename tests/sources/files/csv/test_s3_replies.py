"""What AWS or a look-alike may answer and MinIO does not, played to the real boto3 client on loopback."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError, SourceError
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.runtime.sources import s3_client
from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.sources.stores.s3 import S3Bucket
from tests.support.proxy import Proxy, Reply
from tests.support.tasks import connect

ENTRY = "<Contents><Key>a%2Bb+c.csv</Key><Size>1</Size><ETag>1</ETag></Contents><EncodingType>url</EncodingType>"


def listing(is_truncated):
    return Reply(200, f"<ListBucketResult>{ENTRY}<IsTruncated>{is_truncated}</IsTruncated></ListBucketResult>".encode())


def refusal(status, code):
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


@pytest.fixture(scope="module")
def s3():
    with Proxy(None) as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
        extra = {"endpoint_url": server.url, "region_name": "us-east-1"}
        server.client = s3_client(connect(patch, "mock_s3", conn_type="aws", login="id", password="key", extra=extra))
        yield server


@pytest.fixture
def bucket(s3):
    s3.reset()
    return S3Bucket("bucket", lambda: s3.client)


def test_a_connection_that_is_found_only_once_does_not_lead_to_aws(s3, monkeypatch):
    extra = {"endpoint_url": s3.url, "region_name": "us-east-1"}
    conn_id = connect(monkeypatch, "fleeting", conn_type="aws", login="id", password="key", extra=extra)

    def read_and_lose(conn_id):
        connection = read_connection(conn_id)
        monkeypatch.delenv("AIRFLOW_CONN_FLEETING")
        return connection

    monkeypatch.setattr("airflow_provider_omgov.runtime.sources.read_connection", read_and_lose)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "the worker's")  # so that boto3 looks no further for keys
    assert s3_client(conn_id).meta.endpoint_url == s3.url


def test_slow_down_is_waited_out_and_keys_are_decoded(s3, bucket):
    s3.on("GET", "", refusal(503, "SlowDown"), times=4)
    s3.on("GET", "", listing("false"))
    assert [file.key for file in bucket.files("")[0]] == ["a+b c.csv"]


@pytest.mark.parametrize(
    "reply", [listing("true"), Reply(200, b"<html></html>"), Reply(200, b"<html><br>"), Reply(200)]
)
def test_a_listing_that_does_not_say_it_ended_is_no_listing(s3, bucket, reply):
    s3.on("GET", "", reply, times=99)
    with pytest.raises(SourceError, match="cannot be listed"):
        bucket.files("")


def read(bucket):
    with bucket.open(File("a.csv", 9, "1", "a.csv")) as stream:
        stream.read()


@pytest.mark.parametrize("call", [read, lambda it: it.files(""), lambda it: it.write("a", b"", "text/plain")])
@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (403, "AccessDenied", ConfigurationError),
        (403, "RequestTimeTooSkewed", SourceError),
        (400, "RequestTimeout", SourceError),
        (400, "ExpiredToken", SourceError),
        (503, "SlowDown", SourceError),
    ],
)
def test_only_a_lasting_refusal_forbids_a_retry(s3, bucket, call, status, code, kind):
    s3.on("*", "", refusal(status, code), times=99)
    with pytest.raises(OmgovError, match=code) as raised:
        call(bucket)
    assert raised.type is kind


def test_an_archived_object_says_what_to_do(s3, bucket):
    s3.on("GET", "", refusal(403, "InvalidObjectState"))
    with pytest.raises(ConfigurationError, match="archived; restore it"):
        read(bucket)


def test_an_object_that_breaks_off_is_not_a_shorter_one(s3, bucket):
    s3.on("GET", "", Reply(200, b"a,b\n", {"Content-Length": "9"}))
    with pytest.raises(SourceError, match="cannot be read"):
        read(bucket)


def test_a_reply_with_no_length_that_ends_early_is_not_a_shorter_object(monkeypatch):
    class Unmeasured(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\na,b\n")

    with HTTPServer(("127.0.0.1", 0), Unmeasured) as server:
        Thread(target=server.handle_request, daemon=True).start()
        extra = {"endpoint_url": f"http://127.0.0.1:{server.server_port}", "region_name": "us-east-1"}
        client = s3_client(connect(monkeypatch, "short", conn_type="aws", login="id", password="key", extra=extra))
        with pytest.raises(SourceError, match="ended before its listed size") as raised:
            read(S3Bucket("bucket", lambda: client))
    assert not isinstance(raised.value, ConfigurationError)  # another try may get all of it


def test_each_thread_keeps_a_connection(s3):
    assert s3.client.meta.config.max_pool_connections >= capacity().waiting_threads
