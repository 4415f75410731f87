"""What is decided before the SDK starts, and the SDK's verdict on the configs that no server here can run."""

import logging
import random
import re
from importlib.metadata import version
from importlib.resources import files

import pytest
import yaml

from airflow_provider_omgov.addons.sdk_workflows import config, query_log
from airflow_provider_omgov.addons.sdk_workflows.config import resolve
from airflow_provider_omgov.addons.sdk_workflows.process import Scrubber
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.http import Endpoint
from airflow_provider_omgov.openmetadata.sdk_process.main import LoggedFailures
from airflow_provider_omgov.operators import IngestionWorkflowOperator
from airflow_provider_omgov.spec.sdk_secrets import MASK, masked, rewritten
from tests.addons.sdk_workflows.support import PASSWORD, example
from tests.support.proxy import Reply
from tests.support.tasks import connect, fails

YAML = """\
source:
  type: postgres
  serviceName: shop
  serviceConnection:
    config:
      type: Postgres
      hostPort: 127.0.0.1:1
      database: shop
      username: reader
      authType:
        password: ${conn.db.password}
  sourceConfig:
    config:
      type: DatabaseMetadata
"""
REFERENCE = "${conn.db.password}"


@pytest.fixture(autouse=True)
def db(monkeypatch):
    fields = {"host": "127.0.0.1", "port": 1, "login": "reader", "password": PASSWORD, "schema": "shop"}
    connect(monkeypatch, "db", conn_type="generic", **fields)


def prepared(given, tmp_path, only=()):
    found, _ = resolve(config.read(given, lambda file: (tmp_path / file).read_bytes()))
    config.complete(found, only, tmp_path, version("openmetadata-ingestion"))
    return found


def validated(given, tmp_path):
    from airflow_provider_omgov.openmetadata.sdk import server_settings
    from airflow_provider_omgov.openmetadata.sdk_process.validation import validate

    found = prepared(given, tmp_path)
    found["workflowConfig"]["openMetadataServerConfig"] |= server_settings(
        Endpoint(url="http://127.0.0.1:1", token="t")
    )
    validate(found)
    return found


@pytest.mark.parametrize(("sdk", "setting"), [("1.12.14.2", None), ("1.13.0.0", False), ("2.1.0.0", False)])
def test_charts_are_not_deleted_by_an_sdk_that_would(tmp_path, sdk, setting):
    found = prepared(YAML, tmp_path)
    found["source"]["sourceConfig"]["config"] = {"type": "DashboardMetadata"}
    config.complete(found, (), tmp_path, sdk)
    assert config.settings_of(found).get("markDeletedCharts") is setting


def test_a_dict_text_and_file_are_the_same_config(tmp_path):
    (tmp_path / "w.yaml").write_text(YAML, "utf-16", newline="\r\n")
    found = prepared(yaml.safe_load(YAML), tmp_path)
    assert found == prepared(YAML, tmp_path) == prepared("w.yaml", tmp_path)
    assert found["source"]["serviceConnection"]["config"]["authType"] == {"password": PASSWORD}
    assert config.settings_of(found)["markDeletedTables"] is False


@pytest.mark.parametrize(
    "given",
    [
        YAML.replace(REFERENCE, "hunter2"),
        YAML.replace(REFERENCE, "|\n          hunter2\n          hunter2"),
        YAML.replace(REFERENCE, "'{{ \"hunter\" ~ 2 }}'"),
        YAML.replace(f"\n        password: {REFERENCE}", " {password: hunter2}"),
        YAML.replace("127.0.0.1:1", "postgresql://reader:hunter2@127.0.0.1:1"),
        YAML + "workflowConfig:\n  openMetadataServerConfig:\n    securityConfig:\n      jwtToken: hunter2\n",
        yaml.safe_load(YAML.replace(REFERENCE, "hunter2")),
        "{{ params.config }}",
    ],
)
def test_a_written_secret_is_masked_and_refused(given, proxy):
    task = IngestionWorkflowOperator(task_id="task", config=given)
    assert "hunter" not in str(task.config)
    task.render_template_fields({"params": {"config": YAML.replace(REFERENCE, "hunter2")}})
    failure = fails(IngestionWorkflowOperator, config=task.config)
    assert "hunter" not in f"{task.config} {failure}"
    assert re.search("secret written out|Remove securityConfig", failure.message)
    assert (failure.retried, proxy.writes) == (False, [])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (YAML.replace("conn.db", "conn.other"), 'no connection "other"'),
        (YAML.replace("db.password", "db.extra.key"), "has no extra.key"),
        (YAML.replace("db.password", "db.pasword"), "must refer to an Airflow connection"),
        (YAML.replace("reader", "${USER}"), "must refer to an Airflow connection"),
        (YAML.replace("  serviceName: shop\n", ""), "needs source.serviceName"),
        (YAML + "sink:\n  type: file\n", "must be metadata-rest"),
        (YAML + "processor: yes\n", "processor in the config must be made of"),
        pytest.param(
            re.sub(r"(?s)  serviceConnection.*(?=  sourceC)", "", YAML),
            "stores no connection",
            marks=pytest.mark.needs("the SDK's version"),
        ),
        ("missing.yaml", "missing.yaml"),
        (None, "config must be"),
    ],
)
def test_a_bad_config_is_explained(given, words, proxy):
    assert words in fails(IngestionWorkflowOperator, config=given).message
    assert proxy.writes == []


