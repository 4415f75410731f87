"""Where the value of an expression comes from: from every column that it names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.clauses import CONSTANTS, VALUES, check
from airflow_provider_omgov.jobs.lineage.sql.dialects import SPARK, TRINO
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError, keywords, not_understood
from airflow_provider_omgov.jobs.lineage.sql.relations import Relation, SqlColumn, untraceable
from airflow_provider_omgov.jobs.lineage.sql.scope import QueryScope
from airflow_provider_omgov.jobs.lineage.sql.statements import DROPPED

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.lineage.sql.queries import Tracer

_READS_BY_TEXT = ("identifier", "getvariable", "dblink", "query_to_xml", "table_to_xml", "dict_mapping", "dictget")
"""Functions that are told in a string which column or table to read."""
_BUILT_IN_NAMES = {"default", "session_user", "current_role", "sysdate", "systimestamp", "rownum", "nextval", "currval"}
_FILE_COLUMNS = {
    *("_file", "_pos", "_spec_id", "_metadata", "$path", "$file_modified_time", "$file_size"),
    *("_partitiontime", "_partitiondate", "ctid", "tableoid"),
}
"""Hidden columns that databases add to a table, to say where a row is stored."""
_TIME_UNITS = {"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}


class ValueTracer:
    def __init__(self, tracer: "Tracer", scope: QueryScope) -> None:
        self._tracer, self._scope, self._work = tracer, scope, tracer.work

    def of(self, node: exp.Expression) -> SqlColumn:
        """Trace an expression. The result has the name that a select list would give it, and its known fields."""
        function = node.name.lower() if isinstance(node, exp.Anonymous) else None
        match node:
            case exp.Alias():
                return self.of(node.this).named(node.alias)
            case exp.Paren():
                return self.of(node.this)
            case exp.Column() if not node.is_star and not isinstance(node, exp.Pseudocolumn):
                if not isinstance(node.this, exp.Identifier):
                    raise not_understood("a column that is named by its position or by a variable", node)
                return self._at([part.name for part in node.parts], node)
            case exp.Dot(expression=exp.Identifier()):
                return self.of(node.this).at([node.expression.name])
            case exp.Array() if not node.find(exp.Select):
                return self._work.either([self.of(it) for it in node.expressions]).named("")
            case exp.ArraysZip():
                return self._struct([self.of(it) for it in node.expressions])
            case _ if isinstance(node, exp.Struct | exp.Tuple) or function in ("row", "zip"):
                return self._struct([field for it in node.expressions for field in self._struct_fields(it)])
            case _ if function == "named_struct":
                pairs = zip(node.expressions[::2], node.expressions[1::2], strict=False)
                return self._struct([self.of(value).named(name.name) for name, value in pairs])
        return self._work.mixed(self._named_in(node), node.output_name if isinstance(node, exp.Cast) else "")

    def star(self, node: exp.Expression) -> Relation | None:
        """The columns of `*`, `table.*` or `struct.*`. None for any other expression."""
        match node:
            case exp.Star():
                parts, star = self._scope.parts, node
            case exp.Column(this=exp.Star() as star):
                path = [part.name for part in node.parts[:-1]]
                parts = [self._scope.source(path) or self._fields(self._at(path, node))]
            case exp.Dot(expression=exp.Star() as star):
                parts = [self._fields(self.of(node.this))]
            case _:
                return None
        check(star)
        everything = self._work.side_by_side(parts)
        return self._adjusted(everything, star) if any(star.args.values()) else everything

    def _adjusted(self, everything: Relation, star: exp.Star) -> Relation:
        """The columns of `*` after its `EXCEPT (…)`, `REPLACE (…)` and `RENAME (…)`."""
        columns = dict(enumerate(everything.columns))
        places: dict[str, list[int]] = {}
        for at, column in columns.items():
            places.setdefault(column.name.casefold(), []).append(at)

        def find(name: exp.Expression) -> list[int]:
            if not isinstance(name, exp.Identifier | exp.Column):
                raise not_understood("this change of *", star)
            found = places.get(name.name.casefold(), [])
            if isinstance(name, exp.Column) and name.table:
                source = self._scope.source([part.name for part in name.parts[:-1]])
                found = [at for at in found if source and everything.columns[at] in source.find(name.name)]
                found = found if len(found) == 1 else []  # both sides of a self-join have the same columns
            if not found:
                raise untraceable(name.name, everything.columns)
            return found

        for it in star.args.get("replace") or ():
            columns |= dict.fromkeys(find(it.args["alias"]), self.of(it))
        for it in star.args.get("rename") or ():
            columns |= {at: columns[at].named(it.alias) for at in find(it.this)}
        left_out = {at for it in star.args.get("except_") or () for at in find(it)}
        return replace(everything, columns=[column for at, column in columns.items() if at not in left_out])

    def _named_in(self, root: exp.Expression) -> Iterator[SqlColumn]:
        """The columns that an expression names. This loops, since `a + b + …` nests as deep as it is long."""
        pending, windows = [root], set()
        while pending:
            node = pending.pop()
            self._work.spend(1)
            if isinstance(node, exp.Parameter | exp.Placeholder):
                self._check_variable(node.text("this"))
            elif isinstance(node, CONSTANTS):
                continue
            elif isinstance(node, exp.Exists) and isinstance(node.this, exp.Query) and not node.expression:
                self._tracer.filters([node.this], self._scope)
            elif isinstance(node, exp.Query | exp.Values):
                yield from self._tracer.query(node, self._scope).columns
            elif node.is_star and isinstance(node.parent, exp.Count):
                continue
            elif node.is_star and isinstance(node.parent, exp.Binary):
                raise not_understood("a * that picks columns by pattern", node.parent)
            elif (star := self.star(node)) is not None:
                yield from star.columns
            elif isinstance(node, exp.Column) or (
                isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier)
            ):
                yield self.of(node)
            elif isinstance(node, exp.Anonymous) and node.name.upper() == "VALUES":  # MySQL's name for `excluded`
                yield from (self._at(["excluded", it.name], it) for it in node.expressions)
            else:
                self._check_operation(node)
                pending += node.iter_expressions()
                yield from filter(None, [self._mistaken_column(node)])
                if isinstance(node, exp.Window) and (name := node.alias.casefold()) not in windows:
                    windows.add(name)
                    pending += filter(None, [self._scope.windows.get(name)])

    def _mistaken_column(self, node: exp.Expression) -> SqlColumn | None:
        """The column that a node works on, where sqlglot has taken its name for something else."""
        path: list[str] = []
        if isinstance(node, exp.Dot) and all(isinstance(it, exp.Dot | exp.Identifier) for it in node.this.walk()):
            # `orders.email.upper()`, or a function in a schema
            path = [it.name for it in node.this.find_all(exp.Identifier, bfs=False)]
        elif isinstance(node, exp.Lambda) and self._tracer.dialect not in SPARK | TRINO:
            path = [it.name for it in node.expressions[:1]]  # `lower(payload -> 'email')`, or a lambda
        return self._scope.find(path) if path else None

    def _check_operation(self, node: exp.Expression) -> None:
        if not isinstance(node, VALUES) or isinstance(node, exp.Columns | exp.Apply):
            raise not_understood(keywords(node), node)
        if isinstance(node, exp.Anonymous) and node.name.lower() in _READS_BY_TEXT:
            raise not_understood(f"{node.name.upper()}()", node)

    def _check_variable(self, name: str) -> None:
        """Refuse a variable that a query has set. Any other variable or parameter is a constant."""
        if name.casefold() in self._tracer.session.loaded_variables:
            raise not_understood(f'the variable "{name}", which a query sets')
        if name.isdigit() and self._tracer.dialect == "snowflake":
            raise not_understood("a column that is named by its position")

    def _at(self, path: list[str], node: exp.Expression) -> SqlColumn:
        self._work.spend(len(self._scope.parts) if len(path) == 1 else 1)
        try:
            if column := self._scope.find(path):
                return column
            if row := self._scope.source(path):
                return self._struct(list(row.columns)).named(path[-1])
            if self._scope.only_filters or _may_be_no_column(node):
                return SqlColumn(path[-1])
            if path[0].casefold() in self._tracer.session.declared_variables:
                self._check_variable(path[0])
                return SqlColumn(path[-1])
            raise untraceable(path[-1] if self._scope.source(path[:-1]) else ".".join(path), self._scope.columns())
        except TraceError as refusal:
            raise TraceError(str(refusal), node) from None

    def _struct_fields(self, node: exp.Expression) -> list[SqlColumn]:
        if isinstance(node, exp.PropertyEQ):
            return [self.of(node.expression).named(node.this.name)]
        star = self.star(node)
        return [self.of(node)] if star is None else list(star.columns)

    def _struct(self, fields: list[SqlColumn]) -> SqlColumn:
        self._work.spend(len(fields))
        return replace(self._work.mixed(fields), fields=tuple(fields))

    def _fields(self, column: SqlColumn) -> Relation:
        if not column.fields and not self._scope.only_filters:
            raise TraceError(f'the fields of "{column.name}" are not known; name them in place of *')
        return Relation(column.fields)


def _may_be_no_column(node: exp.Expression) -> bool:
    """Whether a name that no table has means something else, such as a keyword that sqlglot took for a column."""
    name = node.name.casefold()
    is_unit = name in _TIME_UNITS and isinstance(node.parent, exp.Anonymous) and node.index == 0
    is_built_in = name in _BUILT_IN_NAMES | _FILE_COLUMNS or node.text("table").casefold() in _FILE_COLUMNS
    return is_unit or is_built_in or node.arg_key in (DROPPED, "returning")
