"""Tables that OpenMetadata's Datalake and Delta connectors made. Their own parsers give the columns."""

import shutil
from dataclasses import replace

import fastavro
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from metadata.readers.dataframe.reader_factory import SupportedTypes
from metadata.utils.datalake.datalake_utils import DataFrameColumnParser

from airflow_provider_omgov import FileSource
from airflow_provider_omgov.operators import IngestTablesOperator, ProfileTablesOperator, SampleDataOperator
from tests.support.mixed_bucket import write_delta, write_lines, write_parts
from tests.support.tasks import counts, fails, run

PII, MASK = "PII.Sensitive", "********"
ROWS = [{"id": 1, "who": {"nick": "wren", "age": 30}, "visits": [{"ward": "east", "days": 2}]}]
NESTED = pa.Table.from_pylist(ROWS)


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": it} for key, it in fields.items()]}


def write_avro(file):
    visits = {"type": "array", "items": record("visit", ward="string", days="long")}
    with file.open("wb") as stream:
        schema = record("row", id="long", who=record("person", nick="string", age="long"), visits=visits)
        fastavro.writer(stream, schema, ROWS)


WRITERS = {
    "parquet": lambda it: pq.write_table(NESTED, it),
    "jsonl": lambda it: write_lines(it, ROWS),
    "avro": write_avro,
}


@pytest.fixture
def files(bucket, unique):
    return FileSource(service=unique, uri=bucket.as_uri())


@pytest.fixture
def connector(bot, unique):
    def make(name, extension="parquet", service_type="Datalake"):
        bot.ok("PUT", "/services/databaseServices", {"name": unique, "serviceType": service_type})
        bot.ok("PUT", "/databases", {"name": "default", "service": unique})
        bot.ok("PUT", "/databaseSchemas", {"name": "bucket", "database": f"{unique}.default"})
        parser = DataFrameColumnParser.create(pd.DataFrame.from_records(ROWS), SupportedTypes(extension))
        columns = [it.model_dump(mode="json", exclude_none=True) for it in parser.get_columns()]
        body = {"name": name, "databaseSchema": f"{unique}.default.bucket", "columns": columns}
        return bot.ok("PUT", "/tables", body)

    return make


@pytest.mark.parametrize("extension", WRITERS)
def test_a_files_curation_survives_at_every_depth(connector, files, bucket, om, proxy, extension):
    WRITERS[extension](bucket / f"a.{extension}")
    table, key = connector(f"a.{extension}", extension), f"bucket.a.{extension}"
    connector("report")
    in_list = ["visits.ward"] if om.part(key, "visits").get("children") else []  # Parquet's parser lists none
    paths = ["id", "who.nick", *(in_list or ["visits"])]
    for path in paths:
        om.edit(key, path, description=f"About {path}")
        om.tag(key, PII, path)
    om.draw(key, "bucket.report", links := [(path, "id") for path in paths])

    for operator in (IngestTablesOperator, SampleDataOperator, ProfileTablesOperator):
        run(operator, source=files)
    assert (om.table(key)["id"], om.links(key, "bucket.report")) == (table["id"], sorted(links))
    assert [(om.part(key, it)["description"], om.tags(key, it)) for it in paths] == [
        (f"About {it}", [PII]) for it in paths
    ]
    [[id_, who, visits]] = om.sample(key)["rows"]
    assert (id_, visits, MASK in str(who), "30" in str(who)) == (MASK, MASK, True, True)
    assert not any(word in request.body for request in proxy.requests for word in (b"wren", b'"east'))
    assert counts(run(IngestTablesOperator, source=files, force=True)) == {"unchanged": 1}


@pytest.mark.parametrize(("service_type", "name"), [("DeltaLake", None), ("CustomDatabase", "named")])
def test_a_delta_table_keeps_its_entity_whatever_comes_later(connector, files, bucket, om, service_type, name):
    write_delta(bucket / "sales/orders", NESTED, name=name)
    table, key = connector(name := name or "orders", service_type=service_type), f"bucket.{name}"
    om.tag(key, PII, "who.nick")
    run(IngestTablesOperator, source=files, only="sales/orders")
    assert om.names() == [name]

    write_delta(bucket / "archive" / name)
    assert counts(run(IngestTablesOperator, source=files)) == {"created": 1, "unchanged": 1}
    run(SampleDataOperator, source=files, only=om.fqn(key))
    assert MASK in str(om.sample(key)["rows"][0][1])

    shutil.move(bucket / "sales", bucket.parent)
    assert counts(run(IngestTablesOperator, source=files)) == {"deleted": 1, "unchanged": 1}
    shutil.move(bucket.parent / "sales", bucket)
    write_parts(bucket / name)
    for source in (files, replace(files, formats="parquet")):
        assert "sales/orders was adopted under its name" in fails(IngestTablesOperator, source=source).message
    assert (om.names(), om.table(key)["id"]) == ([f"archive/{name}", name], table["id"])
    assert (om.tags(key, "who.nick"), om.table(key)["locationPath"]) == ([PII], f"file://{bucket}/sales/orders")


def test_an_entity_that_fits_two_delta_tables_is_not_guessed_at(connector, files, bucket, om):
    for folder in ("sales", "archive"):
        write_delta(bucket / folder / "orders", NESTED)
    connector("orders", service_type="DeltaLake")
    assert "any of archive/orders, sales/orders" in fails(IngestTablesOperator, source=files).message
    run(IngestTablesOperator, source=replace(files, exclude="archive/*"))
    run(IngestTablesOperator, source=files)
    assert om.names() == ["archive/orders", "orders"]


def test_tables_of_parts_and_logs_stay_and_are_counted_once(connector, files, bucket, om):
    write_parts(bucket / "trips")
    write_delta(bucket / "orders")
    theirs = ["orders/_delta_log/00000000000000000000.json", "trips/part-0.parquet", "trips/part-9.parquet", "x/a.csv"]
    for name in theirs:
        connector(name)
    reports = [run(IngestTablesOperator, source=files, shard=(it, 2), allow_mass_deletion=True) for it in (0, 1)]
    [line] = (it for report in reports for it in report["changes"] if it["action"] == "skipped")
    assert "another tool made 3 table(s) of single files" in line["detail"]
    assert om.names() == sorted([*theirs, "orders", "trips"])


@pytest.mark.parametrize("only", [(), "visits"])
def test_what_was_masked_in_a_parts_table_is_masked_in_the_folders(connector, files, bucket, om, only):
    (bucket / "visits").mkdir()
    for name, path in (("part-0.jsonl", "who.nick"), ("part-1.jsonl", "visits.ward")):
        write_lines(bucket / "visits" / name, ROWS)
        connector(f"visits/{name}", "jsonl")
        key = f"bucket.visits/{name}"
        om.tag(key, PII, path if om.part(key, path.partition(".")[0]).get("children") else "visits")
    run(IngestTablesOperator, source=files, only=only)
    run(SampleDataOperator, source=files)
    assert om.sample("bucket.visits")["rows"] == [[1, {"nick": MASK, "age": 30}, MASK]] * 2
