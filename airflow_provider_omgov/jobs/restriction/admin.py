"""The token for the few steps that only an admin may take."""

from collections.abc import Callable

from airflow_provider_omgov.model.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata.server import Server


class Admin:
    """The server as an admin sees it, through the admin's connection or the task's own.

    A connection that does not work is kept as a `problem`. An expired token then fails the task, and new assets are
    tagged all the same.
    """

    def __init__(self, own: Server, connect: Callable[[], Server] | None) -> None:
        self._me = own.people.me()
        self.server: Server | None = own if self._me.is_admin else None
        self.problem: OmgovError | None = None
        try:
            self.server = self._checked(connect()) if connect else self.server
        except OmgovError as error:
            self.problem = error

    def required(self, why: str) -> Server:
        """The admin's server, or an error that says how to give one."""
        if self.server:
            return self.server
        raise self.problem or ConfigurationError(
            f"{why}, and {self._me.name} is none; "
            "set admin_conn_id to a connection with an admin's token. Nothing was written."
        )

    def _checked(self, server: Server) -> Server:
        connection = server.http.endpoint.connection
        if not (user := server.people.me()).is_admin:
            raise ConfigurationError(f"{user.name} is no admin; put an admin's token in {connection}.")
        # A staging server's search setting says nothing about this one's.
        if not server.people.exists(self._me):
            raise ConfigurationError(f"{connection} leads to another server than openmetadata_conn_id; fix its host.")
        return server
