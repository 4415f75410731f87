"""INSERT, UPDATE and MERGE, each as the values that it puts into the columns of a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.clauses import check
from airflow_provider_omgov.jobs.lineage.sql.dialects import SKIPS_GENERATED_COLUMNS, TSQL
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError, keywords, not_understood
from airflow_provider_omgov.jobs.lineage.sql.from_clause import FromClause
from airflow_provider_omgov.jobs.lineage.sql.queries import Tracer
from airflow_provider_omgov.jobs.lineage.sql.relations import Doubt, Relation, SqlColumn, SqlTable, Work
from airflow_provider_omgov.jobs.lineage.sql.scope import QueryScope
from airflow_provider_omgov.jobs.lineage.sql.values import ValueTracer

_STEPS_PER_COPIED_NODE = 10


@dataclass(frozen=True)
class TableWrite:
    target: SqlTable
    values: Sequence[SqlColumn]
    """The values, each under the name of the column that it goes to."""
    replaces_rows: bool = False


def by_position(rows: Relation, names: Sequence[str]) -> list[SqlColumn]:
    columns = rows.by_position(len(names))
    if len(columns) > len(names):
        raise TraceError(
            f"it puts {len(columns)} values into {len(names)} columns; if a table has changed, ingest it first"
        )
    return [column.named(name) for column, name in zip(columns, names, strict=False)]


def listed_columns(target: exp.Expression) -> list[str]:
    """The names in parentheses after a table."""
    if not isinstance(target, exp.Schema):
        return target.alias_column_names
    if isinstance(target.parent, exp.Insert) and not all(isinstance(it, exp.Identifier) for it in target.expressions):
        raise TraceError("its list of columns holds something that is not a name", target)
    # CREATE may also list constraints and indexes.
    return [it.name for it in target.expressions if isinstance(it, exp.Identifier | exp.ColumnDef)]


class WriteTracer(Tracer):
    """Traces one statement that changes rows."""

    def of(self, statement: exp.Expression) -> list[TableWrite]:
        filters, scope = check(statement), self.with_ctes(statement, QueryScope())
        if returning := statement.args.get("returning"):
            check(returning)
        match statement:
            case exp.Insert():
                writes = list(self._insert(statement, scope))
            case exp.Update():
                writes = list(self._update(statement, scope))
            case exp.Merge():
                writes = list(self._merge(statement, scope))
            case exp.Delete():
                return []
            case _:
                raise not_understood(keywords(statement), statement)
        self.filters(filters, scope)
        return writes

    def _insert(self, insert: exp.Insert, scope: QueryScope) -> Iterator[TableWrite]:
        node = insert.this.this if isinstance(insert.this, exp.Schema) else insert.this
        query, conflict = insert.expression or insert.args.get("source"), insert.args.get("conflict")
        if not isinstance(node, exp.Table):
            raise not_understood("an INSERT into a directory or a function", insert)
        if not query and not insert.args.get("default"):
            raise not_understood("an INSERT without rows", insert)
        rows = self.query(query, scope) if query else Relation([])
        if not self.reads and not (conflict and conflict.find(exp.Query)):
            return  # constants give no lineage, so the table need not be in the catalog
        target = self._target(node, scope)
        if insert.args.get("by_name"):
            values = rows.columns
        else:
            names = listed_columns(insert.this) or self._filled_columns(node, target, len(rows.columns))
            values = by_position(rows, names) if names else []
        yield TableWrite(target, values)
        if conflict:
            yield self._upsert(insert, node, TableWrite(target, values), scope)

    def _filled_columns(self, node: exp.Table, target: SqlTable, given: int) -> list[str]:
        """The columns that an INSERT without a list fills, with so many values.

        The query leaves out those that `PARTITION (day = …)` fixes. In StarRocks it may also give them all.
        """
        partition = node.args.get("partition") if given < len(target.columns) else None
        fixed = {it.this.name.casefold() for it in partition.expressions if isinstance(it, exp.EQ)} if partition else ()
        names = [it.name for it in target.columns if it.name.casefold() not in fixed]
        if target.doubt == Doubt.ORDER or (0 < given < len(names) and self.dialect in SKIPS_GENERATED_COLUMNS):
            raise TraceError(
                f"it is not known which columns of {target.name} it fills; list them after the table's name"
            )
        return names

    def _upsert(self, insert: exp.Insert, node: exp.Table, inserted: TableWrite, outer: QueryScope) -> TableWrite:
        conflict, query = insert.args["conflict"], insert.expression or insert.args.get("source")
        if conflict.args.get("duplicate") and isinstance(query, exp.Select):  # MySQL also sees the query's tables
            outer = self.scope_of(query, outer)
        scope, given = outer.inner(), Relation(inserted.values)
        scope.add(inserted.target.relation, [node.alias] if node.alias else self.session.place(node))
        excluded = Relation([next(iter(given.find(it.name)), SqlColumn(it.name)) for it in inserted.target.columns])
        for name in ("excluded", *([query.alias] if isinstance(query, exp.Values) and query.alias else [])):
            scope.qualify(excluded, [name])
        self.filters(check(conflict), scope)
        return TableWrite(inserted.target, self._assignments(conflict.expressions, node, inserted.target, scope))

    def _update(self, update: exp.Update, outer: QueryScope) -> Iterator[TableWrite]:
        scope, clause = outer.inner(), update.args.get("from_")
        node = self._target_in_from(update.this, clause.this) if clause else None
        if node is None:
            node = update.this
            self._add_target(node, scope)
        target = self._target(node, outer)
        if clause:
            FromClause(self, scope).add(clause.this)
        if self.dialect != "mysql":
            yield TableWrite(target, self._assignments(update.expressions, node, target, scope))
            return
        # MySQL may assign to any joined table, and from left to right, so that a later value sees an earlier one.
        for assignment in update.expressions:
            table = self._assigned_table(assignment, node, outer)
            target = self._target(table, outer)
            yield TableWrite(target, self._assignments([assignment], table, target, scope))

    def _assigned_table(self, assignment: exp.Expression, first: exp.Table, scope: QueryScope) -> exp.Table:
        """Return the table, the first or one joined to it, that has the assigned column."""
        column = next(assignment.find_all(exp.Column, bfs=False))
        for node in (first, *(it.this for it in first.args.get("joins") or () if isinstance(it.this, exp.Table))):
            self.work.spend(1)
            if column.table and column.table.casefold() == node.alias_or_name.casefold():
                return node
            if not column.table and self.table(node, scope)[0].find(column.name):
                return node
        return first

    def _target_in_from(self, target: exp.Expression, first: exp.Expression) -> exp.Table | None:
        """The table of FROM that `UPDATE name` stands for, as in T-SQL's `UPDATE d SET … FROM dst d`."""
        if not isinstance(target, exp.Table) or target.alias:
            return None
        key, nodes = self.session.key, list(first.dfs(prune=lambda it: isinstance(it, exp.Select)))
        named = [it for it in nodes if not target.db and it.alias.casefold() == target.name.casefold()]
        if any(isinstance(it, exp.Subquery) for it in named):
            raise not_understood("an UPDATE of a subquery", target)
        tables = [it for it in nodes if isinstance(it, exp.Table)]
        same = [it for it in tables if isinstance(it.this, exp.Identifier) and key(it) == key(target)]
        found = [it for it in named if isinstance(it, exp.Table)] or [it for it in same if not it.alias]
        return next(iter(found or (same if self.dialect in TSQL else ())), None)

    def _merge(self, merge: exp.Merge, outer: QueryScope) -> Iterator[TableWrite]:
        node, target = merge.this, self._target(merge.this, outer)
        only_target, only_source = outer.inner(), outer.inner()
        self._add_target(node, only_target)
        FromClause(self, only_source).add(merge.args["using"])
        both = outer.inner()
        both.parts, both.sources = only_target.parts + only_source.parts, only_target.sources | only_source.sources
        rows = self.work.side_by_side(only_source.parts)
        yield TableWrite(target, [])
        for when in merge.args["whens"].expressions:
            scope = both if when.args.get("matched") else only_target if when.args.get("source") else only_source
            self.filters(check(when), scope)
            yield TableWrite(target, self._merge_action(when.args["then"], node, target, rows, scope))

    def _merge_action(
        self, action: exp.Expression, node: exp.Table, target: SqlTable, rows: Relation, scope: QueryScope
    ) -> Sequence[SqlColumn]:
        if isinstance(action, exp.Var) and action.name.upper() in ("DELETE", "DO NOTHING"):
            return []
        if not isinstance(action, exp.Insert | exp.Update):
            raise not_understood("this action of a MERGE", action)
        self.filters(check(action), scope)
        names, listed = [it.name for it in target.columns], action.this
        given = [listed] if listed else action.args.get("expressions") or []
        if any(isinstance(it, exp.Star) for it in (given if isinstance(given, list) else [given])):
            star = next(action.find_all(exp.Star))
            if any(star.args.values()):
                raise not_understood("a MERGE of * with exceptions", action)
            return [rows.one(name).named(name) for name in names if rows.find(name)]
        if isinstance(action, exp.Update) and action.expressions:
            return self._assignments(action.expressions, node, target, scope)
        if isinstance(action.expression, exp.Tuple):
            values = ValueTracer(self, scope)
            row = Relation([values.of(it) for it in action.expression.expressions])
            given = [it.name for it in listed.expressions] if listed else None
            return by_position(row, given or self._filled_columns(node, target, len(row.columns)))
        if not listed or (isinstance(listed, exp.Var) and listed.name.upper() == "ROW"):
            return by_position(rows, names)
        if [it.name.upper() for it in listed.expressions] == ["DEFAULT"]:
            return []
        raise not_understood("this action of a MERGE", action)

    def _assignments(
        self, assignments: Iterable[exp.Expression], node: exp.Table, target: SqlTable, scope: QueryScope
    ) -> list[SqlColumn]:
        values, assigned = ValueTracer(self, scope), []
        for assignment in assignments:
            left, right = _sides(assignment)
            if not isinstance(left, exp.Tuple):
                assigned.append(values.of(right).named(_assigned_column(left, node, target)))
                continue
            if isinstance(right, exp.Query):
                row = self.query(right, scope)
            elif isinstance(right, exp.Tuple):
                row = Relation([values.of(it) for it in right.expressions])
            else:
                row = Relation(values.of(right).fields)
            if len(row.columns) != len(left.expressions):
                raise not_understood("this assignment to several columns", assignment)
            assigned += by_position(row, [_assigned_column(it, node, target) for it in left.expressions])
        return assigned

    def _add_target(self, node: exp.Expression, scope: QueryScope) -> None:
        """Let the statement read its target. A CTE of the same name does not hide it."""
        self._target(node, scope)
        ctes, scope.ctes = scope.ctes, scope.ctes.new_child({self.cte_key(node.name): None})  # type: ignore[dict-item]
        FromClause(self, scope).add(node)
        scope.ctes = ctes

    def _target(self, node: exp.Expression, scope: QueryScope) -> SqlTable:
        if not isinstance(node, exp.Table):
            raise not_understood("a write to a subquery", node)
        check(node)
        is_cte = self.dialect in TSQL and not node.db and node.name.casefold() in scope.ctes
        if is_cte or not isinstance(target := self.session.find(node), SqlTable):
            raise not_understood("a write through a CTE or a temporary view", node)
        return target


