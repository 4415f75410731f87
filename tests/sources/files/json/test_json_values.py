import json
import random
import uuid
from string import ascii_lowercase

import pytest

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.json.scan import JsonScan
from airflow_provider_omgov.sources.files.json.values import OTHER_KEYS
from airflow_provider_omgov.sources.tables import NEW_COLUMN, NEW_FIELD
from tests.sources.files.json.support import Read, lines, refusal


def column_of(*values):
    return lines(*(f'{{"v": {it}, "id": 7}}' for it in values))


def words(count, seed=1):
    draw = random.Random(seed)
    return ["".join(draw.choices(ascii_lowercase[6:], k=7)) for _ in range(count)]


@pytest.mark.parametrize(
    ("written", "kind", "cells"),
    [
        (["1", "2.5"], "double", [1, 2.5]),
        (["NaN", "-Infinity", "1"], "double", ["NaN", "-Infinity", 1]),
        ([2**53 + 1, -(2**63)], "long", [str(2**53 + 1), str(-(2**63))]),
        ([2**64, 1], "decimal(38, 0)", [str(2**64), "1"]),
        ([10**40], "string", [str(10**40)]),
        ([2**53 + 1, 0.5], "string", [str(2**53 + 1), "0.5"]),
        (["1", '"a"', "true", '{"é": [1]}'], "string", ["1", "a", "true", '{"é": [1]}']),
        (["null"], "string", [None]),
        (["{}", "null"], "map<string, string>", [{}, None]),
        (["[]", "[null, null]"], "list<string>", [[], [None, None]]),
        (
            ['[{"a": 1}, null]', '[{"b": true}]'],
            "list<struct<a: long, b: boolean>>",
            [[{"a": 1, "b": None}, None], [{"a": None, "b": True}]],
        ),
        (['"cut \\ud83d"', '"a\tb"', '"\\u0000"'], "string", ["cut \\ud83d", "a\tb", "\0"]),
        (['"007"', '"2024-01-02"'], "string", ["007", "2024-01-02"]),
        (['"0000-00-00"'], "string", ["0000-00-00"]),
        (['{"a": 1, "a": 1}'], "struct<a: long>", [{"a": 1}]),
    ],
)
def test_a_column_has_a_type_that_holds_all_its_values(tmp_path, written, kind, cells):
    read = Read(tmp_path, column_of(*written))
    assert (read.types["v"], read.column("v"), read.unreadable) == (kind, cells, {})
    assert [row[0] for row in read.sample()] == cells


@pytest.mark.parametrize(
    ("written", "kind", "meant"),
    [
        (["2024-01-02", ""], "date", ["2024-01-02", None]),
        (["2024-01-02 03:04", "0001-01-01"], "timestamp", ["2024-01-02T03:04:00", "0001-01-01T00:00:00"]),
        (
            ["2024-01-02T09:00:00.1234567+09:00", "2024-01-02 00:00:00 UTC", "2024-01-02T00:00:00", "2024-01-02"],
            "timestamptz",
            ["2024-01-02T00:00:00.123456+00:00", *["2024-01-02T00:00:00+00:00"] * 3],
        ),
    ],
)
def test_dates_are_measured_as_dates_and_shown_as_written(tmp_path, written, kind, meant):
    def row(it):
        return {"v": it, "in": {"list": [it], "map": {"1": it}}}

    read = Read(tmp_path, lines(*map(row, written)))
    assert (read.types["v"], read.rows) == (kind, list(map(row, meant)))
    assert read.sample() == [list(row(it).values()) for it in written]


