"""Listing, releasing, moving and removing the work of tasks and rule sets."""

import json
from types import SimpleNamespace

import pytest

from airflow_provider_omgov import Edge, QualityTest, Selector
from airflow_provider_omgov import operators as op
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.govern.claims.joining import Joining
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import Unannounced
from airflow_provider_omgov.operators.organization import OrganizationOperator
from airflow_provider_omgov.rules.claims import plan_move, plan_release, plan_removal
from tests.rules.claims.commands import applied, census, curation, planned, rule_set
from tests.support.measuring import column_profile, failed_rows, iceberg_table, make_test, results
from tests.support.payloads import add, ref
from tests.support.proxy import Reply
from tests.support.runner import runner
from tests.support.scripted_lake import field
from tests.support.tasks import counts, fails, run

RAW, ORDERS, PII = "sales.raw", "sales.orders", "PII.Sensitive"
only_the_sandbox = pytest.mark.needs("a server of its own")  # these empty it


@pytest.fixture
def estate(om, admin, iceberg, lake_folder, tmp_path, unique):
    """Two tables that a person has curated, and then the work of one task of each kind."""
    for key in (RAW, ORDERS):
        iceberg_table(lake_folder, iceberg, [field(1, "id", "long"), field(2, "note")], [(1, "a"), (None, "b")], key)
    team = admin.ok("PUT", "/teams", {"name": f"{unique}_people", "teamType": "Group"})
    om.edit(ORDERS, description="By hand.", owners=[ref(team, "team")])
    om.tag(ORDERS, "Tier.Tier4")
    om.tag(RAW, "PersonalData.Personal", "note")
    before, everything, secret = curation(admin, unique), Selector(service=unique), f"{unique}_access.Secret"
    (terms := tmp_path / "terms.csv").write_text("name,description\nRevenue,What comes in\n")
    owner, notes = f"{unique}_owners", Selector(service=unique, table="raw", column="note")

    def task(operator, mark, expect=run, **arguments):
        expect(operator, ownership_mark=f"{unique}.{mark}", **arguments)

    task(OrganizationOperator, "org", teams={owner: {"description": "Owners."}}, domains={unique: {}})
    task(op.BulkTagOperator, "tag", select=notes, tags=PII)
    values = {"owners": owner, "tier": "Tier1", "description": "A task's.", "domain": unique}
    task(op.CurateOperator, "curate", select=everything, overwrite=True, **values)
    task(op.CurateOperator, "wait", select=everything, tier="Tier2", properties={"days": 30})
    edge = Edge(om.fqn(RAW), om.fqn(ORDERS), {"note": "note"})
    task(op.EmitLineageOperator, "draw", edges=[edge])
    task(op.PropagateTagsOperator, "carry", select=notes, tags=PII)
    hidden = {"tag": secret, "teams": team["name"], "search_access_control_is_on": True}
    task(op.RestrictAccessOperator, "hide", select=everything, **hidden)
    task(op.ImportGlossaryOperator, "import", glossary=unique, file=terms)
    test = QualityTest(ORDERS, "columnValuesToBeNotNull", column="id", name="has_id")
    task(op.QualityTestsOperator, "check", fails, source=iceberg, tests=[test])
    declared = {
        "name": f"{unique}-set",
        "search_access_control_is_on": True,
        "teams": {owner: {"description": "Owners."}},
        "domains": {unique: {}},
        "glossaries": {unique: str(terms)},
        "edges": [{"source": edge.source, "target": edge.target, "columns": edge.columns}],
        "rules": {
            "notes": {"select": {"service": unique, "table": "raw", "column": "note"}, "tags": PII, "propagate": True},
            "all": {"select": {"service": unique}, "overwrite": True, "properties": {"days": 30}, **values},
            "hide": {"select": {"service": unique}, "restrict": {"tag": secret, "teams": team["name"]}},
        },
    }
    return SimpleNamespace(before=before, tasks=f"{unique}.*", owner=owner, declared=declared, new=declared["name"])


