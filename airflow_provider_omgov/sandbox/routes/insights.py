"""KPIs. The server lets several share a chart, and checks neither their dates nor their targets."""

import uuid

from airflow_provider_omgov.sandbox import lifecycle
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.routes.entities import save
from airflow_provider_omgov.sandbox.routing import Call, Reply, api

_KPI, _CHART = KINDS["kpi"], "dataInsightChart"


@api.on("PUT POST", _KPI.path)
def write_kpi(call: Call) -> Reply:
    """Create or update a KPI. The request names one of four built-in charts, and the entity refers to it."""
    request = call.body(_KPI.request)
    name = request[_CHART]
    chart = {"id": str(uuid.uuid5(uuid.NAMESPACE_OID, name)), "type": "dataInsightCustomChart"}
    request |= {_CHART: chart | {"name": name, "fullyQualifiedName": name}}
    request["targetValue"] = float(request["targetValue"])
    return save(call, lifecycle.draft(call.store, _KPI, request))
