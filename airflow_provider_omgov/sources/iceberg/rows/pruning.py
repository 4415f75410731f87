"""Which manifests and data files may hold a row that meets a condition, by their partitions and their bounds."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from pyiceberg.partitioning import PartitionField
from pyiceberg.transforms import BucketTransform, TruncateTransform
from pyiceberg.types import DecimalType, NestedField, StructType

from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.iceberg.rows.manifests import Manifest, ManifestEntry, decoded_bounds
from airflow_provider_omgov.sources.pruning import ONLY_NULLS, Condition, Extent, Place, after_all_starting

_HOUR = 3_600_000_000
_DAY = 24 * _HOUR
_FLOATS = ("float", "double")
_MOMENTS = ("date", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns")
_HASHED = ("int", "long", "string", "date", "timestamp", "timestamptz")


class FilePruner:
    """Columns go by field id, and each file by the partition spec that it was written with."""

    def __init__(self, table: IcebergTable, condition: Condition) -> None:
        self._table, self._condition = table, condition
        fields = table.metadata.schema().fields
        self._fields = {place: it for place in condition.places if (it := _field_at(place, fields))}

    def keeps_manifest(self, manifest: Manifest) -> bool:
        def extents(place: Place) -> Iterator[Extent]:
            for field, partition, summary in self._partitions(place, manifest.spec_id, manifest.partitions):
                result = partition.transform.result_type(field.field_type)
                if ends := decoded_bounds(result, summary.get("lower_bound"), summary.get("upper_bound")):
                    yield _of_partitions(field, partition, *ends, has_nulls=summary["contains_null"])

        return self._condition.may_hold(extents)

    def keeps_file(self, entry: ManifestEntry) -> bool:
        def extents(place: Place) -> Iterator[Extent]:
            for field, partition, value in self._partitions(place, entry.file.spec_id, entry.file.partition):
                yield ONLY_NULLS if value is None else _of_partitions(field, partition, value, value, has_nulls=False)
            if place in self._fields:
                yield _of_statistics(entry, self._fields[place], is_nested=len(place) > 1)

        return self._condition.may_hold(extents)

    def _partitions(
        self, place: Place, spec_id: int | None, values: Sequence[Any]
    ) -> Iterator[tuple[NestedField, PartitionField, Any]]:
        """Each partition field that comes from a column by a known transform, with its one among the values."""
        if (field := self._fields.get(place)) and spec_id in self._table.specs:
            for partition, value in zip(self._table.specs[spec_id].fields, values, strict=False):
                if partition.source_id == field.field_id and str(partition.transform) not in ("void", "unknown"):
                    yield field, partition, value


def _field_at(place: Place, fields: Sequence[NestedField]) -> NestedField | None:
    field = next((it for it in fields if it.name == place[0]), None)
    if field is None or len(place) == 1:
        return field if field and field.field_type.is_primitive else None
    return _field_at(place[1:], field.field_type.fields) if isinstance(field.field_type, StructType) else None


def _of_statistics(entry: ManifestEntry, field: NestedField, *, is_nested: bool) -> Extent:
    kind, nulls = str(field.field_type), entry.nulls.get(field.field_id)
    if kind not in ("boolean", "int", "long", "string", *_FLOATS, *_MOMENTS) and not kind.startswith("decimal"):
        return Extent()
    if nulls == entry.file.rows:
        return ONLY_NULLS
    # Not every writer counts a field as null where its struct is.
    has_nulls = nulls != 0 or is_nested or (kind in _FLOATS and entry.nans.get(field.field_id) != 0)
    if not (ends := entry.bounds(field)):
        return Extent(has_nulls=has_nulls)
    low, high = _comparable(kind, *ends)
    if kind.startswith("timestamp") and entry.file.format == "orc":  # its bounds are cut to milliseconds
        low, high = low - 1000, high + 1000
    return Extent(low, high, has_nulls)


def _of_partitions(field: NestedField, partition: PartitionField, low: Any, high: Any, *, has_nulls: bool) -> Extent:
    """The extent of a column whose partition values are between these two."""
    kind, transform = str(field.field_type), partition.transform
    if isinstance(transform, BucketTransform):
        hashed = transform.transform(field.field_type) if kind in _HASHED else None

        def admits(value: Any) -> bool:
            stored, rest = divmod(value, _DAY if kind == "date" else 1) if kind != "string" else (value, 0)
            if kind != "string" and (rest or abs(stored := int(stored)) >= 2**63):
                return True
            return hashed is None or low <= hashed(stored) <= high

        return Extent(has_nulls=has_nulls, admits=admits)
    if isinstance(transform, TruncateTransform):
        return Extent(*_untruncated(field, transform.width, low, high), has_nulls)
    if str(transform) == "identity":
        return Extent(*_comparable(kind, low, high), has_nulls or kind in _FLOATS)
    # Early releases of Iceberg put a time before 1970 in the partition after its own.
    return Extent(_start_of(str(transform), low - (low <= 0)), _start_of(str(transform), high + 1) - 1, has_nulls)


def _untruncated(field: NestedField, width: int, low: Any, high: Any) -> tuple[Any, Any]:
    if isinstance(high, str):
        return low, after_all_starting(high)
    if isinstance(high, Decimal) and isinstance(field.field_type, DecimalType) and field.field_type.precision < 28:
        return low, high + Decimal(width).scaleb(-field.field_type.scale)
    if isinstance(high, int) and not any(0 < limit - high <= width for limit in (2**31, 2**63)):  # the least wrap there
        return low, high + width - 1
    return None, None


def _start_of(unit: str, count: int) -> int:
    """When the hour, day, month or year starts that is so many after 1970, in microseconds."""
    letter = {"hour": "h", "day": "D", "month": "M", "year": "Y"}[unit]
    return int(np.array(count, f"datetime64[{letter}]").astype("datetime64[h]").astype(np.int64)) * _HOUR


def _comparable(kind: str, low: Any, high: Any) -> tuple[Any, Any]:
    """Stored bounds as a condition's values are, and wide enough for each way in which they can be rounded."""
    if kind == "date":
        return low * _DAY, high * _DAY
    if kind.endswith("_ns"):
        return low // 1000, high // 1000 + 1
    if kind in _FLOATS:  # a 32-bit number is compared by its shortest text, and a NaN spoils both bounds
        low, high = low - abs(low) / 1e6 - 1e-44, high + abs(high) / 1e6 + 1e-44
        return (low, high) if low <= high else (None, None)
    return (low, high) if isinstance(low, int | str | Decimal) else (None, None)
