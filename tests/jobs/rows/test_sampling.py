import json
import logging
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, SampleDataOperator
from tests.support.lake import register_real_tables, sqlite_catalog
from tests.support.payloads import label, now
from tests.support.proxy import Reply
from tests.support.scripted_lake import field
from tests.support.tasks import counts, fails, run

MASK, PII, KEY = "********", "PII.Sensitive", "bucket.a.csv"


@pytest.fixture
def sample(files):
    return partial(run, SampleDataOperator, source=files)


@pytest.fixture
def publish(files, bucket):
    def publish(text):
        (bucket / "a.csv").write_text(text)
        run(IngestTablesOperator, source=files)

    return publish


@pytest.fixture
def iceberg_table(lake_folder, ingest):
    def make(rows):
        catalog = sqlite_catalog(lake_folder)
        catalog.create_namespace("sales")
        data = pa.Table.from_pylist(rows)
        table = catalog.create_table("sales.a", data.schema)
        table.append(data)
        ingest()
        return table

    return make


def everything_shown(proxy, caplog, *more):
    bodies = [json.loads(request.body) for request in proxy.requests if request.body]
    return json.dumps([bodies, [request.path for request in proxy.requests], caplog.text, more], ensure_ascii=False)


def test_a_sample_is_written_once_and_again_when_the_options_change(publish, sample, om, proxy):
    publish("n,name\n" + "".join(f"{n},역{n}\n" for n in range(60)))
    proxy.reset()
    assert (counts(sample(dry_run=True)), proxy.writes) == ({"created": 1}, [])
    sample()
    assert om.sample(KEY) == {"columns": ["n", "name"], "rows": [[str(n), f"역{n}"] for n in range(50)]}
    proxy.reset()
    assert (counts(sample()), proxy.writes) == ({"unchanged": 1}, [])
    assert counts(sample(rows=3)) == {"updated": 1}
    assert len(om.sample(KEY)["rows"]) == 3


def test_a_table_that_was_never_ingested_fails(publish, bucket, files):
    publish("a,b\n1,2\n")
    (bucket / "new.csv").write_text("a,b\n1,2\n")
    failure = fails(SampleDataOperator, source=files)
    assert counts(failure.report) == {"created": 1, "failed": 1}
    assert "IngestTablesOperator first" in failure.message


def test_the_real_iceberg_tables_are_sampled(lake_folder, iceberg, om, monkeypatch):
    expected = register_real_tables(lake_folder, monkeypatch)
    run(IngestTablesOperator, source=iceberg)
    assert counts(run(SampleDataOperator, source=iceberg)) == {"created": 6}
    for name in om.names():
        assert len(om.sample(f"real.{name}")["rows"]) == min(expected[name]["row_count"], 50)
    assert sorted(om.sample("real.equality_deletes")["rows"]) == [[4, "d", "2025-01-04"], [5, "e", "2025-01-05"]]
    assert "1571effb-facd-42a3-90e9-0af522e9b6c2" in [row[0] for row in om.sample("real.uuid")["rows"]]
    assert [it for name in om.names() for it in om.sample(f"real.{name}")["rows"] if MASK in json.dumps(it)] == []


def test_an_iceberg_table_is_sampled_again_only_after_a_commit(iceberg_table, iceberg, sample):
    table = iceberg_table([{"n": 1}])
    assert [counts(sample(source=iceberg)) for _ in range(2)] == [{"created": 1}, {"unchanged": 1}]
    table.append(pa.table({"n": [2]}))
    assert counts(sample(source=iceberg)) == {"updated": 1}


def test_long_and_unstorable_cells_arrive_visibly_changed(iceberg_table, iceberg, sample, om):
    iceberg_table([{"long": "x" * 50_000, "nul": "a\0b", "many": list(range(5000))}])
    sample(source=iceberg)
    [[long, nul, many]] = om.sample("sales.a")["rows"]
    assert (long, nul) == ("x" * 1000 + "… [cut from 50,000 characters]", "a␀b")
    assert (many[:9], many[-7:]) == ("[0, 1, 2,", "… [cut]")


