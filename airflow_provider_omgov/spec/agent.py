"""A task as OpenMetadata lists it: an agent, which its API calls an ingestion pipeline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.spec.jobs.tables import SourceSpec

Work = Literal["ingestion", "samples", "profiles", "tests"]


@dataclass(frozen=True, kw_only=True)
class Agent:
    """One task's work on one service. Each shard is an agent, or one that passed would hide one that failed."""

    work: Work
    service: str
    key: str
    """What tells it from the task's other agents on that service, such as the database. It must never change."""
    subject: str
    """What it works on, in its title."""
    claimant: str
    url: str
    """The task's page in Airflow."""
    shard: tuple[int, int] = (0, 1)

    @classmethod
    def of_source(cls, work: Work, spec: SourceSpec, url: str) -> "Agent":
        service, database = spec.source.service, spec.source.database
        subject = f"{service}.{database}"
        return cls(
            work=work, service=service, key=database, subject=subject, claimant=spec.claimant, url=url, shard=spec.shard
        )

    @property
    def name(self) -> str:
        """A name that no DAG has: deleting an agent deletes the DAG of its name from OpenMetadata's Airflow."""
        return f"omgov_{self.work}_{digest(self.service, self.key, self.claimant, self.shard)}"

    @property
    def title(self) -> str:
        index, count = self.shard
        shard = f", shard {index + 1} of {count}" if count > 1 else ""
        return f"{self.claimant} ({self.subject}{shard})"


@dataclass(frozen=True)
class TaskInstanceId:
    """Names the task instance that a run is one try of."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int


@dataclass(frozen=True)
class TaskTry:
    """The try of a task instance that is running now."""

    instance: TaskInstanceId
    is_running: Callable[[TaskInstanceId], bool]
    """Asks Airflow about another task instance."""
