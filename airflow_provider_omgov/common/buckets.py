"""The URIs of buckets, in each of their spellings."""

import re
from dataclasses import dataclass

_SPELLINGS = {"s3": ("s3", "s3a"), "gs": ("gs", "gcs"), "abfss": ("abfss", "abfs", "wasbs", "wasb")}
SCHEMES = {spelling: scheme for scheme, spellings in _SPELLINGS.items() for spelling in spellings}
"""Each scheme, with the one that stands for it."""
# Only Azure's own clouds, as the worker's token goes to the host that a URI names.
_AZURE_HOST = re.compile(r"([a-z0-9]+)\.(?:dfs|blob)\.(core\.(?:windows\.net|chinacloudapi\.cn|usgovcloudapi\.net))")


@dataclass(frozen=True)
class AzureAccount:
    name: str
    cloud: str = "core.windows.net"

    @classmethod
    def at(cls, host: str) -> "AzureAccount | None":
        parts = _AZURE_HOST.fullmatch(host.lower())
        return cls(parts[1], parts[2]) if parts else None

    def host(self, service: str) -> str:
        return f"{self.name}.{service}.{self.cloud}"


@dataclass(frozen=True)
class BucketUri:
    """A bucket of S3 or GCS, or a container of Azure. As text, it is the one standard spelling."""

    scheme: str
    name: str
    account: AzureAccount | None = None

    def __str__(self) -> str:
        return f"{self.scheme}://{self.name}" + (f"@{self.account.host('dfs')}" if self.account else "")


def is_in_bucket(location: str) -> bool:
    """Whether a location has the scheme of an object store."""
    scheme, separator, _ = location.partition("://")
    return bool(separator) and scheme.lower() in SCHEMES


def split_uri(uri: str) -> tuple[BucketUri, str] | None:
    """The bucket and the key of a URI. It is None if that names no bucket, or holds a login or a signature."""
    # Not urlsplit: "?" and "#" are ordinary characters in a key.
    given, _, rest = uri.partition("://")
    authority, _, key = rest.partition("/")
    name, has_host, host = authority.partition("@")
    scheme = SCHEMES.get(given.lower())
    account = AzureAccount.at(host) if scheme == "abfss" else None
    if not scheme or not name or ":" in name or (has_host and not account):
        return None
    if scheme != "s3" and not re.fullmatch(r"[\w$][\w.-]*", name):
        return None
    if scheme == "abfss" and ("." in name or re.search(r"\?(.*&)?sig=", key)):  # a host alone, or a pasted SAS
        return None
    return BucketUri(scheme, name, account), key
