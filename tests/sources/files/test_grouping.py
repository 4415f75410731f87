"""Which files make which table, by their keys alone."""

import random

import pytest

from airflow_provider_omgov import CsvSource, FileSource
from airflow_provider_omgov.sources.files.layout import Layout
from airflow_provider_omgov.sources.stores import File

ID = "3e88ec3a-0596-440f-9ce6-3debf172be49"
DELTA = ["_delta_log/00000000000000000000.json", f"part-00000-{ID}-c000.snappy.parquet", f"deletion_vector_{ID}.bin"]
ICEBERG = [f"metadata/00001-{ID}.metadata.json", f"metadata/{ID}-m0.avro", f"data/day=1/00000-0-{ID}.parquet"]


def layout(*keys, kind=FileSource, path="", unreadable=(), **options):
    source = kind(service="files", uri=f"s3://lake/{path}", **options)
    files = [File(key, 1, "1", key) for key in keys]
    return Layout(source, "lake", path, files, dict.fromkeys(unreadable, "denied"))


def under(folder, names):
    return [f"{folder}/{name}" for name in names]


@pytest.mark.parametrize(
    "part",
    [
        f"part-00000-{ID}-c000.snappy.parquet",
        f"part-00000-{ID}.c000.json.gz",
        f"part-00000-{ID}-c000.csv",
        "part-r-00000.avro",
        "part.0.parquet",
        f"{ID.replace('-', '')}-0.parquet",
        "data_0.parquet",
        "data_0_0_0.csv.gz",
        "000000_0",
        "0000_part_00.parquet",
        "run-1600000000000-part-block-0-r-00000-snappy.parquet",
        f"20240131_120000_00001_abcde_{ID}",
        "2024-01.parquet",
        "events-0001.jsonl",
        "day=1/city=New%20York/anything.orc",
        f"2024/01/31/09/stream-1-2024-01-31-09-00-00-{ID}.json",
        "day=1/07/part-0.parquet",
    ],
)
def test_a_part_belongs_to_the_nearest_named_folder(part):
    assert list(layout(f"env=prod/events/{part}").tables) == ["env=prod/events"]


@pytest.mark.parametrize(
    "name",
    ["orders.parquet", "data.parquet", "parts.orc", "partners2.avro", "2024.csv", "2024/01/orders.parquet", "1.xlsx"],
)
def test_a_file_with_a_name_of_its_own_is_a_table(name):
    assert list(layout(f"exports/{name}", "exports/_SUCCESS").tables) == [f"exports/{name}"]


def test_a_table_never_reaches_above_the_uri():
    key = "events/day=1/part-0.parquet"
    assert list(layout(key, path="events/day=1").tables) == ["events/day=1"]
    assert list(layout(key, path=key).tables) == [key]
    assert list(layout("part-0.parquet").tables) == [""]


def test_a_csv_source_finds_no_folders():
    assert list(layout("t/day=1/part-0.csv", "_t.csv", kind=CsvSource).tables) == ["_t.csv", "t/day=1/part-0.csv"]


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("Iceberg", ICEBERG),
        ("Hudi", [".hoodie/hoodie.properties", f"{ID}-0_0-1-0_2024.parquet"]),
        ("Paimon", ["snapshot/snapshot-1", f"bucket-0/data-{ID}-0.orc"]),
        ("Hive ACID", ["day=1/delete_delta_0000002_0000002_0000/bucket_00000", "day=1/base_0000001/000000_0"]),
    ],
)
def test_the_files_of_a_table_with_a_log_are_never_loose(kind, files):
    found = layout(*under("db/t", files), exclude=["*/metadata/*"], folders="db/*")
    assert (found.tables, found.other_tables()) == ({}, {"db/t": kind})


def test_a_delta_table_has_all_its_files_whatever_is_excluded():
    keys = under("t", DELTA + ICEBERG)
    found = layout(*keys, exclude="*.json")
    assert {file.key for file in found.tables["t"]} == set(keys)
    assert layout(*keys, formats="parquet").other_tables() == {"t": "Delta"}


@pytest.mark.parametrize("log", ["t/_delta_log/", "t/metadata/"])
def test_a_log_that_cannot_be_listed_still_guards_its_files(log):
    found = layout("t/part-0.parquet", unreadable=[log])
    assert (found.tables, list(found.failures), found.is_gone("t")) == ({}, [log], False)


def test_what_is_left_out_is_kept_apart_from_bookkeeping():
    others = ["a.pdf", "t/_temporary/0/part-1.parquet", ".hidden/a.csv", "~$a.xlsx", "README"]
    found = layout(*others, "t/", "t/part-0.parquet", "t/_SUCCESS", "t/.part-0.parquet.crc", "x.md", exclude="*.md")
    assert (list(found.tables), [file.key for file in found.left_out]) == (["t"], sorted(others))


@pytest.mark.parametrize(
    ("remains", "is_gone"),
    [("t/_SUCCESS", True), ("t/README.md", True), ("t/_temporary/0/x", False), ("t/a.parquet", False)],
)
def test_a_folder_is_gone_only_once_its_data_is(remains, is_gone):
    assert layout(remains).is_gone("t") is is_gone


def test_a_source_vouches_only_for_its_own_formats():
    keys = ["a.csv", "a.parquet", "a.xlsx/Sheet1", "folder"]
    assert list(filter(layout().is_gone, keys)) == keys
    assert list(filter(layout(kind=CsvSource).is_gone, keys)) == ["a.csv"]


@pytest.mark.parametrize("seed", range(20))
def test_each_file_is_in_one_place_and_stays_there_as_others_come(seed):
    draw = random.Random(seed)
    steps = ["a", "b", "day=1", "2024", "01", "_tmp", ".git"]
    names = ["x.csv", "part-0.parquet", "y.parquet", "1.json", "000000_0", "z.pdf", "w.xlsx"]
    keys = sorted({"/".join([*draw.choices(steps, k=draw.randrange(4)), draw.choice(names)]) for _ in range(40)})
    found = layout(*keys)
    places = [(file.key, path) for path, files in found.tables.items() for file in files]
    assert sorted([key for key, _ in places] + [file.key for file in found.left_out]) == keys
    assert all(list(layout(key).tables) == [path] for key, path in places)
    assert not any(found.is_gone(found.key_of(path)) for path in found.tables)
