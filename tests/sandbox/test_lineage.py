import pytest

from tests.support.payloads import add, column, ref


@pytest.fixture
def ends(put_table):
    return put_table("a").json(), put_table("b").json()


@pytest.fixture
def fqn(schema):
    return lambda name: f"{schema['fullyQualifiedName']}.{name}"


@pytest.fixture
def put_edge(bot, ends):
    def put(caller=bot, **details):
        edge = {"fromEntity": ref(ends[0], "table"), "toEntity": ref(ends[1], "table"), "lineageDetails": details}
        return caller("PUT", "/lineage", {"edge": edge})

    return put


@pytest.fixture
def read_edge(bot, ends):
    return lambda: bot.ok("GET", f"/lineage/getLineageEdge/{ends[0]['id']}/{ends[1]['id']}")["edge"]


@pytest.mark.needs("the upkeep of column links")
def test_unknown_columns_are_dropped_silently(put_edge, read_edge, fqn):
    links = [
        {"fromColumns": [fqn("a.id"), fqn("a.nope")], "toColumn": fqn("b.id")},
        {"fromColumns": [fqn("a.nope")], "toColumn": fqn("b.email")},
        {"fromColumns": [fqn("a.id")], "toColumn": fqn("b.nope")},
    ]
    assert put_edge(columnsLineage=links).status_code == 200
    assert read_edge()["columnsLineage"] == [{"fromColumns": [fqn("a.id")], "toColumn": fqn("b.id")}]


def test_patch_keeps_the_rest_and_can_be_guarded(bot, ends, put_edge, read_edge):
    put_edge(sqlQuery="q")
    path = f"/lineage/table/{ends[0]['id']}/table/{ends[1]['id']}"
    bot.ok("PATCH", path, [{"op": "test", "path": "/sqlQuery", "value": "q"}, add("/description", "d")])
    assert not bot("PATCH", path, [{"op": "test", "path": "/sqlQuery", "value": "x"}, add("/description", "e")]).ok
    assert (read_edge()["sqlQuery"], read_edge()["description"]) == ("q", "d")


@pytest.mark.parametrize(
    ("changed", "target"),
    [(column("id", "LONG"), None), (column("key"), None), (column("ID"), "b.ID")],
    ids=["retyped", "renamed", "recased"],
)
@pytest.mark.needs("the upkeep of column links")
def test_links_follow_only_a_recased_column(put_table, put_edge, read_edge, fqn, v2, changed, target):
    put_edge(sqlQuery="q", columnsLineage=[{"fromColumns": [fqn("a.id")], "toColumn": fqn("b.id")}])
    put_table("b", [changed])
    edge = read_edge()
    assert [link["toColumn"] for link in edge["columnsLineage"]] == ([fqn(target)] if target else [])
    assert edge.get("sqlQuery") == ("q" if v2 else None)


@pytest.mark.needs("the upkeep of column links")
def test_1_12_unlinks_a_new_column_when_the_next_patch_folds_in(bot, ends, put_edge, read_edge, fqn, v2):
    path = f"/tables/{ends[1]['id']}"
    bot.ok("PATCH", path, [add("/columns/-", column("new"))])
    put_edge(columnsLineage=[{"fromColumns": [fqn("a.id")], "toColumn": fqn("b.new")}])
    bot.ok("PATCH", path, [add("/description", "d")])
    assert len(read_edge()["columnsLineage"]) == (1 if v2 else 0)


@pytest.mark.needs("permissions on an edge's ends")
def test_soft_deleted_end_stays_in_the_graph_and_allows_only_a_delete(bot, ends, put_edge):
    a, b = ends
    put_edge()
    bot.ok("DELETE", f"/tables/{a['id']}")
    assert [node["deleted"] for node in bot.ok("GET", f"/lineage/table/{b['id']}")["nodes"]] == [True]
    assert [node["id"] for node in bot.ok("GET", f"/lineage/table/{a['id']}")["nodes"]] == [b["id"]]
    assert bot("GET", f"/lineage/table/name/{a['fullyQualifiedName']}").status_code == put_edge().status_code == 404
    bot.ok("DELETE", f"/lineage/table/{a['id']}/table/{b['id']}")
    assert bot.ok("GET", f"/lineage/table/{b['id']}")["upstreamEdges"] == []


def test_hard_delete_takes_the_edges_along(bot, ends, put_edge):
    put_edge()
    bot.ok("DELETE", f"/tables/{ends[0]['id']}?hardDelete=true")
    assert bot.ok("GET", f"/lineage/table/{ends[1]['id']}")["upstreamEdges"] == []


def test_ordinary_user_may_not_edit_lineage(person, put_edge):
    assert put_edge(person).status_code == 403
