"""How each field that curation keeps is stored, with the claims on it and the person's value that it replaced."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.comments import text_key
from airflow_provider_omgov.engine.provenance.labels import Labeller, claimants_of, follow_renamed_tags
from airflow_provider_omgov.engine.provenance.rule import Action, Claims, Holder
from airflow_provider_omgov.engine.provenance.values import ClaimedField, set_entry, value_digest
from airflow_provider_omgov.engine.restrictions import Restriction, relabel
from airflow_provider_omgov.jobs.ingest.columns import matching
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Certification, Label, Labelled, own
from airflow_provider_omgov.openmetadata.kinds import PARENT_KIND
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary
from airflow_provider_omgov.openmetadata.wire import Ref

TIER_PREFIX = "Tier."


class ValueField(ClaimedField):
    """A field whose claims are in the state's `values`. A person's value that a claim displaces is in `replaced`."""

    @abstractmethod
    def read(self) -> Any:
        """The stored value, or None if the field is empty."""

    @abstractmethod
    def write(self, value: Any) -> None:
        """Store a value. None empties the field."""

    def remembered(self) -> Any:
        """The stored value as JSON, for `restore`."""
        return self.read()

    def restore(self, remembered: Any) -> None:
        self.write(remembered)

    @property
    def subject(self) -> str:
        """What follows the kind of field in its name, such as a property's name or a column's path."""
        return self.name.partition(" ")[2]

    def stored_key(self) -> str | None:
        return None if (value := self.read()) is None else self.key(value)

    def claims(self) -> dict[str, list[str]]:
        return {claimant: [it[self.name]] for claimant, it in self.asset.state.values.items() if self.name in it}

    def has_overruled(self) -> bool:
        return self.name in self.asset.state.replaced

    def put(self, claimant: str, value: Any) -> bool:
        state, claims, stored = self.asset.state, Claims.of(claimant, self.claims()), self.stored_key()
        wanted = None if value is None else self.key(value)
        action = claims.decide(stored, wanted, overwrite=True)
        if action is Action.WRITE:
            displaced = self.remembered() if claims.holder(stored) is Holder.PERSON else None
            self.write(value)
            state.replaced |= {} if displaced is None else {self.name: displaced}
        elif action is Action.WITHDRAW and self.name in state.replaced:
            self.restore(state.replaced.pop(self.name))
        elif action is Action.WITHDRAW:
            self.write(None)
        set_entry(state.values, claimant, self.name, wanted)
        if not Claims(others=self.claims()).others_holding(self.stored_key()):
            state.replaced.pop(self.name, None)
        return True


class PropertyField(ValueField):
    def read(self) -> Any:
        value = self.asset.extension.get(self.subject)
        is_empty = value in (None, "", []) and [self.key(value)] not in self.claims().values()
        return None if is_empty else value

    def write(self, value: Any) -> None:
        self.asset.extension.pop(self.subject, None)
        self.asset.extension |= {} if value is None else {self.subject: value}


class OwnersField(ValueField):
    """The owners. They are remembered by name, so that one who has left by then is not put back."""

    def read(self) -> list[Ref] | None:
        return own(getattr(self.asset, self.name)) or None

    def write(self, value: list[Ref] | None) -> None:
        setattr(self.asset, self.name, value or [])

    def remembered(self) -> list[str]:
        return [f"{it.type}:{it.name}" for it in self.read() or ()]

    def restore(self, remembered: list[str]) -> None:
        refs = []
        for name in remembered:
            with suppress(ConfigurationError):
                refs += self.resolve([name])
        self.write(refs)


@dataclass
class DomainsField(OwnersField):
    server: Server

    def write(self, value: list[Ref] | None) -> None:
        """The server takes a domain's data products off the asset along with it, so that is refused."""
        staying = {it.fully_qualified_name for it in value or ()}
        for product in own(self.asset.data_products) if self.read() else ():
            if staying.isdisjoint(self.server.vocabulary.data_product(product.fully_qualified_name or "").domain_names):
                raise ConfigurationError(
                    f'its data product "{product.name}" would be lost with its domain; take that off it first'
                )
        super().write(value)

    def remembered(self) -> list[str]:
        return [it.fully_qualified_name or "" for it in self.read() or ()]


