"""Traces SQL against a catalog that is only a dict, for tests that need many scripts and no server."""

from dataclasses import dataclass

from airflow_provider_omgov.jobs.lineage.flows import Flows
from airflow_provider_omgov.jobs.lineage.resolver import UnknownAssetError
from airflow_provider_omgov.jobs.lineage.sql.script import gather
from airflow_provider_omgov.openmetadata.entities import Asset, Column
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.jobs import LineageSpec


class Tables:
    """Takes the resolver's place. A table is `name`, in `default.s`, or `database.schema.name`.

    Its columns are divided by spaces. `xs:k,v` has the fields k and v, and `m:map` is a map.
    """

    def __init__(self, tables):
        self._assets = {}
        for name, columns in tables.items():
            place = name if "." in name else f"default.s.{name}"
            self._assets[place] = StoredAsset.of(
                Asset(kind="table", id=name, name=name, fqn=name, columns=list(map(_column, columns.split())))
            )

    def table(self, place):
        if asset := self._assets.get(".".join(place[1:]).lower()):
            return asset
        raise UnknownAssetError(f"no table {'.'.join(place[1:])}")

    def has_database(self, service, name):
        return any(place.startswith(f"{name.lower()}.") for place in self._assets)


def _column(text):
    name, _, fields = text.partition(":")
    if fields == "map":
        return Column(name=name, data_type="MAP")
    return Column(name=name, children=[Column(name=it) for it in fields.split(",") if it] or None)


@dataclass
class Traced:
    links: set
    """Each as `table.column>table.column`."""
    edges: set
    failures: list
    sql: list


def trace(script, dialect, tables):
    flows = Flows()
    given = LineageSpec(claimant="test", sql=script, service="db", database="default", schema="s", dialect=dialect)
    gather(given, tables if isinstance(tables, Tables) else Tables(tables), flows)
    return Traced(
        {f"{flow.source.id}.{one}>{flow.target.id}.{other}" for flow in flows for one, other in flow.columns},
        {f"{flow.source.id}>{flow.target.id}" for flow in flows},
        [f"{it.entity}: {it.detail}" for it in flows.findings],
        [flow.sql for flow in flows],
    )
