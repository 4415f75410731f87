"""Where dialects give the same SQL different meanings."""

from sqlglot import Dialects

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean

_OTHER_NAMES = {"ansi": "", "sparksql": "spark", "mariadb": "mysql", "postgresql": "postgres", "mssql": "tsql"}

SPARK = frozenset({"spark", "spark2", "databricks", "hive"})
TRINO = frozenset({"trino", "presto", "athena", "dune"})
STARROCKS = frozenset({"starrocks", "doris"})
POSTGRES = frozenset({"postgres", "redshift", "materialize", "risingwave"})
TSQL = frozenset({"tsql", "fabric"})

HIDES_ALIASES = TRINO | TSQL | {"postgres", "mysql", "oracle", "sqlite", "bigquery"}
"""Dialects where a select list cannot use the aliases that it has given."""
ALWAYS_RECURSIVE = TSQL | {"oracle", "snowflake", "sqlite"}
"""Dialects where a CTE can use itself without the word RECURSIVE."""
PUTS_USING_FIRST = POSTGRES | TRINO | SPARK | {"", "bigquery", "oracle"}
"""Dialects where `*` starts with the columns that USING lists."""
KEEPS_USING_IN_PLACE = frozenset({"duckdb", "sqlite"})
UNPIVOTS_NAME_FIRST = SPARK | {"duckdb", "snowflake", "oracle"}
RENAMES_INTO_CURRENT_SCHEMA = frozenset({"presto", "athena", "mysql", "snowflake", "hive", "clickhouse"})
"""Dialects where a renamed table moves to the current schema. Elsewhere it stays in its own."""
TEMPORARY_IN_SCHEMA = STARROCKS | {"mysql", "snowflake"}
"""Dialects where a temporary table is in the current schema, and hides a stored one from a full name too."""
SKIPS_GENERATED_COLUMNS = TSQL | {"mysql", "oracle", "sqlite", "clickhouse"}
"""Dialects where an INSERT without a list leaves out identity, computed or invisible columns."""
HAS_DUAL = frozenset({"oracle", "mysql", "starrocks", "snowflake"})
USES_CATALOG_OR_SCHEMA = SPARK | {"duckdb"}
"""Dialects where `USE name` may name a catalog or a schema."""


def sqlglot_name(dialect: str) -> str:
    """sqlglot's name for the dialect that a user gave. It is empty for `ansi`."""
    name, known = _OTHER_NAMES.get(dialect.lower(), dialect.lower()), [it.value for it in Dialects]
    if name not in known:
        raise ConfigurationError(f'dialect="{dialect}" is not known{did_you_mean(name, known)}')
    return name
