"""What is said when a file, or one of its columns, cannot be decoded. A decoder's own message may quote a cell."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.sources.iceberg.errors import PermanentReadError, ReadError

NOT_THE_DATA = (ReadError, OmgovError, MemoryError)
"""Errors of the storage or of this process. They say nothing about a column, so they fail the whole table."""
_MARK = b"omgov:unreadable"


def reason(path: str, error: Exception) -> str:
    """Why decoding failed. It never calls the file damaged, since the decoder may be the one at fault."""
    if isinstance(error, NotImplementedError):
        return f"{path} uses a codec or an encoding that is not supported"
    return f"{path} could not be decoded ({type(error).__name__}); check whether its writer can read it"


@contextmanager
def decoding(path: str) -> Iterator[None]:
    """Turns a decoder's error into a `ReadError` that names the file."""
    try:
        yield
    except MemoryError:
        raise ReadError(f"there was too little memory to read {path}; give the worker more") from None
    except NOT_THE_DATA:
        raise
    except Exception as error:
        raise PermanentReadError(reason(path, error)) from None


def unreadable(field: pa.Field, why: str, rows: int) -> tuple[pa.Field, pa.Array]:
    """What takes the place of a stored column that could not be decoded. It keeps the column's name and id."""
    return pa.field(field.name, pa.null(), metadata={**(field.metadata or {}), _MARK: why}), pa.nulls(rows)


def why_unreadable(field: pa.Field) -> str | None:
    """The reason that was given to `unreadable`, if this field came from there."""
    return (field.metadata or {}).get(_MARK, b"").decode() or None


def batch_of(columns: list[tuple[pa.Field, pa.Array]]) -> pa.RecordBatch:
    return pa.record_batch([array for _, array in columns], schema=pa.schema(field for field, _ in columns))
