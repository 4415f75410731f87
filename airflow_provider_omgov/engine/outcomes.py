"""Outcomes that a consumer of reports must tell from the rest."""

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError

OLD_REPORT = "old report of"


class UnfitError(ConfigurationError):
    """A definition does not fit what the catalog holds. The server, the connection and the bot are all in order."""


class Unfit(Change):
    """The failure that an `UnfitError` caused."""


def superseded(entity: str) -> Change:
    return Change(entity, "skipped", "a report of the same or a later time is already applied", OLD_REPORT)
