"""Turns blocks of rows into batches: with Arrow's parser where it is exact, and with Python's everywhere else."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as pj
from pyarrow import types

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.files.json.blocks import Block
from airflow_provider_omgov.sources.files.json.inference import Types
from airflow_provider_omgov.sources.files.json.texts import as_meant
from airflow_provider_omgov.sources.files.json.values import (
    EXACT,
    MisfitError,
    field_values,
    has_new_inner_key,
    has_new_key,
    rows_of,
    to_arrow,
    with_fractions,
)
from airflow_provider_omgov.sources.tables import NEW_COLUMN, NEW_FIELD

_NEW = {NEW_COLUMN: has_new_key, NEW_FIELD: has_new_inner_key}
_BATCH_CELLS, _ROW_CELLS = 2**22, 2**26  # a field that an object lacks takes room too


class JsonScan:
    """One reading of a table. A column with a value that its type cannot hold goes in `unreadable`, and is null."""

    def __init__(self, kinds: Types) -> None:
        self._written, self._meant = kinds
        self.unreadable: dict[str, str] = {}
        self.wider = kinds
        """The types that would also hold the fractions that it has met where the first rows have whole numbers."""
        parts = list(nested_types(self._written))
        self._width = len(parts)
        self._widest_member = max((len(list(nested_types(it))) for it in parts if _repeats(it)), default=1)
        # Arrow's parser has no maps, and takes a text for a decimal.
        self._suits_arrow = not any(types.is_map(it) or types.is_decimal(it) for it in parts)

    def batches(self, block: Block) -> Iterator[pa.RecordBatch]:
        if block.objects.max() * self._widest_member > _ROW_CELLS:
            place = block.place(int(block.objects.argmax()))
            raise ContentError(f"{place} has more than the limit of {_ROW_CELLS:,} nested cells; exclude the file")
        for rows in block.split(_BATCH_CELLS // self._width):
            written = self._parse_with_arrow(rows) or self._parse_with_python(rows)
            columns = [self._column(rows, it, written.get(it.name), as_meant) for it in self._meant]
            yield pa.record_batch(columns, pa.schema(self._meant))

    def _parse_with_arrow(self, block: Block) -> dict[str, pa.Array] | None:
        if not self._suits_arrow:
            return None
        data = block.data[block.starts[0] : block.ends[-1]] + b"\n"
        schema = pa.schema(self.wider.written)
        others = "ignore" if NEW_COLUMN in self.unreadable else "error"
        with suppress(pa.ArrowException, UnicodeError):  # its message may quote half a character
            table = pj.read_json(
                pa.BufferReader(data),
                pj.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pj.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
            )
            table.validate(full=True)
            [batch] = table.combine_chunks().to_batches() or [()]
            if len(batch) == len(block) and not any(map(_may_be_rounded, batch.columns)):
                return dict(zip(schema.names, batch.columns, strict=True))
        return None

    def _parse_with_python(self, block: Block) -> dict[str, pa.Array]:
        rows = list(rows_of(block))
        for what, test in _NEW.items():
            if what not in self.unreadable and (is_new := partial(test, kind=self._written))(rows):
                self.unreadable[what] = f"{block.place(_first(rows, is_new))} has a field that the first rows lack"
        columns = {
            it.name: self._column(block, it, field_values(rows, self._written, it.name), to_arrow)
            for it in self._written
        }
        if self.unreadable.keys() - _NEW.keys():
            self.wider = Types(*(with_fractions(rows, it) for it in self.wider))
        return columns

    def _column(self, block: Block, field: pa.Field, values: Any, convert: Callable[..., pa.Array]) -> pa.Array:
        def misfit(some: Any) -> str:
            try:
                convert(some, field.type)
            except MisfitError as error:
                return str(error)
            return ""

        if field.name not in self.unreadable:
            with suppress(MisfitError):
                return convert(values, field.type)
            row = _first(values, lambda some: bool(misfit(some)))
            self.unreadable[field.name] = (
                f"{block.place(row)} has {misfit(values[row : row + 1])}, which the column's type cannot hold; "
                "give it another in column_types, or repair the file"
            )
        return pa.nulls(len(block), field.type)


def nested_types(kind: pa.DataType) -> Iterator[pa.DataType]:
    """A type, and all those inside it."""
    yield kind
    for index in range(kind.num_fields):
        yield from nested_types(kind.field(index).type)


def _repeats(kind: pa.DataType) -> bool:
    return bool(types.is_list(kind) or types.is_map(kind))


def _first(values: Sequence[Any], has_one: Callable[[Any], bool]) -> int:
    """The index of the first value of some kind, given a test of whether several values include one."""
    return bisect_left(range(len(values)), True, key=lambda last: has_one(values[: last + 1]))


def _may_be_rounded(array: pa.Array) -> bool:
    if types.is_struct(array.type):
        return any(map(_may_be_rounded, array.flatten()))
    if types.is_list(array.type):
        return _may_be_rounded(array.values)
    return types.is_floating(array.type) and (pc.max(pc.abs(array)).as_py() or 0) >= EXACT
