"""Real Airflow on real input: Iceberg on MinIO behind Keycloak, and CSV files in a MinIO bucket."""

import json
from contextlib import suppress
from importlib.metadata import version

import boto3
import pyarrow as pa
import pytest
from pyiceberg.exceptions import NoSuchTableError

from tests.in_airflow.support import EXAMPLES, TEST_DAGS, Api, deployment, route, succeeded
from tests.support.catalog import Catalog
from tests.support.lake import REAL_INPUTS, stack_catalog, stack_properties, stack_setting
from tests.support.proxy import Proxy
from tests.support.tasks import counts

pytestmark = pytest.mark.stack

TRIPS = pa.table({"station": ["서울역", "을지로입구"], "riders": [3480, 2760]})
OWN_FILE = "역명,승차\n시청,1520\n서울역,3480\n".encode("cp949")


def seoul_files():
    """Each file's bytes, header and first row."""
    files = {"trips.csv": (OWN_FILE, ["역명", "승차"], ["시청", "1520"])}
    if (folder := REAL_INPUTS / "csv").is_dir():
        for name, file in json.loads((folder / "expected.json").read_text("utf-8"))["files"].items():
            if name.startswith(("서울", "CARD_SUBWAY")):
                files[name] = ((folder / name).read_bytes(), file["columns"], file["first_row"])
    return files


def korean(cells):
    return [cell for cell in cells if any("가" <= letter <= "힣" for letter in str(cell))]


@pytest.fixture
def trips():
    """`transit.trips`, the name that the DAGs have written in them."""
    catalog = stack_catalog()
    catalog.create_namespace_if_not_exists("transit")
    with suppress(NoSuchTableError):
        catalog.drop_table("transit.trips")
    table = catalog.create_table("transit.trips", TRIPS.schema)
    table.append(TRIPS)
    yield table
    catalog.drop_table("transit.trips")
    catalog.drop_namespace("transit")


@pytest.fixture
def files():
    """In `s3://open-data/datasource/`."""
    s3, files = boto3.resource("s3", endpoint_url=stack_setting("S3_ENDPOINT")), seoul_files()
    if (bucket := s3.Bucket("open-data")) not in s3.buckets.all():
        bucket.create()
    uploaded = [bucket.put_object(Key=f"datasource/{name}", Body=body) for name, (body, *_) in files.items()]
    yield files
    for file in uploaded:
        file.delete()


@pytest.fixture
def proxy(server_url):
    with Proxy(server_url) as proxy:
        yield proxy


@pytest.fixture
def connect(proxy, bot, admin):
    def connect(airflow):
        extra = stack_properties()
        assert (extra["scope"], extra["warehouse"]) == ("lakekeeper", "minio-iceberg")
        host, (login, password) = extra.pop("uri"), extra.pop("credential").split(":")
        airflow.connect("lakekeeper", conn_type="omgov_iceberg", host=host, login=login, password=password, extra=extra)
        keys = {"login": extra["s3.access-key-id"], "password": extra["s3.secret-access-key"]}
        airflow.connect("minio", conn_type="aws", **keys, extra={"endpoint_url": extra["s3.endpoint"]})
        airflow.connect("openmetadata_default", conn_type="omgov", host=proxy.url, password=bot.token)
        airflow.connect("openmetadata_admin", conn_type="omgov", host=proxy.url, password=admin.token)

    return connect


def test_the_whole_job(tmp_path, connect, trips, files, proxy, admin, person, unique):
    admin.ok("PUT", "/teams", {"name": f"{unique}_team", "teamType": "Group", "users": [person.id]})
    lake, bucket = Catalog(admin, unique), Catalog(admin, f"{unique}_files")
    source = bucket.fqn("open-data.datasource/trips.csv")
    conf = {
        "lake_service": lake.service,
        "files_service": bucket.service,
        "tag": f"{unique}.Lake",
        "teams": [f"{unique}_team"],
        "search_access_control_is_on": True,
        "encoding": ["utf-8", "cp949"],
        "edge_from": source,
        "edge_to": lake.fqn("transit.trips"),
    }
    with deployment(tmp_path, EXAMPLES / "govern_lakehouse.py") as airflow:
        connect(airflow)
        succeeded(airflow.run("govern_lakehouse", **conf))
        assert proxy.writes
        proxy.reset()
        again = succeeded(airflow.run("govern_lakehouse", **conf))

    assert proxy.writes == []
    assert counts(again["sample_files"]) == {"unchanged": len(files)}
    assert bucket.names() == sorted(f"datasource/{name}" for name in files)
    for name, (_, header, first_row) in files.items():
        sample = bucket.sample(f"open-data.datasource/{name}")
        assert korean(sample["columns"]) == korean(header) != []
        assert korean(sample["rows"][0]) == korean(first_row) != []
    assert lake.sample("transit.trips")["rows"] == [["서울역", 3480], ["을지로입구", 2760]]
    assert person("GET", lake.route("transit.trips")).status_code == 403
    assert person("GET", bucket.route("open-data.datasource/trips.csv")).status_code == 200
    ends = admin.table(source)["id"], lake.table("transit.trips")["id"]
    [link] = admin.ok("GET", "/lineage/getLineageEdge/{}/{}".format(*ends))["edge"]["columnsLineage"]
    assert (link["fromColumns"], link["toColumn"]) == ([f"{source}.승차"], lake.fqn("transit.trips") + ".riders")


def test_the_dag_as_documented_under_a_scheduler(tmp_path, connect, trips, files, admin, person):
    admin.ok("PUT", "/teams", {"name": "contractors", "teamType": "Group", "users": [person.id]})
    with deployment(tmp_path, TEST_DAGS / "as_documented.py") as airflow:
        connect(airflow)
        api = Api(airflow.serve(), airflow.password)
        assert api.get(api.run("govern_lakehouse"))["state"] == "success"

    assert Catalog(admin, "files").sample("open-data.datasource/trips.csv")["rows"][0][0] == "시청"
    assert person("GET", Catalog(admin, "lake").route("transit.trips")).status_code == 403
    logs = b"".join(file.read_bytes() for file in tmp_path.glob("logs/dag_id=*/**/*.log"))
    assert logs.count(b"Done: ") >= 6
    for secret in ("eyJ", "airflow-secret", stack_setting("AWS_SECRET_ACCESS_KEY")):  # each JWT starts with eyJ
        assert secret.encode() not in logs


@pytest.mark.skipif(version("apache-airflow") == "3.1.5", reason="the official trigger crashes that triggerer")
def test_a_commit_starts_a_run(tmp_path, connect, trips, admin, unique):
    text = (EXAMPLES / "ingest_on_commit.py").read_text().replace("poll_interval=30", "poll_interval=1")
    text = text.replace("schedule=None", "schedule=[commits]")
    (tmp_path / "ingest_on_commit.py").write_text(text.replace('Param("lake"', f'Param("{unique}"'))
    with deployment(tmp_path, tmp_path / "ingest_on_commit.py") as airflow:
        connect(airflow)
        api = Api(airflow.serve("triggerer", "dag-processor"), airflow.password)
        api.unpause("ingest_on_commit")
        api.ended_runs("ingest_on_commit", 1)  # the trigger takes the snapshot that it finds for a commit
        assert len(Catalog(admin, unique).sample("transit.trips")["rows"]) == 2
        trips.append(TRIPS)
        run = api.ended_runs("ingest_on_commit", 2)[-1]
        assert counts(api.xcom(route(run), "sample")) == {"updated": 1}
    assert len(Catalog(admin, unique).sample("transit.trips")["rows"]) == 4
