"""Tuning of Python's garbage collector."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_gc() -> Iterator[None]:
    """Collect garbage less often. A catalog is millions of small objects that stay, and scanning them is wasted.

    The collections at the process's exit are spared too, which take most of a second with Airflow imported.
    """
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
