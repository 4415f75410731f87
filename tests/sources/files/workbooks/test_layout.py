from datetime import date

import pytest
from openpyxl.chart import BarChart

from tests.sources.files.workbooks.support import book, read, reader, refusal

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


def test_a_row_of_data_is_not_joined_to_a_merged_name():
    made = book(S=[["id", "name", None], [1, "Ann", "Lee"], [2, "Bo", "Kim"]])
    made["S"].merge_cells("B1:C1")
    assert len(read(made).rows) == 2


def test_a_second_header_row_with_no_merges_is_refused_by_sheet_and_row():
    made = book(S=[[], ["city", "Sales", "Sales"], [None, "SECRET", "kept"], *ROWS])
    assert 'sheet "S": row 3 may give units' in refusal(made)
    assert read(made, unit_lines=1).rows == TEXT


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
    made["S"]["XFD1048576"] = "SECRET"
    assert "row 1048576 has a value in column XFD" in refusal(made)
    assert read(made, footer_lines=1).rows == TEXT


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
        Codes=[["Our codes"], [], ["code", "meaning"], ["a", "open"], ["b", "shut"]],
        Reviews=[["review"], *([f"This is what buyer {n} had to say."] for n in range(100))],
    )
    assert [it.key for it in reader(tmp_path, {"b.xlsx": made}).list_tables().tables] == [
        "b.xlsx/Codes",
        "b.xlsx/Reviews",
    ]
