"""The files that people write: lineage, glossaries, tests, contracts, query logs and stock configs."""

import csv
import io
import json
from datetime import datetime
from types import SimpleNamespace

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from airflow_provider_omgov import Edge
from airflow_provider_omgov.addons.sdk_workflows import config, query_log
from airflow_provider_omgov.jobs.govern.glossary.entries import Pairing
from airflow_provider_omgov.jobs.govern.glossary.job import read_terms
from airflow_provider_omgov.jobs.govern.glossary.merge import TermImport
from airflow_provider_omgov.jobs.govern.glossary.rows import TermRow, read_rows
from airflow_provider_omgov.jobs.govern.glossary.tree import Tree
from airflow_provider_omgov.jobs.lineage.declared import read_edges
from airflow_provider_omgov.jobs.rows.quality.contract_files import read_contracts
from airflow_provider_omgov.jobs.rows.quality.declarations import read_tests
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.properties import Property
from airflow_provider_omgov.sources.documents import read_yaml
from airflow_provider_omgov.spec.sdk_secrets import masked
from tests.fuzz.support import NAMES, SECRET, fuzz, garbled, mutated, or_refused, soup

YAML = soup(
    *"[]{}:,-?|>#'\"\n\t%@`~ a",
    *(": ", "- ", "\n  ", "&a ", "*a ", "<<: ", "---\n", "!!set ", "!!omap ", "!!int ", "!!null ", "!!map "),
    *('"\\ud800"', '"\\UFFFFFFFF"', '"\\0"'),
    most=5,
)
CELLS = st.text("ab 역,;|\t\"'\n#.", max_size=6).map(lambda text: f"x{text}x")


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def as_yaml(document):
    return yaml.safe_dump(document, allow_unicode=True).encode("utf-8-sig")


def damaged(document):
    return mutated(document).map(as_yaml) | garbled(yaml.safe_dump(document), YAML).map(str.encode)


@fuzz(150)
@given(YAML, st.sampled_from(["", "*", "!", "&", "!!", "!a!", "%", '"\\']), YAML)
@example("", "*", "")
@example("", "!", "")
@example("- " * 600, "", "")
@example("&a [*a, ", "", "]")
@example('["\\UFFFFFFFF", ', "", "]")
@example('["\\ud800", ', "", "]")
@example("!!set {", "", "}")
def test_yaml_is_refused_without_its_values_or_read_as_plain_data(before, start, after):
    with or_refused():
        document = read_yaml(f"password: {before}{start}{SECRET}{after}".encode(), "f.yaml")
        assert json.loads(json.dumps(document, ensure_ascii=False).encode()) == document


def test_an_emoji_that_json_escaped_is_one_character():
    assert read_yaml(json.dumps(["🚌"]).encode(), "f.yaml") == ["🚌"]


@fuzz(40)
@given(
    st.lists(st.builds(Edge, NAMES, NAMES, st.dictionaries(NAMES, st.lists(NAMES, max_size=2), max_size=2)), max_size=2)
)
def test_edges_come_back_from_yaml(edges):
    entries = [{"source": it.source, "target": it.target, "columns": it.columns} for it in edges]
    assert read_edges(yaml.safe_dump(entries).encode(), "e.yaml", {}) == edges


@fuzz(50)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS, CELLS), min_size=1, max_size=4))
def test_edges_come_back_from_csv(rows):
    found = read_edges(as_csv([("source", "target", "source_column", "target_column"), *rows]), "e.csv", {})
    assert found == [Edge(source, target, {to: column}) for source, target, column, to in rows]


@fuzz(80)
@given(damaged({"edges": [{"source": "a", "target": "b", "columns": {"c": ["d"], "e": "f"}, "sql": "SELECT 1"}]}))
def test_a_damaged_lineage_file_is_refused_or_gives_whole_edges(data):
    with or_refused():
        for edge in read_edges(data, "e.yaml", {}):
            assert all(isinstance(it, str) for it in (edge.source, edge.target, edge.sql or "", *edge.columns))


TEST = {"test": "columnValuesToBeInSet", "column": "c", "parameters": {"allowedValues": ["a"]}, "warn": True}
CONTRACT = {
    "table": "a.t",
    "schema": [{"name": "c", "type": "decimal(9, 2)", "required": True}],
    "tests": [TEST],
    "freshness": {"max_age": "2h", "column": "at"},
}


@fuzz(120)
@given(damaged(CONTRACT), damaged([{"table": "a.t", **TEST}]))
def test_damaged_declarations_are_refused_or_can_be_stored(contract, tests):
    for read in (lambda: read_contracts(contract, "c.yaml")[0].tests, lambda: read_tests(tests, "t.yaml")):
        with or_refused():
            for test in read():
                assert names.entity_name(test.name) == test.name != ""
                assert all(isinstance(it, str) for it in test.parameters.values())


