"""The runs of pipelines and of ingestion pipelines."""

from airflow_provider_omgov.sandbox import lifecycle, views
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.routes.entities import get, save
from airflow_provider_omgov.sandbox.routing import Call, Reply, route
from airflow_provider_omgov.sandbox.sdk import Json, check_storable
from airflow_provider_omgov.sandbox.store import EntityRecord

_INGESTION = KINDS["ingestionPipeline"]


def _record(pipeline: EntityRecord, run: Json, key: str) -> None:
    others = [other for other in pipeline.attached.get("runs", []) if other.get(key) != run.get(key)]
    pipeline.attached["runs"] = [*others, run]


def _in_full(call: Call, pipeline: Json) -> Json:
    """Add the bot's token, and the service, which for tests is a test suite."""
    token = call.store.get_by_name("user", "ingestion-bot").attached["token"] if call.subject.is_bot else "*********"
    server = {
        "hostPort": f"{call.store.url}/api",
        "authProvider": "openmetadata",
        "securityConfig": {"jwtToken": token},
    }
    holder = call.store.get(_INGESTION.name, pipeline["id"], "all").parent
    service = holder and call.store.reference(holder)
    return pipeline | {"openMetadataServerConnection": server, "service": service}


@route("PUT POST", _INGESTION.path)
def write_ingestion_pipeline(call: Call) -> Reply:
    drafted = lifecycle.draft(call.store, _INGESTION, call.body(_INGESTION.request))
    status, pipeline = save(call, drafted)
    return Reply(status, _in_full(call, pipeline))


@route("GET", "services/ingestionPipelines/name/{fqn}")
def get_ingestion_pipeline(call: Call, fqn: str) -> Json:
    return _in_full(call, get(_INGESTION, call, fqn))


@route("PUT", "services/ingestionPipelines/{fqn:ingestionPipeline}/pipelineStatus", needs="EditIngestionPipelineStatus")
def put_ingestion_run(call: Call, pipeline: EntityRecord) -> Reply:
    run = call.body("entity.services.ingestionPipelines.ingestionPipeline.PipelineStatus")
    check_storable(run)
    _record(pipeline, run, "runId")
    return Reply(201, views.render(call.store, pipeline, {"pipelineStatuses"}))


@route("GET", "services/ingestionPipelines/{fqn:ingestionPipeline}/pipelineStatus/{run_id}", needs="ViewBasic")
def get_ingestion_run(call: Call, pipeline: EntityRecord, run_id: str) -> Reply:
    run = next((it for it in pipeline.attached.get("runs", []) if it.get("runId") == run_id), None)
    return Reply(200 if run else 204, run)


@route("PUT", "pipelines/{fqn:pipeline}/status", needs="EditStatus")
def put_pipeline_run(call: Call, pipeline: EntityRecord) -> Json:
    run = call.body("entity.data.pipeline.PipelineStatus")
    declared = {task["name"] for task in pipeline.doc.get("tasks", [])}
    for task in run.get("taskStatus", []):
        if task["name"] not in declared:
            raise BadRequest(f"Invalid task name {task['name']}")
    _record(pipeline, run, "timestamp")
    return views.render(call.store, pipeline, {"tasks", "pipelineStatus"})


@route("GET", "pipelines/{fqn:pipeline}/status", needs="ViewBasic")
@route("GET", "services/ingestionPipelines/{fqn:ingestionPipeline}/pipelineStatus", needs="ViewBasic")
def list_runs(call: Call, pipeline: EntityRecord) -> Json:
    return call.between(pipeline.attached.get("runs", []))
