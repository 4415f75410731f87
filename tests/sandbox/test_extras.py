"""What a table has besides its definition, tags and owners."""

import pytest

from tests.support.payloads import add, label, now, ref


@pytest.mark.needs("certifications")
def test_a_certification_gets_the_servers_dates_and_must_be_one(bot, table):
    def certify(tag):
        value = {"tagLabel": label(tag), "appliedDate": 1, "expiryDate": 2}
        return bot("PATCH", f"/tables/{table['id']}", [add("/certification", value)])

    assert certify("Tier.Tier1").status_code == 400
    stamped = certify("Certification.Gold").json()["certification"]
    assert stamped["appliedDate"] <= now() < stamped["expiryDate"]
    bot.ok("PATCH", f"/tables/{table['id']}", [add("/description", "d")])
    assert bot.table(table, "certification")["certification"] == stamped


@pytest.mark.needs("the check of a data product's domain")
def test_a_data_product_needs_its_domain_on_the_table(bot, table, unique):
    domain = bot.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
    product = bot.ok("PUT", "/dataProducts", {"name": unique, "description": "d", "domains": [unique]})
    route, joining = f"/tables/{table['id']}", add("/dataProducts", [ref(product, "dataProduct")])
    assert bot("PATCH", route, [joining]).status_code == 400
    bot.ok("PATCH", route, [add("/domains", [ref(domain, "domain")]), joining])
    assert bot("PATCH", route, [add("/domains", [])]).status_code == 400


def test_from_2_0_on_only_an_admin_makes_another_user_follow(bot, person, table, v2):
    route = f"/tables/{table['id']}/followers"
    assert bot("PUT", route, person.id).status_code == (403 if v2 else 200)
    person.ok("PUT", route, person.id)
    bot.ok("PATCH", f"/tables/{table['id']}", [add("/followers", []), add("/description", "d")])
    assert [it["id"] for it in bot.table(table, "followers")["followers"]] == [person.id]


def test_the_schemas_retention_period_shows_as_the_tables(bot, table):
    bot.ok("PATCH", f"/databaseSchemas/{table['databaseSchema']['id']}", [add("/retentionPeriod", "P7D")])
    assert bot.table(table, "retentionPeriod")["retentionPeriod"] == "P7D"
