"""The old name is another table's. In a swap, one entity stays open to edits after the other has its copy."""

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, SampleDataOperator
from tests.support.payloads import chosen
from tests.support.proxy import Reply
from tests.support.scripted_lake import field, plain
from tests.support.tasks import fails

OLD, NEW, THIRD = "sales.a", "sales.new", "sales.third"
SHARDS = {OLD: (1, 2), NEW: (0, 2)}
PII = "PII.Sensitive"


@pytest.fixture
def until_handover(iceberg, om, proxy):
    """Runs an ingestion that cannot hand over the old entity."""

    def ingest():
        proxy.on("PATCH", om.table(OLD)["id"], Reply.of(403, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()

    return ingest


@pytest.fixture
def half_done(lake, ingest, om, until_handover):
    lake.create(OLD, [*plain(), field(3, "fax")])
    lake.create(NEW, comment="The other table")
    ingest()
    om.edit(OLD, description="Long ago")
    om.tag(OLD, "Tier.Tier1", "fax")
    lake.swap(OLD, NEW)
    until_handover()
    assert (om.table(NEW)["description"], om.tags(OLD, "fax")) == ("Long ago", ["Tier.Tier1"])


@pytest.mark.parametrize("run", [{}, {"shard": SHARDS[NEW]}, {"only": NEW}], ids=["whole", "its shard", "only"])
def test_an_archive_is_made_only_once_its_old_entity_is_handed_over(lake, ingest, om, admin, until_handover, run):
    lake.create(OLD, [*plain(), field(3, "fax")])
    ingest()
    lake.rename(OLD, NEW)
    lake.create(OLD)
    until_handover()
    assert om.names() == ["a"]
    om.edit(OLD, description="On the old")
    om.tag(OLD, PII, "fax")
    admin.ok("PUT", f"/tables/{om.table(OLD)['id']}/tableProfilerConfig", {"excludeColumns": ["fax"]})
    ingest(**run)

    settings = admin.ok("GET", f"{om.route(NEW)}?fields=tableProfilerConfig")["tableProfilerConfig"]
    assert (om.table(NEW)["description"], om.tags(NEW, "fax")) == ("On the old", [PII])
    assert (settings["excludeColumns"], len(om.table(OLD)["columns"])) == (["fax"], 2)
    assert not any("former" in om.table(key)["extension"]["omgov"] for key in (OLD, NEW))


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
    assert (om.tags(NEW, "fax"), settings["excludeColumns"]) == ([PII], ["fax"])
    assert not any(note in om.table(key)["extension"]["omgov"] for key in (OLD, NEW) for note in ("former", "copied"))


def test_a_column_that_either_name_keeps_out_of_profiles_stays_out(half_done, ingest, om, admin):
    for key, column in ((OLD, "fax"), (NEW, "email")):
        admin.ok("PUT", f"/tables/{om.table(key)['id']}/tableProfilerConfig", {"excludeColumns": [column]})
    ingest()

    settings = admin.ok("GET", f"{om.route(NEW)}?fields=tableProfilerConfig")["tableProfilerConfig"]
    assert chosen(settings) == {"excludeColumns": ["email", "fax"]}


def test_no_rows_are_read_while_only_the_old_name_has_a_sensitive_tag(half_done, iceberg, ingest, om):
    om.tag(OLD, PII, "fax")
    assert "did not finish" in fails(SampleDataOperator, source=iceberg, only=NEW).message
    ingest(only=OLD)
    assert om.tags(NEW, "fax") == [PII, "Tier.Tier1"]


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


def test_a_second_rename_keeps_the_edits_of_the_first(half_done, lake, ingest, om):
    om.edit(OLD, description="On the old")
    om.edit(NEW, "id", description="On the new")
    lake.rename(NEW, THIRD)
    ingest()
    assert [om.part(THIRD, it).get("description") for it in (None, "id")] == ["On the old", "On the new"]
    assert om.names() == ["a", "third"]


@pytest.mark.parametrize("first", [{}, {"shard": SHARDS[OLD]}, {"shard": SHARDS[NEW]}], ids=["whole", "old", "new"])
def test_a_swap_that_is_undone_half_way_gives_each_table_its_own_back(lake, ingest, om, until_handover, first):
    lake.create(OLD)
    lake.create(NEW)
    ingest()
    for key in (OLD, NEW):
        om.edit(key, description=f"Of {key}")
    lake.swap(OLD, NEW)
    until_handover()
    om.tag(NEW, PII, "email")
    om.edit(NEW, "id", description="Meanwhile")
    lake.swap(OLD, NEW)
    ingest(**first)
    assert [om.table(key)["description"] for key in (OLD, NEW)] == [f"Of {OLD}", f"Of {NEW}"]
    assert (om.tags(OLD, "email"), om.part(OLD, "id")["description"]) == ([PII], "Meanwhile")


def test_a_table_that_comes_back_to_an_entity_that_it_never_lost_has_every_edit(half_done, lake, ingest, om):
    om.edit(OLD, description="On the old")
    om.edit(NEW, "id", description="On the new")
    lake.swap(OLD, NEW)
    ingest()
    assert [om.part(OLD, it).get("description") for it in (None, "id")] == ["On the old", "On the new"]
    assert om.names() == ["a", "new"]
