"""Two checks by Soda Core. Prints each one's outcome and rows. Usage: soda_checks.py file | table catalog-properties"""

import json
import sys
from pathlib import Path

import duckdb
from soda_core.contracts import verify_contract_locally
from soda_duckdb import DuckDBDataSource

CONTRACT = """
dataset: lake/main/trips
columns:
  - name: code
    checks: [duplicate: {}]
  - name: riders
    checks: [invalid: {valid_min: 0}]
"""

Path("contract.yml").write_text(CONTRACT)
if len(sys.argv) == 2:
    Path("source.yml").write_text(
        json.dumps({"type": "duckdb", "name": "lake", "connection": {"database": sys.argv[1]}})
    )
    source = {"data_source_file_path": "source.yml"}
else:
    from pyiceberg.catalog.rest import RestCatalog

    table = RestCatalog("lake", **json.loads(sys.argv[2])).load_table(sys.argv[1])
    database = duckdb.connect()
    database.register("trips", table.scan(selected_fields=("code", "riders")).to_arrow())
    source = {"data_sources": [DuckDBDataSource.from_existing_cursor(database, "lake")]}

(result,) = verify_contract_locally(contract_file_path="contract.yml", **source).contract_verification_results
checks = result.check_results
print(json.dumps([[it.outcome.name, it.diagnostic_metric_values["dataset_rows_tested"]] for it in checks]))
