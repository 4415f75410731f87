"""`omgov claims`."""

import re
import shlex

import pytest


@pytest.fixture
def tagged(omgov, write, put_table, proxy):
    """One table, whose tier the test's rule set claims."""
    put_table()
    assert omgov("apply", write({"tier": "Tier1"})).status == 0
    proxy.reset()


def test_it_counts_each_marks_claims_and_lists_those_of_one(omgov, tagged, unique, om):
    assert re.search(rf"^{unique} \(\d+\)\n(  .*\n)* +1  \w+ in {unique}$", omgov("claims").out, re.M)
    assert om.fqn("sales.t") in omgov("claims", unique).out
    claims = omgov("claims", unique, "--format", "json").json["claims"]
    assert ({it["mark"] for it in claims}, om.fqn("sales.t") in [it["entity"] for it in claims]) == ({unique}, True)


@pytest.mark.parametrize("asked_by", ["--apply", "--plan"])
def test_a_release_writes_only_when_asked(omgov, tagged, unique, om, proxy, asked_by):
    plan = omgov("claims", "--release", unique)
    assert (plan.status, "-Tier.Tier1" in plan.out, proxy.all_writes) == (2, True, [])
    words = shlex.split(plan.out.splitlines()[-1])[1:]
    assert words[:-1] == ["claims", "--release", unique, "--plan"]
    applied = omgov(*(words if asked_by == "--plan" else [*words[:-2], "--apply"]))
    assert (applied.status, om.tags("sales.t")) == (0, [])


def test_a_move_keeps_the_value_under_the_new_mark(omgov, tagged, unique, om, proxy):
    assert (omgov("claims", "--move", unique, f"{unique}_new").status, proxy.all_writes) == (2, [])
    assert omgov("claims", "--move", unique, f"{unique}_new", "--apply").status == 0
    assert (om.fqn("sales.t") in omgov("claims", f"{unique}_new").out, om.tags("sales.t")) == (True, ["Tier.Tier1"])


@pytest.mark.needs("a server of its own")
def test_removing_everything_needs_its_fingerprint(omgov, tagged, proxy):
    refused = omgov("claims", "--remove-all", "--apply", "--conn-id", "as_admin")
    assert (refused.status, proxy.all_writes) == (1, [])
    assert "run: omgov claims --remove-all --conn-id as_admin --plan " in refused.err


def test_a_release_deletes_an_unused_team_on_request(omgov, write, admin, unique):
    assert omgov("apply", write(teams={unique: {}})).status == 0
    words = shlex.split(omgov("claims", "--release", unique, "--delete-unused").out.splitlines()[-1])[1:]
    assert (omgov(*words).status, admin("GET", f"/teams/name/{unique}").status_code) == (0, 404)


@pytest.mark.parametrize(
    "words", ["--apply", "a --apply", "--move a", "--release a --remove-all", "a --release b", "--delete-unused"]
)
def test_wrong_usage_does_nothing(omgov, proxy, words):
    assert (omgov("claims", *words.split()).status, proxy.requests) == (1, [])
