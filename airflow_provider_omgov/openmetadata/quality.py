"""Test cases, with their results, failed rows and incidents."""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata import names, releases
from airflow_provider_omgov.openmetadata.descriptions import gist, storable
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.errors import (
    ForbiddenError,
    MaskedError,
    OvertakenError,
    RejectedError,
    ServerError,
)
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import add, unchanged
from airflow_provider_omgov.openmetadata.profiles import FAR_FUTURE
from airflow_provider_omgov.openmetadata.wire import Entity, Ref
from airflow_provider_omgov.spec.quality import TOP_DIMENSIONS, GroupOutcome, Outcome, QualityTest

CASES = "/dataQuality/testCases"
CASE_FIELDS = "testDefinition,testCaseResult,owners,tags"
_FEW_TABLES = 20
_MASKED = " [MASKED]"


class Dimensions(NamedTuple):
    """The columns by which a test's results are split, and how many values of each get a result of their own."""

    columns: tuple[str, ...] = ()
    top: int = TOP_DIMENSIONS

    @classmethod
    def of(cls, columns: Iterable[str] | None, top: int | str | None) -> "Dimensions":
        return cls(tuple(columns), int(top or TOP_DIMENSIONS)) if columns else cls()

    @classmethod
    def of_test(cls, test: QualityTest) -> "Dimensions":
        return cls.of(test.dimensions, test.top_dimensions)

    def followed(self, table: Asset, new_paths: Mapping[str, str]) -> "Dimensions":
        """Return them under the table's new names, without those that are gone, which the server would refuse."""
        paths, parts = map(names.join, self.columns), table.parts()
        return self.of([parts[now].name for it in paths if (now := new_paths.get(it, it)) in parts], self.top)


