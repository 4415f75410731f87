"""A table of JSON objects: one file, or the parts of a folder."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.arrow_types import by_name, columns_of, conform
from airflow_provider_omgov.sources.cells import sample_of
from airflow_provider_omgov.sources.decoding.files import streams_ahead
from airflow_provider_omgov.sources.files.csv.limits import COLUMNS, HEAD_BYTES, HEAD_PARTS, HEAD_ROWS
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.json.blocks import blocks_of
from airflow_provider_omgov.sources.files.json.inference import Inference, Types
from airflow_provider_omgov.sources.files.json.scan import JsonScan, nested_types
from airflow_provider_omgov.sources.files.json.values import rows_of
from airflow_provider_omgov.sources.files.partitions import Parts
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.tables import Sample, Snapshot, TableRef, TableSpec

_BLOCK_BYTES, _HEAD_BLOCK_BYTES = 2**20, 2**17
_MOST_NAMED = 8


class JsonTable:
    """A table's columns, from the first rows of its first parts and its last."""

    def __init__(self, ref: TableRef, store: Store, options: Options) -> None:
        self._ref, self._store = ref, store
        self._location = store.uri(ref.handle.path)
        self._parts = Parts(ref.handle, self._location)
        self._read_whole: set[str] = set()
        """The keys of the parts whose every row is in the head."""
        if not (rows := self._first_rows()):
            raise ContentError(f"{self._location}: has no rows to take its columns from; fill it, or exclude it")
        self._has_more_rows = len(self._read_whole) < len(self._parts.files)
        inference = Inference(rows, options.column_types)
        self._types = inference.types
        mixed = ", ".join(inference.mixed[:_MOST_NAMED]) + " and more" * (len(inference.mixed) > _MOST_NAMED)
        self._detected = mixed and f"read as text, as no other type holds all their values: {mixed}"
        if sum(1 for _ in nested_types(self._types.written)) > COLUMNS:
            raise ContentError(f"{self._location}: has more than the limit of {COLUMNS:,} fields; exclude it")

    def spec(self) -> TableSpec:
        return self._spec(self._types.meant)

    def sample(self, rows: int) -> Sample:
        as_written = self._snapshot(self._types._replace(meant=self._types.written), _HEAD_BLOCK_BYTES)
        return sample_of(replace(as_written, table=self.spec()), rows)

    def snapshot(self) -> Snapshot:
        return self._snapshot(self._types, _BLOCK_BYTES)

    def _spec(self, kind: pa.StructType) -> TableSpec:
        schema = self._parts.with_columns(pa.schema(kind))
        return TableSpec(
            columns=columns_of(schema),
            version=self._ref.version or "",
            location=self._location,
            file_format="json",
            partitions=self._parts.specs(schema.names),
            has_guessed_types=True,
            may_have_more_columns=self._has_more_rows,
            detected=self._detected,
        )

    def _snapshot(self, kinds: Types, block_bytes: int) -> Snapshot:
        scan, schema = JsonScan(kinds), self._parts.with_columns(pa.schema(kinds.meant))
        return Snapshot(
            table=self._spec(kinds.meant),
            facts=self._parts.facts,
            batches=partial(self._batches, scan, schema, block_bytes),
            unreadable=scan.unreadable,
            changed_at=partial(self._parts.changed_at, lambda part: bool(self._head(part, 1))),
            widened=lambda: None if scan.wider == kinds else self._snapshot(scan.wider, block_bytes),
        )

    def _batches(self, scan: JsonScan, schema: pa.Schema, block_bytes: int) -> Iterator[pa.RecordBatch]:
        with closing(streams_ahead(self._store, parts := self._parts.files)) as streams:
            for part, opened in zip(parts, streams, strict=True):
                with opened as stream:
                    for block in blocks_of(stream, self._store.uri(part.key), block_bytes):
                        for batch in scan.batches(block):
                            yield conform(self._with_partition(batch, part, schema), schema)

    def _with_partition(self, batch: pa.RecordBatch, part: File, schema: pa.Schema) -> pa.RecordBatch:
        """Add the partition columns. Where the rows have one too, the folder speaks for those that lack it."""
        for index in by_name(batch.schema.names, range(batch.num_columns), self._parts.names):
            if index is not None and (own := batch.column(index)).null_count:
                name = batch.schema.names[index]
                folders = self._parts.with_values(batch.remove_column(index), part, schema)[name]
                batch = batch.set_column(index, name, pc.coalesce(own.cast(folders.type), folders))
        return self._parts.with_values(batch, part, schema)

    def _first_rows(self) -> list[dict[str, Any]]:
        *others, last = self._parts.files  # the last is the likeliest to have new fields
        count = min(len(self._parts.files), HEAD_PARTS)
        head = partial(self._head, size=HEAD_BYTES // count)
        return list(chain(*islice(filter(None, map(head, others)), count - 1), head(last)))

    def _head(self, part: File, size: int) -> list[dict[str, Any]]:
        """The rows in about the first `size` bytes of a part. Tiny rows count as larger ones."""
        rows: list[dict[str, Any]] = []
        with self._store.open(part) as stream:
            blocks = blocks_of(stream, self._store.uri(part.key), _HEAD_BLOCK_BYTES)
            while size > 0 and (block := next(blocks, None)):
                rows += rows_of(block)
                size -= max(len(block.data), len(block) * HEAD_BYTES // HEAD_ROWS)
        if size > 0:
            self._read_whole.add(part.key)
        return rows
