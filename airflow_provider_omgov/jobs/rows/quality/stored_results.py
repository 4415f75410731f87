"""What tests store of a table's values."""

from collections.abc import Callable
from functools import cache, cached_property, partial

from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.purge import StoredValues
from airflow_provider_omgov.jobs.rows.quality.column_tests import MEASURES
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.state import QualityState, State


class StoredResults(StoredValues):
    """The failed rows of a table's tests, and the results that hold a measure of a column."""

    kind = "failed rows and results of"

    @cached_property
    def cases(self) -> Callable[[], list[Case]]:
        """Lists the table's tests, once. In Python 3.10, a request inside the property would block other threads."""
        return cache(partial(self.server.quality.cases, self.table))

    @property
    def noted_digest(self) -> str | None:
        return self.table.state.quality.sensitivity if self.table.state.quality else None

    @property
    def stored_under(self) -> str | None:
        """Failed rows with no digest count as stored under older masking rules. A test that passes has none."""
        return self.noted_digest or ("" if any(it.status not in (None, "Success") for it in self.cases()) else None)

    def set_digest(self, state: State) -> None:
        state.quality = state.quality or QualityState()
        state.quality.sensitivity = self.sensitivity.digest

    def delete(self, sensitivity: Sensitivity) -> None:
        self.server.quality.delete_failed_rows(self.table, self.cases())
        for case in self.cases():
            if case.column and sensitivity.touches(case.column):
                self.server.testing.delete_results(case, MEASURES)

    def before_posting(self, has_failures: bool) -> None:
        """Purge if that is due, and see that the failed rows about to be posted have a digest."""
        if self.noted_digest or has_failures:
            self.purge()
            if not self.needs_purge:
                self.note_digest()
