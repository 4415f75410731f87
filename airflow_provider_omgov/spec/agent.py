"""A task as OpenMetadata lists it: an agent, which its API calls an ingestion pipeline."""

from dataclasses import dataclass
from typing import Literal

from airflow_provider_omgov.common.digest import digest

Work = Literal["ingestion", "samples", "profiles", "tests"]


@dataclass(frozen=True, kw_only=True)
class Agent:
    """Each shard is one, as the UI shows an agent's last run: a shard that passed would hide one that failed."""

    work: Work
    service: str
    owner: str
    url: str
    """The task's page in Airflow."""
    database: str = ""
    shard: tuple[int, int] = (0, 1)
    stock_workflow: str = ""
    """Its kind, for a task that runs one. That has no database of its own."""

    @property
    def name(self) -> str:
        """Never a user's DAG id: deleting an agent deletes the DAG of its name from OpenMetadata's Airflow."""
        return f"omgov_{self.work}_{digest(self.service, self.stock_workflow or self.database, self.owner, self.shard)}"

    @property
    def title(self) -> str:
        index, count = self.shard
        shard = f", shard {index + 1} of {count}" if count > 1 else ""
        subject = self.stock_workflow or f"{self.service}.{self.database}"
        return f"{self.owner} ({subject}{shard})"


@dataclass(frozen=True)
class Origin:
    """The task instance that a run is one try of."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int
