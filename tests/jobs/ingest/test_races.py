"""What tests/faults found: somebody else writes between two of a task's requests, or while it waits to repeat one."""

import json
from dataclasses import replace
from functools import partial

import pytest

from airflow_provider_omgov import Edge, QualityTest, Selector
from airflow_provider_omgov.operators import (
    ConsumeReportsOperator,
    EmitLineageOperator,
    ImportGlossaryOperator,
    IngestTablesOperator,
    QualityTestsOperator,
    RestrictAccessOperator,
    SampleDataOperator,
)
from airflow_provider_omgov.operators.base import AirflowException
from tests.addons.kafka_reports.support import KEY
from tests.support.measuring import CASES, case, csv_table, make_test, results
from tests.support.memory_topic import MemoryTopic
from tests.support.payloads import add, now
from tests.support.proxy import HANG_UP, Reply, lose_reply
from tests.support.scripted_lake import field, plain
from tests.support.tasks import connect, fails, run

A, B, NEW = "sales.a", "sales.b", "sales.new"
BROKEN = Reply.of(500, {"message": "no"})


def lost_reply_then(edit):
    def answer(request):
        request.forward()
        edit()
        return HANG_UP

    return answer


def busy_then(edit):
    def answer(_):
        edit()
        return Reply(503)

    return answer


def just_before(edit):
    def answer(_):
        edit()

    return answer


def interrupt(iceberg, proxy, method, target):
    proxy.on(method, "", lambda request: BROKEN if target in request.target else None, times=-1)
    fails(IngestTablesOperator, source=iceberg)
    proxy.reset()


def edit_edge(om, source, target, path, value):
    route = f"/lineage/table/{om.table(source)['id']}/table/{om.table(target)['id']}"
    om.admin.ok("PATCH", route, [add(path, value)])


@pytest.fixture
def two_tables(lake, ingest):
    lake.create(A)
    lake.create(B)
    ingest()


class TestCreating:
    @pytest.mark.parametrize("first", ["a request whose reply was lost", "an overlapping run"])
    def test_a_bulk_write_does_not_go_over_tables_made_by(self, first, lake, ingest, om, proxy, person):
        lake.create(A, owner="admin")
        key = [{"constraintType": "UNIQUE", "columns": ["id"]}]
        curate = partial(om.edit, A, owners=[{"id": person.id, "type": "user"}], tableConstraints=key)
        if first == "an overlapping run":
            proxy.on("POST", "/databaseSchemas", just_before(lambda: (ingest(), curate())))
        else:
            proxy.on("PUT", "/tables/bulk", lost_reply_then(curate))
        ingest()
        table = om.table(A)
        assert ([it["id"] for it in table["owners"]], table.get("tableConstraints")) == ([person.id], key)

    def test_a_busy_server_gets_the_bulk_write_again_and_not_each_table(self, lake, ingest, om, proxy):
        lake.create(A)
        proxy.on("PUT", "/tables/bulk", Reply(429))
        ingest()
        assert [write for write in proxy.writes if write[1].startswith("/tables")] == [("PUT", "/tables/bulk")] * 2
        assert om.names() == ["a"]

    def test_a_namesake_that_another_run_has_just_made_is_not_counted_as_created(self, lake, iceberg, ingest, proxy):
        def ingest_a_namesake():
            lake.rename(A, B)
            lake.create(A)
            ingest()

        lake.create(A)
        proxy.on("POST", "/databaseSchemas", just_before(ingest_a_namesake))
        assert "another run created it" in fails(IngestTablesOperator, source=iceberg).message

    @pytest.mark.needs("data contracts")
    def test_a_test_and_a_contract_are_not_made_again_over_edits(self, bucket, files, om, admin, proxy, tmp_path):
        key = csv_table(bucket, files, "id\n1\n")
        (file := tmp_path / "contract.yaml").write_text("table: t.csv\nname: promise\nschema: [{name: id}]")
        contract = f"/dataContracts/entity?entityId={om.table(key)['id']}&entityType=table"

        def edit_test():
            admin.ok("PATCH", f"{CASES}/{case(om, key, 'id.filled')['id']}", [name])

        def edit_contract():
            admin.ok("PATCH", f"/dataContracts/{admin.ok('GET', contract)['id']}", [name])

        name = add("/displayName", "Mine")
        proxy.on("PUT", CASES, lost_reply_then(edit_test))
        proxy.on("PUT", "/dataContracts", lost_reply_then(edit_contract))
        test = QualityTest("t.csv", "columnValuesToBeNotNull", "id", name="filled")
        run(QualityTestsOperator, source=files, tests=[test], contract=file)
        assert (proxy.writes.count(("PUT", CASES)), proxy.writes.count(("PUT", "/dataContracts"))) == (1, 1)
        assert case(om, key, "id.filled")["displayName"] == admin.ok("GET", contract)["displayName"] == "Mine"

    def test_a_term_that_is_edited_as_soon_as_it_exists_keeps_the_edit(self, admin, unique, proxy, tmp_path):
        (file := tmp_path / "terms.csv").write_text("name,displayName,description,synonyms\nOrder,Orders,Ours,sale\n")
        route = f"/glossaryTerms/name/{unique}.Order"
        edit = partial(admin.ok, "PATCH", route, [add("/description", "Mine"), add("/displayName", "Mine too")])
        proxy.on("POST", "/glossaryTerms", lost_reply_then(edit))
        run(ImportGlossaryOperator, glossary=unique, file=file)
        term = admin.ok("GET", route)
        assert (term["description"], term["displayName"], term["synonyms"]) == ("Mine", "Mine too", ["sale"])


