"""Random tables in random dialects come back as written, and garbage only ever gives a SourceError."""

import csv
import gzip
import io
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.documents import read_small_file
from airflow_provider_omgov.sources.files.csv.types import infer_types, number_of
from airflow_provider_omgov.sources.files.parts import partition_of
from tests.fuzz.support import NAMES, SECRET, fuzz, or_refused, soup
from tests.sources.files.csv.support import read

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


@fuzz(100)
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
        st.sampled_from([*",;\t|\"'\\\r\n\n# a1\0\x1a\ufeff²가", "sep=", "x: ", "```", "kg", "Total", SECRET]),
        max_size=40,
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


@fuzz(300)
@given(st.sampled_from([b"", b"", b"\x1f\x8b", b"\xff\xfe", b"a,b\n"]), GARBAGE, st.just({}) | OPTIONS)
def test_garbage_is_read_or_refused(start, garbage, options):
    with or_refused(SourceError):
        result = read(start + garbage, **options)
        assert len(set(result.names)) == len(result.names) > 0
        assert len(read_small_file(start + garbage, "t.csv", **options).rows) == len(result.rows)


@fuzz(60)
@given(st.lists(st.integers(-(10**15), 10**15), min_size=1, max_size=3), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_amounts_in_any_convention_come_back(cents, marks):
    amounts = [Decimal(it).scaleb(-2) for it in cents]
    cells = [f"{it:,}".translate(str.maketrans(".,", marks)) for it in amounts]
    [kind] = infer_types(["amount"], [pa.chunked_array([cells])], {}, None, ".")
    assert (kind.name, [number_of(cell, kind.decimal) for cell in cells]) == ("FLOAT", amounts)


@fuzz(100)
@given(soup(*"019.,-+e' ٣", "000", "9" * 9, most=6))
def test_a_whole_number_fits_in_64_bits_and_loses_no_digit(cell):
    [kind] = infer_types(["n"], [pa.chunked_array([[cell]])], {}, None, ".")
    if kind.name == "INT":
        number = number_of(cell, kind.decimal)
        assert abs(number) < 2**63
        assert str(abs(int(number))) == "".join(filter(str.isdigit, cell))


@fuzz(30)
@given(st.dictionaries(NAMES, NAMES, max_size=3))
def test_partitions_come_back_from_a_key(partition):
    folders = [f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in partition.items()]
    assert partition_of("/".join(["a=b/t", *folders, "part=1.csv"]), "a=b/t") == partition
