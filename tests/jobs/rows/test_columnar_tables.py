"""Parquet, ORC and Avro tables, and JSON and Delta where they are alike, through the operators."""

import os
import re
import shutil
from uuid import UUID

import pyarrow as pa
import pytest

from airflow_provider_omgov import Edge, FileSource, QualityTest
from airflow_provider_omgov.operators import (
    EmitLineageOperator,
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from tests.sources.files.columnar.support import as_avro, as_orc, as_parquet, record
from tests.sources.files.csv.support import write
from tests.sources.files.json.support import lines
from tests.sources.test_arrow_types import FLAT
from tests.support.measuring import column_profile, failed_rows, sent, series
from tests.support.mixed_bucket import write_delta
from tests.support.tasks import counts, fails, run

T = "bucket.t"


@pytest.fixture
def source(bucket, unique):
    return FileSource(service=unique, uri=bucket.as_uri())


def write_years(folder, format_, years):
    for year, scores in years.items():
        rows = [{"score": it, "who": {"contact": "kim@example.com", "nick": "wren", "age": 30}} for it in scores]
        if format_ == "delta":
            table = pa.Table.from_pylist([it | {"year": year} for it in rows])
            write_delta(folder, table, mode="append", partition_by=["year"])
            continue
        if format_ == "jsonl":
            content = lines(*rows)
        elif format_ == "avro":
            who = record("w", contact="string", nick="string", age="long")
            content = as_avro(record(score=["null", "long"], who=who), rows)
        else:
            content = {"parquet": as_parquet, "orc": as_orc}[format_](pa.Table.from_pylist(rows))
        write(folder, {f"year={year}/part-0.{format_}": content})


@pytest.mark.parametrize("format_", ["parquet", "orc", "avro", "jsonl", "delta"])
@pytest.mark.needs("data contracts")
def test_a_folder_goes_through_every_job(source, bucket, om, proxy, tmp_path, format_):
    write_years(bucket / "t", format_, {2023: (5, None), 2024: (101,)})
    broken = "broken/_delta_log/00000000000000000000.json" if format_ == "delta" else f"broken.{format_}"
    write(bucket, {broken: b"not that"})
    assert "broken" in fails(IngestTablesOperator, source=source).message
    (bucket / broken).unlink()
    om.tag(T, "PII.Sensitive", "who.nick")
    run(SampleDataOperator, source=source)
    who = {"contact": "********", "nick": "********", "age": 30}
    assert sorted(om.sample(T)["rows"], key=lambda row: row[2]) == [[5, who, 2023], [None, who, 2023], [101, who, 2024]]
    for quick in (True, False):
        run(ProfileTablesOperator, source=source, quick=quick)
        assert series(om, T)[0]["rowCount"] == 3
    score = column_profile(om, T, "score")
    assert (score["nullCount"], score["min"], score["max"]) == (1, 5, 101)
    test = QualityTest("t", "columnValuesToBeBetween", "score", parameters={"maxValue": 100}, name="range")
    fails(QualityTestsOperator, source=source, tests=[test])
    assert failed_rows(om, T, "score.range") == [[101, who, 2024]]
    assert not any(value in sent(proxy) for value in ("kim@", "wren"))
    assert counts(run(IngestTablesOperator, source=source)) == {"unchanged": 1}
    (contract := tmp_path / "contract.yaml").write_text("table: t\nfreshness: {max_age: 1h}")
    run(QualityTestsOperator, source=source, contract=str(contract))
    for log in bucket.glob("t/_delta_log/*.json"):
        log.write_text(re.sub(r":\d{13}\b", f":{10**12}", log.read_text()))
    for file in bucket.glob("t/*/*"):
        os.utime(file, (10**9, 10**9))
    assert "minutes old" in fails(QualityTestsOperator, source=source, contract=str(contract)).message

    write(bucket, {"next.csv": "id\n1\n"})
    run(IngestTablesOperator, source=source)
    edge = Edge(f"file://{next(bucket.glob('t/year=2024/*'))}", om.fqn("bucket.next.csv"))
    assert run(EmitLineageOperator, edges=[edge])["changes"][0]["entity"].startswith(f"{om.fqn(T)} -> ")
    shutil.rmtree(bucket / "t")
    run(IngestTablesOperator, source=source)
    assert om.names() == ["next.csv"]


def test_every_type_is_sampled_profiled_and_tested(source, bucket, om):
    columns = {f"c{n}": pa.array([values[-1], None], kind) for n, (kind, values) in enumerate(FLAT.items())}
    columns |= {
        "uuid": pa.array([UUID(int=1).bytes, None], pa.uuid()),
        "json": pa.array(["{}", None], pa.json_()),
        "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
        "lists": [[[{"a": None}]], None],
        "map": pa.array([[(1, b"a")], None], pa.map_(pa.int8(), pa.binary())),
        "struct": [{"none": None, "inner": {"n": 1}}, None],
        "far": pa.array([2**62, None], pa.timestamp("us")),
        **{name: [1, None] for name in ("", " ", "a.b", 'q"', "Case", "case")},
    }
    write(
        bucket,
        {
            "t/part-0.parquet": as_parquet(columns),
            "e.avro": as_avro(
                record(e=record("e"), s=record("s", l={"type": "array", "items": ["null", "e"]})),
                [{"e": {}, "s": {"l": [{}, None]}}],
            ),
        },
    )
    for operator in (IngestTablesOperator, SampleDataOperator, ProfileTablesOperator):
        assert "not read" not in str(run(operator, source=source))
    assert len(om.sample(T)["rows"][0]) == len(columns)
    names = [name for name in columns if name.isalnum() and columns[name][0] != pa.scalar(None) and name != "pair"]
    assert {column_profile(om, T, name)["nullCount"] for name in names} == {1}
    tests = [QualityTest("t", "columnValuesToBeUnique", name) for name in names]
    run(QualityTestsOperator, source=source, tests=tests)


@pytest.mark.needs("data contracts")
def test_a_contract_holds_a_file_to_its_declared_types(source, bucket, om, tmp_path):
    write(bucket, {"t/part-0.parquet": as_parquet({"n": [1], "none": pa.nulls(1, pa.int64()), "in": [{"n": 1}]})})
    run(IngestTablesOperator, source=source)
    contract = tmp_path / "contract.yaml"
    contract.write_text("table: t\nschema: [{name: n, type: long}, {name: in.n, type: long}]")
    run(QualityTestsOperator, source=source, contract=str(contract))
    contract.write_text("table: t\nschema: [{name: n, type: string}, {name: none, type: date}]")
    message = fails(QualityTestsOperator, source=source, contract=str(contract)).message
    assert '"n" is LONG, not STRING; column "none" is LONG, not DATE' in message
