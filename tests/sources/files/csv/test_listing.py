"""Which files are tables, what a listing vouches for, and folder mode."""

import os
from pathlib import Path

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.spec.source import CsvSource
from tests.sources.files.csv.support import FakeBucket, local, no_s3, read_table, write

CSV = "id,n\n1,2\n"
TRIPS = {"trips/dt=1/a.csv": "id,n\n1,2\n3,4\n", "trips/dt=2/b.csv": "id,n\n5,6\n7,8\n9,0.5\n"}


def keys(reader):
    return [table.key for table in reader.list_tables().tables]


def test_names_and_globs(tmp_path):
    files = ["a.csv", "서울/b [1].TSV", "old/c.csv", "d_csv", "e.json.gz", "._a.csv", ".cache/f.csv"]
    write(tmp_path / "open data", dict.fromkeys(files, CSV))
    reader = local(tmp_path / "open data", exclude="old/*")
    listing = reader.list_tables()
    assert [(table.schema, table.name) for table in listing.tables] == [("open data", key) for key in files[:2]]
    assert [key for key in [*files, "gone.csv"] if listing.covers(key)] == [*files[:2], "gone.csv"]
    assert reader.describe(listing.tables[0]).location == f"file://{tmp_path}/open data/a.csv"
    quoted = FileReader(CsvSource(service="s", uri=(tmp_path / "open data").as_uri() + "/"), no_s3)
    assert quoted.origin == reader.origin != local(tmp_path).origin


def test_a_single_file(tmp_path):
    write(tmp_path, {"a.csv": CSV, "a.csv.gz": CSV, "b.csv": CSV})
    reader = local(tmp_path / "a.csv")
    assert keys(reader) == ["a.csv"]
    assert reader.origin == local(tmp_path).origin
    assert not reader.list_tables().covers("b.csv")


@pytest.mark.parametrize("uri", ["s3://b/data", "s3://b/data/"])
def test_a_prefix_is_a_folder(uri):
    reader = FileReader(CsvSource(service="s", uri=uri), lambda _: FakeBucket("data-old/a.csv", b"x"))
    listing = reader.list_tables()
    assert not listing.tables
    assert [key for key in ("data/a.csv", "data-old/a.csv", "data.csv") if listing.covers(key)] == ["data/a.csv"]


@pytest.mark.parametrize(
    "uri", ["data", "/data", Path("/data"), "s3://", "ftp://b/x", "file://data", "s3://me:SECRET@b/x"]
)
def test_a_bad_uri(uri):
    with pytest.raises(ConfigurationError, match="uri must be") as caught:
        FileReader(CsvSource(service="s", uri=uri), no_s3)
    assert "SECRET" not in str(caught.value)


def test_version_follows_the_file_and_the_reading_options(tmp_path):
    def version(**options):
        return local(tmp_path, **options).list_tables().tables[0].version

    write(tmp_path, {"a.csv": CSV})
    first = version()
    assert first == version(include="*.csv", database="other", encoding="")
    changes = [{"delimiter": ","}, {"quote": ""}, {"header_line": 0}, {"footer_lines": 0}, {"pad_rows": True}]
    assert len({first, *(version(**options) for options in changes)}) == 1 + len(changes)
    os.utime(tmp_path / "a.csv", (1, 1))
    assert version() != first


def test_a_missing_folder_is_not_an_empty_one(tmp_path):
    assert keys(local(tmp_path)) == []
    with pytest.raises(ConfigurationError, match="cannot be listed"):
        local(tmp_path / "unmounted").list_tables()


