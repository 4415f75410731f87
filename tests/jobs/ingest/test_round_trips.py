"""What people change while a table or a test is away is how it comes back."""

import time
from dataclasses import replace
from functools import partial
from itertools import count

import pytest

from airflow_provider_omgov import Edge, QualityTest
from airflow_provider_omgov.operators import EmitLineageOperator, IngestTablesOperator, QualityTestsOperator
from tests.support.measuring import CASES, case, make_test
from tests.support.payloads import add, label
from tests.support.proxy import Reply
from tests.support.scripted_lake import field
from tests.support.tasks import fails, killed_after, run

A, B, OTHER = "sales.a", "sales.b", "sales.other"
RANGE = "columnValuesToBeBetween"
EDITS = {"description": "Mine", "displayName": "Nice", "dimensionColumns": ["y"]}


def columns(first="x", second="y", kind="long"):
    return [field(1, first, kind), field(2, second, "long")]


@pytest.fixture(autouse=True)
def _tables(lake, ingest):
    lake.create(A, columns())
    lake.create(OTHER, columns())
    ingest()


@pytest.fixture
def check(iceberg):
    return partial(run, QualityTestsOperator, source=iceberg, allow_empty=True)


class TestEdges:
    def test_a_rename_back_that_is_cut_short_after_any_write_brings_the_newer_edits(
        self, lake, iceberg, ingest, move, om, proxy
    ):
        for writes in count(1):
            lake.create(key := f"sales.t{writes}", columns())
            ingest()
            om.draw(OTHER, key, [("x", "x")], description="Older", sqlQuery="select 1")
            move(key, away := f"{key}_away")
            om.draw(OTHER, away, [("y", "x")], description="Newer")
            lake.rename(away, key)
            was_cut = killed_after(writes, proxy, source=iceberg)
            ingest()
            edge = om.edge(OTHER, key)
            assert (edge["description"], edge.get("sqlQuery"), om.links(OTHER, key)) == ("Newer", None, [("y", "x")])
            if not was_cut:
                break
        assert writes > 4

    def test_a_link_stays_with_a_column_that_swapped_names_meanwhile(self, move, om):
        om.draw(A, OTHER, [("x", "x")])
        move(A, B)
        move(B, B, columns("y", "x"))
        move(B, A)
        assert om.links(A, OTHER) == [("y", "x")]

    @pytest.mark.parametrize("writes", [1, 2, 99])
    def test_a_change_at_the_other_end_does_not_bring_the_older_text_back(
        self, lake, iceberg, ingest, move, om, proxy, writes
    ):
        om.draw(A, OTHER, [("x", "x")], description="Older")
        move(A, B)
        move(OTHER, OTHER, columns("z"))
        om.draw(B, OTHER, [("x", "z")], description="Newer")
        lake.rename(B, A)
        killed_after(writes, proxy, source=iceberg)
        ingest()
        assert om.edge(A, OTHER)["description"] == "Newer"

    @pytest.mark.parametrize("first_back", [None, A, OTHER])
    def test_both_ends_return_with_the_newer_text(self, lake, ingest, move, om, first_back):
        om.draw(A, OTHER, description="Older")
        for key in (A, OTHER):
            move(key, f"{key}_away")
        om.draw(f"{A}_away", f"{OTHER}_away", description="Newer")
        for key in sorted((A, OTHER), key=lambda it: it != first_back):
            lake.rename(f"{key}_away", key)
            if key == first_back:
                ingest()
        ingest()
        assert om.edge(A, OTHER)["description"] == "Newer"

    def test_one_to_a_dropped_table_waits_for_it(self, lake, ingest, move, om):
        om.draw(A, OTHER)
        move(A, B)
        dropped = lake.drop(OTHER)
        ingest()
        move(B, A)
        lake.put_back(OTHER, dropped)
        ingest()
        assert om.edge(A, OTHER)

    @pytest.mark.parametrize("is_return", [False, True])
    def test_one_to_a_table_that_is_dropped_in_the_same_run_is_copied_first(self, lake, ingest, move, om, is_return):
        om.draw(A, OTHER)
        old, new = (B, A) if is_return else (A, B)
        if is_return:
            move(A, B)
        lake.rename(old, new)
        dropped = lake.drop(OTHER)
        ingest()
        lake.put_back(OTHER, dropped)
        ingest()
        assert om.edge(new, OTHER)

    def test_one_to_a_table_that_returns_in_the_same_run_has_the_newer_text(self, lake, ingest, move, om, proxy):
        om.draw(A, OTHER, description="Older")
        move(A, B)
        om.draw(B, OTHER, description="Newer")
        slow, dropped = om.table(OTHER)["id"], lake.drop(OTHER)
        ingest()
        lake.rename(B, A)
        lake.put_back(OTHER, dropped)
        proxy.on("PUT", "/tables/restore", lambda it: slow in str(it.body) and time.sleep(1.5), times=-1)
        ingest()
        assert om.edge(A, OTHER)["description"] == "Newer"

    def test_the_report_names_one_that_cannot_follow_as_its_other_end_is_dropped(self, lake, ingest, om):
        om.draw(A, OTHER)
        lake.drop(OTHER)
        ingest()
        lake.rename(A, B)
        (retired,) = [it for it in ingest()["changes"] if it["action"] == "deleted"]
        assert f"left on the old table: its edge with the deleted {om.fqn(OTHER)}" in retired["detail"]

    def test_a_deleted_one_stays_deleted(self, move, om, admin):
        om.draw(A, OTHER)
        move(A, B)
        admin.ok("DELETE", f"/lineage/table/{om.table(B)['id']}/table/{om.table(OTHER)['id']}")
        move(B, A)
        assert om.edge(A, OTHER) is None

    @pytest.mark.parametrize(("text", "links"), [("Newest", []), ("Older", [("x", "y")])])
    def test_an_edit_of_one_that_is_only_just_back_is_kept(self, lake, iceberg, ingest, move, om, proxy, text, links):
        om.draw(A, OTHER, description="Older")
        move(A, B)
        lake.rename(B, A)
        proxy.on("DELETE", "/lineage", Reply.of(403, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
        om.draw(A, OTHER, links, description=text)
        ingest()
        assert (om.edge(A, OTHER)["description"], om.links(A, OTHER)) == (text, links)

    def test_an_edit_is_kept_where_the_server_does_not_date_edges(self, lake, iceberg, ingest, move, om, proxy):
        def undated(request):
            reply = request.forward()
            return replace(reply, body=reply.body.replace(b'"updatedAt"', b'"at"'))

        om.draw(A, OTHER)
        move(A, B)
        lake.rename(B, A)
        proxy.on("DELETE", "/lineage", Reply.of(403, {"message": "no"}), times=-1)
        fails(IngestTablesOperator, source=iceberg)
        proxy.reset()
        proxy.on("GET", "/lineage", undated, times=-1)
        om.draw(A, OTHER, [("x", "y")])
        ingest()
        assert om.links(A, OTHER) == [("x", "y")]

    def test_another_table_that_gets_the_name_gets_its_edges(self, lake, ingest, move, om):
        om.draw(A, OTHER)
        lake.create("sales.staged", columns())
        move(A, B)
        move("sales.staged", A)
        assert om.edge(A, OTHER)

    @pytest.mark.parametrize("is_upstream", [False, True])
    def test_one_that_a_person_drew_after_a_task_let_go_is_not_pruned(self, move, om, is_upstream):
        def ends(key):
            return (key, OTHER) if is_upstream else (OTHER, key)

        emit = partial(run, EmitLineageOperator, prune=True)
        emit(edges=[Edge(*map(om.fqn, ends(A)))])
        move(A, B)
        emit(edges=[Edge(*map(om.fqn, ends(B)[::-1]))])
        assert om.edge(*ends(B)) is None
        om.draw(*ends(B))
        move(B, A)
        emit(edges=[Edge(*map(om.fqn, ends(A)[::-1]))])
        assert om.edge(*ends(A))


@pytest.mark.parametrize("returns_as", [A, B])
@pytest.mark.parametrize("writes", [1, 2, 99])
def test_a_dropped_table_returns_without_the_tests_that_were_deleted_before(
    lake, iceberg, ingest, move, check, om, admin, proxy, returns_as, writes
):
    check(tests=[QualityTest(A, RANGE, "y", {"minValue": 1}, name="pruned")])
    check()
    admin.ok("DELETE", f"{CASES}/{make_test(om, A, 'unwanted', 'tableRowCountToEqual', value=1)['id']}")
    make_test(om, A, "range", RANGE, "x", minValue=1)
    move(A, A, columns("z"))
    dropped = lake.drop(A)
    ingest()
    lake.put_back(returns_as, dropped)
    killed_after(writes, proxy, source=iceberg)
    ingest()
    assert om.tests(returns_as) == ["z.range"]
    assert "pending" not in om.table(returns_as)["extension"]["omgov"]


@pytest.mark.parametrize("connection", ["openmetadata_default", "as_admin"])
@pytest.mark.parametrize("edits", [{}, pytest.param(EDITS, marks=pytest.mark.needs("a test's dimensions"))])
def test_a_test_that_is_declared_again_has_the_tasks_new_text_or_else_a_persons(check, om, admin, connection, edits):
    def declare(*bounds):
        tests = [QualityTest(A, RANGE, "x", {"minValue": it}, name="range", description=f"From {it}") for it in bounds]
        check(tests=tests, openmetadata_conn_id=connection)

    declare(1)
    if edits:
        admin.ok("PATCH", f"{CASES}/{case(om, A, 'x.range')['id']}", [add(f"/{it}", edits[it]) for it in edits])
    declare()
    for bound in (2, 3):
        declare(bound)
        assert case(om, A, "x.range").items() >= ({"description": f"From {bound}"} | edits).items()


def test_a_pruning_that_is_cut_short_still_knows_the_tasks_text(check, iceberg, om, proxy):
    def declared(text):
        return [QualityTest(A, RANGE, "x", {"minValue": 1}, name="range", description=text)]

    kept = [QualityTest(A, RANGE, "y", {"minValue": 1}, name="range")]
    check(tests=kept + declared("Older"))
    refusal = Reply.of(403, {"message": "no"})
    proxy.on("PATCH", "/tables/", lambda _: om.tests(A) == ["y.range"] and refusal, times=-1)
    fails(QualityTestsOperator, source=iceberg, tests=kept)
    proxy.reset()
    check(tests=kept)
    check(tests=declared("Newer"))
    assert case(om, A, "x.range")["description"] == "Newer"


@pytest.mark.needs("If-Match")  # only such a patch is never folded into the one before
def test_a_cleared_description_does_not_return_with_a_column_of_another_type(move, om):
    om.edit(A, "x", description="Wrong")
    move(A, B)
    om.edit(B, "x", description="")
    move(B, A, columns(kind="string"))
    assert not om.part(A, "x").get("description")


def test_a_header_that_changes_back_keeps_the_newer_of_two_tags_that_clash(bucket, files, om):
    def export(header):
        (bucket / "a.csv").write_text(f"id,{header}\n1,x\n")
        run(IngestTablesOperator, source=files)

    export("mail")
    om.tag("bucket.a.csv", "PersonalData.Personal", "mail")
    export("email")
    om.edit("bucket.a.csv", "email", tags=[label("PersonalData.SpecialCategory")])
    export("mail")
    assert om.tags("bucket.a.csv", "mail") == ["PersonalData.SpecialCategory"]
