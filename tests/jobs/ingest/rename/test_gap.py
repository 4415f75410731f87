"""What is downstream stays protected while a renamed table's edges are on no live entity."""

from functools import partial

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.jobs.rows.masking.linked_columns import LinkedColumns
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.operators import IngestTablesOperator, PropagateTagsOperator
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

A, NEW, NEXT, PII = "sales.a", "sales.new", "sales.next", "PII.Sensitive"


@pytest.fixture(params=[("POST", "/tables"), ("PUT", "/lineage")], ids=["not built", "not copied"])
def interrupt(request, lake, iceberg, ingest, om, proxy):
    for key in (A, NEXT):
        lake.create(key)
    ingest()
    om.tag(A, PII, "id")
    om.draw(A, NEXT, [("id", "id")])

    def interrupt():
        lake.rename(A, NEW)
        proxy.on(*request.param, Reply.of(403, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()

    return interrupt


def test_a_carried_tag_is_not_withdrawn(interrupt, ingest, om, unique):
    carry = partial(run, PropagateTagsOperator, select=Selector(service=unique), tags=[PII], ownership_mark=unique)
    carry()
    interrupt()
    carry(prune=True)
    assert om.tags(NEXT, "id") == [PII]
    ingest()
    om.untag(NEW, PII, "id")
    carry(prune=True)
    assert om.tags(NEXT, "id") == []


def test_a_linked_column_stays_masked(interrupt, ingest, om):
    def linked():
        with OpenMetadataHook().server() as server:
            links, table = LinkedColumns(server, (), False, lambda _: ()), server.assets.find("table", om.fqn(NEXT))
            return [path for path, _ in links.of(table, Sensitivity.of(table, (), False))]

    interrupt()
    assert linked() == ["id"]
    ingest()
    om.untag(NEW, PII, "id")
    assert linked() == []
