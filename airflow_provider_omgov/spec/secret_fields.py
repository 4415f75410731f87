"""Finds the secrets in a source's fields: by a field's or a key's name, and as the password in a URL."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

HIDDEN = "***"
_WORD = (
    r"passw(or)?d|passphrase|pwd|secret(?!ar)|token(?!i[sz])|credential|authorization|cookie|bearer"
    r"|(api|access|account|private|secret|auth)[-_]?key|(?<![a-z])(o?auth|pass)(?![\w-])"
)
_SECRET_NAME = re.compile(  # but not a name that only tells where a secret is kept, or of which kind it is
    rf"({_WORD})(?!.*(conn_id|[-_](name|path|file|arn|env|var|profile|type|method))$)", re.IGNORECASE
)
_IN_TEXT = re.compile(  # user:password@host, where a port is no password, or token=value among parameters
    r"(?P<user>://[^/:@\s]*:)(?!\d+[/?;])(?P<login>\S+)(?=@)"
    rf"|(?P<name>({_WORD}|\bsig(nature)?) ?= ?)(?P<parameter>'[^']*'|\"[^\"]*\"|{{[^}}]*}}|[^&;\s]+)",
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
    return _IN_TEXT.sub(lambda it: (it["user"] or it["name"]) + HIDDEN, value) if isinstance(value, str) else value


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
        yield from (it["login"] or _unquoted(it["parameter"]) for it in _IN_TEXT.finditer(value))


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] + text[-1] in ("''", '""', "{}") and len(text) > 2 else text
