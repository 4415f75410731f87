import gzip
import itertools
import json
import random

import pytest
from pyiceberg.types import StructType

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.iceberg.definition import TableSchema
from airflow_provider_omgov.sources.tables import ColumnSpec
from tests.sources.iceberg.builder import TableBuilder, field, list_of, map_of, struct_of, view_document
from tests.sources.iceberg.reading import described, only_table, printed, reader_of
from tests.support import lake

PLAIN = ["boolean", "int", "long", "float", "double", "date", "time", "timestamp", "string", "uuid"]
ADDRESS = field(3, "addr", struct_of(field(4, "city", "string", True, doc="Town"), field(5, "zip", "int")))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        *((kind, {"data_type": kind.upper()}) for kind in PLAIN),
        ("timestamptz", {"data_type": "TIMESTAMPZ"}),
        ("timestamp_ns", {"data_type": "TIMESTAMP"}),
        ("timestamptz_ns", {"data_type": "TIMESTAMPZ"}),
        ("decimal(10,2)", {"data_type": "DECIMAL", "type_text": "decimal(10, 2)", "precision": 10, "scale": 2}),
        ("fixed[16]", {"data_type": "FIXED"}),
        ("binary", {"data_type": "BINARY", "length": 0}),
        (map_of(2, "string", "int"), {"data_type": "MAP", "type_text": "map<string, int>"}),
        (list_of(2, "long"), {"data_type": "ARRAY", "type_text": "list<long>", "item_type": "LONG"}),
        (
            list_of(2, map_of(3, "string", struct_of(field(5, "x", "decimal(9,2)")))),
            {
                "data_type": "ARRAY",
                "item_type": "MAP",
                "type_text": "list<map<string, struct<5: x: optional decimal(9, 2)>>>",
            },
        ),
    ],
)
def test_types_are_the_former_connectors(tmp_path, kind, expected):
    [column] = described(TableBuilder(tmp_path, field(1, "c", kind))).columns
    assert column == ColumnSpec(**{"name": "c", "field_id": 1, "type_text": kind} | expected)


def test_children_and_no_dropped_column(tmp_path):
    table = TableBuilder(tmp_path, field(1, "dropped", "int"), ADDRESS)
    table.evolve(ADDRESS)
    [column] = described(table).columns
    assert column.type_text == "struct<4: city: required string (Town), 5: zip: optional int>"
    assert column.children == (
        ColumnSpec(name="city", data_type="STRING", type_text="string", required=True, comment="Town", field_id=4),
        ColumnSpec(name="zip", data_type="INT", type_text="int", field_id=5),
    )


def test_partitions_key_and_definition(tmp_path):
    fields = field(1, "id", "long", True), field(2, "event.ts", "timestamp", doc="Kim's"), ADDRESS
    table = TableBuilder(tmp_path, *fields)
    table.evolve(*fields, **{"identifier-field-ids": [1]})
    table.partition_by(("year", 2))
    table.partition_by(("identity", 4), ("day", 2), ("bucket[8]", 1), ("truncate[9]", 1), ("zorder", 5), ("void", 1))
    table.document["properties"] = {"comment": "Orders", "steward": "kim", "write.format.default": "ORC", "k": "hush"}
    spec = described(table, owner_property="steward")
    assert [(each.column, each.interval_type, each.interval) for each in spec.partitions] == [
        ("addr", "COLUMN-VALUE", "identity(addr.city)"),
        ("event.ts", "TIME-UNIT", "day(event.ts)"),
        ("id", "COLUMN-VALUE", "bucket[8](id)"),
        ("id", "COLUMN-VALUE", "truncate[9](id)"),
        ("addr", "INTEGER-RANGE", "zorder(addr.zip)"),
    ]
    assert (spec.primary_key, spec.comment, spec.owner, spec.file_format) == (("id",), "Orders", "kim", "orc")
    assert (spec.uuid, spec.location) == (table.document["table-uuid"], str(tmp_path))
    assert spec.definition.splitlines() == [
        "CREATE TABLE ns.t (",
        "  id long NOT NULL,",
        "  `event.ts` timestamp COMMENT 'Kim''s',",
        "  addr struct<city: string NOT NULL COMMENT 'Town', zip: int>,",
        "  PRIMARY KEY (id)",
        ")",
        "USING iceberg",
        "PARTITIONED BY (identity(addr.city), day(event.ts), bucket[8](id), truncate[9](id), zorder(addr.zip))",
        "COMMENT 'Orders'",
    ]


def test_a_nested_identifier_field_shows_in_the_definition_only(tmp_path):
    table = TableBuilder(tmp_path)
    table.evolve(field(1, "id", "long", True), ADDRESS | {"required": True}, **{"identifier-field-ids": [1, 4]})
    spec = described(table)
    assert spec.primary_key == ("id",)
    assert "PRIMARY KEY (id, addr.city)" in spec.definition


