"""One table's tests, from registering them to posting their results."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from airflow_provider_omgov.common.change import Change, explain
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.jobs.rows.masking.cells import mask_columns
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.purge import StoredValues, purge_dimensions
from airflow_provider_omgov.jobs.rows.quality.check_input import Check, CheckInput
from airflow_provider_omgov.jobs.rows.quality.classification import Classifier
from airflow_provider_omgov.jobs.rows.quality.contracts import TableContract
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.dimensions import with_dimensions
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun, Parameters
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck, TableSuite
from airflow_provider_omgov.jobs.source_tables import Located, check_lined_up
from airflow_provider_omgov.openmetadata.contracts import ContractResult
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.state import RESULTS
from airflow_provider_omgov.sources.tables import Snapshot, TableSpec
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.quality import Outcome, QualityTest

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.quality.job import QualityJob

log = logging.getLogger(__name__)

_ALL_HIDDEN = Sensitivity(frozenset({""}), frozenset())
_SKIPPED = Outcome("Aborted", "it matches skip, so it was not run")


class TableRun:
    """Runs one table's tests and checks its contract, on one read of its rows."""

    def __init__(self, job: "QualityJob", located: Located, table: Asset, cases: Sequence[Case]) -> None:
        self.job, self.located, self.table = job, located, table
        promised = job.contracts_of(located)
        if len(promised) > 1:
            raise ConfigurationError(f"{len(promised)} contracts match it, and it can have only one")
        if rivals := promised and promised[0].rivals(job.tables.located.values()):
            step = f"give its physicalName the schema too, as in {located.ref.key}"
            raise ConfigurationError(f'the contract of "{promised[0].table}" could mean {" or ".join(rivals)}; {step}')
        tests = [it for it in job.declared if isinstance(it, QualityTest) and located.matches(it.table)]
        tests += promised[0].tests if promised else ()
        prunes = not (job.spec.only or job.unmatched)  # a typo in a table's name must not retire its tests
        self.suite = TableSuite(job.server, table, cases, job.spec.claimant, tests, prunes)
        self.contract, self._classifier = None, None
        if promised:
            accepted = job.spec.accept_unchecked
            self.contract = TableContract(job.server.contracts, table, promised[0], self.suite, accepted)
            self._classifier = Classifier(job.server, table, promised[0], job.spec.claimant)

    @property
    def checks(self) -> list[QualityCheck]:
        """The tests to run."""
        return [it for it in self.suite.checks if not _is_named(it, self.job.spec.skip)]

    def skipped(self) -> list[Change]:
        named = (check for check in self.suite.checks if _is_named(check, self.job.spec.skip))
        reasons = {check.fqn: "it matches skip" for check in named}
        # If that task was renamed or removed, nothing runs the test, and only this shows it.
        reasons |= {f"{self.table.fqn}.{key}": f"{task} declares it" for key, task in self.suite.left.items()}
        return [Change(fqn, "skipped", reason, "test") for fqn, reason in reasons.items()]

    def changes(self) -> list[Change]:
        planned = {check.fqn: Change(check.fqn, "updated", "a new result", "test") for check in self.checks}
        planned |= {change.entity: change for change in self.suite.changes()}
        classified = self._classifier.changes() if self._classifier else []
        return [*classified, *planned.values(), *([self.contract.change("a new result")] if self.contract else [])]

    def run(self) -> list[Change]:
        """Register the tests, run them and post their results. Returns each one's line for the report."""
        if self._classifier:
            self._classifier.apply()
        if self.suite.peoples:  # before any result is posted, so that releasing the task finds them all
            self.suite.ledger.note(RESULTS, [True])
        failures = self.suite.apply()
        checks, contract, is_permanent = self.checks, self.contract, True
        if not (checks or contract):
            return failures
        try:
            snapshot = self.job.reader.snapshot(self.located.ref)
            with self._input(snapshot) as (data, values):
                outcomes = _outcomes(checks, data)
                verdict = contract and contract.judge(data, snapshot, self._binding(contract, outcomes))
        except Exception as error:  # an old Success must not stay on show
            reason, is_permanent = explain(error), isinstance(error, ConfigurationError)
            outcomes = {it.key: Outcome("Aborted", reason) for it in checks}
            verdict = ContractResult([reason], is_aborted=True)
        else:
            try:
                values.purge()
                purge_dimensions(values, [it.case for it in checks if it.case and it.dimensions], data.sensitivity)
                if values.may_exist:  # whatever the outcomes, so that the state does not depend on earlier runs
                    values.note_digest()
            except OmgovError as error:  # post all the same: a new result may be what lets the old rows go
                failures.append(Change.failure(self.table.fqn, error, values.kind))
        at, changes = now(), []
        for check, error_or_none in each(checks, lambda it: self._post(it, outcomes[it.key], at), "Posting results"):
            changes.append(self._change(check, outcomes[check.key], error_or_none, is_permanent))
        if contract and verdict:
            changes += contract.post(verdict, at, self.job.run_started, is_permanent)
        return [*changes, *failures]

    def try_out(self) -> list[Change]:
        """For a dry run: the failures that no further rows could avoid, found by trying the tests on the first rows."""
        failures = []
        snapshot = self.job.reader.snapshot(self.located.ref)
        start = replace(snapshot, batches=lambda: islice(snapshot.batches(), 1), widened=lambda: None)
        with self._input(start) as (data, _):
            for check in self.checks:
                try:
                    subject, defined = _define(check, data)
                    outcome = with_dimensions(subject.outcome(defined), subject, defined, check)
                except CannotMeasure:
                    continue
                except Exception as error:
                    failures.append(Change.failure(check.fqn, error, "test"))
                    continue
                is_final = not DEFINITIONS[check.test.test].reads_rows
                if outcome.omitted:
                    failures.append(Change(check.fqn, "failed", "; ".join(outcome.omitted), "test", permanent=True))
                elif is_final and outcome.status == "Failed" and self._gates(check, outcome):
                    failures.append(Change(check.fqn, "failed", outcome.message, "test", permanent=True))
            return [*failures, *(self.contract.try_out(data, snapshot) if self.contract else ())]

    @contextmanager
    def _input(self, snapshot: Snapshot) -> Iterator[tuple[CheckInput, StoredValues]]:
        """What the tests run on, and the table as it is by then. Rows are read only if they are needed."""
        reads_rows = any(DEFINITIONS[it.test.test].reads_rows for it in self.checks if it.test.test in DEFINITIONS)
        reads_rows = reads_rows or snapshot.table.may_have_more_columns
        reads_rows = reads_rows or bool(self.contract and self.contract.needs_rows(snapshot.table))
        needed = snapshot if reads_rows else replace(snapshot, batches=lambda: iter(()))
        with self.job.open_table(needed, lambda _: reads_rows) as table:
            values, spec = self.job.read(self.located), snapshot.table
            for note in table.describe_notes():
                log.warning("%s: %s", self.table.fqn, note)
            sensitivity = _masking(values, spec)
            detected = mask_columns(spec.columns, table.first_values(sensitivity), sensitivity).detected
            data = CheckInput(
                table=table,
                place=self.table.place,
                sensitivity=sensitivity.also_masking(detected),
                sql_timeout=self.job.spec.sql_timeout,
                sql_memory=self.job.spec.sql_memory,
            )
            yield data, values
        if _masking(self.job.read(self.located), spec) != sensitivity:
            raise OmgovError("its tags changed while it was tested; run again")

    def _binding(self, contract: TableContract, outcomes: Mapping[str, Outcome]) -> dict[str, Outcome]:
        """The outcomes that decide a contract: of the file's tests, and of those that people attached to it."""
        promised = set(map(self.suite.key_of, contract.declared.tests))
        attached = contract.stored.terms.test_ids if contract.stored else []
        binding = {}
        for check in self.suite.checks:
            is_attached = check.case and check.case.id in attached and check.key not in self.suite.declared
            name, outcome = check.test.name or "", outcomes.get(check.key, _SKIPPED)
            if (check.key in promised or is_attached) and self._gates(check, outcome):
                binding[check.key if name in binding else name] = outcome
        return binding

    def _gates(self, check: QualityCheck, outcome: Outcome) -> bool:
        """Whether this outcome, unless it is a success, fails the task."""
        is_warning = check.test.warn or _is_named(check, self.job.spec.warn)
        return outcome.status == "Aborted" or not is_warning

    def _post(self, check: QualityCheck, outcome: Outcome, at: int) -> None:
        if check.case:
            self.job.server.quality.post(check.case, outcome, at, self.job.run_started)
            if outcome.status == "Failed":  # with no sample too, so that an earlier failure's rows do not stay
                self.job.server.quality.store_failed_rows(self.table, check.case.id, outcome.sample)

    def _change(self, check: QualityCheck, outcome: Outcome, error: Exception | None, is_permanent: bool) -> Change:
        detail = f"{outcome.status}: {outcome.message}"
        if error:
            failure = Change.failure(check.fqn, error, "test")
            return replace(failure, detail=f"{detail}; posting that failed: {failure.detail}")
        if not check.case:
            detail += "; not posted, as OpenMetadata lacks the column: run IngestTablesOperator if the table has it"
            return Change(check.fqn, "failed", detail, "test", permanent=True)
        if outcome.omitted or (outcome.status != "Success" and self._gates(check, outcome)):
            return Change(check.fqn, "failed", detail, "test", permanent=is_permanent)
        if outcome.status == "Failed":
            detail = f"Warning: {outcome.message}"
        log.log(logging.INFO if outcome.status == "Success" else logging.WARNING, "%s: %s", check.fqn, detail)
        return Change(check.fqn, "created" if check.fqn in self.suite.created else "updated", detail, "test")


