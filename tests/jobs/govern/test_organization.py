"""Teams, domains, data products, classifications and services: made, kept, withdrawn and deleted."""

import json
import random
import sqlite3
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from unicodedata import normalize
from urllib.parse import quote

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.openmetadata.drafts import Drafts, pack
from airflow_provider_omgov.operators import RestrictAccessOperator
from airflow_provider_omgov.operators.organization import OrganizationOperator
from airflow_provider_omgov.spec.jobs import IngestSpec
from airflow_provider_omgov.spec.jobs.curation import Declared, RulesSpec, SelectorRule
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec, OrganizationSpec, ServicesSpec
from tests.support.payloads import add, ref
from tests.support.plans import of_people
from tests.support.proxy import Reply
from tests.support.runner import runner
from tests.support.tasks import counts, fails, run

REFUSAL = Reply.of(403, {"message": "no"})


@pytest.fixture
def service_name(unique):
    """Not the teams' and domains' name: what has a service's name is never deleted."""
    return f"{unique}_lake"


@pytest.fixture
def specs(unique, service_name):
    def specs(*, rule=None, services=(), between=(), mark=unique, **sections):
        """The jobs, in the order of a rule set. `rule` selects all of the test's service."""
        rules = [Declared("r", "a.yaml:1", SelectorRule(select={"service": service_name}, **rule))] if rule else []
        deleting = DeleteUnusedSpec(claimant=mark, services=dict(services), rules=[it.rule for it in rules], **sections)
        return [
            OrganizationSpec(claimant=mark, prune=True, allow_empty=True, **sections),
            *between,
            ServicesSpec(claimant=mark, services=dict(services), prune=True),
            RulesSpec(claimant=mark, rules=rules),
            *([deleting] if sections.get("delete_unused") else []),
        ]

    return specs


@pytest.fixture
def plan(specs, unique):
    def plan(**declared):
        with runner(f"{unique}_records", dry_run=True) as it:
            return it.plan(specs(**declared))

    return plan


@pytest.fixture
def apply(specs, plan, unique):
    def apply(*, fails=False, **declared):
        """Apply the plan that a dry run shows, see that no second one is left, and return the report."""
        with runner(f"{unique}_records", approved_plan=fingerprint(plan(**declared))) as it:
            report = it.run(specs(**declared))
        assert fails or not report.failures
        assert [step.changes for step in plan(**declared).steps] == []
        return report

    return apply


@pytest.fixture
def everything(unique, person):
    return {
        "teams": {
            f"{unique}_hr": {"description": "People", "parent": f"{unique}_ops", "members": [person.name]},
            f"{unique}_ops": {"type": "Department", "display_name": "Operations"},
        },
        "domains": {f"{unique}.Pay": {"type": "Source-aligned"}, unique: {"owners": [f"{unique}_hr"]}},
        "data_products": {unique: {"domain": f"{unique}.Pay", "description": "Who got what, as array<int>"}},
        "classifications": {unique: {"exclusive": True, "tags": {"Public": "Anyone", "Secret": None}}},
        "services": {f"{unique}_lake": {"description": "The lake", "owners": [f"{unique}_hr"]}},
        "rule": {"owners": [f"{unique}_hr"], "domain": f"{unique}.Pay", "data_products": [unique]}
        | {"tags": [f"{unique}.Secret"]},
    }


def names_of(entity, field):
    return sorted(it["name"] for it in entity.get(field, ()) if not it.get("inherited"))


def test_one_run_makes_everything_and_later_jobs_use_it(put_table, apply, everything, admin, unique, om):
    put_table()
    apply(**everything)
    team = admin.ok("GET", f"/teams/name/{unique}_hr?fields=parents,users")
    assert (names_of(team, "parents"), names_of(team, "users"), team["isJoinable"]) == (
        [f"{unique}_ops"],
        [unique],
        False,
    )
    assert admin.ok("GET", f"/domains/name/{unique}.Pay")["domainType"] == "Source-aligned"
    assert admin.ok("GET", f"/classifications/name/{unique}")["mutuallyExclusive"]
    service = admin.ok("GET", f"/services/databaseServices/name/{unique}_lake?fields=owners")
    assert (service["description"], names_of(service, "owners")) == ("The lake", [f"{unique}_hr"])
    table = admin.ok("GET", f"{om.route('sales.t')}?fields=owners,domains,dataProducts")
    assert [names_of(table, it) for it in ("owners", "domains", "dataProducts")] == [
        [f"{unique}_hr"],
        ["Pay"],
        [unique],
    ]
    assert om.tags("sales.t") == [f"{unique}.Secret"]
    apply()


