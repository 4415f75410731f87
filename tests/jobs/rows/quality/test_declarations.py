import pytest

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.lineage.declared import read_edges
from airflow_provider_omgov.jobs.rows.quality.contract_files import read_contracts
from airflow_provider_omgov.jobs.rows.quality.declarations import read_tests
from airflow_provider_omgov.sources.documents import read_yaml

TESTS = """
# 주문 테이블의 품질 검사입니다
tests:
  - table: 판매.주문
    test: columnValuesToBeInSet
    column: 2024
    warn: yes
    parameters:
      allowedValues: [NO, 010, 1.10, 12:30, 서울, null]
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
def test_values_stay_as_they_are_written(encoding):
    (test,) = read_tests(TESTS.replace("\n", "\r\n").encode(encoding), "tests.yaml")
    assert (test.table, test.column, test.warn) == ("판매.주문", "2024", True)
    assert test.parameters == {"allowedValues": '["NO", "010", "1.10", "12:30", "서울", null]', "matchEnum": "true"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must be made of"),
        ("table: t", "promises nothing"),
        ("table: t\ntests: [{test: columnValuesToMatchRegex, column: a, parameters: {regex: [^0-9]}}]", "in quotes"),
        ("table: t\n---\ntable: u", "holds 2 YAML documents"),
        ("table: t\ntest: []", 'did you mean "tests"'),
        ("table: t\ntests: []\ntests: []", 'line 3: "tests" is given twice'),
        ("table: t\nschema:\n\t- a", "line 3"),
        ("table: t\nname:\xa0n\nschema: []", "no-break spaces"),
        ("table: !!python/object/apply:os.getcwd []", "line 1"),
        ("table: t\nschema: [{name: a, type: strng}]", 'did you mean "STRING"'),
        ("table: t\nschema: [{name: a}, {name: a}]", "twice"),
        ("table: t\nschema: [{type: int}]", "schema #1 name"),
        ("table: t\nfreshness: {max_age: 24}", "such as 90m"),
        ("table: t\ntests: [{test: columnValuesToBeUniqe}]", 'did you mean "columnValuesToBeUnique"'),
        ("table: t\ntests: [{test: columnValuesToBeUnique}]", "needs a column"),
        ("table: t\ntests: [{test: tableRowCountToEqual}]", "needs value"),
        ("table: t\ntests: [{test: tableRowCountToBeBetween}]", "could never fail"),
        ("table: t\ntests: [{test: tableRowCountToBeBetween, parameters: {minvalue: 1}}]", 'mean "minValue"'),
    ],
)
def test_mistakes_are_named(text, words):
    with pytest.raises(ConfigurationError, match=r"^c\.yaml") as caught:
        read_contracts(text.encode(), "c.yaml")
    assert words in str(caught.value)


def test_the_loader_gives_text_and_takes_null_for_empty():
    text = b"---\n{a: null, b: ~, c: , null: 'null', d: !!int 010, e: [no, null]}\n---\n"
    assert read_yaml(text, "f") == {"a": "", "b": "", "c": "", "null": "null", "d": "010", "e": ["no", None]}
    (edge,) = read_edges(b"- {source: a, target: b, sql: null, columns: ~}", "e.yaml", {})
    assert (edge.sql, edge.columns) == (None, {})
