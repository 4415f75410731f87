"""Makes one contract of each object in a file's `schema`."""

import re
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart, parse
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import ContractDraft
from airflow_provider_omgov.jobs.rows.quality.odcs.schema import SchemaReader
from airflow_provider_omgov.jobs.rows.quality.odcs.service_levels import add_service_levels
from airflow_provider_omgov.jobs.rows.quality.promises import Contract
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.yaml_nodes import YamlNode

_READ = (
    *("apiVersion", "kind", "id", "version", "name", "status", "description", "servers"),
    *("schema", "slaProperties", "slaDefaultElement"),
)
_STATUSES = {"active": "Approved", "proposed": "Draft", "draft": "Draft"}
_STATUSES |= {"deprecated": "Deprecated", "retired": "Deprecated"}


def read_odcs(root: YamlNode, file: str) -> list[Contract]:
    document = parse(root, file)
    is_of_3_0 = bool(re.match(r"v?3\.0\b", document["apiVersion"].word))
    drafts: dict[str, ContractDraft] = {}
    for draft in map(ContractDraft, document["schema"]):
        if drafts.setdefault(draft.table, draft) is not draft:
            raise draft.part.refusal(f'the object "{draft.table}" is given twice; join the two')
        SchemaReader(draft, is_of_3_0).read()
    if not drafts:
        raise ConfigurationError(f"{file} names no table; list an object under schema.")
    add_service_levels(document, list(drafts.values()))
    contracts = [_contract(document, draft) for draft in drafts.values()]
    if all(it.is_empty for it in contracts):
        raise ConfigurationError(f"{file} promises nothing; give its objects properties, quality rules or a latency.")
    return contracts


def _contract(document: FilePart[Any], draft: ContractDraft) -> Contract:
    return Contract(
        table=draft.table,
        schemas=_schemas(document),
        name=names.entity_name(document["name"].text.strip() or Contract.name),
        description=_description(document["description"]) or draft.part["description"].text or None,
        status=_STATUSES.get(document["status"].word, "Draft") if document["status"] else None,
        columns=tuple(draft.columns),
        tests=tuple(draft.tests.values()),
        freshness=tuple(draft.freshness),
        classified=tuple(draft.classified),
        unchecked=tuple(draft.unchecked.values()),
        documentation=tuple(sorted(draft.documentation.union(document.keys).difference(_READ))),
    )


def _schemas(document: FilePart[Any]) -> tuple[str, ...]:
    """Those in which its servers have the tables. If one of them names none, that may be any."""
    named = [(it["namespace"] or it["schema"] or it["dataset"]).text.strip() for it in document["servers"]]
    return tuple(sorted(set(named))) if all(named) else ()


def _description(part: FilePart[Any]) -> str:
    more = (f"**{key.title()}:**\n{part[key].text}" for key in ("limitations", "usage") if part[key])
    return "\n\n".join(filter(None, (part["purpose"].text, *more)))