def test_nothing_declared_and_nothing_claimed_is_no_step(plan):
    assert plan(delete_unused=True).changes == []


@pytest.fixture
def get(admin, unique):
    def get(route, name=unique, fields=""):
        """None if it does not exist."""
        found = admin("GET", f"/{route}/name/{quote(name, safe='')}?include=all" + f"&fields={fields}" * bool(fields))
        return found.json() if found.ok else None

    return get


@pytest.fixture
def edit(admin, get, unique):
    def edit(route, name=unique, **fields):
        operations = [add(f"/{field}", value) for field, value in fields.items()]
        admin.ok("PATCH", f"/{route}/{get(route, name)['id']}", operations)

    return edit


@pytest.fixture(params=["teams", "domains", "dataProducts", "classifications", "tags", "services/databaseServices"])
def kind(request, admin, unique):
    """One of each kind that a person made, with the description `theirs`, and a function that declares another."""
    route, name = request.param, unique
    request.getfixturevalue("schema") if route.startswith("services") else None
    more = {"domains": {"domainType": "Aggregate"}, "dataProducts": {"domains": [unique]}}
    more |= {"teams": {"teamType": "Group"}}
    more |= {"tags": {"classification": unique}, "services/databaseServices": {"serviceType": "CustomDatabase"}}
    for it in {"dataProducts": ["domains", route], "tags": ["classifications", route]}.get(route, [route]):
        admin.ok("PUT", f"/{it}", {"name": unique, "description": "theirs", **more.get(it, {})})

    def declare(text, **entry):
        if route == "tags":
            return {"classifications": {unique: {"tags": {unique: text}, **entry}}}
        entry |= {"description": text} | ({"domain": unique} if route == "dataProducts" else {})
        return {{"dataProducts": "data_products"}.get(route, route.partition("/")[0]): {unique: entry}}

    return route, f"{name}.{name}" if route == "tags" else name, declare


def test_a_persons_value_stays_unless_overwritten_and_then_comes_back(kind, apply, get):
    route, name, declare = kind
    assert "kept the description that a person" in str(list(apply(**declare("ours"))))
    for declared, expected, said in [
        (declare("ours", overwrite=True), "ours", ["overwrites the description"]),
        (declare("newer", overwrite=True), "newer", []),
        (declare("newer"), "theirs", ["restores the description"]),
        (declare("ours", overwrite=True), "ours", ["overwrites the description"]),
        ({"delete_unused": True}, "theirs", ["restores the description"]),
    ]:
        assert of_people(apply(**declared)) == said
        assert get(route, name)["description"] == expected


def test_values_follow_the_files_until_a_person_changes_them(apply, get, edit, person, unique):
    apply(domains={unique: {"description": "one", "owners": [person.name], "type": "Source-aligned"}})
    apply(domains={unique: {"description": "two", "type": "Consumer-aligned"}})
    domain = get("domains", fields="owners")
    assert (domain["description"], names_of(domain, "owners"), domain["domainType"]) == ("two", [], "Consumer-aligned")
    edit("domains", description="theirs")
    apply(domains={unique: {"description": "three"}})
    assert (get("domains")["description"], get("domains")["domainType"]) == ("theirs", "Aggregate")
    [line] = (it for it in apply() if it.entity == unique and it.kind == "domain")
    assert (line.action, "no longer declared" in line.detail) == ("skipped", True)
    assert get("domains")["description"] == "theirs"


def test_members_and_parents_come_and_go_and_peoples_members_stay(apply, get, edit, person, make_person, unique):
    above = {f"{unique}_a": {"type": "Division"}}
    apply(teams=above | {unique: {}})
    edit("teams", users=[ref({"id": (theirs := make_person()).id}, "user")])
    members = [f"{person.name}@open-metadata.org", theirs.name]
    apply(teams=above | {unique: {"members": members, "parent": f"{unique}_a"}})
    team = get("teams", fields="users,parents")
    assert (names_of(team, "users"), names_of(team, "parents")) == (sorted([unique, theirs.name]), [f"{unique}_a"])
    apply(teams=above | {unique.upper(): {}})
    team = get("teams", fields="users,parents")
    assert (names_of(team, "users"), names_of(team, "parents")) == ([theirs.name], ["Organization"])