def test_a_config_from_openmetadatas_docs_is_told_all_its_changes_at_once():
    server = "workflowConfig:\n  openMetadataServerConfig:\n    hostPort: <host>\n    securityConfig: {jwtToken: <jwt>}"
    message = fails(IngestionWorkflowOperator, config=YAML.replace(REFERENCE, "<password>") + server).message
    assert "Remove hostPort and securityConfig" in message
    assert "written out at source.serviceConnection.config.authType.password. " in message


@pytest.mark.needs("the SDK's version")
def test_a_persons_token_would_clear_descriptions_and_is_refused(admin, proxy, monkeypatch):
    connect(monkeypatch, "openmetadata_default", conn_type="omgov", host=proxy.url, password=admin.token)
    assert "Use a bot's token" in fails(IngestionWorkflowOperator, config=YAML).message
    assert proxy.writes == []


def test_what_only_resembles_a_secret_is_left_alone():
    text = "sql: SELECT id, password::text FROM t\nabout: the token: a key\nssl_key: /etc/db/client.key\n"
    text += "password: ''\ntoken: \"\"  # none\nsecret: null\n"
    text += "useAwsCredentials: true\ncredentials:\n  region: eu-west-1\ntokenUri: http://127.0.0.1/t\n"
    for given in (text, yaml.safe_load(text.replace("token: a", "token"))):
        assert IngestionWorkflowOperator(task_id="task", config=given).config == given


def test_a_secret_in_a_comment_is_masked_and_does_no_harm():
    text = masked(YAML.replace("  serviceConnection:\n", "  serviceConnection:\n  # password: hunter2\n"))
    assert "hunter" not in text
    assert yaml.safe_load(text) == yaml.safe_load(YAML)


def test_another_version_of_the_server_is_explained(proxy):
    proxy.on("GET", "/system/version", Reply.of(200, {"version": "1.9.4"}))
    failure = fails(IngestionWorkflowOperator, config=YAML)
    assert f"{version('openmetadata-ingestion')}, but the server is OpenMetadata 1.9.4" in failure.message
    assert not failure.retried


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("hostPort", "hostport", 'config.hostport: no such setting (did you mean "hostPort"?)'),
        ("password:", "password_:", "config.authType.password_: no such setting."),
        ("type: Postgres", "type: postgres", 'no connection type "postgres" (did you mean "Postgres"?)'),
        ("type: postgres", "type: postgress", 'no connector "postgress" (did you mean "postgres"?)'),
        ("DatabaseMetadata", "DatabaseMetdata", '(did you mean "DatabaseMetadata"?)'),
        ("DatabaseMetadata", "DatabaseMetadata\n      threads: many", "config.threads: Input should be a valid int"),
    ],
)
def test_the_models_faults_are_named_without_their_values(old, new, words, tmp_path):
    with pytest.raises(ConfigurationError, match=re.escape(words)) as raised:
        validated(YAML.replace(old, new), tmp_path)
    assert "p@ss" not in str(raised.value)


