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


@pytest.fixture
def short_head(monkeypatch):
    for name in ("HEAD_BYTES", "_HEAD_BLOCK_BYTES", "_BLOCK_BYTES"):
        monkeypatch.setattr(table, name, 100)


@pytest.fixture
def verdict(source, tmp_path):
    def verdict(outcome, terms):
        (contract := tmp_path / "contract.yaml").write_text(f"table: t.jsonl\n{terms}\n")
        return str(outcome(QualityTestsOperator, source=source, contract=str(contract)))

    return verdict


def test_late_fractions_are_measured_with_the_whole_numbers(source, ingest, om, short_head, verdict):
    usual = {"id": 2**60, "price": 10, "in": {"tax": 1, "all": [1]}}
    later = [{"price": 19.5}, {"in": {"tax": 0.5}}, {"in": {"tax": 1, "all": [0.5]}}]
    ingest(*(row for odd in later for row in [*[usual] * 9, usual | odd]))
    report = str(run(ProfileTablesOperator, source=source))
    assert ("price is long but holds fractions" in report, "not read" in report) == (True, False)
    assert [column_profile(om, T, it)["sum"] for it in ("price", "in.tax")] == [309.5, 29.5]
    test = QualityTest("t.jsonl", "columnValuesToBeBetween", "price", {"maxValue": 19}, name="it")
    fails(QualityTestsOperator, source=source, tests=[test])
    assert failed_rows(om, T, "price.it") == [[str(2**60), 19.5, usual["in"]]]
    assert "is FLOAT, not LONG" in verdict(fails, "schema: [{name: price, type: long}]")


@pytest.mark.parametrize(
    ("later", "status"),
    [({"kim": 1}, "Aborted"), pytest.param({"in": {"kim": 1}}, "Success", marks=pytest.mark.needs("data contracts"))],
)
def test_a_late_field_is_reported_and_no_test_passes_for_lack_of_it(
    source, ingest, om, proxy, short_head, verdict, later, status
):
    ingest(*[{"in": {"a": 1}}] * 20, {"in": {"b": 1}}, *[{"in": {"a": 1}}] * 20, later)
    assert "line 21 has a field that the first rows lack" in str(run(ProfileTablesOperator, source=source))
    tests = [
        QualityTest("t.jsonl", "tableColumnCountToEqual", parameters={"columnCount": 1}, name="count"),
        QualityTest("t.jsonl", "tableColumnToMatchSet", parameters={"columnNames": "in"}, name="set"),
        QualityTest("t.jsonl", "tableColumnNameToExist", parameters={"columnName": "in"}, name="has"),
    ]
    outcome = run if status == "Success" else fails
    outcome(QualityTestsOperator, source=source, tests=tests)
    assert [results(om, T, it.name)[0]["testCaseStatus"] for it in tests] == [status, status, "Success"]
    verdict(outcome, "extra_columns: false\nschema: [{name: in}]")
    assert "may not be in the contract" in verdict(fails, "extra_columns: false\nschema: [{name: in.a}]")
    assert "kim" not in sent(proxy)


@pytest.mark.needs("data contracts")
def test_a_contracts_types_are_checked_against_the_values(ingest, verdict):
    ingest({"n": 1, "big": 2**40, "day": "2024-01-02", "at": "2024-01-02T03:04:05Z", "in": {"n": 1}})
    kept = {"n": "int", "big": "double", "day": "date", "at": "string", "in.n": "long"}
    broken = {"n": "string", "big": "int", "day": "long", "at": "date", "in.n": "boolean"}
    for outcome, promised in ((run, kept), (fails, broken)):
        found = verdict(outcome, f"schema: {[{'name': name, 'type': kind} for name, kind in promised.items()]}")
    assert all(f'column "{name}"' in found for name in broken)


def test_a_late_misfit_is_reported_and_no_test_of_its_column_passes(source, ingest, om, short_head):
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
    ("newest", "outcome", "words"),
    [(NOW, run, "contract is kept"), ("2024-01-02T03:04:05Z", fails, "minutes old")],
    ids=["fresh", "stale"],
)
@pytest.mark.needs("data contracts")
def test_freshness_goes_by_a_column_of_iso_texts(ingest, verdict, newest, outcome, words):
    ingest({"at": "2020-01-01T09:00:00+09:00"}, {"at": newest})
    assert words in verdict(outcome, "freshness: {max_age: 24h, column: at}")
