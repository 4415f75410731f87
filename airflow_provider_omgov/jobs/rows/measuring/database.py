"""The process's one DuckDB database. Starting one takes longer than measuring a small table."""

import atexit
import os
import threading
from functools import cache

import duckdb
from duckdb import DuckDBPyConnection as Database

from airflow_provider_omgov.common.capacity import Capacity, capacity
from airflow_provider_omgov.jobs.rows.measuring.scratch import spill_to_scratch

_LOCK = threading.Lock()


def connect() -> Database:
    """A connection whose temporary views and tables are its own. All connections share one limit on memory."""
    with _LOCK:
        try:
            return _cursor()
        except duckdb.FatalException:  # an earlier table has broken the database, which must cost only that table
            _database.cache_clear()
            return _cursor()


def _cursor() -> Database:
    return _database(os.getpid(), capacity()).cursor().execute("SET enable_progress_bar = false")


@cache
def _database(process: int, limits: Capacity) -> Database:
    """A forked `process` needs its own, as it has none of its parent's threads."""
    database = duckdb.connect(
        config={
            "memory_limit": f"{limits.scanning_memory}B",
            "threads": limits.scanning_threads,
            "autoinstall_known_extensions": False,
            "preserve_insertion_order": False,
            # It goes by path, as parquet_metadata_cache would, and the next table's file may get the same descriptor.
            "enable_external_file_cache": False,
        }
    )
    spill_to_scratch(database)
    atexit.register(database.close)
    return database.execute("SET GLOBAL TimeZone = 'UTC'")
