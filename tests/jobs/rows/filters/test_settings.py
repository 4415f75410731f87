from datetime import datetime, timezone

import pyarrow as pa
import pytest

from airflow_provider_omgov.extending import snapshot_of
from airflow_provider_omgov.jobs.rows.filters.allowed_sql import RefusedSqlError
from airflow_provider_omgov.jobs.rows.filters.settings import selection_of
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.openmetadata.profiles import Partitioning, ProfilerSettings

NOW = datetime(2024, 3, 31, 10, 30, tzinfo=timezone.utc)
MOMENTS = ["2023-03-31 00:00:00", "2024-02-29 00:00:00", "2024-03-30 23:00:00", "2024-03-31 08:00:00", None]
ROWS = pa.table(
    {
        "id": range(5),
        "at": pa.array(MOMENTS).cast(pa.timestamp("us")),
        "day": pa.array([it and it[:10] for it in MOMENTS]).cast(pa.date32()),
        "text": ["2023-03-31", "soon", "2024-03-30T23:00:00-08:00", "2024-03-31", None],
        "Home town": ["Seoul", "it's", "7", "Oslo", None],
        "box": [{"size": it} for it in range(5)],
    }
)


@pytest.fixture(scope="module")
def table():
    with local_copy(snapshot_of(ROWS.schema, ROWS.to_batches)) as it:
        yield it


def selected(table, query=None, partitioning=None):
    settings = ProfilerSettings((), {}, [], True, query, partitioning)
    only = selection_of(settings, ("lake", "default", "sales", "t"), table.spec.columns, NOW).filter
    ids = table.fields["id"]
    rows = only.applied_to(table) if only else table
    return sorted(it for (it,) in rows.all(f"SELECT {ids.value} FROM {rows.source(ids)}"))


def by(column, kind, interval=None, unit=None, values=(), ends=(None, None)):
    setting = {"partitionColumnName": column, "partitionIntervalType": kind, "partitionValues": values}
    setting |= {"partitionInterval": interval, "partitionIntervalUnit": unit}
    return Partitioning.of(setting | {"partitionIntegerRangeStart": ends[0], "partitionIntegerRangeEnd": ends[1]})


@pytest.mark.parametrize(
    ("partitioning", "ids"),
    [
        (by("at", "TIME-UNIT", 2, "HOUR"), [3]),
        (by("at", "TIME-UNIT", 1, "HOUR"), []),
        (by("at", "INGESTION-TIME", 1, "DAY"), [2, 3]),
        (by("at", "OTHER", 1, "MONTH"), [1, 2, 3]),
        (by("day", "TIME-UNIT", 1, "YEAR"), [0, 1, 2, 3]),
        (by("day", "TIME-UNIT", 0, "DAY"), [3]),
        (by("day", "TIME-UNIT", 1, "HOUR"), [2, 3]),
        (by("text", "TIME-UNIT", 0, "DAY"), [1, 2, 3]),
        (by("id", "INTEGER-RANGE", ends=(0, 2)), [0, 1, 2]),
        (by("Home town", "INTEGER-RANGE", ends=(-1, 7)), [2]),
        (by("Home town", "COLUMN-VALUE", values=["it's", 7, "x') OR ('a' = 'a"]), [1, 2]),
        (by("id", "COLUMN-VALUE", values=["1", 3]), [1, 3]),
        (by("day", "COLUMN-VALUE", values=["2024-02-29"]), [1]),
    ],
)
def test_each_kind_of_partition_setting(table, partitioning, ids):
    assert selected(table, partitioning=partitioning) == ids


@pytest.mark.parametrize(
    ("partitioning", "words"),
    [
        (by(None, "TIME-UNIT", 1, "DAY"), "names no column"),
        (by("_PARTITIONDATE", "INGESTION-TIME", 1, "DAY"), "no column"),
        (by("id", "TIME-UNIT", 1, "DAY"), "is no LONG"),
        (by("day", "TIME-UNIT", 10**9, "YEAR"), "too long"),
        (by("day", "ENUM"), "needs an interval"),
        (by("day", "INJECTED"), "needs an interval"),
        (by("id", "INTEGER-RANGE", ends=(1, None)), "a start and an end"),
        (by("id", "COLUMN-VALUE"), "no values"),
    ],
)
def test_a_partition_setting_that_selects_nothing_definite_is_refused(table, partitioning, words):
    with pytest.raises(RefusedSqlError, match=f"partition setting is refused.*{words}"):
        selected(table, partitioning=partitioning)


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("SELECT * FROM t", [0, 1, 2, 3, 4]),
        ("select * from Sales.T where ID > 2;", [3, 4]),
        ("SELECT o.* FROM sales.t o WHERE o.box.size = 1 OR box.size = 2", [1, 2]),
        ("SELECT * FROM sales.t WHERE sales.t.day >= current_date - 1 -- recent", [2, 3]),
        ("SELECT * FROM `sales`.`t` WHERE `Home town` = 'Oslo'", [3]),
        ('SELECT box, id, "at", day, text, "Home town" FROM this WHERE date("at") = current_date', [3]),
        ("SELECT t.ID, day FROM t WHERE id > 2 ORDER BY random() LIMIT 1", [3, 4]),
        ("id > 0 and `Home town` == 'Oslo'", [3]),
    ],
)
def test_the_profile_query_comes_before_the_partition_setting(table, query, ids):
    assert selected(table, query, by("id", "COLUMN-VALUE", values=[0])) == ids


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM other",
        "SELECT * FROM t, other",
        "SELECT * FROM t LIMIT 1 OFFSET 1",
        "SELECT * FROM t LIMIT 0",
        "SELECT * FROM t LIMIT 10%",
        "SELECT * FROM t FETCH FIRST 1 ROWS ONLY",
        "SELECT DISTINCT id FROM t",
        "SELECT id AS day FROM t",
        "SELECT t.* REPLACE (1 AS id) FROM t",
        "SELECT * FROM t TABLESAMPLE (1 PERCENT)",
        "SELECT idd FROM t",
        "SELECT * REPLACE (1 AS id) FROM t",
        "SELECT * FROM t UNION SELECT * FROM t",
        "SELECT * FROM t WHERE id IN (SELECT id FROM other)",
        "SELECT * FROM read_csv('t')",
        "DROP TABLE t",
        "'id > 1'",
        "text = 1",
    ],
)
def test_a_profile_query_that_is_more_than_a_filter_is_refused(table, query):
    with pytest.raises(RefusedSqlError, match="profile query is refused"):
        selected(table, query)
