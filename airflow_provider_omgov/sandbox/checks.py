"""What the server checks, and tidies, in an entity before it stores it."""

import sys
import uuid
from collections.abc import Callable
from typing import Any

from airflow_provider_omgov.sandbox import columns, conditions, labels, names, sdk
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityStore


def prepare(store: EntityStore, kind: EntityType, doc: Json) -> None:
    """Turn a valid request or patched entity, which has its FQN, into the form that is stored."""
    names.check(doc["name"])
    columns.qualify(columns.of(kind, doc), doc["fullyQualifiedName"])
    for target in labels.targets(kind, doc):
        if "tags" in target:
            target["tags"] = [label for label in target["tags"] if label["labelType"] != "Derived"]
            labels.check(store, target["tags"])
    for label in labels.with_derived(store, doc.get("tags", [])):  # a column may have a disabled tag
        if label["source"] == "Classification" and labels.is_disabled(store.get_by_name("tag", label["tagFQN"])):
            raise BadRequest(f"Tag label {label['tagFQN']} is disabled and can't be assigned to a data asset.")
    _resolve_links(store, kind, doc)
    _check_ownership(store, kind, doc)
    if kind.name in _BY_KIND:
        _BY_KIND[kind.name](store, doc)
    sdk.check_storable(doc)


def _resolve_links(store: EntityStore, kind: EntityType, doc: Json) -> None:
    """Replace the names and references in a request, or in a patched entity, with ids."""
    for name, link in kind.links.items():
        sent, ids = doc.get(name, []), set()
        for item in sent if isinstance(sent, list) else [sent]:
            if isinstance(item, str):
                ids.add((store.get if link.by_id else store.get_by_name)(link.to[0], item).id)
            elif not item.get("inherited") or kind.name == "domain":  # a patch makes what it inherits its own
                reference = item.get("term", item)
                if reference["type"] not in link.to:
                    raise BadRequest(f"Invalid entity type {reference['type']} in {name}")
                ids.add(store.get(reference["type"], reference["id"]).id)
        doc[name] = sorted(ids)


def _check_ownership(store: EntityStore, kind: EntityType, doc: Json) -> None:
    """Apply the entity rules that a new server has turned on."""
    owners = store.linked(doc, "owners")
    for team in (owner for owner in owners if owner.kind.name == "team"):
        if team.doc["teamType"] != "Group":
            raise BadRequest(f"Team of type {team.doc['teamType']} can't own entities. Only Team of type Group can.")
        if len(owners) > 1:
            raise BadRequest("Rule [Multiple Users or Single Team Ownership] validation failed")
    if len(doc.get("domains", ())) > 1 and kind.name not in ("user", "team"):
        raise BadRequest("Rule [Multiple Domains are not allowed] validation failed")


def _table(store: EntityStore, table: Json) -> None:
    table.pop("tableProfilerConfig", None)  # it is read from a store of its own
    if products := store.linked(table, "dataProducts"):
        schema = store.get_by_name("databaseSchema", ".".join(names.split(table["fullyQualifiedName"])[:-1]), "all")
        domains = table["domains"] or [domain.id for domain in store.effective(schema, "domains")]
        if any(set(product.doc["domains"]).isdisjoint(domains) for product in products):
            raise BadRequest("Rule [Data Product Domain Validation] validation failed")
    columns.check(table["columns"])
    keys = sum(column.get("constraint") == "PRIMARY_KEY" for column in table["columns"])
    if keys > 1:
        raise BadRequest("Multiple columns tagged with primary key constraints")
    constraints = table.get("tableConstraints", [])
    for constraint in constraints:
        if constraints.count(constraint) > 1:
            raise BadRequest("Duplicate constraint found in request")
        if keys and constraint.get("constraintType") == "PRIMARY_KEY":
            raise BadRequest("A column already tagged as a primary key and table constraint also includes primary key")
        columns.check_known(table, constraint.get("columns", []), " found in table constraint")
    partition = [column.get("columnName") for column in table.get("tablePartition", {}).get("columns", [])]
    columns.check_known(table, partition, " found in table partition")


def check_foreign_keys(store: EntityStore, table: Json) -> None:
    """Look up the columns that keys refer to, as they are stored. A name in quotes is never found."""
    for fqn in (it for key in table.get("tableConstraints", []) for it in key.get("referredColumns", [])):
        *path, column = names.split(fqn)
        if not (referred := store.find("table", ".".join(path))):
            raise BadRequest(f"Table not found: {'.'.join(path)}")
        columns.check_known(referred.doc, [column])


