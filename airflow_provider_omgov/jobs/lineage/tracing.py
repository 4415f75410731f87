"""Which tables a query reads, and which of their columns each of its own comes from."""

from collections.abc import Iterator, Sequence

from sqlglot import exp
from sqlglot.lineage import to_node
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import build_scope

from airflow_provider_omgov.model.errors import ConfigurationError
from airflow_provider_omgov.model.suggestions import did_you_mean

Origins = set[tuple[int, str]]
"""Each the position of a table among those read, and one of its columns."""


def tables_read(query: exp.Query) -> list[exp.Table]:
    named = (table for table in query.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
    return [table for table in named if table.db or table.name.lower() not in set(_ctes_in_sight(table))]


def trace(query: exp.Query, columns: Sequence[Sequence[str]], dialect: str) -> list[tuple[str, Origins]]:
    """The query's columns in order, in lower case. `columns` are those of each table read. This changes the query."""
    for index, table in enumerate(tables_read(query)):
        _rename(table, f"table_{index}", query)
    for alias in (unnest.args.get("alias") for unnest in query.find_all(exp.Unnest)):
        if alias and alias.this and not alias.columns:  # Postgres names the column after the alias
            alias.set("columns", [alias.this.copy()])
    for identifier in query.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
        identifier.set("quoted", True)
    schema: dict[str, object] = {
        f"table_{i}": dict.fromkeys(names, "unknown") for i, names in enumerate(columns) if names
    }
    # All is in lower case now, and must stay so whatever the dialect would do.
    dialect = f"{dialect}, normalization_strategy=case_sensitive"
    scope = build_scope(
        qualify(query, schema=schema, dialect=dialect, validate_qualify_columns=False, infer_schema=False)
    )
    if scope is None or not isinstance(scope.expression, exp.Query):
        return []

    traced = []
    for position, select in enumerate(scope.expression.selects):
        origins: Origins = set()
        for node in to_node(position, scope, dialect, trim_selects=False).walk():
            _check_spelled_out(node.expression)
            name = exp.to_column(node.name).name if not node.downstream and node.name.startswith('"') else node.name
            if isinstance(node.source, exp.Table) and node.source.name.startswith("table_"):
                origins.add((int(node.source.name.removeprefix("table_")), name))
            elif isinstance(node.source, exp.Placeholder):
                hint = did_you_mean(name, (column for names in columns for column in names if column != name))
                raise ConfigurationError(f'the column "{name}" cannot be traced to one table{hint}')
        traced.append((select.alias_or_name, origins))
    return traced


def _check_spelled_out(expression: exp.Expression) -> None:
    stars = (star for star in expression.find_all(exp.Star) if not isinstance(star.parent, exp.Count))
    if isinstance(expression, exp.Alias | exp.Column | exp.Star) and (expression.find(exp.TableColumn) or any(stars)):
        raise ConfigurationError("it passes on a whole row, whose columns cannot be told apart; declare its edges")


def _ctes_in_sight(table: exp.Table) -> Iterator[str]:
    """A WITH's own queries see only those before them, unless it is recursive."""
    node: exp.Expression = table
    while parent := node.parent:
        if isinstance(parent, exp.With):
            yield from (cte.alias.lower() for cte in parent.expressions[: (node.index or 0) + bool(parent.recursive)])
        elif not isinstance(node, exp.With) and (ctes := parent.args.get("with_")):
            yield from (cte.alias.lower() for cte in ctes.expressions)
        node = parent


def _rename(table: exp.Table, stand_in: str, query: exp.Query) -> None:
    """One plain name for each table, however it was qualified or quoted."""
    if not table.alias:
        table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name)))
    for column in query.find_all(exp.Column):
        if table.db and (column.db, column.table) == (table.db, table.name):
            column.set("db", None)
            column.set("catalog", None)
    table.set("this", exp.to_identifier(stand_in))
    table.set("db", None)
    table.set("catalog", None)
