"""Airflow's connections for GCS and Azure. A worker's own identity is always a mock, and servers are on loopback."""

import json
import sys
from datetime import datetime, timedelta, timezone
from unittest.mock import Mock

import pytest
from azure.core.credentials import AzureSasCredential
from azure.core.exceptions import ClientAuthenticationError
from azure.storage.blob import generate_account_sas, generate_container_sas
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError
from google.oauth2.credentials import Credentials

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.runtime.sources import store_client
from airflow_provider_omgov.sources.stores import locate
from airflow_provider_omgov.sources.stores.azure import RETRY
from tests.support.buckets import AZURE_KEY, AZURE_TEXT, AZURITE, OnAzure, store_at
from tests.support.proxy import Proxy, Reply
from tests.support.tasks import connect

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_dict:DeprecationWarning")
GOOGLE, ACCOUNT = "google_cloud_platform", "abfss://raw@acct.dfs.core.windows.net"


@pytest.fixture(autouse=True)
def worker(monkeypatch):
    worker = Mock(masked=[])
    worker.google.return_value = Credentials("the worker's"), "project"
    monkeypatch.setattr("google.auth.default", worker.google)
    monkeypatch.setattr("azure.identity.DefaultAzureCredential", worker.azure)
    monkeypatch.setattr("azure.identity.ClientSecretCredential", worker.principal)
    monkeypatch.setattr("airflow_provider_omgov.connections.fields.mask_secret", worker.masked.append)
    for made in (worker.azure, worker.principal):
        made.return_value = Mock(spec=["get_token"])
    return worker


@pytest.fixture
def client(monkeypatch):
    return lambda uri, conn_type, **fields: store_client(connect(monkeypatch, "c", conn_type=conn_type, **fields), uri)


@pytest.fixture(scope="module")
def private_key():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()


@pytest.fixture
def google(private_key):
    """Google's login and storage, with a service account's key for them."""
    with Proxy(None) as server:
        server.on("GET", "/storage", Reply.of(200, {"kind": "storage#objects"}), times=-1)
        server.key = {"type": "service_account", "client_email": "a@example.com", "private_key": private_key}
        server.key["token_uri"] = f"{server.url}/token"
        yield server


@pytest.fixture
def gcs(google, monkeypatch):
    def open_with(**extra):
        return store_at(
            "gs://b", connect(monkeypatch, "c", conn_type=GOOGLE, extra={"gcs.endpoint": google.url, **extra})
        )

    # Google's library looks up an account's regions at a public address, beside the first request.
    monkeypatch.setattr(
        "google.auth.credentials.CredentialsWithRegionalAccessBoundary._is_regional_access_boundary_lookup_required",
        lambda _: False,
    )
    return open_with


@pytest.mark.parametrize("field", ["keyfile_dict", "extra__google_cloud_platform__keyfile_dict", "key_path"])
def test_a_google_key_logs_in_and_is_masked(google, gcs, worker, field, tmp_path):
    (path := tmp_path / "key.json").write_text(json.dumps(google.key))
    value = {"keyfile_dict": google.key, "key_path": str(path)}.get(field, path.read_text())
    google.on("POST", "/token", Reply.of(200, {"access_token": "granted", "expires_in": 3600}))
    from_the_form = {"num_retries": 5, "is_anonymous": False, "scope": None, "key_secret_name": ""}
    assert gcs(**{field: value}, **from_the_form).files("") == ([], {})
    assert google.requests[-1].headers["authorization"] == "Bearer granted"
    assert (worker.masked, worker.google.called) == ([google.key["private_key"]], False)


def test_a_pods_token_is_exchanged_for_googles(google, gcs, tmp_path):
    (token := tmp_path / "token").write_text("the-pods")
    config = {
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{google.url}/token",
        "credential_source": {"file": str(token)},
    }
    google.on("POST", "/token", Reply.of(200, {"access_token": "granted", "expires_in": 3600}))
    gcs(credential_config_file=json.dumps(config)).files("")
    login, listing = google.requests
    assert (b"the-pods" in login.body, listing.headers["authorization"]) == (True, "Bearer granted")


def test_a_google_key_that_was_revoked_is_not_tried_again(google, gcs):
    google.on("POST", "/token", Reply.of(400, {"error": "invalid_grant"}), times=-1)
    with pytest.raises(ConfigurationError, match="Google gave no token"):
        gcs(keyfile_dict=google.key).files("")


