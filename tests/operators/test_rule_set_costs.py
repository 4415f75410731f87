"""What a rule set asks of the server, and what it imports. Each is counted, and none is timed."""

import subprocess
import sys
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from airflow_provider_omgov.openmetadata import assets
from airflow_provider_omgov.operators import ApplyRulesOperator
from tests.support.tasks import counts, run

SCHEMAS, TABLES = 4, 6


@pytest.fixture
def rules(tmp_path, lake, iceberg, unique):
    """Each schema is a domain, with its own owner and restriction."""
    declared = {"name": unique, "search_access_control_is_on": True, "domains": {}, "rules": {}}
    declared |= {"sources": {unique: {"type": "iceberg", "conn_id": iceberg.conn_id}}, "teams": {unique: {}}}
    for number in range(SCHEMAS):
        name = f"{unique}_{number}"
        declared["teams"][name], declared["domains"][name] = {}, {}
        declared["rules"][name] = {
            "select": {"service": unique, "schema": f"s{number}"},
            "owners": [name],
            "domain": name,
            "tier": "Tier2",
            "tags": ["PersonalData.Personal"],
            "restrict": {"tag": f"{unique}.Hidden{number}", "teams": [unique]},
        }
        for table in range(TABLES):
            lake.create(f"s{number}.t{table}")
    (file := tmp_path / "rules.yaml").write_text(yaml.safe_dump(declared))
    return str(file)


def listed(proxy):
    """The schema that each listing of tables asks for, or "all"."""
    queries = (parse_qs(urlsplit(it.target).query) for it in proxy.requests if it.path == "/tables")
    return sorted(it.get("databaseSchema", ["all"])[0].rpartition(".")[2] for it in queries)


def test_new_tables_are_written_once_and_read_back_by_schema(rules, om, proxy):
    run(ApplyRulesOperator, rules=rules)

    assert [it for it in proxy.writes if it[1].startswith("/tables")] == [("PUT", "/tables/bulk")]
    assert listed(proxy) == ["s0", "s1", "s2", "s3"]
    assert len(om.tags("s3.t5")) == 3


@pytest.mark.parametrize(("few", "listings"), [(SCHEMAS * TABLES, ["all"]), (5, ["all", "s0", "s1", "s2", "s3"])])
def test_a_whole_set_lists_its_service_once_and_asks_nothing_twice(rules, proxy, monkeypatch, few, listings):
    monkeypatch.setattr(assets, "FEW_TABLES", few)
    run(ApplyRulesOperator, rules=rules)
    proxy.reset()

    assert counts(run(ApplyRulesOperator, rules=rules)).keys() == {"unchanged", "skipped"}
    assert (listed(proxy), proxy.writes) == (listings, [])
    asked = Counter(it.target for it in proxy.requests if it.method == "GET")
    assert [target for target, times in asked.items() if times > 1] == []
    assert [target for target in asked if target.startswith(("/roles/", "/policies/"))] == []


def test_a_set_that_reads_no_rows_imports_nothing_for_them(rules):
    script = f"""
import sys
from airflow_provider_omgov.cli import main
assert main(["apply", {rules!r}]) == 0
detection = "airflow_provider_omgov.sources.detection.patterns"  # Airflow 3.1 imports phonenumbers itself
heavy = {{"pyarrow.csv", "duckdb", "sqlglot", "botocore", "metadata", detection}}
print(sorted(sys.modules.keys() & heavy))
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.stdout.splitlines()[-1] == "[]", ended.stderr
