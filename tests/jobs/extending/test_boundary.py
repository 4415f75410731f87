"""A user's reader is foreign code: whatever it does, the jobs keep their promises."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_omgov import Edge, QualityTest
from airflow_provider_omgov.extending import (
    ColumnSpec,
    ContentError,
    Facts,
    Listing,
    Snapshot,
    Source,
    SourceError,
    SourceReader,
    TableRef,
    TableSpec,
    snapshot_of,
)
from airflow_provider_omgov.operators import (
    EmitLineageOperator,
    IngestTablesOperator,
    ProfileTablesOperator,
    QualityTestsOperator,
    SampleDataOperator,
)
from airflow_provider_omgov.runtime.sources import open_reader
from tests.support.dag_run import Outcome
from tests.support.measuring import series
from tests.support.tasks import counts, fails, run

CELL, PASSWORD = "cell-4711", "pass-4711"
GOOD = pa.table({"id": [1, 2], "note": [CELL, None]})
SYSTEM = {}
"""What the reader gives: under a table's name its snapshot, and under None another listing."""


@dataclass(frozen=True, kw_only=True)
class MemorySource(Source):
    host: str = "one"
    password: str = PASSWORD
    page_size: int = field(default=10, compare=False)

    def reader(self):
        return answer(SYSTEM.get(MemorySource, MemoryReader(self)))


class MemoryReader(SourceReader):
    def list_tables(self):
        return answer(SYSTEM.get(None, refs()))

    def snapshot(self, table):
        return answer(SYSTEM[table.name])


def answer(value):
    if isinstance(value, Exception):
        raise value
    return value


def refs(**more):
    return [TableRef(schema="s", name=name, **more) for name in SYSTEM if isinstance(name, str)]


def of(table, *batches, **details):
    return snapshot_of(table.schema, lambda: map(answer, batches or [table]), **details)


def with_columns(*columns):
    return Snapshot(TableSpec(columns=columns), Facts, list)


@pytest.fixture
def source(unique):
    SYSTEM.clear()
    SYSTEM.update(a=of(GOOD), b=of(GOOD))
    return MemorySource(service=unique)


LONG = ColumnSpec(name="id", data_type="LONG", type_text="long")
MOMENTS = [pa.table({"at": pa.array([1], pa.timestamp(unit))}) for unit in ("us", "ns")]
WRONG = [
    (GOOD, "must return a Snapshot"),
    (Snapshot({"columns": CELL}, Facts, list), "the table's columns is a str"),
    (snapshot_of(GOOD.schema, GOOD.to_batches()), "must be a function, not list"),
    (snapshot_of(GOOD.schema, lambda: GOOD), "must yield batches"),
    (of(GOOD, {"note": CELL}), "RecordBatch or Table, not dict"),
    (of(GOOD, GOOD.select(["id"])), "1 columns or fields where 2"),
    (of(GOOD, GOOD.rename_columns(["id", CELL])), 'in the place of "note"'),
    (of(GOOD, GOOD, pa.table({"id": ["007"], "note": [CELL]})), '"id" is LONG, but STRING'),
    (of(pa.table({"s": [{"a": 1}]}), pa.table({"s": [{"b": CELL}]})), 'in the place of "a"'),
    (of(MOMENTS[0], *MOMENTS), "changes its type between batches"),
    (of(GOOD.rename_columns(["id", "ID"])), 'two of its columns are named "id"'),
    (of(GOOD.rename_columns(["id", ""])), "has no name"),
    (of(GOOD, primary_key=("key",)), 'name "key"'),
    (of(pa.table({"t": pa.array([b"\xff"]).view(pa.string())})), "not UTF-8"),
    (with_columns(), "no columns"),
    (with_columns(replace(LONG, data_type="int8")), 'has the type "int8"; use one of BOOLEAN'),
    (with_columns(replace(LONG, field_id=1), replace(LONG, name="b")), "field_id"),
    (ContentError(f"login {PASSWORD} at db://me:other@host"), r"login \*\*\* at db://me:\*\*\*@host"),
]


