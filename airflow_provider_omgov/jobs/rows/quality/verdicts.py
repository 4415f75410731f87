"""What follows from a test's outcome: its result in OpenMetadata, its line in the report, and the task's failure."""

import logging
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.quality import Outcome

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.quality.job import QualityJob

log = logging.getLogger(__name__)


class Verdicts:
    """Posts and reports the outcomes of one table's tests. `created` has the FQNs of those that this run registers."""

    def __init__(self, job: "QualityJob", table: Asset, created: Container[str]) -> None:
        self._job, self._table, self._created = job, table, created

    def post(
        self, checks: Sequence[QualityCheck], outcomes: Mapping[str, Outcome], at: int, is_permanent: bool
    ) -> dict[str, Change]:
        """Post each test's result, and return its line, by its key."""
        posted = each(checks, lambda it: self._post(it, outcomes[it.key], at), "Posting results")
        return {it.key: self._posted(it, outcomes[it.key], error, is_permanent) for it, error in posted}

    def line_of(self, check: QualityCheck, outcome: Outcome, is_permanent: bool) -> Change:
        """A test's line for the report."""
        detail = f"{outcome.status}: {outcome.message}"
        is_allowed = outcome.status == "Success" or (outcome.is_empty and self._job.spec.allow_empty)
        if outcome.omitted or (not is_allowed and self.gates(check, outcome)):
            return Change(check.fqn, "failed", detail, "test", permanent=is_permanent)
        if outcome.status != "Success":
            detail = f"Warning: {outcome.message}"
        log.log(logging.INFO if outcome.status == "Success" else logging.WARNING, "%s: %s", check.fqn, detail)
        return Change(check.fqn, "created" if check.fqn in self._created else "updated", detail, "test")

    def gates(self, check: QualityCheck, outcome: Outcome) -> bool:
        """Whether this outcome, unless it is a success, fails the task."""
        is_warning = check.test.warn or is_named(check, self._job.spec.warn)
        return (outcome.status == "Aborted" and not outcome.is_empty) or not is_warning

    def _post(self, check: QualityCheck, outcome: Outcome, at: int) -> None:
        started = self._job.run_started
        # To a retry, the rows that its earlier try passed are not new. That result is the run's.
        is_nothing_new = outcome.is_empty and outcome.status == "Success"
        if check.case and not (is_nothing_new and started and check.case.has_passed_since(started)):
            self._job.server.quality.post(check.case, outcome, at, started)
            if outcome.status == "Failed":  # with no sample too, so that an earlier failure's rows do not stay
                self._job.server.quality.store_failed_rows(self._table, check.case.id, outcome.sample)

    def _posted(self, check: QualityCheck, outcome: Outcome, error: Exception | None, is_permanent: bool) -> Change:
        detail = f"{outcome.status}: {outcome.message}"
        if error:
            failure = Change.failure(check.fqn, error, "test")
            return replace(failure, detail=f"{detail}; posting that failed: {failure.detail}")
        if not check.case:
            detail += "; not posted, as OpenMetadata lacks the column: run IngestTablesOperator if the table has it"
            return Change(check.fqn, "failed", detail, "test", permanent=True)
        return self.line_of(check, outcome, is_permanent)


def is_named(check: QualityCheck, globs: Sequence[str]) -> bool:
    return matches(check.test.name or "", globs) or matches(check.fqn, globs)
