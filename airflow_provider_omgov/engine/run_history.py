"""Shows one try of a task in OpenMetadata, as a run of its agent. Trouble with that never stops the task's work."""

import logging
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from typing_extensions import Self

from airflow_provider_omgov.common.change import Change, explain
from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.engine.plan import Plan, Step
from airflow_provider_omgov.engine.report import MAX_TEXT, Report
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.kinds import OUR_SERVICE_TYPES
from airflow_provider_omgov.openmetadata.runs import RunStatus, StepSummary
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.agent import Agent, TaskInstanceId, TaskTry

log = logging.getLogger(__name__)

FAILURES_SHOWN = 10
LAST_WORDS_SECONDS = 4
"""Airflow sends SIGKILL 5 s after SIGTERM."""

_STOPPED = "The task timed out or was stopped."
_VANISHED = "The task ended with no result. Its pod may have run out of memory or lost its node; see Airflow."
_MEASURED = ("test", "contract of")
"""Kinds of failure whose texts can hold a column's values. People who may not see the table can read a run."""


class RunHistory:
    """A context manager that shows the work inside it as running, and then as its report says."""

    def __init__(
        self,
        server: Server,
        agent: Agent,
        report: Report,
        this_try: TaskTry | None,
        shown: Callable[[Report], Report] = lambda whole: whole,
    ) -> None:
        """`shown` gives the part of the report that is about this agent, if the task has several."""
        self._server, self._agent, self._report, self._try, self._shown = server, agent, report, this_try, shown
        self._id, self._started = str(uuid.uuid4()), now()
        self._has_agent = self._has_ended = False

    def __enter__(self) -> Self:
        self._announce()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not isinstance(error, Exception | None):
            self.stop()
            return
        try:
            if self._find_agent():
                self._server.runs.record(self._agent, self._outcome(explain(error) if error else None))
            else:
                log.info('OpenMetadata has no service "%s" of ours to show this run on.', self._agent.service)
        except Exception as trouble:
            reason = f"this run is not shown in OpenMetadata: {explain(trouble)}"
            log.warning("%s: %s", self._agent.title, reason)
            self._report.record([Change(self._agent.title, "skipped", reason, "run of")])
        self._has_ended = True

    def announced_in(self, plan: Plan) -> Plan:
        """The plan, with a step that shows the run as soon as its service has been made, if that was missing."""
        if self._has_agent:
            return plan
        service = "databaseService", names.join(self._agent.service)
        written = ({(it.kind, it.entity) for step in stage for it in step.changes} for stage in plan.stages)
        end = next((number for number, entities in enumerate(written, start=1) if service in entities), 0)
        return replace(plan, stages=[*plan.stages[:end], [Step([], self._announce)], *plan.stages[end:]])

    def stop(self) -> None:
        """Show the run as stopped. A signal handler may call this, so it logs nothing and shares no connection."""
        if self._has_agent and not self._has_ended:
            with suppress(Exception):  # the next run then closes this one
                self._server.runs.record(self._agent, self._outcome(_STOPPED), within=LAST_WORDS_SECONDS)
                self._has_ended = True

    def _announce(self) -> None:
        with suppress(Exception):  # the end tries again, and says what is wrong
            if self._find_agent():
                self._server.runs.record(self._agent, self._run("running"))

    def _find_agent(self) -> bool:
        """Find or create the agent, and close its dead runs. Returns False if there is no service to hold it."""
        if self._has_agent:
            return True
        earlier = self._server.runs.latest(self._agent)
        if earlier is None and not self._create_agent():
            return False
        self._has_agent = True
        for run in earlier or ():
            with suppress(Exception):  # this run matters more
                self._close_if_dead(run)
        return True

    def _create_agent(self) -> bool:
        service = self._server.assets.find("databaseService", names.join(self._agent.service))
        if not service or (self._agent.work == "ingestion" and service.service_type not in OUR_SERVICE_TYPES):
            return False
        self._server.runs.create(self._agent, service)
        return True

    def _public_reason(self, failure: Change) -> str:
        return "It did not pass; see its result." if failure.kind in _MEASURED else failure.detail

    def _close_if_dead(self, run: RunStatus) -> None:
        if run.state != "running" or not self._try or not (fields := (run.metadata or {}).get("airflow")):
            return
        if (instance := TaskInstanceId(**fields)) == self._try.instance or not self._try.is_running(instance):
            summary = StepSummary(name=self._agent.work, errors=1, failures=[_failure(instance.task_id, _VANISHED)])
            self._server.runs.record(self._agent, run.model_copy(update={"state": "failed", "status": [summary]}))

    def _run(self, state: str) -> RunStatus:
        run = RunStatus.model_validate({"state": state, "run_id": self._id})
        run.timestamp = run.start_date = self._started
        run.metadata = {"airflow": asdict(self._try.instance)} if self._try else None
        return run

    def _outcome(self, cause: str | None) -> RunStatus:
        """The finished run. `cause` is what ended the whole task, if anything did."""
        report = self._shown(self._report)
        counts = report.counts
        done = sum(counts[action] for action in ("created", "updated", "unchanged", "deleted"))
        failures = [(self._agent.claimant, cause)] if cause else []
        failures += [(it.entity, self._public_reason(it)) for it in report.failures]
        run = self._run("success" if not failures else "partialSuccess" if done and not cause else "failed")
        run.end_date = now()
        run.status = [
            StepSummary(
                name=self._agent.work,
                records=done,
                updated_records=counts["updated"],
                filtered=counts["skipped"],
                warnings=sum(it.kind == "test" and it.detail.startswith("Warning:") for it in report),
                errors=len(failures),
                failures=[_failure(*it) for it in failures[:FAILURES_SHOWN]] or None,
            )
        ]
        return run


def _failure(name: str, error: str) -> dict[str, str]:
    """One failure of a run, without the characters that a file's name may hold and the server's database refuses."""
    texts = {"name": name, "error": error}
    return {key: "".join(it if it.isprintable() else " " for it in text[:MAX_TEXT]) for key, text in texts.items()}
