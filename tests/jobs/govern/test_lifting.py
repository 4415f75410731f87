"""Restrictions as a rule set runs them: several at once, lifted whole, and handed to another mark."""

from collections import Counter

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.engine.approval import WithdrawalGuard
from airflow_provider_omgov.engine.merging import merge
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.jobs.govern.restrict.marks import plan_move, restrictions_by_mark
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import IngestSpec, RestrictSpec
from airflow_provider_omgov.spec.jobs.access import LiftSpec
from airflow_provider_omgov.spec.jobs.organization import OrganizationSpec
from tests.jobs.govern.test_restriction import search_obeys_policies  # noqa: F401
from tests.support.access import make_team, member_of, rights  # noqa: F401
from tests.support.payloads import label, tags_of
from tests.support.proxy import Reply
from tests.support.runner import runner

# ruff: noqa: F811 (the imported fixtures)


@pytest.fixture
def specs(unique):
    def specs(*restrictions, mark=unique, before=()):
        """Each restriction is a dict of arguments. By default it hides the test's service by the tag `A`."""
        usual = {"select": Selector(service=unique), "prune": True, "allow_empty": True}
        usual |= {"claimant": mark, "search_access_control_is_on": True}
        tags = (tag if "." in (tag := it.get("tag", "A")) else f"{unique}.{tag}" for it in restrictions)
        kept = [RestrictSpec(**usual | it | {"tag": tag}) for it, tag in zip(restrictions, tags, strict=True)]
        return [*before, LiftSpec(claimant=mark, keep=kept), *kept]

    return specs


@pytest.fixture
def plan(specs, unique):
    def plan(*restrictions, conn_id="openmetadata_default", **options):
        with runner(unique, conn_id, dry_run=True) as it:
            return it.plan(specs(*restrictions, **options), WithdrawalGuard(options.get("mark", unique)))

    return plan


@pytest.fixture
def apply(specs, plan, unique):
    def apply(*restrictions, conn_id="openmetadata_default", may_fail=False, **options):
        """Apply the plan that a dry run shows, see that no second one is left, and return why it needed approval."""
        first = plan(*restrictions, conn_id=conn_id, **options)
        with runner(unique, conn_id, approved_plan=fingerprint(first)) as it:
            it.apply(it.plan(specs(*restrictions, **options)))
        assert bool(it.report.failures) == may_fail, it.report.failures
        assert may_fail or plan(*restrictions, conn_id=conn_id, **options).steps == []
        return first.needs_approval

    return apply


@pytest.fixture
def sees(om, person):
    return lambda who=person: [name for name in om.names() if who("GET", om.route(f"sales.{name}")).ok]


@pytest.fixture
def hand_made(admin, unique):
    """A policy and a role that does not have it."""
    rule = {"name": "theirs", "effect": "allow", "resources": ["topic"], "operations": ["Delete"]}
    for name in ("policy", "other"):
        admin.ok("PUT", "/policies", {"name": f"{unique} {name}", "rules": [rule]})
    admin.ok("PUT", "/roles", {"name": f"{unique} role", "policies": [f"{unique} other"]})


@pytest.mark.parametrize("whom", ["teams", "users", "except_teams"])
def test_a_reverted_restriction_leaves_the_rights_as_they_were(
    put_table, apply, rights, sees, om, admin, person, team, make_team, unique, whom
):
    put_table()
    names = {"teams": team, "users": person.name, "except_teams": make_team("hr")["name"]}
    before = rights()
    assert apply({whom: names[whom]}, conn_id="as_admin" if whom == "users" else "openmetadata_default") == []
    assert sees() == []
    reasons = " ".join(apply())
    assert f"lifts the restriction {unique}.A from" in reasons
    assert (rights(), sees(), om.tags("sales.t"), om.table("sales.t").get("extension", {})) == (before, ["t"], [], {})
    assert tags_of(admin.ok("GET", f"/services/databaseServices/name/{unique}?fields=tags")) == []


