"""Every kind of SQL statement that writes rows, as one shape: a query, and the columns that it goes to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from airflow_provider_omgov.model.errors import ConfigurationError

_MOVE_NO_DATA = (
    *(exp.Drop, exp.Delete, exp.TruncateTable, exp.Transaction, exp.Commit, exp.Rollback, exp.Set, exp.Analyze),
    *(exp.Grant, exp.Revoke, exp.Comment, exp.Describe, exp.Show, exp.Refresh, exp.Pragma, exp.Semicolon),
)
_HOUSEKEEPING = re.compile(
    r"(vacuum|analyze|optimize|msck|lock|refresh|grant|revoke|reset|set|show|comment|drop|alter|create|begin|end)\b"
    r"(?!.*\b(select|swap|search_path)\b)",
    re.IGNORECASE | re.DOTALL,
)
_LITERALS = (
    *(exp.Literal, exp.National, exp.RawString, exp.ByteString, exp.HexString, exp.BitString),
    *(exp.UnicodeString, exp.Heredoc, exp.JSONPath),
)


@dataclass(frozen=True)
class Write:
    target: exp.Table
    query: exp.Query
    columns: list[str] | None
    """Empty for the target's own, in order. None where the query's columns keep their names."""


def writes(statement: exp.Expression) -> Iterator[Write]:
    """Refuses what may move data in a way that is not understood, so that no lineage is missed unseen."""
    changing = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
    if any(isinstance(cte.this, changing) for cte in statement.find_all(exp.CTE)):
        raise _refusal("a WITH that changes data")
    target = made(statement)
    match statement:
        case exp.Insert():
            yield from _insert(statement)
        case exp.Merge():
            yield from _merge(statement)
        case exp.Update():
            yield _update(statement)
        case exp.Create() if target and (clone := statement.args.get("clone")):
            yield Write(target, exp.select("*").from_(clone.this.copy()), None)
        case exp.Create() if target and isinstance(statement.expression, exp.Query):
            yield Write(target, _with_ctes(statement.expression, statement), listed_columns(target) or None)
        case exp.Query() if target:
            yield Write(target, _with_ctes(statement, None), None)
        case exp.Alter() if statement.find(exp.Query, exp.SwapTable):
            raise _refusal("an ALTER that redefines or swaps")
        case exp.Create() | exp.Alter() | exp.Query():
            pass
        case exp.Command() if _HOUSEKEEPING.match(statement.sql()):
            pass
        case _ if not isinstance(statement, _MOVE_NO_DATA):
            raise _refusal(statement.sql().split()[0].upper() if isinstance(statement, exp.Command) else "this kind")


def made(statement: exp.Expression) -> exp.Table | None:
    """The table or view that a statement creates."""
    creates = isinstance(statement, exp.Create) and statement.kind in ("TABLE", "VIEW")
    node = statement.this if creates else statement.args.get("into")
    return node.find(exp.Table) if isinstance(node, exp.Expression) else None


def is_temporary(statement: exp.Expression, table: exp.Table) -> bool:
    marks = (statement.args.get("into"), table.this)
    return bool(statement.find(exp.TemporaryProperty)) or any(it and it.args.get("temporary") for it in marks)


def renamed(statement: exp.Expression) -> tuple[exp.Table, exp.Table] | None:
    action = statement.find(exp.AlterRename) if isinstance(statement, exp.Alter) else None
    return (statement.this, action.this) if action else None


def listed_columns(table: exp.Table) -> list[str]:
    schema = table.parent.expressions if isinstance(table.parent, exp.Schema) else []
    return [it.name for it in schema if isinstance(it, exp.Identifier | exp.ColumnDef)] or table.alias_column_names


def fixed_partitions(table: exp.Table) -> set[str]:
    partition = table.args.get("partition")
    return {it.this.name.lower() for it in partition.expressions if isinstance(it, exp.EQ)} if partition else set()


def shown(statement: exp.Expression, dialect: str) -> str:
    """Everybody who sees the edge sees its SQL, and a literal may be a password or a person's."""

    def mask(node: exp.Expression) -> exp.Expression:
        is_syntax = node.is_int and isinstance(node.parent, exp.Group | exp.Ordered | exp.DataTypeParam)
        return exp.var("?") if isinstance(node, _LITERALS) and not is_syntax else node

    return statement.transform(mask).sql(dialect, pretty=True, comments=False)


