import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import lru_cache
from typing import Any
from unicodedata import normalize

Globs = str | Sequence[str]


def as_tuple(values: str | Iterable[str] | None) -> tuple[str, ...]:
    """Turn one text, several or none into a tuple. A lone text is one value, not a list of its letters."""
    return (values,) if isinstance(values, str) and values else tuple(values or ())


def trimmed(value: Any) -> Any:
    """A text without the spaces, visible or not, that pasting leaves around it. Anything else stays as it is."""
    return value.strip().strip("\u200b\ufeff").strip() if isinstance(value, str) else value


def is_plain(glob: str) -> bool:
    """Whether it is a name, with no wildcard."""
    return not set(glob) & set("*?[")


def matches(name: str, globs: Globs | None) -> bool:
    """Whether any glob matches the name, as it was typed or without its outer spaces.

    Case counts, `*` crosses dots and slashes, and a name always matches itself, brackets and all.
    """
    if not globs:
        return False
    name = normalize("NFC", name)  # macOS decomposes Korean file names; people type them composed
    spellings, patterns = _compiled(globs if isinstance(globs, str) else tuple(globs))
    return name in spellings or any(pattern.match(name) for pattern in patterns)


@lru_cache(maxsize=1024)
def _compiled(globs: Globs) -> tuple[frozenset[str], list[re.Pattern[str]]]:
    """The globs' spellings, and the patterns of those that have a wildcard."""
    spellings = frozenset(normalize("NFC", it) for glob in as_tuple(globs) for it in (glob, trimmed(glob)))
    return spellings, [re.compile(translate(it)) for it in spellings if not is_plain(it)]
