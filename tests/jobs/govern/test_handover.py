"""A table that passes from one curation task to another, and one that two tasks select."""

import random
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG

from airflow_provider_omgov import Selector
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.operators import BulkTagOperator, CurateOperator
from airflow_provider_omgov.spec.jobs import CurateSpec
from tests.support.payloads import label, ref
from tests.support.proxy import Reply
from tests.support.tasks import fails, run

ORDERS = [("old", "new"), ("new", "old")]


def as_tasks(tasks):
    return [run(CurateOperator, ownership_mark=name, **arguments) for name, arguments in tasks]


def as_one_run(tasks):
    with OpenMetadataHook().server() as server:
        report = Runner(server).run([CurateSpec(claimant=name, **arguments) for name, arguments in tasks])
    assert not report.failures


class Estate:
    """The tasks `old` and `new`, which give different values to every field."""

    def __init__(self, om, proxy, unique):
        self.om, self.proxy, self.unique, self.tasks = om, proxy, unique, {}
        for number, task in enumerate(("old", "new"), start=1):
            name = f"{unique}_{task}"
            om.admin.ok("PUT", "/teams", {"name": name, "teamType": "Group"})
            om.admin.ok("PUT", "/domains", {"name": name, "description": "d", "domainType": "Aggregate"})
            self.tasks[task] = {"owners": [name], "domain": name, "tier": f"Tier{number}"}
            self.tasks[task] |= {"properties": {"keptBy": task}, "select": Selector(service=unique)}

    def select(self, task, **globs):
        self.tasks[task]["select"] = Selector(service=self.unique, **globs)

    def run(self, *order, how=as_tasks, **arguments):
        return how([(task, self.tasks[task] | arguments) for task in order])

    def of(self, task):
        values = self.tasks[task]
        return values["owners"], [values["domain"]], [f"Tier.{values['tier']}"], task

    def seen(self, key="sales.t"):
        table = self.om.table(key)
        owners, domains = ([it["name"] for it in table.get(field, [])] for field in ("owners", "domains"))
        tiers = [tag for tag in self.om.tags(key) if tag.startswith("Tier.")]
        return owners, domains, tiers, table.get("extension", {}).get("keptBy")

    def assert_settled(self, **arguments):
        self.proxy.reset()
        self.run("old", "new", "old", **arguments)
        assert [path for _, path in self.proxy.writes] == []


@pytest.fixture
def estate(om, proxy, unique):
    return Estate(om, proxy, unique)


@pytest.fixture
def by_selectors(estate, put_table):
    def change():
        estate.select("old", table="a")
        estate.select("new", table=["b", "t"])
        return "sales.t"

    for name in "abt":
        put_table(name)
    estate.select("old", table=["a", "t"])
    estate.select("new", table="b")
    return change


@pytest.fixture
def by_tag(estate, put_table, om):
    def change():
        om.untag("sales.t", old)
        om.tag("sales.t", new)
        return "sales.t"

    old, new = om.define_tag("Old"), om.define_tag("New")
    for name, tag in (("a", old), ("b", new), ("t", old)):
        put_table(name, tags=[label(tag)])
    estate.select("old", has_tag=old)
    estate.select("new", has_tag=new)
    return change


@pytest.fixture
def by_rename(estate, lake, ingest, move):
    def change():
        move("sales.t", "hr.t")
        return "hr.t"

    for key in ("sales.a", "hr.b", "sales.t"):
        lake.create(key)
    ingest()
    estate.select("old", schema="sales")
    estate.select("new", schema="hr")
    return change


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
@pytest.mark.parametrize("prune", [False, True], ids=["keeping", "pruning"])
@pytest.mark.parametrize(
    ("passing", "how"),
    [("by_selectors", as_tasks), ("by_selectors", as_one_run), ("by_tag", as_tasks), ("by_rename", as_tasks)],
)
def test_the_new_values_arrive_in_the_same_run(estate, request, passing, how, prune, order):
    change = request.getfixturevalue(passing)
    estate.run(*order, how=how, prune=prune)
    assert estate.seen() == estate.of("old")
    key = change()
    estate.proxy.reset()
    estate.run(*order, how=how, prune=prune)
    assert estate.seen(key) == estate.of("new")
    assert how is as_tasks or len([path for _, path in estate.proxy.writes if path.startswith("/tables")]) == 1
    estate.assert_settled(prune=prune)


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_the_other_task_may_run_between_a_plan_and_its_write(estate, by_selectors, proxy, order):
    estate.run(*order)
    by_selectors()
    proxy.on("PATCH", "/tables", lambda _: estate.run(order[1]) and None)
    estate.run(order[0])
    assert estate.seen() == estate.of("new")
    estate.assert_settled()


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_a_persons_value_stays_when_the_table_passes(estate, by_selectors, om, person, order):
    estate.run(*order)
    om.edit("sales.t", owners=[ref(vars(person), "user")], tags=[label("Tier.Tier5")])
    by_selectors()
    estate.run(*order, prune=True)
    assert estate.seen() == ([person.name], estate.of("new")[1], ["Tier.Tier5"], "new")
    estate.assert_settled(prune=True)


