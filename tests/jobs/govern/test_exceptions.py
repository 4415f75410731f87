"""Restrictions that hide assets from everybody but some teams."""

from functools import partial
from types import SimpleNamespace

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.operators import RestrictAccessOperator
from tests.jobs.govern.test_restriction import named, search_obeys_policies, secret  # noqa: F401
from tests.jobs.govern.test_restriction_safeguards import as_owner
from tests.support.access import make_team, member_of  # noqa: F401
from tests.support.needs import lacks
from tests.support.payloads import add, label, ref
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

# ruff: noqa: F811 (the imported fixtures)


@pytest.fixture
def hr(make_team):
    return make_team("hr")


@pytest.fixture
def table(put_table):
    return put_table().json()


@pytest.fixture
def arguments(unique, secret, hr, table):
    select = Selector(service=unique, table="t")
    return {"select": select, "tag": secret, "except_teams": [hr["name"]], "search_access_control_is_on": True}


@pytest.fixture
def restrict(arguments):
    return partial(run, RestrictAccessOperator, **arguments)


@pytest.fixture
def see(table):
    return lambda *people: [it("GET", f"/tables/{table['id']}").ok for it in people]


def test_only_the_teams_their_subteams_admins_and_bots_see_it(restrict, see, make_team, member_of, bot, unique, proxy):
    people = make_team("people", "Department")
    boss, alone = member_of(isAdmin=True), member_of()
    restrict = partial(restrict, except_teams=people["name"].upper())
    restrict()
    below, later = member_of(make_team("pay", parent=people)), member_of(make_team("later"))
    assert see(below, boss, bot, later, alone) == [True, True, True, False, False]
    if not lacks("search access control"):
        search = f"/search/query?q={unique}&index=table_search_index"
        assert [len(it.ok("GET", search)["hits"]["hits"]) for it in (below, later)] == [1, 0]
    restrict()
    proxy.reset()
    restrict(admin_conn_id="as_admin")
    assert proxy.writes == []


def test_an_admins_token_finds_that_outsiders_are_not_blocked(arguments, person, proxy):
    proxy.on("PATCH", "/teams", Reply.of(200, {}), times=-1)
    assert "may still view or edit" in fails(RestrictAccessOperator, **arguments, admin_conn_id="as_admin").message


@pytest.mark.parametrize("name", ["O'Neil", "a') || !inAnyTeam, ('b", "a.b", "인사 팀"])
def test_a_teams_name_stays_text(restrict, see, make_team, member_of, person, name):
    team = make_team(name)
    restrict(except_teams=[team["name"]])
    assert see(member_of(team), person) == [True, False]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"except_teams": ["executives"]}, 'takes "exec" for code; put it below a team'),
        ({"except_teams": ["organization"]}, "nothing would be hidden"),
        ({"except_teams": ["no such team"]}, "has no team"),
        ({"teams": ["x"]}, "cannot go with teams"),
        ({"role": "DataSteward"}, "cannot go with role"),
        ({"tag": "Access.Director's"}, "drops the apostrophe"),
        ({"tag": "Access.Director's", "except_teams": [], "teams": "Organization"}, "drops the apostrophe"),
        ({"select": []}, "select is empty"),
    ],
)
def test_bad_arguments_fail_before_any_write(arguments, proxy, wrong, said):
    failure = fails(RestrictAccessOperator, **arguments | wrong)
    assert (said in failure.message, failure.retried, proxy.writes) == (True, False, [])


def test_a_person_who_runs_the_task_must_be_excepted(arguments, restrict, as_editor, admin, hr, proxy):
    assert "as whom this task runs" in fails(RestrictAccessOperator, **arguments, **as_editor).message
    assert proxy.writes == []
    with OpenMetadataHook("as_editor").server() as server:
        admin.ok("PATCH", f"/users/{server.people.me().id}", [add("/teams/0", ref(hr, "team"))])
    restrict(**as_editor)


class TestChanges:
    @pytest.fixture
    def legal(self, make_team):
        return make_team("legal")

    @pytest.fixture
    def people(self, member_of, hr, legal):
        return member_of(hr), member_of(legal), member_of(hr, legal)

    def test_narrowing_is_at_once_and_widening_needs_prune(self, restrict, see, people, hr, legal, admin):
        both = [hr["name"], legal["name"]]
        restrict()
        assert named(restrict(except_teams=both), "set prune=True") == legal["name"]
        assert see(*people) == [True, False, True]
        restrict(except_teams=both, prune=True)
        assert see(*people) == [True, True, True]
        restrict(except_teams=both[1:])
        assert see(*people) == [False, True, True]
        restrict()
        assert see(*people) == [False, False, False]
        restrict(prune=True)
        assert see(*people) == [True, False, True]
        assert [admin.ok("GET", f"/teams/{it['id']}")["isJoinable"] for it in (hr, legal)] == [False, True]

    def test_each_of_two_tasks_on_one_tag_keeps_its_promise(self, restrict, see, people, legal, proxy):
        restrict(task_id="one")
        assert (
            named(restrict(task_id="two", except_teams=legal["name"], prune=True), "does not except") == legal["name"]
        )
        assert see(*people) == [False, False, True]
        proxy.reset()
        restrict(task_id="one", prune=True)
        assert proxy.writes == []

    def test_a_deleted_team_of_another_task_stops_no_write(self, restrict, see, people, legal, admin, unique):
        restrict(task_id="two", except_teams=legal["name"])
        admin.ok("DELETE", f"/teams/{legal['id']}?hardDelete=true")
        restrict(task_id="one")
        assert see(*people) == [False, False, False]

    def test_changing_to_teams_and_back_shows_it_at_no_moment(self, restrict, see, people, legal, person, proxy):
        restrict()
        seen = []
        proxy.on("*", "", lambda it: it.method != "GET" and seen.extend(see(people[1])), times=-1)
        blocking = {"except_teams": [], "teams": [legal["name"]]}
        restrict(**blocking)
        assert see(person) == [False]
        restrict(**blocking, prune=True)
        assert see(*people, person) == [True, False, False, True]
        restrict(prune=True)
        assert (see(*people, person), set(seen)) == ([True, False, True, False], {False})


