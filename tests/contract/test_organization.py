"""What a real OpenMetadata server does with teams, domains and tags. The build is that of test_server_contract.py."""

from tests.support.access import make_team  # noqa: F401
from tests.support.payloads import add, label, ref, tags_of

# ruff: noqa: F811 (the imported fixture)


def make_tags(bot, classification, *names, **fields):
    bot.ok("PUT", "/classifications", {"name": classification, "description": "d", **fields})
    return [bot.ok("PUT", "/tags", {"name": it, "classification": classification, "description": "d"}) for it in names]


def test_the_bot_makes_teams_domains_and_products_and_a_table_arrives_with_them(bot, put_table, unique):
    owners = [ref(bot.ok("POST", "/teams", {"name": unique, "teamType": "Group"}), "team")]
    bot.ok("POST", "/domains", {"name": unique, "domainType": "Aggregate", "description": "d", "owners": owners})
    bot.ok("POST", "/dataProducts", {"name": unique, "description": "d", "domains": [unique]})
    table = put_table(owners=owners, domains=[unique], dataProducts=[unique], tags=[label("Tier.Tier2")]).json()
    stored = bot.table(table, "owners,domains,dataProducts,tags")
    assert [it["name"] for field in ("owners", "domains", "dataProducts") for it in stored[field]] == [unique] * 3
    assert (stored["version"], tags_of(stored)) == (0.1, ["Tier.Tier2"])


def test_a_table_inherits_its_schemas_owner(bot, schema, put_table, make_team):
    team = make_team("owners")
    bot.ok("PATCH", f"/databaseSchemas/{schema['id']}", [add("/owners", [ref(team, "team")])])
    [owner] = bot.table(put_table().json(), "owners")["owners"]
    assert (owner["id"], owner["inherited"]) == (team["id"], True)


def test_an_exclusive_classification_refuses_two_of_its_tags(bot, put_table, unique):
    make_tags(bot, unique, "A", "B", mutuallyExclusive=True)
    assert put_table(tags=[label(f"{unique}.A"), label(f"{unique}.B")]).status_code == 400


def test_a_renamed_tag_keeps_its_id_and_its_labels_follow(admin, bot, put_table, unique):
    [tag] = make_tags(bot, unique, "Old")
    table = put_table(tags=[label(f"{unique}.Old")]).json()
    admin.ok("PATCH", f"/tags/{tag['id']}", [add("/name", "New")])
    assert bot.ok("GET", f"/tags/name/{unique}.New")["id"] == tag["id"]
    assert tags_of(bot.table(table)) == [f"{unique}.New"]