def test_a_member_who_is_no_user_fails_that_team_and_costs_nobody_a_place(apply, get, admin, make_person, unique):
    gone, misspelt, new = (make_person() for _ in range(3))
    apply(teams={unique: {"members": [gone.name, misspelt.name]}})
    admin.ok("DELETE", f"/users/{gone.id}?hardDelete=true")
    teams = {unique: {"members": [gone.name, f"{misspelt.name}x", new.name]}}
    [failure] = apply(fails=True, teams=teams, domains={unique: {"owners": [unique]}}).failures
    assert (failure.entity, failure.permanent, gone.name in failure.detail) == (unique, True, True)
    assert f'did you mean "{misspelt.name}"' in failure.detail
    assert names_of(get("teams", fields="users"), "users") == sorted([misspelt.name, new.name])
    assert names_of(get("domains", fields="owners"), "owners") == [unique]
    apply(teams={unique: {"members": [new.name]}})
    assert names_of(get("teams", fields="users"), "users") == [new.name]


@pytest.mark.needs("the finer permissions of 1.12")
def test_a_display_name_is_changed_only_by_a_token_that_may(apply, specs, get, unique):
    apply(teams={unique: {"display_name": "One"}})
    renamed = specs(teams={unique: {"display_name": "Two", "description": "new"}})
    with runner(unique) as it:
        [failure] = it.run(renamed).failures
    assert "EditDisplayName" in failure.detail
    assert (get("teams")["displayName"], get("teams")["description"]) == ("One", "new")
    with runner(unique, "as_admin") as it:
        assert not it.run(renamed).failures
    assert get("teams")["displayName"] == "Two"
    apply(delete_unused=True)
    assert get("teams") is None


def test_what_is_set_on_creation_cannot_change(apply, unique):
    def declared(exclusive, team_type, home):
        return {
            "classifications": {unique: {"exclusive": exclusive}},
            "teams": {unique: {"type": team_type}},
            "domains": {unique: {}, f"{unique}.b": {}},
            "data_products": {unique: {"domain": home}},
        }

    apply(**declared(False, "Group", unique))
    failures = {it.kind: it for it in apply(fails=True, **declared(True, "Division", f"{unique}.b")).failures}
    assert {kind: it.permanent for kind, it in failures.items()} == dict.fromkeys(
        ("classification", "team", "dataProduct"), True
    )
    assert "is not exclusive, and OpenMetadata cannot change that" in failures["classification"].detail


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"domains": {"NoSuch.Sub": {}}}, 'belongs in the domain "NoSuch", which does not exist'),
        ({"domains": {"A": {"owners": "nobody_at_all"}}}, 'The domain "A": OpenMetadata has no user or team'),
        ({"domains": {"A..B": {}}}, "stray dot"),
        ({"teams": {"a::b": {}}}, "not a name that OpenMetadata accepts"),
        ({"teams": {"twice": {}, "Twice": {}}}, "declared twice"),
        ({"teams": {"x": {"parent": "y"}, "y": {"parent": "x"}}}, "each other's parents"),
        ({"teams": {"x": {"parent": "y"}, "y": {}}}, 'The team "x": its parent "y" is a Group'),
        ({"teams": {"x": {"type": "Division", "parent": "y"}, "y": {"type": "Department"}}}, "cannot hold a Division"),
        ({"classifications": {"pii": {"tags": {"sensitive": None}}}}, 'differs from "PII" only in case'),
        ({"classifications": {"PII": {"tags": {"sensitive": None}}}}, 'differs from "PII.Sensitive" only in case'),
        ({"domains": {"Twice": {}, "twice": {}}}, 'differs from "Twice" only in case'),
        ({"teams": {"x": {"type": "Division"}}, "domains": {"A": {"owners": "x"}}}, "only a Group may own"),
    ],
)
def test_a_wrong_declaration_is_refused_before_anything_is_written(plan, declared, message):
    with pytest.raises(ConfigurationError, match=message):
        plan(**declared)


