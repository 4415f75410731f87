"""From an Airflow connection to a session with its SQL engine. Each engine's client is an extra."""

from importlib import import_module

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.sources.sql_engine import SqlEngine

_EXTRAS = {"spark_connect": "spark", "trino": "trino", "mysql": "starrocks"}
"""By the connection's type. Each has a module of the same name here."""


def open_engine(conn_id: str) -> SqlEngine:
    connection = read_connection(conn_id)
    if not (extra := _EXTRAS.get(connection.conn_type or "")):
        raise ConfigurationError(
            f'The connection "{conn_id}" has the type {connection.conn_type}, which is no engine; '
            "give one of the type spark_connect, trino, or mysql for StarRocks."
        )
    if not connection.host:
        raise ConfigurationError(f'The connection "{conn_id}" has no host; give it that of the engine.')
    try:
        module = import_module(f"{__name__}.{extra}")
    except ImportError as error:
        raise ConfigurationError(
            f'The engine "{conn_id}" needs {error.name}, which this worker lacks; '
            f"install airflow-provider-omgov[{extra}]."
        ) from None
    return module.Session(connection)
