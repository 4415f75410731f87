"""No literal and no comment reaches an edge, whichever way its SQL comes."""

import logging
import random

import pytest

from airflow_provider_omgov import Edge
from airflow_provider_omgov.jobs.lineage.flows import Flow
from airflow_provider_omgov.jobs.lineage.redaction import MAX_SQL_CHARACTERS, redact
from airflow_provider_omgov.operators import EmitLineageOperator
from tests.support.payloads import column
from tests.support.tasks import counts, fails, run

RAW = """select "Mail" from a where pw = 'hunter2' and pin = 4711 -- hunter2"""
REDACTED = 'select "Mail" from a where pw = ? and pin = ?'

# For each dialect, the ways in which it writes a literal or a comment.
HIDING_PLACES = {
    "postgres": ["'{}'", "'a''{}'", "'{}\\'", "E'a\\'{}'", "$${}'$$", "$t$ $$ {} $t$", "U&'{}'", "/* /* */ {} */"],
    "mysql": ["'a\\'{}'", '"{}"', '"a\\"{}"', "# it's {}\n", "_utf8'{}'", "/*! {} */", "/* /* {} */", "x'4711'"],
    "spark": ["r'{}\\'", '"it\'s {}"', "'a\\'{}'", "4711L", "select /*+ {} */", "`it's`"],
    "bigquery": ["'''it's\n{}'''", '"""a"{}"""', "b'{}'", "# {}\n"],
    "snowflake": ["// it's {}\n", "$$it's {}$$", "'a\\'{}'", '"it\'s"'],
    "tsql": ["N'{}'", "[it's]", "0x4711", "'{}\\'", "#t"],
    "oracle": ["q'[it's {}]'", "nq'!it's {}!'", "'{}'"],
}


@pytest.mark.parametrize("dialect", HIDING_PLACES)
def test_no_mix_of_a_dialects_literals_shows_one_even_if_cut_short(dialect):
    chance = random.Random(dialect)
    pieces = [*HIDING_PLACES[dialect], "-- it's {}\n", "4711", "1.4711e3", "select", "call", "a", ",", "(", ";", "="]
    for _ in range(300):
        sql = " ".join(chance.choices(pieces, k=chance.randint(1, 8))).replace("{}", "hunter2")
        for text in (sql, sql[: chance.randrange(len(sql))]):
            shown = redact(text) + redact(text, dialect=dialect)
            assert "hun" not in shown, text
            assert "47" not in shown, text


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        (
            "select t1.a, `b c`\n  -- why\n  from t1 group by 1, 2 limit 5",
            "select t1.a, `b c`\n  from t1 group by 1, 2 limit ?",
        ),
        ("select a\0", "select a"),
        ("no SQL ((( at 'all' ever", "no SQL ((( at ? ever"),
        ('select "id" from t where pw = "hunter2"', 'select "id" from t where pw = ?'),
        (f"a in ({', '.join(['7'] * 500)})", "a in (?, …)"),
    ],
)
def test_the_rest_stays_as_it_was_written(sql, shown):
    assert redact(sql, {"id"}) == shown == redact(shown, {"id"})


def test_very_long_sql_is_cut():
    shown = redact(f"select {'a' * (MAX_SQL_CHARACTERS - 15)}, 'hunter2 hunter2'")
    assert shown.endswith("a, ?…")


@pytest.fixture
def ends(put_table, om):
    for name in "ab":
        put_table(name, [column("Mail")])
    return om.fqn("sales.a"), om.fqn("sales.b")


@pytest.mark.parametrize("way", ["edges", "e.yaml", "e.csv"])
def test_a_declared_edge_sends_and_logs_no_literal(ends, way, om, proxy, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, "airflow_provider_omgov")
    (tmp_path / "e.yaml").write_text(f"- source: {ends[0]}\n  target: {ends[1]}\n  sql: |\n    {RAW}\n")
    (tmp_path / "e.csv").write_text('source,target,sql\n{},{},"{}"\n'.format(*ends, RAW.replace('"', '""')))
    given = {"edges": [Edge(*ends, sql=RAW)]} if way == "edges" else {"file": tmp_path / way}
    report = run(EmitLineageOperator, **given)
    assert om.edge("sales.a", "sales.b")["sqlQuery"] == REDACTED
    assert "hunter2" not in f"{report} {caplog.text} {[request.body for request in proxy.requests]}"


def test_a_file_without_a_header_is_not_quoted(ends, tmp_path, caplog):
    (tmp_path / "e.csv").write_text("{},{},select 'hunter2'\n".format(*ends))
    assert "hunter2" not in f"{fails(EmitLineageOperator, file=tmp_path / 'e.csv').message} {caplog.text}"


@pytest.mark.parametrize("sql_now", [RAW, None])
def test_sql_that_was_stored_raw_is_replaced(ends, sql_now, om, monkeypatch, proxy):
    with monkeypatch.context() as patch:
        patch.setattr(Flow, "redacted", lambda _, sql: sql)
        run(EmitLineageOperator, edges=[Edge(*ends, sql=RAW)])
    assert om.edge("sales.a", "sales.b")["sqlQuery"] == RAW
    assert counts(run(EmitLineageOperator, edges=[Edge(*ends, sql=sql_now)])) == {"updated": 1}
    assert om.edge("sales.a", "sales.b")["sqlQuery"] == REDACTED
    proxy.reset()
    run(EmitLineageOperator, edges=[Edge(*ends, sql=sql_now)])
    assert proxy.writes == []


def test_a_persons_sql_is_left_as_it_is(ends, om):
    om.draw("sales.a", "sales.b", sqlQuery=RAW)
    run(EmitLineageOperator, edges=[Edge(*ends)])
    assert om.edge("sales.a", "sales.b")["sqlQuery"] == RAW
