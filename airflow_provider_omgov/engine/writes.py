"""Writes an asset for all the jobs that change it, and reads it back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.common.threads import each
from airflow_provider_omgov.engine.edits import AssetStep, apply_edit, refusal
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.openmetadata.assets import BULK_SIZE
from airflow_provider_omgov.openmetadata.drafts import Draft
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset


@dataclass(eq=False)
class AssetWrite:
    """The steps of several jobs on one asset, in the order in which they were planned."""

    parts: list[AssetStep] = field(default_factory=list)
    is_written: bool = False

    @property
    def asset(self) -> StoredAsset:
        return self.parts[0].asset

    @property
    def creates(self) -> bool:
        return self.parts[0].edit is None

    @property
    def is_needed(self) -> bool:
        return not all(part.is_optional for part in self.parts)

    @property
    def changes(self) -> list[Change]:
        """One line for the asset, and a second if a job cannot do its part."""
        planned = [change for part in self.parts if not part.is_optional for change in part.changes]
        (summary := Report()).record(it for it in planned if it.action != "failed")
        return [*summary, *(it for it in planned if it.action == "failed")]

    def edit(self, asset: Asset) -> list[str]:
        """Make every job's edit."""
        problems: list[str] = []
        for part in self.parts:
            try:
                problems += part.edit(asset) if part.edit else ()
            except OmgovError:
                if not part.is_optional:
                    raise
        return problems


def as_steps(server: Server, writes: Sequence[AssetWrite]) -> Iterator[tuple[Step, list[Step]]]:
    """Each step that makes some of these writes, with the jobs' steps that it stands for."""
    in_bulk = [it for it in writes if it.parts[0].in_bulk]
    batches = [in_bulk[start : start + BULK_SIZE] for start in range(0, len(in_bulk), BULK_SIZE)]
    for batch in (*batches, *([it] for it in writes if not it.parts[0].in_bulk)):
        parts: list[Step] = [part for write in batch for part in write.parts]
        step = Step(
            [change for write in batch for change in write.changes],
            partial(_create if batch[0].creates else _update, server, batch),
            counted=any(part.counted for part in parts),
            content=[part.content for part in parts],
            drafts=partial(_drafts, parts),
        )
        yield step, parts


def read_back(server: Server, writes: Sequence[AssetWrite]) -> Iterator[Step]:
    """The step, if one is needed, that checks what these writes have left in the catalog."""

    def verify(pair: tuple[AssetWrite, StoredAsset]) -> list[Change]:
        write, stored = pair
        asset = stored.load()
        # Somebody else may have created it first, and then no edit has reached it yet.
        if write.creates and len(write.parts) > 1:
            failures = list(write.parts[0].check(asset)) if write.parts[0].check else []
            return failures or apply_edit(server, asset, write.edit)
        return [failure for part in write.parts if part.check for failure in part.check(asset)]

    def run() -> Iterator[Change]:
        unseen = {(it.asset.kind, it.asset.fqn): it for it in checked if it.is_written}
        found = [
            (unseen.pop((it.kind, it.fqn)), it) for it in server.assets.reread([it.asset for it in unseen.values()])
        ]
        for (_, stored), outcome in each(found, verify, "Reading back"):
            yield from [Change.failure(stored.fqn, outcome, stored.kind)] if isinstance(outcome, Exception) else outcome
        for kind, fqn in unseen:
            yield Change(fqn, "failed", "OpenMetadata accepted it, but it does not read back; run again", kind)

    if checked := [it for it in writes if any(part.check for part in it.parts) or (it.creates and len(it.parts) > 1)]:
        yield Step([Change("what was written", "unchanged", kind="reading back")], run, counted=False)


def _drafts(parts: Sequence[Step]) -> Iterator[Draft]:
    return (draft for part in parts for draft in part.drafts())


def _update(server: Server, batch: Sequence[AssetWrite]) -> Iterator[Change]:
    for write in batch:
        yield from apply_edit(server, server.assets.latest(write.asset).load(), write.edit)
        write.is_written = True


def _create(server: Server, batch: Sequence[AssetWrite]) -> Iterator[Change]:
    assets = [write.asset.load() for write in batch]
    problems = [write.edit(asset) for write, asset in zip(batch, assets, strict=True)]
    errors = server.assets.create_all(assets, in_bulk=batch[0].parts[0].in_bulk)
    for write, unmet in zip(batch, problems, strict=True):
        if error := errors.get(write.asset.fqn):
            yield Change.failure(write.asset.fqn, error, write.asset.kind)
        else:
            write.is_written = True
            yield from [refusal(write.asset, unmet)] if unmet else ()