def _masking(values: StoredValues, spec: TableSpec) -> Sensitivity:
    """What to mask. That is everything if the schema has drifted, since tags may then be on the wrong columns."""
    try:
        check_lined_up(values.table, spec)
    except OmgovError as error:
        log.warning("%s gets counts only: %s", values.table.fqn, error)
        return _ALL_HIDDEN
    return values.sensitivity


def _is_named(check: QualityCheck, globs: Sequence[str]) -> bool:
    return matches(check.test.name or "", globs) or matches(check.fqn, globs)


def _define(check: QualityCheck, data: CheckInput) -> tuple[CheckInput, Check]:
    """What a test runs on, and what it measures there."""
    if not (definition := DEFINITIONS.get(check.test.test)):
        raise CannotRun(f"{check.test.test} is not a kind of test that this provider runs; list it in skip")
    if check.obstacle:
        raise CannotRun(check.obstacle)
    data = replace(data, path=check.path, parameters=Parameters(check.test.parameters))
    return data, definition.check(data)


def _outcomes(checks: Sequence[QualityCheck], data: CheckInput) -> dict[str, Outcome]:
    """Each test's outcome, by its key. Tests of the same rows share their queries."""
    defined: dict[str, tuple[CheckInput, Check]] = {}
    outcomes: dict[str, Outcome] = {}

    @contextmanager
    def aborting(key: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # one test's trouble costs only that test
            outcomes[key] = Outcome("Aborted", explain(error))

    for check in checks:
        with aborting(check.key):
            defined[check.key] = _define(check, data)
    for table, subject in {it.table: it for it, _ in defined.values()}.items():
        subject.prepare(measured for it, measured in defined.values() if it.table is table)
    for check in (it for it in checks if it.key in defined):
        subject, measured = defined[key := check.key]
        with aborting(key):
            outcomes[key] = outcome = with_dimensions(subject.outcome(measured), subject, measured, check)
            if outcome.status == "Failed" and measured.failed_rows:
                outcomes[key] = replace(outcome, sample=subject.sample(measured))
    return outcomes
