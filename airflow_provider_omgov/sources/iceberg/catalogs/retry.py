"""A time-out and retries for clients that have neither."""

import time
from collections.abc import Callable
from typing import TypeVar

from airflow_provider_omgov.common.deadline import call_with_timeout
from airflow_provider_omgov.sources.iceberg import transport
from airflow_provider_omgov.sources.iceberg.settings import Settings

T = TypeVar("T")


def retried(call: Callable[[], T], settings: Settings, on: type[Exception] = OSError) -> T:
    for attempt in range(settings.retries):
        try:
            return _within(settings.timeout, call)
        except (on, TimeoutError):
            time.sleep(transport.pause(attempt))
    return _within(settings.timeout, call)


def _within(seconds: float, call: Callable[[], T]) -> T:
    if not (outcome := call_with_timeout(call, seconds)).done():
        raise TimeoutError(f"the catalog did not answer within {seconds:g} s")
    return outcome.result()