@pytest.mark.parametrize("policy", [None, "policy", "new policy"])
@pytest.mark.parametrize("role", [None, "role", "new role"])
def test_what_people_made_stays_and_what_we_made_goes(put_table, hand_made, apply, rights, team, unique, policy, role):
    put_table()
    before = rights()
    given = {"teams": team, "policy": policy and f"{unique} {policy}", "role": role and f"{unique} {role}"}
    apply(given, given | {"tag": "B"})
    apply(given | {"tag": "B"})
    apply()
    assert rights() == before


def test_another_claimants_share_stays_until_it_lifts_too(put_table, apply, rights, sees, team, make_team, unique):
    put_table("a")
    put_table("b")
    other, before = make_team("other")["name"], rights()
    apply({"teams": [team, other]})
    apply({"teams": team, "select": Selector(service=unique, table="a")}, mark=f"{unique}_other")
    assert f"takes the role {next(iter(rights()[1]))} off {other}" in apply()
    assert sees() == ["b"]
    apply(mark=f"{unique}_other")
    assert (rights(), sees()) == (before, ["a", "b"])


def test_a_later_job_takes_over_a_holder_that_an_earlier_one_lifts(put_table, apply, sees, team, make_team, unique):
    put_table()
    apply({"teams": make_team("other")["name"]}, mark=f"{unique}_third")
    apply({"teams": team}, mark=f"{unique}_old")
    apply({"teams": team}, before=[LiftSpec(claimant=f"{unique}_old")])
    assert sees() == []
    apply()
    assert sees() == ["t"]


def test_a_role_is_given_only_once_the_policy_records_it(put_table, apply, sees, team, make_team, proxy):
    put_table()
    other = make_team("other")["name"]
    apply({"teams": other})
    proxy.on("PATCH", "/policies", Reply.of(400, {"message": "no"}), times=-1)
    apply({"teams": [other, team]}, may_fail=True)
    proxy.reset()
    apply({"teams": [other, team]})
    apply({"teams": other})
    assert sees() == ["t"]


def test_a_restriction_that_hides_nothing_yet_needs_approval_to_go(apply, team, unique):
    apply({"teams": team})
    assert set(apply()) == {f"lifts the restriction {unique}.A"}


def test_only_changes_that_show_more_need_approval(put_table, apply, make_team, unique):
    put_table("a")
    put_table("b")
    people = make_team("people", "Department")
    pay, legal = make_team("pay", parent=people)["name"], make_team("legal")["name"]
    one = Selector(service=unique, table="a")
    apply({"except_teams": people["name"], "select": one})
    assert apply({"except_teams": pay}) == []
    assert apply({"except_teams": [pay, legal]}) == [f"shows {unique}.A to {legal}"]
    assert "lifts the restriction" in apply({"except_teams": [pay, legal], "select": one})[0]


def test_with_nothing_to_lift_one_request_is_made(plan, proxy):
    assert plan().steps == []
    assert [it.path for it in proxy.requests if "/system/" not in it.path] == ["/policies"]


def test_a_table_that_arrives_as_its_restriction_goes_is_not_left_tagged(lake, iceberg, apply, om, team, unique):
    ingestion = [IngestSpec(claimant=unique, source=iceberg)]
    lake.create("sales.a")
    apply({"teams": team}, before=ingestion)
    lake.create("sales.b")
    apply(before=ingestion)
    assert [om.tags(f"sales.{it}") for it in "ab"] == [[], []]


def test_a_team_that_is_only_planned_can_be_excepted(put_table, apply, admin, member_of, sees, unique):
    put_table()
    teams = OrganizationSpec(claimant=unique, teams={f"{unique}hr": {}, f"{unique}temps": {}})
    apply({"except_teams": f"{unique}hr"}, {"teams": f"{unique}temps", "tag": "B"}, before=[teams])
    hr, temps = (admin.ok("GET", f"/teams/name/{unique}{it}") for it in ("hr", "temps"))
    assert [sees(), sees(member_of(hr)), sees(member_of(hr, temps))] == [[], ["t"], []]


