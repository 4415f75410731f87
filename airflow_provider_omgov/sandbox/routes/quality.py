"""Test cases, their results, their incidents and their failed rows."""

import base64
import re
import unicodedata
import uuid

from airflow_provider_omgov.sandbox import checks, labels, lifecycle, names, releases, sdk, views
from airflow_provider_omgov.sandbox.errors import ApiError, BadRequest, Conflict, NotFound, Unreadable
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.routes.entities import page, put, written
from airflow_provider_omgov.sandbox.routes.tables import is_hidden, masked, read_sample
from airflow_provider_omgov.sandbox.routing import Call, Reply, route
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, included, sort_key

_CASE, _SUITE = KINDS["testCase"], KINDS["testSuite"]


def _parse_link(link: str) -> tuple[str, str | None]:
    """Return the table's FQN and the column's name."""
    match link.removesuffix(">").partition("|")[0].split("::"):  # after a bar comes a text to show for the link
        case ["<#E", "table", fqn] if "<" not in fqn:
            return fqn, None
        case ["<#E", "table", fqn, "columns", column] if "<" not in fqn + column:
            return fqn, column
    raise BadRequest(f"Entity link was not found in {link}")


def _table_of(case: EntityRecord) -> EntityRecord:
    return next(ancestor for ancestor in case.ancestors() if ancestor.kind.name == "table")


def _status(case: EntityRecord) -> str | None:
    return (views.latest(case.attached.get("results", [])) or {}).get("testCaseStatus")


def _suite_of(call: Call, table: EntityRecord) -> EntityRecord:
    """Return a table's test suite, which its first test case creates."""
    fqn = f"{table.fqn}.testSuite"
    if suite := call.store.find("testSuite", fqn):
        return suite
    basis = {"id": table.id, "type": "table", "name": table.name, "fullyQualifiedName": table.fqn}
    request = {"name": "testSuite", "basic": True, "basicEntityReference": basis}
    suite = lifecycle.draft(call.store, _SUITE, request, prefix=table.fqn)
    suite.parent, suite.doc["name"] = table, fqn
    return lifecycle.create(call.store, suite, call.subject.name)


@route("PUT", "dataQuality/testSuites/executable")
def put_suite_of_table(call: Call) -> Reply:
    request = call.body("api.tests.createTestSuite.CreateTestSuiteRequest")
    table = call.permitted("EditTests", call.store.get_by_name("table", request.get("basicEntityReference", "")))
    existed = call.store.find("testSuite", f"{table.fqn}.testSuite")
    return Reply(200 if existed else 201, written(call, _suite_of(call, table)))


@route("PUT POST", _CASE.path)
def write_case(call: Call) -> Reply:
    request = call.body(_CASE.request)
    fqn, column = _parse_link(request["entityLink"])
    table = call.permitted("EditTests", call.store.get_by_name("table", fqn))
    if column and column.lower() not in (it["name"].lower() for it in table.doc["columns"]):
        raise BadRequest(f"Invalid column name {column}")
    if column and "" in column.split("."):  # the name goes into the test's FQN unquoted, and that no longer parses
        raise ApiError("An exception with message [null] was thrown while processing request.")
    target = f"{table.fqn}.{column}" if column else table.fqn
    drafted = lifecycle.draft(call.store, _CASE, request | {"entityFQN": target}, prefix=target)
    if (stored := call.store.find("testCase", drafted.fqn)) and call.method == "POST":
        raise Conflict("Entity already exists")
    if stored and stored.deleted and stored.attached.get("incidents") and releases.INCIDENT_BLOCKS_REVIVAL.applies():
        raise NotFound(f"testCase instance for {stored.id} not found")
    drafted.parent = _suite_of(call, table)
    return put(call, drafted)


@route("PUT", f"{_CASE.path}/logicalTestCases")
def add_to_logical_suite(call: Call) -> Json:
    request = call.body("api.tests.createLogicalTestCases.CreateLogicalTestCases")
    suite = call.permitted("EditTests", call.store.get("testSuite", request["testSuiteId"]))
    if suite.doc.get("basic"):
        raise BadRequest("You are trying to add test cases to a basic test suite.")
    cases = [case for case in call.store.listing("testCase") if case.id in request["testCaseIds"]]
    if len(cases) != len(request["testCaseIds"]):
        raise BadRequest("You are trying to add one or more test cases that do not exist.")
    for case in cases:
        case.attached["suites"] = sorted({*case.attached.get("suites", ()), suite.id})
    return views.render(call.store, suite, {"owners", "domains"})


