from functools import partial

from airflow_provider_omgov import Edge, Selector
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.operators.base import AirflowException, AirflowFailException
from airflow_provider_omgov.spec.jobs import CurateSpec, IngestSpec, LineageSpec, RestrictSpec, TagSpec
from tests.faults.stage import SECRET, SERVICE, scenario
from tests.support.runner import runner

RAW, ORDERS, DAILY = (f"sales.{name}" for name in ("raw", "orders", "daily"))


class OneRun:
    """Several jobs as one task."""

    def __init__(self, specs, openmetadata_conn_id):
        self._specs, self._conn_id = specs, openmetadata_conn_id

    def execute(self, _):
        try:
            with runner("airflow", self._conn_id) as it:
                report = it.run(self._specs)
        except OmgovError as error:
            raise (AirflowFailException if isinstance(error, ConfigurationError) else AirflowException)(error) from None
        if report.failures:
            raise (AirflowException if report.is_worth_retrying else AirflowFailException)(report.why_failed())


@scenario(OneRun)
def five_jobs_in_one_run(stage):
    everything, person = stage.everything, stage.person
    stage.team("stewards")
    stage.lake.create(RAW)
    first = [
        IngestSpec(claimant="ingest", source=stage.iceberg),
        RestrictSpec(
            claimant="hide", select=everything, tag=SECRET, teams="contractors", search_access_control_is_on=True
        ),
    ]
    stage.run(partial(OneRun, first))
    stage.lake.create(ORDERS)
    stage.lake.create(DAILY)
    edges = [
        Edge(stage.om.fqn(one), stage.om.fqn(other), {"id": "id"}) for one, other in [(RAW, ORDERS), (ORDERS, DAILY)]
    ]
    more = [
        CurateSpec(claimant="own", select=everything, tier="Tier2", properties={"days": 30}),
        TagSpec(claimant="tag", select=Selector(service=SERVICE, column="email"), tags="Zone.New", define="Zone.New"),
        LineageSpec(claimant="draw", edges=edges),
    ]
    return [partial(OneRun, first + more)], [*person.curates(RAW), *person.curates(ORDERS), person.tags(DAILY, "id")]
