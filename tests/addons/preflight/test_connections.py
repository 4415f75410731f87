import threading

import pytest
import trustme

from airflow_provider_omgov.addons.preflight import connections, kafka
from tests.addons.preflight.support import preflight
from tests.support.buckets import OnAzure, OnGcs
from tests.support.lake import kafka_settings, stack_properties, stack_setting
from tests.support.tasks import connect

stack = pytest.mark.stack


@pytest.fixture
def tried(monkeypatch, log):
    """Why a connection fails, if it does."""

    def attempt(conn_type, **fields):
        connect(monkeypatch, "it", conn_type=conn_type, **fields)
        outcome = preflight(only="connection", connections=["it"])
        assert outcome.green == (outcome.results["connection:it"] == "passed")
        assert "-secret" not in log() + str(outcome)  # as every password here ends
        return outcome.failures.get("connection:it")

    return attempt


@stack
def test_the_catalog_passes_with_its_scope_and_warehouse_shown(tried, log):
    assert tried("omgov_iceberg", extra=stack_properties()) is None
    assert 'scope "lakekeeper", warehouse "minio-iceberg"' in log()


@stack
@pytest.mark.parametrize(
    ("wrong", "found", "fix"),
    [
        ({"scope": None}, 'no token for the scope "catalog"', "scope"),
        ({"scope": "other"}, "401", 'the scope "other"'),
        ({"warehouse": "nowhere"}, 'refused the warehouse "nowhere"', "warehouse"),
        ({"warehouse": None}, "names no warehouse", "warehouse"),
        ({"credential": "airflow:wrong-secret"}, "no token", "password"),
    ],
)
def test_a_wrong_catalog_setting_is_named(tried, wrong, found, fix):
    cause, _, step = tried("omgov_iceberg", extra=stack_properties(**wrong)).partition("Fix:")
    assert found in cause
    assert fix in step


@stack
def test_s3(tried, closed_port):
    keys = {"login": stack_setting("AWS_ACCESS_KEY_ID"), "password": stack_setting("AWS_SECRET_ACCESS_KEY")}
    extra = {"endpoint_url": stack_setting("S3_ENDPOINT")}
    assert tried("aws", **keys, extra=extra) is None
    assert "SignatureDoesNotMatch" in tried("aws", **keys | {"password": "wrong-secret"}, extra=extra)
    assert tried("aws", **keys, extra=extra | {"service_config": {"s3": {"bucket_name": "warehouse"}}}) is None
    assert "NoSuchBucket" in tried("aws", **keys, extra=extra | {"service_config": {"s3": {"bucket_name": "gone"}}})
    assert tried("aws", extra=extra | {"config_kwargs": {"signature_version": "unsigned"}}).startswith("not run")
    assert "EndpointConnectionError" in tried("aws", **keys, extra={"endpoint_url": f"http://127.0.0.1:{closed_port}"})


@stack
@pytest.mark.parametrize("kind", [OnGcs, OnAzure])
def test_gcs_and_azure(tried, monkeypatch, kind):
    bucket = kind(monkeypatch)

    def tried_with(**extra):
        return tried(**bucket.fields | {"extra": bucket.fields.get("extra", {}) | extra})

    assert tried_with(service_config={"bucket_name": bucket.name}) is None
    assert "Found" in tried_with(service_config={"bucket_name": "gone"})
    assert tried_with().startswith("not run")
    assert '"key", which is not read' in tried_with(key="a-secret")


@stack
def test_another_providers_connection_is_tested_by_its_hook(tried):
    fields = {"host": "127.0.0.1", "port": int(stack_setting("POSTGRES_PORT")), "password": "pg-secret"}
    assert tried("postgres", login="postgres", schema="postgres", **fields) is None
    assert 'database "nowhere" does not exist' in tried("postgres", login="postgres", schema="nowhere", **fields)


def test_mysql_needs_no_provider(tried, closed_port):
    assert "Can't connect" in tried("mysql", host="127.0.0.1", port=closed_port, login="u", password="비밀-secret")


def test_mysqls_tls_settings_may_be_text(tried, closed_port):
    assert "Can't connect" in tried("mysql", host="127.0.0.1", port=closed_port, extra={"ssl": '{"cipher": "HIGH"}'})


