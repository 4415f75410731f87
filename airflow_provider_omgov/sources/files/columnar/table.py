"""A table of Parquet, ORC or Avro files: one file, or the parts of a folder."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.sources import extents
from airflow_provider_omgov.sources.arrow_types import columns_of
from airflow_provider_omgov.sources.cells import sample_of
from airflow_provider_omgov.sources.decoding.errors import decoding
from airflow_provider_omgov.sources.decoding.files import BATCH_ROWS, batches, read_ahead
from airflow_provider_omgov.sources.decoding.salvage import salvaged
from airflow_provider_omgov.sources.files.columnar import pruning
from airflow_provider_omgov.sources.files.columnar.calendars import as_gregorian
from airflow_provider_omgov.sources.files.columnar.survey import FooterSurvey
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.files.partitions import Parts
from airflow_provider_omgov.sources.pruning import EVERYTHING, Condition, Known, Needs, in_any_case, may_match_in
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.tables import Sample, Scan, Snapshot, TableRef, TableSpec

_CELLS_A_BATCH = 1 << 21  # a narrow part grows to the table's width
_Skipped = dict[int, int]
"""The row groups of a part that are not read: by its index, how many rows each has."""


class ColumnarTable:
    """Its columns and its number of rows come from the footers of all its parts."""

    def __init__(self, ref: TableRef, store: Store, options: Options) -> None:
        self._ref, self._store, self._format = ref, store, ref.handle.format
        self._location = store.uri(ref.handle.path)
        self._parts = Parts(ref.handle, self._location)
        self._survey = partial(FooterSurvey, store, self._parts, self._format, self._location)

    def spec(self) -> TableSpec:
        return self._spec(self._survey())

    def sample(self, rows: int) -> Sample:
        return sample_of(self._snapshot(self._survey(), min(max(rows, 1), BATCH_ROWS)), rows)

    def snapshot(self) -> Snapshot:
        return self._snapshot(self._survey(tally=True), BATCH_ROWS)

    def _spec(self, survey: FooterSurvey) -> TableSpec:
        facts = [f"{len(self._parts.files):,} part(s)"] * self._ref.handle.is_folder
        facts += [f"{survey.total:,} rows"] if survey.total is not None else []
        facts += [f"pandas' row numbers, {name}, are left out" for name in sorted(survey.left_out)]
        return TableSpec(
            columns=columns_of(survey.schema),
            version=self._ref.version or "",
            comment=survey.comment,
            location=self._location,
            file_format=self._format,
            partitions=self._parts.specs(survey.schema.names),
            detected="; ".join([self._format, *facts]),
        )

    def _snapshot(self, survey: FooterSurvey, rows: int) -> Snapshot:
        unreadable: dict[str, str] = {}
        rows = min(rows, _CELLS_A_BATCH // len(survey.schema))
        read = partial(self._batches, survey, rows, unreadable)

        def added_since(bookmark: str) -> Scan | None:
            added = self._parts.added_since(bookmark, None)
            return None if added is None else partial(read, added)

        return Snapshot(
            table=self._spec(survey),
            facts=lambda: replace(self._parts.facts(survey.total), columns=survey.column_facts()),
            batches=partial(read, self._parts.files, EVERYTHING),
            unreadable=unreadable,
            changed_at=lambda: self._parts.changed_at(lambda file: file.key in survey.rows),
            scan=partial(read, self._parts.files),
            bookmark=partial(self._parts.bookmark, None),
            added_since=added_since,
        )

    def _batches(
        self, survey: FooterSurvey, rows: int, unreadable: dict[str, str], parts: Sequence[File], needs: Needs
    ) -> Generator[pa.RecordBatch, None, None]:
        schema, is_needed = survey.schema, in_any_case(needs.columns)
        files = self._matching(survey, [file for file in parts if file.key in survey.rows], needs.rows)
        with closing(read_ahead(self._store, files)) as opened:
            for (file, skipped), stored in zip(files.items(), opened, strict=True):
                found = sum(skipped.values())
                decoded = batches(stored, self._format, file.size, rows, lambda it: is_needed(it.name), skipped)
                with decoding(stored.location), closing(decoded):
                    for batch in decoded:
                        found += len(batch)
                        whole = self._parts.with_values(batch, file, schema)
                        whole = salvaged(whole, schema, stored.location, unreadable)
                        yield self._as_gregorian(whole) if file.key in survey.julian else whole
                if (expected := survey.rows[file.key]) not in (None, found):
                    raise ContentError(
                        f"{stored.location} has {found} rows, and its footer says {expected}; write it again"
                    )

    def _matching(self, survey: FooterSurvey, files: list[File], condition: Condition) -> dict[File, _Skipped]:
        """The parts that may hold a row which meets the condition: by their folders, and then by their footers."""
        in_folders = [name for name in self._parts.names if name.lower() not in survey.stored_partitions]
        is_partition = in_any_case(in_folders)
        in_footers = {place[0] for place in condition.places if len(place) == 1 and not is_partition(place[0])}

        def skipped_in(file: File) -> _Skipped | None:
            """None if that is all of it."""
            values = self._parts.values(file, in_folders, survey.schema)
            known: Known = {(name,): extents.of_constant(value) for name, value in values.items()}
            groups = [pruning.RowGroup(0, {})]
            if in_footers and self._format in pruning.FORMATS and may_match_in(condition, known):
                groups = pruning.extents_in(self._store, file, self._format, survey.schema, in_footers)
            skipped = {at: it.rows for at, it in enumerate(groups) if not may_match_in(condition, it.known | known)}
            return skipped if len(skipped) < len(groups) else None

        if not condition.places:
            return {file: {} for file in files if may_match_in(condition, {})}
        found = zip(files, all_of(files, skipped_in, f"Choosing the parts of {self._location}"), strict=True)
        return {file: skipped for file, skipped in found if skipped is not None}

    def _as_gregorian(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        named = zip(batch.schema.names, batch.columns, strict=True)
        return pa.record_batch(
            [it if name in self._parts.names else as_gregorian(it) for name, it in named], batch.schema
        )
