"""The rules of one rule set on the same assets: which wins, what is withdrawn, and what comes back."""

import random

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.approval import WithdrawalGuard
from airflow_provider_omgov.engine.review import fingerprint
from airflow_provider_omgov.spec.jobs import IngestSpec
from airflow_provider_omgov.spec.jobs.curation import AssetRule, Declared, RulesSpec, SelectorRule
from tests.support.payloads import add, label, ref
from tests.support.plans import of_people
from tests.support.runner import runner
from tests.support.scripted_lake import field

PII = "PII.Sensitive"


@pytest.fixture
def spec(unique, om):
    def spec(*rules, assets=()):
        """A rule's `select` is within the test's service, and an asset goes by `schema.table`."""
        selecting = (
            SelectorRule.model_validate(it | {"select": {"service": unique} | it.get("select", {})}) for it in rules
        )
        named = dict(assets).items()
        return RulesSpec(
            claimant=unique,
            rules=[Declared(f"r{line}", f"a.yaml:{line}", it) for line, it in enumerate(selecting, start=1)],
            assets=[Declared(om.fqn(key), "b.yaml:1", AssetRule.model_validate(it)) for key, it in named],
        )

    return spec


@pytest.fixture
def plan(spec, unique):
    def plan(*rules, assets=(), before=()):
        with runner(f"{unique}_records", dry_run=True) as it:
            return it.plan([*before, spec(*rules, assets=assets)], WithdrawalGuard(unique))

    return plan


@pytest.fixture
def apply(spec, plan, unique):
    def apply(*rules, assets=(), before=()):
        """Apply the plan that a dry run shows, see that no second one is left, and return the report."""
        approved = fingerprint(plan(*rules, assets=assets, before=before))
        with runner(f"{unique}_records", approved_plan=approved) as it:
            it.apply(it.plan([*before, spec(*rules, assets=assets)], WithdrawalGuard(unique)))
        assert plan(*rules, assets=assets, before=before).steps == []
        return it.report

    return apply


@pytest.fixture
def domain(admin, unique):
    """A domain's name, which its one data product has too."""
    admin.ok("PUT", "/domains", {"name": unique, "description": "d", "domainType": "Aggregate"})
    admin.ok("PUT", "/dataProducts", {"name": unique, "description": "d", "domains": [unique]})
    return unique


@pytest.fixture
def curation(om):
    def curation(key="sales.t"):
        table = om.admin.ok("GET", f"{om.route(key)}?fields=tags,columns,owners,domains,dataProducts,extension")
        parts = {it["name"]: it for it in (table, *table["columns"])}
        found = {name: [it["name"] for it in table.get(name, ())] for name in ("owners", "domains", "dataProducts")}
        found |= {f"text of {name}": it.get("description") for name, it in parts.items()}
        found |= {f"tags of {name}": {t["tagFQN"]: t["labelType"] for t in it["tags"]} for name, it in parts.items()}
        found |= {name: value for name, value in table.get("extension", {}).items() if name != "omgov"}
        found["certification"] = table.get("certification", {}).get("tagLabel", {}).get("tagFQN")
        return {name: value for name, value in found.items() if value}

    return curation


def test_an_exception_beats_a_default_and_an_asset_beats_both(put_table, apply, om):
    for name in "abc":
        put_table(name)
    default, exception = {"tier": "Tier3", "priority": -1}, {"select": {"table": ["b", "c"]}, "tier": "Tier1"}
    apply(exception, default, assets={"sales.c": {"tags": ["Tier.Tier2"]}})
    assert [om.tags(f"sales.{name}") for name in "abc"] == [["Tier.Tier3"], ["Tier.Tier1"], ["Tier.Tier2"]]


def test_tags_add_up_and_exclusive_ones_compete(put_table, apply, om, unique):
    put_table()
    public, secret = (om.define_tag(name, mutuallyExclusive=True) for name in ("Public", "Secret"))
    apply({"tags": [public, PII]}, {"tags": secret, "priority": 1}, {"tags": "PersonalData.Personal"})
    assert om.tags("sales.t") == sorted([PII, "PersonalData.Personal", secret])


