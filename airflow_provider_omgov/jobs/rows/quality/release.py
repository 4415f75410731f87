"""Retires a claimant's tests and contracts where no task of its own looks after them any more.

The tests that stay lose their failed rows and measures, as nothing would purge those when a column becomes sensitive.
"""

from functools import partial
from typing import TYPE_CHECKING

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.lineage.pipeline import PipelineRecord, place_of
from airflow_provider_omgov.jobs.rows.quality.ledger import Ledger
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import LEDGER
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs.tables import ReleaseTestsSpec
from airflow_provider_omgov.spec.selector import Selector

if TYPE_CHECKING:
    from airflow_provider_omgov.jobs.rows.quality.table_release import TableRelease


class TestRelease(Job[ReleaseTestsSpec]):
    """The kept databases are noted on the record, and not read. One is listed when it is no longer kept."""

    __test__ = False  # pytest goes by the name

    def plan(self) -> Plan:
        record = PipelineRecord(self.server, self.environment.workflow(), self.spec.claimant + LEDGER)
        kept = {f"table:{database}" for database in self.spec.keep}
        left = record.places() - kept
        tables = {it.fqn: it for it in (*record.assets_in(left), *self._searched()) if self._is_tested(it)}
        plan = Plan(only_edits=True)
        plan.prepare(*(record.note(kept) if kept else ()))
        leaving = [it for _, it in sorted(tables.items()) if place_of(it) not in kept]
        found = ((table, step) for table, step in each(leaving, self.plan_table, "Reading tests") if step)
        plan.add(*(Change.failure(table.fqn, it) if isinstance(it, Exception) else it for table, it in found))
        if not plan.findings:
            plan.add(*record.forget(left, needs=plan.steps))
        return plan

    def _searched(self) -> list[StoredAsset]:
        services = self.spec.services
        return Inventory.read(self.server, Selector(service=services), whole=True).assets if services else []

    def _is_tested(self, table: StoredAsset) -> bool:
        return not table.deleted and any(claimant.endswith(LEDGER) for claimant in table.claimants)

    def plan_table(self, stored: StoredAsset) -> Step | None:
        table = stored.load()
        ledger = Ledger(self.server, table, self.spec.claimant)
        has_claims = ledger.tests or ledger.contract_fields or ledger.has_results or ledger.classified
        release = self._release(table) if has_claims else None
        if not release or not release.withdraws:
            return None
        changes = list(release.changes()) or [Change(table.fqn, "updated", ONLY_STATE)]
        return Step(changes, partial(self._write, stored), withdraws=release.withdraws)

    def _write(self, stored: StoredAsset) -> list[Change]:
        return self._release(self.server.assets.read(stored)).apply()

    def _release(self, table: Asset) -> "TableRelease":
        # Tests need DuckDB and sqlglot, and most runs have no table to release.
        from airflow_provider_omgov.jobs.rows.quality.table_release import TableRelease

        return TableRelease(self.server, table, self.spec.claimant, self.spec.released_with)