def _is_reference(value: Any, kinds: Any) -> bool:
    return isinstance(value, dict) and "id" in value and value.get("type") in kinds


def _is_choice(value: Any, config: Any) -> bool:
    chosen = isinstance(value, list) and all(item in config["values"] for item in value)
    return chosen and (config.get("multiSelect", False) or len(value) <= 1)


def _is_table(value: Any, config: Any) -> bool:
    if not isinstance(value, dict) or not value.get("columns"):
        return False
    cells = [cell for row in value.get("rows", ()) for cell in row.items()]
    used = {*value["columns"], *(column for column, _ in cells)}
    return used <= {*config["columns"]} and all(isinstance(text, str) for _, text in cells)


_TEXTS = ("string", "markdown", "sqlQuery", "duration", "date-cp", "dateTime-cp", "time-cp")

# Each type of custom property, with its test of a value and the property's configuration.
VALUE_TYPES: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(_TEXTS, lambda value, _: isinstance(value, str)),
    **dict.fromkeys(("integer", "timestamp"), lambda value, _: type(value) is int),
    **dict.fromkeys(("timeInterval", "hyperlink-cp"), lambda value, _: isinstance(value, dict)),
    "number": lambda value, _: type(value) in (int, float),
    "email": lambda value, _: isinstance(value, str) and "@" in value,
    "enum": _is_choice,
    "table-cp": _is_table,
    "entityReference": _is_reference,
    "entityReferenceList": lambda value, kinds: isinstance(value, list) and all(_is_reference(v, kinds) for v in value),
}
NEED_CONFIG = ("enum", "date-cp", "dateTime-cp", "time-cp", "entityReference", "entityReferenceList", "table-cp")


def check_properties(store: EntityStore, kind: EntityType, stored: Json, doc: Json) -> None:
    """Check the values of custom properties that a write adds or changes. An empty set of them is not stored."""
    old, new = stored.get("extension", {}), doc.get("extension", {})
    if not isinstance(new, dict):
        raise BadRequest("extension must be an object")
    if not new:
        doc.pop("extension", None)
    for name, value in new.items():
        if name in old and old[name] == value:
            continue
        store.replicas.check_sent(kind.name, name)
        defined = {p["name"]: p for p in store.get_by_name("type", kind.name).doc["customProperties"]}
        if name not in defined:
            raise BadRequest(f"Unknown custom field {name}")
        value_type = defined[name]["propertyType"]["name"]
        if not VALUE_TYPES[value_type](value, defined[name].get("customPropertyConfig", {}).get("config")):
            raise BadRequest(f"Custom field {name} has invalid JSON: expected {value_type}")


def check_milliseconds(timestamp: int) -> None:
    if timestamp < 10**12:
        raise BadRequest(f"Timestamp {timestamp} is not valid, it should be in milliseconds since epoch")


def _policy(store: EntityStore, policy: Json) -> None:
    if not policy["rules"]:
        raise BadRequest("At least one rule is required in a policy")
    for rule in policy["rules"]:
        if "condition" in rule:
            conditions.check(store, rule["condition"])
        everything = "all" in map(str.lower, rule["resources"])
        rule["resources"] = ["All"] if everything else sorted(rule["resources"], key=str.lower)
        implied = tuple(verb for verb in ("View", "Edit") if f"{verb}All" in rule["operations"])
        rule["operations"] = sorted(o for o in rule["operations"] if o.endswith("All") or not o.startswith(implied))
    policy["rules"].sort(key=lambda rule: rule["name"])


def _role(_: EntityStore, role: Json) -> None:
    if not role["policies"]:
        raise BadRequest("At least one policy is required in a role")


def _team(store: EntityStore, team: Json) -> None:
    if not team["parents"] and team["name"] != "Organization":
        team["parents"] = [store.get_by_name("team", "Organization").id]
    groups = [parent for parent in store.linked(team, "parents") if parent.doc["teamType"] == "Group"]
    if groups or (team["teamType"] == "Group" and team["children"]):
        raise BadRequest("Team of type Group cannot have children")
    too_low = {"Division": ("Department",), "BusinessUnit": ("Department", "Division")}.get(team["teamType"], ())
    for parent in (it.doc for it in store.linked(team, "parents") if it.doc["teamType"] in too_low):
        raise BadRequest(f"Team {team['name']} of type {team['teamType']} can't have parent {parent['name']}")


