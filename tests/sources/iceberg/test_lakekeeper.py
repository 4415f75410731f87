"""Against a mock of what Lakekeeper's source does."""

import ssl
from contextlib import closing

import pytest
import trustme

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from tests.sources.iceberg.builder import TableBuilder, field, view_document
from tests.sources.iceberg.fake_catalog import FakeCatalog, FakeLakekeeper, error
from tests.sources.iceberg.reading import only_table, reader_of

KEYS = {"s3.access-key-id": "id", "s3.secret-access-key": "key"}


@pytest.fixture
def document(tmp_path):
    table = TableBuilder(tmp_path / "t", field(1, "id", "long"))
    table.add([(1,)])
    return table.commit().document


@pytest.fixture
def lakekeeper(document):
    with closing(FakeLakekeeper()) as fake:
        fake.tables["a", "t"] = document
        yield fake


def test_describing_makes_it_delegate_nothing(lakekeeper):
    lakekeeper.views["a", "v"] = view_document("SELECT 1", field(1, "id", "long"))
    reader = reader_of(lakekeeper.properties())
    assert [reader.describe(table).is_view for table in reader.list_tables().tables] == [False, True]
    assert lakekeeper.delegations == 0


@pytest.mark.parametrize(("keys", "delegations"), [(KEYS, 0), ({}, 1)])
def test_it_delegates_only_to_a_reader_without_keys(lakekeeper, keys, delegations):
    reader, table = only_table(lakekeeper.properties(**keys))
    assert (reader.sample(table, 1).rows, lakekeeper.delegations) == ([[1]], delegations)


def test_a_catalog_that_only_looks_like_it_may_refuse_its_word(lakekeeper):
    lakekeeper.on("", lambda call: error(400) if call.delegation else None)
    reader, table = only_table(lakekeeper.properties())
    assert reader.describe(table).columns


def test_a_client_without_select_is_told_so_and_asks_no_storage(lakekeeper, opens):
    lakekeeper.may_select = False
    reader, table = only_table(lakekeeper.properties())
    assert reader.describe(table).columns
    with pytest.raises(SourceError, match="grant the client select"):
        reader.sample(table, 1)
    assert opens == []


@pytest.mark.parametrize("extras", [{}, {"snapshot-loading-mode": "refs"}])
def test_the_commits_behind_a_compaction_are_seen(lakekeeper, tmp_path, extras):
    table = TableBuilder(tmp_path / "compacted", field(1, "id", "long"))
    for parent, operation in ((None, "append"), (1, "append"), (2, "replace")):
        table.add([(1,)])
        table.commit().document["snapshots"][-1] |= {"parent-snapshot-id": parent, "summary": {"operation": operation}}
    lakekeeper.tables["a", "t"] = table.document
    reader, ref = only_table(lakekeeper.properties(**extras))
    snapshot = reader.snapshot(ref)
    assert ([commit.at for commit in snapshot.facts().commits], snapshot.changed_at()) == ([1, 2], 2)
    reader.describe(ref)
    reader.sample(ref, 1)
    assert [call.query["snapshots"] for call in lakekeeper.calls[-2:]] == ["refs", "refs"]


def test_a_key_is_the_same_in_whatever_order_its_fields_come(lakekeeper, tmp_path):
    table = TableBuilder(tmp_path / "keyed", field(1, "shop", "long", True), field(2, "id", "long", True))
    lakekeeper.tables["a", "t"] = table.document
    table.commit()
    reader, ref = only_table(lakekeeper.properties())
    for order in ([1, 2], [2, 1]):
        table.document["schemas"][0]["identifier-field-ids"] = order
        assert "PRIMARY KEY (shop, id)" in reader.describe(ref).definition


def test_a_namespace_is_named_as_its_parent_is_spelt(lakekeeper, document):
    lakekeeper.tables["a", "EU", "t"] = document
    as_created = 200, {"namespaces": [["A", "EU"]]}
    lakekeeper.on("/namespaces$", lambda call: as_created if call.query.get("parent") == "a" else None)
    listing = reader_of(lakekeeper.properties(), include="a.*").list_tables()
    assert [table.key for table in listing.tables] == ["a.EU.t", "a.t"]


@pytest.mark.parametrize(("asked", "sent"), [(None, "100"), (20, "20"), (1000, "100")])
def test_no_page_is_larger_than_its_own(lakekeeper, asked, sent):
    reader_of(lakekeeper.properties(**{"rest-page-size": asked})).list_tables()
    assert {call.query["pageSize"] for call in lakekeeper.calls_to("/namespaces")} == {sent}


def test_another_catalog_gets_the_page_size_as_given(catalog):
    catalog.config["defaults"]["rest-page-size"] = "100"
    reader_of(catalog.properties(**{"rest-page-size": 1000})).list_tables()
    assert catalog.calls[-1].query["pageSize"] == "1000"


def test_a_project_or_a_role_in_a_header_makes_another_source():
    def origin(headers):
        return reader_of({"uri": "http://127.0.0.1/catalog", "warehouse": "wh1", **headers}).origin

    others = [{"header.x-project-id": "1"}, {"header.X-Project-ID": "2"}, {"header.x-assume-role": "1"}]
    assert len({origin({}), *map(origin, others)}) == 4
    assert origin({"header.x-api-key": "k"}) == origin({}) == "c980a29feb7e"  # stored on tables


def test_its_guess_at_its_own_uri_gets_no_call(lakekeeper, catalog, document):
    lakekeeper.base_uri = catalog.uri
    document["snapshots"][-1]["manifest-list"] = "s3://bucket/t/list.avro"
    lakekeeper.on("/sign$", error(403, "the signer was reached"))
    reader, table = only_table(lakekeeper.properties())
    with pytest.raises(SourceError, match="the signer was reached"):
        reader.sample(table, 1)
    assert catalog.calls == []


def test_another_catalog_may_move_but_not_out_of_tls(catalog, document, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for tls, moves in ((context, False), (None, True)):
        with closing(FakeCatalog(tls)) as first:
            first.config["overrides"]["uri"], catalog.tokens = catalog.uri, first.tokens
            reader_of(first.properties(ssl={"cabundle": str(tmp_path / "ca.pem")})).list_tables()
            assert bool(catalog.calls) == moves


@pytest.mark.parametrize(
    "extras",
    [
        {"s3.access-key-id": "minio", "s3.secret-access-key": "minio-key"},
        {"s3.access-key-id": "AKIAEXAMPLE", "s3.secret-access-key": "minio-key", "s3.region": "us-east-1"},
        {"header.X-Iceberg-Access-Delegation": "client-managed"},
    ],
)
def test_own_keys_without_select_need_an_endpoint(lakekeeper, no_storage, extras):
    lakekeeper.may_select = False
    lakekeeper.tables["a", "t"]["snapshots"][-1]["manifest-list"] = "s3://bucket/list.avro"
    reader, table = only_table(lakekeeper.properties(**extras))
    with pytest.raises(ConfigurationError, match=r"set s3\.endpoint"):
        reader.sample(table, 1)
    assert no_storage == []

    with pytest.raises(SourceError, match="no storage in this test"):
        reader_of(lakekeeper.properties(**extras, **{"s3.endpoint": lakekeeper.uri})).sample(table, 1)
