"""Defining tests, and posting their results."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist, storable
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import OvertakenError, ServerError
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import add, unchanged
from airflow_provider_omgov.openmetadata.profiles import FAR_FUTURE
from airflow_provider_omgov.openmetadata.quality import CASE_FIELDS, CASES, Case, can_have_tests, link_to, route_of
from airflow_provider_omgov.spec.quality import Outcome


def key_of(column: str, name: str) -> str:
    """Return the key that tells a table's tests apart: the column's path, and the test's name."""
    return ".".join(filter(None, (column, names.join(name))))


def description_key(key: str) -> str:
    """Return the key under which a task stores the description that it gave a test. No name holds `::`."""
    return f"{key}::description"


class QualityTests:
    def __init__(self, http: Http) -> None:
        self._http = http

    @cached_property
    def _foreign(self) -> set[str]:
        definitions = self._http.pages("/dataQuality/testDefinitions")
        return {it["id"] for it in definitions if "OpenMetadata" not in it["testPlatforms"]}

    def is_foreign(self, case: Case) -> bool:
        """Whether another platform, such as dbt, runs it."""
        return case.test_definition.id in self._foreign

    def deleted(self, table: Asset, column: str, name: str) -> Case | None:
        """The soft-deleted test that `create` would bring back."""
        if not can_have_tests(table, column):
            return None
        reply = self._http.find(route_of(table, column, name), fields=CASE_FIELDS, include="all")
        return Case.model_validate(reply) if reply and reply.get("deleted") else None

    def create(
        self,
        table: Asset,
        column: str,
        name: str,
        definition: str,
        parameters: Mapping[str, str],
        about: str | None,
        deleted: Case | None,
    ) -> Case:
        if not can_have_tests(table, column):
            raise ConfigurationError(
                "OpenMetadata keeps no test where a name has < or | or ends in a colon, or where a column's has a dot "
                "at either end or two in a row; rename it at the source"
            )
        request = {"name": name, "testDefinition": definition, "entityLink": link_to(table, column)}
        body = request | (_curation(deleted, table) if deleted else {})
        body |= _content(parameters, about) | {"computePassedFailedRowCount": True}

        def find_the_same() -> Case | None:
            if not (reply := self._http.find(route_of(table, column, name), fields=CASE_FIELDS)):
                return None
            case = Case.model_validate(reply)
            is_reworded = about and gist(about) != gist(case.description)
            if is_reworded or case.use_dynamic_assertion or (case.kind, case.parameters) != (definition, parameters):
                raise OvertakenError
            return case

        case = Case.model_validate(self._http.put_new(CASES, body, find_the_same))
        if deleted and about and gist(about) != gist(case.description):  # a bot's PUT replaces no description
            self.update(case, parameters, about)
        return case

    def update(self, case: Case, parameters: Mapping[str, str], about: str | None) -> None:
        operations = [add(f"/{key}", it) for key, it in _content(parameters, about).items()]
        self._http.patch(f"{CASES}/{case.id}", [unchanged(case), *operations])

    def post(self, case: Case, outcome: Outcome, at: int, run_started: int | None) -> None:
        """Post a test's result, unless an earlier try of the same run left the same one."""
        path = f"{CASES}/testCaseResults/{segment(case.fully_qualified_name)}"

        def between(start: int, end: int) -> list[dict[str, Any]]:
            return self._http.get(path, startTs=start, endTs=end)["data"]

        body = _result(outcome) | {"timestamp": at}
        earlier = between(run_started, FAR_FUTURE) if run_started else []
        last = max(earlier, key=lambda result: result["timestamp"], default={})
        if any(last.get(key) != body.get(key) for key in ("testCaseStatus", "result", "passedRows", "failedRows")):
            self._http.insert("POST", path, body, lambda: bool(between(at, at)))

    def delete_results(self, case: Case, showing: Collection[str]) -> None:
        """Delete each of the test's results that has a value under one of these names."""
        path = f"{CASES}/testCaseResults/{segment(case.fully_qualified_name)}"

        def revealing() -> list[int]:
            results = self._http.get(path, startTs=0, endTs=FAR_FUTURE)["data"]
            shown = ((it["timestamp"], value) for it in results for value in it.get("testResultValue") or ())
            return sorted({at for at, value in shown if value.get("name") in showing})

        for timestamp in (found := revealing()):
            try:
                self._http.delete(f"{path}/{timestamp}")
            except ServerError as error:
                if error.status != 500:  # it answers that after it has deleted a test's only result
                    raise
        if found and revealing():
            raise OmgovError(f"OpenMetadata kept earlier results of {case.fully_qualified_name}; run again")

    def store_failed_rows(self, case: Case, columns: list[str], rows: list[list[Any]]) -> None:
        """Store a test's failed rows. The columns need not be the table's, as a query chooses its own."""
        path, sample = f"{CASES}/{case.id}/failedRowsSample", {"columns": columns, "rows": rows}
        self._http.send("PUT", path, sample, params={"validate": "false"}, confidential=True)


def _curation(case: Case, table: Asset) -> dict[str, Any]:
    """Return the fields that a PUT would erase unless it repeats them, less any dimension that is gone."""
    columns = {column.name for column in table.columns}
    dimensions = [it for it in case.dimension_columns or () if it in columns]
    fields = {"displayName": case.display_name, "description": case.description, "dimensionColumns": dimensions}
    return {field: value for field, value in fields.items() if value}


def _content(parameters: Mapping[str, str], about: str | None) -> dict[str, Any]:
    values = [{"name": name, "value": value} for name, value in parameters.items()]
    return {"parameterValues": values} | ({"description": storable(about)} if about else {})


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