def _user(store: EntityStore, user: Json) -> None:
    # The organization is only shown as the team of someone who has none.
    user["teams"] = [id for id in user["teams"] if id != store.get_by_name("team", "Organization").id]


def _test_case(store: EntityStore, case: Json) -> None:
    table = store.find("table", case["entityLink"].removesuffix(">").partition("|")[0].split("::")[2])
    for name in case.get("dimensionColumns", ()):
        if table and name.lower() not in (it["name"].lower() for it in table.doc["columns"]):
            raise BadRequest(f"Invalid column name {name}")
    if case.get("topDimensions", 1) not in range(1, 51):
        raise BadRequest("[topDimensions must be from 1 to 50]")
    [definition] = store.linked(case, "testDefinition")
    parameters = definition.doc.get("parameterDefinition", [])
    sent = {value.get("name") for value in case.setdefault("parameterValues", [])}
    if sent and not parameters:
        raise BadRequest("Parameter Values doesn't match Test Definition Parameters")
    if "GreatExpectations" in definition.doc["testPlatforms"] or definition.name == "tableDiff":
        return
    if unknown := sent - {parameter["name"] for parameter in parameters}:
        raise BadRequest(f"Parameter '{min(unknown)}' is not defined in the test definition")
    for parameter in parameters:
        if sent and parameter.get("required") and parameter["name"] not in sent:
            raise BadRequest(f"Required parameter {parameter['name']} is not passed in parameterValues")
    if definition.name != "tableCustomSQLQuery" and any(it["name"] == "thresholdUnit" for it in parameters):
        _threshold(definition.name, {it.get("name"): it.get("value", "").strip() for it in case["parameterValues"]})


def _threshold(test: str, values: Json) -> None:
    try:
        threshold = float(values.get("threshold") or 0)
    except ValueError:
        raise BadRequest("Parameter 'threshold' must be a number") from None
    counts_rows = test.startswith(("columnValuesTo", "columnValueLengths"))
    is_share = counts_rows and values.get("thresholdUnit", "").upper() == "PERCENTAGE"
    if not 0 <= threshold <= (100 if is_share else sys.float_info.max):
        raise BadRequest("Parameter 'threshold' must not be negative, or above 100 percent of the rows")
    if threshold and test == "columnValuesToBeInSet" and values.get("matchEnum", "").lower() != "true":
        raise BadRequest("Parameter 'threshold' is not supported when 'matchEnum' is false")


def _term(store: EntityStore, term: Json) -> None:
    fqn = term["fullyQualifiedName"]
    if not store.find("glossaryTerm", fqn):
        glossary = names.split(fqn)[0]
        namesakes = (it for it in store.ending_like("glossaryTerm", fqn) if it.name.lower() == term["name"].lower())
        if any(names.split(other.fqn)[0] == glossary for other in namesakes):
            raise BadRequest(f"A term with the name '{term['name']}' already exists in '{glossary}' glossary.")


def _data_contract(store: EntityStore, contract: Json) -> None:
    entity = store.get(contract["entity"]["type"], contract["entity"]["id"])
    sent = [column["name"] for column in contract.get("schema", [])]
    if twice := sorted({name for name in sent if sent.count(name) > 1}):
        raise BadRequest(f"Schema validation failed. Duplicate column names in contract schema: {', '.join(twice)}")
    if unknown := sorted(set(sent) - {column["name"] for column in columns.of(entity.kind, entity.doc)}):
        raise BadRequest(
            "Schema validation failed. The following fields specified in the data contract do not exist in the "
            f"{entity.kind.name}: {', '.join(unknown)}"
        )
    for case in contract.get("qualityExpectations", []):
        store.get("testCase", case["id"])


def _kpi(_: EntityStore, kpi: Json) -> None:
    """Refer to the built-in chart that a request names. KPIs may share one, and no date or target is checked."""
    if isinstance(name := kpi.get("dataInsightChart"), str):
        chart = {"id": str(uuid.uuid5(uuid.NAMESPACE_OID, name)), "type": "dataInsightCustomChart"}
        kpi["dataInsightChart"] = chart | {"name": name, "fullyQualifiedName": name}
        kpi["targetValue"] = float(kpi["targetValue"])


_BY_KIND: dict[str, Callable[[EntityStore, Json], None]] = {
    "table": _table,
    "dashboardDataModel": lambda _, model: columns.check(model["columns"]),
    "glossaryTerm": _term,
    "policy": _policy,
    "role": _role,
    "team": _team,
    "user": _user,
    "testCase": _test_case,
    "dataContract": _data_contract,
    "kpi": _kpi,
}
