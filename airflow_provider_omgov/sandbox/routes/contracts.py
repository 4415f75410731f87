"""Data contracts and their results. The server's own validation, which starts a pipeline, is not served."""

from airflow_provider_omgov.sandbox import lifecycle, releases
from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, NotFound
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.routes.entities import save, written
from airflow_provider_omgov.sandbox.routing import Call, Reply, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord

_KIND = KINDS["dataContract"]


def _contract_of(call: Call, entity_id: str | None) -> EntityRecord | None:
    contracts = call.store.listing(_KIND.name)
    return next((it for it in contracts if it.doc["entity"]["id"] == entity_id and not it.deleted), None)


@route("PUT POST", _KIND.path)
def write_contract(call: Call) -> Reply:
    request = call.body(_KIND.request)
    entity = call.store.get(request["entity"]["type"], request["entity"]["id"])
    drafted = lifecycle.draft(call.store, _KIND, request)
    drafted.doc["fullyQualifiedName"] = f"{entity.fqn}.dataContract_{request['name']}"
    if (other := _contract_of(call, entity.id)) and other.fqn != drafted.fqn:
        raise BadRequest(f"A data contract already exists for entity '{entity.kind.name}' with ID {entity.id}")
    return save(call, drafted)


@route("GET", f"{_KIND.path}/entity")
def contract_of_entity(call: Call) -> Json:
    """Show the contract in effect, which draws on the approved contract of the entity's only data product."""
    entity = call.store.get(call.query.get("entityType", ""), call.query.get("entityId", ""))
    own, products = _contract_of(call, entity.id), entity.doc.get("dataProducts", [])
    shared = _contract_of(call, products[0]) if len(products) == 1 else None
    if shared and shared.doc["entityStatus"] != "Approved":
        shared = None
    if not (own or shared) and entity.kind.name == "table" and releases.SCHEMA_CONTRACTS.applies():
        own = _contract_of(call, next(entity.ancestors()).id)
    if not (contract := own or shared):
        raise NotFound(f"Data contract for entity {entity.id} is not found")
    view = written(call, call.permitted("ViewBasic", contract)) | {"entity": call.store.reference(entity)}
    if not own:
        view |= {"entityStatus": "Draft", "inherited": True}
    if shared and "sla" in shared.doc and not (own and "sla" in own.doc):
        view["sla"] = shared.doc["sla"] | {"inherited": True}
    return view


@route("PUT", f"{_KIND.path}/{{id:dataContract}}/results", needs="EditAll")
def put_result(call: Call, contract: EntityRecord) -> Reply:
    result = call.body("entity.datacontract.dataContractResult.DataContractResult")
    if "id" not in result:  # optional in the schema, but the server looks the result up by it
        raise ApiError('Cannot invoke "java.util.UUID.toString()" because the id is null')
    contract.attached.setdefault("results", {})[result["id"]] = result
    last = contract.doc.get("latestResult")
    if last and last["timestamp"] >= result["timestamp"] and last["resultId"] != result["id"]:
        return Reply(201, result)
    latest = {"timestamp": result["timestamp"], "status": result["contractExecutionStatus"], "resultId": result["id"]}
    contract.doc = contract.doc | {"latestResult": latest, "updatedAt": contract.tick()}
    if releases.RESULT_ERASES_CONTRACT_OWNERS.applies():
        kept = {name: value for name, value in contract.doc.items() if name != "extension"}
        contract.doc = kept | {"owners": [], "reviewers": []}
    return Reply(200, result)


@route("GET", f"{_KIND.path}/{{id:dataContract}}/results", needs="ViewBasic")
def list_results(call: Call, contract: EntityRecord) -> Json:
    return call.between(list(contract.attached.get("results", {}).values()))


@route("GET", f"{_KIND.path}/{{id:dataContract}}/results/latest", needs="ViewBasic")
def latest_result(call: Call, contract: EntityRecord) -> Json | None:
    if "latestResult" not in contract.doc:
        raise BadRequest(f"Data contract {contract.fqn} does not have a latest result defined")
    return contract.attached.get("results", {}).get(contract.doc["latestResult"]["resultId"])
