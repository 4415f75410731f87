"""The JSON Schema of a rules file. Editors use the stored copy, and `python -m` on this module writes that again."""

import json
from functools import cache
from inspect import getdoc
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from airflow_provider_omgov.sources.files.csv.options import Options
from airflow_provider_omgov.spec.docstrings import inherited_docstrings
from airflow_provider_omgov.spec.jobs.organization import ServiceEntry
from airflow_provider_omgov.spec.rules_file import RulesFile

Schema = dict[str, Any]
SCHEMA_FILE = Path(__file__).with_name("rules.schema.json")
SERVICE_KEY = r'^([^.]+|(\w+:)?"[^"]*")$'
"""Matches a key of `assets` that is one name, and so a service's."""
_NULL = {"type": "null"}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def dataclass_schema(self, schema: Any) -> Schema:
        """Close a dataclass to other keys, and give it its docstrings."""
        described = super().dataclass_schema(schema)
        for name, docstring in inherited_docstrings(schema["cls"]).items():
            described["properties"][name]["description"] = docstring
        return described | {"additionalProperties": False, "description": getdoc(schema["cls"])}


@cache
def rules_schema() -> Schema:
    """The schema that the models give. The loader checks files against it too, so the two cannot disagree."""
    schema = RulesFile.model_json_schema(schema_generator=_Generator)
    service = ServiceEntry.model_json_schema(schema_generator=_Generator)
    definitions, sections = schema["$defs"], schema["properties"]
    definitions |= service.pop("$defs", {}) | {"ServiceEntry": service}
    sections["assets"]["patternProperties"] = {SERVICE_KEY: {"$ref": "#/$defs/ServiceEntry"}}
    csv = {name: it for name, it in definitions["FilesEntry"]["properties"].items() if name in Options.model_fields}
    definitions["GlossaryOptions"]["properties"]["csv_options"] |= {"properties": csv, "additionalProperties": False}
    for definition in definitions.values():
        for field in definition.get("properties", {}).values():
            if field.get("default", "") in (None, [], {}):
                del field["default"]
    for name, section in sections.items():
        if section.get("type") in ("object", "array"):  # a section may be empty
            section["type"] = [section["type"], "null"]
        if name in ("teams", "domains", "classifications"):  # and these need no more than a name
            section["additionalProperties"] = {"anyOf": [section["additionalProperties"], _NULL]}
    anchors = {"^x-": {"description": "Not read. A place for YAML anchors."}}
    return {"$schema": _Generator.schema_dialect, **schema, "patternProperties": anchors}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(rules_schema(), indent=2, sort_keys=True) + "\n", "utf-8")
