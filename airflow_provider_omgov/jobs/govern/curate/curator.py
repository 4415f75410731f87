"""Brings an asset's fields in line with what one claimant declares for them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.edits import define_property, plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.overwrites import Overwrite, of_field
from airflow_provider_omgov.engine.provenance.rule import who
from airflow_provider_omgov.engine.provenance.values import ClaimedField
from airflow_provider_omgov.engine.restrictions import stored_restrictions
from airflow_provider_omgov.engine.summaries import ONLY_STATE
from airflow_provider_omgov.jobs.govern.curate import fields
from airflow_provider_omgov.jobs.govern.curate.fields import TIER_PREFIX, is_tier
from airflow_provider_omgov.jobs.govern.curate.refusals import Refusals
from airflow_provider_omgov.jobs.govern.curate.source_owner import TableOwnersField, owners_by_digest
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.properties import Property
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import description_field
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.globs import as_tuple
from airflow_provider_omgov.spec.jobs.curation import CuratedValues

_PROPERTY_TYPES = {str: "string", int: "integer", float: "number"}


class Wanted(NamedTuple):
    """A field's value as it is declared."""

    value: Any
    overwrite: bool


@dataclass
class Settlement:
    """What went another way than was declared, in words."""

    problems: list[str] = field(default_factory=list)
    """These fail the asset."""
    remarks: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Settling:
    """An edit that keeps the remarks of its latest run."""

    settle: Callable[[Asset], Settlement]
    remarks: tuple[str, ...] = ()

    def __call__(self, draft: Asset) -> list[str]:
        settlement = self.settle(draft)
        self.remarks = tuple(settlement.remarks)
        return settlement.problems


