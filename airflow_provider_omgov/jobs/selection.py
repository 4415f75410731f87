"""Finds what a selector could match."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from airflow_provider_omgov.model.selector import Selector, is_named
from airflow_provider_omgov.model.suggestions import did_you_mean
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server


@dataclass
class Inventory:
    """All that the services of one name hold."""

    services: list[Asset]
    databases: list[Asset] = field(default_factory=list)
    assets: list[Asset] = field(default_factory=list)

    @classmethod
    def read(cls, server: Server, select: Selector) -> "Inventory":
        if select.has_tag:
            server.vocabulary.label(select.has_tag)  # a typo would select nothing, and so prune everything
        inventory = cls(server.assets.services(select.service))
        for found in inventory.services:
            holders = [found]
            if found.kind == "databaseService":
                holders = inventory.databases = list(server.assets.inside(found, "database"))
            kinds = ASSETS_OF_SERVICE[found.kind]
            inventory.assets += [
                it for holder in holders for kind in kinds for it in server.assets.inside(holder, kind)
            ]
        return inventory

    def selected(self, select: Selector, only: Sequence[str] = ()) -> list[Asset]:
        return [asset for asset in self.assets if selects(select, asset) and (not only or is_named(asset.place, only))]

    def page(self) -> tuple[str, str] | None:
        return (self.services[0].kind, self.services[0].fqn) if self.services else None

    def why_empty(self, server: Server, select: Selector, only: Sequence[str]) -> str:
        if not self.services:
            hint = did_you_mean(select.service, server.assets.service_names())
            return f'OpenMetadata has no service "{select.service}"{hint}'
        narrowed = f" only={','.join(only)}" if only else ""
        return f"None of {len(self.assets)} assets matches {select}{narrowed}"


def selects(select: Selector, asset: Asset) -> bool:
    if asset.kind == "table":
        return select.selects(asset.place, asset.tag_names)
    # Other assets have no database or schema, though containers nest and data models have a middle name.
    service, *_, name = asset.place
    unaffected = not (select.database or select.schema or is_named(asset.place, select.exclude))
    return unaffected and select.selects((service, name), asset.tag_names)
