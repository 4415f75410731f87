import json
import math
import random
import uuid
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pyiceberg.conversions import to_bytes
from pyiceberg.types import LongType

from airflow_provider_omgov import CsvSource
from airflow_provider_omgov.operators import IngestTablesOperator, ProfileTablesOperator
from airflow_provider_omgov.sources.iceberg.rows import scan
from tests.sources.iceberg.builder import field, list_of, map_of, struct_of, view_document
from tests.support.lake import REAL_INPUTS, register, register_real_tables
from tests.support.measuring import column_profile, csv_table, has_number, iceberg_table, sent, series
from tests.support.proxy import HANG_UP, Reply, lose_reply
from tests.support.tasks import counts, fails, run

profile = partial(run, ProfileTablesOperator)
T = "sales.t"
PLAIN = [field(1, "id", "long"), field(2, "pay", "long")]

MAKERS = {
    "long": ("long", lambda r: r.randint(-50, 50)),
    "wide": ("long", lambda r: r.choice([0, 1, 2, 3, 10**9])),
    "double": ("double", lambda r: r.choice([r.gauss(0, 9)] * 6 + [math.nan, math.inf, -math.inf])),
    "float": ("float", lambda r: r.choice([r.randint(-99, 99) / 4, math.nan])),
    "decimal": ("decimal(9, 2)", lambda r: Decimal(r.randint(-999, 999)) / 100),
    "same": ("int", lambda r: 7),
    "nothing": ("double", lambda r: None),
    "text": ("string", lambda r: "역x"[: r.randint(0, 2)] * r.randint(1, 9)),
    "flag": ("boolean", lambda r: r.random() < 0.5),
    "day": ("date", lambda r: date(1960, 1, 1) + timedelta(r.randint(0, 9999))),
    "at": ("timestamptz", lambda r: datetime.fromtimestamp(r.randint(0, 2 * 10**9), timezone.utc)),
    "clock": ("time", lambda r: time(r.randint(0, 23), 30)),
    "uuid": ("uuid", lambda r: uuid.UUID(int=r.randint(0, 20)).bytes),
    "list": (list_of(50, "int"), lambda r: [1] * r.randint(0, 3)),
    "map": (map_of(60, "string", "int"), lambda r: [("k", r.randint(0, 3))]),
    "struct": (
        struct_of(field(70, "n", "int"), field(71, "N", "string")),
        lambda r: {"n": r.choice([None, 1, 2, 9]), "N": r.choice(["a", "bb"])},
    ),
}


def by_pandas(name, cells):
    values = pd.Series(cells, dtype=object).dropna()
    times = values.map(repr).value_counts()
    found = {"valuesCount": len(values), "nullCount": len(cells) - len(values), "distinctCount": len(times)}
    found |= {"uniqueCount": (times == 1).sum(), "duplicateCount": len(values) - len(times)}
    if cells:
        found["nullProportion"] = found["nullCount"] / len(cells)
    if values.empty:
        return found, None
    found |= {"distinctProportion": len(times) / len(values), "uniqueProportion": found["uniqueCount"] / len(values)}
    if name in ("text", "struct.N"):
        lengths = values.map(len)
        return found | {"minLength": lengths.min(), "maxLength": lengths.max(), "mean": lengths.mean()}, None
    found["validCount"] = len(values)
    if name in ("day", "at"):
        moments = pd.to_datetime(values, utc=True)
        return found | {"min": moments.min().timestamp() * 1000, "max": moments.max().timestamp() * 1000}, None
    if name == "clock":
        seconds = pd.to_timedelta(values.map(str)).dt.total_seconds()
        return found | {"min": seconds.min(), "max": seconds.max()}, None
    if name in ("flag", "uuid", "list", "map", "struct"):
        return found, None
    x = values.astype(float).loc[np.isfinite]
    if x.empty:
        return found | {"validCount": 0}, None
    first, median, third = x.quantile([0.25, 0.5, 0.75], interpolation="midpoint")
    found |= {"validCount": len(x), "min": x.min(), "max": x.max(), "sum": x.sum(), "mean": x.mean()}
    found |= {"stddev": x.std(ddof=0), "firstQuartile": first, "median": median, "thirdQuartile": third}
    found["interQuartileRange"] = third - first
    if found["stddev"]:
        found["nonParametricSkew"] = (x.mean() - median) / found["stddev"]
    return found, x


