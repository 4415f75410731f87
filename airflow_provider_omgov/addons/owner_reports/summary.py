"""The figures of one owner report, worked out from its own assets alone. None means unknown."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from airflow_provider_omgov.addons.owner_reports.survey import SurveyedAsset
from airflow_provider_omgov.addons.owners import Owner
from airflow_provider_omgov.spec.addons import MEASURES


@dataclass(frozen=True)
class MeasureCoverage:
    covered: int
    unknown: int
    total: int
    target: float | None

    @property
    def percent(self) -> int | None:
        """Rounded down, so that 100 means all."""
        return None if self.unknown else 100 * self.covered // self.total

    @property
    def is_met(self) -> bool | None:
        return None if self.target is None or self.unknown else 100 * self.covered >= self.target * self.total


@dataclass(frozen=True)
class PartialSum:
    value: int | None
    tables: int
    """How many it covers."""

    @classmethod
    def of(cls, values: Iterable[int | None]) -> "PartialSum":
        known = [value for value in values if value is not None]
        return cls(sum(known) if known else None, len(known))


class OwnerSummary:
    def __init__(
        self, entries: Iterable[SurveyedAsset], targets: Mapping[str, float], owner: Owner | None = None
    ) -> None:
        self.owner = owner
        # The most important come first, as long lists are cut.
        self.entries = assets = sorted(entries, key=lambda it: (it.tier is None, it.tier, it.fqn))
        self.tables = tables = [it for it in assets if it.holds_rows]
        self.unread = Counter(part for it in assets for part in sorted(it.unread))

        self.coverage = {}
        for measure in MEASURES[1:] if owner else MEASURES:
            if found := [it.has[measure] for it in assets if measure in it.has]:
                covered, unknown = found.count(True), found.count(None)
                self.coverage[measure] = MeasureCoverage(covered, unknown, len(found), targets.get(measure))
        self.unowned = [it for it in assets if not it.owners]
        gaps = ((it, [name for name in MEASURES[1:] if it.has.get(name) is False]) for it in assets)
        self.incomplete = [(it, missing) for it, missing in gaps if missing]

        self.results = Counter(test.status for it in assets for test in it.tests)
        self.failing = None if self.unread["tests"] else [(it, test) for it in assets for test in it.failing]
        self.incidents = None if self.unread["incidents"] else [(it, one) for it in assets for one in it.incidents]

        self.stale = [it for it in tables if it.trend.is_stale]
        self.staleness = PartialSum.of(it.trend.is_stale for it in tables)
        self.rows_added = PartialSum.of(it.trend.rows_added for it in tables)
        self.bytes_added = PartialSum.of(it.trend.bytes_added for it in tables)
        moved = (it for it in tables if it.trend.rows_added or it.trend.bytes_added)
        self.moved = sorted(moved, key=lambda it: (-abs(it.trend.rows_added or 0), -abs(it.trend.bytes_added or 0)))

        owned = defaultdict(list)
        if owner is None:
            for entry in assets:
                for one in entry.owners:
                    owned[one].append(entry)
        self.owners: list[OwnerSummary] = [OwnerSummary(entries, targets, one) for one, entries in owned.items()]
        """Of the platform: a summary for each owner, starting with those who have the most to attend to."""
        self.owners.sort(key=lambda it: (-len(it.failing or ()), -len(it.stale), -len(it.entries), str(it.owner)))
