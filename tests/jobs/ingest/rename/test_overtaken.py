"""The source changes again while a rename is unfinished, and people have edited the table wherever it was shown."""

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

A, B, NEW, NEXT, THIRD = (f"sales.{name}" for name in ("a", "b", "new", "next", "third"))
PII = "PII.Sensitive"
STOPS = {
    "before the record": "PATCH /tables/{}",
    "before the deletion": "DELETE /tables/{}?",
    "before the new entity": "POST /tables",
    "before the copies": "PUT /lineage",
    "with a test, before its copy": "PUT /testCases",
    "with a test, before the deletion": "DELETE /tables/{}?",
}
BUILT = list(STOPS)[3:]


@pytest.fixture(autouse=True, params=STOPS)
def stop(request, lake, iceberg, ingest, om, proxy, team, unique):
    """`a` has become `new`, and is restricted by those two names. `b` is the other table."""

    def edit_early(key):
        om.edit(key, description="On the old", retentionPeriod="P1D")
        om.tag(key, PII, "email")
        om.draw(key, NEXT, [("id", "id")])

    def edit_late(key):
        om.edit(key, "id", description="On the new")
        om.tag(key, PII, "id")
        om.put_sample(key, [1, "a@example.com"])

    for key in (A, B, NEXT):
        lake.create(key)
    ingest()
    select, tag = Selector(service=unique, table=["a", "new"]), f"{unique}_access.Lake"
    run(
        RestrictAccessOperator, select=select, tag=tag, teams=[team], allow_empty=True, search_access_control_is_on=True
    )
    om.edit(B, description="The other table")
    if has_test := "with a test" in request.param:  # so the new entity is made first
        om.add_test(A, "id")
    else:
        edit_early(A)
    if request.param == "before the new entity":  # which leaves none to edit
        edit_late(A)
    lake.rename(A, NEW)
    method, target = STOPS[request.param].format(om.table(A)["id"]).split()
    proxy.on(method, "", lambda it: Reply.of(403, {"message": "no"}) if target in it.target else None, times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    shown = {A, NEW}.intersection(f"sales.{it}" for it in om.names())
    assert len(shown) == has_test + (request.param != "before the new entity")
    if has_test:
        shown.remove(A)
        edit_early(A)
        om.put_sample(A, [1, "a@example.com"])
    for key in shown:
        edit_late(key)
    return request.param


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


def test_another_table_takes_the_old_name(stop, lake, ingest, om, has_all):
    lake.rename(B, A)
    ingest()
    assert (om.table(A)["description"], om.sample(A), om.names()) == ("The other table", None, ["a", "new", "next"])
    if stop in ("before the record", "with a test, before its copy"):  # so its entity was never retired
        has_all(NEW, with_its_name=A)
    else:
        has_all(NEW)
        assert (om.tags(A, "email"), om.table(A).get("retentionPeriod")) == ([], None)


@pytest.mark.parametrize(("last_name", "shards"), [(A, [None]), (THIRD, [(0, 2), (1, 2)])], ids=["back", "on"])
def test_another_table_takes_the_new_name(stop, last_name, shards, lake, ingest, om, person, has_all):
    lake.rename(NEW, last_name)
    lake.rename(B, NEW)
    for shard in shards:
        ingest(shard=shard)
    never_left = (last_name, stop) == (A, "with a test, before its copy")
    has_all(last_name, with_its_name=NEW if stop in BUILT and not never_left else None)
    assert person("GET", om.route(NEW)).status_code == 403
    assert (om.table(NEW)["description"], om.sample(NEW)) == ("The other table", None)
    assert om.sample(last_name) is None or (last_name, stop) == (A, "before the record")
    assert om.names() == sorted(["new", "next", last_name[6:]])


@pytest.mark.parametrize("stop", BUILT, indirect=True)
def test_the_table_is_dropped_and_made_again_under_the_new_name(lake, ingest, om, has_all):
    lake.drop(NEW)
    lake.create(NEW)
    ingest()
    has_all(NEW)
    assert (om.names(), om.sample(NEW)) == (["b", "new", "next"], None)


@pytest.mark.parametrize("stop", ["before the record", "before the copies"], indirect=True)
@pytest.mark.parametrize("key", [A, NEW])
def test_the_table_at_one_of_the_names_cannot_be_read_for_a_while(stop, key, lake, iceberg, ingest, has_all):
    if key == A:
        lake.create(A)
    lake.corrupt(key)
    fails(IngestTablesOperator, source=iceberg)
    lake.alter(key)
    ingest()
    has_all(NEW, with_its_name=key if stop == "before the record" else None)


@pytest.mark.parametrize("last_name", [NEW, THIRD])
def test_the_table_leaves_the_source_and_comes_back(last_name, lake, ingest, om, has_all):
    table = lake.drop(NEW)
    ingest()
    assert om.names() == ["b", "next"]
    lake.put_back(last_name, table)
    ingest()
    has_all(last_name)


@pytest.mark.parametrize("stop", ["before the deletion"], indirect=True)
def test_another_tables_rows_are_not_sampled_into_the_old_name(lake, iceberg, om):
    lake.rename(B, A)
    assert "run IngestTablesOperator first" in fails(SampleDataOperator, source=iceberg, only=A).message
    assert om.sample(A) is None


@pytest.mark.parametrize("stop", BUILT, indirect=True)
def test_no_rows_are_read_until_the_rename_is_finished(iceberg, ingest):
    for operator in (SampleDataOperator, ProfileTablesOperator, QualityTestsOperator):
        assert "run IngestTablesOperator first" in fails(operator, source=iceberg, only=NEW).message
    ingest(only=NEW)
    assert run(SampleDataOperator, source=iceberg, only=NEW, dry_run=True)["failures"] == []