def split_changes(statement: exp.Expression, work: Work) -> Iterator[exp.Expression]:
    """Each INSERT, UPDATE or DELETE in the statement's WITH as a statement of its own, and then the statement.

    In the WITH, a SELECT of what the change returns takes its place.
    """
    clause = statement.args.get("with_") or exp.With()
    names = {cte.alias.casefold() for cte in clause.expressions}
    for at, cte in enumerate(clause.expressions):
        change = cte.this
        if not isinstance(change, exp.Insert | exp.Update | exp.Delete) or change.args.get("with_"):
            continue
        if change.this.find(exp.Table).name.casefold() in names:
            raise not_understood("a WITH that changes a table and has its name", cte)
        cte.set("this", _returned_rows(change))
        if at:  # it sees the CTEs before it
            earlier = exp.With(expressions=[it.copy() for it in clause.expressions[:at]], recursive=clause.recursive)
            work.spend(_STEPS_PER_COPIED_NODE * len(list(earlier.walk())))
            change.set("with_", earlier)
        yield change
    yield statement


def _returned_rows(change: exp.Expression) -> exp.Select:
    """RETURNING as a query of the tables that it sees."""
    target, returning = change.this.find(exp.Table).copy(), change.args.get("returning")
    if target.alias:  # in `INSERT INTO orders AS o (a, b)`, the list renames no column
        target.args["alias"].set("columns", None)
    others = [change.args["from_"].this] if change.args.get("from_") else change.args.get("using") or []
    return exp.Select(
        expressions=[it.copy() for it in returning.expressions] if returning else [],
        from_=exp.From(this=target),
        joins=[exp.Join(this=it.copy()) for it in others],
    )


