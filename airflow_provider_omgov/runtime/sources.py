"""From a declared source and its connection to a reader. This needs no Airflow."""

from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.common.buckets import BucketUri, split_uri
from airflow_provider_omgov.common.capacity import capacity
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import ConnectionLike, backend, mask_secret, read_connection
from airflow_provider_omgov.spec.secret_fields import secrets_in
from airflow_provider_omgov.spec.source import FileSource, IcebergSource, Source

if TYPE_CHECKING:
    from airflow_provider_omgov.sources.stores.cloud import CloudClient
    from airflow_provider_omgov.sources.tables import Reader

MAX_FILE_BYTES = 64 * 2**20
CLOUD_TYPES = {"google_cloud_platform": "gs", "wasb": "abfss", "adls": "abfss"}
"""Airflow's connection types for GCS and Azure, with the scheme that each opens."""
_EXTRAS = {"gs": "gcs", "abfss": "azure"}
_S3_DEFAULTS = {"connect_timeout": 10, "read_timeout": 60, "retries": {"mode": "standard", "max_attempts": 5}}


def open_reader(source: Source) -> "Reader":
    """The source's reader. One that this package did not write is put behind checks."""
    if source.reader.__module__ == Source.__module__:
        return source.reader()
    from airflow_provider_omgov.sources.custom.checked import CheckedReader

    for secret in set(secrets_in(source)):
        mask_secret(secret)
    return CheckedReader(source)


def iceberg_reader(source: IcebergSource) -> "Reader":
    from airflow_provider_omgov.connections.iceberg import catalog_properties
    from airflow_provider_omgov.sources.iceberg.reader import IcebergReader

    return IcebergReader(source, catalog_properties(read_connection(source.conn_id)))


def file_reader(source: FileSource) -> "Reader":
    from airflow_provider_omgov.sources.files.reader import FileReader

    return FileReader(source, cache(partial(store_client, source.conn_id)))


def read_file(file: str, conn_id: str | None, folder: str) -> bytes:
    """Read a task's own small input: a bucket's URI, or a path that may be relative to `folder`."""
    from airflow_provider_omgov.sources.stores import read_whole

    uri = file if "://" in file else f"file://{Path(folder, file).absolute()}"
    return read_whole(uri, partial(store_client, conn_id), MAX_FILE_BYTES)


def store_client(conn_id: str | None, bucket_uri: str) -> Any:
    """Make the client for a bucket. Without a connection, it finds the worker's own credentials."""
    bucket = found[0] if (found := split_uri(bucket_uri)) else None
    if not bucket or bucket.scheme == "s3":
        return s3_client(conn_id)
    return cloud_client(read_connection(conn_id) if conn_id else None, bucket)


def cloud_client(connection: ConnectionLike | None, bucket: BucketUri) -> "CloudClient":
    """Make the client for GCS or Azure."""
    _check_type(connection, bucket.scheme)
    extra = _EXTRAS[bucket.scheme]
    try:
        module = import_module(f"airflow_provider_omgov.runtime.clouds.{extra}")
    except ImportError as error:
        raise ConfigurationError(
            f"{bucket} needs {error.name}, which this worker lacks; install airflow-provider-omgov[{extra}]."
        ) from None
    return module.client(connection, bucket)


def _check_type(connection: ConnectionLike | None, scheme: str) -> None:
    """Refuse a connection for another store. One for S3 may be of any type that is no other store's."""
    if connection and CLOUD_TYPES.get(connection.conn_type or "", "s3") != scheme:
        wanted = " or ".join(name for name, it in CLOUD_TYPES.items() if it == scheme) or "aws"
        raise ConfigurationError(
            f'The connection "{connection.conn_id}" has the type {connection.conn_type}, which cannot open '
            f"{scheme}:// URIs; give one of the type {wanted}."
        )


def s3_client(conn_id: str | None, **config: Any) -> Any:
    """Make a boto3 client. Without a connection, it finds the worker's own credentials."""
    from botocore import UNSIGNED

    connection = read_connection(conn_id) if conn_id else None
    _check_type(connection, "s3")
    own = connection.extra_dejson.get("config_kwargs") if connection else None
    pool = {"max_pool_connections": capacity().waiting_threads}  # boto3 keeps 10, and warns of each one more
    config = {**_S3_DEFAULTS, **pool, **(own or {}), **config}
    if config.get("signature_version") == "unsigned":  # S3Hook reads this word only where it is given no config
        config["signature_version"] = UNSIGNED
    return backend().open_s3(connection, config)
