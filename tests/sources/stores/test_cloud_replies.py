"""What GCS and Azure may answer and their emulators do not, played to the real clients on loopback."""

import logging
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError, SourceError
from airflow_provider_omgov.sources.stores import File, azure, gcs
from tests.support.buckets import store_at
from tests.support.proxy import HANG_UP, Proxy, Reply
from tests.support.tasks import connect

FILE = File("f", 2**25, "7", "f")
SIGNATURE = "c2VjcmV0LXNpZw"


class Gcs:
    uri = "gs://bucket"

    def fields(self, url):
        return {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "gcs.endpoint": url}}

    def page(self, name, more=""):
        item = {"name": name, "size": "1", "generation": "7", "updated": "2025-01-01T00:00:00.000Z"}
        return Reply.of(200, {"kind": "storage#objects", "items": [item]} | ({"nextPageToken": more} if more else {}))

    def refusal(self, status, code="Code"):
        return Reply.of(status, {"error": {"code": status, "message": SIGNATURE}})

    def stamp_in(self, request):
        return parse_qs(urlsplit(request.target).query)["ifGenerationMatch"][0]


class Azure:
    uri = "abfs://bucket"

    def fields(self, url):
        return {"conn_type": "wasb", "host": f"{url}/acct", "extra": {"sas_token": f"?sv=1&sig={SIGNATURE}"}}

    def page(self, name, more=""):
        facts = (
            "<Last-Modified>Wed, 01 Jan 2025 00:00:00 GMT</Last-Modified><Etag>7</Etag><BlobType>BlockBlob</BlobType>"
        )
        blob = f"<Blob><Name>{name}</Name><Properties>{facts}<Content-Length>1</Content-Length></Properties></Blob>"
        blobs = f"<Blobs>{blob}</Blobs><NextMarker>{more}</NextMarker>"
        body = f'<EnumerationResults ServiceEndpoint="x" ContainerName="bucket">{blobs}</EnumerationResults>'
        return Reply(200, body.encode(), {"Content-Type": "application/xml"})

    def refusal(self, status, code="Code"):
        body = f"<Error><Code>{code}</Code><Message>{SIGNATURE}</Message></Error>"
        return Reply(status, body.encode(), {"Content-Type": "application/xml", "x-ms-error-code": code})

    def stamp_in(self, request):
        return request.headers["If-Match"].strip('"')


@pytest.fixture(params=[Gcs, Azure])
def cloud(request, monkeypatch):
    monkeypatch.setattr(gcs, "RETRY", gcs.RETRY.with_delay(initial=0.001, maximum=0.001))
    monkeypatch.setattr(azure, "RETRY", azure.RETRY | {"increment_base": 0, "random_jitter_range": 0})
    with Proxy(None) as server:
        cloud = request.param()
        cloud.server, conn_id = server, connect(monkeypatch, "cloud", **cloud.fields(server.url))
        cloud.store = store_at(cloud.uri, conn_id)
        yield cloud


@pytest.fixture
def impatient(cloud, monkeypatch):
    monkeypatch.setattr(gcs, "RETRY", gcs.RETRY.with_timeout(0.05))


def span(request):
    headers = {name.lower(): value for name, value in request.headers.items()}
    start, end = map(int, (headers.get("x-ms-range") or headers["range"]).removeprefix("bytes=").split("-"))
    return start, end + 1 - start


def its_range(request):
    start, size = span(request)
    headers = {"Content-Range": f"bytes {start}-{start + size - 1}/{FILE.size}", "x-ms-blob-type": "BlockBlob"}
    return Reply(206, bytes(size), headers)


def test_every_page_is_listed_and_a_busy_server_is_waited_for(cloud):
    for reply in (cloud.page("a", "more"), cloud.refusal(503), HANG_UP, cloud.page("b")):
        cloud.server.on("GET", "", reply)
    assert cloud.store.files("") == ([File(name, 1, "7", name, 1735689600000) for name in "ab"], {})
    assert len(cloud.server.requests) == 4


@pytest.mark.parametrize("fault", ["busy", "cut", "page", "json", "xml", "nothing"])
def test_a_listing_that_breaks_off_is_no_listing(cloud, impatient, fault):
    whole = cloud.page("b")
    reply = {
        "busy": cloud.refusal(503),
        "cut": Reply(200, whole.body[:-30], whole.headers),
        "page": Reply(200, b"<html><body>Log in</body></html>", {"Content-Type": "text/html"}),
        "json": Reply.of(200, {}),
        "xml": Reply(200, b"<ListBucketResult/>", {"Content-Type": "application/xml"}),
        "nothing": Reply(200),
    }[fault]
    cloud.server.on("GET", "", cloud.page("a", "more"))
    cloud.server.on("GET", "", reply, times=-1)
    with pytest.raises(SourceError, match="cannot be listed"):
        cloud.store.files("")


@pytest.mark.parametrize("status", [401, 403, 429, 500])
def test_only_a_passing_refusal_is_worth_a_retry_and_none_is_quoted(cloud, impatient, status, caplog):
    caplog.set_level(logging.INFO)
    cloud.server.on("*", "", cloud.refusal(status), times=-1)
    store = cloud.store
    for action in (lambda: store.files(""), lambda: store.read(FILE, 0, 1), lambda: store.write("f", b"1", "a/b")):
        with pytest.raises(OmgovError, match="cannot be") as raised:
            action()
        assert raised.type is (ConfigurationError if status in (401, 403) else SourceError)
        assert SIGNATURE not in str(raised.value) + caplog.text


def test_a_silent_server_is_given_up(cloud, impatient, monkeypatch):
    for module in (gcs, azure):
        monkeypatch.setattr(module, "READ_SECONDS", 0.05)
    done = threading.Event()
    cloud.server.on("GET", "", lambda _: done.wait(30) and HANG_UP, times=-1)
    with pytest.raises(SourceError, match="Timeout"):
        cloud.store.files("")
    done.set()


def test_only_the_range_is_fetched_and_only_of_the_listed_version(cloud):
    cloud.server.on("GET", "", its_range, times=-1)
    assert cloud.store.read(FILE, FILE.size - 8, 100) == bytes(8)
    with cloud.store.open(FILE, 100) as stream:
        assert stream.read() == bytes(100)
    with cloud.store.open(FILE) as stream:
        assert stream.read(300_000) == bytes(300_000)
    assert [span(it) for it in cloud.server.requests] == [(FILE.size - 8, 8), (0, 100), (0, 2**18), (2**18, 2**19)]
    assert {cloud.stamp_in(it) for it in cloud.server.requests} == {"7"}


def test_a_file_that_changes_in_the_middle_of_a_stream_fails_and_never_just_ends(cloud):
    cloud.server.on("GET", "", its_range)
    cloud.server.on("GET", "", cloud.refusal(412, "ConditionNotMet"))
    with cloud.store.open(FILE) as stream:
        with pytest.raises(SourceError, match="changed while it was read"):
            stream.read()
        with pytest.raises(SourceError, match="ended before its listed size"):
            stream.read()


def test_a_server_that_ignores_the_range_is_not_believed(cloud):
    cloud.server.on("GET", "", Reply(200, bytes(20)), times=-1)
    with pytest.raises(SourceError):
        cloud.store.read(File("f", 20, "7", "f"), 5, 5)


@pytest.mark.parametrize("cloud", [Azure], indirect=True)
def test_an_archived_blob_is_named_so(cloud):
    cloud.server.on("GET", "", cloud.refusal(409, "BlobArchived"))
    with pytest.raises(ConfigurationError, match="is archived"):
        cloud.store.read(FILE, 0, 1)
