"""What every bucket does alike: on MinIO, on Azurite and on an emulator of GCS."""

import gzip
import multiprocessing
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.stores.ranged import RangedFile
from tests.support.buckets import OnAzure, OnGcs, OnS3, store_at

pytestmark = pytest.mark.stack
DATA = random.Random(1).randbytes(1_000_000)


@pytest.fixture(params=[OnS3, OnGcs, OnAzure])
def bucket(request, monkeypatch):
    return request.param(monkeypatch)


def stored(bucket, content=DATA):
    bucket.put("f", content)
    store = bucket.store()
    return store, store.files("")[0][0]


def whole(store, file, limit=None):
    with store.open(file, limit) as stream:
        return stream.read()


def keys(store, prefix=""):
    files, failures = store.files(prefix)
    assert not failures
    return sorted(it.key for it in files)


def test_a_listing_goes_by_the_start_of_keys_and_is_never_stale(bucket):
    store = bucket.store()
    assert keys(store) == []
    bucket.fill({"a/x.csv": "1", "a/b/y.csv": "22", "ab.csv": ""})
    assert keys(store, "a/") == ["a/b/y.csv", "a/x.csv"]
    assert keys(store, "a") == ["a/b/y.csv", "a/x.csv", "ab.csv"]
    assert keys(store, "none/") == []
    [before] = store.files("a/x.csv")[0]
    assert before.size == 1
    assert abs(before.modified / 1000 - time.time()) < 3600
    assert store.files("a/x.csv")[0] == [before]
    bucket.put("a/x.csv", b"2")
    bucket.delete("ab.csv")
    assert store.files("a/x.csv")[0][0].stamp != before.stamp
    assert keys(store) == ["a/b/y.csv", "a/x.csv"]


def test_a_missing_bucket_is_not_an_empty_one(bucket):
    store = store_at(f"{bucket.uri}x", bucket.conn_id)
    with pytest.raises(ConfigurationError, match="cannot be listed"):
        store.files("")
    with pytest.raises(ConfigurationError, match="cannot be written"):
        store.write("a", b"1", "text/plain")


def test_keys_are_plain_text(bucket):
    names = ["*", "a?b=1", "a#1", "100%", "a%20b", "a b", "a+b", "[ab]", "a&b;c", "매출", "x?versionid=1", "k=a%2Fb"]
    store = bucket.store()
    bucket.fill({f"{name}/{name}.csv": name for name in names})
    for name in names:
        store.write(f"{name}/new {name}", name.encode(), "text/plain")
        found = store.files(f"{name}/")[0]
        assert {it.key: whole(store, it).decode() for it in found} == {
            f"{name}/{name}.csv": name,
            f"{name}/new {name}": name,
        }


def test_streams_and_ranges(bucket):
    store, file = stored(bucket)
    assert whole(store, file) == DATA
    assert whole(store, file, 300_000) == DATA[:300_000]
    assert whole(store, file, 2 * len(DATA)) == DATA
    for start, size in [(0, 1), (5, 0), (999_999, 1), (999_990, 50), (1_000_000, 5), (12_345, 600_000)]:
        assert store.read(file, start, size) == DATA[start : start + size]
    ranged = RangedFile(store, file)
    ranged.seek(-8, 2)
    assert ranged.read() == DATA[-8:]


def test_an_empty_file(bucket):
    store, file = stored(bucket, b"")
    assert whole(store, file) == store.read(file, 0, 4) == b""


def test_a_file_with_an_encoding_comes_as_it_is_stored(bucket):
    bucket.put("f.csv.gz", packed := gzip.compress(b"a,b\n" * 1000), encoding="gzip")
    store = bucket.store()
    [file] = store.files("")[0]
    assert (whole(store, file), store.read(file, 3, 9)) == (packed, packed[3:12])


def test_a_file_that_changed_or_went_fails(bucket):
    store, file = stored(bucket, b"before")
    with pytest.raises(SourceError, match="run again"):
        whole(store, replace(file, size=9))
    bucket.put("f", b"after!")
    if not isinstance(bucket, OnGcs):  # its emulator ignores conditions, so test_cloud_replies.py plays that part
        with pytest.raises(SourceError, match="changed while it was read"):
            store.read(file, 0, 3)
    bucket.delete("f")
    with pytest.raises(SourceError, match=r"cannot be read|changed while"):
        whole(store, file)


def test_a_write_replaces_the_file_and_leaves_nothing_else(bucket):
    store = bucket.store()
    for content in (b"a longer text", b"short", b""):
        store.write("d/f.html", content, "text/html; charset=utf-8")
        assert [(it.key, whole(store, it)) for it in store.files("")[0]] == [("d/f.html", content)]


def test_every_spelling_is_one_bucket(bucket):
    spellings = [
        bucket.standard_uri,
        *(f"{it}://{bucket.name}/x" for it in (*bucket.schemes, bucket.schemes[0].upper())),
    ]
    stores = [store_at(it, bucket.conn_id) for it in spellings]
    assert {(it.origin, it.bucket, it.uri("k")) for it in stores} == {
        (stores[0].origin, bucket.name, f"{bucket.standard_uri}/k")
    }
    assert store_at(f"{bucket.uri}x", bucket.conn_id).origin != stores[0].origin


def reads_right(store, file, seed):
    starts = random.Random(seed).sample(range(900_000), 10)
    return all(store.read(file, it, 5000) == DATA[it : it + 5000] for it in starts)


def test_threads_share_a_store(bucket):
    store, file = bucket.store(), stored(bucket)[1]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda seed: reads_right(store, file, seed), range(4)))


@pytest.mark.parametrize("kind", [OnGcs, OnAzure])
def test_a_forked_process_reads_beside_its_parent(kind, monkeypatch):
    store, file = stored(kind(monkeypatch))

    def read():
        assert reads_right(store, file, 1)

    child = multiprocessing.get_context("fork").Process(target=read, daemon=True)
    child.start()
    assert reads_right(store, file, 2)
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("kind", [OnGcs, OnAzure])
def test_a_folders_marker_is_no_file(kind, monkeypatch):
    bucket = kind(monkeypatch)
    bucket.fill({"t/": "", "t/part-0": "1", "empty": ""})
    if kind is OnAzure:
        bucket.container.upload_blob("t", b"", metadata={"hdi_isfolder": "true"})
        bucket.container.upload_blob("u", b"", metadata={"Hdi_isfolder": "true"})
    assert keys(bucket.store()) == ["empty", "t/part-0"]


@pytest.mark.parametrize("kind", [OnGcs, OnAzure])
def test_a_doubled_slash_is_part_of_a_key(kind, monkeypatch):
    bucket = kind(monkeypatch)
    bucket.fill({"out//a.csv": "1", "out/b.csv": "2"})  # the GCS emulator would keep out/a.csv in the same file
    store = bucket.store()
    assert {it.key: store.read(it, 0, 1) for it in store.files("out/")[0]} == {"out//a.csv": b"1", "out/b.csv": b"2"}
