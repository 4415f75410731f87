from airflow_provider_omgov.operators.organization import OrganizationOperator
from tests.faults.person import making_work
from tests.faults.stage import SERVICE, scenario, task


def organization(**sections):
    return task(OrganizationOperator, prune=True, **sections)


@scenario(OrganizationOperator)
def a_new_organization(stage):
    stage.tables()
    declared = organization(
        teams={
            "people": {"type": "Department"},
            "hr": {"parent": "people", "members": ["contractor"], "description": "People operations"},
            "contractors": {"description": "Not on the payroll"},
        },
        domains={"HR": {"owners": ["hr"]}, "HR.Pay": {"type": "Source-aligned"}},
        data_products={"Payroll": {"domain": "HR.Pay", "owners": ["hr"]}},
        classifications={"Secrecy": {"exclusive": True, "tags": {"Open": "For all", "Closed": "For some"}}},
        services={SERVICE: {"description": "The lake", "owners": ["hr"]}},
    )
    sets = stage.person.sets
    edits = [sets("/domains", "HR", "description"), sets("/dataProducts", "Payroll", "description")]
    edits += [making_work(sets("/teams", "contractors", "description")), sets("/teams", "hr", "displayName")]
    return [declared], edits


@scenario(OrganizationOperator)
def an_organization_changes_and_shrinks(stage):
    for name in ("Sales", "Legal"):
        stage.admin.ok("POST", "/domains", {"name": name, "description": "By hand", "domainType": "Aggregate"})
    ours = {"description": "Ours", "overwrite": True}
    earlier = organization(
        teams={"hr": {"description": "Old", "members": ["contractor"]}, "gone": {"description": "Soon gone"}},
        domains={"Sales": ours, "Gone": {"owners": ["gone"]}},
        classifications={"Gone": {"tags": {"A": "a"}}},
    )
    stage.run(earlier)
    later = organization(teams={"hr": {"description": "New"}}, domains={"Legal": ours}, delete_unused=True)
    sets = stage.person.sets
    return [later], [making_work(sets("/teams", "hr", "description")), sets("/domains", "Sales", "description")]
