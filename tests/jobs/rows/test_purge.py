"""Samples, profiles and tests purge by one rule, and read no more of the catalog than they need."""

import contextlib
import gc
import json
from dataclasses import dataclass, replace
from functools import partial

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.quality import Case
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.support.measuring import CASES, case, csv_table, failed_rows, has_number, make_test, results, series
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

PII, KEY = "PII.Sensitive", "bucket.t.csv"
TESTS = [QualityTest("t.csv", "columnValuesToBeBetween", "pay", {"maxValue": 0}, name="q", warn=True)]


@dataclass
class Task:
    operator: type
    arguments: dict
    stored: object

    def run(self, **more):
        return run(self.operator, **self.arguments, **more)

    def fail(self):
        return fails(self.operator, **self.arguments)

    def shows_pay(self):
        return has_number(json.dumps(self.stored()), "98765")


@pytest.fixture(params=["sample", "profile", "quality"])
def task(request, bucket, files, om):
    csv_table(bucket, files, "id,pay\n1,987654\n")

    def of_tests():
        return [[it["testResultValue"] for it in results(om, KEY, "pay.q")], failed_rows(om, KEY, "pay.q")]

    return {
        "sample": Task(SampleDataOperator, {"source": files}, lambda: om.sample(KEY)),
        "profile": Task(
            ProfileTablesOperator,
            {"source": files},
            lambda: [it.get("max") for it in series(om, KEY, "columnProfile", "pay")],
        ),
        "quality": Task(QualityTestsOperator, {"source": files, "tests": TESTS}, of_tests),
    }[request.param]


@pytest.mark.parametrize("fault", ["file broken", "file gone", "folder gone"])
def test_values_go_even_if_the_source_cannot_give_the_table(task, bucket, om, fault):
    task.run()
    assert task.shows_pay()
    om.tag(KEY, PII, "pay")
    if fault == "file broken":
        (bucket / "t.csv").write_bytes(b"\x1f\x8bbroken")
    elif fault == "file gone":
        (bucket / "t.csv").unlink()
    else:
        bucket.rename(bucket.with_name("elsewhere"))
    task.fail()
    assert not task.shows_pay()


def test_values_go_from_another_tools_table_while_the_source_cannot_be_listed(task, bucket, om):
    om.admin.ok("PATCH", f"/tables/{om.table(KEY)['id']}", [{"op": "remove", "path": "/extension/omgov"}])
    task.run()
    assert task.shows_pay()
    assert "source" not in om.table(KEY)["extension"]["omgov"]
    om.tag(KEY, PII, "pay")
    bucket.rename(bucket.with_name("elsewhere"))
    task.fail()
    assert not task.shows_pay()


@pytest.mark.parametrize("why", ["never read", "excluded"])
def test_another_tools_table_that_is_not_the_tasks_is_not_purged(why, bucket, files, om):
    csv_table(bucket, files, "id,pay\n1,987654\n")
    route = f"/tables/{om.table(KEY)['id']}"
    om.admin.ok("PATCH", route, [{"op": "remove", "path": "/extension/omgov"}])
    if why == "excluded":
        run(SampleDataOperator, source=files)
        files = replace(files, exclude="t.*")
    om.admin.ok("PUT", f"{route}/sampleData", {"columns": ["id", "pay"], "rows": [[1, 2]]})
    om.tag(KEY, PII, "pay")
    bucket.rename(bucket.with_name("elsewhere"))
    fails(SampleDataOperator, source=files)
    assert om.sample(KEY)["rows"] == [[1, 2]]


@pytest.fixture
def after_the_plan(monkeypatch):
    """Does something once, between the next run's plan and its writes."""
    waiting, apply = [], Runner.apply

    def interrupted(*arguments):
        if waiting:
            waiting.pop()()
        return apply(*arguments)

    monkeypatch.setattr(Runner, "apply", interrupted)
    return waiting.append


def test_a_purge_spares_the_sample_that_an_overlapping_run_has_masked(bucket, files, om, proxy, after_the_plan):
    csv_table(bucket, files, "id,pay\n1,987654\n")
    run(SampleDataOperator, source=files)
    om.tag(KEY, PII, "pay")
    after_the_plan(lambda: (run(SampleDataOperator, source=files), proxy.reset()))
    run(SampleDataOperator, source=files)
    assert [path for method, path in proxy.writes if method == "DELETE"] == []
    assert om.sample(KEY)["rows"] == [["1", "********"]]


def test_a_purge_that_failed_is_not_noted_as_done(task, om, proxy):
    task.run()
    om.tag(KEY, PII, "pay")
    is_broken = [True]
    proxy.on("DELETE", "/", lambda _: Reply.of(400, {"message": "no"}) if is_broken else None, times=-1)
    task.fail()
    assert task.shows_pay()
    is_broken.clear()
    task.run()
    assert not task.shows_pay()
    proxy.reset()
    task.run()
    assert [path for method, path in proxy.writes if method in ("DELETE", "PATCH")] == []


def test_a_tag_that_returns_purges_what_an_unfinished_run_stored_without_it(task, om, proxy):
    om.tag(KEY, PII, "pay")
    task.run()
    om.untag(KEY, PII, "pay")
    is_broken = [True]
    proxy.on("PATCH", "/tables/", lambda _: Reply.of(400, {}) if is_broken and task.shows_pay() else None, times=-1)
    with contextlib.suppress(Exception):
        task.run()
    assert task.shows_pay()
    is_broken.clear()
    om.tag(KEY, PII, "pay")
    task.run()
    assert not task.shows_pay()


