"""The catalog as a whole: all its assets, and its KPIs."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timezone

from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE, KINDS
from airflow_provider_omgov.openmetadata.patch import Operation, add, patch_carefully
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.openmetadata.wire import Entity, Ref, edited

CHARTS = {measure: f"percentage_of_data_asset_with_{measure}_kpi" for measure in ("description", "owner")}
KPI_NOTE = re.compile(r"Airflow task (?P<task>\w+) set this to (?P<target>[\d.]+) percent until (?P<end>[\d-]{10})")


class Kpi(Entity):
    description: str = ""
    data_insight_chart: Ref | None = None
    target_value: float | None = None
    """The target, from 0 to 100."""
    end_date: int = 0

    @property
    def is_as_noted(self) -> bool:
        """Whether a task keeps it, and nobody has changed its target, its end or its description."""
        note = KPI_NOTE.fullmatch(self.description)
        return bool(note and (float(note["target"]), note["end"]) == (self.target_value, day_of(self.end_date)))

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

    def domains_of(self, service: AnyAsset) -> list[str]:
        """A service's domains, which no job reads."""
        reply = self._http.get(f"{KINDS[service.kind].route}/{service.id}", fields="domains")
        return [it["fullyQualifiedName"] for it in reply.get("domains") or ()]

    def delete_asset(self, asset: AnyAsset) -> None:
        """Delete an asset or a service for good. The server refuses one that holds anything."""
        self._http.delete(f"{KINDS[asset.kind].route}/{asset.id}", hardDelete="true", recursive="false")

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

    def delete_kpi(self, kpi: Kpi) -> None:
        self._http.delete(f"/kpi/{kpi.id}", hardDelete="true")


def day_of(at: int) -> str:
    """A time's date, as a KPI's note gives it."""
    return f"{datetime.fromtimestamp(at / 1000, timezone.utc):%Y-%m-%d}"
