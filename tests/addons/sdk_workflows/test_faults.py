"""Faults that tests/faults meets only by chance, one by one, under the SDK's own SQLite connector."""

from functools import partial

import pytest

from airflow_provider_omgov.operators import IngestionWorkflowOperator
from tests.addons.sdk_workflows.forked import TIME_OUT
from tests.addons.sdk_workflows.sqlite import Sqlite
from tests.support.catalog import Catalog
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

pytestmark = pytest.mark.stack  # only for its time: it loads the SDK

ORDERS, VIEW = "main.orders", "main.big"
OF_VIEWS = {"kind": "DatabaseLineage", "processQueryLineage": False}
BROKEN = Reply.of(500, {"code": 500, "message": "no"})


@pytest.fixture
def om(admin, unique):
    return Catalog(admin, unique)


@pytest.fixture
def source(tmp_path, unique):
    source = Sqlite(tmp_path, unique)
    source.define(orders="id int, total int")
    source.view("big", "SELECT id, total FROM orders")
    return source


@pytest.fixture
def ingest(source, om, proxy):
    """The task, once it has run."""
    run(task := partial(IngestionWorkflowOperator, config=source.config()))
    return task


@pytest.fixture
def lineage(source, ingest, om):
    """The task, which has a link to add to a person's edge."""
    om.draw(ORDERS, VIEW, [("id", "id")], description="By hand")
    return partial(IngestionWorkflowOperator, config=source.config(**OF_VIEWS))


def test_a_table_that_could_not_be_restored_is_not_made_anew(ingest, om, proxy, server_version):
    if server_version >= (2, 0):
        pytest.skip("this SDK leaves restoring to the server")
    om.edit(ORDERS, displayName="Sales")
    om.admin.ok("DELETE", f"/tables/{om.table(ORDERS)['id']}")
    proxy.on("PUT", "/tables/restore", BROKEN)
    assert fails(ingest).retried
    run(ingest)
    assert (om.table(ORDERS)["deleted"], om.table(ORDERS).get("displayName")) == (False, "Sales")


def test_a_table_that_a_stale_replica_denies_is_not_made_anew(source, ingest, om, proxy, server_version):
    if server_version >= (2, 0):
        pytest.skip("this SDK does not read a table before it writes it")
    om.edit(ORDERS, displayName="Sales")
    source.define(orders="id int, total int, note text")
    stale = Reply.of(404, {"code": 404, "message": "omgov instance for table not found"})
    proxy.on("GET", f"/tables/name/{om.fqn(ORDERS)}", stale, times=100)
    assert "restart all its replicas" in fails(ingest).message
    assert (om.table(ORDERS).get("displayName"), len(om.table(ORDERS)["columns"])) == ("Sales", 2)


def test_an_edge_that_could_not_be_patched_is_not_drawn_anew(lineage, om, proxy):
    proxy.on("PATCH", "/lineage", BROKEN)
    assert fails(lineage).retried
    assert om.edge(ORDERS, VIEW).get("description") == "By hand"


def test_overlapping_runs_add_a_link_once(lineage, om, proxy):
    proxy.on("PATCH", "/lineage", lambda _: run(lineage))
    assert fails(lineage).retried
    assert om.links(ORDERS, VIEW) == [("id", "id"), ("total", "total")]


def test_a_read_that_times_out_is_repeated(lineage, om, proxy):
    proxy.on("GET", "/lineage/getLineageEdge", TIME_OUT, times=2)
    run(lineage)
    assert om.links(ORDERS, VIEW) == [("id", "id"), ("total", "total")]


def test_a_lost_read_fails_the_task_though_the_same_read_succeeds_later(source, ingest, om, proxy):
    source.view("small", "SELECT id FROM orders")
    run(ingest)
    proxy.on("GET", f"/tables/name/{om.fqn(ORDERS)}", BROKEN, times=2)  # the SDK has two ways to find it
    assert "answered 500" in fails(IngestionWorkflowOperator, config=source.config(**OF_VIEWS)).message
    assert [om.edge(ORDERS, view) for view in (VIEW, "main.small")].count(None) == 1
