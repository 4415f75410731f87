"""Reads a service's connection options as one source of a rules file."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.rules.entries import FileEntry
from airflow_provider_omgov.rules.files import RulesDocument
from airflow_provider_omgov.rules.problems import Problems, RulesError
from airflow_provider_omgov.rules.schema import rules_schema
from airflow_provider_omgov.rules.shapes import ShapeReader, member_schema
from airflow_provider_omgov.rules.sources import read_source
from airflow_provider_omgov.sources.yaml_nodes import YamlError, YamlNode, parse_yaml
from airflow_provider_omgov.spec.arguments import flag
from airflow_provider_omgov.spec.globs import trimmed
from airflow_provider_omgov.spec.rules import SourceEntry
from airflow_provider_omgov.spec.secret_fields import secrets_in

log = logging.getLogger(__name__)

SUBJECT = "connectionOptions"
_ENCLOSED = re.compile(r"""\[.*]|\{.*}|".*"|'.*'""", re.DOTALL)
_NAME = re.compile(r"[\w.-]*")


def options_of(connection: Any) -> dict[str, str]:
    """The options of the SDK's `CustomDatabaseConnection`."""
    return (connection.connectionOptions and connection.connectionOptions.root) or {}


def read_options(options: Mapping[str, str], service: str) -> SourceEntry:
    """The source that the options describe. The error has all that is wrong with them."""
    _refuse_secrets(options)
    problems, members = Problems(), {}
    for typed, text in options.items():
        if (key := trimmed(typed)) in members:
            problems.add(SUBJECT, None, f'{SUBJECT} has "{key}" twice; remove one')
        with problems.at(SUBJECT, None, f"{SUBJECT}.{key}"):
            members[key] = _node(text)
    force = members.pop("force", None)  # a rules file has none: there it is given to one run
    node, schema = YamlNode(members, 1), member_schema(rules_schema()["properties"]["sources"], service)
    given = None if problems else ShapeReader(SUBJECT, problems).read(node, schema, SUBJECT)
    entry = FileEntry(SUBJECT, service, RulesDocument(SUBJECT, "", node), node, given, problems)
    source = None if problems else read_source(entry)
    if source and source.source.service != service:
        entry.refuse(f'names another service than "{service}", which runs it; remove the option service')
    if source and source.shards > 1:
        entry.refuse("has shards, but an agent is one process; remove that, or use governance_tasks in a DAG")
    try:
        problems.raise_any()
    except RulesError as error:
        raise ConfigurationError("\n".join(f"{it.message}." for it in error.problems)) from None
    assert source
    if force and flag(f"{SUBJECT}.force", force.value):
        log.warning("The option force turns safeguards off; remove it after this run.")
        return replace(source, ingest={**source.ingest, "force": True})
    return source


def _node(text: str) -> YamlNode:
    """A text in brackets, braces or quotes is YAML. Any other stands for itself, as `*.csv`, `#` or a tab must."""
    if not _ENCLOSED.fullmatch(text := trimmed(text) or text):
        return YamlNode(text or None, 1, is_plain=True)
    try:
        first, *others = parse_yaml(text.encode(errors="replace"))
    except YamlError as error:
        raise ConfigurationError(error.faults[0][1]) from None
    if others:
        raise ConfigurationError("it holds several YAML documents; keep one")
    return first


def _refuse_secrets(options: Mapping[str, str]) -> None:
    """Refuse them before any other check, as that might repeat one."""
    for key, text in options.items():
        is_no_id = trimmed(key) == "conn_id" and not _NAME.fullmatch(trimmed(text).strip("\"'"))
        if is_no_id or any(secrets_in({key: text})) or any(secrets_in(key)):
            name = f"{SUBJECT}.{trimmed(key)}" if _NAME.fullmatch(trimmed(key)) else f"A key of {SUBJECT}"
            raise ConfigurationError(
                f"{name} seems to hold a secret, and OpenMetadata stores options as plain text; remove it, change "
                "that secret, and keep it in a connection whose id you give as conn_id."
            )