class Case(Entity):
    fully_qualified_name: str
    display_name: str | None = None
    description: str | None = None
    entity_link: str
    test_definition: Ref
    parameter_values: list[dict[str, Any]] | None = None
    use_dynamic_assertion: bool | None = None
    dimension_columns: list[str] | None = None
    top_dimensions: int | None = None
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
    def dimensions(self) -> Dimensions:
        return Dimensions.of(self.dimension_columns, self.top_dimensions)

    @property
    def status(self) -> str | None:
        """The status of its latest result."""
        return (self.test_case_result or {}).get("testCaseStatus")

    @property
    def may_have_rows(self) -> bool:
        """Whether the server may hold failed rows of it. Only a success deletes them, and masking hides the status."""
        return self.status not in (None, "Success") or self.name.endswith(_MASKED)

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

    @property
    def results_route(self) -> str:
        return f"{CASES}/testCaseResults/{segment(self.fully_qualified_name)}"

    def has_passed_since(self, start: int) -> bool:
        return self.status == "Success" and (self.test_case_result or {}).get("timestamp", 0) >= start

    def differs_from(self, test: QualityTest) -> bool:
        """Whether its kind, parameters or dimensions are not the test's, or its description, if the test has one."""
        is_reworded = bool(test.description) and gist(test.description) != gist(self.description)
        wanted = test.test, test.parameters, Dimensions.of_test(test)
        return is_reworded or (self.kind, self.parameters, self.dimensions) != wanted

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

    def case_reader(self, tables: int) -> Callable[[Asset], list[Case]]:
        """Return what gives the `cases` of so many tables: from one listing of all tests, if that is cheaper.

        Listing a test costs the server about as much as asking for those of a table that has none.
        """
        if tables <= _FEW_TABLES or (replies := self._all_cases(most=tables)) is None:
            return self.cases
        by_table: dict[str, list[dict[str, Any]]] = {}
        for reply in replies:
            by_table.setdefault(reply["entityLink"].partition("::columns::")[0].removesuffix(">"), []).append(reply)
        return lambda table: [Case.model_validate(_unmasked(it)) for it in by_table.get(link_to(table)[:-1], ())]

    def _all_cases(self, most: int) -> list[dict[str, Any]] | None:
        """Return every test in the catalog, or None if there are more than `most` or they cannot all be listed."""
        try:
            if (total := self._http.count(CASES)) > most:
                return None
            replies = list(self._http.pages(CASES, fields=CASE_FIELDS))
        except OmgovError:  # the cause may be another table's test, or a right that only this listing needs
            return None
        return replies if len(replies) >= total else None  # a test that paging has missed would seem to pass

    def with_deleted(self, table: Asset) -> list[Case]:
        """Return the table's tests, deleted ones too. Only those may be masked."""
        replies = self._listed(table, include="all")
        return [Case.model_validate(it if it.get("deleted") else _unmasked(it)) for it in replies]

    def even_masked(self, table: Asset) -> list[Case]:
        """Return the table's tests, deleted ones too, though the server may have masked parameters and results."""
        return [Case.model_validate(reply) for reply in self._listed(table, include="all")]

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

    @cached_property
    def _foreign(self) -> set[str]:
        definitions = self._http.pages("/dataQuality/testDefinitions")
        return {it["id"] for it in definitions if "OpenMetadata" not in it["testPlatforms"]}

    def is_foreign(self, case: Case) -> bool:
        """Whether another platform, such as dbt, runs it."""
        return case.test_definition.id in self._foreign

    def create(self, table: Asset, column: str, test: QualityTest, deleted: Case | None) -> Case:
        """Register a test on the table, or on a top-level column. `deleted` is the one that this brings back."""
        if not can_have_tests(table, column):
            raise ConfigurationError(
                "OpenMetadata keeps no test where a name has < or | or ends in a colon, or where a column's has a dot "
                "at either end or two in a row; rename it at the source"
            )
        body: dict[str, Any] = {"name": test.name, "testDefinition": test.test, "entityLink": link_to(table, column)}
        if deleted:  # a PUT erases these unless it repeats them
            kept: dict[str, Any] = {"displayName": deleted.display_name, "description": deleted.description}
            body |= {field: value for field, value in kept.items() if value}
        body |= _content(test, Dimensions()) | {"computePassedFailedRowCount": True}

        def find_the_same() -> Case | None:
            if not (reply := self._http.find(route_of(table, column, test.name or ""), fields=CASE_FIELDS)):
                return None
            case = Case.model_validate(reply)
            if case.use_dynamic_assertion or case.differs_from(test):
                raise OvertakenError
            return case

        case = Case.model_validate(put_case(self._http, body, find_the_same, deleted.id if deleted else None))
        if deleted and case.differs_from(test):  # a bot's PUT replaces no description
            self.update(case, test)
        return case

    def update(self, case: Case, test: QualityTest) -> None:
        operations = [add(f"/{key}", it) for key, it in _content(test, case.dimensions).items()]
        self._http.patch(f"{CASES}/{case.id}", [unchanged(case), *operations])

    def rename_dimensions(self, case: Case, columns: Sequence[str]) -> None:
        self._http.patch(f"{CASES}/{case.id}", [unchanged(case), add("/dimensionColumns", list(columns))])

    def soft_delete(self, case_id: str) -> None:
        self._http.delete(f"{CASES}/{case_id}", recursive="true", hardDelete="false")

    def post(self, case: Case, outcome: Outcome, at: int, run_started: int | None) -> None:
        """Post a test's result, unless an earlier try of the same run left the same one."""
        body = _result(outcome) | {"timestamp": at}
        if outcome.groups:
            body["dimensionResults"] = [_group_result(group, at) for group in outcome.groups]
        earlier = self.results(case, run_started) if run_started else []
        last = max(earlier, key=lambda result: result["timestamp"], default={})
        if any(last.get(key) != body.get(key) for key in ("testCaseStatus", "result", "passedRows", "failedRows")):
            self._http.insert("POST", case.results_route, body, lambda: bool(self.results(case, at, at)))

    def results(self, case: Case, start: int = 0, end: int = FAR_FUTURE) -> list[dict[str, Any]]:
        return self._http.get(case.results_route, startTs=start, endTs=end)["data"]

    def store_failed_rows(self, table: Asset, case_id: str, rows: tuple[list[str], list[Any]] | None) -> None:
        """Replace a failing test's rows. None empties them. A query chooses its own columns, so they go unchecked."""
        columns, cells = rows or ([column.name for column in table.columns], [])
        path, sample = f"{CASES}/{case_id}/failedRowsSample", {"columns": columns, "rows": cells}
        self._http.send("PUT", path, sample, params={"validate": "false"}, confidential=True)

    def delete_failed_rows(self, table: Asset, case_id: str) -> None:
        """Delete a live test's failed rows, if it has any."""
        path = f"{CASES}/{case_id}/failedRowsSample"
        if not (self._http.find(path) or {}).get("rows"):
            return
        try:
            self._http.delete(path)
        except ForbiddenError as forbidden:
            try:  # the stock bot may not delete the rows, but may replace them while the test is failing
                self.store_failed_rows(table, case_id, None)
            except RejectedError:
                raise forbidden from None


