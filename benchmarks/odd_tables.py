"""Makes tables of odd shapes in the test lakehouse. What an earlier run made is kept."""

import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import openpyxl
import pyarrow as pa
from deltalake import write_deltalake
from pyarrow import csv, parquet
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate

from benchmarks.data import BUCKET
from tests.support.lake import stack_catalog

FEW_ROWS = 10


def in_bucket(write, count):
    """The URI of a folder with the one table that `write(folder, count)` makes."""
    s3, prefix = boto3.client("s3", endpoint_url=os.environ["S3_ENDPOINT"]), f"{write.__name__}_{count}"
    if BUCKET not in {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}:
        s3.create_bucket(Bucket=BUCKET)
    if not s3.list_objects_v2(Bucket=BUCKET, Prefix=f"{prefix}.done")["KeyCount"]:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(8) as pool:
            write(root := Path(folder), count)

            def upload(file):
                s3.put_object(Bucket=BUCKET, Key=f"{prefix}/{file.relative_to(root)}", Body=file.read_bytes())

            list(pool.map(upload, filter(Path.is_file, root.rglob("*"))))
        s3.put_object(Bucket=BUCKET, Key=f"{prefix}.done")
    return f"s3://{BUCKET}/{prefix}/"


def wide_parquet(folder, columns):
    parquet.write_table(_table(FEW_ROWS, columns), folder / "wide.parquet")


def csv_parts(folder, parts):
    for number in range(parts):
        (day := folder / "parts" / f"day={number // 10}").mkdir(parents=True, exist_ok=True)
        csv.write_csv(_table(FEW_ROWS), day / f"part-{number:05}.csv")


def delta_log(folder, commits):
    """Two appends by delta-rs, and copies of the second. There is no checkpoint, so a reader replays them all."""
    for _ in range(2):
        write_deltalake(root := folder / "log", _table(FEW_ROWS), mode="append")
    second = (root / "_delta_log" / f"{1:020}.json").read_text()
    [file] = (it["add"]["path"] for it in map(json.loads, second.splitlines()) if "add" in it)
    for version in range(2, commits):
        shutil.copy(root / file, root / f"{version}-{file}")
        (root / "_delta_log" / f"{version:020}.json").write_text(second.replace(file, f"{version}-{file}"))


def workbook(folder, rows):
    book, table = openpyxl.Workbook(write_only=True), _table(rows)
    sheet = book.create_sheet("long")
    for row in (table.column_names, *zip(*table.to_pydict().values(), strict=True)):
        sheet.append(row)
    book.save(folder / "long.xlsx")


def json_lines(folder, rows):
    (folder / "long.jsonl").write_text("".join(f"{json.dumps(it)}\n" for it in _table(rows).to_pylist()))


def iceberg_history(snapshots):
    """The namespace of one table with this many snapshots, which all show the same rows."""
    catalog, namespace, rows = stack_catalog(), f"bench_history_{snapshots}", _table(FEW_ROWS)
    catalog.create_namespace_if_not_exists(namespace)
    table = catalog.create_table_if_not_exists((namespace, "history"), rows.schema)
    if not table.current_snapshot():
        table.append(rows)
    if len(table.snapshots()) == 1:
        last, updates = table.current_snapshot(), []
        for number in range(1, snapshots):
            step = {"snapshot_id": number, "parent_snapshot_id": last.snapshot_id, "sequence_number": number + 1}
            updates.append(AddSnapshotUpdate(snapshot=(last := last.model_copy(update=step))))
        main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=last.snapshot_id)
        catalog.commit_table(table, (), (*updates, main))
    return namespace


def _table(rows, columns=6):
    numbers, texts = pa.array(range(rows)), pa.array(f"text {number}" for number in range(rows))
    return pa.table({f"c{number}": texts if number % 2 else numbers for number in range(columns)})
