"""Fails a pipeline whose inputs carry a forbidden tag, have no owner or fail their tests."""

import logging
from collections.abc import Callable, Iterator

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.selection import Inventory, paths_in
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.lineage.locations import printable
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import GateSpec
from airflow_provider_omgov.spec.selector import is_named

log = logging.getLogger(__name__)

_CaseReader = Callable[[Asset], list[Case]]


class Gate(Job[GateSpec]):
    def plan(self) -> Plan:
        """A plan of findings only: a gate writes nothing."""
        for tag in self.spec.tags:
            self.server.vocabulary.label(tag)  # a typo would let everything through
        plan, select, only = Plan(), self.spec.select, self.spec.only
        assets: list[tuple[StoredAsset, list[str] | None]] = []
        if select:
            inventory = Inventory.read(self.server, select, only)
            selected = ((it, paths_in(select, it)) for it in inventory.selected(select, only))
            assets = [(asset, paths if select.column else None) for asset, paths in selected if paths]
            plan.page = inventory.page()
            plan.nothing_matched = inventory.why_amiss(self.server, select, only, is_empty=not assets)
        resolver = Resolver(self.server, self.environment.namespaces())
        for inlet, asset in resolver.resolve_all(self.spec.inlets).items():
            if isinstance(asset, Exception):
                plan.add(Change.failure(printable(inlet), asset))
            elif not only or is_named(asset.place, only):
                assets.append((asset, None))
        if not assets and not plan.findings:
            plan.nothing_matched = plan.nothing_matched or "No inlet matches only"
        tested = sum(asset.kind == "table" for asset, _ in assets) if self.spec.require_passing_tests else 0
        cases_of = self.server.quality.case_reader(tested)
        for (judged, _), verdict in each(assets, lambda it: self._judge(*it, cases_of), "Checking assets"):
            plan.add(Change.failure(judged.fqn, verdict, judged.kind) if isinstance(verdict, Exception) else verdict)
        return plan

    def _judge(self, asset: StoredAsset, columns: list[str] | None, cases_of: _CaseReader) -> Change:
        if not (breaches := "; ".join(self._breaches(asset.load(), columns, cases_of))):
            return Change(asset.fqn, "unchanged", kind=asset.kind)
        if self.spec.warn_only:
            log.warning("%s: %s", asset.fqn, breaches)
        return Change(asset.fqn, "skipped" if self.spec.warn_only else "failed", breaches, asset.kind, permanent=True)

    def _breaches(self, asset: Asset, columns: list[str] | None, cases_of: _CaseReader) -> Iterator[str]:
        forbidden = tuple(f"{tag}." for tag in self.spec.tags)
        carried = [
            label.tag + (f" on {names.dotted(path)}" if path else "")
            for path, part in asset.parts().items()
            if not path or columns is None or path in columns
            for label in part.tags
            if f"{label.tag}.".startswith(forbidden)
        ]
        if carried:
            yield f"it carries {listed(carried)}"
        if self.spec.require_owner and all(owner.deleted for owner in asset.owners):
            yield "it has no owner"
        if self.spec.require_passing_tests and asset.kind == "table":
            cases = cases_of(asset)
            if failing := [f"{case.name} ({case.status})" for case in cases if case.status in ("Failed", "Aborted")]:
                yield f"its tests do not pass: {listed(failing)}"