@pytest.mark.usefixtures("two_tables")
class TestOtherTerms:
    """Somebody else makes a task's test or contract, after the task has seen that there is none."""

    @pytest.fixture
    def key(self, bucket, files):
        return csv_table(bucket, files, "id,total\n1,5\n")

    @staticmethod
    def before_the_notes(proxy, action):
        proxy.on("PATCH", "/tables", just_before(action))

    @staticmethod
    def before_the_write(proxy, action):
        """The task's last look for the test comes after it has noted its claim on the table."""
        proxy.on("PATCH", "/tables", lambda _: proxy.on("GET", f"{CASES}/name/", just_before(action)))

    @pytest.mark.parametrize("before", ["before_the_notes", "before_the_write"], ids=["notes", "write"])
    @pytest.mark.parametrize("theirs", [(1, "Ours"), (9, "Theirs")], ids=["bound", "description"])
    def test_a_test_is_not_taken_for_the_declared_one(self, before, theirs, key, files, om, proxy):
        def task(most, about):
            test = QualityTest(
                "t.csv", "columnValuesToBeBetween", "id", {"maxValue": most}, name="small", description=about
            )
            return partial(QualityTestsOperator, source=files, tests=[test])

        run(QualityTestsOperator, source=files, allow_empty=True)
        getattr(self, before)(proxy, lambda: run(task(*theirs)))
        failure = fails(task(9, "Ours"))
        assert ("with other terms" in failure.message, failure.retried) == (True, True)
        assert len(results(om, key, "id.small")) == 1
        run(task(9, "Ours"))
        stored = case(om, key, "id.small")
        assert (stored["parameterValues"][0]["value"], stored["description"]) == ("9", "Ours")

    @pytest.mark.parametrize(
        ("kind", "fields"),
        [("columnValuesToBeUnique", {}), ("columnValuesToBeNotNull", {"useDynamicAssertion": True})],
    )
    def test_a_persons_test_gets_no_result_of_the_declared_one(self, kind, fields, key, files, om, proxy):
        self.before_the_write(proxy, lambda: make_test(om, key, "mine", kind, "id", fields))
        test = QualityTest("t.csv", "columnValuesToBeNotNull", "id", name="mine")
        assert "with other terms" in fails(QualityTestsOperator, source=files, tests=[test]).message
        assert results(om, key, "id.mine") == []

    @pytest.mark.parametrize(("name", "column"), [("promise", "total"), ("another", "id")])
    @pytest.mark.needs("data contracts")
    def test_a_contract_is_not_taken_for_the_files(self, name, column, key, files, om, admin, proxy, tmp_path):
        def task(file, name, column):
            (tmp_path / file).write_text(f"table: t.csv\nname: {name}\nschema: [{{name: {column}}}]")
            return partial(QualityTestsOperator, source=files, contract=tmp_path / file)

        ours = task("ours.yaml", "promise", "id")
        proxy.on("PATCH", "/tables", just_before(lambda: run(task("theirs.yaml", name, column))))
        failure = fails(ours)
        assert ("with other terms" in failure.message, failure.retried) == (True, True)
        assert sum(path.endswith("/results") for _, path in proxy.writes) == 1
        if name == "promise":
            run(ours)
            stored = admin.ok("GET", f"/dataContracts/entity?entityId={om.table(key)['id']}&entityType=table")
            assert [it["name"] for it in stored["schema"]] == ["id"]


