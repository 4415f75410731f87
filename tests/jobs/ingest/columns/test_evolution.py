"""What people entered follows columns and tables as they change."""

from contextlib import suppress
from dataclasses import replace

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator
from airflow_provider_omgov.operators.base import AirflowException
from tests.support.measuring import CASES
from tests.support.needs import lacks
from tests.support.payloads import add, label, ref, tags_of
from tests.support.proxy import Reply
from tests.support.scripted_lake import field, plain
from tests.support.tasks import counts, fails, run

ID = field(1, "id", "long")
PII = "PII.Sensitive"
CHANGES = {
    "renamed": ([ID, field(2, "mail")], "mail"),
    "re-cased": ([ID, field(2, "EMAIL")], "EMAIL"),
    "retyped": ([ID, field(2, "email", "binary")], "email"),
    "moved": ([field(2, "email"), ID], "email"),
    "dropped and added again": ([ID, field(3, "email", "int")], "email"),
    "swapped with another": ([field(1, "email", "long"), field(2, "id")], "id"),
    "renamed, and its name reused": ([ID, field(2, "old_email"), field(3, "email")], "old_email"),
}


@pytest.fixture
def curated(lake, ingest, om):
    """`sales.a`, whose `email` has all that a person can give a column, and `sales.next`, which it feeds."""
    lake.create("sales.a")
    lake.create("sales.next")
    ingest()
    term = om.define_term("Mail")
    properties = {} if lacks("custom properties on columns") else {"extension": {"basis": "consent"}}
    om.edit("sales.a", "email", description="Where we write", displayName="E-mail", **properties)
    om.tag("sales.a", PII, "email")
    om.tag("sales.a", term, "email", source="Glossary")
    om.draw("sales.a", "sales.next", [("email", "email")], sqlQuery="select 1")
    om.add_test("sales.a", "email")

    def check(key="sales.a", name="email"):
        column = om.part(key, name)
        assert (column.get("description"), column.get("displayName")) == ("Where we write", "E-mail")
        assert (om.tags(key, name), column.get("extension")) == (sorted([PII, term]), properties.get("extension"))
        assert om.links(key, "sales.next") == [(name, "email")]
        assert om.edge(key, "sales.next")["sqlQuery"] == "select 1"
        assert om.tests(key) == [f"{name}.filled"]
        assert "pending" not in om.table(key)["extension"]["omgov"]

    return check


@pytest.mark.parametrize("change", CHANGES)
def test_curation_follows_a_column(curated, lake, ingest, om, proxy, change):
    if change == "swapped with another" and lacks("If-Match"):
        pytest.skip("needs If-Match: without it, the server folds the patches and puts a description back")
    fields, name = CHANGES[change]
    lake.alter("sales.a", fields)
    assert counts(ingest()) == {"updated": 1, "unchanged": 1}
    curated(name=name)
    assert [it["name"] for it in om.table("sales.a")["columns"] if it["tags"] or it.get("description")] == [name]
    proxy.reset()
    ingest()
    assert proxy.writes == []


def test_curation_follows_a_column_there_and_back(curated, lake, ingest):
    for name in ("mail", "email"):
        lake.alter("sales.a", [ID, field(2, name)])
        ingest()
    curated()


@pytest.mark.parametrize("name", ["No.", "a|b", "a<b", "Total:"])
def test_a_test_stays_behind_when_its_column_gets_a_name_that_can_have_none(curated, lake, ingest, om, name):
    lake.alter("sales.a", [ID, field(2, name)])
    planned, report = ingest(dry_run=True), ingest()
    assert report == planned
    assert report["changes"][0]["detail"].endswith("left on the old column: test email.filled")
    renamed = om.table("sales.a")["columns"][1]
    assert (renamed["name"], PII in tags_of(renamed), om.tests("sales.a")) == (name, True, ["email.filled"])
    assert counts(ingest()) == {"unchanged": 2}


@pytest.mark.parametrize(("table", "column"), [("b", "No."), ("a<b", "email"), ("a|b", "email")])
def test_a_test_stays_with_a_renamed_table_if_the_new_names_can_have_none(curated, lake, ingest, om, table, column):
    lake.alter("sales.a", [ID, field(2, column)])
    lake.rename("sales.a", f"sales.{table}")
    [retired] = (it for it in ingest()["changes"] if it["action"] == "deleted")
    assert retired["detail"].endswith("left on the old table: test email.filled")
    om.admin.ok("PUT", "/tables/restore", {"id": om.table("sales.a")["id"]})
    assert om.tests("sales.a") == ["email.filled"]


