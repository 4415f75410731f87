"""A day that is stored as text selects the same rows on Spark as in a local copy."""

import pyarrow as pa
import pytest

from airflow_provider_omgov.jobs.rows.filters.settings import selection_of
from airflow_provider_omgov.openmetadata.profiles import ProfilerSettings
from tests.jobs.rows.filters.test_settings import NOW, by

pytestmark = pytest.mark.stack


def test_days_that_are_text(lake):
    today = ["2024-03-31", "2024-03-30T23:00:00-08:00"]
    lake.create("text_days", pa.table({"dt": [*today, "2024-03-30", "2024-03-31T01:00:00+09:00", "soon", None]}))

    def count(table, query, partitioning=None):
        settings = ProfilerSettings((), {}, [], True, query, partitioning)
        return selection_of(settings, (), table.spec.columns, NOW).filter.applied_to(table).rows

    with lake.both("text_days") as both:
        assert [count(it, None, by("dt", "TIME-UNIT", 0, "DAY")) for it in both] == [3, 3]
        assert [count(it, "TRY_CAST(dt AS DATE) = current_date") for it in both] == [2, 2]
