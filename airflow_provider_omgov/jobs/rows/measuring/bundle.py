"""A few columns of a local copy, in a Parquet file of their own.

DuckDB plans a query in a time that grows with its file's columns, and a profile has several queries for each column.
With one file for all, a wide table would take the square of its width.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from tempfile import TemporaryFile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_omgov.jobs.column_paths import walk
from airflow_provider_omgov.jobs.rows.measuring.conversion import Conversion
from airflow_provider_omgov.jobs.rows.measuring.fields import Field, typed_field
from airflow_provider_omgov.jobs.rows.measuring.scratch import descriptor_path
from airflow_provider_omgov.sources.tables import ColumnSpec

_WIDTH = 32
_MOST_BUNDLES = 200  # each holds files open
# A column whose values seldom repeat soon gives up so small a dictionary.
_WRITING = {"compression": "lz4", "dictionary_pagesize_limit": 1 << 15, "write_statistics": ["n"]}


def divide(columns: Mapping[str, ColumnSpec]) -> list[dict[str, ColumnSpec]]:
    """Share columns and struct fields out among at least one bundle. A struct is as wide as all that it holds."""
    widths = {path: len(list(walk([column]))) for path, column in columns.items()}
    shares: list[dict[str, ColumnSpec]] = [{}]
    room = width = max(_WIDTH, sum(widths.values()) // _MOST_BUNDLES)
    for path, column in columns.items():
        if widths[path] > room and shares[-1]:
            shares.append({})
            room = width
        shares[-1][path] = column
        room -= widths[path]
    return shares


class Bundle:
    """One Parquet file and its view, with each row's number as `n`, and the columns as `c0`, `c1` and so on."""

    def __init__(self, view: str, columns: Mapping[str, ColumnSpec], database: duckdb.DuckDBPyConnection) -> None:
        self.view, self._columns, self._database = view, columns, database
        self.file = TemporaryFile()  # noqa: SIM115
        self._stored = {path: f"c{index}" for index, path in enumerate(columns)}
        self._conversion: Conversion | None = None
        self._writer: pq.ParquetWriter | None = None

    def convert_text(self, decimal_marks: Mapping[str, str]) -> None:
        """For a source whose cells are all text: also store their values, read with each column's decimal mark."""
        types = {self._stored[path]: (it.data_type, decimal_marks[path]) for path, it in self._columns.items()}
        self._conversion = Conversion(self._database, types)

    def write(self, numbers: pa.Array, cells: Mapping[str, pa.ChunkedArray]) -> None:
        group = pa.table({"n": numbers, **{name: cells[path] for path, name in self._stored.items()}})
        group = self._conversion.with_values(group) if self._conversion else group
        self._writer = self._writer or pq.ParquetWriter(descriptor_path(self.file), group.schema, **_WRITING)
        self._writer.write_table(group)

    def finish(self) -> None:
        if self._writer:
            self._writer.close()

    def close(self) -> None:
        with self.file:
            self.finish()

    def show(self, condition: str) -> None:
        """Make the view, of the rows that meet the condition."""
        self._database.read_parquet(descriptor_path(self.file)).filter(condition).create_view(self.view)

    def fields(self) -> Iterator[tuple[str, Field, str | None]]:
        """Each column's path and field, and what its cells showed that its type does not say."""
        typed = ((typed_field(column, self._stored[path]), None) for path, column in self._columns.items())
        found = self._conversion.fields() if self._conversion else typed
        for path, (field, note) in zip(self._columns, found, strict=True):
            yield path, replace(field, view=self.view), note

    def take(self, numbers: Sequence[int], paths: Sequence[str]) -> dict[str, pa.ChunkedArray]:
        """The cells in these rows, which are in order, of those of the columns that this bundle has."""
        mine = [path for path in paths if path in self._stored]
        names, parts, start = [self._stored[path] for path in mine], [], 0
        with pq.ParquetFile(descriptor_path(self.file)) as file:
            for index in range(file.num_row_groups):
                end = start + file.metadata.row_group(index).num_rows
                if mine and (inside := [number - start for number in numbers if start <= number < end]):
                    parts.append(file.read_row_group(index, names, use_threads=False).take(inside))
                start = end
        return dict(zip(mine, pa.concat_tables(parts).columns, strict=True)) if parts else {}