def kinds(unique):
    """By mark, the kinds of claim that this test's marks have."""
    found = census()
    marks = (it for it in found.marks if it.startswith(unique))
    return {mark[len(unique) + 1 :]: {it.kind for it in found.of(mark)} for mark in marks}


def policies(admin, unique):
    return [it["name"] for it in admin.ok("GET", "/policies?limit=1000")["data"] if it["name"].startswith(unique)]


def test_every_kind_of_claim_is_listed_and_released(estate, om, admin, unique):
    assert kinds(unique) == {
        "carry": {"carried tag", "note"},
        "check": {"test"},
        "curate": {"note", "tag", "value"},
        "draw": {"edge", "note"},
        "hide": {"restricting tag", "restriction"},
        "import": {"term"},
        "org": {"organization"},
        "tag": {"tag"},
        "wait": {"note", "value", "waiting value"},
    }
    (edge,) = (it for it in census().of(f"{unique}.draw") if it.kind == "edge")
    assert (edge.service, edge.entity, edge.detail) == (unique, om.fqn(ORDERS), f"from {om.fqn(RAW)}")
    with pytest.raises(ConfigurationError, match=f'did you mean "{unique}.check"'):
        planned(plan_release, [f"{unique}.chekc"])

    gate = {"select": Selector(service=unique), "require_passing_tests": True}
    fails(op.GovernanceGateOperator, **gate)
    assert not planned(plan_release, [f"{unique}.check"]).needs_approval
    applied(plan_release, [f"{unique}.check"])
    run(op.GovernanceGateOperator, **gate)
    applied(plan_release, [f"{unique}.curate"])
    assert om.table(ORDERS)["description"] == "By hand."
    assert [it for it in om.tags(ORDERS) + om.tags(RAW) if it.startswith("Tier")] == ["Tier.Tier4", "Tier.Tier2"]

    with runner("airflow") as it, pytest.raises(ConfigurationError, match=r"lifts the restriction .* takes PII"):
        plan_release(it, [estate.tasks])
    applied(plan_release, [estate.tasks])
    assert curation(admin, unique) == estate.before
    assert (om.edge(RAW, ORDERS), policies(admin, unique)) == (None, [])
    assert kinds(unique) == {"org": {"organization"}}
    assert admin.ok("GET", f"/teams/name/{estate.owner}").get("description", "") == ""
    applied(plan_release, [estate.tasks], None, True)
    assert admin("GET", f"/teams/name/{estate.owner}").status_code == 404
    # Deleting the domain would take every tag off the service of the same name.
    assert {it.entity for it in census().of(f"{unique}.org")} == {f"domain {unique}"}
    assert admin("GET", f"/domains/name/{unique}").ok


def test_a_test_that_a_person_has_changed_stays_and_is_named(om, admin, iceberg, lake_folder, unique):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,), (9,)], RAW)
    test = QualityTest(RAW, "columnValuesToBeBetween", column="id", name="small", parameters={"maxValue": 3})
    fails(op.QualityTestsOperator, ownership_mark=unique, source=iceberg, tests=[test])
    case = admin.ok("GET", f"/dataQuality/testCases/name/{om.fqn(RAW)}.id.small")
    bounds = add("/parameterValues", [{"name": "maxValue", "value": "4"}])
    admin.ok("PATCH", f"/dataQuality/testCases/{case['id']}", [bounds])
    lines = [(it.entity, it.action) for it in applied(plan_release, [unique])]
    assert lines == [(om.fqn(RAW), "deleted"), (f"{om.fqn(RAW)}.id.small", "skipped")]
    assert (om.tests(RAW), bool(failed_rows(om, RAW, "id.small"))) == (["id.small"], False)


@pytest.fixture
def shown(om, iceberg, lake_folder):
    """A person makes three tests. Returns a function that names those which show the table's one value."""
    iceberg_table(lake_folder, iceberg, [field(1, "pay", "long")], [(7000091,)], RAW)
    make_test(om, RAW, "each", "columnValuesToBeBetween", "pay", maxValue=3)
    make_test(om, RAW, "low", "columnValueMaxToBeBetween", "pay", maxValueForMaxInCol=3)
    make_test(om, RAW, "high", "columnValueMinToBeBetween", "pay", minValueForMinInCol=3)

    def stored(name):
        texts = [[it["result"], it["testResultValue"]] for it in results(om, RAW, name)]
        return str([texts, failed_rows(om, RAW, name)]).replace(",", "")

    return lambda: [name for name in ("each", "low", "high") if "7000091" in stored(f"pay.{name}")]


