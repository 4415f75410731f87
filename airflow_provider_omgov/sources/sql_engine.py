"""A session with a SQL engine that reads a source's tables, such as Spark."""

from abc import ABC, abstractmethod
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError, SourceError
from airflow_provider_omgov.common.threads import abandonment, call_with_timeout

if TYPE_CHECKING:
    import pyarrow as pa

_SECONDS_TO_END = 10
_STOPPED = "the task was stopped before its end; run again"


class EngineError(OmgovError):
    """The engine could not run a query."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code
        """The engine's own name for what went wrong, if it has answered."""


class QueryError(EngineError, ConfigurationError):
    """The engine works, but cannot run this query, or not on these rows."""


class EngineOutageError(EngineError, SourceError):
    """The trouble is the engine's own. It costs the whole table, or each test would wait for it in turn."""


class QueryTimeoutError(EngineOutageError):
    """A query took too long, and was cancelled."""


@dataclass(frozen=True)
class ClientFailure:
    """What may be told of a client's error. Its text may not: it can quote a cell, or a catalog's password."""

    code: str
    cause: Literal["query", "login", "network", "engine"] = "engine"


class SqlEngine(ABC):
    """It connects at its first query, and runs one at a time."""

    dialect: str
    """The engine's name in sqlglot."""

    def __init__(self, conn_id: str, catalog: str) -> None:
        self.conn_id, self.catalog = conn_id, catalog
        self._stopped: Future[None] = Future()

    def __str__(self) -> str:
        return f'the engine "{self.conn_id}"'

    @abstractmethod
    def _run(self, sql: str, seconds: int) -> "pa.Table": ...

    @abstractmethod
    def _cancel(self) -> None:
        """Stop the query that another thread waits for."""

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _failure(self, error: Exception) -> ClientFailure: ...

    def run(self, sql: str, seconds: int) -> "pa.Table":
        """A query's result. The query is cancelled if it takes longer, upon `stop`, or if the task times out."""
        stops: list[Future] = [self._stopped, abandonment()]
        if any(it.done() for it in stops):
            raise EngineOutageError(_STOPPED)
        result = call_with_timeout(lambda: self._run(sql, seconds), 0)
        if result not in wait([result, *stops], seconds, FIRST_COMPLETED).done:
            call_with_timeout(self._cancel, _SECONDS_TO_END)
            wait([result], _SECONDS_TO_END)
            if any(it.done() for it in stops):
                raise EngineOutageError(_STOPPED)
            raise QueryTimeoutError(f"a query on {self} was cancelled after {seconds} s; raise engine_timeout")
        if isinstance(error := result.exception(), Exception):
            raise self._explained(self._failure(error))
        return result.result()

    def stop(self) -> None:
        """Cancel the query that runs, and refuse any more. A signal's handler may call this."""
        if not self._stopped.done():
            self._stopped.set_result(None)

    def close(self) -> None:
        call_with_timeout(self._disconnect, _SECONDS_TO_END)

    def _explained(self, failure: ClientFailure) -> Exception:
        if failure.cause == "network":
            return EngineOutageError(f"{self} cannot be reached ({failure.code}); check its connection's host and port")
        if failure.cause == "login":
            return ConfigurationError(f"{self} refused the login ({failure.code}); check its connection")
        return (QueryError if failure.cause == "query" else EngineOutageError)(
            f"a query on {self} failed with {failure.code}; its text may quote a cell, so see the engine's log",
            failure.code,
        )
