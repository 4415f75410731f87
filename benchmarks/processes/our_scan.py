"""What a profile does between opening a file and writing its metrics. Prints the seconds. Usage: our_scan.py s3://file"""

import sys
import time

import pandas  # noqa: F401 (PyArrow imports it at its first array, and imports are not timed)

from airflow_provider_omgov import CsvSource
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.measuring.metrics import profile_columns
from airflow_provider_omgov.runtime.sources import open_reader

reader = open_reader(CsvSource(service="files", uri=sys.argv[1].rpartition("/")[0] + "/", conn_id="minio"))
(ref,) = reader.list_tables().tables

started = time.monotonic()
with local_copy(reader.snapshot(ref)) as copy:
    metrics = profile_columns(copy).values()
print(copy.rows, *(it["distinctCount"] for it in metrics), time.monotonic() - started)
