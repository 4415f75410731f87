"""What a real OpenMetadata server does with policies that name teams. The build is that of test_server_contract.py."""

import pytest

from tests.support.access import make_team, member_of, root_roles_restored  # noqa: F401
from tests.support.payloads import add, label, ref

# ruff: noqa: F811 (the imported fixtures)


@pytest.fixture(autouse=True)
def root_team(admin):
    with root_roles_restored(admin):
        yield


@pytest.fixture
def tag(bot, unique):
    bot.ok("PUT", "/classifications", {"name": unique, "description": "d"})
    return bot.ok("PUT", "/tags", {"name": "T", "classification": unique, "description": "d"})["fullyQualifiedName"]


@pytest.fixture
def table(put_table, tag):
    return f"/tables/{put_table(tags=[label(tag)]).json()['id']}"


@pytest.fixture
def deny(bot, unique):
    """Gives a team a role with one deny rule, and returns the role."""

    def deny(team, condition, operations=("ViewAll", "EditAll", "Delete"), resources=("All",)):
        rule = {"name": "r", "effect": "deny", "resources": resources, "operations": operations, "condition": condition}
        bot.ok("PUT", "/policies", {"name": unique, "rules": [rule]})
        role = bot.ok("PUT", "/roles", {"name": unique, "policies": [unique]})
        bot.ok("PATCH", f"/teams/{team['id']}", [add("/defaultRoles/0", ref(role, "role"))])
        return role

    return deny


class TestRootTeam:
    @pytest.fixture
    def root(self, admin):
        return admin.ok("GET", "/teams/name/Organization")

    def test_its_role_binds_later_teams_and_users_in_none(self, deny, root, make_team, member_of, tag, table):
        hr = make_team("hr", "Department")
        deny(root, f"matchAnyTag('{tag}') && !inAnyTeam('{hr['name']}')")
        people = member_of(make_team("pay", parent=hr)), member_of(make_team("later")), member_of()
        assert [person("GET", table).status_code for person in people] == [200, 403, 403]

    def test_the_bot_does_not_inherit_its_role(self, deny, root, bot, tag, table):
        deny(root, f"matchAnyTag('{tag}')")
        assert bot("GET", table).status_code == 200


class TestConditions:
    @pytest.fixture
    def top(self, make_team):
        return make_team("top", "Division")

    def test_one_cannot_name_a_missing_team(self, bot, unique):
        rule = {"name": "r", "effect": "deny", "resources": ["All"], "operations": ["ViewAll"]}
        policy = {"name": unique, "rules": [rule | {"condition": "!inAnyTeam('nobody_at_all')"}]}
        assert bot("PUT", "/policies", policy).status_code == 400

    @pytest.mark.parametrize("name", ["O'Neil, & co", "a.b", "인사팀"])
    def test_a_teams_name_is_text(self, deny, top, make_team, member_of, tag, table, name):
        team = make_team(name, parent=top)
        deny(top, "matchAnyTag('{}') && !inAnyTeam('{}')".format(tag, team["name"].replace("'", "''")))
        people = member_of(team), member_of(make_team("other", parent=top))
        assert [person("GET", table).status_code for person in people] == [200, 403]

    def test_one_on_the_team_does_not_deny_tagging_of_a_type(self, deny, top, make_team, member_of):
        deny(top, f"!inAnyTeam('{make_team('hr')['name']}')", ["EditTags"])
        permissions = member_of(make_team("other", parent=top)).ok("GET", "/permissions/table")["permissions"]
        assert [it["access"] for it in permissions if it["operation"] == "EditTags"] == ["allow"]

    def test_denying_teams_stops_joining_unless_the_patch_edits_more(self, deny, top, make_team, member_of):
        hr = make_team("hr")
        deny(top, f"!inAnyTeam('{hr['name']}')", ["EditTeams"], ["user"])
        person, joining = member_of(make_team("other", parent=top)), add("/teams/0", ref(hr, "team"))
        patches = [joining], [joining, add("/timezone", "UTC")]
        assert [person("PATCH", f"/users/{person.id}", it).status_code for it in patches] == [403, 200]

    def test_a_closed_team_takes_an_admin_to_join(self, bot, make_team, person):
        hr = make_team("hr")
        assert hr["isJoinable"]
        bot.ok("PATCH", f"/teams/{hr['id']}", [add("/isJoinable", False)])
        assert person("PATCH", f"/users/{person.id}", [add("/teams/0", ref(hr, "team"))]).status_code == 403

    def test_the_bot_deletes_a_role_that_is_held(self, deny, top, admin, bot, make_team, member_of, tag, table):
        role = deny(top, f"matchAnyTag('{tag}')")
        people = member_of(make_team("other", parent=top)), member_of(roles=[role["id"]])
        assert [person("GET", table).status_code for person in people] == [403, 403]
        bot.ok("DELETE", f"/roles/{role['id']}?hardDelete=true")
        assert [person("GET", table).status_code for person in people] == [200, 200]
