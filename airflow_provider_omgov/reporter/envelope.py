"""The signed bytes of a record. docs/reporting.md describes them for producers in other languages."""

import hmac
import re
from dataclasses import dataclass

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError

VERSION = 1
MAX_BYTES = 512 * 1024
MIN_KEY_LENGTH = 32
_APPLICATION = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_START = re.compile(rb"omgov/([1-9][0-9]{0,5}) ")
_HEADER = re.compile(rf"omgov/{VERSION} ({_APPLICATION}) ([0-9a-f]{{64}})\n".encode())


class RecordError(OmgovError):
    """The record itself is wrong, so sending it again cannot help."""


@dataclass(frozen=True)
class Envelope:
    """A record's body, sender and signature. Trust none of it until `is_signed_with` says so."""

    application: str
    signature: str
    body: bytes

    @classmethod
    def seal(cls, application: str, key: bytes, body: bytes) -> "Envelope":
        signed = f"omgov/{VERSION} {application}\n".encode() + body
        return cls(application, hmac.digest(key, signed, "sha256").hex(), body)

    @classmethod
    def open(cls, value: bytes) -> "Envelope":
        if len(value) > MAX_BYTES:
            raise RecordError(f"it has {len(value):,} bytes, and a record may have {MAX_BYTES:,}")
        if header := _HEADER.match(value):
            return cls(header[1].decode(), header[2].decode(), value[header.end() :])
        if (start := _START.match(value)) and int(start[1]) != VERSION:
            raise RecordError(f"it has format {int(start[1])}, and this release reads {VERSION}; upgrade the provider")
        raise RecordError(f'its first line is not "omgov/{VERSION} <application> <signature>"')

    def is_signed_with(self, key: bytes) -> bool:
        return hmac.compare_digest(self.seal(self.application, key, self.body).signature, self.signature)

    def __bytes__(self) -> bytes:
        return f"omgov/{VERSION} {self.application} {self.signature}\n".encode() + self.body


def application_name(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(_APPLICATION, name):
        raise ConfigurationError("An application's name is up to 64 ASCII letters, digits, dots, dashes and _.")
    return name


def signing_key(text: object, where: str) -> bytes:
    """Check a key and return its bytes, without the line end that a mounted secret brings along."""
    if not isinstance(text, str) or len(text.strip()) < MIN_KEY_LENGTH:
        raise ConfigurationError(
            f"{where} must be a text of at least {MIN_KEY_LENGTH} characters; make one with `openssl rand -hex 32`."
        )
    return text.strip().encode()