def test_a_table_whose_name_can_have_no_tests_still_changes(lake, ingest):
    lake.create("sales.a<b")
    ingest()
    lake.alter("sales.a<b", [ID])
    assert counts(ingest()) == {"updated": 1}


@pytest.fixture
def referred(lake, ingest, om):
    """The column that a foreign key of `sales.next` names. A person made it, to `id` of `sales.a`."""
    lake.create("sales.a")
    lake.create("sales.next")
    ingest()
    key = {"constraintType": "FOREIGN_KEY", "columns": ["id"], "referredColumns": [f"{om.fqn('sales.a')}.id"]}
    om.edit("sales.next", tableConstraints=[key])
    return lambda: om.table("sales.next")["tableConstraints"][0]["referredColumns"][0].rpartition(".")[2]


def test_a_foreign_key_follows_the_column_that_it_refers_to(referred, lake, ingest, om):
    lake.alter("sales.a", [field(1, "key", "long"), field(2, "email")])
    ingest(only=["sales.a"])
    assert referred() == "key"
    om.edit("sales.next", description="still open to edits")
    lake.alter("sales.next", [*plain(), field(3, "new")])
    assert counts(ingest()) == {"updated": 1, "unchanged": 1}


def test_a_foreign_key_that_1_12_cannot_change_yet_is_left_for_a_later_run(referred, lake, iceberg, ingest, om, proxy):
    lake.alter("sales.a", [field(1, "key", "long"), field(2, "email")])
    proxy.on("PATCH", om.table("sales.next")["id"], Reply.of(400, {"message": "Invalid column name id"}))
    assert "in ten minutes" in fails(IngestTablesOperator, source=iceberg, only=["sales.a"]).message
    ingest(only=["sales.a"])
    assert referred() == "key"


def test_a_foreign_key_stays_if_it_cannot_refer_to_the_new_name(referred, lake, ingest):
    lake.alter("sales.a", [field(1, "a.b", "long"), field(2, "email")])
    assert (counts(ingest(only=["sales.a"])), referred()) == ({"updated": 1}, "id")


@pytest.mark.parametrize("key", ["sales.a", "sales.b"])
@pytest.mark.needs("a test's dimensions")
def test_a_copied_test_is_split_by_its_columns_as_they_are_now(lake, ingest, om, admin, key):
    lake.create("sales.a", [*plain(), field(3, "land"), field(4, "gone")])
    ingest()
    case = om.add_test("sales.a", "email")
    admin.ok("PATCH", f"{CASES}/{case['id']}", [add("/dimensionColumns", ["id", "land", "gone"])])
    lake.alter("sales.a", [ID, field(2, "mail"), field(3, "country")])
    lake.rename("sales.a", key)
    ingest()
    assert admin.ok("GET", f"{CASES}/name/{om.fqn(key)}.mail.filled")["dimensionColumns"] == ["id", "country"]


@pytest.mark.needs("tags on tests")
def test_a_copied_test_keeps_its_own_tags_and_takes_none_that_it_inherited(curated, lake, ingest, om, admin):
    own = om.define_tag("Own")
    admin.ok("PATCH", f"{CASES}/name/{om.fqn('sales.a')}.email.filled", [add("/tags/-", label(own))])
    lake.rename("sales.a", "sales.b")
    ingest()
    om.edit("sales.b", "email", tags=[])
    assert tags_of(admin.ok("GET", f"{CASES}/name/{om.fqn('sales.b')}.email.filled?fields=tags")) == [own]


def test_curation_follows_a_nested_field_and_its_renamed_parent(lake, ingest, om):
    lake.create("sales.a", [field(1, "addr", [field(2, "phone"), field(3, "city")])])
    ingest()
    om.tag("sales.a", PII, "addr.phone")
    lake.alter("sales.a", [field(1, "ADDR", [field(3, "city"), field(2, "tel")])])
    ingest()
    assert (om.tags("sales.a", "ADDR.tel"), om.tags("sales.a", "ADDR.city")) == ([PII], [])


