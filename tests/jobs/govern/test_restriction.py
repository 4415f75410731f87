import json
from functools import partial

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.operators import (
    BulkTagOperator,
    CurateOperator,
    IngestTablesOperator,
    RestrictAccessOperator,
)
from tests.support.needs import lacks
from tests.support.payloads import add, bot_user, column, label, ref, tags_of
from tests.support.proxy import Reply, lose_reply
from tests.support.tasks import connect, counts, fails, run

SEARCH_SETTINGS = "/system/settings/searchSettings"


@pytest.fixture(autouse=True)
def search_obeys_policies(admin):
    def turn(on):
        settings = admin.ok("GET", SEARCH_SETTINGS)
        settings["config_value"]["globalSettings"]["enableAccessControl"] = on
        admin.ok("PUT", "/system/settings", settings)

    turn(True)
    yield turn
    turn(False)


@pytest.fixture
def secret(unique):
    return f"{unique}_access.Lake"


@pytest.fixture
def arguments(unique, secret, team):
    return {"select": Selector(service=unique), "tag": secret, "teams": [team], "search_access_control_is_on": True}


@pytest.fixture
def restrict(arguments):
    return partial(run, RestrictAccessOperator, **arguments)


@pytest.fixture
def readable(om, person):
    return lambda: [name for name in om.names() if person("GET", om.route(f"sales.{name}")).ok]


def named(report, word):
    return next(change["entity"] for change in report["changes"] if word in change["detail"])


def test_the_blocked_user_can_neither_open_sample_nor_untag_any_table(lake, ingest, restrict, om, person, make_person):
    lake.create("sales.old")
    ingest()
    restrict()
    lake.create("sales.new")
    lake.create("other.new")
    ingest()
    colleague = make_person()
    for key in lake.tables:
        om.put_sample(key, [1, "x"])
        by_id = f"/tables/{om.table(key)['id']}"
        for path in (
            by_id,
            f"{by_id}?fields=tags",
            om.route(key),
            f"{om.route(key)}?fields=tags",
            f"{by_id}/sampleData",
        ):
            assert (person("GET", path).status_code, colleague("GET", path).status_code) == (403, 200)
        assert person("PATCH", by_id, [{"op": "remove", "path": "/tags/0"}]).status_code == 403
        assert person("GET", f"/databaseSchemas/{om.table(key)['databaseSchema']['id']}").status_code == 403
    if not lacks("search access control"):
        search = f"/search/query?q={om.service}&index=table_search_index"
        assert [len(user.ok("GET", search)["hits"]["hits"]) for user in (person, colleague)] == [0, 3]


def test_a_restriction_made_before_its_service_covers_the_first_write(lake, ingest, restrict, proxy, secret, readable):
    restrict(allow_empty=True)
    lake.create("sales.a")
    proxy.reset()
    ingest()
    assets = (it for it in proxy.requests if "/metadata" not in it.path and "/ingestionPipelines" not in it.path)
    bodies = [json.loads(it.body) for it in assets if it.method != "GET"]
    assert [tags_of(body[0] if isinstance(body, list) else body) for body in bodies] == [[secret]] * 4
    assert readable() == []
    proxy.reset()
    restrict()
    assert proxy.writes == []


def test_a_dry_run_writes_nothing_and_a_second_run_neither(put_table, restrict, proxy):
    put_table()
    planned = restrict(dry_run=True)
    assert proxy.writes == []
    assert restrict() == planned
    proxy.reset()
    assert (counts(restrict()).keys() <= {"unchanged", "skipped"}, proxy.writes) == (True, [])


def test_ingestion_restores_an_untagged_table_and_a_deleted_one(lake, ingest, restrict, om, admin, secret, readable):
    lake.create("sales.t1")
    lake.create("sales.t2")
    ingest()
    restrict()
    om.untag("sales.t1", secret)
    admin.ok("DELETE", f"/tables/{om.table('sales.t2')['id']}")
    details = [change["detail"] for change in ingest()["changes"]]
    assert (f"+{secret}" in details[0], "restored" in details[1]) == (True, True)
    assert (om.names(), readable()) == (["t1", "t2"], [])


