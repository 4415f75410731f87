from functools import partial

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.operators import BulkTagOperator, CurateOperator, EmitLineageOperator
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from airflow_provider_omgov.rules.claims import plan_move, plan_release
from tests.faults.stage import SERVICE, scenario, task
from tests.support.runner import runner

RAW, ORDERS = "sales.raw", "sales.orders"


class ClaimsCommand:
    """`omgov claims`, for one who approves whatever it plans. A glob that finds nothing more is a success."""

    def __init__(self, make, openmetadata_conn_id):
        self._make, self._conn_id = make, openmetadata_conn_id

    def execute(self, _):
        try:
            with runner("airflow", self._conn_id, dry_run=True) as it:
                plan, it.dry_run = self._make(it), False
                it.apply(plan)
        except OmgovError as error:
            if 'under the mark "govern.*"' in str(error):
                return
            raise (AirflowFailException if isinstance(error, ConfigurationError) else AirflowException)(error) from None
        if it.report.failures:
            raise (AirflowException if it.report.is_worth_retrying else AirflowFailException)(it.report.why_failed())


def old_tasks(stage):
    stage.tables("raw", "orders")
    stage.team("stewards")
    emails, edge = Selector(service=SERVICE, column="email"), Edge(stage.om.fqn(RAW), stage.om.fqn(ORDERS))
    values = {"owners": "team:stewards", "tier": "Tier2", "properties": {"days": 30}}
    stage.run(
        stage.restriction(ownership_mark="govern.hide"),
        task(BulkTagOperator, ownership_mark="govern.tag", select=emails, tags="PII.Sensitive"),
        task(CurateOperator, ownership_mark="govern.own", select=stage.everything, **values),
        task(EmitLineageOperator, ownership_mark="govern.draw", edges=[edge]),
    )
    return [*stage.person.curates(RAW), stage.person.tags(ORDERS, "id")]


@scenario(ClaimsCommand)
def moving_tasks_into_a_rule_set(stage):
    edits = old_tasks(stage)
    old = [f"govern.{it}" for it in ("hide", "tag", "own", "draw")]
    return [partial(ClaimsCommand, lambda it: plan_move(it, old, "platform"))], edits


@scenario(ClaimsCommand)
def releasing_deleted_tasks(stage):
    edits = old_tasks(stage)
    stage.public = {stage.om.fqn(RAW), stage.om.fqn(ORDERS)}
    return [partial(ClaimsCommand, lambda it: plan_release(it, ["govern.*"]))], edits
