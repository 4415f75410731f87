"""Keeps the values of the columns that a contract classifies out of OpenMetadata."""

from collections.abc import Iterable
from dataclasses import dataclass

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.column_paths import path_of
from airflow_provider_omgov.jobs.rows.quality.ledger import Ledger
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import CLASSIFIED


def classified_paths(contracts: Iterable[Contract], table: Asset) -> set[str]:
    """The table may lack some of them."""
    known = table.columns_by_path()
    return {path_of(name, known) for contract in contracts for name in contract.classified}


@dataclass(frozen=True)
class Classifier:
    """Notes a table's classified columns in its state, which is how tasks without the contract learn of them.

    They get no tag: `internal` does not mean personal, and a tag can set off restrictions.
    """

    server: Server
    table: Asset
    ledger: Ledger
    paths: set[str]

    def changes(self) -> list[Change]:
        noted = self.ledger.classified
        news = {"masks": self.paths - noted, "no longer masks": noted - self.paths}
        details = [f"its contract {verb} {listed(sorted(map(names.dotted, it)))}" for verb, it in news.items() if it]
        return [Change(self.table.fqn, "updated", "; ".join(details), "classification of")] if details else []

    def apply(self) -> None:
        """The sample goes first: once the notes are there, no later run would know that it has to."""
        noted = self.ledger.classified
        if self.paths - noted:
            self.server.delete_rows(self.table)
        if self.paths != noted:
            for path in self.paths ^ noted:
                self.ledger.note(CLASSIFIED + path, [True] * (path in self.paths))
            self.ledger.save()
