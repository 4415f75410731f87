"""What the checks of one run share: the names, a way to run jobs, and plain reads of the server."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.job import Environment
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.runner import Runner
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.spec.jobs import JobSpec
from airflow_provider_omgov.spec.workflow import Workflow
from airflow_provider_omgov.verify.names import DESCRIPTION, RunNames
from airflow_provider_omgov.verify.source import ThrowawaySource

Json = dict[str, Any]


class NotCheckedError(OmgovError):
    """The check cannot be run on this server, or with these tokens."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise OmgovError(f"{what}: expected {wanted!r}, but OpenMetadata has {found!r}.")


@dataclass
class Trial:
    bot: Http
    """The client of the jobs."""
    admin: Http | None
    admin_conn_id: str | None
    environment: Environment
    is_stopped: Callable[[], bool]
    names: RunNames = field(default_factory=RunNames)
    jobs: list[JobSpec] = field(default_factory=list)
    """Those that have succeeded, for the second run."""

    def __post_init__(self) -> None:
        self.http = self.admin or self.bot
        """The client that sets up, reads back and cleans up."""
        self.source = ThrowawaySource(service=self.names.service)

    def run(self, spec: JobSpec, *, tolerated: Collection[str] = ()) -> Report:
        """Run a job as a task would, with nothing remembered from earlier ones. Only `tolerated` kinds may fail."""
        workflow = Workflow(service=self.names.pipelines, name=self.names.run, description=DESCRIPTION)
        environment = replace(self.environment, workflow=lambda: workflow)
        report = Runner(Server(self.bot), environment, is_stopped=self.is_stopped).run([spec])
        if failures := [it for it in report.failures if it.kind not in tolerated]:
            raise OmgovError(Report(failures).why_failed())
        self.jobs.append(spec)
        return report

    def on_source(self, kind: type[JobSpec], **arguments: object) -> JobSpec:
        """The spec of a job that works through the source, as that is now."""
        return kind.model_validate({"claimant": self.names.run, "source": self.source, **arguments})

    def make(self, route: str, name: str, **fields: object) -> Json:
        body = {"name": name, "description": DESCRIPTION, **fields}
        fqn = f"{fields['classification']}.{name}" if route == "/tags" else name
        return self.http.create(route, body) or self.read(route, fqn)  # a try whose reply was lost has made it

    def read(self, route: str, fqn: str, fields: str | None = None) -> Json:
        return self.http.get(f"{route}/name/{segment(fqn)}", fields=fields)

    def table(self, name: str) -> Json:
        return self.read("/tables", self.names.table(name), "columns,tags,owners,domains")

    def labels(self, table: str, column: str = "") -> list[str]:
        """The run's own tags and terms on a table or a column. The server's other tasks may add theirs."""
        stored = self.table(table)
        [target] = [it for it in stored["columns"] if it["name"] == column] if column else [stored]
        return sorted(it["tagFQN"] for it in target.get("tags") or () if it["tagFQN"].startswith(self.names.run))
