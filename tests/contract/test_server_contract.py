"""What a real OpenMetadata server does.

Every case passed on a real one: a 1.6 development build on Postgres and OpenSearch, with a proxy that supplied the
test case's suite, as 1.12 does by itself. The one branch for 2.0 is from its release notes.
"""

from urllib.parse import quote

import pytest

from tests.support.needs import lacks
from tests.support.payloads import add, bot_user, column, label, now, ref, tags_of


class TestAuthentication:
    @pytest.mark.parametrize("token", ["garbage", "fernet:gAAAAAB"])
    def test_undecodable_token_is_401(self, bot, token):
        reply = type(bot)(bot.url, token)("GET", "/tables")
        assert (reply.status_code, reply.json()["code"]) == (401, 401)

    def test_a_bot_is_not_made_without_a_way_to_log_in(self, admin, unique):
        bodies = bot_user(unique, authenticationMechanism=None), bot_user(unique)
        assert [admin("POST", "/users", body).status_code for body in bodies] == [400, 201]

    def test_a_posted_user_is_named_after_their_address(self, admin, unique):
        user = admin.ok("POST", "/users", {"name": f"other_{unique}", "email": f"{unique}@example.com"})
        assert user["name"] == unique


class TestCreatingTables:
    def test_first_put_is_201_and_a_repeat_changes_nothing(self, put_table):
        first, second = put_table(), put_table()
        assert (first.status_code, second.status_code) == (201, 200)
        assert (second.json()["id"], second.json()["version"]) == (first.json()["id"], 0.1)

    @pytest.mark.parametrize("name", ["x.csv", "한글 파일.csv", "dir/a b+c%20#?.csv"])
    def test_dotted_name_is_quoted_in_the_fqn_and_found_by_it(self, bot, schema, put_table, name):
        table = put_table(name).json()
        assert table["fullyQualifiedName"] == f'{schema["fullyQualifiedName"]}."{name}"'
        assert bot.table(table)["name"] == name

    def test_names_differing_in_case_are_two_tables(self, put_table):
        assert put_table("Orders").json()["id"] != put_table("orders").json()["id"]

    @pytest.mark.parametrize("name", ['a"b', "a::b", "x" * 257], ids=["quote", "colons", "long"])
    def test_bad_name_is_400(self, put_table, name):
        assert put_table(name).status_code == 400

    @pytest.mark.parametrize(
        "columns",
        [
            [column("a"), column("a")],
            [column("")],
            [column("a\nb")],
            [column("a::b")],
            [column('a"b')],
            [column("a", "VARCHAR")],
            [column("a", "BINARY")],
            [column("a", "ARRAY")],
            [column("a", "STRUCT")],
            [column("a", "DECIMAL", precision=5, scale=7)],
        ],
    )
    def test_bad_column_costs_the_whole_table(self, put_table, columns):
        assert put_table(columns=columns).status_code == 400

    def test_unknown_request_field_is_400(self, put_table):
        assert put_table(bogus=1).status_code == 400

    def test_partition_must_name_a_column(self, put_table):
        partition = {"columns": [{"columnName": "ts_day", "intervalType": "TIME-UNIT"}]}
        assert put_table(tablePartition=partition).status_code == 400

    def test_unknown_tag_or_parent_is_404(self, put_table, schema):
        assert put_table(tags=[label("No.Such")]).status_code == 404
        assert put_table(databaseSchema=schema["fullyQualifiedName"] + "x").status_code == 404

    def test_put_of_a_service_overwrites_its_connection(self, bot, unique):
        def put(**config):
            body = {
                "name": unique,
                "serviceType": "CustomDatabase",
                "connection": {"config": {"type": "CustomDatabase", **config}},
            }
            return bot.ok("PUT", "/services/databaseServices", body)

        put(sourcePythonClass="theirs.Source")
        assert "sourcePythonClass" not in put()["connection"]["config"]


