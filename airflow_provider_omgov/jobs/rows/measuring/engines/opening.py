"""Opens a table in a task's engine."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.jobs.rows.measuring.engines.table import EngineTable
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.measuring.table import MeasuredTable
from airflow_provider_omgov.sources.sql_engine import SqlEngine
from airflow_provider_omgov.sources.tables import Snapshot
from airflow_provider_omgov.spec.jobs.tables import MeasuringSpec


@contextmanager
def in_engine(
    snapshot: Snapshot, wants: Callable[[str], bool], engine: SqlEngine, spec: MeasuringSpec, is_trial: bool
) -> Iterator[MeasuredTable]:
    """Each table has a session of its own: an older one may remember the table from before this snapshot."""
    with closing(engine):
        engine.catalog = spec.engine_catalog or engine.catalog
        if snapshot.pin:
            yield EngineTable(snapshot, snapshot.pin, wants, engine, spec.engine_timeout, is_trial)
        elif snapshot.facts().rows == 0:  # nothing was ever committed
            with local_copy(snapshot, wants) as empty:
                yield empty
        else:
            raise ConfigurationError("its source names no Iceberg snapshot for an engine to read; take engine out")
