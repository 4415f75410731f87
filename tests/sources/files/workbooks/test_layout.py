from datetime import date
from io import BytesIO

import pandas as pd
import pytest
from openpyxl.chart import BarChart

from tests.sources.files.workbooks.support import book, edited, read, reader, refusal

DAY = date(2024, 1, 5)
HEADER = ["city", "sold", "kept"]
ROWS = [["서울", 10, 1.5], ["Lyon", 20, 2.5], ["Oslo", 35, 3.5]]
TEXT = [[str(cell) for cell in row] for row in ROWS]


def moved(rows, columns):
    return [[None] * columns + row for row in rows]


@pytest.mark.parametrize(
    "rows",
    [
        [["Sales of 2024"], [], HEADER, *ROWS, [], ["Source: our shops"]],
        moved([[], [], HEADER, ROWS[0], [], *ROWS[1:]], 3),
        [["Sales"], ["Printed:", date(2024, 1, 1)], [], *moved([HEADER, *ROWS], 2), [], ["※ Without tax"]],
        [["Sales", None, None, None, "(단위: 원)"], HEADER, *ROWS],
        [HEADER, *ROWS, ["Total", 65, 7.5]],
        [HEADER, *ROWS, ["Total", "=SUM(B2:B4)", "=SUM(C2:C4)"]],
        [HEADER, *ROWS, [None, "=SUBTOTAL(109,$B$2:$B$4)"], [], ["Source: our shops"]],
        [HEADER, *ROWS, [None, 65, 7.5]],
        [HEADER, [None, "pcs", "kg"], *ROWS],
    ],
)
def test_what_stands_around_the_table_is_left_out(rows):
    table = read(book(S=rows))
    assert (table.names, table.types, table.rows) == (HEADER, ["STRING", "INT", "FLOAT"], TEXT)


def test_a_running_sum_is_no_total(tmp_path):
    rows = [["n", "before"], [1], *([line, f"=SUM(A2:A{line - 1})"] for line in (3, 4, 5))]
    source = reader(tmp_path, {"b.xlsx": book(S=rows)})
    assert [row[0] for row in source.sample(*source.list_tables().tables, 9).rows] == ["1", "3", "4", "5"]


@pytest.mark.parametrize("down", [["A2:A3"], []])
def test_a_merged_header_of_two_rows_is_joined(down):
    made = book(S=[["Report"], ["city", "Sales", None], [None, "Q1", "Q2"], *ROWS])
    for cells in ("A1:C1", "B2:C2", *down):
        made["S"].merge_cells(cells)
    table = read(made)
    assert (table.names, table.rows) == (["city", "Sales Q1", "Sales Q2"], TEXT)
    assert table.spec.detected == "header on row 2; left out 1 title row; names joined down to row 3"


def merged(rows, *ranges):
    made = book(S=rows)
    for cells in ranges:
        made["S"].merge_cells(cells)
    return made


@pytest.mark.parametrize(
    ("rows", "cells"),
    [
        ([["id", "name"], [1, "Ann", "Lee"], [2, "Bo", "Kim"]], "B1:C1"),
        ([["name", None, "note"], ["Ann", "Lee"], ["Bo", "Kim", "late"], ["Cy", "Han"]], "A1:B1"),
        ([["stay", None, "note"], [DAY, DAY], [DAY, DAY, "late"], [DAY, DAY]], "A1:B1"),
    ],
)
def test_a_row_of_data_is_not_joined_to_a_merged_name(rows, cells):
    table = read(merged(rows, cells))
    assert (table.names[0], len(table.rows)) == (rows[0][0], len(rows) - 1)


def test_a_merged_title_is_joined_to_nothing():
    title = ["Staff", None, None, "Unit: won"]
    assert read(merged([title, HEADER, *ROWS], "A1:C1")).names == HEADER
    assert "header_line" in refusal(merged([["Staff", None, None, DAY], *ROWS], "A1:C1"))


def test_groups_are_joined_to_names_that_repeat_and_over_three_rows():
    rows = [[2023, None, 2024], ["H1", "H2", "H1", "H2"], [1, 2, 3, 4], [5, 6, 7, 8]]
    for made in (book(S=rows), merged(rows, "A1:B1", "C1:D1")):
        assert read(made).names == ["2023 H1", "2023 H2", "2024 H1", "2024 H2"]
    rows = [["city", "Sales"], [None, "H1", None, "H2"], [None, "Q1", "Q2", "Q3", "Q4"], *([*it, 1, 2] for it in ROWS)]
    table = read(merged(rows, "B1:E1", "B2:C2", "D2:E2"))
    assert (table.names[::2], len(table.rows)) == (["city", "Sales H1 Q2", "Sales H2 Q4"], 3)


