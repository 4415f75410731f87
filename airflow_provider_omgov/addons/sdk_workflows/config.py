"""An SDK workflow's config: read, checked for what the SDK would not notice, and completed with safe defaults."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.agents import FILTERS, no_deletions
from airflow_provider_omgov.sources.documents import read_yaml
from airflow_provider_omgov.spec.sdk_secrets import REFERENCE, is_secret_key, leaves, rewritten, secrets_in

Config = dict[str, Any]

_DEFAULTS = {
    "DatabaseLineage": {"incrementalLineageProcessing": False},  # or a second run would find no view to process
    "SearchMetadata": {"includeSampleData": False},  # it is not masked
}
_PROCESSORS = {
    "DatabaseUsage": "query-parser",
    "Profiler": "orm-profiler",
    "AutoClassification": "orm-profiler",
    "TestSuite": "orm-test-runner",
}
_SUFFIXES = {"DatabaseUsage": "-usage", "DatabaseLineage": "-lineage"}
_SERVER_TOKEN = ("workflowConfig", "openMetadataServerConfig", "securityConfig")
_SECTIONS = (
    "source.sourceConfig.config",
    "source.serviceConnection.config",
    "processor.config",
    "sink.config",
    "workflowConfig.openMetadataServerConfig",
)
_FORMS = "${conn.ID.password}, with host, port, login, password, schema or extra.NAME as the field"


def read(given: Any, read_file: Callable[[str], bytes]) -> Config:
    """Read and check a config that is given as a dict, as YAML text, or by the path or URI of a file."""
    if isinstance(given, str | Path) and (text := str(given)).strip():
        is_text = re.search(r"\n|: |^\s*\{", text.strip())
        given = read_yaml(text.encode(), "config") if is_text else read_yaml(read_file(text.strip()), text.strip())
        given = rewritten(given, _typed_argument)
    if not isinstance(given, Mapping):
        raise ConfigurationError("config must be a dict, YAML text or a file's path, with a `source` section in it.")
    config = _without_blanks(given)
    _check_shape(config)
    _refuse_credentials(config)
    return config


def resolve(config: Config) -> tuple[Config, set[str]]:
    """Fill in the `${conn.ID.FIELD}` references. Returns the new config, and the secrets that it holds."""
    connection = cache(read_connection)
    secrets: set[str] = set()

    def look_up(path: tuple[str, ...], conn_id: str, field: str) -> str:
        name = field.removeprefix("extra.")
        value = getattr(connection(conn_id), field) if name == field else connection(conn_id).extra_dejson.get(name)
        if value in (None, ""):
            raise ConfigurationError(
                f'Connection "{conn_id}" has no {field}, which {".".join(path)} refers to; fill it in.'
            )
        if is_secret_key(name) or (is_secret_key(path[-1]) and name != "login"):
            secrets.add(str(value))
        return str(value)

    def fill(path: tuple[str, ...], value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if "${conn" in REFERENCE.sub("", value) or re.fullmatch(r"\$\{\w+\}", value):
            raise ConfigurationError(f"{'.'.join(path)} must refer to an Airflow connection like {_FORMS}.")
        return REFERENCE.sub(lambda it: look_up(path, it[1], it[2]), value)

    resolved = rewritten(config, fill)
    return resolved, secrets | {secret for _, secret in secrets_in(resolved)}


def settings_of(config: Config) -> Config:
    return config["source"]["sourceConfig"]["config"]


def complete(config: Config, only: Sequence[str], folder: Path, sdk_version: str) -> None:
    source, settings = config["source"], settings_of(config)
    kind = settings["type"]
    source["serviceName"] = source["serviceName"].strip()  # a pasted space would make a second service
    for name, value in (no_deletions(kind, sdk_version) | _DEFAULTS.get(kind, {})).items():
        settings.setdefault(name, value)
    if only:
        _narrow(settings, only)
    source["type"] = source["type"].lower().removesuffix(_SUFFIXES.get(kind, "")) + _SUFFIXES.get(kind, "")
    if kind in _PROCESSORS:
        config["processor"] = {"type": _PROCESSORS[kind], "config": {}} | config.get("processor", {})
    if kind == "DatabaseUsage":  # the SDK empties this folder before and after, so it is never the user's
        staging = {"filename": str(folder / "usage")}
        config["stage"] = {"type": "table-usage", "config": staging}
        config["bulkSink"] = {"type": "metadata-usage", "config": staging}
    else:
        config["sink"] = {"type": "metadata-rest", "config": {}} | config.get("sink", {})
    if kind == "TestSuite" and "serviceConnection" in source:  # the SDK ignores it there
        own = {"serviceName": service_of(config), "serviceConnection": source["serviceConnection"]}
        settings.setdefault("serviceConnections", [own])
    config.pop("ingestionPipelineFQN", None)  # the SDK's own record would store sourceConfig, with its secrets
    options = config.setdefault("workflowConfig", {})
    if options.get("loggerLevel") == "ERROR":  # some failures are only logged, as warnings
        options["loggerLevel"] = "WARN"
    server = options.setdefault("openMetadataServerConfig", {})
    server.setdefault("storeServiceConnection", False)  # every bot can read a stored password


def service_of(config: Config) -> str:
    table = settings_of(config).get("entityFullyQualifiedName")
    return names.split(str(table))[0] if table else config["source"]["serviceName"]


def _typed_argument(path: tuple[str, ...], value: Any) -> Any:
    """Turn a driver's argument into a number or a boolean. YAML is read as text, and these have no SDK model."""
    is_typed = "connectionArguments" in path and re.fullmatch(r"(?i)true|false|0|[1-9]\d*", str(value))
    return json.loads(value.lower()) if is_typed else value