@route("GET", _CASE.path)
def list_cases(call: Call) -> Json:
    store, query = call.store, call.query
    if link := query.get("entityLink"):
        fqn, column = _parse_link(link)
        store.get_by_name("table", fqn, "all")
        target = f"{fqn}.{column}" if column else fqn
        # The prefix goes into SQL's LIKE as it is, where _ and % are wildcards.
        below = re.compile(re.escape(f"{target}.").replace("_", ".").replace("%", ".*"))
        is_deep, by_name = call.flag("includeAllTests"), store.by_name["testCase"]
        cases = [
            case
            for case in sorted(map(by_name.__getitem__, filter(below.match, by_name)), key=sort_key)
            if case.doc["entityFQN"] == target or (is_deep and below.match(case.doc["entityFQN"]))
        ]
    else:
        suite = query.get("testSuiteId")
        cases = views.cases_in(store, store.get("testSuite", suite)) if suite else store.listing("testCase")
    if status := query.get("testCaseStatus"):
        cases = [case for case in cases if _status(case) == status]
    found = page(call, _CASE, cases)
    return found | {"data": [_listed(call, view) for view in found["data"]]}


def _listed(call: Call, view: Json) -> Json:
    """Add the labels of a test's table and column, unmarked, and mask a sensitive column's test."""
    table, (_, column) = _table_of(call.store.by_id[view["id"]]), _parse_link(view["entityLink"])
    targets = [table.fqn, *([names.join(table.fqn, column)] if column else [])]
    for target in targets if "tags" in view else ():
        view["tags"] += labels.missing_from(view["tags"], labels.described(call.store, table.labels.get(target, [])))
    if not (column and is_hidden(call, table, targets[-1])):
        return view
    shown = {name: it for name, it in view.items() if name not in ("testCaseResult", "parameterValues", "description")}
    return shown | {"name": f"{view['name']} [MASKED]"}


@route("POST", f"{_CASE.path}/testCaseResults/{{fqn:testCase}}")
def add_result(call: Call, case: EntityRecord) -> Reply:
    body = call.json()
    call.subject.require("EditTests", _table_of(case))
    if not isinstance(body, dict):
        raise Unreadable("Unable to process JSON")
    # The SDK's model demands this list; the server starts with an empty one.
    result = sdk.validated("api.tests.createTestCaseResult.CreateTestCaseResult", {"testResultValue": []} | body)
    checks.check_milliseconds(result["timestamp"])
    sdk.check_storable(result)
    results = case.attached.setdefault("results", [])
    result.pop("fqn", None)
    result |= {"id": str(uuid.uuid4()), "testCaseFQN": case.fqn}
    for group in result.pop("dimensionResults", ()):  # one by one, so those before a failure stay
        parent = {"testCaseResultId": result["id"], "timestamp": result["timestamp"]}
        _store_group(case, group | parent | {"testCase": call.store.reference(case)})
    if any(other["timestamp"] == result["timestamp"] for other in results):
        raise Conflict("Entity already exists")
    if result["testCaseStatus"] == "Failed":
        result["incidentId"] = _record_incident(case, {"testCaseResolutionStatusType": "New"})["stateId"]
    elif result["testCaseStatus"] == "Success":
        case.attached.pop("sample", None)
    results.append(result)
    case.doc = case.doc | {"testCaseStatus": _status(case)}
    return Reply(201, result)


def _store_group(case: EntityRecord, group: Json) -> None:
    """Store a result by dimension as MySQL does, whose unique keys ignore case and accents."""

    def key(it: Json) -> tuple[int, str]:
        letters = unicodedata.normalize("NFKD", it["dimensionKey"])
        return it["timestamp"], "".join(each for each in letters if not unicodedata.combining(each)).casefold()

    if len(group["dimensionKey"]) > 512:
        raise ApiError("Data too long for column 'dimensionKey'")
    groups = case.attached.setdefault("groups", [])
    if key(group) in map(key, groups):
        raise Conflict("Entity already exists")
    groups.append(group)


@route("GET", f"{_CASE.path}/dimensionResults/{{fqn}}")
def list_groups(call: Call, fqn: str) -> Json:
    """List a test's results by dimension: unmasked, and those of a deleted test too."""
    case = call.store.get_by_name("testCase", fqn, "all")
    call.subject.require("ViewTests", _table_of(case))
    groups = case.attached.get("groups", [])
    if key := call.query.get("dimensionalityKey"):
        groups = [it for it in groups if it["dimensionKey"] == key]
    elif name := call.query.get("dimensionName"):
        groups = [it for it in groups if it["dimensionKey"].partition("=")[0] == name]
    return call.between(groups)


@route("GET", f"{_CASE.path}/dimensionResults/{{fqn}}/dimensions")
def list_dimensions(call: Call, fqn: str) -> Json:
    found: Json = {}
    for key in sorted({it["dimensionKey"] for it in list_groups(call, fqn)["data"]}):
        name, _, value = key.partition("=")
        found.setdefault(name, []).append(value)
    return found


@route("GET", f"{_CASE.path}/testCaseResults/{{fqn}}")
def list_results(call: Call, fqn: str) -> Json:
    """List a test's results, and those of a deleted test too."""
    case = call.store.get_by_name("testCase", fqn, "all")
    call.subject.require("ViewTests", _table_of(case))
    return call.between(case.attached.get("results", []))


