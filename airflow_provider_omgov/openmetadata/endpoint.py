"""Where a server is, and the token that signs in to it."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError

_ENCRYPTED = "fernet:"


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    url: str
    """The server's root, without `/api`."""
    token: str = field(repr=False)
    verify: bool | str = True
    timeout: float = 120
    connection: str = "the OpenMetadata connection"
    """How errors refer to the place where all this is set."""

    def unauthorized(self) -> ConfigurationError:
        """Return the error for a 401, which says whether the token has expired."""
        expires, connection = expiry(self.token), self.connection
        if expires and expires <= datetime.now(timezone.utc):
            return ConfigurationError(
                f"The token of {connection} expired on {expires:%Y-%m-%d at %H:%M} UTC; "
                "generate a new one under Settings > Bots in OpenMetadata."
            )
        return ConfigurationError(
            f"OpenMetadata does not accept (401) the token of {connection}; copy the current one from Settings > Bots."
        )


def usable_token(stored: str | None, fernet_key: str | None, connection: str) -> str:
    """Return the JWT to send. One copied from OpenMetadata's database or its generated DAGs is decrypted."""
    token = (stored or "").strip()
    if is_encrypted(token):
        token = _decrypt(token.removeprefix(_ENCRYPTED), fernet_key, connection)
    token = token.removeprefix("Bearer ")
    if not token:
        raise ConfigurationError(f"{connection} has no token; put a bot's JWT in its password field.")
    if not re.fullmatch(r"[!-~]+", token):
        raise ConfigurationError(f"The token of {connection} holds a space or a stray character; paste it again.")
    return token


def is_encrypted(stored: str) -> bool:
    return stored.startswith(_ENCRYPTED)


def _decrypt(encrypted: str, fernet_key: str | None, connection: str) -> str:
    from cryptography.fernet import Fernet, InvalidToken, MultiFernet  # slow to import, and seldom needed

    if not fernet_key:
        raise ConfigurationError(
            f"The token of {connection} is encrypted (it starts with fernet:), "
            "so set the fernet_key extra to the server's FERNET_KEY or paste the plain JWT."
        )
    try:
        # The server takes several keys, separated by commas, while one is rotated.
        return MultiFernet([Fernet(key.strip()) for key in fernet_key.split(",")]).decrypt(encrypted).decode()
    except (InvalidToken, ValueError):
        raise ConfigurationError(
            f"The fernet_key of {connection} does not decrypt its token; use the server's FERNET_KEY."
        ) from None


def expiry(token: str) -> datetime | None:
    """Return when the token expires. None if it does not say, or says never by a year past 9999."""
    try:
        return datetime.fromtimestamp(_claims(token)["exp"], timezone.utc)
    except (KeyError, TypeError, ValueError, OverflowError, OSError):
        return None


def is_a_persons(token: str) -> bool:
    """Whether the token says that it is not a bot's. An identity provider's does not say."""
    return _claims(token).get("isBot") is False


def _claims(token: str) -> dict[str, Any]:
    import jwt  # slow to import, and seldom needed

    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        return {}
