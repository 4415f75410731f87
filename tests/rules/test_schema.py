"""The JSON Schema that editors use."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from airflow_provider_omgov.rules.schema import SCHEMA_FILE, rules_schema
from tests.support.rules_files import HR, PLATFORM

ROOT = Path(__file__).parents[2]
STORED = json.loads(SCHEMA_FILE.read_text("utf-8"))


def errors(text):
    return [it.message for it in Draft202012Validator(STORED).iter_errors(yaml.safe_load(text))]


def test_the_stored_schema_is_current():
    Draft202012Validator.check_schema(STORED)
    assert rules_schema() == STORED, "run: python -m airflow_provider_omgov.rules.schema"


@pytest.mark.parametrize("text", [PLATFORM, HR, "{}", "rules:\nteams: {a: }\nx-a: 1\nassets: {lake: {owners: a}}"])
def test_right_files_are_valid(text):
    assert errors(text) == []


def test_the_example_folder_is_valid():
    texts = {it.name: it.read_text("utf-8") for it in (ROOT / "dags" / "governance").rglob("*.yaml")}
    assert texts
    assert {name: errors(it) for name, it in texts.items() if "table" not in yaml.safe_load(it) and errors(it)} == {}


@pytest.mark.parametrize(
    "text",
    [
        "rule: {}",
        "rules: {a: {tier: Tier1}}",
        "rules: {a: {select: {service: a, shema: b}}}",
        "rules: {a: {select: {service: a}, priority: high}}",
        "sources: {a: {type: iceberg, uri: b}}",
        "sources: {a: {type: iceberg, conn_id: c, prune: true}}",
        "sources: {a: {type: iceberg, conn_id: c, sample: {rows: 5000}}}",
        "assets: {lake: {tier: Tier1}}",
        "edges: [{source: a}]",
        "tests: [{table: a}]",
        "contracts: [{source: a}]",
    ],
)
def test_wrong_files_are_not(text):
    assert errors(text)


def test_the_reference_has_every_key_with_its_description():
    reference = "".join((ROOT / "docs" / "reference" / it).read_text("utf-8") for it in ("rules.md", "sources.md"))
    rows = {(cells[1], cells[-2]) for line in reference.splitlines() if len(cells := line.split("|")) > 2}
    keys = [key for it in (STORED, *STORED["$defs"].values()) for key in it.get("properties", {}).items()]
    assert [name for name, it in keys if (f" `{name}` ", f" {it.get('description')} ") not in rows] == []