def test_a_team_that_an_overlapping_run_has_just_closed_is_not_reopened(put_table, apply, specs, make_team, unique):
    put_table()
    restriction = {"except_teams": make_team("hr")["name"]}
    with runner(unique, dry_run=True) as late:
        late.catalog.access.policies()  # it lists them once, before the other run writes
        apply(restriction)
        assert [it for it in late.plan(specs(restriction)).changes if it.kind == "team"] == []


class TestAnotherTag:
    def test_it_may_exclude_the_old_one(self, put_table, apply, om, sees, make_team, rights, unique):
        put_table()
        om.define_tag("A", mutuallyExclusive=True)
        hr = make_team("hr")["name"]
        apply({"except_teams": hr})
        with runner(unique) as it:
            new = RestrictSpec(
                claimant=unique,
                select=Selector(service=unique),
                tag=f"{unique}.B",
                except_teams=hr,
                search_access_control_is_on=True,
            )
            assert it.run([LiftSpec(claimant=unique, keep=[new]), new]).failures == []
        assert (om.tags("sales.t"), sees(), rights()[2][hr]) == ([f"{unique}.B"], [], False)

    def test_assets_swap_between_two_that_exclude_each_other(self, put_table, apply, om, sees, team, unique, proxy):
        def hiding(**tables):
            return [{"tag": it, "teams": team, "select": Selector(service=unique, table=tables[it])} for it in tables]

        put_table("x")
        put_table("y")
        om.define_tag("A", mutuallyExclusive=True)
        apply(*hiding(A="x", B="y"))
        seen = []
        proxy.on("*", "", lambda it: it.method != "GET" and seen.extend(sees()), times=-1)
        apply(*hiding(A="y", B="x"))
        assert ([om.tags(f"sales.{it}") for it in "yx"], seen, sees()) == ([[f"{unique}.A"], [f"{unique}.B"]], [], [])
        apply(*hiding(A="y", B=["x", "y"]), may_fail=True)
        assert om.tags("sales.y") == [f"{unique}.A"]

    @pytest.mark.parametrize("is_lifted_whole", [True, False])
    def test_the_old_one_stays_where_a_persons_tag_excludes_the_new(
        self, put_table, apply, om, sees, team, unique, is_lifted_whole
    ):
        public, secret = (om.define_tag(it, f"{unique}Level", mutuallyExclusive=True) for it in ("Public", "Secret"))
        put_table(tags=[label(public)])
        put_table("other")
        old, other = ({"teams": team, "select": Selector(service=unique, table=it)} for it in ("t", "other"))
        apply(old)
        both = [old | {"tag": secret}, *([] if is_lifted_whole else [other])]
        apply(*both, may_fail=True)
        assert "t" not in sees()
        om.untag("sales.t", public)
        apply(*both)
        assert om.tags("sales.t") == [secret]

    @pytest.mark.parametrize("whom", ["teams", "except_teams"])
    @pytest.mark.parametrize("order", [1, -1])
    def test_the_old_one_lets_nobody_in_until_the_assets_have_left_it(
        self, put_table, apply, om, sees, team, make_team, unique, proxy, whom, order
    ):
        def hiding(tag, table, **people):
            return {"tag": tag, "select": Selector(service=unique, table=table), **people}

        put_table("x")
        put_table("y")
        om.define_tag("A", mutuallyExclusive=True)
        other = make_team("other")["name"]
        blocks, admits = (team, other) if whom == "teams" else (other, team)
        apply(hiding("A", ["x", "y"], **{whom: blocks}))
        proxy.on("PATCH", "/tables", Reply.of(400, {"message": "no"}), times=-1)
        apply(*[hiding("A", "y", **{whom: admits}), hiding("B", "x", teams=team)][::order], may_fail=True)
        assert "x" not in sees()

    def test_the_old_one_stays_while_the_new_one_blocks_nobody(self, put_table, apply, sees, team, proxy):
        put_table()
        apply({"teams": team})
        proxy.on("PATCH", "/teams", Reply.of(400, {"message": "no"}), times=-1)
        apply({"teams": team, "tag": "B"}, may_fail=True)
        assert sees() == []


