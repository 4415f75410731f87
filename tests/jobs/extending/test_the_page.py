"""docs/guides/add-a-format.md, run as it is written."""

import re
import subprocess
import sys
from functools import partial
from types import ModuleType

import pytest

from airflow_provider_omgov import Edge, extending, operators
from airflow_provider_omgov.operators import EmitLineageOperator, IngestTablesOperator, ProfileTablesOperator
from tests.support.dag_run import events_of, green, run_dag
from tests.support.extending_page import DAG_FILE, OPERATOR, PAGE, SHOP, SOURCE, execute
from tests.support.measuring import series
from tests.support.tasks import counts, fails, run

PUBLIC = """Arguments Change ColumnFacts ColumnSpec Commit ConfigurationError ContentError Facts Flag Listing OmgovError
PartitionSpec SchemaSpec Snapshot Source SourceError SourceReader TableRef TableSpec Text Texts WholeNumber columns_of
snapshot_of"""


@pytest.fixture
def module(monkeypatch):
    def load(name, code):
        monkeypatch.setitem(sys.modules, name, made := ModuleType(name))
        exec(compile(code, f"{name}.py", "exec"), vars(made))
        return made

    return load


@pytest.fixture
def shop(module, tmp_path, unique):
    path = execute(tmp_path / "shop.db", SHOP)
    return module("sqlite_source", SOURCE).SqliteSource(service=unique, path=str(path), exclude="main.tmp_*")


def test_the_dag_ingests_samples_profiles_and_tests(module, shop, om):
    def run_all():
        return run_dag(module("shop", DAG_FILE).dag, service=shop.service, path=shop.path)

    green(run_all())
    assert om.names() == ["odd `name", "orders"]
    types = [it["dataType"] for it in om.table("main.orders")["columns"]]
    assert types == ["LONG", "STRING", "DOUBLE", "STRING", "BINARY"]
    first, second = om.sample("main.orders")["rows"]
    assert (first[2:], second[2:]) == ([10.5, "01234", None], [20, None, "0x00ff"])
    assert "example.com" not in str([first, second])
    [profile] = series(om, "main.orders")
    assert (profile["rowCount"], profile.get("sizeInByte"), profile.get("customMetrics")) == (2, None, None)
    assert len(om.tests("main.orders")) == 1

    execute(shop.path, 'INSERT INTO orders (id) VALUES (3); DROP TABLE "odd `name"')
    outcomes = run_all()
    assert [name for name, it in outcomes.items() if it.error] == ["test"]
    assert (om.names(), len(om.sample("main.orders")["rows"])) == (["orders"], 3)
    assert sorted(it["rowCount"] for it in series(om, "main.orders")) == [2, 3]


def test_a_cell_of_another_type_fails_its_table_and_is_not_quoted(shop, caplog):
    run(IngestTablesOperator, source=shop)
    execute(shop.path, "UPDATE orders SET amount = 'hunter-two'")
    failure = fails(ProfileTablesOperator, source=shop)
    assert re.search(r"orders: the reader of SqliteSource failed in batches: Arrow.*sqlite_source\.py", failure.message)
    assert counts(failure.report) == {"created": 1, "failed": 1}
    assert "hunter" not in failure.message + str(failure.report) + caplog.text


def test_its_tables_get_asset_events_a_link_and_lineage_by_location(shop, om):
    task = IngestTablesOperator(task_id="ingest", source=shop)
    assert om.fqn("main.orders") in str(events_of(task))
    assert task.page_url.endswith(f"/database/{om.service}.default")
    run(EmitLineageOperator, edges=[Edge(f"file://{shop.path}/orders", om.fqn("main.odd `name"))])
    assert om.edge("main.orders", "main.odd `name") is not None


def test_the_operator(module, shop, om, person):
    operator = module("owners", OPERATOR).RequireOwnersOperator
    run(IngestTablesOperator, source=shop)
    failing = partial(fails, operator, tables=om.fqn("main.orders"))
    assert (failing().message, failing().retried) == (f"{om.fqn('main.orders')}: it has no owner", False)
    om.edit("main.orders", owners=[{"id": person.id, "type": "user"}])
    assert counts(run(operator, tables=str([om.fqn("main.orders")]))) == {"unchanged": 1}
    assert "has no plan to approve" in failing(approved_plan="abc").message
    assert "has no spec_type" in fails(operators.GovernanceOperator).message


def test_the_public_names_stay_and_are_on_the_page():
    assert "GovernanceOperator" in operators.__all__
    assert sorted(extending.__all__) == PUBLIC.split()
    assert [name for name in extending.__all__ if not re.search(rf"\b{name}\b", PAGE)] == []


def test_declaring_a_source_imports_nothing_heavy():
    check = "import sys; assert not {'airflow', 'pyarrow', 'numpy'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", f"{SOURCE}\n{check}"], check=True)
