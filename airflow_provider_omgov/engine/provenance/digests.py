"""The digests under which claims on values are stored. They must never change."""

from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.openmetadata.entities import Label, own
from airflow_provider_omgov.openmetadata.glossaries import Reference, TermRelation
from airflow_provider_omgov.openmetadata.wire import Ref


def value_digest(value: Any) -> str:
    """A digest by which a later run knows a value again, whatever the server has added to it."""
    match value:
        case Label():
            value = value.tag
        case TermRelation():
            value = value.fqn
        case Reference():
            value = value.name, (value.endpoint or "").rstrip("/")
        case [Ref(), *_]:
            value = sorted(ref.id for ref in own(value))
        case float() if value.is_integer():
            value = int(value)
    return digest(value, length=8)
