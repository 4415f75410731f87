"""A first ingestion, set up and started in Airflow's web UI, from the real catalog into the server under test."""

import json
from importlib.metadata import version
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from cryptography.fernet import Fernet
from playwright.sync_api import expect

from tests.in_airflow.browser import browser
from tests.in_airflow.support import EXAMPLES, Api, deployment, route
from tests.support.catalog import Catalog
from tests.support.lake import stack_catalog, stack_properties
from tests.support.runs import agents_of

pytestmark = pytest.mark.stack

TABLES = ["stations", "trips"]
PUBLIC_URL = "https://openmetadata.example"
# Airflow 3.1 shows every extra while it is typed.
HIDDEN_EXTRAS = () if version("apache-airflow").startswith("3.1.") else ("Fernet key", "S3 secret access key")


@pytest.fixture
def namespace(unique):
    catalog, namespace = stack_catalog(), f"transit_{unique}"
    catalog.create_namespace(namespace)
    for name in TABLES:
        catalog.create_table((namespace, name), pa.schema({"id": pa.int64(), "역명": pa.string()}))
    yield namespace
    for name in TABLES:
        catalog.drop_table((namespace, name))
    catalog.drop_namespace(namespace)


@pytest.fixture
def airflow(tmp_path):
    with deployment(tmp_path, EXAMPLES / "ingest_iceberg.py") as airflow:
        yield airflow


def test_from_empty_forms_to_the_link(airflow, namespace, server_url, bot, admin, unique):
    lake, key = stack_properties(), Fernet.generate_key().decode()
    client, secret = lake["credential"].split(":")
    token = "fernet:" + Fernet(key).encrypt(bot.token.encode()).decode()
    api = Api(airflow.serve(), airflow.password)
    with browser(api.url) as ui:
        ui.log_in(airflow.password)
        with ui.tall_window():
            hidden = ui.add_connection(
                "openmetadata_default",
                "OpenMetadata (omgov)",
                {"Server URL": server_url, "JWT": token},
                {"Public URL": PUBLIC_URL, "Fernet key": key},
            )
            hidden |= ui.add_connection(
                "catalog",
                "Iceberg catalog (omgov)",
                {"Catalog URI": lake["uri"], "OAuth client id": client, "OAuth client secret": secret},
                {
                    "Token URL": lake["oauth2-server-uri"],
                    "Scope": lake["scope"],
                    "Warehouse": lake["warehouse"],
                    "S3 endpoint": lake["s3.endpoint"],
                    "S3 region": lake["s3.region"],
                    "S3 access key id": lake["s3.access-key-id"],
                    "S3 secret access key": lake["s3.secret-access-key"],
                },
            )
            assert hidden == {"JWT", "OAuth client secret", *HIDDEN_EXTRAS}
            shown = json.dumps(api.get("/connections"))
            assert [it for it in (token, key, secret, lake["s3.secret-access-key"]) if it in shown] == []

            # The form gets its secrets back as ***, and must not store that.
            ui.edit_connection("openmetadata_default", {"Public URL": f"{PUBLIC_URL}/data"})
            params = {"Only": f"{namespace}.*", "Service in OpenMetadata": unique, "Iceberg connection": "catalog"}
            run = route(ui.trigger("ingest_iceberg", params))

        api.until(lambda: api.get(run)["state"] in ("success", "failed"))
        assert api.get(run)["state"] == "success", api.log(run, "ingest")
        ui.open_log(run, "ingest")
        expect(ui.page.get_by_text("Done: 2 created")).to_be_visible()
        ui.photograph("log")
        link = ui.extra_link("OpenMetadata")
        expect(link).to_have_attribute("href", f"{PUBLIC_URL}/data/database/{unique}.default")
        ui.photograph("link")

    assert Catalog(admin, unique).names() == TABLES
    [agent] = agents_of(admin, unique)
    assert [(it["pipelineState"], it["status"][0]["records"]) for it in agent["runs"]] == [("success", 2)]
    assert f"{api.url}/dags/ingest_iceberg/tasks/ingest" in agent["description"]
    fetched = (url.removeprefix("blob:") for url in ui.requested if not url.startswith("data:"))
    assert {urlsplit(url).hostname for url in fetched} == {"127.0.0.1"}
