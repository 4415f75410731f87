"""Runs work in threads: many items side by side, or one call with a time limit."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import TypeVar

from airflow_provider_omgov.common.capacity import capacity

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 10
PROGRESS_ITEMS = 500
MOST_AHEAD = 2000
"""How many items may be started before an earlier one has ended. Each takes 2 KiB, and holds its result."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_abandoned: ContextVar[Future[None]] = ContextVar("abandoned")


class Progress:
    """Logs how many items are done, every few seconds or few hundred items."""

    def __init__(self, doing: str, total: int) -> None:
        self._doing, self._total = doing, total
        self._done, self._last_line = 0, time.monotonic()

    def advance(self) -> None:
        self._done += 1
        if self._done % PROGRESS_ITEMS == 0 or time.monotonic() - self._last_line >= PROGRESS_SECONDS:
            log.info("%s: %d of %d", self._doing, self._done, self._total)
            self._last_line = time.monotonic()


def each(
    items: Sequence[_Item], work: Callable[[_Item], _Result], doing: str | Progress, threads: int | None = None
) -> Iterator[tuple[_Item, _Result | Exception]]:
    """Work on the items side by side, with progress lines. One item's error is its result, and stops no other."""

    def attempt(item: _Item) -> _Result | Exception:
        try:
            return work(item)
        except Exception as error:
            return error

    ended: Future[None] = Future()
    pool = ThreadPoolExecutor(threads or capacity().waiting_threads, initializer=_abandoned.set, initargs=(ended,))
    progress = Progress(doing, len(items)) if isinstance(doing, str) else doing
    try:
        submitted = (pool.submit(attempt, item) for item in items)
        ahead = deque(islice(submitted, MOST_AHEAD))
        for item in items:
            result = ahead.popleft().result()
            ahead.extend(islice(submitted, 1))
            progress.advance()
            yield item, result
    finally:
        ended.set_result(None)
        pool.shutdown(cancel_futures=True)  # a task that is stopped starts no more writes


def abandonment() -> Future[None]:
    """Done once nobody waits for this thread's item of `each`, as after a time-out. Long work should end then."""
    return _abandoned.get(Future())


def all_of(
    items: Sequence[_Item], work: Callable[[_Item], _Result], doing: str, threads: int | None = None
) -> Iterator[_Result]:
    """Like `each`, but yield only the results, and raise the first error."""
    for _, result in each(items, work, doing, threads):
        if isinstance(result, Exception):
            raise result
        yield result


def prefetched(items: Iterable[_Item], work: Callable[[_Item], _Result]) -> Generator[_Result, None, None]:
    """The results in order, while the next few are worked on."""
    with ThreadPoolExecutor(threads := capacity().waiting_threads) as pool:
        coming: deque[Future[_Result]] = deque()
        for index, item in enumerate(items):
            coming.append(pool.submit(work, item))
            if len(coming) > min(index // 2, threads):  # slowly at first, as a sample may need no more
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def shared_cache(read: Callable[..., _Result]) -> Callable[..., _Result]:
    """Like `functools.cache`, but threads that ask for the same thing at once wait for one read."""
    cached = cache(read)
    locks: dict[Hashable, threading.Lock] = {}

    def call(*arguments: Hashable) -> _Result:
        with locks.setdefault(arguments, threading.Lock()):
            return cached(*arguments)

    return call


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
