"""Narrows a source by the filters of OpenMetadata's forms, which are regular expressions on names."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.tables import Listing, Reader, Sample, Snapshot, TableRef, TableSpec
from airflow_provider_omgov.spec.source import IcebergSource, Source

PATTERNS = ("databaseFilterPattern", "schemaFilterPattern", "tableFilterPattern")


class NameFilter:
    """One filter pattern. As in the SDK, an expression matches the start of a name, in any case."""

    def __init__(self, setting: str, pattern: Any) -> None:
        self.setting, self.level = setting, PATTERNS.index(setting)
        try:
            self._includes, self._excludes = (
                [re.compile(it, re.IGNORECASE) for it in given or ()] for given in (pattern.includes, pattern.excludes)
            )
        except re.error as error:
            raise ConfigurationError(
                f'{setting} has "{error.pattern!s}", which is no regular expression ({error.msg}); '
                "correct it, writing .* for any text."
            ) from None

    def excludes(self, name: str) -> bool:
        return any(it.match(name) for it in self._excludes)

    def keeps(self, name: str) -> bool:
        return (not self._includes or any(it.match(name) for it in self._includes)) and not self.excludes(name)


class FilteredReader:
    """A reader that hides what the service's and the agent's settings leave out, as `exclude` would."""

    def __init__(self, reader: Reader, connection: Any, settings: Any) -> None:
        self._reader, self._settings = reader, settings
        given = ((name, getattr(form, name, None)) for form in (connection, settings) for name in PATTERNS)
        self._filters = [NameFilter(name, pattern) for name, pattern in given if pattern]
        self.source = _narrowed(reader.source, self._keeps)
        self.left_out: dict[str, str] = {}
        """By key, the setting that leaves out a listed table."""
        self._listed: set[str] = set()
        self._bucket: str | None = None

    @property
    def origin(self) -> str:
        return self._reader.origin

    def list_tables(self) -> Listing:
        listing = self._reader.list_tables()
        self._listed = {it.key for it in listing.tables}
        self._bucket = next((it.schema for it in listing.tables), None)
        self.left_out = {it.key: why for it in listing.tables if (why := next(self._objections(it), None))}
        return replace(
            listing,
            tables=[it for it in listing.tables if it.key not in self.left_out],
            failures={key: why for key, why in listing.failures.items() if not self._is_excluded(key)},
            skipped={key: why for key, why in listing.skipped.items() if self._keeps(key)},
            covers=lambda key: listing.covers(key) and self._keeps(key),
        )

    def describe(self, table: TableRef) -> TableSpec:
        spec = self._reader.describe(table)
        return spec if spec.is_view or self._settings.includeDDL else replace(spec, definition=None)

    def sample(self, table: TableRef, rows: int) -> Sample:
        return self._reader.sample(table, rows)

    def snapshot(self, table: TableRef) -> Snapshot:
        return self._reader.snapshot(table)

    def _objections(self, table: TableRef) -> Iterator[str]:
        if not getattr(self._settings, kind := "includeViews" if self._is_iceberg_view(table) else "includeTables"):
            yield kind
        yield from self._unmet(table.schema, table.name)

    def _unmet(self, schema: str | None, name: str) -> Iterator[str]:
        """The filters that leave out these names. A schema that is not known meets none."""
        for it in self._filters:
            if (schema is None and it.level > 0) or not it.keeps(self._compared(it, schema or "", name)):
                yield it.setting

    def _keeps(self, key: str) -> bool:
        """Whether the settings keep a table. One that is not listed is judged by the names in its key."""
        if key in self._listed:
            return key not in self.left_out
        schema, _, name = key.rpartition(".") if self._is_iceberg else (self._bucket, "", key)
        return not any(self._unmet(schema, name))

    def _is_excluded(self, key: str) -> bool:
        """Whether a namespace or a file that could not be listed is excluded. `includes` may be about what is in it."""
        level, place = (1, (key, "")) if self._is_iceberg else (2, (self._bucket or "", key))
        return any(it.excludes(self._compared(it, *place)) for it in self._filters if it.level == level)

    def _compared(self, by: NameFilter, schema: str, name: str) -> str:
        path = (self.source.database, schema, name)[: by.level + 1]
        if self._settings.useFqnForFiltering:
            return names.join(self.source.service, *map(names.entity_name, path))
        return path[-1]

    @property
    def _is_iceberg(self) -> bool:
        return isinstance(self.source, IcebergSource)

    def _is_iceberg_view(self, table: TableRef) -> bool:
        return self._is_iceberg and table.handle.is_view


def _narrowed(source: Source, keeps: Callable[[str], bool]) -> Source:
    """A copy that selects fewer keys. Jobs ask it whether a stored table is theirs."""

    def selects(_: Source, key: str) -> bool:
        return source.selects(key) and keeps(key)

    return type(type(source).__name__, (type(source),), {"selects": selects})(**vars(source))
