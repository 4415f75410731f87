"""Delimiters, quotes, headers, titles and notes."""

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.documents import read_small_file
from tests.sources.files.csv.support import read, refusal

TABLE = "city,code,n\nSeoul,A,1\nBusan,B,2\nDaegu,C,3\n"
ROWS = [["Seoul", "A", "1"], ["Busan", "B", "2"], ["Daegu", "C", "3"]]


@pytest.mark.parametrize("delimiter", [";", "\t", "|"])
@pytest.mark.parametrize("title", ["", "Prices, 2024\n", "Prices, in euros, net\n\n"])
@pytest.mark.parametrize("count", [1, 2, 40])
def test_decimal_commas_do_not_split(delimiter, title, count):
    result = read(title + f"id{delimiter}price\n" + f"1{delimiter}3,50\n" * count)
    assert (result.names, result.types, result.rows) == (["id", "price"], ["INT", "FLOAT"], [["1", "3,50"]] * count)


def test_a_delimiter_that_is_ambiguous_or_unusual_is_given():
    content = "a;b,c\nSECRET;1,2\n"
    assert "set delimiter" in refusal(content)
    assert read(content, delimiter=";").names == ["a", "b,c"]
    assert read("sep=;\n" + content).names == ["a", "b,c"]
    assert read("a^b\n1^2\n", delimiter="^").names == ["a", "b"]
    assert read("a,b\tc\n1,2\t3\n", "t.tsv").names == ["a,b", "c"]


@pytest.mark.parametrize("cells", [["x", "y"], ["a;b", "c", "d", "e", "f|g"], ["1", "2"], []])
def test_one_column(cells):
    result = read("\n".join(["name", *cells]))
    assert (result.names, result.rows) == (["name"], [[cell] for cell in cells])


@pytest.mark.parametrize(
    "content",
    [
        "Full name\nSECRET, Ann\nLee, Bo\nKim, Cy\n",
        "tags\nSECRET|a\nb|c\nd|e\n",
        "price\n3,50\n4,20\n",
        '"a,b"\n"SECRET,2"\n',
    ],
)
def test_one_column_that_looks_like_more_is_refused(content):
    assert "line " in refusal(content)


@pytest.mark.parametrize(
    "content", ['a,b\n1,"x, y"\n', "'a','b'\n'1','x, y'\n", '"a", "b"\n1, "x, y"\n', '"a","b"\n"1","x, y']
)
def test_quoting(content):
    result = read(content)
    assert (result.names, result.rows) == (["a", "b"], [["1", "x, y"]])


@pytest.mark.parametrize("cell", ["x", '"x"'])
def test_a_space_after_every_delimiter_is_no_part_of_a_cell_and_names_stay_the_connectors(cell):
    result = read(f"id, text, n\n1, {cell}, \n2, y, 3\n")
    assert (result.names, result.rows) == (["id", " text", " n"], [["1", "x", None], ["2", "y", "3"]])
    assert [column.former_name for column in result.spec.columns] == [None] * 3
    assert "spaces after delimiters" in result.spec.detected


def test_a_quoted_cell_needs_no_space_before_it():
    assert read('id, city, text\n1, Bern, x\n2, Oslo,"a, b"\n').rows == [["1", "Bern", "x"], ["2", "Oslo", "a, b"]]


def test_other_spaces_stay():
    assert read("id,text\n1, x \n2, y\n").rows == [["1", " x "], ["2", " y"]]


def test_line_breaks_in_names_and_cells_and_backslashes_stay():
    result = read('id,"two\nlines"\n1,"a\r\n\r\nb"\n2,C:\\new\\t\n3,5" disk\n')
    assert result.names == ["id", "two\nlines"]
    assert [row[1] for row in result.rows] == ["a\r\n\r\nb", "C:\\new\\t", '5" disk']


