"""Fills in the `${conn.ID.FIELD}` references of an SDK workflow's config."""

import re
from functools import cache
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.hooks.base import read_connection
from airflow_provider_omgov.spec.sdk_secrets import REFERENCE, Path, is_secret_key, rewritten, secrets_in

_FORMS = "${conn.ID.password}, with host, port, login, password, schema or extra.NAME as the field"


def resolve(config: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
    """The config with its connections' values in it, and those of them that are secret."""
    connection = cache(read_connection)
    secrets: set[str] = set()

    def look_up(path: Path, conn_id: str, field: str) -> str:
        name = field.removeprefix("extra.")
        value = getattr(connection(conn_id), field) if name == field else connection(conn_id).extra_dejson.get(name)
        if value in (None, ""):
            raise ConfigurationError(f'Connection "{conn_id}" has no {field}, which {".".join(path)} refers to.')
        if is_secret_key(name) or (is_secret_key(path[-1]) and name != "login"):
            secrets.add(str(value))
        return str(value)

    def fill(path: Path, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if "${conn" in REFERENCE.sub("", value) or re.fullmatch(r"\$\{\w+\}", value):
            raise ConfigurationError(f"{'.'.join(path)} must refer to an Airflow connection like {_FORMS}.")
        return REFERENCE.sub(lambda it: look_up(path, it[1], it[2]), value)

    resolved = rewritten(config, fill)
    return resolved, secrets | {secret for _, secret in secrets_in(resolved)}
