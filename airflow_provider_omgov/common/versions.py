"""Versions of servers and libraries."""

import re


def release(version: str) -> tuple[int, ...]:
    """Return a version's first numbers, for comparing. It has none unless it starts like `1.12`."""
    return tuple(map(int, found[0].split("."))) if (found := re.match(r"\d+(\.\d+)+", version)) else ()
