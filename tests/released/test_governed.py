"""Today's code opens all that the release stored: each task still knows its own work from people's."""

import re
from dataclasses import replace

import pytest

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.hooks import OpenMetadataHook
from tests.released import governed, signatures
from tests.released.governed import BACK, FQN, OLD, TASKS, TRIPS, run
from tests.released.half_done import DAILY, ORDERS, RAW, SERVICE
from tests.released.replay import read_log
from tests.support.runs import agents_of
from tests.support.scripted_lake import field, plain

CASES = f"/dataQuality/testCases/name/{FQN}bucket.%22trips.csv%22"
UPGRADE = {"restrict": {"search_access_control_is_on": True}}
FIRST_RUN_MAY_WRITE = (
    # The changelog says to run these once after the upgrade.
    *("restrict", "ingest_files", "lineage", "sample", "profile", "sample_lake", "profile_lake", "check"),
    "curate",  # it gives up its claim on the owner that a person replaced
    "glossary",  # it notes each term's name and parent, so as to know when a person changes them
)


@pytest.fixture
def om(reopen):
    om = reopen(read_log("governed"))
    om.lake = governed.first_sources()
    om.dropped = governed.change_sources(om.lake)
    return om


def run_upgraded(task_id, **changes):
    return run(task_id, **UPGRADE.get(task_id, {}) | changes)


def edits_of(om, task_id):
    """The task's writes, without trend points and test results, which every run posts."""
    writes = om.writes_of(lambda: run_upgraded(task_id))
    return [
        it for it in writes if not re.search("/(tableProfile|testCaseResults|results|failedRowsSample)(/|$)", it[1])
    ]


def owners(om, key):
    return [it["name"] for it in om.table(key)["owners"]]


def term(om, name):
    return om.admin.ok("GET", f"/glossaryTerms/name/Business.{name}")


def blocked(om):
    teams = (om.admin.ok("GET", f"/teams/name/{it}?fields=defaultRoles") for it in ("contractors", "interns"))
    return [it["name"] for it in teams if it.get("defaultRoles")]


def test_unchanged_tasks_have_nothing_to_write(om):
    agents = [it["name"] for it in agents_of(om.admin, SERVICE)]
    assert {it: edits for it in TASKS if it not in FIRST_RUN_MAY_WRITE and (edits := edits_of(om, it))} == {}
    for task_id in FIRST_RUN_MAY_WRITE:
        run_upgraded(task_id)
    assert {it: edits for it in TASKS if (edits := edits_of(om, it))} == {}
    assert [it["name"] for it in agents_of(om.admin, SERVICE)] == agents != []
    assert om.sample(TRIPS)["rows"][0] == ["1", "Mapo", "5"]


def test_a_task_plans_the_same_when_the_released_defaults_are_written_out(om):
    defaults = signatures.released()["defaults"]
    for task_id, (operator, given) in TASKS.items():
        others = {name: it for name, it in defaults[f"operators.{operator.__name__}"].items() if name not in given}
        assert run_upgraded(task_id, **others | {"dry_run": True}) == run_upgraded(task_id, dry_run=True)


def test_a_comment_follows_the_source_unless_a_person_rewrote_it(om):
    for key in (RAW, ORDERS):
        om.lake.alter(key, comment="Newer")
    run("ingest")
    assert [om.table(key)["description"] for key in (RAW, ORDERS)] == ["Newer", "By hand"]


def test_each_source_deletes_its_own_tables_only(om, tmp_path):
    om.lake.drop(DAILY)
    run("ingest")
    assert om.names() == ["new", "orders", "raw", "trips.csv"]
    (tmp_path / "bucket/trips.csv").rename(tmp_path / "bucket/rides.csv")
    run("ingest_files", allow_mass_deletion=True)
    assert om.names() == ["new", "orders", "raw", "rides.csv"]


def test_columns_are_still_known_by_their_field_ids(om):
    om.lake.alter(RAW, [field(2, "id"), field(1, "email", "long")])
    run("ingest")
    assert (om.tags(RAW, "id"), om.tags(RAW, "email")) == (["PII.Sensitive"], ["PII.NonSensitive"])


def test_a_column_that_left_comes_back_with_its_curation(om):
    om.lake.alter(ORDERS, [*plain(), field(9, "fax")])
    run("ingest")
    assert (om.part(ORDERS, "fax")["description"], om.tags(ORDERS, "fax")) == ("By hand", ["PII.Sensitive"])


def test_a_dropped_table_comes_back_without_the_test_that_a_person_deleted(om):
    om.lake.put_back(BACK, om.dropped)
    run("ingest")
    assert (om.table(BACK)["description"], om.tests(BACK)) == ("By hand", ["email.filled"])


