"""A term that is not Approved, on a column that is renamed under the SDK's own SQLite connector."""

from functools import partial

import pytest

from airflow_provider_omgov.operators import IngestionWorkflowOperator
from airflow_provider_omgov.sandbox.releases import INSTALLED
from tests.addons.sdk_workflows.test_faults import ORDERS, om, source  # noqa: F401
from tests.jobs.versions.conftest import admin, bot, sandbox_of, server_url  # noqa: F401
from tests.support.payloads import add, label
from tests.support.tasks import run

# ruff: noqa: F811 (the imported fixtures)
pytestmark = [
    pytest.mark.stack,  # only for its time: it loads the SDK
    pytest.mark.skipif(not INSTALLED.startswith("2.0."), reason="a workflow on 2.0.8 needs SDK 2.0"),
]


@pytest.mark.parametrize("version", ["2.0.8"])
def test_the_term_waits_and_its_tag_stands_in(source, om, admin, proxy):
    source.sql("DROP VIEW big")
    run(task := partial(IngestionWorkflowOperator, config=source.config()))
    term = om.define_term("Pay", tags=[label("PII.Sensitive")])
    route = f"/glossaryTerms/{admin.ok('GET', f'/glossaryTerms/name/{term}')['id']}"
    om.tag(ORDERS, term, "total", source="Glossary")
    admin.ok("PATCH", route, [add("/entityStatus", "Deprecated")])
    source.define(orders="id int, amount int")
    run(task)
    assert om.tags(ORDERS, "amount") == ["PII.Sensitive"]
    admin.ok("PATCH", route, [add("/entityStatus", "Approved")])
    run(task)
    assert om.tags(ORDERS, "amount") == ["PII.Sensitive", term]
