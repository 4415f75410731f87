"""Arrow values as strict JSON that a person can read. A number that JSON's readers would round becomes text."""

import json
import math
from collections.abc import Callable, Generator
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from pyarrow import types

from airflow_provider_omgov.sources.tables import NOT_READ, Sample, Snapshot

_EXACT = 2**53
_DIGITS = {"us": 6, "ns": 9}
_Converter = Callable[[pa.Scalar], Any]


def sample_of(snapshot: Snapshot, rows: int) -> Sample:
    """The first rows of a snapshot. It takes no more batches than it needs."""
    found: list[list[Any]] = []
    batches = snapshot.batches()
    while len(found) < rows and (batch := next(batches, None)) is not None:
        found += json_rows(batch, rows - len(found))
    if isinstance(batches, Generator):
        batches.close()
    unread = [column.name in snapshot.unreadable for column in snapshot.table.columns]
    found = [[NOT_READ if is_unread else cell for is_unread, cell in zip(unread, row, strict=True)] for row in found]
    return Sample(table=snapshot.table, rows=found, unreadable=snapshot.unreadable)


def json_rows(batch: pa.RecordBatch, limit: int) -> list[list[Any]]:
    head = batch.slice(0, limit)
    columns = [list(map(_converter(column.type), column)) for column in head.columns]
    return [[column[row] for column in columns] for row in range(len(head))]


def json_cell(value: pa.Scalar) -> Any:
    return _converter(value.type)(value)


def _converter(kind: pa.DataType) -> _Converter:
    """The function for every value of a type. Looking at the type takes longer than converting a value does."""
    convert = _converter_of_valid(kind)
    return lambda value: convert(value) if value.is_valid else None


def _converter_of_valid(kind: pa.DataType) -> _Converter:
    if types.is_struct(kind):
        fields = [(field.name, _converter(field.type)) for field in kind]
        return lambda value: {name: convert(value[index]) for index, (name, convert) in enumerate(fields)}
    if types.is_map(kind):
        key, item = _converter(kind.key_type), _converter(kind.item_type)
        return lambda value: {_key(key(pair[0])): item(pair[1]) for pair in value.values}
    if types.is_large_list(kind):
        item = _converter(kind.value_type)
        return lambda value: list(map(item, value.values))
    if types.is_temporal(kind):
        return lambda value: _temporal(value.value, kind)
    if types.is_floating(kind):
        return lambda value: _float(value.as_py(), kind)
    if types.is_large_string(kind) or types.is_string(kind):
        return lambda value: value.as_buffer().to_pybytes().decode(errors="replace")
    if types.is_decimal(kind):
        return lambda value: format(value.as_py(), "f")
    return lambda value: _plain(value.as_py())


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return _binary(value)
    return str(value) if isinstance(value, UUID) or abs(value) > _EXACT else value


def _key(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _float(number: float, kind: pa.DataType) -> float | str:
    if not math.isfinite(number):
        return json.dumps(number)  # NaN, Infinity or -Infinity
    return float(str(np.float32(number))) if types.is_float32(kind) else number  # 0.1, not 0.10000000149011612


def _binary(data: bytes) -> str:
    """Return the bytes as text if they are readable, or else in hex."""
    text = data.decode(errors="replace")
    readable = "\ufffd" not in text and text.isprintable() and not text.startswith("0x")
    return text if readable else f"0x{data.hex()}"


def _temporal(count: int, kind: pa.DataType) -> str:
    """Format a date or time from its stored number. Python's types end at the year 9999 and at microseconds."""
    if types.is_date(kind):
        return str(np.datetime64(count, "D"))
    digits = _DIGITS[kind.unit]
    seconds, fraction = divmod(count, 10**digits)
    moment = str(np.datetime64(seconds, "s")) + (f".{fraction:0{digits}}" if fraction else "")
    return moment.partition("T")[2] if types.is_time(kind) else moment + ("+00:00" if kind.tz else "")
