"""Which of a file's columns to decode."""

from collections.abc import Callable

import pyarrow as pa

Keeps = Callable[[pa.Field], bool]
"""Whether a top-level column is needed."""


def kept_names(schema: pa.Schema, keeps: Keeps | None) -> list[str] | None:
    """The columns to decode: at least one, to count the rows by. None stands for all."""
    if keeps is None or len(set(schema.names)) < len(schema):
        return None
    return [field.name for field in schema if keeps(field)] or schema.names[:1]
