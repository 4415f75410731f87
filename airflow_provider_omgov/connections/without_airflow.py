"""Connections from the variables `AIRFLOW_CONN_*`, in both of the forms that Airflow reads."""

import json
import os
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import HOW_TO_WRITE, variable_of
from airflow_provider_omgov.connections.fields import ConnectionFields

_KEYS = ("login", "password", "aws_access_key_id", "aws_secret_access_key", "aws_session_token", "profile_name")
_SETTINGS = ("region_name", "endpoint_url", "verify", "config_kwargs")


@dataclass(kw_only=True)
class VariableConnection:
    conn_id: str
    conn_type: str | None = None
    description: str | None = None
    host: str | None = None
    port: int | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    extra: str | None = field(default=None, repr=False)

    @property
    def extra_dejson(self) -> dict[str, Any]:
        return json.loads(self.extra or "{}")


def find_connection(conn_id: str) -> VariableConnection:
    if not (text := os.environ.get(variable := variable_of(conn_id), "").strip()):
        raise ConfigurationError(
            f'There is no connection "{conn_id}", and no Airflow to ask; set the variable {variable} on this pod.'
        )
    try:
        return VariableConnection(conn_id=conn_id, **(_from_json if text.startswith("{") else _from_uri)(text))
    except (ValueError, TypeError):  # their texts can quote the password
        raise ConfigurationError(f"The variable {variable} cannot be read; {HOW_TO_WRITE}.") from None


def _from_json(text: str) -> dict[str, Any]:
    given = json.loads(text)
    extra, port = given.get("extra") or None, given.get("port")
    return given | {
        "extra": extra if isinstance(extra, str | None) else json.dumps(extra),
        "port": int(port) if port else None,
    }


def _from_uri(text: str) -> dict[str, Any]:
    """Read `type://login:password@host:port/schema?extras`, where a protocol may follow the type: `type://https://…`."""
    kind, *protocol, rest = text.split("://")
    if len(protocol) > 1 or {"@", ":"} & set("".join(protocol)):
        raise ValueError
    url = urlsplit(f"//{rest}")
    host = url.hostname or ""
    if "%2f" in host.lower():  # it holds a path, whose case counts
        host = url.netloc.rpartition("@")[2].partition(":")[0]
    extras = dict(parse_qsl(url.query, keep_blank_values=True))
    return {
        "conn_type": kind.lower().replace("-", "_"),
        "host": "://".join([*protocol, unquote(host)]) if host else "",
        "port": url.port,
        "schema": unquote(url.path[1:]),
        "login": url.username and unquote(url.username),
        "password": url.password and unquote(url.password),
        "extra": extras.get("__extra__", json.dumps(extras)),
    }


def open_s3(connection: VariableConnection | None, config: dict[str, Any]) -> Any:
    """Make a boto3 client. A field that only the Amazon provider reads is refused."""
    from boto3 import Session
    from botocore.config import Config

    fields = ConnectionFields(connection, (*_KEYS, *_SETTINGS, "role_arn"))
    if "role_arn" in fields:
        raise fields.error("has a role_arn, which needs Airflow", "give the pod's service account that role instead")
    key_id = fields.text("login") or fields.text("aws_access_key_id")
    key = fields.secret("password") or fields.secret("aws_secret_access_key")
    if bool(key_id) != bool(key):
        raise fields.error("has only one half of a key", "give its id as the login, and its secret as the password")
    session = Session(
        aws_access_key_id=key_id or None,
        aws_secret_access_key=key or None,
        aws_session_token=fields.secret("aws_session_token") or None,
        region_name=fields.text("region_name") or None,
        profile_name=fields.text("profile_name") or None,
    )
    endpoint = fields.mapping("service_config").get("s3", {}).get("endpoint_url") or fields.text("endpoint_url")
    verify = connection.extra_dejson.get("verify") if connection else None
    return session.client("s3", endpoint_url=endpoint or None, verify=verify, config=Config(**config))
