"""Teams, domains, data products, classifications and services: made, kept, withdrawn and deleted."""

import pytest

from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.spec.jobs.curation import Declared, RulesSpec, SelectorRule
from airflow_provider_omgov.spec.jobs.organization import DeleteUnusedSpec, OrganizationSpec, ServicesSpec
from tests.support.runner import runner

pytestmark = pytest.mark.usefixtures("om")


@pytest.fixture
def specs(unique):
    def specs(*, rule=None, services=(), between=(), mark=unique, **sections):
        """The jobs, in the order of a rule set. `rule` selects all of the test's service."""
        rules = [Declared("r", "a.yaml:1", SelectorRule(select={"service": unique}, **rule))] if rule else []
        return [
            OrganizationSpec(claimant=mark, prune=True, allow_empty=True, **sections),
            *between,
            ServicesSpec(claimant=mark, services=dict(services), prune=True),
            RulesSpec(claimant=mark, rules=rules),
            *([DeleteUnusedSpec(claimant=mark, **sections)] if sections.get("delete_unused") else []),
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
        "services": {unique: {"description": "The lake", "owners": [f"{unique}_hr"]}},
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
    service = admin.ok("GET", f"/services/databaseServices/name/{unique}?fields=owners")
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
