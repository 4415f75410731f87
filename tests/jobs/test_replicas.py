"""A server with two replicas, of which only the first has learned this provider's custom property."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.openmetadata.endpoint import Endpoint
from airflow_provider_omgov.openmetadata.errors import NotFoundError, StaleReplicaError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.operators import BulkTagOperator, IngestTablesOperator, RestrictAccessOperator
from airflow_provider_omgov.sandbox.server import Sandbox
from tests.support.caller import Caller
from tests.support.scripted_lake import field
from tests.support.tasks import counts, fails, run

ADVICE = "restart all its replicas"
PII = "PII.Sensitive"


@pytest.fixture
def sandbox():
    with Sandbox(replicas=2) as sandbox:
        sandbox.replicas.balance([0])
        yield sandbox
        sandbox.replicas.restart()


@pytest.fixture
def server_url(sandbox):
    return sandbox.url


@pytest.fixture
def admin(sandbox):
    return Caller(sandbox.url, sandbox.admin_token)


@pytest.fixture
def bot(sandbox):
    return Caller(sandbox.url, sandbox.bot_token)


@pytest.fixture
def refused(sandbox):
    """Runs a task on the second replica, sees it fail with the advice, and then follows that."""

    def refused(operator, **arguments):
        sandbox.replicas.balance([1])
        failure = fails(operator, **arguments)
        assert (ADVICE in failure.message, failure.retried) == (True, True), failure.message
        sandbox.replicas.restart()
        return failure.report

    return refused


@pytest.fixture
def ingested(lake, ingest, om):
    lake.create("sales.a")
    lake.create("sales.b")
    ingest()
    om.put_sample("sales.a", ["1", "ann@example.org"])


def test_the_first_run_says_to_restart_and_the_next_finishes(sandbox, lake, iceberg, ingest, om):
    lake.create("sales.a")
    sandbox.replicas.balance([0, 0, 1, 1, 1])
    assert ADVICE in fails(IngestTablesOperator, source=iceberg).message
    sandbox.replicas.restart()
    ingest()
    assert (om.names(), counts(ingest())) == (["a"], {"unchanged": 1})


def test_a_new_table_in_a_batch(ingested, refused, lake, iceberg):
    lake.create("sales.c")
    refused(IngestTablesOperator, source=iceberg)


def test_a_dropped_table_is_not_reported_as_deleted_while_it_is_there(ingested, refused, lake, iceberg, ingest, om):
    lake.drop("sales.a")
    assert "deleted" not in counts(refused(IngestTablesOperator, source=iceberg))
    assert om.names() == ["a", "b"]
    assert counts(ingest())["deleted"] == 1


def test_a_renamed_table_is_not_made_twice(ingested, refused, lake, iceberg, ingest, om):
    om.edit("sales.a", description="Ours")
    lake.rename("sales.a", "sales.c")
    refused(IngestTablesOperator, source=iceberg)
    assert om.names() == ["a", "b"]
    ingest()
    assert (om.names(), om.table("sales.c")["description"]) == (["b", "c"], "Ours")


def test_a_sample_that_must_go_is_not_passed_over(ingested, refused, lake, iceberg, ingest, om):
    lake.alter("sales.a", [field(1, "id", "long")])
    refused(IngestTablesOperator, source=iceberg)
    ingest()
    assert om.sample("sales.a") is None


def test_a_named_table_is_not_taken_for_absent(ingested, refused, om):
    tagging = {"select": Selector(service=om.service, database="default", schema="sales", table="a"), "tags": [PII]}
    refused(BulkTagOperator, **tagging)
    run(BulkTagOperator, **tagging)
    assert om.tags("sales.a") == [PII]


def test_a_restriction_is_not_reported_as_done(ingested, refused, admin, om):
    admin.ok("PUT", "/teams", {"name": "outside", "teamType": "Group"})
    restriction = {"select": Selector(service=om.service), "tag": "DataAccess.Lake", "teams": ["outside"]}
    restriction |= {"admin_conn_id": "as_admin", "enable_search_access_control": True}
    refused(RestrictAccessOperator, **restriction)
    run(RestrictAccessOperator, **restriction)
    assert om.tags("sales.a") == om.tags("sales.b") == ["DataAccess.Lake"]


def test_only_a_missing_entity_is_absent(ingested, sandbox, om):
    table, http = om.table("sales.a"), Http(Endpoint(url=sandbox.url, token=sandbox.bot_token, connection="it"))
    sandbox.replicas.balance([1])
    with pytest.raises(StaleReplicaError, match='"omgov"'):
        http.find(om.route("sales.a"), fields="extension")
    with pytest.raises(StaleReplicaError):
        http.delete(f"/tables/{table['id']}")
    for route in ("/teams/name/table", "/services/pipelineServices/name/pipeline", om.route("sales.table")):
        with pytest.raises(NotFoundError):
            http.get(route)
