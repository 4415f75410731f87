"""Edges from a SQL script.

This uses sqlglot, as the SDK's parser does. That parser itself silently loses or crosses the links of MERGE, struct
fields, UNNEST and `*`, and a missing link stops a sensitive tag.
"""

import logging
import re
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from airflow_provider_omgov.jobs.lineage import statements, tracing
from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.model.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.model.selector import Place
from airflow_provider_omgov.model.suggestions import did_you_mean
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset

MAX_CHARACTERS = 2_000_000
_DIALECTS = {"ansi": "", "sparksql": "spark", "mariadb": "mysql", "postgresql": "postgres", "mssql": "tsql"}
_SEARCH_PATH = re.compile(r"""set\s+(?:local\s+|session\s+)?search_path\s*(?:=|to)\s*['"]?([^'",\s]+)""", re.IGNORECASE)

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # its warnings quote statements, literals and all


@dataclass(frozen=True, kw_only=True)
class Script:
    text: str
    service: str
    database: str
    schema: str | None
    dialect: str


@dataclass(eq=False)
class _Relation:
    """A table that a statement names: a stored one, or a temporary one with the stored ones that fed it."""

    columns: list[str]
    asset: Asset | None = None
    sources: dict[str, Asset] = field(default_factory=dict)
    feeds: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    """For each column, the ids and columns that it comes from."""
    sql: list[str] = field(default_factory=list)

    @classmethod
    def stored(cls, asset: Asset) -> "_Relation":
        columns = [names.unescape(column.name).lower() for column in asset.columns]
        return cls(columns, asset, {asset.id: asset})

    def origins_of(self, column: str) -> set[tuple[str, str]]:
        return {(self.asset.id, column)} if self.asset else self.feeds.get(column, set())


def gather(script: Script, resolver: Resolver, flows: Flows) -> None:
    try:
        reader = _Reader(script, resolver, flows)
    except ConfigurationError as error:
        flows.fail("sql", error)
        return
    for number, statement in enumerate(reader.statements, start=1):
        try:
            reader.read(statement, reader.statements[number:])
        except (SqlglotError, ValueError, LookupError, RecursionError):
            flows.fail(f"statement {number}", ConfigurationError("its columns could not be worked out"))
        except OmgovError as error:
            flows.fail(f"statement {number}", error)


class _Reader:
    def __init__(self, script: Script, resolver: Resolver, flows: Flows) -> None:
        self._script, self._resolver, self._flows = script, resolver, flows
        self._dialect = _DIALECTS.get(script.dialect.lower(), script.dialect.lower())
        self._defaults = script.database, script.schema
        self._temporary: dict[Place, _Relation] = {}
        self.statements = self._parse()

    def read(self, statement: exp.Expression, later: list[exp.Expression]) -> None:
        renaming = statements.renamed(statement)
        if isinstance(statement, exp.Use) and isinstance(used := statement.this, exp.Table):
            is_database = str(statement.args.get("kind")).upper() in ("DATABASE", "CATALOG")
            self._defaults = (used.name, None) if is_database else (used.db or self._defaults[0], used.name)
        elif isinstance(statement, exp.Set | exp.Command) and (path := _SEARCH_PATH.match(statement.sql())):
            self._defaults = self._defaults[0], path[1]
        elif isinstance(statement, exp.Drop) and isinstance(statement.this, exp.Table):
            self._temporary.pop(self._key(statement.this), None)
        elif renaming and self._key(renaming[0]) in self._temporary:
            old, new = renaming
            self.read(exp.Create(kind="TABLE", this=new.copy(), expression=exp.select("*").from_(old.copy())), later)
            self._temporary.pop(self._key(old), None)
        else:
            writes = [
                (it, list(map(self._relation, tracing.tables_read(it.query)))) for it in statements.writes(statement)
            ]
            self._note_if_temporary(statement, later)
            for write, sources in writes:
                if sources:
                    self._write(write, sources, statements.shown(statement, self._dialect))

    def _parse(self) -> list[exp.Expression]:
        known = [dialect.value for dialect in sqlglot.Dialects]
        if self._dialect not in known:
            raise ConfigurationError(
                f'dialect="{self._script.dialect}" is not known{did_you_mean(self._dialect, known)}'
            )
        if len(self._script.text) > MAX_CHARACTERS:
            raise ConfigurationError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
        try:
            parsed = sqlglot.parse(self._script.text.lstrip("\ufeff"), read=self._dialect)
            return [normalize_identifiers(it, dialect=self._dialect) for it in parsed if it]
        except SqlglotError as error:  # its own message quotes the text around the error
            line = f" at line {error.errors[0]['line']}" if isinstance(error, ParseError) and error.errors else ""
            raise ConfigurationError(
                f"it cannot be read as {self._script.dialect} SQL{line}; check dialect, or leave that statement out"
            ) from None

    def _write(self, write: statements.Write, sources: list[_Relation], shown: str) -> None:
        target = self._relation(write.target)
        traced = tracing.trace(write.query, [source.columns for source in sources], self._dialect)
        fixed = statements.fixed_partitions(write.target)
        in_order = [it.lower() for it in write.columns or ()] or [it for it in target.columns if it not in fixed]
        columns = in_order if write.columns is not None and in_order else [name for name, _ in traced]
        feeds: dict[str, set[tuple[str, str]]] = {}
        for to, (_, origins) in zip(columns, traced, strict=False):
            feeds[to] = {found for index, column in origins for found in sources[index].origins_of(column)}

        assets = {asset_id: asset for source in sources for asset_id, asset in source.sources.items()}
        sql = list(dict.fromkeys([*(text for source in sources for text in source.sql), shown]))
        if target.asset is None:
            target.columns = target.columns or columns
            target.sources |= assets
            target.sql += sql
            for column, found in feeds.items():
                target.feeds.setdefault(column, set()).update(found)
            return
        for asset_id, asset in assets.items():
            links = {(column, to) for to, found in feeds.items() for owner, column in found if owner == asset_id}
            self._flows.derive(asset, target.asset, links, "QueryLineage", sql)

    def _note_if_temporary(self, statement: exp.Expression, later: list[exp.Expression]) -> None:
        """A table that is declared temporary, or that the script makes and is gone by its end."""
        if (table := statements.made(statement)) is None:
            return
        ended = (it.this if isinstance(it, exp.Drop) else (statements.renamed(it) or [None])[0] for it in later)
        is_declared = statements.is_temporary(statement, table)
        if is_declared or any(isinstance(it, exp.Table) and self._key(it) == self._key(table) for it in ended):
            like = statement.find(exp.LikeProperty)
            columns = (
                self._relation(like.this).columns if like else [it.lower() for it in statements.listed_columns(table)]
            )
            self._temporary[(table.name.lower(),) if is_declared and not table.db else self._key(table)] = _Relation(
                columns
            )

    def _relation(self, table: exp.Table) -> _Relation:
        if temporary := self._temporary.get(self._key(table)):
            return temporary
        place = self._place(table)
        if not all(place):
            raise ConfigurationError(f'it names the table "{table.name}" without a schema; set schema')
        return _Relation.stored(self._resolver.table(place))

    def _place(self, table: exp.Table) -> Place:
        return self._script.service, table.catalog or self._defaults[0], table.db or self._defaults[1] or "", table.name

    def _key(self, table: exp.Table) -> Place:
        """A temporary table is in no schema, and hides a stored one only from a name that has none."""
        bare = (table.name.lower(),)
        return bare if not table.db and bare in self._temporary else tuple(name.lower() for name in self._place(table))