class TestUpdatingTables:
    def test_bot_put_keeps_the_old_description_and_patch_changes_it(self, bot, put_table):
        put_table(description="v1")
        table = put_table(description="v2").json()
        assert bot.table(table)["description"] == "v1"
        bot.ok("PATCH", f"/tables/{table['id']}", [add("/description", "v2")])
        assert bot.table(table)["description"] == "v2"

    def test_put_merges_tags_and_cannot_swap_exclusive_ones(self, bot, put_table):
        table = put_table(tags=[label("Tier.Tier1", "Automated")]).json()
        put_table(tags=[label("PII.Sensitive")])
        assert tags_of(bot.table(table)) == ["PII.Sensitive", "Tier.Tier1"]
        assert bot.table(table)["tags"][1]["labelType"] == "Automated"
        assert put_table(tags=[label("Tier.Tier2")]).status_code == 400

    def test_patch_swaps_exclusive_tags(self, bot, put_table):
        table = put_table(tags=[label("Tier.Tier1")]).json()
        bot.ok("PATCH", f"/tables/{table['id']}", [{"op": "replace", "path": "/tags", "value": [label("Tier.Tier2")]}])
        assert tags_of(bot.table(table)) == ["Tier.Tier2"]

    def test_retyped_column_loses_its_tags_unless_they_are_sent_again(self, bot, put_table, server_version):
        pii = [label("PII.Sensitive")]
        for name in ("lost", "kept"):
            put_table(name, [column("ssn", tags=pii)])
        lost = put_table("lost", [column("ssn", "LONG")]).json()
        kept = put_table("kept", [column("ssn", "LONG", tags=pii)]).json()
        assert tags_of(bot.table(lost)["columns"][0]) == ([] if server_version < (2, 0) else ["PII.Sensitive"])
        assert tags_of(bot.table(kept)["columns"][0]) == ["PII.Sensitive"]

    def test_recased_column_loses_its_tags_even_when_sent_again_until_patched(self, bot, put_table):
        pii = [label("PII.Sensitive")]
        put_table(columns=[column("ssn", tags=pii)])
        table = put_table(columns=[column("SSN", tags=pii), column("added")]).json()
        assert tags_of(bot.table(table)["columns"][0]) == []
        bot.ok("PATCH", f"/tables/{table['id']}", [add("/columns/0/tags/0", pii[0])])
        assert tags_of(bot.table(table)["columns"][0]) == ["PII.Sensitive"]

    @pytest.mark.parametrize(("name", "data_type"), [("ssn", "LONG"), ("tax_id", "INT")], ids=["retyped", "renamed"])
    def test_one_patch_changes_a_column_and_keeps_its_tags(self, bot, put_table, name, data_type):
        pii = [label("PII.Sensitive")]
        table = put_table(columns=[column("ssn", tags=pii)]).json()
        columns = [column(name, data_type, tags=pii), column("added")]
        bot.ok("PATCH", f"/tables/{table['id']}", [{"op": "replace", "path": "/columns", "value": columns}])
        stored = bot.table(table)["columns"][0]
        assert (stored["name"], stored["dataType"], tags_of(stored)) == (name, data_type, ["PII.Sensitive"])

    def test_a_patch_that_folds_into_a_retyping_cannot_clear_that_columns_description(self, bot, admin, put_table):
        """The server replays both from the version before, and hands the old column's text to the new one again."""
        table = put_table(columns=[column("a", description="Old")]).json()
        path = f"/tables/{table['id']}"
        bot.ok("PATCH", path, [add("/columns", [column("a", "LONG")])])
        found = []
        for caller in (bot, admin):
            caller.ok("PATCH", path, [add("/columns/0/description", "")])
            found.append(bot.table(table)["columns"][0]["description"])
        assert found == ["Old", ""]

    def test_a_patchs_reply_is_the_whole_table(self, bot, put_table):
        table = put_table().json()
        reply, stored = (
            bot.ok("PATCH", f"/tables/{table['id']}", [add("/tags/-", label("Tier.Tier2"))]),
            bot.table(table),
        )
        assert (reply["updatedAt"], reply["version"]) == (stored["updatedAt"], stored["version"])
        assert (tags_of(reply), len(reply["columns"])) == (["Tier.Tier2"], 2)

    def test_a_persons_edit_keeps_the_schema_definition_only_on_an_old_server(self, admin, put_table):
        """Upstream's #29438 reports the loss on 1.11 to 1.13, and #32625 on later code."""
        table = put_table(tableType="View", schemaDefinition="select 1").json()
        admin.ok("PATCH", f"/tables/{table['id']}", [add("/description", "d")])
        kept = admin.table(table, "schemaDefinition").get("schemaDefinition")
        assert kept == ("select 1" if lacks("the loss of a schema definition") else None)

    def test_patch_does_not_rename_a_table(self, bot, put_table):
        table = put_table().json()
        bot.ok("PATCH", f"/tables/{table['id']}", [{"op": "replace", "path": "/name", "value": "other"}])
        assert bot.table(table)["name"] == "t"

    def test_unchanged_column_keeps_what_a_person_added(self, admin, bot, put_table):
        table = put_table().json()
        admin.ok(
            "PATCH",
            f"/tables/{table['id']}",
            [add("/columns/1/description", "mail"), add("/columns/1/tags/-", label("PII.Sensitive"))],
        )
        put_table(columns=[column("new"), column("email", "STRING")])
        email = bot.table(table)["columns"][1]
        assert (email["description"], tags_of(email)) == ("mail", ["PII.Sensitive"])

    def test_soft_delete_hides_and_put_restores(self, bot, put_table):
        table = put_table(tags=[label("Tier.Tier3")]).json()
        bot.ok("DELETE", f"/tables/{table['id']}")
        assert bot("GET", f"/tables/{table['id']}").status_code == 404
        assert bot.ok("GET", f"/tables/{table['id']}?include=all")["deleted"] is True
        assert put_table().json()["id"] == table["id"]
        assert tags_of(bot.table(table)) == ["Tier.Tier3"]

    def test_custom_property_needs_a_definition_and_then_patch(self, bot, put_table, unique):
        assert put_table(extension={unique: "v1"}).status_code == 400
        table_type, string = (bot.ok("GET", f"/metadata/types/name/{name}") for name in ("table", "string"))
        bot.ok(
            "PUT",
            f"/metadata/types/{table_type['id']}",
            {"name": unique, "description": "d", "propertyType": ref(string, "type")},
        )
        table = put_table("u", extension={unique: "v1"}).json()
        put_table("u", extension={unique: "v2"})
        assert bot.table(table, "extension")["extension"] == {unique: "v1"}
        bot.ok("PATCH", f"/tables/{table['id']}", [add(f"/extension/{unique}", "v3")])
        assert bot.table(table, "extension")["extension"] == {unique: "v3"}


