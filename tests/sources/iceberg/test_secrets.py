"""A connection's secrets stay out of Airflow's UI and out of task logs."""

import json

import pytest
from airflow.sdk import BaseHook, Connection
from airflow.sdk._shared.secrets_masker import DEFAULT_SENSITIVE_FIELDS, SecretsMasker

from airflow_provider_omgov.connections import iceberg
from airflow_provider_omgov.hooks import IcebergCatalogHook
from airflow_provider_omgov.provider_info import ICEBERG_CONNECTION

SECRETS = [
    ("credential", "airflow:hunter22"),
    ("adls.account-key", "hunter22"),
    ("adls.connection-string", "AccountName=lake;AccountKey=hunter22;EndpointSuffix=x"),
    ("gcp.bigquery.credentials-info", "hunter22"),
    ("header.X-Api-Key", "hunter22"),
    ("header.Cookie", "hunter22"),
    ("s3.proxy-uri", "http://me:hunter22@127.0.0.1:3128"),
    ("uri", "postgresql://me:hunter%322@127.0.0.1/db"),
    ("uri", "postgresql://127.0.0.1/db?user=me&password=hunter22"),
]


@pytest.fixture
def opened(monkeypatch):
    """For a connection that Airflow stores: its properties, what was masked, and the warnings."""

    def open_connection(host=None, **extras):
        connection = Connection(conn_id="lake", conn_type="omgov_iceberg", host=host, extra=json.dumps(extras))
        hook, masked, warnings = IcebergCatalogHook("lake"), [], []
        monkeypatch.setattr(BaseHook, "get_connection", lambda conn_id: connection)
        monkeypatch.setattr(iceberg, "mask_secret", masked.append)
        monkeypatch.setattr(iceberg.log, "warning", lambda text, *values: warnings.append(text % values))
        return hook.properties(), masked, warnings

    return open_connection


@pytest.mark.parametrize(("name", "value"), SECRETS)
def test_any_secret_can_be_stored_under_a_name_that_airflow_hides(opened, name, value):
    properties, masked, warnings = opened(**{f"secret_{name}": value})
    assert (properties, warnings) == ({name: value}, [])
    assert "hunter22" in masked


@pytest.mark.parametrize(("name", "value"), SECRETS)
def test_a_secret_that_the_ui_shows_is_masked_and_named(opened, name, value):
    _, masked, [warning] = opened(value) if name == "uri" else opened(**{name: value})
    assert "hunter22" in masked
    assert f'"secret_{name}"' in warning
    assert "hunter" not in warning


def test_ordinary_extras_are_left_alone(opened):
    extras = {"warehouse": "lake", "s3.access-key-id": "airflow", "header.Polaris-Realm": "r1"}
    assert opened("http://127.0.0.1:8181/catalog", **extras)[1:] == ([], [])


def test_airflow_hides_each_secret_field_of_the_form():
    masker = SecretsMasker()
    masker.sensitive_variables_fields = list(DEFAULT_SENSITIVE_FIELDS)
    for name, field in ICEBERG_CONNECTION["conn-fields"].items():
        assert masker.should_hide_value_for_key(name) or field["schema"].get("format") != "password", name