def test_a_renamed_table_takes_its_newer_curation_back_to_its_first_name(om):
    om.edit("sales.new", description="Newer")
    om.lake.rename("sales.new", OLD)
    run("ingest")
    assert om.names() == ["daily", "old", "orders", "raw", "trips.csv"]
    assert om.table(OLD)["description"] == "Newer"


def test_tasks_prune_their_own_labels_only(om):
    run("tag", tags=[], prune=True)
    assert (om.tags(ORDERS, "id"), om.tags(RAW, "id")) == ([], ["PII.NonSensitive"])
    run("ingest", tags=[], prune=True)
    assert om.tags(RAW) == ["DataAccess.Lake", "Tier.Tier2"]


def test_a_task_changes_its_own_values_only(om):
    run("curate", owners=["interns"], domain="Retail", tier="Tier3", properties={"days": 30})
    raw = om.table(RAW)
    assert (owners(om, RAW), owners(om, ORDERS)) == (["interns"], ["audit"])
    assert ([it["name"] for it in raw["domains"]], raw["extension"]["days"]) == (["Retail"], 30)
    assert "Tier.Tier3" in om.tags(RAW)


def test_a_task_prunes_its_own_edges_and_links_only(om):
    run("lineage", edges=[Edge(FQN + RAW, FQN + DAILY)], prune=True)
    assert om.edge(RAW, ORDERS) is None
    assert om.links(ORDERS, DAILY) == [("id", "id")]


def test_a_task_prunes_in_a_service_that_it_no_longer_names(om):
    run("lineage", edges=[], prune=True, allow_empty=True)
    assert om.edge(RAW, ORDERS) is None


def test_carried_tags_are_read_and_withdrawn(om):
    [risk] = OpenMetadataHook().governance(FQN + DAILY).risks
    assert (risk.tag, risk.column, risk.origin, risk.hops) == ("PII.Sensitive", "email", f"{FQN}{RAW}.email", 2)
    om.untag(RAW, "PII.Sensitive", "email")
    run("propagate", prune=True, allow_empty=True)
    assert (om.tags(DAILY, "email"), om.tags(ORDERS, "email")) == ([], [])
    assert "upstreamRisk" not in om.table(DAILY)["extension"]


def test_an_import_changes_only_what_the_file_changed(om, tmp_path):
    (tmp_path / "terms.csv").write_text(governed.TERMS.replace("Money in,sales;turnover", "Newer,sales"))
    run("glossary")
    revenue = term(om, "Revenue")
    assert (revenue["description"], sorted(revenue["synonyms"])) == ("Newer", ["income", "sales"])
    assert term(om, "Churn")["description"] == "By hand"


@pytest.mark.parametrize("runs_first", [False, True])
def test_a_term_that_leaves_the_file_is_deprecated_and_keeps_its_values(om, tmp_path, runs_first):
    if runs_first:
        run("glossary")
    (tmp_path / "terms.csv").write_text("name\nChurn\n")
    run("glossary", prune=True)
    revenue = term(om, "Revenue")
    assert (revenue["entityStatus"], revenue["description"]) == ("Deprecated", "Money in")
    assert term(om, "Churn")["entityStatus"] != "Deprecated"


def test_a_task_changes_and_deletes_its_own_tests_only(om):
    om.add_test(TRIPS, "riders")
    run("check", tests=[replace(it, description="Newer") for it in TASKS["check"][1]["tests"][:2]])
    descriptions = [om.admin.ok("GET", f"{CASES}.{it}")["description"] for it in ("id.unique", "stop.named")]
    assert descriptions == ["Newer", "By hand"]
    assert sorted(om.tests(TRIPS)) == ["id.unique", "riders.filled", "stop.named"]


def test_a_sample_is_masked_when_a_column_becomes_sensitive(om):
    om.tag(TRIPS, "PII.Sensitive", "stop")
    run("sample")
    assert om.sample(TRIPS)["rows"][0] == ["1", "********", "5"]


def test_a_restriction_covers_new_tables_before_it_has_run_again(om):
    om.lake.create("sales.fresh")
    om.lake.create("open.fresh")
    run("ingest", tags=[])
    assert (om.tags("sales.fresh"), om.tags("open.fresh")) == (["DataAccess.Lake"], [])


def test_a_restriction_withdraws_what_it_no_longer_declares(om):
    assert blocked(om) == ["contractors", "interns"]
    run_upgraded("restrict", select=Selector(service=SERVICE, table="raw"), teams=["contractors"], prune=True)
    assert blocked(om) == ["contractors"]
    assert ["DataAccess.Lake" in om.tags(key) for key in (RAW, ORDERS)] == [True, False]


def test_a_kpi_follows_its_task_unless_a_person_changed_the_target(om):
    run("report", targets={"owner": 90, "description": 90})
    kpis = [om.admin.ok("GET", f"/kpi/name/omgov-{it}-coverage") for it in ("owner", "description")]
    assert [it["targetValue"] for it in kpis] == [90, 70]