@dataclass
class ProductField(ValueField):
    """One data product. Each is a field of its own, as an asset may be in several."""

    server: Server

    def read(self) -> Ref | None:
        return next((it for it in own(self.asset.data_products) if it.fully_qualified_name == self.subject), None)

    def key(self, value: Ref) -> str:
        return value_digest(value.fully_qualified_name)

    def write(self, value: Ref | None) -> None:
        domains = self.server.vocabulary.data_product(self.subject).domain_names if value else set()
        if value and domains.isdisjoint(it.fully_qualified_name for it in self._domains()):
            raise ConfigurationError(
                f'the data product "{self.subject}" takes only assets of {" or ".join(sorted(domains))}; '
                "give it that domain too"
            )
        others = [it for it in self.asset.data_products if it.fully_qualified_name != self.subject]
        self.asset.data_products = [*others, value] if value else others

    def _domains(self) -> list[Ref]:
        """The asset's domains. One that is about to be created has yet to inherit them."""
        asset = self.asset
        if asset.domains or asset.kind not in PARENT_KIND:
            return asset.domains
        parent = self.server.assets.find(PARENT_KIND[asset.kind], names.parent(asset.fqn))
        return parent.domains if parent else []


class CertificationField(ValueField):
    def read(self) -> Label | None:
        return self.asset.certification.tag_label if self.asset.certification else None

    def write(self, value: Label | None) -> None:
        self.asset.certification = Certification(tag_label=value) if value else None

    def remembered(self) -> str | None:
        """Putting back one that has expired would renew it."""
        stored = self.asset.certification
        return stored.tag_label.tag if stored and not stored.has_expired else None

    def restore(self, remembered: str) -> None:
        self.write(None)
        with suppress(ConfigurationError):
            self.write(self.resolve(remembered).model_copy(update={"label_type": "Manual"}))


class DescriptionField(ValueField):
    """The description of the asset or of a column. It goes over a source's comment, which comes back after it."""

    def read(self) -> str | None:
        return self._part.description if self._part and gist(self._part.description).strip() else None

    def key(self, value: str) -> str:
        return text_key(value)

    def write(self, value: str | None) -> None:
        if self._part:
            self._part.description = value

    def yields(self) -> bool:
        text, asset = self.read(), self.asset
        by_schema = (it.get("description") for name, it in asset.state.values.items() if name.startswith("source "))
        by_table = asset.source.from_source if asset.source else ()
        return bool(text) and (matching.value_digest(self.subject, text) in by_table or digest(gist(text)) in by_schema)

    def remembered(self) -> dict[str, Any]:
        return {"comment" if self.yields() else "text": self.read()}

    def restore(self, remembered: dict[str, Any]) -> None:
        self.write(remembered.get("text") or remembered["comment"])
        if (source := self.asset.source) and (mark := matching.value_digest(self.subject, remembered.get("comment"))):
            source.from_source = sorted({*source.from_source, mark})  # so that ingestion keeps it up to date again

    def has_overruled(self) -> bool:
        return "text" in self.asset.state.replaced.get(self.name, ())

    @property
    def _part(self) -> Labelled | None:
        return self.asset.part(self.subject)


@dataclass
class TierField(ClaimedField):
    """The tier, which is a label and is claimed as one."""

    vocabulary: Vocabulary
    restrictions: Sequence[Restriction]

    def __post_init__(self) -> None:
        follow_renamed_tags(self.asset, {"": self.asset}, self.vocabulary)

    def stored_key(self) -> str | None:
        return value_digest(self._label) if self._label else None

    def claims(self) -> dict[str, list[str]]:
        label, claims = self._label, {}
        for claimant, tags in self.asset.state.labels.items():
            if tiers := set(filter(is_tier, tags)):
                if label and claimant not in claimants_of(self.asset, label, ""):
                    tiers.discard(label.tag)  # a person has removed it and put it back
                claims[claimant] = [value_digest(tag) for tag in tiers]
        return claims

    def has_overruled(self) -> bool:
        return any(map(is_tier, self.asset.state.displaced.get("", ())))

    def put(self, claimant: str, value: Label | None) -> bool:
        labeller, wanted = Labeller(claimant, self.vocabulary), [(value, "")] if value else []
        return not relabel(
            self.asset, labeller, self.restrictions, wanted, release=lambda it: is_tier(it[0]), replace=True
        )

    @property
    def _label(self) -> Label | None:
        inherited = self.vocabulary.inherited_by(self.asset)
        return next((label for label in self.asset.tags if is_tier(label.tag) and label not in inherited), None)


def is_tier(tag: str | None) -> bool:
    return (tag or "").startswith(TIER_PREFIX)
