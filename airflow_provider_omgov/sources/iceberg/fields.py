"""Finds fields in a schema."""

from collections.abc import Sequence

from pyiceberg.types import NestedField, StructType


def path_to(field_id: int, fields: Sequence[NestedField]) -> list[NestedField]:
    """Return the fields from a top-level column down through structs to this id, or nothing if it is not there."""
    for field in fields:
        if field.field_id == field_id:
            return [field]
        if isinstance(field.field_type, StructType) and (rest := path_to(field_id, field.field_type.fields)):
            return [field, *rest]
    return []
