import pytest

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from tests.sources.iceberg.builder import field, view_document
from tests.sources.iceberg.fake_catalog import error
from tests.sources.iceberg.reading import reader_of

TABLE_ROUTES = ["GET /v1/{prefix}/namespaces", "GET /v1/{prefix}/namespaces/{namespace}/tables"]
VIEW_ROUTE = "GET /v1/{prefix}/namespaces/{namespace}/views"


@pytest.fixture
def listed(catalog):
    def listed(*names, **source):
        catalog.tables = {tuple(name.split(".")) if isinstance(name, str) else name: {} for name in names}
        return reader_of(catalog.properties(), **source).list_tables()

    return listed


def keys(listing):
    return [table.key for table in listing.tables]


def test_every_page_at_every_depth(listed):
    names = [f"{space}.t{n}" for space in ("a", "b", "c", "c.x", "c.y", "c.z", "c.z.1.2.3.4.5") for n in range(5)]
    listing = listed(*names)
    assert sorted(keys(listing)) == sorted(names)
    assert not listing.failures
    assert listing.covers("c.z.dropped")
    assert listing.covers("dropped_namespace.t")


def test_names(listed):
    listing = listed("a.t", "a.b.t", "a.b.c.t", ("역 +%/", "승차?", "표#1"))
    assert [(table.key, table.schema, table.name, table.former_name) for table in listing.tables] == [
        ("a.b.c.t", "a.b.c", "t", "b.c.t"),
        ("a.b.t", "a.b", "t", "b.t"),
        ("a.t", "a", "t", None),
        ("역 +%/.승차?.표#1", "역 +%/.승차?", "표#1", "승차?.표#1"),
    ]


def test_a_former_name_never_takes_another_tables(listed):
    assert {table.former_name for table in listed("a.b.t", ("a", "b", "b.t")).tables} == {None, "b.b.t"}


def test_a_clash_lists_neither_table(listed):
    listing = listed("a.t", "a.b.t", "a.b.c.t", ("a.b", "t"), ("a.b", "u"))
    assert sorted(keys(listing)) == ["a.b.c.t", "a.b.u", "a.t"]
    assert '["a", "b", "t"] and ["a.b", "t"]' in str(listing.failures["a.b.t"])
    assert not listing.covers("a.b.t")
    assert not listed("a.b.t", ("a.b", "t"), exclude="*.t").failures


@pytest.mark.parametrize("reply", [error(503), error(403), error(404), (0, None), (200, {}), (200, "<html>")])
@pytest.mark.parametrize("where", ["tables", "second page", "children", "views"])
def test_a_failed_namespace_is_no_absence(catalog, listed, where, reply):
    catalog.config["endpoints"] = [*TABLE_ROUTES, VIEW_ROUTE]
    failing = {
        "tables": lambda call: call.path.endswith("/a/tables"),
        "second page": lambda call: call.path.endswith("/a/tables") and "pageToken" in call.query,
        "children": lambda call: call.query.get("parent") == "a",
        "views": lambda call: call.path.endswith("/a/views"),
    }[where]
    catalog.on("", lambda call: reply if failing(call) else None)
    listing = listed("a.1", "a.2", "a.3", "a.deep.t", "ab.t", "b.x", "b.y", exclude="b.y")
    assert list(listing.failures) == ["a"]
    assert {"ab.t", "b.x"} <= set(keys(listing))
    assert [key for key in ("a.1", "a.deep.t", "ab.gone", "b.y", "b.z") if listing.covers(key)] == ["ab.gone", "b.z"]


@pytest.mark.parametrize(
    ("globs", "matters"),
    [
        ({"exclude": "scratch.*"}, False),
        ({"exclude": "scr*"}, False),
        ({"include": "sales.*"}, False),
        ({"include": ["sal[a-z]s.t", "scratchy.*"]}, False),
        ({"exclude": "scratch.t*"}, True),
        ({"exclude": "scratch.?"}, True),
        ({"include": "*.t"}, True),
        ({"include": ["sales.t", "s?ratch.deep.t"]}, True),
    ],
)
def test_a_failed_namespace_matters_only_if_the_globs_reach_it(catalog, listed, globs, matters):
    catalog.on("/scratch/", error(403))
    listing = listed("sales.t", "scratch.t", **globs)
    assert keys(listing) == ["sales.t"]
    assert bool(listing.failures) == bool(catalog.calls_to("/scratch/")) == matters
    assert not listing.covers("scratch.t")


def test_a_page_that_repeats_ends_the_listing(catalog, listed):
    catalog.on("/tables", (200, {"identifiers": [], "next-page-token": "again"}))
    assert "same page" in str(listed("a.t").failures["a"])


@pytest.mark.parametrize("reply", [(200, {"namespaces": [["a"]]}), error(501), error(400, "Nesting is not supported")])
def test_a_catalog_without_nesting(catalog, listed, reply):
    catalog.on("/namespaces$", lambda call: reply if "parent" in call.query else None)
    listing = listed("a.t")
    assert (keys(listing), listing.failures) == (["a.t"], {})


def test_a_view_arrives_with_its_columns_and_sql(catalog):
    catalog.views["a", "v"] = view_document("SELECT id FROM t", field(1, "id", "long"), comment="Ids", owner="kim")
    reader = reader_of(catalog.properties())
    view = reader.describe(*reader.list_tables().tables)
    assert (view.is_view, view.definition, view.comment, view.owner) == (True, "SELECT id FROM t", "Ids", "kim")
    assert [column.data_type for column in view.columns] == ["LONG"]


@pytest.mark.parametrize(("routes", "status"), [(TABLE_ROUTES, 503), (None, 400), (None, 404), (None, 501)])
def test_a_catalog_without_views_gives_its_tables(catalog, listed, routes, status):
    catalog.config["endpoints"] = routes
    catalog.on("/views", error(status))
    listing = listed("a.t")
    assert (keys(listing), listing.failures, listing.covers("a.gone")) == (["a.t"], {}, True)


@pytest.mark.parametrize("status", [401, 403, 404, 503])
def test_a_table_that_cannot_be_loaded_costs_only_itself(catalog, listed, status):
    catalog.on("/tables/x", error(status))
    [table] = listed("b.x").tables
    with pytest.raises(SourceError, match=f"Cannot load b.x: the catalog answered {status}"):
        reader_of(catalog.properties()).describe(table)


@pytest.mark.parametrize(("status", "is_lasting"), [(403, True), (404, False), (503, False)])
def test_only_a_refusal_is_not_worth_another_try(catalog, listed, status, is_lasting):
    catalog.on("/a/tables", error(status))
    assert isinstance(listed("a.t").failures["a"], ConfigurationError) == is_lasting


def test_a_namespace_that_the_catalog_keeps_to_itself_is_no_failure(catalog, listed):
    for name, reply in (("a", error(403)), ("b", error(503)), ("c", (200, {"properties": {"steward": "kim"}}))):
        catalog.on(f"/namespaces/{name}$", reply)
    listing = listed("a.t", "b.t", "c.t", owner_property="steward")
    assert (listing.describe_schema("a"), listing.describe_schema("c").owner) == (None, "kim")
    with pytest.raises(SourceError, match="Cannot load the namespace b"):
        listing.describe_schema("b")
