"""The catalog as a whole: all its assets, and its KPIs."""

from collections.abc import Callable, Iterator

from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE, KINDS
from airflow_provider_omgov.openmetadata.patch import Operation, add, patch_carefully
from airflow_provider_omgov.openmetadata.wire import Entity, Ref, edited

CHARTS = {measure: f"percentage_of_data_asset_with_{measure}_kpi" for measure in ("description", "owner")}


class Kpi(Entity):
    description: str = ""
    data_insight_chart: Ref | None = None
    target_value: float | None = None
    """The target, from 0 to 100."""
    end_date: int = 0

    def measures(self, measure: str) -> bool:
        return bool(self.data_insight_chart and self.data_insight_chart.name == CHARTS[measure])


class Insights:
    def __init__(self, http: Http) -> None:
        self._http = http

    def assets(self) -> Iterator[Asset]:
        """Every asset of every service, without its columns."""
        for kind in (kind for kinds in ASSETS_OF_SERVICE.values() for kind in kinds):
            for reply in self._http.pages(KINDS[kind].route, fields="owners,tags,extension"):
                yield Asset.from_reply(kind, reply | dict.fromkeys(KINDS[kind].columns_at[:1]))

    def kpis(self) -> list[Kpi]:
        """List the KPIs, soft-deleted ones too, as they keep their names."""
        return [Kpi.model_validate(it) for it in self._http.pages("/kpi", fields="dataInsightChart", include="all")]

    def create_kpi(self, kpi: Kpi, measure: str, start: int) -> None:
        request = {"dataInsightChart": CHARTS[measure], "metricType": "PERCENTAGE", "startDate": start}
        self._http.create("/kpi", kpi.as_json() | request | {"displayName": f"{measure.capitalize()} coverage"})

    def update_kpi(self, kpi: Kpi, edit: Callable[[Kpi], object]) -> None:
        def plan(current: Kpi) -> list[Operation]:
            before, after = current.as_json(), edited(current, edit).as_json()
            return [add(f"/{name}", value) for name, value in after.items() if value != before.get(name)]

        patch_carefully(self._http, "/kpi", kpi, plan, lambda: Kpi.model_validate(self._http.get(f"/kpi/{kpi.id}")))
