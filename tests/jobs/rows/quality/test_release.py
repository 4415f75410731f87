"""Tests and contracts that no task of their claimant looks after any more."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import GovernanceGateOperator, QualityTestsOperator
from airflow_provider_omgov.spec.jobs.tables import ReleaseTestsSpec
from tests.sources.iceberg.builder import field
from tests.support.measuring import iceberg_table
from tests.support.payloads import add, ref
from tests.support.runner import runner
from tests.support.tasks import fails, run

T = "sales.t"
CONTRACT = """
table: sales.t
description: Orders.
schema: [{name: id}]
tests:
  - {test: columnValuesToBeNotNull, column: id, name: has_id}
  - {test: tableRowCountToEqual, parameters: {value: 2}, name: two}
"""


@pytest.fixture
def check(iceberg, lake_folder, tmp_path, unique):
    """Runs a contract of which one test fails."""
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,), (None,)])
    (file := tmp_path / "contract.yaml").write_text(CONTRACT)
    return lambda: fails(QualityTestsOperator, source=iceberg, contract=file, ownership_mark=unique)


@pytest.fixture
def release(unique):
    def release(**arguments):
        with runner(f"{unique}_records") as it:
            it.apply(plan := it.plan([ReleaseTestsSpec(claimant=unique, **arguments)]))
        assert not it.report.failures
        return plan

    return release


def contract_of(om):
    reply = om.admin("GET", f"/dataContracts/entity?entityId={om.table(T)['id']}&entityType=table")
    return reply.json() if reply.ok else None


@pytest.mark.needs("data contracts")
def test_a_database_that_is_no_longer_kept_loses_its_tests_and_contracts(om, check, release, unique, proxy):
    release(keep=f"{unique}.default")
    check()
    om.add_test(T, "id")
    gate = {"select": Selector(service=unique), "require_passing_tests": True, "require_owner": False}
    fails(GovernanceGateOperator, **gate)
    proxy.reset()
    assert release(keep=f"{unique}.default").steps == []
    assert not [it for it in proxy.requests if "/tables" in it.path or "/dataQuality" in it.path]

    assert sum(step.withdraws for step in release().steps) == 3
    assert (om.tests(T), contract_of(om)) == (["id.filled"], None)
    run(GovernanceGateOperator, **gate)
    proxy.reset()
    assert release().steps == []
    assert not [it for it in proxy.requests if "/tables" in it.path]

    check()
    assert (len(om.tests(T)), len(contract_of(om)["qualityExpectations"])) == (3, 2)


@pytest.mark.parametrize("edit", ["description", "owners", "displayName"])
@pytest.mark.needs("data contracts")
def test_what_people_have_edited_stays(om, check, release, unique, person, edit):
    check()
    value = [ref({"id": person.id}, "user")] if edit == "owners" else "Ask first."
    om.admin.ok("PATCH", f"/dataContracts/{contract_of(om)['id']}", [add(f"/{edit}", value)])
    case = om.admin.ok("GET", f"/dataQuality/testCases/name/{om.fqn(T)}.two")
    om.admin.ok("PATCH", f"/dataQuality/testCases/{case['id']}", [add("/parameterValues/0/value", "3")])
    assert [it.action for it in release(services=unique).changes if it.kind == "contract of"] == ["skipped"]
    assert om.tests(T) == ["two"]
    assert [it["id"] for it in contract_of(om)["qualityExpectations"]] == [case["id"]]
    assert release(services=unique).steps == []
    check()
    assert contract_of(om)["description"] == (value if edit == "description" else "Orders.")
