"""The quick way through a file must read, leave out and refuse exactly what the careful way does."""

import random
from io import BytesIO

import pytest

from airflow_provider_omgov.model.csv_source import CsvSource
from airflow_provider_omgov.model.errors import SourceError
from airflow_provider_omgov.readers.csv import bulk, file
from airflow_provider_omgov.readers.csv.options import Options

CELLS = ["7", "역", "", "a b", '"x,y"', '"two\nlines"', '"two\r\nlines"', '""', '"a""b"', 'in"side', " ", "\0", "NULL"]
ODD_LINES = [
    *("", " ", ",,", " ,\u00a0,", "\x1a", "a,b,c", "\ufeffa,b,c", "\ufeff1,2,3", "Total,1,2", "Source: a survey,,"),
    *("Source: a survey", "# note", "1,2", "1,2,3,", "1,2,3,4", '1,"x"y,3', '1,"open,3', "1,2,3\r4,5,6", '1,"a\rb",3'),
    *("1,a\\,b,3", "1,\udcff,3", "lone,,", "1,,", '1, "x",3', ",Total,99", ",Total,99\n4,5,6"),
]
OPTIONS = [{}, {}, {}, {"pad_rows": True}, {"comment": "#"}, {"escape": "\\"}, {"quote": ""}, {"footer_lines": 2}]


def outcome(data, options, method):
    source = CsvSource(service="s", uri="t", encoding="utf-8", delimiter=",", header_line=1, **options)
    rows, in_bulk = [], 0
    try:
        opened = file.CsvFile(BytesIO(data), "t.csv", Options.of(source))
        for found in getattr(opened, method)():
            if isinstance(found, list | tuple):
                rows.append([cell or None for cell in (found if isinstance(found, list) else found.cells)])
            else:
                rows += [list(row.values()) for row in found.to_pylist()]
                in_bulk += len(found)
    except SourceError as error:
        return str(error), in_bulk
    return (rows, opened.detected()), in_bulk


@pytest.mark.parametrize("width", [1, 3])
def test_both_ways_agree(monkeypatch, width):
    monkeypatch.setattr(file, "HEAD_ROWS", 3)  # so that the trouble is met in the scan
    refused = in_bulk = 0
    for seed in range(150):
        pick = random.Random(seed)
        monkeypatch.setattr(bulk, "BLOCK_CHARACTERS", pick.choice([1, 20, 60, 5000]))
        tail = pick.choice(["", "", ","])
        lines = [",".join([str(n), *pick.choices(CELLS, k=width - 1)]) + tail for n in range(30)]
        for _ in range(pick.randrange(3)):
            lines.insert(pick.choice([len(lines), pick.randrange(5, 30)]), pick.choice(ODD_LINES))
        ending = pick.choice(["\n", "\r\n"])
        text = ending.join([",".join("abc"[:width]) + tail, *lines]) + pick.choice(["", ending])
        data, options = text.encode(errors="surrogateescape"), pick.choice(OPTIONS)
        (careful, _), (quick, count) = (outcome(data, options, method) for method in ("all_rows", "all_blocks"))
        assert quick == careful, (seed, text, options)
        refused, in_bulk = refused + isinstance(quick, str), in_bulk + count
    assert 10 < refused < 110
    assert in_bulk > 1000