def test_the_column_groups_of_pandas_are_joined_and_the_name_of_its_index_is_no_row():
    columns = pd.MultiIndex.from_product([["sales", "cost"], ["q1", "q2"]])
    frame = pd.DataFrame([[1, 2, 3, 4], [5, 6, 7, 8]], ["Ann", "Bo"], columns)
    frame.to_excel(content := BytesIO())
    assert read(content.getvalue()).names[1:] == ["sales q1", "sales q2", "cost q1", "cost q2"]
    frame.rename_axis("SECRET").to_excel(content := BytesIO())
    assert "row 3 may add to the header" in refusal(content.getvalue())
    assert [row[0] for row in read(content.getvalue(), unit_lines=1).rows] == ["Ann", "Bo"]


def test_a_doubtful_second_row_is_refused_by_sheet_and_row():
    made = book(S=[[], HEADER, [None, "SECRET", "gross"], *ROWS])
    assert 'sheet "S": row 3 may give units' in refusal(made)
    assert read(made, unit_lines=1).rows == TEXT
    assert "row 2 may add to the header" in refusal(book(S=[HEADER, [None, "Q1", "Q2"], *ROWS]))


def test_above_text_only_a_name_that_is_merged_down_proves_a_second_row_of_names():
    rows = [["id", "Name"], [None, "SECRET", "last"], [1, "Ann", "Lee"], [2, "Bo", "Kim"]]
    for made in (book(S=rows), merged(rows, "B1:C1")):
        assert "row 2 may add to the header" in refusal(made)
    assert len(read(book(S=rows), unit_lines=0).rows) == 3
    table = read(merged(rows, "B1:C1", "A1:A2"))
    assert (table.names, len(table.rows)) == (["id", "Name SECRET", "Name last"], 2)


def test_a_sum_as_libreoffice_writes_it_is_a_total():
    made = book(S=[HEADER, *ROWS, ["All shops", "=SUM(B2:B4)"]])
    assert read(edited(made, "sheet1", lambda it: it.replace(b"<f>", b'<f aca="false">'))).rows == TEXT


def test_dates_can_be_names():
    assert read(book(S=[["city", date(2024, 1, 1), date(2024, 2, 1)], *ROWS])).names[1:] == ["2024-01-01", "2024-02-01"]


def test_options_count_the_sheets_own_rows():
    made = book(S=moved([[], ["a", "b", "c"], [], HEADER, ["x", "y", "z"], *ROWS, [], ["Bern", 1, 2]], 1))
    options = {"unit_lines": 1, "footer_lines": 1, "column_names": ["p", "q", "r"], "column_types": {"Q": "STRING"}}
    table = read(made, header_line=4, **options)
    assert (table.names, table.types, table.rows) == (["p", "q", "r"], ["STRING", "STRING", "FLOAT"], TEXT)
    assert "row 3 is blank" in refusal(made, header_line=3)


def test_a_stray_cell_is_named_and_can_be_left_out():
    made = book(S=[HEADER, *ROWS])
    made["S"]["ZZ900"] = "SECRET"
    assert "row 900 has a value in column ZZ" in refusal(made)
    assert read(made, footer_lines=1).rows == TEXT


@pytest.mark.parametrize(
    ("upper", "lower", "names"),
    [
        (["city", "Sales"], [None, "Q1", "Q2"], ["city", "Sales Q1", "Sales Q2"]),
        (["city", "Sales", "Sales"], [None, "Q1", "Q2"], ["city", "Sales Q1", "Sales Q2"]),
        (["city", "Sales"], [None, 2023, 2024], ["city", "Sales 2023", "Sales 2024"]),
        ([None, "Sales", "Sales"], ["city", "Q1", "Q2"], ["city", "Sales Q1", "Sales Q2"]),
    ],
)
def test_a_header_of_two_rows_is_joined_with_no_merges(upper, lower, names):
    table = read(book(S=[upper, lower, *ROWS]))
    assert (table.names, table.rows) == (names, TEXT)


@pytest.mark.parametrize(
    "second",
    [
        [["SECRET", "staff", "cost"], ["a", 1, 2]],
        [["Our staff"], ["SECRET", "role"], ["Ann", "cook"]],
        [["SECRET", "staff"], ["a", 1]],
        [["SECRET", 2023, 2024], ["a", 1, 2]],
        [["February"], HEADER, ROWS[0]],
    ],
)
def test_a_second_table_below_the_first_is_refused(second):
    made = book(S=[HEADER, *ROWS, [], *second])
    assert f"row {4 + len(second)} seems to start a second table" in refusal(made)


def test_a_second_table_of_text_is_refused_by_its_title_or_its_width():
    top = [["name", "city", "job"], ["Ann", "Seoul", "cook"], ["Bo", "Lyon", "pilot"], ["Cy", "Oslo", "nurse"], []]
    assert "row 6 seems to start" in refusal(book(S=[*top, ["SECRET", "colour"], ["pen", "red"]]))
    assert "row 7 seems to start" in refusal(book(S=[*top, ["Goods"], ["item", "hue", "size"], ["pen", "red", "big"]]))
    assert len(read(book(S=[*top, ["Di", "Bern", "judge"], ["Ed", "Rome", "baker"]])).rows) == 5


