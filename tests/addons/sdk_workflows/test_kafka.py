"""The Kafka example against the real broker."""

import logging

import pytest

from airflow_provider_omgov.operators import IngestionWorkflowOperator
from tests.addons.sdk_workflows.support import PASSWORD, changes, example
from tests.support.lake import kafka_settings, stack_setting
from tests.support.tasks import connect, fails

pytestmark = pytest.mark.stack


def login(password="kafka-secret"):
    return {"bootstrap.servers": stack_setting("KAFKA_SERVER"), "sasl.username": "airflow", "sasl.password": password}


@pytest.fixture
def topic(unique):
    from confluent_kafka.admin import AdminClient, NewTopic

    broker = AdminClient(kafka_settings())
    broker.create_topics([NewTopic(unique, 3, 1)])[unique].result(60)
    yield unique
    broker.delete_topics([unique])[unique].result(60)


def test_the_example_catalogues_a_topic(topic, admin, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    connect(monkeypatch, "kafka_default", conn_type="kafka", extra=login())
    task = example("stock_kafka", service=topic, only=[topic], ca_file=stack_setting("KAFKA_CA"))

    report = task.execute({})

    assert changes(report) == {(f"{topic}.{topic}", "created")}
    assert admin.ok("GET", f"/topics/name/{topic}.{topic}")["partitions"] == 3
    service = admin.ok("GET", f"/services/messagingServices/name/{topic}")
    assert "kafka-secret" not in f"{task.config} {caplog.text} {service}"
    assert task.executor_config["pod_override"].spec.containers[0].volume_mounts[0].mount_path == "/etc/kafka"


def test_a_wrong_password_fails_and_is_not_shown(unique, monkeypatch, caplog, proxy):
    caplog.set_level(logging.INFO)
    connect(monkeypatch, "kafka_default", conn_type="kafka", extra=login(PASSWORD))
    task = example("stock_kafka", service=unique, ca_file=stack_setting("KAFKA_CA"))
    failure = fails(IngestionWorkflowOperator, config=task.config + "    workflowConfig: {loggerLevel: DEBUG}")
    assert "GetTopics" in failure.message
    assert "Authentication failed" in caplog.text
    assert "p@ss" not in f"{failure} {caplog.text}"
    assert proxy.writes == []