@pytest.mark.parametrize(
    ("usual", "odd", "cause"),
    [
        ("1", "1.5", "a number that is not written as a whole one"),
        ("1", '"1"', "a text"),
        ("1", "true", "true or false"),
        ("1", 2**63, "a number with more digits"),
        (2**64, 10**38, "a number with more digits"),
        (2**64, '"1"', "a text"),
        ("0.5", 2**53 + 1, "a whole number that a double would round"),
        ("[0.5]", f"[{2**53 + 1}]", "a whole number that a double would round"),
        ("0.5", "1e999", "a number too large for a double"),
        ("true", "1", "a number"),
        ('{"a": 1}', "[]", "a list"),
        ('{"a": 1}', '{"a": 1, "a": true}', "a key twice"),
        ('"a"', '{"a": 1, "a": 2}', "a key twice"),
        ("1", '1, "v": 2', "a key twice"),
        ('"2024-01-02"', '"2024-01-02T03:04:05"', "a value of another form"),
        ('"2024-01-02T03:04:05"', '"2024-01-02T03:04:05+09:00"', "a value of another form"),
        ('["2024-01-02"]', '["2024-02-30"]', "a value of another form"),
    ],
)
def test_a_later_value_that_does_not_fit_costs_its_column_and_is_named(tmp_path, short_head, usual, odd, cause):
    read = Read(tmp_path, column_of(*[usual] * 50, odd, *[usual] * 30))
    assert (list(read.unreadable), read.column("id")) == (["v"], [7] * 81)
    assert f"t.jsonl: line 51 has {cause}" in read.unreadable["v"]


@pytest.mark.parametrize(
    ("usual", "later", "cell"),
    [
        ("1", "2.0", 2),
        ("0.5", "1e300", 1e300),
        ("null", "[1]", "[1]"),
        ('"a"', "1", "1"),
        ("{}", '{"a": "b"}', {"a": "b"}),
    ],
)
def test_a_later_value_that_its_type_can_hold_is_read(tmp_path, short_head, usual, later, cell):
    read = Read(tmp_path, column_of(*[usual] * 50, later))
    assert (read.rows[-1]["v"], read.unreadable) == (cell, {})


@pytest.mark.parametrize(("later", "what"), [('[{"a": 1}], "kim": 1', NEW_COLUMN), ('[{"a": 1, "kim": 1}]', NEW_FIELD)])
def test_a_later_field_is_reported_without_its_name(tmp_path, short_head, later, what):
    read = Read(tmp_path, column_of(*['[{"a": 1}]'] * 50, *[later] * 30))
    assert read.rows == [{"v": [{"a": 1}], "id": 7}] * 80
    assert read.unreadable == {what: f"{tmp_path.as_uri()}/t.jsonl: line 51 has a field that the first rows lack"}


def test_column_types_settles_a_column_or_a_field(tmp_path, short_head):
    usual = {"a": 1, "b": {"c": 1}, "d": "12", "e": {"kim": 1}, "f": "03:04:05"}
    given = {"A": "FLOAT", "b.c": "STRING", "d": "INT", "e": "STRING", "f": "TIME", "absent": "INT"}
    read = Read(tmp_path, lines(*[usual] * 20, usual | {"a": 0.5, "b": {"c": "x"}}), column_types=given)
    assert (read.rows[-1], read.unreadable) == (
        {"a": 0.5, "b": {"c": "x"}, "d": 12, "e": '{"kim": 1}', "f": "03:04:05"},
        {},
    )


def test_column_types_reaches_a_lists_items_and_changes_the_version(tmp_path):
    plain, given = (
        Read(tmp_path, lines({"v": ["1"]}) if not it else None, column_types=it) for it in ({}, {"v": "INT"})
    )
    assert (given.types, given.rows) == ({"v": "list<long>"}, [{"v": [1]}])
    assert plain.ref.version == Read(tmp_path, delimiter=";").ref.version != given.ref.version


@pytest.mark.parametrize(
    "keys",
    [
        [["kim@example.com"]] * 3,
        [["kim@example.com", "lee@example.com", "root"]],
        [[str(uuid.UUID(int=n << 100))] for n in range(2)],
        [["1", "2"]] * 9,
        [[it] for it in words(5)],
        [[it] for it in words(30) * 9],
        [words(300)] * 3,
    ],
    ids=["one address", "addresses", "uuids", "numbers", "new names", "names that repeat", "many names"],
)
def test_keys_that_are_data_make_a_map(tmp_path, keys):
    rows = [{"v": {key: {"n": 1} for key in it}} for it in keys]
    read = Read(tmp_path, lines(*rows))
    assert (read.types, read.rows) == ({"v": "map<string, struct<n: long>>"}, rows)


def test_keys_that_cannot_be_columns_are_kept_beside_those_that_can(tmp_path):
    odd = {"ID": 2, "": 3, "kim@example.com": 4, OTHER_KEYS: 5}
    read = Read(tmp_path, lines(*({"id": 1, "2024": 0, **odd, name: 6} for name in words(9))))
    assert read.rows == [{"id": 1, "2024": 0, OTHER_KEYS: odd | {name: 6}} for name in words(9)]


