"""The work grows with the text, and what is past a limit is refused. Work is counted in function calls, not timed."""

import gc
import sys

import pytest

from tests.support.tracing import Tables, trace

WIDE = " ".join(f"c{it}" for it in range(1000))
TABLES = Tables({"src": "id email", "dst": "id email", "wide": WIDE, "copy": WIDE})


def chained(count, step="select id + email id, id * email email from c{0}"):
    steps = "".join(f", c{it + 1} as ({step.format(it)})" for it in range(count))
    return f"insert into dst with c0 as (select * from src){steps} select id, email from c{count}"


SHAPES = {
    "chained CTEs": chained,
    "CTEs that are read twice": lambda n: chained(n, "select a.id, b.email from c{0} a, c{0} b"),
    "IN list": lambda n: f"insert into dst select id from src where id in ({', '.join(map(str, range(n)))})",
    "UNION ALL": lambda n: "insert into dst " + " union all ".join(["select * from src"] * n),
    "sum": lambda n: f"insert into dst select {' + '.join(['id'] * n)} from src",
    "joins": lambda n: (
        "insert into dst select s.id from src s" + "".join(f" join src t{it} on true" for it in range(n))
    ),
    "columns": lambda n: f"insert into copy select {', '.join(WIDE.split()[:n])} from wide",
    "statements": lambda n: "".join(f"insert into dst select id a{it} from src;" for it in range(n)),
}


def calls(script):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event == "call"

    gc.disable()  # a collection would count the finalizers of other tests' objects
    sys.setprofile(note)
    try:
        traced = trace(script, "spark", TABLES)
    finally:
        sys.setprofile(None)
        gc.enable()
    assert (traced.failures, bool(traced.links)) == ([], True)
    return count


@pytest.mark.parametrize("shape", SHAPES)
def test_each_further_part_costs_the_same(shape):
    calls(SHAPES[shape](100))  # fills the caches, whatever ran before
    small, middle, large = (calls(SHAPES[shape](size)) for size in (20, 60, 100))
    assert large - middle < 1.1 * (middle - small)


@pytest.mark.parametrize(("shape", "size"), [("chained CTEs", 1000), ("IN list", 50_000), ("UNION ALL", 2000)])
def test_large_scripts_are_traced(shape, size):
    traced = trace(SHAPES[shape](size), "postgres", TABLES)
    assert (traced.failures, "src.id>dst.id" in traced.links) == ([], True)
    assert len(traced.sql[0]) <= 100_000


def test_the_deepest_nesting_that_is_allowed_is_traced():
    for script in (
        f"select {'lower(' * 100}id{')' * 100} from src",
        f"{'select id from (' * 100}table src{') q' * 100}",
    ):
        assert trace(f"insert into dst {script}", "postgres", TABLES).links == {"src.id>dst.id"}


PAST_A_LIMIT = {
    "2,000,000 characters": lambda: " " * 2_000_001,
    "500,000 words and signs": lambda: f"select {'1,' * 250_000}1",
    "100 brackets": lambda: f"select {'(' * 101}1{')' * 101}",
    "nests too deep": lambda: f"select {'case when a then ' * 2000}1{' end' * 2000}",
    "20,000 columns": lambda: chained(40, "select * from c{0} a, c{0} b"),
    "10,000,000 steps": lambda: f"insert into copy select {'x, ' * 999}x from (select hash(*) x from wide)",
    "too long to parse": lambda: f"select 1 from src{' join src' * 40}",
    "after 100 failures": lambda: "call p();" * 200,
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_what_is_past_a_limit_is_refused(limit):
    traced = trace(PAST_A_LIMIT[limit](), "spark", TABLES)
    assert (limit in traced.failures[-1], traced.edges) == (True, set())
