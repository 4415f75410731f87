"""The preflight's checks of Airflow's connections: whether each works, and what its settings name."""

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.addons.preflight import certificates, kafka
from airflow_provider_omgov.addons.preflight.checklist import Finding, absent, failed, passed, unseen
from airflow_provider_omgov.common.buckets import BucketUri
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import call_with_timeout
from airflow_provider_omgov.connections import read_connection
from airflow_provider_omgov.hooks.iceberg import IcebergCatalogHook
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.runtime.sources import CLOUD_TYPES, cloud_client, s3_client
from airflow_provider_omgov.sources.iceberg.errors import Secrets
from airflow_provider_omgov.sources.iceberg.settings import Settings, public
from airflow_provider_omgov.sources.stores.cloud import CloudBucket
from airflow_provider_omgov.spec.sdk_secrets import leaves

if TYPE_CHECKING:
    from airflow.sdk import Connection

_CA_EXTRAS = ("verify", "sslConfig", "ssl.cabundle", "ssl.ca.location", "ssl.ca", "sslrootcert")
_NO_FILE = ("true", "false", "probe", "system")
LONGEST_SECONDS = 90
CHECK_IT = "check the connection's host, port and login, and that its server is up and can be reached"


def check_connection(conn_id: str) -> Iterator[Finding]:
    """Try the connection as suits its type, with a time limit: other providers' hooks may wait for ever."""
    try:
        connection = read_connection(conn_id)
        probe = _PROBES.get(connection.conn_type or "", _by_its_hook)
        if (outcome := call_with_timeout(partial(probe, connection), LONGEST_SECONDS)).done():
            yield outcome.result()
        else:
            yield failed(f"it did not answer in {LONGEST_SECONDS} s", CHECK_IT, transient=True)
    except OmgovError as error:
        yield Finding.of_error(error, CHECK_IT, "failed")


def check_kafka_protocols(conn_ids: Sequence[str]) -> Iterator[Finding]:
    connections = [it for it in _existing(conn_ids) if it.conn_type == "kafka"]
    yield from (kafka.judge_protocol(it.extra_dejson).about(it.conn_id) for it in connections)
    if not connections:
        yield absent("none of the connections is Kafka's", "add its id to connections")


def check_ca_files(named: Sequence[str], conn_ids: Sequence[str]) -> Iterator[Finding]:
    paths, pasted = {f"ca_files[{index}]": path for index, path in enumerate(named)}, {}
    for connection in _existing(conn_ids):
        extras = connection.extra_dejson
        for key in _CA_EXTRAS:
            value = _extra(extras, key)
            if isinstance(value, str) and value.strip() and value.strip().lower() not in _NO_FILE:
                paths[f"{connection.conn_id}/{key}"] = value.strip()
        if text := extras.get("ssl.ca.pem"):
            pasted[f"{connection.conn_id}/ssl.ca.pem"] = str(text)
    files = {path if certificates.is_path(path) else place: path for place, path in paths.items()}
    yield from (certificates.of_file(path).about(subject) for subject, path in files.items())
    yield from (certificates.of_text(text).about(subject) for subject, text in pasted.items())
    if not files and not pasted:
        yield absent("no connection names a CA file", "name yours in ca_files")


def _existing(conn_ids: Sequence[str]) -> Iterator["Connection"]:
    """Yield the connections that can be read. One that is missing or garbled fails a check of its own."""
    for conn_id in dict.fromkeys(conn_ids):
        try:
            yield read_connection(conn_id)
        except ConfigurationError:
            continue


def _extra(extras: dict[str, Any], key: str) -> Any:
    outer, _, inner = key.partition(".")
    return extras[outer].get(inner) if inner and isinstance(extras.get(outer), dict) else extras.get(key)


def _openmetadata(connection: "Connection") -> Finding:
    return passed(OpenMetadataHook(connection.conn_id).probe().rstrip("."))


def _iceberg(connection: "Connection") -> Finding:
    hook = IcebergCatalogHook(connection.conn_id)
    hook.list_namespaces(timeout=15, retries=1)
    settings = Settings(hook.properties())
    login = settings.auth.get("oauth2") or settings.properties
    scope = login.get("scope", "catalog" if "credential" in login else None)
    used = {"scope": scope, "warehouse": public(settings.properties.get("warehouse", ""))}
    facts = ", ".join(f'{name} "{value}"' if value else f"no {name}" for name, value in used.items())
    return passed(f"listed the namespaces of {settings.address or settings.type} ({facts})")


