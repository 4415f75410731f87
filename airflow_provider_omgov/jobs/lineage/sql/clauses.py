"""Every clause that the tracer knows. Any other is refused, so that nothing new in sqlglot can be passed over."""

from dataclasses import dataclass

from sqlglot import exp
from sqlglot.helper import ensure_list

from airflow_provider_omgov.jobs.lineage.sql.errors import keywords, not_understood


@dataclass(frozen=True)
class Clauses:
    """Names of a node's arguments, divided by spaces."""

    traced: str
    """The arguments that the code for this node traces."""
    move_no_value: str = ""
    """Those that choose, sort or store rows. A table that they read gives an edge, but no column link."""


_ON_ROWS = "order limit offset sort cluster distribute locks sample settings format options"
_SET_OPERATION = Clauses("with_ this expression by_name", f"distinct {_ON_ROWS}")

KNOWN: dict[type[exp.Expression], Clauses] = {
    exp.Insert: Clauses(
        "with_ this expression source by_name conflict returning",
        "hint overwrite where exists alternative ignore default settings",
    ),
    exp.OnConflict: Clauses("expressions duplicate", "action conflict_keys index_predicate constraint where"),
    exp.Update: Clauses("with_ this expressions from_ returning", "where order limit options"),
    exp.Delete: Clauses("with_ returning", "this using where order limit tables cluster"),
    exp.Returning: Clauses("", "expressions"),
    exp.Merge: Clauses("with_ this using whens returning", "on using_cond"),
    exp.When: Clauses("matched source then", "condition"),
    exp.Create: Clauses(
        "with_ this kind expression properties clone", "exists replace refresh indexes no_schema_binding"
    ),
    exp.Clone: Clauses("this", "shallow copy"),
    exp.Into: Clauses("this temporary", "unlogged"),
    exp.With: Clauses("expressions recursive"),
    exp.CTE: Clauses("this alias", "materialized"),
    exp.Select: Clauses(
        "with_ expressions from_ joins laterals windows kind for_",
        f"hint distinct operation_modifiers prewhere where group having qualify connect {_ON_ROWS}",
    ),
    exp.Union: _SET_OPERATION,
    exp.Intersect: _SET_OPERATION,
    exp.Except: _SET_OPERATION,
    exp.Subquery: Clauses("with_ this alias joins laterals pivots", _ON_ROWS),
    exp.Values: Clauses("expressions alias joins", "order limit offset"),
    exp.Table: Clauses(
        "this db catalog alias joins laterals pivots ordinality",
        "hints system_time version when only partition sample indexed",
    ),
    exp.Join: Clauses("this side kind using method", "on global_ hint match_condition directed"),
    exp.Lateral: Clauses("this alias ordinality", "view outer cross_apply"),
    exp.Unnest: Clauses("expressions alias offset joins", "explode_array"),
    exp.TableFromRows: Clauses("this alias joins", "sample"),
    exp.Pivot: Clauses("alias expressions fields unpivot columns", "include_nulls default_on_null"),
    exp.Star: Clauses("except_ replace rename"),
}

PROPERTIES = (
    *(exp.TemporaryProperty, exp.VolatileProperty, exp.GlobalProperty, exp.MaterializedProperty, exp.LikeProperty),
    *(exp.WithDataProperty, exp.PartitionedByProperty),
    # The rest say how a table is stored or who may use it.
    *(exp.Property, exp.ExternalProperty, exp.UnloggedProperty, exp.TransientProperty, exp.SecureProperty),
    *(exp.DynamicProperty, exp.IcebergProperty, exp.StreamingTableProperty, exp.AlgorithmProperty, exp.SetProperty),
    *(exp.DefinerProperty, exp.SqlSecurityProperty, exp.ForceProperty, exp.OnCommitProperty, exp.EngineProperty),
    *(exp.FileFormatProperty, exp.SchemaCommentProperty, exp.DistributedByProperty, exp.CopyGrantsProperty),
    *(exp.DistKeyProperty, exp.DistStyleProperty, exp.SortKeyProperty, exp.BackupProperty, exp.NoPrimaryIndexProperty),
    *(exp.CharacterSetProperty, exp.CollateProperty, exp.AutoIncrementProperty, exp.RowFormatProperty, exp.Cluster),
    *(exp.ClusteredByProperty, exp.LocationProperty, exp.RowFormatDelimitedProperty, exp.Tags),
)
"""The properties that CREATE TABLE and CREATE VIEW may have."""

# These make a value only from their own arguments, whatever those are called.
VALUES = (
    *(exp.Func, exp.Binary, exp.Unary, exp.Predicate, exp.Bracket, exp.Slice, exp.Tuple, exp.Alias, exp.Distinct),
    *(exp.Window, exp.WindowSpec, exp.Filter, exp.Where, exp.WithinGroup, exp.Order, exp.Ordered, exp.Limit),
    *(exp.IgnoreNulls, exp.RespectNulls, exp.HavingMax, exp.Interval, exp.AtTimeZone, exp.FromTimeZone, exp.Lambda),
    *(exp.JSONKeyValue, exp.JSONValue, exp.JSON, exp.FormatJson, exp.OnCondition, exp.JSONExtractQuote, exp.Variadic),
    *(exp.JSONPath, exp.JSONPathPart, exp.JSONSchema, exp.JSONColumnDef, exp.OpenJSONColumnDef, exp.Introducer),
    *(exp.OverflowTruncateBehavior, exp.Prior, exp.WeekStart),
)
CONSTANTS = (
    *(exp.Literal, exp.Null, exp.Boolean, exp.National, exp.RawString, exp.ByteString, exp.HexString, exp.BitString),
    *(exp.UnicodeString, exp.Heredoc, exp.DataType, exp.Var, exp.Identifier, exp.IntervalSpan, exp.CharacterSet),
    *(exp.SessionParameter, exp.Pseudocolumn),
)


def check(node: exp.Expression, *also_traced: str) -> list[exp.Expression]:
    """Refuse a node or a clause that is not known. Returns the clauses that move no value."""
    if (known := KNOWN.get(type(node))) is None:
        raise not_understood(keywords(node), node)
    traced, move_no_value = (*known.traced.split(), *also_traced), known.move_no_value.split()
    others: list[exp.Expression] = []
    for name, value in node.args.items():
        nodes = [it for it in ensure_list(value) if isinstance(it, exp.Expression)]
        if name in move_no_value:
            others += nodes
        elif value and name not in traced:
            clause = name.strip("_").replace("_", " ").upper()
            raise not_understood(f"the {clause} of this {keywords(node)}", nodes[0] if nodes else node)
    return others
