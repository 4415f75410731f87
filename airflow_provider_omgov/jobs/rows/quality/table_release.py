"""Retires a claimant's tests and contract on one table."""

from collections.abc import Collection, Iterator

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.jobs.rows.masking.sensitivity import EVERY_COLUMN
from airflow_provider_omgov.jobs.rows.quality.classification import Classifier
from airflow_provider_omgov.jobs.rows.quality.retirement import ContractRetirement
from airflow_provider_omgov.jobs.rows.quality.stored_results import StoredResults, delete_values
from airflow_provider_omgov.jobs.rows.quality.suite import TableSuite
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RESULTS


class TableRelease:
    """What becomes of one table's tests and contract once the claimant declares none."""

    def __init__(self, server: Server, table: Asset, claimant: str, released_with: Collection[str]) -> None:
        self._server, self._table = server, table
        self._suite = TableSuite(server, table, server.quality.cases(table), claimant, (), prunes=True)
        ledger = self._suite.ledger
        self._retirement = ContractRetirement(server, table, self._suite)
        self._emptied = [] if ledger.is_tested_by_others(released_with) else self._suite.peoples
        self.withdraws = len(ledger.tests) + self._retirement.withdraws + ledger.has_results + bool(ledger.classified)
        self._classifier = Classifier(server, table, ledger, set())

    def changes(self) -> Iterator[Change]:
        if self._emptied:
            detail = "those that show values in the tests that stay, which no task would purge any more"
            yield Change(self._table.fqn, "deleted", detail, StoredResults.kind)
        yield from self._retirement.changes()
        yield from self._classifier.changes()
        yield from self._suite.changes()

    def apply(self) -> list[Change]:
        """The claims go last, so that a killed run is finished by the next."""
        delete_values(self._server, self._table, self._emptied, EVERY_COLUMN)
        self._suite.ledger.note(RESULTS)
        self._retirement.apply()
        self._classifier.apply()
        return self._suite.apply()
