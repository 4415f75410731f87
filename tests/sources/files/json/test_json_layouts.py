import gzip
import json
import os

import duckdb
import pandas as pd
import pytest

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.files.json.blocks import ROW_BYTES
from airflow_provider_omgov.sources.files.json.probe import holds_rows
from airflow_provider_omgov.sources.stores import LocalFolder
from tests.sources.files.json.support import Read, lines, refusal

ROWS = [{"id": n, "note": f'서울 }}{{ "{n}" \\', "at": {"x": n / 2, "tags": ["[", "]"]}} for n in range(40)]
TEXTS = [json.dumps(it, ensure_ascii=False) for it in ROWS]
LINES = lines(*TEXTS)
LAYOUTS = {
    "lines": LINES,
    "no last line end": LINES.rstrip(),
    "windows": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n"),
    "joined files with marks": "".join(f"\ufeff{it}\n" for it in TEXTS).encode(),
    "powershell": json.dumps(ROWS, indent=4).replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": LINES.decode().encode("utf-16-be"),
    "firehose": "".join(TEXTS).encode(),
    "jq": lines(*(json.dumps(it, indent=2) for it in ROWS)),
    "text sequence": lines(*(f"\x1e{it}" for it in TEXTS)),
    "array on one line": json.dumps(ROWS).encode(),
    "an array a page": lines(ROWS[:9], [], ROWS[9:]),
    "gzip members": gzip.compress(LINES[:1]) + gzip.compress(LINES[1:99]) + gzip.compress(LINES[99:]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_rows(tmp_path, short_head, layout):
    read = Read(tmp_path, LAYOUTS[layout], "t.json")
    assert (read.rows, read.unreadable) == (ROWS, {})
    assert read.sample() == [list(it.values()) for it in ROWS]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LINES + b'{"id": 1, "note": "secr', "line 41 never ends"),
        (LINES + b'{"note": "secr\n' + LINES, "line 41 is not valid JSON"),
        (LINES + b'{"note": secret}\n' + LINES, "line 41 is not valid JSON"),
        (LINES + b'{"id": 1,\n"note": "secret\xe9"}', "line 41 is not UTF-8"),
        (LINES + b"null\n", "line 41 is not a JSON object"),
        (LINES + b"}\n" + LINES, "line 41 is not a JSON object"),
        (b'[{"id": 1},\n"secret"]', "line 2 is not a JSON object"),
        (b'[[{"id": 1}]]', "line 1 is not a JSON object"),
        (b'[{"id": 1},\n{"id": 2},', "its array is still open at line 2"),
        (gzip.compress(LINES)[:-9], "gzip data is damaged"),
        (LINES.decode().encode("utf-16")[:-1], "starts as utf-16"),
        (b'{"a":' * 200_000 + b"1" + b"}" * 200_000, "line 1 nests too deeply"),
        (gzip.compress(b" " * 2 * ROW_BYTES, 1), "limit of 8 MiB"),
        (gzip.compress(b'{"a": "' + b"x" * 2 * ROW_BYTES, 1), "limit of 8 MiB"),
        (b'[{"a": 1}, {"a": 2}, {"a"}]', "row 3, at line 1, is not valid JSON"),
        (b"", "is empty"),
        (b"\n\n", "has no rows"),
        (b"PAR1\x15\x04", "line 1 is not a JSON object"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_broken_file_is_refused_with_its_line_and_no_value(tmp_path, content, cause):
    message = refusal(tmp_path, content)
    assert ("t.jsonl: " in message, cause in message, "secr" in message) == (True, True, False), message


def test_a_fault_after_the_head_stops_the_scan(tmp_path, short_head):
    assert "line 41 is not valid JSON" in refusal(tmp_path, LINES + b'{"id": 01}\n' + LINES)


@pytest.mark.parametrize(
    ("content", "is_table"),
    [
        (b'{"type": "service_account", "keys": [{"a": 1}, {"a": 2}]}\n', False),
        (json.dumps({"features": ROWS * 200}).encode(), False),
        (gzip.compress(json.dumps({"key": os.urandom(2**19).hex()}).encode()), False),
        (b'// settings\n{"a": 1}', False),
        (b'["a", {"b": 1}]', False),
        (b"[]", False),
        (b"", False),
        (b'[{"a": 1}]', True),
        (gzip.compress(lines(*({"key": os.urandom(2**10).hex()} for _ in range(500)))), True),
        (gzip.compress(LINES)[:20], True),
    ],
    ids=range(10),
)
def test_only_a_file_of_rows_is_a_table(tmp_path, content, is_table):
    (tmp_path / "t.json").write_bytes(content)
    store = LocalFolder(tmp_path)
    assert holds_rows(store, store.files("")[0][0]) is is_table


def test_a_failed_read_is_no_answer(tmp_path):
    (tmp_path / "a.json").write_bytes(LINES)
    store = LocalFolder(tmp_path)
    [file] = store.files("")[0]
    (tmp_path / "a.json").unlink()
    with pytest.raises(SourceError):
        holds_rows(store, file)


def test_parts_are_merged_and_their_folders_are_columns(tmp_path):
    parts = {
        "day=2024-01-01/n=1": [{"a": 1}],
        "day=2024-01-02/n=2": [{"a": 0.5, "b": "x", "n": 2}],
        "day=2024-01-03/n=3": [],
    }
    for age, (folder, rows) in enumerate(parts.items(), 1):
        (path := tmp_path / "t" / folder / "part-0.json.gz").parent.mkdir(parents=True)
        path.write_bytes(gzip.compress(lines(*rows)))
        os.utime(path, (age, age))
    read = Read(tmp_path)
    assert read.types == {"a": "double", "b": "string", "n": "long", "day": "date"}
    assert read.sample() == [[1, None, 1, "2024-01-01"], [0.5, "x", 2, "2024-01-02"]]
    assert [it.column for it in read.snapshot.table.partitions] == ["day", "n"]
    assert read.snapshot.changed_at() == 2000


@pytest.mark.parametrize("writer", ["pandas lines", "pandas array", "duckdb lines", "duckdb array"])
def test_what_real_writers_write(tmp_path, writer):
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, None], "at": pd.to_datetime(["2024-01-02 03:04:05", None])})
    path, is_lines = tmp_path / "t.json", writer.endswith("lines")
    if writer.startswith("pandas"):
        frame.to_json(path, orient="records", lines=is_lines, date_format="iso")
    else:
        duckdb.sql(f"COPY frame TO '{path}' (ARRAY {not is_lines})")
    assert Read(tmp_path).rows == [{"n": 1, "x": 0.5, "at": "2024-01-02T03:04:05"}, {"n": 2, "x": None, "at": None}]
