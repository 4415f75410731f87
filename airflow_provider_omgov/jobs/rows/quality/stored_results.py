"""What tests store of a table's values, and which of it goes when a column becomes sensitive."""

from collections.abc import Sequence

from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.rows.quality.column_tests import MEASURES
from airflow_provider_omgov.jobs.rows.quality.coverage import shows_filter_on
from airflow_provider_omgov.jobs.rows.quality.ledger import Ledger
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.result_purge import Result
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import QualityState, State


class StoredResults(StoredValues):
    """The failed rows of a table's tests, and the results that hold a measure of a column or a dimension's values."""

    kind = "failed rows and results of"
    section = "quality"
    _cases: list[Case] | None = None

    def cases(self) -> list[Case]:
        """The table's tests, deleted ones too, which are listed once."""
        if self._cases is None:
            self._cases = self.server.quality.with_deleted(self.table)
        return self._cases

    def _live_cases(self) -> list[Case]:
        return [it for it in self.cases() if not it.deleted]

    def belong_to(self, claimant: str) -> bool:
        ledger = Ledger(self.server, self.table, claimant)
        return bool(ledger.tests or ledger.has_results) and not ledger.is_tested_by_others(())

    @property
    def may_exist(self) -> bool:
        """With a digest, tests were run here. A deleted one keeps its results."""
        return bool(super().stored_under or self._live_cases())

    @property
    def stored_under(self) -> str | None:
        """Failed rows with no digest count as stored under older masking rules. A test that passes has none."""
        return super().stored_under or ("" if any(it.may_have_rows for it in self._live_cases()) else None)

    def set_digest(self, state: State) -> None:
        state.quality = state.quality or QualityState()
        state.quality.sensitivity = self.sensitivity.digest

    def delete(self, sensitivity: Sensitivity) -> None:
        delete_values(self.server, self.table, self.server.quality.even_masked(self.table), sensitivity)


class NoResults(StoredResults):
    """An audit stores nothing. It leaves purging to the tasks that do, whose sensitive tags may be others."""

    @property
    def may_exist(self) -> bool:
        return False


def delete_values(server: Server, table: Asset, cases: Sequence[Case], sensitivity: Sensitivity) -> None:
    """Delete the tests' failed rows, and their results that measure, filter by or are split by a sensitive column."""
    parts = table.parts()

    def reveals(case: Case, result: Result) -> bool:
        is_measure = any(it.get("name") in MEASURES for it in result.get("testResultValue") or ())
        is_left_behind = case.deleted and case.column not in parts  # the column may have been renamed
        if is_measure and case.column and (is_left_behind or sensitivity.touches(case.column)):
            return True
        return shows_filter_on(sensitivity, table, result.get("result") or "")

    server.purge.values(table, cases, sensitivity.touches, reveals if sensitivity.masked else None)