def _result_at(case: EntityRecord, timestamp: str) -> Json:
    if not (found := next((it for it in case.attached.get("results", []) if str(it["timestamp"]) == timestamp), None)):
        raise NotFound(f"Failed to find testCase result for {case.doc['name']} at {timestamp}")
    return found


@route("PATCH", f"{_CASE.path}/testCaseResults/{{fqn:testCase}}/{{timestamp}}")
def patch_result(call: Call, case: EntityRecord, timestamp: str) -> Json:
    """Change a result. Whatever its new status, no incident is opened."""
    call.subject.require("EditTests", _table_of(case))
    result = _result_at(case, timestamp)
    patched = sdk.validated("tests.basic.TestCaseResult", lifecycle.apply_patch(result, call.patch()))
    case.attached["results"] = [patched if it is result else it for it in case.attached["results"]]
    case.doc = case.doc | {"testCaseStatus": _status(case)}
    return patched


@route("DELETE", f"{_CASE.path}/testCaseResults/{{fqn:testCase}}/{{timestamp}}")
def delete_result(call: Call, case: EntityRecord, timestamp: str) -> Json:
    call.subject.require("EditTests", _table_of(case))
    found, results = _result_at(case, timestamp), case.attached["results"]
    results.remove(found)
    case.attached["groups"] = [it for it in case.attached.get("groups", ()) if it["timestamp"] != found["timestamp"]]
    if not results:  # the server then looks for the latest one, and stumbles
        raise ApiError("the test has no result")
    return found


def _record_incident(case: EntityRecord, change: Json) -> Json:
    """Add a state to the test's open incident, or open one. An open incident never goes back to New."""
    records = case.attached.setdefault("incidents", [])
    is_open = records and records[-1]["testCaseResolutionStatusType"] != "Resolved"
    if not (is_open and change["testCaseResolutionStatusType"] == "New"):
        incident, at = records[-1]["stateId"] if is_open else str(uuid.uuid4()), case.tick()
        records.append(change | {"id": str(uuid.uuid4()), "stateId": incident, "timestamp": at, "updatedAt": at})
    return records[-1]


@route("POST", f"{_CASE.path}/testCaseIncidentStatus")
def set_incident_state(call: Call) -> Json:
    request = call.body("api.tests.createTestCaseResolutionStatus.CreateTestCaseResolutionStatus")
    case = call.store.get_by_name("testCase", request.pop("testCaseReference"), "all")
    call.subject.require("EditTests", _table_of(case))
    return _record_incident(case, request) | {"testCaseReference": call.store.reference(case)}


@route("GET", f"{_CASE.path}/testCaseIncidentStatus")
def list_incident_states(call: Call) -> Json:
    """List states, the newest first. The cursor goes in `offset`; `after` is ignored."""
    call.subject.require("ViewTests", "table")
    records = []
    for case in call.store.listing("testCase"):
        if case.deleted in included(call.include):
            found = call.between(case.attached.get("incidents", []))["data"][: 1 if call.flag("latest") else None]
            records += [record | {"testCaseReference": call.store.reference(case)} for record in found]
    records.sort(key=lambda record: -record["timestamp"])
    try:
        start = int(base64.urlsafe_b64decode(call.query.get("offset", "")) or 0)
    except ValueError:
        raise BadRequest("Invalid offset") from None
    end = start + call.number("limit", 10, 1_000_000)
    # Without both times the server counts no record, and so gives no cursor.
    paging: Json = {"total": len(records) if {"startTs", "endTs"} <= call.query.keys() else 0}
    if end < paging["total"]:
        paging["after"] = base64.urlsafe_b64encode(str(end).encode()).decode()
    return {"data": records[start:end], "paging": paging}


@route("PUT", f"{_CASE.path}/{{id:testCase}}/failedRowsSample", needs="EditTests")
def put_failed_rows(call: Call, case: EntityRecord) -> Json:
    if _status(case) != "Failed":
        raise BadRequest("Failed rows can only be added to a failed test case.")
    case.attached["sample"] = read_sample(call, _table_of(case), check_columns=call.flag("validate", default=True))
    return written(call, case) | {"failedRowsSample": case.attached["sample"]}


@route("GET", f"{_CASE.path}/{{id:testCase}}/failedRowsSample", needs="ViewTestCaseFailedRowsSample")
def get_failed_rows(call: Call, case: EntityRecord) -> Json:
    if "sample" not in case.attached:
        raise NotFound(f"failedRowsSample instance for {case.id} not found")
    sample = case.attached["sample"]
    return sample if call.subject.sees_pii(case) else masked(call.store, _table_of(case), sample)


@route("DELETE", f"{_CASE.path}/{{id:testCase}}/failedRowsSample", needs="DeleteTestCaseFailedRowsSample")
def delete_failed_rows(call: Call, case: EntityRecord) -> None:
    # Neither Delete nor EditAll covers the operation that this needs, so the stock bot lacks it.
    case.attached.pop("sample", None)
