import pytest

from airflow_provider_omgov.addons.owner_reports.survey import DAY, trend_of
from airflow_provider_omgov.openmetadata.profiles import Point
from airflow_provider_omgov.openmetadata.state import ProfileState

NOW = 1000 * DAY


def trend(rows_by_age, commit_age=None, noted_rows=5):
    points = [Point(int(NOW - age * DAY), rows, None) for age, rows in rows_by_age.items()]
    state = commit_age and ProfileState(sensitivity="", totals={"rows": noted_rows}, last_commit=NOW - commit_age * DAY)
    return trend_of(points, state, NOW, 7)


@pytest.mark.parametrize(
    ("rows_by_age", "commit_age", "is_stale"),
    [
        ({}, None, None),
        ({3: 5, 0: 5}, None, None),  # watched too briefly
        ({7: 5, 0: 5}, None, True),
        ({20: 5, 8: 5}, None, None),  # profiling stopped, which says nothing of the table
        ({9: 5, 4: 6, 0: 5}, None, False),
        ({12: 4, 11: 5, 0: 5}, None, True),
        ({9: 5, 0: 5}, 2, False),  # overwritten with as many rows
        ({0: 5}, 30, True),
        ({6: 5}, 8, None),  # it may have changed since its last profile
        ({1: 5, 0: 6}, 30, False),  # another profiler saw a later change
    ],
)
def test_staleness(rows_by_age, commit_age, is_stale):
    assert trend(rows_by_age, commit_age).is_stale is is_stale


@pytest.mark.parametrize(
    ("rows_by_age", "added"),
    [({0: 5}, None), ({3: 1, 0: 5}, None), ({14: 1, 0: 5}, None), ({8: 0, 6.9: 2, 6: 3, 0: 5}, 3), ({7: 5, 0: 0}, -5)],
)
def test_the_week_needs_a_profile_from_a_week_before(rows_by_age, added):
    assert (trend(rows_by_age).rows_added, trend(rows_by_age).bytes_added) == (added, None)
