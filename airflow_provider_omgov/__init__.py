"""What DAG authors declare. The operators are in `airflow_provider_omgov.operators`."""

from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.pod import worker_pod
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.selector import Selector
from airflow_provider_omgov.spec.source import CsvSource, IcebergSource

__version__ = "0.1.0"
__all__ = ["CsvSource", "Edge", "IcebergSource", "QualityTest", "Selector", "worker_pod"]
