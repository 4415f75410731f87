"""Where a server is, and how to sign in to it."""

from dataclasses import dataclass, field
from datetime import datetime, timezone

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.token import expiry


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