def test_later_jobs_know_that_a_planned_classification_is_exclusive(put_table, plan, unique):
    put_table()
    tags = {"exclusive": True, "tags": {"A": None, "B": None}}
    with pytest.raises(ConfigurationError, match="exclude each other"):
        plan(classifications={unique: tags}, rule={"tags": [f"{unique}.A", f"{unique}.B"]})


def test_a_later_dry_task_sees_what_is_planned(put_table, specs, everything, unique):
    put_table()
    organization, *later = specs(**everything)
    with runner(unique, dry_run=True) as it:
        packed = pack(draft for step in it.plan([organization]).steps for draft in step.drafts())
    (drafts := Drafts()).add(packed, "organize")
    with runner(unique, dry_run=True, earlier_drafts=drafts) as it:
        changes = it.plan([organization, *later]).changes
        members = it.catalog.people.users_in([it.catalog.people.named(f"{unique}_ops", "team")])
    assert [it.kind for it in changes if it.action in ("created", "failed")] == ["pipeline"]  # that of the rules
    assert f"owners = {unique}_hr" in next(it.detail for it in changes if it.kind == "table")
    assert [it.name for it in members] == [unique]


def test_ingested_tables_and_their_service_get_a_team_of_the_same_run(lake, iceberg, apply, get, om, unique):
    lake.create("sales.old", owner=unique)
    apply(between=(ingestion := [IngestSpec(claimant=unique, source=iceberg)]))
    lake.create("sales.new", owner=unique)
    lake.create("hr.new", owner=unique)
    other = replace(iceberg, service=f"{unique}_2")
    both = [*ingestion, IngestSpec(claimant=unique, source=other)]
    apply(teams={unique: {}}, between=both, services={other.service: {"owners": [unique]}})
    assert [names_of(om.table(key), "owners") for key in ("sales.old", "sales.new", "hr.new")] == [[unique]] * 3
    assert names_of(get("services/databaseServices", other.service, "owners"), "owners") == [unique]
    lake.alter("sales.new", owner="admin")  # the team was noted as the source's owner, not as a person's
    apply(teams={unique: {}}, between=both)
    assert names_of(om.table("sales.new"), "owners") == ["admin"]


def test_a_namespace_gets_a_team_of_the_same_run(lake, iceberg, apply, get, unique):
    lake.create("sales.t")
    with closing(sqlite3.connect(lake.folder / "catalog.db")) as database, database:
        [(catalog,)] = database.execute("SELECT catalog_name FROM iceberg_tables")
        columns = "catalog_name, namespace, property_key, property_value"
        database.execute(f"CREATE TABLE iceberg_namespace_properties ({columns})")
        database.execute("INSERT INTO iceberg_namespace_properties VALUES (?, 'sales', 'owner', ?)", (catalog, unique))
    apply(teams={unique: {}}, between=[IngestSpec(claimant=unique, source=iceberg)])
    assert names_of(get("databaseSchemas", f"{unique}_lake.default.sales", "owners"), "owners") == [unique]


def test_a_patch_of_a_service_leaves_its_connection_alone(admin, bot, apply, proxy, unique):
    config = {"type": "Mysql", "username": "u", "authType": {"password": "s3cret"}, "hostPort": "127.0.0.1:1"}
    service = {"name": unique, "serviceType": "Mysql", "connection": {"config": config}}
    path = f"/services/databaseServices/{admin.ok('PUT', '/services/databaseServices', service)['id']}"
    before = bot.ok("GET", path)["connection"]
    apply(services={unique: {"description": "d", "owners": ["admin"]}})
    [patch] = (json.loads(it.body) for it in proxy.requests if it.method != "GET" and it.path == path)
    assert [it["path"] for it in patch] == ["/updatedAt", "/description", "/owners"]
    assert not any(b"s3cret" in it.body for it in proxy.requests)
    assert bot.ok("GET", path)["connection"] == before


def test_a_misspelt_service_fails_and_costs_the_right_one_nothing(schema, apply, get, unique):
    apply(services={f"{unique}_lake": {"description": "ours"}})
    [failure] = apply(fails=True, services={f"{unique}_lakex": {"description": "ours"}}).failures
    assert f'did you mean "{unique}_lake"' in failure.detail
    assert get("services/databaseServices", f"{unique}_lake")["description"] == "ours"


