"""Finds the secrets in a source's fields: by a field's or a key's name, and as the password in a URL."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(passw(or)?d|passphrase|pwd|secret|token|credential|authorization|(api|access|account|private)[-_]?key)"
    r"(?!.*conn_id$)",
    re.IGNORECASE,
)
_IN_TEXT = re.compile(  # user:password@host, where a port is no password, or token=value among parameters
    rf"(://[^/:@\s]*:)(?!\d+[/?;])(?P<login>\S+)(?=@)|((?:{_SECRET_NAME.pattern}|\bsig(nature)?)=)(?P<parameter>[^&;\s]+)",
    re.IGNORECASE,
)


def without_secrets(value: Any, name: str = "") -> Any:
    """A copy to show, in which `***` stands for each secret."""
    if value and _SECRET_NAME.search(name):
        return HIDDEN
    if is_dataclass(value):
        return {it.name: without_secrets(getattr(value, it.name), it.name) for it in fields(value) if it.repr}
    if isinstance(value, Mapping):
        return {key: without_secrets(it, str(key)) for key, it in value.items()}
    if isinstance(value, list | tuple):
        items = [without_secrets(it) for it in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, set | frozenset):  # its order differs between processes
        return sorted(map(without_secrets, value), key=repr)
    return _IN_TEXT.sub(lambda it: (it[1] or it[3]) + HIDDEN, value) if isinstance(value, str) else value


def secrets_in(value: Any, name: str = "", is_secret: bool = False) -> Iterator[str]:
    """The texts that `without_secrets` hides. With `is_secret`, every text."""
    is_secret = is_secret or bool(_SECRET_NAME.search(name))
    if is_dataclass(value):
        for field in fields(value):
            yield from secrets_in(getattr(value, field.name), field.name, is_secret or not field.repr)
    elif isinstance(value, Mapping):
        yield from (secret for key, it in value.items() for secret in secrets_in(it, str(key), is_secret))
    elif isinstance(value, list | tuple | set | frozenset):
        yield from (secret for it in value for secret in secrets_in(it, "", is_secret))
    elif isinstance(value, str) and value:
        yield from [value] if is_secret else ()
        yield from (it["login"] or it["parameter"] for it in _IN_TEXT.finditer(value))
