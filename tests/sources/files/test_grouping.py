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
        f"part-{ID}-3",
        f"data_{ID}.parquet",
        f"{ID}_0_0_0.parquet",
        "000000000000.csv",
        "5b4a1d3c9e8f7a60-2f1e0d9c00000000_1234567890_data.0.parq",
        "topic+0+0000000000.json",
        "1706700000.123456.0a1b2c3d4e.jsonl.gz",
        "events-00000-of-00003.avro",
        "LOAD0000000A.parquet",
        "0.parquet",
        "2024-01-31/data.parquet",
        "2024/01/31/events.jsonl",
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
    [
        *("orders.parquet", "data.parquet", "parts.orc", "partners2.avro", "2024/01/orders.parquet", "1.xlsx"),
        *("2024.csv", "data_2024.csv", "part_1_intro.csv", "0150.csv", "exports.parquet"),
        *(f"orders_{ID}.parquet", "train-00000-of-00001.parquet"),
    ],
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
    keys = under("t", DELTA)
    found = layout(*keys, f"t/{ICEBERG[0]}", "t/notes.pdf", exclude="*.json")
    assert {file.key for file in found.tables["t"]} == set(keys)
    assert [file.key for file in found.left_out] == ["t/notes.pdf"]
    assert layout(*keys, formats="parquet").other_tables() == {"t": "Delta"}


def test_a_delta_table_in_a_hidden_folder_or_with_only_empty_folders_left_is_none():
    found = layout(*under(".Trash/t", DELTA), *under("_temporary/t", DELTA), "t/", "t/_delta_log/")
    assert (found.tables, found.other_tables(), found.is_gone("t")) == ({}, {}, True)


def test_icebergs_data_is_not_loose_before_its_first_commit():
    assert not layout(f"t/{ICEBERG[-1]}", f"u/00001-12-{ID}-0-00001-deletes.parquet").tables
    assert "t/a.parquet" in layout("t/metadata/dataset.metadata.json", "t/a.parquet").tables


@pytest.mark.parametrize(
    ("glob", "is_opened"), [("*.xlsx", True), ("*/2025", True), ("a/b.xlsx/c.csv", True), ("*/*.csv", False)]
)
def test_a_workbook_is_opened_only_if_include_may_name_its_sheets(glob, is_opened):
    assert bool(layout("a/b.xlsx", include=glob).tables) is is_opened


def test_odd_keys_do_not_stall_it():
    keys = ["a=b=c=d/" * 120 + "base_1", "t/" + ".a" * 500 + "!.parquet", "t/" + "1_" * 500 + "x.parquet"]
    assert len(layout(*keys).tables) == 2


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
    [
        *((f"t/{name}", True) for name in ("", "_SUCCESS", "README.md", ".part-0.parquet.crc")),
        *((f"t/{name}", False) for name in ("_temporary/0/", "__magic_job-1/x", ".spark-staging-1/x", "_started_1")),
        *((f"t/{name}", False) for name in ("a.parquet", "part-00000.json.bz2", "base_0000001/bucket_00000")),
    ],
)
def test_a_folder_is_gone_only_once_its_data_is(remains, is_gone):
    assert layout(remains).is_gone("t") is is_gone


def test_a_part_that_cannot_be_unpacked_fails_only_a_folder_that_needs_it():
    keys = ["t/part-00000.json", "t/part-00001.json.zst", "u/part-0.json", "u/backup.zip", "v.csv", "v.csv.zip"]
    found = layout(*keys)
    assert (list(found.tables), list(found.failures), found.is_gone("t")) == (["u", "v.csv"], ["t"], False)
    assert list(layout(*keys, exclude="*.zst").tables) == ["t", "u", "v.csv"]


def test_a_csv_source_vouches_only_for_csv_files():
    keys = ["a.csv", "a.parquet", "a.xlsx", "folder"]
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