class TestListing:
    def test_search_shows_a_columns_tags_as_its_tables(self, bot, put_table, unique):
        put_table(unique, [column("id", tags=[label("PII.Sensitive")])])
        [hit] = bot.ok("GET", f"/search/query?index=table&q={unique}")["hits"]["hits"]
        assert set(tags_of(hit["_source"])) == {"PII.Sensitive"}

    def test_pages_follow_the_cursor(self, bot, schema, put_table):
        for index in range(5):
            put_table(f"t{index}")
        path, names, after = f"/tables?databaseSchema={schema['fullyQualifiedName']}&limit=2", [], ""
        for _ in range(3):
            page = bot.ok("GET", path + after)
            names += [table["name"] for table in page["data"]]
            after = "&after=" + quote(page["paging"].get("after", ""))
        assert (names, page["paging"]["total"], after) == ([f"t{i}" for i in range(5)], 5, "&after=")

    def test_unknown_parent_gives_an_empty_page(self, bot):
        assert bot.ok("GET", "/tables?database=no.such")["data"] == []

    def test_service_filter_is_ignored(self, bot, put_table):
        put_table()
        assert bot.ok("GET", "/tables?service=no-such&limit=1")["data"]

    def test_tags_come_only_when_asked_for(self, bot, put_table):
        table = put_table(tags=[label("Tier.Tier1")]).json()
        assert tags_of(bot.table(table, "owners")) == []

    def test_unknown_field_is_400(self, bot):
        assert bot("GET", "/tables?fields=nope").status_code == 400


