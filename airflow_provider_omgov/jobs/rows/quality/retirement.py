"""Retires a contract that its task no longer declares, whose last result would otherwise stay on show."""

from collections.abc import Iterator
from dataclasses import replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.jobs.rows.quality.suite import TableSuite
from airflow_provider_omgov.openmetadata.contracts import CONTRACT, StoredContract
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server


class ContractRetirement:
    """A contract to which others have added stays, without the retired tests.

    So do the notes of its terms, which tell people's edits apart if it is declared again.
    """

    def __init__(self, server: Server, table: Asset, suite: TableSuite) -> None:
        self._contracts, self._table, self._suite = server.contracts, table, suite
        self._contract = self._contracts.of(table) if suite.ledger.contract_fields else None
        self._stays = bool(self._contract and not self._is_only_ours(self._contract))
        self.withdraws = bool(suite.ledger.contract_fields and not self._stays)

    def changes(self) -> Iterator[Change]:
        if self._stays:
            detail = "it is no longer declared, but stays: people have added to it, or another task has"
            yield Change(self._table.fqn, "skipped", detail, "contract of")
        elif self._contract:
            yield Change(self._table.fqn, "deleted", "it is no longer declared", "contract of")

    def apply(self) -> None:
        """Call it before the suite is applied, which saves the ledger."""
        contract, ledger = self._contract, self._suite.ledger
        if contract:  # one that goes loses all its tests first, so that its deletion cannot reach those that stay
            staying = [it for it in contract.terms.test_ids if self._stays and it not in self._suite.retired_ids]
            self._contracts.update(contract, replace(contract.terms, test_ids=staying))
        if contract and not self._stays:
            self._contracts.soft_delete(contract)
        for field in () if self._stays else ledger.contract_fields:
            ledger.note(field)

    def _is_only_ours(self, contract: StoredContract) -> bool:
        ledger, terms = self._suite.ledger, contract.terms
        parts = {"description": terms.description, "schema": terms.columns, "freshness": terms.max_minutes}
        values = [*parts.items(), *(("tests", it) for it in terms.test_ids)]
        is_written = all(ledger.wrote(CONTRACT + part, value) for part, value in values if value)
        return is_written and not ledger.shares_contract and not self._contracts.has_additions(contract)
