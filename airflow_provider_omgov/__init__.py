"""What DAG authors declare. The operators are in `airflow_provider_omgov.operators`."""

from airflow_provider_omgov.model.csv_source import CsvSource
from airflow_provider_omgov.model.edge import Edge
from airflow_provider_omgov.model.iceberg_source import IcebergSource
from airflow_provider_omgov.model.pod import worker_pod
from airflow_provider_omgov.model.quality import QualityTest
from airflow_provider_omgov.model.selector import Selector

__version__ = "0.1.0"
__all__ = ["CsvSource", "Edge", "IcebergSource", "QualityTest", "Selector", "worker_pod"]
