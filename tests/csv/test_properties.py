"""Random tables in random dialects come back as written, and garbage only ever gives a SourceError."""

import csv
import gzip
import io
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_omgov.model.errors import SourceError
from airflow_provider_omgov.readers.csv import read_small_file
from tests.csv.support import read

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

TEXT = st.text("abc 가é,;|\t\"'\\\r\n#:", max_size=8)
COLUMNS = [
    TEXT,
    st.integers(-999, 999).map(str),
    st.dates().map(str),
    st.just(""),
    st.sampled_from(["3,50", "007", "NA"]),
]


@st.composite
def tables(draw):
    names = draw(st.lists(st.text("xyz역명_", min_size=1, max_size=6), min_size=1, max_size=5, unique=True))
    row = st.tuples(st.integers(0, 999).map(str), *(draw(st.sampled_from(COLUMNS)) for _ in names))
    return [["id", *names], *map(list, draw(st.lists(row, min_size=1, max_size=8)))]


@seeded
@given(
    table=tables(),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8-sig", "utf-16"]),
    pack=st.sampled_from([bytes, gzip.compress]),
    title=st.sampled_from(["", "A monthly report"]),
    note=st.sampled_from(["", "Source: the office"]),
    trailing=st.sampled_from([[], [""]]),
)
def test_a_table_comes_back_as_written(table, delimiter, quoting, end, encoding, pack, title, note, trailing):
    def line(row):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerow(row + trailing)
        return text.getvalue().removesuffix("\r\n")

    result = read(pack(end.join(filter(None, [title, *map(line, table), note])).encode(encoding)))
    assert [result.names, *([cell or "" for cell in row] for row in result.rows)] == table


GARBAGE = st.one_of(
    st.binary(max_size=100),
    st.lists(
        st.sampled_from([*",;\t|\"'\\\r\n\n# a1\0\x1a\ufeff²가", "sep=", "x: ", "```", "kg", "Total"]), max_size=40
    )
    .map("".join)
    .map(str.encode),
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "encoding": st.sampled_from(["utf-8", "utf-16", "cp949"]),
        "delimiter": st.sampled_from(",; "),
        "quote": st.sampled_from(["", "'"]),
        "escape": st.just("\\"),
        "comment": st.just("#"),
        "header_line": st.integers(0, 3),
        "unit_lines": st.integers(0, 2),
        "footer_lines": st.integers(0, 2),
        "pad_rows": st.booleans(),
        "column_names": st.just(["a", "b"]),
    },
)


@settings(seeded, max_examples=400)
@given(st.sampled_from([b"", b"", b"\x1f\x8b", b"\xff\xfe", b"a,b\n"]), GARBAGE, st.just({}) | OPTIONS)
def test_garbage_is_read_or_refused(start, garbage, options):
    with suppress(SourceError):
        result = read(start + garbage, **options)
        assert len(set(result.names)) == len(result.names) > 0
        assert len(read_small_file(start + garbage, "t.csv", **options).rows) == len(result.rows)
