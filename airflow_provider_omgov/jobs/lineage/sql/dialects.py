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
"""A select list cannot use the aliases that it has given."""
ALWAYS_RECURSIVE = TSQL | {"oracle", "snowflake", "sqlite"}
"""A CTE can use itself without the word RECURSIVE."""
PUTS_USING_FIRST = POSTGRES | TRINO | SPARK | {"", "bigquery", "oracle"}
"""`*` starts with the columns that USING lists."""
KEEPS_USING_IN_PLACE = frozenset({"duckdb", "sqlite"})
UNPIVOTS_NAME_FIRST = SPARK | {"duckdb", "snowflake", "oracle"}
RENAMES_INTO_CURRENT_SCHEMA = frozenset({"presto", "athena", "mysql", "snowflake", "hive", "clickhouse"})
"""The session completes a table's new name. Elsewhere its old name does."""
TEMPORARY_IN_SCHEMA = STARROCKS | {"mysql", "snowflake"}
"""A temporary table is in the current schema, so it hides a stored one from a full name too."""
SKIPS_GENERATED_COLUMNS = TSQL | {"mysql", "oracle", "sqlite", "clickhouse"}
"""An INSERT without a list leaves out identity, computed or invisible columns, wherever they stand."""
HAS_DUAL = frozenset({"oracle", "mysql", "starrocks", "snowflake"})
USES_CATALOG_OR_SCHEMA = SPARK | {"duckdb"}
"""The name in `USE name` may be of either."""


def sqlglot_name(dialect: str) -> str:
    """sqlglot's name for the dialect that a user gave. It is empty for `ansi`."""
    name, known = _OTHER_NAMES.get(dialect.lower(), dialect.lower()), [it.value for it in Dialects]
    if name not in known:
        raise ConfigurationError(f'dialect="{dialect}" is not known{did_you_mean(name, known)}')
    return name