def _insert(statement: exp.Insert) -> Iterator[Write]:
    target, rows = statement.this.find(exp.Table), statement.expression
    if target is None:
        raise _refusal("an INSERT into a directory")
    if source := statement.args.get("source"):
        rows = exp.select("*").from_(source.copy())
    columns = None if statement.args.get("by_name") else listed_columns(target)
    if isinstance(rows, exp.Query):
        yield Write(target, _with_ctes(rows, statement), columns)
    elif isinstance(rows, exp.Values):
        for row in (row for row in rows.expressions if row.find(exp.Query)):
            yield Write(target, _with_ctes(exp.select(*row.copy().expressions), statement), columns)


def _merge(statement: exp.Merge) -> Iterator[Write]:
    target, source = statement.this, statement.args["using"]
    for action in (when.args["then"] for when in statement.args["whens"].expressions):
        if isinstance(action, exp.Update) and not any(it.is_star for it in action.expressions):
            columns, values = _assignments(action.expressions)
            yield Write(
                target, _with_ctes(exp.select(*values).from_(source.copy()).join(target.copy()), statement), columns
            )
        elif isinstance(action, exp.Insert) and isinstance(action.expression, exp.Tuple):
            query = exp.select(*action.expression.copy().expressions).from_(source.copy())
            yield Write(
                target, _with_ctes(query, statement), [it.name for it in action.this.expressions] if action.this else []
            )
        elif isinstance(action, exp.Update | exp.Insert):  # `*` goes by name, and BigQuery's ROW by position
            query = exp.select("*").from_(source.copy())
            yield Write(target, _with_ctes(query, statement), [] if action.find(exp.Star) is None else None)


def _update(statement: exp.Update) -> Write:
    target = statement.this
    owners = {column.table for it in statement.expressions for column in it.this.find_all(exp.Column)}
    if owners - {"", target.alias_or_name}:
        raise _refusal("an UPDATE of a joined table")
    columns, values = _assignments(statement.expressions)
    query = exp.select(*values)
    read = [target.copy(), *([statement.args["from_"].this.copy()] if statement.args.get("from_") else [])]
    joins = [join for table in read for join in table.args.pop("joins", None) or ()]
    query = query.from_(read[0])
    query.set("joins", [*(exp.Join(this=table) for table in read[1:]), *joins])
    return Write(target, _with_ctes(query, statement), columns)


def _assignments(assignments: list[exp.Expression]) -> tuple[list[str], list[exp.Expression]]:
    columns, values = [], []
    for assignment in assignments:
        left, right = assignment.this, assignment.expression
        if not isinstance(left, exp.Tuple):
            columns.append(left.name)
            values.append(right.copy())
            continue
        columns += [column.name for column in left.expressions]
        if isinstance(query := right.unnest(), exp.Select):
            values += [query.select(it.copy(), append=False).subquery() for it in query.selects]
        else:
            values += right.copy().expressions
    return columns, values


def _with_ctes(query: exp.Query, statement: exp.Expression | None) -> exp.Query:
    """A copy that stands alone, with any WITH that stood before its statement."""
    query = query.unnest().copy()
    query.set("into", None)
    if outer := statement and statement.args.get("with_"):
        query.set("with_", exp.With(expressions=[*outer.copy().expressions, *query.ctes], recursive=outer.recursive))
    return query


def _refusal(what: str) -> ConfigurationError:
    return ConfigurationError(
        f"lineage cannot be read from {what}; check dialect, or leave it out and declare its edges"
    )
