"""Checks a config with the SDK's models. Their own messages list every branch of every union, and quote the input."""

from collections import defaultdict
from collections.abc import Sequence
from importlib import import_module
from typing import Any, get_args

from metadata.generated.schema.entity.services.connections.serviceConnection import ServiceConnection
from metadata.generated.schema.metadataIngestion.workflow import OpenMetadataWorkflowConfig, SourceConfig
from metadata.ingestion.api import parser
from metadata.utils.class_helper import get_service_type_from_source_type
from pydantic import BaseModel, ValidationError

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean

_MOST_FAULTS = 10
_PROCESSORS = {
    "orm-profiler": ("metadata.profiler.api.models", "ProfilerProcessorConfig"),
    "orm-test-runner": ("metadata.data_quality.api.models", "TestSuiteProcessorConfig"),
}

FieldError = tuple[tuple[Any, ...], str, str]
"""A validation error's place, type and message."""


def validate(config: dict[str, Any]) -> None:
    """Fail on an invalid config. Each part is then checked against the model of its `type`, for clearer errors."""
    source = config["source"]
    if source["type"] != "dbt" and not get_service_type_from_source_type(source["type"]):
        hint = did_you_mean(source["type"], map(str.lower, parser.SERVICE_TYPE_MAP))
        _refuse([f'source.type: this SDK has no connector "{source["type"]}"{hint}'])
    if faults := _faults(OpenMetadataWorkflowConfig, config, ""):
        settings, models = source["sourceConfig"]["config"], _config_models(SourceConfig)
        in_settings = _typed_faults(models, settings, "source.sourceConfig.config", "workflow")
        _refuse([*_connection_faults(source), *in_settings] or faults)
    if where := _PROCESSORS.get(config.get("processor", {}).get("type")):
        model = getattr(import_module(where[0]), where[1])
        _refuse(_faults(model, config["processor"].get("config", {}), "processor.config"))


def _refuse(faults: list[str]) -> None:
    if faults:
        raise ConfigurationError(f"The config is not valid: {'; '.join(faults[:_MOST_FAULTS])}. Nothing was written.")


def _connection_faults(source: dict[str, Any]) -> list[str]:
    if not (connection := source.get("serviceConnection", {}).get("config")):
        return []
    services = map(_config_models, get_args(ServiceConnection.model_fields["root"].annotation))
    models = [model for union in services for model in union]
    return _typed_faults(models, connection, "source.serviceConnection.config", "connection type")


def _config_models(holder: Any) -> Sequence[Any]:
    field = getattr(holder, "model_fields", {}).get("config")
    return get_args(field.annotation) if field else ()


def _typed_faults(models: Sequence[Any], given: dict[str, Any], where: str, noun: str) -> list[str]:
    """Return the errors against the nearest model of the given `type`. Several models may share one."""
    known = defaultdict(list)
    for model in models:
        if field := getattr(model, "model_fields", {}).get("type"):
            for enum in (field.annotation, *get_args(field.annotation)):
                for member in getattr(enum, "__members__", {}).values():
                    known[member.value].append(model)
    if "type" not in given:
        return [f"{where}.type: it is missing"]
    if (name := str(given["type"])) not in known:
        return [f'{where}.type: this SDK has no {noun} "{name}"{did_you_mean(name, known)}']
    return min((_faults(model, given, where) for model in known[name]), key=len)


def _faults(model: type[BaseModel], given: Any, where: str) -> list[str]:
    try:
        model.model_validate(given)
    except ValidationError as error:
        found = [(it["loc"], it["type"], it["msg"]) for it in error.errors(include_input=False)]
        return [
            f"{'.'.join(map(str, (where, *fault[0]))).strip('.')}: {_words(fault, model)}"
            for fault in _nearest(found, given)
        ]
    return []


def _nearest(faults: list[FieldError], given: Any) -> list[FieldError]:
    """Of each union, the faults of the branch that comes nearest, with the branch's name left out of their places."""
    found = [fault for fault in faults if not fault[0]]
    branches = []
    for step in dict.fromkeys(place[0] for place, _, _ in faults if place):
        inner = [(place[1:], kind, words) for place, kind, words in faults if place[:1] == (step,)]
        is_given = step in given if isinstance(given, dict) else isinstance(given, list) and isinstance(step, int)
        if is_given or inner[0][:2] == ((), "missing"):
            found += [((step, *it[0]), it[1], it[2]) for it in _nearest(inner, given[step] if is_given else None)]
        else:
            branches.append(_nearest(inner, given))
    return found + min(branches, key=_distance, default=[])


def _distance(faults: list[FieldError]) -> int:
    """Score how far a branch is from the input. A wrong `type`, or a wrong shape, counts tenfold."""
    return sum(10 if not place or str(place[-1]).lower().endswith("type") else 1 for place, _, _ in faults)


def _words(fault: FieldError, model: type[BaseModel]) -> str:
    place, kind, words = fault
    if kind == "extra_forbidden":
        return "no such setting" + (did_you_mean(place[0], model.model_fields) if len(place) == 1 else "")
    return "it is missing" if kind == "missing" else words