def sdk_histogram(x, metrics):
    from metadata.generated.schema.entity.data.table import DataType
    from metadata.profiler.metrics.hybrid.histogram import Histogram
    from metadata.utils.sqa_like_column import SQALikeColumn

    bins, width = Histogram(SQALikeColumn("x", DataType.FLOAT))._get_bins(
        metrics["interQuartileRange"], len(x), x.min(), x.max()
    )
    edges = [*(np.arange(bins) * width + x.min()), np.inf]
    return pd.cut(x, edges, right=False).value_counts(sort=False).tolist() if bins else None


@pytest.mark.parametrize(
    ("seed", "size", "fits", "threads"),
    [(1, 0, True, 2), (2, 1, True, 3), (3, 4, True, 1), (4, 57, False, 2), (5, 1500, True, 3)],
)
def test_profile_agrees_with_pandas(om, iceberg, lake_folder, monkeypatch, seed, size, fits, threads):
    monkeypatch.setattr("airflow_provider_omgov.common.capacity.Capacity.scanning_threads", threads)
    if not fits:
        monkeypatch.setattr("airflow_provider_omgov.jobs.rows.measuring.statistics._BYTES_TO_SORT", 2**40)
    r = random.Random(seed)
    data = {name: [None if r.random() < 0.15 else make(r) for _ in range(size)] for name, (_, make) in MAKERS.items()}
    fields = [field(index, name, kind) for index, (name, (kind, _)) in enumerate(MAKERS.items(), 1)]
    iceberg_table(lake_folder, iceberg, fields, list(zip(*data.values(), strict=True)))
    assert counts(profile(source=iceberg)) == {"created": 1}

    assert (series(om, T)[0]["rowCount"], series(om, T)[0]["columnCount"]) == (size, len(MAKERS))
    data |= {f"struct.{name}": [cell and cell[name] for cell in data["struct"]] for name in "nN"}
    for name, cells in data.items():
        ours, (expected, numbers) = column_profile(om, T, name), by_pandas(name, cells)
        histogram = ours.pop("histogram", {}).get("frequencies")
        assert ours == pytest.approx(expected, rel=1e-13, abs=1e-9), name
        assert histogram == (None if numbers is None else sdk_histogram(numbers, expected)), name


def test_the_numbers_are_openmetadatas(om, files, bucket):
    key = csv_table(bucket, files, "n,m\n1,a\n2,b\n3,c\n10,d\n")
    profile(source=files)
    found = column_profile(om, key, "n")
    assert (found["firstQuartile"], found["thirdQuartile"], round(found["stddev"], 3)) == (1.5, 6.5, 3.536)
    assert found["histogram"] == {"boundaries": ["1.000 to 7.300", "7.300 and up"], "frequencies": [3, 1]}
    assert series(om, key)[0]["sizeInByte"] == (bucket / "t.csv").stat().st_size


def test_real_iceberg_tables_have_their_row_counts(om, iceberg, lake_folder, monkeypatch):
    expected = register_real_tables(lake_folder, monkeypatch)
    run(IngestTablesOperator, source=iceberg)
    for quick in (False, True):
        profile(source=iceberg, quick=quick)
        rows = {name: series(om, f"real.{name}")[0]["rowCount"] for name in expected}
        assert rows == {name: table["row_count"] for name, table in expected.items()}
    assert {6592, 2} <= set(rows.values())


