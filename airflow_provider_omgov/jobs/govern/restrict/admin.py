"""The token for the few steps that only an admin may take."""

from collections.abc import Callable

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata.server import Server


class Admin:
    """The server as an admin sees it, through the admin's connection or the task's own.

    A connection that does not work is kept as a `problem`. An expired token then fails the task, and new assets are
    tagged all the same.
    """

    def __init__(self, own: Server, connect: Callable[[], Server] | None) -> None:
        self.own_user = own.people.me()
        self.server: Server | None = own if self.own_user.is_admin else None
        self.problem: OmgovError | None = None
        try:
            self.server = _checked(connect(), own) if connect else self.server
        except OmgovError as error:
            self.problem = error

    def required(self, why: str) -> Server:
        """The admin's server, or an error that says how to give one."""
        if self.server:
            return self.server
        raise self.problem or ConfigurationError(
            f"{why}, and {self.own_user.name} is not an admin; "
            "set admin_conn_id to a connection with an admin's token. Nothing was written."
        )


def _checked(admin: Server, own: Server) -> Server:
    endpoint, url = admin.http.endpoint, own.http.endpoint.url
    # A staging server's search setting says nothing about this one's. Ids cannot tell them apart if it is a copy.
    if endpoint.url != url:
        raise ConfigurationError(f"{endpoint.connection} may lead to another server; set its host to {url}.")
    if not (user := admin.people.me()).is_admin:
        raise ConfigurationError(f"{user.name} is not an admin; put an admin's token in {endpoint.connection}.")
    return admin
