"""Ingestion pipelines and their runs. A reply about a pipeline holds a bot's token, so none leaves this module."""

import re
from contextlib import closing
from typing import Any

from pydantic import ConfigDict, Field

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.wire import Wire
from airflow_provider_omgov.spec.agent import Agent, Work

_PIPELINES = "/services/ingestionPipelines"
_SUITES = "/dataQuality/testSuites"
_OURS = re.compile("omgov_[a-z]+_[0-9a-f]{12}")
"""The names of our agents and suites."""
# Should somebody deploy and run one of these in the UI, the stock connector must find nothing to do.
_NO_DATABASE = {"databaseFilterPattern": {"excludes": [".*"]}}
_NO_DELETION = {"markDeletedTables": False, "markDeletedStoredProcedures": False}
_NO_SAMPLES = {"storeSampleData": False, "enableAutoClassification": False}
_TYPES: dict[Work, tuple[str, dict[str, Any]]] = {
    "ingestion": ("metadata", {"type": "DatabaseMetadata", **_NO_DATABASE, **_NO_DELETION}),
    "samples": ("autoClassification", {"type": "AutoClassification", **_NO_DATABASE, **_NO_SAMPLES}),
    "profiles": ("profiler", {"type": "Profiler", **_NO_DATABASE}),
    "tests": ("TestSuite", {"type": "TestSuite"}),
}


class StepSummary(Wire):
    """The counts of one step of a run. The UI shows `records` as successes, beside `errors` and `warnings`."""

    model_config = ConfigDict(alias_generator=None)

    name: str
    records: int | None = None
    updated_records: int | None = None
    filtered: int | None = None
    warnings: int | None = None
    errors: int | None = None
    failures: list[dict[str, Any]] | None = None


class RunStatus(Wire):
    run_id: str | None = None
    state: str | None = Field(None, alias="pipelineState")
    timestamp: int | None = None
    start_date: int | None = None
    end_date: int | None = None
    status: list[StepSummary] | None = None
    metadata: dict[str, Any] | None = None


class Runs:
    def __init__(self, http: Http) -> None:
        self._http = http

    def latest(self, agent: Agent) -> list[RunStatus] | None:
        """Return an agent's last run, or from 2.0 on its last few. None if the agent is not there."""
        reply = self._http.find(f"{_PIPELINES}/name/{segment(_fqn(agent))}", fields="pipelineStatuses", include="all")
        if reply is None:
            return None
        if reply.get("deleted"):
            raise OmgovError(f"The agent {_fqn(agent)} was soft-deleted; restore it, or delete it for good.")
        runs = reply.get("pipelineStatuses") or []
        return [RunStatus.model_validate(run) for run in (runs if isinstance(runs, list) else [runs])]

    def create(self, agent: Agent, service: Asset, shown_as: tuple[str, dict[str, Any]] | None = None) -> None:
        """Create the agent's pipeline, undeployed and with no schedule, unless it exists."""
        pipeline_type, config = shown_as or _TYPES[agent.work]
        holder = service.ref.bare()
        if agent.work == "tests":
            holder, config = self._suite(agent), config | {"entityFullyQualifiedName": _suite_name(agent)}
        request = {
            "name": agent.name,
            "displayName": agent.title,
            "description": f"Shows the runs of [a task in Airflow]({agent.url}). Schedule and start it there.",
            "service": holder,
            "pipelineType": pipeline_type,
            "sourceConfig": {"config": config},
            "airflowConfig": {},
        }
        self._http.create(_PIPELINES, request)

    def record(self, agent: Agent, run: RunStatus, within: float | None = None) -> None:
        """Record a run, over any of the same id. With `within`, try once on a new connection, for so many seconds."""
        path = f"{_PIPELINES}/{segment(_fqn(agent))}/pipelineStatus"
        if within is None:
            self._http.put(path, run.as_json())
            return
        with closing(Http(self._http.endpoint, within)) as http:
            http.put(path, run.as_json())

    def agents(self) -> dict[str, str]:
        """Return the id of each agent that this provider has made, by its FQN."""
        replies = self._http.pages(_PIPELINES, include="all")
        return dict(sorted((it["fullyQualifiedName"], it["id"]) for it in replies if _OURS.fullmatch(it["name"])))

    def delete_agent(self, agent_id: str) -> None:
        self._http.delete(f"{_PIPELINES}/{agent_id}", hardDelete="true")

    def empty_suites(self) -> dict[str, str]:
        """Return the ids, by name, of the suites that were made for agents and to which nobody has added a test."""
        ours = [it for it in self._http.pages(_SUITES, include="all") if _OURS.fullmatch(it["name"])]
        tests = {it["id"]: self._http.get(f"{_SUITES}/{it['id']}", fields="tests", include="all") for it in ours}
        return dict(sorted((it["name"], it["id"]) for it in ours if not tests[it["id"]].get("tests")))

    def delete_suite(self, suite_id: str) -> None:
        self._http.delete(f"{_SUITES}/{suite_id}", hardDelete="true")

    def _suite(self, agent: Agent) -> dict[str, str]:
        """Create the test suite that holds a test pipeline, and return its reference. The UI lists it only there."""
        name = _suite_name(agent)
        about = "Its pipelines show the runs of Airflow's test tasks. The tests and their results are on the tables."
        self._http.create(_SUITES, {"name": name, "displayName": f"Test runs of {agent.service}", "description": about})
        return {"id": self._http.get(f"{_SUITES}/name/{name}")["id"], "type": "testSuite"}


def _suite_name(agent: Agent) -> str:
    return f"omgov_runs_{digest(agent.service)}"


def _fqn(agent: Agent) -> str:
    return names.join(_suite_name(agent) if agent.work == "tests" else agent.service, agent.name)
