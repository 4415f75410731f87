"""Extras: what people set on a table that no listing asks for. They are read one table at a time."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.assets import Assets
from airflow_provider_omgov.openmetadata.entities import Asset, Label, own
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.patch import (
    Operation,
    add,
    certification_json,
    difference,
    patch_carefully,
    remove,
)
from airflow_provider_omgov.openmetadata.wire import Ref

CERTIFICATION, DATA_PRODUCT, FOLLOWER = "certification", "data product", "follower"
_PROFILER, _TABLE_METRIC, _COLUMN_METRIC = "profiler settings", "custom metric", "custom column metric"
_PLAIN = {"retention period": "retentionPeriod", "life cycle": "lifeCycle", "source URL": "sourceUrl"}
_FIELDS = "certification,columns,customMetrics,dataProducts,followers,lifeCycle,tableProfilerConfig,votes"


class Extra(NamedTuple):
    kind: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".rstrip()

    @property
    def key(self) -> str:
        """Its name in `source.copied` and `source.tookAlong`."""
        return digest(*self, length=8)

    @property
    def is_setting(self) -> bool:
        """Whether it says what is profiled."""
        return self.kind in (_PROFILER, _TABLE_METRIC, _COLUMN_METRIC)


Values = dict[Extra, Any]
PROFILER = Extra(_PROFILER)


class TableExtras(NamedTuple):
    """What a table has of them."""

    values: Values
    has_votes: bool
    has_expired: bool
    """Whether its certification has."""


class Extras:
    def __init__(self, http: Http, assets: Assets) -> None:
        self._http, self._assets = http, assets

    def of(self, table: Asset) -> TableExtras:
        reply = self._http.get(f"/tables/{table.id}", fields=_FIELDS, include="all")
        if period := reply.get("retentionPeriod"):  # some servers show the schema's, and do not mark it
            schema = self._http.get(f"/databaseSchemas/{reply['databaseSchema']['id']}", include="all")
            reply["retentionPeriod"] = period != schema.get("retentionPeriod") and period
        votes, expiry = reply.get("votes") or {}, (reply.get("certification") or {}).get("expiryDate")
        return TableExtras(
            values={extra: value for extra, value in _values(reply) if value},
            has_votes=bool(votes.get("upVotes") or votes.get("downVotes")),
            has_expired=bool(expiry and expiry < time.time() * 1000),
        )

    def update(self, table: Asset, edit: Callable[[Asset, Values], object]) -> None:
        """Write an edit of a table and its extras. The table's part is stored with or after that of the extras."""

        def plan(current: Asset) -> list[Operation]:
            before = self.of(current).values
            edit(draft := current.clone(), after := dict(before))
            changed = [extra for extra in before | after if before.get(extra) != after.get(extra)]
            operations = [it for extra in changed for it in self._write(current, extra, before, after)]
            return operations + difference(current, draft)

        patch_carefully(self._http, "/tables", self._assets.read(table), plan, lambda: self._assets.read(table))

    def _write(self, table: Asset, extra: Extra, before: Values, after: Values) -> list[Operation]:
        """Sends what has a route of its own, which takes no condition, and returns the patch for the rest."""
        route, new = f"/tables/{table.id}", after.get(extra)
        if extra.kind == DATA_PRODUCT:
            products = (
                Ref(id=id, type="dataProduct", name=it.name) for it, id in after.items() if it.kind == extra.kind
            )
            return [add("/dataProducts", [it.as_json() for it in products])]
        if extra.kind == CERTIFICATION:
            label = Label.automated(new or "").model_copy(update={"label_type": "Manual"})
            return [add("/certification", certification_json(label)) if new else remove("/certification")]
        if field := _PLAIN.get(extra.kind):
            return [add(f"/{field}", new) if new else remove(f"/{field}")]
        section = {FOLLOWER: "followers", _PROFILER: "tableProfilerConfig"}.get(extra.kind, "customMetric")
        if new:
            self._http.put(f"{route}/{section}", new)
        elif extra.kind == _PROFILER:
            self._http.delete(f"{route}/{section}")
        else:
            old = before[extra]
            path = [old] if extra.kind == FOLLOWER else filter(None, (old.get("columnName"), old["name"]))
            self._http.delete("/".join((route, section, *map(segment, path))))
        return []