def test_only_wholly_selected_parents_get_the_tag(lake, ingest, restrict, admin, unique, secret):
    for key in ("sales.a", "sales.public", "hr.b"):
        lake.create(key)
    ingest()
    restrict(select=Selector(service=unique, exclude=["sales.public"]))
    lake.create("legal.c")
    ingest()
    routes = {
        f"/services/databaseServices/name/{unique}": False,
        f"/databases/name/{unique}.default": False,
        f"/databaseSchemas/name/{unique}.default.sales": False,
        f"/tables/name/{unique}.default.sales.public": False,
        f"/tables/name/{unique}.default.sales.a": True,
        f"/databaseSchemas/name/{unique}.default.hr": True,
        f"/databaseSchemas/name/{unique}.default.legal": True,
    }
    assert {route: secret in tags_of(admin.ok("GET", f"{route}?fields=tags")) for route in routes} == routes


@pytest.mark.parametrize(
    ("service", "assets"),
    [
        ("messaging", {"topics": {"partitions": 1}}),
        (
            "dashboard",
            {
                "dashboards": {},
                "charts": {},
                "dashboard/datamodels": {"dataModelType": "SupersetDataModel", "columns": [column("a")]},
            },
        ),
        ("pipeline", {"pipelines": {}}),
        ("storage", {"containers": {}}),
        ("mlmodel", {"mlmodels": {"algorithm": "a"}}),
    ],
)
def test_a_service_of_any_kind_is_covered(bot, restrict, person, unique, service, assets):
    custom = "CustomMlModel" if service == "mlmodel" else f"Custom{service.title()}"
    made = {f"services/{service}Services": {"name": unique, "serviceType": custom}}
    made |= {route: {"name": "a.b", "service": unique, **fields} for route, fields in assets.items()}
    paths = [f"/{route}/{bot.ok('PUT', f'/{route}', body)['id']}" for route, body in made.items()]
    assert {person("GET", path).status_code for path in paths} == {200}
    restrict()
    assert {person("GET", path).status_code for path in paths} == {403}
    assert "updated" not in counts(restrict())


def test_one_task_restricts_several_services(lake, ingest, restrict, bot, person, unique, readable):
    other = bot.ok("PUT", "/services/pipelineServices", {"name": f"{unique}_jobs", "serviceType": "CustomPipeline"})
    job = f"/pipelines/{bot.ok('PUT', '/pipelines', {'name': 'a', 'service': other['name']})['id']}"
    restrict(select=Selector(service=[f" {unique} ", other["name"]]), allow_empty=True)
    lake.create("sales.a")
    ingest()
    assert (readable(), person("GET", job).status_code) == ([], 403)
    restrict(prune=True)
    assert (readable(), person("GET", job).status_code) == ([], 200)


def test_a_pipeline_service_with_a_dot_in_its_name_is_covered(bot, restrict, person, unique):
    service = bot.ok("PUT", "/services/pipelineServices", {"name": f"{unique}.prod", "serviceType": "CustomPipeline"})
    pipeline = bot.ok("PUT", "/pipelines", {"name": "a", "service": service["fullyQualifiedName"]})
    restrict(select=Selector(service=service["name"]), allow_empty=True)
    assert person("GET", f"/pipelines/{pipeline['id']}").status_code == 403


def test_procedures_are_covered_with_one_listing_for_all_databases(bot, schema, put_table, restrict, person, proxy):
    put_table()
    bot.ok("PUT", "/databases", {"name": "other", "service": schema["service"]["name"]})
    body = {"name": "p", "databaseSchema": schema["fullyQualifiedName"], "storedProcedureCode": {"code": "x"}}
    procedure = bot.ok("PUT", "/storedProcedures", body)
    restrict(dry_run=True)
    assert [it.path for it in proxy.requests].count("/storedProcedures") == 1
    restrict()
    assert person("GET", f"/storedProcedures/{procedure['id']}").status_code == 403


def test_a_restore_whose_reply_is_lost_does_no_harm(put_table, restrict, admin, readable, proxy):
    put_table()
    admin.ok("DELETE", f"/roles/name/{named(restrict(), 'denies')}")
    proxy.on("PUT", "/roles/restore", lose_reply)
    restrict()
    assert readable() == []


