from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError


class ServerError(OmgovError):
    """The server refused a request."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RejectedError(ServerError, ConfigurationError):
    """The server will not take this request, however often it is sent."""


class PatchRefusedError(ServerError):
    """A patch with a condition was refused. The reply does not tell a failed condition from an invalid patch."""


class NotFoundError(ServerError):
    """OpenMetadata itself said so. A gateway's 404 is never this."""


class UnavailableError(OmgovError):
    """No answer came, or one that asks to try later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnsettledError(UnavailableError):
    """A write that must not be repeated blindly got no answer. It may or may not have landed."""


class ForbiddenError(ConfigurationError):
    """The token is valid, but its user may not do this."""


class OvertakenError(OmgovError):
    """What a task was about to make is there, and is not what it would have made."""

    def __init__(self) -> None:
        super().__init__("another run or a person has just made it, with other terms; run again")


class MaskedError(ConfigurationError):
    """The server answered with blanks, as it does for a person who is no admin and does not own the table."""

    def __init__(self, what: str) -> None:
        super().__init__(f"OpenMetadata hides {what} from this token's user; use a bot's or an admin's token")
