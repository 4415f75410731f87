import pytest

from tests.support.payloads import add, label, ref, tags_of


@pytest.fixture
def secret(put_table, tag):
    return put_table("secret", tags=[label(tag["fullyQualifiedName"])]).json()


def rule_of(bot, name):
    return bot.ok("GET", f"/policies/name/{name}")["rules"][0]


class TestTags:
    def test_tags_are_listed_by_parent(self, bot, tag, unique):
        assert [each["id"] for each in bot.ok("GET", f"/tags?parent={unique}")["data"]] == [tag["id"]]

    def test_labels_follow_a_renamed_tag_and_policies_do_only_on_2_0(self, admin, blocked, secret, tag, unique, v2):
        renamed = admin.ok("PATCH", f"/tags/{tag['id']}", [add("/name", "Hidden")])
        assert [renamed["fullyQualifiedName"]] == tags_of(admin.table(secret)) == [f"{unique}.Hidden"]
        assert blocked("GET", f"/tables/{secret['id']}").status_code == (403 if v2 else 200)

    def test_renamed_classification_takes_its_tags_along(self, admin, secret, unique):
        admin.ok("PATCH", f"/classifications/name/{unique}", [add("/name", f"{unique}x")])
        assert tags_of(admin.table(secret)) == [f"{unique}x.Restricted"]

    def test_2_0_leaves_a_rule_without_its_condition_when_the_tag_goes(self, bot, blocked, secret, tag, unique, v2):
        bot.ok("DELETE", f"/tags/{tag['id']}?hardDelete=true")
        assert tags_of(bot.table(secret)) == []
        assert ("condition" in rule_of(bot, unique)) is not v2
        assert blocked("GET", f"/tables/{secret['id']}").status_code == (403 if v2 else 200)

    def test_system_tags_are_neither_renamed_nor_deleted(self, admin):
        assert admin("PATCH", "/tags/name/Tier.Tier5", [add("/name", "x")]).status_code == 400
        assert admin("DELETE", "/tags/name/Tier.Tier5").status_code == 400

    @pytest.mark.needs("a tag's own page")
    def test_tagging_from_the_tags_page_leaves_no_trace_on_the_table(self, bot, person, table, tag):
        path, assets = f"/tags/{tag['id']}/assets/add", [ref(table, "table")]
        person.ok("PUT", path, {"assets": assets})
        assert tags_of(bot.table(table)) == []
        person.ok("PUT", path, {"assets": assets, "dryRun": False})
        stored = bot.table(table)
        assert tags_of(stored) == [tag["fullyQualifiedName"]]
        assert (stored["version"], stored["updatedAt"]) == (table["version"], table["updatedAt"])


class TestGlossaries:
    @pytest.fixture
    def put_term(self, bot, unique):
        bot.ok("PUT", "/glossaries", {"name": unique, "description": "d"})
        return lambda name, **more: bot.ok(
            "PUT", "/glossaryTerms", {"glossary": unique, "name": name, "description": "d", **more}
        )

    @pytest.mark.needs("4xx for each malformed request")
    def test_terms_are_listed_by_the_glossarys_id(self, bot, put_term, unique):
        glossary = put_term("A")["glossary"]
        put_term("B", parent=f"{unique}.A")
        terms = bot.ok("GET", f"/glossaryTerms?glossary={glossary['id']}")["data"]
        assert [(t["name"], t.get("parent", {}).get("name")) for t in terms] == [("A", None), ("B", "A")]
        assert bot("GET", f"/glossaryTerms?glossary={unique}").status_code == 404

    def test_related_terms_go_both_ways(self, bot, put_term, unique, server_version):
        first = put_term("A")
        put_term("B", relatedTerms=[f"{unique}.A"])
        bot.ok("PATCH", f"/glossaryTerms/{first['id']}", [add("/synonyms", ["a"])])
        [related] = bot.ok("GET", f"/glossaryTerms/{first['id']}?fields=relatedTerms")["relatedTerms"]
        assert (related["term"] if server_version >= (1, 13) else related)["name"] == "B"

    @pytest.mark.needs("a term's entityStatus")
    def test_reviewers_make_a_new_term_a_draft(self, bot, person, put_term, unique):
        assert put_term("A")["entityStatus"] == "Approved"
        bot.ok("PATCH", f"/glossaries/name/{unique}", [add("/reviewers/0", {"id": person.id, "type": "user"})])
        assert put_term("B")["entityStatus"] == "Draft"


