"""The server refuses a renamed table's new entity, for a value that was valid when a person entered it."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import CurateOperator, IngestTablesOperator
from tests.support.payloads import add, ref
from tests.support.scripted_lake import field
from tests.support.tasks import fails, run

A, B, NEW, PII = "sales.a", "sales.b", "sales.new", "PII.Sensitive"


@pytest.fixture(
    params=["foreign key", pytest.param("custom property", marks=pytest.mark.needs("enums that can shrink"))]
)
def correct(request, lake, ingest, om, admin, unique, server_version):
    """Gives `a` such a value, and returns the edit that takes it off."""

    def allow(*values):
        table, enum = (admin.ok("GET", f"/metadata/types/name/{it}") for it in ("table", "enum"))
        config = {"config": {"values": values, "multiSelect": False}}
        body = {"name": unique, "description": "d", "propertyType": ref(enum, "type"), "customPropertyConfig": config}
        admin.ok("PUT", f"/metadata/types/{table['id']}", body)

    lake.create(A)
    lake.create(B)
    ingest()
    om.tag(A, PII, "email")
    run(CurateOperator, select=Selector(service=unique, table="a"), properties={"steward": "Finance"})
    if request.param == "custom property":
        allow("old", "new")
        om.edit(A, **{f"extension/{unique}": ["old"]})
        allow("new")
        return lambda: admin.ok("PATCH", om.route(A), [add(f"/extension/{unique}", ["new"])])
    if server_version < (2, 0):
        pytest.skip("this server refuses to close an entity whose key is out of date")
    key = {"constraintType": "FOREIGN_KEY", "columns": ["id"], "referredColumns": [f"{om.fqn(B)}.id"]}
    om.edit(A, tableConstraints=[key])
    lake.alter(B, [field(2, "email")])
    ingest()
    return lambda: om.edit(A, tableConstraints=[])


def test_the_old_entity_is_shown_until_a_person_corrects_it(correct, lake, iceberg, ingest, om):
    om.draw(B, A)
    lake.rename(A, NEW)
    for _ in range(2):
        assert f"correct that on {om.fqn(A)}" in fails(IngestTablesOperator, source=iceberg).message
        assert om.names() == ["a", "b"]
    correct()
    om.edit(A, description="Meanwhile")
    ingest()
    assert (om.names(), om.table(NEW)["description"], om.tags(NEW, "email")) == (["b", "new"], "Meanwhile", [PII])
    assert om.edge(B, NEW) is not None


@pytest.mark.usefixtures("correct")
def test_a_table_whose_old_entity_is_anothers_by_now_is_built_without_it(lake, iceberg, ingest, om):
    lake.rename(A, NEW)
    lake.create(A)
    failure = fails(IngestTablesOperator, source=iceberg)
    assert ("created without its" in failure.message, failure.retried) == (True, False)
    assert om.table(NEW)["extension"]["steward"] == "Finance"
    assert (om.names(), om.tags(NEW, "email")) == (["a", "b", "new"], [PII])
    ingest()
    assert "former" not in om.table(A)["extension"]["omgov"]
