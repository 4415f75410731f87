"""What is sent to each engine, and what is refused before anything is. No engine runs here."""

import random
import socket
import subprocess
import sys

import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.measuring.engines import table as engine_table
from airflow_provider_omgov.jobs.rows.measuring.engines.table import EngineTable
from airflow_provider_omgov.jobs.rows.quality.definitions import DEFINITIONS
from airflow_provider_omgov.jobs.rows.quality.parameters import Parameters
from airflow_provider_omgov.operators import ProfileTablesOperator
from airflow_provider_omgov.sources.tables import ColumnSpec, Facts, Pin, Snapshot, TableSpec
from tests.jobs.rows.engines.support import ODD_TEXTS, subject
from tests.sources.iceberg.builder import field
from tests.support.measuring import iceberg_table
from tests.support.tasks import connect, fails

DIALECTS = ("spark", "trino", "starrocks")
COLUMNS = tuple(
    ColumnSpec(name=name, data_type=kind, type_text=kind.lower(), field_id=number)
    for number, (name, kind) in enumerate({"id": "LONG", "text": "STRING", "real": "DOUBLE"}.items())
)


class Recorder:
    """Answers the first query, which checks the table, and notes the others."""

    catalog = "lake"

    def __init__(self, dialect, rows=3, text=engine_table._ODD_TEXT):
        self.dialect, self.sent, self._first = dialect, [], pa.table({"rows": [rows], "text": [text]})

    def run(self, sql, seconds):
        self.sent.append(sql)
        return self._first if len(self.sent) == 1 else pa.table({"counted": [0]})


def opened(engine):
    by_id = {it.field_id: it for it in COLUMNS}
    pin = Pin(identifier=("sales", "t"), snapshot_id=42, columns=by_id, defaults=frozenset(), rows=3)
    return EngineTable(
        Snapshot(TableSpec(columns=COLUMNS), lambda: Facts(rows=3), None), pin, lambda _: True, engine, 1
    )


def outcome(engine, kind, path="", **parameters):
    it = subject(opened(engine), path=path, parameters=Parameters(parameters))
    return it.outcome(DEFINITIONS[kind].check(it))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_parameter_stays_text(dialect):
    rng = random.Random(0)
    pieces = [it for it in ODD_TEXTS if "\0" not in it] + ["')) FROM other --", "/*", "`", "\\'"]
    values = {"".join(rng.choices(pieces, k=4)) for _ in range(200)}
    outcome(engine := Recorder(dialect), "columnValuesToBeInSet", "text", allowedValues=repr(values), matchEnum="false")
    assert values == {it.name for it in sqlglot.parse_one(engine.sent[-1], dialect).find(exp.In).expressions}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_query_reads_only_the_pinned_table(dialect):
    query = "WITH other AS (SELECT /*+ hint */ id FROM sales.t) SELECT * FROM other WHERE id IN (SELECT id FROM this)"
    outcome(engine := Recorder(dialect), "tableCustomSQLQuery", sqlExpression=query)
    tables = [it for it in sqlglot.parse_one(engine.sent[-1], dialect).find_all(exp.Table) if it.name != "omgov_0"]
    assert [(it.catalog, it.db, it.name, it.args["version"].expression.name) for it in tables] == [
        ("lake", "sales", "t", "42")
    ] * 2
    assert "hint" not in engine.sent[-1]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT * FROM hr.salaries", "only its own table"),
        ("SELECT * FROM sales.t.files", "only its own table"),
        ('SELECT * FROM parquet."/tmp/x"', "only its own table"),
        ("SELECT * FROM range(9)", "not allowed"),
        ("SELECT reflect('java.lang.System', 'getenv') FROM this", "reflect is not allowed"),
        ("SELECT my_function(id) FROM this", "not allowed"),
        ("SELECT _file FROM this", "cannot be looked up"),
        ("SELECT '${env:HOME}' FROM this", "not allowed"),
        ("SELECT TRANSFORM(id) USING 'cat' FROM this", "cannot be read"),
        ("DELETE FROM this", "single SELECT"),
        ("SELECT real::TEXT FROM this", "in its own way"),
        ("SELECT real::INT FROM this", "use round"),
        ("SELECT (id / 2)::INT FROM this", "use round"),
        ("WITH a AS (SELECT real * 2 AS x FROM this) SELECT 'a' || x FROM a", "in its own way"),
        ("SELECT real // 2 FROM this", "with fractions"),
        ("SELECT text::DATE - DATE '2024-01-01' FROM this", "use date_diff"),
        ("SELECT id + text FROM this", "not valid in DuckDB"),
        ("SELECT split_part(text, '', 1) FROM this", "split_part by an empty"),
        ("SELECT regexp_replace(text, 'a', text) FROM this", "replacement must be plain text"),
        ("SELECT regexp_matches(text, text) FROM this", "plain text"),
        ("SELECT regexp_matches(text, '(?m)^a') FROM this", r"the same as \(\?m\)"),
        (f"SELECT {'nullif(' * 30}real{', %s)' * 30} FROM this".replace("%s", "'NaN'::DOUBLE"), "nested too deeply"),
    ],
)
def test_a_query_is_refused_unsent(query, cause):
    engine = Recorder("spark")
    with pytest.raises(ConfigurationError, match=cause):
        outcome(engine, "tableCustomSQLQuery", sqlExpression=query)
    assert len(engine.sent) == 1


@pytest.mark.parametrize("value", ["now() - INTERVAL 1 DAY", "round(real)::INT", "real::TEXT::DOUBLE", "id || text"])
def test_a_cast_that_is_the_same_everywhere_is_sent(value):
    outcome(engine := Recorder("spark"), "tableCustomSQLQuery", sqlExpression=f"SELECT {value} FROM this")
    assert len(engine.sent) == 2


@pytest.mark.parametrize(("answer", "cause"), [({"rows": 2}, "shows 2 of the 3 rows"), ({"text": "x"}, "changes text")])
def test_an_engine_that_hides_rows_or_changes_text_is_refused(answer, cause):
    with pytest.raises(ConfigurationError, match=cause):
        opened(Recorder("trino", **answer))


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@pytest.mark.parametrize(
    ("fields", "cause", "is_retried"),
    [
        *(({"conn_type": it}, "cannot be reached", True) for it in ("spark_connect", "trino", "mysql")),
        ({"conn_type": "postgres"}, "which is no engine", False),
        ({"conn_type": "trino", "extra": {"catlog": "lake"}}, 'did you mean "catalog"', False),
        ({"conn_type": "trino", "password": "a-secret", "extra": {"protocol": "http"}}, "in the clear", False),
    ],
)
def test_a_wrong_connection(fields, cause, is_retried, iceberg, lake_folder, closed_port, monkeypatch):
    iceberg_table(lake_folder, iceberg, [field(1, "id", "long")], [(1,)])
    connect(monkeypatch, "far", host="127.0.0.1", port=closed_port, login="omgov", **fields)
    failure = fails(ProfileTablesOperator, source=iceberg, engine="far")
    assert cause in failure.message
    assert failure.retried == is_retried


def test_files_have_no_engine():
    source = FileSource(service="files", uri="s3://bucket/")
    assert "only with an Iceberg source" in fails(ProfileTablesOperator, source=source, engine="far").message


def test_sparks_client_loads_in_a_process_that_has_no_script():
    code = "import sys, airflow_provider_omgov.runtime.engines.spark; print(hasattr(sys, 'ps1'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
