"""Test cases, and their incidents."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Label, own
from airflow_provider_omgov.openmetadata.errors import ForbiddenError, MaskedError, ServerError
from airflow_provider_omgov.openmetadata.http import PAGE_SIZE, Http, segment
from airflow_provider_omgov.openmetadata.patch import Operation, add, label_json, patch_carefully
from airflow_provider_omgov.openmetadata.profiles import FAR_FUTURE
from airflow_provider_omgov.openmetadata.wire import Entity, Ref

CASES = "/dataQuality/testCases"
CASE_FIELDS = "testDefinition,testCaseResult,owners,tags"
_COPIED = (
    *("displayName", "description", "parameterValues"),
    *("computePassedFailedRowCount", "useDynamicAssertion"),
)
_PEOPLES = ("description", "tags", "owners")


class Case(Entity):
    fully_qualified_name: str
    description: str | None = None
    entity_link: str
    test_definition: Ref
    parameter_values: list[dict[str, Any]] | None = None
    use_dynamic_assertion: bool | None = None
    dimension_columns: list[str] | None = None
    owners: list[Ref] | None = None
    tags: list[Label] | None = None
    test_case_result: dict[str, Any] | None = None
    change_description: dict[str, Any] | None = None

    @property
    def kind(self) -> str:
        return self.test_definition.name or self.test_definition.fully_qualified_name or ""

    @property
    def parameters(self) -> dict[str, str]:
        given = self.parameter_values or ()
        return {it.get("name", ""): it["value"] for it in given if it.get("value") not in (None, "")}

    @property
    def status(self) -> str | None:
        """Of the latest result."""
        return (self.test_case_result or {}).get("testCaseStatus")

    @property
    def column(self) -> str:
        """The path of the tested column; empty for a test of the table."""
        return names.join(found[1].strip('"')) if (found := re.search(r"::columns::(.+)>$", self.entity_link)) else ""

    @property
    def last_changed(self) -> set[str]:
        """The names of the fields. A PUT that brings it back with other parameters leaves only those on record."""
        record = self.change_description or {}
        return {it.get("name") for how in ("Added", "Updated", "Deleted") for it in record.get(f"fields{how}") or ()}

    def title(self, table: Asset) -> str:
        return "test " + self.fully_qualified_name.removeprefix(f"{table.fqn}.")


@dataclass(frozen=True)
class Standing:
    """How a test or its incident stands. It has none of the messages and comments, which may quote values."""

    test: str
    """The test's FQN, which starts with its table's."""
    status: str | None
    at: int | None
    assignee: str | None = None


class Quality:
    def __init__(self, http: Http) -> None:
        self._http = http

    def cases(self, table: Asset, *, deleted_too: bool = False) -> list[Case]:
        replies = self._listed(table, include="all") if deleted_too else self._listed(table)
        return [Case.model_validate(_unmasked(reply)) for reply in replies]

    def _listed(self, table: Asset, **query: str) -> list[dict[str, Any]]:
        if not can_have_tests(table):  # asking for them would be an error
            return []
        replies = self._http.pages(
            CASES, entityLink=link_to(table), includeAllTests="true", fields=CASE_FIELDS, **query
        )
        # The server takes _ and % in the name for wildcards, and so lists other tables' tests too.
        starts = link_to(table), f"{link_to(table)[:-1]}::"
        return [reply for reply in replies if reply["entityLink"].startswith(starts)]

    def latest_results(self) -> Iterator[Standing]:
        """Of every test in the catalog."""
        for case in map(_unmasked, self._http.pages(CASES, fields="testCaseResult")):
            result = case.get("testCaseResult") or {}
            yield Standing(case["fullyQualifiedName"], result.get("testCaseStatus"), result.get("timestamp"))

    def open_incidents(self) -> Iterator[Standing]:
        """A test that passes again keeps its incident, until somebody resolves it."""
        records = sorted(self._incident_records(), key=lambda record: record["timestamp"])
        latest = {it["testCaseReference"]["fullyQualifiedName"]: it for it in records if it.get("testCaseReference")}
        for test, record in latest.items():
            status = record["testCaseResolutionStatusType"]
            if status != "Resolved" and not record["testCaseReference"].get("deleted"):
                assignee = (record.get("testCaseResolutionStatusDetails") or {}).get("assignee") or {}
                yield Standing(test, status, record["timestamp"], assignee.get("displayName") or assignee.get("name"))

    def _incident_records(self) -> Iterator[dict[str, Any]]:
        # Unlike other lists it takes its cursor as `offset`, and without both times some servers give no cursor.
        query = {"latest": "true", "startTs": 0, "endTs": FAR_FUTURE, "limit": PAGE_SIZE}
        while True:
            page = self._http.get(f"{CASES}/testCaseIncidentStatus", **query)
            yield from page["data"]
            if not (after := page.get("paging", {}).get("after")):
                return
            query["offset"] = after

    def copy(self, case: Case, table: Asset, column: str, name: str, new_paths: Mapping[str, str]) -> None:
        """Define the same test on another table or column, unless it has one of that name. Results stay behind."""
        stored = case.as_json()
        request: dict[str, Any] = {field: stored[field] for field in _COPIED if field in stored}
        request |= {"name": name, "entityLink": link_to(table, column)}
        if case.dimension_columns:  # the server refuses one that is gone
            paths, parts = map(names.join, case.dimension_columns), table.parts()
            request["dimensionColumns"] = [parts[now].name for it in paths if (now := new_paths.get(it, it)) in parts]
        request["testDefinition"] = case.test_definition.fully_qualified_name
        request["owners"] = [owner.bare() for owner in own(case.owners or [])]
        request["tags"] = [label_json(label) for label in self._own_labels(case)]
        route = route_of(table, column, name)
        taken = self._http.find(route, include="all")
        body = request | {"tags": []} if taken else request  # they would be added to its own, and may clash
        copy = self._http.put_new(CASES, body, lambda: self._http.find(route))
        if taken:
            self._refresh(route, case, request, was_deleted=bool(taken.get("deleted")))
        for suite_id in self._chosen_suites(case):
            self._http.put(f"{CASES}/logicalTestCases", {"testSuiteId": suite_id, "testCaseIds": [copy["id"]]})

    def _refresh(self, route: str, original: Case, request: Mapping[str, Any], *, was_deleted: bool) -> None:
        """A bot's PUT brings a deleted test back with the description, tags and owners that it had then.

        One that was back already may be a killed run's, or else a person's, so nothing is taken from its description.
        """

        def read() -> Case:
            return Case.model_validate(self._http.get(route, fields=CASE_FIELDS))

        def plan(copy: Case) -> list[Operation]:
            is_just_back = (was_deleted or "deleted" in copy.last_changed) and copy.last_changed.isdisjoint(_PEOPLES)
            if not is_just_back or (copy.kind, copy.parameters) != (original.kind, original.parameters):
                return []
            wanted = {"description": "" if was_deleted and copy.description else None, **request}
            return [add(f"/{it}", wanted[it]) for it in _PEOPLES if wanted[it] is not None]

        patch_carefully(self._http, CASES, read(), plan, read)

    def _chosen_suites(self, case: Case) -> list[str]:
        """The ids of those that people added the test to. The server itself fills a table's and a contract's."""
        suites = self._http.get(f"{CASES}/{case.id}", fields="testSuites", include="all").get("testSuites") or ()
        return [it["id"] for it in suites if not (it.get("basic") or it.get("dataContract") or it.get("deleted"))]

    def _own_labels(self, case: Case) -> list[Label]:
        """Those that people gave the test. Its table's and its column's are shown among them, unmarked."""
        if not (labels := [label for label in case.tags or () if label.is_a_persons]):
            return []
        fqn = case.entity_link.removesuffix(">").split("::")[2]
        reply = self._http.get(f"/tables/name/{segment(fqn)}", fields="tags,columns", include="all")
        table = Asset.from_reply("table", reply)
        inherited = table.tag_names | table.parts().get(case.column, table).tag_names
        if not (labels := [label for label in labels if label.tag not in inherited]):
            return []
        # One that a person has taken off the table since the test was read would pass for the test's own.
        now = Case.model_validate(self._http.get(f"{CASES}/{case.id}", fields=CASE_FIELDS, include="all"))
        return [label for label in labels if label.tag in {it.tag for it in now.tags or ()}]

    def soft_delete(self, case: Case) -> None:
        self._http.delete(f"{CASES}/{case.id}", recursive="true", hardDelete="false")

    def delete_failed_rows(self, table: Asset) -> None:
        for case in self._listed(table):
            path = f"{CASES}/{case['id']}/failedRowsSample"
            if not (self._http.find(path) or {}).get("rows"):
                continue
            try:
                self._http.delete(path)
            except ForbiddenError as forbidden:
                try:  # the stock bot may not delete the rows, but may replace them while the test is failing
                    self._http.put(path, {"columns": [column.name for column in table.columns], "rows": []})
                except ServerError:
                    raise forbidden from None


def _unmasked(case: dict[str, Any]) -> dict[str, Any]:
    """A masked test has no parameters and no result, and would seem to pass."""
    if case["name"].endswith(" [MASKED]"):
        raise MaskedError(f"the test {case['fullyQualifiedName']} of a sensitive column")
    return case


def can_have_tests(table: Asset, column: str = "") -> bool:
    """Not every name fits in a test's link, or in its FQN."""
    fits_link = not any(re.search(r"[<>|]|:\Z", name) for name in (table.fqn, _bare(column)))
    return fits_link and (not column or all(_bare(column).split(".")))


def link_to(table: Asset, column: str = "") -> str:
    return f"<#E::table::{table.fqn}::columns::{_bare(column)}>" if column else f"<#E::table::{table.fqn}>"


def route_of(table: Asset, column: str, name: str) -> str:
    return f"{CASES}/name/" + segment(".".join(filter(None, (table.fqn, _bare(column), names.join(name)))))


def _bare(column: str) -> str:
    """A test's link and FQN hold the column's name without quotes, even if it has a dot."""
    return column.strip('"')
