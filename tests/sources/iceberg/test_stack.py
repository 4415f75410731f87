"""Against Keycloak, the reference REST catalog and MinIO."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from pyiceberg.view.metadata import ViewVersion

from airflow_provider_omgov.common.errors import ConfigurationError, SourceError
from tests.sources.iceberg.builder import TableBuilder, field
from tests.sources.iceberg.reading import only_table, printed, reader_of
from tests.support import lake

pytestmark = pytest.mark.stack
ROWS = pa.table({"id": [1, 2], "station": ["서울역", None]})


@pytest.fixture(scope="module")
def root():
    """A namespace with five tables, a view, two nested tables and an upserted one."""
    catalog, root = lake.stack_catalog(), f"reader_{uuid.uuid4().hex[:8]}"
    namespaces = [(root,), (root, "교통 +1"), (root, "교통 +1", "deep"), (root, "flink")]
    for namespace in namespaces:
        catalog.create_namespace(namespace)
    for name in [*((root, f"t{n}") for n in range(5)), (*namespaces[1], "t"), (*namespaces[2], "t")]:
        catalog.create_table(name, ROWS.schema).append(ROWS)
    sql = {"type": "sql", "sql": "SELECT * FROM t0", "dialect": "spark"}
    catalog.create_view((root, "v"), ROWS.schema, ViewVersion(schema_id=0, representations=[sql], default_namespace=()))

    key = field(1, "id", "long")
    upserted = TableBuilder(f"s3://warehouse/{root}/upserted", key, storage=lake.stack_properties())
    upserted.add([(1,), (2,), (3,)])
    upserted.commit().delete_equal([key], [(2,)])
    upserted.document |= {"last-partition-id": 999, "default-sort-order-id": 0}
    upserted.document["sort-orders"] = [{"order-id": 0, "fields": []}]
    catalog.register_table((root, "flink", "upserted"), upserted.commit().save())
    yield root
    catalog.drop_view((root, "v"))
    for namespace in reversed(namespaces):
        for name in catalog.list_tables(namespace):
            catalog.drop_table(name)
        catalog.drop_namespace(namespace)


def test_paged_nested_tables_and_a_view(root):
    reader = reader_of(lake.stack_properties(**{"rest-page-size": 2}), include=f"{root}.*", exclude="*.flink.*")
    listing = reader.list_tables()
    tables = {table.key.removeprefix(f"{root}."): table for table in listing.tables}
    assert set(tables) == {"t0", "t1", "t2", "t3", "t4", "v", "교통 +1.t", "교통 +1.deep.t"}
    assert not listing.failures
    assert reader.describe(tables.pop("v")).definition == "SELECT * FROM t0"
    with ThreadPoolExecutor(4) as pool:
        for sample in pool.map(lambda table: reader.sample(table, 50), tables.values()):
            assert sample.rows == [[1, "서울역"], [2, None]]


def test_equality_deletes(root):
    reader, table = only_table(lake.stack_properties(), include=f"{root}.flink.*")
    assert reader.sample(table, 50).rows == [[1], [3]]


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"scope": "nonsense"}, 'scope "nonsense"'),
        ({"scope": None}, 'scope "catalog"'),
        ({"scope": "other"}, 'scope "other"'),
        ({"warehouse": "elsewhere"}, 'warehouse "elsewhere"'),
        ({"warehouse": None}, "no warehouse"),
        ({"credential": "airflow:wrong-secret"}, 'client "airflow"'),
        ({"credential": None}, "OAuth client"),
    ],
)
def test_a_wrong_setting_is_named(wrong, named):
    with pytest.raises(ConfigurationError, match=named) as raised:
        reader_of(lake.stack_properties(**wrong)).list_tables()
    assert "-secret" not in printed(raised.value)


def test_a_run_outlasts_its_tokens(root):
    reader = reader_of(lake.stack_properties(credential="airflow-short:airflow-secret"), include=f"{root}.t?")
    tables = reader.list_tables().tables
    assert len(tables) == 5
    for table in tables:
        time.sleep(0.8)  # the tokens last 3 s
        assert reader.sample(table, 1).rows


def test_wrong_storage_keys_cost_the_sample_only(root):
    reader, table = only_table(lake.stack_properties(**{"s3.secret-access-key": "wrong-key"}), include=f"{root}.t0")
    assert reader.describe(table).columns
    with pytest.raises(SourceError, match="ACCESS_DENIED") as raised:
        reader.sample(table, 1)
    assert "wrong-key" not in printed(raised.value)
