"""Write rows to an Iceberg branch, test the branch, and publish the very snapshot that passed."""

from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, Param, task

from airflow_provider_omgov import IcebergSource, QualityTest, worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import QualityTestsOperator

TABLE, COLUMN = "{{ params.table }}", "{{ params.column }}"
KEEP_FAILED_BRANCHES = timedelta(days=7)


def load_table(params: dict) -> Any:
    from pyiceberg.catalog import load_catalog

    from airflow_provider_omgov.hooks import IcebergCatalogHook

    properties = IcebergCatalogHook(params["conn_id"]).properties()
    return load_catalog(properties.pop("name", "default"), **properties).load_table(params["table"])


with DAG(
    "write_audit_publish",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Write no branch, and so test none."),
        "service": Param("lake", type="string", title="Service in OpenMetadata"),
        "database": Param("default", type="string", title="Database in OpenMetadata"),
        "conn_id": Param("lakekeeper", type="string", title="Iceberg connection, which may write"),
        "table": Param("transit.trips", type="string", title="Table", description="It must have been ingested."),
        "column": Param("riders", type="string", title="Column that must not be empty or negative"),
        "rows": Param(None, type=["array", "null"], items={"type": "object"}, title="Rows to add, as JSON objects"),
        **safety_params("allow_empty"),
    },
    default_args={"retries": 2, "allow_empty": "{{ params.allow_empty }}", "dry_run": "{{ params.dry_run }}"},
) as dag:

    @task.short_circuit
    def write(params: dict, run_id: str) -> dict[str, str] | None:
        """Put your own job here. It writes to a new branch, and says which, and from which snapshot that starts."""
        import pyarrow as pa

        if params["dry_run"] or not params["rows"]:
            return None
        table, branch = load_table(params), f"audit_{run_id}"
        if not (start := table.current_snapshot()):
            raise ValueError(f"{params['table']} has no snapshot to branch from; append to it once, even no rows")
        # This resets the branch of an earlier try, so a retry does not add the rows twice.
        age = KEEP_FAILED_BRANCHES // timedelta(milliseconds=1)
        table.manage_snapshots().create_branch(start.snapshot_id, branch, max_ref_age_ms=age).commit()
        table.append(pa.Table.from_pylist(params["rows"]).cast(table.schema().as_arrow()), branch=branch)
        return {"branch": branch, "start": str(start.snapshot_id)}

    audit = QualityTestsOperator(
        task_id="audit",
        executor_config=worker_pod(cpu=1, memory="2Gi"),
        source=IcebergSource(
            service="{{ params.service }}", database="{{ params.database }}", conn_id="{{ params.conn_id }}"
        ),
        only=TABLE,
        ref="{{ ti.xcom_pull(task_ids='write')['branch'] }}",
        tests=[  # "true" is all rows: the table's partition setting could leave out some that were just written
            QualityTest(TABLE, "columnValuesToBeNotNull", COLUMN, where="true"),
            QualityTest(TABLE, "columnValuesToBeBetween", COLUMN, {"minValue": 0}, where="true"),
        ],
    )

    @task
    def publish(audited: dict[str, str], written: dict[str, str], params: dict) -> None:
        """Go by the snapshot's id and not by the branch, to which someone may have written since the audit."""
        from pyiceberg.table.snapshots import ancestors_of

        [snapshot_id], table = map(int, audited.values()), load_table(params)
        current = table.metadata.current_snapshot_id

        def history(last: int) -> set[int]:
            return {it.snapshot_id for it in ancestors_of(table.snapshot_by_id(last), table.metadata)}

        if snapshot_id not in history(current):  # an earlier try may have got this far
            if current != int(written["start"]) or current not in history(snapshot_id):
                raise ValueError(f"{params['table']} has changed since the branch was made; clear write and audit")
            # The catalog refuses this if the table has changed since it was loaded.
            table.manage_snapshots().set_current_snapshot(snapshot_id).commit()
        if written["branch"] in table.refs():
            table.manage_snapshots().remove_branch(written["branch"]).commit()

    written = write()
    written >> audit
    publish(audit.output["audited"], written)