DRIFTS = {
    "only views denied": ("policy", add("/rules/0/operations", ["ViewAll"]), "weakened rule"),
    "another condition": ("policy", add("/rules/0/condition", "matchAnyTag('Tier.Tier5')"), "weakened rule"),
    "rule allows": ("policy", add("/rules/0/effect", "allow"), "weakened rule"),
    "fewer resources": ("policy", add("/rules/0/resources", ["topic"]), "weakened rule"),
    "notes erased": ("policy", add("/rules/0/description", "tidied"), "recorded"),
    "policy disabled": ("policy", add("/enabled", False), "enabled again"),
    "team off the role": ("team", add("/defaultRoles", []), "given role"),
    "role deleted": ("role", None, "restored"),
    "policy deleted": ("policy", None, "restored"),
    "tag renamed": ("tag", add("/name", "Other"), "+"),
}


@pytest.mark.parametrize("drift", DRIFTS)
def test_drift_is_repaired_and_reported(put_table, restrict, admin, team, secret, readable, proxy, drift):
    put_table()
    name = named(restrict(), "denies")
    kind, step, said = DRIFTS[drift]
    route, entity = {
        "policy": ("policies", name),
        "role": ("roles", name),
        "team": ("teams", team),
        "tag": ("tags", secret),
    }[kind]
    path = f"/{route}/{admin.ok('GET', f'/{route}/name/{entity}')['id']}"
    admin.ok("PATCH", path, [step]) if step else admin.ok("DELETE", path)
    assert any(said in change["detail"] for change in restrict()["changes"])
    assert readable() == []
    proxy.reset()
    restrict()
    assert proxy.writes == []


def test_ingestion_creates_nothing_while_the_restrictions_tag_is_missing(lake, iceberg, restrict, admin, secret, proxy):
    restrict(allow_empty=True)
    admin.ok("PATCH", f"/tags/{admin.ok('GET', f'/tags/name/{secret}')['id']}", [add("/name", "Other")])
    lake.create("sales.a")
    proxy.reset()
    assert "RestrictAccessOperator first" in fails(IngestTablesOperator, source=iceberg).message
    assert proxy.writes == []


def test_users_need_an_admin_which_is_found_out_first(put_table, arguments, restrict, person, proxy, readable):
    put_table()
    failure = fails(RestrictAccessOperator, **{**arguments, "teams": [], "users": [person.name]})
    assert ("admin's token" in failure.message, failure.retried, proxy.writes) == (True, False, [])
    report = restrict(teams=[], users=[person.name], admin_conn_id="as_admin")
    assert (readable(), "skipped" in counts(report)) == ([], False)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"teams": ["Organisation"]}, 'did you mean "Organization"'),
        ({"teams": []}, "block nobody"),
        ({"teams": [], "role": "Typo"}, "block nobody"),
        ({"tag": "Lonely"}, "Classification.Tag"),
        ({"select": Selector(service="s", column="email")}, "cannot select columns"),
    ],
)
def test_bad_arguments_fail_before_any_write(put_table, arguments, proxy, wrong, said):
    put_table()
    failure = fails(RestrictAccessOperator, **{**arguments, **wrong})
    assert (said in failure.message, failure.retried, proxy.writes) == (True, False, [])


def test_an_older_restriction_whose_tag_has_a_quote_is_kept_up_but_fails_until_it_is_lifted(
    put_table, restrict, arguments, unique, readable, monkeypatch
):
    quoted = {"tag": f"{unique}_access.Director's", "select": Selector(service=unique, table="a*")}
    put_table("a")
    put_table("b")
    with monkeypatch.context() as as_released:
        as_released.setattr("airflow_provider_omgov.jobs.govern.restrict.job.why_search_shows", lambda tag: None)
        restrict(**quoted)
    put_table("a2")
    assert "drops the apostrophe" in fails(RestrictAccessOperator, **arguments | quoted).message
    assert readable() == ["b"]
    restrict(**quoted, teams=[], users=[], prune=True)
    assert readable() == ["a", "a2", "b"]


