"""Encodings, line ends and compression."""

import gzip

import pytest

from airflow_provider_omgov.readers.csv.limits import HEAD_BYTES
from tests.csv.support import read, refusal

KOREAN = [["역명", "인원"], ["서울역", "12"], ["강남", "3"]]


@pytest.mark.parametrize(
    ("table", "encoding", "reported"),
    [
        (KOREAN, "cp949", "cp949"),
        (KOREAN, "euc-kr", "cp949"),
        (KOREAN, "utf-8", "utf-8"),
        (KOREAN, "utf-8-sig", "utf-8"),
        (KOREAN, "utf-16", "utf-16"),
        ([["name", "n"], ["café", "1"]], "cp1252", "cp1252"),
        ([["name", "city"], ["José Müller", "Köln"]], "cp1252", "cp1252"),
        ([["город", "число"], ["Москва", "1"], ["Казань", "2"]], "cp1251", "cp1251"),
        ([["駅名", "人数"], ["東京", "1"], ["しながわ", "2"]], "shift_jis", "cp932"),
        ([["地区", "人口"], ["北京市", "1"], ["上海市", "2"]], "gbk", "gb18030"),
        ([["id", "value"], ["1", "25°C"], ["2", "€5"]], "utf-8", "utf-8"),
        ([["id", "name of the customer"], ["1", "Noë Lévêque-Façade"], ["2", "Somebody else"]], "utf-8", "utf-8"),
    ],
)
def test_encoding_is_detected_and_reported(table, encoding, reported):
    result = read("".join(",".join(row) + "\n" for row in table).encode(encoding))
    assert [result.names, *result.rows] == table
    assert result.spec.detected.startswith(f"{reported};")


FEW = {
    "cp1252": ["café", "Köln", "São Paulo", "Ångström", "über", "Größe"],
    "cp949": ["김철수", "서울역", "대한민국"],
    "cp932": ["カタカナ", "大阪府"],
    "gbk": ["上海市", "广东省深圳市", "人口"],
    "cp1251": ["Иван Петров", "город", "МОСКВА", "Київ"],
}
DOUBTFUL = {
    "cp1252": ["é", "£3.5", "3.50 €", "m²", "25°C", "it\u2019s"],
    "cp949": ["강남", "1호선"],
    "gbk": ["北京"],
    "cp1251": ["№ 5"],
}


def among_ascii(word, rows):
    return "name,n\n" + "Ann,1\n" * rows + f"{word},2\n" + "Bob,3\n" * 7 * rows


@pytest.mark.parametrize("rows", [0, 300])
@pytest.mark.parametrize(("encoding", "word"), [(name, word) for name in FEW for word in FEW[name]])
def test_one_word_shows_the_encoding_wherever_it_is(encoding, word, rows):
    assert read(among_ascii(word, rows).encode(encoding)).rows[rows] == [word, "2"]


def test_cells_that_differ_only_in_their_numbers_count_once():
    ages = "".join(f"{age}~{age + 4}세,{who}\n" for age in range(10, 90, 5) for who in ("한국인", "등록외국인"))
    assert read(f"age,who\n{ages}".encode("cp949")).rows[0] == ["10~14세", "한국인"]


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("café", "cp1252"),
        ("역명,인원", "cp949"),
        ("日付,売上", "cp932"),
        ("姓名,年龄", "gbk"),
        ("ГОРОД,ЧИСЛО", "cp1251"),
    ],
)
def test_a_header_alone_shows_the_encoding(header, encoding):
    assert read(header.encode(encoding)).names == header.split(",")


@pytest.mark.parametrize(("encoding", "word"), [(name, word) for name in DOUBTFUL for word in DOUBTFUL[name]])
def test_a_word_that_reads_as_well_in_another_encoding_needs_the_option(encoding, word):
    content = among_ascii(word, 2).encode(encoding)
    assert "line 4 reads equally well as" in refusal(content)
    assert "set encoding" in refusal(content)
    assert read(content, encoding=encoding).rows[2] == [word, "2"]


def test_text_that_is_ordinary_in_no_known_encoding_is_refused():
    content = "a,b\nМосква,1\nКазань,2\n".encode("koi8-r")
    assert "line 2 starts text whose encoding was not recognised" in refusal(content)


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-16-le", "utf-16-be", "utf-32"])
def test_encoding_can_be_given(encoding):
    assert read("город,n\nМосква,1\n".encode(encoding), encoding=encoding).rows == [["Москва", "1"]]


def test_utf_16_without_its_mark_names_the_option():
    assert "encoding" in refusal("name,n\nSECRET,1\n".encode("utf-16-le"))
    assert "encoding" in refusal("name,n\nSECRET,1\n".encode("utf-16-le"), encoding="utf-16")


def test_bytes_of_another_encoding_are_found_by_line_even_past_the_head():
    rows = HEAD_BYTES // 1000
    message = refusal(b"id,text\n" + (b"1," + b"x" * 1000 + b"\n") * rows + "2,SECRET 서울\n".encode("cp949"))
    assert f"line {rows + 2} is not utf-8" in message
    assert "set encoding" in message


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
