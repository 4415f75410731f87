"""Copies of test cases, with what people gave them. The server cannot move a test."""

import logging
from collections.abc import Mapping
from typing import Any

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.entities import Asset, Label, own
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import Operation, add, label_json, patch_carefully
from airflow_provider_omgov.openmetadata.quality import CASE_FIELDS, CASES, Case, link_to, put_case, route_of
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary

_COPIED = ("displayName", "description", "parameterValues", "computePassedFailedRowCount", "useDynamicAssertion")
log = logging.getLogger(__name__)


class CaseCopies:
    def __init__(self, http: Http, vocabulary: Vocabulary) -> None:
        self._http, self._vocabulary = http, vocabulary

    def marks(self, case: Case) -> dict[str, str]:
        """Digests of the fields that a deleted test still has when a bot's PUT brings it back."""
        curation = {
            "description": case.description or "",
            "tags": sorted(label.tag for label in self._own_labels(case)),
            "owners": sorted(owner.id for owner in own(case.owners or [])),
        }
        return {field: digest(value, length=8) for field, value in curation.items()}

    def make(
        self, case: Case, table: Asset, column: str, name: str, new_paths: Mapping[str, str], stale: Mapping[str, str]
    ) -> None:
        """Define the same test on another table or column, unless it has one of that name. Results stay behind.

        `stale` has the `marks` of a deleted test of that name, from before it was brought back.
        """
        stored = case.as_json()
        request: dict[str, Any] = {field: stored[field] for field in _COPIED if field in stored}
        request |= {"name": name, "entityLink": link_to(table, column)}
        if case.dimension_columns:
            request["dimensionColumns"] = list(case.dimensions.followed(table, new_paths).columns)
            request |= {"topDimensions": case.top_dimensions} if case.top_dimensions else {}
        request["testDefinition"] = case.test_definition.fully_qualified_name
        request["owners"] = [owner.bare() for owner in own(case.owners or [])]
        request["tags"] = [label_json(it) for it in self._own_labels(case) if self._is_accepted(case, it)]
        route = route_of(table, column, name)
        taken = self._http.find(route, include="all")
        body = request | {"tags": []} if taken else request  # they would be added to its own, and may clash
        deleted_id = taken["id"] if taken and taken.get("deleted") else None
        copy = put_case(self._http, body, lambda: self._http.find(route), deleted_id)
        if taken:
            wanted = {"description": case.description or "", "tags": request["tags"], "owners": request["owners"]}
            self._refresh(route, case, wanted, stale)
        for suite_id in self._chosen_suites(case):
            self._http.put(f"{CASES}/logicalTestCases", {"testSuiteId": suite_id, "testCaseIds": [copy["id"]]})

    def _is_accepted(self, case: Case, label: Label) -> bool:
        """A test has no state in which a term could wait, so one that the server refuses stays on the original."""
        is_checked = label.source == "Glossary" and self._http.has(releases.REFUSES_UNAPPROVED_TERMS)
        if is_checked and (term := self._vocabulary.status_of(label)) and not term.is_approved:
            log.warning("The copy of test %s does not get %s, as that term is not Approved", case.name, label.tag)
            return False
        return True

    def _refresh(self, route: str, original: Case, wanted: Mapping[str, Any], stale: Mapping[str, str]) -> None:
        """A field that a person has changed since the test came back stays so."""

        def read() -> Case:
            return Case.model_validate(self._http.get(route, fields=CASE_FIELDS))

        def plan(copy: Case) -> list[Operation]:
            if (copy.kind, copy.parameters) != (original.kind, original.parameters):
                return []
            if stale:
                return [add(f"/{it}", wanted[it]) for it, mark in self.marks(copy).items() if mark == stale.get(it)]
            # One that came back with a dropped table is no earlier copy, so it keeps what the original lacks.
            return [add(f"/{it}", value) for it, value in wanted.items() if value and copy.is_just_restored]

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
