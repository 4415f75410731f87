"""Bounded reads, streaming and limits."""

import gzip
import logging
import random

import pytest

from airflow_provider_omgov.model.errors import SourceError
from airflow_provider_omgov.readers.csv.limits import CELL_CHARACTERS, COLUMNS, HEAD_BYTES
from tests.csv.support import FakeBucket, read, refusal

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
        batches = reader.batches(reader.list_tables().tables[0])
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