class TestSamples:
    @pytest.mark.parametrize(
        "sample",
        [
            {"columns": ["id", "other"], "rows": [[1, 2]]},
            {"columns": ["ID", "email"], "rows": [[1, 2]]},
            {"columns": ["id", "email"], "rows": [[1]]},
        ],
        ids=["unknown", "case", "width"],
    )
    def test_mismatch_is_400(self, bot, put_table, sample):
        assert bot("PUT", f"/tables/{put_table().json()['id']}/sampleData", sample).status_code == 400

    def test_nul_character_is_500_on_postgres(self, bot, put_table):
        sample = {"columns": ["id", "email"], "rows": [[1, "a\0b"]]}
        reply = bot("PUT", f"/tables/{put_table().json()['id']}/sampleData", sample)
        assert (reply.status_code, "responseMessage" in reply.json()) == (500, True)

    def test_pii_is_masked_for_a_person_but_stored_raw(self, bot, person, put_table):
        table = put_table(columns=[column("id"), column("email", "STRING", tags=[label("PII.Sensitive")])]).json()
        path, sample = f"/tables/{table['id']}/sampleData", {"columns": ["id", "email"], "rows": [[1, "a@b.c"]]}
        bot.ok("PUT", path, sample)
        assert person.ok("GET", path)["sampleData"] == {"columns": ["id", "email [MASKED]"], "rows": [[1, "********"]]}
        assert bot.ok("GET", path)["sampleData"] == sample

    def test_sample_without_its_pii_column_breaks_a_persons_read(self, bot, person, put_table):
        table = put_table(columns=[column("id"), column("email", "STRING", tags=[label("PII.Sensitive")])]).json()
        bot.ok("PUT", f"/tables/{table['id']}/sampleData", {"columns": ["id"], "rows": [[1]]})
        assert person("GET", f"/tables/{table['id']}/sampleData").status_code == 500

    def test_sample_outlives_the_column_it_came_from(self, bot, put_table):
        table = put_table().json()
        path, sample = f"/tables/{table['id']}/sampleData", {"columns": ["id", "email"], "rows": [[1, "a@b.c"]]}
        bot.ok("PUT", path, sample)
        put_table(columns=[column("id")])
        assert bot.ok("GET", path)["sampleData"] == sample
        bot.ok("DELETE", path)
        assert bot.ok("GET", path).get("sampleData") is None


