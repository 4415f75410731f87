"""Statements that make, change, rename or swap a table."""

import re
from dataclasses import replace

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.clauses import PROPERTIES, check
from airflow_provider_omgov.jobs.lineage.sql.dialects import TRINO
from airflow_provider_omgov.jobs.lineage.sql.errors import keywords, not_understood
from airflow_provider_omgov.jobs.lineage.sql.queries import Tracer
from airflow_provider_omgov.jobs.lineage.sql.relations import Doubt, Relation, SqlColumn, SqlTable, TableColumn
from airflow_provider_omgov.jobs.lineage.sql.rewrites import CREATE
from airflow_provider_omgov.jobs.lineage.sql.scope import QueryScope
from airflow_provider_omgov.jobs.lineage.sql.session import SqlSession
from airflow_provider_omgov.jobs.lineage.sql.statements import PARENS, Statement, split
from airflow_provider_omgov.jobs.lineage.sql.writes import TableWrite, listed_columns


class DefinitionTracer(Tracer):
    """Traces one statement that makes or changes a table."""

    def create(self, create: exp.Create) -> list[TableWrite]:
        """Trace CREATE TABLE or CREATE VIEW, and return its writes."""
        if create.kind not in ("TABLE", "VIEW"):
            raise not_understood(f"CREATE {create.kind}", create)
        check(create)
        node = create.this.this if isinstance(create.this, exp.Schema) else create.this
        properties = {type(it): it for it in (create.args.get("properties") or exp.Properties()).expressions}
        for kind, it in properties.items():
            # Outside Trino, a table that is made over a folder holds the files that are there.
            reads_files = kind is exp.LocationProperty and not create.expression and self.dialect not in TRINO
            if kind not in PROPERTIES or it.find(exp.Query) or reads_files:
                raise not_understood(f"a CREATE with {keywords(it).removesuffix(' PROPERTY')}", it)
        is_declared = bool({exp.TemporaryProperty, exp.VolatileProperty} & properties.keys())
        may_exist = bool(create.args.get("exists"))
        if may_exist and self.session.temporary(node):
            return []
        is_view = create.kind == "VIEW" and exp.MaterializedProperty not in properties
        query = create.expression
        if isinstance(query, exp.Table):  # in ClickHouse, it copies no rows
            raise not_understood("AS with a table's name", query)
        if clone := create.args.get("clone"):
            check(clone)
            query = clone.this
        if query is None:
            if self._is_temporary(node, is_declared, may_exist):
                self._make(node, self._declared_columns(create), is_declared)
            return []

        rows = self.query(query, self.with_ctes(create, QueryScope()))
        if is_view or self.dialect != "mysql":
            rows = rows.renamed(listed_columns(create.this))
        elif listed_columns(create.this):  # MySQL matches these by name, and puts the others before them
            rows = replace(rows, doubt=Doubt.ORDER)
        if is_view and (is_declared or self.session.is_removed_later(node)):
            self.statements.add(self.session.number)
            is_global = exp.GlobalProperty in properties
            self.session.make(node, self.as_view(rows), is_declared=is_declared, is_global=is_global)
            return []
        writes = self.fill(node, rows, is_declared=is_declared, may_exist=may_exist)
        return [] if (data := properties.get(exp.WithDataProperty)) and data.args.get("no") else writes

    def select_into(self, query: exp.Expression) -> list[TableWrite]:
        """Trace a SELECT. Only `SELECT … INTO` writes; one that may write through a function is refused."""
        if not (into := query.find(exp.Into)):
            self._note_variables(query)
            _check_only_reads(query)
            return []
        check(into)
        if into.find(exp.Parameter):
            self._note_variables(into)
            return []
        into.pop()
        if into.args.get("temporary") and self.dialect == "tsql":  # sqlglot has moved the mark of `#name`
            into.this.this.set("temporary", True)
        return self.fill(into.this, self.query(query, QueryScope()), is_declared=bool(into.args.get("temporary")))

    def fill(
        self, node: exp.Table, rows: Relation, *, is_declared: bool = False, may_exist: bool = False
    ) -> list[TableWrite]:
        """Make a table from rows."""
        if self._is_temporary(node, is_declared, may_exist):
            table = self._make(node, list(rows.columns), is_declared)
            table.doubt = rows.doubt
            names = [it.name for it in table.columns]
            return [TableWrite(table, list(map(SqlColumn.named, rows.columns, names)))]
        table = self.session.stored(node)
        values = list(rows.columns)
        if len(values) == len(table.columns) and not rows.doubt:  # the database has named the nameless ones
            values = [it.named(it.name or column.name) for it, column in zip(values, table.columns, strict=True)]
        return [TableWrite(table, values, replaces_rows=True)]

    def alter(self, table: SqlTable, alter: exp.Expression) -> None:
        """Follow a change of a temporary table's columns. Those of a stored table come from the catalog."""
        for action in alter.args["actions"]:
            columns = table.columns
            if isinstance(action, exp.RenameColumn):
                [column] = table.relation.one(action.this.name).origins
                column.name = action.args["to"].name
            elif isinstance(action, exp.Drop) and action.kind == "COLUMN":
                columns = [it for it in columns if it.name.casefold() != action.this.name.casefold()]
            elif isinstance(action, exp.ColumnDef | exp.Schema) and not action.find(exp.ColumnPosition):
                added = action.expressions if isinstance(action, exp.Schema) else [action]
                columns = [*columns, *(TableColumn(table, _plain_column(it).name) for it in added)]
            elif not _keeps_columns(action):
                raise not_understood("this ALTER of a temporary table", action)
            table.set_columns(columns)

    def _is_temporary(self, node: exp.Table, is_declared: bool, may_exist: bool) -> bool:
        """Whether it is a temporary or staging table. With `IF NOT EXISTS`, a stored one keeps its earlier rows."""
        if self._is_marked(node, is_declared):
            return True
        return (not may_exist and self.session.is_removed_later(node)) or bool(self.session.why_unknown(node))

    def _is_marked(self, node: exp.Table, is_declared: bool) -> bool:
        """Whether the SQL says that the table is temporary, by a word or by T-SQL's `#`."""
        return is_declared or self.session.key(node)[0].startswith("#")

    def _make(self, node: exp.Table, columns: list[SqlColumn], is_declared: bool) -> SqlTable:
        table, taken = SqlTable(node.name), set()
        for at, column in enumerate(columns):
            name = column.name if column.name and column.name.casefold() not in taken else f"_col{at}"
            taken.add(name.casefold())
            table.columns.append(TableColumn(table, name, tuple(it.name for it in column.fields)))
        self.session.make(node, table, is_declared=is_declared)
        stays = not (self._is_marked(node, is_declared) or self.session.is_removed_later(node))
        if stays and (error := self.session.why_unknown(node)):
            self.session.unknown_tables.append((self.session.number, table, error))
        return table

    def _declared_columns(self, create: exp.Create) -> list[SqlColumn]:
        """The columns of a table that is made empty: those that it lists, and those of any table that it is LIKE."""
        columns: list[SqlColumn] = []
        listed = create.this.expressions if isinstance(create.this, exp.Schema) else []
        for it in (*listed, *(create.args.get("properties") or exp.Properties()).expressions):
            if isinstance(it, exp.LikeProperty):
                columns += Tracer(self.session).table(it.this, QueryScope())[0].columns
            elif isinstance(it, exp.PartitionedByProperty):  # Hive declares further columns there
                columns += [SqlColumn(part.name) for part in it.this.expressions if isinstance(part, exp.ColumnDef)]
            elif isinstance(it, exp.ColumnDef | exp.Identifier):
                columns.append(_plain_column(it))
        return columns

    def _note_variables(self, node: exp.Expression) -> None:
        """Remember the variables that `SELECT @a = …`, `SELECT @a := …` or `INTO @a` sets."""
        for it in node.find_all(exp.Parameter):
            if isinstance(node, exp.Into) or (it.arg_key == "this" and isinstance(it.parent, exp.EQ | exp.PropertyEQ)):
                self.session.loaded_variables.add(it.name.casefold())


