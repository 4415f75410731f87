"""CSV files and folders of them, as tables."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.base import Snapshot
from airflow_provider_omgov.sources.facts import Facts
from airflow_provider_omgov.sources.files.csv.file import CsvFile
from airflow_provider_omgov.sources.files.csv.limits import HEAD_BYTES, HEAD_PARTS
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.selection import FileSelection, is_table_file, partition_of
from airflow_provider_omgov.sources.files.csv.table import CsvTable
from airflow_provider_omgov.sources.stores import File, locate
from airflow_provider_omgov.sources.tables import Listing, Sample, TableRef, TableSpec
from airflow_provider_omgov.spec.csv_source import CsvSource

log = logging.getLogger(__name__)

_RANGE = HEAD_BYTES + 2**18  # gzip can make data a little longer, and is read ahead in blocks
_RULES = 2
"""Part of every table's version. Raise it when an unchanged file may read differently, so that all are read again."""


class CsvReader:
    """Reads the CSV files under a URI as tables."""

    def __init__(self, source: CsvSource, s3_client: Callable[[], Any]) -> None:
        self.source = source
        self._options = Options.of(source)
        self._store, path = locate(source.uri, s3_client, is_table_file)
        self._scope = FileSelection(source, path)

    @cached_property
    def origin(self) -> str:
        return self._store.origin

    def list_tables(self) -> Listing:
        scope = self._scope
        files, unreadable = self._store.files(scope.prefix)
        failures = {
            key: reason
            for key, reason in unreadable.items()
            if (scope.needs(key) if key.endswith("/") else scope.table_of(key))
        }
        # A folder that lacks some of its parts is not listed at all.
        partial = {scope.table_of(f"{key}part.csv" if key.endswith("/") else key) for key in failures}
        hidden = tuple(f"{key.rstrip('/')}/" for key in unreadable)

        def covers(key: str) -> bool:
            return scope.covers(key) and key not in partial and not f"{key}/".startswith(hidden)

        parts = defaultdict(list)
        for file in sorted(files, key=lambda file: file.key):
            if (key := scope.table_of(file.key)) and key not in partial:
                parts[key].append(file)
        return Listing(tables=[self._ref(key, parts[key]) for key in sorted(parts)], failures=failures, covers=covers)

    def _ref(self, key: str, parts: Sequence[File]) -> TableRef:
        version = digest([(part.key, part.stamp) for part in parts], self._options.given(), _RULES)
        return TableRef(key=key, schema=self._store.bucket, name=key, version=version, handle=tuple(parts))

    def describe(self, table: TableRef) -> TableSpec:
        return self._survey(table).spec()

    def sample(self, table: TableRef, rows: int) -> Sample:
        survey = self._survey(table)
        return Sample(table=survey.spec(), rows=survey.first_rows(rows))

    def _scan(self, table: TableRef, survey: CsvTable) -> Iterator[pa.RecordBatch]:
        """Yield at least one batch of text columns, whose metadata gives their `type` and `decimal`."""
        for index, part in enumerate(self._parts(table)):
            with self._store.open(part) as stream:
                name = self._store.uri(part.key)
                file = CsvFile(stream, name, self._options) if index else survey.first.resume(stream)
                partition = survey.check(part.key, file)
                for batch in file.all_batches():
                    added = [pa.repeat(pa.scalar(cell or None, pa.string()), len(batch)) for cell in partition]
                    yield pa.record_batch([*batch.columns, *added], survey.arrow_schema)
                if +file.tally:
                    log.info("%s: %s", file.name, file.detected())

    def snapshot(self, table: TableRef) -> Snapshot:
        parts = self._parts(table)
        folders = {part.key.rpartition("/")[0] for part in parts if partition_of(part.key, table.key)}
        survey = self._survey(table)
        facts = Facts(size=sum(part.size for part in parts), files=len(parts), partitions=len(folders))

        def changed_at() -> int | None:
            newest_first = sorted(parts, key=lambda part: -part.modified)
            return next((part.modified for part in newest_first if self._has_rows(part, survey)), None) or None

        return Snapshot(survey.spec(), lambda: facts, lambda: self._scan(table, survey), changed_at=changed_at)

    def _has_rows(self, part: File, survey: CsvTable) -> bool:
        """Whether the file has more than a header. One that does not cannot make its table fresh."""
        known = survey.has_rows.get(part.key)
        return bool(len(self._head(part).head)) if known is None else known

    def _head(self, part: File) -> CsvFile:
        with self._store.open(part, _RANGE) as stream:
            return CsvFile(stream, self._store.uri(part.key), self._options)

    def _survey(self, table: TableRef) -> CsvTable:
        survey, parts = CsvTable(table, self._store.uri(table.key), self._options), self._parts(table)
        if len(parts) > HEAD_PARTS:  # the last is the likeliest to have changed its columns
            parts = [*parts[: HEAD_PARTS - 1], parts[-1]]
        for part in parts:
            survey.add(part.key, self._head(part))
        return survey

    def _parts(self, table: TableRef) -> list[File]:
        if parts := [part for part in table.handle if part.size]:  # Spark leaves empty ones
            return parts
        raise ContentError(f"{self._store.uri(table.key)}: is empty; fill it, or exclude it")