def test_a_dropped_column_costs_an_edge_its_link_and_nothing_else(curated, lake, ingest, om):
    lake.alter("sales.a", [ID])
    assert "email (had PII.Sensitive" in ingest()["changes"][0]["detail"]
    assert (om.links("sales.a", "sales.next"), om.edge("sales.a", "sales.next")["sqlQuery"]) == ([], "select 1")


def test_a_definition_that_a_persons_edit_erased_is_put_back_once(lake, ingest, om):
    lake.create("sales.a")
    ingest()
    om.edit("sales.a", description="mine")
    ingest()
    assert "email" in om.table("sales.a")["schemaDefinition"]
    assert counts(ingest()) == {"unchanged": 1}


def test_a_new_columns_lineage_survives_the_next_writes_to_its_table(curated, lake, ingest, om):
    lake.alter("sales.a", [*plain(), field(3, "new")])
    ingest()
    om.draw("sales.a", "sales.next", [("new", "id")])
    lake.alter("sales.a", [*plain(), field(3, "new", doc="Now with a comment")])
    ingest()
    assert om.links("sales.a", "sales.next") == [("new", "id")]


def test_a_key_of_several_columns_is_stable(lake, ingest):
    lake.create("sales.a", [field(1, "b", required=True), field(2, "a", required=True)], identifier=[1, 2])
    ingest()
    lake.alter("sales.a", comment="c")
    assert [counts(ingest()) for _ in range(2)] == [{"updated": 1}, {"unchanged": 1}]


def test_a_link_survives_when_both_its_ends_are_renamed_at_once(curated, lake, ingest, om):
    lake.alter("sales.a", [ID, field(2, "x")])
    lake.alter("sales.next", [ID, field(2, "y")])
    ingest()
    assert om.links("sales.a", "sales.next") == [("x", "y")]
    lake.rename("sales.a", "sales.a2")
    lake.rename("sales.next", "sales.next2")
    ingest()
    assert om.links("sales.a2", "sales.next2") == [("x", "y")]


@pytest.mark.parametrize("change", ["re-cased", "renamed, and its name reused", "table renamed"])
@pytest.mark.parametrize("writes_before_the_end", range(1, 7))
def test_a_run_that_dies_anywhere_is_finished_by_the_next(
    curated, lake, iceberg, ingest, proxy, change, writes_before_the_end
):
    if change in CHANGES:
        lake.alter("sales.a", CHANGES[change][0])
        where = {"name": CHANGES[change][1]}
    else:
        lake.rename("sales.a", "sales.b")
        where = {"key": "sales.b"}
    proxy.reset()
    dead = Reply.of(500, {"message": "dead"})
    proxy.on("*", "", lambda request: dead if len(proxy.writes) > writes_before_the_end else None, times=-1)
    try:
        ingest()
    except Exception:
        assert len(proxy.writes) > writes_before_the_end
    proxy.reset()
    ingest()
    curated(**where)


def test_an_edit_made_during_the_run_is_kept(lake, ingest, om, proxy):
    lake.create("sales.a")
    ingest()
    om.edit("sales.a", description="first")  # so that the next edit folds into the same version
    lake.alter("sales.a", [ID, field(2, "mail")])
    proxy.on("PATCH", "/tables", lambda _: om.edit("sales.a", "email", description="just now"))
    ingest()
    assert om.part("sales.a", "mail")["description"] == "just now"


def test_a_persons_constraints_follow_their_columns(lake, ingest, om):
    lake.create("sales.a")
    ingest()
    constraints = [
        {"constraintType": "UNIQUE", "columns": ["email"]},
        {"constraintType": "PRIMARY_KEY", "columns": ["id"]},
    ]
    om.edit("sales.a", tableConstraints=constraints)
    ingest()
    assert om.table("sales.a")["tableConstraints"] in (constraints, constraints[::-1])
    lake.alter("sales.a", [field(2, "mail")])
    ingest()
    assert om.table("sales.a")["tableConstraints"] == [{"constraintType": "UNIQUE", "columns": ["mail"]}]


