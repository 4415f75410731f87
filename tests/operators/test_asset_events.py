"""Airflow keeps no event of a task that fails, so the next run that succeeds announces its changes."""

import pytest

from airflow_provider_omgov.operators import IngestTablesOperator, ingest
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from tests.support.dag_run import events_of
from tests.support.proxy import Reply

FAILURES = (AirflowException, AirflowFailException)


@pytest.fixture
def announced(files):
    def announced(succeed=True, **arguments):
        events = events_of(IngestTablesOperator(task_id="ingest", source=files, **arguments), succeed=succeed)
        return sorted((it["fqn"].split('"')[1], it["action"]) if "fqn" in it else ("", it["changed"]) for it in events)

    return announced


@pytest.fixture
def write(bucket):
    def write(*names, text="id,name\n1,x\n2,y\n"):
        for name in names:
            (bucket / name).write_text(text)

    return write


def test_the_good_table_of_a_failed_run_is_announced_once(write, announced, proxy, admin, unique):
    write("good.csv")
    write("broken.csv", text="")
    for _ in range(2):
        with pytest.raises(FAILURES):
            announced()
    write("broken.csv")
    assert announced(dry_run=True) == []
    assert announced() == [("broken.csv", "created"), ("good.csv", "created")]
    proxy.reset()
    assert (announced(), proxy.writes) == ([], [])
    assert not admin.ok("GET", f"/databases/name/{unique}.default?fields=extension").get("extension")


def test_a_deletion_is_announced_even_by_a_run_that_changes_nothing(write, bucket, announced):
    write("a.csv", "gone.csv")
    announced()
    (bucket / "gone.csv").unlink()
    write("broken.csv", text="")
    with pytest.raises(FAILURES):
        announced()
    (bucket / "broken.csv").unlink()
    assert announced() == [("gone.csv", "deleted")]


def test_events_are_kept_until_airflow_has_them(write, announced):
    write("a.csv")
    announced(succeed=False)
    assert announced() == [("a.csv", "created")]


def test_a_run_that_loses_the_server_after_its_write_loses_no_event(write, announced, proxy):
    def land_and_cut_off(request):
        request.forward()
        proxy.on("*", "", down, times=-1)
        return down

    down = Reply.of(500, {"message": "down"})
    write("a.csv")
    proxy.on("PUT", "/tables/bulk", land_and_cut_off)
    with pytest.raises(FAILURES):
        announced()
    proxy.reset()
    assert announced() == [("a.csv", "created")]


def test_a_note_that_is_refused_stops_nothing_and_is_tried_again(write, announced, proxy):
    write("a.csv")
    write("broken.csv", text="")
    proxy.on("PATCH", "/databases/", Reply.of(403, {"message": "no"}))
    with pytest.raises(FAILURES):
        announced()
    assert announced(only=["a.csv"]) == [("a.csv", "created")]


def test_the_note_names_only_as_many_tables_as_get_events(write, announced, monkeypatch):
    monkeypatch.setattr(ingest, "MAX_EVENTS", 2)
    write("a.csv", "b.csv", "c.csv")
    announced(succeed=False)
    write("d.csv")
    assert announced() == [("", 4), ("a.csv", "created"), ("b.csv", "created")]


def test_shards_keep_their_own_notes_until_there_are_fewer(write, announced):
    write(*(names := [f"{letter}.csv" for letter in "abcdefghi"]))
    first, *others = (announced(succeed=False, shard=(index, 3)) for index in range(3))
    assert all((first, *others))
    assert announced(shard=(0, 3)) == first
    assert sorted(first + announced()) == [(name, "created") for name in names]
