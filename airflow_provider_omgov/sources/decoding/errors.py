"""What is said when a file cannot be decoded. A decoder's own message may quote a cell."""

from collections.abc import Iterator
from contextlib import contextmanager

from airflow_provider_omgov.common.errors import ContentError, OmgovError, SourceError


class ExplainedError(Exception):
    """A source's own error, which is already in words that are safe to show."""


class RefusedError(Exception):
    """What is wrong with a file, in words that follow its name and hold no value."""


NOT_THE_DATA = (ExplainedError, OmgovError, MemoryError)
"""Errors of the storage or of this process. They say nothing about a column, so they fail the whole table."""


def reason(path: str, error: Exception) -> str:
    """Why decoding failed. It never calls the file damaged, since the decoder may be the one at fault."""
    if isinstance(error, RefusedError):
        return f"{path} {error}"
    if isinstance(error, NotImplementedError):
        return f"{path} uses a codec or an encoding that is not supported; rewrite it, or exclude it"
    return f"{path} could not be decoded ({type(error).__name__}); check whether its writer can read it"


@contextmanager
def decoding(
    path: str, *, permanent: type[Exception] = ContentError, transient: type[Exception] = SourceError
) -> Iterator[None]:
    """Turns a decoder's error into one that names the file."""
    try:
        yield
    except MemoryError:
        raise transient(f"there was too little memory to read {path}; give the worker more") from None
    except NOT_THE_DATA:
        raise
    except Exception as error:
        raise permanent(reason(path, error)) from None