@pytest.mark.usefixtures("two_tables")
class TestEdges:
    @pytest.fixture
    def emit(self, om, unique):
        """With a mark of its own, or pruning would reach other tests' edges too."""

        def emit(*columns, source=A, target=B, **more):
            edge = Edge(om.fqn(source), om.fqn(target), columns={it: [it] for it in columns}, sql=more.pop("sql", None))
            run(EmitLineageOperator, edges=[edge], ownership_mark=unique, **more)

        return emit

    def test_an_edge_is_not_drawn_again_over_an_edit(self, emit, om, proxy):
        proxy.on("PUT", "/lineage", lost_reply_then(partial(edit_edge, om, A, B, "/description", "Mine")))
        emit("id")
        assert om.edge(A, B).get("description") == "Mine"

    def test_an_edge_that_is_edited_while_its_deletion_waits_stays(self, emit, om, proxy):
        emit("id")
        proxy.on("DELETE", "/lineage", busy_then(partial(edit_edge, om, A, B, "/description", "Mine")))
        emit("id", source=B, target=A, prune=True)
        assert (om.edge(A, B)["description"], om.links(A, B)) == ("Mine", [])

    @pytest.mark.parametrize(("columns", "sql"), [(["id"], "SELECT 1"), (["id", "email"], None)])
    def test_a_removal_that_is_accepted_but_not_made_fails(self, columns, sql, emit, proxy):
        emit("id", "email", sql="SELECT 1")
        proxy.on("PATCH", "/lineage", Reply(200))
        with pytest.raises(AirflowException, match="but still has it"):
            emit(*columns, sql=sql, prune=True)

    @pytest.fixture(params=["a new edge", "an edge from before the server noted times"])
    def any_age(self, request, proxy):
        def without_its_time(read):
            reply = read.forward()
            body = json.loads(reply.body)
            body.get("edge", {}).pop("updatedAt", None)
            return Reply.of(reply.status, body)

        if request.param != "a new edge":
            proxy.on("GET", "/getLineageEdge/", without_its_time, times=-1)

    def test_overlapping_runs_add_a_link_once(self, any_age, emit, om, proxy):
        emit("id")
        proxy.on("PATCH", "/lineage", just_before(partial(emit, "id", "email")))
        emit("id", "email")
        assert om.links(A, B) == [("email", "email"), ("id", "id")]

    @pytest.mark.parametrize("sql", ["SELECT email", None])
    def test_sql_that_a_person_has_just_written_is_neither_replaced_nor_pruned(self, any_age, sql, emit, om, proxy):
        emit("id", sql="SELECT 1")
        proxy.on("PATCH", "/lineage", just_before(partial(edit_edge, om, A, B, "/sqlQuery", "SELECT 'mine'")))
        emit("id", sql=sql, prune=True)
        assert om.edge(A, B).get("sqlQuery") == "SELECT 'mine'"


