"""The ways in which a dataset is named outside OpenMetadata."""

import re
from dataclasses import dataclass

OWN_NAMESPACE = "openmetadata://"
_LOGIN = (
    r"[^/:]*:(?!\d+[/?;])[^@]*@(?:(?:(?![?;][\w.-]+=).)*@)?"  # a password, which may hold @ and /; a port is none
    r"|(?![\w-]+@[\w.]+\.core\.windows\.net)[^/?;]*@"  # a user alone; Azure names a container so
)
_URI = re.compile(rf"((?:jdbc:)?[a-z][a-z0-9+]*)://(?:{_LOGIN})?([^/]*)(.*)", re.IGNORECASE | re.DOTALL)
_SAME_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs", "postgresql": "postgres"}
_STORAGE = ("s3", "gs", "abfs", "abfss", "wasbs", "hdfs", "file")


@dataclass(frozen=True)
class Dataset:
    """A dataset as OpenLineage names it."""

    namespace: str
    name: str
    symlinks: tuple["Dataset", ...] = ()
    is_table: bool = False
    """Whether a symlink says that its name is a table's, although its namespace is a folder."""

    @classmethod
    def at(cls, uri: str) -> "Dataset | None":
        parts = _URI.fullmatch(uri)
        return cls(f"{parts[1]}://{parts[2]}", parts[3]) if parts else None

    @property
    def address(self) -> str:
        """Namespace and name as one URI."""
        return normal(f"{self.namespace.rstrip('/')}/{self.name.lstrip('/')}")

    @property
    def is_path(self) -> bool:
        return not self.is_table and self.address.partition("://")[0] in _STORAGE

    def __str__(self) -> str:
        return printable(self.address)


def normal(address: str) -> str:
    """Return the address in its standard form, without any password."""
    address = re.sub(r"^file(:/*|/|$)", "file:///", address.strip())
    if not (parts := _URI.fullmatch(address)):
        return address.rstrip("/")
    scheme = parts[1].lower().removeprefix("jdbc:")
    return f"{_SAME_SCHEMES.get(scheme, scheme)}://{parts[2].lower()}{parts[3].rstrip('/')}"


def printable(address: str) -> str:
    """Return the standard form without its parameters too, as they can hold signatures and passwords."""
    return re.sub(r"[?;][\w.-]+=.*", "", normal(address), flags=re.DOTALL)


def after(prefix: str, address: str) -> str | None:
    """Return the rest of an address that starts with these whole parts, or None if it does not."""
    if not address.startswith(prefix):
        return None
    rest, ends_in_a_name = address[len(prefix) :], "/" in prefix.rpartition("://")[2]
    return rest[1:] if rest[:1] in ("", "/") or (rest[0] == "." and ends_in_a_name) else None
