"""Restrictions where only admins give roles, a policy can name a service, and users may query the graph."""

import re

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.jobs.govern.visibility import explain_access
from airflow_provider_omgov.operators import ApplyRulesOperator, RestrictAccessOperator
from airflow_provider_omgov.operators.base import AirflowFailException
from tests.support.payloads import column
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run


@pytest.fixture
def version():
    return "2.1"


@pytest.fixture
def restrict(restriction, unique):
    return lambda **more: run(RestrictAccessOperator, **{"select": Selector(service=unique)} | restriction | more)


@pytest.fixture
def agent(bot):
    """Makes a table as OpenMetadata's own agents do, with no tag."""

    def make(service, name="t"):
        kind = {"serviceType": "CustomDatabase", "connection": {"config": {"type": "CustomDatabase"}}}
        parent = bot.ok("PUT", "/services/databaseServices", {"name": service, **kind})["fullyQualifiedName"]
        bot.ok("PUT", "/databases", {"name": "default", "service": parent})
        bot.ok("PUT", "/databaseSchemas", {"name": "sales", "database": f"{parent}.default"})
        body = {"name": name, "databaseSchema": f"{parent}.default.sales", "columns": [column("id")]}
        return bot.ok("PUT", "/tables", body)

    return make


@pytest.fixture
def apply_rules(tmp_path, unique, restriction):
    def apply(rules, sources="", **more):
        (tmp_path / "rules.yaml").write_text(f"name: {unique}\n{sources}\nrules: {rules}")
        admin = {name: restriction[name] for name in ("admin_conn_id", "enable_search_access_control")}
        return run(ApplyRulesOperator, rules=str(tmp_path / "rules.yaml"), **admin, **more)

    return apply


def details(report):
    return "\n".join(change["detail"] for change in report["changes"])


@pytest.mark.parametrize(("whom", "dry_run"), [("teams", False), ("except_teams", False), ("teams", True)])
def test_without_an_admin_nothing_is_written(agent, unique, team, proxy, whom, dry_run):
    agent(unique)
    arguments = {"tag": f"{unique}.Lake", whom: [team], "search_access_control_is_on": True, "dry_run": dry_run}
    failure = fails(RestrictAccessOperator, select=Selector(service=unique), **arguments)
    assert "set admin_conn_id" in failure.message
    assert (proxy.writes, failure.retried) == ([], False)


def test_once_the_role_is_given_the_bot_alone_keeps_and_lifts_the_restriction(agent, unique, restrict, sees):
    table = agent(unique)
    restrict()
    alone = {"admin_conn_id": None, "enable_search_access_control": False, "search_access_control_is_on": True}
    restrict(**alone)
    assert not sees(table)
    restrict(**alone, teams=[], prune=True)
    assert sees(table)


@pytest.mark.parametrize("suffix", [".v2", "') || true || ('"])
def test_a_whole_service_has_no_window(agent, unique, restrict, sees, person, proxy, suffix):
    select = Selector(service=unique + suffix)
    agent(unique + suffix)
    assert "by name" in details(restrict(select=select, dry_run=True))
    restrict(select=select)
    proxy.reset()
    restrict(select=select)
    assert proxy.writes == []
    new, other = agent(unique + suffix, "new"), agent(unique + "_other")
    found = person.ok("GET", f"/search/query?q={unique}&index=table_search_index")["hits"]["hits"]
    assert (sees(new), sees(other), [it["_id"] for it in found]) == (False, True, [other["id"]])


@pytest.mark.parametrize("part", [{"schema": "sales"}, {"table": "t"}, {"exclude": "open"}, {"has_tag": "Tier.Tier1"}])
def test_a_part_of_a_service_is_not_hidden_by_name(agent, unique, restrict, sees, part):
    agent(unique)
    restrict(select=Selector(service=unique, **part), allow_empty=True)
    assert sees(agent(unique, "open"))


def test_excepted_teams_still_see_the_service(agent, unique, restrict, sees, team, make_person):
    agent(unique)
    restrict(teams=[], except_teams=[team])
    new = agent(unique, "new")
    assert sees(new)
    assert make_person(unique + "_outsider")("GET", f"/tables/{new['id']}").status_code == 403


