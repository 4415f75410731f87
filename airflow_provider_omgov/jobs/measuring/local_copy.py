"""A table's rows in a temporary Parquet file. The source is read once, however many questions follow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_omgov.jobs.measuring.fields import Field, kind_of, typed_fields
from airflow_provider_omgov.jobs.measuring.readings import readings, trimmed
from airflow_provider_omgov.jobs.tables import paths_of
from airflow_provider_omgov.model.capacity import capacity
from airflow_provider_omgov.model.errors import OmgovError, SourceError
from airflow_provider_omgov.model.tables import ColumnSpec
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.readers.base import Snapshot
from airflow_provider_omgov.readers.cells import json_rows

INSPECTED_VALUES = 50
_GROUP_BYTES = 8 << 20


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
                "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SET preserve_insertion_order = false"
            )
            try:
                yield LocalCopy(snapshot, wants, Path(folder), database)
            except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
                raise OmgovError(
                    f"its local copy ran out of disk or memory ({type(error).__name__}); give TMPDIR or the pod more"
                ) from None


class LocalCopy:
    """The view `t` has the row's number `n`, and what `fields` refer to."""

    def __init__(
        self, snapshot: Snapshot, wants: Callable[[str], bool], folder: Path, database: duckdb.DuckDBPyConnection
    ) -> None:
        self.spec, self.folder, self._database = snapshot.table, folder, database
        self.file = self._as_read = folder / "rows.parquet"
        self.rows = 0
        self.fields: dict[str, Field] = {}
        self.notes: dict[str, str] = {}
        """By path, what a CSV column's cells showed that its type does not say."""
        self._columns = {
            index: (path, column) for index, (path, column) in enumerate(paths_of(self.spec.columns)) if wants(path)
        }
        self.first_values: dict[str, list[Any]] = {path: [] for path, _ in self._columns.values()}
        self._schema = pa.schema([])
        self._store(snapshot.batches())
        self.narrow("true")
        if self._schema.names and b"type" in (self._schema.field(0).metadata or {}):
            self._read_text()
        else:
            for index, (path, column) in self._columns.items():
                self.fields.update(typed_fields(path, column, f"c{index}"))

    def one(self, query: str, **values: Any) -> tuple[Any, ...]:
        return self.all(query, **values)[0]

    def all(self, query: str, **values: Any) -> list[tuple[Any, ...]]:
        """Values are bound to their `$name`, and never become SQL."""
        used = {name: value for name, value in values.items() if f"${name}" in query}
        return self._database.execute(query, used or None).fetchall()

    def narrow(self, condition: str) -> None:
        self._database.read_parquet(str(self.file)).filter(condition).create_view("t")

    def cells(self, numbers: Sequence[int]) -> list[list[Any]]:
        """These rows as a sample shows them, unmasked."""
        rows: list[list[Any]] = []
        with pq.ParquetFile(self._as_read) as file:
            start = 0
            for index in range(file.num_row_groups):
                end = start + file.metadata.row_group(index).num_rows
                if inside := [number - start for number in numbers if start <= number < end]:
                    taken = file.read_row_group(index, use_threads=False).drop_columns("n").take(inside)
                    rows += [row for batch in taken.to_batches() for row in json_rows(batch, len(batch))]
                start = end
        return rows

    def _store(self, batches: Iterable[pa.RecordBatch]) -> None:
        groups = self._groups(batches)
        group = next(groups)
        with pq.ParquetWriter(self.file, group.schema, use_dictionary=False, write_statistics=["n"]) as writer:
            writer.write_table(group)
            for group in groups:
                writer.write_table(group)
        pa.default_memory_pool().release_unused()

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

    def _read_text(self) -> None:
        """Give each typed CSV column `c…` a twin `v…` that holds its values."""
        options = {}
        for index, (_, column) in self._columns.items():
            decimal = "," if self._schema.field(index).metadata.get(b"decimal") == b"," else "."
            if found := readings(f"c{index}", column.data_type, decimal):
                options[index] = found
        chosen = {index: found[0] for index, found in options.items()}
        self._convert(chosen)
        misfits = {index: self._count_misfits(index, f"v{index}") for index in chosen}
        for index in [index for index, count in misfits.items() if count]:
            counts = [misfits[index], *(self._count_misfits(index, sql) for _, sql in options[index][1:])]
            misfits[index] = min(counts)
            chosen[index] = options[index][counts.index(min(counts))]
            if counts[0] > min(counts) and counts.count(min(counts)) > 1:
                del chosen[index]
                self.notes[self._columns[index][0]] = "could have the day or the month first, so it is read as text"
        if any(reading != options[index][0] for index, reading in chosen.items()):
            self._convert(chosen)

        for index, (path, column) in self._columns.items():
            cell = f"c{index}"
            if index not in chosen:
                self.fields[path] = Field("text", cell, cell, is_text_cell=True)
                continue
            data_type, misfit = chosen[index][0], None
            if data_type != column.data_type:
                self.notes[path] = f"is {column.data_type} but holds fractions"
            if count := misfits[index]:
                misfit = f"(CASE WHEN {_is_misfit(index, f'v{index}')} THEN {cell} END)"
                self.notes[path] = f"has {count} value(s) that are not {column.data_type}"
            value = f"nullif(v{index}, 'NaN'::DOUBLE)" if data_type == "FLOAT" else f"v{index}"
            self.fields[path] = Field(kind_of(data_type), cell, value, misfit, is_text_cell=True)

    def _convert(self, chosen: dict[int, tuple[str, str]]) -> None:
        if chosen:
            self.file = self.folder / ("values.parquet" if self.file == self._as_read else "revised.parquet")
            added = ", ".join(f"{sql} AS v{index}" for index, (_, sql) in chosen.items())
            rows = max(2048, min(self.rows * 2 * _GROUP_BYTES // (self._as_read.stat().st_size * 4), 122_880))
            self._database.read_parquet(str(self._as_read)).project(f"*, {added}").write_parquet(
                str(self.file), row_group_size=rows
            )
            self.narrow("true")

    def _count_misfits(self, index: int, value: str) -> int:
        return self.one(f"SELECT count(*) FROM t WHERE {_is_misfit(index, value)}")[0]

    def describe_notes(self) -> list[str]:
        return [f"{names.dotted(path)} {note}" for path, note in self.notes.items()]


def _is_misfit(index: int, value: str) -> str:
    return f"CASE WHEN ({value}) IS NULL THEN {trimmed(f'c{index}')} <> '' END"


def _stand_in(column: ColumnSpec) -> pa.DataType:
    if column.children:
        return pa.struct({child.name: _stand_in(child) for child in column.children})
    by_kind = {"integer": pa.int64(), "number": pa.float64(), "moment": pa.timestamp("us"), "time": pa.time64("us")}
    others = {"BOOLEAN": pa.bool_(), "ARRAY": pa.list_(pa.string()), "MAP": pa.map_(pa.string(), pa.string())}
    return by_kind.get(kind_of(column.data_type), others.get(column.data_type, pa.string()))
