"""Runs each table's tests and checks its contract, reading the table once for all of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.rows.base import RowsJob, Scan
from airflow_provider_omgov.jobs.rows.quality.audit import TableAudit
from airflow_provider_omgov.jobs.rows.quality.declarations import checked, read_tests
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.jobs.rows.quality.stored_results import NoResults, StoredResults
from airflow_provider_omgov.jobs.rows.quality.table_run import TableRun
from airflow_provider_omgov.jobs.source_tables import Located
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.sources.tables import Snapshot
from airflow_provider_omgov.spec.jobs import QualitySpec
from airflow_provider_omgov.spec.quality import QualityTest

if TYPE_CHECKING:
    from airflow_provider_omgov.sources.iceberg.reader import IcebergReader


class QualityJob(RowsJob[QualitySpec, StoredResults]):
    """Registers the declared tests and contracts, and runs them along with the tests made in the UI."""

    @property
    def stores(self) -> type[StoredResults]:  # type: ignore[override]
        return NoResults if self.spec.ref else StoredResults

    def plan(self) -> Plan:
        unmatched = self.unmatched  # first, so that a wrong file is refused before any table is read
        plan = super().plan()
        plan.add(*unmatched)
        tried = [step.located for step in plan.steps if self.dry_run and isinstance(step, Scan)]
        for located, found in each(tried, lambda it: self._read_run(it).try_out(), "Trying tests", threads=1):
            plan.add(*([Change.failure(located.fqn, found)] if isinstance(found, Exception) else found))
        return plan

    def why_empty(self, plan: Plan) -> str | None:
        is_failing = self.unmatched or any(change.action == "failed" for change in plan.findings)
        is_testing = any(isinstance(step, Scan) for step in plan.steps)
        if is_testing or is_failing or self.tables.nothing_matched or self.spec.scope.shard[1] > 1:
            return self.tables.nothing_matched
        return f"None of {sum(map(bool, self.tables.in_scope.values()))} tables has a test to run"

    def plan_table(self, located: Located, values: StoredResults) -> Iterator[Step | Change]:
        run = self._run_type(self, located, values.table, values.cases())
        yield from run.skipped()
        changes = run.changes()
        write = partial(self._write, located, changes)
        tests = [(it.key, it.test.test, it.test.parameters, *it.unstored.values(), *it.dimensions) for it in run.checks]
        content = digest(tests, self.spec.ref, repr(run.contract and run.contract.declared))
        if run.checks or run.contract:
            yield Scan(changes, write, content=content, located=located, is_small=self._is_small(run))
        elif changes:
            yield Step(changes, write, content=content)

    def _is_small(self, run: TableRun) -> bool:
        """Whether it may run beside others. Custom SQL takes a process, with as much memory as a large table."""
        ref, has_sql = run.located.ref, any(it.test.test == "tableCustomSQLQuery" for it in run.checks)
        if has_sql or ref.version or self.spec.ref or len(self.tables.in_scope) == 1:
            return False
        try:
            return self.reader.describe(ref).is_small
        except OmgovError:  # its run finds the same, and posts it
            return False

    def plan_missing(self, located: Located) -> Iterable[Change]:
        """Pass over a table that OpenMetadata lacks, unless it has tests: declared, or under its old name."""
        if self.tests_of(located) or self.contracts_of(located):
            return super().plan_missing(located)
        old = self._unlisted.get(self.reader.describe(located.ref).uuid) if self._unlisted else None
        if old and not all(map(self.server.quality.is_foreign, self.server.quality.cases(old.load()))):
            raise OmgovError(f"its old name {old.fqn} has tests; run IngestTablesOperator first")
        return ()

    @cached_property
    def _unlisted(self) -> dict[str | None, StoredAsset]:
        """By UUID, this source's tables whose names it no longer has."""
        sourced = ((it, it.source) for fqn, it in self.tables.stored.items() if fqn not in self.tables.located)
        return {it.uuid: table for table, it in sourced if it and it.uuid and it.origin == self.reader.origin}

    @cached_property
    def declared(self) -> list[QualityTest | Contract]:
        """The declared tests, those of the declared files, and the contracts."""
        read, conn_id = self.environment.read_file, self.spec.aws_conn_id
        declared: list[QualityTest | Contract] = []
        for it in self.spec.tests:
            declared += read_tests(read(it, conn_id), it) if isinstance(it, str) else [checked(it)]
        return [*declared, *self.contracts]

    def tests_of(self, located: Located) -> list[QualityTest]:
        """The tests that are declared for a table, without its contract's."""
        return [it for it in self.declared if isinstance(it, QualityTest) and _is_for(it, located)]

    @cached_property
    def unmatched(self) -> list[Change]:
        """A failure for each table that is named in a declaration, and that the source does not have."""
        globs = {it.place if isinstance(it, Contract) else it.table: it for it in self.declared}
        located, failures = self.tables.located.values(), []
        for glob, declared in globs.items() if self.tables.is_listed else ():
            if not any(_is_for(declared, table) for table in located):
                hint = did_you_mean(glob, (table.ref.key for table in located))
                cause = f"tests are declared for it, but the source has no such table{hint}"
                failures.append(Change(glob, "failed", cause, "source", permanent=True))
        return failures

    def snapshot(self, located: Located) -> Snapshot:
        """The rows to test: the table's, or those of its branch or tag."""
        if self.spec.ref:
            return cast("IcebergReader", self.reader).snapshot(located.ref, self.spec.ref)
        return self.reader.snapshot(located.ref)

    @property
    def _run_type(self) -> type[TableRun]:
        return TableAudit if self.spec.ref else TableRun

    def _read_run(self, located: Located) -> TableRun:
        """Read the table's tests again. A plan that kept those of every table would not fit in memory."""
        stored = self.tables.stored[located.fqn]
        cases = self.server.quality.with_deleted(stored.load())  # first, as a run claims a test before it makes it
        return self._run_type(self, located, self.server.assets.read(stored), cases)

    def _write(self, located: Located, planned: Sequence[Change]) -> list[Change]:
        run = self._read_run(located)
        # For each test, the last of these lines stands.
        gone = [replace(it, action="skipped", detail="it was changed or deleted during this run") for it in planned]
        return [*gone, *run.changes(), *run.run()]


def _is_for(declared: QualityTest | Contract, table: Located) -> bool:
    return declared.is_of(table) if isinstance(declared, Contract) else table.matches(declared.table)