def test_tagged_values_reach_no_request_log_or_report(iceberg_table, iceberg, sample, om, proxy, caplog):
    caplog.set_level(logging.DEBUG)
    row = {"direct": "s3cr3t-1", "by_term": "s3cr3t-2", "own_tag": "s3cr3t-3", "open": "shown"}
    iceberg_table([{**row, "addr": {"phone": "s3cr3t-4", "city": "Seoul"}, "all": {"x": "s3cr3t-5"}}])
    secret = om.define_tag("High")
    om.tag("sales.a", PII, "direct")
    om.tag("sales.a", om.define_term("Mail", tags=[label(PII)]), "by_term", source="Glossary")
    om.tag("sales.a", secret, "own_tag")
    om.tag("sales.a", secret, "addr.phone")
    om.tag("sales.a", PII, "all")
    report = sample(source=iceberg, sensitive_tags=[secret])
    assert om.sample("sales.a")["rows"] == [[MASK, MASK, MASK, "shown", {"phone": MASK, "city": "Seoul"}, MASK]]
    shown = everything_shown(proxy, caplog, report)
    assert ("s3cr3t" in shown, "Seoul" in shown) == (False, True)


def test_a_sensitive_table_is_masked_whole(publish, sample, om):
    publish("a,b\n1,x\n")
    om.tag(KEY, PII)
    sample()
    assert om.sample(KEY) == {"columns": ["a", "b"], "rows": [[MASK, MASK]]}


def test_a_mistyped_sensitive_tag_fails_before_any_row_is_sent(publish, files, om):
    publish("a,b\n1,x\n")
    failure = fails(SampleDataOperator, source=files, sensitive_tags=["PII.Sensitiv"])
    assert ('did you mean "PII.Sensitive"' in failure.message, om.sample(KEY)) == (True, None)


PERSONAL = {
    "mail": "kim@example.com",
    "phone": "010-2345-6789",
    "card": "4111 1111 1111 1111",
    "iban": "DE89370400440532013000",
    "resident": "900101-1234567",
}


def test_plainly_personal_values_are_masked_and_their_columns_get_a_suggestion(publish, sample, om, proxy, caplog):
    caplog.set_level(logging.DEBUG)
    publish(f"{','.join(PERSONAL)},station,note\n{','.join(PERSONAL.values())},0150,ask kim@example.com first\n")
    report = sample()
    assert om.sample(KEY)["rows"] == [[MASK] * 5 + ["0150", f"ask {MASK} first"]]
    suggested = {
        it["name"]: [(t["tagFQN"], t["state"]) for t in it["tags"]] for it in om.table(KEY)["columns"] if it["tags"]
    }
    assert suggested == {name: [(PII, "Suggested")] for name in PERSONAL}
    shown = everything_shown(proxy, caplog, report)
    assert [value for value in PERSONAL.values() if value in shown] == []
    assert counts(sample()) == {"unchanged": 1}


@pytest.mark.needs("Generated labels")
def test_only_a_person_overrules_detection(publish, sample, om):
    publish("office,guessed\nhelp@example.com,kim@example.com\n")
    om.edit(KEY, "guessed", tags=[{**label("PII.NonSensitive", "Generated"), "state": "Suggested"}])
    sample()
    om.edit(KEY, "office", tags=[label("PII.NonSensitive")])
    sample()
    assert om.sample(KEY)["rows"] == [["help@example.com", MASK]]
    assert om.tags(KEY, "office") == ["PII.NonSensitive"]