def _without_blanks(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_blanks(item) for key, item in value.items() if item is not None and item != ""}
    return [_without_blanks(item) for item in value] if isinstance(value, list | tuple) else value


def _at(config: Config, place: str) -> Any:
    found: Any = config
    for depth, step in enumerate(steps := place.split(".")):
        if not isinstance(found, dict):
            raise ConfigurationError(f"{'.'.join(steps[:depth])} in the config must be made of `key: value` lines.")
        found = found.get(step, {})
    return found


def _check_shape(config: Config) -> None:
    for section in _SECTIONS:
        _at(config, f"{section}.type")
    for place in ("source.type", "source.serviceName", "source.sourceConfig.config.type"):
        if not isinstance(_at(config, place), str):
            raise ConfigurationError(f"The config needs {place}, as text.")
    for path, value in leaves(config):
        if not isinstance(value, str | int | float | None):
            raise ConfigurationError(f"{'.'.join(path)} in the config is a {type(value).__name__}; give it as text.")
    if _at(config, "sink.type") not in ({}, "metadata-rest"):
        raise ConfigurationError("sink.type must be metadata-rest, or left out: this task writes to OpenMetadata.")


def _refuse_credentials(config: Config) -> None:
    """Refuse a server address, a token or a written secret, in one message: OpenMetadata's examples have all."""
    faults = []
    if given := sorted({"hostPort", "securityConfig"} & _at(config, "workflowConfig.openMetadataServerConfig").keys()):
        faults.append(
            "The server and its token come from the task's openmetadata_conn_id. "
            f"Remove {' and '.join(given)} from workflowConfig.openMetadataServerConfig."
        )
    if places := [".".join(path) for path, _ in secrets_in(config) if path[:3] != _SERVER_TOKEN]:
        faults.append(
            f"The config has a secret written out at {', '.join(places)}. Keep it in an Airflow connection, and write "
            "${conn.ID.password} or ${conn.ID.extra.NAME} there; Jinja's {{ conn }} would put it in a rendered field."
        )
    if faults:
        raise ConfigurationError(" ".join(faults))


def _narrow(settings: Config, only: Sequence[str]) -> None:
    """Fold `only` and the filter into one pattern: the SDK's `includes` are alternatives, and disable `excludes`."""
    if not (name := FILTERS.get(settings["type"])):
        raise ConfigurationError(f"A {settings['type']} workflow cannot be narrowed with `only`; leave that empty.")
    own = settings.get(name, {})
    if not isinstance(own, dict) or not all(isinstance(patterns, list) for patterns in own.values()):
        raise ConfigurationError(f"{name} in the config must hold lists, under includes and excludes.")
    pattern = rf"^(?=(?:.*\.)?(?:{'|'.join(map(_regex_of, only))})$)"
    pattern += "".join(f"(?!{excluded})" for excluded in own.get("excludes", ()))
    settings[name] = own | {"includes": [f"{pattern}(?:{included})" for included in own.get("includes") or [""]]}
    if settings["type"] == "DatabaseMetadata":
        settings["includeStoredProcedures"] = False
    settings.update({key: False for key in settings if key.startswith("markDeleted")})


def _regex_of(glob: str) -> str:
    """Translate a glob for the server's database, where the 2.0 profiler runs it and `fnmatch`'s output fails."""

    def translate(found: re.Match[str]) -> str:
        if len(part := found[0]) > 1:
            return part.replace("[!", "[^")
        return {"*": ".*", "?": "."}.get(part) or re.escape(part)

    return re.sub(r"\[!?[\w-]+\]|.", translate, glob)