@pytest.mark.parametrize(("snapshot", "cause"), WRONG, ids=[cause for _, cause in WRONG])
def test_a_wrong_answer_is_named_without_a_value(source, snapshot, cause):
    SYSTEM["a"], reader = snapshot, open_reader(source)
    with pytest.raises(ContentError, match=cause) as raised:
        reader.sample(reader.list_tables().tables[0], 50)
    assert "4711" not in str(raised.value)


def test_an_exception_costs_its_table_and_shows_no_value(source, om, caplog):
    run(IngestTablesOperator, source=source)
    SYSTEM["a"] = of(GOOD, GOOD, ValueError(f"{CELL} {PASSWORD}"))
    failures = [fails(it, source=source) for it in (SampleDataOperator, ProfileTablesOperator)]
    SYSTEM["a"] = KeyError(CELL)
    failures.append(fails(IngestTablesOperator, source=source))
    assert [(it.report["counts"]["failed"], it.retried) for it in failures] == [(1, True)] * 3
    assert (om.names(), om.sample("s.a"), len(om.sample("s.b")["rows"])) == (["a", "b"], None, 2)
    assert "4711" not in str(failures) + caplog.text


def cut_off():
    yield TableRef(schema="s", name="b")
    raise OSError(CELL)


@pytest.mark.parametrize(
    "fault",
    [
        lambda: {None: cut_off()},
        lambda: {None: [CELL]},
        lambda: {None: None},
        lambda: {None: Listing(tables=refs()[1:], failures={"s": SourceError(f"{PASSWORD} was refused")})},
        lambda: {None: [*refs()[1:], TableRef(schema="s", name="")]},
        lambda: {MemorySource: OSError(PASSWORD)},
        lambda: {MemorySource: None},
    ],
)
def test_a_failed_listing_retires_nothing_and_still_purges(source, om, fault, caplog):
    run(IngestTablesOperator, source=source)
    run(SampleDataOperator, source=source)
    om.tag("s.a", "PII.Sensitive", "note")
    for operator in (IngestTablesOperator, SampleDataOperator):
        SYSTEM.update(fault())
        assert "4711" not in str(fails(operator, source=source)) + caplog.text
    assert (om.names(), om.sample("s.a")) == (["a", "b"], None)


def test_any_arrow_type_is_made_plain(source, om):
    moment = datetime(2024, 5, 1, tzinfo=timezone.utc)
    columns = {
        "kind": (pa.array(["x"]).dictionary_encode(), "x"),
        "big": (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        "price": (pa.array([Decimal("1.50")], pa.decimal256(5, 2)), "1.50"),
        "at": (pa.array([moment], pa.timestamp("s", "Asia/Seoul")), "2024-05-01T00:00:00+00:00"),
        "pair": (pa.array([[1, 2]], pa.list_(pa.int8(), 2)), [1, 2]),
        "inner": (pa.array([{"text": "y"}], pa.struct({"text": pa.string_view()})), {"text": "y"}),
        "nothing": (pa.nulls(1), None),
        "span": (span := pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "(not read)"),
        "holder": (pa.StructArray.from_arrays([span, pa.array([1])], ["span", "n"]), "(not read)"),
        "either": (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), {"member0": 1}),
        "hundreds": (pa.array([Decimal(100)], pa.decimal128(3, -2)), "(not read)"),
        "empty": (pa.array([{}], pa.struct([])), "(not read)"),
    }
    SYSTEM["a"] = of(pa.table({name: array for name, (array, _) in columns.items()}))
    for operator in (IngestTablesOperator, SampleDataOperator, ProfileTablesOperator):
        run(operator, source=source, only="s.a")
    reader = open_reader(source)
    assert reader.sample(reader.list_tables().tables[0], 5).rows == [[cell for _, cell in columns.values()]]
    assert series(om, "s.a")[0]["rowCount"] == 1


