"""The settings of the agent's own form. Each is honoured, has nothing to act on, or is refused."""

import logging
from dataclasses import replace
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connector.filters import PATTERNS
from airflow_provider_omgov.connector.options import options_of, read_options
from airflow_provider_omgov.spec.globs import trimmed
from airflow_provider_omgov.spec.rules import SourceEntry
from airflow_provider_omgov.spec.source import IcebergSource

log = logging.getLogger(__name__)

_HONOURED = {
    *PATTERNS,
    "type",
    "useFqnForFiltering",
    "includeTables",
    "includeViews",
    "includeOwners",
    "includeDDL",
    "markDeletedTables",
}
_WITHOUT_OBJECT = {  # these sources have no tags, stored procedures or query log
    "includeTags",
    "includeStoredProcedures",
    "markDeletedStoredProcedures",
    "storedProcedureFilterPattern",
    "queryLogDuration",
    "queryParsingTimeoutLimit",
}
_LEFT_BY_UPGRADE = {"catalog", "ownershipProperty"}  # of the Iceberg connector, which 1.13 removed
_REASONS = {
    "overrideMetadata": "never overwrites what people have written",
    "markDeletedSchemas": "deletes only tables",
    "markDeletedDatabases": "deletes only tables",
    "ownerConfig": "takes owners only from the source",
    "threads": "sets its threads by the pod's limits",
    "incremental": "works out by itself what has changed",
}


def read_entry(service: str, connection: Any, settings: Any) -> SourceEntry:
    """The source of a service's connection, as the agent's settings (the SDK's `sourceConfig.config`) change it."""
    entry = read_options(options := options_of(connection), service)
    _refuse_others(connection, settings)
    if not settings.markDeletedTables:
        entry = replace(entry, ingest={**entry.ingest, "only": "*"})  # a narrowed run removes nothing
    if isinstance(entry.source, IcebergSource) and not settings.includeOwners:
        if "owner_property" in map(trimmed, options):
            raise ConfigurationError(
                "connectionOptions has owner_property, but the agent's includeOwners is off; turn that on."
            )
        entry = replace(entry, source=replace(entry.source, owner_property=""))
    return entry


def _refuse_others(connection: Any, settings: Any) -> None:
    """Refuse every other setting that is not at its default, so also one that a later SDK brings."""
    if (kind := type(settings).__name__) != "DatabaseServiceMetadataPipeline":
        raise ConfigurationError(
            f"LakeSource runs only as a metadata agent, not as a {kind}; delete this agent. "
            "The options sample, profile and test turn that work on."
        )
    changed = settings.model_dump(exclude_defaults=True, exclude_none=True, exclude=_HONOURED | _WITHOUT_OBJECT)
    refusals = [
        f"The agent sets {name}, but LakeSource {_REASONS.get(name, 'does not support that')}; "
        "put that setting back to its default."
        for name, value in changed.items()
        if not isinstance(value, dict) or any(value.values())  # the form stores a group that nobody has filled in
    ]
    fields = {name for name, value in (connection.model_extra or {}).items() if value}
    for name in sorted(fields & _LEFT_BY_UPGRADE):
        log.warning("The old connector's field \"%s\" is not read; remove it from the service's connection.", name)
    refusals += (
        f'The service\'s connection has the field "{name}", which LakeSource does not read; remove it.'
        for name in sorted(fields - _LEFT_BY_UPGRADE)
    )
    if refusals:
        raise ConfigurationError("\n".join(refusals))