def _unmasked(case: dict[str, Any]) -> dict[str, Any]:
    """Return the test, or fail if the server masked it: with no parameters and no result, it would seem to pass."""
    if case["name"].endswith(_MASKED):
        raise MaskedError(f"the test {case['fullyQualifiedName']} of a sensitive column")
    return case


def key_of(column: str, name: str) -> str:
    """Return the key that tells a table's tests apart: the column's path, and the test's name."""
    return ".".join(filter(None, (column, names.join(name))))


def description_key(key: str) -> str:
    """Return the key under which a task stores the description that it gave a test. No name holds `::`."""
    return f"{key}::description"


def dimensions_key(key: str) -> str:
    return f"{key}::dimensions"


def threshold_key(key: str) -> str:
    return f"{key}::threshold"


def can_have_tests(table: Asset, column: str = "") -> bool:
    """Whether the names of the table and column fit in a test's link and FQN."""
    fits_link = not any(re.search(r"[<>|]|:\Z", name) for name in (table.fqn, _bare(column)))
    return fits_link and (not column or all(_bare(column).split(".")))


def put_case(http: Http, body: dict[str, Any], find: Callable[[], Any], deleted_id: str | None) -> Any:
    """Make a test, or bring back the deleted one that has its name. One that `find` gives is left as it is."""
    try:
        return http.put_new(CASES, body, find)
    except ServerError:
        if not (deleted_id and http.has(releases.INCIDENT_BLOCKS_REVIVAL)):
            raise
    http.restore(CASES, deleted_id)
    try:
        return http.send("PUT", CASES, body, repeatable=False)
    except ServerError:  # it was refused for another reason, and must not stay alive with its old definition
        http.delete(f"{CASES}/{deleted_id}", recursive="true", hardDelete="false")
        raise


def link_to(table: Asset, column: str = "") -> str:
    return f"<#E::table::{table.fqn}::columns::{_bare(column)}>" if column else f"<#E::table::{table.fqn}>"


def route_of(table: Asset, column: str, name: str) -> str:
    return f"{CASES}/name/{segment(fqn_of(table, column, name))}"


def fqn_of(table: Asset, column: str, name: str) -> str:
    return ".".join(filter(None, (table.fqn, _bare(column), names.join(name))))


def _bare(column: str) -> str:
    """Return a column's name as a test's link and FQN hold it: without quotes, even if it has a dot."""
    return column.strip('"')


def _content(test: QualityTest, stored: Dimensions) -> dict[str, Any]:
    """Return the test's fields. Those of dimensions are given only if they change, as not every server has them."""
    content: dict[str, Any] = {"parameterValues": [{"name": name, "value": it} for name, it in test.parameters.items()]}
    if test.description:
        content["description"] = storable(test.description)
    if (wanted := Dimensions.of_test(test)) != stored:
        content["dimensionColumns"] = list(wanted.columns)
    if wanted.top != stored.top:
        content["topDimensions"] = wanted.top
    return content


def _group_result(group: GroupOutcome, at: int) -> dict[str, Any]:
    """The server puts the overall result's own id in place of `testCaseResultId`."""
    return _result(group.outcome) | {
        "id": str(uuid.uuid4()),
        "testCaseResultId": str(uuid.UUID(int=0)),
        "timestamp": at,
        "dimensionKey": f"{group.dimension}={group.label}",
        "dimensionValues": [{"name": group.dimension, "value": group.label}],
        "impactScore": round(group.impact, 4),
    }


def _result(outcome: Outcome) -> dict[str, Any]:
    result: dict[str, Any] = {
        "testCaseStatus": outcome.status,
        "result": outcome.message,
        "testResultValue": [{"name": name, "value": str(it)} for name, it in outcome.values.items() if it is not None],
    }
    if outcome.rows:
        passed, failed = outcome.rows
        result |= {"passedRows": passed, "failedRows": failed}
        if total := passed + failed:
            result |= {"passedRowsPercentage": 100 * passed / total, "failedRowsPercentage": 100 * failed / total}
    return result
