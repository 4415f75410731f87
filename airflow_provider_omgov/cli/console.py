"""Where a command's words go, and how it is stopped. Results go to stdout, and all else to stderr."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from airflow_provider_omgov.common.printable import printable

DONE, FAILED, CHANGES, INCOMPLETE = 0, 1, 2, 3
"""The exit statuses."""
HEARTBEAT_SECONDS = 15
_STYLES = {"heading": 1, "failed": 31, "deleted": 31, "created": 32, "updated": 33, "skipped": 2, "warning": 35}

Line = tuple[str, str]
"""A style, or none, and some text."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM has ended the command."""

    def __init__(self, signal_number: int, message: str = "Stopped. Nothing was written.") -> None:
        super().__init__(message)
        self.status = 128 + signal_number


class Console:
    def __init__(self, output_format: str = "text") -> None:
        self.format = output_format
        self.redact: Callable[[str], str] = str
        """Hides the secrets of the connections that have been read."""
        self._out, self._err = sys.stdout, sys.stderr

    def show(self, lines: Iterable[Line]) -> None:
        """Print a result as text, in colour on a terminal."""
        has_colour = self._out.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        safe = ((style, printable(text)) for style, text in lines)
        painted = (f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and has_colour else text for style, text in safe)
        _write(self._out, "\n".join(painted))

    def show_markdown(self, blocks: Iterable[str]) -> None:
        """Print blocks of Markdown. All that is not our own wording must be `fenced`."""
        _write(self._out, "\n\n".join(blocks))

    def show_json(self, document: object) -> None:
        _write(self._out, json.dumps(document, indent=2).replace("##", r"#\u0023"))  # CI runners obey "##[…]"

    def tell(self, message: str) -> None:
        """Print progress, a warning or an error."""
        _write(self._err, "\n".join(map(printable, self.redact(message).split("\n"))))

    @contextmanager
    def working(self, doing: str) -> Iterator[None]:
        """Say now and then that long work goes on."""

        def beat() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                self.tell(f"Still {doing}, after {time.monotonic() - start:.0f} s")

        start, ended = time.monotonic(), threading.Event()
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


@contextmanager
def on_stop(handle: Callable[[int], None]) -> Iterator[None]:
    """Call `handle` with the signal's number on Ctrl-C or SIGTERM."""
    usual = {it: signal.signal(it, lambda number, _: handle(number)) for it in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def interrupt(signal_number: int) -> None:
    raise Interrupted(signal_number)


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # the reader has seen enough, which is no reason to leave an apply half done
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
