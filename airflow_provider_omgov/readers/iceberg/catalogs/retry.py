"""A time-out and retries for clients that have neither."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from airflow_provider_omgov.readers.iceberg import transport
from airflow_provider_omgov.readers.iceberg.settings import Settings

T = TypeVar("T")


def retried(call: Callable[[], T], settings: Settings, on: type[Exception] = OSError) -> T:
    for attempt in range(settings.retries):
        try:
            return _within(settings.timeout, call)
        except (on, TimeoutError):
            time.sleep(transport.pause(attempt))
    return _within(settings.timeout, call)


def _within(seconds: float, call: Callable[[], T]) -> T:
    """A call that hangs is left behind in a daemon thread, where it cannot keep the task alive."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    if not wait([outcome], seconds).done:
        raise TimeoutError(f"the catalog did not answer within {seconds:g} s")
    return outcome.result()