@pytest.mark.usefixtures("two_tables")
class TestRenames:
    @pytest.fixture(autouse=True)
    def _renamed(self, two_tables, lake, om):
        om.edit(A, description="Long ago")
        om.edit(A, "id", description="Long ago")
        for column in (None, "id"):
            om.tag(A, "Tier.Tier1", column)
        lake.rename(A, NEW)

    def test_edits_under_each_name_of_an_unfinished_one_are_all_kept(self, iceberg, ingest, om, proxy, person):
        om.draw(A, B)
        interrupt(iceberg, proxy, "DELETE", f"/tables/{om.table(A)['id']}")
        om.edit(A, description="On the old", owners=[{"id": person.id, "type": "user"}])
        om.untag(A, "Tier.Tier1")
        interrupt(iceberg, proxy, "PUT", "/lineage")
        om.edit(NEW, "id", description="On the new")
        om.untag(NEW, "Tier.Tier1", "id")
        ingest()
        table = om.table(NEW)
        assert (table["description"], table["columns"][0]["description"]) == ("On the old", "On the new")
        assert (om.tags(NEW), om.tags(NEW, "id"), table["owners"][0]["id"]) == ([], [], person.id)
        assert om.names() == ["b", "new"]
        proxy.reset()
        ingest()
        assert proxy.writes == []

    @pytest.mark.parametrize("third", ["sales.third", A])
    @pytest.mark.parametrize("broken", ["PATCH /tables/{}", "DELETE /tables/{}?", "POST /tables", "PUT /lineage"])
    def test_a_second_rename_before_the_first_has_ended_keeps_all(
        self, third, broken, lake, iceberg, ingest, om, proxy
    ):
        om.draw(A, B)
        om.edit(A, description="On the old")
        if broken == "POST /tables":  # which leaves no entity to edit
            om.edit(A, "id", description="On the new")
            om.draw(B, A)
        interrupt(iceberg, proxy, *broken.format(om.table(A)["id"]).split())
        for shown in {A, NEW}.intersection(f"sales.{it}" for it in om.names()):
            om.edit(shown, "id", description="On the new")
            om.draw(B, shown)
        lake.rename(NEW, third)
        ingest()
        table = om.table(third)
        assert (table["description"], table["columns"][0]["description"]) == ("On the old", "On the new")
        assert om.edge(third, B)
        assert om.edge(B, third)
        assert om.names() == sorted(["b", third.split(".")[1]])

    def test_a_rename_ends_although_the_source_leaves_out_its_old_name(self, lake, iceberg, om):
        narrow = replace(iceberg, exclude=[A])
        run(IngestTablesOperator, source=narrow)
        lake.rename(NEW, "sales.third")
        run(IngestTablesOperator, source=narrow)
        assert (om.names(), om.table("sales.third")["description"]) == (["b", "third"], "Long ago")

    def test_an_edit_just_before_the_old_name_goes_is_copied(self, ingest, om, proxy):
        def edit(request):
            if not request.path.endswith("/sampleData"):
                om.edit(A, description="Just in time")

        proxy.on("DELETE", "/tables", edit, times=2)
        ingest()
        assert (om.table(NEW)["description"], om.names()) == ("Just in time", ["b", "new"])

    @pytest.mark.needs("custom properties on columns")
    def test_a_columns_property_that_is_set_after_the_plan_follows(self, ingest, om, proxy):
        proxy.on("DELETE", "/sampleData", just_before(partial(om.edit, A, "id", extension={"basis": "consent"})))
        ingest()
        assert (om.part(NEW, "id")["extension"], om.names()) == ({"basis": "consent"}, ["b", "new"])

    def test_a_constraint_that_is_set_after_the_plan_follows(self, ingest, om, proxy):
        key = [{"constraintType": "UNIQUE", "columns": ["id"]}]
        proxy.on("DELETE", "/sampleData", just_before(partial(om.edit, A, tableConstraints=key)))
        ingest()
        assert om.table(NEW)["tableConstraints"] == key

    def test_an_edit_follows_to_a_name_that_another_table_has_just_left(self, lake, ingest, om, proxy):
        lake.rename(B, "sales.c")
        lake.rename(NEW, B)
        edit = just_before(partial(om.edit, A, description="Just in time"))
        proxy.on("DELETE", f"/tables/{om.table(A)['id']}/sampleData", edit)
        ingest()
        assert (om.table(B)["description"], om.names()) == ("Just in time", ["b", "c"])

    def test_a_copied_test_does_not_keep_a_tag_that_only_its_old_table_has(self, iceberg, ingest, om, proxy):
        om.add_test(A, "id")
        interrupt(iceberg, proxy, "PUT", CASES)
        for column in (None, "id"):
            om.untag(NEW, "Tier.Tier1", column)
        ingest()
        assert om.admin.ok("GET", f"{CASES}/name/{om.fqn(NEW)}.id.filled?fields=tags")["tags"] == []

    def test_an_edge_that_is_edited_after_it_was_recorded_is_recorded_again(self, ingest, om, proxy):
        om.draw(A, B)
        proxy.on("PATCH", om.table(A)["id"], just_before(partial(edit_edge, om, A, B, "/description", "Mine")))
        ingest()
        assert om.edge(NEW, B).get("description") == "Mine"

    @pytest.mark.parametrize("change", ["its column", "its name", "both"])
    def test_a_link_follows_a_change_at_its_other_end_while_no_entity_shows_it(
        self, change, lake, iceberg, ingest, om, proxy
    ):
        om.draw(A, B, [("email", "email")])
        interrupt(iceberg, proxy, "POST", "/tables")
        other, column = B if change == "its column" else "sales.c", "email" if change == "its name" else "mail"
        lake.rename(B, other)
        lake.alter(other, [plain()[0], field(2, column)])
        ingest(only=other)
        ingest()
        assert om.links(NEW, other) == [("email", column)]

    def test_an_edge_between_two_renamed_tables_is_drawn_by_the_later_run(self, lake, iceberg, ingest, om, proxy):
        om.draw(A, B, [("id", "id")], description="Mine")
        lake.rename(B, "sales.c")
        interrupt(iceberg, proxy, "POST", "/tables")
        for key in (NEW, "sales.c"):
            ingest(only=key)
        assert (om.edge(NEW, "sales.c")["description"], om.links(NEW, "sales.c")) == ("Mine", [("id", "id")])

    def test_a_deleted_copy_of_an_edge_stays_deleted_when_its_other_end_is_renamed(self, ingest, move, om, admin):
        om.draw(A, B)
        ingest()
        admin.ok("DELETE", f"/lineage/table/{om.table(NEW)['id']}/table/{om.table(B)['id']}")
        move(B, "sales.c")
        assert om.edge(NEW, "sales.c") is None

    def test_an_edit_of_a_restored_entity_before_its_table_is_back_is_kept(self, lake, iceberg, ingest, om, proxy):
        ingest()
        om.edit(NEW, description="Newer")
        lake.rename(NEW, A)
        interrupt(iceberg, proxy, "DELETE", f"/tables/{om.table(NEW)['id']}")
        om.edit(A, "id", description="On the restored")
        om.tag(A, "PII.Sensitive", "email")
        ingest()
        assert [om.part(A, it)["description"] for it in (None, "id")] == ["Newer", "On the restored"]
        assert (om.tags(A, "email"), om.names()) == (["PII.Sensitive"], ["a", "b"])


