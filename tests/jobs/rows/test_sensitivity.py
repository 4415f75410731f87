"""What counts as sensitive without a tag of its own, in samples, profiles and tests alike."""

import json
from functools import partial
from itertools import pairwise

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.jobs.rows.masking import cells, sensitivity
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from airflow_provider_omgov.sources import detection
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.sources.tables import Listing
from tests.sources.iceberg.builder import field, struct_of
from tests.support.measuring import (
    column_profile,
    csv_table,
    failed_rows,
    has_number,
    iceberg_table,
    results,
    sent,
    series,
)
from tests.support.payloads import label, ref
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

MASK, PII = cells.MASK, "PII.Sensitive"
SRC, MID, DST = (f"bucket.{name}.csv" for name in ("src", "mid", "dst"))
ANY_REF = QualityTest("dst.csv", "columnValuesToBeBetween", "ref", {"minValue": 0})


@pytest.fixture
def sample(files):
    return partial(run, SampleDataOperator, source=files)


def masked_columns(om, key):
    stored = om.sample(key)
    return [name for name, cell in zip(stored["columns"], stored["rows"][0], strict=True) if cell == MASK]


class TestNames:
    SENSITIVE = "password,api_key,ssn,phone,full_name,street_address,date_of_birth,주민등록번호"
    TEXT = f"{SENSITIVE},name,station_name,역명\nhunter2,k9k9,987651,987652,Kim Roe,1 Elm St,1987-06-05,987653,a,b,c\n"

    @pytest.fixture
    def key(self, bucket, files):
        return csv_table(bucket, files, self.TEXT)

    def test_they_are_masked_and_get_a_suggestion(self, key, sample, om, proxy):
        sample()
        assert om.sample(key)["rows"] == [[MASK] * 8 + ["a", "b", "c"]]
        tags = {it["name"]: [(tag["tagFQN"], tag["state"]) for tag in it["tags"]] for it in om.table(key)["columns"]}
        assert {name: it for name, it in tags.items() if it} == {
            name: [(PII, "Suggested")] for name in self.SENSITIVE.split(",")
        }
        proxy.reset()
        assert (counts(sample()), proxy.writes) == ({"unchanged": 1}, [])

    def test_a_profile_and_a_failed_test_show_none_of_their_values(self, key, files, om, proxy):
        run(ProfileTablesOperator, source=files)
        assert ["max" in column_profile(om, key, it) for it in ("phone", "date_of_birth")] == [False, False]
        test = QualityTest("*", "columnValuesToBeInSet", "name", {"allowedValues": ["z"]}, name="q")
        fails(QualityTestsOperator, source=files, tests=[test])
        assert failed_rows(om, key, "name.q") == [[MASK] * 8 + ["a", "b", "c"]]
        assert (has_number(sent(proxy), "98765"), "hunter2" in sent(proxy)) == (False, False)

    def test_a_person_or_the_option_shows_them(self, key, sample, om):
        sample(detect_sensitive=False)
        assert masked_columns(om, key) == []
        om.tag(key, "PII.NonSensitive", "phone")
        sample()
        assert set(self.SENSITIVE.split(",")).difference(masked_columns(om, key)) == {"phone"}

    def test_a_field_goes_by_its_whole_path_and_a_flag_is_no_identity(self, lake_folder, iceberg, om):
        inner = struct_of(field(3, "name", "string"), field(4, "city", "string"))
        fields = [field(1, "customer", inner), field(2, "email", "boolean")]
        iceberg_table(lake_folder, iceberg, fields, [({"name": "Kim", "city": "Seoul"}, True)])
        run(SampleDataOperator, source=iceberg)
        assert om.sample("sales.t")["rows"] == [[{"name": MASK, "city": "Seoul"}, True]]


