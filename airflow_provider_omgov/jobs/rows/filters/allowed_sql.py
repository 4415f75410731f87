"""The SQL that people may have run on a table: DuckDB's, as far as it can read nothing but that table.

The parsed tree is checked against a list of what is allowed. Only SQL that is written from that tree may be run,
never the text.
"""

import re
from collections.abc import Callable, Collection, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import OptimizeError, ParseError, SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope

from airflow_provider_omgov.common.errors import ConfigurationError

DIALECT = "duckdb"
THIS = "this"
MAX_LENGTH = 20_000
_MAX_DEPTH = 100
_MAX_PLANNED_NODES = 50_000


def _nodes(names: str) -> frozenset[type[exp.Expression]]:
    return frozenset(getattr(exp, name) for name in names.split())


_OF_A_ROW = _nodes("""
    Column Identifier Dot Literal Null Boolean Paren Tuple Interval Var Cast TryCast DataType DataTypeParam
    And Or Not EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ Is In Between Like ILike Escape
    Add Sub Mul Div IntDiv Mod Neg Abs Round Floor Ceil Sign Sqrt Pow Ln Exp Greatest Least IsNan IsInf
    Case If Coalesce Nullif
    DPipe Concat ConcatWs Lower Upper Length Trim Substring Left Right StartsWith EndsWith Contains
    StrPosition SplitPart RegexpLike RegexpFullMatch RegexpExtract ArraySize ArrayContains
    CurrentDate CurrentTimestamp Date Extract Year Quarter Month Day Hour Minute Second DayOfWeek DayOfMonth
    DateTrunc TimestampTrunc DateAdd DateSub DateDiff
""")
_OF_A_QUERY = _OF_A_ROW | _nodes("""
    Select From Table TableAlias Alias Star Where Group Having Qualify Order Ordered Limit Offset Distinct
    Join Subquery With CTE Union Intersect Except Exists Any All
    Count CountIf Sum Avg Min Max Median Stddev StddevPop StddevSamp Variance VariancePop LogicalAnd LogicalOr Filter
    Window WindowSpec RowNumber Rank DenseRank Lag Lead FirstValue LastValue Replace RegexpReplace
""")
_TYPES = frozenset(
    exp.DataType.Type[name]
    for name in (
        *("BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL", "TEXT", "VARCHAR"),
        *("DATE", "TIME", "TIMESTAMP", "TIMESTAMPNTZ", "TIMESTAMPTZ"),
    )
)
# These are written out as they are, with no quotes.
_UNIT = re.compile(r"(year|quarter|month|week|day|hour|minute|second|millisecond|microsecond)s?|dow|doy|epoch", re.I)
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.I | re.ASCII)


class RefusedSqlError(ConfigurationError):
    """Says what is wrong with a person's SQL. It quotes none of its values."""


def condition(text: str) -> exp.Expression:
    """A condition on one row. Its columns are yet to be looked up."""
    return of_a_row(parse(text))


def of_a_row(parsed: exp.Expression) -> exp.Expression:
    """The same, for one that is parsed already."""
    root = _allowed(parsed, _OF_A_ROW).unnest()
    if isinstance(root, exp.Literal | exp.Null | exp.Tuple):  # such as a whole condition in quotes
        raise RefusedSqlError("it must be a condition, such as day = current_date")
    return parsed


def query(text: str, place: Sequence[str], columns: Collection[str]) -> exp.Query:
    """A SELECT that reads only the table with these top-level columns, which it then calls `this`.

    `place` is the names of the table's service, database and schema, and its own.
    """
    tree = parse(text)
    if not isinstance(tree, exp.Query):
        raise RefusedSqlError("it must be a single SELECT")
    _allowed(tree, _OF_A_QUERY)
    try:
        _bind_tables(tree, place)
        qualify(tree, dialect=DIALECT, schema={THIS: dict.fromkeys(columns, "UNKNOWN")})
    except OptimizeError as error:
        raise RefusedSqlError(f"its names cannot be looked up: {str(error).partition('. Line')[0]}") from None
    # An engine would take an unknown name for a variable, a function or a hidden column.
    for column in tree.find_all(exp.Column):
        around = column.find_ancestor(exp.Select, exp.SetOperation)
        is_result = around and column.find_ancestor(exp.Order, exp.Distinct) and column.name in _results(around)
        if not (column.table or is_result):
            raise RefusedSqlError(f'the table has no column "{column.name}"')
    return tree


def reading(checked: exp.Query, rows: exp.Query) -> exp.Query:
    """A checked query, with these rows as its table."""
    return checked.transform(lambda it: rows.subquery(it.args["alias"].copy()) if _is_this(it) else it)


def is_own_table(table: exp.Table, place: Sequence[str]) -> bool:
    parts, names = [it.name.lower() for it in table.parts], [it.lower() for it in place]
    return isinstance(table.this, exp.Identifier) and parts in ([THIS], names[-len(parts) :])


