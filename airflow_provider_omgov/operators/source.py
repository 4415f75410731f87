from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators import arguments
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.runtime.dag import airflow_page
from airflow_provider_omgov.runtime.sources import open_reader
from airflow_provider_omgov.runtime.task_instance import is_running, origin_of
from airflow_provider_omgov.spec.agent import Agent, Work
from airflow_provider_omgov.spec.scope import Scope
from airflow_provider_omgov.spec.source import Source

if TYPE_CHECKING:
    from airflow.sdk import Context

    from airflow_provider_omgov.engine.run_history import Recording
    from airflow_provider_omgov.openmetadata.server import Server
    from airflow_provider_omgov.sources.base import Reader


class SourceOperator(GovernanceOperator):
    """Works through the tables of a source.

    :param shard: `(index, count)`: take only this share of the tables, split by a stable hash of their names.
    :param force: Redo the work even where nothing seems to have changed.
    """

    template_fields = (*GovernanceOperator.template_fields, "source", "shard", "force")
    work: ClassVar[Work | None] = None
    """The kind of agent under which OpenMetadata shows the task's runs."""

    def __init__(
        self, *, source: Source, shard: tuple[int, int] | None = None, force: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.source = source
        self.shard = shard
        self.force = force
        self._recording: Recording | None = None

    def reader(self) -> "Reader":
        return open_reader(self.source)

    def scope(self) -> Scope:
        return Scope(only=self.only_globs, shard=arguments.shard(self.shard))

    @contextmanager
    def recorded(self, server: "Server", context: "Context") -> Iterator[Callable[[Plan], Plan]]:
        from airflow_provider_omgov.engine.run_history import Recording
        from airflow_provider_omgov.jobs.source_tables import database_of

        if self.was_dry or not self.work or not isinstance(self.source, Source):  # planning refuses the last
            yield lambda plan: plan
            return
        database_of(self.source)  # refuses a name that no service can have
        agent = Agent(
            work=self.work,
            service=self.source.service,
            database=self.source.database,
            owner=self.claimant,
            shard=arguments.shard(self.shard),
            url=airflow_page(self.dag_id, self.task_id),
        )
        ti = context.get("ti")
        self._recording = Recording(server, agent, self.report, origin_of(ti), partial(is_running, ti))
        try:
            with self._recording:
                yield self._recording.follow
        finally:
            self._recording = None

    def on_kill(self) -> None:
        super().on_kill()
        if self._recording:
            self._recording.stop()
