"""Data contracts and their results. The server's own validation is never started: it waits for a connector."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.descriptions import gist, storable
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import OvertakenError, RejectedError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.patch import add, unchanged
from airflow_provider_omgov.openmetadata.wire import Entity

CONTRACT = "contract::"
"""Starts the names under which a task notes the terms that it wrote."""
_ROUTE = "/dataContracts"
_ADDITIONS = ("displayName", "owners", "reviewers", "semantics", "termsOfUse", "security", "extension")
_ERASED = ("owners", "reviewers", "extension")
_MINUTES = {"day": 1440, "hour": 60, "minute": 1}


@dataclass(frozen=True)
class Terms:
    """The parts of a contract that a task sets."""

    description: str | None
    columns: dict[str, str]
    """Each column's type, by name."""
    test_ids: Sequence[str]
    max_minutes: int | None
    status: str | None = None

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Terms":
        latency = (stored.get("sla") or {}).get("maxLatency")
        return cls(
            description=stored.get("description"),
            columns={it["name"]: it["dataType"] for it in stored.get("schema") or ()},
            test_ids=[it["id"] for it in stored.get("qualityExpectations") or ()],
            max_minutes=latency["value"] * _MINUTES[latency["unit"]] if latency else None,
            status=stored.get("entityStatus"),
        )

    def changes_to(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Return the fields that must be set. What people added, such as owners and semantics, is not among them."""
        before, changes = Terms.of(stored), dict[str, Any]()
        if self.description and gist(self.description) != gist(before.description):
            changes["description"] = storable(self.description)
        if self.status and self.status != before.status:
            changes["entityStatus"] = self.status
        if self.columns != before.columns:
            columns = {(it["name"], it["dataType"]): it for it in stored.get("schema") or ()}
            changes["schema"] = [columns.get(it) or {"name": it[0], "dataType": it[1]} for it in self.columns.items()]
        if set(self.test_ids) != set(before.test_ids):
            changes["qualityExpectations"] = [{"id": it, "type": "testCase"} for it in self.test_ids]
        if self.max_minutes != before.max_minutes:
            changes["sla"] = {key: it for key, it in (stored.get("sla") or {}).items() if key != "maxLatency"}
            if self.max_minutes:
                unit = next(unit for unit, size in _MINUTES.items() if self.max_minutes % size == 0)
                changes["sla"]["maxLatency"] = {"value": self.max_minutes // _MINUTES[unit], "unit": unit}
        return changes


class StoredContract(Entity):
    fully_qualified_name: str

    @property
    def terms(self) -> Terms:
        return Terms.of(self.as_json())


@dataclass(frozen=True)
class ContractResult:
    breaches: Sequence[str]
    is_aborted: bool = False
    columns: int = 0
    bad_columns: Sequence[str] = ()
    tests: int = 0
    bad_tests: int = 0
    is_fresh: bool | None = None
    unchecked: Sequence[tuple[str, str]] = ()
    """The name of each promise that was not checked, with the reason."""
    accepted: Sequence[tuple[str, str]] = ()
    """The same for those that the task may go without."""
    documentation: Sequence[str] = ()

    @property
    def status(self) -> str:
        """Never a success while a promise is unchecked."""
        if self.is_aborted or (self.unchecked and not self.breaches):
            return "Aborted"
        return "Failed" if self.breaches else "PartialSuccess" if self.accepted else "Success"

    @property
    def is_kept(self) -> bool:
        return not (self.breaches or self.unchecked)

    @property
    def findings(self) -> str:
        """Why it is not kept."""
        return "; ".join([*self.breaches, *(f"{name} is not checked, as {why}" for name, why in self.unchecked)])

    @property
    def message(self) -> str:
        kept = "The table keeps the promises that were checked." if self.accepted else "The table keeps its contract."
        accepted = "; ".join(f"{name}, as {why}" for name, why in self.accepted)
        notes = {"Accepted without a check": accepted, "Documentation only": ", ".join(self.documentation)}
        return "\n".join([self.findings or kept, *(f"{lead}: {it}." for lead, it in notes.items() if it)])


class Contracts:
    def __init__(self, http: Http) -> None:
        self._http = http

    def of(self, table: Asset) -> StoredContract | None:
        """Return the table's own contract, without what it inherits: the server shows a data product's as its own."""
        reply = self._http.find(f"{_ROUTE}/entity", entityId=table.id, entityType="table")
        if not reply or reply.get("inherited") or not self._is_stored_on(table, reply):
            return None
        if (reply.get("sla") or {}).get("inherited"):
            del reply["sla"]
        return StoredContract.model_validate(reply)

    def _is_stored_on(self, table: Asset, reply: dict[str, Any]) -> bool:
        """Whether the contract is not its schema's, which may be shown as the table's with no mark."""
        if reply["fullyQualifiedName"].startswith(f"{table.fqn}.dataContract_"):
            return True
        return self._http.get(f"{_ROUTE}/{reply['id']}")["entity"]["id"] == table.id

    def create(self, table: Asset, name: str, terms: Terms) -> StoredContract:
        request = {"name": name, "entity": table.ref.bare(), "entityStatus": "Approved", **terms.changes_to({})}

        def find_the_same() -> StoredContract | None:
            if (found := self.of(table)) and (found.name != name or terms.changes_to(found.as_json())):
                raise OvertakenError
            return found

        return StoredContract.model_validate(self._http.put_new(_ROUTE, request, find_the_same))

    def update(self, contract: StoredContract, terms: Terms) -> None:
        if changes := terms.changes_to(contract.as_json()):
            operations = [add(f"/{key}", value) for key, value in changes.items()]
            self._http.patch(f"{_ROUTE}/{contract.id}", [unchanged(contract), *operations])

    def has_additions(self, contract: StoredContract) -> bool:
        """Whether people have given it something that no task sets, such as owners or terms of use."""
        reply = self._http.get(f"{_ROUTE}/{contract.id}", fields="owners,reviewers,extension")
        promises = (reply.get("sla") or {}).keys() - {"maxLatency", "inherited"}
        return bool(promises) or any(map(reply.get, _ADDITIONS))

    def soft_delete(self, contract: StoredContract) -> None:
        self._http.delete(f"{_ROUTE}/{contract.id}", recursive="true", hardDelete="false")

    def post(self, contract: StoredContract, verdict: ContractResult, at: int, run_started: int | None) -> None:
        """Post a check's result. Its id comes from the run, so that a retry replaces it."""
        result: dict[str, Any] = {
            "id": str(uuid.uuid5(uuid.UUID(contract.id), str(run_started or at))),
            "dataContractFQN": contract.fully_qualified_name,
            "timestamp": at,
            "contractExecutionStatus": verdict.status,
            "result": verdict.message,
        }
        if verdict.columns:
            failed = list(verdict.bad_columns)
            result["schemaValidation"] = _tally(verdict.columns, len(failed)) | {"failedFields": failed}
        if verdict.tests:
            score = 100 * (1 - verdict.bad_tests / verdict.tests)
            result["qualityValidation"] = _tally(verdict.tests, verdict.bad_tests) | {"qualityScore": score}
        if verdict.is_fresh is not None:
            result["slaValidation"] = {"latencyMet": verdict.is_fresh}
        route, erases = f"{_ROUTE}/{contract.id}", self._http.has(releases.RESULT_ERASES_CONTRACT_OWNERS)
        stored = self._http.get(route, fields=",".join(_ERASED)) if erases else {}
        if any(map(stored.get, _ERASED)):
            self._post_without_erasing(route, stored.get("latestResult") or {}, result)
        else:
            self._http.put(f"{route}/results", result)

    def _post_without_erasing(self, route: str, last: dict[str, Any], result: dict[str, Any]) -> None:
        """Make the result the contract's latest by a patch, as the server erases the owners when it does that itself.

        It does so unless the contract already names another result that is no older. So nothing is ever taken off,
        and a run that ends halfway loses nothing.
        """
        at, result_id = result["timestamp"], result["id"]
        latest = {"timestamp": at, "status": result["contractExecutionStatus"], "message": result["result"]}

        def set_latest(value: dict[str, Any]) -> None:
            self._http.persist(lambda: self._http.patch(route, [add("/latestResult", value)]))

        is_other = last.get("resultId") not in (None, result_id)
        is_newest = not is_other or last["timestamp"] < at
        try:
            if is_newest:
                set_latest(latest | {"resultId": last["resultId"] if is_other else str(uuid.uuid4())})
        except RejectedError as error:
            raise ConfigurationError(
                f"{error} Posted any other way, the result would erase the contract's owners and reviewers; "
                "make the contract fit the table, or upgrade OpenMetadata to 2.0.8"
            ) from None
        self._http.put(f"{route}/results", result)
        if is_newest:
            set_latest(latest | {"resultId": result_id})


def _tally(total: int, failed: int) -> dict[str, Any]:
    return {"total": total, "passed": total - failed, "failed": failed}