def test_thirty_domains_cost_two_patches_of_the_record(apply, proxy, unique):
    for text in ("one", "two"):
        proxy.reset()
        apply(domains={f"{unique}_{number}": {"description": text} for number in range(30)})
        assert sum(method == "PATCH" and "/pipelines/" in path for method, path in proxy.writes) == 2


def test_teams_are_listed_once_however_many_are_created(specs, proxy, unique):
    teams = {f"{unique}_{number}": {} for number in range(10)}
    with runner(unique) as it:
        assert not it.run(specs(teams=teams, domains={name: {"owners": name} for name in teams})).failures
    assert sum((it.method, it.path) == ("GET", "/teams") and "after=" not in it.target for it in proxy.requests) == 1


@pytest.mark.parametrize("then", ["again", "revert"])
def test_a_run_that_is_cut_off_after_any_write_loses_nothing(admin, apply, specs, get, edit, proxy, unique, then):
    admin.ok("PUT", "/teams", {"teamType": "Group", "name": unique, "description": "theirs"})
    old = {"domains": {unique: {"description": "old"}}, "delete_unused": True}
    new = {"domains": {unique: {"description": "new"}, f"{unique}.Sub": {}}}
    new["teams"] = {unique: {"description": "ours", "overwrite": True}}
    for writes in count():
        apply(**old)
        assert (get("teams")["description"], get("domains")["description"]) == ("theirs", "old")
        assert get("domains", f"{unique}.Sub") is None
        proxy.reset()
        allowed = count(-writes)
        proxy.on("*", "", lambda it, left=allowed: it.method != "GET" and next(left) >= 0 and REFUSAL, times=-1)
        with runner(unique) as it:
            was_cut = it.run(specs(**new)).failures
        proxy.reset()
        if not was_cut:
            break
        if then == "again":
            apply(**new)
            assert (get("teams")["description"], get("domains")["description"]) == ("ours", "new")
    assert writes == 5


def test_a_value_that_a_person_sets_during_the_run_is_the_one_that_comes_back(apply, specs, admin, get, edit, unique):
    admin.ok("PUT", "/teams", {"teamType": "Group", "name": unique, "description": "first"})
    with runner(unique) as it:
        plan = it.plan(specs(teams={unique: {"description": "ours", "overwrite": True}}))
        edit("teams", description="second")
        it.apply(plan)
    assert get("teams")["description"] == "ours"
    apply()
    assert get("teams")["description"] == "second"


def test_two_marks_share_a_value_and_do_not_take_turns(admin, apply, plan, get, unique):
    def declared(text):
        return {"teams": {unique: {"description": text, "overwrite": True}}}

    admin.ok("PUT", "/teams", {"teamType": "Group", "name": unique, "description": "theirs"})
    other = f"{unique}.task"
    apply(**declared("same"))
    apply(mark=other, **declared("same"))
    apply()
    assert get("teams")["description"] == "same"
    apply(**declared("mine"))
    apply(mark=other, **declared("same"))
    assert (get("teams")["description"], plan(**declared("mine")).steps) == ("mine", [])
    apply()
    assert get("teams")["description"] == "theirs"


def test_all_that_was_made_goes_in_the_run_that_withdraws_it(put_table, apply, everything, get, unique):
    put_table()
    apply(**everything)
    deleted = {(it.kind, it.entity.replace(unique, "x")) for it in apply(delete_unused=True) if "unused" in it.detail}
    assert len(deleted) == 8
    made = [("teams", "_hr"), ("teams", "_ops"), ("domains", ""), ("dataProducts", ""), ("classifications", "")]
    assert [get(route, unique + suffix) for route, suffix in made] == [None] * 5
    apply(**everything)


USES = {
    "owner": ("teams", "used by the table"),
    "member": ("teams", "has the members"),
    "reviewer": ("teams", "used by the glossary"),
    "policy": ("teams", "used by the policy"),
    "restriction": ("teams", "used by the restriction"),
    "description": ("teams", "a person has set its description"),
    "role": ("teams", "a person has set its roles"),
    "address": ("teams", "a person has set its e-mail address"),
    "type": ("domains", "a person has set its type"),
    "style": ("domains", "a person has set its style"),
    "other mark": ("teams", "declares it too"),
    "asset": ("domains", "used by the table"),
    "child": ("domains", "it holds"),
    "product": ("domains", "used by the dataProduct"),
    "label": ("classifications", "it is on 1 asset or column"),
}