@pytest.mark.parametrize("operator", [SampleDataOperator, ProfileTablesOperator])
def test_only_a_version_spares_a_read(source, operator):
    SYSTEM["b"] = of(GOOD, version=7)
    run(IngestTablesOperator, source=source)
    run(operator, source=source)
    assert counts(run(IngestTablesOperator, source=source)) == {"unchanged": 2}
    assert counts(run(operator, source=source)) == {"updated": 1, "unchanged": 1}
    SYSTEM[None] = refs(version="8")
    assert counts(run(operator, source=source)) == {"updated": 2}
    assert counts(run(operator, source=source)) == {"unchanged": 2}
    assert counts(run(operator, source=replace(source, page_size=5))) == {"updated": 2}


@pytest.mark.parametrize("operator", [IngestTablesOperator, SampleDataOperator, ProfileTablesOperator])
def test_a_plan_for_tables_with_no_version_can_be_approved(source, operator):
    run(IngestTablesOperator, source=source, only="s.a")
    arguments = {"source": source, "only": "s.b" if operator is IngestTablesOperator else "s.a"}
    operator(task_id="task", dry_run=True, **arguments).execute({"ti": (dry := Outcome({}))})
    assert counts(run(operator, approved_plan=dry.xcoms["plan_fingerprint"], **arguments)) == {"created": 1}


def test_a_source_touches_only_its_own_tables(source, om):
    run(IngestTablesOperator, source=source)
    om.edit("s.a", "note", description="By a person.")
    same = replace(source, password="rotated", page_size=5, exclude="s.b")
    assert counts(run(IngestTablesOperator, source=same)) == {"unchanged": 1}
    del SYSTEM["b"]
    other = replace(source, host="two")
    assert "another source has a table of this name" in fails(IngestTablesOperator, source=other).message
    assert "run IngestTablesOperator first" in fails(SampleDataOperator, source=other).message
    tests = [QualityTest("s.a", "columnValuesToBeUnique", "id")]
    assert "another source made the table" in fails(QualityTestsOperator, source=other, tests=tests).message
    assert not om.tests("s.a")
    run(IngestTablesOperator, source=other, force=True)
    assert (om.names(), om.part("s.a", "note")["description"]) == (["a", "b"], "By a person.")


def test_a_location_of_any_scheme_serves_lineage(source, om):
    places = [f"https://crm.example/{om.service}/deals", f"postgresql://db:5432/{om.service}/public/sales"]
    SYSTEM.update(a=of(GOOD, location=places[0]), b=of(GOOD, location=places[1]))
    run(IngestTablesOperator, source=replace(source, password="al"))  # a part of both, by chance
    run(EmitLineageOperator, edges=[Edge(*places)])
    assert om.edge("s.a", "s.b") is not None
    assert "not a location" in fails(EmitLineageOperator, edges=[Edge(f"{places[0]}/data", places[1])]).message


def test_what_a_reader_adds_is_used(source, om):
    told = of(GOOD, uuid="u1", comment="Notes.", primary_key=["id"], location=f"db://me:{PASSWORD}@host/a")
    SYSTEM["a"] = replace(told, facts=lambda: Facts(size=99, files=1, rows=5))
    run(IngestTablesOperator, source=source)
    om.tag("s.a", "Tier.Tier1")
    SYSTEM["c"] = SYSTEM.pop("a")
    run(IngestTablesOperator, source=source)
    run(ProfileTablesOperator, source=source, quick=True)
    table, [profile] = om.table("s.c"), series(om, "s.c")
    assert (om.tags("s.c"), table["description"], "4711" in str(table)) == (["Tier.Tier1"], "Notes.", False)
    assert (profile["rowCount"], profile["sizeInByte"]) == (5, 99)
