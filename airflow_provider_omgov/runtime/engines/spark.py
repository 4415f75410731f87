"""Spark, through Spark Connect."""

import re
import sys
from contextlib import closing
from unittest.mock import patch
from urllib.parse import quote

import grpc
import pyarrow as pa
from pyspark.errors import AnalysisException, PySparkException
from pyspark.logger import PySparkLogger

from airflow_provider_omgov.connections import ConnectionLike
from airflow_provider_omgov.connections.fields import ConnectionFields
from airflow_provider_omgov.sources.sql_engine import ClientFailure, SqlEngine

# Under `python -c`, as with run_as_user, pyspark thinks that it runs its own doctests, and exits. A prompt says no.
with patch.object(sys, "ps1", "", create=True):
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

# Whatever the server's own are. They hold for this session only.
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.ansi.enabled": "true",  # an overflow is an error, and not a wrong sum
    "spark.sql.caseSensitive": "false",
    "spark.sql.groupByOrdinal": "true",
    "spark.sql.orderByOrdinal": "true",
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
}
_STATES_OF_A_QUERY = ("0A", "21", "22", "42", "XX")  # not supported, too many rows, bad data, bad SQL, a planner's bug
_LOGGERS_OF_ERRORS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")  # they print the text, with its cell
_FAILURES = {
    "UNAVAILABLE": ClientFailure("UNAVAILABLE", "network"),
    **{status: ClientFailure(status, "login") for status in ("UNAUTHENTICATED", "PERMISSION_DENIED")},
}


class SparkEngine(SqlEngine):
    dialect = "spark"

    def __init__(self, connection: ConnectionLike) -> None:
        fields = ConnectionFields(connection, ("host", "port", "login", "password", "use_ssl", "catalog"))
        super().__init__(connection.conn_id, fields.text("catalog"))
        host, port = fields.text("host").removeprefix("sc://").rstrip("/"), fields.text("port")
        if not re.fullmatch(r"[\w.:\[\]-]+", host):
            raise fields.error("has more than a name in its host", "give a token as its password")
        options = {"user_id": fields.text("login"), "token": fields.secret("password"), "user_agent": "omgov"}
        options["use_ssl"] = "true" * fields.flag("use_ssl")
        given = "".join(f";{name}={quote(value, safe='')}" for name, value in options.items() if value)
        self._url = f"sc://{host}{f':{port}' * bool(port)}/{given}"
        self._spark: SparkSession | None = None

    def _run(self, sql: str, seconds: int) -> pa.Table:
        if not self._spark:
            for name in _LOGGERS_OF_ERRORS:
                PySparkLogger.getLogger(name).disabled = True
            self._spark = SparkSession(self._url)
            # By default it tries for ten minutes to reach a server that is not there.
            self._spark.client.set_retry_policies([DefaultPolicy(max_retries=3)])
            for name, value in _SETTINGS.items():
                self._spark.conf.set(name, value)
        return self._spark.sql(sql).toArrow()

    def _cancel(self) -> None:
        if self._spark:
            self._spark.interruptAll()

    def _disconnect(self) -> None:
        spark, self._spark = self._spark, None
        if spark:
            with closing(spark.client) as client:
                client.set_retry_policies([])
                client.release_session()

    def _failure(self, error: Exception) -> ClientFailure:
        if isinstance(error, PySparkException) and (state := error.getSqlState()):
            code = error.getCondition() or state
            return ClientFailure(code, "query" if state.startswith(_STATES_OF_A_QUERY) else "engine")
        if isinstance(error, AnalysisException):  # Spark's older errors have no state
            return ClientFailure(type(error).__name__, "query")
        cause: BaseException | None = error
        while cause and not isinstance(cause, grpc.RpcError):
            cause = cause.__cause__ or cause.__context__
        status = cause.code().name if isinstance(cause, grpc.Call) else ""
        return _FAILURES.get(status, ClientFailure(type(error).__name__))