def test_peoples_tests_lose_their_values_with_the_last_task_and_keep_their_verdicts(shown, om, iceberg, unique, proxy):
    for mark in "abc":
        fails(op.QualityTestsOperator, ownership_mark=f"{unique}.{mark}", source=iceberg)
    applied(plan_move, [f"{unique}.c"], f"{unique}.new")
    assert kinds(unique) == {"a": {"test results"}, "b": {"test results"}, "new": {"test results", "note"}}
    applied(plan_release, [f"{unique}.a"])
    assert shown() == ["each", "low", "high"]  # the others still purge them

    proxy.on("DELETE", "/testCaseResults", Reply.of(403, {"message": "no"}), times=-1)
    assert applied(plan_release, [f"{unique}.*"], may_fail=True).failures
    proxy.reset()
    assert {it.kind for it in applied(plan_release, [f"{unique}.*"])} == {"failed rows and results of"}
    assert (shown(), kinds(unique)) == ([], {})
    verdicts = [results(om, RAW, f"pay.{it}")[0]["testCaseStatus"] for it in ("each", "low", "high")]
    assert verdicts == ["Failed", "Failed", "Success"]


def test_the_claim_on_a_test_stands_for_the_results_in_an_older_state(shown, om, iceberg, unique):
    tests = [QualityTest(RAW, "columnValuesToBeNotNull", column="pay", name="filled")]
    fails(op.QualityTestsOperator, ownership_mark=unique, source=iceberg, tests=tests)
    state = json.loads(om.table(RAW)["extension"]["omgov"])
    del state["values"][f"{unique} (tests)"]["results::"]
    om.edit(RAW, **{"extension/omgov": json.dumps(state)})
    applied(plan_release, [unique])
    assert shown() == []


@pytest.mark.parametrize("has_neighbour", [False, True])
def test_a_set_that_stops_testing_leaves_no_values(has_neighbour, shown, iceberg, unique, tmp_path):
    source = {"type": "iceberg", "conn_id": "lake", "service": unique}
    tested = {"other": source | {"include": ["other.*"], "test": True, "allow_empty": True}} if has_neighbour else {}
    source["include"] = ["sales.*"]
    applied(rule_set(tmp_path, name=f"{unique}-set", sources={"sales": source | {"test": True}, **tested}))
    fails(op.QualityTestsOperator, ownership_mark=f"{unique}-set", source=iceberg)
    assert shown() == ["each", "low", "high"]
    applied(rule_set(tmp_path, name=f"{unique}-set", sources={"sales": source, **tested}))
    assert shown() == []


def test_a_sample_moves_with_its_mark_and_goes_when_that_is_released(om, iceberg, lake_folder, unique, proxy):
    for key in (RAW, ORDERS):
        iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,)], key)
    for key in (RAW, ORDERS):
        run(op.SampleDataOperator, ownership_mark=f"{unique}.{key}", source=iceberg, only=key)
    applied(plan_move, [f"{unique}.{RAW}"], f"{unique}.new")
    assert kinds(unique) == {"new": {"sample"}, ORDERS: {"sample"}}
    proxy.on("DELETE", "/sampleData", lambda _: Reply.of(403, {"message": "no"}))
    assert applied(plan_release, [f"{unique}.new"], may_fail=True).failures
    applied(plan_release, [f"{unique}.new"])
    assert (om.sample(RAW), bool(om.sample(ORDERS)), kinds(unique)) == (None, True, {ORDERS: {"sample"}})


