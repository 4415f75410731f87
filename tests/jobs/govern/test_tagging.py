import threading
from functools import partial

import pytest

from airflow_provider_omgov import Selector
from airflow_provider_omgov.common.capacity import Capacity
from airflow_provider_omgov.openmetadata import http
from airflow_provider_omgov.operators import BulkTagOperator
from tests.support.payloads import add, column, label, ref, tags_of
from tests.support.proxy import Reply
from tests.support.tasks import counts, fails, run

PII = "PII.Sensitive"


@pytest.fixture
def select(unique):
    return partial(Selector, service=unique)


@pytest.fixture
def tag(select):
    def tag(*tags, where=None, **arguments):
        return run(BulkTagOperator, select=select(**(where or {})), tags=list(tags), **arguments)

    return tag


@pytest.fixture
def x(om):
    return om.define_tag("X")


def test_a_dry_run_lists_what_the_real_run_changes_and_the_next_changes_nothing(
    put_table, tag, x, om, proxy, monkeypatch
):
    monkeypatch.setattr(http, "PAGE_SIZE", 10)
    for index in range(25):
        put_table(f"t{index}", tags=[label(x)] * (index < 2))
    planned = tag(x, dry_run=True)
    assert (counts(planned), len(planned["changes"]), proxy.writes) == ({"updated": 23, "unchanged": 2}, 23, [])
    assert tag(x) == planned
    assert len([path for method, path in proxy.writes if method == "PATCH"]) == 23
    assert all(om.tags(f"sales.t{index}") == [x] for index in range(25))
    proxy.reset()
    assert (counts(tag(x)), proxy.writes) == ({"unchanged": 25}, [])


@pytest.mark.parametrize(
    ("where", "arguments", "tagged"),
    [
        ({"table": "order*"}, {}, ["orders", "orders_old"]),
        ({"schema": "sal?s", "exclude": ["sales.*_old", "*.csv"]}, {}, ["orders"]),
        ({"has_tag": "Tier.Tier1"}, {}, ["orders_old"]),
        ({"table": ["a[1].csv"]}, {}, ["a[1].csv"]),
        ({}, {"only": ["sales.orders"]}, ["orders"]),
    ],
)
def test_selectors_narrow_the_tables(put_table, tag, x, om, where, arguments, tagged):
    put_table("orders")
    put_table("orders_old", tags=[label("Tier.Tier1")])
    put_table("a[1].csv")
    tag(x, where=where, **arguments)
    assert [name for name in om.names() if x in om.tags(f"sales.{name}")] == tagged


def test_columns_nested_ones_too_take_tags_and_terms(put_table, tag, om):
    put_table("t", [column("phone"), column("id"), column("addr", "STRUCT", children=[column("phone")])])
    term = om.define_term("Phone")
    tag(PII, term, where={"column": "phone"})
    assert [om.tags("sales.t", path) for path in (None, "id", "addr")] == [[], [], []]
    assert [om.tags("sales.t", path) for path in ("phone", "addr.phone")] == [sorted([PII, term])] * 2


def test_a_column_inserted_meanwhile_does_not_get_the_tag(put_table, tag, om, admin, proxy):
    table = put_table().json()
    om.edit("sales.t", description="so that the next edit folds into this version")
    proxy.on(
        "PATCH", "/tables", lambda _: admin.ok("PATCH", f"/tables/{table['id']}", [add("/columns/0", column("new"))])
    )
    tag(PII, where={"column": "email"})
    assert [(it["name"], tags_of(it)) for it in om.table("sales.t")["columns"]] == [
        ("new", []),
        ("id", []),
        ("email", [PII]),
    ]


@pytest.mark.needs("a tag's own page")
def test_a_label_added_from_a_tags_page_meanwhile_survives(put_table, tag, x, om, admin, proxy):
    assets = {"assets": [ref(put_table().json(), "table")], "dryRun": False}
    tier = admin.ok("GET", "/tags/name/Tier.Tier1")
    proxy.on("PATCH", "/tables", lambda _: admin.ok("PUT", f"/tags/{tier['id']}/assets/add", assets))
    tag(x)
    assert om.tags("sales.t") == sorted([x, "Tier.Tier1"])


def test_tagging_keeps_a_views_definition(put_table, tag, x, om):
    put_table(tableType="View", schemaDefinition="select 1")
    tag(x)
    assert om.table("sales.t")["schemaDefinition"] == "select 1"


def test_an_exclusive_clash_is_reported_unless_replace_is_on(put_table, tag, select, x, om, proxy):
    put_table("a", tags=[label("Tier.Tier3")])
    put_table("b")
    failure = fails(BulkTagOperator, select=select(), tags=["Tier.Tier2", x])
    assert (counts(failure.report), failure.retried) == ({"updated": 1, "failed": 1}, False)
    assert "Tier.Tier3, which excludes Tier.Tier2" in failure.message
    assert om.tags("sales.a") == sorted(["Tier.Tier3", x])
    proxy.reset()
    tag("Tier.Tier2", x, replace=True)
    assert (om.tags("sales.a"), len(proxy.writes)) == (sorted(["Tier.Tier2", x]), 1)


