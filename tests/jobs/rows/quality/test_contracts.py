import os
import time
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from tests.sources.iceberg.builder import field
from tests.support.lake import register
from tests.support.measuring import EVER, csv_table, iceberg_table, make_test
from tests.support.payloads import add, ref
from tests.support.proxy import lose_reply
from tests.support.tasks import counts, fails, run

pytestmark = pytest.mark.needs("data contracts")

T = "sales.t"
FIELDS = [field(1, "id", "long"), field(2, "amount", "decimal(9, 2)"), field(3, "at", "timestamptz")]
CONTRACT = """
table: sales.t
name: orders
schema:
  - {name: id, type: bigint, required: true}
  - {name: amount, type: "decimal(9, 2)"}
  - {name: at}
extra_columns: false
tests:
  - {test: columnValuesToBeUnique, column: id}
  - {test: columnValuesToBeNotNull, column: amount, warn: true}
freshness: {max_age: 2h, column: at}
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "contract.yaml").write_text(CONTRACT)
    return path


@pytest.fixture
def table(iceberg, lake_folder):
    return iceberg_table(lake_folder, iceberg, FIELDS, [(1, None, datetime.now(timezone.utc) - timedelta(hours=1))])


def stored(om, key=T):
    return om.admin.ok("GET", f"/dataContracts/entity?entityId={om.table(key)['id']}&entityType=table")


def outcomes(om):
    return om.admin.ok("GET", f"/dataContracts/{stored(om)['id']}/results?{EVER}")["data"]


def test_a_kept_contract_is_registered_once_and_has_one_result_a_run(om, iceberg, table, file, proxy):
    proxy.reset()
    assert counts(run(QualityTestsOperator, source=iceberg, contract=file, dry_run=True)) == {"created": 4}
    assert proxy.writes == []
    proxy.on("PUT", "/results", lose_reply)
    context = {"dag_run": SimpleNamespace(start_date=datetime.now(timezone.utc))}
    QualityTestsOperator(task_id="task", source=iceberg, contract=file).execute(context)
    contract = stored(om)
    assert [it["dataType"] for it in contract["schema"]] == ["LONG", "DECIMAL", "TIMESTAMPZ"]
    assert (len(contract["qualityExpectations"]), contract["sla"]) == (3, {"maxLatency": {"value": 2, "unit": "hour"}})
    proxy.reset()
    QualityTestsOperator(task_id="task", source=iceberg, contract=file).execute(context)
    assert {path.rpartition("/")[2] for _, path in proxy.writes} == {"results", "failedRowsSample"}
    assert [it["contractExecutionStatus"] for it in outcomes(om)] == ["Success"]


@pytest.mark.parametrize("is_ingested", [False, True])
def test_each_breach_is_listed(om, iceberg, table, file, lake_folder, is_ingested):
    run(QualityTestsOperator, source=iceberg, contract=file)
    table.evolve(FIELDS[0], field(2, "amount", "decimal(12, 2)"), field(3, "when", "timestamptz"))
    table.add([(1, None, None)])
    register(lake_folder, T, table.commit().save())
    if is_ingested:
        run(IngestTablesOperator, source=iceberg)
    failure = fails(QualityTestsOperator, source=iceberg, contract=file)
    result = outcomes(om)[0]
    for breach in (
        'column "amount" is DECIMAL(12,2), not DECIMAL(9,2)',
        'column "at" is missing',
        'column "when" is not in the contract',
        "its freshness is unknown",
        "test id_columnValuesToBeUnique: 2 of 2 rows share their value",
    ):
        assert breach in failure.message
        assert breach in result["result"]
    assert (result["contractExecutionStatus"], result["qualityValidation"]["failed"]) == ("Failed", 1)
    assert (result["schemaValidation"]["failedFields"], len(stored(om)["schema"])) == (["amount", "at", "when"], 3)


def test_an_edited_file_updates_the_contract_and_keeps_what_people_added(om, iceberg, table, file):
    run(QualityTestsOperator, source=iceberg, contract=file)
    daily = {"interval": 1, "unit": "day"}
    om.admin.ok("PATCH", f"/dataContracts/{stored(om)['id']}", [add("/sla/refreshFrequency", daily)])
    file.write_text(CONTRACT.replace("2h", "30 minutes"))
    assert "is 60 minutes old; at most 30" in fails(QualityTestsOperator, source=iceberg, contract=file).message
    assert stored(om)["sla"] == {"refreshFrequency": daily, "maxLatency": {"value": 30, "unit": "minute"}}
    assert outcomes(om)[0]["slaValidation"] == {"latencyMet": False}


def test_somebody_elses_contract_is_not_replaced(om, iceberg, table, file):
    om.admin.ok("PUT", "/dataContracts", {"name": "theirs", "entity": {"id": om.table(T)["id"], "type": "table"}})
    assert 'already has the contract "theirs"' in fails(QualityTestsOperator, source=iceberg, contract=file).message


def test_an_unreadable_table_aborts_its_contract(om, iceberg, table, file, lake_folder):
    next((lake_folder / T).glob("*.parquet")).unlink()
    assert "could not be checked" in fails(QualityTestsOperator, source=iceberg, contract=file).message
    assert outcomes(om)[0]["contractExecutionStatus"] == "Aborted"


def test_freshness_by_commit(iceberg, table, file, lake_folder):
    file.write_text("table: sales.t\nfreshness: {max_age: 1d}")
    assert "minutes old" in fails(QualityTestsOperator, source=iceberg, contract=file).message
    table.add([(2, None, None)])
    table.commit().document["snapshots"][-1]["timestamp-ms"] = int(time.time() * 1000)
    register(lake_folder, T, table.save())
    assert counts(run(QualityTestsOperator, source=iceberg, contract=file)) == {"updated": 1}


def test_a_csv_file_is_checked_to_its_last_row(om, files, bucket, file, monkeypatch):
    monkeypatch.setattr("airflow_provider_omgov.sources.files.csv.grid.HEAD_ROWS", 2)
    csv_table(bucket, files, "a,b,c\n1,1,1\n2,2,2\n")
    columns = "[{name: a, type: int}, {name: b, type: long}, {name: c, type: double}]"
    file.write_text(f"table: t.csv\nschema: {columns}\nfreshness: {{max_age: 1h}}")
    run(QualityTestsOperator, source=files, contract=file)
    csv_table(bucket, files, "a,b,c\n1,1,1\n2,2,2\nx,2.5,2.5\n")
    os.utime(bucket / "t.csv", (0, time.time() - 7200))
    message = fails(QualityTestsOperator, source=files, contract=file).message
    assert (
        'column "a" has 1 value(s) that are not INT; column "b" is FLOAT, not LONG; its newest data is 120' in message
    )


def edit(om, *operations):
    om.admin.ok("PATCH", f"/dataContracts/{stored(om)['id']}", list(operations))


def test_terms_that_people_add_are_kept_and_their_tests_count(om, iceberg, table, file):
    file.write_text("table: sales.t\ndescription: ours\ntests: [{test: columnValuesToBeUnique, column: id}]")
    run(QualityTestsOperator, source=iceberg, contract=file)
    theirs = make_test(om, T, "many", "tableRowCountToEqual", value=9)["id"]
    sla, schema = {"maxLatency": {"value": 24, "unit": "hour"}}, [{"name": "id", "dataType": "LONG"}]
    attach = add("/qualityExpectations/-", {"id": theirs, "type": "testCase"})
    edit(om, add("/description", "mine"), add("/sla", sla), add("/schema", schema), attach)
    file.write_text(file.read_text().replace("Unique", "NotNull"))
    fails(QualityTestsOperator, source=iceberg, contract=file)
    after = stored(om)
    assert (after["description"], after["sla"], [it["name"] for it in after["schema"]]) == ("mine", sla, ["id"])
    assert [it["id"] == theirs for it in after["qualityExpectations"]] in ([True, False], [False, True])
    assert outcomes(om)[0]["result"] == "test many: rowCount is 1; expected 9"


def test_a_promise_edited_in_the_ui_stays_and_aborts_the_contract(om, iceberg, table, file):
    run(QualityTestsOperator, source=iceberg, contract=file)
    edit(om, add("/sla/maxLatency", theirs := {"value": 3, "unit": "hour"}))
    assert "its freshness was changed" in fails(QualityTestsOperator, source=iceberg, contract=file).message
    assert (stored(om)["sla"]["maxLatency"], outcomes(om)[0]["contractExecutionStatus"]) == (theirs, "Aborted")
    file.write_text(CONTRACT.replace("2h", "3h"))
    run(QualityTestsOperator, source=iceberg, contract=file)
    file.write_text(CONTRACT.partition("freshness")[0])
    run(QualityTestsOperator, source=iceberg, contract=file)
    assert not stored(om).get("sla")


def test_a_contract_is_not_kept_by_skipping_its_tests(om, iceberg, table, file):
    assert "it matches skip" in fails(QualityTestsOperator, source=iceberg, contract=file, skip="*Unique").message


def test_tests_of_one_name_on_two_columns_both_count(om, iceberg, table, file):
    tests = (f"{{test: columnValuesToBeNotNull, column: {column}, name: filled}}" for column in ("amount", "id"))
    file.write_text(f"table: sales.t\ntests: [{', '.join(tests)}]")
    fails(QualityTestsOperator, source=iceberg, contract=file)
    assert outcomes(om)[0]["contractExecutionStatus"] == "Failed"


def test_a_data_products_contract_is_not_taken_for_the_tables(om, admin, iceberg, table, file, unique):
    domain = admin.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
    product = admin.ok("PUT", "/dataProducts", {"name": unique, "description": "d", "domains": [unique]})
    weekly = {"maxLatency": {"value": 7, "unit": "day"}, "availabilityTime": "09:00"}
    body = {"name": "orders", "entity": ref(product, "dataProduct"), "entityStatus": "Approved", "sla": weekly}
    theirs = admin.ok("PUT", "/dataContracts", body)
    om.edit(T, domains=[ref(domain, "domain")], dataProducts=[ref(product, "dataProduct")])
    assert stored(om)["inherited"]

    file.write_text(CONTRACT.partition("freshness")[0])
    for _ in range(2):
        run(QualityTestsOperator, source=iceberg, contract=file)
    assert (stored(om)["id"] != theirs["id"], stored(om)["sla"]["inherited"]) == (True, True)
    file.write_text(CONTRACT)
    run(QualityTestsOperator, source=iceberg, contract=file)
    assert stored(om)["sla"] == {"maxLatency": {"value": 2, "unit": "hour"}}
    assert admin.ok("GET", f"/dataContracts/{theirs['id']}")["version"] == theirs["version"]