def test_real_files_have_their_row_counts(om, unique):
    if not (folder := REAL_INPUTS / "csv").is_dir():
        pytest.skip("the real inputs are not beside this checkout")
    expected = json.loads((folder / "expected.json").read_text("utf-8"))["files"]
    source = CsvSource(service=unique, uri=folder.as_uri(), exclude="spectrum/*")
    # One file mixes three scripts, and needs its encoding.
    sources = [
        replace(source, exclude=["spectrum/*", "*노선별*"]),
        replace(source, include="*노선별*", encoding="cp949"),
    ]
    for source in sources:
        run(IngestTablesOperator, source=source)
        profile(source=source)
    rows = {name: series(om, f"csv.{name}")[0]["rowCount"] for name in expected}
    assert rows == {name: file["data_rows"] for name, file in expected.items()}


def test_late_values_that_do_not_fit_are_counted_and_named(om, files, bucket, monkeypatch):
    monkeypatch.setattr("airflow_provider_omgov.sources.files.csv.grid.HEAD_ROWS", 2)
    key = csv_table(bucket, files, "n,x,d\n1,1,1/2/2024\n3,2,3/4/2024\nSECRET,2.5,1/2/2024\n007,,1/2/2024\n")
    detail = profile(source=files)["changes"][0]["detail"]
    assert "n has 2 value(s) that are not INT" in detail
    assert "d could have the day or the month first" in detail
    assert "SECRET" not in detail
    n, x, d = (column_profile(om, key, name) for name in "nxd")
    assert (n["valuesCount"], n["validCount"], n["nullCount"], n["distinctCount"], n["max"]) == (4, 2, 0, 4, 3)
    assert (x["max"], x["sum"], "min" in d) == (2.5, 5.5, False)


def moment(*parts):
    return datetime(*parts, tzinfo=timezone.utc).timestamp() * 1000


@pytest.mark.parametrize(
    ("cells", "least", "greatest"),
    [
        (["1,234,567", "\u22125", " 12 ", "+3", "1'000"], -5, 1234567),
        (["1.234,5", "3,25", "1 000,75"], 3.25, 1234.5),
        (["1e3", ".5", "NaN", "-inf", "1,000.25"], 0.5, 1000.25),
        (
            ["2024-01-31", "2024. 2. 3.", "2024년 3월 4일", "2024/1/5 3:04 pm"],
            moment(2024, 1, 5, 15, 4),
            moment(2024, 3, 4),
        ),
        (["2024-01-01T09:00:00+09:00", "2024-01-02 00:00:00.5Z"], moment(2024, 1, 1), moment(2024, 1, 2) + 500),
        (["31.01.2024", "01.02.2024"], moment(2024, 1, 31), moment(2024, 2, 1)),
        (["9999/12/31", "1500/1/2 3:04:05,000000001"], moment(1500, 1, 2, 3, 4, 5), moment(9999, 12, 31)),
        (["1/31/2024", "2/1/2024"], moment(2024, 1, 31), moment(2024, 2, 1)),
        (["31-Jan-2024", "September 1, 2024", "2 OCT 2024"], moment(2024, 1, 31), moment(2024, 10, 2)),
        (["9:30", "1:00:01 PM"], 34200, 46801),
    ],
)
def test_cells_are_read_as_people_write_them(om, files, bucket, cells, least, greatest):
    key = csv_table(bucket, files, "name|it\n" + "".join(f"x|{cell}\n" for cell in cells))
    assert profile(source=files)["changes"][0]["detail"] == f"{len(cells)} rows, 2 columns"
    assert (column_profile(om, key, "it")["min"], column_profile(om, key, "it")["max"]) == (least, greatest)


def test_a_table_is_scanned_once_and_only_when_it_changed(om, iceberg, lake_folder, proxy, monkeypatch):
    table = iceberg_table(lake_folder, iceberg, PLAIN, [(1, 5), (2, 6)])
    opened, read = [], scan.read
    monkeypatch.setattr(scan, "read", lambda *given: opened.append(given[1].path) or read(*given))
    proxy.reset()
    assert counts(profile(source=iceberg, dry_run=True)) == {"created": 1}
    assert (proxy.writes, opened) == ([], [])
    profile(source=iceberg)
    proxy.reset()
    assert counts(profile(source=iceberg)) == {"unchanged": 1}
    assert (len(opened), [path.rpartition("/")[2] for _, path in proxy.writes]) == (1, ["tableProfile"])
    newer, older = ({**point, "timestamp": 0} for point in series(om, T))
    assert newer == older

    table.delete_at([(opened[0], 0)])
    register(lake_folder, T, table.commit().save())
    assert counts(profile(source=iceberg)) == {"updated": 1}
    assert (series(om, T)[0]["rowCount"], column_profile(om, T, "pay")["min"]) == (1, 6)
    assert counts(profile(source=iceberg, force=True)) == {"updated": 1}


