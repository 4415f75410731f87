"""Checks YAML nodes against the JSON Schema, and turns their texts into the values that it asks for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.rules.outline import flag_of
from airflow_provider_omgov.rules.problems import MAX_PROBLEMS, Problems
from airflow_provider_omgov.rules.schema import Schema, rules_schema
from airflow_provider_omgov.sources.yaml_nodes import YamlNode
from airflow_provider_omgov.spec.arguments import verbatim

_WORDS = {
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "string": "a text",
    "array": "a list",
    "object": "`key: value` lines",
}
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?", re.ASCII)


@dataclass(frozen=True)
class ShapeReader:
    """Reads the nodes of one file. Where it notes a problem, what it returns is not to be used."""

    file: str
    problems: Problems

    def read(self, node: YamlNode, schema: Schema, subject: str) -> Any:
        """The node's value. `subject` names it in messages, as in `rules.hr.select`."""
        forms = _forms(schema)
        if "any" in forms:
            return node.data()
        if isinstance(node.value, dict) and "object" in forms:
            return self._mapping(node, forms["object"], subject)
        if isinstance(node.value, list) and "array" in forms:
            return [self._item(it, forms["array"][0].get("items", {}), subject) for it in node.value]
        if node.value is None and "string" in forms:
            return ""
        if node.value is None and "object" in forms:
            return self._mapping(node, forms["object"], subject)
        if isinstance(text := node.value, str):
            if "boolean" in forms and (flag := flag_of(text)) is not None:
                return flag
            if "integer" in forms and re.fullmatch(r"[-+]?\d{1,18}", text, re.ASCII):
                return int(text)
            if "number" in forms and _NUMBER.fullmatch(text):
                return float(text)
            if "array" in forms and node.is_plain and "," in text:
                return self._refuse(node, f"{subject} holds a comma; write a list as [a, b], or put one text in quotes")
            if "string" in forms:
                choices = forms["string"][0].get("enum")
                return self._choice(node, choices, subject) if choices else verbatim(text)
        return self.refuse_type(node, list(forms), subject)

    def refuse_type(self, node: YamlNode, types: Sequence[str], subject: str) -> None:
        wanted = " or ".join(word for name, word in _WORDS.items() if name in types)
        if node.value is None:
            return self._refuse(node, f"{subject} has no value; give it {wanted}")
        if isinstance(node.value, str):
            step = "start each item with a dash" if "array" in types else "correct it"
            step = "put a space after each colon" if ":" in node.value and "object" in types else step
            return self._refuse(node, f"{subject} must be {wanted}; {step}")
        found = _WORDS["array" if isinstance(node.value, list) else "object"]
        step = "if it is a text, put quotes around it" if "string" in types else "check its dashes and indentation"
        return self._refuse(node, f"{subject} must be {wanted}, not {found}; {step}")

    def refuse_key(self, key: str, node: YamlNode, known: Sequence[str], subject: str) -> None:
        hint = did_you_mean(key, known) if len(self.problems) < 10 * MAX_PROBLEMS else ""
        step = "correct it" if hint else f"it takes {', '.join(sorted(known))}"
        step = "replace its no-break or wide spaces with spaces" if key != key.strip() else step
        self._refuse(node, f'{subject} has an unknown key "{key}"{hint}; {step}')

    def _refuse(self, node: YamlNode, message: str) -> None:
        self.problems.add(self.file, node.line, message)

    def _choice(self, node: YamlNode, choices: Sequence[str], subject: str) -> Any:
        if node.value not in choices:
            hint = did_you_mean(str(node.value), choices)
            self._refuse(node, f"{subject} is not known{hint}; give it one of {', '.join(choices)}")
        return node.value

    def _item(self, node: YamlNode, schema: Schema, subject: str) -> Any:
        if node.value is None:
            return self._refuse(node, f"{subject} has an empty item; remove it, or put quotes around the word null")
        return self.read(node, schema, f"an item of {subject}")

    def _mapping(self, node: YamlNode, forms: list[Schema], subject: str) -> dict[str, Any]:
        if not (form := forms[0] if len(forms) == 1 else self._by_type(node, forms, subject)):
            return {}
        if (fields := form.get("properties")) is None:
            return {
                key: self.read(it, member_schema(form, key), f"{subject}.{key}") for key, it in node.members.items()
            }
        values, required = {}, form.get("required", ())
        unknown = [key for key in node.members if key not in fields]
        for key, member in node.members.items():
            if key not in fields:
                self.refuse_key(key, member, list(fields), subject)
            elif member.value is None and (key in required or not _may_be_blank(fields[key])):
                self._refuse(
                    member, f"{subject}.{key} has no value; give it one{'' if key in required else ', or remove it'}"
                )
            elif key == "properties" and member.members:
                values[key] = {
                    name: self._property(it, f"{subject}.{key}.{name}") for name, it in member.members.items()
                }
            elif member.value is not None:
                values[key] = self.read(member, fields[key], f"{subject}.{key}")
        for key in required:
            if key not in node.members and not did_you_mean(key, unknown):
                self._refuse(node, f'{subject} lacks "{key}"; add it')
        return values

    def _by_type(self, node: YamlNode, forms: list[Schema], subject: str) -> Schema | None:
        """The form that the mapping's `type` names, as a source's does."""
        by_type = {it["properties"]["type"]["const"]: it for it in forms}
        if not (given := node.members.get("type")):
            self._refuse(node, f'{subject} lacks "type"; give it one of {", ".join(by_type)}')
            return None
        return by_type.get(str(self._choice(given, list(by_type), f"{subject}.type")))

    def _property(self, node: YamlNode, subject: str) -> Any:
        """A custom property's value. It is a number only if it has no quotes, and would be written the same again."""
        if node.value is None:
            return self._refuse(node, f"{subject} has no value; give it one, or remove it")
        if node.is_plain and _NUMBER.fullmatch(text := str(node.value)):
            number = float(text) if "." in text else int(text)
            return number if str(number) == text else text
        return node.data()


def member_schema(form: Schema, key: str) -> Schema:
    """The schema of one member of a mapping whose keys are the user's own."""
    by_pattern = (schema for pattern, schema in form.get("patternProperties", {}).items() if re.search(pattern, key))
    found = next(by_pattern, form.get("additionalProperties"))
    return found if isinstance(found, dict) else {}


def _may_be_blank(schema: Schema) -> bool:
    """Whether a key with no value can only mean "none". A blank `sample` or `restrict` is more likely unfinished."""
    forms = _forms(schema)
    is_fixed = any("properties" in it for it in forms.get("object", ()))
    return not is_fixed and not forms.keys() & {"boolean", "integer"}


def _forms(schema: Schema) -> dict[str, list[Schema]]:
    """The schema's alternatives, by JSON type."""
    forms: dict[str, list[Schema]] = {}
    for name, form in _alternatives(schema):
        forms.setdefault(name, []).append(form)
    return forms


def _alternatives(schema: Schema) -> Iterator[tuple[str, Schema]]:
    if "$ref" in schema:
        yield from _alternatives(rules_schema()["$defs"][schema["$ref"].rpartition("/")[2]])
    elif options := schema.get("anyOf") or schema.get("oneOf"):
        for option in options:
            yield from _alternatives(option)
    else:
        types = schema.get("type", "any")
        yield from ((name, schema) for name in ([types] if isinstance(types, str) else types))