def mark_of(value: Any) -> str:
    """A digest by which a later run knows a value again."""
    return digest(value, length=8)


def noted_on(table: Asset) -> Values | None:
    """The extras in the snapshot of a table that has lost its entity. None if this is no such snapshot."""
    noted = table.source.extras if table.source else None
    return None if noted is None else {Extra(it.kind, it.name): it.value for it in noted}


def with_columns_moved(values: Values, new_paths: Mapping[str, str]) -> Values:
    """The extras with their columns' new names. The server refuses a column that is gone, so that is left out."""

    def moved(column: str) -> str | None:
        return (path := new_paths.get(names.join(column))) and names.split(path)[0]

    def on_columns(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [it | {"columnName": column} for it in items if (column := moved(it.get("columnName") or ""))]

    result = dict(values)
    for extra, value in values.items():
        if extra.kind == _COLUMN_METRIC:
            result[extra] = next(iter(on_columns([value])), None)
        elif extra.kind == _PROFILER:
            config = result[extra] = dict(value)
            if "excludeColumns" in config:
                config["excludeColumns"] = list(filter(None, map(moved, config["excludeColumns"])))
            if config.get("includeColumns"):
                config["includeColumns"] = on_columns(config["includeColumns"])
                if not config["includeColumns"]:  # which would mean all
                    config["computeColumnMetrics"] = False
            if column := moved((config.get("partitioning") or {}).get("partitionColumnName") or ""):
                config["partitioning"] = config["partitioning"] | {"partitionColumnName": column}
    return {extra: value for extra, value in result.items() if value}


def excluded_paths(values: Values) -> set[str]:
    return set(map(names.join, values.get(PROFILER, {}).get("excludeColumns") or ()))


def excluded_in_place(values: Values, in_place_of: Mapping[str, str]) -> list[str]:
    """The columns that stand where an excluded one did."""
    excluded = excluded_paths(values)
    return [names.split(new)[0] for new, old in in_place_of.items() if old in excluded]


def also_keeping_out(config: dict[str, Any], other: dict[str, Any], paths: Iterable[str]) -> dict[str, Any]:
    """Profiler settings that also exclude those of these columns that the other settings do not profile."""
    columns = dict.fromkeys(names.split(path)[0] for path in paths if path)
    more = [column for column in columns if _profiles(config, column) and not _profiles(other, column)]
    return excluding(config, more) if more else config


def excluding(config: dict[str, Any], columns: Iterable[str]) -> dict[str, Any]:
    """Profiler settings that also exclude these columns."""
    return config | {"excludeColumns": list(dict.fromkeys((*(config.get("excludeColumns") or ()), *columns)))}


def _profiles(config: dict[str, Any], column: str) -> bool:
    included = [it.get("columnName") for it in config.get("includeColumns") or ()] or [column]
    is_listed = column in included and column not in (config.get("excludeColumns") or ())
    return is_listed and config.get("computeColumnMetrics") is not False


def _values(reply: dict[str, Any]) -> Iterator[tuple[Extra, Any]]:
    yield from ((Extra(kind), reply.get(field)) for kind, field in _PLAIN.items())
    yield Extra(CERTIFICATION), ((reply.get("certification") or {}).get("tagLabel") or {}).get("tagFQN")
    yield PROFILER, reply.get("tableProfilerConfig")
    for kind, field in ((DATA_PRODUCT, "dataProducts"), (FOLLOWER, "followers")):
        refs = own([Ref.model_validate(it) for it in reply.get(field) or ()])
        yield from ((Extra(kind, it.name or it.id), it.id) for it in refs if not it.deleted)
    for metric in (it for part in (reply, *reply["columns"]) for it in part.get("customMetrics") or ()):
        request = {key: metric[key] for key in ("name", "columnName", "expression", "description") if metric.get(key)}
        yield Extra(_COLUMN_METRIC if "columnName" in request else _TABLE_METRIC, metric["name"]), request
