"""StarRocks, through MySQL's protocol."""

from typing import Any

import pyarrow as pa
import pymysql  # type: ignore[import-untyped]
from pymysql.constants import CR, ER  # type: ignore[import-untyped]

from airflow_provider_omgov.connections import ConnectionLike
from airflow_provider_omgov.connections.fields import ConnectionFields
from airflow_provider_omgov.runtime.engines.rows import fetched
from airflow_provider_omgov.sources.sql_engine import ClientFailure, SqlEngine

_FIELDS = (
    *("host", "port", "login", "password", "ssl", "catalog"),
    *("schema", "charset", "client", "cursor"),  # these are for the connection's other users
)
# MySQL itself has no query_timeout, so it refuses this.
_SETTINGS = "SET time_zone = '+00:00', sql_mode = 'ONLY_FULL_GROUP_BY,ERROR_IF_OVERFLOW', query_timeout = {}"
_LONGEST_TIMEOUT = 259_200
_FAILURES = {
    CR.CR_CONN_HOST_ERROR: ClientFailure("no answer", "network"),
    CR.CR_SERVER_LOST: ClientFailure("a lost connection", "network"),
    ER.ACCESS_DENIED_ERROR: ClientFailure("access denied", "login"),
    ER.UNKNOWN_SYSTEM_VARIABLE: ClientFailure("it is not StarRocks", "login"),
    ER.PARSE_ERROR: ClientFailure(f"error {ER.PARSE_ERROR}", "query"),
}


class StarRocksEngine(SqlEngine):
    dialect = "starrocks"

    def __init__(self, connection: ConnectionLike) -> None:
        fields = ConnectionFields(connection, _FIELDS)
        super().__init__(connection.conn_id, fields.text("catalog"))
        self._options: dict[str, Any] = {
            "host": fields.text("host"),
            "port": int(fields.text("port") or 9030),
            "user": fields.text("login"),
            "password": fields.secret("password").encode(),
            "ssl": fields.mapping("ssl") or None,
        }

    def _run(self, sql: str, seconds: int) -> pa.Table:
        with pymysql.connect(**self._options) as connection, connection.cursor() as cursor:
            cursor.execute(_SETTINGS.format(min(seconds + 1, _LONGEST_TIMEOUT)))
            cursor.execute(sql)
            return fetched(cursor)

    def _cancel(self) -> None:
        """The query's own timeout ends it. Behind a load balancer, KILL could reach another connection of that id."""

    def _disconnect(self) -> None:
        """Each query has closed its own connection."""

    def _failure(self, error: Exception) -> ClientFailure:
        number = error.args[0] if isinstance(error, pymysql.MySQLError) and error.args else None
        if not isinstance(number, int):
            return ClientFailure(type(error).__name__)
        return _FAILURES.get(number, ClientFailure(f"error {number}"))
