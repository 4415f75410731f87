"""Why a record was not applied. Only `BadRecord` blames the record; whatever is unexplained is a `ServerFailure`."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from airflow_provider_omgov.common.change import Change, explain
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.reporter.records import Record

RecordId = tuple[int, int]
"""A partition and an offset."""
_Record = TypeVar("_Record", bound=Record)


@dataclass(frozen=True)
class Received(Generic[_Record]):
    """A record that is signed, well formed and permitted."""

    record_id: RecordId
    application: str
    record: _Record
    sent: int
    is_retry: bool = False
    """Whether an earlier try left it unfinished, and so perhaps half written."""


@dataclass(frozen=True)
class Verdict:
    reason: str


class BadRecord(Verdict):
    """A record that can never be applied."""


@dataclass(frozen=True)
class EarlyRecord(Verdict):
    """A record that names an asset or a column that another record may yet bring."""

    sent: int


@dataclass(frozen=True)
class UnverifiedRecord(Verdict):
    """A record with a wrong signature: either it is forged, or the connection has the wrong key."""

    application: str


@dataclass(frozen=True)
class ServerFailure(Verdict):
    """OpenMetadata could not or would not do the work."""

    permanent: bool

    @classmethod
    def of(cls, error: Exception) -> "ServerFailure":
        return cls(explain(error), isinstance(error, ConfigurationError))


Verdicts = dict[RecordId, Verdict]
"""A record that has none is done."""
OLD_REPORT = "old report of"
"""The kind of change for a record that came too late."""


def superseded(entity: str) -> Change:
    return Change(entity, "skipped", "a report of the same or a later time is already applied", OLD_REPORT)
