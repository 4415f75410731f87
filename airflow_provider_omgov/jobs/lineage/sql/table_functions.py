"""The columns of functions that make rows from their arguments, such as UNNEST and explode."""

import re
from collections.abc import Sequence

from sqlglot import exp

from airflow_provider_omgov.jobs.lineage.sql.dialects import POSTGRES, SPARK, STARROCKS, TRINO
from airflow_provider_omgov.jobs.lineage.sql.errors import TraceError, keywords, not_understood
from airflow_provider_omgov.jobs.lineage.sql.relations import Doubt, Relation, SqlColumn
from airflow_provider_omgov.jobs.lineage.sql.values import ValueTracer

# Functions whose every column comes from all their arguments, with their columns' names. An empty one is the alias.
_COLUMNS = {
    r"jsonb?_each(_text)?": ("key", "value"),
    r"jsonb?_array_elements(_text)?|string_split": ("value",),
    r"split_to_table": ("seq", "index", "value"),
    r"open_?json": ("key", "value", "type"),
    r"flatten": ("seq", "key", "path", "index", "value", "this"),
    r"unnest_bitmap": ("unnest_bitmap",),
    r"(exploding_)?generate_series|sequence|generate_subscripts|range|numbers|generator": ("",),
    r"jsonb?_(object_keys|path_query|to_record(set)?)|regexp_(split_to_table|matches)|string_to_table": ("",),
    r"json_?table|json_tuple|parse_url_tuple": ("",),
}
_SPREADS_STRUCTS = POSTGRES | TRINO | {"", "bigquery"}
"""Dialects where UNNEST gives a column for each field of an array's structs."""


def name_of(function: exp.Expression) -> str:
    """The function's name in lower case, as sqlglot knows it."""
    is_known = isinstance(function, exp.Func) and not isinstance(function, exp.Anonymous)
    return keywords(function).lower().replace(" ", "_") if is_known else function.name.lower()


def is_generator(node: exp.Expression, dialect: str) -> bool:
    """Whether it is one of Spark's functions that give several columns, even in a select list."""
    names = r"(pos)?explode(_outer)?|inline(_outer)?|stack|json_tuple|parse_url_tuple"
    return dialect in SPARK and isinstance(node, exp.Func) and bool(re.fullmatch(names, name_of(node)))


class TableFunctions(ValueTracer):
    """Traces the functions that give rows."""

    def rows(self, function: exp.Expression, alias: str, names: Sequence[str]) -> Relation:
        """The function's columns, under `names` as far as those go."""
        name, dialect = name_of(function), self._tracer.dialect
        arguments = list(function.iter_expressions())
        if name == "table" and len(arguments) == 1:
            return self.rows(arguments[0], alias, names)
        if isinstance(function, exp.Unnest) or (name == "explode" and dialect not in {*SPARK, "snowflake"}):
            return self._unnest(function.expressions if name == "unnest" else arguments, alias, names)
        if name.endswith(("explode", "explode_outer")) and dialect != "snowflake":
            return self._explode(arguments[0], names, with_position=name.startswith("pos"))
        if name in ("inline", "inline_outer") and arguments:
            return self._spread(self.of(arguments[0]), names)
        if name == "stack" and arguments and arguments[0].is_int and (rows := int(arguments[0].name)):
            cells = [self.of(it) for it in arguments[1:]]
            width = -(-len(cells) // rows)
            stacked = [self._work.either(cells[at::width]).named(f"col{at}") for at in range(width)]
            return Relation(stacked).renamed(names)
        name = "flatten" if name == "explode" else name
        own = next((columns for pattern, columns in _COLUMNS.items() if re.fullmatch(pattern, name)), None)
        if own is None:
            raise not_understood(f"the table function {name.upper()}()", function)
        whole = self.of(function)
        declared = function.find_all(exp.JSONColumnDef, exp.OpenJSONColumnDef, bfs=False)
        own = tuple(it.name for it in declared if it.name) or own
        default = "id" if name == "range" and dialect in SPARK else alias or name.removeprefix("exploding_")
        columns = [whole.named(it or default) for it in (*names, *own[len(names) :])]
        return Relation(columns, Doubt.NONE if names else Doubt.WIDTH)

    def _unnest(self, arrays: list[exp.Expression], alias: str, names: Sequence[str]) -> Relation:
        elements = [self.of(it) for it in arrays]
        spreads = self._tracer.dialect in _SPREADS_STRUCTS
        if len(names) == len(elements) and not (spreads and len(names) > 1 and any(it.fields for it in elements)):
            return Relation(elements).renamed(names)
        if len(elements) == 1 and names:
            return self._spread(self._map(arrays[0]) or elements[0], names)
        default = "unnest" if self._tracer.dialect in STARROCKS or len(elements) > 1 else alias or "unnest"
        columns = [column for it in elements for column in (spreads and it.fields) or [it.named(default)]]
        if len(names) > len(columns):
            raise TraceError(
                "it is not known which array of its UNNEST gives which column; unnest them one by one", arrays[0]
            )
        return Relation(columns, Doubt.WIDTH if spreads else Doubt.NONE).renamed(names)

    def _explode(self, argument: exp.Expression, names: Sequence[str], *, with_position: bool) -> Relation:
        """Return the columns of `explode`: `col` for an array, and `key` and `value` for a map."""
        element, position = self._map(argument) or self.of(argument), [SqlColumn("pos")] * with_position
        is_map = [it.name for it in element.fields] == ["key", "value"]
        if len(names) - with_position == 2 or (is_map and not names):
            columns = list(element.fields) if is_map else [SqlColumn(it, element.origins) for it in ("key", "value")]
        else:
            columns = [element.named("col")]
        return Relation([*position, *columns], Doubt.WIDTH).renamed(names)

    def _spread(self, element: SqlColumn, names: Sequence[str]) -> Relation:
        """A column for each field of a struct."""
        if names and len(names) != len(element.fields):
            return Relation([SqlColumn(name, element.origins) for name in names])
        if not element.fields:
            raise TraceError(f'the fields of "{element.name}" are not known; name the columns after the function')
        return Relation(element.fields).renamed(names)

    def _map(self, node: exp.Expression) -> SqlColumn | None:
        """A map that is written out, as a struct of its keys and its values."""
        if not isinstance(node, exp.Map | exp.VarMap) or not node.args.get("values"):
            return None
        key, value = (self.of(node.args[it]) for it in ("keys", "values"))
        return SqlColumn("", self._work.mixed([key, value]).origins, (key.named("key"), value.named("value")))