def test_the_trend_has_files_partitions_and_commits(om, iceberg, lake_folder):
    table = iceberg_table(lake_folder, iceberg, PLAIN, [])
    table.partition_by(("identity", 1))
    summaries = [
        {"operation": "append", "added-records": "1"},
        {"operation": "replace", "added-records": "9", "deleted-records": "9"},
        {"operation": "overwrite", "added-records": "4", "deleted-records": "2", "added-position-deletes": "1"},
        {"operation": "delete", "added-position-deletes": "3", "removed-position-deletes": "1"},
    ]
    for number, summary in enumerate(summaries):
        table.add([(number % 2, 0)], partition=(number % 2,))
        snapshot = table.commit().document["snapshots"][-1]
        snapshot |= {"summary": summary, "timestamp-ms": 10**12 + number, "parent-snapshot-id": number or None}
    register(lake_folder, T, table.save())
    for _ in range(2):
        profile(source=iceberg, force=True)
    assert series(om, T)[0]["customMetrics"] == [{"name": "files", "value": 4}, {"name": "partitions", "value": 2}]
    commits = [(it["timestamp"] - 10**12, it["operation"], it["rowsAffected"]) for it in series(om, T, "systemProfile")]
    assert sorted(commits) == [(0, "INSERT", 1), (2, "DELETE", 3), (2, "INSERT", 4), (3, "DELETE", 2)]


def test_quick_mode_says_only_what_every_file_has_counted(om, iceberg, lake_folder, monkeypatch):
    table = iceberg_table(lake_folder, iceberg, PLAIN, [])
    for low, high, nulls in ((5, 9, {1: 0, 2: 0}), (0, 3, {1: 1})):
        bounds = {"lower_bounds": {1: to_bytes(LongType(), low)}, "upper_bounds": {1: to_bytes(LongType(), high)}}
        table.add([(low, 1), (high, 1), *[(None, 1)] * nulls[1]], null_value_counts=nulls, **bounds)
    register(lake_folder, T, table.commit().save())
    monkeypatch.delattr(scan, "read")
    profile(source=iceberg, quick=True)
    assert column_profile(om, T, "id") == {"valuesCount": 4, "nullCount": 1, "nullProportion": 0.2, "min": 0, "max": 9}
    assert (column_profile(om, T, "pay"), series(om, T)[0]["rowCount"]) == (None, 5)


@pytest.mark.parametrize(("amount", "unit", "rows"), [(10, "PERCENTAGE", 100), (37, "ROWS", 37), (5000, "ROWS", 1000)])
def test_the_uis_settings_are_applied(om, files, bucket, server_version, amount, unit, rows):
    key = csv_table(bucket, files, "a,b,c,d\n" + "".join(f"{n},1,2,3\n" for n in range(1000)))
    profile(source=files)
    size = {"profileSample": amount, "profileSampleType": unit}
    nested = {"profileSampleConfig": {"sampleConfigType": "STATIC", "config": size}}
    config = nested if server_version >= (1, 13) else size
    included = [{"columnName": "a"}, {"columnName": "b", "metrics": ["nullCount"]}, {"columnName": "c"}]
    config |= {"includeColumns": included, "excludeColumns": ["c"]}
    om.admin.ok("PUT", f"/tables/{om.table(key)['id']}/tableProfilerConfig", config)
    assert counts(profile(source=files)) == {"updated": 1}
    a = column_profile(om, key, "a")
    assert (a["valuesCount"], series(om, key)[0]["rowCount"], column_profile(om, key, "b")) == (
        rows,
        1000,
        {"nullCount": 0},
    )
    assert 450 < a["mean"] < 550
    assert [len(series(om, key, "columnProfile", name)) for name in "cd"] == [1, 1]


