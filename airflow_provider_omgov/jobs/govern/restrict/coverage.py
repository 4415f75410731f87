"""Puts a restriction's tag on every asset that it selects, and takes it off those that it no longer does."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import AssetStep, plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import (
    RESTRICTION,
    Restriction,
    apply_restrictions,
    stored_restrictions,
)
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.jobs.govern.restrict.run import AccessRun
from airflow_provider_omgov.openmetadata.access import RestrictingRule
from airflow_provider_omgov.openmetadata.drafts import is_made_up
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.selector import Place, Selector, is_named


def services_of(rules: Iterable[RestrictingRule], claimant: str) -> set[str]:
    """The names and globs of the services in which a claimant has used these rules."""
    return {selector["service"] for rule in rules for selector in rule.state.claims[claimant].selectors}


def restrictions_of(server: Server, spec: RestrictSpec) -> list[Restriction]:
    """One for each of the spec's selectors."""
    return [Restriction.of(server, spec.claimant, it, spec.tag) for it in spec.select]


def has_failures(planned: Iterable[Step | Change]) -> bool:
    """Whether some asset cannot be edited. It then keeps its tag, so the rule that hides it must stay too."""
    return any(isinstance(it, Change) and it.action == "failed" for it in planned)


class Services:
    """All that some services hold."""

    def __init__(self, server: Server, names: Collection[str]) -> None:
        self.names = sorted(names)
        self._inventory = Inventory.read(server, Selector(service=self.names), whole=True)
        self.assets = list(self._inventory.with_parents(server))

    @cached_property
    def contents(self) -> list[Place]:
        return [asset.place for asset in self._inventory.assets]


class Coverage:
    """The assets that a restriction selects."""

    def __init__(self, run: AccessRun, spec: RestrictSpec) -> None:
        server = run.server
        self._run, self._server, self._spec = run, server, spec
        self.restrictions = restrictions_of(server, spec)
        # An excluded table keeps its parents visible, so it must be read whatever `only` names.
        self._inventories = [Inventory.read(server, it, () if it.exclude else spec.only) for it in spec.select]
        self._contents = [asset.place for inventory in self._inventories for asset in inventory.assets]
        self.assets = {
            (asset.kind, asset.fqn): asset
            for restriction, inventory in zip(self.restrictions, self._inventories, strict=True)
            for asset in inventory.with_parents(server)
            if restriction.covers(asset, self._contents) and (not spec.only or is_named(asset.place, spec.only))
        }

    @property
    def examples(self) -> list[StoredAsset]:
        """One asset of each kind."""
        return list({asset.kind: asset for asset in self.assets.values()}.values())

    @property
    def is_empty(self) -> bool:
        return all(self._finds_nothing)

    def edits(self, enforcing: Sequence[Step]) -> Iterator[Step | Change]:
        """The steps that tag the assets. One that the run creates waits for the steps that put the rule in force."""
        for asset in self.assets.values():
            if enforcing and is_made_up(asset.id):
                yield self._plan_new(asset, enforcing)
            elif self._spec.tag in asset.tag_names:
                yield plan_edit(self._server, asset, self._edit)
            elif rivals := self._rivals_leaving(asset):
                edit = partial(self._swap, rivals)
                yield self._run.plan_lifting(asset, edit, self._check)
            else:
                yield plan_edit(self._server, asset, self._edit, check=self._check)

    def why_amiss(self) -> str | None:
        """What a selector looked for in vain. With `only`, it is enough that one of them finds something."""
        spec, is_excused = self._spec, self._spec.only and not self.is_empty
        reasons = (
            inventory.why_amiss(self._server, select, spec.only, is_empty=is_empty and not is_excused)
            for select, inventory, is_empty in zip(spec.select, self._inventories, self._finds_nothing, strict=True)
        )
        return ". ".join(dict.fromkeys(filter(None, reasons))) or None

    @cached_property
    def _finds_nothing(self) -> list[bool]:
        pairs = zip(self._spec.select, self._inventories, strict=True)
        return [not inventory.selected(select, self._spec.only) for select, inventory in pairs]

    def _plan_new(self, asset: StoredAsset, enforcing: Sequence[Step]) -> Step | Change:
        """The step that tags a new asset, and makes its creation wait. One that has the tag already must wait too."""
        item = plan_edit(self._server, asset, self._edit, enforcing, self._check)
        if isinstance(item, Change) and item.action != "failed":
            item = AssetStep([item], tuple, needs=enforcing, asset=asset, edit=self._edit)
        return replace(item, hides=True) if isinstance(item, AssetStep) else item

    def _edit(self, asset: Asset) -> list[str]:
        covering = next((it for it in self.restrictions if it.covers(asset, self._contents)), None)
        return [*covering.apply(asset), *_only_through_a_term(self._server, asset, covering.tag)] if covering else []

    def _rivals_leaving(self, asset: StoredAsset) -> list[Restriction]:
        """The rule set's restrictions that no longer select the asset, and whose tag on it excludes ours."""
        declared = self._run.declared if self._spec.prune else ()
        rivals = [
            it for it in declared if it.tag in asset.tag_names and _excludes(self._server, self._spec.tag, it.tag)
        ]
        staying = {it.tag for it in rivals if it.covers(asset, self._contents)}
        return [it for it in rivals if it.tag not in staying]

    def _swap(self, rivals: Sequence[Restriction], asset: Asset) -> list[str]:
        return _lift_if_safe(asset, rivals, self.restrictions, self._contents) or self._edit(asset)

    def _check(self, asset: Asset) -> Iterator[Change]:
        if self._spec.tag not in asset.tag_names:
            yield Change(asset.fqn, "failed", f"it reads back without {self._spec.tag}; run again", asset.kind)


