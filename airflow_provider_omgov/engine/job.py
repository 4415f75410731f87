"""What a job is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import Generic, NoReturn, TypeVar

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.sources.sql_engine import SqlEngine
from airflow_provider_omgov.sources.tables import Reader
from airflow_provider_omgov.spec.jobs import JobSpec
from airflow_provider_omgov.spec.source import Source
from airflow_provider_omgov.spec.workflow import Workflow

SpecT = TypeVar("SpecT", bound=JobSpec)


def _unavailable(*_: object) -> NoReturn:
    raise ConfigurationError("This job needs a connection or a workflow, and the run's Environment gives none.")


@dataclass(frozen=True, kw_only=True)
class Environment:
    """What a front end lends to jobs. Each function is called only by a job that needs it."""

    open_source: Callable[[Source], Reader] = _unavailable
    read_file: Callable[[str, str | None], bytes] = lambda file, _: Path(file).read_bytes()
    """Reads a small input whole, given its path or URI and the id of its connection."""
    open_engine: Callable[[str], SqlEngine] = _unavailable
    """Gives a session with the SQL engine of a connection. The job closes it."""
    connect: Callable[[str], Server] = _unavailable
    """Opens OpenMetadata through another connection, such as an admin's, until the run ends."""
    namespaces: Callable[[], Mapping[str, str]] = dict
    """From lineage's namespaces and URI prefixes to the services, databases or schemas that catalogue them."""
    workflow: Callable[[], Workflow] = _unavailable
    """The DAG that the run belongs to."""
    public_url: str = ""
    """Where people open OpenMetadata."""
    zone: tzinfo = timezone.utc
    """The time zone in which days are counted."""
    started: datetime | None = None
    """When the run started. All its tries share this time, which lets one see what an earlier one posted."""
    will_retry: bool = False
    """Whether another try follows if this one fails."""
    may_withdraw: bool = True
    """False once an earlier job's plan holds withdrawals."""
    shares_claimant: bool = False
    """Whether runs with other arguments claim under the same name, as the instances of a mapped task do."""


@dataclass(frozen=True)
class Job(ABC, Generic[SpecT]):
    """Compares what its spec declares with what the server holds, and plans the difference."""

    spec: SpecT
    server: Server
    environment: Environment
    dry_run: bool = False

    @abstractmethod
    def plan(self) -> Plan:
        """Read all that is needed, and write nothing."""
