"""Where a rule's value meets one that lineage carries, or one that the source gives."""

import pytest

from airflow_provider_omgov import operators as op
from tests.rules.claims.commands import applied, planned, rule_set
from tests.support.tasks import run

RAW, ORDERS, REPORT = "sales.raw", "sales.orders", "sales.report"


@pytest.fixture
def apply(iceberg, unique, tmp_path):
    def apply(may_fail=False, **sections):
        """Apply a set of the test's source, see that no second plan is left, and return the failures."""
        make = rule_set(tmp_path, name=unique, sources={unique: {"type": "iceberg", "conn_id": "lake"}}, **sections)
        report = applied(make, may_fail=may_fail)
        assert may_fail or planned(make).changes == []
        return report.failures

    return apply


@pytest.fixture(params=["tags", "tiers"])
def meeting(request, apply, lake, om, unique):
    """Applies a default and a carried tag that exclude each other, and gives what each table then has."""
    for key in (RAW, ORDERS, REPORT):
        lake.create(key)
    usual, carried = (
        (f"{unique}.Public", f"{unique}.Secret") if request.param == "tags" else ("Tier.Tier3", "Tier.Tier1")
    )
    exclusive = {unique: {"exclusive": True, "tags": {"Public": None, "Secret": None}}}
    chain = [{"source": om.fqn(a), "target": om.fqn(b)} for a, b in ((RAW, ORDERS), (ORDERS, REPORT))]

    def meeting(priority=-1, edges=2, propagate=True, exception=False, may_fail=False):
        rules = {
            "usual": {
                "select": {"service": unique, "table": ["orders", "report"]},
                "tags": [usual],
                "priority": priority,
            },
            "raw": {"select": {"service": unique, "table": "raw"}, "tags": [carried], "propagate": propagate},
        }
        assets = {om.fqn(REPORT): {"tags": [usual]}} if exception else {}
        failures = apply(may_fail, classifications=exclusive, rules=rules, assets=assets, edges=chain[:edges])
        words = {usual: "usual", carried: "carried"}
        return [it.detail for it in failures] or [words[tag] for key in (ORDERS, REPORT) for tag in om.tags(key)]

    return meeting


def test_a_carried_tag_has_the_priority_of_its_rule(meeting):
    assert meeting() == ["carried", "carried"]
    assert meeting(exception=True) == ["carried", "usual"]
    assert meeting() == ["carried", "carried"]
    assert meeting(edges=1) == ["carried", "usual"]
    assert meeting(propagate=False) == ["usual", "usual"]


def test_a_carried_tag_that_ties_with_a_rules_fails_and_names_both(meeting):
    failures = meeting(priority=0, edges=1, may_fail=True)
    assert [(it.count("rules.yaml:"), "higher priority" in it) for it in failures] == [(2, True)]
    assert meeting(priority=1) == ["usual", "usual"]


@pytest.mark.parametrize(
    ("before", "overwrite", "after", "is_cleared", "expected"),
    [
        ("a", True, "a", False, ["a"]),
        ("a", True, "b", False, ["b"]),
        ("a", True, "", False, []),
        ("", False, "b", False, ["b"]),
        ("", False, "rule", False, ["rule"]),
        ("a", False, "a", True, []),
    ],
)
def test_the_sources_owner_of_today_follows_a_rules(
    apply, lake, iceberg, om, admin, unique, before, overwrite, after, is_cleared, expected
):
    def owners():
        return [it["name"] for it in om.table(RAW)["owners"]]

    for name in ("a", "b", "rule"):
        admin.ok("PUT", "/teams", {"name": name, "teamType": "Group"})
    lake.create(RAW, owner=before)
    apply()
    if is_cleared:
        om.edit(RAW, owners=[])
    rules = {"own": {"select": {"service": unique}, "owners": ["rule"], "overwrite": overwrite}}
    apply(rules=rules)
    lake.alter(RAW, owner=after)
    apply(rules=rules)
    assert owners() == ["rule"]
    apply()
    assert owners() == expected
    lake.alter(RAW, owner="a")
    run(op.IngestTablesOperator, source=iceberg)
    assert owners() == ([] if is_cleared else ["a"])
