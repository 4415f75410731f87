"""A variable means the same with Airflow and without."""

import json

import pytest

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import with_airflow, without_airflow

FIELDS = ("conn_type", "host", "port", "schema", "login", "password", "extra_dejson")
S3 = {"conn_type": "aws", "login": "id", "password": "hunter22"}
AT = {"endpoint_url": "http://127.0.0.1:9", "region_name": "eu-west-1"}


def both(monkeypatch, text):
    monkeypatch.setenv("AIRFLOW_CONN_SAME", text if isinstance(text, str) else json.dumps(text))
    return [(it, it.find_connection("same")) for it in (with_airflow, without_airflow)]


@pytest.mark.parametrize(
    "text",
    [
        S3 | {"extra": AT},
        {"conn_type": "omgov_iceberg", "host": "http://lake/Catalog", "port": "8181", "extra": '{"scope": "x"}'},
        "aws://id:a%2Fb%40c@/?endpoint_url=http%3A%2F%2Fminio%3A9000&region_name=us-east-1",
        "omgov-iceberg://https://me:%ED%95%9C@lake:8181/Catalog?warehouse=w",
        "omgov-iceberg://me:pw@http%3A%2F%2FLake%3A8181%2FCatalog?__extra__=%7B%22a%22%3A%7B%22b%22%3A1%7D%7D",
        "google-cloud-platform://",
    ],
)
def test_a_variable_is_read_as_airflow_reads_it(monkeypatch, text):
    theirs, ours = ([getattr(connection, it) or None for it in FIELDS] for _, connection in both(monkeypatch, text))
    assert ours == theirs


@pytest.mark.parametrize(
    "fields",
    [
        S3 | {"extra": AT | {"verify": False}},
        S3 | {"extra": AT | {"service_config": {"s3": {"endpoint_url": "http://127.0.0.1:8"}}}},
        {
            "conn_type": "aws",
            "extra": AT | {"aws_access_key_id": "a", "aws_secret_access_key": "b", "aws_session_token": "c"},
        },
    ],
)
def test_s3_is_opened_as_the_amazon_provider_opens_it(monkeypatch, fields):
    def settings(client):
        keys = client._get_credentials().get_frozen_credentials()
        return client.meta.endpoint_url, client.meta.region_name, client._endpoint.http_session._verify, keys[:3]

    theirs, ours = (settings(it.open_s3(connection, {})) for it, connection in both(monkeypatch, fields))
    assert ours == theirs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "set the variable AIRFLOW_CONN_SAME"),
        ("hunter22", "cannot be read"),
        ("{'password': 'hunter22'}", "cannot be read"),
        ("aws://id:hunter22/x@", "cannot be read"),
        (json.dumps(S3 | {"extra": AT | {"role_arn": "x"}}), "role_arn, which needs Airflow"),
        (json.dumps(S3 | {"extra": {"endpoint": "x"}}), 'did you mean "endpoint_url"'),
        (json.dumps(S3 | {"login": "", "extra": AT}), "one half of a key"),
    ],
)
def test_what_is_not_understood_is_refused(monkeypatch, text, message):
    monkeypatch.setenv("AIRFLOW_CONN_SAME", text)
    with pytest.raises(ConfigurationError, match=message) as refusal:
        without_airflow.open_s3(without_airflow.find_connection("same"), {})
    assert "hunter22" not in str(refusal.value)
