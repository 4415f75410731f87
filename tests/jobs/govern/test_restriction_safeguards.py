"""What a blocked user might do to get at a hidden table. Each way is first shown to work without the safeguards."""

from types import SimpleNamespace

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import RestrictAccessOperator
from tests.jobs.govern.test_restriction import arguments, named, restrict, search_obeys_policies, secret  # noqa: F401
from tests.support.payloads import add, label, ref
from tests.support.proxy import Reply
from tests.support.tasks import fails

# ruff: noqa: F811 (the imported fixtures)


@pytest.fixture
def hidden(put_table, restrict, admin, person, schema, secret, team, unique):
    """The paths of a hidden table in a visible schema, and of all that hides it. The user also keeps the tags."""
    rule = {"name": "r", "effect": "allow", "resources": ["tag", "classification"], "operations": ["All"]}
    admin.ok("PUT", "/policies", {"name": unique, "rules": [rule]})
    keeper_of_tags = admin.ok("PUT", "/roles", {"name": unique, "policies": [unique]})
    admin.ok("PATCH", f"/users/{person.id}", [add("/roles/0", ref(keeper_of_tags, "role"))])
    table, select = put_table().json(), Selector(service=unique, table="t")
    name = named(restrict(select=select), "denies")

    def path(route, name):
        return f"/{route}/{admin.ok('GET', f'/{route}/name/{name}')['id']}"

    return SimpleNamespace(
        table=f"/tables/{table['id']}",
        assets={"assets": [ref(table, "table")], "dryRun": False},
        schema=f"/databaseSchemas/{schema['id']}",
        tag=path("tags", secret),
        classification=path("classifications", secret.partition(".")[0]),
        policy=path("policies", name),
        team=path("teams", team),
        user=f"/users/{person.id}",
        select=select,
    )


def drop_safeguards(admin, policy):
    """Leave the one rule that the first release wrote."""
    admin.ok("PATCH", policy, [add("/rules", [it for it in admin.ok("GET", policy)["rules"] if it.get("condition")])])


def as_owner(person, path, method, body=None):
    """Anybody may become the owner of what has none."""
    person("PATCH", path.partition("?")[0], [add("/owners", [{"id": person.id, "type": "user"}])])
    return person(method, path, body)


WAYS = {
    "the tag's page": lambda person, it: person("PUT", f"{it.tag}/assets/remove", it.assets),
    "editing the policy": lambda person, it: as_owner(person, it.policy, "PATCH", [add("/rules/0/effect", "allow")]),
    "the team's roles": lambda person, it: as_owner(person, it.team, "PATCH", [add("/defaultRoles", [])]),
    "deleting the team": lambda person, it: as_owner(person, f"{it.team}?recursive=true", "DELETE"),
    "leaving the team": lambda person, it: person("PATCH", it.user, [{"op": "remove", "path": "/teams/0"}]),
    "renaming the tag": lambda person, it: person("PATCH", it.tag, [add("/name", "Other")]),
    "deleting the tag": lambda person, it: person("DELETE", f"{it.tag}?hardDelete=true"),
    "renaming the classification": lambda person, it: person(
        "PATCH", it.classification, [add("/name", f"{person.name}_other")]
    ),
    "deleting the schema": lambda person, it: as_owner(person, f"{it.schema}?recursive=true", "DELETE"),
}
EACH_WAY = [pytest.param(it, marks=pytest.mark.needs("a tag's own page")) if "page" in it else it for it in WAYS]


@pytest.mark.parametrize("way", EACH_WAY)
def test_it_works_without_the_safeguards(hidden, admin, person, way):
    drop_safeguards(admin, hidden.policy)
    assert WAYS[way](person, hidden).status_code == 200


@pytest.mark.parametrize("way", EACH_WAY)
def test_it_is_refused(hidden, person, way):
    assert (WAYS[way](person, hidden).status_code, person("GET", hidden.table).status_code) == (403, 403)


def test_the_next_run_upgrades_a_policy_of_the_first_release(hidden, restrict, admin, person, proxy):
    drop_safeguards(admin, hidden.policy)
    report = restrict(select=hidden.select)
    assert named(report, "can no longer remove the tag from its own page")
    assert WAYS["editing the policy"](person, hidden).status_code == 403
    proxy.reset()
    restrict(select=hidden.select)
    assert proxy.writes == []


def test_an_admins_token_finds_safeguards_that_were_not_stored(hidden, arguments, admin, proxy):
    drop_safeguards(admin, hidden.policy)
    proxy.on("PATCH", "/policies", Reply.of(200, {}))
    failure = fails(RestrictAccessOperator, **arguments | {"select": hidden.select}, admin_conn_id="as_admin")
    assert "may still remove the tag from its own page" in failure.message


@pytest.mark.parametrize("change", [add("/rules/5/resources", ["topic"]), add("/rules/5/condition", "isOwner()")])
def test_a_weakened_safeguard_is_repaired(hidden, restrict, admin, change):
    admin.ok("PATCH", hidden.policy, [change])
    assert named(restrict(select=hidden.select), "can no longer")


def test_what_blocked_people_may_still_edit_and_others_too(hidden, put_table, person, make_person):
    path = f"/tables/{put_table('open').json()['id']}"
    tagging = [add("/tags/0", label("PII.None"))]
    assert [user("PATCH", path, tagging).status_code for user in (person, make_person())] == [403, 200]
    person.ok("PATCH", path, [add("/description", "Theirs")])
    person.ok("PATCH", hidden.user, [add("/displayName", "Their name")])


def test_other_schemas_stay_editable_while_whole_services_are_hidden(hidden, restrict, admin, person, unique):
    admin.ok("PUT", "/services/databaseServices", {"name": f"{unique}_open", "serviceType": "CustomDatabase"})
    path = f"/databases/{admin.ok('PUT', '/databases', {'name': 'd', 'service': f'{unique}_open'})['id']}"
    restrict()
    assert person("PATCH", path, [add("/description", "Theirs")]).status_code == 403
    restrict(prune=True)
    person.ok("PATCH", path, [add("/description", "Theirs")])


def test_a_tag_that_only_a_term_brings_is_no_protection(put_table, arguments, om, admin, person):
    tag = om.define_tag("Secret")
    term = om.define_term("Payroll", tags=[label(tag)])
    table = put_table(tags=[label(term, source="Glossary")]).json()
    assert "only through a glossary term" in fails(RestrictAccessOperator, **arguments | {"tag": tag}).message
    page = f"/glossaryTerms/{admin.ok('GET', f'/glossaryTerms/name/{term}')['id']}/assets/remove"
    person.ok("PUT", page, {"assets": [ref(table, "table")], "dryRun": False})
    assert person("GET", f"/tables/{table['id']}").ok


def test_removing_a_term_that_came_later_leaves_the_tag(hidden, om, admin, person, secret):
    term = om.define_term("Payroll", tags=[label(secret)])
    om.tag("sales.t", term, source="Glossary")
    person.ok(
        "PUT", f"/glossaryTerms/{admin.ok('GET', f'/glossaryTerms/name/{term}')['id']}/assets/remove", hidden.assets
    )
    assert person("GET", hidden.table).status_code == 403


def test_no_policy_stops_a_user_from_rewriting_their_own_record(hidden, person):
    """docs/guides/hide-data.md names this fault of the server."""
    person.ok("PUT", "/users", {"name": person.name, "email": f"{person.name}@open-metadata.org"})
    assert person("GET", hidden.table).ok
