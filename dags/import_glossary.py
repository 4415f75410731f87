"""Load a glossary's terms from a CSV file, in OpenMetadata's export layout or with a few of its columns."""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import ImportGlossaryOperator

with DAG(
    "import_glossary",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Log the plan and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, such as Sales.*"),
        "glossary": Param("Business", type="string", title="Glossary"),
        "file": Param(
            "s3://open-data/glossary.csv", type="string", title="File", description="A path or a URI in a bucket."
        ),
        "conn_id": Param("minio", type="string", title="AWS connection"),
        "force": Param(False, type="boolean", title="Overwrite edits made since the last import", description="force"),
        "former_name": Param(
            None, type=["string", "null"], title="The glossary that it was exported from", description="former_name"
        ),
        "csv_options": Param(
            {}, type=["object", "null"], title="csv_options", description='Such as {"encoding": "cp949"}'
        ),
        **safety_params("allow_empty"),
    },
    default_args={
        "retries": 2,
        "dry_run": "{{ params.dry_run }}",
        "allow_empty": "{{ params.allow_empty }}",
        "only": "{{ params.only }}",
    },
) as dag:
    ImportGlossaryOperator(
        task_id="import",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        glossary="{{ params.glossary }}",
        file="{{ params.file }}",
        aws_conn_id="{{ params.conn_id }}",
        force="{{ params.force }}",
        former_name="{{ params.former_name }}",
        csv_options="{{ params.csv_options }}",
    )