class TestDescriptions:
    @pytest.fixture
    def comment(self, lake, ingest, om):
        def comment(text, **arguments):
            lake.alter("sales.a", [field(1, "id", doc=text), field(2, "email", doc=text)], comment=text or "")
            ingest(**arguments)
            return [om.part("sales.a", column).get("description") or None for column in (None, "id", "email")]

        lake.create("sales.a")
        assert comment("v1") == ["v1", "v1", "v1"]
        return comment

    def test_a_changed_comment_updates_all_but_what_a_person_edited(self, comment, om):
        om.edit("sales.a", "email", description="mine")
        assert comment("v2") == ["v2", "v2", "mine"]
        assert comment(None) == [None, None, "mine"]
        assert comment("v3", overwrite_descriptions=True) == ["v3", "v3", "v3"]

    def test_a_cleared_description_stays_clear_until_the_comment_changes(self, comment, om):
        om.edit("sales.a", description="")
        assert comment("v1") == [None, "v1", "v1"]
        assert comment("v2") == ["v2", "v2", "v2"]


class TestTables:
    @pytest.fixture
    def governed(self, curated, om, admin, person, unique):
        domain = admin.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
        table_type, text = (admin.ok("GET", f"/metadata/types/name/{name}") for name in ("table", "string"))
        admin.ok(
            "PUT",
            f"/metadata/types/{table_type['id']}",
            {"name": "steward", "description": "d", "propertyType": ref(text, "type")},
        )
        om.edit(
            "sales.a",
            description="Mine",
            displayName="A",
            owners=[ref(vars(person), "user")],
            domains=[ref(domain, "domain")],
        )
        om.edit("sales.a", **{"extension/steward": "finance"})
        om.tag("sales.a", "Tier.Tier1")

        def check(key):
            table = om.table(key)
            assert (table["deleted"], table["description"], table["displayName"]) == (False, "Mine", "A")
            assert ([it["id"] for it in table["owners"]], [it["id"] for it in table["domains"]]) == (
                [person.id],
                [domain["id"]],
            )
            assert (om.tags(key), table["extension"]["steward"]) == (["Tier.Tier1"], "finance")

        return check

    @pytest.mark.parametrize("order", [[None], [(0, 3), (1, 3), (2, 3)], [(2, 3), (1, 3), (0, 3)]], ids=str)
    @pytest.mark.parametrize("name", ["sales.b", "sales.c", "hr.d"])
    def test_a_renamed_table_takes_everything_along(self, curated, governed, lake, ingest, om, proxy, order, name):
        lake.rename("sales.a", name)
        lake.alter(name, [ID, field(2, "mail")])
        for shard in order:
            ingest(shard=shard)
        governed(name)
        curated(name, "mail")
        assert om.table("sales.a")["deleted"]
        proxy.reset()
        ingest()
        assert proxy.writes == []

    def test_renaming_every_table_is_no_mass_deletion(self, lake, ingest, om):
        for index in range(10):
            lake.create(f"old.t{index}")
        ingest()
        for index in range(10):
            lake.rename(f"old.t{index}", f"new.t{index}")
        reports = [ingest(shard=(index, 2))["counts"] for index in range(2)]
        assert [sum(it[action] for it in reports) for action in ("created", "deleted")] == [10, 10]

    def test_a_rename_back_brings_the_newer_edits(self, governed, lake, ingest, om):
        lake.rename("sales.a", "sales.b")
        ingest()
        om.edit("sales.b", description="Newer")
        om.tag("sales.b", PII, "id")
        lake.rename("sales.b", "sales.a")
        ingest()
        assert (om.names(), om.table("sales.a")["description"], om.tags("sales.a", "id")) == (
            ["a", "next"],
            "Newer",
            [PII],
        )

    def test_a_rename_found_after_the_old_name_was_retired(self, curated, governed, lake, ingest, om):
        table = lake.drop("sales.a")
        ingest()
        lake.put_back("sales.b", table)
        ingest()
        governed("sales.b")
        curated("sales.b")
        assert om.names() == ["b", "next"]

    def test_only_finishes_the_named_tables_rename_and_deletes_no_other(self, curated, governed, lake, ingest, om):
        lake.rename("sales.a", "sales.b")
        lake.drop("sales.next")
        ingest(only=["sales.b"])
        governed("sales.b")
        curated("sales.b")
        assert om.names() == ["b", "next"]

    def test_nothing_is_lost_if_the_new_entity_could_not_be_made(self, curated, governed, lake, iceberg, om, proxy):
        lake.rename("sales.a", "sales.b")
        proxy.on("POST", "/tables", Reply.of(403, {"message": "no"}))
        fails(IngestTablesOperator, source=iceberg)
        curated()
        assert om.names() == ["a", "next"]
        run(IngestTablesOperator, source=iceberg)
        governed("sales.b")
        curated("sales.b")

    def test_the_old_name_stays_if_the_new_schema_could_not_be_made(self, curated, lake, iceberg, om, proxy):
        lake.rename("sales.a", "hr.b")
        proxy.on("POST", "/databaseSchemas", Reply.of(403, {"message": "no"}))
        fails(IngestTablesOperator, source=iceberg)
        curated()
        assert om.names() == ["a", "next"]

    def test_a_table_whose_state_was_cleared_gets_nothing_from_its_old_name_again(self, governed, move, ingest, om):
        move("sales.a", "sales.b")
        om.edit("sales.b", description="Newer", extension={})
        ingest()
        move("sales.b", "sales.c")
        assert om.table("sales.c")["description"] == "Newer"

    def test_a_table_made_again_matches_columns_by_name(self, curated, governed, lake, ingest, om):
        lake.drop("sales.a")
        lake.create("sales.a", [field(1, "email"), field(2, "other")])
        assert "replaced" in ingest()["changes"][0]["detail"]
        curated()
        governed("sales.a")
        assert om.tags("sales.a", "other") == []

    @pytest.mark.parametrize(
        "runs", [[{}], [{"only": "sales.a"}, {"only": "sales.b"}], [{"only": "sales.b"}, {}]], ids=str
    )
    def test_swapped_tables_keep_their_protective_tags(self, lake, ingest, om, runs):
        lake.create("sales.a", [field(1, "ssn"), field(2, "note")])
        lake.create("sales.b", [field(1, "card"), field(2, "note")])
        ingest()
        secret = om.define_tag("Secret")
        om.tag("sales.a", secret)
        for key, tag, column in (
            ("a", PII, "ssn"),
            ("a", PII, "note"),
            ("b", PII, "card"),
            ("b", "PII.NonSensitive", "note"),
        ):
            om.tag(f"sales.{key}", tag, column)
        om.edit("sales.a", description="A")
        om.edit("sales.b", description="B")
        lake.swap("sales.a", "sales.b")
        for arguments in runs:
            ingest(**arguments)
        assert (om.tags("sales.b"), om.tags("sales.b", "ssn"), om.tags("sales.b", "note")) == ([secret], [PII], [PII])
        assert (om.tags("sales.a"), om.tags("sales.a", "card")) == ([secret], [PII])
        assert [om.table(key)["description"] for key in ("sales.a", "sales.b")] == ["B", "A"]
        if len(runs) > 1:
            ingest()
        assert all("former" not in om.table(key)["extension"]["omgov"] for key in ("sales.a", "sales.b"))

    def test_publishing_a_staged_table_leaves_the_curation_on_the_public_name(self, curated, governed, lake, ingest):
        lake.create("sales.staged", comment="Staging copy")
        ingest()
        lake.rename("sales.a", "sales.previous")
        lake.rename("sales.staged", "sales.a")
        ingest()
        governed("sales.a")
        governed("sales.previous")
        curated()


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda lake: lake.alter("sales.a", [*plain(), field(3, "more")]), True),
        (lambda lake: lake.alter("sales.a", [ID]), False),
        (lambda lake: lake.alter("sales.a", [ID, field(2, "mail")]), False),
        (lambda lake: lake.alter("sales.a", [ID, field(3, "email")]), False),
        (lambda lake: lake.create("sales.a"), False),
    ],
    ids=["column added", "column dropped", "column renamed", "column made again", "table replaced"],
)
def test_a_sample_goes_with_its_table_or_any_of_its_columns(lake, ingest, om, change, kept):
    lake.create("sales.a")
    ingest()
    om.put_sample("sales.a", [1, "x"])
    change(lake)
    ingest()
    assert (om.sample("sales.a") is not None) == kept


