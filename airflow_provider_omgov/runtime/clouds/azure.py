"""A `wasb` or `adls` connection, read as the Azure provider reads it."""

import base64
import re
from typing import Any
from urllib.parse import unquote, urlsplit

from azure import identity
from azure.core.credentials import AzureSasCredential
from azure.storage.blob import BlobServiceClient

from airflow_provider_omgov.common.buckets import AzureAccount, BucketUri
from airflow_provider_omgov.connections import ConnectionLike
from airflow_provider_omgov.connections.fields import ConnectionFields, masked
from airflow_provider_omgov.sources.stores.azure import AzureClient, client_settings

_ADDRESSES = ("account_url", "account_host", "host")
_KEYS = ("shared_access_key", "password", "account_key")
_PRINCIPAL = ("login", "tenant_id", "client_secret_auth_config")
_IDENTITY = ("managed_identity_client_id", "workload_identity_tenant_id")
_OTHERS = ("account_name", "connection_string", "sas_token", "anon")
_SECRET_PART = re.compile(r"(?:AccountKey=|SharedAccessSignature=)([^;]+)", re.IGNORECASE)


def client(connection: ConnectionLike | None, bucket: BucketUri) -> AzureClient:
    fields = ConnectionFields(connection, (*_ADDRESSES, *_KEYS, *_PRINCIPAL, *_IDENTITY, *_OTHERS))
    try:
        made = AzureClient(_service(fields, bucket))
    except (ValueError, KeyError):  # their texts can quote a key
        step = "check its account's URL, tenant, key and connection string against the Azure portal"
        raise fields.error("has a value that Azure's client does not accept", step) from None
    if bucket.account and made.account and bucket.account.name != made.account.name:
        problem = f'is for the account "{made.account.name}", but the URI names "{bucket.account.name}"'
        raise fields.error(problem, "correct one of them")
    return made


def _service(fields: ConnectionFields, bucket: BucketUri) -> BlobServiceClient:
    if text := fields.secret("connection_string"):
        for part in _SECRET_PART.findall(text):
            _masked_signature(part)
        service = BlobServiceClient.from_connection_string(text, **client_settings())
        _check_key(getattr(service.credential, "account_key", ""))
        return service
    url, account = _address(fields, bucket)
    return BlobServiceClient(url, _credential(fields, account), **client_settings())


def _address(fields: ConnectionFields, bucket: BucketUri) -> tuple[str, str]:
    """The URL of the account's blob service, and the account's name if anything tells it."""
    is_login_an_account = fields.type == "wasb" and "tenant_id" not in fields
    name = fields.text("account_name") or (fields.text("login") if is_login_an_account else "")
    given = next((fields.text(it) for it in _ADDRESSES if it in fields), "")
    if "://" in (sas := fields.text("sas_token")).partition("?")[0]:
        url = urlsplit(sas)  # a container's own SAS ends in its name
        given = f"{url.scheme}://{url.netloc}{url.path.rstrip('/').removesuffix(f'/{bucket.name}')}"
    if {"@", "?"} & set(given):
        raise fields.error("has a login or a signature in its account's URL", "move that to sas_token or the password")
    if re.search("[.:]", given):
        url = urlsplit(given if "://" in given else f"https://{given}")
        if not (account := AzureAccount.at(url.hostname or "")):  # an emulator, or a domain of one's own
            return url.geturl(), name or url.path.strip("/")
    elif name := (name or given).lower():
        if not re.fullmatch("[a-z0-9]{3,24}", name):
            raise fields.error("has an account's name that is not 3 to 24 letters and digits", "correct it")
        account = bucket.account if bucket.account and bucket.account.name == name else AzureAccount(name)
    elif not (account := bucket.account):
        step = "put that in the connection's host, or write abfss://container@account.dfs.core.windows.net"
        raise fields.error("names no storage account", step)
    return f"https://{account.host('blob')}", account.name


def _credential(fields: ConnectionFields, account: str) -> Any:
    login, keys = fields.text("login"), [fields.secret(name) for name in _KEYS if name in fields]
    sas = _masked_signature(fields.secret("sas_token").rpartition("?")[2])
    if tenant := fields.text("tenant_id"):
        options = fields.mapping("client_secret_auth_config")
        if not (login and "password" in fields):
            raise fields.error("has a tenant_id, but no client's id and secret", "put those in login and password")
        if options.keys() - {"authority"}:
            raise fields.error("has more than authority in client_secret_auth_config", "remove the rest")
        return identity.ClientSecretCredential(tenant, login, fields.text("password"), **options)
    if fields.flag("anon"):
        return None
    if "sas_token" in fields and "shared_access_key" not in fields:
        return AzureSasCredential(sas)
    if keys and "sig=" in keys[0]:  # the provider takes a SAS in place of a key too
        return AzureSasCredential(_masked_signature(keys[0].rpartition("?")[2]))
    if fields.type == "adls" and login and login != account:
        raise fields.error("has a client's id as its login, but no tenant_id", "add that, or empty the login")
    if keys:
        if not account:
            raise fields.error("has a key, but its URL does not tell the account", "set account_name")
        return {"account_name": account, "account_key": _check_key(keys[0])}
    return identity.DefaultAzureCredential(**{name: fields.text(name) for name in _IDENTITY if name in fields})


def _check_key(key: str) -> str:
    base64.b64decode(key, validate=True)  # or each request would fail while it is signed, and be tried again
    return key


def _masked_signature(token: str) -> str:
    for signature in re.findall(r"(?:^|[?&])sig=([^&]+)", token):
        masked(signature)
        masked(unquote(signature))
    return masked(token)
