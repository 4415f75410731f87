"""Published files, read with no settings. They are not ours to ship, so they live beside the checkout."""

import json
from pathlib import Path

import pytest

from airflow_provider_omgov.common.errors import SourceError
from tests.sources.files.csv.support import local, read_table

FOLDER = Path(__file__).resolve().parents[5] / "shared" / "real-inputs" / "csv"
if not FOLDER.is_dir():
    pytest.skip(f"{FOLDER} is absent", allow_module_level=True)
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))["files"]
MIXED_SCRIPTS = "서울교통공사 노선별 지하철역 정보.csv"


@pytest.mark.parametrize("name", EXPECTED)
def test_published_file(name):
    expected, result = (
        EXPECTED[name],
        read_table(local(FOLDER / name, encoding="cp949" if name == MIXED_SCRIPTS else None)),
    )
    names = [column or f"Unnamed: {n}" for n, column in enumerate(expected["columns"])]
    if expected["columns"].count("") == 1:  # a delimiter at the end of every line
        names.pop()
    assert result.names == names
    assert result.rows[0] == [cell or None for cell in expected["first_row"][: len(names)]]
    assert len(result.rows) == expected["data_rows"]
    assert f"header on line {expected['header_line']}" in result.spec.detected
    for column in expected.get("first_data_row_with_leading_zero", ()):
        assert result.types[names.index(column)] == "STRING"


def test_korean_with_chinese_and_japanese_names_its_encoding():
    with pytest.raises(SourceError, match="may be cp949 text"):
        read_table(local(FOLDER / MIXED_SCRIPTS))


@pytest.mark.parametrize("path", sorted((FOLDER / "spectrum" / "csvs").iterdir()), ids=lambda path: path.stem)
def test_csv_spectrum(path):
    result = read_table(local(path))
    rows = [{name: cell or "" for name, cell in zip(result.names, row, strict=True)} for row in result.rows]
    assert rows == json.loads((FOLDER / "spectrum" / "json" / f"{path.stem}.json").read_text("utf-8"))