class TestAccess:
    @pytest.fixture
    def tag(self, bot, unique):
        bot.ok("PUT", "/classifications", {"name": unique, "description": "d"})
        return bot.ok("PUT", "/tags", {"name": "Restricted", "classification": unique, "description": "d"})[
            "fullyQualifiedName"
        ]

    @pytest.fixture
    def make_role(self, bot, unique, tag):
        def make(*operations):
            rule = {
                "name": "deny",
                "effect": "deny",
                "resources": ["All"],
                "operations": operations,
                "condition": f"matchAnyTag('{tag}')",
            }
            bot.ok("PUT", "/policies", {"name": unique, "rules": [rule]})
            return ref(bot.ok("PUT", "/roles", {"name": unique, "policies": [unique]}), "role")

        return make

    @pytest.fixture
    def deny(self, admin, person, make_role):
        return lambda *operations: admin.ok("PATCH", f"/users/{person.id}", [add("/roles/0", make_role(*operations))])

    def test_policy_needs_its_tag_to_exist(self, bot, unique):
        rule = {
            "name": "r",
            "effect": "deny",
            "resources": ["All"],
            "operations": ["ViewAll"],
            "condition": "matchAnyTag('No.Such')",
        }
        assert bot("PUT", "/policies", {"name": unique, "rules": [rule]}).status_code == 400

    def test_only_an_admin_gives_a_user_a_role(self, bot, person, make_role):
        assert bot("PATCH", f"/users/{person.id}", [add("/roles/0", make_role("ViewAll"))]).status_code == 403

    def test_the_bot_can_deny_through_a_team(self, admin, bot, person, make_role, put_table, tag, unique):
        team = admin.ok("PUT", "/teams", {"name": unique, "teamType": "Group", "users": [person.id]})
        bot.ok("PATCH", f"/teams/{team['id']}", [add("/defaultRoles/0", make_role("ViewAll"))])
        assert person("GET", f"/tables/{put_table(tags=[label(tag)]).json()['id']}").status_code == 403

    def test_deny_blocks_reads_of_the_tagged_table_only(self, person, deny, put_table, tag):
        deny("ViewAll")
        secret = put_table("secret", tags=[label(tag)]).json()
        for path in (secret["id"], f"name/{secret['fullyQualifiedName']}", f"{secret['id']}/sampleData"):
            assert person("GET", f"/tables/{path}").status_code == 403
        assert person("GET", f"/tables/{put_table('open').json()['id']}").status_code == 200

    def test_tag_on_the_schema_does_not_cover_its_tables(self, bot, person, deny, put_table, schema, tag):
        deny("ViewAll")
        bot.ok("PATCH", f"/databaseSchemas/{schema['id']}", [add("/tags/0", label(tag))])
        assert person("GET", f"/databaseSchemas/{schema['id']}").status_code == 403
        assert person("GET", f"/tables/{put_table().json()['id']}").status_code == 200

    def test_denied_table_is_still_listed_with_its_columns_but_no_sample(
        self, bot, person, deny, put_table, schema, tag
    ):
        deny("ViewAll")
        table = put_table("secret", tags=[label(tag)]).json()
        bot.ok("PUT", f"/tables/{table['id']}/sampleData", {"columns": ["id", "email"], "rows": [[1, "a@b.c"]]})
        [listed] = person.ok("GET", f"/tables?databaseSchema={schema['fullyQualifiedName']}&fields=columns,sampleData")[
            "data"
        ]
        assert (listed["name"], len(listed["columns"]), listed.get("sampleData")) == ("secret", 2, None)

    @pytest.mark.parametrize(("operations", "status"), [(["ViewAll"], 200), (["ViewAll", "EditAll"], 403)])
    def test_denying_only_view_lets_the_user_untag_and_read(self, person, deny, put_table, tag, operations, status):
        deny(*operations)
        path = f"/tables/{put_table(tags=[label(tag)]).json()['id']}"
        assert person("PATCH", path, [{"op": "remove", "path": "/tags/0"}]).status_code == status
        assert person("GET", path).status_code == status

    @pytest.mark.parametrize(("has_condition", "access"), [(True, "allow"), (False, "deny")])
    def test_only_a_rule_without_a_condition_denies_tagging_of_a_type(
        self, admin, person, deny, unique, has_condition, access
    ):
        """The routes of a tag's own page ask this, and nothing about the asset."""
        deny("EditTags")
        if not has_condition:
            policy = admin.ok("GET", f"/policies/name/{unique}")
            admin.ok("PATCH", f"/policies/{policy['id']}", [{"op": "remove", "path": "/rules/0/condition"}])
        assert {p["operation"]: p["access"] for p in person.ok("GET", "/permissions/table")["permissions"]}[
            "EditTags"
        ] == access

    def test_failed_rows_are_denied_along_with_their_table(self, bot, person, deny, put_table, tag):
        link = f"<#E::table::{put_table(tags=[label(tag)]).json()['fullyQualifiedName']}::columns::id>"
        request = {"name": "filled", "testDefinition": "columnValuesToBeNotNull", "entityLink": link}
        case = bot.ok("PUT", "/dataQuality/testCases", request)
        path = f"/dataQuality/testCases/{case['id']}/failedRowsSample"
        assert person("GET", path).status_code == 404
        result = {"timestamp": now(), "testCaseStatus": "Failed", "result": "1 is null"}
        bot.ok("POST", f"/dataQuality/testCases/testCaseResults/{case['fullyQualifiedName']}", result)
        bot.ok("PUT", path, {"columns": ["id", "email"], "rows": [[1, "secret"]]})
        assert "secret" in person("GET", path).text
        deny("ViewAll")
        reply = person("GET", path)
        assert (reply.status_code, "secret" in reply.text) == (403, False)

    def test_profiles_are_denied_along_with_their_table(self, bot, person, deny, put_table, tag):
        table, at = put_table(tags=[label(tag)]).json(), now()
        profile = {"tableProfile": {"timestamp": at}, "columnProfile": [{"name": "id", "timestamp": at, "max": 91234}]}
        bot.ok("PUT", f"/tables/{table['id']}/tableProfile", profile)
        routes = "/tableProfile/latest", f".id/columnProfile?startTs=0&endTs={at + 1}"
        latest, series = (f"/tables/{table['fullyQualifiedName']}{it}" for it in routes)
        assert "91234" in bot("GET", series).text
        deny("ViewAll")
        assert (person("GET", latest).status_code, "91234" in person("GET", series).text) == (403, False)

    def test_only_an_admin_may_ask_for_anothers_permissions(self, admin, bot, person, deny, put_table, tag):
        deny("ViewAll")
        path = f"/permissions/table/name/{put_table(tags=[label(tag)]).json()['fullyQualifiedName']}?user={person.name}"
        assert bot("GET", path).status_code == 403
        assert {p["operation"]: p["access"] for p in admin.ok("GET", path)["permissions"]}["ViewAll"] == "deny"


