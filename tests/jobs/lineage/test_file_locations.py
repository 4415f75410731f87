"""The names that OpenLineage and Airflow give to files, and the tables that they lead to."""

import pytest

from airflow_provider_omgov import Edge
from airflow_provider_omgov.jobs.lineage.locations import Dataset, printable, table_folders
from airflow_provider_omgov.operators import EmitLineageOperator
from tests.support.payloads import column
from tests.support.tasks import fails, run

TABLES = ["orders", "orders/notes.csv", "data/delta", "one.xlsx/Only", "two.xlsx/A", "two.xlsx/B b"]
AZURE = "abfss://{}@acct.dfs.core.windows.net"
SPELLINGS = {
    "s3://{}": ["s3a://{}"],
    "gs://{}": ["gcs://{}"],
    AZURE: [
        "abfs://{}@acct.dfs.core.windows.net",
        "wasbs://{}@acct.blob.core.windows.net",
        "wasbs://{}@acct",
        "abfs://{}",
    ],
}


@pytest.fixture
def lake(bot, schema, unique, put_table):
    """Stores the tables of a bucket as ingestion does, and gives the arguments for an edge from a location."""
    folder = bot.ok("PUT", "/databaseSchemas", {"name": unique, "database": f"{unique}.default"})
    target = f"{unique}.default.sales.t"

    def store(root):
        put_table()
        for name in TABLES:
            path = name.rpartition("/")[0] if ".xlsx/" in name else name
            fields = {"databaseSchema": folder["fullyQualifiedName"], "locationPath": f"{root.format(unique)}/{path}"}
            put_table(name, [column("x")], **fields)
        return lambda location: {"edges": [Edge(location.format(unique), target)], "dry_run": True}

    return store


def source_of(arguments):
    [change] = run(EmitLineageOperator, **arguments)["changes"]
    return change["entity"].partition(" -> ")[0].split(".", 3)[3].strip('"')


@pytest.mark.parametrize("root", SPELLINGS)
def test_a_path_finds_its_table(lake, om, root):
    edge_from = lake(root)
    expected = {
        "orders/": "orders",
        "orders/day=2025-01-01/part-00000-c000.snappy.parquet": "orders",
        "orders/notes.csv": "orders/notes.csv",
        "data/delta/_delta_log/00000000000000000001.json": "data/delta",
        "one.xlsx": "one.xlsx/Only",
        "two.xlsx/B%20b": "two.xlsx/B b",
    }
    assert {path: source_of(edge_from(f"{root}/{path}")) for path in expected} == expected
    for spelling in SPELLINGS[root]:
        assert source_of(edge_from(f"{spelling}/orders/part-1.parquet")) == "orders"
    assert "add a slash and the sheet's name" in fails(EmitLineageOperator, **edge_from(f"{root}/two.xlsx")).message


def test_a_container_of_that_name_in_another_account_is_not_it(lake, om):
    arguments = lake(AZURE)("abfss://{}@other.dfs.core.windows.net/orders")
    assert "not a location that ingestion recorded" in fails(EmitLineageOperator, **arguments).message


@pytest.mark.parametrize(
    ("path", "folders"),
    [
        ("t/part-0.parquet", {"t"}),
        ("t/2025-01-31.csv", {"t"}),
        ("t/2025/01", {"t"}),
        ("t/2025/01/31/0001.json.gz", {"t"}),
        ("t/a=1/b=2", {"t", "t/a=1"}),
        ("t/*.parquet", {"t"}),
        ("t/*/*", {"t"}),
        ("t/data/00000-0-x.parquet", {"t"}),
        ("a=1/part-0.orc", {""}),
        ("t/customers.csv", set()),
        ("t/eu", set()),
        ("data/customers.csv", set()),
    ],
)
def test_the_folders_that_a_path_is_inside_of(path, folders):
    assert table_folders(f"gs://b/{path}") == {f"gs://b/{it}".rstrip("/") for it in folders}


def test_a_container_is_no_login_and_a_signature_is_not_shown():
    china = "abfss://raw@acct.dfs.core.chinacloudapi.cn/t"
    assert Dataset.at(china).address == printable(f"{china}?sv=1&sig=SECRET") == china
    assert "SECRET" not in printable("wasbs://user:SECRET@acct/t")