@pytest.mark.needs("the check of words in a condition")
@pytest.mark.parametrize(("name", "word"), [("executives", "exec"), ("Retrieval", "eval"), ("Lake (EU)", "Lake (")])
def test_a_tag_that_no_policy_may_name_is_refused_before_any_write(arguments, om, bot, proxy, name, word):
    tag = om.define_tag(name)
    rule = {"name": "r", "effect": "deny", "resources": ["All"], "operations": ["ViewAll"]}
    policy = {"name": om.service, "rules": [rule | {"condition": f"matchAnyTag('{tag}')"}]}
    assert bot("PUT", "/policies", policy).status_code == 400
    assert f'takes "{word}" for code' in fails(RestrictAccessOperator, **arguments | {"tag": tag}).message
    assert proxy.writes == []


class TestChecks:
    def test_an_admin_in_the_team_fails_the_task_after_the_rest_is_done(
        self, put_table, arguments, admin, team, make_person, readable
    ):
        put_table()
        boss = make_person(isAdmin=True, teams=[admin.ok("GET", f"/teams/name/{team}")["id"]])
        assert f"{boss.name}: is an admin" in fails(RestrictAccessOperator, **arguments).message
        assert readable() == []

    @pytest.mark.parametrize("conn_id", ["openmetadata_conn_id", "admin_conn_id"])
    def test_search_that_ignores_policies_fails_whatever_is_stated_unless_it_may_be_turned_on(
        self, put_table, arguments, restrict, admin, search_obeys_policies, conn_id
    ):
        put_table()
        search_obeys_policies(False)
        failure = fails(RestrictAccessOperator, **arguments, **{conn_id: "as_admin"})
        assert "enable_search_access_control=True" in failure.message
        restrict(enable_search_access_control=True, **{conn_id: "as_admin"})
        assert admin.ok("GET", SEARCH_SETTINGS)["config_value"]["globalSettings"]["enableAccessControl"]

    @pytest.mark.parametrize("blank", [None, "", "None"])
    def test_the_bot_alone_applies_the_rest_and_fails(self, put_table, arguments, restrict, readable, blank):
        put_table()
        unstated = arguments | {"search_access_control_is_on": "False", "admin_conn_id": blank}
        assert named(restrict(**unstated, dry_run=True), "a real run will fail") == "search access control"
        for _ in range(2):
            failure = fails(RestrictAccessOperator, **unstated)
            assert ("set admin_conn_id" in failure.message, failure.retried, readable()) == (True, False, [])
        restrict(**unstated | {"admin_conn_id": "as_admin"})

    def test_unblocking_everybody_needs_no_word_on_search(self, put_table, restrict, readable):
        put_table()
        restrict()
        restrict(teams=[], prune=True, search_access_control_is_on=False)
        assert readable() == ["t"]

    def test_the_admins_token_writes_only_what_needs_it(
        self, put_table, restrict, admin, bot, om, person, proxy, search_obeys_policies
    ):
        put_table()
        search_obeys_policies(False)
        restrict(users=[person.name], admin_conn_id="as_admin", enable_search_access_control=True)
        writes = (it for it in proxy.requests if it.method != "GET")
        as_admin = {it.path for it in writes if admin.token in it.headers["Authorization"]}
        assert as_admin == {"/system/settings", f"/users/{person.id}"}

    def test_a_server_that_lets_only_admins_give_teams_a_role(
        self, put_table, arguments, restrict, bot, proxy, readable
    ):
        put_table()
        refusal = Reply.of(403, {"code": 403, "message": "is not admin"})
        proxy.on("PATCH", "/teams", lambda it: bot.token in it.headers["Authorization"] and refusal, times=-1)
        assert "set admin_conn_id" in fails(RestrictAccessOperator, **arguments).message
        restrict(admin_conn_id="as_admin")
        assert readable() == []

    @pytest.mark.parametrize(
        ("conn_id", "said"), [("openmetadata_default", "is not an admin"), ("missing", '"missing"'), ("stale", "(401)")]
    )
    def test_a_bad_admin_connection_fails_after_the_rest(
        self, put_table, arguments, readable, admin, proxy, monkeypatch, conn_id, said
    ):
        put_table()
        connect(monkeypatch, "stale", conn_type="omgov", host=proxy.url, password=admin.token[:-8] + "A" * 8)
        failure = fails(RestrictAccessOperator, **arguments, admin_conn_id=conn_id, enable_search_access_control=True)
        assert (said in failure.message, readable()) == (True, [])

    def test_another_servers_search_setting_proves_nothing(self, put_table, arguments, admin, monkeypatch):
        """Not even that of a copy, which has the same users and ids."""
        put_table()
        connect(monkeypatch, "copy", conn_type="omgov", host=admin.url, password=admin.token)
        assert "another server" in fails(RestrictAccessOperator, **arguments, admin_conn_id="copy").message

    def test_a_bot_in_the_team_is_blocked_only_by_name(self, put_table, arguments, restrict, admin, team, unique):
        put_table()
        robot = admin.ok(
            "POST", "/users", bot_user(f"{unique}_bot", teams=[admin.ok("GET", f"/teams/name/{team}")["id"]])
        )
        assert f"{robot['name']}: is a bot" in fails(RestrictAccessOperator, **arguments).message
        restrict(users=[robot["name"]], admin_conn_id="as_admin")

    def test_the_task_does_not_lock_itself_out(self, put_table, arguments, admin, team, as_editor, proxy):
        put_table()
        with OpenMetadataHook("as_editor").server() as server:
            path = f"/users/{server.people.me().id}"
        admin.ok("PATCH", path, [add("/teams/0", ref(admin.ok("GET", f"/teams/name/{team}"), "team"))])
        for way in (as_editor, {"users": ["ingestion-bot"], "admin_conn_id": "as_admin"}):
            assert "as whom this task runs" in fails(RestrictAccessOperator, **arguments, **way, dry_run=True).message

    def test_a_parent_team_blocks_those_below_it_and_nobody_else(self, put_table, restrict, admin, make_person, unique):
        def team(name, kind, *parents):
            return admin.ok("PUT", "/teams", {"name": unique + name, "teamType": kind, "parents": parents})["id"]

        path, division = f"/tables/{put_table().json()['id']}", team("top", "Division")
        below, beside = team("below", "Group", team("mid", "Department", division)), team("beside", "Group", division)
        people = [make_person(teams=[below]), make_person(teams=[beside])]
        restrict(teams=[f"{unique}mid"], admin_conn_id="as_admin")
        assert [it("PATCH", path, [add("/tags/-", label("PII.None"))]).status_code for it in people] == [403, 200]

    def test_what_the_bot_cannot_check_is_in_the_report(self, put_table, restrict):
        put_table()
        skipped = [change for change in restrict()["changes"] if change["action"] == "skipped"]
        assert "permissions" in [change["entity"] for change in skipped]
        assert all("only an admin" in change["detail"] for change in skipped)

    def test_a_write_that_the_server_only_pretends_to_take_is_found(self, put_table, arguments, proxy, om):
        put_table()
        proxy.on("PATCH", "/tables", Reply.of(200, {}))
        proxy.on("PATCH", "/teams", Reply.of(200, {}))
        failure = fails(RestrictAccessOperator, **arguments, openmetadata_conn_id="as_admin")
        assert f"{om.fqn('sales.t')}: it reads back without" in failure.message
        assert "may still view or edit" in failure.message


