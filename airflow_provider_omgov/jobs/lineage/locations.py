"""The ways in which a dataset is named outside OpenMetadata."""

import re
from dataclasses import dataclass

from airflow_provider_omgov.common.buckets import SCHEMES, AzureAccount
from airflow_provider_omgov.sources.files.formats import format_of
from airflow_provider_omgov.sources.files.parts import folder_of_part

OWN_NAMESPACE = "openmetadata://"
_CONTAINER = r"[\w$-]+@[\w.]+\.core\.(?:windows|usgovcloudapi|chinacloudapi)\.|(?<=wasbs://)[a-z0-9-]+@[a-z0-9]+(?:/|$)"
"""Matches how Azure names a container, which looks like a login. Airflow's Azure provider gives the bare account."""
_LOGIN = (
    r"[^/:]*:(?!\d+[/?;])[^@]*@(?:(?:(?![?;][\w.-]+=).)*@)?"  # a password, which may hold @ and /; a port is none
    rf"|(?!{_CONTAINER})[^/?;]*@"  # a user alone
)
_URI = re.compile(rf"((?:jdbc:)?[a-z][a-z0-9+]*)://(?:{_LOGIN})?([^/]*)(.*)", re.IGNORECASE | re.DOTALL)
_SAME_SCHEMES = {**SCHEMES, "s3n": "s3", "postgresql": "postgres"}
_STORAGE = (*SCHEMES.values(), "hdfs", "file")
_INSIDE_A_TABLE = re.compile(r"(?<=.)/(?:data|metadata)(?=/|$)|(?:^|/)(?:_delta_log|[^/=]+=[^/]*)(?=/|$)")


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
    scheme, authority = _SAME_SCHEMES.get(scheme, scheme), parts[2].lower()
    container, _, host = authority.partition("@")
    if scheme == "abfss" and (account := AzureAccount(host) if host.isalnum() else AzureAccount.at(host)):
        authority = f"{container}@{account.host('dfs')}"
    return f"{scheme}://{authority}{parts[3].rstrip('/')}"


def bucket_and_key(address: str) -> tuple[str, str]:
    """Split a path in its standard form. A container's name comes without its account."""
    authority, _, key = address.partition("://")[2].partition("/")
    return authority.partition("@")[0], key


def is_workbook(address: str) -> bool:
    return format_of(address) == "excel"


def addresses_of_table(location: str, name: str) -> set[str]:
    """Every address that names a table: a sheet also goes by its own name, and a container without its account."""
    addresses = {address := normal(location)}
    if is_workbook(address):
        addresses.add(f"{address}/{name.rpartition('/')[2]}")
    return addresses | {re.sub(r"^(abfss://[^/@]+)@[^/]+", r"\1", it) for it in addresses}


def table_folders(address: str) -> set[str]:
    """The folders of the tables that a path would be inside of, as a part, a partition, a log or a glob of parts."""
    key = bucket_and_key(address)[1]
    folders = {key[: step.start()] for step in _INSIDE_A_TABLE.finditer(key)}
    files = re.sub(r"(/\*[^/]*)+$", "", f"/{key}")
    found = (folder_of_part(it.lstrip("/"), "", merges=True) for it in (key, f"{files}/part-0"))
    start = "/".join(address.split("/")[:3])
    return {f"{start}/{it}".rstrip("/") for it in (*folders, *found) if it is not None} - {address}


def printable(address: str) -> str:
    """Return the standard form without its parameters too, as they can hold signatures and passwords."""
    return re.sub(r"[?;][\w.-]+=.*", "", normal(address), flags=re.DOTALL)


def after(prefix: str, address: str) -> str | None:
    """Return the rest of an address that starts with these whole parts, or None if it does not."""
    if not address.startswith(prefix):
        return None
    rest, ends_in_a_name = address[len(prefix) :], "/" in prefix.rpartition("://")[2]
    return rest[1:] if rest[:1] in ("", "/") or (rest[0] == "." and ends_in_a_name) else None
