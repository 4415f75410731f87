"""OpenMetadata's tests of a whole table, custom SQL aside."""

from datetime import datetime, timezone

from dateutil.relativedelta import relativedelta  # type: ignore[import-untyped]

from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.rows.measuring.measures import ROWS
from airflow_provider_omgov.jobs.rows.quality.check_input import Check, CheckInput, latest, of_count, status, within
from airflow_provider_omgov.jobs.rows.quality.parameters import CannotMeasure, CannotRun
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.sources.tables import NEW_COLUMN
from airflow_provider_omgov.spec.quality import Outcome


def row_count(it: CheckInput, low: str, high: str | None = None) -> Check:
    return of_count(it.bounds_of_measure(low, high or low), "rowCount", ROWS)


def column_count(it: CheckInput, low: str, high: str | None = None) -> Check:
    return Check({}, lambda: within(it.bounds_of_measure(low, high or low), "columnCount", len(_all_columns(it))))


def has_column(it: CheckInput, name: str) -> Check:
    wanted = names.unescape(it.parameters.text(name))
    found = wanted in (column.name for column in it.table.spec.columns) or wanted in _all_columns(it)
    message = f'the table has {"a" if found else "no"} column "{wanted}"'
    values = {"columnNameExits": int(found)}  # OpenMetadata's spelling
    return Check({}, lambda: Outcome(status(found), message, values))


def has_columns(it: CheckInput, name: str, ordered: str) -> Check:
    wanted = [names.unescape(each.strip()) for each in it.parameters.text(name).split(",")]
    actual = _all_columns(it)
    same = wanted == actual if it.parameters.flag(ordered) else sorted(wanted) == sorted(actual)
    odd = {
        "missing": [it for it in wanted if it not in actual],
        "unexpected": [it for it in actual if it not in wanted],
    }
    differences = "; ".join(f"{what} {listed(found)}" for what, found in odd.items() if found)
    message = "the columns are as expected" if same else differences or "the columns are in another order"
    return Check({}, lambda: Outcome(status(same), message, {"columnNames": int(same)}))


def _all_columns(it: CheckInput) -> list[str]:
    if reason := it.table.unlisted.get(NEW_COLUMN):
        raise CannotMeasure(f"not all of the table's columns are known: {reason}")
    return [column.name for column in it.table.spec.columns]


def rows_inserted(it: CheckInput, low: str, high: str, column: str, unit: str, interval: str) -> Check:
    """Test how many rows are recent, counting from the start of an hour or a day in UTC, as OpenMetadata does."""
    units = it.parameters.choice(unit, ("HOUR", "DAY", "MONTH", "YEAR")).lower() + "s"
    if (length := float(it.parameters.number(interval))) < 0 or length % 1:
        raise CannotRun(f"{interval} must be a whole number, 0 or more")
    try:
        start = datetime.now(timezone.utc) - relativedelta(**{units: int(length)})  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        raise CannotRun(f"{interval} is too long") from None
    start = start.replace(hour=start.hour if units == "hours" else 0, minute=0, second=0, microsecond=0)
    timed = it.for_column(it.parameters.text(column))
    moment = timed.ordered("moment")
    if timed.field.misfit:
        raise CannotRun(f"the column {it.table.notes[timed.path]}")
    # A date far in the future, such as 9999-12-31, stands for "never".
    recent = timed.field.count(f"{moment} BETWEEN {int(start.timestamp() * 1000)} AND {latest()}")
    return of_count(it.bounds_of_measure(low, high), "rowCount", recent)