def test_a_backfilled_column_that_takes_the_old_ones_name_gets_its_curation(curated, lake, ingest, om):
    lake.alter("sales.a", [*plain(), field(3, "email_new")])
    ingest()
    lake.alter("sales.a", [ID, field(3, "email")])
    assert "renamed email_new to email" in ingest()["changes"][0]["detail"]
    assert (PII in om.tags("sales.a", "email"), om.part("sales.a", "email")["description"]) == (True, "Where we write")


def test_a_new_column_does_not_get_the_tags_of_the_one_whose_name_it_takes(lake, ingest, om):
    lake.create("sales.a", [field(1, "contact", "long")])
    ingest()
    om.tag("sales.a", "PII.NonSensitive", "contact")
    lake.alter("sales.a", [field(1, "contact_id", "long"), field(2, "contact")])
    ingest()
    assert [om.tags("sales.a", name) for name in ("contact_id", "contact")] == [["PII.NonSensitive"], []]


@pytest.mark.parametrize("when", ["between runs", "during the run"])
def test_an_edit_of_the_old_name_before_it_is_retired_is_carried_too(lake, iceberg, ingest, om, proxy, when):
    def edit(_=None):
        om.tag("sales.a", PII, "email")
        om.edit("sales.a", description="Late")

    lake.create("sales.a")
    ingest()
    om.edit("sales.a", description="Early")
    om.put_sample("sales.a", [1, "x"])
    lake.rename("sales.a", "sales.b")
    deletion = f"/tables/{om.table('sales.a')['id']}"
    if when == "between runs":
        proxy.on("DELETE", deletion, lambda it: it.path == deletion and Reply.of(403, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
        edit()
    else:
        proxy.on("DELETE", deletion, lambda it: it.path == deletion and edit(), times=-1)
    ingest()
    assert (om.names(), om.tags("sales.b", "email"), om.table("sales.b")["description"]) == (["b"], [PII], "Late")
    om.admin.ok("PUT", "/tables/restore", {"id": om.table("sales.a")["id"]})
    assert om.sample("sales.a") is None


def test_a_rename_back_does_not_revive_what_people_removed(lake, ingest, om):
    lake.create("sales.a")
    ingest()
    om.tag("sales.a", "PII.NonSensitive", "email")
    lake.rename("sales.a", "sales.b")
    ingest()
    om.untag("sales.b", "PII.NonSensitive", "email")
    lake.rename("sales.b", "sales.a")
    ingest()
    assert om.tags("sales.a", "email") == []


@pytest.mark.parametrize(("key", "name"), [("sales.a", "mail"), ("sales.b", "email")])
def test_a_columns_properties_outlast_a_failure_to_put_them_back(curated, lake, ingest, proxy, key, name):
    def refuse(request):
        return Reply.of(500, {"message": "no"}) if b"/columns/1/extension" in request.body else None

    lake.alter("sales.a", [ID, field(2, name)])
    if key != "sales.a":
        lake.rename("sales.a", key)
    proxy.on("PATCH", "/tables", refuse, times=-1)
    with suppress(AirflowException):  # only server 1.12 needs that request
        ingest()
    proxy.reset()
    ingest()
    curated(key, name)


@pytest.mark.parametrize("then", ["its column", "the table"])
def test_a_link_that_waits_to_be_restored_follows_a_rename_at_its_other_end(
    curated, lake, iceberg, ingest, om, proxy, then
):
    lake.alter("sales.a", [ID, field(2, "mail")])
    proxy.on("PATCH", "/lineage", Reply.of(500, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    key, name = ("sales.next", "address") if then == "its column" else ("sales.later", "email")
    lake.alter("sales.next", [ID, field(2, name)])
    if key != "sales.next":
        lake.rename("sales.next", key)
    run(IngestTablesOperator, source=replace(iceberg, exclude=["sales.a"]))
    ingest()
    assert om.links("sales.a", key) == [("mail", name)]


def test_an_edges_sql_comes_back_although_the_table_was_edited_meanwhile(curated, lake, iceberg, ingest, om, proxy):
    lake.alter("sales.a", [ID, field(2, "mail")])
    proxy.on("PATCH", "/lineage", Reply.of(500, {"message": "no"}), times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()
    om.edit("sales.a", description="This erases its definition")
    ingest()
    curated(name="mail")