def plan_untagging(
    run: AccessRun, claimant: str, tags: Collection[str], services: Services, kept: Coverage | None = None
) -> Iterator[Step | Change]:
    """Take the claimant's restriction tags off all assets in these services but those that `kept` covers."""
    server, labeller = run.server, claimant + RESTRICTION
    lifted = [Restriction.of(server, claimant, Selector(service=services.names), tag) for tag in sorted(tags)]
    claims = {(labeller, tag) for tag in tags}

    def is_claimed(asset: StoredAsset) -> bool:
        if labeller in asset.claimants:
            return not claims.isdisjoint(asset.claimed_tags)
        is_tagged_service = not (KINDS[asset.kind].keeps_state or asset.tag_names.isdisjoint(tags))
        return is_tagged_service and any(it.is_on_service(asset.load()) for it in lifted)

    def takes_over(other: Restriction) -> bool:
        """Whether its own label may be missing while ours is there: it has our tag, or one that ours excludes."""
        if other.tag in tags:
            return other.labeller.claimant != labeller
        return any(_excludes(server, other.tag, tag) for tag in tags)

    def edit(asset: Asset, successors: Sequence[Restriction]) -> list[str]:
        clashes = _lift_if_safe(asset, lifted, run.declared, services.contents)
        return clashes or apply_restrictions(successors, asset, services.contents)

    claimed = [it for it in services.assets if not (kept and (it.kind, it.fqn) in kept.assets) and is_claimed(it)]
    others = filter(takes_over, stored_restrictions(server, *services.names)) if claimed else ()
    untag = partial(edit, successors=[*(kept.restrictions if kept else ()), *others])
    return (run.plan_lifting(asset, untag) for asset in claimed)


def _lift_if_safe(
    asset: Asset, lifted: Sequence[Restriction], successors: Sequence[Restriction], contents: Sequence[Place]
) -> list[str]:
    """Lift restrictions from an asset, unless one that is to hide it next could not tag it. Returns those clashes."""
    trial = asset.clone()
    for restriction in lifted:
        restriction.lift(trial)
    clashes = apply_restrictions(successors, trial, contents)
    for restriction in () if clashes else lifted:
        restriction.lift(asset)
    return clashes


def _excludes(server: Server, tag: str, other: str) -> bool:
    return server.vocabulary.excludes(Label.automated(tag), Label.automated(other))


def _only_through_a_term(server: Server, asset: Asset, tag: str) -> Iterator[str]:
    """A problem if only a term brings the tag. The server then stores no label of ours beside it."""
    inherited = server.vocabulary.inherited_by(asset)
    if {label.is_derived for label in asset.tags if label.tag == tag and label not in inherited} == {True}:
        yield (
            f"it has {tag} only through a glossary term, which anybody can remove from the term's own page; "
            "take the tag off the term, and run again"
        )
