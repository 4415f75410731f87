"""What DAG authors declare. The operators are in `airflow_provider_omgov.operators`."""

from importlib import import_module
from typing import Any

from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.pod import worker_pod
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.selector import Selector
from airflow_provider_omgov.spec.source import CsvSource, FileSource, IcebergSource

__version__ = "0.1.0"
__all__ = [
    "CsvSource",
    "Edge",
    "FileSource",
    "IcebergSource",
    "QualityTest",
    "Selector",
    "governance_tasks",
    "worker_pod",
]


def __getattr__(name: str) -> Any:
    """Import `governance_tasks` when it is first asked for, since it needs Airflow."""
    if name == "governance_tasks":
        return import_module(f"{__name__}.operators").governance_tasks
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
