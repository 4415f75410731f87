"""Writes DuckDB's SQL for an engine. sqlglot does that, apart from what it would leave with another meaning."""

from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn

from sqlglot import ErrorLevel, Generator, UnsupportedError, exp
from sqlglot.dialects.spark import Spark
from sqlglot.dialects.starrocks import StarRocks
from sqlglot.dialects.trino import Trino

from airflow_provider_omgov.jobs.rows.measuring.engines.patterns import for_java, replacing_in_java
from airflow_provider_omgov.sources.sql_engine import QueryError

_Type = exp.DataType.Type
_MAX_LENGTH = 1_000_000
_MOST_COMPARED = 20
_UNITS = ("YEAR", "QUARTER", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND")
_INTEGERS = (_Type.TINYINT, _Type.SMALLINT, _Type.INT, _Type.BIGINT)
_PARTS = {"DOW": exp.DayOfWeek, "DAYOFWEEK": exp.DayOfWeek, "SECOND": exp.Second}
_SPACES = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))  # what DuckDB trims
# DuckDB counts a negative start from the end, takes 0 for the place before the text, and a negative length backwards.
_PLACE = "({start} + CASE WHEN {start} < 0 THEN LENGTH({this}) + 1 ELSE 0 END)"
_FIRST = f"GREATEST(1, {_PLACE} + LEAST({{length}}, 0))"
_HAS_ITEM = "CASE WHEN {found} THEN TRUE WHEN {{this}} IS NOT NULL AND {{expression}} IS NOT NULL THEN FALSE END"
_ON_EVERY_ENGINE: dict[Any, str | None] = {
    "fsum": "SUM({this})",
    "favg": "AVG({this})",
    "octet_length": "LENGTH({this})",
    exp.IsInf: "(ABS({this}) > 1.7976931348623157e308 AND NOT {is_nan})",
    exp.IsNan: "CASE WHEN {this} IS NOT NULL THEN {is_nan} END",
    exp.Left: "SUBSTR({this}, 1, {expression} + CASE WHEN {expression} < 0 THEN LENGTH({this}) ELSE 0 END)",
    exp.Right: "SUBSTR({this}, 1 + CASE WHEN {expression} > LENGTH({this}) THEN 0"
    " WHEN {expression} < 0 THEN -{expression} ELSE LENGTH({this}) - {expression} END)",
    exp.Substring: f"SUBSTR({{this}}, {_FIRST},"
    f" {_PLACE} + CASE WHEN {{length}} < 0 THEN 0 ELSE {{length}} END - {_FIRST})",
    exp.Div: "(CAST({this} AS DOUBLE) / {expression})",
    exp.RegexpExtract: None,
    exp.RegexpReplace: None,
}