class TestLineage:
    @pytest.fixture(autouse=True)
    def _tables(self, bucket, files):
        for name, header in (("src", "id,salary"), ("mid", "id,pay"), ("dst", "id,salary")):
            (bucket / f"{name}.csv").write_text(f"{header}\n1,987654\n")
        run(IngestTablesOperator, source=files)

    def test_a_linked_column_is_sensitive_at_any_distance(self, files, sample, om, proxy):
        om.draw(SRC, MID, [("id", "id"), ("salary", "pay")])
        om.draw(MID, DST, [("id", "id"), ("pay", "salary")])
        om.draw(DST, SRC, [("id", "id"), ("salary", "salary")])
        om.tag(SRC, PII, "salary")
        report = sample(only="dst.csv")
        run(ProfileTablesOperator, source=files)
        assert (om.sample(DST)["rows"], om.tags(DST, "salary")) == ([["1", MASK]], [])
        assert f"linked to {om.fqn(SRC)}.salary" in json.dumps(report).replace('\\"', '"')
        assert ("max" in column_profile(om, DST, "salary"), column_profile(om, DST, "id")["max"]) == (False, 1)
        assert not has_number(sent(proxy), "98765")

    def test_a_new_link_purges_what_was_stored_and_its_removal_shows_it_again(self, files, sample, om):
        om.tag(SRC, PII, "salary")
        sample()
        run(ProfileTablesOperator, source=files)
        om.draw(SRC, MID, [("salary", "pay")])
        sample()
        run(ProfileTablesOperator, source=files)
        assert masked_columns(om, MID) == ["pay"]
        assert [it.get("max") for it in series(om, MID, "columnProfile", "pay")] == [None]
        om.untag(SRC, PII, "salary")
        sample()
        assert masked_columns(om, MID) == []

    def test_an_edge_with_no_links_goes_by_name(self, sample, om):
        om.draw(SRC, DST)
        om.draw(SRC, MID)
        om.tag(SRC, PII, "salary")
        sample()
        assert (masked_columns(om, DST), masked_columns(om, MID)) == (["salary"], [])

    def test_a_name_passes_through_a_pipeline(self, sample, om, admin, unique):
        kind = "CustomPipeline"
        service = {"name": unique, "serviceType": kind, "connection": {"config": {"type": kind}}}
        admin.ok("PUT", "/services/pipelineServices", service)
        job = ref(admin.ok("PUT", "/pipelines", {"name": "job", "service": unique}), "pipeline")
        for start, end in ((ref(om.table(SRC), "table"), job), (job, ref(om.table(DST), "table"))):
            admin.ok("PUT", "/lineage", {"edge": {"fromEntity": start, "toEntity": end}})
        om.tag(SRC, PII, "salary")
        sample()
        assert masked_columns(om, DST) == ["salary"]

    def test_the_only_source_of_a_sensitive_column_is_as_sensitive(self, sample, om):
        om.draw(SRC, DST, [("salary", "salary")])
        edge = {"fromColumns": [f"{om.fqn(MID)}.id", f"{om.fqn(MID)}.pay"], "toColumn": f"{om.fqn(DST)}.salary"}
        ends = {"fromEntity": ref(om.table(MID), "table"), "toEntity": ref(om.table(DST), "table")}
        om.admin.ok("PUT", "/lineage", {"edge": {**ends, "lineageDetails": {"columnsLineage": [edge]}}})
        om.tag(DST, PII, "salary")
        sample()
        assert (masked_columns(om, SRC), masked_columns(om, MID)) == (["salary"], [])

    def test_a_person_ends_the_path(self, sample, om):
        om.draw(SRC, MID, [("salary", "pay")])
        om.draw(MID, DST, [("pay", "salary")])
        om.tag(SRC, PII, "salary")
        sample()
        assert (masked_columns(om, MID), masked_columns(om, DST)) == (["pay"], ["salary"])
        om.edit(MID, "pay", tags=[label("PII.NonSensitive")])
        sample()
        assert (masked_columns(om, MID), masked_columns(om, DST)) == ([], [])

    def test_a_table_that_is_sensitive_as_a_whole_passes_that_on_but_not_back(self, sample, om):
        om.draw(SRC, MID, [("salary", "pay")])
        om.draw(MID, DST, [("pay", "salary")])
        om.tag(MID, PII)
        sample()
        assert (masked_columns(om, SRC), masked_columns(om, DST)) == ([], ["id", "salary"])

    @pytest.mark.parametrize("links", [[("salary", "salary")], []])
    def test_a_tag_in_one_copy_protects_the_source_and_its_other_copies(self, sample, om, links):
        om.draw(SRC, DST, links)
        om.draw(SRC, MID, [("salary", "pay")])
        om.tag(DST, PII, "salary")
        sample()
        assert (masked_columns(om, SRC), masked_columns(om, MID)) == (["salary"], ["pay"])

    def test_a_linked_column_whose_values_are_sensitive_still_gets_its_suggestion(self, bucket, files, sample, om):
        (bucket / "mid.csv").write_text("id,pay\n1,kim@example.com\n")
        om.draw(SRC, MID, [("salary", "pay")])
        om.tag(SRC, PII, "salary")
        sample()
        assert (om.tags(MID, "pay"), counts(sample())) == ([PII], {"unchanged": 3})

    def test_a_mere_suggestion_does_not_travel_back(self, sample, om):
        om.draw(SRC, DST, [("salary", "salary")])
        om.edit(DST, "salary", tags=[{**label(PII, "Automated"), "state": "Suggested"}])
        sample()
        assert (masked_columns(om, SRC), masked_columns(om, DST)) == ([], ["salary"])

    @pytest.mark.parametrize(("tagged", "other"), [(SRC, DST), (DST, SRC)])
    def test_the_path_leads_through_a_dropped_staging_table(self, sample, om, tagged, other):
        om.draw(SRC, MID, [("salary", "pay")])
        om.draw(MID, DST, [("pay", "salary")])
        om.tag(tagged, PII, "salary")
        om.admin.ok("DELETE", f"/tables/{om.table(MID)['id']}?recursive=true")
        sample(only=["src.csv", "dst.csv"])
        assert masked_columns(om, other) == ["salary"]

    @pytest.mark.parametrize(("tagged", "other"), [(SRC, DST), (DST, SRC)])
    def test_the_path_leads_through_any_number_of_dropped_tables(self, bucket, files, sample, om, tagged, other):
        for step in range(5):
            (bucket / f"step{step}.csv").write_text("id,salary\n1,987654\n")
        run(IngestTablesOperator, source=files)
        steps = [f"bucket.step{step}.csv" for step in range(5)]
        for start, end in pairwise([SRC, *steps, DST]):
            om.draw(start, end, [("salary", "salary")])
        om.tag(tagged, PII, "salary")
        for step in steps:
            om.admin.ok("DELETE", f"/tables/{om.table(step)['id']}?recursive=true")
        sample(only=["src.csv", "dst.csv"])
        assert masked_columns(om, other) == ["salary"]

    def test_a_server_that_hides_a_dropped_tables_edges_fails_the_table(self, files, om, proxy):
        om.draw(MID, DST, [("pay", "salary")])
        proxy.on("GET", f"/lineage/table/{om.table(MID)['id']}", Reply.of(404, {"message": "not found"}), times=-1)
        om.admin.ok("DELETE", f"/tables/{om.table(MID)['id']}?recursive=true")
        fails(SampleDataOperator, source=files, only="dst.csv")
        assert om.sample(DST) is None

    def test_a_dropped_source_still_counts(self, bucket, files, sample, om):
        om.draw(SRC, MID, [("salary", "pay")])
        om.tag(SRC, PII, "salary")
        om.admin.ok("DELETE", f"/tables/{om.table(SRC)['id']}?recursive=true")
        sample(only="mid.csv")
        assert masked_columns(om, MID) == ["pay"]

    @pytest.mark.parametrize("operator", [SampleDataOperator, ProfileTablesOperator])
    def test_lineage_that_cannot_be_read_is_not_taken_for_none(self, files, om, proxy, operator):
        proxy.on("GET", "/lineage/", lambda _: Reply.of(500, {"message": "no"}), times=-1)
        assert counts(fails(operator, source=files).report) == {"failed": 3}
        assert not has_number(sent(proxy), "98765")

    def test_lineage_that_cannot_be_read_costs_no_masked_sample(self, files, sample, om, proxy):
        om.draw(SRC, MID, [("salary", "pay")])
        om.tag(SRC, PII, "salary")
        sample()
        proxy.on("GET", "/lineage/", Reply.of(400, {"message": "no"}), times=-1)
        fails(SampleDataOperator, source=files)
        assert om.sample(MID)["rows"] == [["1", MASK]]


