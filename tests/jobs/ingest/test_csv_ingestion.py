import hashlib
from dataclasses import replace

import pytest

from airflow_provider_omgov import QualityTest
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.operators import (
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from airflow_provider_omgov.sources.files import reader
from airflow_provider_omgov.sources.files.csv import text as text_module
from airflow_provider_omgov.sources.files.reader import FileReader
from tests.support.payloads import column, label
from tests.support.tasks import counts, fails, run

KOREAN = "역명,역ID,인원\n서울,0150,10\n강남,0222,20\n".encode("cp949")


@pytest.fixture
def datalake_table(bot, unique):
    """Makes a table as OpenMetadata's Datalake connector does."""
    bot.ok("PUT", "/services/databaseServices", {"name": unique, "serviceType": "Datalake"})
    bot.ok("PUT", "/databases", {"name": "default", "service": unique})
    bot.ok("PUT", "/databaseSchemas", {"name": "bucket", "database": f"{unique}.default"})

    def make(name, *columns):
        columns = [{**it, "displayName": it["name"]} for it in columns]
        return bot.ok(
            "PUT", "/tables", {"name": name, "databaseSchema": f"{unique}.default.bucket", "columns": columns}
        )

    return make


def test_a_file_arrives_under_the_datalake_connectors_name_and_says_what_was_detected(files, bucket, om):
    (bucket / "dir").mkdir()
    (bucket / "dir/역.csv").write_bytes(KOREAN)
    [change] = run(IngestTablesOperator, source=files)["changes"]
    assert change["entity"] == f'{om.service}.default.bucket."dir/역.csv"'
    assert "cp949" in change["detail"]
    table = om.table("bucket.dir/역.csv")
    assert [(it["name"], it["dataType"]) for it in table["columns"]] == [
        ("역명", "STRING"),
        ("역ID", "STRING"),
        ("인원", "INT"),
    ]
    assert table["fileFormat"] == "csv"


def test_a_file_is_read_again_only_when_it_or_the_options_change(files, bucket, monkeypatch):
    reads = []
    for method in ("describe", "sample"):
        original = getattr(FileReader, method)
        monkeypatch.setattr(FileReader, method, lambda *args, original=original: reads.append(1) or original(*args))

    def is_read(**arguments):
        seen = []
        for operator in (IngestTablesOperator, SampleDataOperator):
            reads.clear()
            run(operator, **{"source": files, **arguments})
            seen.append(bool(reads))
        return seen

    (bucket / "a.csv").write_text("a,b\n1,2\n")
    assert (is_read(), is_read(), is_read(force=True)) == ([True, True], [False, False], [True, True])
    (bucket / "a.csv").write_text("a,b\n1,23\n")
    assert (is_read(), is_read(source=replace(files, delimiter=","))) == ([True, True], [True, True])


def test_sampling_needs_no_ingestion_of_ours(datalake_table, files, bucket, om):
    (bucket / "a.csv").write_text("zip,n\n00123,\n")
    datalake_table("a.csv", column("zip"), column("n", "FLOAT"))
    run(SampleDataOperator, source=files)
    assert om.sample("bucket.a.csv") == {"columns": ["zip", "n"], "rows": [["00123", None]]}


def test_garbled_columns_stop_sampling_until_ingestion_repairs_them(datalake_table, files, bucket, om):
    (bucket / "a.csv").write_bytes(KOREAN)
    garbled = [
        name or f"Unnamed: {i}" for i, name in enumerate(KOREAN.decode(errors="ignore").split("\n")[0].split(","))
    ]
    first = column(garbled[0], "STRING", description="Station", tags=[label("PII.Sensitive")])
    old = datalake_table("a.csv", first, column(garbled[1], description="Code"), column(garbled[2]))
    assert "IngestTablesOperator" in fails(SampleDataOperator, source=files).message

    run(IngestTablesOperator, source=files)
    run(SampleDataOperator, source=files)
    table = om.table("bucket.a.csv")
    assert table["id"] == old["id"]
    assert [(it["name"], it.get("displayName"), it.get("description")) for it in table["columns"]] == [
        ("역명", None, "Station"),
        ("역ID", None, "Code"),
        ("인원", None, None),
    ]
    assert om.sample("bucket.a.csv")["rows"][0] == ["********", "0150", "10"]


@pytest.mark.parametrize(
    ("name", "written", "misread"),
    [
        ("Łódź", "cp1250", "cp1252"),
        ("Αθήνα", "cp1253", "cp1251"),
        ("臺北市", "big5", "cp932"),
        ("巴黎", "gbk", "cp949"),
    ],
)
def test_a_garbled_column_keeps_its_curation_when_the_encoding_is_corrected(files, bucket, om, name, written, misread):
    (bucket / "a.csv").write_text(f"id,{name}\n1,x\n", written)
    garbled = name.encode(written).decode(misread)
    run(IngestTablesOperator, source=replace(files, encoding=misread))
    om.tag("bucket.a.csv", "PII.Sensitive", garbled)
    om.edit("bucket.a.csv", garbled, description="Mine", displayName="City")
    assert "set encoding" in fails(IngestTablesOperator, source=files).message
    run(IngestTablesOperator, source=replace(files, encoding=["utf-8", written]))
    now = om.part("bucket.a.csv", name)
    assert (now["description"], now["displayName"], om.tags("bucket.a.csv", name)) == (
        "Mine",
        "City",
        ["PII.Sensitive"],
    )


def test_tables_that_the_first_release_stored_are_read_again(files, bucket, om, monkeypatch):
    cities = (
        "Łódź Kraków Gdańsk Wrocław Poznań Białystok Toruń Płock Elbląg Częstochowa Żywiec Słupsk Łomża Oświęcim Żagań"
    )
    (bucket / "a.csv").write_text("id,ilość\n" + "".join(f"1,{city}\n" for city in cities.split()), "cp1250")
    with monkeypatch.context() as first_release:  # its version had no third part, and it took the file for cp1252
        first_release.setattr(reader, "digest", lambda parts, options, _: digest(parts, options))
        first_release.setattr(text_module, "choose_encoding", lambda *_: "cp1252")
        run(IngestTablesOperator, source=files)
        run(SampleDataOperator, source=files)
    om.edit("bucket.a.csv", "iloœæ", description="Mine")
    for operator in (IngestTablesOperator, SampleDataOperator):
        assert "unchanged" not in counts(run(operator, source=files))
    assert om.part("bucket.a.csv", "ilość")["description"] == "Mine"
    assert om.sample("bucket.a.csv")["rows"][0] == ["1", "Łódź"]


def test_a_tag_on_an_unsplit_column_covers_all_that_it_held(datalake_table, files, bucket, om):
    (bucket / "a.csv").write_text("id;name\n1;x\n")
    datalake_table("a.csv", column("id;name", "STRING", tags=[label("PII.Sensitive")]))
    run(IngestTablesOperator, source=files)
    assert [om.tags("bucket.a.csv", name) for name in ("id", "name")] == [["PII.Sensitive"]] * 2


def test_a_column_that_held_whole_lines_hands_its_curation_on(files, bucket, om):
    (bucket / "a.csv").write_text("id pay\n1 5\n2 6\n")
    run(IngestTablesOperator, source=replace(files, delimiter=","))
    om.tag("bucket.a.csv", "PII.Sensitive", "id pay")
    run(IngestTablesOperator, source=replace(files, delimiter=" "))
    assert [om.tags("bucket.a.csv", name) for name in ("id", "pay")] == [["PII.Sensitive"]] * 2


def test_columns_that_had_no_names_keep_their_curation_when_they_are_named(files, bucket, om):
    (bucket / "a.csv").write_text("Ann,$5\nBo,$7\nCy,$9\n")
    run(IngestTablesOperator, source=files)
    om.edit("bucket.a.csv", "Unnamed: 1", description="Mine")
    run(IngestTablesOperator, source=replace(files, column_names=["who", "pay"]))
    assert om.part("bucket.a.csv", "pay")["description"] == "Mine"


@pytest.mark.parametrize("header", ["Email", " email "])
def test_a_header_that_changes_only_in_case_or_spacing_keeps_its_tags(files, bucket, om, header):
    (bucket / "a.csv").write_text("id,email\n1,x\n")
    run(IngestTablesOperator, source=files)
    om.tag("bucket.a.csv", "PII.Sensitive", "email")
    (bucket / "a.csv").write_text(f"{header},id\nxyz,1\n")
    run(IngestTablesOperator, source=files)
    assert om.tags("bucket.a.csv", header) == ["PII.Sensitive"]


def test_odd_keys_and_headers_get_legal_stable_names(files, bucket, om):
    long_key = "/".join(["d" * 100] * 3) + ".csv"
    (bucket / long_key).parent.mkdir(parents=True)
    text = f'a::b,"say ""x""","two\nlines",{"w" * 300}1,{"w" * 300}2,a,a,A,a.b\n1,2,3,4,5,6,7,8,9\n'
    for key in (long_key, 'q"::>.csv'):
        (bucket / key).write_text(text)
    for operator in (IngestTablesOperator, SampleDataOperator):
        assert counts(run(operator, source=files)) == {"created": 2}
        assert counts(run(operator, source=files)) == {"unchanged": 2}
    hashed = f"bucket.{hashlib.md5(long_key.encode()).hexdigest()}"
    assert om.table(hashed)["displayName"] == long_key
    assert om.sample(hashed)["rows"] == [list("123456789")]


def test_a_vanished_file_is_retired_but_not_by_a_source_with_another_prefix(files, bucket, om):
    for name in ("a1", "a2", "b1"):
        (bucket / f"{name}.csv").write_text("a,b\n1,2\n")
    run(IngestTablesOperator, source=files)
    (bucket / "a2.csv").unlink()
    assert counts(run(IngestTablesOperator, source=replace(files, include="b*"))) == {"unchanged": 1}
    assert counts(run(IngestTablesOperator, source=files)) == {"deleted": 1, "unchanged": 2}
    assert om.names() == ["a1.csv", "b1.csv"]


def test_a_folder_of_parts_is_one_table(files, bucket, om):
    for part, rows in (("dt=1/a.csv", "1\n2\n"), ("dt=2/b.csv", "3\n4\n5\n")):
        (bucket / "trips" / part).parent.mkdir(parents=True)
        (bucket / "trips" / part).write_text("n\n" + rows)
    (bucket / "trips/_SUCCESS").touch()
    for operator in (IngestTablesOperator, SampleDataOperator):
        run(operator, source=replace(files, folders="trips"))
    assert om.names() == ["trips"]
    assert om.sample("bucket.trips")["rows"] == [["1", "1"], ["2", "1"], ["3", "2"], ["4", "2"], ["5", "2"]]


class TestColumnsThatVanish:
    @pytest.fixture
    def publish(self, files, bucket, om):
        def publish(text, runner=run, **arguments):
            (bucket / "a.csv").write_text(text)
            return runner(IngestTablesOperator, source=files, **arguments)

        publish("id,name\n1,x\n")
        om.tag("bucket.a.csv", "PII.Sensitive", "name")
        om.edit("bucket.a.csv", "name", description="Mine")
        return publish

    def test_their_curation_returns_with_them(self, publish, om):
        publish("id\n1\n")
        publish("id\n2\n")
        publish("Name,id\nx,1\n")
        assert (om.tags("bucket.a.csv", "Name"), om.part("bucket.a.csv", "Name")["description"]) == (
            ["PII.Sensitive"],
            "Mine",
        )
        assert "departed" not in om.table("bucket.a.csv")["extension"]["omgov"]

    def test_a_header_that_changes_where_it_stands_keeps_its_tags(self, publish, om):
        publish("id,full name\n1,x\n")
        assert om.tags("bucket.a.csv", "full name") == ["PII.Sensitive"]

    @pytest.mark.parametrize("text", ["No data found\n", "id,city,full name\n1,x,y\n"])
    def test_a_sensitive_one_that_may_be_among_the_new_stops_the_table(self, publish, om, text):
        assert "force=True" in publish(text, runner=fails).message
        assert om.tags("bucket.a.csv", "name") == ["PII.Sensitive"]
        assert counts(publish(text, force=True)) == {"updated": 1}


def test_a_tagged_field_of_a_json_column_stays_and_masks_the_text_that_holds_it(datalake_table, files, bucket, om):
    (bucket / "a.csv").write_text('id,who\n1,"{""name"": ""x""}"\n')
    datalake_table(
        "a.csv", column("id"), column("who", "JSON", children=[column("name", tags=[label("PII.Sensitive")])])
    )
    run(IngestTablesOperator, source=files)
    run(SampleDataOperator, source=files)
    assert om.tags("bucket.a.csv", "who.name") == ["PII.Sensitive"]
    assert om.sample("bucket.a.csv")["rows"] == [["1", "********"]]


@pytest.mark.parametrize(
    "text", ["Hong,010-2345-6789,900101-1234568\n", "Hong,none given,TBD,kim@example.com\nLee,1,2,3\nKim,4,5,6\n"]
)
def test_personal_values_never_become_column_names(files, bucket, proxy, text):
    (bucket / "a.csv").write_text(text)
    failure = fails(IngestTablesOperator, source=files)
    assert ("header_line=0" in failure.message, "Hong" in str(failure), proxy.writes) == (True, False, [])


def test_profiles_and_tests_see_every_row_and_every_digit(files, bucket, om):
    (bucket / "a.csv").write_text(
        "subject,n,paid\nHello,9007199254740993,5\nInvoice,9007199254740992,7\nHi,0.5,1\nRe: refund,,\n"
    )
    run(IngestTablesOperator, source=files)
    assert "4 rows" in run(ProfileTablesOperator, source=files)["changes"][0]["detail"]
    run(QualityTestsOperator, source=files, tests=[QualityTest("*", "columnValuesToBeUnique", "n", name="unique")])
    filled = QualityTest("*", "columnValuesToBeNotNull", "paid", name="filled")
    assert "filled: Failed" in fails(QualityTestsOperator, source=files, tests=[filled]).message
