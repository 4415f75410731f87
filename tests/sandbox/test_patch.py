import pytest

from tests.support.payloads import add, column, label, ref, tags_of

PII = label("PII.Sensitive")


def replace(path, value):
    return {"op": "replace", "path": path, "value": value}


def guard(entity):
    return {"op": "test", "path": "/updatedAt", "value": entity["updatedAt"]}


@pytest.fixture
def path(table):
    return f"/tables/{table['id']}"


class TestConditions:
    @pytest.mark.needs("If-Match")
    def test_stale_if_match_is_412(self, bot, path):
        statuses = [bot("PATCH", path, [add("/description", d)], {"If-Match": 'W/"0.1"'}).status_code for d in "ab"]
        assert statuses == [200, 412]

    @pytest.mark.needs("If-Match")
    def test_1_12_drops_column_edits_sent_with_if_match(self, bot, path, table, v2):
        reply = bot.ok("PATCH", path, [add("/columns/0/tags/0", PII)], {"If-Match": 'W/"0.1"'})
        assert tags_of(reply["columns"][0]) == ["PII.Sensitive"]
        assert tags_of(bot.table(table)["columns"][0]) == (["PII.Sensitive"] if v2 else [])

    @pytest.mark.needs("If-Match")
    def test_1_12_drops_a_teams_role_sent_with_if_match(self, admin, blocking_role, unique, v2):
        path = f"/teams/{admin.ok('PUT', '/teams', {'name': unique, 'teamType': 'Group'})['id']}"
        admin.ok("PATCH", path, [add("/description", "d"), add("/defaultRoles/0", blocking_role)], {"If-Match": "*"})
        assert len(admin.ok("GET", f"{path}?fields=defaultRoles")["defaultRoles"]) == (1 if v2 else 0)

    def test_failed_test_step_writes_nothing(self, bot, path, table, v2):
        bot.ok("PATCH", path, [guard(table), add("/description", "a")])
        assert bot("PATCH", path, [guard(table), add("/description", "b")]).status_code == (400 if v2 else 500)
        assert bot.table(table)["description"] == "a"

    @pytest.mark.needs("4xx for each malformed request")
    def test_patch_needs_its_own_media_type(self, bot, path):
        assert bot("PATCH", path, [], {"Content-Type": "application/json"}).status_code == 415


class TestVersions:
    def test_one_writers_patches_fold_into_one_version_but_move_updated_at(self, bot, path):
        first, second = (bot.ok("PATCH", path, [add("/description", text)]) for text in "ab")
        assert (first["version"], second["version"]) == (0.2, 0.2)
        assert second["updatedAt"] > first["updatedAt"]

    def test_undoing_a_patch_takes_the_version_back(self, bot, path, table):
        bot.ok("PATCH", path, [add("/description", "a")])
        bot.ok("PATCH", path, [{"op": "remove", "path": "/description"}])
        assert bot.table(table)["version"] == 0.1

    @pytest.mark.needs("If-Match")
    def test_another_writer_or_if_match_starts_a_version(self, admin, bot, path):
        bot.ok("PATCH", path, [add("/description", "a")])
        assert admin.ok("PATCH", path, [add("/description", "b")])["version"] == 0.3
        assert admin.ok("PATCH", path, [add("/description", "c")], {"If-Match": 'W/"0.3"'})["version"] == 0.4
        assert len(bot.ok("GET", f"{path}/versions")["versions"]) == 4

    def test_empty_change_moves_nothing(self, bot, path, table):
        bot.ok("PATCH", path, [replace("/columns", table["columns"])])
        assert bot.table(table)["updatedAt"] == table["updatedAt"]

    def test_removing_a_column_is_a_major_change(self, bot, path):
        assert bot.ok("PATCH", path, [{"op": "remove", "path": "/columns/1"}])["version"] == 1.1

    @pytest.mark.needs("a change's source")
    def test_change_source_is_recorded(self, bot, path, table):
        bot.ok("PATCH", f"{path}?changeSource=Automated", [add("/description", "a")])
        assert bot.table(table)["changeDescription"]["changeSummary"]["description"]["changeSource"] == "Automated"
        assert bot("PATCH", f"{path}?changeSource=Robot", []).status_code == 400


