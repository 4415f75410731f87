"""Conforming never changes a value, whatever the type, the nesting and the slice."""

import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from airflow_provider_omgov.sources.arrow_types import columns_of, conform, plain
from airflow_provider_omgov.sources.cells import json_rows

FLAT = {
    **{kind(): [-128, 127] for kind in (pa.int8, pa.int16, pa.int32, pa.int64)},
    **{kind(): [0, 2 ** kind().bit_width - 1] for kind in (pa.uint8, pa.uint16, pa.uint32, pa.uint64)},
    **{kind(): [0.5, -2.0] for kind in (pa.float16, pa.float32, pa.float64)},
    **{kind(): ["", "서울" * 9] for kind in (pa.string, pa.large_string, pa.string_view)},
    **{kind: [b"ab", b"\xff\0"] for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))},
    **{kind(5, 2): [Decimal("-1.25")] for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)},
    **{kind(): [date(1, 1, 1), date(9999, 12, 31)] for kind in (pa.date32, pa.date64)},
    **{kind: [time(1, 2, 3)] for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))},
    **{pa.timestamp(unit): [datetime(1960, 1, 2, 3)] for unit in ("s", "ms", "us", "ns")},
    **{pa.duration(unit): [timedelta(seconds=-90)] for unit in ("s", "ms", "us", "ns")},
    pa.timestamp("ms", "Asia/Seoul"): [datetime(2024, 1, 1, tzinfo=timezone.utc)],
    pa.decimal256(50, 0): [Decimal(10**49)],
    pa.dictionary(pa.int8(), pa.string()): ["a", "b"],
    pa.bool_(): [True, False],
    pa.null(): [None],
}
LISTS = (pa.list_, pa.large_list, pa.list_view, pa.large_list_view, lambda kind: pa.list_(kind, 2))


def any_type(dice, depth):
    shape = dice.choice(["flat", "list", "struct", "map"]) if depth else "flat"
    if shape == "flat":
        return dice.choice(list(FLAT))
    inner = any_type(dice, depth - 1)
    if shape == "struct":
        return pa.struct({"a": inner, "b": any_type(dice, depth - 1)})
    return dice.choice(LISTS)(inner) if shape == "list" else pa.map_(pa.string(), inner)


def any_value(dice, kind):
    if dice.random() < 0.2:
        return None
    if kind in FLAT:
        return dice.choice(FLAT[kind])
    if pa.types.is_struct(kind):
        return {field.name: any_value(dice, field.type) for field in kind}
    if pa.types.is_map(kind):
        return [(f"k{n}", any_value(dice, kind.item_type)) for n in range(dice.randrange(3))]
    return [any_value(dice, kind.value_type) for _ in range(getattr(kind, "list_size", dice.randrange(3)))]


def with_seconds(value):
    if isinstance(value, dict):
        return {key: with_seconds(it) for key, it in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(with_seconds, value))
    return value.total_seconds() if isinstance(value, timedelta) else value


@pytest.mark.parametrize("seed", range(4))
def test_conforming_keeps_every_value(seed):
    dice = random.Random(seed)
    for _ in range(300):
        kind = any_type(dice, 3)
        array = pa.array([any_value(dice, kind) for _ in range(8)], kind)
        batch = pa.record_batch({"c": array.slice(dice.randrange(4), dice.randrange(5))})
        found = conform(batch, batch.schema)
        found.validate(full=True)
        assert found.schema.types == [plain(kind)] == [plain(plain(kind))]
        assert found.to_pylist() == with_seconds(batch.to_pylist()), kind
        assert len(json_rows(found, 9)) == len(batch)


def test_encoded_and_extension_types_are_their_values():
    runs, documents = pc.run_end_encode(pa.array([1, 1, None])), pa.array(["{}", "1", None], pa.json_())
    batch = pa.record_batch({"runs": runs, "documents": documents}).slice(1)
    assert json_rows(conform(batch, batch.schema), 9) == [[1, "1"], [None, None]]
    assert [column.data_type for column in columns_of(batch.schema)] == ["LONG", "STRING"]
