"""Check the installation before you trust it: OpenMetadata, tokens, connections, CA files, restrictions and pods.

The task's log has a table, with a fix for each failure. Nothing is written. In a pod, the Kubernetes checks need
docker/preflight-rbac.yaml.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.operators import PreflightOperator


def lines(title, description, default=None):
    return Param(default, type=["array", "null"], title=title, description=description)


def optional(title, description):
    return Param(None, type=["string", "null"], title=title, description=description)


PARAMS = {
    "openmetadata_conn_id": Param("openmetadata_default", type="string", title="OpenMetadata connection"),
    "connections": lines("Other connections", "One id a line.", ["lakekeeper", "minio"]),
    "restricted_services": lines("Services that must be restricted", "One a line: lake, or lake=DataAccess.Lake"),
    "ca_files": lines("CA files", "One path a line. Those that the connections name are checked anyway."),
    "generated_configs": optional("Folder of OpenMetadata's generated configs", "Empty goes by Airflow's settings."),
    "min_token_days": Param(14, type="integer", minimum=0, title="Days that a token must have left"),
    "stock_workflows": Param(False, type="boolean", title="The SDK must match the server, for stock workflows"),
    "namespace": optional("Kubernetes namespace", "Empty means the pod's own."),
    "kubeconfig": optional("Path of a kubeconfig", "Empty means the pod's service account."),
    "pod_selector": optional("Label selector for pods", "Such as tier=airflow. Empty means every pod."),
    "secrets": lines("Secrets that workers must have", "One name a line."),
    "hours": Param(24, type="integer", minimum=1, title="Hours in which OOM kills and restarts count"),
    "only": lines("Only", "One check a line, such as openmetadata.token or kubernetes"),
    "skip": lines("Skip", "One check or row a line, such as kubernetes.db_driver"),
}

with DAG(
    "preflight",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    tags=["omgov"],
    params=PARAMS,
    default_args={"retries": 0},
) as dag:
    PreflightOperator(
        task_id="preflight",
        executor_config=worker_pod(cpu=1, memory="1Gi"),
        **{name: f"{{{{ params.{name} }}}}" for name in PARAMS},
    )
