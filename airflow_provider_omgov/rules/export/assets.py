"""Turns what people have curated on an asset into its entry under `assets`."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.provenance.labels import claimants_of, follow_renamed_tags
from airflow_provider_omgov.engine.provenance.marks import is_source
from airflow_provider_omgov.jobs.column_paths import path_of
from airflow_provider_omgov.jobs.govern.curate.curator import Curator, in_words
from airflow_provider_omgov.jobs.govern.curate.fields import TIER_PREFIX, is_tier
from airflow_provider_omgov.jobs.ingest.columns.matching import value_digest
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled, own
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RISK_PROPERTY, description_field
from airflow_provider_omgov.rules.export.tally import Tally, filled

_DEFINED_BY_VALUE = ("string", "integer", "number")
_OVERWRITTEN = "a task or a rule set has overwritten it; it comes back when that is withdrawn"


class AssetReader:
    def __init__(self, server: Server, tally: Tally) -> None:
        self._server, self._tally, self._curator = server, tally, Curator(server, "", (), "")
        self._why_unusable = cache(self._check_tag)

    def entry(self, asset: Asset, *, can_be_named: bool) -> dict[str, Any]:
        """The entry, which is empty if people have given the asset nothing."""
        if asset.state_error:
            self._tally.omit(asset.fqn, "all its curation", asset.state_error)
            return {}
        follow_renamed_tags(asset, asset.parts(), self._server.vocabulary)
        tally = self._tally if can_be_named else Tally()
        entry = _Entry(self._server, self._curator, self._why_unusable, tally, asset).read()
        if not can_be_named and (entry or tally.omitted):
            is_procedure = asset.kind == "storedProcedure"
            why = "rules do not reach stored procedures" if is_procedure else "no key in a file would name only it"
            self._tally.omit(asset.fqn, "all its curation", why)
            return {}
        return entry

    def _check_tag(self, tag: str) -> str:
        try:
            self._server.vocabulary.label(tag)
        except ConfigurationError:
            return "it is disabled or deleted, or cannot be a tag"
        return "its name ends in a space" if tag != tag.strip() else ""


class _Entry:
    def __init__(
        self, server: Server, curator: Curator, why_unusable: Callable[[str], str], tally: Tally, asset: Asset
    ) -> None:
        self._server, self._curator, self._why_unusable = server, curator, why_unusable
        self._tally, self._asset = tally, asset

    def read(self) -> dict[str, Any]:
        asset, columns = self._asset, self._asset.columns_by_path()
        own_part = self._part("", asset)
        tags = own_part.get("tags", [])
        tier = next(filter(is_tier, tags), "")
        entry = filled(
            description=own_part.get("description"),
            owners=self._owners(),
            domain=self._domain(),
            tier=tier.removeprefix(TIER_PREFIX),
            certification=self._certification(),
            data_products=self._products(),
            tags=[it for it in tags if it != tier],
            properties=dict(self._properties()),
        )
        parts = {path: part for path, column in columns.items() if (part := self._column(path, column, columns))}
        for name, value in asset.state.replaced.items():
            if not (name.startswith("description") and "comment" in value):
                self._omit(in_words(name), _OVERWRITTEN)
        self._count(entry, *parts.values())
        return entry | filled(columns={names.dotted(path): part for path, part in parts.items()})

    def _column(self, path: str, column: Column, columns: dict[str, Column]) -> dict[str, Any]:
        if column.extension:
            self._omit(f"custom properties of {names.dotted(path)}")
        if (part := self._part(path, column)) and path_of(names.dotted(path), columns) != path:
            self._omit(f"curation of {path}", "another column has the same dotted name")
            return {}
        return part

    def _part(self, path: str, part: Labelled) -> dict[str, Any]:
        """The description and the tags of the asset or of a column."""
        of = f" of {names.dotted(path)}" if path else ""
        if part.display_name and part.display_name not in (part.name, names.unescape(part.name)):
            self._omit(f"display name{of}")
        for tag in (it["tagFQN"] for labels in self._asset.state.displaced.get(path, {}).values() for it in labels):
            self._omit(f"tag {tag}{of}", _OVERWRITTEN)
        tags = []
        for label in (it for it in part.own_labels if not claimants_of(self._asset, it, path)):
            if why := self._why_unusable(label.tag) if label.is_a_persons else "another tool added or suggested it":
                self._omit(f"tag {label.tag}{of}", why)
            else:
                tags.append(self._tally.need("glossaryTerm" if label.source == "Glossary" else "tag", label.tag))
        text = (part.description or "").strip()
        return filled(
            description=text if text and self._is_a_persons(description_field(path)) else "", tags=sorted(tags)
        )

    def _owners(self) -> list[str]:
        asset = self._asset
        if not (refs := own(asset.owners)) or not self._is_a_persons("owners"):
            return []
        ids, by_table = [it.id for it in refs], asset.source.from_source if asset.source else ()
        by_schema = (values.get("owners") for claimant, values in asset.state.values.items() if is_source(claimant))
        if value_digest("::owner", ids) in by_table or digest(ids) in by_schema:
            return []
        return self._tally.owners(self._server.people, asset, refs)

    def _domain(self) -> str | None:
        if not (domains := own(self._asset.domains)) or not self._is_a_persons("domains"):
            return None
        if len(domains) > 1:
            self._omit("domains", "a file gives an asset one domain, and it has several")
            return None
        return self._tally.need("domain", domains[0].fully_qualified_name or "")

    def _products(self) -> list[str]:
        fqns = sorted(it.fully_qualified_name or "" for it in own(self._asset.data_products))
        return [self._tally.need("dataProduct", it) for it in fqns if self._is_a_persons(f"product {it}")]

    def _certification(self) -> str | None:
        if not (certification := self._asset.certification) or not self._is_a_persons("certification"):
            return None
        if certification.has_expired:
            self._omit("certification", "it has expired, and a file would renew it")
            return None
        return self._tally.need("tag", certification.tag_label.tag).partition(".")[2]

    def _properties(self) -> Iterator[tuple[str, Any]]:
        asset = self._asset
        for name, value in sorted(asset.custom_properties.items()):
            if (name == RISK_PROPERTY and asset.state.risks) or not self._is_a_persons(f"property {name}"):
                continue
            definition = self._server.properties.of(asset.kind).get(name)
            if not (definition and definition.is_plain) or any("|" in it for it in definition.choices):
                self._omit(f"property {name}", "its value is neither text nor a number")
                continue
            if definition.type not in _DEFINED_BY_VALUE:
                why = f"a server that lacks it would define it by its value, and not as {definition.type}"
                self._tally.omit(f"{asset.kind}.{name}", "type of the property", why)
            # As a float, or a server that lacks the property would define it as an integer.
            plain = "|".join(value) if isinstance(value, list) else value
            yield name, float(value) if definition.type == "number" else plain

    def _is_a_persons(self, name: str) -> bool:
        """Whether the field has a value that no claimant wrote, and that is not the source's comment."""
        field = self._curator.field(self._asset, name, lambda _: True)
        key = field.stored_key()
        return key is not None and not field.yields() and all(key not in keys for keys in field.claims().values())

    def _count(self, *entries: dict[str, Any]) -> None:
        for key, value in (item for entry in entries for item in entry.items()):
            is_several = key in ("tags", "data_products", "properties")
            word = key.replace("_", " ") if is_several or key == "owners" else f"{key}s"
            self._tally.counts[word] += len(value) if is_several else 1

    def _omit(self, what: str, *why: str) -> None:
        self._tally.omit(self._asset.fqn, what, *why)
