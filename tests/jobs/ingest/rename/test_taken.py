"""The old name is another table's. It stays open to edits from when the new name has its copy until it is taken."""

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, SampleDataOperator
from tests.support.scripted_lake import field, plain
from tests.support.tasks import fails

OLD, NEW, THIRD = "sales.a", "sales.new", "sales.third"
SHARDS = {OLD: (1, 2), NEW: (0, 2)}
PII = "PII.Sensitive"


@pytest.fixture(params=["made again", "swapped"])
def half_done(request, lake, ingest, om):
    lake.create(OLD, [*plain(), field(3, "fax")])
    if request.param == "swapped":
        lake.create(NEW, comment="The other table")
    ingest()
    om.edit(OLD, description="Long ago")
    om.tag(OLD, "Tier.Tier1", "fax")
    if request.param == "swapped":
        lake.swap(OLD, NEW)
    else:
        lake.rename(OLD, NEW)
        lake.create(OLD)
    ingest(shard=SHARDS[NEW])
    assert (om.table(NEW)["description"], om.tags(OLD, "fax")) == ("Long ago", ["Tier.Tier1"])


@pytest.mark.parametrize(
    "runs", [[{}], [{"shard": SHARDS[OLD]}], [{"only": OLD}, {}]], ids=["whole", "its shard", "only"]
)
def test_edits_under_both_names_reach_the_new_one(half_done, ingest, om, admin, runs):
    om.edit(OLD, description="On the old")
    om.untag(OLD, "Tier.Tier1", "fax")
    om.tag(OLD, PII, "fax")
    admin.ok("PUT", f"/tables/{om.table(OLD)['id']}/tableProfilerConfig", {"excludeColumns": ["fax"]})
    om.edit(NEW, "id", description="On the new")
    for arguments in runs:
        ingest(**arguments)

    settings = admin.ok("GET", f"{om.route(NEW)}?fields=tableProfilerConfig").get("tableProfilerConfig")
    assert [om.part(NEW, it).get("description") for it in (None, "id")] == ["On the old", "On the new"]
    assert (om.tags(NEW, "fax"), settings) == ([PII], {"excludeColumns": ["fax"]})
    ingest()  # a name that was taken in an earlier run lets go of what it held
    assert not any(note in om.table(key)["extension"]["omgov"] for key in (OLD, NEW) for note in ("former", "copied"))


def test_a_column_that_either_name_keeps_out_of_profiles_stays_out(half_done, ingest, om, admin):
    for key, column in ((OLD, "fax"), (NEW, "email")):
        admin.ok("PUT", f"/tables/{om.table(key)['id']}/tableProfilerConfig", {"excludeColumns": [column]})
    ingest()

    settings = admin.ok("GET", f"{om.route(NEW)}?fields=tableProfilerConfig")["tableProfilerConfig"]
    assert settings == {"excludeColumns": ["email", "fax"]}


def test_no_rows_are_read_while_only_the_old_name_has_a_sensitive_tag(half_done, iceberg, ingest, om):
    om.tag(OLD, PII, "fax")
    for _ in ("before it is taken", "after"):
        assert "has a sensitive tag that is not copied" in fails(SampleDataOperator, source=iceberg, only=NEW).message
        ingest(only=OLD)


def test_the_old_name_is_retired_if_its_new_table_leaves_first(half_done, lake, ingest, om):
    om.edit(OLD, description="On the old")
    om.edit(NEW, "id", description="On the new")
    lake.drop(OLD)
    ingest()
    assert [om.part(NEW, it).get("description") for it in (None, "id")] == ["On the old", "On the new"]
    assert om.names() == ["new"]


def test_a_table_that_is_registered_under_two_names_is_copied_once(lake, ingest, om):
    lake.create(OLD)
    ingest()
    lake.put_back(NEW, lake.tables[OLD])
    ingest(shard=SHARDS[NEW])
    ingest(shard=SHARDS[NEW])
    om.edit(OLD, description="On the first")
    ingest()
    assert not om.table(NEW).get("description")


@pytest.mark.parametrize("is_taken", [False, True])
def test_a_second_rename_waits_for_the_first(half_done, lake, iceberg, ingest, om, is_taken):
    om.edit(OLD, description="On the old")
    om.edit(NEW, "id", description="On the new")
    if is_taken:
        ingest(only=OLD)
    lake.rename(NEW, THIRD)
    assert "it was renamed again" in fails(IngestTablesOperator, source=iceberg).message
    ingest()
    assert [om.part(THIRD, it).get("description") for it in (None, "id")] == ["On the old", "On the new"]
    assert om.names() == ["a", "third"]


@pytest.mark.parametrize("first", [{}, {"shard": SHARDS[OLD]}, {"shard": SHARDS[NEW]}], ids=["whole", "old", "new"])
def test_a_swap_that_is_undone_half_way_gives_each_table_its_own_back(lake, iceberg, ingest, om, first):
    lake.create(OLD)
    lake.create(NEW)
    ingest()
    for key in (OLD, NEW):
        om.edit(key, description=f"Of {key}")
    lake.swap(OLD, NEW)
    ingest(shard=SHARDS[NEW])
    om.tag(NEW, PII, "email")
    om.edit(NEW, "id", description="Meanwhile")
    lake.swap(OLD, NEW)
    assert "run again" in fails(IngestTablesOperator, source=iceberg, **first).message
    if first == {"shard": SHARDS[NEW]}:
        fails(IngestTablesOperator, source=iceberg)
    ingest()
    assert [om.table(key)["description"] for key in (OLD, NEW)] == [f"Of {OLD}", f"Of {NEW}"]
    assert (om.tags(OLD, "email"), om.part(OLD, "id")["description"]) == ([PII], "Meanwhile")


def test_a_table_that_comes_back_after_its_old_name_was_taken_has_every_edit(half_done, lake, iceberg, ingest, om):
    om.edit(OLD, description="On the old")
    om.edit(NEW, "id", description="On the new")
    ingest(only=OLD)
    lake.swap(OLD, NEW)
    assert "belongs to the unfinished rename" in fails(IngestTablesOperator, source=iceberg).message
    ingest()
    assert [om.part(OLD, it).get("description") for it in (None, "id")] == ["On the old", "On the new"]
    assert om.names() == ["a", "new"]
