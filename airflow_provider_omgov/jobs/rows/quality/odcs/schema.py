"""An object's properties, keys and relationships."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from airflow_provider_omgov.jobs.rows.filters.allowed_sql import THIS
from airflow_provider_omgov.jobs.rows.quality.odcs.document import FilePart
from airflow_provider_omgov.jobs.rows.quality.odcs.draft import (
    ContractDraft,
    Path,
    Test,
    column_sql,
    count_sql,
    finding_none,
    physical_name,
)
from airflow_provider_omgov.jobs.rows.quality.odcs.metrics import duplicates_sql, enum_of, one_of
from airflow_provider_omgov.jobs.rows.quality.odcs.quality_rules import add_rules
from airflow_provider_omgov.jobs.rows.quality.odcs.type_options import add_options, number_format
from airflow_provider_omgov.jobs.rows.quality.odcs.types import AllowedTypes, types_of
from airflow_provider_omgov.jobs.rows.quality.promises import PromisedColumn

_OPEN = ("", "public", "open", "none", "unclassified")
"""The classifications whose values may be shown. The standard allows any word, so every other is taken for secret."""
_TYPES = ("logicalType", "physicalType")
_OF_VALUES = ("logicalTypeOptions", "required", "unique", "primaryKey", "enum", "quality", "relationships")
_INSIDE = ("properties", "items", "map")
_NAMING = ("id", "name", "physicalName", "primaryKeyPosition", "description", "classification", "semanticType")
_DOCUMENTATION = (
    *("businessName", "deprecated", "synonyms", "authoritativeDefinitions", "tags", "customProperties", "context"),
    *("partitioned", "partitionKeyPosition", "encryptedName", "examples", "criticalDataElement"),
    *("transformSourceObjects", "transformLogic", "transformDescription", "dataGranularityDescription"),
)


@dataclass
class SchemaReader:
    draft: ContractDraft
    is_of_3_0: bool
    _key: list[Path] = field(default_factory=list)

    def read(self) -> None:
        self._add_element(self.draft.part, ())
        if self.draft.part["physicalType"].word not in ("", "table"):  # such as a view or a topic
            self.draft.documentation.add("physicalType")
        self._add_properties(self.draft.part, (), is_always_there=True)
        if len(self._key) > 1:
            self.draft.add(finding_none(duplicates_sql(self._key)), (), "primaryKey")
        elif self._key:
            self.draft.add(Test("columnValuesToBeUnique"), self._key[0])

    def _add_properties(self, holder: FilePart[Any], parent: Path, is_always_there: bool) -> None:
        lines: dict[str, int] = {}
        for element in holder["properties"]:
            if (name := physical_name(element)) in lines:
                raise element.refusal(
                    f'the property "{name}" is given twice, here and on line {lines[name]}; remove one'
                )
            lines[name] = element.node.line
            if element["semanticType"].word == "measure":
                self.draft.leave_unchecked(element, (*parent, name), "measure", "it is computed, and is no column")
                if _is_secret(element):  # the table may store it all the same
                    self.draft.classified.append(".".join((*parent, name)))
            else:
                self._add_property(element, (*parent, name), is_always_there)

    def _add_property(self, element: FilePart[Any], path: Path, has_its_holder: bool) -> None:
        draft, types = self.draft, self._add_column(element, path)
        is_required = bool(element.value.required or element.value.primaryKey)
        if is_required and has_its_holder:
            draft.add(Test("columnValuesToBeNotNull"), path)
        elif is_required:  # a row that lacks an optional struct breaks no promise about its fields
            lacking = f"{column_sql(path[:-1])} IS NOT NULL AND {column_sql(path)} IS NULL"
            draft.add(finding_none(count_sql(lacking)), path, "required")
        if element.value.unique:
            draft.add(Test("columnValuesToBeUnique"), path)
        if element.value.primaryKey:
            self._key.append(path)
        if element["enum"]:
            draft.add(one_of(enum_of(element)), path)
        if "logicalType" not in types.unchecked:
            add_options(draft, element, path)
        elif options := element["logicalTypeOptions"]:
            draft.leave_unchecked(options, path, "logicalTypeOptions", types.unchecked["logicalType"])
        self._add_element(element, path)
        is_struct = types.allowed == ("STRUCT",)
        if is_struct:
            self._add_fields(element, path, is_required and has_its_holder)
        for key in (it for it in _INSIDE if element[it] and not (it == "properties" and is_struct)):
            if key != "items" or not self._is_only_a_type(element[key]):
                draft.leave_unchecked(element[key], path, key, "only a struct's fields can be tested")
        if any(map(_is_secret, _with_all_inside(element, but_fields=is_struct))):
            draft.classified.append(".".join(path))

    def _add_column(self, element: FilePart[Any], path: Path) -> AllowedTypes:
        draft, options = self.draft, element["logicalTypeOptions"]
        types = types_of(element, self.is_of_3_0)
        if (element["properties"] or options["required"]) and "STRUCT" in (types.allowed or ["STRUCT"]):
            types = replace(types, allowed=("STRUCT",))
        elif options["required"]:
            draft.leave_unchecked(options["required"], path, "required", "only a struct's fields can be tested")
        if zone := options["timezone"]:
            types = self._with_zone(types, zone, path)
        if element["items"]:
            items = types_of(element["items"], self.is_of_3_0).allowed
            common = tuple(it for it in types.items if it in (items or types.items))
            if types.items and not common:
                raise element["items"].refusal("the array's physicalType gives its items another type; make them agree")
            types = replace(types, allowed=types.allowed or ("ARRAY",), items=common or items)
        draft.columns.append(PromisedColumn(".".join(path), types.allowed, types.items))
        for key, reason in types.unchecked.items():
            draft.leave_unchecked(element[key], path, key, reason)
        if types.max_length is not None:
            draft.add(Test("columnValueLengthsToBeBetween", {"maxLength": types.max_length}), path, "physicalType")
        for test in number_format(types.number_format) if types.number_format else ():
            draft.add(test, path, "physicalType")
        return types

    def _with_zone(self, types: AllowedTypes, zone: FilePart[Any], path: Path) -> AllowedTypes:
        wanted = "TIMESTAMPZ" if zone.flag else "TIMESTAMP"
        if wanted in types.allowed:
            self.draft.leave_unchecked(zone, path, "timezone", "times are read with or without a zone", True)
            return replace(types, allowed=(wanted,))
        if zone.flag or "TIMESTAMPZ" in types.allowed:
            self.draft.leave_unchecked(zone, path, "timezone", "the column's type says otherwise")
        return types

    def _add_fields(self, element: FilePart[Any], path: Path, is_always_there: bool) -> None:
        self._add_properties(element, path, is_always_there)
        listed = {name for it in element["properties"] for name in (it["name"].text, physical_name(it))}
        needed = dict.fromkeys(it.text for it in element["logicalTypeOptions"]["required"])
        self.draft.columns += [PromisedColumn(".".join((*path, name))) for name in needed if name not in listed]

    def _is_only_a_type(self, items: FilePart[Any]) -> bool:
        """Whether an array's items promise no more than their type's name says."""
        types = types_of(items, self.is_of_3_0)
        is_plain = types == AllowedTypes(types.allowed) and not any("(" in it for it in types.allowed[:1])
        return is_plain and not any(items[key].value for key in (*_OF_VALUES, *_INSIDE))

    def _add_element(self, element: FilePart[Any], path: Path) -> None:
        """What objects and properties both have."""
        add_rules(self.draft, element, path)
        for relationship in element["relationships"]:
            self._add_relationship(relationship, path)
        self.draft.documentation.update(key for key in element.keys if key in _DOCUMENTATION)
        for key in element.keys:  # a later version of the package may know more than this does
            if key not in (*_NAMING, *_TYPES, *_OF_VALUES, *_INSIDE, *_DOCUMENTATION):
                self.draft.leave_unchecked(element[key], path, key, "this provider does not know it yet")

    def _add_relationship(self, relationship: FilePart[Any], path: Path) -> None:
        draft, targets = self.draft, _references(relationship["to"])
        sources = [path] if path else [draft.resolve(it) or () for it in _references(relationship["from"])]
        if not targets or len(sources) != len(targets):
            raise relationship.refusal("the relationship needs as many properties in `to` as in `from`; correct it")
        keys = [(one, other) for one, other in zip(sources, map(draft.resolve, targets), strict=True) if one and other]
        if len(keys) < len(targets) or relationship["type"].word not in ("", "foreignkey"):
            reason = f"it refers to {', '.join(targets)}, and a test reads only its own table"
            draft.leave_unchecked(relationship, path, "relationship", reason)
            return
        given = " AND ".join(f"child.{column_sql(one)} IS NOT NULL" for one, _ in keys)
        same = " AND ".join(f"parent.{column_sql(other)} = child.{column_sql(one)}" for one, other in keys)
        orphans = f"{given} AND NOT EXISTS (SELECT 1 FROM {THIS} AS parent WHERE {same})"
        draft.add(finding_none(count_sql(orphans, f"{THIS} AS child")), path, "relationship")


def _references(part: FilePart[Any]) -> list[str]:
    return [it.text for it in (part if part.node.items else [part]) if it]


def _with_all_inside(element: FilePart[Any], but_fields: bool = False) -> Iterator[FilePart[Any]]:
    yield element
    inner = [element["items"], element["map"]["key"], element["map"]["value"]]
    for child in filter(None, [*inner, *(() if but_fields else element["properties"])]):
        yield from _with_all_inside(child)


def _is_secret(element: FilePart[Any]) -> bool:
    return element["classification"].word not in _OPEN or element["logicalTypeOptions"]["format"].word == "password"