def _s3(connection: "Connection") -> Finding:
    from botocore.exceptions import BotoCoreError, ClientError

    bucket = connection.extra_dejson.get("service_config", {}).get("s3", {}).get("bucket_name")
    try:
        client = s3_client(connection.conn_id, read_timeout=15, retries={"mode": "standard", "max_attempts": 1})
        where = public(client.meta.endpoint_url)
        if bucket:
            client.list_objects_v2(Bucket=bucket, MaxKeys=1)
            return passed(f'{where} lets it list the bucket "{bucket}"')
        return passed(f"{where} accepts its keys (buckets: {len(client.list_buckets()['Buckets'])})")
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code")  # the full text can repeat keys and signatures
        if code == "AccessDenied" and not bucket:
            fix = 'name a bucket to try in its extra: "service_config": {"s3": {"bucket_name": "NAME"}}'
            return unseen("it may not list all buckets, which says nothing of any one", fix)
        return failed(
            f"S3 answers {code}", "check its keys, endpoint_url, region_name and bucket, and the keys' rights"
        )
    except (BotoCoreError, ValueError) as error:
        fix = "check its keys, endpoint_url and verify, and that the endpoint is up"
        return failed(f"S3 could not be asked ({type(error).__name__})", fix, transient=True)


def _cloud(connection: "Connection") -> Finding:
    """List a little of the bucket that the connection names. Neither cloud lets a mere reader list its buckets."""
    scheme, config = CLOUD_TYPES[connection.conn_type or ""], connection.extra_dejson.get("service_config")
    name = config.get("bucket_name") if isinstance(config, dict) else None
    bucket = BucketUri(scheme, str(name or ""))
    client = cloud_client(connection, bucket)
    if not name:
        fix = 'name a bucket to try in its extra: "service_config": {"bucket_name": "NAME"}'
        return unseen("its fields are in order, but it names no bucket to try them on", fix)
    CloudBucket(bucket, lambda: client).files(uuid.uuid4().hex)
    return passed(f'{client.endpoint} lets it list the bucket "{name}"')


def _mysql(connection: "Connection") -> Finding:
    """Log in to MySQL or StarRocks. The image has PyMySQL, but not Airflow's MySQL provider."""
    if find_spec("pymysql") is None:
        return _by_its_hook(connection)
    import pymysql  # type: ignore[import-untyped]

    if not connection.host:
        return failed("it names no host", "fill in its host and port")
    tls = connection.extra_dejson.get("ssl")
    try:
        session = pymysql.connect(
            host=connection.host,
            port=connection.port or 3306,
            user=connection.login,
            password=(connection.password or "").encode(),  # as text, PyMySQL would send it in Latin-1
            database=connection.schema or None,
            ssl=json.loads(tls) if tls and isinstance(tls, str) else tls,  # a URI holds it as text
            read_timeout=15,
        )
    except (pymysql.MySQLError, OSError, ValueError) as error:
        said = Secrets({"password": connection.password}).reason(error)
        return failed(f"the login fails with {said}", CHECK_IT, transient=True)
    with session:
        return passed(f"logged in to {connection.host} (version {session.get_server_info()})")


def _kafka(connection: "Connection") -> Finding:
    config = connection.extra_dejson
    mechanism = config.get("sasl.mechanism") or config.get("sasl.mechanisms")
    needs_callback = mechanism == "OAUTHBEARER" or any(key.endswith("_cb") for key in config)
    return _by_its_hook(connection) if needs_callback else kafka.probe(config)


def _by_its_hook(connection: "Connection") -> Finding:
    kind = connection.conn_type
    try:
        test = connection.get_hook().test_connection
    except Exception:
        fix = "install that type's provider, or take it out of connections"
        return unseen(f'this worker has no hook that can test a connection of type "{kind}"', fix)
    try:
        works, said = test()
    except Exception as error:
        works, said = False, type(error).__name__
    if works:
        return passed(f"its {kind} hook's own test succeeds")
    return failed(f"its {kind} hook says: {_secrets(connection).scrub(str(said))}", CHECK_IT, transient=True)


def _secrets(connection: "Connection") -> Secrets:
    """The texts to hide from another provider's hook's words: its password, and all of its extras and its query."""
    secrets = Secrets({})
    host = connection.host or ""
    values = leaves([connection.password, connection.extra_dejson, host.partition("?")[2]])
    for value in (it for _, it in values if isinstance(it, str)):
        for form in filter(None, (value.strip(), repr(value)[1:-1])):
            secrets.add(form)
    return secrets


_PROBES: dict[str, Callable[["Connection"], Finding]] = {
    "omgov": _openmetadata,
    "openmetadata": _openmetadata,
    "omgov_iceberg": _iceberg,
    "iceberg": _iceberg,
    "aws": _s3,
    **dict.fromkeys(CLOUD_TYPES, _cloud),
    "kafka": _kafka,
    "mysql": _mysql,
}
