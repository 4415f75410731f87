"""What a database remembers between the statements of a script: the current schema, temporary tables and variables.

A staging table is one that the script makes and later drops or renames, or that OpenMetadata lacks. It only passes rows
on, so it is followed like a temporary one, and gets no edges.
"""

from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.jobs.lineage.resolver import Resolver, UnknownAssetError
from airflow_provider_omgov.jobs.lineage.sql.commands import Use
from airflow_provider_omgov.jobs.lineage.sql.dialects import TEMPORARY_IN_SCHEMA, TSQL
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError, not_understood
from airflow_provider_omgov.jobs.lineage.sql.relations import SqlTable, TableColumn, Work
from airflow_provider_omgov.jobs.lineage.sql.scope import NamedQuery
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Column
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.selector import Place

_BUILT_IN_CATALOGS = ("default_catalog", "spark_catalog")
"""Catalogs that OpenMetadata calls `default`, unless its connector was told otherwise."""
_TEMPORARY_SCHEMAS = ("pg_temp", "temp", "session", "_session")


class SqlSession:
    def __init__(self, resolver: Resolver, service: str, database: str, schema: str | None, dialect: str) -> None:
        self.dialect, self.work = dialect, Work()
        self.number = 0
        """The place in the script of the statement that is being read."""
        self.last_removals: dict[Place, int] = {}
        """For each table, the number of the last statement that drops or renames it."""
        self.unknown_tables: list[tuple[int, SqlTable, OmgovError]] = []
        """The staging tables that outlive the script, each with its statement and why it was not found."""
        self.declared_variables: set[str] = set()
        """The variables of DECLARE, which BigQuery and Spark write like columns."""
        self.loaded_variables: set[str] = set()
        """The variables that may hold a table's values."""
        self.known_names: set[str] = set()
        """The names of the stored tables that were found, and of their columns."""
        self._resolver, self._service = resolver, service
        self._at_start = self._current = self._after_commit = database, schema
        self._temporary: dict[Place, SqlTable | NamedQuery | None] = {}
        """The temporary tables and views. None stands for one whose statement failed."""
        self._last_made: dict[Place, SqlTable | NamedQuery | None] = {}
        """The same, with those that were dropped."""
        self._stored: dict[Place, SqlTable] = {}
        self._by_id: dict[str, SqlTable] = {}

    def use(self, command: Use) -> None:
        if command.may_be_database and command.schema and self._resolver.has_database(self._service, command.schema):
            self._current = command.schema, None
        elif command.database or command.schema:
            self._current = command.database or self._current[0], command.schema
        else:
            self._current = self._at_start
        if not command.until_commit:
            self._after_commit = self._current

    def end_transaction(self) -> None:
        """Undo any `SET LOCAL`."""
        self._current = self._after_commit

    def forget_schema(self) -> None:
        """Forget the current database and schema. After a USE that could not be read, only a full name is safe."""
        self._current = self._after_commit = "", None

    def place(self, node: exp.Table) -> Place:
        """Return a table's database, schema and name. What neither the name nor the session says is empty."""
        if not all(isinstance(part, exp.Identifier) for part in node.parts) or len(node.parts) > 3:
            raise not_understood("a table that is named by a variable or a function, or in four parts", node)
        if node.catalog and not node.db and self.dialect in TSQL:
            return node.catalog, "dbo", node.name
        return node.catalog or self._current[0], node.db or self._current[1] or "", node.name

    def key(self, node: exp.Table) -> Place:
        """Return what tells the table from all others. A temporary one has no schema, and hides a stored one."""
        bare = _bare_key(node)
        is_bare = not node.db or node.db.lower() in _TEMPORARY_SCHEMAS
        if node.db.lower() == "global_temp" or bare[0].startswith("#") or (is_bare and bare in self._temporary):
            return bare
        return self.full_key(node)

    def full_key(self, node: exp.Table) -> Place:
        return tuple(name.casefold() for name in self.place(node))

    def is_removed_later(self, node: exp.Table) -> bool:
        return self.last_removals.get(self.full_key(node), -1) > self.number

    def find(self, node: exp.Table) -> SqlTable | NamedQuery:
        if (key := self.key(node)) not in self._temporary:
            return self.stored(node)
        if (found := self._temporary[key]) is None:
            raise TraceError(f'the statement that makes "{node.name}" has failed', node)
        if isinstance(found, NamedQuery) and found.is_outdated:
            raise TraceError(f'the view "{node.name}" reads something that was replaced since; create it again', node)
        return found

    def temporary(self, node: exp.Table) -> SqlTable | NamedQuery | None:
        return self._temporary.get(self.key(node))

    def stored(self, node: exp.Table) -> SqlTable:
        """Return the table of that name in OpenMetadata, or fail."""
        database, schema, name = self.place(node)
        if "://" in name:  # it may hold a password
            raise not_understood("a file", node)
        if not (database and schema):
            raise TraceError(
                f'it names the table "{name}" without a schema; set schema, or name the table in full', node
            )
        if database.lower() in _BUILT_IN_CATALOGS and not self._resolver.has_database(self._service, database):
            database = "default"
        if (place := (self._service, database, schema, name)) not in self._stored:
            asset = self._resolver.table(place)
            table = self._stored[place] = self._by_id.setdefault(asset.id, _table_of(asset))
            self.known_names |= {it.casefold() for it in (*place, *(column.name for column in table.columns))}
        return self._stored[place]

    def why_unknown(self, node: exp.Table) -> OmgovError | None:
        """The reason why the name is no table in OpenMetadata, or None if it is one."""
        try:
            self.stored(node)
        except (UnknownAssetError, TraceError) as error:
            return error
        return None

    def make(
        self, node: exp.Table, made: SqlTable | NamedQuery | None, *, is_declared: bool, is_global: bool = False
    ) -> None:
        """Note a temporary or staging table. `is_declared` says that it was made with a word such as TEMPORARY."""
        key = self.key(node)
        if is_global:
            key = "global_temp", node.name.casefold()
        elif is_declared and not node.db and self.dialect not in TEMPORARY_IN_SCHEMA:
            key = _bare_key(node)
        if replaced := self._last_made.get(key):
            self._outdate_views_of(replaced)
        self._temporary[key] = self._last_made[key] = made

    def drop(self, nodes: Iterable[exp.Table]) -> None:
        for node in nodes:
            self._temporary.pop(self.key(node), None)

    def _outdate_views_of(self, replaced: SqlTable | NamedQuery) -> None:
        """Mark the views that read a replaced table. They were traced when made, but would now read the new one."""
        self.work.spend(len(self._temporary))
        for key, view in self._temporary.items():
            if isinstance(view, NamedQuery) and view.uses(replaced):
                self._temporary[key] = replace(view, is_outdated=True)


def _bare_key(node: exp.Table) -> Place:
    if node.db.lower() == "global_temp":
        return "global_temp", node.name.casefold()
    marks = node.this.args if isinstance(node.this, exp.Identifier) else {}
    return ("#" * bool(marks.get("temporary") or marks.get("global_")) + node.name.casefold(),)


def _table_of(asset: StoredAsset) -> SqlTable:
    table = SqlTable(asset.fqn, asset)
    table.columns = [TableColumn(table, names.unescape(it.name), _field_names(it)) for it in asset.load().columns]
    return table


def _field_names(column: Column) -> tuple[str, ...]:
    if column.data_type == "MAP":
        return "key", "value"
    return tuple(names.unescape(child.name) for child in column.children or ())
