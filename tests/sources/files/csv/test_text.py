"""Byte-order marks, line ends and compression."""

import gzip

import pytest

from tests.sources.files.csv.support import read, refusal


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-16-le", "utf-16-be", "utf-32"])
def test_encoding_can_be_given(encoding):
    assert read("город,n\nМосква,1\n".encode(encoding), encoding=encoding).rows == [["Москва", "1"]]


def test_utf_16_without_its_mark_names_the_option():
    assert "encoding" in refusal("name,n\nSECRET,1\n".encode("utf-16-le"))
    assert "encoding" in refusal("name,n\nSECRET,1\n".encode("utf-16-le"), encoding="utf-16")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("given", [None, "cp949", ["utf-8", "cp949"]])
def test_a_byte_order_mark_decides(encoding, given):
    result = read("역,n\né,1\n".encode(encoding), encoding=given)
    assert (result.names, result.rows) == (["역", "n"], [["é", "1"]])


@pytest.mark.parametrize("ends", [["\n"] * 3, ["\r\n"] * 3, ["\r"] * 3, ["\r\r\n"] * 3, ["\r\n", "\n", ""]])
def test_any_line_end(ends):
    lines = ["a,b", "1,x\u2028y\x0cz", "2,w"]
    assert read("".join(map(str.__add__, lines, ends))).rows == [["1", "x\u2028y\x0cz"], ["2", "w"]]


@pytest.mark.parametrize(
    ("name", "file_format"),
    [("a.CSV", "csv"), ("a.Tsv", "tsv"), ("a.csv.GZ", "csv.gz"), ("a.TSV.gz", "tsv"), ("a.gz", "csv.gz")],
)
@pytest.mark.parametrize("pack", [gzip.compress, bytes], ids=["packed", "plain"])
def test_extensions_in_any_case_and_gzip_by_content(name, file_format, pack):
    result = read(pack(b"a,b\n1,2\n"), name)
    assert (result.rows, result.spec.file_format) == ([["1", "2"]], file_format)


def test_gzip_members_are_joined_and_damage_is_refused():
    packed = gzip.compress(b"a,b\n1,2\n") + gzip.compress(b"3,4\n")
    assert len(read(packed, "a.csv.gz").rows) == 2
    assert "gzip" in refusal(packed[:-6], "a.csv.gz")
    assert "gzip" in refusal(packed[:12] + b"\xff" * 30, "a.csv.gz")


@pytest.mark.parametrize(
    "content", [b"", b"\n\n", b"\xef\xbb\xbf", b"PK\x03\x04\x14\x00SECRET,1\n", b"PAR1\x15\x04\x00"]
)
def test_what_is_no_table_is_refused(content):
    refusal(content)
