import uuid
from urllib.parse import quote

import pytest

from tests.support.payloads import now, ref


@pytest.fixture
def put_contract(bot, table):
    return lambda name="c", **fields: bot(
        "PUT", "/dataContracts", {"name": name, "entity": ref(table, "table"), **fields}
    )


@pytest.mark.needs("data contracts")
def test_a_table_has_one_contract_over_columns_that_exist(bot, table, put_contract):
    lookup = f"/dataContracts/entity?entityId={table['id']}&entityType=table"
    column = {"name": "id", "dataType": "STRING"}  # a wrong type is accepted
    assert bot("GET", lookup).status_code == 404
    assert put_contract(schema=[column | {"name": "nope"}]).status_code == 400
    assert put_contract(schema=[column, column]).status_code == 400
    assert [put_contract(name, schema=[column]).status_code for name in "ccd"] == [201, 200, 400]
    assert bot.ok("GET", lookup)["fullyQualifiedName"] == f"{table['fullyQualifiedName']}.dataContract_c"


@pytest.mark.needs("data contracts")
def test_a_contracts_result_needs_an_id_and_replaces_its_like(bot, put_contract):
    contract = put_contract().json()
    route = f"/dataContracts/{contract['id']}/results"
    result = {
        "dataContractFQN": contract["fullyQualifiedName"],
        "timestamp": now(),
        "contractExecutionStatus": "Failed",
    }
    assert (bot("GET", f"{route}/latest").status_code, bot("PUT", route, result).status_code) == (400, 500)
    result["id"] = str(uuid.uuid4())
    for status in ("Failed", "Success"):
        bot.ok("PUT", route, result | {"contractExecutionStatus": status})
    assert len(bot.ok("GET", route)["data"]) == 1
    assert bot.ok("GET", f"{route}/latest")["contractExecutionStatus"] == "Success"


def test_profiler_settings_name_known_columns(bot, table):
    route = f"/tables/{table['id']}/tableProfilerConfig"
    assert bot("PUT", route, {"excludeColumns": ["nope"]}).status_code == 400
    bot.ok("PUT", route, {"excludeColumns": ["id"]})
    assert bot.ok("GET", route)["tableProfilerConfig"]["excludeColumns"] == ["id"]


def test_operations_are_replaced_and_column_profiles_deleted(bot, table):
    at, route = now() - 10, f"/tables/{quote(table['fullyQualifiedName'])}"
    for rows in (1, 2):
        body = {"tableProfile": {"timestamp": at + rows}, "columnProfile": [{"name": "id", "timestamp": at + rows}]}
        operation = {"timestamp": at, "operation": "INSERT", "rowsAffected": rows}
        bot.ok("PUT", f"/tables/{table['id']}/tableProfile", body | {"systemProfile": [operation]})
    bot.ok("DELETE", f"{route}.id/column/{at + 1}/profile")
    span = f"startTs={at}&endTs={at + 9}"
    assert bot.ok("GET", f"{route}/systemProfile?{span}")["data"] == [operation]
    assert [it["timestamp"] for it in bot.ok("GET", f"{route}.id/columnProfile?{span}")["data"]] == [at + 2]


@pytest.mark.needs("the check of a test's parameters")
def test_a_case_takes_only_its_definitions_parameters(bot, table):
    link, values = f"<#E::table::{table['fullyQualifiedName']}>", [{"name": "least", "value": "1"}]
    body = {"name": "c", "testDefinition": "tableRowCountToBeBetween", "entityLink": link, "parameterValues": values}
    assert bot("PUT", "/dataQuality/testCases", body).status_code == 400
