"""A table's rows in a temporary Parquet file. The source is read once, however many questions follow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_omgov.jobs.measuring.conversion import Conversion
from airflow_provider_omgov.jobs.measuring.fields import Field, kind_of, typed_fields
from airflow_provider_omgov.jobs.measuring.spool import Spool
from airflow_provider_omgov.jobs.tables import paths_of
from airflow_provider_omgov.model.capacity import capacity
from airflow_provider_omgov.model.errors import OmgovError, SourceError
from airflow_provider_omgov.model.tables import ColumnSpec
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.readers.base import Snapshot
from airflow_provider_omgov.readers.cells import json_rows

INSPECTED_VALUES = 50
_GROUP_BYTES = 8 << 20
# A column whose values seldom repeat soon gives up so small a dictionary.
_WRITING = {"compression": "lz4", "dictionary_pagesize_limit": 1 << 15, "write_statistics": ["n"]}


@contextmanager
def local_copy(snapshot: Snapshot, wants: Callable[[str], bool] = lambda path: True) -> Iterator["LocalCopy"]:
    """`wants` chooses among the top-level columns."""
    with TemporaryDirectory(prefix="omgov-") as folder:
        config: dict[str, Any] = {
            "memory_limit": f"{capacity().scanning_memory}B",
            "threads": capacity().scanning_threads,
            "temp_directory": f"{folder}/spill",
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=config) as database:
            database.execute(
                "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET preserve_insertion_order = false; "
                "SET parquet_metadata_cache = true"
            )
            try:
                with Spool(Path(folder, "rows.parquet"), capacity().scanning_memory // 5) as spool:
                    yield LocalCopy(snapshot, wants, spool, database)
            except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
                raise OmgovError(
                    f"its local copy ran out of disk or memory ({type(error).__name__}); give TMPDIR or the pod more"
                ) from None


class LocalCopy:
    """The view `t` has the row's number `n`, and what `fields` refer to."""

    def __init__(
        self, snapshot: Snapshot, wants: Callable[[str], bool], spool: Spool, database: duckdb.DuckDBPyConnection
    ) -> None:
        self.spec, self._spool, self._database = snapshot.table, spool, database
        self.rows = 0
        self.fields: dict[str, Field] = {}
        self.notes: dict[str, str] = {}
        """By path, what a CSV column's cells showed that its type does not say."""
        self._columns = {
            index: (path, column) for index, (path, column) in enumerate(paths_of(self.spec.columns)) if wants(path)
        }
        self.first_values: dict[str, list[Any]] = {path: [] for path, _ in self._columns.values()}
        self._schema = pa.schema([])
        conversion = self._store(snapshot.batches())
        self.narrow("true")
        if conversion:
            for (path, _), (field, note) in zip(self._columns.values(), conversion.fields(), strict=True):
                self.fields[path] = field
                if note:
                    self.notes[path] = note
        else:
            for index, (path, column) in self._columns.items():
                self.fields.update(typed_fields(path, column, f"c{index}"))

    def on_disk(self) -> Path:
        """The file of all the rows, where another process can open it."""
        self._spool.move_to_disk()
        self.narrow("true")
        return self._spool.path

    def one(self, query: str, **values: Any) -> tuple[Any, ...]:
        return self.all(query, **values)[0]

    def all(self, query: str, **values: Any) -> list[tuple[Any, ...]]:
        """Values are bound to their `$name`, and never become SQL."""
        used = {name: value for name, value in values.items() if f"${name}" in query}
        return self._database.execute(query, used or None).fetchall()

    def stream(self, query: str) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_stream(self._database.sql(query))

    def narrow(self, condition: str) -> None:
        self._database.read_parquet(str(self._spool.path)).filter(condition).create_view("t")

    def cells(self, numbers: Sequence[int]) -> list[list[Any]]:
        """These rows as a sample shows them, unmasked."""
        rows: list[list[Any]] = []
        with pq.ParquetFile(self._spool.path) as file:
            start = 0
            for index in range(file.num_row_groups):
                end = start + file.metadata.row_group(index).num_rows
                if inside := [number - start for number in numbers if start <= number < end]:
                    taken = file.read_row_group(index, [f"c{at}" for at in self._columns], use_threads=False).take(
                        inside
                    )
                    rows += [row for batch in taken.to_batches() for row in json_rows(batch, len(batch))]
                start = end
        return rows

    def _store(self, batches: Iterable[pa.RecordBatch]) -> Conversion | None:
        """A second thread converts and writes each group while this one reads the next."""
        groups = self._groups(batches)
        group, conversion = next(groups), self._conversion()
        complete = conversion.with_values if conversion else lambda group: group
        group = complete(group)
        with pq.ParquetWriter(self._spool, group.schema, **_WRITING) as writer, ThreadPoolExecutor(1) as thread:
            writing = thread.submit(writer.write_table, group)
            for group in groups:
                writing.result()
                writing = thread.submit(lambda it: writer.write_table(complete(it)), group)
            writing.result()
        pa.default_memory_pool().release_unused()
        return conversion

    def _conversion(self) -> Conversion | None:
        """For a source whose cells are all text."""
        marks = [field.metadata or {} for field in self._schema]
        if not (marks and b"type" in marks[0]):
            return None
        types = {
            f"c{index}": (column.data_type, "," if marks[index].get(b"decimal") == b"," else ".")
            for index, (_, column) in self._columns.items()
        }
        return Conversion(self._database, types)

    def _groups(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        """At least one, each of a size that is cheap to write and to read back."""
        waiting: list[pa.RecordBatch] = []
        size = 0
        for batch in batches:
            if batch.schema.names != [column.name for column in self.spec.columns]:
                raise SourceError("its columns changed while it was read; run again")
            if size > _GROUP_BYTES:
                yield pa.Table.from_batches(waiting)
                waiting, size = [], 0
            self._schema = batch.schema
            self._keep_first_values(batch)
            numbers = pa.array(np.arange(self.rows, self.rows + len(batch)))
            waiting.append(pa.record_batch({"n": numbers, **{f"c{at}": batch.column(at) for at in self._columns}}))
            self.rows, size = self.rows + len(batch), size + waiting[-1].nbytes
        yield pa.Table.from_batches(waiting) if waiting else self._empty()

    def _empty(self) -> pa.Table:
        """An Iceberg table with no rows gives no batch to take the types from."""
        types = {f"c{index}": _stand_in(column) for index, (_, column) in self._columns.items()}
        return pa.schema({"n": pa.int64(), **types}).empty_table()

    def _keep_first_values(self, batch: pa.RecordBatch) -> None:
        for index, (path, _) in self._columns.items():
            if missing := INSPECTED_VALUES - len(self.first_values[path]):
                filled = pa.record_batch({"it": batch.column(index).drop_null()})
                self.first_values[path] += [cell for (cell,) in json_rows(filled, missing)]

    def describe_notes(self) -> list[str]:
        return [f"{names.dotted(path)} {note}" for path, note in self.notes.items()]


def _stand_in(column: ColumnSpec) -> pa.DataType:
    if column.children:
        return pa.struct({child.name: _stand_in(child) for child in column.children})
    by_kind = {"integer": pa.int64(), "number": pa.float64(), "moment": pa.timestamp("us"), "time": pa.time64("us")}
    others = {"BOOLEAN": pa.bool_(), "ARRAY": pa.list_(pa.string()), "MAP": pa.map_(pa.string(), pa.string())}
    return by_kind.get(kind_of(column.data_type), others.get(column.data_type, pa.string()))