@pytest.mark.parametrize(("link", "tagged"), [(("raw", "mart"), "mart.zip"), (("raw.zip", "mart.zip"), "mart")])
def test_a_tag_travels_back_over_a_link_of_its_struct_or_its_field(lake_folder, iceberg, om, link, tagged):
    for name in ("raw", "mart"):
        struct = field(1, name, struct_of(field(2, "zip", "string"), field(3, "city", "string")))
        iceberg_table(lake_folder, iceberg, [struct], [[{"zip": "98765", "city": "Oslo"}]], f"sales.{name}")
    om.draw("sales.raw", "sales.mart", [link])
    om.tag("sales.mart", PII, tagged)
    run(SampleDataOperator, source=iceberg)
    assert om.sample("sales.raw")["rows"] == [[{"zip": MASK, "city": "Oslo"}]]


class TestACopyOfValuesThatAreSensitive:
    """`src.ref` holds card numbers and has no tag. Its copy holds a part of each, which detection does not know."""

    CARDS = "id,ref\n1,4111111111111111\n"

    @pytest.fixture(autouse=True)
    def _tables(self, bucket, files, om):
        (bucket / "src.csv").write_text(self.CARDS)
        (bucket / "dst.csv").write_text("id,ref\n1,987654\n")
        run(IngestTablesOperator, source=files)
        om.draw(SRC, DST, [("id", "id"), ("ref", "ref")])

    @pytest.mark.parametrize("only", [[], ["dst.csv"]])
    def test_it_is_masked_in_the_first_run(self, sample, om, proxy, only):
        sample(only=only)
        assert (masked_columns(om, DST), has_number(sent(proxy), "98765")) == (["ref"], False)
        assert counts(sample(only=only))["unchanged"] == len(only or (SRC, DST))

    def test_it_gets_no_measures_before_any_sample_was_taken(self, files, proxy):
        run(ProfileTablesOperator, source=files)
        run(QualityTestsOperator, source=files, tests=[ANY_REF])
        assert not has_number(sent(proxy), "98765")

    def test_it_is_purged_in_the_run_that_finds_them(self, bucket, sample, om):
        (bucket / "src.csv").write_text("id,ref\n1,5\n")
        sample()
        assert masked_columns(om, DST) == []
        (bucket / "src.csv").write_text(self.CARDS)
        sample()
        assert masked_columns(om, DST) == ["ref"]

    def test_removing_the_suggestion_does_not_show_it(self, sample, om, proxy):
        sample()
        om.untag(SRC, PII, "ref")
        sample()
        assert not has_number(sent(proxy), "98765")

    def test_the_source_is_not_read_again_while_its_sample_is_current(self, sample, monkeypatch):
        sample()
        monkeypatch.setattr(cells, "mask_column", None)
        assert counts(sample()) == {"unchanged": 2}

    def test_a_sample_that_was_taken_without_detection_does_not_clear_it(self, sample, files, proxy):
        sample(only=["src.csv"], detect_sensitive=False)
        run(ProfileTablesOperator, source=files)
        sample()
        assert not has_number(sent(proxy), "98765")

    def test_a_quick_task_neither_shows_it_nor_undoes_a_full_one(self, files, proxy):
        run(ProfileTablesOperator, source=files)
        again = [counts(run(ProfileTablesOperator, source=files, quick=quick)) for quick in (True, False)]
        assert (again, has_number(sent(proxy), "98765")) == ([{"unchanged": 2}] * 2, False)

    def test_a_broken_source_does_not_fail_a_copy_that_has_no_tests(self, bucket, files):
        (bucket / "mid.csv").write_text("id\n1\n")
        run(IngestTablesOperator, source=files)
        (bucket / "src.csv").write_bytes(b"\x1f\x8bbroken")
        test = QualityTest("mid.csv", "columnValuesToBeNotNull", "id")
        assert counts(run(QualityTestsOperator, source=files, tests=[test])) == {"created": 1}

    def test_a_broken_source_does_not_fail_a_copy_that_is_masked_anyway(self, bucket, sample, om):
        om.tag(DST, PII)
        (bucket / "src.csv").write_bytes(b"\x1f\x8bbroken")
        sample(only=["dst.csv"])
        assert masked_columns(om, DST) == ["id", "ref"]

    def test_a_source_that_the_listing_missed_fails_the_copy(self, files, proxy, monkeypatch):
        list_tables = FileReader.list_tables

        def partly(reader):
            copies = [it for it in list_tables(reader).tables if it.key == "dst.csv"]
            return Listing(tables=copies, failures={"src.csv": "denied"}, covers=lambda key: key == "dst.csv")

        monkeypatch.setattr(FileReader, "list_tables", partly)
        assert "could not be listed" in fails(SampleDataOperator, source=files).message
        assert not has_number(sent(proxy), "98765")

    def test_a_source_that_cannot_be_read_fails_the_copy_and_its_tags_still_purge(self, bucket, files, om):
        om.put_sample(DST, [1, 987654])
        om.tag(SRC, PII, "ref")
        (bucket / "src.csv").write_bytes(b"\x1f\x8bbroken")
        assert "feeds it and cannot be checked" in fails(SampleDataOperator, source=files, only="dst.csv").message
        assert om.sample(DST) is None


