"""Test cases, and their incidents."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.errors import ForbiddenError, MaskedError, ServerError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.profiles import FAR_FUTURE
from airflow_provider_omgov.openmetadata.wire import Entity, Ref

CASES = "/dataQuality/testCases"
CASE_FIELDS = "testDefinition,testCaseResult,owners,tags"


class Case(Entity):
    fully_qualified_name: str
    display_name: str | None = None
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
        """The status of its latest result."""
        return (self.test_case_result or {}).get("testCaseStatus")

    @property
    def column(self) -> str:
        """The path of the tested column; empty for a test of the table."""
        return names.join(found[1].strip('"')) if (found := re.search(r"::columns::(.+)>$", self.entity_link)) else ""

    @property
    def is_just_restored(self) -> bool:
        """Whether a live test is unchanged since it was restored."""
        record = self.change_description or {}
        changes = (it for how in ("Added", "Updated", "Deleted") for it in record.get(f"fields{how}") or ())
        return {it.get("name") for it in changes} == {"deleted"}

    def title(self, table: Asset) -> str:
        return "test " + self.fully_qualified_name.removeprefix(f"{table.fqn}.")


@dataclass(frozen=True)
class CaseStatus:
    """The status of a test or its incident, without the messages and comments, which may quote values."""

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

    def ids(self, table: Asset, *, deleted: bool) -> list[str]:
        """Return the ids of the table's deleted tests, or of its live ones. Masking does not hide these."""
        return sorted(it["id"] for it in self._listed(table, include="all") if bool(it.get("deleted")) == deleted)

    def _listed(self, table: Asset, **query: str) -> list[dict[str, Any]]:
        if not can_have_tests(table):  # asking for them would be an error
            return []
        replies = self._http.pages(
            CASES, entityLink=link_to(table), includeAllTests="true", fields=CASE_FIELDS, **query
        )
        # The server takes _ and % in the name for wildcards, and so lists other tables' tests too.
        starts = link_to(table), f"{link_to(table)[:-1]}::"
        return [reply for reply in replies if reply["entityLink"].startswith(starts)]

    def latest_results(self) -> Iterator[CaseStatus]:
        """Yield the latest status of every test in the catalog."""
        for case in map(_unmasked, self._http.pages(CASES, fields="testCaseResult")):
            result = case.get("testCaseResult") or {}
            yield CaseStatus(case["fullyQualifiedName"], result.get("testCaseStatus"), result.get("timestamp"))

    def open_incidents(self) -> Iterator[CaseStatus]:
        """Yield the incidents that nobody has resolved. A test that passes again keeps its incident."""
        # Without both times, some servers give no cursor.
        query = {"latest": "true", "startTs": 0, "endTs": FAR_FUTURE}
        listed = self._http.pages(f"{CASES}/testCaseIncidentStatus", cursor="offset", **query)
        records = sorted(listed, key=lambda record: record["timestamp"])
        latest = {it["testCaseReference"]["fullyQualifiedName"]: it for it in records if it.get("testCaseReference")}
        for test, record in latest.items():
            status = record["testCaseResolutionStatusType"]
            if status != "Resolved" and not record["testCaseReference"].get("deleted"):
                assignee = (record.get("testCaseResolutionStatusDetails") or {}).get("assignee") or {}
                yield CaseStatus(test, status, record["timestamp"], assignee.get("displayName") or assignee.get("name"))

    def soft_delete(self, case_id: str) -> None:
        self._http.delete(f"{CASES}/{case_id}", recursive="true", hardDelete="false")

    def delete_failed_rows(self, table: Asset, cases: Sequence[Case] | None = None) -> None:
        """Delete the failed rows of the table's tests. `cases` are those tests, if they have been listed already."""
        for case_id in [it["id"] for it in self._listed(table)] if cases is None else [it.id for it in cases]:
            path = f"{CASES}/{case_id}/failedRowsSample"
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
    """Return the test, or fail if the server masked it: with no parameters and no result, it would seem to pass."""
    if case["name"].endswith(" [MASKED]"):
        raise MaskedError(f"the test {case['fullyQualifiedName']} of a sensitive column")
    return case


def can_have_tests(table: Asset, column: str = "") -> bool:
    """Whether the names of the table and column fit in a test's link and FQN."""
    fits_link = not any(re.search(r"[<>|]|:\Z", name) for name in (table.fqn, _bare(column)))
    return fits_link and (not column or all(_bare(column).split(".")))


def link_to(table: Asset, column: str = "") -> str:
    return f"<#E::table::{table.fqn}::columns::{_bare(column)}>" if column else f"<#E::table::{table.fqn}>"


def route_of(table: Asset, column: str, name: str) -> str:
    return f"{CASES}/name/" + segment(".".join(filter(None, (table.fqn, _bare(column), names.join(name)))))


def _bare(column: str) -> str:
    """Return a column's name as a test's link and FQN hold it: without quotes, even if it has a dot."""
    return column.strip('"')
