"""The quick way through a file must read, leave out and refuse exactly what the careful way does."""

import random
from io import BytesIO

import pyarrow as pa
import pytest

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.files.csv import bulk, file, grid
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.types import infer_types
from airflow_provider_omgov.spec.source import CsvSource

CELLS = ["7", "역", "", "a b", '"x,y"', '"two\nlines"', '"two\r\nlines"', '""', '"a""b"', 'in"side', " ", "\0", "NULL"]
ODD_LINES = [
    *("", " ", ",,", " ,\u00a0,", "\x1a", "a,b,c", "\ufeffa,b,c", "\ufeff1,2,3", "Total,1,2", "Source: a survey,,"),
    *("Source: a survey", "# note", "1,2", "1,2,3,", "1,2,3,4", '1,"x"y,3', '1,"open,3', "1,2,3\r4,5,6", '1,"a\rb",3'),
    *("1,a\\,b,3", "1,\udcff,3", "lone,,", "1,,", '1, "x",3', ",Total,99", ",Total,99\n4,5,6"),
    *('1,a"b,c"', '1,"a","b"c', '1,"\udcec""\udc97\udcad",3', "1,\udced\udca0\udc80,3"),
    *("역,\u3000,", "x,\u2003,\u1680"),
]
OPTIONS = [{}, {}, {}, {"pad_rows": True}, {"comment": "#"}, {"escape": "\\"}, {"quote": ""}, {"footer_lines": 2}]


def outcome(data, options):
    source = CsvSource(service="s", uri="t", encoding="utf-8", delimiter=",", header_line=1, **options)
    try:
        opened = file.CsvFile(BytesIO(data), "t.csv", Options.of(source))
        head = opened.head.to_pylist(), opened.detected()
        return head, [row for batch in opened.all_batches() for row in batch.to_pylist()], opened.detected()
    except SourceError as error:
        return str(error)


@pytest.mark.parametrize("width", [1, 3])
def test_both_ways_agree(monkeypatch, width):
    refused, in_bulk, quickly = 0, [], bulk.Bulk.batches

    def counted(*arguments):
        for batch in quickly(*arguments):
            in_bulk.append(len(batch))
            yield batch

    for seed in range(150):
        pick = random.Random(seed)
        monkeypatch.setattr(grid, "HEAD_ROWS", pick.choice([3, 3, 20, 100]))  # trouble in the scan, or in the head
        monkeypatch.setattr(bulk, "BLOCK_BYTES", pick.choice([1, 20, 60, 5000]))
        tail = pick.choice(["", "", ","])
        lines = [",".join([str(n), *pick.choices(CELLS, k=width - 1)]) + tail for n in range(30)]
        for _ in range(pick.randrange(3)):
            lines.insert(pick.choice([len(lines), pick.randrange(5, 30)]), pick.choice(ODD_LINES))
        ending = pick.choice(["\n", "\r\n"])
        text = ending.join([",".join("abc"[:width]) + tail, *lines]) + pick.choice(["", ending])
        data, options = text.encode(errors="surrogateescape"), pick.choice(OPTIONS)
        monkeypatch.setattr(bulk.Bulk, "batches", lambda *_: ())
        careful = outcome(data, options)
        monkeypatch.setattr(bulk.Bulk, "batches", counted)
        assert outcome(data, options) == careful, (seed, text, options)
        refused += isinstance(careful, str)
    assert 10 < refused < 110
    assert sum(in_bulk) > 1000


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        *(
            ("12", odd)
            for odd in ("1.5", "007", "+1234567", "+123456", "\u22125", "1\u202f234", "1,5", "NaN", "NAN", " 7 ")
        ),
        *(("12", odd) for odd in ("1\n2", "\u0663", "9" * 19, "1E5", "\xa0", "-Infinity")),
        *(("2024-01-31", odd) for odd in ("2024-13-01", "2024년 1월 2일", "3 MAR 2024", "2024-01-31T10:00:00Z")),
        ("true", "FALSE"),
        ("10:00", "25:00"),
    ],
)
def test_a_cell_counts_alike_wherever_it_stands(usual, odd):
    """Python matches a column's first cells, and Arrow the rest."""
    early, late = ([pa.chunked_array([it])] for it in ([odd, *[usual] * 400], [*[usual] * 400, odd]))
    assert infer_types(["c"], late, {}, None, ".") == infer_types(["c"], early, {}, None, ".")
