"""Trino, through its own client."""

from typing import Any

import pyarrow as pa
import trino
from trino.exceptions import HttpError, TrinoConnectionError, TrinoQueryError, TrinoUserError

from airflow_provider_omgov.connections import ConnectionLike
from airflow_provider_omgov.connections.fields import ConnectionFields
from airflow_provider_omgov.runtime.engines.rows import fetched
from airflow_provider_omgov.sources.sql_engine import ClientFailure, SqlEngine

_FIELDS = (
    *("host", "port", "login", "password", "protocol", "verify", "catalog", "session_properties", "client_tags"),
    *("auth", "jwt__token", "certs__client_cert_path", "certs__client_key_path"),
    *("schema", "source", "timezone"),  # these are for the connection's other users
)


class TrinoEngine(SqlEngine):
    dialect = "trino"

    def __init__(self, connection: ConnectionLike) -> None:
        fields = ConnectionFields(connection, _FIELDS)
        super().__init__(connection.conn_id, fields.text("catalog"))
        login, verify = _login(fields), str(connection.extra_dejson.get("verify", "")).strip()
        if (protocol := fields.text("protocol") or ("https" if login else "http")) != "https" and login:
            raise fields.error("would send its secret in the clear", "set its protocol to https")
        self._options = {
            "host": fields.text("host"),
            "port": int(fields.text("port") or (443 if protocol == "https" else 8080)),
            "user": fields.text("login") or None,
            "auth": login,
            "http_scheme": protocol,
            "verify": {"": True, "true": True, "false": False}.get(verify.lower(), verify),
            "client_tags": fields.texts("client_tags"),
            "source": "omgov",
            "timezone": "UTC",
        }
        self._properties = fields.mapping("session_properties")
        self._cursor: Any = None

    def _run(self, sql: str, seconds: int) -> pa.Table:
        with trino.dbapi.connect(**self._options, session_properties=self._properties) as connection:
            self._cursor = connection.cursor()
            return fetched(self._cursor.execute(sql))

    def _cancel(self) -> None:
        self._cursor.cancel()

    def _disconnect(self) -> None:
        """Each query has closed its own connection."""

    def _failure(self, error: Exception) -> ClientFailure:
        if isinstance(error, TrinoQueryError):
            return ClientFailure(
                error.error_name or "an error", "query" if isinstance(error, TrinoUserError) else "engine"
            )
        if isinstance(error, HttpError) and str(error).startswith(("error 401", "error 403")):
            return ClientFailure(f"HTTP {str(error)[6:9]}", "login")
        return ClientFailure(type(error).__name__, "network" if isinstance(error, TrinoConnectionError) else "engine")


def _login(fields: ConnectionFields) -> trino.auth.Authentication | None:
    kind = fields.text("auth")
    if kind == "jwt":
        return trino.auth.JWTAuthentication(fields.secret("jwt__token"))
    if kind == "certs":
        files = fields.text("certs__client_cert_path"), fields.text("certs__client_key_path")
        return trino.auth.CertificateAuthentication(*files)
    if kind:
        raise fields.error(f"has the auth {kind}, which is not supported", "use a password, jwt or certs")
    return (
        trino.auth.BasicAuthentication(fields.text("login"), fields.secret("password"))
        if "password" in fields
        else None
    )
