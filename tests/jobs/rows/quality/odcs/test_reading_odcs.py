"""What an ODCS file becomes, and what is refused in it, with no table and no server."""

import random
from contextlib import suppress

import pytest
import yaml

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.quality.promises import Freshness
from airflow_provider_omgov.rules.loading import load_rules
from airflow_provider_omgov.rules.outline import outline_sources
from tests.support import rules_files
from tests.support.odcs import document, read

HEAD = "apiVersion: v3.1.0\nkind: DataContract\nschema:\n- name: t\n  properties:\n  - name: a\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD.replace("v3.1.0", "v2.2.2"), 1, "ODCS 3"),
        (HEAD.replace("DataContract", "DataProduct"), 2, "no data contract"),
        (HEAD + "slaProperty: []", 7, 'did you mean "slaProperties"'),
        (HEAD + "    requried: true", 7, 'did you mean "required"'),
        (HEAD + "    required: maybe", 7, "required: input should be a valid boolean"),
        (HEAD + "    items: {clasification: secret}", 7, 'did you mean "classification"'),
        (HEAD + "    logicalType: strng", 7, 'did you mean "string"'),
        (HEAD + "    logicalTypeOptions: {maxlength: 3}", 7, 'did you mean "maxLength"'),
        (HEAD + "    logicalTypeOptions: {pattern: [^0-9]}", 7, "put it in quotes"),
        (HEAD + "    logicalTypeOptions: {minimum: '1,5'}", 7, "cannot be read as a bound"),
        (HEAD + "    logicalTypeOptions: {exclusiveMinimum: true}", 7, "no bound to exclude"),
        (HEAD + "    quality:\n    - metric: nullValues\n      mustbe: 0", 9, 'did you mean "mustBe"'),
        (HEAD + "    quality:\n    - metric: nullValues", 8, "give it an operator"),
        (HEAD + "    quality:\n    - metric: nullValues\n      mustBe: 5%", 9, "is not a number"),
        (HEAD + "    quality: [{metric: invalidValues, mustBe: 0}]", 7, "what is valid"),
        (HEAD + "    quality: [{metric: missingValues, mustBe: 0, arguments: {values: [x]}}]", 7, '"values"'),
        (HEAD + "    quality: [{metric: rowCount, mustBeBetween: [5, 1]}]", 7, "lower one first"),
        (HEAD + "    quality: [{query: select * from t, mustBe: 0}]", 7, "SELECT of one value"),
        (HEAD + "  quality: [{query: 'select max({property}) from t', mustBe: 0}]", 7, "move it to the property"),
        (HEAD + "  quality: [{metric: nullValues, mustBe: 0}]", 7, "needs a property"),
        (HEAD + "  relationships: [{from: t.a, to: [u.a, u.b]}]", 7, "as many"),
        (HEAD + "    quality: [{metric: rowCount, query: select 1, mustBe: 1}]", 7, "make two rules"),
        (HEAD + "    physicalType: text[]\n    items: {logicalType: integer}", 8, "make them agree"),
        (HEAD + "  - name: a", 7, "twice"),
        (HEAD + "  - just a name", 7, "key: value"),
        (HEAD + "- physicalName: t", 7, "twice"),
        (HEAD + "slaProperties: [{property: latency, value: 4}]", 7, "a unit such as"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, words):
    with pytest.raises(ConfigurationError, match=rf"^c\.yaml, line {line}: ") as caught:
        read(text)
    assert words in str(caught.value)


@pytest.mark.parametrize(("text", "words"), [(document(), "promises nothing"), (document(schema=[]), "names no table")])
def test_a_file_with_nothing_to_check_is_refused(text, words):
    with pytest.raises(ConfigurationError, match=words):
        read(text)


def test_promises_that_cannot_be_checked_are_kept_apart_from_documentation():
    rules = [
        {"description": "Somebody has looked at it."},
        {"type": "custom", "engine": "soda", "implementation": "x"},
        {"id": "joined", "query": "SELECT count(*) FROM t JOIN u USING (a)", "mustBe": 0},
        {"id": "foreign", "query": "SELECT count(*) FROM t WHERE a ==== 1 ((", "mustBe": 0},
        {"id": "templated", "query": "SELECT count(*) FROM {schema}.t", "mustBe": 0},
        {"metric": "entropy", "mustBe": 0},
        {"metric": "nullValues", "mustBe": 0, "unit": "bytes"},
    ]
    (contract,) = read(
        document(
            {"name": "a", "quality": rules, "relationships": [{"to": "u.a"}], "examples": ["x"]},
            {"name": "b", "physicalType": "geometry", "logicalTypeOptions": {"pattern": "(?=x)", "format": "ipv6"}},
            {"name": "c", "logicalType": "array", "items": {"logicalType": "string", "required": True}},
            {"name": "d", "logicalType": "date", "physicalType": "varchar"},
            {"name": "e", "semanticType": "measure"},
            {"name": "f", "logicalType": "map", "map": {"value": {"logicalType": "string"}}},
            slaProperties=[
                {"property": "retention", "value": 1, "unit": "y"},
                {"property": "latency", "value": 1, "unit": "d", "element": "other.at"},
                {"property": "endOfLife", "value": "2040-01-01"},
            ],
            price={"priceAmount": 1},
            team={"name": "sales", "pager": "any key will do here"},
        )
    )
    assert [it.name.removeprefix("t.") for it in contract.unchecked] == [
        *("a.text", "a.custom", "a.joined", "a.foreign", "a.templated", "a.entropy", "a.nullValues", "a.relationship"),
        *("b.physicalType", "b.pattern", "b.format", "c.items", "d.logicalType", "e.measure", "f.map"),
        *("retention", "latency"),
    ]
    assert (contract.tests, contract.freshness) == ((), ())
    assert contract.documentation == ("endOfLife", "examples", "price", "team")


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ({"value": 36, "unit": "h"}, [Freshness(2160)]),
        ({"value": 1.5, "unit": "Days", "element": "t.made"}, [Freshness(2160, "made_at")]),
        ({"value": "30 s", "element": "made, t.b"}, [Freshness(0.5, "made_at"), Freshness(0.5, "b")]),
        ({"value": "P1DT30M", "element": "t", "property": "freshness"}, [Freshness(1470)]),
        ({"value": 1, "unit": "y", "property": "LY"}, [Freshness(525_600)]),
    ],
)
def test_latency_is_freshness(level, expected):
    text = document({"name": "made", "physicalName": "made_at"}, slaProperties=[{"property": "latency"} | level])
    assert list(read(text)[0].freshness) == expected


