"""A bucket of GCS or a container of Azure, as a store.

Their own clients do the requests, as each library over both has a fault that no check of ours could mend. On Azurite,
one key with `//` in it fails the whole listing of obstore 0.12 and crashes pyarrow.fs 27, and fsspec's adlfs 2026.8
cannot give a range of a blob with a gzip encoding. obstore also cannot list or read on the GCS emulator, and asks the
metadata server for a token when it writes there, even if told to sign nothing.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Lock
from typing import IO, Any, Protocol

from airflow_provider_omgov.common.buckets import AzureAccount, BucketUri
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError, SourceError
from airflow_provider_omgov.sources.stores.base import CheckedStream, File

CONNECT_SECONDS, READ_SECONDS = 10, 60
FIRST_BLOCK, LARGEST_BLOCK = 2**18, 2**23
"""A stream's requests grow, so that a sample fetches little and a scan needs few."""


@dataclass(frozen=True)
class Refusal:
    """Why a request failed, without the reply's own text, which can repeat keys and signatures."""

    cause: str
    status: int | None = None
    """The HTTP status. A failed login counts as 401."""


class CloudClient(Protocol):
    """The three requests that a store needs. Threads share it."""

    endpoint: str
    account: AzureAccount | None

    def list(self, bucket: str, prefix: str) -> Iterator[File]: ...

    def get(self, bucket: str, file: File, start: int, size: int) -> bytes:
        """A range of the stored bytes. It fails with 412 unless the file still has its stamp."""

    def put(self, bucket: str, key: str, content: bytes, media_type: str) -> None: ...

    def refusal(self, error: Exception) -> Refusal: ...


class CloudBucket:
    def __init__(self, where: BucketUri, connect: Callable[[], CloudClient]) -> None:
        self.bucket, self._where, self._connect = where.name, where, connect
        self._connected: CloudClient | None = None
        self._lock = Lock()

    @property
    def _client(self) -> CloudClient:
        if self._connected is None:
            with self._lock:
                self._connected = self._connected or self._connect()
        return self._connected

    @property
    def origin(self) -> str:
        return digest(self._where.scheme, self._client.endpoint, self.bucket)

    def uri(self, key: str) -> str:
        """An Azure URI always names its account, since only that tells containers of one name apart."""
        lacks_account = self._where.scheme == "abfss" and not self._where.account
        where = replace(self._where, account=self._client.account) if lacks_account and self._client else self._where
        return f"{where}/{key}"

    def files(self, prefix: str) -> tuple[list[File], dict[str, str]]:
        def explain(refusal: Refusal) -> OmgovError:
            problem = f"{self.uri(prefix)} cannot be listed ({refusal.cause})"
            if refusal.status in (400, 401, 403, 404, 409):
                advice = "check the bucket's name, and the connection's endpoint, credentials and right to list it"
                return ConfigurationError(f"{problem}; {advice}")
            return SourceError(f"{problem}; check that the connection's endpoint is up")

        with self._asking(explain) as client:
            return [file for file in client.list(self.bucket, prefix) if not file.key.endswith("/")], {}

    @contextmanager
    def open(self, file: File, limit: int | None = None) -> Iterator[IO[bytes]]:
        blocks: Any = _Blocks(self._blocks(file, min(file.size, limit or file.size)))
        yield io.BufferedReader(CheckedStream(blocks, file, limit, self.uri(file.key)))

    def read(self, file: File, start: int, size: int) -> bytes:
        def explain(refusal: Refusal) -> OmgovError:
            problem = f"{self.uri(file.key)} cannot be read ({refusal.cause})"
            if refusal.status in (412, 416):
                return SourceError(f"{self.uri(file.key)} changed while it was read; run again")
            if refusal.cause == "BlobArchived":
                return ConfigurationError(f"{problem}, as it is archived; restore it, or exclude it")
            if refusal.status in (400, 401, 403, 409):
                return ConfigurationError(f"{problem}; check the connection's right to read and decrypt it")
            return SourceError(f"{problem}; run again")

        if (size := min(size, file.size - start)) <= 0:
            return b""
        with self._asking(explain) as client:
            if len(data := client.get(self.bucket, file, start, size)) != size:
                raise SourceError(f"{self.uri(file.key)} did not give the range that was asked for; run again")
            return data

    def write(self, key: str, content: bytes, media_type: str) -> None:
        def explain(refusal: Refusal) -> OmgovError:
            return (ConfigurationError if refusal.status in (400, 401, 403, 404, 409) else SourceError)(
                f"{self.uri(key)} cannot be written ({refusal.cause}); check the connection's right to write there"
            )

        with self._asking(explain) as client:
            client.put(self.bucket, key, content, media_type)

    def _blocks(self, file: File, end: int) -> Iterator[bytes]:
        start, size = 0, FIRST_BLOCK
        while start < end:
            yield self.read(file, start, min(size, end - start))
            start, size = start + size, min(size * 2, LARGEST_BLOCK)

    @contextmanager
    def _asking(self, explain: Callable[[Refusal], OmgovError]) -> Iterator[CloudClient]:
        client = self._client
        try:
            yield client
        except (OmgovError, MemoryError):
            raise
        except Exception as error:  # the clients let through those of their parsers, transports and logins
            raise explain(client.refusal(error)) from None


class _Blocks:
    """Reads from one block after another. After a failure it seems to end, which `CheckedStream` refuses."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._current = blocks, io.BytesIO()

    def read(self, size: int) -> bytes:
        if data := self._current.read(size):
            return data
        self._current = io.BytesIO(next(self._blocks, b""))
        return self._current.read(size)
