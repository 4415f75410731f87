"""Names as the server accepts them, escaped as its own SDK does so that its connectors' entities are found."""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache

from airflow_provider_omgov.common.digest import digest

MAX_LENGTH = 256
_ESCAPES = {
    "::": "__reserved__colon__",
    ">": "__reserved__arrow__",
    '"': "__reserved__quote__",
    "\n": "__reserved__newline__",
    "\r": "__reserved__carriage_return__",
    "\t": "__reserved__tab__",
}
# Control characters, and what Java's regular expressions take for the end of a line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")

_NAME = re.compile(r'"([^"]*)"|([^.]+)')
_NEEDLESSLY_QUOTED = re.compile(r'(?<![^.])"([^".]+)"(?![^.])')
_RECENT = 4096
"""Planning asks about the same names many times for each table, so that many answers are kept."""


def escape(name: str) -> str:
    for character, escaped in _ESCAPES.items():
        name = name.replace(character, escaped)
    return _UNPRINTABLE.sub(lambda match: f"__reserved__u{ord(match[0]):04x}__", name)


def unescape(name: str) -> str:
    for character, escaped in _ESCAPES.items():
        name = name.replace(escaped, character)
    return name


def entity_name(name: str) -> str:
    escaped = escape(name)
    if _cut(escaped, MAX_LENGTH) == escaped:
        return escaped
    return hashlib.md5(name.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()


@lru_cache(_RECENT)
def column_name(name: str) -> str:
    return _cut(escape(name), MAX_LENGTH) or "_"


def column_names(names: Iterable[str]) -> list[str]:
    """Legal names for sibling columns, distinct even where long ones start alike."""
    legal: dict[str, None] = {}
    for name in names:
        short = column_name(name)
        legal[f"{_cut(short, MAX_LENGTH - 13)}~{digest(name)}" if short in legal else short] = None
    return list(legal)


def _cut(name: str, length: int) -> str:
    """Cut a name to a length in UTF-16 units, which is what Java counts."""
    return name.encode("utf-16-le")[: 2 * length].decode("utf-16-le", errors="ignore")


@lru_cache(_RECENT)
def join(*names: str) -> str:
    return ".".join([f'"{name}"' if "." in name else name for name in names])


@lru_cache(_RECENT)
def split(fqn: str) -> tuple[str, ...]:
    return tuple(quoted or plain for quoted, plain in _NAME.findall(fqn))


def as_listed(fqn: str) -> str:
    """The FQN as a listing spells it. A read by name also takes quotes around a name that needs none."""
    return _NEEDLESSLY_QUOTED.sub(r"\1", fqn) if '"' in fqn else fqn


@lru_cache(_RECENT)
def parent(fqn: str) -> str:
    """The FQN without its last name. It is empty for a service."""
    return join(*split(fqn)[:-1])


@lru_cache(_RECENT)
def place(fqn: str) -> tuple[str, ...]:
    """The names in an FQN or a column path, as people know them."""
    return tuple(unescape(name) for name in split(fqn))


def dotted(fqn: str) -> str:
    return ".".join(place(fqn))