@pytest.mark.parametrize("when", ["before the plan", "after the plan"])
@pytest.mark.parametrize("use", USES)
def test_what_is_in_use_stays_and_the_report_says_why(put_table, apply, specs, admin, om, get, edit, unique, use, when):
    put_table()
    apply(teams={unique: {}}, domains={unique: {}}, classifications={unique: {"tags": {"A": None}}})
    team, about = ref(get("teams"), "team"), {"name": f"{unique}_x", "description": "d"}
    rule = {"name": "r", "effect": "allow", "resources": ["topic"], "operations": ["ViewAll"]}
    hide = {"select": Selector(service=f"{unique}_lake"), "tag": f"{unique}_x.T", "search_access_control_is_on": True}
    start_using = {
        "owner": lambda: om.edit("sales.t", owners=[team]),
        "member": lambda: admin.ok(
            "POST", "/users", {"name": unique, "email": f"{unique}@x.org", "teams": [team["id"]]}
        ),
        "reviewer": lambda: admin.ok("POST", "/glossaries", about | {"reviewers": [team]}),
        "policy": lambda: admin.ok(
            "POST", "/policies", about | {"rules": [rule | {"condition": f"inAnyTeam('{unique}')"}]}
        ),
        "restriction": lambda: run(RestrictAccessOperator, unique, teams=[unique], **hide),
        "description": lambda: edit("teams", description="theirs"),
        "role": lambda: edit("teams", defaultRoles=[ref(get("roles", "DataSteward"), "role")]),
        "address": lambda: edit("teams", email=f"{unique}@x.org"),
        "type": lambda: edit("domains", domainType="Source-aligned"),
        "style": lambda: edit("domains", style={"color": "#ff0000"}),
        "other mark": lambda: apply(mark=f"{unique}.task", teams={unique: {}}),
        "asset": lambda: om.edit("sales.t", domains=[ref(get("domains"), "domain")]),
        "child": lambda: admin.ok("POST", "/domains", about | {"domainType": "Aggregate", "parent": unique}),
        "product": lambda: admin.ok("POST", "/dataProducts", about | {"domains": [unique]}),
        "label": lambda: om.tag("sales.t", f"{unique}.A", "id"),
    }[use]
    with runner(unique) as it:
        start_using() if when == "before the plan" else None
        plan = it.plan(specs(delete_unused=True))
        start_using() if when == "after the plan" else None
        it.apply(plan)
    route, reason = USES[use]
    assert not it.report.failures
    assert [name for name in ("teams", "domains", "classifications") if get(name)] == [route]
    assert any(reason in line.detail and line.action == "skipped" for line in it.report)


def test_a_persons_entity_of_the_same_name_is_never_deleted(admin, apply, get, unique):
    apply(teams={unique: {"description": "same"}})
    admin.ok("DELETE", f"/teams/{get('teams')['id']}?hardDelete=true")
    admin.ok("POST", "/teams", {"teamType": "Group", "name": unique, "description": "same"})
    apply(delete_unused=True)
    assert get("teams")["description"] == "same"


def test_a_change_of_members_that_lifts_a_restriction_says_so(put_table, apply, plan, person, unique):
    put_table()
    apply(teams={unique: {"members": [person.name]}, f"{unique}_in": {}})
    for task, people in {"a": {"teams": [unique]}, "b": {"except_teams": [f"{unique}_in"]}}.items():
        hide = {
            "select": Selector(service=f"{unique}_lake"),
            "tag": f"{unique}.{task}",
            "search_access_control_is_on": True,
        }
        run(RestrictAccessOperator, unique + task, **hide, **people)

    def lifted(denied, excepted):
        steps = plan(teams={unique: {"members": denied}, f"{unique}_in": {"members": excepted}}).steps
        return [it.lifts.split()[-2].removeprefix(f"{unique}.") for it in steps if it.lifts]

    assert lifted([person.name, "admin"], []) == []
    assert lifted([], []) == ["a"]
    assert lifted([person.name], ["admin"]) == ["b"]