def test_without_a_key_the_workers_google_identity_is_used(google, gcs, worker):
    gcs(project="payer", quota_project_id="quota", **{"gcs.requester-pays": True}).files("")
    [request] = google.requests
    assert (request.headers["authorization"], request.headers["x-goog-user-project"]) == (
        "Bearer the worker's",
        "quota",
    )
    assert "userProject=payer" in request.target
    worker.google.side_effect = DefaultCredentialsError()
    with pytest.raises(ConfigurationError, match="no connection has no key for GCS"):
        store_client(None, "gs://b")


def test_google_impersonates_the_last_of_the_chain(gcs, worker, monkeypatch):
    monkeypatch.setattr("google.auth.impersonated_credentials.Credentials", worker.impersonate)
    worker.impersonate.return_value = AnonymousCredentials()
    gcs(impersonation_chain="one@example.com, two@example.com", scope="s").files("")
    source = worker.google.return_value[0]
    worker.impersonate.assert_called_once_with(source, "two@example.com", ["s"], delegates=["one@example.com"])


@pytest.mark.parametrize(
    ("uri", "conn_type", "fields", "cause"),
    [
        ("gs://b", "aws", {}, "type aws, which cannot open gs:// URIs; give one of the type google_cloud_platform"),
        ("s3://b", "wasb", {}, "give one of the type aws"),
        (ACCOUNT, GOOGLE, {}, "give one of the type wasb or adls"),
        ("gs://b", GOOGLE, {"extra": {"key_secret_name": "SECRET"}}, '"key_secret_name"'),
        ("gs://b", GOOGLE, {"extra": {"keyfile_dic": "SECRET"}}, 'did you mean "keyfile_dict"'),
        ("gs://b", GOOGLE, {"password": "SECRET"}, '"password"'),
        ("gs://b", GOOGLE, {"extra": {"keyfile_dict": "{SECRET"}}, "no JSON object"),
        ("gs://b", GOOGLE, {"extra": {"keyfile_dict": {"private_key": "SECRET"}}}, "Google does not accept"),
        ("gs://b", GOOGLE, {"extra": {"credential_config_file": {"type": "SECRET"}}}, "Google does not accept"),
        ("gs://b", GOOGLE, {"extra": {"key_path": "/no/SECRET.json"}}, "cannot be read"),
        ("gs://b", GOOGLE, {"extra": {"key_path": "k", "is_anonymous": True}}, "both key_path and is_anonymous"),
        ("gs://b", GOOGLE, {"extra": {"is_anonymous": "perhaps"}}, "neither true nor false"),
        ("abfs://raw", "wasb", {}, "names no storage account"),
        (ACCOUNT, "wasb", {"login": "other", "password": AZURE_KEY}, 'is for the account "other"'),
        (ACCOUNT, "wasb", {"login": "acct", "password": "SECRET!"}, "does not accept"),
        (ACCOUNT, "wasb", {"extra": {"connection_string": "SECRET"}}, "does not accept"),
        (ACCOUNT, "wasb", {"extra": {"sas": "SECRET"}}, '"sas"'),
        (ACCOUNT, "wasb", {"host": "acct.blob.core.windows.net?sig=SECRET"}, "move that to sas_token"),
        (ACCOUNT, "wasb", {"login": "id", "extra": {"tenant_id": "t"}}, "no client's id and secret"),
        (ACCOUNT, "adls", {"host": "acct", "login": "id", "password": "SECRET"}, "no tenant_id"),
    ],
)
def test_what_is_not_understood_never_runs_as_the_worker(client, worker, uri, conn_type, fields, cause):
    with pytest.raises(ConfigurationError, match='The connection "c"') as raised:
        client(uri, conn_type, **fields)
    assert cause in str(raised.value)
    assert "SECRET" not in str(raised.value)
    assert not worker.google.called
    assert not worker.azure.called


@pytest.mark.parametrize(
    "uri",
    [
        "gs://",
        "gs://me:SECRET@b/x",
        "abfss://raw@example.com/SECRET",
        "abfss://raw@acct.dfs.core.windows.net.example.com/x",
        "abfs://acct.dfs.core.windows.net/raw",
        f"{ACCOUNT}/x?sv=1&sig=SECRET",
        "abfs://raw?sig=SECRET",
    ],
)
def test_a_bad_uri_is_refused_and_not_repeated(uri):
    with pytest.raises(ConfigurationError, match="uri must be") as raised:
        locate(uri, None, lambda _: False)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(("uri", "extra", "library"), [("gs://b", "gcs", "google.auth"), (ACCOUNT, "azure", "azure")])
