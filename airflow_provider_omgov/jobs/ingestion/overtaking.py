"""The source may change again before a rename has ended. Only two names' edits can be merged, so it ends first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from airflow_provider_omgov.jobs.ingestion.renaming import held
from airflow_provider_omgov.jobs.tables import Located, uuid_of
from airflow_provider_omgov.model.plan import Change
from airflow_provider_omgov.model.tables import Listing, TableSpec
from airflow_provider_omgov.openmetadata.entities import Asset

Specs = dict[str, TableSpec | Exception]
"""By FQN."""
_RENAMED_AGAIN = "it was renamed again before its last rename had ended; a whole run ends that one, so run again"


@dataclass(frozen=True)
class Sighting:
    """The source as one run sees it."""

    listing: Listing
    located: list[Located]
    mine: list[Located]
    """Those of `located` that this run and shard are for."""
    specs: Specs
    homes: dict[str, str]
    """For each UUID in `specs`, the FQN that it belongs at."""
    failures: list[Change]

    @property
    def read(self) -> dict[str, TableSpec]:
        return {fqn: spec for fqn, spec in self.specs.items() if isinstance(spec, TableSpec)}


def rewound(seen: Sighting, ours: Sequence[Asset]) -> Sighting:
    """With each table that was renamed again at the name between, and a failure that asks for another run."""
    if not (behind := _overtaken(ours, seen)):
        return seen
    refs = {it.ref.key: behind[it.fqn].ref for it in seen.located if it.fqn in behind}
    between = {fqn: it.fqn for fqn, it in behind.items()}
    return Sighting(
        listing=replace(seen.listing, tables=[refs.get(ref.key, ref) for ref in seen.listing.tables]),
        located=[behind.get(it.fqn, it) for it in seen.located],
        mine=[behind.get(it.fqn, it) for it in seen.mine],
        specs={between.get(fqn, fqn): spec for fqn, spec in seen.specs.items()},
        homes={uuid: between.get(fqn, fqn) for uuid, fqn in seen.homes.items()},
        failures=seen.failures + [Change(it.fqn, "failed", _RENAMED_AGAIN) for it in seen.mine if it.fqn in behind],
    )


def _overtaken(ours: Sequence[Asset], seen: Sighting) -> dict[str, Located]:
    """`ours` are what this source may retire. A rename from any other name never ends, so nothing waits for it."""
    ids, homes = {table.id for table in ours}, seen.homes
    refs, found = {table.fqn: table.ref for table in seen.located}, {}
    for heir in ours:
        source = heir.state.source
        if not source or not source.uuid or source.uuid not in homes or heir.deleted or heir.fqn in refs:
            continue
        if any(former.id in ids and uuid_of(former) == source.uuid for former in held(heir)):
            found[homes[source.uuid]] = Located(replace(refs[homes[source.uuid]], key=source.key), heir.fqn)
    return found
