"""Logging in to a REST catalog, in either of pyiceberg's styles."""

import math
import threading
import time

from pyiceberg.catalog.rest.auth import AuthManager, AuthManagerFactory, BasicAuthManager, NoopAuthManager
from pyiceberg.utils.properties import get_header_properties

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.sources.iceberg.errors import ReadError
from airflow_provider_omgov.sources.iceberg.settings import Settings, public
from airflow_provider_omgov.sources.iceberg.transport import Transport


class FixedToken(AuthManager):
    def __init__(self, token: str) -> None:
        self._token = token.strip()

    def auth_header(self) -> str:
        return f"Bearer {self._token}"


class ClientCredentials(AuthManager):
    """One OAuth token for all threads, renewed shortly before it ends and whenever a server refuses it."""

    def __init__(
        self, settings: Settings, url: str, client: str, form: dict[str, str | None], basic: AuthManager | None = None
    ) -> None:
        self._url, self._client, self._form, self._secrets = url, client, form, settings.secrets
        headers = get_header_properties(settings.properties)
        headers = {name: value for name, value in headers.items() if name.lower() != "content-type"}
        self._http = Transport("the token endpoint", settings, headers=headers, login=basic)
        self._lock = threading.Lock()
        self._header = ""
        self._renew_at = -math.inf

    def auth_header(self) -> str:
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._fetch()
            return self._header

    def refused(self, header: str) -> None:
        with self._lock:
            if header == self._header:  # or else another thread has renewed it already
                self._renew_at = -math.inf

    def _fetch(self) -> None:
        asked_at = time.monotonic()
        try:
            reply = self._http.json("POST", self._url, data={"grant_type": "client_credentials", **self._form})
        except ReadError as fault:
            if fault.status not in (400, 401, 403, 404, 405):
                raise
            raise ConfigurationError(
                f'{public(self._url)} gave the client "{self._client}" no token for the scope '
                f'"{self._form["scope"] or ""}": {fault}; check the login, password, scope and oauth2-server-uri'
            ) from None
        if not (token := reply.get("access_token")):
            raise ConfigurationError(f"{public(self._url)} answered with no access_token; check oauth2-server-uri")
        self._secrets.add(token)
        life = float(reply.get("expires_in") or math.inf)
        self._header, self._renew_at = f"Bearer {token}", asked_at + life - min(60, life / 2)


def login_for(settings: Settings) -> AuthManager:
    properties = settings.properties
    if settings.auth:
        return _configured(settings)
    if credential := properties.get("credential"):
        client, secret = credential.split(":", 1) if ":" in credential else ("", credential)
        form = {key: properties.get(key) for key in ("audience", "resource")}
        form |= {"client_id": client or None, "client_secret": secret, "scope": properties.get("scope", "catalog")}
        url = properties.get("oauth2-server-uri", f"{settings.uri.rstrip('/')}/v1/oauth/tokens")
        return ClientCredentials(settings, url, client, form)
    return FixedToken(properties["token"]) if "token" in properties else NoopAuthManager()


def _configured(settings: Settings) -> AuthManager:
    kind = settings.auth.get("type")
    options = settings.auth.get(str(kind), {})
    try:
        if kind == "oauth2":  # pyiceberg's has no time-out, and sends none of the extra headers
            basic = BasicAuthManager(options["client_id"], options["client_secret"])
            settings.secrets.add(basic.auth_header().removeprefix("Basic "))
            form = {"scope": options.get("scope")}
            return ClientCredentials(settings, options["token_url"], options["client_id"], form, basic)
        return AuthManagerFactory.create(settings.auth.get("impl") or settings.auth["type"], options)
    except (KeyError, TypeError, ValueError, ImportError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else settings.secrets.reason(error)
        raise ConfigurationError(f'The Iceberg connection\'s "auth" cannot be used: {reason}') from None
