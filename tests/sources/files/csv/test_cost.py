"""Bounded reads, streaming and limits."""

import gzip
import logging
import random

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources import documents
from airflow_provider_omgov.sources.documents import read_small_file
from airflow_provider_omgov.sources.files.csv import body
from airflow_provider_omgov.sources.files.csv.limits import CELL_CHARACTERS, COLUMNS, HEAD_BYTES
from tests.sources.files.csv.support import FakeBucket, local, read, refusal

WIDE_ROW = "1," + "x" * 1000 + "\n"


@pytest.mark.parametrize("encoding", ["cp949", "utf-8", "utf-16"])
@pytest.mark.parametrize("shift", [0, 1, 2])
def test_a_huge_object_costs_one_range_wherever_it_is_cut(encoding, shift):
    cell = "서울역에서 내린 사람\n" * 50
    content = ("역명" + "a" * shift + ",인원\n" + f'"{cell}",1\n' * 4500).encode(encoding)
    assert len(content) > HEAD_BYTES
    bucket = FakeBucket("big.csv", content, size=5 * 10**9)
    reader = bucket.reader()
    (table,) = reader.list_tables().tables
    assert bucket.ranges == []
    sample = reader.sample(table, 50)
    assert sample.rows == [[cell, "1"]] * 50
    assert sample.table.detected == f"{encoding}; comma; header on line 1; end not read"
    (span,) = bucket.ranges
    assert int(span.partition("-")[2]) < 5 * 2**20


def test_a_gzip_object_that_hardly_shrinks_is_described_from_its_range():
    noise = random.Random(0).randbytes(3 * 2**20).hex()
    content = "id,text\n" + "".join(f"1,x{noise[i : i + 1000]}\n" for i in range(0, len(noise), 1000))
    reader = FakeBucket("big.csv.gz", gzip.compress(content.encode(), 0)).reader()
    assert len(reader.sample(reader.list_tables().tables[0], 5).rows) == 5


def test_a_scan_streams_one_request_after_the_head_and_logs_the_notes_at_the_end(caplog):
    bucket = FakeBucket("big.csv", ("id,text\n" + WIDE_ROW * 15_000 + "Source: SECRET\n").encode())
    reader = bucket.reader()
    with caplog.at_level(logging.INFO):
        batches = reader.snapshot(reader.list_tables().tables[0]).batches()
        first = next(batches)
        assert bucket.body.tell() < len(bucket.content) / 2
        assert first.num_rows + sum(batch.num_rows for batch in batches) == 15_000
    assert bucket.ranges[1:] == [None]
    assert "1 note line" in caplog.text
    assert "SECRET" not in caplog.text


def test_a_file_that_is_replaced_is_not_read_with_its_old_types():
    bucket = FakeBucket("t.csv", b"a;b\n1.5;2\n")
    snapshot = (reader := bucket.reader()).snapshot(reader.list_tables().tables[0])
    bucket.content = b"a;b\n1,5;2\n"
    with pytest.raises(SourceError, match=r"t\.csv: changed while it was read"):
        list(snapshot.batches())


def test_a_late_value_in_an_unnamed_column_is_not_lost():
    content = "id,text,\n" + WIDE_ROW * 4500 + "2,x,SECRET\n"
    message = refusal(content)
    assert "line 4502 " in message
    assert "column_names" in message
    assert read(content, column_names=["id", "text", "more"]).rows[-1] == ["2", "x", "SECRET"]


def test_wide_tables_and_long_cells_within_the_limits_are_read():
    assert len(read(",".join(f"c{n}" for n in range(2000)) + "\n" + ",".join("1" * 2000)).names) == 2000
    assert read("a,b\n1," + "x" * CELL_CHARACTERS).rows == [["1", "x" * CELL_CHARACTERS]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: "a,b\n1," + "x" * (CELL_CHARACTERS + 1),
        lambda: 'a,b\n1,2\n3,"' + WIDE_ROW * 5000,
        lambda: "a," * COLUMNS + "a\n",
        lambda: gzip.compress(b"x" * 5 * HEAD_BYTES, 1),
        lambda: gzip.compress(b"a,b\n" + b"x" * 5 * HEAD_BYTES, 1),
    ],
    ids=["cell", "open quote", "columns", "endless header", "endless row"],
)
def test_limits(make):
    assert "limit of" in refusal(make())


@pytest.mark.parametrize(
    ("start", "filler"),
    [("", "\n"), ("", ",\r\n"), ("", "a,b\n"), ("", "# x\n"), ("", " " * 20_000 + "\n"), ("```\n", "\n")],
    ids=["blank", "commas", "headers", "comments", "spaces", "after a fence"],
)
def test_endless_lines_that_are_no_rows_are_refused(monkeypatch, start, filler):
    monkeypatch.setattr(body, "SKIPPED_LINES", 1000)
    content = f"{start}a,b\n1,2\n{start}" + filler * (10 + 10_000 // len(filler))
    assert "passes the limit of 1,000 blank lines" in refusal(gzip.compress(content.encode()))


def test_blank_lines_between_rows_have_no_limit(monkeypatch):
    monkeypatch.setattr(body, "SKIPPED_LINES", 10)
    assert len(read("a,b\n" + "1,2\n\n\n" * 2000).rows) == 2000


def test_the_head_of_a_wide_table_of_short_rows_is_bounded():
    header = ",".join(f"c{n}" for n in range(2000))
    reader = FakeBucket("t.csv", (header + "\n" + "1,2\n" * 50_000).encode()).reader(pad_rows=True, header_line=1)
    assert "end not read" in reader.describe(reader.list_tables().tables[0]).detected


@pytest.mark.parametrize("limit", ["SMALL_FILE_ROWS", "SMALL_FILE_CELLS", "SMALL_FILE_CHARACTERS"])
def test_a_file_that_is_held_whole_is_limited_after_unpacking(monkeypatch, limit):
    monkeypatch.setattr(documents, limit, 100)
    with pytest.raises(SourceError, match="passes the limit"):
        read_small_file(gzip.compress(b"a,b\n" + b"1,2\n" * 200), "t.csv")


def test_links_that_multiply_are_refused(tmp_path):
    for depth in range(30):
        (tmp_path / str(depth)).mkdir()
        for name in "ab":
            (tmp_path / str(depth) / name).symlink_to(tmp_path / str(depth + 1))
    with pytest.raises(ConfigurationError, match="limit of 100; remove some links"):
        local(tmp_path / "0").list_tables()


@pytest.mark.parametrize("rows", [10, 4500], ids=["in the head", "past it"])
def test_an_object_that_ends_before_its_listed_size_is_no_shorter_table(rows):
    content = ("id,text\n" + WIDE_ROW * rows).encode()
    reader = FakeBucket("t.csv", content, size=len(content) + len(WIDE_ROW)).reader()
    with pytest.raises(SourceError, match="ended before its listed size"):
        list(reader.snapshot(reader.list_tables().tables[0]).batches())
