"""The preflight's view of Airflow's connections: whether each works, and which CA files it names."""

import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.hooks.base import read_connection
from airflow_provider_omgov.hooks.iceberg import IcebergCatalogHook
from airflow_provider_omgov.hooks.openmetadata import OpenMetadataHook
from airflow_provider_omgov.hooks.sources import s3_client
from airflow_provider_omgov.jobs.preflight import certificates, kafka
from airflow_provider_omgov.jobs.preflight.checklist import Finding, absent, failed, of_error, passed, unseen
from airflow_provider_omgov.model.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.readers.iceberg.faults import Secrets
from airflow_provider_omgov.readers.iceberg.settings import Settings, public

if TYPE_CHECKING:
    from airflow.sdk import Connection

LONGEST_SECONDS = 90
_CHECK_IT = "check the connection's host, port and login, and that its server is up and can be reached"
_CA_EXTRAS = ("verify", "sslConfig", "ssl.cabundle", "ssl.ca.location", "ssl.ca", "sslrootcert")
_NO_FILE = ("true", "false", "probe", "system")


def check_connection(conn_id: str) -> Iterator[Finding]:
    try:
        connection = _read(conn_id)
        probe = _PROBES.get(connection.conn_type or "", _by_its_hook)
        yield _in_time(lambda: probe(connection))
    except OmgovError as error:
        yield of_error(error, failed, _CHECK_IT)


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


def _read(conn_id: str) -> "Connection":
    """Airflow takes a garbled variable for none, and a garbled extra for an empty one: AWS instead of MinIO."""
    try:
        connection = read_connection(conn_id)
    except ConfigurationError:
        if os.environ.get(variable := f"AIRFLOW_CONN_{conn_id.upper()}"):
            step = "write it as JSON with double quotes, or as a URI with its password percent-encoded"
            raise ConfigurationError(f"Airflow cannot read the variable {variable}; {step}") from None
        raise
    with suppress(ValueError):
        if isinstance(json.loads(connection.extra or "{}"), dict):
            return connection
    raise ConfigurationError("its extra is not a JSON object; write it as one, with double quotes")


def _existing(conn_ids: Sequence[str]) -> Iterator["Connection"]:
    """One that is missing or garbled fails a check of its own."""
    for conn_id in dict.fromkeys(conn_ids):
        try:
            yield _read(conn_id)
        except ConfigurationError:
            continue


def _extra(extras: dict[str, Any], key: str) -> Any:
    outer, _, inner = key.partition(".")
    return extras[outer].get(inner) if inner and isinstance(extras.get(outer), dict) else extras.get(key)


def _in_time(probe: Callable[[], Finding]) -> Finding:
    """Other providers' hooks may wait for ever. A daemon thread, unlike a pool's, lets the task end without them."""
    outcome: Future[Finding] = Future()

    def work() -> None:
        try:
            outcome.set_result(probe())
        except Exception as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(LONGEST_SECONDS)
    if outcome.done():
        return outcome.result()
    return replace(failed(f"it did not answer in {LONGEST_SECONDS} s", _CHECK_IT), transient=True)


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
        return replace(failed(f"S3 could not be asked ({type(error).__name__})", fix), transient=True)


def _mysql(connection: "Connection") -> Finding:
    """StarRocks speaks this protocol too. The image has PyMySQL, but not Airflow's MySQL provider."""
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
        return replace(failed(f"the login fails with {said}", _CHECK_IT), transient=True)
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
    return replace(failed(f"its {kind} hook says: {_secrets(connection).scrub(str(said))}", _CHECK_IT), transient=True)


def _secrets(connection: "Connection") -> Secrets:
    """What another provider keeps in an extra or a query is unknown, so all of it counts, also as Python quotes it."""
    secrets = Secrets({})
    host = connection.host or ""
    for value in _texts([connection.password, connection.extra_dejson, host.partition("?")[2]]):
        for form in filter(None, (value.strip(), repr(value)[1:-1])):
            secrets.add(form)
    return secrets


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value


_PROBES: dict[str, Callable[["Connection"], Finding]] = {
    "omgov": _openmetadata,
    "openmetadata": _openmetadata,
    "omgov_iceberg": _iceberg,
    "iceberg": _iceberg,
    "aws": _s3,
    "kafka": _kafka,
    "mysql": _mysql,
}