def test_the_operator_takes_templates_and_removes_nothing_unless_asked(schema, get, unique):
    task = partial(run, OrganizationOperator, unique)
    declared = {"teams": str({unique: None}), "services": {f"{unique}_lake": {"owners": unique}}}
    assert task(dry_run=True, **declared) == task(**declared)
    assert counts(task(**declared)) == {"unchanged": 2}
    other = {"domains": {unique: None}}
    assert counts(task(**other)) == {"created": 1}
    assert counts(task(only=unique, prune=True, delete_unused=True, **other)) == {"unchanged": 1}
    assert "Nothing is declared" in fails(OrganizationOperator, unique, prune=True).message
    assert "needs prune=True" in fails(OrganizationOperator, unique, delete_unused=True, **other).message
    assert counts(task(prune=True, delete_unused=True, **other)) == {"deleted": 1, "updated": 1, "unchanged": 1}
    assert get("teams") is None


@pytest.mark.parametrize(
    ("message", "is_deleted"), [("message [HTTP 404 Not Found] was thrown", True), ("down", False)]
)
def test_a_list_that_fails_is_not_taken_for_an_empty_one(apply, specs, get, proxy, unique, message, is_deleted):
    apply(domains={unique: {}})
    proxy.on("GET", "/llmModels", Reply.of(500, {"responseMessage": message}), times=-1)
    with runner(unique) as it, suppress(OmgovError):
        it.run(specs(delete_unused=True))
    assert (get("domains") is None) is is_deleted


def test_a_changed_sub_domain_goes_on_inheriting_its_owners(apply, get, unique):
    for text in ("one", "two"):
        apply(domains={unique: {"owners": ["admin"]}, f"{unique}.Sub": {"description": text}})
    assert [it.get("inherited") for it in get("domains", f"{unique}.Sub", "owners")["owners"]] == [True]


def test_leaving_out_what_was_set_on_creation_fails_too(apply, unique):
    apply(classifications={unique: {"exclusive": True}}, teams={unique: {"type": "Division"}})
    bare = {"classifications": {unique: {}}, "teams": {unique: {}}}
    assert sorted(it.kind for it in apply(fails=True, **bare).failures) == ["classification", "team"]
    apply(mark=f"{unique}.task", **bare)  # it only adopts them


@pytest.mark.parametrize("maker", ["person", "other mark"])
def test_a_team_that_was_given_no_parent_takes_the_declared_one(admin, apply, get, unique, maker):
    if maker == "person":
        admin.ok("POST", "/teams", {"teamType": "Group", "name": unique})
    else:
        apply(mark=f"{unique}.task", teams={unique: {}})
    for parent in (f"{unique}_a", "Organization", f"{unique}_a", None):
        apply(teams={f"{unique}_a": {"type": "Division"}, unique: {"parent": parent}})
        assert names_of(get("teams", fields="parents"), "parents") == [parent or "Organization"]


def test_names_with_dots_and_in_korean(put_table, apply, plan, get, unique):
    put_table()
    name = f"{unique}.인사"
    quoted = f'"{name}"'
    apply(
        teams={name: {}},
        domains={quoted: {"owners": [normalize("NFD", name.upper())]}, f"{quoted}.급여": {}},
        data_products={name: {"domain": f"{quoted}.급여"}},
        classifications={name: {"tags": {'"v1.0"': None}}},
        rule={"owners": [name], "domain": f"{quoted}.급여", "data_products": [quoted], "tags": [f'{quoted}."v1.0"']},
    )
    assert names_of(get("domains", quoted, "owners"), "owners") == [name]
    assert "created" not in [it.action for it in plan(teams={normalize("NFD", name): {}}).changes]
    assert sum(it.action == "deleted" and "unused" in it.detail for it in apply(delete_unused=True)) == 6


def test_a_soft_deleted_team_fails_until_it_is_restored(admin, apply, get, unique):
    declared = {"teams": {unique: {"description": "ours"}}}
    apply(**declared)
    admin.ok("DELETE", f"/teams/{get('teams')['id']}")
    [failure] = apply(fails=True, **declared).failures
    assert "restore it" in failure.detail
    apply(delete_unused=True)
    admin.ok("PUT", "/teams/restore", {"id": get("teams")["id"]})
    apply(**declared)
    apply(delete_unused=True)
    assert get("teams") is None


