"""A table's rows in temporary Parquet files. The source is read once, however many questions follow."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count, groupby, islice
from typing import Any, TypeVar
from uuid import uuid4

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection as Database
from typing_extensions import Self

from airflow_provider_omgov.common.errors import OmgovError, SourceError
from airflow_provider_omgov.jobs.column_paths import paths_of, top_of
from airflow_provider_omgov.jobs.rows.masking.cells import INSPECTED_VALUES
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring import statistics
from airflow_provider_omgov.jobs.rows.measuring.bundle import Bundle, divide
from airflow_provider_omgov.jobs.rows.measuring.database import connect
from airflow_provider_omgov.jobs.rows.measuring.fields import Field, kind_of
from airflow_provider_omgov.jobs.rows.measuring.measures import (
    ROWS,
    Aggregate,
    Bins,
    Distinct,
    Measure,
    Quantile,
    SqlTerm,
)
from airflow_provider_omgov.jobs.rows.measuring.table import SAMPLE_ROWS, MeasuredTable
from airflow_provider_omgov.sources import arrays
from airflow_provider_omgov.sources.cells import json_rows
from airflow_provider_omgov.sources.tables import NEW_COLUMN, NEW_FIELD, NOT_READ, ColumnSpec, Snapshot

_GROUP_BYTES = 8 << 20
_GROUP_BYTES_A_COLUMN = 4 << 10  # Parquet keeps a record in memory for each column of each group
_ARRAY_BYTES = 512  # what an array takes besides its values, which counts where parts are tiny
_CELLS_A_SHARE = 200_000  # their sorted values are all in memory at once
_TINY_BYTES = 256 << 10  # up to here, a query's planning takes longer than its hash tables and sorts
_MOST_REPEATED = 1 << 20
_SqlTerm = TypeVar("_SqlTerm", bound=SqlTerm)


@contextmanager
def local_copy(snapshot: Snapshot, wants: Callable[[str], bool] = lambda path: True) -> Iterator["LocalCopy"]:
    """Read a table's rows. `wants` chooses among the paths of its top-level columns."""
    with _copy(snapshot, wants) as first:
        if not (wider := first.unread and snapshot.widened()):
            yield first
            return
    with _copy(wider, wants) as copy:
        for path, column in copy.columns.items():
            if path in copy.fields and not column.children and column != first.columns[path]:
                copy.notes[path] = f"is {first.columns[path].type_text} but holds fractions"
        yield copy


@contextmanager
def _copy(snapshot: Snapshot, wants: Callable[[str], bool]) -> Iterator["LocalCopy"]:
    try:
        with ExitStack() as files, connect() as database:
            yield LocalCopy(snapshot, wants, database, files)
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise OmgovError(
            f"its local copy ran out of disk or memory ({type(error).__name__}); give TMPDIR or the pod more"
        ) from None


