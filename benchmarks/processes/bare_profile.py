"""Our profile's metrics in plain DuckDB queries, and one request to post them. Usage: bare_profile.py file table-id"""

import math
import os
import sys
import time

import duckdb
import requests

file, table_id = sys.argv[1:]
# A CSV file is parsed once. Parquet is quicker to query where it is.
duckdb.execute(f"CREATE {'TABLE' if file.endswith('.csv') else 'VIEW'} trips AS FROM '{file}'")


def query(x, **aggregates):
    values = duckdb.execute(f"SELECT {', '.join(aggregates.values())} FROM ({x})").fetchone()
    return dict(zip(aggregates, values, strict=True))


def metrics_of(name, kind):
    x = f'SELECT "{name}" AS x FROM trips'
    groups = f"SELECT count(*) AS times FROM ({x}) WHERE x IS NOT NULL GROUP BY x"
    it = query(groups, valuesCount="sum(times)", distinctCount="count(*)", uniqueCount="count(*) FILTER (times = 1)")
    count = it["valuesCount"]
    it |= {"nullCount": rows - count, "nullProportion": 1 - count / rows, "duplicateCount": count - it["distinctCount"]}
    it |= {"distinctProportion": it["distinctCount"] / count, "uniqueProportion": it["uniqueCount"] / count}
    if kind == "VARCHAR":
        return it | query(x, minLength="min(length(x))", maxLength="max(length(x))", mean="avg(length(x))")
    if kind.startswith("TIMESTAMP"):
        return it | query(x, validCount="count(x)", min="epoch_ms(min(x))", max="epoch_ms(max(x))")
    # OpenMetadata's quartile is the midpoint of its two neighbours.
    ranks = [nearest((count - 1) * share) for share in (0.25, 0.5, 0.75) for nearest in (math.floor, math.ceil)]
    quartiles = f"quantile_cont(x, {[rank / (count - 1) for rank in ranks]}::DOUBLE[])"
    it |= query(
        x, validCount="count(x)", min="min(x)", max="max(x)", sum="fsum(x)", stddev="stddev_pop(x)", q=quartiles
    )
    neighbours = it.pop("q")
    it["firstQuartile"], it["median"], it["thirdQuartile"] = (sum(neighbours[at : at + 2]) / 2 for at in (0, 2, 4))
    it |= {"mean": it["sum"] / count, "interQuartileRange": it["thirdQuartile"] - it["firstQuartile"]}
    it["nonParametricSkew"] = (it["mean"] - it["median"]) / it["stddev"]
    return it | {"histogram": histogram(x, it["min"], it["max"] - it["min"], it["interQuartileRange"], count)}


def histogram(x, least, span, iqr, count):
    width = 2 * iqr * count ** (-1 / 3)
    if (bins := math.ceil(span / width)) > 100:
        width = span / (bins := math.ceil(math.log2(count) + 1))
    place = f"least(floor((x - {least}) / {width}), {bins - 1})"
    found = dict(duckdb.execute(f"SELECT {place}, count(x) FROM ({x}) GROUP BY ALL").fetchall())
    starts = [f"{least + index * width:.3f}" for index in range(bins)]
    return {"boundaries": starts, "frequencies": [found.get(index, 0) for index in range(bins)]}


(rows,) = duckdb.execute("SELECT count(*) FROM trips").fetchone()
kinds, now = duckdb.execute("DESCRIBE trips").fetchall(), time.time_ns() // 10**6
profile = {
    "tableProfile": {"timestamp": now, "rowCount": rows, "columnCount": len(kinds)},
    "columnProfile": [{"name": name, "timestamp": now, **metrics_of(name, kind)} for name, kind, *_ in kinds],
}
url = f"{os.environ['OPENMETADATA_URL']}/api/v1/tables/{table_id}/tableProfile"
login = {"Authorization": f"Bearer {os.environ['OPENMETADATA_TOKEN']}"}
requests.put(url, json=profile, headers=login, timeout=30).raise_for_status()
