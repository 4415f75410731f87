"""The connector of a Custom Database service, with which OpenMetadata's own UI runs the engine.

The SDK looks for the two functions of a connection test in the module that the service's class name gives.
"""

from airflow_provider_omgov.connector.connection_test import get_connection, test_connection
from airflow_provider_omgov.connector.source import LakeSource

__all__ = ["LakeSource", "get_connection", "test_connection"]