def test_what_cannot_be_listed_fails_and_is_not_covered(tmp_path, monkeypatch):
    write(tmp_path, {"a.csv": CSV, "locked/b.csv": CSV, **TRIPS})
    (tmp_path / "dangling.csv").symlink_to(tmp_path / "nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    iterdir = Path.iterdir

    def deny(path):  # permissions would not stop root
        if path.name in ("locked", "dt=2"):
            raise PermissionError(13, "Permission denied")
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", deny)
    listing = local(tmp_path, folders="trips").list_tables()
    assert [table.key for table in listing.tables] == ["a.csv"]
    assert set(listing.failures) == {"locked/", "dangling.csv", "trips/dt=2/"}
    assert not any(map(listing.covers, ["locked/b.csv", "dangling.csv", "trips"]))
    assert not local(tmp_path, exclude=["locked/*", "trips/*", "dangling.csv"]).list_tables().failures


def test_a_file_that_vanishes_after_the_listing(tmp_path):
    write(tmp_path, {"a.csv": CSV})
    reader = local(tmp_path)
    (table,) = reader.list_tables().tables
    (tmp_path / "a.csv").unlink()
    with pytest.raises(SourceError, match=r"a\.csv cannot be read"):
        reader.describe(table)


@pytest.mark.parametrize("folders", ["trips", "trips/", ["*"]])
def test_a_folder_is_one_table_without_its_markers(tmp_path, folders):
    markers = ["_SUCCESS", "dt=1/.a.csv.crc", "_temporary/0/c.csv", "dt=1/_started_1", "README.md"]
    write(tmp_path, {**TRIPS, **{f"trips/{name}": "not, a, part" for name in markers}, "trips/dt=3/empty.csv": ""})
    reader = local(tmp_path, folders=folders)
    result = read_table(reader)
    assert keys(reader) == ["trips"]
    assert (result.names, result.types) == (["id", "n", "dt"], ["INT", "FLOAT", "INT"])
    assert [row[2] for row in result.rows] == ["1", "1", "2", "2", "2"]
    assert [partition.column for partition in result.spec.partitions] == ["dt"]


def test_modes_do_not_cover_each_others_tables(tmp_path):
    write(tmp_path, {**TRIPS, "a.csv": CSV})
    by_file, by_folder = local(tmp_path).list_tables(), local(tmp_path, folders="trips").list_tables()
    assert [table.key for table in by_folder.tables] == ["a.csv", "trips"]
    assert (by_file.covers("trips"), by_file.covers("trips/dt=1/a.csv")) == (False, True)
    assert (by_folder.covers("trips"), by_folder.covers("trips/dt=1/a.csv")) == (True, False)


def test_partition_values_are_decoded_and_a_new_part_changes_the_version(tmp_path):
    write(tmp_path, {"t/city=New%20York/id=1/000000_0": CSV})
    before = read_table(local(tmp_path, folders="t"))
    write(tmp_path, {"t/city=__HIVE_DEFAULT_PARTITION__/id=1/000000_0": CSV})
    after = read_table(local(tmp_path, folders="t"))
    assert after.rows == [["1", "2", "New York"], ["1", "2", None]]
    assert after.spec.version != before.spec.version


@pytest.mark.parametrize("odd", [1, 15, 29])
def test_a_part_with_another_header_is_named_and_can_be_excluded(tmp_path, odd):
    write(tmp_path, {f"t/{n:02}.csv": "id,other\n1,2\n" if n == odd else CSV for n in range(30)})
    with pytest.raises(
        SourceError, match=rf"t/{odd:02}\.csv: its header differs from that of \S*t/00\.csv in column 2"
    ):
        read_all(local(tmp_path, folders="t"))
    assert read_all(local(tmp_path, folders="t", exclude=f"t/{odd:02}.csv")) == 29


def read_all(reader):
    return sum(batch.num_rows for batch in reader.snapshot(reader.list_tables().tables[0]).batches())


def test_parts_must_be_partitioned_alike(tmp_path):
    write(tmp_path, {**TRIPS, "trips/loose.csv": CSV})
    with pytest.raises(SourceError, match="partitioned differently"):
        read_table(local(tmp_path, folders="trips"))


def test_only_files_with_rows_make_a_table_fresh(tmp_path):
    def changed_at():
        reader = local(tmp_path, folders="t")
        return reader.snapshot(reader.list_tables().tables[0]).changed_at()

    write(tmp_path, {f"t/{n:02}.csv": "a,b\n" for n in range(15)})
    assert changed_at() is None
    write(tmp_path, {"t/12.csv": "a,b\n1,2\n", "t/empty.csv": ""})
    os.utime(tmp_path / "t/12.csv", (1000, 1000))
    assert changed_at() == 1_000_000