def parse(text: str, dialect: str = DIALECT) -> exp.Expression:
    """One statement or expression, unchecked."""
    if len(text) > MAX_LENGTH:
        raise RefusedSqlError(f"it is longer than {MAX_LENGTH:,} characters")
    try:
        found = [it for it in sqlglot.parse(text, dialect) if it and not isinstance(it, exp.Semicolon)]
    except ParseError as error:
        at = "".join(f" at line {it['line']}, column {it['col']}" for it in error.errors[:1] if it["line"])
        raise RefusedSqlError(f"it cannot be read as DuckDB's SQL{at}") from None
    except (SqlglotError, RecursionError, ValueError, IndexError):
        raise RefusedSqlError("it cannot be read as DuckDB's SQL; check its quotes and brackets") from None
    if len(found) != 1:
        raise RefusedSqlError("it must be a single statement")
    return found[0].transform(lambda it: exp.CurrentTimestamp() if _is_now(it) else it)


def _allowed(tree: exp.Expression, kinds: Collection[type[exp.Expression]]) -> exp.Expression:
    for node in tree.bfs():
        node.comments = None  # some engines take one for a hint
        if type(node) not in kinds:
            raise RefusedSqlError(f"{_name(node)} is not allowed in it")
        if node.depth > _MAX_DEPTH:
            raise RefusedSqlError(f"it has more than {_MAX_DEPTH} levels; use IN for a long list")
        if problem := next((words for is_wrong, words in _FAULTS if is_wrong(node)), None):
            raise RefusedSqlError(problem)
    if _planned_size(tree) > _MAX_PLANNED_NODES:
        raise RefusedSqlError("its nullif, BETWEEN or CASE is nested too deeply")
    return tree


def _planned_size(node: exp.Expression) -> int:
    """How many nodes DuckDB's planner makes. It copies the first operand of some, which nesting multiplies."""
    copies = len(node.args["ifs"]) if isinstance(node, exp.Case) else 1 + isinstance(node, exp.Nullif | exp.Between)
    return 1 + sum(_planned_size(it) * (copies if it.arg_key == "this" else 1) for it in node.iter_expressions())


def _has_odd_interval(node: exp.Expression) -> bool:
    return isinstance(node, exp.Interval) and not (
        isinstance(node.this, exp.Literal) and re.fullmatch(r"-?[0-9]+", node.name) and isinstance(node.unit, exp.Var)
    )


def _has_odd_unit(node: exp.Expression) -> bool:
    unit = node if isinstance(node, exp.Var) else node.this if isinstance(node, exp.Extract) else node.args.get("unit")
    return unit is not None and not (isinstance(unit, exp.Var | exp.Literal) and _UNIT.fullmatch(unit.name))


_FAULTS: tuple[tuple[Callable[[exp.Expression], object], str], ...] = (
    (_has_odd_interval, "an interval must be a whole number and a unit, as in INTERVAL 3 DAY"),
    (_has_odd_unit, "it has a unit of time that is not known"),
    (lambda it: isinstance(it, exp.DataType) and it.this not in _TYPES, "it casts to a type that is not allowed"),
    (lambda it: isinstance(it, exp.DataTypeParam) and not it.this.is_int, "a type's size must be a whole number"),
    (lambda it: isinstance(it, exp.Literal) and it.is_number and not _NUMBER.fullmatch(it.name), "a number is wrong"),
    (lambda it: isinstance(it, exp.Dot) and not isinstance(it.expression, exp.Identifier), "a field must be a name"),
    (lambda it: isinstance(it, exp.In) and it.args.get("field"), "IN needs its values in brackets"),
    (lambda it: isinstance(it, exp.With) and it.recursive, "RECURSIVE is not allowed in it"),
    # Spark fills these in from its settings and its environment, even between quotes.
    (lambda it: isinstance(it, exp.Literal | exp.Identifier) and "${" in it.name, "${ is not allowed in it"),
)


def _bind_tables(tree: exp.Query, place: Sequence[str]) -> None:
    """Rename each table to `this` or to a name of ours, so that no engine can take it for another."""
    ours = {id(it.this.unnest()): f"omgov_{at}" for at, it in enumerate(tree.find_all(exp.CTE))}
    sources = {id(it): scope.cte_sources.get(it.name) for scope in traverse_scope(tree) for it in scope.tables}
    for table in list(tree.find_all(exp.Table)):
        source = None if table.db else sources.get(id(table))
        if not (name := ours.get(id(source.expression.unnest())) if isinstance(source, Scope) else None):
            if not is_own_table(table, place):
                raise RefusedSqlError(f"it may read only its own table, as {THIS} or {'.'.join(place[-2:])}")
            name = THIS
        alias = table.args.get("alias") or exp.TableAlias(this=table.this.copy())
        for key, value in {"this": exp.to_identifier(name), "db": None, "catalog": None, "alias": alias}.items():
            table.set(key, value)
    for cte in tree.find_all(exp.CTE):
        cte.args["alias"].set("this", exp.to_identifier(ours[id(cte.this.unnest())]))


def _results(select: exp.Expression) -> list[str]:
    return select.named_selects if isinstance(select, exp.Query) else []


def _is_this(node: exp.Expression) -> bool:
    return isinstance(node, exp.Table) and node.name == THIS


def _is_now(node: exp.Expression) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == "now" and not node.expressions


def _name(node: exp.Expression) -> str:
    if isinstance(node, exp.Func):
        return f"the function {(node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()}"
    return "a subquery" if isinstance(node, exp.Query) else node.key.upper()