@pytest.mark.parametrize(("name", "one", "other"), [("tier", "Tier1", "Tier2"), ("tags", PII, "PII.NonSensitive")])
def test_a_tie_fails_its_asset_names_both_rules_and_changes_that_value_in_no_way(
    put_table, apply, curation, name, one, other
):
    put_table()
    put_table("calm")
    apply({name: one})
    before = curation()
    [failure] = apply({name: one}, {"select": {"table": "t"}, name: other}).failures
    assert (failure.entity.endswith(".t"), "a.yaml:1 and a.yaml:2 disagree" in failure.detail) == (True, True)
    assert curation() == before


@pytest.mark.needs("certifications")
def test_every_kind_of_value_is_set_in_one_write_and_withdrawn(put_table, apply, curation, domain, team, proxy, unique):
    put_table()
    bare = curation()
    values = {"owners": team, "domain": domain, "data_products": domain, "certification": "Gold", "tier": "Tier1"}
    texts = {"description": "array<int> & a=b", "columns": {"email": {"description": "Work", "tags": PII}}}
    assert not apply(assets={"sales.t": values | texts | {"properties": {unique: 7}}}).failures
    assert [method for method, path in proxy.writes if path.startswith("/tables")] == ["PATCH"]
    found = curation()
    assert "array&lt;int" in found.pop("text of t")
    assert found == {
        **{"owners": [team], "domains": [domain], "dataProducts": [domain], unique: 7},
        **{"certification": "Certification.Gold", "tags of t": {"Tier.Tier1": "Automated"}},
        **{"text of email": "Work", "tags of email": {PII: "Automated"}},
    }
    assert not apply().failures
    assert curation() == bare


@pytest.mark.parametrize("reverted", ["the rule", "overwrite"])
@pytest.mark.needs("certifications")
def test_a_persons_values_come_back(put_table, apply, curation, om, person, team, unique, admin, reverted):
    table = put_table(owners=[ref(vars(person), "user")], description="Theirs", tags=[label("Tier.Tier4")]).json()
    om.tag("sales.t", "PII.NonSensitive", "email")
    om.edit("sales.t", "email", description="Their column")
    silver = {"tagLabel": label("Certification.Silver"), "appliedDate": 0, "expiryDate": 0}
    admin.ok("PATCH", f"/tables/{table['id']}", [add("/certification", silver)])
    theirs = curation()
    values = {"owners": team, "description": "Ours", "tier": "Tier1", "certification": "Gold"}
    values["columns"] = {"email": {"description": "Our column", "tags": PII}}

    [kept] = (it for it in apply(assets={"sales.t": values}) if it.kind == "table")
    assert (kept.action, curation()) == ("skipped", theirs)
    which = "certification, description, description of email, owners, tag PII.NonSensitive on email, tag Tier.Tier4"
    assert of_people(apply(assets={"sales.t": values | {"overwrite": True}})) == [f"overwrites the {which}"]
    changed = {"overwrite": True, "tier": "Tier2", "description": "Ours again"}
    assert of_people(apply(assets={"sales.t": values | changed})) == []
    assert all(curation()[name] != value for name, value in theirs.items())
    assert of_people(apply(assets={"sales.t": values} if reverted == "overwrite" else {})) == [f"restores the {which}"]
    assert curation() == theirs


def test_a_plan_tells_a_new_description_from_a_withdrawn_one(put_table, apply, plan):
    put_table()
    apply({"description": "Ours"})
    [change] = plan({"select": {"column": "id"}, "description": "Ours"}).changes
    assert change.detail == "description of id; description removed from the asset"


def test_a_plan_names_each_overwrite_of_a_persons_text_even_on_an_asset_that_fails(put_table, apply, plan, om):
    put_table(description="Theirs")
    apply(rule := {"description": "Ours", "overwrite": True})
    om.edit("sales.t", description="Theirs")  # the same text that is remembered
    assert of_people(plan(rule).changes) == ["overwrites the description"]
    [failure] = plan(rule, {"tier": "Tier1"}, {"tier": "Tier2"}).changes
    assert (failure.action, of_people([failure])) == ("failed", ["overwrites the description"])


def test_an_edit_since_the_overwrite_is_what_stays(put_table, apply, curation, om):
    put_table(description="First")
    apply({"description": "Ours", "overwrite": True})
    om.edit("sales.t", description="Second")
    apply()
    assert curation()["text of t"] == "Second"
    assert "omgov" not in om.table("sales.t").get("extension", {})


