"""The SDK's SQL parser."""

from airflow_provider_omgov.model.errors import ConfigurationError

_DIALECTS = {"spark": "sparksql", "starrocks": "mysql", "doris": "mysql", "presto": "trino"}


def column_links(statement: str, dialect: str) -> list[tuple[str, str, str]]:
    """Source table, source column and target column, in lower case. `dialect` is as sqlglot names it."""
    from metadata.ingestion.lineage.models import Dialect  # the SDK takes seconds to import
    from metadata.ingestion.lineage.parser import LineageParser

    theirs = {it.value: it for it in Dialect}.get(_DIALECTS.get(dialect, dialect), Dialect.ANSI)
    parser = LineageParser(statement, theirs)
    if not parser.query_parsing_success:  # it would go on with a parser that guesses
        raise ConfigurationError("OpenMetadata's SQL parser does not understand it; declare its edges instead")
    return [
        (getattr(path[0].parent, "raw_name", ""), path[0].raw_name, path[-1].raw_name) for path in parser.column_lineage
    ]