def test_version_follows_snapshot_schema_and_uuid(tmp_path):
    table = TableBuilder(tmp_path, field(1, "id", "int"))
    specs = [described(table)]
    assert described(table) == specs[0]
    table.add([(1,)])
    specs.append(described(table.commit()))
    assert specs[1].definition == specs[0].definition
    table.evolve(field(2, "id", "int"))
    specs.append(described(table))
    table.document["table-uuid"] = "00000000-0000-0000-0000-000000000001"
    assert len({spec.version for spec in (*specs, described(table))}) == 4


def test_a_v1_table_without_a_uuid_is_stable(tmp_path):
    table = TableBuilder(tmp_path)
    schema = struct_of(field(1, "id", "int"))
    table.document = {"format-version": 1, "location": "x", "last-column-id": 1, "schema": schema, "partition-spec": []}
    assert described(table).uuid is None
    assert described(table) == described(table)


@pytest.mark.parametrize("through", ["rest", "sql"])
def test_format_v3_keeps_its_type_text(tmp_path, catalog, through):
    foreign = ["variant", "geometry", "geometry(srid:4326)", "geography(srid:4269, karney)", "unknown", "decimal256"]
    table = TableBuilder(
        tmp_path,
        field(1, "ts", "timestamp_ns", **{"initial-default": "2020-01-01T00:00:00.000000001"}),
        field(2, "all", list_of(3, "variant"), **{"initial-default": [], "write-default": []}),
        field(4, "s", struct_of(field(5, "v", "variant")), **{"initial-default": {}}),
        *(field(number, f"c{number}", kind) for number, kind in enumerate(foreign, 10)),
    )
    several = {"source-ids": [1, 10], "transform": "zorder", "name": "z", "field-id": 1000}
    table.document |= {"format-version": 3, "next-row-id": 0, "partition-specs": [{"spec-id": 0, "fields": [several]}]}
    catalog.tables["ns", "t"] = table.document
    reader, ref = only_table(catalog.properties())
    stamp, items, nested, *others = (reader.describe(ref) if through == "rest" else described(table)).columns
    assert [(each.data_type, each.type_text) for each in others] == [("UNKNOWN", kind) for kind in foreign]
    assert (stamp.type_text, items.type_text, items.item_type) == ("timestamp_ns", "list<variant>", "UNKNOWN")
    assert (nested.type_text, nested.children[0].data_type) == ("struct<5: v: optional variant>", "UNKNOWN")


def test_describing_needs_neither_storage_nor_delegation(tmp_path, catalog, opens):
    table = TableBuilder(tmp_path, field(1, "id", "int"))
    table.add([(1,)])
    catalog.tables["ns", "t"] = table.commit().document
    reader, ref = only_table(catalog.properties(**{"header.X-Iceberg-Access-Delegation": "vended-credentials"}))
    assert reader.describe(ref)
    assert not opens
    assert not any(call.delegation for call in catalog.calls)


def test_bad_metadata_is_not_quoted(tmp_path):
    table = TableBuilder(tmp_path, field(1, "id", "int"))
    table.document["current-snapshot-id"] = "hush"
    with pytest.raises(SourceError, match="snapshot-id") as raised:
        described(table)
    assert "hush" not in printed(raised.value)


def test_a_jdbc_catalogs_view_in_compressed_metadata(tmp_path):
    file = tmp_path / "1.gz.metadata.json"
    file.write_bytes(gzip.compress(json.dumps(view_document("SELECT 1", field(1, "one", "int"))).encode()))
    lake.register(tmp_path, "a.b.v", file, view=True)
    reader = reader_of(lake.sqlite_properties(tmp_path))
    [view] = reader.list_tables().tables
    assert (view.schema, reader.describe(view).definition) == ("a.b", "SELECT 1")


def random_type(draw, ids, depth):
    kind = draw.choice(["plain", "plain", "struct", "list", "map"] if depth else ["plain"])
    if kind == "struct":
        fields = (
            field(
                next(ids),
                f"f{n}",
                random_type(draw, ids, depth - 1),
                draw.random() < 0.5,
                doc=draw.choice([None, "a)"]),
            )
            for n in range(draw.randint(1, 3))
        )
        return struct_of(*fields)
    if kind == "list":
        return list_of(next(ids), random_type(draw, ids, depth - 1))
    if kind == "map":
        return map_of(next(ids), "string", random_type(draw, ids, depth - 1))
    return draw.choice([*PLAIN, "timestamptz_ns", "binary", "fixed[3]", "decimal(9,2)", "decimal(38, 0)"])


def test_types_have_the_text_that_the_first_release_stored():
    """It took that from pyiceberg. Another text would make every table seem changed."""
    draw = random.Random(0)
    for _ in range(100):
        schema = struct_of(field(1, "c", random_type(draw, itertools.count(2, 2), depth=3)))
        assert str(TableSchema.model_validate(schema)) == str(StructType.model_validate(schema))
