"""Arrow values as strict JSON that a person can read. A number that JSON's readers would round becomes text."""

import json
import math
from collections.abc import Generator
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from pyarrow import types

from airflow_provider_omgov.sources.tables import NOT_READ, Sample, Snapshot

_EXACT = 2**53
_DIGITS = {"us": 6, "ns": 9}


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
    return [[json_cell(column[row]) for column in batch.columns] for row in range(min(limit, len(batch)))]


def json_cell(value: pa.Scalar) -> Any:
    kind = value.type
    if not value.is_valid:
        return None
    if types.is_struct(kind):
        return {field.name: json_cell(value[index]) for index, field in enumerate(kind)}
    if types.is_map(kind):
        return {_key(json_cell(pair[0])): json_cell(pair[1]) for pair in value.values}
    if types.is_large_list(kind):
        return [json_cell(item) for item in value.values]
    if types.is_temporal(kind):
        return _temporal(value.value, kind)
    if types.is_floating(kind):
        return _float(value.as_py(), kind)
    if types.is_large_string(kind) or types.is_string(kind):
        return value.as_buffer().to_pybytes().decode(errors="replace")
    plain = value.as_py()
    if types.is_decimal(kind):
        return format(plain, "f")
    if isinstance(plain, bytes):
        return _binary(plain)
    return str(plain) if isinstance(plain, UUID) or abs(plain) > _EXACT else plain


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
