"""Restrictions and sensitive tags under the SDK's own SQLite connector. SDK 1.12 patches a table, and 2.0 puts it."""

import json
from functools import partial

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import IngestionWorkflowOperator, RestrictAccessOperator
from tests.addons.sdk_workflows.test_faults import BROKEN, om, source  # noqa: F401
from tests.support.payloads import tags_of
from tests.support.tasks import fails, run

# ruff: noqa: F811 (the imported fixtures)
pytestmark = pytest.mark.stack  # only for its time: it loads the SDK

STAFF, SENSITIVE = "main.staff", "PII.Sensitive"


@pytest.fixture
def task(source):
    return partial(IngestionWorkflowOperator, config=source.config())


@pytest.fixture
def restrict(admin, person, unique):
    admin.ok("PUT", "/teams", {"name": unique, "teamType": "Group", "users": [person.id]})
    arguments = {"tag": f"{unique}.Hidden", "teams": [unique], "search_access_control_is_on": True, "allow_empty": True}
    return lambda prune=False, **select: run(
        RestrictAccessOperator, "restrict", select=Selector(service=unique, **select), prune=prune, **arguments
    )


@pytest.fixture
def staff(source, task, om):
    """Gives the table other columns. It starts with a sensitive `ssn` among three."""
    source.define(staff="id int, ssn text, city varchar(9)")
    run(task)
    om.tag(STAFF, SENSITIVE, "ssn")
    return lambda columns: source.define(staff=columns)


def sensitive(om, key=STAFF):
    table = om.table(key)
    return [part["name"] for part in (table, *table["columns"]) if SENSITIVE in tags_of(part)]


def test_all_that_a_workflow_creates_is_hidden_from_its_first_write(task, restrict, om, person, proxy, unique):
    restrict()
    proxy.reset()
    run(task)
    routes = ("/services/databaseServices", "/databases", "/databaseSchemas", "/tables")
    writes = [it for it in proxy.requests if it.method != "GET" and it.path.startswith(routes)]
    rows = [row for it in writes for row in (json.loads(it.body) if "bulk" in it.path else [json.loads(it.body)])]
    assert [tags_of(row) for row in rows] == [[f"{unique}.Hidden"]] * 5
    assert person("GET", om.route("main.orders")).status_code == 403
    proxy.reset()
    restrict()
    assert proxy.writes == []
    restrict(table="big", prune=True)
    assert [person("GET", om.route(key)).status_code for key in ("main.orders", "main.big")] == [200, 403]


def test_a_new_parent_ends_up_visible_if_it_holds_an_excluded_table(task, restrict, om, person, unique):
    restrict(exclude="big")
    run(task)
    parents = [f"/services/databaseServices/name/{unique}", f"/databaseSchemas/name/{unique}.default.main"]
    paths = [*parents, om.route("main.big"), om.route("main.orders")]
    assert [person("GET", path).status_code for path in paths] == [200, 200, 200, 403]


def test_nothing_is_created_while_the_restrictions_cannot_be_read(source, task, om, proxy):
    run(task)
    source.define(refunds="id int")
    proxy.on("GET", "/policies", BROKEN, times=-1)
    assert fails(task).retried
    assert "refunds" not in om.names()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("id int, tax_id text, city varchar(9)", "tax_id"),
        ("tax_id text, id int, city varchar(9)", "tax_id"),
        ("id int, ssn int, city varchar(9)", "ssn"),
    ],
)
def test_a_changed_column_keeps_its_tags_in_the_same_write(staff, task, om, proxy, columns, expected):
    staff(columns)
    seen = []

    def look_after(request):
        reply = request.forward()
        seen.append(sensitive(om))
        return reply

    for method in ("PUT", "PATCH"):
        proxy.on(method, "/tables", look_after, times=-1)
    run(task)
    assert ([] in seen, sensitive(om)) == (False, [expected])


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_a_column_whose_case_changes_is_tagged_again(staff, task, om, proxy, is_cut_short):
    """The server drops its tags whatever the request says."""
    staff("id int, SSN text, city varchar(9), more int")
    if is_cut_short:
        proxy.on("*", "/tables", lambda _: om.table(STAFF)["columns"][-1]["name"] != "city" and BROKEN, times=-1)
        fails(task)
        assert sensitive(om) == []
        proxy.reset()
    run(task)
    assert sensitive(om) == ["SSN"]
    om.untag(STAFF, SENSITIVE, "SSN")
    run(task)
    assert sensitive(om) == []


