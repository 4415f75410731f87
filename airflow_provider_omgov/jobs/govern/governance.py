"""What OpenMetadata says about a table, for a task to act on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.lineage.resolver import Resolver
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.server import Server


@dataclass(frozen=True, kw_only=True)
class Risk:
    """A tag that was carried here along lineage."""

    tag: str
    origin: str
    """The FQN of the nearest asset or column that has it of its own."""
    hops: int
    column: str | None
    """The column that it reached, or None for the table as a whole."""


@dataclass(frozen=True, kw_only=True)
class ColumnGovernance:
    description: str | None
    tags: frozenset[str]
    """Tags and glossary terms, those derived from terms too."""
    properties: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Governance:
    fqn: str
    description: str | None
    owners: tuple[str, ...]
    """Names of users or teams, inherited ones too."""
    domains: tuple[str, ...]
    tier: str | None
    tags: frozenset[str]
    properties: Mapping[str, Any]
    columns: Mapping[str, ColumnGovernance]
    """By name; nested ones by their dotted path."""
    risks: tuple[Risk, ...]


def read(server: Server, location: str, namespaces: Mapping[str, str]) -> Governance:
    """How the asset at a lineage location, such as an FQN or a URI, is governed."""
    asset = server.assets.whole(Resolver(server, namespaces).resolve(location))
    if asset.state_error:
        raise ConfigurationError(f"{asset.fqn}: {asset.state_error}")
    risks = (
        Risk(tag=it.tag, origin=it.origin, hops=it.hops, column=names.dotted(it.column) or None)
        for risks in asset.state.risks.values()
        for it in risks
    )
    return Governance(
        fqn=asset.fqn,
        description=asset.description,
        owners=tuple(owner.name or owner.id for owner in asset.owners if not owner.deleted),
        domains=tuple(domain.fully_qualified_name or domain.id for domain in asset.domains),
        tier=next((tag for tag in asset.tag_names if tag.startswith("Tier.")), None),
        tags=frozenset(asset.tag_names),
        properties=asset.custom_properties,
        columns={
            names.dotted(path): ColumnGovernance(
                description=column.description, tags=frozenset(column.tag_names), properties=column.extension or {}
            )
            for path, column in asset.columns_by_path().items()
        },
        risks=tuple(dict.fromkeys(risks)),
    )