def _sides(assignment: exp.Expression) -> tuple[exp.Expression, exp.Expression]:
    """Split an assignment into target and value. sqlglot nests the `=` of `a = b IS NULL` at the bottom left."""
    first = assignment
    while not (
        isinstance(first, exp.EQ) and isinstance(first.this, exp.Column | exp.Tuple | exp.Bracket | exp.Paren | exp.Dot)
    ):
        if not isinstance(first.this, exp.Expression):
            raise not_understood("this assignment", assignment)
        first = first.this
    if first is assignment:
        return first.this, first.expression
    first.replace(first.expression)
    return first.this, assignment


def _assigned_column(left: exp.Expression, node: exp.Table, target: SqlTable) -> str:
    """The target's column that is assigned to, also through `alias.column`, `column.field` or `column[1]`."""
    while isinstance(left, exp.Bracket | exp.Paren | exp.Dot):
        left = left.this
    path = [part.name for part in left.parts] if isinstance(left, exp.Column) else []
    qualifiers = [at for at, name in enumerate(path[:-1]) if name.casefold() == node.alias_or_name.casefold()]
    path = path[qualifiers[0] + 1 :] if qualifiers else path
    if not path or (len(path) > 1 and not target.relation.find(path[0])):
        raise not_understood("an UPDATE of a joined table", left)
    return path[0]
