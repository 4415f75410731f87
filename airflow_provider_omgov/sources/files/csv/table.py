"""A table put together from the heads of its files: one file, or the parts of a folder."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import islice
from typing import IO

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources import extents
from airflow_provider_omgov.sources.decoding.files import streams_ahead
from airflow_provider_omgov.sources.files.csv.columns import TextColumns
from airflow_provider_omgov.sources.files.csv.file import CsvFile
from airflow_provider_omgov.sources.files.csv.limits import HEAD_BYTES, HEAD_PARTS
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.partitions import Parts
from airflow_provider_omgov.sources.pruning import EVERYTHING, ONLY_NULLS, Extent, Known, Needs, may_match_in
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.tables import Sample, Scan, Snapshot, TableRef, TableSpec

log = logging.getLogger(__name__)

_RANGE = HEAD_BYTES + 2**18  # gzip can make data a little longer, and is read ahead in blocks
_PLAIN = {  # by a column's type, the cells that can be read in only one way
    "STRING": (r".*", pa.string()),
    "INT": (r"-?[0-9]{1,15}", pa.int64()),
    "DATETIME": (r"[0-9]{4}-[0-9]{2}-[0-9]{2}", pa.date32()),
}


class CsvTable:
    """A table's columns, from the heads of its first parts and its last."""

    def __init__(self, ref: TableRef, store: Store, options: Options) -> None:
        self._ref, self._store, self._options = ref, store, options
        self._location, self._is_folder = store.uri(ref.handle.path), ref.handle.is_folder
        self._parts = Parts(ref.handle, self._location)
        first, *others = self._parts.files
        self._first = self._read_head(first)
        self._heads = {first.key: self._first.head}
        for part in others[:-1][: HEAD_PARTS - 2] + others[-1:]:  # the last is the likeliest to have other columns
            self._check(file := self._read_head(part))
            self._heads[part.key] = file.head

    def snapshot(self) -> Snapshot:
        changed_at = partial(self._parts.changed_at, self._has_rows)
        settings = [self._options.given(), [str(it.metadata) for it in self._columns.schema()]]

        def added_since(bookmark: str) -> Scan | None:
            added = self._parts.added_since(bookmark, settings)
            return None if added is None else partial(self._batches, added)

        return Snapshot(
            table=self.spec(),
            facts=self._parts.facts,
            batches=self.batches,
            changed_at=changed_at,
            scan=partial(self._batches, self._parts.files),
            bookmark=partial(self._parts.bookmark, settings),
            added_since=added_since,
        )

    def _has_rows(self, part: File) -> bool:
        return len(self._heads[part.key] if part.key in self._heads else self._read_head(part).head) > 0

    def sample(self, rows: int) -> Sample:
        found = (
            [*row.values(), *self._added_cells(key)]
            for key, head in self._heads.items()
            for row in head[:rows].to_pylist()
        )
        return Sample(table=self.spec(), rows=list(islice(found, rows)))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield at least one batch of text columns, whose metadata gives their `type` and `decimal`."""
        return self._batches(self._parts.files, EVERYTHING)

    def _batches(self, parts: Sequence[File], needs: Needs) -> Iterator[pa.RecordBatch]:
        schema = self._columns.schema()
        if not (parts := [part for part in parts if may_match_in(needs.rows, self._known_of(part, schema))]):
            yield pa.RecordBatch.from_pylist([], schema)
        with closing(streams_ahead(self._store, parts)) as streams:
            for part, opened in zip(parts, streams, strict=True):
                with opened as stream:
                    yield from self._batches_of(part, stream, schema)

    def _batches_of(self, part: File, stream: IO[bytes], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        is_first = part is self._parts.files[0]
        file = self._first.resume(stream) if is_first else CsvFile(stream, self._store.uri(part.key), self._options)
        self._check(file)
        partition = self._added_cells(part.key)
        for batch in file.all_batches():
            added = [pa.repeat(pa.scalar(cell, pa.string()), len(batch)) for cell in partition]
            yield pa.record_batch([*batch.columns, *added], schema)
        if +file.tally:
            log.info("%s: %s", file.name, file.detected())

    def _known_of(self, part: File, schema: pa.Schema) -> Known:
        cells = zip(self._added_names, self._added_cells(part.key), strict=True)
        return {(name,): _extent(cell, schema.field(name).metadata[b"type"].decode()) for name, cell in cells}

    def _read_head(self, part: File) -> CsvFile:
        with self._store.open(part, _RANGE) as stream:
            return CsvFile(stream, self._store.uri(part.key), self._options)

    def _check(self, file: CsvFile) -> None:
        """Refuse a part with other columns."""
        ours, theirs = self._first.names, file.names
        if theirs != ours:
            same = next((i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)
            column = 1 + (min(len(ours), len(theirs)) if same is None else same)
            raise ContentError(
                f"{file.name}: its header differs from that of {self._first.name} in column {column}; "
                "exclude the part, or narrow folders so that they are separate tables"
            )

    def _added_cells(self, key: str) -> list[str | None]:
        """The cells that a part's folders add to each of its rows."""
        return [self._parts.texts[key][name] or None for name in self._added_names]

    @cached_property
    def _added_names(self) -> list[str]:
        """The partition columns that the files lack. Some writers keep them in the files too."""
        return [name for name in self._parts.names if name not in self._first.names]

    @cached_property
    def _columns(self) -> TextColumns:
        names = self._first.names + self._added_names
        values = pa.concat_tables(self._heads.values()).columns
        values += [pa.chunked_array([[it[name] for it in self._parts.texts.values()]]) for name in self._added_names]
        usual = "," if self._first.dialect.delimiter == ";" else "."
        return TextColumns(names, values, self._options, usual)

    def spec(self) -> TableSpec:
        former = {} if self._is_folder else dict(zip(self._first.names, self._first.former_names(), strict=True))
        return TableSpec(
            columns=self._columns.specs(former),
            version=self._ref.version or "",
            location=self._location,
            file_format=_file_format(self._first.name),
            partitions=self._parts.specs(self._parts.names),
            has_guessed_types=True,
            detected=self._detected(),
        )

    def _detected(self) -> str:
        facts = [self._first.detected(), *self._columns.facts()]
        subject = f"{len(self._parts.files)} part(s), the first: " if self._is_folder else ""
        return subject + "; ".join(facts)


def _extent(cell: str | None, data_type: str) -> Extent:
    """That of a column which holds only this cell."""
    shape, kind = _PLAIN.get(data_type, ("", None))
    with suppress(ValueError):  # no such day
        if cell and re.fullmatch(shape, cell):
            return extents.of_constant(pa.scalar(cell).cast(kind))
    return Extent() if cell else ONLY_NULLS


def _file_format(key: str) -> str:
    """Return OpenMetadata's name for the file's format. It has none for a compressed TSV file."""
    key = key.lower()
    return "tsv" if key.endswith((".tsv", ".tsv.gz")) else "csv.gz" if key.endswith(".gz") else "csv"
