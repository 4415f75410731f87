"""OpenLineage events and SQL scripts, against a catalog that has every table."""

import json

import sqlglot
from hypothesis import example, given
from hypothesis import strategies as st
from sqlglot import exp

from airflow_provider_omgov.jobs.lineage import events
from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.sql.script import gather as gather_sql
from airflow_provider_omgov.openmetadata.entities import Asset, Column
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import LineageSpec
from tests.fuzz.support import SECRET, fuzz, garbled, mutated, or_refused, soup


class Everything:
    def resolve(self, dataset):
        return self.table([dataset.name])

    def resolve_all(self, datasets):
        return {it: self.resolve(it) for it in datasets}

    def has_database(self, service, name):
        return False

    def table(self, place):
        return StoredAsset.of(
            Asset(kind="table", id=place[-1], name=place[-1], fqn=place[-1], columns=[Column(name=it) for it in "xy"])
        )


SOURCE = {"namespace": f"postgres://me:{SECRET}@db", "name": "a"}
FACETS = {
    "columnLineage": {
        "fields": {"y": {"inputFields": [{**SOURCE, "field": "x", "transformations": [{"type": "DIRECT"}]}]}}
    },
    "symlinks": {"identifiers": [{"namespace": "hive://m", "name": "s.b", "type": "TABLE"}]},
}
ENTRY = {
    **{"type": "DATASET", "namespace": "s3://b", "name": "b", "inputs": [{"type": "JOB"}]},
    "fields": {"y": {"inputs": [{**SOURCE, "type": "DATASET", "field": "x"}]}},
}
EVENT = {
    "eventType": "COMPLETE",
    "run": {"runId": "1"},
    "job": {"namespace": "n", "name": "j", "facets": {"lineage": {"entries": [ENTRY]}}},
    "inputs": [SOURCE],
    "outputs": [{"namespace": "s3://b", "name": "b", "facets": FACETS}],
}


def assert_no_secret(flows):
    assert SECRET.lower() not in str([flows.findings, [flow.sql for flow in flows]]).lower()


@fuzz(100)
@given(mutated(EVENT))
def test_a_damaged_event_costs_only_itself(event):
    flows, good = Flows(), EVENT | {"run": {"runId": "2"}}
    events.gather([event, good], Everything(), flows)
    assert ("x", "y") in {flow.name: flow.columns for flow in flows}["a -> b"]
    assert_no_secret(flows)


@fuzz(30)
@given(
    st.lists(st.dictionaries(st.text(max_size=2), st.text(max_size=2), max_size=2), min_size=1, max_size=3),
    st.sampled_from(["", "\n", "\r\n", None]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_events_come_back_from_any_layout(given, separator, encoding):
    text = json.dumps(given, indent=1) if separator is None else separator.join(map(json.dumps, given))
    assert events.read_events(text.encode(encoding), "e.json") == given


@fuzz(50)
@given(garbled(json.dumps(EVENT), soup(*'{}[]",:\\\0\n', most=2)))
@example("[" * 100_000)
@example("1" * 5000)
def test_a_damaged_file_of_events_is_refused_or_read(text):
    with or_refused():
        assert isinstance(events.read_events(text.encode(), "e.json"), list)


SCRIPTS = [
    f"INSERT INTO b ( x , y ) SELECT x , '{SECRET}' FROM a WHERE y = '{SECRET}'",
    "CREATE TEMPORARY TABLE t AS SELECT * FROM a ; ALTER TABLE t RENAME TO u ; "
    "INSERT INTO b SELECT * FROM u ; DROP TABLE u",
    f"MERGE INTO b USING a ON a.x = b.x WHEN MATCHED THEN UPDATE SET y = '{SECRET}' "
    "WHEN NOT MATCHED THEN INSERT ( x ) VALUES ( a.x )",
    "WITH c AS ( SELECT x FROM a UNION ALL SELECT y FROM a ) "
    f"UPDATE b SET ( x , y ) = ( SELECT x , '{SECRET}' FROM c )",
    "USE s ; CREATE VIEW b ( x ) AS SELECT a.x FROM a JOIN UNNEST ( a.y ) AS n ( y ) ON TRUE GROUP BY 1",
]
TOKENS = sorted({token for script in SCRIPTS for token in script.split()})


@st.composite
def scripts(draw):
    tokens = draw(st.sampled_from(SCRIPTS)).split()
    for _ in range(draw(st.integers(1, 2))):
        at = draw(st.sampled_from(range(len(tokens) + 1)))
        tokens[at : at + draw(st.integers(0, 3))] = draw(st.lists(st.sampled_from(TOKENS), max_size=1))
    return " ".join(tokens)


def is_a_name(text, dialect):
    """In some places SQL takes a quoted text for a name, and names are shown."""
    try:
        statements = filter(None, sqlglot.parse(text, read=dialect.replace("ansi", "")))
    except Exception:
        return False
    return any(SECRET in name.name for it in statements for name in it.find_all(exp.Identifier, exp.Table))


@fuzz(200)
@given(scripts(), st.sampled_from(["ansi", "postgres", "spark", "starrocks", "trino"]))
@example("WITH c AS (SELECT x FROM a UNION ALL SELECT FROM a) UPDATE b SET (x, y) = (SELECT x, 1 FROM c)", "ansi")
def test_damaged_sql_gives_edges_or_findings_and_no_literal(text, dialect):
    flows = Flows()
    gather_sql(
        LineageSpec(claimant="test", sql=text, service="s", database="d", schema="s", dialect=dialect),
        Everything(),
        flows,
    )
    assert all(set(pair) <= {"x", "y"} for flow in flows for pair in flow.columns)
    if not is_a_name(text, dialect):
        assert_no_secret(flows)