def test_several_selectors_and_a_glob_cover_later_services_too(lake, ingest, apply, sees, team, unique):
    several = [Selector(service=f"{unique[:-1]}?", table=it) for it in ("a", "b*")]
    apply({"teams": team, "select": several})
    for name in ("a", "b1", "c"):
        lake.create(f"sales.{name}")
    ingest()
    assert sees() == ["c"]
    apply({"teams": team, "select": several[1]})
    assert sees() == ["a", "c"]
    apply()
    assert sees() == ["a", "b1", "c"]


def test_many_restrictions_list_and_load_no_more_than_one(put_table, apply, plan, team, unique, proxy, monkeypatch):
    many = [
        {"tag": f"T{it}", "teams": team, "select": Selector(service=f"{unique}*", table=f"t{it}")} for it in range(8)
    ]
    for number in range(8):
        put_table(f"t{number}")
    apply(*many)
    loads, load = Counter(), StoredAsset.load
    monkeypatch.setattr(StoredAsset, "load", lambda asset: loads.update([asset.fqn]) or load(asset))
    proxy.reset()
    plan(*many)
    listings = Counter(it.path for it in proxy.requests if "/name/" not in it.path and "after=" not in it.target)
    assert (max(listings.values()), max(loads.values()) <= 5) == (1, True), (listings, loads)


def test_a_move_changes_no_right_and_the_new_mark_can_lift(
    put_table, apply, plan, rights, sees, make_team, unique, proxy
):
    put_table()
    hr, before = make_team("hr")["name"], rights()
    old, seen = f"{unique}_task", []
    apply({"except_teams": hr}, mark=old)
    proxy.on("*", "", lambda it: it.method != "GET" and seen.extend(sees()), times=-1)
    with runner(unique) as it:
        it.apply(merge([plan_move(it.catalog, old, unique)], it.catalog))
        held = restrictions_by_mark(it.server)
    assert (it.report.failures, seen, old in held) == ([], [], False)
    assert list(map(str, held[unique])) == [f"{unique}.A hides service={unique} from everybody but {hr}"]
    assert plan({"except_teams": hr}).steps == plan(mark=old).steps == []
    apply()
    assert (rights(), sees()) == (before, ["t"])


@pytest.mark.parametrize("route", ["/policies", "/roles", "/teams"])
def test_a_new_table_waits_until_its_restriction_is_in_force(
    lake, iceberg, specs, apply, sees, make_team, unique, proxy, route
):
    lake.create("sales.t")
    declared = {"except_teams": make_team("hr")["name"]}
    ingest = [IngestSpec(claimant=unique, source=iceberg)]
    proxy.on("*", route, lambda it: it.method != "GET" and Reply.of(403, {"message": "no"}), times=-1)
    for _ in range(2):  # the second run may find the selector stored
        with runner(unique) as it:
            assert it.run(specs(declared, before=ingest)).failures
        assert not [path for _, path in proxy.writes if path.startswith("/tables")]
    proxy.reset()
    assert (apply(declared, before=ingest), sees()) == ([], [])


def test_an_excepted_team_whose_creation_failed_needs_no_approval_later(put_table, specs, apply, unique, proxy):
    put_table()
    declared, first = {"except_teams": f"{unique}_hr"}, [OrganizationSpec(claimant=unique, teams={f"{unique}_hr": {}})]
    proxy.on("POST", "/teams", Reply.of(403, {"message": "no"}), times=-1)
    with runner(unique) as it:
        assert it.run(specs(declared, before=first)).failures
    proxy.reset()
    assert apply(declared, before=first) == []
