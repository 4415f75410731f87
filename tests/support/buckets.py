"""A new bucket in each kind of store, with a connection to it. The stores' own clients fill it."""

import base64
import subprocess
import uuid
from functools import cache
from pathlib import Path

from airflow_provider_omgov.runtime.sources import store_client
from airflow_provider_omgov.sources.stores import locate
from tests.support.lake import stack_setting
from tests.support.tasks import connect

GCS, AZURITE = "http://127.0.0.1:14443", "http://127.0.0.1:11000/lakehouse"
AZURE_KEY = base64.b64encode(b"lakehouse-secret").decode()
AZURE_TEXT = f"DefaultEndpointsProtocol=http;AccountName=lakehouse;AccountKey={AZURE_KEY};BlobEndpoint={AZURITE};"


@cache
def start_emulators():
    stack_setting("STATE")
    subprocess.run([Path(__file__).parents[1] / "lakehouse/clouds/up.sh"], check=True)


def store_at(uri, conn_id):
    return locate(uri, lambda bucket: store_client(conn_id, bucket), lambda _: False)[0]


class NewBucket:
    def __init__(self, monkeypatch):
        self.name = f"b{uuid.uuid4().hex[:12]}"
        self.fields = self.create()
        self.conn_id = connect(monkeypatch, self.name, **self.fields)
        self.uri = self.standard_uri = f"{self.schemes[0]}://{self.name}"

    def store(self):
        return store_at(self.uri, self.conn_id)

    def fill(self, files):
        for key, content in files.items():
            self.put(key, content.encode() if isinstance(content, str) else content)

    def copy(self, folder):
        self.fill({str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*") if it.is_file()})


class OnS3(NewBucket):
    schemes = ("s3", "s3a")

    def create(self):
        import boto3

        self.client = boto3.client("s3", endpoint_url=stack_setting("S3_ENDPOINT"))
        self.client.create_bucket(Bucket=self.name)
        keys = {"login": stack_setting("AWS_ACCESS_KEY_ID"), "password": stack_setting("AWS_SECRET_ACCESS_KEY")}
        extra = {"endpoint_url": stack_setting("S3_ENDPOINT"), "region_name": "us-east-1"}
        return {"conn_type": "aws", "extra": extra, **keys}

    def put(self, key, content, encoding=None):
        self.client.put_object(Bucket=self.name, Key=key, Body=content, ContentEncoding=encoding or "identity")
        if not content:  # boto3's next upload over that connection to MinIO would stall for 30 s
            self.client.close()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)


class OnGcs(NewBucket):
    schemes = ("gs", "gcs")

    def create(self):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client

        start_emulators()
        self.client = Client("test", AnonymousCredentials(), client_options={"api_endpoint": GCS})
        self.bucket = self.client.create_bucket(self.name)
        return {"conn_type": "google_cloud_platform", "extra": {"is_anonymous": True, "gcs.endpoint": GCS}}

    def put(self, key, content, encoding=None):
        blob = self.bucket.blob(key)
        blob.content_encoding = encoding
        blob.upload_from_string(content)

    def delete(self, key):
        self.bucket.blob(key).delete()


class OnAzure(NewBucket):
    schemes = ("abfs", "abfss", "wasbs")

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.standard_uri = f"abfss://{self.name}@lakehouse.dfs.core.windows.net"

    def create(self):
        from azure.storage.blob import BlobServiceClient

        start_emulators()
        self.container = BlobServiceClient.from_connection_string(AZURE_TEXT).create_container(self.name)
        return {"conn_type": "wasb", "host": AZURITE, "login": "lakehouse", "password": AZURE_KEY}

    def put(self, key, content, encoding=None):
        from azure.storage.blob import ContentSettings

        settings = ContentSettings(content_encoding=encoding)
        self.container.upload_blob(key, content, overwrite=True, content_settings=settings)

    def delete(self, key):
        self.container.delete_blob(key)
