"""Why a record was not applied. Only `BadRecord` blames the record; whatever is unexplained is a `ServerFailure`."""

from dataclasses import dataclass

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.common.errors import ConfigurationError

RecordId = tuple[int, int]
"""A partition and an offset."""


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