def test_profiles_move_with_their_mark_and_go_when_that_is_released(om, iceberg, lake_folder, unique, proxy):
    for key in (RAW, ORDERS):
        iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(7,)], key)
    for key in (RAW, ORDERS):
        run(op.ProfileTablesOperator, ownership_mark=f"{unique}.{key}", source=iceberg, only=key)
    applied(plan_move, [f"{unique}.{RAW}"], f"{unique}.new")
    assert kinds(unique) == {"new": {"profile"}, ORDERS: {"profile"}}
    proxy.on("DELETE", "/profile", lambda _: Reply.of(403, {"message": "no"}))
    assert applied(plan_release, [f"{unique}.new"], may_fail=True).failures
    applied(plan_release, [f"{unique}.new"])
    assert (column_profile(om, RAW, "id"), kinds(unique)) == (None, {ORDERS: {"profile"}})
    assert column_profile(om, ORDERS, "id")["max"] == 7
    run(op.ProfileTablesOperator, source=iceberg, only=RAW)
    assert column_profile(om, RAW, "id")["max"] == 7


def test_profiles_keep_their_mark_when_a_purge_is_all_that_a_run_does(om, iceberg, lake_folder, unique, proxy):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long"), field(2, "pay", "long")], [(7, 8)], RAW)
    run(op.ProfileTablesOperator, ownership_mark=unique, source=iceberg)
    om.tag(RAW, "PII.Sensitive", "pay")
    proxy.on("PUT", "/tableProfile", lambda _: Reply.of(403, {"message": "no"}))
    fails(op.ProfileTablesOperator, ownership_mark=unique, source=iceberg)
    assert column_profile(om, RAW, "id")["max"] == 7
    applied(plan_release, [unique])
    assert column_profile(om, RAW, "id") is None


@pytest.mark.parametrize(
    ("operator", "job"),
    [
        pytest.param(op.SampleDataOperator, "sample", marks=pytest.mark.needs("autoClassification runs")),
        (op.ProfileTablesOperator, "profile"),
    ],
)
def test_values_stored_with_no_mark_get_one_from_an_unchanged_run(operator, job, om, iceberg, lake_folder, unique):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(7,)], RAW)
    run(operator, source=iceberg)
    state = json.loads(om.table(RAW)["extension"]["omgov"])
    state[job].pop("mark", None)
    om.edit(RAW, **{"extension/omgov": json.dumps(state)})
    for name in ("first", "second"):
        assert counts(run(operator, ownership_mark=f"{unique}.{name}", source=iceberg)) == {"unchanged": 1}
        assert kinds(unique) == {"first": {job}}


def test_a_set_that_stops_profiling_keeps_no_claim_on_profiles(om, iceberg, lake_folder, unique, tmp_path):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(7,)], RAW)
    source, name = {"type": "iceberg", "conn_id": "lake"}, f"{unique}-set"
    for stop in (
        lambda: applied(rule_set(tmp_path, name=name, sources={unique: source})),
        lambda: applied(plan_release, [name]),
    ):
        applied(rule_set(tmp_path, name=name, sources={unique: source | {"profile": True}}))
        run(op.ProfileTablesOperator, ownership_mark=name, source=iceberg)
        assert "profile" in kinds(unique)["set"]
        assert [it.kind for it in stop() if it.action == "deleted"] == ["profiles of"]
        assert (column_profile(om, RAW, "id"), kinds(unique)) == (None, {})


def test_a_renamed_set_deletes_the_samples_that_it_no_longer_takes(om, iceberg, lake_folder, unique, tmp_path):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,)], RAW)
    source = {"type": "iceberg", "conn_id": "lake"}
    applied(rule_set(tmp_path, name=f"{unique}-old", sources={unique: source | {"sample": True}}))
    run(op.SampleDataOperator, ownership_mark=f"{unique}-old.samples", source=iceberg)
    applied(plan_move, [f"{unique}-old"], f"{unique}-new")
    assert kinds(unique).keys() == {"new", "old.samples"}
    applied(rule_set(tmp_path, name=f"{unique}-new", sources={unique: source}))
    assert (om.sample(RAW), kinds(unique)) == (None, {})