class Curator:
    """Edits the fields of assets for one claimant.

    A field is named `owners`, `domains`, `tier`, `certification` or `description`, or else by one of `description`,
    `product` and `property` with a column's path, a data product or a custom property after it.
    """

    def __init__(self, server: Server, claimant: str, services: Sequence[str], overwrite_option: str) -> None:
        """`overwrite_option` is how the user would ask to overwrite."""
        self._server, self._claimant, self._overwrite_option = server, claimant, overwrite_option
        self._label, self._certification = cache(server.vocabulary.label), cache(server.vocabulary.certification)
        self._owners_by_digest = cache(lambda: owners_by_digest(server.people))
        self.restrictions = stored_restrictions(server, *services)

    def declared(self, values: CuratedValues) -> dict[str, Any]:
        """The values by field, without the description. A name that is wrong fails here, and not for each asset."""
        products = map(self._server.vocabulary.data_product, values.data_products)
        given = {
            "owners": [f"{it.type}:{it.name}" for it in self._server.people.named_owners(values.owners)],
            "domains": values.domain,
            "tier": values.tier and TIER_PREFIX + values.tier.removeprefix(TIER_PREFIX),
            "certification": values.certification,
        }
        declared = {name: value for name, value in given.items() if value}
        for name, value in declared.items():
            self._resolve("table", name, value)
        declared |= {f"product {it.fqn}": it.fqn for it in products}
        return declared | {f"property {name}": value for name, value in values.properties.items()}

    def define_properties(self, wanted: Iterable[tuple[str, Mapping[str, Any]]]) -> Iterator[Step]:
        """The steps that define the custom properties that are missing, given each kind of asset with its values."""
        definitions: dict[tuple[str, str], Property] = {}
        for kind, properties in wanted:
            for name, value in properties.items():
                definitions.setdefault((kind, name), self._definition(kind, name, value)).convert(value)
        for (kind, _), definition in sorted(definitions.items()):
            yield from define_property(self._server, kind, definition, "Kept by Airflow.")

    def claimed(self, asset: Asset) -> set[str]:
        """The fields on which the claimant has a claim or a note."""
        state, claimant = asset.state, self._claimant
        tier = {"tier" for tag in state.labels.get(claimant, ()) if is_tier(tag)}
        return {*state.values.get(claimant, ()), *state.handovers.get(claimant, ()), *tier}

    def settle(
        self,
        asset: Asset,
        wanted: Mapping[str, Wanted],
        unwanted: Iterable[str],
        give_up: Callable[[ClaimedField, str], None],
        is_selected_by: Callable[[str], bool],
    ) -> Settlement:
        """Give up the unwanted fields, and set the wanted ones where the rule of provenance allows it."""
        settlement, refusals = Settlement(), Refusals(self._overwrite_option)
        # In this order, a data product goes before its domain does, and comes after it.
        for name in (*sorted(unwanted, reverse=True), *sorted(wanted)):
            it = self.field(asset, name, is_selected_by)
            try:
                if name not in wanted:
                    give_up(it, self._claimant)
                elif not it.declare(self._claimant, wanted[name].value, overwrite=wanted[name].overwrite):
                    refusals.add(it, in_words(name), overwrite=wanted[name].overwrite)
            except ConfigurationError as error:
                settlement.problems.append(str(error))
            if served := it.hand_over():
                settlement.remarks.append(f"handed the {in_words(name)} over to {who(served)}")
        settlement.remarks += refusals.remarks()
        return settlement

    def field(self, asset: Asset, name: str, is_selected_by: Callable[[str], bool]) -> ClaimedField:
        server, common = self._server, (asset, name, partial(self._resolve, asset.kind, name), is_selected_by)
        match name.partition(" ")[0]:
            case "tier":
                return fields.TierField(*common, server.vocabulary, self.restrictions)
            case "owners":
                return TableOwnersField(*common, self._owners_by_digest)
            case "domains":
                return fields.DomainsField(*common, server)
            case "product":
                return fields.ProductField(*common, server)
            case "certification":
                return fields.CertificationField(*common)
            case "description":
                return fields.DescriptionField(*common)
        return fields.PropertyField(*common)

    def plan(
        self, asset: StoredAsset, settle: Callable[[Asset], Settlement], needs: Sequence[Step] = ()
    ) -> Step | Change:
        """The step that settles an asset, or the finding that none is needed, with the remarks in its line."""
        item = plan_edit(self._server, asset, edit := _Settling(settle), needs, overwrites=self._overwrites)
        remarks = edit.remarks
        change = item if isinstance(item, Change) else item.changes[0]
        if not remarks or change.action == "failed":
            return item
        if change.action == "unchanged" or change.detail == ONLY_STATE:
            change = replace(change, action="skipped", detail="")
        change = replace(change, detail="; ".join(filter(None, (change.detail, *remarks))))
        return change if isinstance(item, Change) else replace(item, changes=[change])

    def _overwrites(self, before: Asset, after: Asset) -> Iterator[Overwrite]:
        """The people's values that an edit overwrites or restores. The tier is a label, and is found with those."""
        for name in sorted((self.claimed(before) | self.claimed(after)) - {"tier"}):
            old, new = (self.field(it, name, lambda _: True) for it in (before, after))
            yield from of_field(old, new, in_words(name))

    def _resolve(self, kind: str, name: str, declared: Any) -> Any:
        """A declared value as it is stored on this kind of asset."""
        vocabulary = self._server.vocabulary
        match name.partition(" "):
            case "owners", _, _:
                return self._server.people.named_owners(declared)
            case "domains", _, _:
                return [vocabulary.domain(it) for it in as_tuple(declared)]
            case "tier", _, _:
                return self._label(declared)
            case "certification", _, _:
                return self._certification(declared)
            case "product", _, _:
                return vocabulary.data_product(declared).ref
            case "property", _, subject:
                return self._definition(kind, subject, declared).convert(declared)
        return declared

    def _definition(self, kind: str, name: str, declared: Any) -> Property:
        """A custom property as OpenMetadata defines it, or as it must be defined for this value."""
        if known := self._server.properties.of(kind).get(name):
            return known
        if value_type := _PROPERTY_TYPES.get(type(declared)):
            return Property(name=name, type=value_type)
        raise ConfigurationError(
            f'"{name}" is neither text nor a number, so define that custom property in OpenMetadata first.'
        )


def descriptions(text: str | None, paths: Iterable[str]) -> dict[str, str]:
    """One description for each of these paths, by field."""
    return dict.fromkeys(map(description_field, paths), text) if text else {}


def in_words(name: str) -> str:
    """A field's name for a report."""
    kind, _, path = name.partition(" ")
    return f"description of {names.dotted(path)}" if kind == "description" and path else name
