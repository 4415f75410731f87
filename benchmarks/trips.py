"""A table of trips with 6 columns, at any size and in several formats. What an earlier run made is kept."""

import io
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from benchmarks.data import BUCKET
from tests.support.lake import stack_catalog

COLUMNS = ("id", "code", "station", "riders", "fare", "at")
_KEPT = Path(tempfile.gettempdir(), "omgov-bench")
_WRITERS = {"csv": csv.CSVWriter, "parquet": parquet.ParquetWriter}
_BATCH_ROWS = 1_500_000


def local_file(format_, rows):
    """A file that is alone in its folder."""
    path = _KEPT / f"{format_}_{rows}" / f"trips.{format_}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with (unfinished := _KEPT / "unfinished").open("wb") as file:
            _write(file, format_, rows, seed=0)
        unfinished.rename(path)
    return path


def bucket_files(format_, count, rows):
    """The prefix of this many files in MinIO."""
    s3 = boto3.client("s3", endpoint_url=os.environ["S3_ENDPOINT"])
    if BUCKET not in {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}:
        s3.create_bucket(Bucket=BUCKET)
    prefix = f"{format_}_{count}x{rows}/"
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
    stored = {it["Key"] for page in pages for it in page.get("Contents", ())}

    def store(number):
        if (key := f"{prefix}trips_{number:04}.{format_}") not in stored:
            _write(file := io.BytesIO(), format_, rows, seed=number)
            s3.put_object(Bucket=BUCKET, Key=key, Body=file.getvalue())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store, range(count)))
    return prefix


def iceberg_table(rows):
    """The namespace whose one table is `trips`."""
    catalog, namespace = stack_catalog(), f"bench_trips_{rows}"
    catalog.create_namespace_if_not_exists(namespace)
    if not catalog.table_exists(name := (namespace, "trips")):
        trips = parquet.read_table(local_file("parquet", rows))
        with catalog.create_table_transaction(name, trips.schema) as table:
            table.append(trips)
    return namespace


def _write(file, format_, rows, seed):
    with _WRITERS[format_](file, next(_trips(1, seed)).schema) as writer:
        for table in _trips(rows, seed):
            writer.write_table(table)


def _trips(rows, seed):
    random = np.random.default_rng(seed)
    for start in range(0, rows, _BATCH_ROWS):
        ids = np.arange(start, min(start + _BATCH_ROWS, rows))
        yield pa.table(
            {
                "id": ids,
                "code": pc.binary_join_element_wise("order-", pa.array(ids * 7919).cast("string"), ""),
                "station": pa.array([f"역 {number}" for number in range(300)]).take(random.integers(0, 300, len(ids))),
                "riders": pa.array(random.integers(0, 5000, len(ids)), mask=random.random(len(ids)) < 0.05),
                "fare": random.normal(1500, 300, len(ids)).round(4),
                "at": pa.array(1_700_000_000 + ids, pa.timestamp("s")),
            }
        )
