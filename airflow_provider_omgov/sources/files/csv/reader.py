"""CSV files and folders of them, as tables."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.sources.base import Snapshot
from airflow_provider_omgov.sources.files.csv.file import CsvFile
from airflow_provider_omgov.sources.files.csv.limits import HEAD_BYTES
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.csv.selection import FileSelection, is_table_file
from airflow_provider_omgov.sources.files.csv.table import CsvTable
from airflow_provider_omgov.sources.stores import File, locate
from airflow_provider_omgov.sources.tables import Listing, Sample, TableRef, TableSpec
from airflow_provider_omgov.spec.source import CsvSource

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

    def _scan(self, survey: CsvTable) -> Iterator[pa.RecordBatch]:
        """Yield at least one batch of text columns, whose metadata gives their `type` and `decimal`."""
        for index, part in enumerate(survey.parts):
            with self._store.open(part) as stream:
                name = self._store.uri(part.key)
                file = CsvFile(stream, name, self._options) if index else survey.first.resume(stream)
                survey.check(file)
                partition = survey.added_cells(part.key)
                for batch in file.all_batches():
                    added = [pa.repeat(pa.scalar(cell, pa.string()), len(batch)) for cell in partition]
                    yield pa.record_batch([*batch.columns, *added], survey.arrow_schema)
                if +file.tally:
                    log.info("%s: %s", file.name, file.detected())

    def snapshot(self, table: TableRef) -> Snapshot:
        survey = self._survey(table)
        return Snapshot(survey.spec(), survey.facts, lambda: self._scan(survey), changed_at=survey.changed_at)

    def _head(self, part: File) -> CsvFile:
        with self._store.open(part, _RANGE) as stream:
            return CsvFile(stream, self._store.uri(part.key), self._options)

    def _survey(self, table: TableRef) -> CsvTable:
        return CsvTable(table, self._store.uri(table.key), self._options, self._head)