class TestPruning:
    def test_only_this_tasks_labels_go(self, put_table, tag, x, om):
        put_table("ours")
        put_table("theirs", tags=[label(x)])
        put_table("other_tools", tags=[label(x, "Automated")])
        put_table("put_back")
        tag(x)
        om.untag("sales.put_back", x)
        om.tag("sales.put_back", x)
        tag(PII)
        assert x in om.tags("sales.ours")
        tag(prune=True)
        assert {name: om.tags(f"sales.{name}") for name in om.names()} == {
            "ours": [],
            "theirs": [x],
            "other_tools": [x],
            "put_back": [x],
        }
        assert "omgov" not in om.table("sales.ours").get("extension", {})

    def test_a_shared_label_goes_with_its_last_claim(self, put_table, tag, x, om):
        put_table()
        for task in ("one", "two"):
            tag(x, task_id=task)
        tag(task_id="one", prune=True)
        assert om.tags("sales.t") == [x]
        tag(task_id="renamed", ownership_mark="adhoc_airflow.two", prune=True)
        assert om.tags("sales.t") == []

    def test_a_narrower_selector_prunes_but_only_and_a_typo_do_not(self, put_table, tag, select, x, om):
        put_table("a")
        put_table("b")
        tag(x)
        tag(x, only="a", prune=True)
        fails(BulkTagOperator, select=select(table="typo"), tags=[x], prune=True)
        assert om.tags("sales.b") == [x]
        tag(x, where={"table": "a"}, prune=True)
        assert (om.tags("sales.a"), om.tags("sales.b")) == ([x], [])

    def test_a_claim_follows_a_renamed_column_and_table(self, lake, ingest, tag, om):
        lake.create("sales.a")
        ingest()
        tag(PII, where={"column": "email"})
        lake.rename("sales.a", "sales.b")
        lake.tables["sales.b"]["fields"][1]["name"] = "mail"
        lake.alter("sales.b")
        ingest()
        assert om.tags("sales.b", "mail") == [PII]
        tag(prune=True)
        assert om.tags("sales.b", "mail") == []


@pytest.mark.parametrize(
    ("tags", "said"),
    [
        (["PII.Sensitiv"], 'did you mean "PII.Sensitive"'),
        (["Tier.Tier1", "Tier.Tier2"], "exclude each other"),
        ([], "empty"),
    ],
)
def test_bad_tags_fail_before_any_write(put_table, select, proxy, tags, said):
    put_table()
    failure = fails(BulkTagOperator, select=select(), tags=tags)
    assert (said in failure.message, failure.retried, proxy.writes) == (True, False, [])


def test_a_mistyped_service_is_named_with_the_nearest(put_table, unique):
    failure = fails(BulkTagOperator, select=Selector(service=unique + "x"), tags=[PII])
    assert f'did you mean "{unique}"' in failure.message


def test_define_makes_tags_and_leaves_existing_ones_alone(put_table, tag, x, om, admin, unique):
    put_table()
    new = f"{unique}_new.Group.Leaf"
    tag(x, new, define={x: "overwritten?", new: "A leaf"})
    assert om.tags("sales.t") == sorted([x, new])
    assert [admin.ok("GET", f"/tags/name/{name}")["description"] for name in (x, new)] == ["d", "A leaf"]


def test_a_forbidden_table_costs_only_itself_and_is_not_retried(put_table, select, x, proxy):
    forbidden = put_table("a").json()
    put_table("b")
    proxy.on("PATCH", forbidden["id"], Reply.of(403, {"code": 403, "message": "not allowed"}))
    failure = fails(BulkTagOperator, select=select(), tags=[x])
    assert (counts(failure.report), failure.retried) == ({"updated": 1, "failed": 1}, False)


def test_a_topics_fields_take_tags(bot, tag, unique):
    bot.ok("PUT", "/services/messagingServices", {"name": unique, "serviceType": "CustomMessaging"})
    fields = [{"name": "Order", "dataType": "RECORD", "children": [{"name": "email", "dataType": "STRING"}]}]
    bot.ok(
        "PUT",
        "/topics",
        {"name": "orders", "service": unique, "partitions": 1, "messageSchema": {"schemaFields": fields}},
    )
    tag(PII, where={"column": "email"})
    [record] = bot.ok("GET", f"/topics/name/{unique}.orders?fields=tags")["messageSchema"]["schemaFields"]
    assert (tags_of(record), tags_of(record["children"][0])) == ([], [PII])
    assert counts(tag(PII, where={"column": "email"})) == {"unchanged": 1}


def test_a_models_feature_takes_its_first_tag(bot, tag, unique):
    bot.ok("PUT", "/services/mlmodelServices", {"name": unique, "serviceType": "CustomMlModel"})
    bot.ok("PUT", "/mlmodels", {"name": "churn", "service": unique, "algorithm": "a", "mlFeatures": [{"name": "age"}]})
    tag(PII, where={"column": "age"})
    [feature] = bot.ok("GET", f"/mlmodels/name/{unique}.churn?fields=tags")["mlFeatures"]
    assert tags_of(feature) == [PII]


