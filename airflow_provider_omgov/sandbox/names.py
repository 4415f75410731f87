"""Entity names and fully qualified names."""

import re

from airflow_provider_omgov.sandbox import releases
from airflow_provider_omgov.sandbox.errors import BadRequest

_FORBIDDEN = re.compile(r'::|["\n\r\x85\u2028\u2029]')
_STRICTLY_FORBIDDEN = re.compile(r'::|[>"\x00-\x1f]')
_PART = re.compile(r'"([^"]*)"|([^.]+)')


def check(name: str) -> None:
    """Apply the pattern that the SDK's generated models leave out."""
    if (_STRICTLY_FORBIDDEN if releases.STRICT_NAMES.applies() else _FORBIDDEN).search(name):
        raise BadRequest(f"Invalid name {name}")


def quote(name: str) -> str:
    name = name.strip('"')
    return f'"{name}"' if "." in name else name


def join(parent: str | None, name: str) -> str:
    return f"{parent}.{quote(name)}" if parent else quote(name)


def split(fqn: str) -> list[str]:
    return [quote(quoted or bare) for quoted, bare in _PART.findall(fqn)]


def normalise(fqn: str) -> str:
    """Drop needless quotes: the server looks a name up by its parts."""
    return ".".join(split(fqn)) if '"' in fqn else fqn
