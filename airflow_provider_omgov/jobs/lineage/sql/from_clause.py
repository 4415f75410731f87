"""A FROM clause: its tables, joins, lateral views and pivots, added to a scope from left to right."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import merge
from typing import TYPE_CHECKING

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.clauses import check
from airflow_provider_omgov.jobs.lineage.sql.dialects import KEEPS_USING_IN_PLACE, PUTS_USING_FIRST, UNPIVOTS_NAME_FIRST
from airflow_provider_omgov.jobs.lineage.sql.errors import not_understood
from airflow_provider_omgov.jobs.lineage.sql.relations import Doubt, Relation, SqlColumn
from airflow_provider_omgov.jobs.lineage.sql.scope import QueryScope
from airflow_provider_omgov.jobs.lineage.sql.table_functions import TableFunctions
from airflow_provider_omgov.jobs.lineage.sql.values import ValueTracer

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.lineage.sql.queries import Tracer

_JOIN_KINDS = {"", "INNER", "OUTER", "CROSS", "SEMI", "ANTI", "STRAIGHT_JOIN", "ANY", "ALL"}
_JOIN_METHODS = {"NATURAL", "ASOF", "POSITIONAL"}


class FromClause:
    def __init__(self, tracer: "Tracer", scope: QueryScope) -> None:
        self._tracer, self._scope, self._work = tracer, scope, tracer.work
        self._after_comma = len(scope.parts)
        """Where the left side of the next JOIN starts among the scope's parts."""

    def add(self, node: exp.Expression) -> None:
        """Add a table, query or function, and whatever is joined to it."""
        if isinstance(node, exp.Final):
            self.add(node.this)
            return
        self._tracer.filters(check(node), self._scope)
        if isinstance(node, exp.Subquery) and _is_join(node) and not node.alias and not node.args.get("pivots"):
            FromClause(self._tracer, self._scope).add(node.this)
        else:
            relation, qualifier = self._read(node)
            for pivot in node.args.get("pivots") or ():
                relation = self._pivoted(relation, qualifier, pivot)
                qualifier = [pivot.alias] if pivot.alias else qualifier
            self._scope.add(relation, qualifier)
        self.add_joins(node)

    def add_joins(self, node: exp.Expression) -> None:
        """Add the joins and lateral views of a query or table, in the order in which they were written."""
        joins, views = node.args.get("joins") or [], node.args.get("laterals") or []
        for it in merge(joins, views, key=_position):
            if isinstance(it, exp.Join):
                self._join(it)
            else:
                self.add(it)

    def _read(self, node: exp.Expression) -> tuple[Relation, Sequence[str]]:
        """The node's columns, and the name that qualifies them."""
        qualifier: Sequence[str] = [node.alias] if node.alias else []
        names = node.alias_column_names
        if isinstance(node, exp.Table) and not isinstance(node.this, exp.Func):
            relation, place = self._tracer.table(node, self._scope)
            return relation.renamed(names), qualifier or place
        if isinstance(node, exp.Subquery) and _is_join(node):
            joined = self._scope.inner()
            FromClause(self._tracer, joined).add(node.this)
            return self._work.side_by_side(joined.parts).renamed(names), qualifier
        if isinstance(node, exp.Values):
            return self._tracer.rows(node, self._scope).renamed(names), qualifier
        if isinstance(node.this, exp.Query | exp.Values):
            # DuckDB lets a query see the tables before it, without LATERAL.
            is_lateral = isinstance(node, exp.Lateral) or self._tracer.dialect == "duckdb"
            scope = self._scope if is_lateral else replace(self._scope, parts=[], sources={}, aliases={})
            scope = self._tracer.with_ctes(node, scope)
            return self._tracer.query(node.this, scope).renamed(names), qualifier
        return self._function(node, names), qualifier

    def _function(self, node: exp.Expression, names: list[str]) -> Relation:
        function = node if isinstance(node, exp.Unnest) else node.this
        alias = node.alias or function.alias
        if isinstance(function, exp.Unnest) and function is not node:
            check(function)
            names = names or function.alias_column_names
        counter = function.args.get("offset") if isinstance(function, exp.Unnest) else None
        counter = counter or node.args.get("ordinality")
        counter_name = counter.name if isinstance(counter, exp.Identifier) else "ordinality"
        if counter is True and len(names) > max(1, len(function.expressions) * isinstance(function, exp.Unnest)):
            *names, counter_name = names
        relation = TableFunctions(self._tracer, self._scope).rows(function, alias, names)
        return replace(relation, columns=[*relation.columns, SqlColumn(counter_name)]) if counter else relation

    def _join(self, join: exp.Join) -> None:
        conditions, scope = check(join), self._scope
        if unknown := {join.kind, join.method} - _JOIN_KINDS - _JOIN_METHODS:
            raise not_understood(f"{unknown.pop()} JOIN", join)
        boundary = len(scope.parts)
        if not (conditions or join.kind or join.side or join.method or join.args.get("using")):
            self._after_comma = boundary
        FromClause(self._tracer, scope).add(join.this)
        self._tracer.filters(conditions, scope)
        if join.kind in ("SEMI", "ANTI"):
            del scope.parts[slice(self._after_comma, boundary) if join.side == "RIGHT" else slice(boundary, None)]
            if join.args.get("using") and self._tracer.dialect in PUTS_USING_FIRST:
                kept = self._work.side_by_side(scope.parts[self._after_comma :])
                first = [kept.one(it.name) for it in join.args["using"]]
                rest = [it for it in kept.columns if it not in first]
                scope.parts[self._after_comma :] = [replace(kept, columns=[*first, *rest])]
        elif join.method == "NATURAL" or join.args.get("using"):
            left = self._work.side_by_side(scope.parts[self._after_comma : boundary])
            right = self._work.side_by_side(scope.parts[boundary:])
            scope.parts[self._after_comma :] = [self._using(join, left, right)]

    def _using(self, join: exp.Join, left: Relation, right: Relation) -> Relation:
        """Both sides as one relation, which has each column of USING once."""
        names = [it.name for it in join.args.get("using") or (it for it in left.columns if right.find(it.name))]
        sides = {"LEFT": [left], "RIGHT": [right]}.get(join.side, [left, right])
        shared = {name.casefold(): self._work.either([side.one(name) for side in sides]) for name in names}
        rest_left = [it for it in left.columns if it.name.casefold() not in shared]
        rest_right = [it for it in right.columns if it.name.casefold() not in shared]
        first = [*shared.values(), *rest_left, *rest_right]
        in_place = [*(shared.get(it.name.casefold(), it) for it in left.columns), *rest_right]
        doubt, dialect = max(left.doubt, right.doubt), self._tracer.dialect
        if dialect in KEEPS_USING_IN_PLACE:
            return Relation(in_place, doubt)
        if dialect not in PUTS_USING_FIRST:  # it may do either, show both columns, or turn a RIGHT JOIN around
            doubt = max(doubt, Doubt.WIDTH if first == in_place and join.side != "RIGHT" else Doubt.ORDER)
        return Relation(first, doubt)

    def _pivoted(self, source: Relation, qualifier: Sequence[str], pivot: exp.Pivot) -> Relation:
        check(pivot)
        scope = self._scope.inner()
        scope.add(source, qualifier)
        values, doubt = ValueTracer(self._tracer, scope), source.doubt
        if pivot.unpivot and len(pivot.fields) == 1:
            listed = [_items(it.unalias()) for it in pivot.fields[0].expressions]
            names = [it.name for group in pivot.expressions for it in _items(group)]
            used = [it for group in listed for it in group]
            cells = zip(*([values.of(it) for it in group] for group in listed), strict=True)
            made = [self._work.either(it).named(name) for name, it in zip(names, cells, strict=True)]
            made.insert(0, SqlColumn(pivot.fields[0].this.name))
            doubt = doubt if self._tracer.dialect in UNPIVOTS_NAME_FIRST else Doubt.ORDER
        elif not pivot.unpivot and len(pivot.fields) == 1 and _lists_values(pivot):
            used, sums = [*pivot.expressions, pivot.fields[0].this], [values.of(it) for it in pivot.expressions]
            made = [sums[at % len(sums)].named(it.name) for at, it in enumerate(pivot.args["columns"])]
        else:
            raise not_understood("a PIVOT that does not list its columns", pivot)
        consumed = {column.name.casefold() for it in used for column in it.find_all(exp.Column)}
        kept = [it for it in source.columns if it.name.casefold() not in consumed]
        self._work.spend(len(kept))
        return Relation([*kept, *made], doubt).renamed(pivot.alias_column_names)


def _is_join(node: exp.Subquery) -> bool:
    """Whether the parentheses hold tables, as in `(a JOIN b ON …)`, and not one query."""
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_join(inner)
    return not isinstance(inner, exp.Query | exp.Values) or bool(isinstance(inner, exp.Values) and inner.alias)


def _position(node: exp.Expression) -> int:
    return next((it.meta["start"] for it in node.walk() if "start" in it.meta), 0)


def _items(node: exp.Expression) -> list[exp.Expression]:
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]


def _lists_values(pivot: exp.Pivot) -> bool:
    listed = pivot.fields[0].expressions
    is_open = any(it.find(exp.PivotAny, exp.Query) for it in listed)
    return bool(listed) and not is_open and len(pivot.args.get("columns") or ()) == len(listed) * len(pivot.expressions)