class TestLifting:
    @pytest.fixture(autouse=True)
    def tables(self, put_table):
        put_table("a")
        put_table("b")

    def test_a_narrower_selector_lifts_only_with_prune(self, restrict, unique, readable, person, lake, ingest, proxy):
        restrict()
        narrower = Selector(service=unique, table="a")
        restrict(select=narrower)
        restrict(select=narrower, prune=True, only="a")
        lake.create("sales.c")
        ingest()
        assert readable() == []
        restrict(select=narrower, prune=True)
        ingest()
        assert readable() == ["b", "c"]
        assert person("GET", f"/services/databaseServices/name/{unique}").ok
        proxy.reset()
        restrict(select=narrower, prune=True)
        assert proxy.writes == []

    def test_a_shorter_list_lifts_only_with_prune_even_after_a_failure(self, arguments, restrict, readable, proxy):
        restrict()
        restrict(
            teams=[], role=named(restrict(dry_run=True, select=Selector(service="x"), allow_empty=True), "recorded")
        )
        assert readable() == []
        proxy.on("PATCH", "/teams", Reply.of(500, {"message": "no"}))
        fails(RestrictAccessOperator, **{**arguments, "teams": [], "prune": True})
        restrict(teams=[], prune=True)
        assert readable() == ["a", "b"]

    def test_whoever_pruning_leaves_blocked_is_named(self, restrict, admin, make_person):
        name = named(restrict(), "has policy")
        by_hand = make_person(roles=[admin.ok("GET", f"/roles/name/{name}")["id"]])
        assert named(restrict(teams=[], prune=True), "still blocked") == by_hand.name

    def test_another_tasks_restriction_with_the_same_tag_stays(self, restrict, unique, readable):
        restrict(task_id="one")
        restrict(task_id="two", select=Selector(service=unique, table="a"))
        restrict(task_id="one", select=Selector(service=unique, table="none"), teams=[], prune=True, allow_empty=True)
        assert readable() == ["b"]

    def test_bulk_tagging_never_lifts_one(self, restrict, om, unique, readable):
        secret, public = (
            om.define_tag(name, f"{unique}_level", mutuallyExclusive=True) for name in ("Secret", "Public")
        )
        select = Selector(service=unique)
        run(BulkTagOperator, "bulk", select=select, tags=[secret])
        restrict(tag=secret)
        run(BulkTagOperator, "bulk", select=select, tags=[], prune=True)
        fails(BulkTagOperator, "bulk", select=select, tags=[public], replace=True)
        assert readable() == []


