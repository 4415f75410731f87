"""Runs each table's tests and checks its contract, reading the table once for all of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.jobs.rows.base import RowsJob
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.quality import contracts, declarations
from airflow_provider_omgov.jobs.rows.quality.column_tests import MEASURES
from airflow_provider_omgov.jobs.rows.quality.declarations import Contract
from airflow_provider_omgov.jobs.rows.quality.sql import SqlLimits
from airflow_provider_omgov.jobs.rows.quality.suite import TableSuite
from airflow_provider_omgov.jobs.rows.quality.table_run import TableRun
from airflow_provider_omgov.jobs.source_tables import Lineup, Located
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import QualityState
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.jobs import QualitySpec
from airflow_provider_omgov.spec.quality import QualityTest


class QualityJob(RowsJob[QualitySpec]):
    @cached_property
    def tests(self) -> list[QualityTest]:
        """The declared tests, with those of the declared files."""
        tests = []
        for it in self.spec.tests:
            tests += declarations.read_tests(self._read(it), it) if isinstance(it, str) else [declarations.checked(it)]
        return tests

    @cached_property
    def contracts(self) -> list[Contract]:
        return [declarations.read_contract(self._read(file), file) for file in self.spec.contract]

    @property
    def limits(self) -> SqlLimits:
        return SqlLimits(self.spec.sql_timeout, self.spec.sql_memory)

    def plan(self) -> Plan:
        declared: list[QualityTest | Contract] = [*self.tests, *self.contracts]
        plan, tables = self.start_plan()
        stored, mine = tables.stored, tables.mine
        unmatched = list(_unmatched(declared, tables.located))
        plan.add(*unmatched)

        prunes = not (self.spec.scope.only or unmatched)  # a typo in a table's name must not retire its tests
        examine = partial(self._examination, stored=stored, unlisted=self._unlisted(tables), prunes=prunes)
        examined = list(each(mine, examine, "Reading tests"))
        failing = {it.fqn for it, found in examined if isinstance(found, TableRun) and found.may_have_failed_rows}
        plan.add(*self._plan_purges([stored[it.fqn] for it in mine if it.fqn in stored], failing))
        has_work = False
        for table, found in examined:
            if isinstance(found, Exception):
                plan.add(Change.failure(table.fqn, found))
            elif found:
                has_work = has_work or bool(found.checks or found.contract)
                plan.add(*found.skipped())
                if changes := found.changes():
                    content = [(check.key, check.definition, check.parameters) for check in found.checks]
                    # A stage each, so that memory does not grow with the number of tables.
                    plan.add(Step(changes, found.run, content=[content, repr(found.contract)]))
        if self.dry_run:
            plan.add(*_rehearsed([it for _, it in examined if isinstance(it, TableRun)]))
        is_failing = any(change.action == "failed" for change in plan.findings)
        if not (has_work or is_failing or plan.nothing_matched) and self.spec.scope.shard[1] == 1:
            plan.nothing_matched = f"None of {len(mine)} tables has a test to run"
        return plan

    def not_copied(self, table: Asset, old: Asset, original: Asset) -> str | None:
        """Tests follow a renamed table only as its old name is retired. Without them, it would pass."""
        they_stay = original.source and original.source.name_in_use
        return super().not_copied(table, old, original) or (None if they_stay else self._tests_on(old))

    def _tests_on(self, old: Asset) -> str | None:
        has_tests = any(not self.server.testing.is_foreign(case) for case in self.server.quality.cases(old))
        return "tests, which a run without only copies" if has_tests else None

    def _unlisted(self, tables: Lineup) -> dict[str | None, Asset]:
        """By UUID, this source's tables whose names it no longer has."""
        listed = {it.fqn for it in tables.located}
        sourced = ((table, table.source) for fqn, table in tables.stored.items() if fqn not in listed)
        return {it.uuid: table for table, it in sourced if it and it.uuid and it.origin == self.reader.origin}

    def _read(self, file: str) -> bytes:
        return self.environment.read_file(file, self.spec.aws_conn_id)

    def _examination(
        self, located: Located, stored: Mapping[str, Asset], unlisted: Mapping[str | None, Asset], prunes: bool
    ) -> TableRun | None:
        promised = [contract for contract in self.contracts if _is_for(contract.table, located)]
        declared = [test for test in self.tests if _is_for(test.table, located)]
        if not (located.fqn in stored or promised or declared):
            old = unlisted.get(self.reader.describe(located.ref).uuid) if unlisted else None
            if old and (tests := self._tests_on(old)):
                raise OmgovError(f"its old name {old.fqn} has {tests}; run IngestTablesOperator first")
            return None
        if len(promised) > 1:
            raise ConfigurationError(f"{len(promised)} contracts match it, and it can have only one")
        table, contract = self.ingested(located, stored), next(iter(promised), None)
        suite = TableSuite(
            self.server, table, self.spec.claimant, declared + (contract.tests if contract else []), prunes
        )
        kept = contracts.stored_for(self.server, table, contract) if contract else None
        return TableRun(self, located, table, suite, contract, kept)

    def _plan_purges(self, tables: Sequence[Asset], failing: Collection[str]) -> Iterator[Step]:
        """Plan a purge where what is sensitive has changed, or where failed rows were stored with no record of it."""
        for table, sensitivity in self.sensitivities(tables):
            known = table.state.quality.sensitivity if table.state.quality else None
            # Losing its last tag is recorded too, or the tag's return would look like no change.
            matters = sensitivity.masked or known or table.fqn in failing
            if matters and known != sensitivity.digest and not table.state_error:
                change = Change(table.fqn, "deleted", "any earlier ones, as they may show too much", "failed rows of")
                yield Step([change], partial(self.purge, table, sensitivity), counted=False)

    def purge(self, table: Asset, sensitivity: Sensitivity) -> None:
        """Delete failed rows, and results that measure a sensitive column. Record what later ones are masked for."""

        def record(draft: Asset) -> None:
            draft.state.quality = draft.state.quality or QualityState()
            draft.state.quality.sensitivity = sensitivity.digest

        self.server.quality.delete_failed_rows(table)
        for case in self.server.quality.cases(table) if sensitivity.masked else ():
            if case.column and sensitivity.touches(case.column):
                self.server.testing.delete_results(case, MEASURES)
        self.server.assets.update(table, record)


def _unmatched(declared: Sequence[QualityTest | Contract], located: Sequence[Located]) -> Iterator[Change]:
    for glob in dict.fromkeys(it.table for it in declared):
        if not any(_is_for(glob, table) for table in located):
            hint = did_you_mean(glob, (table.ref.key for table in located))
            cause = f"tests are declared for it, but the source has no such table{hint}"
            yield Change(glob, "failed", cause, "source", permanent=True)


def _rehearsed(examinations: Sequence[TableRun]) -> Iterator[Change]:
    with_work = [it for it in examinations if it.checks or it.contract]
    for examination, found in each(with_work, TableRun.rehearse, "Trying tests", threads=1):
        yield from [Change.failure(examination.table.fqn, found)] if isinstance(found, Exception) else found


def _is_for(glob: str, table: Located) -> bool:
    return matches(table.ref.key, glob) or matches(table.fqn, glob)
