"""A time limit for calls that have none of their own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

_Result = TypeVar("_Result")


def call_with_timeout(call: Callable[[], _Result], seconds: float) -> Future[_Result]:
    """Run the call and wait for it. The future is not done if the call took longer than `seconds`.

    It then goes on in a daemon thread, which, unlike a pool's, does not keep the task from ending.
    """
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    wait([outcome], seconds)
    return outcome
