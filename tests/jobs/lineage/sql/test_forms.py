"""Each form of SQL gives exactly its links, or is refused."""

from pathlib import Path

import pytest
from sqlglot import Dialects, exp

from airflow_provider_omgov.jobs.lineage.sql import clauses
from airflow_provider_omgov.jobs.lineage.sql.statements import Statement
from tests.support.tracing import Tables, trace

TABLES = Tables(
    dict.fromkeys(["src", "dst", "other", "ice.s.src", "ice.s.dst"], "id email city")
    | {"nest": "id xs ys rows:k,v addr:zip,town m:map"}
)


def cases(file):
    for line in (Path(__file__).parent / file).read_text().splitlines():
        if line and not line.startswith("#"):
            dialect, _, rest = line.partition(" | ")
            script, _, expected = rest.rpartition(" |")
            yield pytest.param(dialect, script.replace("\\n", "\n"), expected.strip(), id=f"{dialect}: {script}")


def in_full(link):
    source, target = link.split(">")
    return f"{source if '.' in source else f'src.{source}'}>{target if '.' in target else f'dst.{target}'}"


@pytest.mark.parametrize(("dialect", "script", "expected"), list(cases("traced.txt")))
def test_a_form_gives_exactly_its_links(dialect, script, expected):
    links = {in_full(it) for it in expected.split() if not it.endswith(".")}
    edges = {it[:-1] for it in expected.split() if it.endswith(".")}
    edges |= {">".join(end.rpartition(".")[0] for end in link.split(">")) for link in links}
    traced = trace(script, dialect, TABLES)
    assert (traced.failures, traced.links, traced.edges) == ([], links, edges)


@pytest.mark.parametrize(("dialect", "script", "said"), list(cases("refused.txt")))
def test_a_form_is_refused_without_its_literals(dialect, script, said, caplog):
    traced = trace(script, dialect, TABLES)
    assert said in "".join(traced.failures[:1])
    assert "hunter2" not in f"{traced} {caplog.text}".lower()


@pytest.mark.parametrize("dialect", [it.value or "ansi" for it in Dialects if it.value != "prql"])
def test_every_dialect_reads_a_plain_script(dialect):
    script = "drop table x; insert into dst (city) select email from src where id = 'hunter2' -- hunter2"
    traced = trace(script, dialect, TABLES)
    assert traced.links == {"src.email>dst.city"}
    assert traced.sql == ["insert into dst (city) select email from src where id = ?"]


EVERY_NODE = """
    insert into dst with c as (select * from src) select id from c join (select 1 a) q on true, unnest(email) u,
      lateral (values (1)) v union select 1 intersect select 1 except select 1 on conflict do nothing returning id;
    update dst set id = 1; merge into dst using src on true when matched then delete; create table dst clone src;
    select * into dst from src; with c as (select 1) delete from dst;
    insert into dst select * from src pivot (max(id) for city in ('a')); insert into dst select 1 from table(flatten(1))
"""


@pytest.mark.parametrize("kind", clauses.KNOWN, ids=lambda it: it.__name__)
def test_a_clause_that_a_later_sqlglot_adds_is_refused(kind, monkeypatch):
    parse = Statement.parse

    def with_new_clause(statement):
        tree = parse(statement)
        for node in [it for it in tree.walk() if type(it) is kind]:
            node.set("novelty", True)
        return tree

    assert trace(EVERY_NODE, "snowflake", TABLES).failures == []
    monkeypatch.setattr(Statement, "parse", with_new_clause)
    assert "the NOVELTY of this" in str(trace(EVERY_NODE, "snowflake", TABLES).failures)


def test_a_node_that_a_later_sqlglot_adds_is_refused(monkeypatch):
    class Novelty(exp.Expression):
        pass

    parse = Statement.parse
    for kind in (exp.Upper, exp.Subquery, exp.Select, exp.Insert):
        swap = lambda node, kind=kind: Novelty(**node.args) if isinstance(node, kind) else node  # noqa: E731
        monkeypatch.setattr(Statement, "parse", lambda it, swap=swap: parse(it).transform(swap))
        traced = trace("insert into dst select upper(id) from (select id from src) q", "ansi", TABLES)
        assert "cannot be read from NOVELTY" in traced.failures[0]


def test_a_failed_statement_leads_to_no_wrong_edge():
    after = "; insert into dst select id from src"
    for failing in ("create temp table src as select * from nowhere", "create temp table src as selec 1 2", "use $x"):
        traced = trace(failing + after, "postgres", TABLES)
        assert (len(traced.failures), traced.edges) == (2, set())


def test_a_failure_names_its_script_among_several():
    traced = trace(["create temp table t as table src", "insert into dst table t;\ncall p()"], "postgres", TABLES)
    assert (traced.failures[0].partition(":")[0], traced.edges) == ("sql 2, line 2", {"src>dst"})
