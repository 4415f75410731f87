"""What becomes of a file table and its curation when its files break, or others appear beside them."""

import bz2
import gzip
import shutil
from dataclasses import replace

import pytest

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.operators import IngestTablesOperator, ProfileTablesOperator, SampleDataOperator
from tests.sources.files.columnar.support import as_parquet
from tests.sources.files.csv.support import write
from tests.sources.files.json.support import lines
from tests.support.measuring import series
from tests.support.mixed_bucket import PEOPLE, write_delta
from tests.support.tasks import counts, fails, run

PII, MASK = "PII.Sensitive", "********"
PARQUET, LINES = as_parquet(PEOPLE), lines(*PEOPLE.to_pylist())
T, REPORT = "bucket.t", "bucket.report.csv"
USUAL = {"id": 1, "in": {"n": 1}}


@pytest.fixture
def source(bucket, unique):
    write(bucket, {"report.csv": "id\n1\n"})
    return FileSource(service=unique, uri=bucket.as_uri())


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("t", {"t/000000_0": PARQUET, "t/000001_0": PARQUET}, {"t/000000_0": b"\0" * 99}),
        ("t", {"t/000000_0": PARQUET}, {"t/000000_0": b"\0" * 99}),
        ("t.json", {"t.json": LINES}, {"t.json": LINES[:20]}),
        ("t.json", {"t.json": LINES}, {"t.json": b""}),
        ("t", {"t/d=1/a.parquet": PARQUET}, {"t/d=2/a.jsonl": LINES}),
        ("t", {"t/d=1/a.parquet": PARQUET}, {"t/d=2/hour=1/a.parquet": PARQUET}),
        ("t", {"t/d=1/a.jsonl": LINES}, {"t/d=2/a.jsonl.bz2": bz2.compress(LINES)}),
    ],
    ids=["first part", "only part", "cut short", "emptied", "second format", "deeper partition", "bzip2"],
)
def test_a_table_that_breaks_fails_and_stays_as_it_is(source, bucket, om, proxy, name, before, after):
    write(bucket, before)
    run(IngestTablesOperator, source=source)
    write(bucket, after)
    proxy.reset()
    report = fails(IngestTablesOperator, source=source, allow_mass_deletion=True).report
    assert (report["counts"]["failed"], report["counts"]["unchanged"], proxy.writes) == (1, 1, [])
    assert fails(ProfileTablesOperator, source=source).report["counts"]["failed"] == 1
    run(IngestTablesOperator, source=replace(source, exclude=name))
    assert om.names() == ["report.csv", name]


def test_a_delta_table_that_loses_its_log_is_not_read_as_parquet(source, bucket, om, admin):
    for _ in range(2):
        write_delta(bucket / "t", mode="overwrite")
    run(IngestTablesOperator, source=source)
    om.tag(T, PII, "id")
    shutil.rmtree(bucket / "t/_delta_log")
    for operator in (IngestTablesOperator, ProfileTablesOperator):
        assert "has lost its _delta_log/" in fails(operator, source=source).message
    assert (om.names(), series(om, T)) == (["report.csv", "t"], [])

    admin.ok("DELETE", f"/tables/{om.table(T)['id']}")
    run(IngestTablesOperator, source=source)
    assert (om.names(), om.tags(T, "id")) == (["report.csv", "t"], [PII])


@pytest.fixture
def events(source, bucket, om):
    """A folder of more JSON parts than are looked at, whose last has fields of its own. Gives a way to add a part."""
    write(bucket, {f"t/d={day}/a.jsonl": lines(USUAL) for day in range(10, 20)})
    write(bucket, {"t/d=20/a.jsonl": lines({"id": 1, "in": {"n": 1, "rare": 2}, "coupon": "x", "nick": "wren"})})
    run(IngestTablesOperator, source=source)
    om.tag(T, PII, "nick")
    return lambda row: write(bucket, {"t/d=21/a.jsonl": lines(row)})


def test_a_new_partition_drops_no_field_that_earlier_ones_have(events, source, om, proxy):
    om.draw(T, REPORT, links := [("coupon", "id"), ("in.rare", "id")])
    events(USUAL)
    for operator in (IngestTablesOperator, SampleDataOperator, ProfileTablesOperator):
        run(operator, source=source)
    assert (om.links(T, REPORT), om.tags(T, "nick")) == (links, [PII])
    sample = om.sample(T)
    assert dict(zip(sample["columns"], sample["rows"][0], strict=True)) == USUAL | {
        "d": 10,
        "coupon": None,
        "nick": MASK,
    }
    assert not any(b"wren" in request.body for request in proxy.requests)
    for operator in (IngestTablesOperator, SampleDataOperator):
        assert counts(run(operator, source=source)) == {"unchanged": 2}

    run(IngestTablesOperator, source=source, force=True)
    assert [it["name"] for it in om.table(T)["columns"]] == ["id", "in", "d"]


def test_a_field_that_stays_still_protects_what_may_be_its_new_name(events, source, om):
    events({"alias": "wren"} | USUAL)
    assert "its sensitive column nick is gone" in fails(IngestTablesOperator, source=source).message
    events({"id": 1, "in": {"n": 1, "rare": 2}, "coupon": "x", "alias": "wren"})
    run(IngestTablesOperator, source=source)
    assert [om.tags(T, it) for it in ("nick", "alias")] == [[PII], [PII]]


@pytest.mark.needs("newer file formats")
def test_json_whose_name_does_not_say_so_is_read_as_json(source, bucket, om):
    part, key = "2024/01/31/09/s-1-2024-01-31-09-00-00-3e88ec3a-0596-440f-9ce6-3debf172be49", b'{"key": "hunter2"}'
    files = {f"plain/{part}": LINES, f"packed/{part}.gz": gzip.compress(LINES), "dump.gz": gzip.compress(LINES)}
    write(bucket, files | {"key.gz": gzip.compress(key), "text.gz": gzip.compress(b"id,contact\n1,a\n")})
    run(IngestTablesOperator, source=replace(source, formats="json"))
    assert om.names() == ["dump.gz", "packed", "plain"]
    run(IngestTablesOperator, source=source)
    assert om.names() == ["dump.gz", "packed", "plain", "report.csv", "text.gz"]
    for name in ("dump.gz", "packed", "plain", "text.gz"):
        assert [it["name"] for it in om.table(f"bucket.{name}")["columns"]] == PEOPLE.column_names
