"""Keeps the values of the columns that a contract classifies out of OpenMetadata."""

from collections.abc import Iterable
from dataclasses import dataclass

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.provenance.labels import Labeller, claimed_labels
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.column_paths import path_of
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Asset, Label
from airflow_provider_omgov.openmetadata.server import Server


def classified_paths(contracts: Iterable[Contract], table: Asset) -> set[str]:
    """A column that the table lacks stands for the whole table, as its values may be under another name."""
    known = table.columns_by_path()
    paths = (path_of(name, known) for contract in contracts for name in contract.classified)
    return {path if path in known else "" for path in paths}


@dataclass(frozen=True)
class Classifier:
    """Tags a table's classified columns as sensitive, which is how samples, profiles and other tasks learn of them."""

    server: Server
    table: Asset
    contract: Contract
    mark: str

    def changes(self) -> list[Change]:
        held, wanted = self._held(self.table), self._wanted(self.table)
        news = {"is suggested for": wanted - held, "is no longer suggested for": self._unwanted(self.table)}
        details = [f"{SENSITIVE} {verb} {listed(sorted(map(names.dotted, it)))}" for verb, it in news.items() if it]
        return [Change(self.table.fqn, "updated", "; ".join(details), "classification of")] if details else []

    def apply(self) -> None:
        """The sample goes first: once the tags are on, no later run would know that it has to."""
        if not self.changes():
            return
        if self._wanted(self.table) - self._held(self.table):
            self.server.delete_rows(self.table)
        self.server.assets.update(self.server.assets.read(self.table), self._edit)

    def _edit(self, draft: Asset) -> None:
        labeller, label = (
            Labeller(self._claimant, self.server.vocabulary),
            Label.automated(SENSITIVE, state="Suggested"),
        )
        unwanted = self._unwanted(draft)
        labeller.release(draft, lambda it: it[1] in unwanted)
        labeller.keep(draft, [(label, path) for path in sorted(self._wanted(draft))])

    @property
    def _claimant(self) -> str:
        """A mark of its own: a rule set withdraws the tags that no rule declares."""
        return f"{self.mark}.contracts"

    def _held(self, table: Asset) -> set[str]:
        return {path for _, path in claimed_labels(table, self._claimant)}

    def _unwanted(self, table: Asset) -> set[str]:
        """None while a classified column is missing: it may have been renamed, and its tag has followed it."""
        paths = classified_paths([self.contract], table)
        return set() if "" in paths else self._held(table) - paths

    def _wanted(self, table: Asset) -> set[str]:
        """The classified columns, but for those on which a person has decided."""
        parts = table.parts()
        decided = {
            path
            for path, part in parts.items()
            for it in part.tags
            if it.tag == NOT_SENSITIVE or (it.tag == SENSITIVE and not it.is_automated)
        }
        return classified_paths([self.contract], table) - decided - {""}
