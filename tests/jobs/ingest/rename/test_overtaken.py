"""The source changes again while a rename is unfinished, and people have edited the table under both its names."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)
from airflow_provider_omgov.operators.base import AirflowException
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

A, B, NEW, NEXT, THIRD = (f"sales.{name}" for name in ("a", "b", "new", "next", "third"))
PII = "PII.Sensitive"
STOPS = {"before the old name is marked": "PATCH /tables/{}", "after": "DELETE /tables/{}?"}


@pytest.fixture
def stop():
    return "after"


@pytest.fixture(autouse=True)
def _unfinished(stop, lake, iceberg, ingest, om, proxy, team, unique):
    """`a` has become `new`, which is restricted by that name. `b` is the other table."""
    for key in (A, B, NEXT):
        lake.create(key)
    ingest()
    select = Selector(service=unique, table="new")
    run(
        RestrictAccessOperator,
        select=select,
        tag=f"{unique}_access.Lake",
        teams=[team],
        allow_empty=True,
        search_access_control_is_on=True,
    )
    om.edit(B, description="The other table")
    lake.rename(A, NEW)
    method, target = STOPS[stop].format(om.table(A)["id"]).split()
    proxy.on(method, "/tables", lambda it: Reply.of(500, {"message": "no"}) if target in it.target else None, times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    om.edit(A, description="On the old", retentionPeriod="P1D")
    om.tag(A, PII, "email")
    om.draw(A, NEXT, [("id", "id")])
    om.put_sample(A, [1, "a@example.com"])
    om.edit(NEW, "id", description="On the new")
    om.tag(NEW, PII, "id")
    om.put_sample(NEW, [1, "a@example.com"])


@pytest.fixture
def has_all(om, person):
    def check(key, *, with_its_name=None):
        """Lineage and extras stay with a name that is still in use."""
        named = with_its_name or key
        assert {
            "descriptions": [om.part(key, it).get("description") for it in (None, "id")],
            "tags": [om.tags(key, it) for it in ("id", "email")],
            "status": person("GET", om.route(key)).status_code,
            "links": om.edge(named, NEXT) and om.links(named, NEXT),
            "retention": om.table(named).get("retentionPeriod"),
        } == {
            "descriptions": ["On the old", "On the new"],
            "tags": [[PII], [PII]],
            "status": 403,
            "links": [("id", "id")],
            "retention": "P1D",
        }

    return check


@pytest.fixture
def two_runs(ingest):
    """Returns why the first failed."""

    def both(shards=(None,)):
        reasons = ""
        for shard in shards:
            try:
                ingest(shard=shard)
            except AirflowException as error:
                reasons += str(error)
        for shard in shards:
            ingest(shard=shard)
        return reasons

    return both


@pytest.mark.parametrize("stop", STOPS)
def test_another_table_takes_the_old_name(lake, om, has_all, two_runs):
    lake.rename(B, A)
    reasons = two_runs()
    has_all(NEW)
    assert (om.table(A)["description"], om.table(A).get("retentionPeriod")) == ("The other table", None)
    assert (om.tags(A, "email"), om.sample(A)) == ([], None)
    assert (om.names(), "belongs to the unfinished rename" in reasons) == (["a", "new", "next"], True)


@pytest.mark.parametrize(
    ("stop", "home", "shards"),
    [("before the old name is marked", THIRD, [None]), ("after", A, [None]), ("after", THIRD, [(0, 2), (1, 2)])],
    ids=str,
)
def test_another_table_takes_the_new_name(home, shards, lake, om, person, has_all, two_runs):
    lake.rename(NEW, home)
    lake.rename(B, NEW)
    reasons = two_runs(shards)
    has_all(home, with_its_name=NEW)
    assert person("GET", om.route(NEW)).status_code == 403
    assert (om.table(NEW)["description"], om.sample(NEW), om.sample(home)) == ("The other table", None, None)
    assert (om.names(), "belongs to the unfinished rename" in reasons) == (sorted(["new", "next", home[6:]]), True)


def test_the_table_is_dropped_and_made_again_under_the_new_name(lake, om, has_all, two_runs):
    lake.drop(NEW)
    lake.create(NEW)
    two_runs()
    has_all(NEW)
    assert (om.names(), om.sample(NEW)) == (["b", "new", "next"], None)


@pytest.mark.parametrize("stop", ["before the old name is marked"])
@pytest.mark.parametrize("key", [A, NEW])
def test_the_table_at_one_of_the_names_cannot_be_read_for_a_while(key, lake, iceberg, ingest, om, has_all):
    om.edit(NEW, "email", description="The latest edit")
    if key == A:
        lake.create(A)
    lake.corrupt(key)
    fails(IngestTablesOperator, source=iceberg)
    lake.alter(key)
    ingest()
    has_all(NEW)


@pytest.mark.parametrize(("stop", "home"), [("before the old name is marked", NEW), ("after", THIRD)])
def test_the_table_leaves_the_source_and_comes_back(home, lake, ingest, om, has_all, two_runs):
    om.admin.ok("DELETE", f"/tables/{om.table(A)['id']}?recursive=true")  # so the new name is the later one
    table = lake.drop(NEW)
    ingest()
    lake.put_back(home, table)
    two_runs()
    has_all(home)


def test_another_tables_rows_are_not_sampled_into_the_old_name(lake, iceberg, om):
    lake.rename(B, A)
    assert "run IngestTablesOperator first" in fails(SampleDataOperator, source=iceberg, only=A).message
    assert om.sample(A) is None


def test_no_rows_are_read_while_only_the_old_name_has_a_sensitive_tag(iceberg, ingest, om):
    for operator in (SampleDataOperator, ProfileTablesOperator, QualityTestsOperator):
        assert f"its old name {om.fqn(A)} has a sensitive tag" in fails(operator, source=iceberg, only=NEW).message
    ingest(only=NEW)
    assert run(SampleDataOperator, source=iceberg, only=NEW, dry_run=True)["failures"] == []
