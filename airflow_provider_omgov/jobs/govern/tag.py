"""Keeps tags and glossary terms on what a selector matches."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.job import Job
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.provenance.labels import Labeller
from airflow_provider_omgov.engine.restrictions import relabel, stored_restrictions
from airflow_provider_omgov.engine.selection import Inventory, paths_in, selects
from airflow_provider_omgov.openmetadata.drafts import draft_of
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.vocabulary import check_definable
from airflow_provider_omgov.spec.jobs import TagSpec


class Tagging(Job[TagSpec]):
    def plan(self) -> Plan:
        spec, server, select = self.spec, self.server, self.spec.select
        missing = {tag: text for tag, text in spec.define.items() if not server.vocabulary.find(tag)}
        labels = labels_for(server, spec.tags, to_be_defined=list(missing))
        selecting = server.vocabulary.find(select.has_tag) if spec.prune and select.has_tag else None
        if selecting and any(server.vocabulary.excludes(label, selecting) for label in labels):
            raise ConfigurationError(
                f"The tags replace {select.has_tag}, so the next run would prune them; turn prune off."
            )
        claimant = Labeller(spec.claimant, server.vocabulary)
        restrictions = stored_restrictions(server, *select.services)
        inventory = Inventory.read(server, select, spec.only, whole=spec.prune)

        def edit(asset: Asset) -> list[str]:
            paths = paths_in(select, asset) if selects(select, asset) else []
            wanted = [(label, path) for path in paths for label in labels]
            clashes = relabel(asset, claimant, restrictions, wanted, release=lambda _: spec.prune, replace=spec.replace)
            return [clash if spec.replace else f"{clash} (replace=True swaps them)" for clash in clashes]

        matched = {asset.id: asset for asset in inventory.selected(select, spec.only) if paths_in(select, asset)}
        left = [asset for asset in inventory.claimed_by(spec.claimant) if spec.prune and asset.id not in matched]

        result = Plan(only_edits=True, page=inventory.page())
        result.prepare(*(define_tag(server, tag, text) for tag, text in missing.items()))
        result.add(*(plan_edit(server, asset, edit) for asset in (*matched.values(), *left)))
        result.nothing_matched = inventory.why_amiss(server, select, spec.only, is_empty=not matched)
        return result


def labels_for(server: Server, tags: Sequence[str], to_be_defined: Sequence[str] = ()) -> list[Label]:
    """Fails on a tag that does not exist, and on two that could never be on one asset."""
    vocabulary = server.vocabulary
    labels = [Label.automated(tag) if tag in to_be_defined else vocabulary.label(tag) for tag in dict.fromkeys(tags)]
    for one, other in combinations(labels, 2):
        if vocabulary.excludes(one, other):
            raise ConfigurationError(f"{one.tag} and {other.tag} exclude each other; keep one. Nothing was written.")
    return labels


def define_tag(server: Server, tag: str, description: str) -> Step:
    check_definable(tag)
    write = partial(server.vocabulary.define, tag, description)
    return Step([Change(tag, "created", kind="tag")], write, drafts=lambda: [draft_of(Label.automated(tag))])
