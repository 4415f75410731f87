import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

_Result = TypeVar("_Result")


def call_with_timeout(call: Callable[[], _Result], seconds: float) -> Future[_Result]:
    """Not done if the call took longer. It is then left in a daemon thread, which, unlike a pool's, lets a task end."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    wait([outcome], seconds)
    return outcome