def test_a_hand_made_policy_and_role_are_adopted_with_what_they_hold(
    put_table, restrict, admin, make_person, om, unique, readable
):
    put_table()
    secret = om.define_tag("Secret")
    theirs = {
        "name": "theirs",
        "effect": "deny",
        "resources": ["All"],
        "operations": ["ViewAll"],
        "condition": f"matchAnyTag('{secret}')",
    }
    admin.ok("PUT", "/policies", {"name": f"{unique} policy", "rules": [theirs], "description": "By hand"})
    role = admin.ok("PUT", "/roles", {"name": f"{unique} role", "policies": [f"{unique} policy"]})
    holder = make_person()
    admin.ok("PATCH", f"/users/{holder.id}", [add("/roles/0", ref(role, "role"))])
    report = restrict(tag=secret, policy=f"{unique} policy", role=f"{unique} role", prune=True)
    policy = admin.ok("GET", f"/policies/name/{unique} policy")
    assert ("created" in counts(report), policy["description"], len(policy["rules"])) == (
        False,
        "By hand",
        5,
    )
    assert readable() == []
    assert holder("PATCH", om.route("sales.t"), [{"op": "remove", "path": "/tags/0"}]).status_code == 403


def test_what_a_blocked_user_still_sees(put_table, restrict, om, person, unique):
    """docs/guides/hide-data.md promises no more hiding than this."""
    put_table("open")
    put_table("secret", description="Payroll")
    om.draw("sales.open", "sales.secret", [("id", "email")], sqlQuery="select 1")
    om.put_sample("sales.secret", [1, "x"])
    restrict(select=Selector(service=unique, table="secret"))
    listed = person.ok("GET", f"/tables?database={unique}.default&fields=columns,sampleData")["data"][1]
    assert (listed["description"], len(listed["columns"]), listed.get("sampleData")) == ("Payroll", 2, None)
    graph = person.ok("GET", f"/lineage/table/name/{om.fqn('sales.open')}")
    assert [node["name"] for node in graph["nodes"]] == ["secret"]
    assert graph["downstreamEdges"][0]["lineageDetails"]["sqlQuery"] == "select 1"