def test_pruning_is_refused_where_it_would_undo_the_runs_own_work(put_table, select):
    arguments = {"select": select(has_tag="Tier.Tier3"), "tags": ["Tier.Tier2"], "replace": True, "prune": True}
    assert "turn prune off" in fails(BulkTagOperator, **arguments).message


@pytest.mark.parametrize(("pod", "threads"), [(Capacity(2, 2**30), 16), (Capacity(0.5, 2**30), 4)])
def test_as_many_tables_are_tagged_at_once_as_the_pod_allows(put_table, tag, x, proxy, monkeypatch, pod, threads):
    monkeypatch.setattr("airflow_provider_omgov.engine.runner.capacity", lambda: pod)
    together, writers = threading.Barrier(threads, timeout=20), set()

    def wait_for_the_others(request):
        together.wait()

    def patch(self, *arguments, send=http.Http.patch):
        writers.add(threading.get_ident())
        return send(self, *arguments)

    for index in range(2 * threads):
        put_table(f"t{index}")
    tag(x, only=["sales.t0"])  # defines the state's property
    monkeypatch.setattr(http.Http, "patch", patch)
    proxy.on("PATCH", "/tables/", wait_for_the_others, times=threads)
    assert counts(tag(x)) == {"updated": 2 * threads - 1, "unchanged": 1}
    assert (len(writers), together.broken) == (threads, False)


def test_a_selector_takes_several_services(put_table, bot, x, om, unique):
    put_table()
    bot.ok("PUT", "/services/messagingServices", {"name": f"{unique}_k", "serviceType": "Kafka"})
    bot.ok("PUT", "/topics", {"name": "t", "service": f"{unique}_k", "partitions": 1})
    both = Selector(service=[unique, f"{unique}_k", unique])
    assert counts(run(BulkTagOperator, select=both, tags=[x])) == {"updated": 2}
    assert counts(run(BulkTagOperator, select=both, tags=[], prune=True)) == {"updated": 2}
    failure = fails(BulkTagOperator, select=Selector(service=[unique, f"{unique}_kk"]), tags=[x])
    assert (f'no service "{unique}_kk" (did you mean' in failure.message, om.tags("sales.t")) == (True, [])


@pytest.mark.parametrize(
    "given", [{"service": []}, {"service": None}, {"service": [1]}, {"table": 2024}, {"has_tag": ["A.b"]}]
)
def test_a_selector_that_is_not_of_texts_is_refused(select, given):
    failure = fails(BulkTagOperator, select=select(**given), tags=[PII])
    assert (f"A selector's {next(iter(given))}" in failure.message, failure.retried) == (True, False)


@pytest.mark.parametrize(
    ("where", "arguments"),
    [
        ({}, {"tags": ["Certification.Gold"]}),
        ({}, {"tags": ["Certification.Tin"], "define": ["Certification.Tin"]}),
        ({"has_tag": "Certification.Gold"}, {"tags": [PII]}),
    ],
)
def test_a_certification_is_not_taken_for_a_tag(put_table, select, proxy, where, arguments):
    put_table()
    failure = fails(BulkTagOperator, select=select(**where), **arguments)
    assert ("is a certification" in failure.message, failure.retried, proxy.writes) == (True, False, [])


@pytest.fixture
def rename(admin):
    def rename(route, fqn, name):
        found = admin.ok("GET", f"/{route}/name/{fqn}")
        return admin.ok("PATCH", f"/{route}/{found['id']}", [add("/name", name)])["fullyQualifiedName"]

    return rename


@pytest.mark.needs("the reason of a renamed tag's label")
@pytest.mark.parametrize("runs_between", [True, False])
@pytest.mark.parametrize("route", ["tags", "classifications", "glossaryTerms"])
def test_a_renamed_tag_is_still_pruned(put_table, tag, x, om, rename, unique, route, runs_between):
    put_table()
    old = om.define_term("X") if route == "glossaryTerms" else x
    tag(old, where={"column": "email"})
    new = rename(route, unique, f"{unique}y") + ".X" if route == "classifications" else rename(route, old, "Y")
    if runs_between:
        tag(new, where={"column": "email"}, prune=True)
    assert om.tags("sales.t", "email") == [new]
    tag(prune=True)
    assert om.tags("sales.t", "email") == []


@pytest.mark.needs("the reason of a renamed tag's label")
def test_a_renamed_tag_stays_while_another_task_or_a_person_keeps_it(put_table, tag, x, om, rename):
    put_table("shared")
    put_table("theirs")
    tag(x)
    tag(x, task_id="other", where={"table": "shared"})
    om.untag("sales.theirs", x)
    om.tag("sales.theirs", x)
    new = rename("tags", x, "Y")
    tag(prune=True)
    assert (om.tags("sales.shared"), om.tags("sales.theirs")) == ([new], [new])
    tag(task_id="other", prune=True)
    assert (om.tags("sales.shared"), om.tags("sales.theirs")) == ([], [new])
