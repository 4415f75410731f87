import logging
import sqlite3
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.utils.config import Config

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.iceberg.settings import Settings
from tests.sources.iceberg.builder import TableBuilder, field
from tests.sources.iceberg.fake_catalog import SECRET, FakeCatalog, error
from tests.sources.iceberg.reading import only_table, printed, reader_of
from tests.support import lake


@pytest.fixture(autouse=True)
def table(catalog, tmp_path):
    table = TableBuilder(tmp_path / "t", field(1, "id", "long"))
    catalog.tables["a", "t"] = table.document
    return table


@pytest.fixture(params=["credential", "auth"])
def login(request, catalog):
    """Properties in each of pyiceberg's two OAuth styles."""

    def properties(secret=SECRET, scope="lakekeeper", **more):
        if request.param == "credential":
            return catalog.properties(credential=f"airflow:{secret}", scope=scope, **more)
        oauth2 = {"client_id": "airflow", "client_secret": secret, "scope": scope, "token_url": f"{catalog.uri}/token"}
        return {"uri": catalog.uri, "warehouse": "wh1", "auth": {"type": "oauth2", "oauth2": oauth2}, **more}

    return properties


def test_one_token_serves_the_run_and_reaches_no_log(catalog, login, caplog):
    caplog.set_level(logging.DEBUG)
    reader, table = only_table(login())
    assert reader.describe(table).columns[0].name == "id"
    [token] = catalog.tokens
    assert token not in caplog.text
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    ("wrong", "named"),
    [({"scope": "other"}, 'scope "other"'), ({"secret": "mistyped"}, '"airflow"'), ({"warehouse": "wh2"}, '"wh2"')],
)
def test_a_wrong_setting_is_named_and_tried_once(catalog, login, wrong, named):
    reader = reader_of(login(**wrong))
    for _ in range(3):
        with pytest.raises(ConfigurationError, match=named) as raised:
            reader.list_tables()
        assert not any(secret in printed(raised.value) for secret in (SECRET, "mistyped", *catalog.tokens))
    assert len(catalog.calls_to("/token")) == 1


def test_extra_headers_reach_the_catalog_and_the_token_endpoint(catalog, login):
    catalog.on("", lambda call: None if call.headers["Polaris-Realm"] == "r1" else error(403))
    reader, table = only_table(login(**{"header.Polaris-Realm": "r1"}))
    assert reader.describe(table)
    with pytest.raises(ConfigurationError):
        reader_of(login()).list_tables()


@pytest.mark.parametrize("status", [401, 419])
def test_a_token_that_expires_mid_run_is_renewed_once_for_all_threads(catalog, login, status):
    reader, table = only_table(login())
    catalog.on("/tables/", lambda call: None if catalog.authorized(call) else error(status))
    for _ in range(3):
        catalog.tokens.clear()
        with ThreadPoolExecutor(5) as pool:
            assert all(pool.map(reader.describe, [table] * 5))
    assert len(catalog.calls_to("/token")) == 4


def test_a_token_is_renewed_before_it_ends(catalog, login):
    catalog.token_life = 1e-9
    only_table(login())
    assert len(catalog.calls_to("/token")) == len(catalog.calls_to("/v1/"))


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("path", ["/config", "/namespaces$"])
def test_a_refused_client_is_bad_configuration(catalog, path, status):
    catalog.on(path, lambda call: error(status, f"no use for {call.headers['Authorization']}"))
    with pytest.raises(ConfigurationError, match="scope") as raised:
        reader_of(catalog.properties()).list_tables()
    assert not any(token in printed(raised.value) for token in catalog.tokens)
    assert len(catalog.calls_to(path)) <= 2


def test_a_fixed_token(catalog):
    properties = {"uri": catalog.uri, "warehouse": "wh1", "token": "pasted-token"}
    with pytest.raises(ConfigurationError, match="token that is still valid") as raised:
        reader_of(properties).list_tables()
    assert "pasted-token" not in printed(raised.value)
    catalog.tokens.add("pasted-token")
    assert only_table(properties)