@pytest.mark.parametrize(("written", "meant"), [(r"a \", b", 'a ", b'), (r"a \"b\" \\", 'a "b" \\')])
@pytest.mark.parametrize("between", [0, 500])
def test_quotes_that_are_escaped_with_a_backslash_are_read(written, meant, between):
    result = read('id,text\n1,"a\nb"\n' + "2,c\n" * between + f'3,"{written}"\n4,d\n')
    assert (len(result.rows), result.rows[-2]) == (3 + between, ["3", meant])
    assert "escaped with a backslash" in result.spec.detected


def test_a_backslash_with_other_uses_needs_the_option():
    content = 'id,text\n1,"a \\"SECRET\\""\n2,b\\,c\n'
    assert "line 2 " in refusal(content)
    assert "escape=" in refusal(content)
    assert read(content, escape="\\").rows == [["1", 'a "SECRET"'], ["2", "b,c"]]
    assert read('id,folder\n1,"C:\\"\n').rows == [["1", "C:\\"]]


def test_a_backslash_past_the_head_stays_unless_it_escapes():
    content = 'id,text\n1,"a \\"b\\""\n' + f"2,{'x' * 1000}\n" * 4300 + "3,C:\\new\n"
    assert read(content).rows[-1] == ["3", "C:\\new"]


def test_stray_quotes_need_their_option():
    for content in ('a\tb\n1\t"SECRET\n2\tx\n', 'a\tb\n1\t"SECRET" x\n2\tx\n'):
        assert "line 2 " in refusal(content)
        assert len(read(content, quote="").rows) == 2


@pytest.mark.parametrize(
    ("above", "titles"),
    [
        ("Riders by city\n", 1),
        ("Riders by city,,\n,,\n", 1),
        ("Source,Seoul Metro\n\nUpdated,2024-01-01\n\n", 2),
        ("Riders, by city, by year, and by line\n", 1),
        ("# one\n# two, three, four\n", 2),
        ("1,2,3\n", 1),
        ("a\nb\nc\nd\ne\nf\ng\n", 7),
    ],
)
@pytest.mark.parametrize(
    ("below", "notes"),
    [
        ("Source: Seoul Metro\n", 1),
        ("Source: Seoul Metro,,\n※ 잠정치,,\n", 2),
        ("\nMade by the office, in 2024\nEND\n", 2),
        ('"Figures are rounded,\nand may change"\n\x1a', 1),
    ],
)
def test_titles_and_notes_are_left_out_and_counted(above, titles, below, notes):
    result = read(above + TABLE + below)
    assert (result.names, result.rows) == (["city", "code", "n"], ROWS)
    assert f"{titles} title line" in result.spec.detected
    assert f"{notes} note line" in result.spec.detected


@pytest.mark.parametrize(
    "last",
    [
        *("Ulsan,,", "New York City,,", "\nUlsan,,", "Note: x,D,4", "Re: refund,,", "Source: x,D,"),
        *("Please call me back about it.,,", "Source: us,,\nUlsan,,"),
    ],
)
def test_a_last_row_is_not_taken_for_a_note(last):
    assert len(read(TABLE + last).rows) == 3 + len(last.split("\n")) - last.startswith("\n")


@pytest.mark.parametrize(
    "content",
    [
        *(TABLE + last for last in ("Note: SECRET,,", "#1 SECRET,,", "* SECRET,,", "\nNew SECRET City,,")),
        "id,n\n1,5\n2,6\n3,7\nnot SECRET,",
    ],
)
def test_what_may_be_a_note_needs_the_option(content):
    assert "may be a note or a row of data; set footer_lines=1" in refusal(content)
    assert (len(read(content, footer_lines=1).rows), len(read(content, footer_lines=0).rows)) == (3, 4)


@pytest.mark.parametrize("last", ["Re: SECRET", "New SECRET City", "\nNew SECRET City,5", "#SECRET,D", "\n1 Jan 2024"])
def test_a_last_row_that_is_cut_short_is_no_note(last):
    assert "of 3 fields" in refusal(TABLE + last)
    assert "pad_rows" in refusal(TABLE + last)


