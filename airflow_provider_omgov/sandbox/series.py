"""What all time series share."""

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.routing import Call
from airflow_provider_omgov.sandbox.sdk import Json


def check_milliseconds(timestamp: int) -> None:
    if timestamp < 10**12:
        raise BadRequest(f"Timestamp {timestamp} is not valid, it should be in milliseconds since epoch")


def between(call: Call, series: list[Json]) -> Json:
    """Answer with the points from `startTs` to `endTs`, the newest first."""
    start, end = call.number("startTs", 0), call.number("endTs", now())
    points = [point for point in series if start <= point.get("timestamp", 0) <= end]
    points.sort(key=lambda point: point.get("timestamp", 0), reverse=True)
    return {"data": points, "paging": {"total": len(points)}}
