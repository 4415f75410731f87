"""A `google_cloud_platform` connection, read as the Google provider reads it."""

import json
from pathlib import Path
from typing import Any

import google.auth
from google.auth import impersonated_credentials
from google.auth.credentials import AnonymousCredentials, with_scopes_if_required
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError
from google.oauth2 import service_account

from airflow_provider_omgov.common.buckets import BucketUri
from airflow_provider_omgov.connections import ConnectionLike
from airflow_provider_omgov.connections.fields import ConnectionFields, masked
from airflow_provider_omgov.sources.stores.gcs import GcsClient

_LOGINS = ("keyfile_dict", "key_path", "credential_config_file")
_SETTINGS = ("is_anonymous", "impersonation_chain", "scope", "project", "quota_project_id")
_FOR_GCS = ("gcs.endpoint", "gcs.requester-pays")
_IGNORED = ("num_retries",)  # the form always stores it
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def client(connection: ConnectionLike | None, bucket: BucketUri) -> GcsClient:
    fields = ConnectionFields(connection, (*_LOGINS, *_SETTINGS, *_FOR_GCS, *_IGNORED))
    endpoint = fields.text("gcs.endpoint").rstrip("/")
    if endpoint and (not endpoint.startswith(("http://", "https://")) or {"@", "?"} & set(endpoint)):
        raise fields.error("has a gcs.endpoint that is no plain URL", "write it as https://host")
    payer = fields.text("project") if fields.flag("gcs.requester-pays") else None
    if payer == "":
        raise fields.error("has gcs.requester-pays, but names no project", "set project to the one that pays")
    return GcsClient(_credentials(fields), endpoint or None, payer)


def _credentials(fields: ConnectionFields) -> Any:
    logins = [name for name in _LOGINS if name in fields] + ["is_anonymous"] * fields.flag("is_anonymous")
    if len(logins) > 1:
        raise fields.error(f"has both {logins[0]} and {logins[1]}", "keep one")
    if logins == ["is_anonymous"]:
        return AnonymousCredentials()
    scopes = fields.texts("scope") or [_SCOPE]
    credentials = _from_key(fields, logins[0], scopes) if logins else _of_worker(fields, scopes)
    if chain := fields.texts("impersonation_chain"):
        credentials = impersonated_credentials.Credentials(credentials, chain[-1], scopes, delegates=chain[:-1])
    quota_project = fields.text("quota_project_id")
    return credentials.with_quota_project(quota_project) if quota_project else credentials


def _from_key(fields: ConnectionFields, name: str, scopes: list[str]) -> Any:
    is_pasted = name == "keyfile_dict" or fields.text(name).startswith("{")
    try:
        key = fields.mapping(name) if is_pasted else json.loads(Path(fields.text(name)).read_bytes())
        for secret in ("private_key", "client_secret", "refresh_token"):
            masked(key.get(secret, ""))
        if name == "credential_config_file":
            # Given the scopes at once, it would ask Google for the project's id.
            return with_scopes_if_required(google.auth.load_credentials_from_dict(key)[0], scopes)
        return service_account.Credentials.from_service_account_info(key, scopes=scopes)
    except OSError as error:
        raise fields.error(f"has a {name} that cannot be read ({error.strerror})", "mount it on the worker") from None
    except (GoogleAuthError, ValueError, TypeError, AttributeError):  # their texts can quote the key
        raise fields.error(f"has a {name} that Google does not accept", "give its JSON file unchanged") from None


def _of_worker(fields: ConnectionFields, scopes: list[str]) -> Any:
    try:
        return google.auth.default(scopes)[0]
    except DefaultCredentialsError:
        step = "give a connection with keyfile_dict, key_path or is_anonymous, or set up workload identity"
        raise fields.error("has no key for GCS, and the worker has no Google credentials", step) from None
