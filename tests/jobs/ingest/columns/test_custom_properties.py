"""People's custom properties on columns, which no listing shows and a patch of the columns deletes by omission."""

import pytest

from airflow_provider_omgov.openmetadata.endpoint import Endpoint
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.rules.export import export_service
from tests.support.scripted_lake import field, plain

pytestmark = pytest.mark.needs("custom properties on columns")

ID, EMAIL = plain()
BASIS = {"basis": "consent"}


@pytest.fixture(autouse=True)
def curated(lake, ingest, om, admin):
    columns, text = (admin.ok("GET", f"/metadata/types/name/{it}")["id"] for it in ("tableColumn", "string"))
    definition = {"name": "basis", "description": "d", "propertyType": {"id": text, "type": "type"}}
    admin.ok("PUT", f"/metadata/types/{columns}", definition)
    lake.create("sales.a")
    lake.create("sales.b")
    ingest()
    om.edit("sales.a", "email", extension=BASIS)


def test_they_outlast_new_columns_and_a_swap_of_tables(lake, ingest, om):
    lake.alter("sales.a", [field(3, "phone"), ID, EMAIL])
    ingest()
    assert om.part("sales.a", "email")["extension"] == BASIS
    lake.swap("sales.a", "sales.b")
    lake.alter("sales.b", [ID, field(2, "mail")])
    ingest()
    assert om.part("sales.b", "mail")["extension"] == BASIS


def test_they_do_not_stay_on_a_namesake_that_takes_their_columns_place(lake, ingest, om):
    for fields in ([EMAIL, field(3, "phone")], [field(3, "email"), field(2, "phone")]):
        lake.alter("sales.a", fields)
        ingest()
    assert [om.part("sales.a", name).get("extension") for name in ("email", "phone")] == [None, BASIS]


def test_they_return_with_their_column_unless_they_are_no_longer_defined(lake, ingest, om):
    om.edit("sales.a", "email", extension=BASIS | {"undefined": "x"})
    for fields in ([ID], [ID, field(3, "email")]):
        lake.alter("sales.a", fields)
        ingest()
    assert om.part("sales.a", "email")["extension"] == BASIS


def test_an_export_says_that_it_leaves_them_out(om, bot):
    export = export_service(Server(Http(Endpoint(url=bot.url, token=bot.token))), om.service)
    assert "custom properties of email" in str(export)
