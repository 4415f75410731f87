"""A DAG that knows nothing of OpenMetadata, but for its callback."""

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

from airflow_provider_omgov.callbacks import report_run

with DAG("stock_sql", is_paused_upon_creation=False, on_success_callback=report_run, on_failure_callback=report_run):
    load = SQLExecuteQueryOperator(
        task_id="load",
        conn_id="postgres",
        sql="INSERT INTO totals (buyer, total) SELECT buyer, amount + tax AS total FROM orders",
    )
    load >> SQLExecuteQueryOperator(
        task_id="uncatalogued", conn_id="postgres", sql="CREATE TABLE copy AS SELECT * FROM totals"
    )