def test_no_login_sends_no_authorization(catalog, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    catalog.tokens.add("")
    assert only_table({"uri": catalog.uri, "warehouse": "wh1"})


def test_other_logins_are_left_to_pyiceberg(catalog):
    catalog.tokens.add("Basic dTpw")
    assert only_table(catalog.properties(auth={"type": "basic", "basic": {"username": "u", "password": "p"}}))


def test_sigv4(catalog):
    catalog.authorized = lambda call: call.headers["Authorization"].startswith("AWS4-HMAC-SHA256 Credential=id/")
    keys = {"client.access-key-id": "id", "client.secret-access-key": "key", "client.region": "us-east-1"}
    assert only_table({"uri": catalog.uri, "warehouse": "wh1", "rest.sigv4-enabled": True, **keys})


def test_the_token_endpoint_defaults_to_the_catalogs(catalog):
    assert only_table(catalog.properties(**{"oauth2-server-uri": None}))
    assert catalog.calls_to("^/v1/oauth/tokens$")


@pytest.mark.parametrize("status", [0, 408, 429, 500, 502, 503, 504])
@pytest.mark.parametrize("path", ["/token", "/config", "/namespaces$", "/tables/t"])
def test_passing_faults_are_retried(catalog, path, status):
    catalog.on(path, lambda call: error(status) if len(catalog.calls_to(path)) < 3 else None)
    reader, table = only_table(catalog.properties())
    assert reader.describe(table)


@pytest.mark.parametrize("path", ["/token", "/config", "/namespaces$"])
def test_a_lasting_outage_is_no_configuration_error(catalog, login, path):
    catalog.on(path, (503, f"<html>{SECRET}</html>"))
    with pytest.raises(SourceError, match=r"answered 503$"):
        reader_of(login(retries=2)).list_tables()
    assert len(catalog.calls_to(path)) == 3


@pytest.mark.parametrize("path", ["/token", "/config"])
def test_a_silent_server_times_out(catalog, login, path):
    catalog.on(path, lambda call: catalog.closing.wait() and (0, None))
    with pytest.raises(SourceError, match=r"did not answer within 0\.2 s"):
        reader_of(login(timeout=0.2, retries=0)).list_tables()


def test_tls_is_verified_against_the_named_authority(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with closing(FakeCatalog(context)) as secure:
        with pytest.raises(SourceError, match="TLS"):
            reader_of(secure.properties()).list_tables()
        assert reader_of(secure.properties(ssl={"cabundle": str(tmp_path / "ca.pem")})).list_tables()


def test_a_web_page_is_not_a_catalog(catalog):
    catalog.on("/config", (200, "<html>Sign in</html>"))
    with pytest.raises(ConfigurationError, match="does not answer like an Iceberg REST catalog"):
        reader_of(catalog.properties()).list_tables()


def test_a_malformed_header_is_not_quoted(catalog):
    with pytest.raises(SourceError, match="line break") as raised:
        reader_of(catalog.properties(**{"header.Api-Key": "top\nsecret"})).list_tables()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "properties",
    [
        {},
        {"uri": "no-scheme/catalog"},
        {"type": "rest"},
        {"type": "nonsense"},
        {"type": "sql", "uri": "nonsense"},
        {"py-catalog-impl": "no.such.Catalog"},
        {"uri": "http://127.0.0.1", "timeout": "soon"},
        {"uri": "http://127.0.0.1", "auth": "oauth2"},
        {"uri": "http://127.0.0.1", "auth": {"type": "oauth2"}},
        {"uri": "http://127.0.0.1", "auth": {"type": "nonsense"}},
    ],
)
def test_unusable_properties(properties):
    with pytest.raises(ConfigurationError):
        reader_of(properties).list_tables()


def test_nothing_comes_from_the_environment(catalog, monkeypatch):
    for name in ("DEFAULT", "OMGOV", "CATALOG", "LAKE"):
        monkeypatch.setenv(f"PYICEBERG_CATALOG__{name}__WAREHOUSE", "wh1")
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG", Config())
    with pytest.raises(ConfigurationError, match="names no warehouse"):
        reader_of(catalog.properties(warehouse=None)).list_tables()


def test_origin_follows_the_catalog_and_the_client_only(catalog):
    def origin(source=None, **overrides):
        return reader_of(catalog.properties(**overrides), **source or {}).origin

    assert origin() == origin({"include": "a.*"}) == origin(credential="airflow:new", uri=f"{catalog.uri}/", timeout=5)
    assert len({origin(), origin(warehouse="wh2"), origin(credential="other:x"), origin(uri=f"{catalog.uri}/b")}) == 4
    assert origin(credential="only-a-secret") == origin(credential="another")
    assert origin(uri="postgresql://u:one@127.0.0.1/db") == origin(uri="postgresql://u:t/w@o@127.0.0.1/db")
    assert not catalog.calls


def test_a_missing_sqlite_catalog_is_not_created(tmp_path):
    with pytest.raises(ConfigurationError, match="no SQLite catalog"):
        reader_of(lake.sqlite_properties(tmp_path)).list_tables()
    assert not (tmp_path / "catalog.db").exists()
    (tmp_path / "catalog.db").touch()
    with pytest.raises(ConfigurationError, match="holds no Iceberg catalog"):
        reader_of(lake.sqlite_properties(tmp_path)).list_tables()
    assert (tmp_path / "catalog.db").stat().st_size == 0


def test_a_wrong_sql_catalog_name_is_not_an_empty_catalog(tmp_path, table):
    lake.register(tmp_path, "a.t", table.save())
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as database, database:
        database.execute("UPDATE iceberg_tables SET catalog_name = 'prod'")
    assert only_table(lake.sqlite_properties(tmp_path))
    with pytest.raises(ConfigurationError, match="one of prod"):
        reader_of(lake.sqlite_properties(tmp_path) | {"name": "dev"}).list_tables()


class HangingCatalog(NoopCatalog):
    released = threading.Event()

    def list_namespaces(self, namespace=()):
        self.released.wait()


def test_other_kinds_of_catalog_time_out_too():
    reader = reader_of({"py-catalog-impl": f"{__name__}.HangingCatalog", "timeout": 0.1, "retries": 1})
    try:
        with pytest.raises(SourceError, match="did not answer within"):
            reader.list_tables()
    finally:
        HangingCatalog.released.set()


def test_origin_follows_all_that_picks_another_catalog():
    glue, sql, rest = {"type": "glue"}, {"uri": "postgresql://127.0.0.1/db"}, {"uri": "http://127.0.0.1"}
    names = ("client.region", "glue.region", "client.profile-name", "glue.profile-name", "glue.endpoint", "glue.id")
    connections = [
        *(glue | {name: value} for name in (*names, "client.access-key-id") for value in ("one", "two")),
        *({"uri": f"{sql['uri']}?options=-csearch_path%3D{schema}"} for schema in "ab"),
        *(rest | {"header.Polaris-Realm": realm} for realm in "ab"),
        *(glue, sql, rest),
    ]
    assert len({reader_of(each).origin for each in connections}) == len(connections)

    passing = {"client.access-key-id": "new each hour", "client.session-token": "t"}
    for connection, more in ((glue, passing), (glue, {"s3.endpoint": "x"}), (rest, {"client.region": "x"})):
        assert reader_of(connection | more).origin == reader_of(connection).origin


@pytest.mark.parametrize(
    ("connection", "stored"),
    [
        (
            {"uri": "https://h/catalog/", "credential": "a:b", "warehouse": "w", "header.x-project-id": "p"},
            "679e35b29163",
        ),
        ({"uri": "https://h", "header.Polaris-Realm": "r"}, "69fcc483bf2a"),
        ({"uri": "postgresql+psycopg2://u:p@h/db?sslmode=require", "name": "n"}, "6645b8ca99e5"),
        ({"uri": "postgresql://u@/db?host=/tmp"}, "e186d4b2926c"),
        ({"uri": "thrift://a:1,thrift://b:1"}, "d2c624a40ed7"),
        ({"type": "glue", "glue.region": "r", "glue.id": 123}, "d7b5539ed593"),
        ({"type": "glue", "client.region": "r", "client.access-key-id": "AKIA1"}, "6c304ce75aac"),
    ],
)
def test_the_origins_that_the_first_release_stored_are_still_known(connection, stored):
    assert Settings(connection).former_origin == stored


@pytest.mark.parametrize("key", ["s3.access-key-id", "client.access-key-id"])
def test_another_stores_key_is_never_sent_to_aws(tmp_path, no_storage, key):
    lake.register(tmp_path, "a.t", "s3://bucket/metadata.json")
    reader, table = only_table(lake.sqlite_properties(tmp_path) | {key: "minio"})
    with pytest.raises(ConfigurationError, match=r"set s3\.endpoint"):
        reader.describe(table)
    assert no_storage == []

    for allowed in ({key: "AKIAEXAMPLE"}, {key: "minio", "s3.endpoint": "http://127.0.0.1:9"}):
        with pytest.raises(SourceError, match="no storage in this test"):
            reader_of(lake.sqlite_properties(tmp_path) | allowed).describe(table)