def order_partition_columns(statement: Statement, session: SqlSession) -> None:
    """Move a new table's partition columns last, as Spark does for all but Iceberg and Delta tables."""
    [written] = split(statement.text, statement.dialect)  # rewriting has removed how the table is stored
    found = written.match(rf"{CREATE}(?P<options>(?:{PARENS} |[^\s()]+ )*?PARTITIONED BY (?P<names>{PARENS}).*)")
    if not found or not isinstance(table := session.temporary(written.table(found, "name")), SqlTable):
        return
    names = [token.text.casefold() for token in written.tokens_in(*found.span("names"))]
    columns = {it.name.casefold(): it for it in table.columns}
    last = [columns.pop(name) for name in names if name in columns]
    stored_as = re.search(r"\b(?:USING|STORED AS|STORED BY) (\w+)", found["options"].partition("SELECT ")[0])
    if stored_as and stored_as[1] not in ("ICEBERG", "DELTA"):
        table.set_columns([*columns.values(), *last])
    elif not stored_as and statement.dialect != "databricks" and table.columns != [*columns.values(), *last]:
        table.doubt = Doubt.ORDER  # it depends on the catalog
        table.set_columns(table.columns)


def _check_only_reads(query: exp.Expression) -> None:
    """Refuse a query that may write: by its WITH, or as the call of a function, such as `SELECT load_all()`."""
    if change := query.find(exp.DML):
        raise not_understood("a WITH that changes data", change)
    has_tables = bool(query.find(exp.From))
    for call in query.find_all(exp.Anonymous):
        is_harmless = call.name.lower().startswith(("pg_", "setval", "sleep"))
        if not is_harmless and (not has_tables or isinstance(call.parent, exp.Table)):
            raise not_understood(f"a call of {call.name.upper()}()", query)


def _plain_column(definition: exp.Expression) -> SqlColumn:
    for constraint in definition.args.get("constraints") or ():
        if constraint.find(exp.Column) and not constraint.find(exp.CheckColumnConstraint):
            raise not_understood("a computed column of a temporary table", definition)
    return SqlColumn(definition.name)


def _keeps_columns(action: exp.Expression) -> bool:
    if isinstance(action, exp.AlterColumn):
        return not (action.args.get("using") or action.args.get("rename_to"))
    return isinstance(action, exp.AddConstraint | exp.AlterSet)
