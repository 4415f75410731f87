"""A rule set over a bucket of many formats."""

import pytest
from airflow.sdk import DAG

from airflow_provider_omgov import governance_tasks
from tests.jobs.conftest import bucket  # noqa: F401
from tests.support import rules_files
from tests.support.dag_run import run_dag
from tests.support.mixed_bucket import TABLES, write_mixed


@pytest.fixture
def rules(tmp_path, bucket, unique):  # noqa: F811
    write_mixed(bucket)
    everything = f"""\
    name: {unique}
    sources:
      sheets: {{type: files, service: {unique}, uri: "{bucket.as_uri()}", formats: excel, sample: true}}
      rest: {{type: files, service: {unique}, uri: "{bucket.as_uri()}", formats: [csv, parquet, json, delta]}}
    assets:
      {unique}.default.bucket."budget.xlsx/2025": {{columns: {{id: {{tags: [PII.Sensitive]}}}}}}
    tests:
      - {{table: budget.xlsx/2024, test: columnValuesToBeNotNull, column: id, name: filled}}
      - {{table: stops, test: columnValuesToBeUnique, column: id, name: unique}}
      - {{table: {unique}.default.bucket."clicks.jsonl", test: columnValuesToBeUnique, column: id, name: unique}}
    contracts: [{{file: contracts/orders.yaml, source: rest}}]
    """
    contract = "table: sales/orders\nname: promise\nschema: [{name: id, required: true}]\n"
    return rules_files.write(tmp_path / "rules", {"all.yaml": everything, "contracts/orders.yaml": contract})


def test_it_is_planned_applied_tested_and_exported(omgov, rules, om, unique, tmp_path):
    assert [omgov(it, rules).status for it in ("validate", "plan", "apply", "plan")] == [0, 2, 0, 0]
    assert om.names() == TABLES
    with DAG("d") as dag:
        governance_tasks(rules=str(rules), group_id="g")
    assert set(run_dag(dag)) == {"g.apply", "g.sample_sheets", "g.test_sheets", "g.test_rest"}
    assert om.sample("bucket.budget.xlsx/2025")["rows"][0] == ["********"] * 2
    assert (om.tests("bucket.budget.xlsx/2024"), om.tests("bucket.stops")) == (["id.filled"], ["id.unique"])
    assert om.tests("bucket.sales/orders")
    assert om.tests("bucket.clicks.jsonl")

    om.edit("bucket.budget.xlsx/2024", description="Typed by a person")
    assert omgov("export", unique, "--out", out := tmp_path / "out").status == omgov("validate", out).status == 0
    assert any("budget.xlsx/2024" in it.read_text() for it in out.rglob("*.yaml"))


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [("formats: excel", "formats: exel", 3, 'did you mean "excel"'), ("json, delta", "json, excel", 4, "same names")],
)
def test_a_mistake_is_named_with_its_line(rules, old, new, line, message):
    (rules / "all.yaml").write_text((rules / "all.yaml").read_text().replace(old, new))
    problem = rules_files.problems_of(rules)[0]
    assert (f"all.yaml:{line}" in problem, message in problem) == (True, True), problem
