"""Writes three small Iceberg tables of invented rows, for docs/tutorial.md, through the connection `lakekeeper`."""

import pyarrow as pa
from pyiceberg.catalog import load_catalog

from airflow_provider_omgov.hooks import IcebergCatalogHook

TABLES = {
    "tutorial_hr.salaries": {"employee_id": [1, 2, 3], "amount": [4200, 3900, 5100]},
    "tutorial_sales.customers": {"id": [1, 2], "email": ["one@example.org", "two@example.org"]},
    "tutorial_sales.orders": {"id": [10, 11, 12], "customer_id": [1, 1, 2], "total": [25.0, 12.5, 80.0]},
}

catalog = load_catalog("default", **IcebergCatalogHook("lakekeeper").properties())
for name, columns in TABLES.items():
    rows = pa.table(columns)
    catalog.create_namespace_if_not_exists(name.partition(".")[0])
    if not catalog.table_exists(name):
        catalog.create_table(name, rows.schema).append(rows)
    print(name)