def test_a_task_with_the_same_ownership_mark_lifts_nothing(put_table, restrict, unique, readable):
    put_table()
    shared = {"select": Selector(service=unique), "ownership_mark": "team"}
    restrict(**shared)
    run(CurateOperator, tier="Tier2", prune=True, **shared)
    run(BulkTagOperator, tags=[], prune=True, **shared)
    assert readable() == []


def test_pruning_leaves_a_role_that_another_restriction_needs(put_table, restrict, unique, readable):
    for name in "ab":
        put_table(name)
    tasks = [
        {"task_id": it, "tag": f"{unique}_access.{it}", "select": Selector(service=unique, table=it), "role": unique}
        for it in "ab"
    ]
    for task in tasks:
        restrict(**task)
    restrict(**tasks[0], teams=[], prune=True)
    assert "b" not in readable()
    restrict(**tasks[1], teams=[], prune=True)
    assert readable() == ["a", "b"]


def test_an_admin_who_holds_an_adopted_role_is_found(put_table, arguments, admin, make_person, unique):
    put_table()
    role = admin.ok("PUT", "/roles", {"name": unique, "policies": ["DataConsumerPolicy"]})
    boss = make_person(isAdmin=True, roles=[role["id"]])
    assert (
        f"{boss.name}: is an admin"
        in fails(RestrictAccessOperator, **{**arguments, "teams": [], "role": unique}).message
    )


def test_a_term_that_brings_the_restrictions_tag_is_not_pruned(put_table, arguments, om, unique, readable):
    put_table()
    secret = om.define_tag("Secret")
    select = Selector(service=unique)
    run(BulkTagOperator, select=select, tags=[om.define_term("Payroll", tags=[label(secret)])])
    fails(RestrictAccessOperator, **arguments | {"tag": secret})
    run(BulkTagOperator, select=select, tags=[], prune=True)
    assert readable() == []


def test_tagging_applies_a_restriction_that_selects_by_that_tag(put_table, restrict, unique, readable):
    put_table()
    restrict(select=Selector(service=unique, has_tag="PII.Sensitive"), allow_empty=True)
    run(BulkTagOperator, select=Selector(service=unique), tags=["PII.Sensitive"])
    assert readable() == []


def test_a_glob_without_a_dot_is_about_tables_alone(put_table, restrict, unique, readable):
    put_table("sale_items")
    put_table("other")
    restrict(select=Selector(service=unique, exclude="sal*"))
    assert readable() == ["sale_items"]


def test_a_container_takes_along_those_inside_it(bot, restrict, person, unique):
    bot.ok("PUT", "/services/storageServices", {"name": unique, "serviceType": "CustomStorage"})
    parent = bot.ok("PUT", "/containers", {"name": "hr", "service": unique})
    child = bot.ok("PUT", "/containers", {"name": "pay", "service": unique, "parent": ref(parent, "container")})
    restrict(select=Selector(service=unique, table="hr"))
    assert person("GET", f"/containers/{child['id']}").status_code == 403


def test_a_restriction_made_while_ingestion_runs_is_applied_before_it_ends(lake, ingest, restrict, proxy, readable):
    lake.create("sales.a")
    proxy.on("PUT", "/tables/bulk", lambda _: restrict(allow_empty=True))
    ingest()
    assert readable() == []


def test_allow_empty_does_not_hide_a_wrong_service(put_table, arguments, restrict, unique):
    put_table()
    wrong_case = {**arguments, "select": Selector(service=unique.upper()), "allow_empty": True}
    assert f'did you mean "{unique}"' in fails(RestrictAccessOperator, **wrong_case).message
    report = restrict(select=Selector(service=unique + "x"), allow_empty=True)
    assert any(f'did you mean "{unique}"' in change["detail"] for change in report["changes"])


def test_a_restriction_can_be_lifted_whole(put_table, restrict, unique, admin, om):
    put_table()
    for task in ("one", "two"):
        restrict(task_id=task)
    for task in ("one", "two"):
        restrict(task_id=task, select=Selector(service=unique, table="none"), teams=[], prune=True, allow_empty=True)
    assert (om.tags("sales.t"), tags_of(admin.ok("GET", f"/services/databaseServices/name/{unique}?fields=tags"))) == (
        [],
        [],
    )
