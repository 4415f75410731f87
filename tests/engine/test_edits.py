"""Steps on one asset, in a plan that is not merged."""

from contextlib import closing

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import plan_creation
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.engine.runner import apply_plan
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.http import Endpoint, Http
from airflow_provider_omgov.openmetadata.server import Server


def test_a_creation_can_be_applied_by_itself(bot, unique):
    service, report = Asset.new("databaseService", unique), Report()
    service.service_type = "CustomDatabase"
    with closing(Http(Endpoint(url=bot.url, token=bot.token))) as http:
        step = plan_creation(Server(http), service, Change(unique, "created", kind=service.kind))
        apply_plan(Plan(stages=[[step]]), report, dry_run=False)
    assert report.failures == []
    assert bot.ok("GET", f"/services/databaseServices/name/{unique}")["serviceType"] == "CustomDatabase"
