import logging

import pytest

from airflow_provider_omgov.operators import EmitLineageOperator
from airflow_provider_omgov.spec.edge import Edge
from tests.support.payloads import column
from tests.support.tasks import counts, fails, run

TABLES = {"orders": "id buyer Amount", "people": "id name 도시", "dest": "k v w", "dir/a.csv": "k"}


@pytest.fixture
def arguments(put_table, unique):
    for name, columns in TABLES.items():
        put_table(name, list(map(column, columns.split())))
    return {"service": unique, "schema": "sales", "dialect": "postgres"}


@pytest.fixture
def into_dest(om):
    """Each source of `dest`, with its links as `from>to`."""
    return lambda: {
        name: " ".join(map(">".join, om.links(f"sales.{name}", "sales.dest")))
        for name in TABLES
        if om.edge(f"sales.{name}", "sales.dest")
    }


CASES = {
    "insert into dest (k, v) select id, amount * 2 + buyer from orders": {"orders": "Amount>v buyer>v id>k"},
    "insert into sales.dest select buyer, id as k from default.sales.orders": {"orders": "buyer>k id>v"},
    "INSERT INTO DEST SELECT * FROM ORDERS": {"orders": "Amount>w buyer>v id>k"},
    "insert into dest (v, w) select amount, name from orders o join people p on p.id = o.buyer where 도시 = 'x'": {
        "orders": "Amount>v",
        "people": "name>w",
    },
    "insert into dest (k) select id from orders where buyer in (select id from people)": {
        "orders": "id>k",
        "people": "",
    },
    "insert into dest select id, buyer from orders union all select id, name from people": {
        "orders": "buyer>v id>k",
        "people": "id>k name>v",
    },
    'create table dest as select "도시" as v, count(*) as w from people group by 1': {"people": "도시>v"},
    "create or replace view dest (k, v) as select sales.people.id, name from sales.people": {"people": "id>k name>v"},
    "create view dest as with people as (select buyer as b from orders), c as (select * from people) "
    "select b as k from c": {"orders": "buyer>k"},
    "with big as (select id, amount from orders) insert into dest (k, w) select * from big": {
        "orders": "Amount>w id>k"
    },
    "with orders as (select id from orders) insert into dest (k) select id from orders": {"orders": "id>k"},
    "insert into dest (k, v) select a.name, b.name from people a join people b on a.id = b.id": {
        "people": "name>k name>v"
    },
    "merge into dest using (select id, amount + 1 as a from orders) s on dest.k = s.id when matched then "
    "update set v = s.a when not matched then insert (k, v) values (s.id, s.a)": {"orders": "Amount>v id>k"},
    "merge into dest o using people p on o.k = p.id when matched then update set w = p.name": {"people": "name>w"},
    "update dest set v = people.name from people where people.id = dest.k": {"people": "name>v"},
    'insert into dest (k) select k from "dir/a.csv"': {"dir/a.csv": "k>k"},
    "insert into dest (k, v) select o.id, dest.v from orders o join dest on dest.k = o.id": {"orders": "id>k"},
    "begin; create temp table t as select * from orders; create temporary table u (a int, b text); insert"
    " into u select t.amount, name from t join people on buyer = people.id; insert into dest (v, w) "
    "select * from u; commit": {
        "orders": "Amount>v",
        "people": "name>w",
    },
    "create table stage as select id as k from people; delete from dest; insert into dest select k from "
    "stage; drop table stage": {"people": "id>k"},
    "create table next as select name as v from people; drop table dest; alter table next rename to dest": {
        "people": "name>v"
    },
    "insert into dest (k, v) select (select max(id) from orders), (select min(buyer) from orders)": {
        "orders": "buyer>v id>k"
    },
    "select id as k into temp t from orders; insert into dest select * from t;;": {"orders": "id>k"},
}


@pytest.mark.parametrize("sql", CASES)
def test_statements_give_their_column_links(arguments, into_dest, sql):
    run(EmitLineageOperator, sql=sql, **arguments)
    assert into_dest() == CASES[sql]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("sparksql", "use sales; insert overwrite table dest partition (k = 1) select `buyer`, amount from orders"),
        ("starrocks", "insert into sales.dest (v, w) select `buyer`, amount from sales.orders"),
        ("tsql", "select buyer, amount into #t from sales.orders; insert into sales.dest (v, w) select * from #t"),
        ("snowflake", "insert into SALES.DEST (V, W) select BUYER, AMOUNT from SALES.ORDERS"),
        ("ansi", "\ufeff-- a; b\r\ninsert into sales.dest (v, w) select buyer, amount from sales.orders"),
    ],
)
def test_other_dialects(arguments, into_dest, dialect, sql):
    run(EmitLineageOperator, sql=sql, **{**arguments, "dialect": dialect, "schema": None})
    assert into_dest() == {"orders": "Amount>w buyer>v"}


def test_tables_that_rows_only_pass_through_are_counted_as_skipped(arguments, into_dest):
    sql = """create table stage as select name as v from people;
        alter table dest rename to dest_old;
        create table dest as select * from stage;
        alter table nowhere rename to elsewhere"""
    report = run(EmitLineageOperator, sql=sql, **arguments)
    assert (into_dest(), counts(report)) == ({"people": "name>v"}, {"created": 1, "skipped": 3})