def test_a_glob_names_the_services_that_exist_and_can_be_named(agent, unique, restrict, sees, admin):
    first, refused = agent(unique + "_a"), agent(unique + "_exec")
    select = Selector(service=unique + "_*")
    assert '"exec"' in details(restrict(select=select))
    assert not any(map(sees, (first, refused, agent(unique + "_a", "new"))))
    admin.ok("DELETE", f"/services/databaseServices/name/{unique}_a?hardDelete=true&recursive=true")
    agent(unique + "_b")
    restrict(select=select)
    assert not sees(agent(unique + "_b", "new"))


def test_a_name_is_given_up_only_by_pruning(agent, unique, restrict, sees):
    table = agent(unique)
    restrict()
    new, narrower = agent(unique, "new"), Selector(service=unique, table="t")
    restrict(select=narrower)
    assert not sees(new)
    assert f"no longer hides {unique} by name" in details(restrict(select=narrower, prune=True))
    assert (sees(table), sees(new)) == (False, True)


def test_a_name_stays_while_another_task_selects_the_service(agent, unique, restrict, sees):
    agent(unique)
    restrict(task_id="one")
    restrict(task_id="other")
    restrict(task_id="one", select=Selector(service=unique, table="t"), prune=True)
    assert not sees(agent(unique, "new"))


def test_a_rule_set_names_the_service_that_it_creates_and_withdraws_it(
    apply_rules, lake, iceberg, agent, unique, team, sees, proxy
):
    lake.create("sales.t")
    sources = f"sources: {{{unique}: {{type: iceberg, conn_id: lake}}}}"
    rules = f"{{hide: {{select: {{service: {unique}}}, restrict: {{tag: {unique}.Lake, teams: [{team}]}}}}}}"
    apply_rules(rules, sources)
    assert "updated" not in counts(apply_rules(rules, sources, dry_run=True))
    assert not sees(new := agent(unique, "new"))
    with pytest.raises(AirflowFailException, match="lifts the restriction") as refused:
        apply_rules("{}")
    assert not sees(new)
    apply_rules("{}", approved_plan=re.search("[0-9a-f]{12,}", str(refused.value))[0])
    assert sees(new)


def test_access_counts_an_untagged_table_as_hidden(agent, unique, restrict, person):
    agent(unique)
    restrict()
    new, other = (agent(*it)["fullyQualifiedName"] for it in ((unique, "new"), (unique + "_other",)))
    with OpenMetadataHook("as_admin").server() as server:
        answer = explain_access(server, user=person.name)
    [hiding] = answer.hidden
    assert (new in hiding.assets, other in hiding.assets) == (True, False)
    assert (hiding.exposed, hiding.confirmed, answer.unjudged) == ((), True, ())


def test_blocked_users_cannot_query_the_graph_until_the_restriction_is_lifted(agent, unique, restrict, person):
    def access():
        return person.ok("GET", "/permissions/rdf")["permissions"][0]["access"]

    agent(unique)
    assert access() == "allow"
    assert "SPARQL" in details(restrict())
    assert access() == "deny"
    restrict(teams=[], prune=True)
    assert access() == "allow"


def test_only_outsiders_lose_the_graph(agent, unique, restrict, admin, team):
    agent(unique)
    policy = next(it["entity"] for it in restrict(teams=[], except_teams=[team])["changes"] if "denies" in it["detail"])
    [rule] = (
        it for it in admin.ok("GET", f"/policies/name/{policy}")["rules"] if "ExecuteSparqlQuery" in it["operations"]
    )
    assert (rule["effect"], rule["condition"]) == ("deny", f"!inAnyTeam('{team}')")


def test_the_task_fails_if_the_server_leaves_the_graph_open(agent, unique, restriction, proxy):
    agent(unique)
    allowed = Reply.of(200, {"permissions": [{"operation": "ExecuteSparqlQuery", "access": "allow"}]})
    proxy.on("GET", "/permissions/rdf", lambda _: allowed)
    assert "SPARQL" in fails(RestrictAccessOperator, select=Selector(service=unique), **restriction).message