def test_the_report_names_the_other_task(estate, by_selectors):
    estate.run("old", "new")
    by_selectors()
    [refused], [handed] = (report["changes"] for report in estate.run("new", "old"))
    assert "kept the domains, owners, property keptBy, tier that task old set" in refused["detail"]
    assert "handed the owners over to task new" in handed["detail"]


def test_a_value_that_nobody_takes_over_stays_until_it_is_pruned(estate, by_selectors):
    estate.run("old")
    by_selectors()
    estate.run("old")
    assert estate.seen() == estate.of("old")
    estate.run("old", prune=True)
    assert (estate.seen(), estate.om.table("sales.t").get("extension", {})) == (([], [], [], None), {})


def test_a_table_that_has_moved_passes_before_its_old_task_runs_again(estate, by_tag):
    estate.run("old")
    by_tag()
    estate.run("new")
    assert estate.seen() == estate.of("new")


def test_a_hand_over_that_failed_is_finished_by_the_next_try(estate, by_selectors, proxy):
    estate.run("old")
    by_selectors()
    estate.run("new")
    proxy.on("PATCH", "/tables", Reply.of(403, {"message": "no"}), times=-1)
    fails(CurateOperator, ownership_mark="old", **estate.tasks["old"])
    proxy.reset()
    estate.run("old")
    assert estate.seen() == estate.of("new")


def test_a_changed_selector_lists_no_tables_but_those_of_both_selectors(estate, by_selectors, proxy):
    estate.run("old")
    by_selectors()
    proxy.reset()
    estate.run("old")
    assert [it.target for it in proxy.requests if it.path == "/tables"] == []


def test_a_wish_for_a_deleted_team_is_dropped(estate, by_selectors, admin):
    estate.run("old")
    by_selectors()
    estate.run("new")
    team = admin.ok("GET", f"/teams/name/{estate.unique}_new")
    admin.ok("DELETE", f"/teams/{team['id']}?hardDelete=true")
    estate.run("old")
    assert estate.seen() == (estate.of("old")[0], *estate.of("new")[1:])


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_a_table_passes_in_a_run_that_is_narrowed_to_it(estate, by_selectors, order):
    estate.run(*order)
    by_selectors()
    estate.run(*order, only=["t"], allow_empty=True)
    assert estate.seen() == estate.of("new")


@pytest.mark.parametrize(
    ("overwriting", "winner"), [((), "old"), (("old",), "old"), (("new",), "new"), (("old", "new"), "new")]
)
def test_two_tasks_that_disagree_settle_on_one_value(estate, put_table, overwriting, winner):
    put_table()
    for task in overwriting:
        estate.tasks[task]["overwrite"] = True
    estate.run("old", "new")
    assert estate.seen() == estate.of(winner)
    loser = "new" if winner == "old" else "old"
    estate.run(loser)
    estate.assert_settled()
    [change] = estate.run(loser)[0]["changes"]
    assert (change["action"], f"tier that task {winner} set" in change["detail"]) == ("skipped", True)
    assert estate.seen() == estate.of(winner)


def test_a_task_that_replaces_the_tier_it_selects_by_keeps_the_table(estate, put_table):
    put_table()
    estate.select("new", has_tag="Tier.Tier1")
    estate.tasks["new"]["overwrite"] = True
    estate.run("old", "new", "old")
    estate.assert_settled()
    assert estate.seen() == estate.of("new")