@pytest.mark.parametrize(
    ("query", "extra"),
    [("?token=url-secret", {}), ("", {"Authorization": "Bearer a-secret\n"}), ("", {"X-Auth": " b-secret"})],
    ids=["query", "line break", "space"],
)
def test_another_hooks_error_shows_no_header_or_query(tried, closed_port, query, extra):
    assert "***" in tried("http", host=f"http://127.0.0.1:{closed_port}/{query}", extra=extra)


def test_a_garbled_extra_is_not_tried_as_an_empty_one(tried):
    assert "double quotes" in tried("kafka", extra="{'sasl.password': 'kafka-secret'}")


def test_a_garbled_variable_is_named(monkeypatch, log):
    monkeypatch.setenv("AIRFLOW_CONN_IT", '{"conn_type": "kafka", "password": "kafka-secret",')
    outcome = preflight(only="connection", connections=["it"])
    assert "cannot read the variable AIRFLOW_CONN_IT" in outcome.failures["connection:it"]
    assert "-secret" not in log() + str(outcome)


def test_a_type_that_cannot_be_tested_is_not_green(tried):
    assert tried("unheard_of").startswith("not run")


def test_a_hook_that_hangs_is_left_behind(tried, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(connections, "LONGEST_SECONDS", 0.01)
    monkeypatch.setitem(connections._PROBES, "slow", lambda connection: released.wait())
    assert "did not answer" in tried("slow")
    released.set()


@stack
def test_kafka(tried, tmp_path, monkeypatch):
    good = kafka_settings()
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    assert tried("kafka", extra=good) is None
    assert "refuses the login" in tried("kafka", extra=good | {"sasl.password": "wrong-secret"})
    assert "TLS with the broker failed" in tried("kafka", extra=good | {"ssl.ca.location": str(tmp_path / "other.pem")})
    assert "sasl.pasword" in tried("kafka", extra=good | {"sasl.pasword": "kafka-secret"})

    monkeypatch.setattr(kafka, "WAIT_SECONDS", 1)
    del good["security.protocol"]
    assert "security.protocol" in tried("kafka", extra=good)
    reason = preflight(only="kafka_protocol", connections=["it"]).failures["kafka_protocol:it"]
    assert 'add "security.protocol": "SASL_SSL"' in reason


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"sasl.username": "u"}, "no security.protocol"),
        ({"security_protocol": "SSL"}, '"security_protocol" is not read'),
        ({"security.protocol": "SASL-SSL"}, "not one that Kafka knows"),
        ({"security.protocol": "SSL", "sasl.username": "u"}, "login settings are ignored"),
        ({"security.protocol": "SASL_PLAINTEXT", "ssl.ca.location": "ca.pem"}, "TLS settings are ignored"),
        ({"security.protocol": "sasl_ssl", "sasl.username": "u"}, None),
        ({"security.protocol": "PLAINTEXT"}, None),
    ],
)
def test_security_protocols(config, said):
    finding = kafka.judge_protocol(config)
    assert finding.result == ("failed" if said else "passed")
    assert (said or "security.protocol is") in finding.found


@pytest.mark.needs("a CA for Kafka's consumer")
def test_openmetadatas_own_kafka_services(proxy, bot, unique, log):
    pem = trustme.CA().cert_pem.bytes().decode()
    login = {"type": "Kafka", "bootstrapServers": "kafka.invalid:9093", "saslUsername": "u", "saslPassword": "k-secret"}
    services = {
        "bare": {},
        "field": {"securityProtocol": "SASL_SSL", "consumerConfigSSL": {"caCertificate": pem}},
        "flat": {
            "consumerConfig": {"security.protocol": "SASL_SSL"},
            "consumerConfigSSL": {"caCertificate": pem.replace("\n", " ")},
        },
    }
    for name, more in services.items():
        service = {"name": f"{unique}_{name}", "serviceType": "Kafka", "connection": {"config": login | more}}
        bot.ok("PUT", "/services/messagingServices", service)
    outcome = preflight(only="openmetadata.kafka_services")
    failures = {name.partition(f"{unique}_")[2]: why for name, why in outcome.failures.items() if unique in name}
    assert set(failures) == {"bare", "flat/consumerConfigSSL"}
    assert "PLAINTEXT, so its login settings are ignored" in failures["bare"]
    assert "line breaks became spaces" in failures["flat/consumerConfigSSL"]
    assert "k-secret" not in log() + str(outcome)
