"""A table is renamed from outside a source's globs into them."""

from dataclasses import replace

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, QualityTestsOperator
from tests.support.needs import lacks
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

OLD, NEW = "staging.orders" + ("" if lacks("any character in a test's link") else "[1]"), "sales.orders"


@pytest.fixture
def staging(iceberg):
    return replace(iceberg, include="staging.*")


@pytest.fixture
def sales(iceberg):
    return replace(iceberg, exclude="staging.*")


@pytest.fixture(autouse=True)
def curated(lake, ingest, om):
    for key in (OLD, "staging.other", "sales.totals"):
        lake.create(key)
    ingest()
    om.edit(OLD, description="Mine")
    om.add_test(OLD, "id")
    om.draw(OLD, "sales.totals", [("id", "id")])


@pytest.mark.parametrize("before", ["nothing", "the old name's task", "a run that fails", "a run with only"])
def test_its_tests_and_lineage_follow(lake, ingest, om, staging, sales, proxy, before):
    lake.rename(OLD, NEW)
    if before == "the old name's task":
        ingest(source=staging)
    elif before == "a run that fails":
        proxy.on("DELETE", "/tables/", Reply.of(403, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=sales)
        proxy.reset()
    elif before == "a run with only":
        ingest(source=sales, only=NEW)
    ingest(source=sales)

    assert (om.table(NEW)["description"], om.tests(NEW)) == ("Mine", ["id.filled"])
    assert (om.links(NEW, "sales.totals"), om.table(OLD)["deleted"]) == ([("id", "id")], True)
    ingest(source=sales)  # puts back the definition that an edit erased
    assert [counts(ingest(source=it)) for it in (staging, sales)] == [{"unchanged": 1}, {"unchanged": 2}]


@pytest.mark.parametrize("holder", ["the same table", "another table"])
def test_an_old_name_that_is_still_in_use_stays(lake, ingest, om, sales, holder):
    lake.put_back(NEW, lake.tables[OLD])
    if holder == "another table":
        lake.drop(OLD)
        lake.create(OLD)
    (created,) = ingest(source=sales)["changes"]

    assert "left on the old table: lineage" in created["detail"]
    assert (om.table(NEW)["description"], om.table(OLD)["deleted"]) == ("Mine", False)
    assert counts(ingest(source=sales)) == {"unchanged": 2}
    assert run(QualityTestsOperator, source=sales, allow_empty=True)["failures"] == []


def test_a_table_outside_the_globs_that_was_only_dropped_stays(lake, ingest, om, sales):
    lake.drop(OLD)
    lake.create(NEW)
    ingest(source=sales)

    assert not om.table(OLD)["deleted"]
