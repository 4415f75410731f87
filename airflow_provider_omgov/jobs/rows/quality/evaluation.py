"""Runs a table's tests, each on the rows that it covers. Nothing is posted here."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache
from typing import TypeVar

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.filters.row_filter import RowFilter
from airflow_provider_omgov.jobs.rows.masking.sensitivity import EVERY_COLUMN
from airflow_provider_omgov.jobs.rows.quality.check_input import Check, CheckInput
from airflow_provider_omgov.jobs.rows.quality.coverage import CoveredRows
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.dimensions import with_dimensions
from airflow_provider_omgov.jobs.rows.quality.expectation import expectation_of
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotRun, Parameters
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.jobs.rows.quality.table_reader import TableReader, reads_any
from airflow_provider_omgov.sources.pruning import ALWAYS
from airflow_provider_omgov.sources.sql_engine import EngineOutageError
from airflow_provider_omgov.sources.tables import Scan
from airflow_provider_omgov.spec.quality import Outcome

log = logging.getLogger(__name__)

_Verdict = TypeVar("_Verdict")


class Evaluation:
    """Tests that start from the same point share one read. Whole rows are read only to show those that failed."""

    def __init__(
        self,
        reader: TableReader,
        checks: Sequence[QualityCheck],
        coverage_of: Callable[[QualityCheck], CoveredRows],
        *,
        shows_rows: bool,
    ) -> None:
        self._reader, self._shows_rows = reader, shows_rows
        self.outcomes: dict[str, Outcome] = {}
        """By each test's key."""
        self.coverages: dict[str, CoveredRows] = {}
        self._starting: dict[Scan | None, list[QualityCheck]] = {None: []}
        self._lacking_rows: set[str] = set()
        for check in checks:
            try:
                self.coverages[check.key] = coverage = coverage_of(check)
            except ConfigurationError as error:  # any other may be gone at the next try
                self.outcomes[check.key] = Outcome("Aborted", str(error))
            else:
                self._starting.setdefault(coverage.added, []).append(check)

    def run(self, columns: Collection[str] | None, judge: Callable[[CheckInput], _Verdict]) -> _Verdict:
        """Run the tests, and then `judge`, which needs all rows of these columns. With None, it needs no rows."""
        for added, checks in self._starting.items():
            if added:
                with self._open(checks) as data:
                    self._test(checks, data)
        with self._open(self._starting[None], columns) as data:
            self._test(self._starting[None], data)
            verdict = judge(data)
        for checks in self._starting.values():
            if failed := [it for it in checks if it.key in self._lacking_rows]:
                self._add_rows(failed)
        return verdict

    def _open(
        self, checks: Sequence[QualityCheck], whole: Collection[str] | None = None, also: Collection[str] = ()
    ) -> AbstractContextManager[CheckInput]:
        reading = [it for it in checks if reads_any(it)]
        coverages = [self.coverages[it.key] for it in reading]
        paths = {*(whole or ()), *also, *(path for it in reading for path in self._reader.columns_of(it))}
        paths.update(path for it in coverages if it.filter for path in it.filter.paths)
        conditions = [it.condition for it in coverages] + [ALWAYS] * (whole is not None)
        return self._reader.open(paths, conditions, coverages[0].added if coverages else None)

    def _test(self, checks: Sequence[QualityCheck], data: CheckInput) -> None:
        """Tests of the same rows share their queries."""
        narrowed = cache(lambda only: narrowed_by(only, data))
        defined: dict[str, tuple[CheckInput, Check]] = {}
        for check in checks:
            with self._aborting(check):
                defined[check.key] = define(check, narrowed(self.coverages[check.key].filter))
        for table, subject in {it.table: it for it, _ in defined.values()}.items():
            subject.prepare(measured for it, measured in defined.values() if it.table is table)
        for check in checks:
            if check.key in defined:
                with self._aborting(check):
                    self.outcomes[check.key] = self._outcome(check, *defined[check.key])
            self.outcomes[check.key] = self.coverages[check.key].told_in(self.outcomes[check.key], data.sensitivity)

    def _outcome(self, check: QualityCheck, subject: CheckInput, measured: Check) -> Outcome:
        if (instead := self.coverages[check.key].of_no_rows(check)) and not subject.table.rows:
            return instead
        outcome = with_dimensions(subject.outcome(measured), subject, measured, check)
        if outcome.status == "Failed" and measured.failed_rows and self._shows_rows:
            if len(subject.table.top_level) == len(self._reader.every_column):
                return replace(outcome, sample=subject.sample(measured))
            if not subject.sensitivity.touches(subject.path):
                self._lacking_rows.add(check.key)
        return outcome

    def _add_rows(self, failed: Sequence[QualityCheck]) -> None:
        """Read the same rows again with all their columns. The verdicts stand even if that fails."""
        try:
            with self._open(failed, also=self._reader.every_column) as data:
                for check in failed:
                    subject, measured = define(check, narrowed_by(self.coverages[check.key].filter, data))
                    self.outcomes[check.key] = replace(self.outcomes[check.key], sample=subject.sample(measured))
        except Exception as error:
            log.warning("The failed rows of %s could not be read: %s", failed[0].fqn, explain(error))

    @contextmanager
    def _aborting(self, check: QualityCheck) -> Iterator[None]:
        try:
            yield
        except EngineOutageError:
            raise
        except Exception as error:  # one test's trouble costs only that test
            self.outcomes[check.key] = Outcome("Aborted", explain(error))


def narrowed_by(only: RowFilter | None, data: CheckInput) -> CheckInput:
    """The rows that a filter selects. If it goes by a sensitive column, every value of those rows tells of that one."""
    if not only:
        return data
    sensitivity = EVERY_COLUMN if only.is_sensitive(data.sensitivity) else data.sensitivity
    return replace(data, table=only.applied_to(data.table), sensitivity=sensitivity)


def define(check: QualityCheck, data: CheckInput) -> tuple[CheckInput, Check]:
    """What a test runs on, and what it measures there."""
    if not (definition := DEFINITIONS.get(check.test.test)):
        raise CannotRun(f"{check.test.test} is not a kind of test that this provider runs; list it in skip")
    if check.obstacle:
        raise CannotRun(check.obstacle)
    test = check.test
    data = replace(data, path=check.path, parameters=Parameters(test.parameters), expected=expectation_of(test))
    return data, definition.check(data)
