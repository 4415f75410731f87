"""The organization of a rule set, with the other jobs that name it."""

import pytest

from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.planning import plan_rules
from tests.support.rules_files import write
from tests.support.runner import runner

SETTINGS = "name: X\ndelete_unused: true\nsearch_access_control_is_on: true\n"
ORGANIZATION = """
teams:
  X_in: {members: [admin]}
  X_out:
domains:
  X: {owners: [X_in]}
classifications:
  X: {tags: {A: The first}}
rules:
  one: {select: {service: X_lake, table: one}, domain: X, restrict: {tag: X_hidden.One, teams: [X_out]}}
  two: {select: {service: X_lake, table: two}, tags: [X.A], restrict: {tag: X_hidden.Two, except_teams: [X_in]}}
"""
GLOSSARY = "glossaries: {X_terms: terms.csv}\n"


@pytest.fixture
def service_name(unique):
    return f"{unique}_lake"


@pytest.fixture
def apply(tmp_path, unique):
    def plan(it):
        return plan_rules(it, load_rules(tmp_path))

    def apply(rules, terms):
        """Apply the plan that a dry run shows, and see that no second one is left."""
        files = {"rules.yaml": SETTINGS + GLOSSARY + rules, "terms.csv": f"name,description,owner,tags\n{terms}\n"}
        write(tmp_path, {name: text.replace("X", unique) for name, text in files.items()})
        with runner(unique, dry_run=True) as it:
            approved = fingerprint(plan(it))
        with runner(unique, approved_plan=approved) as it:
            it.apply(plan(it))
        assert it.report.failures == []
        with runner(unique, dry_run=True) as it:
            assert [step.changes for step in plan(it).steps] == []

    return apply


def test_restrictions_and_terms_use_what_the_same_run_creates_and_free_what_it_deletes(put_table, apply, admin, unique):
    put_table("one")
    put_table("two")
    apply(ORGANIZATION, "Word,A word,team:X_in,X.A")
    term = admin.ok("GET", f"/glossaryTerms/name/{unique}_terms.Word?fields=owners")
    assert [it["name"] for it in term["owners"]] == [f"{unique}_in"]
    assert admin.ok("GET", f"/teams/name/{unique}_out?fields=defaultRoles")["defaultRoles"]

    apply("", "Word,A word,,")
    made = ["teams/name/X_in", "teams/name/X_out", "domains/name/X", "classifications/name/X"]
    assert [it for it in made if admin("GET", "/" + it.replace("X", unique)).ok] == []


def test_a_domain_that_a_rule_still_names_is_not_deleted(apply, admin, unique):
    rule = "rules:\n  later: {select: {service: X}, allow_empty: true, domain: X}\n"
    apply("domains: {X: {}}\n" + rule, "Word,A word,,")
    apply(rule, "Word,A word,,")
    assert admin("GET", f"/domains/name/{unique}").ok