class DialectWriter(Generator):
    """What the writers for all engines share."""

    FORMS: ClassVar[Mapping[Any, str | None]]
    """The engine's SQL for a kind of node, for a type, or for one of our own functions by name. None refuses it."""
    UNREAD_TYPES: ClassVar[tuple[str, ...]] = ("UNKNOWN",)
    """The types of column that the engine cannot measure."""
    IS_STANDARD = False
    """If not, a backslash escapes in text and in LIKE."""
    HAS_NESTED_NAMESPACES = False
    GIVES_NESTED_CELLS = False
    """Whether its client gives lists and maps with the names inside them, which masking needs."""
    KNOWS_OLD_SCHEMAS = True
    """Whether it is known to show a snapshot with the columns that the table had then."""

    def written(self, tree: exp.Expression) -> str:
        try:
            return self.generate(self._rewritten(tree.copy()), copy=False)
        except UnsupportedError:
            raise QueryError("the engine lacks some of its SQL; write it another way") from None

    def _rewritten(self, tree: exp.Expression) -> exp.Expression:
        for node in reversed(list(tree.bfs())):  # children first
            if (new := self.rewrite(node)) is not node:
                node.replace(new)
        return tree

    def rewrite(self, node: exp.Expression) -> exp.Expression:
        """A node that means on the engine what this one means in DuckDB."""
        if isinstance(node, exp.Extract):
            if (unit := node.name.upper()) in _PARTS:
                return _PARTS[unit](this=node.expression)
            return node if unit in (*_UNITS, "WEEK") else _refuse(f"extracting the {unit}")
        if isinstance(node, exp.DateDiff):  # DuckDB counts the boundaries that lie between, and not whole units
            if (unit := node.text("unit").upper().removesuffix("S")) not in _UNITS:
                _refuse(f"date_diff by the {unit}")
            ends = (exp.cast(it, _Type.TIMESTAMPNTZ) for it in (node.this, node.expression))
            this, other = (exp.TimestampTrunc(this=it, unit=exp.var(unit)) for it in ends)
            return exp.DateDiff(this=this, expression=other, unit=exp.var(unit))
        if isinstance(node, exp.Greatest | exp.Least):  # DuckDB passes over nulls
            given = [node.this, *node.expressions]
            if len(given) > _MOST_COMPARED or any(it.find(exp.Anonymous) for it in given):  # it grows with the square
                _refuse(f"a long or nested {node.key}")
            return exp.Anonymous(this=node.key, expressions=[exp.func("COALESCE", it, *given) for it in given])
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            return exp.paren(exp.NullSafeEQ(this=exp.paren(node.this), expression=node.expression))
        if isinstance(node, exp.Avg):  # an engine's mean of decimals has few digits
            value = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
            value.replace(exp.cast(value, _Type.DOUBLE))
        if isinstance(node, exp.Substring) and not node.args.get("length"):
            node.set("length", exp.Literal.number(2**30))
        if isinstance(node, exp.Trim) and not node.expression:
            node.set("expression", exp.Literal.string(_SPACES))
        if isinstance(node, exp.SplitPart) and not ((mark := node.args["delimiter"]).is_string and mark.name):
            _refuse("split_part by an empty or computed text")
        if isinstance(node, exp.Concat | exp.ConcatWs):
            node.set("expressions", [exp.cast(it, _Type.TEXT, copy=False) for it in node.expressions])
        if isinstance(node, exp.ConcatWs):  # sqlglot would have one NULL make it NULL
            return exp.Anonymous(this="CONCAT_WS", expressions=node.expressions)
        if not self.IS_STANDARD and isinstance(node, exp.Like | exp.ILike) and not isinstance(node.parent, exp.Escape):
            one, two = exp.Literal.string("\\"), exp.Literal.string("\\\\")
            node.set("expression", exp.Replace(this=node.expression, expression=one, replacement=two))
        if isinstance(node, exp.Cast) and node.is_type(*_INTEGERS):  # DuckDB rounds
            exact = type(node)(this=node.this, to=exp.DataType.build("DECIMAL(38, 18)"), safe=node.args.get("safe"))
            node.set("this", exp.Round(this=exact))
        return node

    def pattern(self, pattern: str) -> str:
        """One of RE2's patterns for this engine."""
        return pattern

    def sql(self, expression: Any, key: str | None = None, comment: bool = True) -> str:
        if key or not isinstance(expression, exp.Expression):
            return super().sql(expression, key, comment)
        kind: Any = expression.name.lower() if isinstance(expression, exp.Anonymous) else type(expression)
        kind = expression.this if isinstance(expression, exp.DataType) else kind
        if isinstance(expression, exp.RegexpLike | exp.RegexpFullMatch):
            return self._matching(expression)
        if isinstance(expression, exp.Nullif) and expression.expression.sql() == "CAST('NaN' AS DOUBLE)":
            return self._filled("CASE WHEN NOT {is_nan} THEN {this} END", expression)
        if isinstance(expression, exp.Cast) and expression.is_type("decimal") and expression.find(exp.Column):
            # Java reads the digits of any script as a decimal, but not as a double.
            cast = f"{'TRY_' * isinstance(expression, exp.TryCast)}CAST({{this}} AS"
            return self._filled(
                f"CASE WHEN {cast} DOUBLE) IS NOT NULL THEN {cast} {self.sql(expression.to)}) END", expression
            )
        if kind in self.FORMS:
            return self._filled(self.FORMS[kind] or _refuse(kind.sql_name()), expression)
        return super().sql(expression, key, comment=False)

    def escape_str(self, text: str, *args: Any, **kwargs: Any) -> str:
        """sqlglot would write a vertical tab as an escape that these engines take for a plain v."""
        return text.replace("'", "''") if self.IS_STANDARD else text.replace("\\", "\\\\").replace("'", "\\'")

    def _filled(self, form: str, node: exp.Expression) -> str:
        if isinstance(node, exp.DataType):
            return form
        given = {"this": node.expressions[0]} if isinstance(node, exp.Anonymous) else node.args
        parts = {name: f"({self.sql(it)})" for name, it in given.items() if isinstance(it, exp.Expression)}
        parts["is_nan"] = str(self.FORMS["is_nan"]).format(**parts)
        if len(filled := form.format(**parts)) > _MAX_LENGTH:  # a form may repeat its argument
            raise QueryError("its SQL is nested too deeply for an engine")
        return filled

    def _matching(self, node: exp.RegexpLike | exp.RegexpFullMatch) -> str:
        pattern = self.pattern(_plain_pattern(node, node.args.get("flag") or node.args.get("options")))
        pattern = rf"\A(?:{pattern})\z" if isinstance(node, exp.RegexpFullMatch) else pattern
        return f"({super().sql(exp.RegexpLike(this=exp.paren(node.this), expression=exp.Literal.string(pattern)))})"


def _plain_pattern(node: exp.Expression, flags: object) -> str:
    if flags or not node.expression.is_string:
        raise QueryError("on an engine, a pattern must be plain text in quotes, with any flag in it, as in (?i)")
    return node.expression.name


def _refuse(what: str) -> NoReturn:
    raise QueryError(f"{what.lower()} does not mean the same on this engine as in DuckDB; write it another way")