class TestLineage:
    @pytest.fixture
    def tables(self, put_table):
        return put_table("a").json(), put_table("b").json()

    def test_put_replaces_the_details_that_someone_else_wrote(self, admin, bot, tables):
        a, b = tables
        ends = {"fromEntity": ref(a, "table"), "toEntity": ref(b, "table")}
        link = {
            "fromColumns": [a["columns"][0]["fullyQualifiedName"]],
            "toColumn": b["columns"][0]["fullyQualifiedName"],
        }
        admin.ok("PUT", "/lineage", {"edge": {**ends, "lineageDetails": {"sqlQuery": "q", "columnsLineage": [link]}}})
        assert bot("PUT", "/lineage", {"edge": {**ends, "lineageDetails": {"source": "PipelineLineage"}}}).text == ""
        edge = bot.ok("GET", f"/lineage/getLineageEdge/{a['id']}/{b['id']}")["edge"]
        assert (edge["source"], edge.get("sqlQuery"), edge.get("columnsLineage", [])) == ("PipelineLineage", None, [])

    def test_graph_lists_edges_by_id_and_is_at_most_three_deep(self, bot, tables):
        a, b = tables
        bot.ok("PUT", "/lineage", {"edge": {"fromEntity": ref(a, "table"), "toEntity": ref(b, "table")}})
        path = f"/lineage/table/name/{b['fullyQualifiedName']}?downstreamDepth=0&upstreamDepth="
        graph = bot.ok("GET", path + "3")
        assert [(e["fromEntity"], e["toEntity"]) for e in graph["upstreamEdges"]] == [(a["id"], b["id"])]
        assert [node["fullyQualifiedName"] for node in graph["nodes"]] == [a["fullyQualifiedName"]]
        assert bot("GET", path + "4").status_code == 400

    def test_absent_edge_is_404(self, bot, tables):
        a, b = tables
        assert bot("GET", f"/lineage/getLineageEdge/{a['id']}/{b['id']}").status_code == 404
        assert bot("DELETE", f"/lineage/table/{a['id']}/table/{b['id']}").status_code == 404


