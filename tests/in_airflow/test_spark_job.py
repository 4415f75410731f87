"""The whole job in real Airflow, on tables of formats 1 to 3 that Spark wrote to MinIO, and on Seoul's CSV files."""

import json

import boto3
import pytest

from tests.in_airflow.support import TEST_DAGS, deployment, succeeded
from tests.sources.iceberg.spark import written
from tests.support.catalog import Catalog
from tests.support.lake import REAL_INPUTS, stack_properties, stack_setting
from tests.support.measuring import column_profile, results, series

pytestmark = pytest.mark.stack


@pytest.fixture
def files(unique):
    """The row count of each file that is uploaded. Seoul's are left out where they are not beside this checkout."""
    contents = {"trips.csv": ("역명,승차\n시청,1520\n서울역,3480\n을지로입구,2760\n".encode("cp949"), 3)}
    if (folder := REAL_INPUTS / "csv").is_dir():
        for name, file in json.loads((folder / "expected.json").read_text("utf-8"))["files"].items():
            if name.startswith(("서울", "CARD_SUBWAY")):
                contents[name] = (folder / name).read_bytes(), file["data_rows"]
    bucket = boto3.resource("s3", endpoint_url=stack_setting("S3_ENDPOINT")).Bucket("warehouse")
    uploaded = [bucket.put_object(Key=f"{unique}/{name}", Body=body) for name, (body, _) in contents.items()]
    yield {f"warehouse.{unique}/{name}": rows for name, (_, rows) in contents.items()}
    for file in uploaded:
        file.delete()


def test_the_measured_job(tmp_path, files, server_url, bot, admin, person, unique):
    spark, extra = written(), stack_properties()
    admin.ok("PUT", "/teams", {"name": f"{unique}_team", "teamType": "Group", "users": [person.id]})
    with deployment(tmp_path, TEST_DAGS / "measured_job.py") as airflow:
        host, (login, password) = extra.pop("uri"), extra.pop("credential").split(":")
        airflow.connect("lakekeeper", conn_type="omgov_iceberg", host=host, login=login, password=password, extra=extra)
        keys = {"login": extra["s3.access-key-id"], "password": extra["s3.secret-access-key"]}
        airflow.connect("minio", conn_type="aws", **keys, extra={"endpoint_url": extra["s3.endpoint"]})
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=bot.token)
        assert len(succeeded(airflow.run("measured_job", name=unique, namespace=spark.namespace))) == 10

    lake, bucket = Catalog(admin, unique), Catalog(admin, f"{unique}_files")
    tables = {f"{spark.namespace}.v{version}": spark.tables[f"rest.v{version}"]["rows"] for version in (1, 2, 3)}
    for om, counts in ((lake, {key: len(rows) for key, rows in tables.items()}), (bucket, files)):
        for key, count in counts.items():
            [profile], [result] = series(om, key), results(om, key, "has_rows")
            assert (profile["rowCount"], result["testCaseStatus"]) == (count, "Success"), key
            assert result["testResultValue"] == [{"name": "rowCount", "value": str(count)}]
            assert len(om.sample(key)["rows"]) == min(count, 50)
    for key, rows in tables.items():
        assert all(row in rows for row in lake.sample(key)["rows"])
        assert column_profile(lake, key, "id")["sum"] == sum(row[0] for row in rows)
        assert results(lake, key, "id.unique")[0]["passedRows"] == len(rows)
        assert person("GET", lake.route(key)).status_code == 403
