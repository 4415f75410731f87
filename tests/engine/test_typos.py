"""One misspelt name in a selector's list must not hide behind the others."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import (
    BulkTagOperator,
    CurateOperator,
    GovernanceGateOperator,
    PropagateTagsOperator,
    RestrictAccessOperator,
)
from tests.support.payloads import column
from tests.support.tasks import counts, fails, run

PII = "PII.Sensitive"


@pytest.fixture(autouse=True)
def _tables(put_table):
    put_table("orders", [column("id"), column("email"), column("zone")])
    put_table("refunds", [column("id"), column("reason")])


@pytest.mark.parametrize(
    ("where", "said"),
    [
        ({"column": ["id", "emial"]}, 'no column is named "emial" (did you mean "email"?)'),
        ({"column": ["id", "Email"]}, 'no column is named "Email" (did you mean "email"?)'),
        ({"column": "emial"}, 'column=emial: no column is named "emial" (did you mean "email"?)'),
        ({"table": ["orders", "refund"]}, 'no table is named "refund" (did you mean "refunds"?)'),
        ({"schema": "sale"}, 'no schema is named "sale" (did you mean "sales"?)'),
    ],
)
def test_a_slip_fails_the_task_before_any_write(unique, proxy, where, said):
    (failure,) = fails(BulkTagOperator, select=Selector(service=unique, **where), tags=[PII]).report["failures"]
    assert said in failure["reason"]
    assert proxy.writes == []


@pytest.mark.parametrize(
    ("names", "arguments"),
    [
        (["email", "phone", "ssn"], {}),
        (["email", "e_mail"], {}),
        (["email", "tone", "uid"], {}),
        (["email", "[z]ones"], {}),
        (["email", "zones"], {"allow_empty": True}),
        (["email", "reason"], {"only": ["orders"]}),
    ],
)
def test_a_list_may_name_what_is_yet_to_come(unique, om, names, arguments):
    report = run(BulkTagOperator, select=Selector(service=unique, column=names), tags=[PII], **arguments)
    assert (counts(report), om.tags("sales.orders", "email")) == ({"updated": 1}, [PII])


@pytest.mark.parametrize(
    ("present", "named"),
    [
        ("datasource/stops.csv", "datasource/trips.csv"),
        ("orders_2026", "orders_2027"),
        ("orders_2026_01", "orders_2026_10"),
        ("orders_eu", "orders_us"),
        ("prod.orders.created", "prod.orders.updated"),
        ("customer_note", "customer_name"),
        ("invoices", "invoices2"),
    ],
)
def test_a_sibling_that_is_yet_to_come_is_no_slip(unique, put_table, present, named):
    put_table(present, [column("id")])
    report = run(BulkTagOperator, select=Selector(service=unique, table=["orders", named]), tags=[PII])
    assert counts(report) == {"updated": 1}


@pytest.mark.parametrize(
    ("present", "named"),
    [("customers", "costumers"), ("name", "nmae"), ("전화번호", "전화번오"), ("sales_2026.csv", "salse_2026.csv")],
)
def test_a_wrong_letter_or_letters_out_of_order_are_a_slip(unique, put_table, present, named):
    put_table(present, [column("id")])
    failure = fails(BulkTagOperator, select=Selector(service=unique, table=["orders", named]), tags=[PII])
    assert f'(did you mean "{present}"?)' in failure.report["failures"][0]["reason"]


def test_a_column_of_an_excluded_table_is_not_what_was_meant(unique):
    select = Selector(service=unique, column=["email", "reasons"], exclude=["refunds"])
    assert counts(run(BulkTagOperator, select=select, tags=[PII])) == {"updated": 1}


def test_a_slip_prunes_nothing(unique, om):
    run(BulkTagOperator, select=Selector(service=unique, column=["id", "email"]), tags=[PII], prune=True)
    fails(BulkTagOperator, select=Selector(service=unique, column=["id", "emial"]), tags=[PII], prune=True)
    assert om.tags("sales.orders", "email") == [PII]


@pytest.mark.parametrize(
    ("operator", "arguments"),
    [
        (CurateOperator, {"tier": "Tier.Tier1"}),
        (GovernanceGateOperator, {"tags": [PII]}),
        (PropagateTagsOperator, {"tags": [PII]}),
    ],
)
def test_other_tasks_notice_it_too(unique, operator, arguments):
    report = fails(operator, select=Selector(service=unique, table=["orders", "refund"]), **arguments).report
    assert 'did you mean "refunds"?' in report["failures"][-1]["reason"]


def test_a_restriction_that_may_wait_for_its_tables_reports_it(unique, team):
    select = Selector(service=unique, table=["orders", "refund"])
    report = run(
        RestrictAccessOperator,
        select=select,
        tag=f"{unique}_access.Lake",
        teams=[team],
        allow_empty=True,
        search_access_control_is_on=True,
    )
    (skipped,) = [it for it in report["changes"] if it["entity"] == unique]
    assert skipped["detail"] == 'The selector seems misspelt: no table is named "refund" (did you mean "refunds"?)'