class TestProfilesAndQuality:
    def test_profile_needs_milliseconds_and_known_columns(self, bot, put_table):
        path = f"/tables/{put_table().json()['id']}/tableProfile"
        assert bot("PUT", path, {"tableProfile": {"timestamp": now() // 1000}}).status_code == 400
        assert (
            bot(
                "PUT",
                path,
                {"tableProfile": {"timestamp": now()}, "columnProfile": [{"name": "x", "timestamp": now()}]},
            ).status_code
            == 400
        )

    def test_profiler_settings_are_stored_with_defaults(self, bot, put_table):
        path = f"/tables/{put_table().json()['id']}/tableProfilerConfig"
        bot.ok("PUT", path, {"excludeColumns": ["id"]})
        stored = bot.ok("GET", path)["tableProfilerConfig"]
        assert (stored["excludeColumns"], stored["sampleDataCount"]) == (["id"], 50)

    def test_latest_profile_reads_back(self, bot, put_table):
        table, at = put_table().json(), now()
        body = {
            "tableProfile": {"timestamp": at, "rowCount": 3},
            "columnProfile": [{"name": "id", "timestamp": at, "min": 1}],
        }
        bot.ok("PUT", f"/tables/{table['id']}/tableProfile", body)
        latest = bot.ok("GET", f"/tables/{table['fullyQualifiedName']}/tableProfile/latest")
        assert (latest["profile"]["rowCount"], latest["columns"][0]["profile"]["min"]) == (3, 1)

    def test_failed_result_opens_an_incident(self, bot, put_table):
        fqn = put_table().json()["fullyQualifiedName"]
        case = bot.ok(
            "PUT",
            "/dataQuality/testCases",
            {
                "name": "range",
                "testDefinition": "columnValuesToBeBetween",
                "entityLink": f"<#E::table::{fqn}::columns::id>",
                "parameterValues": [{"name": "minValue", "value": "0"}],
            },
        )
        assert case["fullyQualifiedName"] == f"{fqn}.id.range"
        bot.ok(
            "POST",
            f"/dataQuality/testCases/testCaseResults/{fqn}.id.range",
            {"timestamp": now(), "testCaseStatus": "Failed", "result": "r"},
        )
        link = quote(f"<#E::table::{fqn}>")
        [stored] = bot.ok(
            "GET",
            f"/dataQuality/testCases?entityLink={link}&includeAllTests=true&fields=testCaseResult,incidentId,testDefinition",
        )["data"]
        assert (stored["testCaseResult"]["testCaseStatus"], stored["testDefinition"]["name"]) == (
            "Failed",
            "columnValuesToBeBetween",
        )
        assert stored["incidentId"]

    def test_the_tests_of_a_missing_table_are_not_found(self, bot, schema):
        link = f"%3C%23E::table::{schema['fullyQualifiedName']}.none%3E"
        assert bot("GET", f"/dataQuality/testCases?entityLink={link}").status_code == 404


class TestGlossary:
    def test_parent_must_be_a_full_name(self, bot, unique):
        def term(name, **fields):
            return bot("PUT", "/glossaryTerms", {"glossary": unique, "name": name, "description": "d", **fields})

        bot.ok("PUT", "/glossaries", {"name": unique, "description": "d"})
        term("Sales")
        assert term("Net", parent="Sales").status_code == 404
        assert term("Net", parent=f"{unique}.Sales").json()["fullyQualifiedName"] == f"{unique}.Sales.Net"

    def test_a_terms_own_tags_reach_the_table_as_derived_labels(self, bot, put_table, unique):
        bot.ok("PUT", "/glossaries", {"name": unique, "description": "d"})
        bot.ok(
            "PUT",
            "/glossaryTerms",
            {"glossary": unique, "name": "Mail", "description": "d", "tags": [label("PII.Sensitive")]},
        )
        table = put_table(tags=[label(f"{unique}.Mail", source="Glossary")]).json()
        assert {t["tagFQN"]: t["labelType"] for t in bot.table(table)["tags"]} == {
            f"{unique}.Mail": "Manual",
            "PII.Sensitive": "Derived",
        }


class TestRuns:
    def test_ingestion_pipeline_reply_holds_the_bots_token(self, bot, schema):
        pipeline = bot.ok(
            "PUT",
            "/services/ingestionPipelines",
            {
                "name": "omgov",
                "service": ref(schema["service"], "databaseService"),
                "pipelineType": "metadata",
                "sourceConfig": {"config": {"type": "DatabaseMetadata"}},
                "airflowConfig": {},
            },
        )
        [server] = (value for name, value in pipeline.items() if name.endswith("ServerConnection"))  # forks rename it
        assert server["securityConfig"]["jwtToken"]
        path = f"/services/ingestionPipelines/{pipeline['fullyQualifiedName']}/pipelineStatus"
        for state in ("running", "success"):
            bot.ok(
                "PUT",
                path,
                {"runId": "r1", "pipelineState": state, "startDate": 1700000000000, "timestamp": 1700000000000},
            )
        assert [
            run["pipelineState"] for run in bot.ok("GET", f"{path}?startTs=1600000000000&endTs={now()}")["data"]
        ] == ["success"]

    def test_pipeline_status_needs_its_tasks_declared(self, bot, unique):
        bot.ok(
            "PUT",
            "/services/pipelineServices",
            {"name": unique, "serviceType": "CustomPipeline", "connection": {"config": {"type": "CustomPipeline"}}},
        )
        bot.ok("PUT", "/pipelines", {"name": "dag", "service": unique, "tasks": [{"name": "known"}]})

        def report(task):
            body = {
                "timestamp": now(),
                "executionStatus": "Successful",
                "taskStatus": [{"name": task, "executionStatus": "Successful"}],
            }
            return bot("PUT", f"/pipelines/{unique}.dag/status", body).status_code

        assert (report("known"), report("unknown")) == (200, 400)