class TestBecomingSensitive:
    @pytest.fixture
    def failed_rows(self, publish, sample, om, admin):
        publish("id,name\n1,s3cr3t\n")
        sample()
        case = om.add_test(KEY, "name")
        path = f"/dataQuality/testCases/{case['id']}/failedRowsSample"
        result = {"timestamp": now(), "testCaseStatus": "Failed"}
        admin.ok("POST", f"/dataQuality/testCases/testCaseResults/{case['fullyQualifiedName']}", result)
        admin.ok("PUT", path, om.sample(KEY))
        om.tag(KEY, PII, "name")
        return lambda: admin("GET", path).text

    @pytest.mark.parametrize("connection", ["openmetadata_default", "as_admin"])
    def test_the_stored_rows_go_first_and_the_table_is_sampled_again(self, failed_rows, sample, om, proxy, connection):
        assert "s3cr3t" in failed_rows()
        proxy.reset()
        assert counts(sample(openmetadata_conn_id=connection)) == {"updated": 1}
        assert [method for method, path in proxy.writes if path.endswith("/sampleData")] == ["DELETE", "PUT"]
        assert (om.sample(KEY)["rows"], "s3cr3t" in failed_rows()) == ([["1", MASK]], False)

    def test_a_passing_fault_while_they_are_emptied_is_retried(self, failed_rows, files, proxy):
        proxy.on("PUT", "/failedRowsSample", Reply.of(500, {"message": "deadlock"}), times=-1)
        assert fails(SampleDataOperator, source=files).retried

    @pytest.mark.parametrize("fault", ["file broken", "folder gone"])
    def test_they_go_even_if_the_source_cannot_be_read(self, failed_rows, files, bucket, om, fault):
        (bucket / "a.csv").write_bytes(b"\x1f\x8bbroken")
        if fault == "folder gone":
            bucket.rename(bucket.with_name("elsewhere"))
        fails(SampleDataOperator, source=files)
        assert (om.sample(KEY), "s3cr3t" in failed_rows()) == (None, False)


def test_a_tag_added_while_the_sample_is_on_its_way_takes_it_down_again(publish, files, om, proxy):
    publish("id,name\n1,s3cr3t\n")
    proxy.on("PUT", "/sampleData", lambda _: om.tag(KEY, PII, "name"))
    assert "tags changed" in fails(SampleDataOperator, source=files).message
    assert om.sample(KEY) is None


def test_a_server_error_that_quotes_the_rows_is_not_repeated(publish, files, proxy, caplog):
    publish("id,name\n1,a-cell\n")
    proxy.on("PUT", "/sampleData", lambda request: Reply.of(500, {"message": request.body.decode()}))
    failure = fails(SampleDataOperator, source=files)
    assert "500" in failure.message
    assert "a-cell" not in f"{failure} {caplog.text}"


@pytest.mark.parametrize("change", ["columns swapped", "table replaced"])
def test_no_sample_is_taken_while_the_tags_may_be_on_the_wrong_column(lake, ingest, iceberg, change):
    lake.create("sales.a", [field(1, "ssn"), field(2, "note")])
    ingest()
    if change == "table replaced":
        lake.create("sales.a", [field(1, "ssn"), field(2, "note")])
    else:
        lake.alter("sales.a", [field(2, "ssn"), field(1, "note")])
    assert "IngestTablesOperator first" in fails(SampleDataOperator, source=iceberg).message


def test_a_raw_sample_that_another_tool_stored_over_ours_is_replaced(publish, sample, om):
    publish("id,name\n1,s3cr3t\n")
    om.tag(KEY, PII, "name")
    sample()
    om.put_sample(KEY, [1, "s3cr3t"])
    assert (counts(sample()), om.sample(KEY)["rows"]) == ({"updated": 1}, [["1", MASK]])


def test_another_sources_file_of_the_same_name_is_not_sampled_into_this_table(publish, files, om, tmp_path):
    publish("id,name\n1,x\n")
    (other := tmp_path / "elsewhere" / "bucket").mkdir(parents=True)
    (other / "a.csv").write_text("id,name\n2,theirs\n")
    assert "another source" in fails(SampleDataOperator, source=replace(files, uri=other.as_uri())).message
    assert om.sample(KEY) is None


def test_a_renamed_tables_sample_goes_for_a_tag_on_its_old_name(lake, iceberg, ingest, om):
    lake.create("sales.old")
    ingest()
    lake.rename("sales.old", "sales.new")
    om.tag("sales.old", PII, "email")
    ingest(only="sales.new")
    assert om.names() == ["new"]  # so no later tag can land on the old name
    om.put_sample("sales.new", [1, "Kim"])
    run(SampleDataOperator, source=iceberg)
    assert "Kim" not in json.dumps(om.sample("sales.new"))
