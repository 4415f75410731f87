"""Finds tables by FQN: each by its name, until listing its schema is cheaper."""

from collections.abc import Iterable

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import shared_cache
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.assets import Assets
from airflow_provider_omgov.openmetadata.drafts import is_made_up
from airflow_provider_omgov.openmetadata.stored import StoredAsset

_FEW = 5
"""For so few tables, their schema's size is not worth two requests."""
_LISTED_PER_WANTED = 8
"""A read by name costs the server as much as four listed tables, and a task that wants many usually wants more."""


class TableFinder:
    """Finds the tables that one plan needs. It keeps its listings, so a later plan needs a new one."""

    def __init__(self, assets: Assets, *, deleted_too: bool = False) -> None:
        self._assets, self._deleted_too = assets, deleted_too
        self._wanted: dict[str, set[str]] = {}
        """By schema."""
        self._unlistable: set[str] = set()
        self._size, self._listing = shared_cache(self._read_size), shared_cache(self._read_listing)
        self._schema = shared_cache(lambda fqn: assets.find_stored("databaseSchema", fqn, deleted_too=deleted_too))

    def expect(self, fqns: Iterable[str]) -> None:
        """Note the tables that will be asked for, so that not even the first are read by name in vain."""
        for fqn in fqns:
            self._wanted.setdefault(names.parent(fqn), set()).add(fqn)

    def find(self, fqn: str) -> StoredAsset | None:
        self.expect([fqn])
        wanted = len(self._wanted[schema := names.parent(fqn)])
        if schema and wanted > _FEW and schema not in self._unlistable:
            try:
                if self._size(schema) <= wanted * _LISTED_PER_WANTED:
                    return self._listing(schema).get(names.as_listed(fqn))
            except OmgovError:  # one damaged table fails a whole listing, and must not cost the others
                self._unlistable.add(schema)
        return self._assets.find_stored("table", fqn, deleted_too=self._deleted_too)

    def _read_size(self, fqn: str) -> int:
        schema = self._schema(fqn)
        return self._assets.count_tables(schema) if schema and not is_made_up(schema.id) else 0

    def _read_listing(self, fqn: str) -> dict[str, StoredAsset]:
        schema = self._schema(fqn)
        tables = self._assets.inside(schema, "table", deleted_too=self._deleted_too) if schema else ()
        return {table.fqn: table for table in tables}