class _Spark(DialectWriter, Spark.Generator):
    FORMS = _ON_EVERY_ENGINE | {
        "is_nan": "ISNAN({this})",
        "epoch_us": "UNIX_MICROS(CAST({this} AS TIMESTAMP))",
        exp.ArrayContains: _HAS_ITEM.format(found="ARRAY_CONTAINS({this}, {expression})"),
        exp.DayOfWeek: "(DAYOFWEEK({this}) - 1)",
        _Type.INT128: "DECIMAL(38, 0)",
    }
    UNREAD_TYPES = ("UNKNOWN", "TIME")
    HAS_NESTED_NAMESPACES = GIVES_NESTED_CELLS = True

    def rewrite(self, node: exp.Expression) -> exp.Expression:
        # Spark 4.1's planner fails on a COALESCE that is a condition.
        if isinstance(node, exp.Coalesce) and [type(it) for it in node.expressions] == [exp.Boolean]:
            is_true = node.expressions[0].this
            same = exp.paren(exp.NullSafeEQ(this=exp.paren(node.this), expression=exp.Boolean(this=not is_true)))
            return exp.paren(exp.not_(same)) if is_true else same
        if isinstance(node, exp.RegexpExtract):
            pattern = self.pattern(_plain_pattern(node, node.args.get("parameters")))
            return exp.Anonymous(
                this="REGEXP_EXTRACT", expressions=[node.this, exp.Literal.string(pattern), node.args["group"]]
            )
        if isinstance(node, exp.RegexpReplace):
            flags, replacement = node.args.get("modifiers"), node.args.get("replacement")
            is_global = flags == exp.Literal.string("g")
            pattern = self.pattern(_plain_pattern(node, not is_global and flags))
            if not (replacement and replacement.is_string):
                raise QueryError("on an engine, a pattern's replacement must be plain text in quotes")
            texts = map(exp.Literal.string, replacing_in_java(pattern, replacement.name, is_global))
            return exp.Anonymous(this="REGEXP_REPLACE", expressions=[node.this, *texts])
        return super().rewrite(node)

    def pattern(self, pattern: str) -> str:
        return for_java(pattern, any_case="(?iu)", script="Is")


class _Trino(DialectWriter, Trino.Generator):
    FORMS = _ON_EVERY_ENGINE | {
        "is_nan": "IS_NAN({this})",
        "epoch_us": "(DATE_DIFF('second', TIMESTAMP '1970-01-01', DATE_TRUNC('second', {this})) * 1000000"
        " + CAST(SUBSTR(CAST({this} AS VARCHAR), -6) AS BIGINT))",
        exp.TimeToUnix: "(HOUR({this}) * 3600 + MINUTE({this}) * 60"
        " + CAST(SUBSTR(CAST({this} AS VARCHAR), 7) AS DOUBLE))",
        exp.DayOfWeek: "(DAY_OF_WEEK({this}) % 7)",
        exp.IntDiv: "({this} / {expression})",
        exp.ArrayContains: _HAS_ITEM.format(found="CONTAINS({this}, {expression})"),
        exp.Contains: "(STRPOS({this}, {expression}) > 0)",
        exp.EndsWith: "STARTS_WITH(REVERSE({this}), REVERSE({expression}))",
        exp.SplitPart: "IF({this} IS NOT NULL, COALESCE(SPLIT_PART({this}, {delimiter}, {part_index}), ''))",
        _Type.INT128: "DECIMAL(38, 0)",
        # Without these digits, a cast rounds to milliseconds.
        _Type.TIME: "TIME(6)",
        _Type.TIMESTAMPNTZ: "TIMESTAMP(6)",
        _Type.TIMESTAMP: "TIMESTAMP(6)",
        _Type.TIMESTAMPTZ: "TIMESTAMP(6) WITH TIME ZONE",
    }
    IS_STANDARD = True

    def pattern(self, pattern: str) -> str:
        return for_java(pattern, any_case="(?i)", script="")


class _StarRocks(DialectWriter, StarRocks.Generator):
    FORMS = _ON_EVERY_ENGINE | {
        "is_nan": "({this} <> {this})",
        "epoch_us": "MICROSECONDS_DIFF({this}, CAST('1970-01-01' AS DATETIME))",
        exp.DayOfWeek: "(DAYOFWEEK({this}) - 1)",
        exp.IntDiv: "({this} DIV {expression})",
        exp.ApproxQuantile: "PERCENTILE_APPROX({this}, {quantile})",
        _Type.INT128: "DECIMAL(38, 0)",
    }
    UNREAD_TYPES = ("UNKNOWN", "TIME", "UUID")
    KNOWS_OLD_SCHEMAS = False

    def rewrite(self, node: exp.Expression) -> exp.Expression:
        if isinstance(node := super().rewrite(node), exp.Trim):  # it documents no TRIM with FROM
            name = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}.get(node.args.get("position") or "", "TRIM")
            return exp.Anonymous(this=name, expressions=[node.this, node.expression])
        return node


def writer_for(dialect: str) -> DialectWriter:
    writer = {"spark": _Spark, "trino": _Trino, "starrocks": _StarRocks}[dialect]
    return writer(dialect=dialect, identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)