class TestSilentLosses:
    @pytest.mark.needs("the faults of 1.12's updates")
    @pytest.mark.parametrize(("field", "value"), [("reason", "b"), ("state", "Suggested"), ("labelType", "Automated")])
    def test_edit_of_a_label_is_echoed_and_not_stored(self, bot, put_table, field, value):
        table = put_table(tags=[PII | {"reason": "a"}]).json()
        reply = bot.ok(
            "PATCH", f"/tables/{table['id']}", [replace(f"/tags/0/{field}", value), add("/description", "d")]
        )
        assert reply["tags"][0][field] == value
        assert bot.table(table)["tags"][0][field] == table["tags"][0][field]

    @pytest.mark.needs("a label's author")
    def test_two_patches_do_change_a_label(self, bot, put_table):
        table = put_table(tags=[PII | {"reason": "a"}]).json()
        for tags in ([], [PII | {"reason": "b"}]):
            bot.ok("PATCH", f"/tables/{table['id']}", [replace("/tags", tags)])
        [stored] = bot.table(table)["tags"]
        assert (stored["reason"], stored["appliedBy"]) == ("b", "ingestion-bot")

    @pytest.mark.needs("the loss of a schema definition")
    def test_any_patch_erases_the_schema_definition_unless_it_sends_it(self, bot, put_table):
        table = put_table(schemaDefinition="create view").json()
        path = f"/tables/{table['id']}"
        bot.ok("PATCH", path, [add("/description", "a"), add("/schemaDefinition", "create view")])
        assert bot.table(table, "schemaDefinition")["schemaDefinition"] == "create view"
        bot.ok("PATCH", path, [add("/tags/0", PII)])
        assert "schemaDefinition" not in bot.table(table, "schemaDefinition")

    @pytest.mark.parametrize(
        "step",
        [
            add("/tablePartition", {"columns": [{"columnName": "id"}]}),
            add("/fileFormat", "csv"),
            replace("/columns/0/dataTypeDisplay", "int32"),
            replace("/columns/0/name", "ID"),
            {"op": "move", "from": "/columns/0", "path": "/columns/1"},
        ],
        ids=["partition", "format", "type text", "case", "order"],
    )
    def test_unnoticed_change_is_stored_only_beside_a_noticed_one(self, bot, path, table, step):
        def state():
            stored = bot.table(table)
            return stored["columns"], stored.get("tablePartition"), stored.get("fileFormat")

        before = state()
        bot.ok("PATCH", path, [step])
        assert state() == before
        bot.ok("PATCH", path, [step, add("/sourceHash", "h")])
        assert state() != before

    @pytest.mark.parametrize("name", ["address", "ADDR"], ids=["renamed", "recased"])
    def test_children_lose_their_tags_with_their_parents_name(self, bot, put_table, name):
        table = put_table(columns=[column("addr", "STRUCT", children=[column("zip", tags=[PII])])]).json()
        assert tags_of(bot.table(table)["columns"][0]["children"][0]) == ["PII.Sensitive"]
        bot.ok("PATCH", f"/tables/{table['id']}", [replace("/columns/0/name", name), add("/sourceHash", "h")])
        assert tags_of(bot.table(table)["columns"][0]["children"][0]) == []

    def test_renamed_child_keeps_its_tags(self, bot, put_table):
        table = put_table(columns=[column("addr", "STRUCT", children=[column("zip", tags=[PII])])]).json()
        bot.ok("PATCH", f"/tables/{table['id']}", [replace("/columns/0/children/0/name", "code")])
        assert tags_of(bot.table(table)["columns"][0]["children"][0]) == ["PII.Sensitive"]

    def test_type_text_is_lower_cased_and_an_update_sorts_a_key(self, bot, put_table):
        key = [{"constraintType": "PRIMARY_KEY", "columns": ["b", "a"]}]
        table = put_table(columns=[column("a", dataTypeDisplay="Int"), column("b")], tableConstraints=key).json()
        bot.ok("PATCH", f"/tables/{table['id']}", [add("/description", "d")])
        stored = bot.table(table, "tableConstraints")
        assert (stored["columns"][0]["dataTypeDisplay"], stored["tableConstraints"][0]["columns"]) == (
            "int",
            ["a", "b"],
        )


