"""The parts of a table, with the columns that their `key=value` folders give."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.arrow_types import by_name, plain
from airflow_provider_omgov.sources.files.formats import TableFiles
from airflow_provider_omgov.sources.files.parts import partition_of
from airflow_provider_omgov.sources.pruning import bookmark_of, count_marked
from airflow_provider_omgov.sources.stores import File
from airflow_provider_omgov.sources.tables import Facts, PartitionSpec

_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = rf"{_DAY}[ T]\d\d:\d\d:\d\d(\.\d+)?"
_SHAPES = {  # only what can be written back as it was: `month=01` and `version=1.10` stay text
    pa.int64(): r"0|-?[1-9]\d*",
    pa.float64(): r"(?=.{1,16}$)-?(0|[1-9]\d*)\.(0|\d*[1-9])",
    pa.date32(): _DAY,
    pa.timestamp("us"): _MOMENT,
    pa.timestamp("us", "UTC"): rf"{_MOMENT}(Z|[+-]\d\d(:?\d\d)?)",
}
_NULL = "NULL"  # DuckDB's word. Among texts it is one of them.


class Parts:
    """The files of a table that hold any bytes. All must have the same partition columns."""

    def __init__(self, found: TableFiles, location: str) -> None:
        self.files: Sequence[File] = [file for file in found.files if file.size]  # Spark leaves empty ones
        if not self.files:
            raise ContentError(f"{location}: is empty; fill it, or exclude it")
        self._location = location
        self.texts = {file.key: partition_of(file.key, found.path) for file in self.files}
        """By a part's key, what its folders say of each partition column. A null is an empty text."""
        first = self.files[0].key
        self.names = list(self.texts[first])
        for key, texts in self.texts.items():
            if list(texts) != self.names:
                raise ContentError(f"{location}: {key} and {first} are partitioned differently; exclude one of them")

    def specs(self, columns: Sequence[str]) -> tuple[PartitionSpec, ...]:
        """The partition columns, spelt as in the table's `columns`."""
        return tuple(
            PartitionSpec(column=name, interval_type="COLUMN-VALUE", interval=f"identity({name})")
            for name in by_name(columns, columns, self.names)
            if name
        )

    def facts(self, rows: int | None = None) -> Facts:
        folders = {key.rpartition("/")[0] for key in self.texts} if self.names else ()
        return Facts(size=sum(it.size for it in self.files), files=len(self.files), partitions=len(folders), rows=rows)

    def changed_at(self, has_rows: Callable[[File], bool]) -> int | None:
        """Return when the newest part with rows was written. One with none cannot make its table fresh."""
        newest = next(filter(has_rows, sorted(self.files, key=lambda file: -file.modified)), None)
        return (newest and newest.modified) or None

    def with_columns(self, schema: pa.Schema) -> pa.Schema:
        """The files' schema, and then the partition columns that it lacks. Some writers keep them in the files too."""
        added = (pa.field(name, _type_of({it[name] for it in self.texts.values()})) for name in self._lacking(schema))
        return pa.schema([*schema, *added])

    def with_values(self, batch: pa.RecordBatch, file: File, schema: pa.Schema) -> pa.RecordBatch:
        """A part's batch with the partition columns that it lacks. `schema` is what `with_columns` gave."""
        for name, value in self.values(file, self._lacking(batch.schema), schema).items():
            batch = batch.append_column(name, pa.repeat(value, len(batch)))
        return batch

    def values(self, file: File, names: Sequence[str], schema: pa.Schema) -> dict[str, pa.Scalar]:
        """What a part's folders say of these partition columns, under the names and in the types of the schema."""
        found = {}
        for name, field in zip(names, by_name(schema.names, schema, names) if names else (), strict=True):
            text, kind = self.texts[file.key][name], plain(field.type) if field else pa.large_string()
            is_null = not text or (text == _NULL and kind != pa.large_string())
            try:
                value = pa.scalar(None, kind) if is_null else pa.scalar(text).cast(kind)
            except (ValueError, NotImplementedError):
                raise ContentError(
                    f'{self._location}: the folder of {file.key} does not fit the type that other parts give "{name}"; '
                    "exclude the part"
                ) from None
            found[field.name if field else name] = value
        return found

    def bookmark(self, settings: Any) -> str:
        return bookmark_of(self._stamps, settings)

    def added_since(self, bookmark: str, settings: Any) -> list[File] | None:
        """The parts that are newer than a bookmark. None if any of the older ones is not as it was."""
        if (count := count_marked(bookmark, self._stamps, settings)) is None:
            return None
        old = {key for key, _ in self._stamps[:count]}
        return [file for file in self.files if file.key not in old]

    @cached_property
    def _stamps(self) -> list[tuple[str, str]]:
        return [(file.key, file.stamp) for file in sorted(self.files, key=lambda file: file.modified)]

    def _lacking(self, schema: pa.Schema) -> list[str]:
        held = {name.lower() for name in schema.names} if self.names else ()
        return [name for name in self.names if name.lower() not in held]


def _type_of(texts: Collection[str]) -> pa.DataType:
    values = [text for text in texts if text not in ("", _NULL)]
    for kind, shape in _SHAPES.items():
        if values and all(re.fullmatch(shape, text, re.ASCII) for text in values):
            with suppress(ValueError):  # too large a number, or no such day
                return pa.array(values).cast(kind).type
    return pa.large_string()
