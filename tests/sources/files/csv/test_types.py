import pytest

from airflow_provider_omgov.sources.files.csv.limits import HEAD_ROWS
from tests.sources.files.csv.support import local, read, write


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "-20", " 3 ", "0"], "INT"),
        (["1,234,567", "12"], "INT"),
        (["1.234.567", "12"], "INT"),
        (["1", "2.50", "1e-3", ".5", "NaN"], "FLOAT"),
        (["3,50", "1.234,5", "1 234,5"], "FLOAT"),
        (["TRUE", "false", ""], "BOOLEAN"),
        (["2024-01-31", "1955/1/1", "31.01.2024", "2024-01-31T10:00:00.5+09:00", "2024년 1월 2일"], "DATETIME"),
        (["05:00", "23:59:59"], "TIME"),
        (["123", "00123"], "STRING"),
        (["1", "NA", "n/a", "-"], "INT"),
        (["2024-01-31", "NULL"], "DATETIME"),
        (["true", "n/a"], "BOOLEAN"),
        (["1", "NaN"], "FLOAT"),
        (["1.5", "#DIV/0!", "#VALUE!"], "FLOAT"),
        (["unknown", *["1.5"] * 19], "FLOAT"),
        (["38", "40", "M"], "STRING"),
        (["NA", "-"], "STRING"),
        (["007", *["123"] * 99], "STRING"),
        (["+821012345678"], "STRING"),
        (["1" * 20], "STRING"),
        (["48.97,-1.54"], "STRING"),
        (["2024-13-45"], "STRING"),
        (["1.5", "2,5"], "STRING"),
        (["", ""], "STRING"),
    ],
)
def test_type_is_inferred_and_cells_stay_as_written(cells, expected):
    result = read("id\tvalue\n" + "".join(f"1\t{cell}\n" for cell in cells), "t.tsv")
    assert result.types == ["INT", expected]
    assert [row[1] for row in result.rows] == [cell or None for cell in cells]


def test_codes_keep_their_zeros_and_na_is_a_value():
    result = read("zip,country,n\n00123,NA,1\n04500,KR,\n")
    assert result.types == ["STRING", "STRING", "INT"]
    assert result.rows == [["00123", "NA", "1"], ["04500", "KR", None]]


def test_an_ambiguous_decimal_mark_is_shown_by_other_columns_or_given_or_reported():
    assert read("a;b\n1.234;2,5\n").types == ["INT", "FLOAT"]
    assert read("a;b\n1.234;2.5\n").types == ["FLOAT", "FLOAT"]
    assert 'decimal="," assumed' in read("a;b\n1.234;2\n").spec.detected
    given = read("a;b\n1.234;2\n", decimal=".")
    assert (given.types, "assumed" in given.spec.detected) == (["FLOAT", "INT"], False)


def test_types_can_be_given():
    assert read("zip,n\n12345,1\n", column_types={"zip": "string", "other": "INT"}).types == ["STRING", "INT"]


@pytest.mark.parametrize(
    ("header", "types"),
    [("n,ZIP", ["INT", "STRING"]), ("n, zip ", ["INT", "STRING"]), ("zip,Zip ", ["STRING", "INT"])],
)
def test_a_given_type_ignores_case_and_outer_spaces_unless_a_name_fits_exactly(header, types):
    assert read(f"{header}\n1,12345\n", column_types={"zip": "STRING"}).types == types


def test_a_misspelt_name_among_the_given_types_is_pointed_out():
    detected = read("zip,n\n12345,1\n", column_types={"zipp": "STRING", "other": "INT"}).spec.detected
    assert detected.endswith('line 1; no column "zipp" for column_types (did you mean "zip"?)')


def test_a_late_misfit_does_not_stop_a_scan(tmp_path):
    write(tmp_path, {"t.csv": "id;n\n" + "1;2,5\n" * HEAD_ROWS + "x;y\n"})
    reader = local(tmp_path)
    *_, last = reader.snapshot(reader.list_tables().tables[0]).batches()
    assert last.to_pylist()[-1] == {"id": "x", "n": "y"}
    assert last.schema.field("n").metadata == {b"type": b"FLOAT", b"decimal": b","}
