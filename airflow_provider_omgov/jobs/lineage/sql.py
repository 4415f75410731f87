"""Edges from SQL. The SDK's parser finds the column links, in statements that sqlglot has made unambiguous first.

Left alone, that parser does not expand `*`, links an unqualified column to every joined table, and matches an INSERT's
columns by name instead of by position.
"""

import logging
import re
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.qualify import qualify

from airflow_provider_omgov.jobs.lineage import syntax
from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.model.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.model.selector import Place
from airflow_provider_omgov.model.suggestions import did_you_mean
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.sql_parser import column_links

MAX_CHARACTERS = 2_000_000
_DIALECTS = {"ansi": "", "sparksql": "spark", "mariadb": "mysql", "postgresql": "postgres", "mssql": "tsql"}
_MOVES_DATA = re.compile(r"\b(select|insert|merge)\b", re.IGNORECASE)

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
    statements: list[str] = field(default_factory=list)

    @classmethod
    def stored(cls, asset: Asset) -> "_Relation":
        columns = [names.unescape(column.name).lower() for column in asset.columns]
        return cls(columns, asset, {asset.id: asset}, {column: {(asset.id, column)} for column in columns})


def gather(script: Script, resolver: Resolver, flows: Flows) -> None:
    try:
        reader = _Reader(script, resolver, flows)
    except ConfigurationError as error:
        flows.fail("sql", error)
        return
    for number, statement in enumerate(reader.statements, start=1):
        try:
            reader.read(statement, reader.statements[number:])
        except SqlglotError:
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
        if isinstance(statement, exp.Use) and isinstance(used := statement.this, exp.Table):
            is_database = str(statement.args.get("kind")).upper() in ("DATABASE", "CATALOG")
            self._defaults = (used.name, None) if is_database else (used.db or self._defaults[0], used.name)
        elif isinstance(statement, exp.Drop) and isinstance(statement.this, exp.Table):
            self._temporary.pop(self._key(statement.this), None)
        elif isinstance(statement, exp.Command) and _MOVES_DATA.search(statement.sql()):
            raise ConfigurationError(f"it is not understood as {self._script.dialect} SQL; check dialect")
        elif (old := syntax.renamed_table(statement)) and self._key(old) in self._temporary:
            new = statement.args["actions"][0].this
            self._write(exp.Create(kind="TABLE", this=new.copy(), expression=exp.select("*").from_(old.copy())), later)
            self._temporary.pop(self._key(old), None)
        else:
            self._write(statement.copy(), later)

    def _parse(self) -> list[exp.Expression]:
        known = [dialect.value for dialect in sqlglot.Dialects]
        if self._dialect not in known:
            raise ConfigurationError(
                f'dialect="{self._script.dialect}" is not known{did_you_mean(self._dialect, known)}'
            )
        if len(self._script.text) > MAX_CHARACTERS:
            raise ConfigurationError(f"it is longer than the limit of {MAX_CHARACTERS:,} characters")
        try:
            return [it for it in sqlglot.parse(self._script.text.lstrip("\ufeff"), read=self._dialect) if it]
        except SqlglotError as error:  # its own message quotes the text around the error
            line = f" at line {error.errors[0]['line']}" if isinstance(error, ParseError) and error.errors else ""
            raise ConfigurationError(f"it is not valid {self._script.dialect} SQL{line}; check dialect") from None

    def _write(self, statement: exp.Expression, later: list[exp.Expression]) -> None:
        if (node := syntax.target_of(statement)) is None:
            return
        shown = statement.transform(syntax.without_literals).sql(self._dialect, pretty=True, comments=False)
        tables = syntax.tables_read(statement, node)
        stand_ins = {f"t{index}": self._relation(table) for index, table in enumerate(tables)}
        if self._makes_temporary(statement, node, later):
            self._temporary[self._key(node)] = _Relation([it.name.lower() for it in syntax.listed_columns(node)])
        if not tables:
            return
        target = self._relation(node)
        for table, name in zip(tables, stand_ins, strict=True):
            syntax.rename(table, name, statement, keep_as_alias=True)
        syntax.rename(node, "target", statement, keep_as_alias=isinstance(statement, exp.Merge | exp.Update))

        known = {"*", *(column for relation in stand_ins.values() for column in relation.columns)}
        feeds: dict[str, set[tuple[str, str]]] = {}
        for name, column, to in self._links(statement, node, target, stand_ins):
            source = stand_ins.get(name, _Relation([]))
            # A column that no table has is passed on, to be reported as unknown.
            unknown = {(source.asset.id, column)} if source.asset and column not in known else set()
            feeds.setdefault(to, set()).update(source.feeds.get(column, unknown))
        self._record(target, list(stand_ins.values()), feeds, shown)

    def _links(
        self, statement: exp.Expression, node: exp.Table, target: _Relation, stand_ins: dict[str, _Relation]
    ) -> list[tuple[str, str, str]]:
        """Stand-in, source column and target column."""
        for identifier in statement.find_all(exp.Identifier):
            identifier.set("this", identifier.name.lower())
        relations = {**stand_ins, "target": target}.items()
        schema: dict[str, object] = {name: dict.fromkeys(it.columns, "text") for name, it in relations if it.columns}
        spell_out = partial(qualify, schema=schema, validate_qualify_columns=False, infer_schema=False)
        if (query := syntax.query_of(statement)) is None:
            return column_links(spell_out(statement).sql(self._dialect), self._dialect)

        query = cast(exp.Query, spell_out(query))
        targets = syntax.target_columns(statement, node, target.columns) or query.named_selects
        if target.asset is None and not target.columns:
            target.columns = targets
        by_position = {f"c{index}": name for index, name in enumerate(targets)}
        plain = exp.Create(kind="VIEW", this=exp.to_table("target"), expression=syntax.numbered(query))
        links = column_links(plain.sql(self._dialect), self._dialect)
        return [(table, column, by_position[to]) for table, column, to in links if to in by_position]

    def _record(
        self, target: _Relation, sources: list[_Relation], feeds: dict[str, set[tuple[str, str]]], shown: str
    ) -> None:
        assets = {asset_id: asset for source in sources for asset_id, asset in source.sources.items()}
        statements = list(dict.fromkeys([*(text for source in sources for text in source.statements), shown]))
        if target.asset is None:
            target.sources |= assets
            target.statements += statements
            for column, found in feeds.items():
                target.feeds.setdefault(column, set()).update(found)
            return
        for asset_id, asset in assets.items():
            columns = {(column, to) for to, found in feeds.items() for owner, column in found if owner == asset_id}
            self._flows.derive(asset, target.asset, columns, "QueryLineage", ";\n\n".join(statements))

    def _makes_temporary(self, statement: exp.Expression, node: exp.Table, later: list[exp.Expression]) -> bool:
        """Declared so, or gone by the end of the script."""
        if not isinstance(statement, exp.Create | exp.Select):
            return False
        into = statement.args.get("into")
        declared = (
            statement.find(exp.TemporaryProperty)
            or (into and into.args.get("temporary"))
            or node.this.args.get("temporary")
        )
        ended = (it.this if isinstance(it, exp.Drop) else syntax.renamed_table(it) for it in later)
        return bool(declared) or any(isinstance(it, exp.Table) and self._key(it) == self._key(node) for it in ended)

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
        return tuple(name.lower() for name in self._place(table))
