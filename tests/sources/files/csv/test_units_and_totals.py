"""Rows that are shaped like data and are not: units, totals and Markdown fences."""

import pytest

from airflow_provider_omgov.sources.documents import read_small_file
from airflow_provider_omgov.sources.files.csv import grid
from tests.sources.files.csv.support import read, refusal

HEADER, DATA = "city,day,kg,price\n", "Seoul,2024-01-01,10,1.50\nBusan,2024-01-02,20,2.25\nDaegu,2024-01-03,40,3\n"
CLEAN = read(HEADER + DATA)


def assert_clean(result, reported):
    assert (result.names, result.types, result.rows) == (CLEAN.names, CLEAN.types, CLEAN.rows)
    assert reported in result.spec.detected


@pytest.mark.parametrize(
    "row", [",,kg,$", "-,-,kg,-", "Unit,yyyy-mm-dd,[km/h],(EUR)", "단위,,명,천원", ",,m²", "\n,,%,"]
)
def test_units_are_left_out_and_counted(row):
    assert_clean(read(f"{HEADER}{row}\n{DATA}"), "left out 1 unit line")


def test_units_under_one_column_or_all():
    assert read("amount\n$\n5\n6\n").rows == [["5"], ["6"]]
    assert read("time,heat\ns,°C\n1,5\n2,6\n3,7\n").rows == [["1", "5"], ["2", "6"], ["3", "7"]]


@pytest.mark.parametrize("row", [",,-,-", ",,M,", ",,SECRET,", "SECRET,,kg,", ",,kg,SECRET", "SECRET,when,what,which"])
def test_what_may_be_units_needs_the_option(row):
    content = f"{HEADER}{row}\n{DATA}"
    assert "line 2 " in refusal(content)
    assert "unit_lines=1" in refusal(content)
    assert_clean(read(content, unit_lines="1"), "1 unit line")
    assert len(read(content, unit_lines=0).rows) == 4


def test_a_second_row_of_names_is_not_taken_for_data():
    content = "Place,Riders\ncity,n\nSeoul,1\nBusan,2\nDaegu,4\n"
    assert "header_line" in refusal(content)
    assert read(content, header_line=2).types == ["STRING", "INT"]


@pytest.mark.parametrize("row", ["Ulsan,,-,-", "Ulsan,,,", "kg,,,", ",,NA,", ",,<5,", ",,kg,5", "Ulsan,,unknown,"])
def test_a_sparse_first_row_is_data(row):
    assert len(read(f"{HEADER}{row}\n{DATA}").rows) == 4


@pytest.mark.parametrize("row", ["Ann,unknown", "Polo,M", "Write docs,TBD", "전체,없음"])
def test_one_word_above_numbers_is_data(row):
    assert read(f"name,n\n{row}\nBo,38\nCy,40\nDi,42\n").rows[0] == row.split(",")
    assert len(read(f"name,n\n{row.lower()}\nbo,38\ncy,40\ndi,42\n").rows) == 4


@pytest.mark.parametrize("content", ["unit\nkg\nm\ns\n", "size\nm\n38\nm\n40\n42\n", "n\n-\n1\n-\n2\n3\n"])
def test_a_column_may_hold_units_and_dashes(content):
    assert len(read(content).rows) == content.count("\n") - 1


@pytest.mark.parametrize(
    "row", ["Total,,70,6.75", "합 계,,70,", "Grand total:,-,70.0,6.750", ",Total,70,6.75", "Total,,70,2.25"]
)
@pytest.mark.parametrize(("note", "reported"), [("", "1 total row"), ("Source: us\n", "1 total row, 1 note line")])
def test_a_total_that_adds_up_is_left_out_and_counted(row, note, reported):
    assert_clean(read(f"{HEADER}{DATA}{row}\n{note}"), f"left out {reported}")


def test_totals_with_other_number_formats_and_under_numbers():
    assert len(read("a;n\nx;1.000,5\ny;-2\nz;3,25\nSumme;1.001,75\n").rows) == 3
    assert len(read("id,n\n1,5\n2,6\nTotal,11\n").rows) == 2
    assert len(read("item,cost\nx,$1.50\ny,$2\nz,$3\nTotal,$6.50\n").rows) == 3
    assert len(read("sex,n\nMen,10\nWomen,25\nTotal,35\n").rows) == 2


@pytest.mark.parametrize(
    "content",
    [HEADER + DATA + "Total,,71,7\n", HEADER + DATA + "Total,All days,71,\n", "a,rank\n\nx,1\ny,2\nTotal,3\n"],
)
def test_what_may_be_a_total_needs_the_option(content):
    assert "line 5 may be a total" in refusal(content)
    kept = read(content, footer_lines=0).rows
    assert kept[-1][0] == "Total"
    assert read(content, footer_lines=1).rows == kept[:-1]


@pytest.mark.parametrize(
    "content",
    [
        "firm,sales\nShell,380\nBP,240\nEni,90\nTotal,200\n",
        "firm,land\nShell,UK\nTotal,France\n",
        "firm,n\nA,1\nB,2\nC,3\nTotal,6\nD,1\n",
        "sex,n\nMen,1\nTotal,1\nWomen,2\nTotal,4\n",
        "age,n\n1,5\n2,6\n3,1\nTotal,12\n1,5\n2,6\n3,2\nTotal,13\n",
        "field,type,bytes\nid,int,4\nname,text,4\ntotal,decimal,8\n",
        "firm\nShell\nTotal\n",
        "firm,n\nTotal,5\n",
    ],
)
def test_a_row_called_total_can_be_data(content):
    assert len(read(content).rows) == content.count("\n") - 1


def test_a_total_past_the_head_stops_the_scan(monkeypatch):
    monkeypatch.setattr(grid, "HEAD_ROWS", 60)
    content = "city,n\n" + "Seoul,1\n" * 100 + "Total,100\n"
    assert "line 102 may be a total" in refusal(content)
    assert len(read(content, footer_lines=1).rows) == 100
    assert len(read(content + "Busan,1\n").rows) == 102


@pytest.mark.parametrize(("above", "fence"), [("```csv", "```"), ("\n~~~", "~~~"), ("Here it is:\n\n```csv", "```")])
@pytest.mark.parametrize("table", ["name\nAnn\nBob\nCy\n", "n\n1\n2\n3\n", HEADER + DATA, "sep=;\na;b\n1;2\n"])
def test_a_markdown_fence_is_left_out(above, fence, table):
    content = f"{above}\n{table}{fence}\n\n"
    result, clean = read(content), read(table)
    assert (result.names, result.types, result.rows) == (clean.names, clean.types, clean.rows)
    assert "inside a Markdown fence" in result.spec.detected
    assert len(read_small_file(content.encode(), "t.csv", footer_lines=0, pad_rows=True).rows) == len(clean.rows)


def test_a_fence_inside_a_cell_stays_and_text_after_the_last_is_refused():
    table = 'id,text\n1,"see\n```csv\na,b\n```\n"\n'
    assert read(table).rows == read(f"```\n{table}```").rows == [["1", "see\n```csv\na,b\n```\n"]]
    assert "line 5 follows the Markdown fence" in refusal("```\nname\nAnn\n```\nSECRET\n")
