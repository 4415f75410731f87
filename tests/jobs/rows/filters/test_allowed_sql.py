from functools import reduce

import duckdb
import pytest
import sqlglot
from sqlglot import exp

from airflow_provider_omgov.jobs.rows.filters import allowed_sql
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import RefusedSqlError

PLACE = ("lake", "default", "sales", "orders")
COLUMNS = ("id", "Amount", "day", "address")
ROWS = """
    SELECT * FROM (VALUES (1, 5, DATE '2024-01-01', {'city': 'Seoul'}), (1, -5, DATE '2024-01-02', {'city': 'Oslo'}),
    (2, NULL, DATE '2024-02-02', NULL)) AS t(id, "Amount", day, address)
"""


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as it:
        it.execute(f"CREATE SCHEMA sales; CREATE TABLE sales.orders AS {ROWS}")
        it.execute(f"CREATE TABLE this AS {ROWS}; CREATE TABLE orders AS {ROWS}; CREATE TABLE stored AS {ROWS}")
        yield it


@pytest.mark.parametrize(
    "text",
    [
        "SELECT * FROM this WHERE amount < 0; -- refunds",
        "select o.id from sales.orders o where o.address.city like 'S%'",
        "SELECT orders.id FROM Sales.Orders WHERE address.city = 'Oslo'",
        "SELECT id, count(*) AS n FROM orders GROUP BY id HAVING n > 1 ORDER BY n",
        "SELECT id FROM this GROUP BY 1 HAVING sum(amount) = 0",
        "WITH orders AS (SELECT id FROM this WHERE id > 1) SELECT * FROM orders",
        "WITH a AS (SELECT id FROM this), b AS (SELECT * FROM a) SELECT * FROM b JOIN a USING (id)",
        "SELECT id FROM this a WHERE EXISTS (SELECT 1 FROM this b WHERE b.id = a.id AND b.day > a.day)",
        "SELECT id FROM this UNION SELECT amount FROM this ORDER BY id",
        "SELECT id FROM this QUALIFY row_number() OVER (PARTITION BY id ORDER BY day) > 1",
        "SELECT count(*) FILTER (WHERE day < now() - INTERVAL 3 DAY AND extract(month FROM day) = 1) FROM this",
        "SELECT date_trunc('month', day), amount::DECIMAL(9, 2) FROM this WHERE id IN (SELECT max(id) FROM this)",
    ],
)
def test_an_allowed_query_keeps_its_meaning_and_reads_only_the_given_rows(database, text):
    checked = allowed_sql.reading(allowed_sql.query(text, PLACE, COLUMNS), sqlglot.select("*").from_("stored"))
    assert {it.name for it in checked.find_all(exp.Table) if not it.name.startswith("omgov_")} == {"stored"}
    found, expected = (sorted(database.sql(it).fetchall(), key=repr) for it in (checked.sql("duckdb"), text))
    assert found == expected != []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SELECT * FROM hr.salaries", "only its own table"),
        ("SELECT * FROM hr.orders", "only its own table"),
        ("SELECT * FROM sales.orders.files", "only its own table"),
        ('SELECT * FROM "orders$files"', "only its own table"),
        ("SELECT * FROM 'other.parquet'", "only its own table"),
        ("SELECT * FROM this WHERE id IN (SELECT id FROM other)", "only its own table"),
        ("SELECT * FROM this JOIN other USING (id)", "only its own table"),
        ("WITH other AS (SELECT * FROM other) SELECT * FROM other", "only its own table"),
        ("SELECT * FROM (WITH other AS (SELECT 1 AS a) SELECT a FROM other) x, other", "only its own table"),
        ("WITH RECURSIVE a AS (SELECT 1 AS n) SELECT * FROM a", "RECURSIVE"),
        ("SELECT * FROM read_csv('other.csv')", "function read_csv"),
        ("SELECT reflect('a', 'b') FROM this", "function reflect"),
        ("SELECT udfs.lower(id) FROM this", "not allowed|must be a name"),
        ("SELECT current_user", "not allowed|no column|looked up"),
        ("SELECT _file FROM this", "_file"),
        ("SELECT this._file FROM this", "_file"),
        ("SELECT id FROM this GROUP BY id HAVING some_variable > 1", "some_variable"),
        ("SELECT id FROM this ORDER BY some_variable", "some_variable"),
        ("SELECT $1 FROM this", "not allowed"),
        ("SELECT '${spark.app.name}' FROM this", "not allowed"),
        ("SELECT id::my_type FROM this", "type"),
        ("SELECT date_trunc('a b', day) FROM this", "unit"),
        ("SELECT id FROM this WHERE id IN other", "brackets"),
        ("SELECT * INTO copy FROM this", "INTO"),
        ("DELETE FROM this", "single SELECT"),
        ("SELECT 1; SELECT 2", "single statement"),
        ("SELECT " + "(" * 3000 + "1" + ")" * 3000, "cannot be read"),
        ("SELECT " + "1 + " * 500 + "1", "levels"),
        ("SELECT " + " " * 20_000 + "1", "longer than"),
    ],
    ids=lambda it: it[:60],
)
def test_a_query_that_could_read_anything_else_is_refused(text, words):
    with pytest.raises(RefusedSqlError, match=words):
        allowed_sql.query(text, PLACE, COLUMNS)


def test_comments_are_dropped():
    assert "note" not in allowed_sql.query("SELECT id /* note */ FROM this -- note", PLACE, COLUMNS).sql("spark")


@pytest.mark.parametrize("text", ["id IN (SELECT 1)", "sum(id) > 1", "random() < 0.5", "id = 1; id = 2", "", "id = 1)"])
def test_a_condition_is_on_one_row(text):
    with pytest.raises(RefusedSqlError):
        allowed_sql.condition(text)


@pytest.mark.parametrize("text", ["name = 'Kim", "name = 'Kim' AND", "name 'Kim' = = 1", "odd('Kim')"])
def test_a_refusal_quotes_no_value(text):
    with pytest.raises(RefusedSqlError) as refusal:
        allowed_sql.condition(text)
    assert "Kim" not in str(refusal.value)


@pytest.mark.parametrize("level", ["nullif({}, 1)", "({} BETWEEN 0 AND 1)", "CASE {} WHEN 1 THEN 1 WHEN 2 THEN 2 END"])
def test_a_filter_that_doubles_at_each_level_is_refused_before_it_is_planned(level):
    def nested(levels):
        return f"{reduce(lambda inner, _: level.format(inner), range(levels), 'id')} IS NULL"

    allowed_sql.condition(nested(5))
    with pytest.raises(RefusedSqlError, match="nested too deeply"):
        allowed_sql.condition(nested(16))