def test_the_instances_of_a_mapped_task_do_not_let_go_of_each_others_values(put_table, unique, proxy):
    def run_instances():
        for index, table in enumerate("ab"):
            task = CurateOperator(task_id="mapped", select=Selector(service=unique, table=table), tier="Tier1")
            task.execute({"ti": SimpleNamespace(map_index=index, xcom_push=lambda *_, **__: None)})

    put_table("a"), put_table("b")
    run_instances()
    proxy.reset()
    run_instances()
    assert proxy.writes == []


def test_tasks_that_share_a_mark_do_not_let_go_of_each_others_values(estate, put_table, unique, proxy):
    def run_all():
        for task in dag.tasks:
            task.execute({})
        estate.run("new")

    put_table("a"), put_table("b")
    with DAG("shared", default_args={"ownership_mark": "team"}) as dag:
        for table in "ab":
            CurateOperator(task_id=table, select=Selector(service=unique, table=table), tier="Tier1")
    run_all()
    proxy.reset()
    run_all()
    assert (proxy.writes, [estate.seen(f"sales.{it}")[2] for it in "ab"]) == ([], [["Tier.Tier1"]] * 2)


def test_a_mapped_task_may_have_one_mark_for_all_its_instances(put_table, unique, proxy):
    def run_instances():
        for index, select in enumerate(selectors):
            task = mapped.unmap({"select": select})
            task.execute({"ti": SimpleNamespace(map_index=index, xcom_push=lambda *_, **__: None)})

    put_table("a"), put_table("b")
    selectors = [Selector(service=unique, table=table) for table in "ab"]
    with DAG("mapped"):
        mapped = CurateOperator.partial(task_id="t", ownership_mark="former", tier="Tier1").expand(select=selectors)
    run_instances()
    proxy.reset()
    run_instances()
    assert proxy.writes == []


def test_a_task_that_shares_its_mark_only_with_its_dry_run_hands_over(estate, by_selectors):
    estate.run("old")
    by_selectors()
    estate.run("new")
    with DAG("approved", default_args={"ownership_mark": "old"}):
        plan = CurateOperator(task_id="plan", dry_run=True, **estate.tasks["old"])
        apply = CurateOperator(task_id="apply", **estate.tasks["old"])
    assert plan.execute({})["changes"] == apply.execute({})["changes"]
    assert estate.seen() == estate.of("new")


def test_a_token_that_may_not_edit_the_database_still_hands_over(estate, by_selectors, proxy):
    proxy.on("PATCH", "/databases", Reply.of(403, {"message": "no"}), times=-1)
    estate.run("old", "new")
    by_selectors()
    estate.run("new", "old")
    assert estate.seen() == estate.of("new")


def test_a_noted_selector_that_cannot_be_updated_fails_the_task(estate, by_selectors, proxy):
    estate.run("old")
    by_selectors()
    proxy.on("PATCH", "/databases", Reply.of(403, {"message": "no"}), times=-1)
    assert f"{estate.unique}.default" in fails(CurateOperator, ownership_mark="old", **estate.tasks["old"]).message


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_a_table_passes_in_the_first_run_after_an_upgrade(estate, by_selectors, admin, order):
    estate.run("old", "new")
    database = admin.ok("GET", f"/databases/name/{estate.unique}.default")
    admin.ok("PATCH", f"/databases/{database['id']}", [{"op": "add", "path": "/extension", "value": {}}])
    by_selectors()
    estate.run(*order)
    assert estate.seen() == estate.of("new")
    estate.assert_settled()


def test_the_old_task_may_run_before_the_new_one_has_ended(estate, by_selectors, proxy, om):
    def run_old_once_refused(_):
        if not reports and "wants" in om.table("sales.t")["extension"]["omgov"]:
            reports.append(None)
            estate.run("old")

    reports = []
    estate.run("old", "new")
    by_selectors()
    proxy.on("PATCH", "/databases", run_old_once_refused, times=-1)
    estate.run("new")
    assert estate.seen() == estate.of("new")


