"""Keeps the values of the columns that a contract classifies out of OpenMetadata."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.provenance.labels import Labeller, claimed_labels
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.column_paths import path_of
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import SENSITIVE, Asset, Label
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.wire import edited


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
        (held, tagged), (to_hold, to_tag) = map(self._paths, (self.table, self._draft))
        news = {"is suggested for": (to_hold - held) | (to_tag - tagged), "is no longer suggested for": held - to_hold}
        details = [f"{SENSITIVE} {verb} {listed(sorted(map(names.dotted, it)))}" for verb, it in news.items() if it]
        return [Change(self.table.fqn, "updated", "; ".join(details), "classification of")] if details else []

    def apply(self) -> None:
        """The sample goes first: once the tags are on, no later run would know that it has to."""
        if self._paths(self._draft)[1] - self._paths(self.table)[1]:
            self.server.delete_rows(self.table)
        if self.changes():
            self.server.assets.update(self.server.assets.read(self.table), self._edit)

    @cached_property
    def _draft(self) -> Asset:
        has_work = self.contract.classified or self._claimant in self.table.state.labels
        return edited(self.table, self._edit) if has_work else self.table

    def _edit(self, draft: Asset) -> None:
        labeller, paths = Labeller(self._claimant, self.server.vocabulary), classified_paths([self.contract], draft)
        if "" not in paths:  # a missing column may have been renamed, and its tag has followed it
            labeller.release(draft, lambda it: it[1] not in paths)
        label = Label.automated(SENSITIVE, state="Suggested")
        labeller.keep(draft, [(label, path) for path in sorted(paths - {""})])

    @property
    def _claimant(self) -> str:
        """A mark of its own: a rule set withdraws the tags that no rule declares."""
        return f"{self.mark}.contracts"

    def _paths(self, table: Asset) -> tuple[set[str], set[str]]:
        """Those whose tag this claims, and all that have the tag."""
        tagged = {path for path, part in table.parts().items() if SENSITIVE in part.tag_names}
        return {path for _, path in claimed_labels(table, self._claimant)}, tagged
