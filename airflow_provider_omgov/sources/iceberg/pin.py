"""What an engine must be told to read the same rows as we would."""

from pyiceberg.typedef import Identifier

from airflow_provider_omgov.sources.iceberg.definition import TableSchema, schemas_in
from airflow_provider_omgov.sources.iceberg.describe import describe_column
from airflow_provider_omgov.sources.iceberg.metadata import IcebergTable
from airflow_provider_omgov.sources.tables import Pin


def pin_of(identifier: Identifier, table: IcebergTable) -> Pin | None:
    """None if nothing was ever committed."""
    if not (snapshot := table.metadata.current_snapshot()):
        return None
    schemas = {it.get("schema-id", 0): it for it in schemas_in(table.document)}
    schema = TableSchema.model_validate(schemas.get(snapshot.schema_id) or schemas[table.metadata.current_schema_id])
    summary = snapshot.summary.additional_properties if snapshot.summary else {}
    rows = summary.get("total-records", "") if summary.get("total-delete-files") == "0" else ""
    return Pin(
        identifier=identifier,
        snapshot_id=snapshot.snapshot_id,
        columns={it.id: describe_column(it) for it in schema.fields},
        defaults=frozenset(table.defaults),
        rows=int(rows) if rows.isdecimal() else None,
    )