def test_earlier_results_that_measure_a_column_go_when_it_becomes_sensitive(bucket, files, om, proxy):
    key = csv_table(bucket, files, "n,pay\n1,987654\n")
    tests = [QualityTest("*", "columnValuesToBeBetween", it, {"minValue": 0}, name="q") for it in ("n", "pay")]
    tests.append(QualityTest("*", "columnValuesToBeNotNull", "pay", name="filled"))
    run(QualityTestsOperator, source=files, tests=tests)
    assert "987654" in json.dumps(results(om, key, "pay.q")[0]["testResultValue"])
    om.tag(key, PII, "pay")
    proxy.on("DELETE", "/testCaseResults/", lambda _: Reply.of(500, {"message": "no"}))
    assert "kept earlier results" in fails(QualityTestsOperator, source=files, tests=tests).message
    run(QualityTestsOperator, source=files, tests=tests)
    assert [len(results(om, key, name)) for name in ("n.q", "pay.filled", "pay.q")] == [3, 3, 3]
    assert not any(it["testResultValue"] for it in results(om, key, "pay.q"))


class TestWhatAnOlderReleaseStored:
    TEST = QualityTest("*", "columnValuesToBeInSet", "note", {"allowedValues": ["z"]}, name="q")

    @pytest.fixture
    def key(self, bucket, files, om, monkeypatch):
        """Stored by a release that recognised nothing here, and whose digests had no prefix."""
        key = csv_table(bucket, files, "n,code,note\n1,5,postgres://app:pw@db/x\n2,9001011234568,a\n3,7,b\n")
        with monkeypatch.context() as older:
            older.setattr(sensitivity, "RULES", "")
            older.setattr(detection, "find", lambda text: iter(()))
            run(SampleDataOperator, source=files)
            run(ProfileTablesOperator, source=files)
            fails(QualityTestsOperator, source=files, tests=[self.TEST])
        assert "app:pw" in json.dumps(om.sample(key))
        assert "app:pw" in json.dumps(failed_rows(om, key, "note.q"))
        assert column_profile(om, key, "code")["max"] == 9001011234568
        return key

    def test_a_sample_goes_even_if_its_source_cannot_be_read(self, key, bucket, files, om):
        bucket.rename(bucket.with_name("elsewhere"))
        fails(SampleDataOperator, source=files)
        assert (om.sample(key), bool(failed_rows(om, key, "note.q"))) == (None, False)

    def test_a_sample_is_taken_again(self, key, sample, om):
        assert [counts(sample()) for _ in range(2)] == [{"updated": 1}, {"unchanged": 1}]
        assert om.sample(key)["rows"][:2] == [["1", "5", MASK], ["2", MASK, "a"]]

    def test_only_the_profiles_that_show_too_much_go(self, key, files, om):
        run(ProfileTablesOperator, source=files)
        maxima = {name: [it.get("max") for it in series(om, key, "columnProfile", name)] for name in ("n", "code")}
        assert maxima == {"n": [3, 3], "code": [None]}

    def test_failed_rows_go_even_if_their_test_is_not_run(self, key, files, om):
        other = QualityTest("*", "columnValuesToBeNotNull", "n")
        run(QualityTestsOperator, source=files, tests=[self.TEST, other], skip=["q"])
        assert not failed_rows(om, key, "note.q")