def test_a_waiting_task_gets_nothing_of_a_table_that_has_left_it_too(estate, by_tag, om):
    estate.tasks["new"]["select"] = estate.tasks["old"]["select"]
    estate.run("old", "new")
    by_tag()
    estate.run("old", prune=True)
    assert estate.seen() == ([], [], [], None)


def test_a_task_keeps_a_value_that_it_no_longer_declares_on_a_table_that_it_selects(estate, put_table):
    put_table()
    before = estate.of("old")
    estate.run("old", "new")
    del estate.tasks["old"]["owners"]
    estate.run("old", "new")
    assert estate.seen() == before
    estate.run("old", prune=True)
    assert estate.seen() == (estate.of("new")[0], *before[1:])


def test_a_tier_set_earlier_does_not_stand_for_the_tier_that_is_now_selected(estate, put_table, om, person):
    put_table("t"), put_table("gold", tags=[label("Tier.Tier3")])
    estate.run("old")
    estate.select("old", has_tag="Tier.Tier3")
    run(CurateOperator, ownership_mark="old", select=estate.tasks["old"]["select"], owners=[person.name])
    assert (estate.seen("sales.gold")[0], estate.seen()) == ([person.name], estate.of("old"))


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_a_dry_run_shows_the_hand_over(estate, by_selectors, proxy, order):
    estate.run(*order)
    by_selectors()
    for task in order:
        proxy.reset()
        planned = estate.run(task, dry_run=True)
        assert proxy.writes == []
        assert estate.run(task) == planned


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_a_topic_passes_too(estate, admin, unique, order):
    def owners():
        return [it["name"] for it in admin.ok("GET", f"/topics/name/{unique}.t?fields=owners")["owners"]]

    admin.ok("PUT", "/services/messagingServices", {"name": unique, "serviceType": "Kafka"})
    for name in "abt":
        admin.ok("PUT", "/topics", {"name": name, "service": unique, "partitions": 1})
    estate.select("old", table=["a", "t"]), estate.select("new", table="b")
    estate.run(*order)
    assert owners() == estate.of("old")[0]
    estate.select("old", table="a"), estate.select("new", table=["b", "t"])
    estate.run(*order)
    assert owners() == estate.of("new")[0]
    estate.assert_settled()


@pytest.mark.parametrize("seed", range(2))
def test_any_history_of_three_tasks_and_a_person_settles_in_one_round(put_table, om, unique, proxy, seed):
    def run_all():
        for name in rng.sample(sorted(tasks), len(tasks)):
            tables, number, prune = tasks[name]
            values = {"tier": f"Tier{number}", "properties": {"level": number}}
            run(CurateOperator, name, select=Selector(service=unique, table=tables), prune=prune, **values)

    rng, tasks, typed = random.Random(seed), {}, set()
    for table in "abc":
        put_table(table)
    for _ in range(5):
        for name in rng.sample("xyz", rng.randint(1, 3)):
            tasks[name] = rng.sample("abc", rng.randint(1, 2)), rng.randint(1, 3), rng.random() < 0.3
        if rng.random() < 0.4:
            table, sets = rng.choice("abc"), rng.random() < 0.5
            om.edit(f"sales.{table}", tags=[label("Tier.Tier5")] * sets)
            typed = typed | {table} if sets else typed - {table}
        run_all()
        for table in "abc":
            declared = {number for tables, number, _ in tasks.values() if table in tables}
            tiers = [[f"Tier.Tier{number}"] for number in ([5] if table in typed else declared)]
            assert not tiers or om.tags(f"sales.{table}") in tiers
            assert not declared or om.table(f"sales.{table}")["extension"]["level"] in declared
        proxy.reset()
        run_all()
        assert proxy.writes == []


def test_a_clash_of_exclusive_tags_names_the_other_task(estate, put_table, unique):
    put_table()
    estate.run("old")
    failure = fails(BulkTagOperator, select=Selector(service=unique), tags=["Tier.Tier2"])
    assert "it has Tier.Tier1 from task old, which excludes Tier.Tier2" in failure.message


def test_a_task_that_has_overwritten_keeps_the_table_through_a_rename(estate, by_rename):
    estate.select("old")
    estate.select("new")
    estate.run("old", "new", "old", overwrite=True)
    key = by_rename()
    estate.assert_settled(overwrite=True)
    assert estate.seen(key) == estate.of("new")
