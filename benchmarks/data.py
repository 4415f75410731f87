"""Fills the test lakehouse. What an earlier run made is kept."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pyarrow as pa
from pyiceberg.schema import Schema
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.types import NestedField

from tests.support.lake import stack_catalog

BUCKET = "bench"
TABLES_PER_NAMESPACE = 100
TABLE_ROWS = 100
_TYPES = ("long", "string", "double", "timestamp", "decimal(12, 2)", "boolean", "date", "string", "int", "string")
_COLUMNS = Schema(
    *(
        NestedField(number, f"column_{number}", kind, doc=f"What column {number} holds" if number % 4 == 0 else None)
        for number, kind in zip(range(1, 21), cycle(_TYPES))
    )
)


def iceberg_tables(count):
    """Namespaces that hold this many tables of 20 columns. They share one data file, to be quick to make."""
    catalog = stack_catalog()
    namespaces = [f"bench_n{number:03}" for number in range(count // TABLES_PER_NAMESPACE)]
    missing = []
    for namespace in namespaces:
        catalog.create_namespace_if_not_exists(namespace)
        wanted = {(namespace, f"table_{number:03}") for number in range(TABLES_PER_NAMESPACE)}
        missing += sorted(wanted - set(catalog.list_tables(namespace)))
    snapshot = _shared_snapshot(catalog)

    def create(name):
        with catalog.create_table_transaction(name, _COLUMNS, properties={"comment": "Trips"}) as table:
            main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=snapshot.snapshot_id)
            table._apply((AddSnapshotUpdate(snapshot=snapshot.model_copy(update=_now())), main))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, missing))
    return namespaces


def _now():
    return {"timestamp_ms": time.time_ns() // 10**6}


def _shared_snapshot(catalog):
    catalog.create_namespace_if_not_exists("bench_rows")
    table = catalog.create_table_if_not_exists("bench_rows.rows", _COLUMNS)
    if not table.current_snapshot():
        numbers, schema = pa.array(range(TABLE_ROWS), pa.int32()), table.schema().as_arrow()
        source = {pa.timestamp("us"): numbers.cast("int64")}
        table.append(pa.table([source.get(kind, numbers).cast(kind) for kind in schema.types], schema=schema))
    return table.current_snapshot()