def test_a_rule_sees_the_tags_of_others_and_does_not_hold_up_its_own(put_table, apply, om):
    put_table()
    marked, more = om.define_tag("Marked"), om.define_tag("More")
    chain = [
        {"select": {"has_tag": more}, "tier": "Tier1", "tags": marked},
        {"select": {"has_tag": marked}, "tags": more},
    ]
    apply(*chain, {"tags": marked})
    assert om.tags("sales.t") == ["Tier.Tier1", marked, more]
    apply(*chain)
    assert om.tags("sales.t") == []


def test_schemas_and_databases_are_curated_by_name_or_by_level(put_table, spec, apply, admin, unique, team):
    put_table()
    apply({"level": "schema", "owners": team}, {"level": "database", "description": "All of it"})
    schema = admin.ok("GET", f"/databaseSchemas/name/{unique}.default.sales?fields=owners")
    assert ([it["name"] for it in schema["owners"]], schema.get("description")) == ([team], None)
    assert admin.ok("GET", f"/databases/name/{unique}.default")["description"] == "All of it"
    apply()
    assert admin.ok("GET", f"/databaseSchemas/name/{unique}.default.sales?fields=owners")["owners"] == []


def test_a_glob_takes_in_several_services(put_table, apply, om, unique, bot):
    put_table()
    service = {"name": f"{unique}_bus", "serviceType": "Kafka"}
    bot.ok("PUT", "/services/messagingServices", service)
    bot.ok("PUT", "/topics", {"name": "orders", "service": service["name"], "partitions": 1})
    apply({"select": {"service": [unique, f"{unique}_b*"]}, "tier": "Tier3"})
    [topic_tag] = bot.ok("GET", f"/topics/name/{unique}_bus.orders?fields=tags")["tags"]
    assert (om.tags("sales.t"), topic_tag["tagFQN"]) == (["Tier.Tier3"], "Tier.Tier3")


@pytest.mark.parametrize(
    ("rules", "assets", "said"),
    [
        ([{"select": {"schema": "sals"}, "tier": "Tier1"}], {}, "a.yaml:1: None of 1 assets matches"),
        ([], {"sales.tt": {"tier": "Tier1"}}, "b.yaml:1: OpenMetadata has no such asset (did you mean"),
        ([], {"sales.t": {"columns": {"emial": {"tags": PII}}}}, 'no column "emial" (did you mean "email"?)'),
    ],
)
def test_a_name_that_finds_nothing_fails_and_withdraws_nothing(put_table, apply, om, rules, assets, said):
    put_table()
    apply({"tier": "Tier1"})
    [failure] = apply(*rules, assets=assets).failures
    assert (said in failure.detail, om.tags("sales.t")) == (True, ["Tier.Tier1"])


def test_an_unknown_team_names_its_line_and_writes_nothing(put_table, plan):
    put_table()
    with pytest.raises(ConfigurationError, match=r'a\.yaml:2: .*"nobody_at_all"'):
        plan({"tier": "Tier1"}, {"owners": "nobody_at_all"})


def test_a_persons_data_product_keeps_its_domain(put_table, apply, curation, om, domain, admin):
    put_table()
    apply({"domain": domain, "tier": "Tier1"})
    om.edit("sales.t", dataProducts=[ref(admin.ok("GET", f"/dataProducts/name/{domain}"), "dataProduct")])
    [failure] = apply().failures
    assert "would be lost with its domain" in failure.detail
    assert curation() == {"domains": [domain], "dataProducts": [domain]}


def test_a_data_product_comes_and_goes_beside_a_persons(put_table, apply, curation, om, domain, admin):
    theirs = admin.ok("PUT", "/dataProducts", {"name": f"{domain}2", "description": "d", "domains": [domain]})
    put_table(domains=[domain], dataProducts=[theirs["name"]])
    assert not apply({"data_products": domain}).failures
    assert sorted(curation()["dataProducts"]) == [domain, theirs["name"]]
    assert not apply().failures
    assert curation()["dataProducts"] == [theirs["name"]]


def test_a_data_product_of_another_domain_costs_only_itself(put_table, apply, om, domain):
    put_table()
    [failure] = apply({"data_products": domain, "tier": "Tier1"}).failures
    assert ("give it that domain too" in failure.detail, om.tags("sales.t")) == (True, ["Tier.Tier1"])


