"""Plain files are read and measured without pandas, which takes long to import."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from airflow_provider_omgov.sources import arrays

PROFILE = """
import sys
from airflow_provider_omgov import FileSource
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.measuring.metrics import profile_columns
from airflow_provider_omgov.sources.files.reader import FileReader

reader = FileReader(FileSource(service="files", uri=sys.argv[1]), lambda *_: None)
for table in reader.list_tables().tables:
    with local_copy(reader.snapshot(table)) as copy:
        print(*(it["distinctCount"] for it in profile_columns(copy).values()), "pandas" in sys.modules)
"""


@pytest.mark.parametrize("texts", [[], [""], ["a", "", "역", "\0", *"bcdefg", ""]])
def test_texts_become_the_array_that_arrow_makes(texts):
    (made := arrays.of_texts(texts)).validate(full=True)
    assert made == pa.array([it or None for it in texts], pa.string())


@pytest.mark.parametrize("numbers", [np.arange(0), np.arange(9, dtype=np.int32)[::2], np.array([2**63], np.uint64)])
def test_numbers_become_the_array_that_arrow_makes(numbers):
    assert arrays.of_numbers(numbers) == pa.array(numbers)


def test_a_profile_of_plain_files_imports_no_pandas(tmp_path):
    rows = {"id": [1, 2, 3], "fare": [0.5, None, 0.5], "name": ["a", "역", None], "day": ["2024-01-02"] * 3}
    csv.write_csv(pa.table(rows), tmp_path / "a.csv")
    parquet.write_table(pa.table(rows), tmp_path / "b.parquet")
    printed = subprocess.check_output([sys.executable, "-c", PROFILE, f"{tmp_path.as_uri()}/"], text=True)
    assert printed.splitlines() == ["3 1 2 1 False"] * 2
