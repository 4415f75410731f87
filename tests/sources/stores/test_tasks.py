"""GCS and Azure through the operators and the command, wherever a file can be named."""

import json
from urllib.parse import quote

import pyarrow as pa
import pytest
from pyarrow import parquet

from airflow_provider_omgov import CsvSource, Edge, FileSource, Selector
from airflow_provider_omgov.cli import main
from airflow_provider_omgov.operators import (
    ApplyRulesOperator,
    EmitLineageOperator,
    ImportGlossaryOperator,
    IngestTablesOperator,
    OwnerReportOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.jobs.conftest import om, proxy  # noqa: F401 (fixtures)
from tests.support.buckets import OnAzure, OnGcs
from tests.support.tasks import counts, fails, run

pytestmark = pytest.mark.stack
ROWS = pa.table({"id": [1, 2, 3], "email": ["a@example.com", "b@example.com", "c@example.com"]})


@pytest.fixture(params=[OnGcs, OnAzure])
def bucket(request, monkeypatch):
    return request.param(monkeypatch)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    from deltalake import DeltaTable, write_deltalake

    lake = (folder := tmp_path_factory.mktemp("mixed")) / "lake"
    parquet.write_to_dataset(ROWS.append_column("day", [["a b", "a b", "c"]]), lake / "orders", partition_cols=["day"])
    write_deltalake(lake / "delta", ROWS)
    write_deltalake(lake / "delta", ROWS, mode="append")
    DeltaTable(lake / "delta").delete("id = 1")
    (lake / "events.jsonl").write_text("\n".join(map(json.dumps, ROWS.to_pylist())))
    ROWS.to_pandas().to_excel(lake / "book.xlsx", sheet_name="People", index=False)
    ROWS.to_pandas().to_csv(lake / "100% #1?.csv", index=False)
    return folder


def test_a_mixed_bucket(bucket, mixed, om, admin):  # noqa: F811
    bucket.copy(mixed)
    source = FileSource(service=om.service, uri=f"{bucket.uri}/lake", conn_id=bucket.conn_id)
    rows = {"orders": 3, "delta": 4, "events.jsonl": 3, "book.xlsx/People": 3, "100% #1?.csv": 3}
    assert counts(run(IngestTablesOperator, source=source)) == {"created": 5}
    run(SampleDataOperator, source=source)
    run(ProfileTablesOperator, source=source)
    for name, count in rows.items():
        table = om.table(f"{bucket.name}.lake/{name}")
        sample = admin.ok("GET", f"/tables/{table['id']}/sampleData")["sampleData"]["rows"]
        assert (len(sample), "example.com" in str(sample)) == (count, False)
        assert (
            admin.ok("GET", f"/tables/{quote(table['fullyQualifiedName'], safe='')}/tableProfile/latest")["profile"][
                "rowCount"
            ]
            == count
        )
    edge = Edge(f"{bucket.standard_uri}/lake/orders/day=c", f"{bucket.uri}/lake/book.xlsx/People")
    assert counts(run(EmitLineageOperator, edges=[edge])) == {"created": 1}
    assert om.edge(f"{bucket.name}.lake/orders", f"{bucket.name}.lake/book.xlsx/People")

    bucket.delete("lake/events.jsonl")
    respelled = FileSource(service=om.service, uri=f"{bucket.standard_uri}/lake/", conn_id=bucket.conn_id)
    assert counts(run(IngestTablesOperator, source=respelled)) == {"deleted": 1, "unchanged": 4}


def test_a_delta_log_may_name_its_container_by_the_blob_endpoint(tmp_path, om, monkeypatch):  # noqa: F811
    from deltalake import write_deltalake

    bucket = OnAzure(monkeypatch)
    write_deltalake(folder := tmp_path / "lake/t", ROWS)
    [log] = folder.glob("_delta_log/*.json")
    own = f"wasbs://{bucket.name}@lakehouse.blob.core.windows.net/t/"
    log.write_text(text := log.read_text().replace('"path":"', f'"path":"{own}'))
    assert own in text
    bucket.copy(folder.parent)
    source = FileSource(service=om.service, uri=bucket.uri, conn_id=bucket.conn_id)
    run(IngestTablesOperator, source=source)
    run(SampleDataOperator, source=source)
    assert len(om.sample(f"{bucket.name}.t")["rows"]) == 3


def test_a_tasks_own_files(bucket, om):  # noqa: F811
    a, b = (om.fqn(f"{bucket.name}.data/{name}.csv") for name in "ab")
    bucket.fill(
        {"data/a.csv": "id,n\n1,2\n", "data/b.csv": "id,n\n1,2\n", "terms.csv": "name,description\nTerm,Text\n"}
    )
    bucket.fill({"edges.yaml": json.dumps([{"source": a, "target": b}])})
    bucket.fill({"tests.yaml": "tests: [{table: data/a.csv, test: columnValuesToBeUnique, column: id}]"})
    source, login = (
        CsvSource(service=om.service, uri=f"{bucket.uri}/data", conn_id=bucket.conn_id),
        {"aws_conn_id": bucket.conn_id},
    )
    assert counts(run(IngestTablesOperator, source=source)) == {"created": 2}
    assert counts(run(EmitLineageOperator, file=f"{bucket.uri}/edges.yaml", **login)) == {"created": 1}
    assert "Term" in str(run(ImportGlossaryOperator, glossary=om.service, file=f"{bucket.uri}/terms.csv", **login))
    assert "id_columnValuesToBeUnique" in str(
        run(QualityTestsOperator, source=source, tests=f"{bucket.uri}/tests.yaml", **login)
    )
    missing = fails(EmitLineageOperator, file=f"{bucket.uri}/edges", **login)
    assert ("is not a file" in missing.message, missing.retried) == (True, False)

    run(OwnerReportOperator, folder=f"{bucket.uri}/reports", select=Selector(service=om.service), **login)
    assert any(it.key.endswith(".html") and it.size for it in bucket.store().files("reports/")[0])


def test_a_rule_set_and_the_files_that_it_names(bucket, om, capsys):  # noqa: F811
    source = {"type": "files", "uri": f"{bucket.uri}/data", "conn_id": bucket.conn_id}
    rules = {"name": om.service, "sources": {om.service: source}, "glossaries": {om.service: "../terms.csv"}}
    bucket.fill(
        {
            "data/a.csv": "id,n\n1,2\n",
            "set/main/rules.yaml": json.dumps(rules | {"contracts": [f"{bucket.uri}/set/contract.yaml"]}),
            "set/contract.yaml": "table: data/a.csv\nschema: [{name: id}]",
            "set/terms.csv": "name,description\nTerm,Text\n",
            "set-old/rules.yaml": "[",
        }
    )
    words = ["plan", f"{bucket.standard_uri}/set", "--aws-conn-id", bucket.conn_id]
    assert main(words) == 2
    assert "data/a.csv" in capsys.readouterr().out
    assert "Term" in str(run(ApplyRulesOperator, rules=f"{bucket.uri}/set", aws_conn_id=bucket.conn_id))
    assert main(words) == 0
