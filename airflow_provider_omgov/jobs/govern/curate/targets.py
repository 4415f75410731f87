"""Finds the assets that each rule of a rule set could apply to, and the rules that find none."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from math import inf
from typing import Any
from unicodedata import normalize

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.jobs.column_paths import path_of
from airflow_provider_omgov.jobs.govern.curate.curator import Curator
from airflow_provider_omgov.jobs.govern.curate.fields import is_tier
from airflow_provider_omgov.jobs.govern.curate.precedence import Offer
from airflow_provider_omgov.jobs.govern.tag import labels_for
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs.curation import AssetRule, Declared, RulesSpec, SelectorRule
from airflow_provider_omgov.spec.rules import RuleEntry
from airflow_provider_omgov.spec.selector import Selector

_Key = tuple[str, str]
"""A kind and an FQN."""


class Targets:
    """Each rule's assets. An unknown team, tag or the like is raised; a rule that finds nothing is in `failures`."""

    def __init__(self, server: Server, spec: RulesSpec, curator: Curator) -> None:
        self._server, self._curator = server, curator
        self._inventory = cache(self._read)
        self._by_name = cache(self._index)
        self._columns = cache(lambda asset: list(map(names.place, asset.load().columns_by_path())))
        self._assets: dict[_Key, StoredAsset] = {}
        self.offers: dict[StoredAsset, list[Offer]] = defaultdict(list)
        """For each asset, the rules that may apply. Whether it has the tag that one selects by is found out later."""
        self.carriers: dict[str, Offer] = {}
        """By tag, the highest rule that carries it downstream."""
        self.failures: list[Change] = []
        self.page: _Key | None = None
        for rule in spec.rules:
            with _naming(rule):
                self._add_selected(rule)
        for entry in spec.assets:
            with _naming(entry):
                self._add_named(entry)

    def searched(self, services: Sequence[str]) -> list[StoredAsset]:
        """All that these services hold."""
        return self._inventory(tuple(services)).assets if services else []

    def _add_selected(self, declared: Declared[SelectorRule]) -> None:
        rule, reach = declared.rule, replace(declared.rule.select, has_tag=None)
        if rule.select.has_tag:
            self._server.vocabulary.label(rule.select.has_tag)
        inventory = self._inventory(reach.services).at(rule.level)
        self.page = self.page or inventory.page()
        is_wanted = cache(partial(reach.selects_column, tags=()))  # many tables have columns of the same names
        selected = [
            it for it in inventory.selected(reach) if not reach.column or any(map(is_wanted, self._columns(it)))
        ]
        offer = self._offer(declared, rule.select, rule.priority)
        for tag in rule.tags if isinstance(rule, RuleEntry) and rule.propagate else ():
            tag = self._server.vocabulary.label(tag).tag
            self.carriers[tag] = max(self.carriers.get(tag, offer), offer, key=lambda it: it.priority)
        self._add(selected if rule.tags or rule.given else (), [offer])
        if not rule.allow_empty and (why := inventory.why_amiss(self._server, reach, (), is_empty=not selected)):
            self._fail(declared, f"{why}; if that is expected, set allow_empty: true")

    def _add_named(self, declared: Declared[AssetRule]) -> None:
        rule, offer = declared.rule, self._offer(declared, "", inf)
        kind, _, fqn = declared.name.partition(":")
        kind, fqn = (kind, fqn) if kind in KINDS else ("", declared.name)
        known = self._by_name(next(iter(names.place(fqn)), fqn))
        if not (found := [it for it in known.get(normalize("NFC", fqn), ()) if kind in ("", it.kind)]):
            self._fail(
                declared, f"OpenMetadata has no such asset{did_you_mean(fqn, known)}; correct or remove the entry"
            )
        for asset in found:
            offers, paths = [offer], asset.load().columns_by_path() if rule.columns else {}
            for name, column in rule.columns.items():
                if (path := path_of(name, paths)) not in paths:
                    self._fail(declared, f'it has no column "{name}"{did_you_mean(name, map(names.dotted, paths))}')
                own: dict[str, Any] = {"labels": labels_for(self._server, column.tags), "values": {}, "properties": {}}
                offers.append(replace(offer, target=path, description=column.description, **own))
            self._add([asset], offers)

    def _offer(self, declared: Declared[Any], target: Selector | str, priority: float) -> Offer:
        """A tier among an asset's tags is its tier."""
        rule, on_columns = declared.rule, isinstance(target, Selector) and target.column
        values = self._curator.declared(rule)
        labels = labels_for(self._server, [*rule.tags, *filter(None, [values.pop("tier", None)])])
        tiers = [] if on_columns else [it for it in labels if is_tier(it.tag)]
        return Offer(
            where=declared.where,
            target=target,
            priority=priority,
            overwrite=rule.overwrite,
            labels=[it for it in labels if it not in tiers],
            description=rule.description,
            values=values | ({"tier": tiers[0].tag} if tiers else {}),
            properties=rule.properties,
        )

    def _add(self, assets: Iterable[StoredAsset], offers: Sequence[Offer]) -> None:
        for asset in assets:
            self.offers[self._assets.setdefault((asset.kind, asset.fqn), asset)] += offers

    def _fail(self, declared: Declared[Any], reason: str) -> None:
        self.failures.append(Change(declared.name, "failed", f"{declared.where}: {reason}", "rule", permanent=True))

    def _read(self, services: tuple[str, ...]) -> Inventory:
        return Inventory.read(self._server, Selector(service=services), whole=True).with_levels(self._server)

    def _index(self, service: str) -> dict[str, list[StoredAsset]]:
        """A service's assets by FQN, and by that without the quotes around names that hold dots."""
        index: dict[str, list[StoredAsset]] = defaultdict(list)
        for asset in self._inventory((service,)).assets:
            for name in {asset.fqn, ".".join(asset.place)}:
                index[normalize("NFC", name)].append(asset)
        return index


@contextmanager
def _naming(declared: Declared[Any]) -> Iterator[None]:
    """Put the rule's file and line before an error."""
    try:
        yield
    except ConfigurationError as error:
        raise ConfigurationError(f"{declared.where}: {error}") from error