class LocalCopy(MeasuredTable):
    """A table's rows as DuckDB views. Each of `fields` names its view, and every view has the row's number, `n`."""

    def __init__(self, snapshot: Snapshot, wants: Callable[[str], bool], database: Database, files: ExitStack) -> None:
        super().__init__(snapshot.table, wants)
        self._database, self._copied = database, 0
        numbers = count()
        self.bundles = [
            Bundle(f"t{at}", share, numbers, database, files) for at, share in enumerate(divide(self.columns))
        ]
        self._first_values: dict[str, list[Any]] = {path: [] for path in self.top_level}
        self._store(self._groups(snapshot.batches(), max(_GROUP_BYTES, _GROUP_BYTES_A_COLUMN * len(self.columns))))
        self._known[ROWS] = self._copied
        self._is_tiny = all(it.size <= _TINY_BYTES for it in self.bundles)

        self.unread = {
            path: snapshot.unreadable[it.name] for path, it in self.top_level.items() if it.name in snapshot.unreadable
        }
        found = {path: field for bundle in self.bundles for path, field in bundle.fields().items()}
        self.fields = {path: field for path, field in found.items() if top_of(path) not in self.unread}
        self.notes = {path: field.note for path, field in found.items() if field.note}
        self.notes |= {path: f"was not read: {reason}" for path, reason in self.unread.items()}
        self.unlisted = {it: snapshot.unreadable[it] for it in (NEW_COLUMN, NEW_FIELD) if it in snapshot.unreadable}
        ordered = [it for it in self.fields.values() if it.number]
        self._sortable = {sql: it for it in ordered for sql in (it.value, it.finite)}
        self._kept: dict[str, np.ndarray] | None = None
        """While a share is measured, its fields' sorted values, by their SQL. Its histograms come from them."""

    def all(self, query: str) -> list[tuple[Any, ...]]:
        return self._database.execute(query).fetchall()

    def sql_type(self, path: str) -> str:
        field = self.fields[path]
        return self.one(f"DESCRIBE SELECT {field.value} FROM {field.view}")[1]

    def first_values(self, sensitivity: Sensitivity) -> Mapping[str, list[Any]]:
        return self._first_values

    def rows_where(self, condition: SqlTerm, sensitivity: Sensitivity) -> list[list[Any]]:
        return self._first(f"SELECT n FROM {self.source(condition)} WHERE {condition.sql}")

    def rows_sharing(self, field: Field, sensitivity: Sensitivity) -> list[list[Any]]:
        groups = f"{self.source(field)} WHERE {field.present} GROUP BY {field.identity} HAVING count(*) > 1"
        pairs = f"SELECT [min(n), max(n)] AS pair FROM {groups} ORDER BY min(n) LIMIT {SAMPLE_ROWS}"
        return self._first(f"SELECT unnest(pair) AS n FROM ({pairs})")

    def _first(self, numbers: str) -> list[list[Any]]:
        return self.cells([n for (n,) in self.all(f"{numbers} ORDER BY n LIMIT {SAMPLE_ROWS}")])

    def sampled(self, size: int) -> Self:
        # The rows 0, stride, 2 * stride and so on, wrapping around. The golden ratio spreads them best.
        rows = self.rows
        stride = next(it for it in count(int(rows * 0.618)) if math.gcd(it, rows) == 1)
        is_chosen = f"::HUGEINT * {pow(stride, -1, rows)} % {rows} < {size}"
        if not self.conditions:
            return self._narrowed(f"n{is_chosen}")
        name = f"sample_{uuid4().hex}"
        ranked = f"SELECT n, row_number() OVER (ORDER BY n) - 1 AS rank FROM {self.source()}"
        self._database.execute(f"CREATE TEMP TABLE {name} AS FROM ({ranked}) WHERE rank{is_chosen}")
        return self._narrowed(f"n IN (SELECT n FROM {name})")

    def _joined(self, views: Sequence[str]) -> str:
        first, *others = views or ["t0"]
        return " ".join([first, *(f"JOIN {view} USING (n)" for view in others)])

    def shares(self) -> Iterator[Sequence[str]]:
        size = max(1, _CELLS_A_SHARE // max(self._copied, 1))
        try:
            for _, paths in groupby(self.fields, lambda path: self.fields[path].view):
                while share := list(islice(paths, size)):
                    self._kept = {}
                    yield share
        finally:
            self._kept = None

    def _batches(self, terms: Sequence[_SqlTerm]) -> Iterable[Sequence[_SqlTerm]]:
        """Aggregates share a query for each view. Hash tables and sorts take turns unless tiny, to save memory."""
        batches: dict[str, list[_SqlTerm]] = {}
        for it in terms:
            batches.setdefault(it.view if self._is_tiny or isinstance(it, Aggregate) else it.sql, []).append(it)
        return batches.values()

    def _compute(self, measures: Sequence[Measure]) -> None:
        """Sorts come last, so that what they keep takes no memory from a query."""
        by_field: dict[SqlTerm, list[Distinct | Quantile]] = {}
        by_stand_in: list[Distinct] = []
        by_query: list[Measure] = []
        for it in measures:
            field = self._sortable.get(it.sql)
            if isinstance(it, Aggregate) or not statistics.fits_in_memory(self._copied):
                by_query.append(it)
            elif field and (isinstance(it, Quantile) or not field.is_decimal):  # as doubles, two could be the same
                by_field.setdefault(SqlTerm(field.view, field.value), []).append(it)
            elif isinstance(it, Distinct):
                by_stand_in.append(it)
            else:
                by_query.append(it)
        for batch in self._batches(by_stand_in):
            (self._count_by_ranks if self._is_tiny else self._count_by_hashes)(batch)
        super()._compute([*by_query, *(it for it in by_stand_in if it not in self._known)])
        for values in self._batches(list(by_field)):
            self._sort_for(values, [it for each in values for it in by_field[each]])

    def _sort_for(self, values: Sequence[SqlTerm], measures: Sequence[Distinct | Quantile]) -> None:
        """Take measures from a sort of each of these fields' values."""
        fields = [self._sortable[it.sql] for it in values]
        columns = self._in_order([f"{it.value}{'::DOUBLE' * it.is_decimal}" for it in fields], values[0])
        in_order = {} if self._kept is None else self._kept
        for field, column in zip(fields, columns, strict=True):
            in_order |= {field.finite: statistics.finite(column), field.value: column}
        for it in measures:
            among = in_order[it.sql]
            self._known[it] = (
                statistics.distinct(among, it) if isinstance(it, Distinct) else statistics.quantile(among, it)
            )

    def _count_by_ranks(self, measures: Sequence[Distinct]) -> None:
        """Ranks stand in for values of any type. They take half the time of hash tables, but far more memory."""
        values = list(dict.fromkeys(it.sql for it in measures))
        ranks = [f"CASE WHEN {it} IS NOT NULL THEN dense_rank() OVER (ORDER BY {it}) END" for it in values]
        columns = dict(zip(values, self._in_order(ranks, measures[0]), strict=True))
        self._known |= {it: statistics.distinct(columns[it.sql], it) for it in measures}

    def _count_by_hashes(self, measures: Sequence[Distinct]) -> None:
        """A value whose hash is in one row is unique. If most are, only the other rows need a hash table."""
        of = measures[0]
        hashed = f"(CASE WHEN {of.sql} IS NOT NULL THEN hash({of.sql}) END)"
        (hashes,) = self._in_order([hashed], of)
        unique = statistics.distinct(hashes, replace(of, only_once=True))
        if len(hashes) - unique > min(unique, _MOST_REPEATED):
            return
        counts = (0,) * len(measures)
        if len(repeated := statistics.repeated(hashes)):
            del hashes
            self._database.register("repeated", pa.table([arrays.of_numbers(repeated.view(np.uint64))], ["hash"]))
            rows = f"(SELECT * FROM {self.source(of)} WHERE {hashed} IN (FROM repeated))"
            counts = self.one(Distinct.query(measures, rows, None))
        self._known |= {it: unique + found for it, found in zip(measures, counts, strict=True)}

    def _in_order(self, expressions: Sequence[str], of: SqlTerm) -> list[np.ndarray]:
        selected = ", ".join(f"{sql} AS x{at}" for at, sql in enumerate(expressions))
        relation = self._database.sql(f"SELECT {selected} FROM {self.source(of)}")
        with pa.RecordBatchReader.from_stream(relation) as batches:
            return statistics.in_order(batches, self._copied)

    def frequencies(self, histograms: Iterable[Bins]) -> dict[Bins, list[int]]:
        wanted, kept = list(histograms), self._kept or {}
        found = {it: statistics.frequencies(kept[it.sql], it.starts) for it in wanted if it.sql in kept}
        return found | super().frequencies(it for it in wanted if it not in found)

    def cells(self, numbers: Sequence[int]) -> list[list[Any]]:
        """These rows as a sample shows them, unmasked."""
        paths = list(self.top_level)
        taken = {path: cells for bundle in self.bundles for path, cells in bundle.take(numbers, paths).items()}
        taken |= {path: pa.repeat(NOT_READ, len(numbers)) for path in self.unread}
        return [row for batch in pa.table(taken).to_batches() for row in json_rows(batch, len(batch))]

    def _store(self, groups: Iterator[pa.Table]) -> None:
        """Write the groups. A second thread converts and writes each while this one reads the next."""
        group = next(groups)
        marks = {path: field.metadata or {} for path, field in zip(self.top_level, group.schema, strict=True)}
        if any(b"type" in it for it in marks.values()):
            decimals = {path: "," if it.get(b"decimal") == b"," else "." for path, it in marks.items()}
            for bundle in self.bundles:
                bundle.convert_text(decimals)
        with ThreadPoolExecutor(1) as thread:
            writing = None
            for following in groups:
                if writing:
                    writing.result()
                writing, group = thread.submit(self._write, group), following
            if writing:
                writing.result()
        self._write(group)
        for bundle in self.bundles:
            bundle.finish()
        if writing:
            pa.default_memory_pool().release_unused()

    def _write(self, group: pa.Table) -> None:
        numbers = arrays.of_numbers(np.arange(self._copied, self._copied + len(group)))
        cells = dict(_with_fields(self.top_level.items(), group.columns))
        for bundle in self.bundles:
            bundle.write(numbers, cells)
        self._copied += len(group)

    def _groups(self, batches: Iterable[pa.RecordBatch], group_bytes: int) -> Iterator[pa.Table]:
        """The wanted columns, in at least one group of rows, each of a size that is cheap to write and read back."""
        kept = [index for index, (path, _) in enumerate(paths_of(self.spec.columns)) if path in self.top_level]
        waiting: list[pa.RecordBatch] = []
        size = 0
        for batch in batches:
            if batch.schema.names != [column.name for column in self.spec.columns]:
                raise SourceError("its columns changed while it was read; run again")
            if size > group_bytes:
                yield pa.Table.from_batches(waiting)
                waiting, size = [], 0
            waiting.append(batch := batch.select(kept))
            self._keep_first_values(batch)
            size += batch.nbytes + 8 * len(batch) + _ARRAY_BYTES * len(self.columns)  # 8 for a row's number
        # An Iceberg table that has no rows gives no batch to take the types from.
        schema = None if waiting else pa.schema({path: _stand_in(it) for path, it in self.top_level.items()})
        yield pa.Table.from_batches(waiting) if schema is None else schema.empty_table()

    def _keep_first_values(self, batch: pa.RecordBatch) -> None:
        for values, cells in zip(self._first_values.values(), batch.columns, strict=True):
            if missing := INSPECTED_VALUES - len(values):
                values += [cell for (cell,) in json_rows(pa.record_batch({"it": cells.drop_null()}), missing)]


def _with_fields(
    columns: Iterable[tuple[str, ColumnSpec]], cells: Sequence[pa.ChunkedArray]
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """The cells of each column, and of each field of its structs, by path."""
    for (path, column), values in zip(columns, cells, strict=True):
        yield path, values
        if column.children:
            yield from _with_fields(paths_of(column.children, path), values.flatten())


def _stand_in(column: ColumnSpec) -> pa.DataType:
    if column.children:
        return pa.struct({child.name: _stand_in(child) for child in column.children})
    by_kind = {"integer": pa.int64(), "number": pa.float64(), "moment": pa.timestamp("us"), "time": pa.time64("us")}
    others = {"BOOLEAN": pa.bool_(), "ARRAY": pa.list_(pa.string()), "MAP": pa.map_(pa.string(), pa.string())}
    return by_kind.get(kind_of(column.data_type), others.get(column.data_type, pa.string()))