@pytest.mark.usefixtures("two_tables")
def test_a_role_leaves_one_team_only_once_the_other_has_it(om, admin, unique, team, person, proxy):
    other = admin.ok("PUT", "/teams", {"name": f"{unique}_other", "teamType": "Group", "users": [person.id]})
    restriction = {"select": Selector(service=unique), "tag": f"{unique}_access.Lake", "prune": True}
    restriction["search_access_control_is_on"] = True
    run(RestrictAccessOperator, teams=[team], **restriction)
    proxy.on("PATCH", f"/teams/{other['id']}", BROKEN, times=-1)
    fails(RestrictAccessOperator, teams=[other["name"]], **restriction)
    assert person("GET", om.route(A)).status_code == 403


def test_a_sample_that_is_gone_is_taken_again(bucket, files, om, admin):
    key = csv_table(bucket, files, "id\n1\n")
    run(SampleDataOperator, source=files)
    admin.ok("DELETE", f"/tables/{om.table(key)['id']}/sampleData")
    run(SampleDataOperator, source=files)
    assert om.sample(key)["rows"] == [["1"]]


def test_its_own_suggestion_does_not_cost_a_task_its_sample(bucket, files, om, proxy):
    key = csv_table(bucket, files, "id,mail\n1,a@example.com\n2,b@example.com\n")
    proxy.on("PATCH", "/tables", lose_reply)
    run(SampleDataOperator, source=files)
    assert om.sample(key)["rows"] == [["1", "********"], ["2", "********"]]


def consumer_of_two_tables(monkeypatch, service):
    table = {"kind": "table", "at": now() - 1000, "service": service, "schema": "sales"}
    records = [table | {"table": name, "columns": [{"name": "id", "type": "int"}]} for name in "ab"]
    return consumer_of(monkeypatch, service, records)


def consumer_of(monkeypatch, service, records):
    topic = MemoryTopic(records, {})
    monkeypatch.setattr("airflow_provider_omgov.addons.kafka_reports.open_topic", lambda _: topic)
    billing = {"key_conn_id": connect(monkeypatch, "key", conn_type="generic", password=KEY), "services": [service]}
    return partial(ConsumeReportsOperator, topic="reports", applications={"billing": billing}, batch_size=1)


@pytest.mark.usefixtures("two_tables")
def test_a_report_that_is_overtaken_as_it_is_written_still_adds_its_links(om, unique, proxy, monkeypatch):
    def reporting(column, age):
        edge = {"source": om.fqn(A), "target": om.fqn(B), "columns": {column: [column]}}
        return consumer_of(monkeypatch, unique, [{"kind": "lineage", "at": now() - age, "edges": [edge]}])

    proxy.on("PATCH", "/tables", just_before(lambda: run(reporting("email", 1000))))
    run(reporting("id", 9000))
    assert om.links(A, B) == [("email", "email"), ("id", "id")]


def test_a_consumer_reads_on_once_an_outage_has_passed(om, unique, proxy, monkeypatch):
    proxy.on("GET", "/policies", BROKEN)
    run(consumer_of_two_tables(monkeypatch, unique))
    assert om.names() == ["a", "b"]


def test_after_sigterm_a_consumer_writes_no_more_and_its_retry_does_the_rest(om, unique, proxy, monkeypatch):
    consumer = consumer_of_two_tables(monkeypatch, unique)
    task = consumer(task_id="task")
    proxy.on("POST", "/tables", just_before(task.on_kill))
    failure = fails(lambda **_: task)
    assert ("was stopped" in failure.message, failure.retried, om.names()) == (True, True, ["a"])
    run(consumer)
    assert om.names() == ["a", "b"]