def test_a_table_whose_sensitive_column_cannot_be_followed_fails_alone(staff, source, task, om):
    staff("id int, tax_id text, city varchar(9), note text")
    source.define(refunds="id int")
    for _ in range(2):
        failure = fails(task)
        assert [it["entity"] for it in failure.report["failures"]] == [om.fqn(STAFF)]
        assert ("ssn is gone while tax_id, note" in failure.message, failure.retried) == (True, False)
    assert (sensitive(om), "refunds" in om.names()) == (["ssn"], True)
    om.untag(STAFF, SENSITIVE, "ssn")
    run(task)
    assert om.part(STAFF, "tax_id")


def test_a_sensitive_column_that_returns_is_sensitive_again(staff, task, om):
    staff("id int, city varchar(9)")
    run(task)
    staff("id int, ssn text, city varchar(9), note text")
    run(task)
    assert sensitive(om) == ["ssn"]


@pytest.mark.parametrize("deletes", [False, True])
def test_a_renamed_table_keeps_its_sensitive_tags(staff, source, om, deletes):
    task = partial(IngestionWorkflowOperator, config=source.config(markDeletedTables=deletes))
    source.sql("DROP TABLE staff")
    source.define(
        same="id int, ssn text, city varchar(9)",
        wider="id int, SSN text, city varchar(9), note text",
        renamed="id int, tax_id text, city varchar(9)",
        unclear="id int, tax_id int, city varchar(9)",
        unlike="id int, ssn text, a int, b int",
    )
    report = run(task)
    expected = {"same": ["ssn"], "wider": ["SSN"], "renamed": ["tax_id"], "unclear": ["unclear"], "unlike": []}
    assert {name: sensitive(om, f"main.{name}") for name in expected} == expected
    assert f"+{SENSITIVE} on tax_id" in str(report["changes"])
    om.untag("main.same", SENSITIVE, "ssn")
    run(task)
    assert sensitive(om, "main.same") == []


def test_beside_a_table_that_stays_only_its_copy_is_tagged(staff, source, task, om):
    source.sql("ALTER TABLE staff RENAME TO staff_old")
    source.define(staff="id int, ssn text, city varchar(9)", shops="id int, name text, city varchar(9)")
    run(task)
    run(task)
    assert [sensitive(om, f"main.{name}") for name in ("staff", "staff_old", "shops")] == [["ssn"], ["ssn"], []]


def test_the_next_run_tags_a_renamed_table_that_a_failed_one_made(staff, source, task, om, proxy):
    source.sql("ALTER TABLE staff RENAME TO people")
    proxy.on("*", "/tables", lambda _: "people" in om.names() and BROKEN, times=-1)
    fails(task)
    assert sensitive(om, "main.people") == []
    proxy.reset()
    run(task)
    assert sensitive(om, "main.people") == ["ssn"]


@pytest.mark.parametrize(("name", "column"), [("staff", "ssn"), ("staff", "SSN"), ("staff", "tax_id"), ("hr", "ssn")])
def test_a_deleted_table_that_returns_is_sensitive_again(staff, source, task, om, admin, name, column):
    source.sql("DROP TABLE staff")
    admin.ok("DELETE", f"/tables/{om.table(STAFF)['id']}")
    source.define(**{name: f"id int, {column} text, city varchar(9)"})
    run(task)
    assert sensitive(om, f"main.{name}") == [column]


def test_a_pasted_space_makes_no_second_service(source, om):
    config = source.config()
    config["source"]["serviceName"] += " "
    run(IngestionWorkflowOperator, config=config)
    assert om.names() == ["big", "orders"]