def test_a_move_keeps_the_asset_events_that_each_mark_has_yet_to_send():
    database = Asset.new("database", "lake", "default")
    database.state.unannounced = {it: {"0": Unannounced(tables={it: "created"}, more=1)} for it in ("a", "b", "new")}
    Joining(None, ["a", "b"], "new").edit(database)
    joined = Unannounced(tables=dict.fromkeys(("a", "b", "new"), "created"), more=3)
    assert database.state.unannounced == {"new": {"0": joined}}


def test_tasks_become_a_rule_set_with_no_gap(estate, om, admin, unique, proxy, tmp_path):
    governed = curation(admin, unique)
    proxy.reset()
    applied(plan_move, [estate.tasks], estate.new)
    patches = [it for it in proxy.requests if it.method == "PATCH" and "/tables/" in it.path]
    assert len(patches) == len({it.path for it in patches}) == 2
    paths = {step["path"] for it in patches for step in json.loads(it.body) if step["op"] != "test"}
    assert paths - {"/schemaDefinition"} == {"/extension/omgov"}  # a patch repeats a definition, or would erase it
    assert curation(admin, unique) == governed
    assert kinds(unique).keys() == {"set"}
    assert planned(plan_move, [f"{unique}.tag", f"{unique}.hide"], estate.new).steps == []

    applied(rule_set(tmp_path, **estate.declared))
    assert curation(admin, unique) == governed
    assert om.links(RAW, ORDERS) == [("note", "note")]
    assert om.tests(ORDERS) == []

    applied(rule_set(tmp_path, name=estate.new, delete_unused=True))
    assert curation(admin, unique) == estate.before
    assert (om.edge(RAW, ORDERS), policies(admin, unique)) == (None, [])
    assert admin("GET", f"/teams/name/{estate.owner}").status_code == 404


def test_a_set_that_never_named_a_place_withdraws_what_was_moved_to_it(estate, om, admin, unique, tmp_path):
    applied(rule_set(tmp_path, **estate.declared | {"name": f"{unique}.earlier"}))
    applied(plan_move, [estate.tasks], estate.new)
    assert kinds(unique).keys() == {"set"}
    applied(rule_set(tmp_path, name=estate.new))
    assert curation(admin, unique) == estate.before
    assert (om.edge(RAW, ORDERS), om.tests(ORDERS), policies(admin, unique)) == (None, [], [])


def test_a_renamed_task_prunes_what_it_wrote_under_its_old_name(om, iceberg, lake, unique):
    lake.create(RAW)
    lake.create(ORDERS)
    run(op.IngestTablesOperator, source=iceberg)
    run(op.EmitLineageOperator, ownership_mark=f"{unique}.old", edges=[Edge(om.fqn(RAW), om.fqn(ORDERS))])
    for old, new, why in ((f"{unique}.old", "new*", "cannot be"), (f"{unique}.*", f"{unique}.old", "is both")):
        with pytest.raises(ConfigurationError, match=why):
            planned(plan_move, [old], new)
    applied(plan_move, [f"{unique}.old"], f"{unique}.new")
    run(op.EmitLineageOperator, ownership_mark=f"{unique}.new", edges=[Edge(om.fqn(ORDERS), om.fqn(RAW))], prune=True)
    assert om.edge(RAW, ORDERS) is None


def test_what_cannot_be_released_is_named_and_keeps_the_notes(om, admin, iceberg, lake, unique):
    for name in ("deleted", "edited", "plain"):
        lake.create(f"sales.{name}")
    run(op.IngestTablesOperator, source=iceberg)
    run(op.CurateOperator, ownership_mark=unique, select=Selector(service=unique), tier="Tier1")
    admin.ok("DELETE", f"/tables/{om.table('sales.deleted')['id']}")
    om.edit("sales.edited", **{"extension/omgov": om.table("sales.edited")["extension"]["omgov"][:-1]})
    lines = {it.entity: it for it in applied(plan_release, [unique], may_fail=True)}
    assert lines[om.fqn("sales.edited")].action == "failed"
    assert om.fqn("sales.deleted") in lines["deleted assets"].detail
    assert om.tags("sales.plain") == []
    assert [it.kind for it in census().of(unique)] == ["note"]


