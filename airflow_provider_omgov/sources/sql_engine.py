"""A session with a SQL engine that reads a source's tables, such as Spark."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from threading import Thread
from typing import TYPE_CHECKING, Literal

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError

if TYPE_CHECKING:
    import pyarrow as pa

_SECONDS_TO_END = 10


class EngineError(SourceError):
    """The engine could not run a query."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code
        """The engine's own name for what went wrong, if it has answered."""


class QueryError(EngineError, ConfigurationError):
    """The engine works, but cannot run this query, or not on these rows."""


class QueryTimeoutError(EngineError):
    """A query took too long, and was cancelled."""


@dataclass(frozen=True)
class Failure:
    """What may be told of a client's error. Its text may not: it can quote a cell, or a catalog's password."""

    code: str
    cause: Literal["query", "login", "network", "engine"] = "engine"


class SqlEngine(ABC):
    """It connects at its first query, and runs one at a time."""

    dialect: str
    """The engine's name in sqlglot."""

    def __init__(self, conn_id: str, catalog: str) -> None:
        self.conn_id, self.catalog = conn_id, catalog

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
    def _failure(self, error: Exception) -> Failure: ...

    def run(self, sql: str, seconds: int) -> "pa.Table":
        """A query's result. The query is cancelled if it takes longer, or if the task is stopped."""
        result = _in_a_thread(lambda: self._run(sql, seconds))
        try:
            is_done = bool(wait([result], seconds).done)
        finally:
            if not result.done():
                wait([_in_a_thread(self._cancel), result], _SECONDS_TO_END)
        if not is_done:
            raise QueryTimeoutError(f"a query on {self} was cancelled after {seconds} s; raise engine_timeout")
        if isinstance(error := result.exception(), Exception):
            raise self._explained(self._failure(error))
        return result.result()

    def close(self) -> None:
        wait([_in_a_thread(self._disconnect)], _SECONDS_TO_END)

    def _explained(self, failure: Failure) -> Exception:
        if failure.cause == "network":
            return EngineError(f"{self} cannot be reached ({failure.code}); check its connection's host and port")
        if failure.cause == "login":
            return ConfigurationError(f"{self} refused the login ({failure.code}); check its connection")
        return (QueryError if failure.cause == "query" else EngineError)(
            f"a query on {self} failed with {failure.code}; its text may quote a cell, so see the engine's log",
            failure.code,
        )


def _in_a_thread(work: Callable[[], object]) -> Future:
    """Unlike a pool's thread, this one cannot keep the process alive while it waits for an engine that hangs."""
    result: Future = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    return result