def test_a_broken_last_row_of_prose_is_no_note():
    reviews = "text,stars\nI did not like it at all,1\nFine,3\n"
    assert "line 4 " in refusal(reviews + "It was the best SECRET that I")
    assert "line 4 " in refusal(reviews + "The best SECRET,five,really")


def test_one_column_keeps_a_last_row_that_starts_like_a_note():
    assert len(read("text\nhello\n#1 fan\n").rows) == 2
    assert "footer_lines" in refusal("text\nhello\nworld\n\n#1 SECRET\n")
    assert len(read("text\nhello\nworld\n\nSource: us\n").rows) == 2


def test_a_comment_that_cannot_be_a_row_is_left_out():
    result = read("id,n\n# checked\n1,5\n# not checked\n2,6\n# 3,7\n")
    assert result.rows == [["1", "5"], ["2", "6"], ["# 3", "7"]]
    assert "2 comment lines" in result.spec.detected


def test_notes_can_be_turned_off():
    assert len(read(TABLE + "Note: x,,\n", footer_lines="0").rows) == 4


def test_blank_rows_and_repeated_headers_are_counted():
    result = read(TABLE + "\n,,\n  \n\ufeff" + TABLE)
    assert result.rows == ROWS * 2
    assert "3 blank lines, 1 repeated header" in result.spec.detected


@pytest.mark.parametrize("row", ["SECRET,1", "SECRET", "SECRET,1,2,3", "Note: SECRET"])
def test_a_broken_row_is_named(row):
    assert "line 5 " in refusal(f"{TABLE}{row}\nUlsan,D,4\n")


@pytest.mark.parametrize("row", ["SECRET,1", "SECRET", "SECRET,1,2,3"])
def test_a_broken_last_row_is_named(row):
    assert "line 5 " in refusal(TABLE + row)


def test_short_rows_and_comments_on_request():
    content = "id,a,b\n1,x,y\n2,x\n3,x\n4,x\n"
    assert "pad_rows" in refusal(content)
    assert read(content, pad_rows=True).rows[-1] == ["4", "x", None]
    assert read('a,b\n1,2\n# a "remark\n3,"x\n# y"\n', comment="#").rows == [["1", "2"], ["3", "x\n# y"]]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("a,b,\n1,2,\n", ["a", "b"]),
        ("a,b\n1,2,\n3,4,\n", ["a", "b"]),
        ("a,b,,,\n1,2,,,\n3,4\n", ["a", "b"]),
        ("a,b,,,\n1,2,,,\n3,4,,5,\n", ["a", "b", "Unnamed: 2", "Unnamed: 3"]),
        ("a,b,c\n1,2,\n", ["a", "b", "c"]),
        (",n\n0,5\n1,6\n", ["Unnamed: 0", "n"]),
        ("a,b,,,\n1,2,3,4,5\n6,7,8,9,0\n", ["a", "b", "Unnamed: 2", "Unnamed: 3", "Unnamed: 4"]),
        ("name,%\nx,5\ny,6\n", ["name", "%"]),
        ("2019,2020\n5,6\n7,8\n", ["2019", "2020"]),
        ("#,name\n1,x\n2,y\n", ["#", "name"]),
        ("land,2019,2020\nKR,5,6\nJP,7,8\n", ["land", "2019", "2020"]),
        ("land,1/22/20,05:00\nKR,5,6\nJP,7,8\n", ["land", "1/22/20", "05:00"]),
        ("land,all,0,1,2\nKR,9,5,2,2\nJP,8,4,2,2\n", ["land", "all", "0", "1", "2"]),
        ("id,n\n1,unknown\n2,5\n3,6\n", ["id", "n"]),
    ],
)
def test_headers(content, names):
    assert read(content).names == names


