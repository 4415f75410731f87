from functools import partial

from airflow_provider_omgov import Selector
from airflow_provider_omgov.operators import RestrictAccessOperator
from airflow_provider_omgov.spec.jobs import RestrictSpec
from airflow_provider_omgov.spec.jobs.access import LiftSpec
from tests.faults.scenarios.together import OneRun
from tests.faults.stage import SERVICE, scenario

ORDERS, OFFERS, RAW = (f"sales.{name}" for name in ("orders", "offers", "raw"))


def with_teams(stage, *names):
    """Three tables, and teams that the contractor is not in."""
    stage.tables("orders", "offers", "raw")
    for name in names:
        stage.admin.ok("POST", "/teams", {"name": name, "teamType": "Group"})


@scenario(RestrictAccessOperator)
def from_teams_to_exceptions(stage):
    with_teams(stage, "hr")
    stage.run(stage.restriction())
    person = stage.person
    edits = [*person.curates(ORDERS), *(person.sets("/teams", it, "description") for it in ("hr", "Organization"))]
    return [stage.restriction(teams=[], except_teams=["hr"], prune=True)], edits


@scenario(OneRun)
def lifting_while_another_restriction_takes_over(stage):
    """The tables `o*` pass from one tag to another, and only `raw` becomes visible."""

    def restrict(tag, select, team):
        given = {"select": select, "tag": tag, "except_teams": team}
        return RestrictSpec(claimant="rules", prune=True, search_access_control_is_on=True, **given)

    with_teams(stage, "hr", "legal")
    stage.run(partial(OneRun, [restrict("Access.Old", stage.everything, "hr")]))
    stage.public = {stage.om.fqn(RAW)}
    new = restrict("Access.New", Selector(service=SERVICE, table="o*"), "legal")
    person = stage.person
    edits = [*person.curates(RAW), person.tags(OFFERS), person.sets("/teams", "hr", "description")]
    return [partial(OneRun, [LiftSpec(claimant="rules", keep=[new]), new])], edits


@scenario(OneRun)
def two_tables_swap_exclusive_restrictions(stage):
    def hiding(**tables):
        given = {"claimant": "rules", "prune": True, "search_access_control_is_on": True, "except_teams": "hr"}
        specs = [
            RestrictSpec(tag=f"Level.{tag}", select=Selector(service=SERVICE, table=names), **given)
            for tag, names in tables.items()
        ]
        return partial(OneRun, [LiftSpec(claimant="rules", keep=specs), *specs])

    with_teams(stage, "hr")
    stage.admin.ok("POST", "/classifications", {"name": "Level", "description": "d", "mutuallyExclusive": True})
    stage.run(hiding(A=["orders", "raw"], B="offers"))
    return [hiding(A=["offers", "raw"], B="orders")], [*stage.person.curates(ORDERS), stage.person.tags(OFFERS)]
