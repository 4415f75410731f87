import threading

import pytest
from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.generated import lineage as explicit
from openlineage.client.uuid import generate_new_uuid

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.operators import BulkTagOperator, EmitLineageOperator
from tests.support.proxy import HANG_UP, Reply


@pytest.fixture
def emit(put_table, unique):
    put_table("a")
    put_table("b")

    def emit(state=RunState.COMPLETE, output="sales.b", facets=None, **config):
        transport = {"type": "airflow_provider_omgov.transport.OpenMetadataTransport", "namespaces": {"db": unique}}
        event = RunEvent(
            eventType=state,
            eventTime="2025-01-01T00:00:00+00:00",
            run=Run(str(generate_new_uuid()), facets or {}),
            job=Job("airflow", f"{unique}.load"),
            inputs=[InputDataset("db", "sales.a")],
            outputs=[OutputDataset("db", output)],
        )
        OpenLineageClient(config={"transport": transport | config}).emit(event)

    return emit


def test_a_completed_task_gives_an_edge_that_names_its_dag(emit, om, unique, proxy):
    emit(RunState.START)
    emit(RunState.FAIL)
    assert proxy.requests == []
    emit()
    assert (
        om.edge("sales.a", "sales.b")["pipeline"]["id"] == om.admin.ok("GET", f"/pipelines/name/airflow.{unique}")["id"]
    )


def test_no_fault_reaches_the_task_and_each_is_logged(emit, proxy, caplog):
    emit(output="sales.nowhere")
    emit(conn_id="missing")
    proxy.reset()
    proxy.on("GET", "", Reply(503), times=-1)
    emit()
    assert len(proxy.requests) == 1
    assert [word in caplog.text for word in ("sales.nowhere", 'no connection "missing"', "503")] == [True] * 3


def test_a_silent_server_is_given_up_on(emit, proxy, caplog):
    released = threading.Event()
    proxy.on("GET", "/tables", lambda _: released.wait(60) and HANG_UP, times=-1)
    emit(seconds=1)
    released.set()
    assert "timed out" in caplog.text or "too slow" in caplog.text


def test_our_operators_give_facets_which_the_transport_leaves_alone(emit, om, unique, proxy):
    tagging = BulkTagOperator(task_id="t", select=Selector(service=unique, table="a"), tags=["Tier.Tier1"])
    lineage = EmitLineageOperator(
        task_id="l", edges=[Edge(om.fqn("sales.b"), om.fqn("sales.a"), columns={"id": "email"})]
    )
    tagged, drawn = (
        (task.execute({}), task.get_openlineage_facets_on_complete(None))[1] for task in (tagging, lineage)
    )
    assert (tagged.run_facets["omgov"].counts["updated"], [it.name for it in tagged.outputs]) == (
        1,
        [om.fqn("sales.a")],
    )
    [link] = drawn.outputs[0].facets["columnLineage"].fields["id"].inputFields
    assert ([it.name for it in drawn.inputs], link.field) == ([om.fqn("sales.b")], "email")
    proxy.reset()
    emit(facets=drawn.run_facets)
    assert proxy.requests == []


def test_a_lineage_facet_is_enough(put_table, om, unique):
    put_table("a")
    put_table("b")
    email = explicit.LineageFieldEntry([explicit.LineageDatasetInput("db", "sales.a", field="email")])
    facet = explicit.LineageJobFacet(entries=[explicit.LineageDatasetEntry("db", "sales.b", fields={"id": email})])
    event = RunEvent(
        eventType=RunState.COMPLETE,
        eventTime="2025-01-01T00:00:00+00:00",
        run=Run(str(generate_new_uuid())),
        job=Job("airflow", f"{unique}.load", {"lineage": facet}),
    )
    transport = {"type": "airflow_provider_omgov.transport.OpenMetadataTransport", "namespaces": {"db": unique}}
    OpenLineageClient(config={"transport": transport | {"seconds": 60}}).emit(event)
    assert om.links("sales.a", "sales.b") == [("email", "id")]
