"""Takes claims along when a table or its columns are renamed."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow_provider_omgov.engine.provenance.labels import claimed_labels, set_claimed_labels
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import CLASSIFIED, LEDGER, description_field


def carry_claims(table: Asset, earlier: Sequence[tuple[Asset, Mapping[str, str]]]) -> None:
    """Give a table the claims of its earlier forms, each with a map from its old column paths to the new.

    Where two disagree, the first wins. Claims on tests are left out: they go only where the tests are copied.
    """
    state = table.state
    claimants = {name for old, _ in earlier for name in old.state.labels}
    labels = {
        name: {(tag, paths[at]) for old, paths in earlier for tag, at in claimed_labels(old, name) if at in paths}
        for name in claimants
    }
    state.labels = {}
    for claimant, held in labels.items():
        set_claimed_labels(table, claimant, held)
    state.replaced, state.displaced = {}, {}
    for old, paths in reversed(earlier):
        state.values |= {name: _moved(it, paths) for name, it in old.state.values.items() if not name.endswith(LEDGER)}
        _carry_classified(old, paths, table)
        state.handovers |= {name: _moved(it, paths) for name, it in old.state.handovers.items()}
        state.replaced |= _moved(old.state.replaced, paths)
        state.displaced |= {paths[at]: it for at, it in old.state.displaced.items() if at in paths}
        for claimant, risks in old.state.risks.items():
            kept = (risk for risk in risks if risk.column in paths)
            state.risks[claimant] = [risk.model_copy(update={"column": paths[risk.column]}) for risk in kept]
        for claimant, edges in old.state.edges.items():
            for source, claim in edges.items():
                links = {paths[to]: it for to, it in claim.links.items() if to in paths}
                state.edges.setdefault(claimant, {})[source] = claim.model_copy(update={"links": links})


def _carry_classified(old: Asset, paths: Mapping[str, str], table: Asset) -> None:
    """Keep masked what a contract classified. The next check of the contract drops the notes that it does not need."""
    for ledger, notes in list(old.state.values.items()):
        for field in [it for it in notes if it.startswith(CLASSIFIED)]:
            path = field.removeprefix(CLASSIFIED)
            table.state.values.setdefault(ledger, {})[CLASSIFIED + paths.get(path, path)] = notes[field]


def _moved(by_field: Mapping[str, Any], paths: Mapping[str, str]) -> dict[str, Any]:
    """The entries, with those of columns' descriptions under the new paths. A column that is gone takes its own."""
    moves = {description_field(old): description_field(new) for old, new in paths.items()}
    staying = (name for name in by_field if name in moves or not name.startswith("description "))
    return {moves.get(name, name): by_field[name] for name in staying}
