"""What a new server holds."""

from typing import Any

from airflow_provider_omgov.sandbox import checks, lifecycle, releases, sdk, shapes
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityStore

# All of these are mutually exclusive.
_CLASSIFICATIONS = {
    "Tier": [f"Tier{number}" for number in range(1, 6)],
    "PII": ["None", "NonSensitive", "Sensitive"],
    "PersonalData": ["Personal", "SpecialCategory"],
    "Certification": ["Bronze", "Silver", "Gold"],
}


def _rule(name: str, effect: str, operations: str, resources: str = "All", **condition: str) -> Json:
    return dict(name=name, effect=effect, operations=operations.split(), resources=resources.split(), **condition)


_CONSUMER = "ViewAll EditDescription EditTags EditGlossaryTerms EditTier EditCertification"
_POLICIES = {
    "OrganizationPolicy": [
        _rule("OrganizationPolicy-Owner-Rule", "allow", "All", condition="isOwner()"),
        _rule("OrganizationPolicy-NoOwner-Rule", "allow", "EditOwners", condition="noOwner()"),
    ],
    "DataConsumerPolicy": [_rule("DataConsumerPolicy-EditRule", "allow", _CONSUMER)],
    "DataStewardPolicy": [
        _rule("DataStewardPolicy-EditRule", "allow", f"{_CONSUMER} EditDisplayName EditLineage EditOwners")
    ],
    "DefaultBotPolicy": [
        _rule("BotRule-Deny", "deny", "Create Delete", "bot webhook"),
        _rule("DisplayName-Deny", "deny", "EditDisplayName"),
    ],
    "IngestionBotPolicy": [_rule("IngestionBotRule-Allow", "allow", "Create EditAll ViewAll Delete")],
}
_ROLES = {
    "DataConsumer": ["DataConsumerPolicy"],
    "DataSteward": ["DataStewardPolicy"],
    "DefaultBotRole": ["DefaultBotPolicy", "DataConsumerPolicy"],
    "IngestionBotRole": ["DefaultBotPolicy", "IngestionBotPolicy"],
}
# Each test's parameters; a star marks a required one.
_TESTS = {
    "tableRowCountToEqual": "value*",
    "tableRowCountToBeBetween": "minValue maxValue",
    "tableColumnCountToEqual": "columnCount*",
    "tableColumnCountToBeBetween": "minColValue maxColValue",
    "tableColumnNameToExist": "columnName*",
    "tableColumnToMatchSet": "columnNames* ordered",
    "tableCustomSQLQuery": "sqlExpression* strategy operator threshold partitionExpression",
    "tableRowInsertedCountToBeBetween": "min max columnName* rangeType* rangeInterval*",
    "tableDiff": "table2* keyColumns* useColumns threshold where",
    "columnValuesToBeBetween": "minValue maxValue",
    "columnValuesToBeNotNull": "",
    "columnValuesToBeUnique": "",
    "columnValuesToBeInSet": "allowedValues* matchEnum",
    "columnValuesToBeNotInSet": "forbiddenValues*",
    "columnValuesToMatchRegex": "regex*",
    "columnValuesToNotMatchRegex": "forbiddenRegex*",
    "columnValueLengthsToBeBetween": "minLength maxLength",
    "columnValuesMissingCount": "missingCountValue* missingValueMatch",
    "columnValuesSumToBeBetween": "minValueForColSum maxValueForColSum",
    **{
        f"columnValue{metric}ToBeBetween": f"minValueFor{metric}InCol maxValueFor{metric}InCol"
        for metric in ("Min", "Max", "Mean", "Median", "StdDev")
    },
}


_WITHOUT_THRESHOLD = ("tableColumnNameToExist", "tableColumnToMatchSet", "tableDiff")


def seed(store: EntityStore) -> None:
    def add(kind: str, name: str, **fields: Any) -> str:
        return lifecycle.create(store, lifecycle.draft(store, KINDS[kind], {"name": name, **fields}), "admin").id

    for kind in KINDS.values():
        sdk.model(kind.request)  # imported now, so that the server's thread never races its host's imports
        if "extension" in kind.properties:
            add("type", kind.name, description=kind.name, category="entity", customProperties=[])
    add("type", "tableColumn", description="tableColumn", category="entity", customProperties=[])
    for name in checks.VALUE_TYPES:
        add("type", name, description=name, category="field")

    for name, tags in _CLASSIFICATIONS.items():
        add("classification", name, description=name, provider="system", mutuallyExclusive=True)
        for tag in tags:
            add("tag", tag, description=tag, provider="system", classification=name)

    # The server lists fewer for each test. Only the SDK reads them, to refuse a test on a column of another type.
    types = {"supportedDataTypes": [member.value for member in sdk.model("entity.data.table.DataType")]}
    for name, parameters in _TESTS.items():
        if releases.FAILURE_THRESHOLDS.applies() and name not in _WITHOUT_THRESHOLD:
            parameters += " threshold" * ("threshold" not in parameters) + " thresholdUnit"
        defined = [{"name": text.rstrip("*"), "required": text.endswith("*")} for text in parameters.split()]
        level = "TABLE" if name.startswith("table") else "COLUMN"
        about = {"description": name, "entityType": level, "testPlatforms": ["OpenMetadata"], "provider": "system"}
        about["validatorClass"] = f"{name[0].upper()}{name[1:]}Validator"
        add("testDefinition", name, parameterDefinition=defined, **about, **(types if level == "COLUMN" else {}))

    sparql = _rule("DataConsumerPolicy-ExecuteSparqlQuery-Rule", "allow", shapes.SPARQL)
    newer = {"DataConsumerPolicy": [sparql]} if releases.SPARQL_PERMISSION.applies() else {}
    policies = {
        name: add("policy", name, rules=[dict(rule) for rule in (*rules, *newer.get(name, ()))], provider="system")
        for name, rules in _POLICIES.items()
    }
    roles = {name: add("role", name, policies=held, provider="system") for name, held in _ROLES.items()}
    everyone = {"policies": [policies["OrganizationPolicy"]], "defaultRoles": [roles["DataConsumer"]]}
    add("team", "Organization", teamType="Organization", **everyone)
    admin = add("user", "admin", email="admin@open-metadata.org", isAdmin=True)
    store.by_id[admin].attached["password"] = "admin"
    add("user", "ingestion-bot", email="ingestion-bot@open-metadata.org", isBot=True, roles=[roles["IngestionBotRole"]])
