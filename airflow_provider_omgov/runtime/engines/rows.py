"""The rows of a DB-API cursor as Arrow."""

from typing import Any

import pyarrow as pa


def fetched(cursor: Any) -> pa.Table:
    rows = cursor.fetchall()
    columns = [_array([row[at] for row in rows]) for at in range(len(cursor.description))]
    return pa.table(columns, [it[0] for it in cursor.description])


def _array(values: list[Any]) -> pa.Array:
    """Values that Arrow has no plain type for are given as text."""
    try:
        if not pa.types.is_nested((array := pa.array(values)).type):
            return array
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([None if it is None else str(it) for it in values], pa.string())
