"""What `omgov access` says, beside what the server does."""

import random
from dataclasses import asdict, replace

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.hooks import OpenMetadataHook
from airflow_provider_omgov.jobs.govern.visibility import MarkSelectors, explain_access
from airflow_provider_omgov.openmetadata import conditions
from airflow_provider_omgov.operators import RestrictAccessOperator
from airflow_provider_omgov.sandbox.conditions import holds
from tests.jobs.govern.test_restriction import search_obeys_policies  # noqa: F401
from tests.support.access import make_team, member_of  # noqa: F401
from tests.support.payloads import add, label, ref
from tests.support.tasks import run

# ruff: noqa: F811 (the imported fixtures)


@pytest.fixture
def explain(unique):
    def explain(conn_id="openmetadata_default", **subject):
        """The answer, without the rules that earlier tests have left."""
        with OpenMetadataHook(conn_id).server() as server:
            answer = explain_access(server, **subject)
        hidden, unjudged = (tuple(it for it in its if unique in it.policy) for its in (answer.hidden, answer.unjudged))
        return replace(answer, hidden=hidden, unjudged=unjudged)

    return explain


@pytest.fixture
def hr(put_table, make_team, unique):
    """The team that alone sees the table `pay`."""
    put_table("pay")
    put_table("open")
    team = make_team("hr", "Department")
    arguments = {"select": Selector(service=unique, table="pay*"), "tag": f"{unique}.HR", "except_teams": team["name"]}
    run(RestrictAccessOperator, ownership_mark="platform", search_access_control_is_on=True, **arguments)
    return team


@pytest.fixture
def deny(admin, team, unique):
    """A person's policy, in a role of the team of `person`."""

    def deny(*texts):
        rule = {"effect": "deny", "resources": ["table"], "operations": ["ViewAll"]}
        rules = [rule | {"name": f"r{number}", "condition": it} for number, it in enumerate(texts)]
        admin.ok("PUT", "/policies", {"name": unique, "rules": rules})
        role = admin.ok("PUT", "/roles", {"name": unique, "policies": [unique]})
        admin.ok(
            "PATCH",
            f"/teams/{admin.ok('GET', f'/teams/name/{team}')['id']}",
            [add("/defaultRoles", [ref(role, "role")])],
        )

    return deny


def test_an_assets_rule_comes_with_its_mark_selector_and_audience(
    explain, hr, om, person, unique, proxy, search_obeys_policies
):
    search_obeys_policies(False)
    proxy.reset()
    [hiding] = explain(asset=om.fqn("sales.pay")).hidden
    assert hiding.claims == (MarkSelectors("platform", (f"service={unique} table=pay*",)),)
    assert (hiding.hidden_from, hiding.tags) == (f"everybody but team {hr['name']}", (f"{unique}.HR",))
    assert (hiding.confirmed, explain(asset=om.fqn("sales.open")).hidden, proxy.writes) == (None, (), [])
    confirmed = explain("as_admin", asset=f"table:{om.fqn('sales.pay')}")
    assert (asdict(confirmed)["hidden"][0]["confirmed"], "Search access control is off" in confirmed.notes[-1]) == (
        True,
        True,
    )


def test_outsiders_are_told_what_is_hidden_and_what_is_exposed(
    explain, hr, om, person, team, put_table, make_team, member_of
):
    put_table("payday")
    for subject in ({"user": person.name}, {"team": team}):
        [hiding] = explain(**subject).hidden
        assert (hiding.assets, hiding.exposed) == ((om.fqn("sales.pay"),), (om.fqn("sales.payday"),))
    below = make_team("pay", parent=hr)
    for subject in (
        {"team": below["name"]},
        {"user": member_of(below).name},
        {"user": "admin"},
        {"user": "ingestion-bot"},
    ):
        assert explain(**subject).hidden == ()


def test_peoples_rules_are_judged_as_the_server_does_or_named(explain, deny, put_table, om, person, team, unique):
    one, other = om.define_tag("One"), om.define_tag("Other")
    for name, tags in {"none": [], "one": [one], "both": [one, other], "other": [other]}.items():
        put_table(name, tags=[label(it) for it in tags])
    deny(f"matchAnyTag('{one}') and not matchAllTags('{one}', '{other}')", f"matchAnyTag('{other}') && isOwner()")
    answer = explain("as_admin", user=person.name)
    [hiding], [unjudged] = answer.hidden, answer.unjudged
    assert hiding.assets == tuple(
        om.fqn(f"sales.{it}") for it in om.names() if not person("GET", om.route(f"sales.{it}")).ok
    )
    assert (hiding.rule, hiding.claims, hiding.hidden_from, hiding.confirmed) == ("r0", (), f"team {team}", True)
    assert (unjudged.rule, "isOwner()" in unjudged.why) == ("r1", True)


def test_a_rule_for_the_members_of_a_team_is_not_passed_over(explain, deny, put_table, om, person, team):
    put_table(tags=[label(tag := om.define_tag("One"))])
    deny(f"matchAnyTag('{tag}') && inAnyTeam('{team}')")
    assert [it.rule for it in explain(asset=om.fqn("sales.t")).unjudged] == ["r0"]
    assert [it.rule for it in explain(asset=om.fqn("sales.t"), user=person.name).hidden] == ["r0"]


def test_a_wrong_name_gets_a_hint(explain, put_table, om):
    put_table("orders")
    with pytest.raises(ConfigurationError, match=r"did you mean .*sales\.orders"):
        explain(asset=om.fqn("sales.ordrs"))
    with pytest.raises(ConfigurationError, match="Name a user"):
        explain()


def test_conditions_are_read_as_the_sandbox_reads_them():
    dice, names = random.Random(1), ["a", "b'c", "d) || (e", '"']

    def condition(depth):
        if not depth:
            return conditions.call("matchAnyTag", *dice.sample(names, dice.randint(1, 2)))
        form = dice.choice(["{} && {}", "{} || {}", "!({}) AND {}", "({} or not {})"])
        return form.format(condition(dice.randrange(depth)), condition(dice.randrange(depth)))

    def answer(_, arguments):
        return "a" in arguments or "b'c" in arguments

    for text in (condition(4) for _ in range(200)):
        assert conditions.evaluate(text, answer) is holds(text, answer), text
    assert {conditions.evaluate(it, answer) for it in ("", "(", "f(1)", "f('a') == true", "(" * 5000)} == {None}
