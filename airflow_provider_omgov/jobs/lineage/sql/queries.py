"""Traces a query in one pass. Each CTE and subquery is worked out once, so the time grows with the text."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.clauses import check
from airflow_provider_omgov.jobs.lineage.sql.dialects import ALWAYS_RECURSIVE, HAS_DUAL, HIDES_ALIASES, POSTGRES
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError, keywords, not_understood
from airflow_provider_omgov.jobs.lineage.sql.from_clause import FromClause
from airflow_provider_omgov.jobs.lineage.sql.relations import Doubt, Relation, SqlColumn, SqlTable, check_width
from airflow_provider_omgov.jobs.lineage.sql.scope import NamedQuery, QueryScope
from airflow_provider_omgov.jobs.lineage.sql.session import SqlSession
from airflow_provider_omgov.jobs.lineage.sql.table_functions import TableFunctions, is_generator
from airflow_provider_omgov.jobs.lineage.sql.values import ValueTracer


class Tracer:
    """Traces the queries of one statement, and collects the tables that they read."""

    def __init__(self, session: SqlSession) -> None:
        self.session, self.work, self.dialect = session, session.work, session.dialect
        self.reads: set[SqlTable] = set()
        self.statements: set[int] = set()
        """The numbers of the statements that made the temporary views that it read."""

    def query(self, node: exp.Expression, scope: QueryScope) -> Relation:
        """Return a query's columns, each with the table columns that it comes from."""
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, scope)
        if not isinstance(node, exp.Subquery | exp.Values | exp.Table):
            raise not_understood(keywords(node), node)
        inner = scope.inner()
        FromClause(self, inner).add(node)
        return self.work.side_by_side(inner.parts)

    def rows(self, node: exp.Values, scope: QueryScope) -> Relation:
        values = ValueTracer(self, scope)
        rows = [
            [values.of(cell) for cell in (row.expressions if isinstance(row, exp.Tuple) else [row])]
            for row in node.expressions
        ]
        if len(set(map(len, rows))) > 1:
            raise TraceError("the rows of its VALUES differ in length")
        names = "column{}" if self.dialect in {*POSTGRES, "snowflake", "sqlite"} else "col{}"
        first = 0 if self.dialect == "duckdb" else 1
        return Relation(
            [self.work.either(cells).named(names.format(at)) for at, cells in enumerate(zip(*rows, strict=True), first)]
        )

    def table(self, node: exp.Table, scope: QueryScope) -> tuple[Relation, Sequence[str]]:
        """The columns of a CTE, view or table, and the fullest name that qualifies them."""
        if not node.db and (view := scope.ctes.get(self.cte_key(node.name))):
            return self._use(view), [node.name]
        if not node.db and node.name.lower() == "dual" and self.dialect in HAS_DUAL:
            return Relation([]), []
        found, written = self.session.find(node), [part.name for part in node.parts]
        place = [*self.session.place(node)[: 3 - len(written)], *written]
        if isinstance(found, NamedQuery):
            return self._use(found), place
        self.reads.add(found)
        return found.relation, place

    def filters(self, clauses: Iterable[exp.Expression], scope: QueryScope) -> None:
        """Note the tables that clauses such as WHERE read."""
        for clause in clauses:
            for node in clause.dfs(prune=lambda it: isinstance(it, exp.Query)):
                self.work.spend(1)
                if isinstance(node, exp.Query):
                    self.query(node, scope.inner(only_filters=True))
                elif isinstance(node, exp.Parameter) and isinstance(node.parent, exp.PropertyEQ):
                    raise not_understood("a variable that is set inside a query", clause)

    def with_ctes(self, node: exp.Expression, scope: QueryScope) -> QueryScope:
        """The scope, with the CTEs that stand before the node."""
        if not (clause := node.args.get("with_")):
            return scope
        check(clause)
        scope = replace(scope, ctes=scope.ctes.new_child())
        for cte in clause.expressions:
            check(cte)
            if isinstance(cte.this, exp.DML):
                raise not_understood("a WITH that changes data", cte)
            reader = Tracer(self.session)
            relation = reader._cte(cte, scope, is_recursive=clause.recursive or self.dialect in ALWAYS_RECURSIVE)
            scope.ctes[self.cte_key(cte.alias)] = reader.as_view(relation)
        return scope

    def as_view(self, relation: Relation) -> NamedQuery:
        return NamedQuery(relation, frozenset(self.reads), frozenset(self.statements))

    def scope_of(self, select: exp.Select, outer: QueryScope) -> QueryScope:
        """Return the scope of a SELECT's list: its CTEs, tables and windows."""
        scope = self.with_ctes(select, outer).inner()
        scope.windows = {it.name.casefold(): it for it in select.args.get("windows") or ()}
        sources = FromClause(self, scope)
        if clause := select.args.get("from_"):
            sources.add(clause.this)
        sources.add_joins(select)
        return scope

    def _select(self, select: exp.Select, outer: QueryScope) -> Relation:
        filters, scope = check(select), self.scope_of(select, outer)
        doubt = Doubt.NONE
        columns: list[SqlColumn] = []
        for node in select.expressions:
            part = self._projection(node, scope)
            columns += part.columns
            doubt = max(doubt, part.doubt)
            check_width(len(columns))
            if isinstance(node, exp.Alias) and self.dialect not in HIDES_ALIASES:
                scope.aliases[node.alias.casefold()] = columns[-1]
        self.filters(filters, scope)
        if self.dialect == "clickhouse":
            _check_no_alias_hides_a_column(select, scope)
        if select.args.get("kind") or select.args.get("for_"):  # SELECT AS STRUCT, SELECT AS VALUE, FOR XML
            return Relation([self.work.mixed(columns)], Doubt.WIDTH)
        return Relation(columns, doubt)

    def _projection(self, node: exp.Expression, scope: QueryScope) -> Relation:
        values, names = ValueTracer(self, scope), [node.alias] if isinstance(node, exp.Alias) else []
        if isinstance(node, exp.Aliases):
            names = [it.name for it in node.aliases]
        inner = node.this if names else node
        if is_generator(inner, self.dialect):
            return TableFunctions(self, scope).rows(inner, "", names)
        if (star := values.star(inner)) is not None:
            return star.renamed(names)
        # DuckDB's unnest() of a struct gives a column for each field.
        may_spread = self.dialect == "duckdb" and isinstance(inner, exp.Explode)
        return Relation([values.of(node)], Doubt.WIDTH if may_spread else Doubt.NONE)

    def _set_operation(self, node: exp.SetOperation, scope: QueryScope) -> Relation:
        """Trace UNION, INTERSECT or EXCEPT. It loops, since a chain of them nests as deep as it is long."""
        scope = self.with_ctes(node, scope)
        chain = [node]
        while isinstance(first := chain[-1].this, exp.SetOperation) and not first.args.get("with_"):
            chain.append(first)
        # sqlglot reads from left to right, but INTERSECT binds tighter.
        if any(isinstance(it, exp.Intersect) for it in chain) and any(it.args.get("by_name") for it in chain):
            raise not_understood("INTERSECT beside BY NAME, without parentheses", node)
        start = self.query(first, scope)
        merged, doubt = [[column] for column in start.columns], start.doubt
        for operation in reversed(chain):
            self.filters(check(operation), scope)
            inner = scope.inner(only_filters=isinstance(operation, exp.Except))
            branch = self.query(operation.expression, inner)
            self.work.spend(len(merged) + len(branch.columns))
            if inner.only_filters:
                continue
            doubt = max(doubt, branch.doubt)
            if operation.args.get("by_name"):
                _merge_by_name(merged, branch)
                continue
            if len(Relation(branch.columns, doubt).by_position(len(merged))) != len(merged):
                raise TraceError(
                    f"the sides of its {keywords(operation)} differ in their number of columns", operation.expression
                )
            for columns, column in zip(merged, branch.columns, strict=True):
                columns.append(column)
        return Relation([self.work.either(columns) for columns in merged], doubt)

    def _cte(self, cte: exp.CTE, scope: QueryScope, *, is_recursive: bool) -> Relation:
        key, names, body = self.cte_key(cte.alias), cte.alias_column_names, cte.this.unnest()
        uses_itself = (not it.db and self.cte_key(it.name) == key for it in body.find_all(exp.Table))
        if not (is_recursive and isinstance(body, exp.Union) and any(uses_itself)):
            return self.query(cte.this, scope).renamed(names)
        scope, first = replace(scope, ctes=scope.ctes.new_child()), body
        while isinstance(first, exp.SetOperation):
            first = first.this
        # Values move one step in each round, so the query is traced until its origins stop growing.
        relation = self.query(first, self.with_ctes(body, scope)).renamed(names)
        while True:
            scope.ctes[key] = NamedQuery(relation, frozenset())
            before, relation = relation, self.query(cte.this, scope).renamed(names)
            relation = replace(relation, columns=[SqlColumn(it.name, it.origins) for it in relation.columns])
            if [(it.origins, it.fields) for it in before.columns] == [(it.origins, ()) for it in relation.columns]:
                return relation

    def _use(self, view: NamedQuery) -> Relation:
        self.work.spend(len(view.reads) + len(view.statements))
        self.reads |= view.reads
        self.statements |= view.statements
        return view.relation

    def cte_key(self, name: str) -> str:
        """The key of a CTE's name. Some dialects tell `"Orders"` from `orders`; sqlglot has folded bare names."""
        return name if self.dialect in ("postgres", "snowflake", "oracle") else name.casefold()


def _merge_by_name(merged: list[list[SqlColumn]], branch: Relation) -> None:
    """Add each of the branch's columns to those of its name, or as a new one at the end."""
    by_name = {columns[0].name.casefold(): columns for columns in merged if columns[0].name}
    for column in branch.columns:
        if (columns := by_name.get(column.name.casefold())) is None:
            merged.append(columns := [])
        columns.append(column)


def _check_no_alias_hides_a_column(select: exp.Select, scope: QueryScope) -> None:
    """Refuse a name that is both an alias and a column. ClickHouse takes the alias, but for its own expression."""
    for projection in select.expressions:
        for column in projection.find_all(exp.Column):
            is_bare = not column.table and column.name != projection.alias
            alias = is_bare and scope.aliases.get(column.name.casefold())
            if alias and (found := scope.find([column.name])) and found.origins != alias.origins:
                raise not_understood(f'the name "{column.name}", which is both an alias and a column', column)
