"""KPIs. The server lets several share a chart, and checks neither their dates nor their targets."""

import uuid
from functools import partial

from airflow_provider_omgov.sandbox import lifecycle, views
from airflow_provider_omgov.sandbox.kinds import KINDS
from airflow_provider_omgov.sandbox.routes.entities import page, save
from airflow_provider_omgov.sandbox.routing import Call, Reply, Router
from airflow_provider_omgov.sandbox.sdk import Json

api = Router()

_KPI, _CHART = KINDS["kpi"], "dataInsightChart"


def _write(may_exist: bool, call: Call) -> Reply:
    """Create or update a KPI. The request names one of four built-in charts, and the entity refers to it."""
    request = call.body(_KPI.request)
    name = request[_CHART]
    chart = {"id": str(uuid.uuid5(uuid.NAMESPACE_OID, name)), "type": "dataInsightCustomChart"}
    request |= {_CHART: chart | {"name": name, "fullyQualifiedName": name}}
    request["targetValue"] = float(request["targetValue"])
    return save(call, lifecycle.draft(call.store, _KPI, request), may_exist=may_exist)


def _shown(call: Call, kpi: Json) -> Json:
    """Return the KPI as a reply shows it: with its chart only when `fields` names that."""
    is_wanted = _CHART in call.fields(_KPI)
    return {name: value for name, value in kpi.items() if is_wanted or name != _CHART}


@api.on("GET", "kpi")
def list_kpis(call: Call) -> Json:
    found = page(call, _KPI, call.store.listing("kpi"))
    return found | {"data": [_shown(call, kpi) for kpi in found["data"]]}


def _get(by_name: bool, call: Call, key: str) -> Json:
    kpi = (call.store.get_by_name if by_name else call.store.get)("kpi", key, call.include)
    call.subject.require("ViewBasic", kpi)
    return _shown(call, views.render(call.store, kpi, call.fields(_KPI)))


api.on("PUT", "kpi")(partial(_write, True))
api.on("POST", "kpi")(partial(_write, False))
api.on("GET", "kpi/{id}")(partial(_get, False))
api.on("GET", "kpi/name/{name}")(partial(_get, True))