def test_a_small_table_above_a_wider_one_is_not_taken_for_titles_but_labelled_values_are():
    wide = [[], list("abcdefg"), *([f"r{n}", *range(n, n + 6)] for n in range(9))]
    made = book(S=[HEADER, *ROWS, *wide])
    assert "row 1 seems to start a table above the one on row 6" in refusal(made)
    assert len(read(made, header_line=6).rows) == 9
    assert len(read(book(S=[["Report", "Sales"], ["Year", 2024], ["Month", 3], *wide])).rows) == 9


def test_a_second_table_beside_the_first_is_refused_but_an_empty_column_is_not():
    def beside(*others):
        return book(S=[[*a, None, *b] for a, b in zip([HEADER, *ROWS], others, strict=True)])

    assert "second table in column E" in refusal(beside(["SECRET", "n"], ["a", 1], [], []))
    assert "second table in column E" in refusal(beside(HEADER, *ROWS))
    lower = [HEADER, *([*a, None, *b] for a, b in zip(ROWS, [["SECRET", "n"], ["a", 1], ["b", 2]], strict=True))]
    assert "second table in column E" in refusal(book(S=lower))
    assert len(read(beside(["p", "q"], [1, 2], [], [3, 4])).rows) == 3


def test_a_gap_in_a_table_starts_no_other():
    assert len(read(book(S=[HEADER, *ROWS, [], HEADER, *ROWS, [], ["Bern", "closed"], *ROWS])).rows) == 10


def test_a_remark_beside_the_table_is_kept():
    table = read(book(S=[HEADER, ROWS[0], [*ROWS[1], None, None, None, "check"], ROWS[2]]))
    assert (table.names[:3], table.rows[1][-1]) == (HEADER, "check")


def test_sheets_with_no_table_are_skipped_with_a_reason(tmp_path):
    cover = [
        ["Annual report"],
        [],
        ["Author:", "Ann"],
        ["Date:", date(2024, 1, 1)],
        ["These figures are not final yet."],
    ]
    odd = " 매출 'Q1' & <2>.x"
    made = book(
        Cover=cover,
        Empty=[[" "]],
        Hidden=[HEADER],
        List=[["code"], ["a"], ["b"]],
        New=[HEADER],
        **{odd: [HEADER, *ROWS]},
    )
    made["Hidden"].sheet_state = "veryHidden"
    made.create_chartsheet("Chart").add_chart(BarChart())
    listing = reader(tmp_path, {"b.xlsm": made}).list_tables()
    assert [it.key for it in listing.tables] == [f"b.xlsm/{name}" for name in (odd, "List", "New")]
    assert listing.skipped == {
        "b.xlsm/Cover": "it holds text, but no table",
        "b.xlsm/Empty": "it is empty",
        "b.xlsm/Hidden": "it is hidden",
        "b.xlsm/Chart": "it is a chart, a dialog or a macro sheet",
    }


def test_covers_and_contents_are_skipped_but_a_narrow_table_is_not(tmp_path):
    made = book(
        Facts=[["Annual report"], [], ["Author", "Ann Lee"], ["Date", date(2024, 1, 1)], ["Version", 2]],
        Korean=[[None, "2024 매출 보고서"], [None, "재무팀"], [None, date(2024, 1, 1)]],
        Contents=[["Contents"], [], ["Table 1", "Sales by region"], ["Table 2", "Costs"], ["Table 3", "Staff"]],
        Terms=[[f"This is sentence {n} of the terms of use."] for n in range(100)],
        Pairs=[["Author", "Ann Lee"], ["Reviewer", "Bo Kim"], ["Scope", "Europe"]],
        Titled=[["Annual report"], [], ["Prepared by", "Ann Lee"], ["Date", date(2024, 1, 1)], ["Pages", 12]],
        Lone=[["Annual report"], ["작성자", "김민수"]],
        About=[["Kapitän", "Ann Lee"], ["Schiff", "Anna"]],
        Form=[["Mitarbeiter", "Ann Lee"], ["Gehalt", 52000], ["Eintritt", DAY], ["Ort", "Bern"]],
        Bill=[["Customer", "Ann Lee"], [], ["date", "item", "paid", "tax"], [DAY, "pen", 1, 2], [DAY, "cup", 3, 4]],
        Books=[["Author", "Title"], ["Ann Lee", "Rivers"], ["Bo Kim", "Hills"]],
        Fields=[["column", "description"], ["name", "Who it is"], ["date", "When it was"], ["status", "How it is"]],
        Tally=[["Status", "Count"], ["Created", 5], ["Updated", 6]],
        Few=[["review"], *([f"This is what buyer {n} had to say."] for n in range(5))],
        Codes=[["Our codes"], [], ["code", "meaning"], ["a", "open"], ["b", "shut"]],
        Reviews=[["review"], *([f"This is what buyer {n} had to say."] for n in range(100))],
    )
    assert [it.key for it in reader(tmp_path, {"b.xlsx": made}).list_tables().tables] == [
        "b.xlsx/Bill",
        "b.xlsx/Books",
        "b.xlsx/Codes",
        "b.xlsx/Few",
        "b.xlsx/Fields",
        "b.xlsx/Reviews",
        "b.xlsx/Tally",
    ]
