"""Where the schemas of the release that the sandbox poses as differ from those of the installed SDK."""

from typing import Any

from airflow_provider_omgov.sandbox import releases
from airflow_provider_omgov.sandbox.errors import Unreadable

SPARQL = "ExecuteSparqlQuery"
_SERVICE_TYPES = {"Iceberg": releases.ICEBERG_SERVICES, "DeltaLake": releases.DELTA_LAKE_SERVICES}
_MEMBERS = {
    **{model: {"topDimensions": releases.TOP_DIMENSIONS} for model in ("CreateTestCaseRequest", "TestCase")},
    "TableProfilerConfig": {
        "profileSampleConfig": releases.NESTED_SAMPLE_SETTINGS,
        **dict.fromkeys(("profileSample", "profileSampleType", "samplingMethodType"), releases.FLAT_SAMPLE_SETTINGS),
    },
}


def for_installed_sdk(model: str, body: Any) -> Any:
    """Refuse what the posed release lacks, and return the body in a form that the SDK's model can check."""
    if not isinstance(body, dict):
        return body
    model, body = model.rpartition(".")[2], dict(body)
    for name, behaviour in _MEMBERS.get(model, {}).items():
        if name in body and _is_beyond_sdk(behaviour, name):
            del body[name]
    if model in ("CreateDatabaseServiceRequest", "DatabaseService"):
        kind = str(body.get("serviceType"))
        if kind in _SERVICE_TYPES and _is_beyond_sdk(_SERVICE_TYPES[kind], f"serviceType {kind}"):
            body |= {"serviceType": "CustomDatabase", "connection": {}}
    if model == "GlossaryTerm" and isinstance(body.get("relatedTerms"), list):
        body["relatedTerms"] = [_related_term(it) for it in body["relatedTerms"]]
    if model in ("CreatePolicyRequest", "Policy") and isinstance(body.get("rules"), list):
        body["rules"] = [_rule(it) for it in body["rules"]]
    return body


def members(model: str) -> dict[str, bool]:
    """Return the model's members that only some releases have, and whether the posed one does."""
    return {name: it.applies() for name, it in _MEMBERS.get(model.rpartition(".")[2], {}).items()}


def _rule(sent: Any) -> Any:
    operations = sent.get("operations") if isinstance(sent, dict) else None
    if isinstance(operations, list) and SPARQL in operations and _is_beyond_sdk(releases.SPARQL_PERMISSION, SPARQL):
        return sent | {"operations": [it for it in operations if it != SPARQL]}
    return sent


def _is_beyond_sdk(behaviour: releases.Behaviour, what: str) -> bool:
    if not behaviour.applies():
        raise Unreadable(f"[{what} is not recognized]")
    return not behaviour.applies(releases.INSTALLED)


def _related_term(sent: Any) -> Any:
    is_typed = isinstance(sent, dict) and "term" in sent
    if is_typed != releases.TYPED_RELATED_TERMS.applies():
        raise Unreadable(f"[relatedTerms: expected {'a reference' if is_typed else 'relationType and term'}]")
    if is_typed == releases.TYPED_RELATED_TERMS.applies(releases.INSTALLED):
        return sent
    return sent["term"] if is_typed else {"term": sent}
