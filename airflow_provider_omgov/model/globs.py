from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from unicodedata import normalize

Globs = str | Sequence[str]


def as_tuple(values: str | Iterable[str] | None) -> tuple[str, ...]:
    """A lone string is one value, not a list of its letters."""
    return (values,) if isinstance(values, str) and values else tuple(values or ())


def matches(name: str, globs: Globs | None) -> bool:
    """Case counts, `*` crosses dots and slashes, and a name always matches itself, brackets and all."""
    name = normalize("NFC", name)  # macOS decomposes Korean file names; people type them composed
    patterns = (normalize("NFC", glob) for glob in as_tuple(globs))
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
