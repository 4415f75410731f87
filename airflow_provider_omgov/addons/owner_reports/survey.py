"""Reads all that the owner reports show. What cannot be read stays unknown, and is a failure of the task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from markupsafe import Markup

from airflow_provider_omgov.addons.owners import Owner, owners_of, tier_of
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.profiles import Point
from airflow_provider_omgov.openmetadata.quality import CaseStatus
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import ProfileState
from airflow_provider_omgov.spec.selector import Selector

DAY = 86_400_000
WEEK = 7 * DAY


@dataclass(frozen=True)
class Trend:
    """What a table's profiles show: when it last changed, and how it grew in a week. None means unknown."""

    is_stale: bool | None = None
    unchanged_since: int | None = None
    is_exact: bool = False
    """Whether that is the time of the last change, which may otherwise be earlier."""
    rows_added: int | None = None
    bytes_added: int | None = None


def trend_of(points: Sequence[Point], state: ProfileState | None, now: int, stale_days: int) -> Trend:
    points = [point for point in points if (point.rows, point.size) != (None, None)]
    if not points or points[-1].at < now - WEEK:
        return Trend()
    latest, limit = points[-1], stale_days * DAY
    # Other totals mean that another profiler has seen a change since the commit was noted.
    commit = state.last_commit if state and state.totals.get("rows") == latest.rows else 0
    differs = [_minus(it.rows, latest.rows) or _minus(it.size, latest.size) for it in points]
    differing = max((index for index, it in enumerate(differs) if it), default=-1)
    since = commit or points[differing + 1].at
    has_changed = (commit or differing >= 0) and now - since < limit

    week_ago = min(points, key=lambda point: abs(latest.at - WEEK - point.at))
    if abs(latest.at - WEEK - week_ago.at) > DAY:
        week_ago = Point(0, None, None)
    return Trend(
        is_stale=True if latest.at - since >= limit else False if has_changed else None,
        unchanged_since=since,
        is_exact=bool(commit),
        rows_added=_minus(latest.rows, week_ago.rows),
        bytes_added=_minus(latest.size, week_ago.size),
    )


def _minus(new: int | None, old: int | None) -> int | None:
    return None if new is None or old is None else new - old


@dataclass
class SurveyedAsset:
    """An asset, cut down to what an owner report needs."""

    id: str
    kind: str
    fqn: str
    owners: tuple[Owner, ...]
    tier: str | None
    has: dict[str, bool | None]
    """By measure, for those that apply to it."""
    profiled: ProfileState | None
    trend: Trend = field(default_factory=Trend)
    tests: list[CaseStatus] = field(default_factory=list)
    incidents: list[CaseStatus] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, asset: Asset) -> "SurveyedAsset":
        owners, tier = owners_of(asset), tier_of(asset)
        text = Markup(asset.description or "").striptags()  # the UI's editor leaves an empty paragraph behind
        has: dict[str, bool | None] = {"owner": bool(owners), "description": bool(text.strip()), "tier": bool(tier)}
        if asset.kind == "table" and asset.table_type not in ("View", "SecureView"):
            has["sample"] = True if asset.state.sample and asset.state.sample.data else None
        return cls(asset.id, asset.kind, asset.fqn, owners, tier, has, asset.state.profile)

    @property
    def holds_rows(self) -> bool:
        return "sample" in self.has

    @property
    def failing(self) -> list[CaseStatus]:
        return [test for test in self.tests if test.status in ("Failed", "Aborted")]


@dataclass
class Survey:
    server: Server
    failures: list[Change] = field(default_factory=list)

    def assets(self, selectors: Sequence[Selector], allow_empty: bool) -> list[SurveyedAsset]:
        """List the selected assets. An error ends the task, as figures with assets missing would all be wrong."""
        found = self._selected(selectors, allow_empty) if selectors else self.server.insights.assets()
        return list({asset.id: SurveyedAsset.of(asset) for asset in found}.values())

    def examine(self, entries: Sequence[SurveyedAsset], now: int, stale_days: int) -> None:
        server, tables = self.server, {entry.fqn: entry for entry in entries if entry.kind == "table"}
        if tables:
            self._attach("tests", server.quality.latest_results(), tables)
            self._attach("incidents", server.quality.open_incidents(), tables)

        def read_trend(table: SurveyedAsset) -> None:
            # The latest profile may be a week old, and they may be a week apart.
            points = server.profiles.trend(table.fqn, now - 2 * WEEK - max(stale_days * DAY, WEEK))
            table.trend = trend_of(points, table.profiled, now, stale_days)

        def read_sample(table: SurveyedAsset) -> None:
            table.has["sample"] = server.samples.columns(table.id) is not None

        # The server lists neither profiles nor samples.
        stored = [table for table in tables.values() if table.holds_rows]
        self._for_each("profiles", stored, read_trend)
        self._for_each("samples", [table for table in stored if table.has["sample"] is None], read_sample)

    def _selected(self, selectors: Sequence[Selector], allow_empty: bool) -> Iterator[Asset]:
        for select in selectors:
            inventory = Inventory.read(self.server, select)
            selected = inventory.selected(select)
            if not allow_empty and (why := inventory.why_amiss(self.server, select, (), is_empty=not selected)):
                raise ConfigurationError(f"{why}. No report was made; if that is expected, set allow_empty=True.")
            yield from (asset.load() for asset in selected)

    def _attach(self, part: str, standings: Iterable[CaseStatus], tables: dict[str, SurveyedAsset]) -> None:
        try:
            for standing in list(standings):
                if table := tables.get(names.join(*names.split(standing.test)[:4])):
                    getattr(table, part).append(standing)
        except OmgovError as error:
            self._unread(part, list(tables.values()), [error])

    def _for_each(self, part: str, tables: Sequence[SurveyedAsset], read: Callable[[SurveyedAsset], None]) -> None:
        if failed := [(it, error) for it, error in each(tables, read, f"Reading {part}") if error]:
            self._unread(part, [table for table, _ in failed], [error for _, error in failed])

    def _unread(self, part: str, tables: Sequence[SurveyedAsset], errors: Sequence[Exception]) -> None:
        for table in tables:
            table.unread.add(part)
        failure = Change.failure(part, min(errors, key=lambda it: isinstance(it, ConfigurationError)), "reading")
        detail = f"shown as unknown for {len(tables)} of the tables: {failure.detail}"
        self.failures.append(replace(failure, detail=detail))
