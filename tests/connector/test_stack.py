"""`metadata ingest` with no Airflow, on the real bucket and the real REST catalog."""

import pyarrow as pa
import pytest

from tests.support.buckets import OnS3
from tests.support.lake import stack_catalog, stack_properties
from tests.support.tasks import connect

pytestmark = pytest.mark.stack


def ingest(service, folder, secret):
    done = service.run_without_airflow(folder, loggerLevel="DEBUG")
    assert (done.returncode, service.last_run()[0]) == (0, "success"), done.stdout
    assert secret not in done.stdout


def test_files_on_s3(service, om, tmp_path, monkeypatch):
    bucket = OnS3(monkeypatch)
    bucket.fill({"역.csv": "역명,승차\n서울역,10\n시청,20\n".encode("cp949")})
    service.save({"type": "files", "uri": bucket.uri, "conn_id": bucket.conn_id, "sample": "true"})
    ingest(service, tmp_path, bucket.fields["password"])
    assert om.sample(f"{bucket.name}.역.csv")["rows"] == [["서울역", "10"], ["시청", "20"]]


def test_the_rest_catalog(service, om, tmp_path, monkeypatch, unique, request):
    catalog, rows = stack_catalog(), pa.table({"id": [1, 2]})
    catalog.create_namespace(unique)
    request.addfinalizer(lambda: catalog.drop_table(f"{unique}.orders") or catalog.drop_namespace(unique))
    catalog.create_table(f"{unique}.orders", rows.schema).append(rows)
    extra = stack_properties()
    host, (login, password) = extra.pop("uri"), extra.pop("credential").split(":")
    connect(monkeypatch, "rest", conn_type="omgov_iceberg", host=host, login=login, password=password, extra=extra)
    service.save({"type": "iceberg", "conn_id": "rest", "include": f"{unique}.*", "sample": "true", "profile": "true"})
    ingest(service, tmp_path, password)
    assert om.sample(f"{unique}.orders")["rows"] == [[1], [2]]
