import json

import pytest

from airflow_provider_omgov import Edge
from airflow_provider_omgov.operators import EmitLineageOperator
from tests.support.payloads import column, ref
from tests.support.proxy import Reply, lose_reply
from tests.support.tasks import counts, fails, run

A, B = "sales.a", "sales.b"


@pytest.fixture
def edge(put_table, om):
    for name in "abc":
        put_table(
            name, [column("x"), column("승차"), column("amount"), column("addr", "STRUCT", children=[column("zip")])]
        )
    return lambda source=A, target=B, **more: Edge(om.fqn(source), om.fqn(target), **more)


def emit(*edges, **arguments):
    return run(EmitLineageOperator, edges=list(edges), **arguments)


def test_edges_and_column_links_are_written_once(edge, om, proxy):
    edges = [
        edge(columns={"x": ["승차", "addr.zip"]}, sql="select a"),
        edge(columns={"addr.zip": "x"}),
        edge("sales.c"),
    ]
    planned = emit(*edges, dry_run=True)
    assert (counts(planned), proxy.writes) == ({"created": 2}, [])
    assert emit(*edges) == planned
    assert om.links(A, B) == [("addr.zip", "x"), ("x", "addr.zip"), ("승차", "x")]
    assert (om.edge(A, B)["sqlQuery"], om.links("sales.c", B)) == ("select a", [])
    proxy.reset()
    assert (counts(emit(*edges)), proxy.writes) == ({"unchanged": 2}, [])


def test_what_others_drew_stays(edge, om, bot, unique):
    bot.ok("PUT", "/services/pipelineServices", {"name": unique, "serviceType": "CustomPipeline"})
    pipeline = bot.ok("PUT", "/pipelines", {"name": "theirs", "service": unique})
    om.draw(A, B, [("x", "x")], sqlQuery="theirs", description="By hand", pipeline=ref(pipeline, "pipeline"))
    assert counts(emit(edge(columns={"x": ["x", "amount"], "amount": "amount"}, sql="ours"))) == {"updated": 1}
    stored = om.edge(A, B)
    assert om.links(A, B) == [("amount", "amount"), ("amount", "x"), ("x", "x")]
    assert (stored["sqlQuery"], stored["description"], stored["pipeline"]["id"], stored["source"]) == (
        "theirs",
        "By hand",
        pipeline["id"],
        "Manual",
    )
    [claims] = json.loads(om.table(B)["extension"]["omgov"])["edges"].values()
    assert list(claims.values()) == [{"links": {"amount": ["amount"], "x": ["amount"]}}]


def test_a_link_drawn_during_the_run_stays(edge, om, proxy):
    emit(edge())
    proxy.on("PATCH", "/lineage", lambda _: om.draw(A, B, [("amount", "amount")]))
    emit(edge(columns={"x": "x"}))
    assert om.links(A, B) == [("amount", "amount"), ("x", "x")]


def test_our_own_sql_is_kept_up_to_date(edge, om):
    for sql in ("select a", "select b", None):
        emit(edge(sql=sql))
    assert om.edge(A, B)["sqlQuery"] == "select b"


def test_a_lost_reply_doubles_no_link(edge, om, proxy):
    emit(edge())
    proxy.on("PATCH", "/lineage", lose_reply)
    emit(edge(columns={"x": "x"}))
    assert om.links(A, B) == [("x", "x")]


def test_a_wrong_column_costs_its_edge_and_no_other(edge, om):
    failure = fails(
        EmitLineageOperator, edges=[edge(columns={"x": "x"}), edge(columns={"amout": "x"}), edge("sales.c")]
    )
    assert f'{om.fqn(B)} has no column "amout" (did you mean "amount"?); no edge was written' in failure.message
    assert (counts(failure.report), om.edge(A, B), failure.retried) == ({"created": 1, "failed": 1}, None, False)


def test_an_unknown_table_is_named_with_the_nearest(edge, put_table, om):
    put_table("dir/trips.csv")
    failure = fails(EmitLineageOperator, edges=[Edge(f"{om.service}.default.sales.dir/trips.csv", om.fqn(B))])
    assert f'did you mean "{om.fqn("sales.dir/trips.csv")}"' in failure.message


def test_an_edge_that_does_not_read_back_is_a_failure(edge, proxy):
    proxy.on("PUT", "/lineage", Reply(200))
    assert "does not read back" in fails(EmitLineageOperator, edges=[edge()]).message


def test_an_end_may_be_a_topic(edge, bot, om, unique):
    bot.ok("PUT", "/services/messagingServices", {"name": unique, "serviceType": "CustomMessaging"})
    fields = [{"name": "Order", "dataType": "RECORD", "children": [{"name": "total", "dataType": "INT"}]}]
    topic = bot.ok(
        "PUT",
        "/topics",
        {"name": "orders", "service": unique, "partitions": 1, "messageSchema": {"schemaFields": fields}},
    )
    emit(Edge(f"topic:{unique}.orders", om.fqn(B), columns={"amount": "total"}))
    [link] = bot.ok("GET", f"/lineage/getLineageEdge/{topic['id']}/{om.table(B)['id']}")["edge"]["columnsLineage"]
    assert link["fromColumns"] == [f"{unique}.orders.Order.total"]


def test_only_picks_edges_by_either_end(edge, om):
    assert counts(emit(edge(), edge("sales.c"), only="sales.c")) == {"created": 1}
    assert om.edge(A, B) is None
    assert "allow_empty" in fails(EmitLineageOperator, edges=[edge()], only="nothing").message
