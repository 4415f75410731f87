from collections.abc import Sequence

from pyiceberg.types import NestedField, StructType


def path_to(field_id: int, fields: Sequence[NestedField]) -> list[NestedField]:
    """From the top-level column down through structs to a field; empty if it is not there. Names can hold dots."""
    for field in fields:
        if field.field_id == field_id:
            return [field]
        if isinstance(field.field_type, StructType) and (rest := path_to(field_id, field.field_type.fields)):
            return [field, *rest]
    return []
