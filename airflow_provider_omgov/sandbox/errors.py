"""The server's refusals, by status."""

from http import HTTPStatus


class ApiError(Exception):
    status = 500


class BadRequest(ApiError):
    status = 400


class Unreadable(BadRequest):
    """JSON that does not map onto the request's class. Unlike other errors, it fails a whole bulk request."""


class Forbidden(ApiError):
    status = 403


class NotFound(ApiError):
    status = 404


class Conflict(ApiError):
    status = 409


class HttpError(ApiError):
    """Any other refusal. One by the web framework has no message, and says no more than its status."""

    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(message or f"HTTP {status} {HTTPStatus(status).phrase}")
        self.status = status
