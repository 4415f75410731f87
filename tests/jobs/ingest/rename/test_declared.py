"""A task's tests stay its own as their table or column is renamed."""

from functools import partial

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.operators import QualityTestsOperator
from tests.support.measuring import case, make_test
from tests.support.payloads import add
from tests.support.scripted_lake import field
from tests.support.tasks import fails, killed_after, run

A, B, RANGE = "sales.a", "sales.b", "columnValuesToBeBetween"


def columns(first="x", second="y", parent="s"):
    return [field(1, first, "long"), field(2, second, "long"), field(3, parent, [field(4, "n", "long")])]


def declared(key, column, bound):
    return QualityTest(key, RANGE, column, {"minValue": bound}, name="range", description=f"From {bound}")


def terms(om, key, test):
    stored = case(om, key, test)
    return stored["parameterValues"][0]["value"], stored.get("description")


@pytest.fixture
def check(lake, ingest, iceberg):
    lake.create(A, columns())
    ingest()
    return partial(run, QualityTestsOperator, source=iceberg, allow_empty=True)


@pytest.mark.parametrize("key", [A, B])
@pytest.mark.parametrize(("old", "new"), [("x", "z"), ("s.n", "t.n")])
def test_the_task_still_changes_and_retires_its_test(check, move, om, key, old, new):
    check(tests=[declared(A, old, 1)])
    move(A, key, columns("z", parent="t"))
    check(tests=[declared(key, new, 2)])
    assert terms(om, key, f"{new[0]}.range") == ("2", "From 2")
    check()
    assert om.tests(key) == []


@pytest.mark.parametrize(("key", "theirs"), [(A, "x.range_2"), (B, "x.range")])
def test_a_swap_does_not_give_the_task_a_persons_test(check, move, om, key, theirs):
    check(tests=[declared(A, "x", 1)])
    make_test(om, A, "range", RANGE, "y", minValue=1)
    move(A, key, columns("y", "x"))
    check()
    assert om.tests(key) == [theirs]


def test_a_persons_test_stays_theirs_where_the_task_once_had_one(check, move, om):
    check(tests=[declared(A, "x", 1)])
    move(A, B)
    check()
    om.admin.ok("DELETE", f"/dataQuality/testCases/{make_test(om, B, 'range', RANGE, 'x')['id']}?hardDelete=true")
    make_test(om, B, "range", RANGE, "x", minValue=1)
    move(B, A)
    check()
    assert om.tests(A) == ["x.range"]


def test_a_persons_edit_of_the_test_is_still_told_apart(check, move, iceberg, om, admin):
    check(tests=[declared(A, "x", 1)])
    edits = [add("/description", "Theirs"), add("/parameterValues", [{"name": "minValue", "value": "7"}])]
    admin.ok("PATCH", f"/dataQuality/testCases/{case(om, A, 'x.range')['id']}", edits)
    move(A, A, columns("z"))
    failure = fails(QualityTestsOperator, source=iceberg, tests=[declared(A, "z", 2)])
    assert "changed its parameters" in failure.message
    assert terms(om, A, "z.range") == ("7", "Theirs")


def test_a_test_that_was_declared_under_the_other_name_is_the_tasks_after_a_rename_back(check, move, om):
    check(tests=[declared(A, "x", 1)])
    move(A, B)
    check(tests=[declared(B, "x", 2), declared(B, "y", 2)])
    move(B, A)
    check(tests=[declared(A, "x", 3), declared(A, "y", 3)])
    assert terms(om, A, "x.range") == terms(om, A, "y.range") == ("3", "From 3")


def test_tests_that_stay_with_a_name_in_a_swap_of_tables_stay_the_tasks(check, lake, ingest, om):
    lake.create(B, columns())
    ingest()
    check(tests=[declared(A, "x", 1), declared(B, "x", 2)])
    lake.swap(A, B)
    ingest()
    check(tests=[declared(A, "x", 3), declared(B, "x", 4)])
    assert [terms(om, key, "x.range") for key in (A, B)] == [("3", "From 3"), ("4", "From 4")]


@pytest.mark.parametrize("suffix", ["", "_new"])
def test_the_claim_survives_a_run_that_is_cut_short_after_any_write(check, lake, iceberg, ingest, om, proxy, suffix):
    keys = [f"sales.t{number}" for number in range(10)]
    for key in keys:
        lake.create(key, columns())
    ingest()
    check(tests=[declared("sales.t*", "x", 1)])
    for writes, key in enumerate(keys, 1):
        lake.alter(key, columns("z"))
        lake.rename(key, key + suffix)
        was_cut = killed_after(writes, proxy, source=iceberg)
        ingest()
    assert not was_cut
    check(tests=[declared("sales.t*", "z", 2)])
    for key in keys:
        assert (om.tests(key + suffix), terms(om, key + suffix, "z.range")) == (["z.range"], ("2", "From 2"))