def test_literals_and_comments_reach_no_edge_and_no_log(arguments, om, caplog, proxy):
    caplog.set_level(logging.INFO)
    run(
        EmitLineageOperator,
        sql="/* s3cr3t */ insert into dest (k) select id from people where name = 's3cr3t';"
        "alter role x password 's3cr3t'",
        **arguments,
    )
    failure = fails(EmitLineageOperator, sql="insert into dest select 's3cr3t' from from", **arguments)
    assert "name = ?" in om.edge("sales.people", "sales.dest")["sqlQuery"]
    assert "s3cr3t" not in f"{caplog.text} {failure} {[request.body for request in proxy.requests]}"


@pytest.mark.parametrize(
    ("sql", "changed", "said"),
    [
        ("insert into dest\nselec id from orders", {}, "cannot be read as postgres SQL at line 2"),
        ("insert into dest select id from ordrs", {}, "sales.orders"),
        ("create table dets as select id from orders", {}, "sales.dest"),
        ("insert into dest (k) select amout from orders", {}, 'did you mean "amount"'),
        ("insert into dest (kk) select id from orders", {}, 'no column "kk"'),
        ("insert into dest select id from orders", {"schema": None}, "set schema"),
        ("insert into dest select id from orders", {"dialect": "postgress"}, 'did you mean "postgres"'),
        ("insert into dest select id from orders", {"service": None}, "needs service"),
        ("select 1", {}, "give no edge"),
        ("insert into dest select id from orders, people", {}, '"id" cannot be traced to one table'),
        ("call load_all()", {}, "cannot be read from CALL"),
        ("create table dest as with x as (delete from people returning id k) select * from x", {}, "WITH that changes"),
        ("set search_path to other; insert into dest select * from people", {}, "other.people"),
    ],
)
def test_what_cannot_be_read_is_named(arguments, sql, changed, said):
    assert said in fails(EmitLineageOperator, sql=sql, **(arguments | changed)).message


MORE = [
    (
        "spark",
        "merge into dest d using (select id k, name v from people) s on d.k = s.k when matched then update set *",
        "id>k name>v",
    ),
    ("bigquery", "merge dest d using people s on d.k = s.id when not matched then insert row", "id>k name>v 도시>w"),
    (
        "snowflake",
        "merge into dest using people p on k = id when not matched then insert values (1, p.id || p.name)",
        "id>v name>v",
    ),
    ("postgres", "update dest set (v, w) = (select name, id from people p where p.id = dest.k)", "id>w name>v"),
    ("mysql", "update dest d join people p on p.id = d.k set d.v = p.name", "name>v"),
    ("mysql", "update people p join dest d on 1 set d.v = p.name", "name>v"),
    ("postgres", "insert into dest (k, v) values (1, (select name from people limit 1))", "name>v"),
    ("postgres", "insert into dest as d (w, v) select id, name from people on conflict do nothing", "id>w name>v"),
    ("postgres", "insert into dest select x.n from people p, lateral (select p.name n) x", "name>k"),
    ("spark", "insert into dest select name.given, t from people lateral view explode(id) x as t", "id>v name>k"),
    ("trino", "insert into dest select t from people cross join unnest(name) as x(t)", "name>k"),
    ("postgres", "insert into dest select t from people, unnest(name) t", "name>k"),
    ("bigquery", "insert into dest select t from people, unnest(name) as t", "name>k"),
    ("snowflake", "insert into dest select f.value from people, lateral flatten(input => name) f", "name>k"),
    ("postgres", "insert into dest WITH Orders AS (select name id from people) select id from orders", "name>k"),
    ("postgres", "create temp table people as select 1 id; insert into dest select id from sales.people", "id>k"),
    (
        "postgres",
        "create temp table x (like people); insert into x select * from people; insert into dest select name from x",
        "name>k",
    ),
    (
        "postgres",
        "insert into dest select x.a, y.a from (select a from (select id a from people) q) x, (select a from (select name a from people) q) y",
        "id>k name>v",
    ),
]


@pytest.mark.parametrize(("dialect", "sql", "links"), MORE)
def test_no_link_is_lost_or_crossed(arguments, into_dest, dialect, sql, links):
    run(EmitLineageOperator, sql=sql, **{**arguments, "dialect": dialect})
    assert into_dest() == {"people": links}


@pytest.mark.parametrize(
    ("source", "retried"),
    [("{}.default.sales.ordrs", False), ("{}.default.sales.orders_eu", True), ("s3://drop/new.csv", True)],
)
def test_an_unknown_table_is_retried_unless_it_is_mistyped(arguments, unique, source, retried):
    edge = Edge(source.format(unique), f"{unique}.default.sales.dest")
    assert fails(EmitLineageOperator, edges=[edge]).retried is retried


def test_a_table_that_a_script_makes_may_be_ingested_later(arguments):
    assert fails(EmitLineageOperator, sql="create table daily as table orders", **arguments).retried