def test_what_a_rule_still_names_is_not_deleted(schema, apply, everything, get, unique):
    apply(**everything | {"rule": None})
    report = apply(delete_unused=True, rule=everything["rule"] | {"allow_empty": True})
    assert sorted(it.kind for it in report if "still names it" in it.detail) == ["dataProduct", "domain", "tag", "team"]
    assert get("tags", f"{unique}.Public") is None


@pytest.mark.parametrize("way", ["role", "policy", "condition"])
def test_escaping_a_policy_that_people_wrote_lifts_too(admin, apply, plan, edit, person, unique, way):
    def teams(**team):
        return {"teams": {unique: {"type": "Division"}, f"{unique}_in": team}}

    apply(**teams(parent=unique, members=[person.name]))
    rule = {"name": "r", "effect": "deny", "resources": ["table"], "operations": ["ViewAll"]}
    rule |= {"condition": f"inAnyTeam('{unique}')"} if way == "condition" else {}
    policy = admin.ok("POST", "/policies", {"name": unique, "rules": [rule]})
    role = ref(admin.ok("POST", "/roles", {"name": unique, "policies": [unique]}), "role")
    if way == "condition":
        admin.ok("PATCH", f"/users/{person.id}", [add("/roles", [role])])
    else:
        edit("teams", **{"defaultRoles": [role]} if way == "role" else {"policies": [ref(policy, "policy")]})

    def lifts(**team):
        return [it.lifts.partition("see ")[2] for it in plan(**teams(**team)).steps if it.lifts]

    assert lifts(parent=unique, members=[person.name, "admin"], description="d") == []
    assert lifts(parent=unique) == lifts(members=[person.name]) == [f"what the policy {unique} hides"]


@pytest.mark.parametrize("seed", range(4, 7))
def test_a_bad_commit_and_its_revert_leave_what_was_there(admin, apply, get, edit, person, unique, seed):
    """`apply` also checks that each plan is the one applied, and that no second one is left."""
    dice, above = random.Random(seed), {f"{unique}_{it}": {"type": "Division"} for it in "ab"}
    by_hand = {"teams": {"teamType": "Group"}, "domains": {"domainType": "Aggregate"}}
    theirs = {route: "theirs" for route in by_hand if dice.random() < 0.5}
    for route in theirs:
        admin.ok("POST", f"/{route}", {"name": unique, "description": "theirs", **by_hand[route]})

    def entry(**choices):
        choices |= {"description": ["one", "two"], "overwrite": [True]}
        return {unique: {key: dice.choice(it) for key, it in choices.items() if dice.random() < 0.6}}

    def commit(*, may_drop=False):
        team = entry(parent=list(above), members=[[person.name], ["admin"], [person.name, "admin"]])
        domain = entry(owners=[[person.name], ["admin"]], type=["Source-aligned", "Consumer-aligned"])
        team, domain = ({} if may_drop and dice.random() < 0.3 else it for it in (team, domain))
        return {"teams": above | team, "domains": domain, "delete_unused": True}

    def catalog():
        found = get("teams", fields="users,parents"), get("domains", fields="owners")
        lists = [names_of(it, field) for it in found for field in ("users", "parents", "owners")]
        return lists, [(it.get("description") or "", it.get("domainType")) for it in found]

    for turn in range(2):
        apply(**(good := commit()))
        route = dice.choice(list(by_hand))
        theirs[route] = f"theirs {turn}"
        edit(route, description=theirs[route])
        apply(**good)
        before = catalog()
        apply(**commit(may_drop=True))
        apply(**good)
        assert catalog() == before
    apply(delete_unused=True)
    assert {route: it["description"] for route in by_hand if (it := get(route))} == theirs


@pytest.mark.parametrize("section", ["teams", "domains", "classifications"])
def test_what_has_the_name_of_a_service_is_never_deleted(schema, apply, service_name, section):
    """A real server deletes labels by FQN, so the service's assets would lose all their tags."""
    apply(**{section: {service_name: {}}})
    [stays] = (it for it in apply(delete_unused=True) if it.action != "unchanged")
    assert (stays.action, "all tags in the service of the same name" in stays.detail) == ("skipped", True)