def test_a_missing_library_names_its_extra(monkeypatch, uri, extra, library):
    monkeypatch.delitem(sys.modules, f"airflow_provider_omgov.runtime.clouds.{extra}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ConfigurationError, match=rf"install airflow-provider-omgov\[{extra}\]"):
        store_client(None, uri)


def test_every_way_to_name_an_azure_account_gives_one_origin(monkeypatch, worker):
    ways = [
        {"conn_type": "wasb", "login": "acct"},
        {"conn_type": "wasb", "host": "https://ACCT.blob.core.windows.net/"},
        {"conn_type": "wasb", "extra": {"connection_string": f"AccountName=acct;AccountKey={AZURE_KEY}"}},
        {"conn_type": "wasb", "extra": {"sas_token": "https://acct.blob.core.windows.net/raw?sig=1"}},
        {"conn_type": "adls", "host": "acct", "password": AZURE_KEY},
        {"conn_type": "adls", "extra": {"account_url": "https://acct.dfs.core.windows.net"}},
    ]
    stores = [store_at("abfs://raw", connect(monkeypatch, f"c{n}", **it)) for n, it in enumerate(ways)]
    assert {(it.origin, it.uri("k")) for it in stores} == {(store_at(ACCOUNT, None).origin, f"{ACCOUNT}/k")}
    assert store_at(ACCOUNT.replace("acct", "other"), None).origin != stores[0].origin


def test_azures_identities(client, worker, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", AZURE_TEXT)  # another program's, which must not count
    made = client("abfs://raw", "adls", host="acct", login="id", password="secret", extra={"tenant_id": "tenant"})
    worker.principal.assert_called_once_with("tenant", "id", "secret")
    assert (made._service.credential, worker.masked) == (worker.principal.return_value, ["secret"])
    managed = {"managed_identity_client_id": "id", "workload_identity_tenant_id": "tenant"}
    assert client(ACCOUNT, "wasb", extra=managed)._service.credential is worker.azure.return_value
    worker.azure.assert_called_once_with(**managed)
    assert client(ACCOUNT, "wasb", extra={"anon": True})._service.credential is None
    assert isinstance(client(ACCOUNT, "wasb", password="sv=1&sig=a%2Bb")._service.credential, AzureSasCredential)
    assert {"a%2Bb", "a+b"} <= set(worker.masked)


@pytest.mark.parametrize(("status", "error"), [(401, ConfigurationError), (None, SourceError)])
def test_a_login_that_azure_refuses_is_not_tried_again(monkeypatch, worker, status, error):
    monkeypatch.setitem(RETRY, "retry_total", 0)
    refusal = ClientAuthenticationError("SECRET")
    refusal.status_code = status
    worker.azure.return_value.get_token.side_effect = refusal
    with Proxy(None) as server:
        conn_id = connect(monkeypatch, "c", conn_type="wasb", host=f"{server.url.replace('http', 'https')}/acct")
        with pytest.raises(error, match=r"listed \(Azure gave no token for the credentials\)"):
            store_at("abfs://raw", conn_id).files("")


@pytest.mark.stack
def test_azurite_takes_each_kind_of_key(monkeypatch, worker):
    bucket = OnAzure(monkeypatch)
    bucket.put("f", b"1")
    until = datetime.now(timezone.utc) + timedelta(hours=1)
    of_account = generate_account_sas("lakehouse", AZURE_KEY, "sco", "rl", until)
    of_container = generate_container_sas("lakehouse", bucket.name, AZURE_KEY, permission="rl", expiry=until)

    def store_with(conn_type, **extra):
        worker.masked.clear()
        return store_at(bucket.uri, connect(monkeypatch, "c", conn_type=conn_type, host=AZURITE, extra=extra))

    for conn_type, name, value in [
        ("wasb", "shared_access_key", AZURE_KEY),
        ("wasb", "extra__wasb__account_key", AZURE_KEY),
        ("adls", "connection_string", AZURE_TEXT),
        ("wasb", "connection_string", f"BlobEndpoint={AZURITE};SharedAccessSignature={of_account}"),
        ("wasb", "sas_token", f"?{of_account}"),
        ("adls", "sas_token", f"{AZURITE}/{bucket.name}?{of_container}"),
    ]:
        store = store_with(conn_type, **{name: value})
        assert store.read(store.files("")[0][0], 0, 1) == b"1"
        assert value in worker.masked
        assert (store.origin, store.uri("")) == (bucket.store().origin, f"{bucket.standard_uri}/")
    with pytest.raises(ConfigurationError, match=r"cannot be written \(AuthorizationPermissionMismatch\)"):
        store.write("f", b"2", "text/plain")
    with pytest.raises(ConfigurationError, match=r"cannot be listed \(AuthorizationFailure\)"):
        store_with("wasb", account_key="d3Jvbmc=").files("")
