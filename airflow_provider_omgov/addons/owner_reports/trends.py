"""What a table's profiles show: when it last changed, and how it grew in a week. None means unknown."""

from collections.abc import Sequence
from dataclasses import dataclass

from airflow_provider_omgov.openmetadata.profiles import Point
from airflow_provider_omgov.openmetadata.state import ProfileState

DAY = 86_400_000
WEEK = 7 * DAY


@dataclass(frozen=True)
class Trend:
    is_stale: bool | None = None
    unchanged_since: int | None = None
    is_exact: bool = False
    """Whether that is the time of the last change, which may otherwise be earlier."""
    rows_added: int | None = None
    bytes_added: int | None = None


def first_needed(now: int, stale_days: int) -> int:
    """The time from which profiles are needed. The latest may be a week old, and they may be a week apart."""
    return now - 2 * WEEK - max(stale_days * DAY, WEEK)


def trend_of(points: Sequence[Point], state: ProfileState | None, now: int, stale_days: int) -> Trend:
    points = [point for point in points if (point.rows, point.size) != (None, None)]
    if not points or points[-1].at < now - WEEK:
        return Trend()
    latest, limit = points[-1], stale_days * DAY
    # Other totals mean that another profiler has seen a change since the commit was noted.
    commit = state.last_commit if state and state.totals.get("rows") == latest.rows else 0
    differing = max((index for index, it in enumerate(points) if _differ(it, latest)), default=-1)
    since = commit or points[differing + 1].at
    has_changed = (commit or differing >= 0) and now - since < limit

    week_ago = min(points, key=lambda point: abs(latest.at - WEEK - point.at))
    if abs(latest.at - WEEK - week_ago.at) > DAY:
        week_ago = Point(0, None, None)
    return Trend(
        is_stale=True if latest.at - since >= limit else False if has_changed else None,
        unchanged_since=since,
        is_exact=bool(commit),
        rows_added=_minus(latest.rows, week_ago.rows),
        bytes_added=_minus(latest.size, week_ago.size),
    )


def _differ(one: Point, other: Point) -> bool:
    return bool(_minus(one.rows, other.rows) or _minus(one.size, other.size))


def _minus(new: int | None, old: int | None) -> int | None:
    return None if new is None or old is None else new - old
