"""Tables that Spark and Iceberg's Java library wrote."""

from collections import Counter

import pyarrow as pa
import pytest
from pyiceberg.table import StaticTable

from tests.sources.iceberg.reading import only_table
from tests.support import lake


@pytest.fixture
def real(tmp_path, monkeypatch):
    expected = lake.register_real_tables(tmp_path, monkeypatch)
    return lambda name: (*only_table(lake.sqlite_properties(tmp_path), include=f"real.{name}"), expected[name])


@pytest.mark.parametrize(
    "name", ["position_deletes", "equality_deletes", "partition_evolution", "nested_types", "uuid", "legacy_v1"]
)
def test_columns_partitions_and_row_counts(real, name):
    reader, table, expected = real(name)
    spec = reader.describe(table)
    columns = [{"name": each.name, "type": each.type_text, "required": each.required} for each in spec.columns]
    assert columns == expected["columns"]
    assert [each.interval for each in spec.partitions] == expected["partitioning"]
    assert sum(map(len, reader.snapshot(table).batches())) == expected["row_count"]
    assert len(reader.sample(table, 50).rows) == min(50, expected["row_count"])


@pytest.mark.parametrize("name", ["position_deletes", "partition_evolution", "nested_types", "uuid"])
def test_rows_agree_with_pyiceberg(real, name):
    reader, table, expected = real(name)
    theirs = StaticTable.from_metadata(expected["metadata_file"]).scan().to_arrow()
    ours = pa.Table.from_batches(reader.snapshot(table).batches())
    assert Counter(map(repr, ours.to_pylist())) == Counter(map(repr, theirs.to_pylist()))


def test_samples(real):
    def rows(name):
        reader, table, _ = real(name)
        return reader.sample(table, 50).rows

    assert sorted(rows("equality_deletes")) == [[4, "d", "2025-01-04"], [5, "e", "2025-01-05"]]
    assert ["1571effb-facd-42a3-90e9-0af522e9b6c2"] in rows("uuid")
    assert ["2024-01-03", 13579, "view"] in rows("partition_evolution")
    address = {"line1": "123 Place St", "line2": "City, State", "zipcode": 55555}
    apple = ["1", 239.0, "apple", None, True, "2025-01-27", address, ["donald", "mickey"], {"temp": 74}]
    assert apple in rows("nested_types")