def test_sensitive_columns_get_counts_only(om, iceberg, lake_folder, proxy):
    fields = [
        *PLAIN,
        field(3, "card", "long"),
        field(4, "stray", "long"),
        field(5, "home", struct_of(field(6, "zip", "int"))),
    ]
    rows = [(n, 987654 + n, 4111111111111111, 4012888888881881 if n == 3 else n, {"zip": 765432}) for n in range(4)]
    iceberg_table(lake_folder, iceberg, fields, rows)
    secret = om.define_tag("Secret")
    om.tag(T, "PII.Sensitive", "pay")
    om.tag(T, secret, "home")
    report = profile(source=iceberg, sensitive_tags=[secret])
    said = sent(proxy).replace(".", "") + str(report)
    assert not [it for it in ("98765", "41111", "40128", "765432") if has_number(said, it)]
    assert [name for name in ("id", "pay", "card", "stray", "home.zip") if "max" in column_profile(om, T, name)] == [
        "id"
    ]
    assert column_profile(om, T, "pay")["distinctCount"] == 4


def test_a_column_that_becomes_sensitive_loses_its_earlier_profiles(om, iceberg, lake_folder, proxy):
    iceberg_table(lake_folder, iceberg, PLAIN, [(1, 5)])
    profile(source=iceberg)
    om.tag(T, "PII.Sensitive", "pay")
    proxy.on("DELETE", "/profile", Reply.of(200, {}), times=2)
    assert "kept earlier profiles" in fails(ProfileTablesOperator, source=iceberg).message
    profile(source=iceberg)
    assert ["max" in point for point in series(om, T, "columnProfile", "pay")] == [False]
    assert ["max" in point for point in series(om, T, "columnProfile", "id")] == [True, True]


def test_earlier_profiles_that_the_token_cannot_see_do_not_pass_for_deleted(om, iceberg, lake_folder, as_editor):
    iceberg_table(lake_folder, iceberg, PLAIN, [(1, 5)])
    profile(source=iceberg)
    om.tag(T, "PII.Sensitive", "pay")
    assert "use a bot's" in fails(ProfileTablesOperator, source=iceberg, **as_editor).message


@pytest.mark.parametrize("trouble", [lose_reply, HANG_UP])
def test_a_lost_request_or_a_retried_task_adds_one_point(om, iceberg, lake_folder, proxy, trouble):
    iceberg_table(lake_folder, iceberg, PLAIN, [(1, 5)])
    proxy.on("PUT", "/tableProfile", trouble)
    context = {"dag_run": SimpleNamespace(start_date=datetime.now(timezone.utc))}
    for _ in range(2):
        ProfileTablesOperator(task_id="task", source=iceberg).execute(context)
    assert len(series(om, T)) == 1


def test_one_bad_table_costs_that_table(om, iceberg, lake_folder, lake):
    drifted = iceberg_table(lake_folder, iceberg, PLAIN, [(1, 5)], "sales.drifted")
    (lake_folder / "view.json").write_text(json.dumps(view_document("SELECT 1", *PLAIN)))
    register(lake_folder, "sales.view", lake_folder / "view.json", view=True)
    iceberg_table(lake_folder, iceberg, PLAIN, [(1, 5)])
    drifted.evolve(field(1, "pay", "long"), field(2, "id", "long"))
    register(lake_folder, "sales.drifted", drifted.save())
    lake.create("sales.new")
    failure = fails(ProfileTablesOperator, source=iceberg)
    assert counts(failure.report) == {"created": 1, "skipped": 1, "failed": 2}
    assert failure.message.count("run IngestTablesOperator first") == 2


def test_a_quick_and_a_full_task_do_not_undo_each_other(iceberg, lake_folder):
    iceberg_table(lake_folder, iceberg, PLAIN, [(1, 2)])
    actions = [action for quick in (True, False) * 2 for action in counts(profile(source=iceberg, quick=quick))]
    assert actions == ["created", "updated", "unchanged", "unchanged"]