@only_the_sandbox
def test_removal_leaves_the_tables_and_what_people_entered(estate, om, admin, iceberg, unique):
    make_test(om, ORDERS, "theirs", "columnValuesToBeNotNull", "id")
    context = {"ti": SimpleNamespace(dag_id="d", task_id="t", run_id="r", map_index=-1, xcom_push=lambda **_: None)}
    for operator in (op.SampleDataOperator, op.ProfileTablesOperator):
        operator(task_id="rows", source=iceberg).execute(context)
    assert om.sample(RAW)
    assert "max" in column_profile(om, RAW, "id")
    assert admin.ok("GET", "/services/ingestionPipelines")["data"]
    used = admin.ok("GET", f"/domains/name/{unique}")
    admin.ok("PATCH", f"/databases/name/{unique}.default", [add("/domains", [ref(used, "domain")])])
    estate.before[f"{unique}.default", "domains"] = [f"domain:{unique}"]

    with runner("airflow") as it, pytest.raises(ConfigurationError, match="needs approval"):
        plan_removal(it)
    applied(plan_removal)

    assert curation(admin, unique) == estate.before
    assert (om.sample(RAW), om.sample(ORDERS), om.tests(ORDERS)) == (None, None, ["id.theirs"])
    assert "max" not in (column_profile(om, RAW, "id") or {})
    assert admin("GET", f"/teams/name/{estate.owner}").status_code == 404
    assert admin("GET", f"/classifications/name/{unique}_access").status_code == 404
    for route in ("tables", "databases", "databaseSchemas", "pipelines", "glossaryTerms"):
        entities = admin.ok("GET", f"/{route}?fields=extension&include=all")["data"]
        assert [it["name"] for it in entities if "omgov" in it.get("extension", ())] == []
    for route in ("services/ingestionPipelines", "services/pipelineServices", "dataQuality/testSuites"):
        assert [it for it in admin.ok("GET", f"/{route}?include=all")["data"] if "omgov" in it["name"]] == []
    defined = admin.ok("GET", "/metadata/types/name/table?fields=customProperties")["customProperties"]
    assert [it["name"] for it in defined] == ["days"]
    assert planned(plan_removal).steps == []


@only_the_sandbox
def test_removal_keeps_the_state_while_a_sample_or_a_rename_needs_it(om, iceberg, lake, proxy):
    lake.create(RAW)
    run(op.IngestTablesOperator, source=iceberg)
    proxy.on("DELETE", "/sampleData", lambda _: Reply.of(403, {"message": "no"}))
    assert applied(plan_removal, may_fail=True).failures
    state = json.loads(om.table(RAW)["extension"]["omgov"]) | {"pending": {"columns": True}}
    om.edit(RAW, **{"extension/omgov": json.dumps(state)})
    with pytest.raises(ConfigurationError, match="run its ingestion"):
        planned(plan_removal)


@only_the_sandbox
def test_removal_waits_for_a_renamed_table_that_has_no_entity_yet(om, iceberg, lake, proxy):
    lake.create(RAW)
    run(op.IngestTablesOperator, source=iceberg)
    om.edit(RAW, description="By hand.")
    lake.rename(RAW, ORDERS)
    proxy.on("*", "/tables", lambda it: it.method in ("PUT", "POST") and Reply.of(403, {"message": "no"}), times=-1)
    fails(op.IngestTablesOperator, source=iceberg)
    proxy.reset()
    assert om.names() == []
    with pytest.raises(ConfigurationError, match="run its ingestion"):
        planned(plan_removal)
    run(op.IngestTablesOperator, source=iceberg)
    applied(plan_removal)
    assert om.table(ORDERS)["description"] == "By hand."


@only_the_sandbox
def test_removal_names_the_deleted_table_whose_sample_it_cannot_reach(om, admin, iceberg, lake_folder):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,)], RAW)
    run(op.SampleDataOperator, source=iceberg)
    admin.ok("DELETE", f"/tables/{om.table(RAW)['id']}")
    (line,) = planned(plan_removal).findings
    assert (line.entity, line.action, "sample" in line.detail) == (om.fqn(RAW), "skipped", True)