class TestPolicies:
    def test_rules_are_tidied(self, bot, make_role, unique):
        make_role("deny", ["ViewSampleData", "ViewAll", "EditTags", "Delete"])
        assert rule_of(bot, unique)["operations"] == ["Delete", "EditTags", "ViewAll"]

    @pytest.mark.parametrize("condition", ["nonsense()", "isOwner(", "1 + 1", "inAnyTeam('no-such')"])
    def test_bad_condition_is_400(self, bot, unique, condition):
        rule = {"name": "r", "effect": "deny", "resources": ["All"], "operations": ["All"], "condition": condition}
        assert bot("PUT", "/policies", {"name": unique, "rules": [rule]}).status_code == 400

    def test_conditions_combine(self, make_person, make_role, put_table):
        condition = "matchAnyTag('PII.Sensitive', 'Tier.Tier1') && !isOwner()"
        user = make_person(roles=[make_role("deny", ["ViewAll"], condition=condition)["id"]])
        theirs = put_table("theirs", tags=[label("Tier.Tier1")], owners=[{"id": user.id, "type": "user"}]).json()
        other = put_table("other", tags=[label("Tier.Tier1")]).json()
        assert [user("GET", f"/tables/{table['id']}").status_code for table in (theirs, other)] == [200, 403]

    @pytest.mark.needs("roles that outlive a deleted policy")
    def test_disabled_policy_still_applies_and_a_deleted_one_does_not(self, bot, blocked, secret, unique):
        assert bot.ok("PATCH", f"/policies/name/{unique}", [add("/enabled", False)])["enabled"] is False
        assert blocked("GET", f"/tables/{secret['id']}").status_code == 403
        bot.ok("DELETE", f"/policies/name/{unique}")
        assert blocked("GET", f"/tables/{secret['id']}").status_code == 200

    def test_admin_bypasses_a_deny(self, make_person, blocking_role, secret):
        assert make_person(isAdmin=True, roles=[blocking_role["id"]])("GET", f"/tables/{secret['id']}").ok

    def test_deny_of_view_and_edit_leaves_an_owner_able_to_delete(self, bot, blocked, secret):
        bot.ok("PATCH", f"/tables/{secret['id']}", [add("/owners/0", {"id": blocked.id, "type": "user"})])
        assert blocked("GET", f"/tables/{secret['id']}").status_code == 403
        assert blocked("DELETE", f"/tables/{secret['id']}").status_code == 200


class TestTeamsAndUsers:
    def test_role_reaches_a_user_through_a_teams_parent(self, admin, bot, person, blocking_role, secret, unique):
        parent = admin.ok("PUT", "/teams", {"name": f"{unique}p", "teamType": "Department"})
        team = {"name": unique, "teamType": "Group", "parents": [parent["id"]], "users": [person.id]}
        admin.ok("PUT", "/teams", team)
        bot.ok("PATCH", f"/teams/{parent['id']}", [add("/defaultRoles/0", blocking_role)])
        assert person("GET", f"/tables/{secret['id']}").status_code == 403
        user = bot.ok("GET", f"/users/name/{person.name}?fields=roles,teams")
        assert (user["roles"], [team["name"] for team in user["teams"]]) == ([], [unique])
        assert {role["name"] for role in user["inheritedRoles"]} == {"DataConsumer", unique}

    def test_role_knows_its_holders_and_a_put_keeps_them(self, bot, blocked, unique):
        bot.ok("PUT", "/roles", {"name": unique, "policies": [unique]})
        role = bot.ok("GET", f"/roles/name/{unique}?fields=users,teams,policies")
        assert ([user["id"] for user in role["users"]], role["teams"]) == ([blocked.id], [])

    def test_put_of_a_team_drops_the_users_that_it_omits(self, admin, person, unique):
        admin.ok("PUT", "/teams", {"name": unique, "teamType": "Group", "users": [person.id]})
        admin.ok("PUT", "/teams", {"name": unique, "teamType": "Group"})
        assert [t["name"] for t in person.ok("GET", "/users/loggedInUser?fields=teams")["teams"]] == ["Organization"]

    def test_dotted_user_name_is_found_unquoted(self, bot, make_person, unique):
        user = make_person(f"{unique}.kim")
        assert bot.ok("GET", f"/users/name/{unique}.kim")["id"] == user.id

    @pytest.mark.needs("the finer permissions of 1.12")
    def test_admins_are_listed_and_only_they_make_one(self, bot, unique):
        assert "admin" in [user["name"] for user in bot.ok("GET", "/users?isAdmin=true&limit=1000")["data"]]
        assert bot("POST", "/users", {"name": unique, "email": f"{unique}@x.org", "isAdmin": True}).status_code == 403


class TestSearch:
    @pytest.fixture
    def set_access_control(self, admin):
        before = admin.ok("GET", "/system/settings/searchSettings")

        def set_to(value):
            settings = admin.ok("GET", "/system/settings/searchSettings")
            settings["config_value"]["globalSettings"]["enableAccessControl"] = value
            admin.ok("PUT", "/system/settings", settings)

        yield set_to
        admin.ok("PUT", "/system/settings", before)

    @pytest.mark.needs("search access control")
    def test_only_an_admin_reads_or_writes_the_settings(self, admin, bot):
        assert bot("GET", "/system/settings/searchSettings").status_code == 403
        assert bot("PUT", "/system/settings", admin.ok("GET", "/system/settings/searchSettings")).status_code == 403

    @pytest.mark.needs("search access control")
    @pytest.mark.parametrize(("enabled", "hits"), [(False, 1), (True, 0)])
    def test_search_applies_policies_only_when_told_to(self, bot, blocked, secret, set_access_control, enabled, hits):
        set_access_control(enabled)
        path = f"/search/query?q={secret['service']['name']}&index=table_search_index"
        assert [len(user.ok("GET", path)["hits"]["hits"]) for user in (blocked, bot)] == [hits, 1]