@pytest.mark.parametrize(("dag_id", "model"), [("stock_starrocks", "StarRocks"), ("stock_superset", "Superset")])
def test_the_examples_that_cannot_run_here_suit_the_sdk(dag_id, model, tmp_path):
    from metadata.ingestion.api.parser import parse_workflow_config_gracefully
    from metadata.utils.class_helper import get_service_type_from_source_type
    from metadata.utils.service_spec.service_spec import import_source_class

    source = parse_workflow_config_gracefully(validated(example(dag_id, conn_id="db").config, tmp_path)).source
    connection = source.serviceConnection.root.config
    holder = connection.connection.authType if model == "Superset" else connection
    assert (type(connection).__name__, holder.password.get_secret_value()) == (f"{model}Connection", PASSWORD)
    assert import_source_class(get_service_type_from_source_type(source.type), source.type)


def test_auto_classification_suits_the_sdk(tmp_path):
    given = YAML.replace("DatabaseMetadata", "AutoClassification\n      schemaFilterPattern: {includes: [sales]}")
    assert validated(given, tmp_path)["processor"]["type"] == "orm-profiler"
    with pytest.raises(ConfigurationError, match=r"valid: source.sourceConfig.config.confidense: no such setting \("):
        validated(given + "      confidense: 80", tmp_path)


@pytest.mark.parametrize("name", ["elasticsearch", "dbtcloud", "starrocks", "postgres_usage", "kafka", "superset"])
def test_the_sdks_own_examples_pass_once_their_credentials_are_moved(name, tmp_path):
    given = yaml.safe_load(masked((files("metadata") / "examples/workflows" / f"{name}.yaml").read_text()))
    del given["workflowConfig"]
    given = rewritten(given, lambda _, value: REFERENCE if value == MASK else value)
    assert validated(given, tmp_path)["source"]["type"] == given["source"]["type"].lower()


def test_only_narrows_the_configs_own_filter(tmp_path):
    from metadata.generated.schema.type.filterPattern import FilterPattern
    from metadata.utils.filters import filter_by_table

    own = "      markDeletedTables: true\n      tableFilterPattern: {includes: [ord, ref], excludes: ['.*_old']}\n"
    settings = config.settings_of(prepared(YAML + own, tmp_path, only=["ord*", "cust*"]))
    pattern = FilterPattern(**settings["tableFilterPattern"])
    names = ("orders", "orders_old", "refunds", "customers")
    assert [name for name in names if not filter_by_table(pattern, name)] == ["orders"]
    assert settings["markDeletedTables"] is False


def test_a_secret_is_scrubbed_however_it_is_quoted():
    from sqlalchemy.engine import URL

    chance = random.Random(7)
    for _ in range(200):
        secret = "Qz9" + "".join(chance.choices("ab@/:\\'\"%é비", k=8))
        (scrub := Scrubber()).add([secret])
        url = URL.create("postgresql", "u", secret, "h").render_as_string(hide_password=False)
        halved = f"[type=missing, input_value={{'password': '{secret[:5]}...'}}, input_type=dict]"
        assert "Qz9" not in scrub(f"{secret} { ({'password': secret}) } {url} {halved}")


def test_a_listing_that_is_lost_at_the_start_is_a_failure():
    """Superset's connector lists its charts in `prepare`, and would go on to write dashboards that have none."""
    (logger := logging.Logger("sdk")).addHandler(complaints := LoggedFailures())

    def prepare():
        logger.error("no charts")

    logger.error("an optional step of the connection test")
    prepare()
    assert [(it.action, it.detail) for it in complaints.found] == [("failed", "no charts")]


def test_a_dbt_model_with_no_table_is_counted():
    (logger := logging.Logger("sdk")).addHandler(complaints := LoggedFailures())
    complaints.is_running = True
    logger.warning("Unable to find the table 'shop.db.sales.revenue' in OpenMetadata. Please check if it exists.")
    assert [(it.action, it.entity) for it in complaints.found] == [("skipped", "shop.db.sales.revenue")]


def test_a_query_log_needs_its_column_and_readable_times():
    rows = query_log.rows_of(b'Query Text,start_time\n"SELECT 1, 2",2025-01-31T14:05\n,\n', "q.csv")
    assert rows == [{"query_text": "SELECT 1, 2", "start_time": "2025-01-31 14:05:00.000000"}]
    with pytest.raises(ConfigurationError, match="no column query_text"):
        query_log.rows_of(b"sql,user\nSELECT 1,kim\n", "q.csv")
    with pytest.raises(ConfigurationError, match="line 2: start_time"):
        query_log.rows_of(b"query_text,start_time\nSELECT 1,01/02/2025\n", "q.csv")