def test_each_object_gets_the_latency_that_is_its_own():
    levels = [{"property": "latency", "value": 1, "unit": "h"}]
    objects = [{"name": "t", "properties": [{"name": "a"}]}, {"name": "u", "physicalName": "u_1"}]
    one, other = read(document(schema=objects, slaProperties=levels, slaDefaultElement="u.at"))
    assert (one.freshness, other.table, other.freshness) == ((), "u_1", (Freshness(60, "at"),))


def test_the_words_of_3_0_are_read():
    rules = [{"rule": "validValues", "validValues": ["NO", "010"]}, {"rule": "duplicateCount", "mustBeLessThan": 3}]
    options = {"minimum": 0, "exclusiveMinimum": True}
    properties = {"name": "a", "quality": rules, "logicalTypeOptions": options}, {"name": "b", "logicalType": "date"}
    (contract,) = read(document(*properties, apiVersion="v3.0.2"))
    assert {it.test: it.parameters for it in contract.tests} == {
        "columnValuesToBeBetween": {"minValue": "0"},
        "columnValuesToBeNotInSet": {"forbiddenValues": '["0"]'},
        "columnValuesToBeInSet": {"allowedValues": '["NO", "010", null]', "matchEnum": "true"},
        "columnValuesToBeUnique": {"threshold": "2"},
    }
    assert "TIMESTAMPZ" in contract.columns[1].types


def test_a_damaged_file_is_read_or_refused():
    options = {"minimum": 1, "multipleOf": 2, "format": "i8", "required": ["x"], "timezone": True, "minItems": 1}
    rules = [
        {"metric": "invalidValues", "arguments": {"validValues": [1], "pattern": "x"}, "mustBeBetween": [1, 2]},
        {"query": "SELECT max({property}) FROM {object}", "mustBe": 1, "severity": "info", "name": "n"},
    ]
    whole = document(
        {"name": "a", "logicalTypeOptions": options, "quality": rules, "enum": [{"value": 1}], "primaryKey": True},
        {"name": "b", "physicalType": "decimal(3,1)", "items": {"name": "c"}, "relationships": [{"to": "t.a"}]},
        slaProperties=[{"property": "latency", "value": 1, "unit": "d", "element": "a"}],
        servers=[{"schema": "s"}],
        description={"purpose": "p"},
    )
    rng, outcomes = random.Random(23), set()
    for _ in range(300):
        holder = data = yaml.load(whole, yaml.CSafeLoader)
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            key = "schema" if holder is data and rng.random() < 0.7 else key
            if not isinstance(holder[key], dict | list) or rng.random() < 0.15:
                break
            holder = holder[key]
        holder[key] = rng.choice([None, "", " ", "x", "nan", "1e999", -1, True, [], [None], [[1]], {}, {"a": None}])
        outcome = "refused"
        with suppress(ConfigurationError):
            outcome = read(yaml.dump(data, Dumper=yaml.CSafeDumper)) and "read"
        outcomes.add(outcome)
    assert outcomes == {"read", "refused"}


def test_a_rule_set_names_the_line_of_a_promise_until_it_is_accepted(tmp_path):
    def rules(options):
        lake, files = f"{{type: iceberg, conn_id: c{options}}}", "{type: files, uri: 's3://b/'}"
        text = f"name: r\nsources: {{lake: {lake}, files: {files}}}\ncontracts: [{{file: c.yaml, source: lake}}]"
        return rules_files.write(tmp_path, {"rules.yaml": text, "c.yaml": HEAD + "    quality: [{id: seen}]"})

    (problem,) = rules_files.problems_of(rules(""))
    assert problem.startswith("c.yaml:7: t.a.seen cannot be checked, as it is only in words")
    assert problem.endswith("sources.lake.test.accept_unchecked")
    folder = rules(", test: {accept_unchecked: t.a.seen}")
    assert load_rules(folder).sources["lake"].contracts == (str(tmp_path.resolve() / "c.yaml"),)
    assert outline_sources(folder)["lake"].test
