"""A time-out and retries for clients that have neither."""

from collections.abc import Callable
from typing import TypeVar

from tenacity import retry_if_exception_type

from airflow_provider_omgov.common.deadline import call_with_timeout
from airflow_provider_omgov.sources.iceberg import transport
from airflow_provider_omgov.sources.iceberg.settings import Settings

T = TypeVar("T")


def retried(call: Callable[[], T], settings: Settings, on: type[Exception] = OSError) -> T:
    """Return what the call gives. It is tried again after a time-out, or an error of the class `on`."""
    return transport.retrying(settings, retry_if_exception_type((on, TimeoutError)))(_within, settings.timeout, call)


def _within(seconds: float, call: Callable[[], T]) -> T:
    if not (outcome := call_with_timeout(call, seconds)).done():
        raise TimeoutError(f"the catalog did not answer within {seconds:g} s")
    return outcome.result()