@st.composite
def forests(draw):
    """Paths of terms with distinct names."""
    paths = []
    for name in draw(
        st.lists(st.text("ab. 역,", max_size=3).map(lambda it: f"t{it}t"), min_size=1, max_size=6, unique=True)
    ):
        paths.append((*draw(st.sampled_from([(), *paths])), name))
    return draw(st.permutations(paths))


@fuzz(60)
@given(forests(), st.booleans())
def test_terms_find_their_parents_in_any_order(paths, in_full):
    parents = [names.join("g", *path[:-1]) if in_full else "".join(path[-2:-1]) for path in paths]
    rows, _ = read_rows(as_csv([("name", "parent"), *zip((it[-1] for it in paths), parents, strict=True)]), "g.csv", {})
    tree = Tree("g", None, Pairing("g", "task", []).entries(rows))
    read_terms(TermImport(None, tree, "task"))
    assert [it.fqn for it in tree.entries] == [names.join("g", *path) for path in paths]


REFERENCES = soup("a", "b", "g", ".", '"', ":", ";", most=4)
PROPERTIES = {kind: Property(name=kind, type=kind, choices=["1"]) for kind in ("number", "integer", "enum", "string")}


@fuzz(120)
@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", "g", "a.b", ""]), st.just("") | REFERENCES), min_size=1, max_size=4),
    st.sampled_from(["relatedTerms", "references", "glossaryStatus", "extension", "extension"]),
    REFERENCES | soup(*(f"{it}:" for it in PROPERTIES), *'1;"|\n\r', "nan", "1e999", "http://a", most=5),
)
@example([("a", "")], "extension", "number:nan")
@example([("a", "")], "extension", "string:1\nstring:1")
def test_a_glossary_row_is_refused_or_gives_what_can_be_sent(terms, column, cell):
    rows = [TermRow(line, {"name": name, "parent": parent, column: cell}) for line, (name, parent) in enumerate(terms)]
    server = SimpleNamespace(
        properties=SimpleNamespace(of=lambda kind: PROPERTIES), vocabulary=SimpleNamespace(find=lambda name: None)
    )
    tree = Tree("g", None, Pairing("g", "task", []).entries(rows))
    declared = read_terms(TermImport(server, tree, "task"))
    for entry in (it for it in tree.entries if not it.error):
        assert names.split(entry.fqn)[-1] == entry.row.name
        json.dumps(declared[entry].of(*(f"property {it}" for it in PROPERTIES)), allow_nan=False)


@fuzz(50)
@given(st.lists(st.tuples(CELLS, st.datetimes()), min_size=1, max_size=3), st.sampled_from("T "))
@example([("a", datetime(2000, 1, 1)), ("a", datetime(999, 1, 1)), ("a", datetime(3000, 1, 1))], "T")
def test_a_query_log_comes_back_in_the_sdks_form(queries, separator):
    data = as_csv([("Query Text", "start_time"), *((sql, at.isoformat(separator)) for sql, at in queries)])
    expected = [{"query_text": sql, "start_time": at.isoformat(" ", "microseconds")} for sql, at in queries]
    assert query_log.rows_of(data, "q.csv") == expected


@fuzz(60)
@given(garbled("9999-12-31T23:00:00+09:00", soup(*"0129-:TWZ+. ²", "24", most=2)))
@example("9999-12-31T24:00:00")
def test_a_logs_bad_time_is_refused_without_its_query(time):
    with or_refused():
        [row] = query_log.rows_of(as_csv([("query_text", "start_time"), (f"SELECT '{SECRET}'", time)]), "q.csv")
        assert len(row.get("start_time", "x" * 26)) == 26


def stock_config(key="password", secret=SECRET):
    connection = {"config": {"type": "Postgres", "hostPort": "db:5432", "authType": {key: secret}}}
    settings = {"config": {"type": "DatabaseMetadata"}}
    return {
        "source": {"type": "postgres", "serviceName": "pg", "serviceConnection": connection, "sourceConfig": settings}
    }


@fuzz(80)
@given(damaged(stock_config()))
def test_a_damaged_stock_config_is_refused_without_its_password(data):
    with or_refused():
        assert isinstance(config.settings_of(config.read("c.yaml", lambda file: data))["type"], str)


@fuzz(100)
@given(
    st.sampled_from(["password", "clientSecret", "sasl.password", "privateKey", "jwtToken"]),
    soup(*"a #:'\"{}[],\n*$!|역", "true", most=3),
    soup(*"a #:'\"{}[],\n*$!|역", most=3),
    st.sampled_from([{}, {"default_flow_style": True}, {"default_flow_style": None}, {"default_style": "|"}, None]),
)
@example("password", "", "\n", {})
@example("password", "", "", {"default_flow_style": True})
def test_a_secret_is_masked_however_it_is_written(key, before, between, style):
    document = stock_config(key, f"{before}{SECRET}{between}{SECRET}")
    text = json.dumps(document) if style is None else yaml.safe_dump(document, **style)
    assert SECRET not in masked(text) + str(masked(document))