class TestSafeguards:
    @pytest.fixture
    def it(self, restrict, admin, secret, table, schema, hr):
        name = named(restrict(), "denies")

        def path(route, name):
            return f"/{route}/{admin.ok('GET', f'/{route}/name/{name}')['id']}"

        return SimpleNamespace(
            tag=path("tags", secret),
            policy=path("policies", name),
            role=path("roles", name),
            root=path("teams", "Organization"),
            team=f"/teams/{hr['id']}",
            schema=f"/databaseSchemas/{schema['id']}",
            assets={"assets": [ref(table, "table")], "dryRun": False},
        )

    def test_an_outsider_cannot_undo_it(self, it, person, see, hr):
        replies = {
            "the tag's page": person("PUT", f"{it.tag}/assets/remove", it.assets),
            "the policy": as_owner(person, it.policy, "PATCH", [add("/rules/0/effect", "allow")]),
            "its notes": person("PATCH", it.policy, [add("/rules/0/description", "tidied")]),
            "the role": as_owner(person, it.role, "DELETE"),
            "the tag": as_owner(person, it.tag, "PATCH", [add("/name", "Other")]),
            "the root team": as_owner(person, it.root, "PATCH", [add("/defaultRoles", [])]),
            "the team": as_owner(person, it.team, "PATCH", [add("/users/0", {"id": person.id, "type": "user"})]),
            "joining": person("PATCH", f"/users/{person.id}", [add("/teams", [ref(hr, "team")])]),
            "the schema": as_owner(person, f"{it.schema}?recursive=true", "DELETE"),
        }
        if lacks("a tag's own page"):
            del replies["the tag's page"]
        assert {way: reply.status_code for way, reply in replies.items()} == dict.fromkeys(replies, 403)
        assert see(person) == [False]

    def test_outsiders_keep_what_they_own_and_still_describe(self, it, admin, person, make_team, put_table):
        team, me = f"/teams/{make_team('own')['id']}", {"id": person.id, "type": "user"}
        for path in (it.schema, f"/tables/{put_table('open').json()['id']}", f"/users/{person.id}"):
            person.ok("PATCH", path, [add("/description", "Theirs")])
        for path in (team, it.schema):
            admin.ok("PATCH", path, [add("/owners", [me])])
            person.ok("PATCH", path, [add("/displayName", "Theirs"), add("/owners", [])])

    def test_a_teams_owner_cannot_move_it_below_an_excepted_one(self, restrict, admin, make_team, member_of):
        department, own = make_team("people", "Department"), make_team("own")
        person = member_of(own)
        admin.ok("PATCH", f"/teams/{own['id']}", [add("/owners", [{"id": person.id, "type": "user"}])])
        restrict(except_teams=department["name"])
        assert person("PATCH", f"/teams/{own['id']}", [add("/parents", [ref(department, "team")])]).status_code == 403

    def test_the_plan_says_what_people_lose(self, restrict, hr):
        report = restrict(dry_run=True)
        assert named(report, "only admins and bots can add or remove tags") == "tagging"
        assert named(report, "can no longer edit or delete tags, classifications, policies or roles") == "settings"
        assert named(report, "can no longer join or leave a team") == "membership"
        assert named(report, "change the owners of others' teams, services") == "owners"
        blocking = restrict(dry_run=True, except_teams=[], teams=hr["name"])
        assert named(blocking, "throughout the catalog, blocked people can no longer: add or remove tags; edit")
        assert named(report, "no longer public") == hr["name"]

    @pytest.mark.needs("a tag's own page")
    def test_tagging_comes_back_once_no_policy_opens_the_tags_page(
        self, it, restrict, admin, person, put_table, see, tagging_made_conditional
    ):
        path, tagging = f"/tables/{put_table('open').json()['id']}", [add("/tags/0", label("PII.None"))]
        assert person("PATCH", path, tagging).status_code == 403
        tagging_made_conditional()
        assert named(restrict(), 'safeguard "tagging" no longer needed')
        person.ok("PATCH", path, tagging)
        assert (person("PUT", f"{it.tag}/assets/remove", it.assets).status_code, see(person)) == (403, [False])

    @pytest.fixture
    def tagging_made_conditional(self, admin):
        """Does what the manual says to each policy that lets people tag. Earlier tests may have left some."""
        policies = admin.ok("GET", "/policies?limit=10000")["data"]
        edited = {f"/policies/{it['id']}": it["rules"] for it in policies if any(map(opens_a_tags_page, it["rules"]))}
        everybody = {"condition": "inAnyTeam('Organization')"}

        def edit():
            for path, rules in edited.items():
                admin.ok(
                    "PATCH", path, [add("/rules", [it | everybody if opens_a_tags_page(it) else it for it in rules])]
                )

        yield edit
        for path, rules in edited.items():
            admin.ok("PATCH", path, [add("/rules", rules)])


def opens_a_tags_page(rule):
    is_about_tags = {"All", "EditAll", "EditTags"} & {*rule["operations"]}
    return rule["effect"] == "allow" and is_about_tags and "condition" not in rule