@pytest.mark.parametrize(
    "row",
    [
        "SECRET,{0}5",
        "SECRET{0},2024-01-0{0}",
        "SECRET{0},a{0}@example.org",
        "SECRET{0},010-1234-567{0}",
        "SECRET,${0}999.50",
        "SECRET,https://example.org/{0}",
    ],
)
@pytest.mark.parametrize("title", ["", "People we know\n"])
def test_a_row_of_data_is_never_published_as_names(row, title):
    rows = "".join(row.format(n) + "\n" for n in range(1, 5))
    if title:  # which could be a broken header
        assert "header_line=0" in refusal(title + rows)
    else:
        assert read(rows).rows == [line.split(",") for line in rows.splitlines()]
        assert "no header" in read(rows).spec.detected
    result = read(rows, header_line=0, column_names=["who", "what"])
    assert (result.names, len(result.rows)) == (["who", "what"], 4)
    assert read(rows, header_line=0).names == ["Unnamed: 0", "Unnamed: 1"]


@pytest.mark.parametrize(
    "content",
    [
        "0,1,2\n5,6,7\n8,9,10\n",
        "city,0\nSeoul,5\nBusan,7\n",
        "sku,10,20,50\nA,1,2,4\nB,2,3,5\n",
        ",7,3\nid,a,b\n1,5,6\n2,8,4\n3,1,1\n4,2,2\n",
        "product,104,101,230\nA,150,160,170\nB,170,180,190\n",
        "store,101\nA,5\nB,7\n",
        "name,VIP\nAnn,VIP\nBo,\nCy,VIP\nDi,VIP\n",
        "SECRET,team1\nBo,team3\nCy,team4\n",
        "SECRET,30세\nBo,41세\nCy,25세\n",
        "SECRET,NULL\nBo,5\nCy,6\n",
        "SECRET,52000\nBo,\nCy,\n",
        '"9","4"\n1,2\n3,4\n',
        "9,a|4|b\n1,c|2|d\n3,e|4|f\n",
    ],
)
def test_a_first_row_that_may_be_names_or_data_is_refused(content):
    assert "header_line" in refusal(content)


@pytest.mark.parametrize("content", ["0,Ann\n1,Bo\n2,Cy\n", "Ann,Seoul\nBo,Seoul\nCy,Busan\nDi,Seoul\nEd,Seoul\n"])
def test_a_count_from_zero_or_a_frequent_value_shows_that_there_is_no_header(content):
    assert read(content).rows == [line.split(",") for line in content.splitlines()]


@pytest.mark.parametrize("between", [1, 100])
def test_a_first_row_of_words_that_recur_below_is_refused(between):
    others = "Bo,Busan,legal\n" * between
    assert "header_line=0" in refusal(f"SECRET,Seoul,sales\n{others}Cy,Seoul,legal\nDi,Busan,sales\n")


@pytest.mark.parametrize(
    "rows",
    [
        "id,int,key\nname,text,label\n",
        "name,type,note\nid,int,key\n",
        "id,int,key\n\ufeffname,type,use\nat,date,time\n",
    ],
)
def test_a_name_that_recurs_by_chance_or_in_a_header_stays_a_name(rows):
    assert read(f"name,type,use\n{rows}").names == ["name", "type", "use"]


def test_the_row_names_of_r_get_a_column():
    result = read('"kg","cm"\n"Ann",60,170\n"Bo",70,180\n"Cy",80,175\n')
    assert (result.names, result.rows[0]) == (["Unnamed: 0", "kg", "cm"], ["Ann", "60", "170"])


@pytest.mark.parametrize(
    ("content", "delimiter"),
    [
        ("id weight price\n1 2.5 30\n2 3.5 40\n", " "),
        ("id  weight  price\n1   2.5     30\n22  3.5     40\n", " "),
        ("id:weight:price\n1:2.5:30\n2:3.5:40\n", ":"),
    ],
)
def test_columns_with_a_doubtful_delimiter_are_not_read_as_one(content, delimiter):
    assert f'set delimiter="{delimiter}"' in refusal(content)
    result = read(content, delimiter=delimiter)
    assert (result.names, result.rows[0]) == (["id", "weight", "price"], ["1", "2.5", "30"])
    assert len(read(content, delimiter=",").names) == 1


