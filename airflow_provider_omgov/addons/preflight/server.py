"""OpenMetadata itself: its version, and the connection's token."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import cached_property
from importlib.metadata import version as installed

from airflow_provider_omgov.addons.preflight.checklist import CannotRunError, Finding, failed, passed, unseen, warned
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.versions import release
from airflow_provider_omgov.openmetadata.endpoint import expiry
from airflow_provider_omgov.openmetadata.http import Endpoint, Http
from airflow_provider_omgov.openmetadata.people import Party, People
from airflow_provider_omgov.openmetadata.releases import NEWEST, OLDEST, is_unknown
from airflow_provider_omgov.openmetadata.server import Server

PROBE_SECONDS = 20
_NEW_TOKEN = "generate a new one under Settings > Bots, put it in the connection, and redeploy OpenMetadata's agents"


class ServerProbe(ExitStack):
    """Asks the server once whether it is there. When it is not, the checks that need it do not each wait for it."""

    def __init__(self, endpoint: Callable[[], Endpoint]) -> None:
        super().__init__()
        self._endpoint = endpoint

    def check_version(self, needs_sdk: bool) -> Iterator[Finding]:
        if isinstance(self._version, OmgovError):
            fix = "check the connection, and that the server is up and can be reached"
            yield Finding.of_error(self._version, fix, "failed")
        else:
            yield judge_version(self._version, installed("openmetadata-ingestion"), needs_sdk)

    def check_token(self, least_days: int) -> Iterator[Finding]:
        life = judge_life(self._endpoint().token, least_days, _NEW_TOKEN)
        if isinstance(self._version, OmgovError):
            blind = self._without("openmetadata.version", self._version)
            yield life if life.result == "failed" else replace(blind, found=f"{blind.found}; the token {life.found}")
        elif isinstance(self._user, OmgovError):
            yield Finding.of_error(self._user, "look in the server's log, and run again", "failed")
        else:
            yield replace(life, found=f"accepted as {self._user.name}; it {life.found}")

    def user_of(self, token: str) -> Party:
        """Whom the server takes this token for."""
        if isinstance(self._version, OmgovError):
            raise CannotRunError(self._without("openmetadata.version", self._version))
        with closing(Http(replace(self._endpoint(), token=token), PROBE_SECONDS)) as http:
            return People(http).me()

    @cached_property
    def server(self) -> Server:
        if isinstance(self._user, OmgovError):
            raise CannotRunError(self._without("openmetadata.token", self._user))
        return Server(self.enter_context(closing(Http(self._endpoint()))))

    @cached_property
    def _version(self) -> str | OmgovError:
        try:
            with closing(Http(self._endpoint(), PROBE_SECONDS)) as http:
                return http.server_version
        except OmgovError as error:
            return error

    @cached_property
    def _user(self) -> Party | OmgovError:
        if isinstance(self._version, OmgovError):
            raise CannotRunError(self._without("openmetadata.version", self._version))
        try:
            return self.user_of(self._endpoint().token)
        except OmgovError as error:
            return error

    @staticmethod
    def _without(check: str, error: OmgovError) -> Finding:
        is_lasting = isinstance(error, ConfigurationError)
        return unseen("OpenMetadata could not be asked", f"see {check}", transient=not is_lasting)


def judge_version(server: str, sdk: str, needs_sdk: bool) -> Finding:
    line, unsupported = release(server)[:2], f"the server is {server}, and this provider supports {OLDEST} to {NEWEST}"
    if line < release(OLDEST):
        return failed(unsupported, "upgrade the server")
    mismatch = f"the server is {server}; the SDK is {sdk}, so OpenMetadata's stock workflows cannot run on this worker"
    if needs_sdk and line != release(sdk)[:2]:
        return failed(mismatch, "build the image with openmetadata-ingestion {}.{}".format(*line))
    if is_unknown(server):
        return warned(f"{unsupported}, so it is treated as {NEWEST}", "upgrade this provider")
    if line != release(sdk)[:2]:
        return passed(f"{mismatch} (this provider's own operators can)")
    return passed(f"the server is {server}, and the SDK {sdk}")


def judge_life(token: str, least_days: int, fix: str) -> Finding:
    if (end := expiry(token)) is None:
        return passed("names no expiry")
    left = end - datetime.now(timezone.utc)
    if left <= timedelta(0):
        return failed(f"expired on {end:%Y-%m-%d at %H:%M} UTC", fix)
    found = f"expires on {end:%Y-%m-%d at %H:%M} UTC (days left: {left.days})"
    return failed(f"{found}, which is under {least_days} days", fix) if left.days < least_days else passed(found)
