"""Counts the files that are in no table, for the report."""

from collections import defaultdict
from collections.abc import Iterable
from posixpath import splitext

MAX_EXTENSIONS = 20
"""More get one line together. Rotated logs, as in `app.log.17`, have an extension each."""


def by_extension(keys: Iterable[str]) -> dict[str, str]:
    """A line for each extension, the commonest first."""
    groups = defaultdict(list)
    for key in keys:
        groups[_pattern(key.lower())].append(key)
    lines = sorted(groups.items(), key=lambda it: (-len(it[1]), it[0]))
    if rest := [key for _, found in lines[MAX_EXTENSIONS:] for key in found]:
        lines[MAX_EXTENSIONS:] = [("(other extensions)", rest)]
    return {pattern: _line(found) for pattern, found in lines}


def _pattern(key: str) -> str:
    stem, extension = splitext(key)
    return f"*{splitext(stem)[1] * (extension == '.gz')}{extension}" if extension else "(no extension)"


def _line(keys: list[str]) -> str:
    if len(keys) == 1:
        return f"1 file is left out: {keys[0]}"
    return f"{len(keys):,} files are left out, such as {min(keys)}"
