"""CSV files as people publish them. docs/csv-files.md says what is detected, and how to override it."""

from airflow_provider_omgov.sources.files.csv.reader import CsvReader
from airflow_provider_omgov.sources.files.csv.small_file import SmallFile, read_small_file

__all__ = ["CsvReader", "SmallFile", "read_small_file"]
