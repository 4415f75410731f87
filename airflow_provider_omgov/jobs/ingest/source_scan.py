"""What one run knows of the source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.jobs.ingest.rename import renaming
from airflow_provider_omgov.jobs.source_tables import Located
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.sources.tables import Listing, TableSpec

Specs = dict[str, TableSpec | Exception]
"""By FQN."""


@dataclass(frozen=True)
class Sighting:
    listing: Listing
    located: list[Located]
    mine: list[Located]
    """Those of `located` that this run and shard are for."""
    specs: Specs
    homes: dict[str, str]
    """For each UUID that was seen, the FQN that it belongs at."""
    failures: list[Change]
    complete: bool
    """Whether every table of the source was read."""
    origins: Sequence[str]
    """Those that mark a stored table as this source's, today's first."""
    outside: Collection[str] = ()
    """Old names that the source's globs leave out, and that may still be in use."""

    @property
    def listed(self) -> dict[str, str | None]:
        """The FQN of each of the source's tables, and its UUID if that was read."""
        unread = dict.fromkeys([*self.outside, *(it.fqn for it in self.located)])
        return unread | {fqn: spec.uuid for fqn, spec in self.read.items()}

    @property
    def read(self) -> dict[str, TableSpec]:
        return {fqn: spec for fqn, spec in self.specs.items() if isinstance(spec, TableSpec)}


def own_origins(origin: str, listing: Listing, specs: Specs, stored: Mapping[str, Asset]) -> list[str]:
    """A former origin may have been several sources'. It is this one's only if it marks a table that was just read."""
    read = {spec.uuid for spec in specs.values() if isinstance(spec, TableSpec) and spec.uuid}
    marks = {source.origin for table in stored.values() if (source := table.source) and source.uuid in read}
    return [origin, *(marks & {listing.former_origin} - {origin})]


def with_old_names(seen: Sighting, stored: Mapping[str, Asset]) -> Sighting:
    """A table may have been renamed into the source's globs. Its old name is retired only if it is seen to be free."""
    listing, listed = seen.listing, seen.listed
    old_names = {
        source.key: table.fqn
        for table in renaming.resume(stored, listed).values()
        if (source := table.source) and source.uuid in seen.homes and source.origin in seen.origins
        if table.fqn not in listed and not listing.covers(source.key)
    }
    if not old_names:
        return seen
    free = listing.lacks(old_names)
    return replace(
        seen,
        listing=replace(listing, covers=lambda key: key in free or listing.covers(key)),
        outside=[fqn for key, fqn in old_names.items() if key not in free],
    )
