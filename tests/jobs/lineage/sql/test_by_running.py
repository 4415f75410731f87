"""The tracer's links are those that a real database makes. `SCRIPTS=5000 pytest …` tries more."""

import os
import re
from contextlib import closing

import duckdb
import psycopg2
import pytest

from tests.jobs.lineage.sql.generator import SOURCES, TARGET, Generator
from tests.support.lake import stack_setting
from tests.support.tracing import Tables, trace

SCRIPTS = int(os.environ.get("SCRIPTS", "200"))
TABLES = Tables({name: " ".join(columns) for name, columns in SOURCES.items()} | {"dst": f"k {' '.join(TARGET)}"})


def moved(cursor, statements):
    """The links that the marks in `dst` show after the statements. All of it is rolled back."""
    cursor.execute("begin; create schema lineage_by_running; set search_path = lineage_by_running")
    try:
        for name, columns in SOURCES.items():
            marks = ", ".join(f"'<{name}.{it}>'::text as {it}" for it in columns)
            cursor.execute(f"create table {name} as select {marks}")
        cursor.execute(f"create table dst (k int unique, {', '.join(f'{it} text' for it in TARGET)})")
        cursor.execute("insert into dst (k) values (0)")
        for statement in statements:
            cursor.execute(statement)
        cursor.execute("select * from dst")
        names = [it[0] for it in cursor.description]
        cells = (cell for row in cursor.fetchall() for cell in zip(names, row, strict=True))
        return {f"{mark}>dst.{name}" for name, value in cells for mark in re.findall(r"<(.+?)>", str(value))}
    finally:
        cursor.execute("rollback")


def compare(cursor, dialect):
    links = 0
    for seed in range(SCRIPTS):
        statements = Generator(seed, dialect).script()
        script, expected = ";\n".join(statements), moved(cursor, statements)
        traced = trace(script, dialect, TABLES)
        assert (traced.failures, traced.links) == ([], expected), f"seed {seed}:\n{script}"
        links += len(expected)
    assert links > 2 * SCRIPTS


def test_on_duckdb():
    with duckdb.connect(config={"threads": 1}) as connection:
        compare(connection, "duckdb")


@pytest.mark.stack
def test_on_postgres():
    address = {"host": "127.0.0.1", "port": stack_setting("POSTGRES_PORT"), "user": "postgres"}
    with closing(psycopg2.connect(**address, options="-c jit=off")) as connection:
        connection.autocommit = True
        compare(connection.cursor(), "postgres")