class TestValidation:
    NEWER = pytest.mark.needs("the check of constraints")

    @pytest.mark.parametrize(
        ("step", "status"),
        [
            (add("/tags/0", label("No.Such")), 404),
            (add("/tags/0", label("PII.Sensitive", source="Glossary")), 404),
            (add("/columns/-", column("s", "STRUCT", children=[column("c", tags=[label("No.Such")])])), 404),
            (add("/columns/-", column("s", "STRUCT", children=[column("c", tags=[PII, label("PII.None")])])), 400),
            (add("/columns/-", column("id")), 400),
            (add("/columns/-", column("v", "VARCHAR")), 400),
            pytest.param(add("/tableConstraints", [{"constraintType": "UNIQUE", "columns": ["x"]}]), 400, marks=NEWER),
            pytest.param(add("/tablePartition", {"columns": [{"columnName": "x"}]}), 400, marks=NEWER),
            (add("/owners/0", {"id": "00000000-0000-4000-8000-000000000000", "type": "user"}), 404),
            (add("/domains/0", {"id": "00000000-0000-4000-8000-000000000000", "type": "domain"}), 404),
            (add("/extension", {"undefined": 1}), 400),
            (add("/deleted", True), 400),
        ],
    )
    def test_refused_patch_changes_nothing(self, bot, path, table, step, status):
        assert bot("PATCH", path, [add("/description", "d"), step]).status_code == status
        assert bot.table(table)["version"] == 0.1

    @pytest.mark.needs("the faults of 1.12's updates")
    def test_disabled_tag_on_a_table_blocks_every_patch(self, admin, bot, put_table, tag):
        table = put_table(tags=[label(tag["fullyQualifiedName"])]).json()
        admin.ok("PATCH", f"/tags/{tag['id']}", [add("/disabled", True)])
        assert bot("PATCH", f"/tables/{table['id']}", [add("/description", "d")]).status_code == 400

    def test_custom_property_is_typed_and_needs_its_holder(self, bot, path, unique):
        table_type, integer = (bot.ok("GET", f"/metadata/types/name/{name}") for name in ("table", "integer"))
        definition = {"name": unique, "description": "d", "propertyType": ref(integer, "type")}
        bot.ok("PUT", f"/metadata/types/{table_type['id']}", definition)
        defined = bot.ok("GET", "/metadata/types/name/table?fields=customProperties")["customProperties"]
        assert unique in [each["name"] for each in defined]
        assert not bot("PATCH", path, [add(f"/extension/{unique}", 1)]).ok
        assert bot("PATCH", path, [add("/extension", {unique: "one"})]).status_code == 400
        assert bot.ok("PATCH", path, [add("/extension", {unique: 1})])["extension"] == {unique: 1}


class TestPermissions:
    @pytest.mark.needs("the finer permissions of 1.12")
    @pytest.mark.parametrize("field", ["/displayName", "/columns/0/displayName"])
    def test_bot_may_not_patch_a_display_name_unless_the_patch_needs_edit_all(self, bot, path, table, field):
        assert bot("PATCH", path, [add(field, "x")]).status_code == 403
        assert bot("PATCH", path, [guard(table), add(field, "x")]).status_code == 200

    def test_test_step_needs_edit_all(self, person, path, table):
        assert person("PATCH", path, [guard(table), add("/tags/0", PII)]).status_code == 403
        assert person("PATCH", path, [add("/tags/0", PII)]).status_code == 200

    @pytest.mark.needs("the finer permissions of 1.12")
    def test_tiers_have_their_own_operation(self, make_person, make_role, path):
        user = make_person(roles=[make_role("deny", ["EditTier"])["id"]])
        assert user("PATCH", path, [add("/tags/0", label("Tier.Tier1"))]).status_code == 403
        assert user("PATCH", path, [add("/tags/0", PII)]).status_code == 200


def test_2_0_sanitizes_an_entitys_description_but_not_a_columns(bot, table, v2):
    text = "it's a list<int> of <b>ids</b>"
    steps = [add("/description", text), add("/columns/0/description", text)]
    patched = bot.ok("PATCH", f"/tables/{table['id']}", steps)
    assert patched["description"] == ("it&#39;s a list of <b>ids</b>" if v2 else text)
    assert patched["columns"][0]["description"] == text
