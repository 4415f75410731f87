"""Against a mock of what Lakekeeper's source does."""

import ssl
from contextlib import closing

import pytest
import trustme

from airflow_provider_omgov.model.errors import SourceError
from tests.iceberg.builder import TableBuilder, field, view_document
from tests.iceberg.fake_catalog import FakeCatalog, FakeLakekeeper, error
from tests.iceberg.reading import only_table, reader_of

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
