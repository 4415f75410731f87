"""A Delta Lake table, as it was when its folder was listed."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.sources.arrow_types import plain
from airflow_provider_omgov.sources.cells import sample_of
from airflow_provider_omgov.sources.decoding import files
from airflow_provider_omgov.sources.decoding.errors import decoding
from airflow_provider_omgov.sources.delta.actions import DataFile
from airflow_provider_omgov.sources.delta.folder import TableFolder
from airflow_provider_omgov.sources.delta.history import MOST_COMMITS, History
from airflow_provider_omgov.sources.delta.log import Log
from airflow_provider_omgov.sources.delta.projection import DeltaProjection
from airflow_provider_omgov.sources.delta.pruning import matching
from airflow_provider_omgov.sources.delta.schema import DeltaDefinition
from airflow_provider_omgov.sources.delta.vectors import deleted_positions, without
from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.sources.pruning import EVERYTHING, Needs, bookmark_of, count_marked
from airflow_provider_omgov.sources.stores import Store
from airflow_provider_omgov.sources.stores.ranged import RangedFile
from airflow_provider_omgov.sources.tables import Facts, PartitionSpec, Sample, Scan, Snapshot, TableRef, TableSpec

_FEW_COMMITS = 16
_CELLS_A_BATCH = 1 << 21  # a file from before columns were added grows to the table's width


class DeltaLakeTable:
    """Its columns come from the log alone. Data files are opened only for rows."""

    def __init__(self, ref: TableRef, store: Store, options: Options) -> None:
        self._version, self._folder = ref.version or "", TableFolder(store, ref.handle)
        self._location = self._folder.location
        self._log_name = f"the log of {self._location}"
        self._log = Log(self._folder)
        with decoding(self._log_name):
            self._definition = DeltaDefinition(self._log.definition, self._location)
        self.name = self._definition.name

    def spec(self) -> TableSpec:
        names = [field.arrow.name for field in self._definition.partition_fields]
        return TableSpec(
            columns=self._definition.columns(),
            version=self._version,
            records_renames=self._definition.mapping != "none",
            comment=self._definition.comment,
            location=self._location,
            file_format="parquet",
            partitions=tuple(
                PartitionSpec(column=name, interval_type="COLUMN-VALUE", interval=f"identity({name})") for name in names
            ),
            detected="; ".join(filter(None, [f"Delta Lake, version {self._log.version}", self._why_no_rows()])),
        )

    def sample(self, rows: int) -> Sample:
        return sample_of(self.snapshot(), rows)

    def snapshot(self) -> Snapshot:
        if why := self._why_no_rows():
            raise ContentError(f"{self._location}: {why}; exclude it from the tasks that read rows")
        unreadable: dict[str, str] = {}
        rows = min(files.BATCH_ROWS, _CELLS_A_BATCH // self._definition.width)
        scan = partial(self._batches, rows, unreadable, None)

        def added_since(bookmark: str) -> Scan | None:
            count = count_marked(bookmark, self._stamps, None)
            return None if count is None else partial(self._batches, rows, unreadable, self._oldest_first[count:])

        return Snapshot(
            table=self.spec(),
            facts=self._facts,
            batches=partial(scan, EVERYTHING),
            unreadable=unreadable,
            changed_at=self._changed_at,
            scan=scan,
            bookmark=lambda: bookmark_of(self._stamps, None),
            added_since=added_since,
        )

    def _why_no_rows(self) -> str:
        features = ", ".join(self._definition.unsupported)
        return features and f"its rows cannot be read, as it uses a Delta feature that is not supported: {features}"

    @cached_property
    def _files(self) -> list[DataFile]:
        return self._log.live_files(self._log.version)

    @cached_property
    def _oldest_first(self) -> list[DataFile]:
        return sorted(self._files, key=lambda file: (self._folder.find(file.path).modified, file.path))

    @property
    def _stamps(self) -> list[tuple[object, ...]]:
        return [(file.path, self._folder.find(file.path).stamp, file.vector) for file in self._oldest_first]

    def _facts(self) -> Facts:
        counts = [file.rows for file in self._files]
        with decoding(self._log_name):
            return Facts(
                size=sum(file.size for file in self._files),
                files=len(self._files),
                partitions=len({frozenset(file.partition.items()) for file in self._files if file.partition}),
                commits=History(self._log, MOST_COMMITS).commits,
                rows=None if None in counts else sum(filter(None, counts)),
            )

    def _changed_at(self) -> int | None:
        with decoding(self._log_name):
            return History(self._log, _FEW_COMMITS).newest_write() or History(self._log, MOST_COMMITS).newest_write()

    def _batches(
        self, rows: int, unreadable: dict[str, str], only: Sequence[DataFile] | None, needs: Needs
    ) -> Iterator[pa.RecordBatch]:
        """Yield at least one batch, so that a table with no rows has its types too."""
        schema = pa.schema((field.arrow.name, plain(field.arrow.type)) for field in self._definition.fields)
        yield pa.RecordBatch.from_pylist([], schema)
        chosen = matching(self._files if only is None else only, needs.rows, self._definition, self._log)
        listed = (self._folder.find(file.path) for file in chosen)
        with closing(files.read_ahead(self._folder.store, listed)) as fetched:
            for file, stored in zip(chosen, fetched, strict=True):
                yield from self._batches_of(file, stored, rows, unreadable, needs)

    def _batches_of(
        self, file: DataFile, stored: RangedFile, rows: int, unreadable: dict[str, str], needs: Needs
    ) -> Iterator[pa.RecordBatch]:
        name, size = stored.location, self._folder.find(file.path).size
        projection, done = DeltaProjection(self._definition, file, name), 0
        deleted = file.vector and deleted_positions(self._folder, file.vector, name)
        keeps = None if needs.columns is None else projection.keeping(needs.columns)
        with stored, decoding(name), closing(files.batches(stored, "parquet", size, rows, keeps)) as batches:
            for batch in batches:
                projected = projection.batch(batch, unreadable)
                yield without(projected, done, deleted) if deleted else projected
                done += len(batch)
        if file.stored_rows not in (None, done) or (deleted and deleted.max() >= done):
            raise ContentError(f"{name} has {done} rows, which is not what the log says; restore the file")