@pytest.mark.needs("certifications")
def test_a_new_table_gets_its_certification_and_data_product(lake, iceberg, apply, curation, domain, unique):
    lake.create("sales.t")
    rule = {"domain": domain, "data_products": domain, "certification": "Gold"}
    assert not apply(rule, before=[IngestSpec(claimant=unique, source=iceberg)]).failures
    assert (curation()["certification"], curation()["dataProducts"]) == ("Certification.Gold", [domain])


def test_a_description_goes_over_a_comment_and_follows_its_column(lake, iceberg, apply, curation, unique):
    ingest = [IngestSpec(claimant=unique, source=iceberg)]
    lake.create("sales.t", [field(1, "id", doc="From the source")])
    apply({"select": {"column": "id"}, "description": "Ours"}, before=ingest)
    assert curation()["text of id"] == "Ours"
    lake.alter("sales.t", [field(1, "key", doc="From the source")])
    apply({"tier": "Tier1"}, before=ingest)
    assert curation()["text of key"] == "From the source"
    lake.alter("sales.t", [field(1, "key", doc="Newer")])
    apply(before=ingest)
    assert curation()["text of key"] == "Newer"


class TestApproval:
    def test_taking_off_a_sensitive_tag_needs_it(self, put_table, apply, spec, om, unique):
        put_table()
        apply({"select": {"column": "email"}, "tags": PII})
        with runner(f"{unique}_records") as it, pytest.raises(ConfigurationError, match=f"takes {PII} off .*t.email"):
            it.plan([spec()], WithdrawalGuard(unique))
        assert om.tags("sales.t", "email") == [PII]

    def test_so_does_taking_off_a_term_that_brings_one(self, put_table, apply, plan, om):
        put_table()
        apply({"tags": om.define_term("Salary", tags=[label(PII)])})
        assert plan().needs_approval == [f"takes {PII} off {om.fqn('sales.t')}"]

    @pytest.mark.parametrize(("tables", "left", "is_needed"), [(10, 7, False), (10, 6, True), (9, 0, False)])
    def test_and_withdrawing_over_three_in_ten(self, put_table, apply, plan, tables, left, is_needed):
        for number in range(tables):
            put_table(f"t{number}")
        apply({"tier": "Tier1"})
        staying = {"select": {"table": [f"t{number}" for number in range(left)] or "no*"}, "allow_empty": True}
        assert bool(plan(staying | {"tier": "Tier2"}).needs_approval) is is_needed

    def test_a_dropped_column_does_not(self, lake, iceberg, apply, plan, unique):
        ingest, rule = [IngestSpec(claimant=unique, source=iceberg)], {"select": {"column": "*mail"}, "tags": PII}
        lake.create("sales.t", [field(1, "email"), field(2, "mail")])
        apply(rule, before=ingest)
        lake.alter("sales.t", [field(1, "email")])
        assert plan(rule, before=ingest).needs_approval == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.needs("certifications")
def test_any_commit_and_its_revert_leave_the_curation_as_it_was(put_table, apply, curation, om, team, person, seed):
    def commit():
        choices = {
            "tier": ["Tier1", "Tier2"],
            "owners": [team, person.name],
            "description": ["One", "Two"],
            "certification": ["Gold", "Bronze"],
            "tags": [PII, "PII.NonSensitive", "PersonalData.Personal"],
        }
        return [
            {"select": {"table": rng.sample("abc", 2)}, "priority": priority, "overwrite": rng.random() < 0.5}
            | {name: rng.choice(choices[name]) for name in rng.sample(sorted(choices), 3)}
            for priority in range(rng.randint(1, 3))
        ]

    rng = random.Random(seed)
    put_table("a", description="Typed", tags=[label("Tier.Tier5"), label("PII.NonSensitive")])
    put_table("b", owners=[ref(vars(person), "user")], tags=[label(PII)])
    put_table("c")
    by_people = [curation(f"sales.{name}") for name in "abc"]
    apply(*(good := commit()))
    before = [curation(f"sales.{name}") for name in "abc"]
    for _ in range(2):
        apply(*commit())
    apply(*good)
    assert [curation(f"sales.{name}") for name in "abc"] == before
    apply()
    assert [curation(f"sales.{name}") for name in "abc"] == by_people
