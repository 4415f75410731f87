"""From an Airflow connection to a session with its SQL engine. Each engine's client is an extra."""

from importlib import import_module

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.sources.sql_engine import SqlEngine

_ENGINES = {"spark_connect": "Spark", "trino": "Trino", "mysql": "StarRocks"}
"""By the connection's type. Each has an extra, and a module here, of that name in lower case."""


def open_engine(conn_id: str) -> SqlEngine:
    connection = read_connection(conn_id)
    if not (name := _ENGINES.get(connection.conn_type or "")):
        raise ConfigurationError(
            f'The connection "{conn_id}" has the type {connection.conn_type}, which is no engine; '
            "give one of the type spark_connect, trino, or mysql for StarRocks."
        )
    if not connection.host:
        raise ConfigurationError(f'The connection "{conn_id}" has no host; give it that of the engine.')
    try:
        module = import_module(f"{__name__}.{name.lower()}")
    except ImportError as error:
        raise ConfigurationError(
            f'The engine "{conn_id}" needs {error.name}, which this worker lacks; '
            f"install airflow-provider-omgov[{name.lower()}]."
        ) from None
    return getattr(module, f"{name}Engine")(connection)
