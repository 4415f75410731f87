"""One producer of asset events, and a consumer for each way to listen."""

import os

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.operators import CHANGED_TABLES, IngestTablesOperator, many_tables_asset, table_asset

SERVICE = os.environ["OMGOV_TEST_SERVICE"]

with DAG("produce", is_paused_upon_creation=False):
    IngestTablesOperator(task_id="ingest", source=IcebergSource(service=SERVICE, conn_id="lakekeeper"))

for dag_id, asset in {
    "on_any": CHANGED_TABLES,
    "on_korean": table_asset(f"{SERVICE}.default.교통.승하차"),
    "on_many": many_tables_asset(),
}.items():
    with DAG(dag_id, schedule=[asset], is_paused_upon_creation=False):
        EmptyOperator(task_id="consume")
