"""The owners of an ingested table, whose source may name another owner while a claimed one is in place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from airflow_provider_omgov.jobs.govern.curate.fields import OwnersField
from airflow_provider_omgov.jobs.ingest.columns import matching
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.wire import Ref

# What `replaced` holds in place of a person's owners. No owner is written without its kind.
_THE_SOURCES, _CLEARED = ["source"], ["cleared"]


def owners_by_digest(people: People) -> dict[str | None, Ref]:
    """Every user and team, by the digest with which ingestion notes that a source named it."""
    return {matching.value_digest("::owner", [it.id]): it.ref for it in people.everyone()}


@dataclass
class TableOwnersField(OwnersField):
    """When the last claim goes, the source's owner of today comes back, unless a person had set or cleared it."""

    by_digest: Callable[[], Mapping[str | None, Ref]]

    def put(self, claimant: str, value: list[Ref] | None) -> bool:
        state, before = self.asset.state, self.read()
        is_cleared = not before and not self.claims() and self._from_source()
        filled_a_gap = before and self.name not in state.replaced
        super().put(claimant, value)
        if is_cleared and value:
            state.replaced[self.name] = _CLEARED
        elif filled_a_gap and not self.read():
            self.write(self._from_source())
        return True

    def remembered(self) -> list[str]:
        is_the_sources = [it.id for it in self.read() or ()] == [it.id for it in self._from_source()]
        return _THE_SOURCES if is_the_sources else super().remembered()

    def restore(self, remembered: list[str]) -> None:
        if remembered == _THE_SOURCES:
            self.write(self._from_source())
        else:
            super().restore([] if remembered == _CLEARED else remembered)

    def has_overruled(self) -> bool:
        return self.asset.state.replaced.get(self.name, _CLEARED) != _CLEARED

    def _from_source(self) -> list[Ref]:
        said = self.asset.source.from_source if self.asset.source else ()
        return [owner for it in said if (owner := self.by_digest().get(it))]
