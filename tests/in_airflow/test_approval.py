"""Plan, approve and apply, with a person answering through Airflow's API."""

import re

import pytest

from tests.in_airflow.support import EXAMPLES, Api, deployment, route
from tests.support.catalog import Catalog

pytestmark = pytest.mark.stack  # it needs no lakehouse, but is too slow for the quick tests


def test_only_the_plan_that_was_shown_is_applied(tmp_path, put_table, admin, bot, server_url, unique):
    om = Catalog(admin, unique)
    put_table("a")
    with deployment(tmp_path, EXAMPLES / "approve_tags.py") as airflow:
        airflow.connect("openmetadata_default", conn_type="omgov", host=server_url, password=bot.token)
        api = Api(airflow.serve("triggerer"), airflow.password)
        api.unpause("approve_tags")

        def approve(meanwhile):
            run = route(api("POST", "/api/v2/dags/approve_tags/dagRuns", logical_date=None, conf={"service": unique}))
            task = f"{run}/taskInstances/approve"
            api.until(lambda: api.get(task)["state"] in ("deferred", "awaiting_input"))
            # An answer that comes before the scheduler has seen the task pause makes Airflow ask again.
            seen = f"task_id='approve', run_id='{api.get(run)['dag_run_id']}'"
            api.until(lambda: re.search(f"Received executor event.*{re.escape(seen)}", airflow.log.read_text()))
            assert f"{om.fqn('sales.a')}: +Tier.Tier3" in api.get(f"{task}/-1/hitlDetails")["body"]
            meanwhile()
            api("PATCH", f"/api/v2{task}/-1/hitlDetails", chosen_options=["Approve"])
            api.until(lambda: api.get(run)["state"] in ("success", "failed"))
            return api.get(run)["state"], om.tags("sales.a")

        assert approve(meanwhile=lambda: put_table("unseen")) == ("failed", [])
        assert approve(meanwhile=list) == ("success", ["Tier.Tier3"])
