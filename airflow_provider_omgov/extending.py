"""The types from which your own source or operator is built. Importing them loads neither Airflow nor Arrow."""

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, OmgovError, SourceError
from airflow_provider_omgov.sources.custom.reader import SourceReader, columns_of, snapshot_of
from airflow_provider_omgov.sources.tables import (
    ColumnFacts,
    ColumnSpec,
    Commit,
    Facts,
    Listing,
    PartitionSpec,
    SchemaSpec,
    Snapshot,
    TableRef,
    TableSpec,
)
from airflow_provider_omgov.spec.arguments import Arguments, Flag, Text, Texts, WholeNumber
from airflow_provider_omgov.spec.source import Source

__all__ = [
    "Arguments",
    "Change",
    "ColumnFacts",
    "ColumnSpec",
    "Commit",
    "ConfigurationError",
    "ContentError",
    "Facts",
    "Flag",
    "Listing",
    "OmgovError",
    "PartitionSpec",
    "SchemaSpec",
    "Snapshot",
    "Source",
    "SourceError",
    "SourceReader",
    "TableRef",
    "TableSpec",
    "Text",
    "Texts",
    "WholeNumber",
    "columns_of",
    "snapshot_of",
]