@pytest.mark.parametrize(("keys", "rows"), [(2, 1), (300, 3)])
def test_rows_that_are_keyed_by_ids_have_one_column(tmp_path, keys, rows):
    row = {f"u{10_000 + n}": n for n in range(keys)}
    assert Read(tmp_path, lines(*[row] * rows)).rows == [{OTHER_KEYS: row}] * rows


def test_a_deep_value_after_the_head_crashes_no_parser(tmp_path, short_head):
    deep = "[" * 200_000 + "]" * 200_000
    assert "line 51 nests too deeply" in refusal(tmp_path, column_of(*["[1]"] * 50, deep))


def test_sparse_fields_stay_columns(tmp_path):
    names = [f"field_{n}" for n in range(150)]
    read = Read(tmp_path, lines(*({name: 1, "in": {"kind": "a", name: 1}} for name in names * 2)))
    assert len(read.types) == len(read.snapshot.table.columns[1].children) == 151


def test_width_and_depth_are_bounded(tmp_path):
    assert "limit of 16,384 fields" in refusal(
        tmp_path, lines({name: {f"f{n}": 1 for n in range(170)} for name in words(100)})
    )
    wide = {"v": [{"a": "a", **{f"{name}_": {f"f{n}": n for n in range(100)} for name in words(20)}}] * 2}
    assert "nested cells" in refusal(tmp_path, lines(wide, {"v": [{"a": "a"}] * 2}, {"w": [{}] * 40_000}))
    assert Read(tmp_path, column_of("[" * 99 + "]" * 99)).types["v"] == "list<" * 12 + "string" + ">" * 12


def _maker(draw, depth=0):
    """A function that makes random values of one random type."""
    kind = draw.randrange(4 if depth > 2 else 6)
    inner = {name: _maker(draw, depth + 1) for name in "ab"} if kind > 3 else {}
    make = [
        lambda: draw.randint(-(2**53), 2**53),
        lambda: draw.random() * 10 ** draw.randint(-30, 15),
        lambda: draw.random() < 0.5,
        lambda: "".join(draw.choices('{}[]",:\\\n é😀', k=draw.randrange(6))),
        lambda: [inner["a"]() for _ in range(draw.randrange(3))],
        lambda: {name: it() for name, it in inner.items()},
    ][kind]
    return lambda: None if draw.random() < 0.1 else make()


@pytest.mark.parametrize("seed", range(20))
def test_both_parsers_give_back_what_was_written(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    makers = {name: _maker(draw) for name in "xyz"}
    rows = [{name: make() for name, make in makers.items()} for _ in range(30)]
    texts = [json.dumps(it, ensure_ascii=seed % 2, indent=draw.choice([None, 1])) for it in rows]
    content = (f"[{','.join(texts)}]" if seed % 3 else draw.choice(["", "\r\n"]).join(texts)).encode()
    monkeypatch.setattr("airflow_provider_omgov.sources.files.json.table._BLOCK_BYTES", draw.randint(1, 999))
    for unused in ("_parse_with_python", "_parse_with_arrow"):
        with monkeypatch.context() as patch:
            patch.setattr(JsonScan, unused, lambda *_: None)
            assert Read(tmp_path, content).rows == rows


@pytest.mark.parametrize("seed", range(3))
def test_both_parsers_agree_on_a_damaged_file(tmp_path, short_head, monkeypatch, seed):
    def outcome(content):
        try:
            read = Read(tmp_path, content)
        except ContentError as error:
            return str(error)
        return [
            {name: it for name, it in row.items() if name not in read.unreadable} for row in read.rows
        ], read.unreadable

    draw, row = random.Random(seed), lines({"a": 10, "b": [0.5, None], "c": {"d": "é", "e": True}})
    for _ in range(20):
        at = draw.randrange(len(row))
        content = (
            row * 9 + row[:at] + bytes(draw.choices(b'{}[]",:\\.-e0 \xff', k=draw.randrange(3))) + row[at + 1 :] + row
        )
        with monkeypatch.context() as patch:
            patch.setattr(JsonScan, "_parse_with_arrow", lambda *_: None)
            expected = outcome(content)
        assert outcome(content) == expected, content
