"""One Airflow on the node, and one lakehouse, for all the tests here."""

import os

import boto3
import pyarrow as pa
import pytest
import requests

from tests.in_airflow.support import EXAMPLES, Api
from tests.kubernetes import cluster
from tests.support.lake import kafka_settings, stack_catalog, stack_properties, stack_setting

DAGS = ("govern_lakehouse", "ingest_iceberg_sharded", "preflight", "stock_kafka")
TABLES = ("승하차", "역사", "노선", "환승", "혼잡도", "운임", "막차", "trips")
ROWS = pa.table({"역명": ["서울역", "을지로입구"], "riders": [3480, 2760]})
MYSQL = "mysql+pymysql://airflow_user:airflow_pass@127.0.0.1/airflow_db"


@pytest.fixture(scope="session")
def lakehouse():
    """The tables `교통.*`, and a CP949 file where the example DAGs look for one."""
    catalog = stack_catalog()
    catalog.create_namespace("교통")
    for name in TABLES:
        catalog.create_table(("교통", name), ROWS.schema).append(ROWS)
    bucket = boto3.resource("s3", endpoint_url=stack_setting("S3_ENDPOINT")).Bucket("open-data")
    bucket.create()
    bucket.put_object(Key="datasource/trips.csv", Body="역명,승차\n시청,1520\n서울역,3480\n".encode("cp949"))
    return [f"교통.{name}" for name in TABLES]


@pytest.fixture(scope="session")
def airflow(server_url, bot):
    if "LAB" not in os.environ:
        pytest.fail("there is no node: run make test-kubernetes")
    lake = stack_properties()
    host, (login, password) = lake.pop("uri"), lake.pop("credential").split(":")
    keys = {"login": lake["s3.access-key-id"], "password": lake["s3.secret-access-key"]}
    connections = {
        "openmetadata_default": {"conn_type": "omgov", "host": server_url, "password": bot.token},
        "lakekeeper": {"conn_type": "omgov_iceberg", "host": host, "login": login, "password": password, "extra": lake},
        "minio": {"conn_type": "aws", **keys, "extra": {"endpoint_url": lake["s3.endpoint"]}},
        "kafka_default": {"conn_type": "kafka", "extra": kafka_settings()},
    }
    postgres = f"postgresql+psycopg2://postgres@127.0.0.1:{stack_setting('POSTGRES_PORT')}/postgres"
    database = MYSQL if os.environ["LINE"] == "3.1" else postgres
    cluster.deploy(database, connections, [EXAMPLES / f"{name}.py" for name in DAGS])
    cluster.until(_is_up, "answer from Airflow")
    api = Api(cluster.AIRFLOW_URL, cluster.PASSWORD)
    cluster.until(lambda: api.get("/dags")["total_entries"] == len(DAGS), "parsed DAGs")
    return api


def _is_up():
    try:
        return requests.get(f"{cluster.AIRFLOW_URL}/api/v2/version", timeout=30).ok
    except requests.RequestException:
        return False
