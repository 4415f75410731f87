"""What all the footers of a table say together."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from airflow_provider_omgov.common.errors import ContentError
from airflow_provider_omgov.common.threads import Progress, each
from airflow_provider_omgov.sources.decoding.errors import RefusedError, decoding
from airflow_provider_omgov.sources.files.columnar.footers import MOST_FIELDS, Footer, check_size, footer_of
from airflow_provider_omgov.sources.files.columnar.statistics import ColumnTally
from airflow_provider_omgov.sources.files.partitions import Parts
from airflow_provider_omgov.sources.merging import merged
from airflow_provider_omgov.sources.stores import File, Store
from airflow_provider_omgov.sources.tables import ColumnFacts

_AT_ONCE = 128  # footers wait in memory until it is their turn


class FooterSurvey:
    """Reads every footer once, side by side, and keeps only a row count for each part."""

    def __init__(self, store: Store, parts: Parts, format_: str, location: str, *, tally: bool = False) -> None:
        """With `tally`, it also adds up the columns' statistics."""
        self._store, self._format, self._location, self._is_tallied = store, format_, location, tally
        self.rows: dict[str, int | None] = {}
        """By the key of each part that has rows, how many, if its format records that."""
        self.julian: set[str] = set()
        """The keys of the parts whose early dates are by the Julian calendar."""
        self.comment: str | None = None
        self.left_out: set[str] = set()
        self._tallies: dict[str, ColumnTally | None] = {}
        self._blank_types: dict[str, pa.DataType] = {}
        self._partitions = {name.lower() for name in parts.names}
        self.stored_partitions: set[str] = set()
        """In lower case, the partition columns that some part holds itself. Its cells win over its folder's name."""
        self._seen: set[str] = set()
        with decoding(location):
            try:
                found = merged(self._schemas(parts.files))
            except ContentError as error:
                is_named = str(error).startswith(store.uri(""))
                raise (error if is_named else ContentError(f"{location}: {error}")) from None
            self.schema = parts.with_columns(pa.schema(map(self._typed, found)))
            check_size(self.schema)
            if not self.schema:
                raise RefusedError("has no columns; fill it, or exclude it")

    @property
    def total(self) -> int | None:
        return None if None in self.rows.values() else sum(filter(None, self.rows.values()))

    def column_facts(self) -> dict[str, ColumnFacts]:
        tallies = ((it, self._tallies.get(it.name.lower())) for it in self.schema)
        return {
            field.name: ColumnFacts((self.total or 0) - tally.values, tally.bounds)
            for field, tally in tallies
            if tally and field.name.lower() not in self._partitions
        }

    def _schemas(self, files: Sequence[File]) -> Iterator[tuple[str, pa.Schema]]:
        for file, footer in self._footers(files):
            self.comment = footer.comment or self.comment
            self.left_out |= footer.left_out
            self.stored_partitions |= self._partitions.intersection(map(str.lower, footer.schema.names))
            if footer.is_julian:
                self.julian.add(file.key)
            if footer.has_rows:
                self.rows[file.key] = footer.rows
                self._check_belongs(file, footer.schema)
                if self._is_tallied:
                    self._add(footer.schema.names, footer.tallies)
            yield file.key, self._untyped_where_blank(footer)

    def _footers(self, files: Sequence[File]) -> Iterator[tuple[File, Footer]]:
        progress = Progress(f"Reading the footers of {self._location}", len(files))
        for start in range(0, len(files), _AT_ONCE):
            for file, found in each(files[start : start + _AT_ONCE], self._read, progress):
                if isinstance(found, Exception):
                    raise found
                yield file, found

    def _read(self, file: File) -> Footer:
        return footer_of(self._store, file, self._format, tally=self._is_tallied)

    def _check_belongs(self, file: File, schema: pa.Schema) -> None:
        names = {name.lower() for name in schema.names} - self._partitions
        if self._seen and names.isdisjoint(self._seen):
            raise RefusedError(
                f"is not one table, as {file.key} shares no column with the parts before it, such as "
                f"{next(iter(self.rows))}; move or exclude one of them"
            )
        self._seen |= names
        if len(self._seen) > MOST_FIELDS:
            raise RefusedError(f"has more columns than the limit of {MOST_FIELDS:,}; split the table")

    def _add(self, names: Sequence[str], tallies: Mapping[str, ColumnTally]) -> None:
        is_ambiguous = len({name.lower() for name in names}) < len(names)
        for name in names:
            before, tally = self._tallies.get(name.lower(), ColumnTally(0)), tallies.get(name)
            self._tallies[name.lower()] = before + tally if before and tally and not is_ambiguous else None

    def _untyped_where_blank(self, footer: Footer) -> pa.Schema:
        """A column with no values has no say in its type: writers guess one."""
        if footer.has_rows and not footer.blank:
            return footer.schema
        blank = {it.name: it.type for it in footer.schema if it.name in footer.blank or not footer.has_rows}
        self._blank_types |= {name: kind for name, kind in blank.items() if not pa.types.is_null(kind)}
        return pa.schema(
            it.with_nullable(True).with_type(pa.null()) if it.name in blank else it for it in footer.schema
        )

    def _typed(self, field: pa.Field) -> pa.Field:
        return field.with_type(self._blank_types.get(field.name, field.type)) if pa.types.is_null(field.type) else field
