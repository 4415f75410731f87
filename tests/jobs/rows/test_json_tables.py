"""JSON files through the operators."""

from datetime import datetime, timezone

import pytest

from airflow_provider_omgov import FileSource, QualityTest
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from airflow_provider_omgov.sources.files.json import table
from tests.sources.files.json.support import lines
from tests.support.measuring import column_profile, failed_rows, results, sent, series
from tests.support.tasks import fails, run

T = "bucket.t.jsonl"
NOW = datetime.now(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@pytest.fixture
def source(bucket, service_name):
    return FileSource(service=service_name, uri=bucket.as_uri())


@pytest.fixture
def ingest(bucket, source):
    def ingest(*rows):
        (bucket / "t.jsonl").write_bytes(lines(*rows))
        return run(IngestTablesOperator, source=source)

    return ingest


def test_an_untidy_table_is_catalogued_sampled_profiled_and_tested(bucket, source, ingest, om, proxy):
    (bucket / "key.json").write_text('{"private_key": "hunter2"}')
    usual = {"at": NOW, "ID": 0, "none": None, "empty": {}, "items": [{"sku": "a"}], "big": 2**64}
    report = ingest(
        *(
            {"id": n, "code": code, "user": {"contact": f"kim{n}@example.com", "age": n}, **usual}
            | {"votes": {f"lee{n}@example.com": n}}
            for n, code in enumerate([1, "a", {"b": 2}])
        )
    )
    assert om.names() == ["t.jsonl"]
    assert "*.json" in str(report)
    assert "all their values: code" in str(report)
    assert [it["name"] for it in om.part(T, "user")["children"]] == ["contact", "age"]

    run(SampleDataOperator, source=source)
    assert om.sample(T)["rows"][1][:4] == [1, "a", {"contact": "********", "age": 1}, NOW]

    run(ProfileTablesOperator, source=source)
    assert (series(om, T)[0]["rowCount"], column_profile(om, T, "id")["sum"]) == (3, 3)

    recent = {"min": 3, "columnName": "at", "rangeType": "DAY", "rangeInterval": 1}
    tests = [
        QualityTest("t.jsonl", "tableRowInsertedCountToBeBetween", parameters=recent, name="recent"),
        QualityTest("t.jsonl", "columnValuesToBeBetween", "id", {"maxValue": 1}, name="small"),
    ]
    fails(QualityTestsOperator, source=source, tests=tests)
    assert [results(om, T, it)[0]["testCaseStatus"] for it in ("recent", "id.small")] == ["Success", "Failed"]
    assert [row[0] for row in failed_rows(om, T, "id.small")] == [2]
    assert "@example.com" not in sent(proxy)
    assert "hunter2" not in sent(proxy)


def test_a_late_misfit_is_reported_and_no_test_of_its_column_passes(source, ingest, om, monkeypatch):
    for name in ("HEAD_BYTES", "_HEAD_BLOCK_BYTES"):
        monkeypatch.setattr(table, name, 100)
    ingest(*[{"id": 1, "n": 1}] * 20, {"id": 1, "n": "many"})
    assert "line 21 has a text" in str(run(ProfileTablesOperator, source=source))
    assert (column_profile(om, T, "id")["sum"], column_profile(om, T, "n")) == (21, None)
    tests = [QualityTest("t.jsonl", "columnValuesToBeBetween", it, {"maxValue": 1}, name="it") for it in ("id", "n")]
    fails(QualityTestsOperator, source=source, tests=tests)
    assert [results(om, T, it)[0]["testCaseStatus"] for it in ("id.it", "n.it")] == ["Success", "Aborted"]


@pytest.mark.parametrize("meanwhile", [None, "text", {}, {"1": 2}, [{"city": "a"}], {"other": 1}])
def test_a_fields_curation_outlives_a_run_in_which_it_is_no_field(ingest, om, meanwhile):
    usual = {"id": 1, "address": {"city": "Seoul"}}
    ingest(usual)
    om.edit(T, "address.city", description="Where they live")
    om.tag(T, "PII.Sensitive", "address.city")
    ingest(usual | {"address": meanwhile})
    ingest(usual)
    assert om.part(T, "address.city")["description"] == "Where they live"
    assert om.tags(T, "address.city") == ["PII.Sensitive"]


@pytest.mark.parametrize(
    ("newest", "outcome", "verdict"),
    [(NOW, run, "contract is kept"), ("2024-01-02T03:04:05Z", fails, "minutes old")],
    ids=["fresh", "stale"],
)
def test_freshness_goes_by_a_column_of_iso_texts(source, ingest, tmp_path, newest, outcome, verdict):
    ingest({"at": "2020-01-01T09:00:00+09:00"}, {"at": newest})
    (contract := tmp_path / "contract.yaml").write_text("table: t.jsonl\nfreshness: {max_age: 24h, column: at}\n")
    assert verdict in str(outcome(QualityTestsOperator, source=source, contract=str(contract)))
