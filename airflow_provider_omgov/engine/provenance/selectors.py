"""Each task's latest selector, which is stored on the databases that it works in.

With it a task finds the tables that it used to select without listing them all, and other tasks can tell that a table
has moved out of its reach.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import selector_json
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.spec.selector import Selector


class StoredSelectors:
    def __init__(self, databases: Sequence[StoredAsset]) -> None:
        self._databases = databases
        self._stored = {
            database.place: {name: Selector(**it) for name, it in database.load().state.selectors.items()}
            for database in databases
        }

    def of(self, claimant: str, asset: AnyAsset) -> Selector | None:
        """The claimant's selector, as the asset's database has it."""
        return self._stored.get(asset.place[:2], {}).get(claimant) if asset.kind == "table" else None

    def earlier(self, claimant: str, select: Selector) -> list[Selector]:
        """The claimant's stored selectors that differ from this one."""
        current = [selector_json(it) for it in select.per_service()]
        stored = filter(None, (selectors.get(claimant) for selectors in self._stored.values()))
        return list({str(it): it for it in stored if selector_json(it) not in current}.values())

    def plan(
        self, server: Server, claimant: str, select: Selector, holding: Iterable[StoredAsset], needs: Sequence[Step]
    ) -> Iterator[Step | Change]:
        """The steps that store a selector on the databases of these assets, and on those that have an earlier one."""

        def store(selector: Selector, database: Asset) -> list[str]:
            database.state.selectors[claimant] = selector_json(selector)
            return []

        places = {asset.place[:2] for asset in holding}
        for database in (it for it in self._databases if it.place in places or claimant in self._stored[it.place]):
            step = plan_edit(server, database, partial(store, replace(select, service=database.place[0])))
            if isinstance(step, Step) and needs:  # a plain step, which is not merged into the first writes
                yield Step(step.changes, step.write, False, needs, step.content, step.drafts)
            elif isinstance(step, Step):
                yield replace(step, counted=False)
            elif step.action == "failed":
                yield step
