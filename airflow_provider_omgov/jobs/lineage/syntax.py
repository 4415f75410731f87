"""Finding and changing things in a parsed SQL statement."""

from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope


def target_of(statement: exp.Expression) -> exp.Table | None:
    """The table that a statement makes or writes to."""
    writes = isinstance(statement, exp.Insert | exp.Merge | exp.Update)
    creates = isinstance(statement, exp.Create) and statement.kind in ("TABLE", "VIEW")
    node = statement.this if writes or creates else statement.args.get("into")
    return node.find(exp.Table) if isinstance(node, exp.Expression) else None


def renamed_table(statement: exp.Expression) -> exp.Table | None:
    return statement.this if isinstance(statement, exp.Alter) and statement.find(exp.AlterRename) else None


def listed_columns(table: exp.Table) -> list[exp.Expression]:
    schema = table.parent.expressions if isinstance(table.parent, exp.Schema) else []
    return [it for it in schema if isinstance(it, exp.Identifier | exp.ColumnDef)]


def query_of(statement: exp.Expression) -> exp.Query | None:
    """A copy of the query whose rows are written, with any WITH that stood before the statement."""
    query = statement if isinstance(statement, exp.Query) else statement.expression
    if not isinstance(query, exp.Query):
        return None
    query = query.unnest().copy()
    query.set("into", None)
    for cte in reversed(statement.ctes if isinstance(statement, exp.Insert | exp.Create) else []):
        query.set("with_", exp.With(expressions=[cte.copy(), *query.ctes]))
    return query


def target_columns(statement: exp.Expression, target: exp.Table, stored: list[str]) -> list[str]:
    """Those that the query's columns go to, in order. Empty where they keep their names."""
    if listed := listed_columns(target):
        return [column.name for column in listed]
    if not isinstance(statement, exp.Insert) or statement.args.get("by_name"):
        return []
    partition = target.args.get("partition")
    fixed = {it.this.name for it in partition.expressions if isinstance(it, exp.EQ)} if partition else set()
    return [column for column in stored if column not in fixed]


def numbered(query: exp.Query) -> exp.Query:
    """With its columns called c0, c1 and so on, in every branch of a union."""
    if isinstance(query, exp.SetOperation):
        for branch in (query.left, query.right):
            numbered(branch.unnest())
    else:
        query.set("expressions", [exp.alias_(it.unalias(), f"c{index}") for index, it in enumerate(query.selects)])
    return query


def tables_read(statement: exp.Expression, target: exp.Table) -> list[exp.Table]:
    if isinstance(statement, exp.Create) and not statement.expression:
        return []  # its foreign keys and LIKE move no data
    ctes = {
        id(it)
        for scope in traverse_scope(statement)
        for it in scope.tables
        if not it.db and it.name in scope.cte_sources
    }
    outer = {cte.alias.lower() for cte in statement.ctes} if hasattr(statement, "ctes") else set()
    tables = (it for it in statement.find_all(exp.Table) if it is not target and isinstance(it.this, exp.Identifier))
    return [
        it
        for it in tables
        if id(it) not in ctes and (it.db or it.name.lower() not in outer or it.find_ancestor(exp.CTE))
    ]


def rename(table: exp.Table, stand_in: str, statement: exp.Expression, *, keep_as_alias: bool) -> None:
    """The parser folds case and splits names at dots, so it is given plain ones."""
    if keep_as_alias and not table.alias:
        table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name, quoted=True)))
    for column in statement.find_all(exp.Column):
        if column.db and column.table == table.name:
            column.set("db", None)
            column.set("catalog", None)
    table.set("this", exp.to_identifier(stand_in))
    table.set("db", None)
    table.set("catalog", None)


def without_literals(node: exp.Expression) -> exp.Expression:
    """Everybody who sees the edge sees its SQL, and a literal may be a password or a person's."""
    is_value = isinstance(
        node, exp.Literal | exp.National | exp.RawString | exp.ByteString | exp.HexString | exp.Heredoc
    )
    is_syntax = isinstance(node.parent, exp.Group | exp.Ordered | exp.DataTypeParam | exp.Interval)
    return exp.var("?") if is_value and not is_syntax else node