@pytest.mark.parametrize("mark", "^~#")
def test_a_rare_delimiter_is_found_where_it_splits_every_row(mark):
    content = "id^street^n\n1^Elm St, 5^30\n2^Oak St^40\n".replace("^", mark)
    assert read(content).rows == [["1", "Elm St, 5", "30"], ["2", "Oak St", "40"]]
    assert read(f"a{mark}b{mark}c,n\nd{mark}e{mark}f,1\n").names == [f"a{mark}b{mark}c", "n"]
    assert read(f"key\nuser{mark}1{mark}a\nuser{mark}2{mark}b\n").names == ["key"]
    assert "set delimiter" in refusal(f"{mark}{mark} a\n{mark}{mark} b\n")


def test_a_delimiter_inside_quotes_or_in_prose_is_no_rival():
    assert read('7,"a;b;c"\n5,"d;e;f"\n').rows == [["7", "a;b;c"], ["5", "d;e;f"]]
    assert read("7|Lee, Bo|x\n5|Kim, Cy|y\n").rows == [["7", "Lee, Bo", "x"], ["5", "Kim, Cy", "y"]]


@pytest.mark.parametrize("row", ['1,"a, b" ,c', '1, "a, b",c', '"1" , "a, b" , "c" '])
def test_spaces_around_quotes_are_no_part_of_a_cell(row):
    result = read(f'id,text,more\n{row}\n2,"say, ""x"" ,y",d\n3,"one, """" ,\n, """" ,two",e\n')
    assert result.rows == [["1", "a, b", "c"], ["2", 'say, "x" ,y', "d"], ["3", 'one, "" ,\n, "" ,two', "e"]]
    assert "spaces around quotes" in result.spec.detected


@pytest.mark.parametrize(
    "content", ["Full name\nAnn Lee\nBo Kim\n", "Start time\n2024-01-01 10:00\n2024-01-02 11:00\n"]
)
def test_one_column_may_hold_spaces(content):
    assert len(read(content).names) == 1


@pytest.mark.parametrize("before", [1, 200_000])
def test_a_quoted_null_is_a_row_of_one_column(before):
    rows = read("n\n" + "1\n" * before + '""\n\n3\n""\n').rows
    assert rows[before:] == [[None], ["3"], [None]]


@pytest.mark.parametrize("above", ["Place,,Riders\n", "Made by,Ann,2024\n", "Made by,the,office\n\n"])
def test_two_possible_headers_are_refused(above):
    content = above + TABLE.replace("A", "7").replace("B,", "8,").replace("C", "9")
    assert "header_line" in refusal(content)
    assert read(content, header_line=above.count("\n") + 1).names == ["city", "code", "n"]


def test_a_header_that_is_too_short_is_not_taken_for_a_title():
    assert "line 2 " in refusal("a,b\nSECRET,1,2\ny,3,4\nz,5,6\n")
    assert "header_line" in refusal("a,b\nSECRET,c,d,e,f\ng,h,i,j,k\nl,m,n,o,p\n")


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"delimiter": "{{ params.x }}"},
        {"delimiter": '"'},
        {"escape": '"'},
        {"header_line": -1},
        {"footer_lines": "two"},
        {"pad_rows": "maybe"},
        {"decimal": ";"},
        {"column_types": {"a": "TEXT"}},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        read(TABLE, **options)


def test_a_small_file_gives_line_numbers():
    file = read_small_file('용어 목록\n\n용어;설명\n매출;"한 해\n동안"\n\n이익;\n'.encode("cp949"), "terms.csv")
    assert file.header == ["용어", "설명"]
    assert file.rows == [(4, ["매출", "한 해\n동안"]), (7, ["이익", ""])]
    assert "1 title line" in file.detected
