"""Writes an asset for all the jobs that change it, and reads it back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.common.threads import Progress, each
from airflow_provider_omgov.engine.edits import AssetStep, apply_edit, refusal
from airflow_provider_omgov.engine.narrowing import reread
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.report import Report
from airflow_provider_omgov.openmetadata.assets import BULK_SIZE
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset

Write = Sequence[AssetStep]
"""The steps of several jobs on one asset, in the order in which they were planned."""


@dataclass(frozen=True)
class AssetWriter:
    """Makes the steps that carry out writes."""

    server: Server
    failed: set[Step]
    """The plan's failed steps. Each job's step is added here by itself, so that it holds back only what needs it."""

    def steps(self, writes: Sequence[Write]) -> Iterator[Step]:
        """One step for each write, or for each batch of new tables."""
        in_bulk = [it for it in writes if it[0].in_bulk]
        for start in range(0, len(in_bulk), BULK_SIZE):
            yield self._step(in_bulk[start : start + BULK_SIZE])
        yield from (self._step([it]) for it in writes if not it[0].in_bulk and _required(it))

    def read_back(self, writes: Iterable[Write]) -> Iterator[Step]:
        """The step, if one is needed, that checks what these writes have left in the catalog."""
        if checked := [it for it in writes if any(step.check for step in it) or (it[0].edit is None and it[1:])]:
            change = Change("what was written", "unchanged", kind="reading back")
            yield Step([change], partial(self._read_back, checked), counted=False)

    def _step(self, batch: Sequence[Write]) -> Step:
        steps = [step for write in batch for step in write]
        planned = [change for step in _required(steps) for change in step.changes]
        return Step(
            [*Report(it for it in planned if it.action != "failed"), *(it for it in planned if it.action == "failed")],
            partial(self._write, batch),
            counted=any(step.counted for step in steps),
            content=[step.content for step in steps],
            drafts=lambda: (draft for step in steps for draft in step.drafts()),
        )

    def _write(self, batch: Sequence[Write]) -> list[Change]:
        """Write all but the steps that need a failed one, and give the outcomes."""
        steps = [step for write in batch for step in _required(write)]
        self.failed.update(held := {step for write in batch for step in self._held_back(write)})
        outcomes = Report(change for step in steps for change in (step.held_back() if step in held else step.changes))
        if (first := batch[0][0]).edit is None:
            failures = self._create([self._left(write) for write in batch if write[0] not in held], first.in_bulk)
        else:
            failures = self._update(left) if _required(left := self._left(batch[0])) else []
        return [*outcomes, *Report(failures)]

    def _held_back(self, write: Write) -> Write:
        """The steps that need a failed one. If one of those was to hide a new asset, its whole write is held back."""
        held = [step for step in _required(write) if not self.failed.isdisjoint(step.needs)]
        return _required(write) if write[0].edit is None and any(step.hides for step in held) else held

    def _create(self, writes: Sequence[Write], in_bulk: bool) -> list[Change]:
        """Create each asset with every job's edit, or not at all."""
        failures, assets = [], {}
        for write in writes:
            try:
                problems = self._edit(write, asset := write[0].asset.load())
                failures += [refusal(asset, problems)] if problems else []
                assets[asset.fqn] = asset, write
            except Exception as error:
                failures.append(self._failure(write, error))
        errors = self.server.assets.create_all([it for it, _ in assets.values()], in_bulk=in_bulk)
        return [*(self._failure(assets[fqn][1], error) for fqn, error in errors.items()), *failures]

    def _update(self, write: Write) -> list[Change]:
        """Send all the edits as one patch. If that is refused, send each alone, so that it costs only its own job."""
        try:
            failures = apply_edit(
                self.server, self.server.assets.latest(write[0].asset).load(), partial(self._edit, write)
            )
        except Exception as error:
            if isinstance(error, ConfigurationError | NotFoundError) and len(write) > 1:
                return [failure for step in _required(write) for failure in self._update([step])]
            return [self._failure(write, error)]
        self.failed.update(write if failures else ())
        return failures

    def _read_back(self, writes: Sequence[Write]) -> Iterator[Change]:
        left = (self._left(it) for it in writes if it[0].edit or it[0] not in self.failed)
        unseen = {(it[0].asset.kind, it[0].asset.fqn): it for it in left if it}
        progress = Progress("Checking what was written", len(unseen))
        for group in reread(self.server, [write[0].asset for write in unseen.values()]):
            found = [(unseen.pop((it.kind, it.fqn)), it) for it in group]
            for (write, _), outcome in each(found, lambda it: self._verify(*it), progress):
                yield from [self._failure(write, outcome)] if isinstance(outcome, Exception) else outcome
        for kind, fqn in unseen:
            yield Change(fqn, "failed", "OpenMetadata accepted it, but it does not read back; run again", kind)

    def _verify(self, write: Write, stored: StoredAsset) -> list[Change]:
        creation, asset = write[0], stored.load()
        if creation.edit or not write[1:]:
            return [failure for step in write if step.check for failure in step.check(asset)]
        # The creation's check knows nothing of later jobs, so it must not miss a tag that one of them took off.
        if missing := creation.asset.tag_names - stored.tag_names:
            self._edit(write, sent := creation.asset.load())
            asset.tags += [it for it in creation.asset.load().tags if it.tag in missing - sent.tag_names]
        failures = list(creation.check(asset)) if creation.check else []
        # Somebody else may have created it first, and then no edit has reached it yet.
        return failures or apply_edit(self.server, stored.load(), partial(self._edit, write))

    def _edit(self, write: Write, asset: Asset) -> list[str]:
        """Make every job's edit, and return what they could not do."""
        problems: list[str] = []
        for step in write:
            try:
                problems += step.edit(asset) if step.edit else ()
            except OmgovError:
                if not step.is_optional:
                    raise
            if step is not write[-1]:
                self.server.vocabulary.derive(asset)
        return problems

    def _left(self, write: Write) -> Write:
        """The steps that have neither failed nor been held back."""
        return [step for step in write if step not in self.failed]

    def _failure(self, write: Write, error: Exception) -> Change:
        self.failed.update(write)
        return Change.failure(write[0].asset.fqn, error, write[0].asset.kind)


def _required(write: Write) -> Write:
    return [step for step in write if not step.is_optional]