def test_a_dropped_table_does_not_bring_its_rows_back(bucket, files, om):
    (bucket / "other.csv").write_text("id\n1\n")
    csv_table(bucket, files, "id,pay\n1,987654\n")
    run(SampleDataOperator, source=files)
    run(QualityTestsOperator, source=files, tests=TESTS)
    assert om.sample(KEY)["rows"]
    assert failed_rows(om, KEY, "pay.q")
    table = om.table(KEY)["id"]
    (bucket / "t.csv").unlink()
    run(IngestTablesOperator, source=files)
    om.admin.ok("PUT", "/tables/restore", {"id": table})
    assert (om.sample(KEY), bool(failed_rows(om, KEY, "pay.q"))) == (None, False)


class TestTests:
    OTHER = QualityTest("t.csv", "columnValuesToBeNotNull", "id")

    @pytest.fixture
    def check(self, bucket, files):
        csv_table(bucket, files, "id,pay\n1,987654\n")
        return partial(run, QualityTestsOperator, source=files)

    def shows_pay(self, om):
        return has_number(json.dumps([it["testResultValue"] for it in results(om, KEY, "pay.q")]), "98765")

    def test_one_that_is_declared_again_does_not_bring_its_measures_back(self, check, om):
        check(tests=[*TESTS, self.OTHER])
        check(tests=[self.OTHER])
        om.tag(KEY, PII, "pay")
        check(tests=[self.OTHER])
        check(tests=[*TESTS, self.OTHER])
        assert not self.shows_pay(om)

    def test_a_task_that_finds_none_to_run_still_purges_and_does_no_more(self, check, files, om):
        check(tests=TESTS)
        om.tag(KEY, PII, "pay")
        assert "has a test to run" in fails(QualityTestsOperator, source=files).message
        assert (self.shows_pay(om), case(om, KEY, "pay.q")["deleted"]) == (False, False)

    def test_one_that_was_aborted_once_leaves_no_trace_in_the_state(self, check, bucket, files, om):
        check(tests=[self.OTHER])
        undisturbed, rows = om.table(KEY)["extension"], (bucket / "t.csv").read_bytes()
        (bucket / "t.csv").write_bytes(b"\x1f\x8bbroken")
        assert "Aborted" in fails(QualityTestsOperator, source=files, tests=[self.OTHER]).message
        (bucket / "t.csv").write_bytes(rows)
        check(tests=[self.OTHER])
        assert om.table(KEY)["extension"] == undisturbed

    def test_one_that_an_overlapping_task_has_just_made_is_left_to_it(self, check, om, proxy, after_the_plan):
        """Seen without its claim, it would pass for a person's, and its warning would fail this task."""

        def overlap(_):
            check(task_id="other", tests=TESTS)

        after_the_plan(lambda: proxy.on("GET", CASES, overlap))
        check(tests=[self.OTHER])
        assert len(results(om, KEY, "pay.q")) == 1

    def test_a_table_that_has_none_is_not_purged(self, check, bucket, files, om, proxy):
        (bucket / "other.csv").write_text("password\nx\n")
        run(IngestTablesOperator, source=files)
        proxy.reset()
        check(tests=[self.OTHER])
        assert [path for _, path in proxy.writes if om.table("bucket.other.csv")["id"] in path] == []


def test_a_named_table_is_read_by_its_name(task, bucket, files, proxy):
    (bucket / "other.csv").write_text("id,pay\n1,2\n")
    run(IngestTablesOperator, source=files)
    proxy.reset()
    task.run(only=["t.csv"])
    paths = [request.path.partition("?")[0] for request in proxy.requests]
    assert task.shows_pay()
    assert [path for path in paths if path.endswith("/tables") or "other.csv" in path] == []


def test_a_plan_keeps_no_loaded_table_or_test(task, om, monkeypatch):
    task.run()
    om.tag(KEY, PII, "pay")
    kept, apply = [], Runner.apply

    def look_first(*arguments):
        gc.collect()
        loaded = [it for it in gc.get_objects() if type(it) in (Asset, Case)]
        kept.append([it.name for it in loaded if om.fqn(KEY) in (it.fqn if type(it) is Asset else it.entity_link)])
        return apply(*arguments)

    monkeypatch.setattr(Runner, "apply", look_first)
    task.run()
    assert kept == [[]]


def test_a_test_that_is_deleted_after_the_plan_is_not_reported_as_run(bucket, files, om, after_the_plan):
    csv_table(bucket, files, "id,pay\n1,2\n")
    make_test(om, KEY, "theirs", "tableRowCountToEqual", value=1)
    after_the_plan(lambda: om.admin.ok("DELETE", f"{CASES}/{case(om, KEY, 'theirs')['id']}?recursive=true"))
    assert counts(run(QualityTestsOperator, source=files)) == {"skipped": 1}


def test_a_table_that_the_source_no_longer_selects_is_still_purged(task, bucket, files, om, proxy):
    task.run()
    (bucket / "u.csv").write_text("id,pay\n1,2\n")
    run(IngestTablesOperator, source=files)
    task.arguments = {"source": replace(files, exclude="t.csv"), "allow_empty": True}
    task.run()
    assert task.shows_pay()
    om.tag(KEY, PII, "pay")
    task.run(task_id="another")  # which stored nothing there
    assert task.shows_pay()
    task.run()
    assert not task.shows_pay()
    proxy.reset()
    task.run()
    assert [it for it in proxy.writes if it[0] != "PUT"] == []
