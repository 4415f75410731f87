import pytest

from tests.support.payloads import add, column, label, ref, tags_of


@pytest.fixture
def row(schema):
    def make(name, **fields):
        return {"name": name, "databaseSchema": schema["fullyQualifiedName"], "columns": [column("id")], **fields}

    return make


def test_bulk_rows_succeed_or_fail_alone(bot, schema, row):
    bad = row("bad", tags=[label("No.Such")])
    reply = bot.ok("PUT", "/tables/bulk?async=false", [row("a"), bad])
    assert (reply["status"], reply["numberOfRowsPassed"], reply["numberOfRowsFailed"]) == ("partialSuccess", 1, 1)
    assert reply["successRequest"] == [{"request": f"{schema['fullyQualifiedName']}.a", "status": 200}]
    [failed] = reply["failedRequest"]
    assert (failed["request"]["name"], failed["status"]) == ("bad", 400)


@pytest.mark.needs("a bulk route of its own")
def test_1_12_drops_the_column_tags_of_a_new_bulk_row(bot, schema, row, v2):
    bot.ok("PUT", "/tables/bulk", [row("a", columns=[column("id", tags=[label("PII.Sensitive")])])])
    stored = bot.ok("GET", f"/tables/name/{schema['fullyQualifiedName']}.a?fields=tags,columns")
    assert tags_of(stored["columns"][0]) == ["PII.Sensitive"] * v2


def test_bulk_is_200_even_when_every_row_is_refused(person, row):
    reply = person.ok("PUT", "/tables/bulk", [row("a")])
    assert (reply["status"], reply["failedRequest"][0]["status"]) == ("failure", 403)


@pytest.mark.needs("a bulk route of its own")
def test_unknown_field_in_one_row_costs_the_whole_bulk(bot, schema, row):
    assert bot("PUT", "/tables/bulk", [row("a"), row("b", bogus=1)]).status_code == 400
    assert bot.ok("GET", f"/tables?databaseSchema={schema['fullyQualifiedName']}")["data"] == []


@pytest.mark.needs("a bulk route of its own")
def test_databases_and_schemas_have_bulk_routes_and_services_do_not(bot, schema, unique):
    assert bot.ok("PUT", "/databases/bulk", [{"name": "d", "service": unique}])["status"] == "success"
    assert bot.ok("PUT", "/databaseSchemas/bulk", [{"name": "s", "database": f"{unique}.d"}])["status"] == "success"
    assert not bot("PUT", "/services/databaseServices/bulk", []).ok


def test_2_0_skips_a_bulk_row_with_the_stored_source_hash(bot, put_table, row, v2):
    table = put_table(sourceHash="h").json()
    assert bot.ok("PUT", "/tables/bulk", [row("t", sourceHash="h")])["status"] == "success"
    assert len(bot.table(table)["columns"]) == (2 if v2 else 1)


def test_2_0_lets_a_bulk_override_what_a_bot_put_keeps(bot, put_table, row, v2):
    table = put_table(description="old", tags=[label("PII.Sensitive")]).json()
    bot.ok("PUT", "/tables/bulk?overrideMetadata=true", [row("t", description="new", tags=[label("Tier.Tier1")])])
    stored = bot.table(table)
    expected = ("new", ["Tier.Tier1"]) if v2 else ("old", ["PII.Sensitive", "Tier.Tier1"])
    assert (stored["description"], tags_of(stored)) == expected


@pytest.mark.needs("the faults of 1.12's updates")
def test_1_12_lets_a_bot_put_clear_the_display_name(admin, bot, table, put_table, v2):
    admin.ok("PATCH", f"/tables/{table['id']}", [add("/displayName", "Mine")])
    put_table()
    assert bot.table(table).get("displayName") == ("Mine" if v2 else None)


def test_persons_put_clears_descriptions_but_keeps_owners(admin, person, put_table, row):
    owners = [{"id": person.id, "type": "user"}]
    table = put_table(columns=[column("id", description="d")], description="d", owners=owners).json()
    admin.ok("PUT", "/tables", row("t"))
    stored = admin.table(table, "owners")
    assert (stored.get("description"), stored["columns"][0].get("description")) == (None, None)
    assert [owner["name"] for owner in stored["owners"]] == [person.name]


def test_1_13_has_no_iceberg_service_and_2_0_stricter_names(bot, put_table, unique, server_version, v2):
    service = bot("PUT", "/services/databaseServices", {"name": f"{unique}i", "serviceType": "Iceberg"})
    assert (service.ok, put_table("a>b").ok) == (server_version < (1, 13), not v2)


def test_names_are_stored_without_the_sdks_escapes(bot, put_table):
    assert bot.table(put_table("a__reserved__arrow__b").json())["name"] == "a__reserved__arrow__b"


def test_source_hash_has_at_most_32_characters(put_table):
    assert put_table(sourceHash="x" * 33).status_code == 400


def test_post_of_an_existing_entity_is_409(bot, table, row):
    assert bot("POST", "/tables", row("t")).status_code == 409


@pytest.mark.needs("owners that stay inherited after a patch")
def test_owners_and_domains_are_inherited_and_marked(bot, person, schema, table, unique):
    domain = bot.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
    steps = [add("/owners/0", {"id": person.id, "type": "user"}), add("/domains/0", ref(domain, "domain"))]
    bot.ok("PATCH", f"/databaseSchemas/{schema['id']}", steps)
    bot.ok("PATCH", f"/tables/{table['id']}", [add("/description", "d")])
    stored = bot.table(table, "owners,domains")
    assert [(r["name"], r["inherited"]) for r in stored["owners"] + stored["domains"]] == [(unique, True)] * 2


@pytest.mark.needs("several domains")
def test_a_team_owns_alone_and_an_asset_has_one_domain(admin, person, put_table, unique):
    team = admin.ok("PUT", "/teams", {"name": unique, "teamType": "Group"})
    assert put_table(owners=[ref(team, "team"), {"id": person.id, "type": "user"}]).status_code == 400
    domains = [unique + "a", unique + "b"]
    for name in domains:
        admin.ok("PUT", "/domains", {"name": name, "description": "d", "domainType": "Aggregate"})
    assert put_table(domains=domains).status_code == 400
