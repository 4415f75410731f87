"""What tests store of a table's values."""

from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.rows.quality.column_tests import MEASURES
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.state import QualityState, State


class StoredResults(StoredValues):
    """The failed rows of a table's tests, and the results that hold a measure of a column."""

    kind = "failed rows and results of"

    _cases: list[Case] | None = None

    def cases(self) -> list[Case]:
        """The table's tests, which are listed once."""
        if self._cases is None:
            self._cases = self.server.quality.cases(self.table)
        return self._cases

    @property
    def may_exist(self) -> bool:
        return bool(self.cases())

    @property
    def stored_under(self) -> str | None:
        """Failed rows with no digest count as stored under older masking rules. A test that passes has none."""
        noted = self.table.state.quality and self.table.state.quality.sensitivity
        return noted or ("" if any(it.status not in (None, "Success") for it in self.cases()) else None)

    def set_digest(self, state: State) -> None:
        state.quality = state.quality or QualityState()
        state.quality.sensitivity = self.sensitivity.digest

    def delete(self, sensitivity: Sensitivity) -> None:
        self.server.quality.delete_failed_rows(self.table, self.cases())
        for case in self.cases():
            if case.column and sensitivity.touches(case.column):
                self.server.quality.delete_results(case, MEASURES)
