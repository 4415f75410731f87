"""One table's tests, from registering them to posting their results."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from airflow_provider_omgov.common.change import Change, explain
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.jobs.rows.purge import StoredValues, purge_dimensions
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput
from airflow_provider_omgov.jobs.rows.quality.classification import Classifier, classified_paths
from airflow_provider_omgov.jobs.rows.quality.contracts import TableContract
from airflow_provider_omgov.jobs.rows.quality.coverage import CoveragePlanner, CoveredRows, without_filter
from airflow_provider_omgov.jobs.rows.quality.dimensions import with_dimensions
from airflow_provider_omgov.jobs.rows.quality.evaluation import Evaluation, define, narrowed_by
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun
from airflow_provider_omgov.jobs.rows.quality.retirement import ContractRetirement
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck, TableSuite
from airflow_provider_omgov.jobs.rows.quality.table_reader import TableReader, reads_any
from airflow_provider_omgov.jobs.rows.quality.verdicts import Verdicts, is_named
from airflow_provider_omgov.jobs.source_tables import Located
from airflow_provider_omgov.openmetadata.contracts import ContractResult
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.state import RESULTS, Passed
from airflow_provider_omgov.sources.pruning import ALWAYS
from airflow_provider_omgov.sources.tables import Snapshot
from airflow_provider_omgov.spec.quality import Outcome

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.quality.job import QualityJob

_SKIPPED = Outcome("Aborted", "it matches skip, so it was not run")


@dataclass(frozen=True)
class Findings:
    """What a table's tests and its contract gave. Outcomes and marks go by each test's key."""

    outcomes: Mapping[str, Outcome]
    verdict: ContractResult | None
    marks: Mapping[str, Passed]
    reader: TableReader | None = None
    """None, like `values`, if the table could not be read."""
    values: StoredValues | None = None
    is_permanent: bool = True


class TableRun:
    """Runs one table's tests and checks its contract, on one snapshot of it."""

    def __init__(self, job: "QualityJob", located: Located, table: Asset, cases: Sequence[Case]) -> None:
        self.job, self.located, self.table = job, located, table
        promised = job.contracts_of(located)
        if len(promised) > 1:
            raise ConfigurationError(f"{len(promised)} contracts match it, and it can have only one; merge them")
        if rivals := promised and promised[0].rivals(job.tables.located.values()):
            step = f"give its physicalName the schema too, as in {located.ref.key}"
            raise ConfigurationError(f'the contract of "{promised[0].table}" could mean {" or ".join(rivals)}; {step}')
        tests = job.tests_of(located)
        tests += promised[0].tests if promised else ()
        prunes = not (job.spec.only or job.unmatched)  # a typo in a table's name must not retire its tests
        self.suite = TableSuite(job.server, table, cases, job.spec.claimant, tests, prunes)
        self._is_untested = not cases
        self.verdicts = Verdicts(job, table, self.suite.created)
        self.contract = None
        if promised:
            accepted = job.spec.accept_unchecked
            self.contract = TableContract(job.server.contracts, table, promised[0], self.suite, accepted)
        self._retirement = ContractRetirement(job.server, table, self.suite) if prunes and not promised else None
        classified = classified_paths(promised, table) if promised or prunes else self.suite.ledger.classified
        self._classifier = Classifier(job.server, table, self.suite.ledger, classified)

    @property
    def checks(self) -> list[QualityCheck]:
        """The tests to run."""
        return [it for it in self._candidates if not is_named(it, self.job.spec.skip)]

    @property
    def _candidates(self) -> list[QualityCheck]:
        return self.suite.checks

    def skipped(self) -> list[Change]:
        reasons = {it.fqn: "it matches skip" for it in self._candidates if is_named(it, self.job.spec.skip)}
        left = self.suite.left.keys() - {it.key for it in self._candidates}
        # If that task was renamed or removed, nothing runs the test, and only this shows it.
        reasons |= {f"{self.table.fqn}.{key}": f"{self.suite.left[key]} declares it" for key in sorted(left)}
        return [Change(fqn, "skipped", reason, "test") for fqn, reason in reasons.items()]

    def changes(self) -> list[Change]:
        planned = {check.fqn: Change(check.fqn, "updated", "a new result", "test") for check in self.checks}
        planned |= {change.entity: change for change in self.suite.changes()}
        others = [*self._classifier.changes(), *(self._retirement.changes() if self._retirement else ())]
        return [*others, *planned.values(), *([self.contract.change("a new result")] if self.contract else [])]

    def run(self) -> list[Change]:
        """Register the tests, run them and post their results. Returns each one's line for the report."""
        self._classifier.apply()
        if self._retirement:
            self._retirement.apply()
        if self.suite.peoples:  # before any result is posted, so that releasing the task finds them all
            self.suite.ledger.note(RESULTS, [True])
        failures = self.suite.apply(self._first_digest())
        checks, contract = self.checks, self.contract
        if not (checks or contract):
            return failures
        found = self.evaluate(shows_rows=True)
        failures += self._purge(found)
        at = now()
        lines = self.verdicts.post(checks, found.outcomes, at, found.is_permanent)
        passed = (key for key, it in lines.items() if it.action != "failed" and found.outcomes[key].status == "Success")
        changes, marks = list(lines.values()), {key: found.marks[key] for key in passed if key in found.marks}
        if contract and found.verdict:
            changes += contract.post(found.verdict, at, self.job.run_started, found.is_permanent)
        try:  # last, so that a run which ends before this covers the same rows again
            self.suite.ledger.note_passed(marks)
        except OmgovError as unsaved:
            failures.append(Change.failure(self.table.fqn, unsaved))
        return [*changes, *failures]

    def evaluate(self, *, shows_rows: bool) -> Findings:
        """Run the tests and check the contract. If the table cannot be read, all are aborted."""
        contract = self.contract
        try:
            reader = TableReader(self.job, self.located, snapshot := self.job.snapshot(self.located))
            tests = Evaluation(reader, self.checks, self._coverage_in(snapshot), shows_rows=shows_rows)

            def judge(data: CheckInput) -> ContractResult | None:
                return contract.judge(data, snapshot, self._binding(contract, tests.outcomes)) if contract else None

            verdict = tests.run(self._contracts_columns(reader), judge)
            marks = {key: it.mark for key, it in tests.coverages.items() if it.mark}
            return Findings(tests.outcomes, verdict, marks, reader, reader.finish())
        except Exception as error:  # an old Success must not stay on show
            outcomes = {it.key: Outcome("Aborted", explain(error)) for it in self.checks}
            verdict = ContractResult([explain(error)], is_aborted=True)
            return Findings(outcomes, verdict, {}, is_permanent=isinstance(error, ConfigurationError))

    def try_out(self) -> list[Change]:
        """For a dry run: the failures that no further rows could avoid, found by trying the tests on the first rows."""
        failures = []
        snapshot = self.job.snapshot(self.located)
        start = replace(snapshot, batches=lambda: islice(snapshot.batches(), 1), widened=lambda: None, scan=None)
        reader, coverage_of = TableReader(self.job, self.located, start), self._coverage_in(snapshot)
        reads_rows = self._contracts_columns(reader) is not None or any(map(reads_any, self.checks))
        with reader.open(reader.every_column, [ALWAYS] * reads_rows) as data:
            for check in self.checks:
                try:
                    subject, defined = define(check, narrowed_by(coverage_of(check).filter, data))
                    outcome = with_dimensions(subject.outcome(defined), subject, defined, check)
                except CannotMeasure:
                    continue
                except Exception as error:
                    failures.append(Change.failure(check.fqn, error, "test"))
                    continue
                if outcome.omitted:
                    failures.append(Change(check.fqn, "failed", "; ".join(outcome.omitted), "test", permanent=True))
                elif not reads_any(check) and outcome.status == "Failed" and self.verdicts.gates(check, outcome):
                    failures.append(Change(check.fqn, "failed", outcome.message, "test", permanent=True))
            failures += self.contract.try_out(data, snapshot) if self.contract else ()
        reader.finish()
        return failures

    def _first_digest(self) -> str | None:
        """What is sensitive in a table that never had a test. Noted with the claim, it saves a write and a purge."""
        with suppress(OmgovError):  # the tests meet the same error, and are aborted
            return self.job.sensitivity(self.table).digest if self._is_untested and self.checks else None
        return None

    def _coverage_in(self, snapshot: Snapshot) -> Callable[[QualityCheck], CoveredRows]:
        settings = partial(self.job.server.profiles.settings, self.table)
        coverages, promised = CoveragePlanner(self.table, snapshot, settings, self.job.clock), self._of_all_rows

        def coverage_of(check: QualityCheck) -> CoveredRows:
            if check.test.incremental and not self.job.is_local:
                raise CannotRun("an engine cannot tell which rows are new; give it a filter in place of incremental")
            return coverages.of(check, is_promised=check.key in promised)

        return coverage_of

    def _contracts_columns(self, reader: TableReader) -> list[str] | None:
        """The columns of which the contract itself reads every row. None if it reads no row."""
        names = self.contract.columns_read(reader.snapshot.table) if self.contract else ()
        return reader.known(names) if names else None

    @property
    def _promised(self) -> set[str]:
        """The keys of the contract's own tests."""
        return set(map(self.suite.key_of, self.contract.declared.tests)) if self.contract else set()

    @property
    def _of_all_rows(self) -> set[str]:
        """The keys of the tests that the table's settings do not narrow, as a contract is for all of it."""
        return self._promised

    def _binding(self, contract: TableContract, outcomes: Mapping[str, Outcome]) -> dict[str, Outcome]:
        """The outcomes that decide a contract: of the file's tests, and of those that people attached to it."""
        promised, attached = self._promised, contract.stored.terms.test_ids if contract.stored else []
        binding = {}
        for check in self.suite.checks:
            is_attached = check.case and check.case.id in attached and check.key not in self.suite.declared
            name, outcome = check.test.name or "", outcomes.get(check.key, _SKIPPED)
            if (check.key in promised or is_attached) and self.verdicts.gates(check, outcome):
                binding[check.key if name in binding else name] = replace(
                    outcome, message=without_filter(outcome.message)
                )
        return binding

    def _purge(self, found: Findings) -> list[Change]:
        """Returns the failure, if any. Results are posted all the same: a new one may be what lets the old rows go."""
        if not (found.reader and (values := found.values)):
            return []
        try:
            is_noted = values.needs_purge or values.stored_under == values.sensitivity.digest
            values.purge()
            purge_dimensions(values, [it.case for it in self.checks if it.case and it.dimensions], found.reader.found)
            if values.may_exist and not is_noted:  # whatever the outcomes, so that earlier runs leave no trace
                values.note_digest()
        except OmgovError as error:
            return [Change.failure(self.table.fqn, error, values.kind)]
        return []
