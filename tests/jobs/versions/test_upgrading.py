"""A governed estate whose server is upgraded under it, line by line."""

import re

import pytest

from airflow_provider_omgov.operators import ApplyRulesOperator
from airflow_provider_omgov.operators.base import AirflowFailException
from airflow_provider_omgov.sandbox.releases import resolve
from tests.support.tasks import run

RULES = """
  lake:
    select: {service: <S>}
    tier: Tier1
    overwrite: true
    owners: [<T>]
    restrict: {tag: <S>_access.Lake, teams: [<T>]}
  hr: {select: {service: <S>, schema: hr}, restrict: {tag: <S>_access.HR, except_teams: [<T>]}}
  email: {select: {service: <S>, column: email}, tags: [PII.Sensitive]}
"""


@pytest.fixture
def version():
    return "1.12"


@pytest.fixture
def upgrade(sandbox_of, version):
    """Has the sandbox answer as another release, with all that it has stored."""
    app = sandbox_of(version)._server.config.app
    return lambda line: setattr(app, "version", resolve(line))


def test_rules_hold_through_each_upgrade_and_are_then_withdrawn(
    upgrade, lake, iceberg, ingest, om, admin, unique, team, sees, make_person, proxy, tmp_path
):
    def apply(rules, **more):
        text = f"name: <S>\nsources: {{<S>: {{type: iceberg, conn_id: lake}}}}\nrules: {rules}"
        (file := tmp_path / "rules.yaml").write_text(text.replace("<S>", unique).replace("<T>", team))
        proxy.reset()
        run(ApplyRulesOperator, rules=str(file), **{"search_access_control_is_on": True} | more)
        return [path for _, path in proxy.writes if "status" not in path.lower()]

    def access():
        tables = [om.table(it) for it in ("sales.t", "hr.pay")]
        return [(sees(it), outsider("GET", f"/tables/{it['id']}").ok) for it in tables]

    outsider = make_person(f"{unique}_outsider")
    lake.create("sales.t")
    lake.create("hr.pay")
    ingest()
    om.tag("sales.t", "Tier.Tier5")
    apply(RULES)
    for line in ("1.13", "2.0", "2.0.8", "2.1"):
        upgrade(line)
        written = apply(RULES)  # with the bot alone, even where only an admin could have given the roles
        assert {it.split("/")[1] for it in written} == ({"policies"} if line == "2.1" else set())
        assert access() == [(False, True), (False, False)]
    assert apply(RULES) == []

    with pytest.raises(AirflowFailException, match="lifts the restriction") as refused:
        apply("{}")
    apply("{}", approved_plan=re.search("[0-9a-f]{12,}", str(refused.value))[0])
    assert access() == [(True, True)] * 2
    assert (om.tags("sales.t"), om.tags("hr.pay"), om.tags("hr.pay", "email")) == (["Tier.Tier5"], [], [])
    for route in ("/policies", "/roles"):
        assert [it["name"] for it in admin.ok("GET", f"{route}?limit=100")["data"] if unique in it["name"]] == []
    assert apply("{}") == []
