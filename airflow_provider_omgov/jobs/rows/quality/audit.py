"""Tests an Iceberg branch or tag. Nothing of it is posted, as OpenMetadata's results are those of the table itself."""

from dataclasses import replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.jobs.rows.quality.suite import QualityCheck
from airflow_provider_omgov.jobs.rows.quality.table_run import TableRun
from airflow_provider_omgov.spec.quality import AUDITED


class TableAudit(TableRun):
    """It registers no test, and leaves incidents, failed rows, the contract and incremental tests' marks alone."""

    @property
    def _candidates(self) -> list[QualityCheck]:
        """Other tasks' tests too: those tasks see the rows only once they are published."""
        return [*self.suite.checks, *self.suite.borrowed()]

    @property
    def _of_all_rows(self) -> set[str]:
        stored = self.job.server.contracts.of(self.table) if self.suite.left else None
        attached = stored.terms.test_ids if stored else ()
        return self._promised.union(it.key for it in self.suite.borrowed() if it.case and it.case.id in attached)

    def changes(self) -> list[Change]:
        if not (self.checks or self.contract):
            return []
        tests = (Change(check.fqn, "unchanged", kind="test") for check in self.checks)
        return [*tests, Change(self.table.fqn, "unchanged", kind=AUDITED)]

    def run(self) -> list[Change]:
        found = self.evaluate(shows_rows=False)
        lines = [self.verdicts.line_of(check, found.outcomes[check.key], found.is_permanent) for check in self.checks]
        if self.contract and found.verdict:
            lines += self.contract.lines(found.verdict, found.is_permanent)
        if found.reader:
            lines.append(Change(self.table.fqn, "unchanged", str(found.reader.snapshot.snapshot_id), AUDITED))
        return [replace(it, action="unchanged") if it.action in ("created", "updated") else it for it in lines]
