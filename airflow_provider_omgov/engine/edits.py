"""Steps that create or edit one asset. The engine merges those of all the jobs of a run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from sys import intern

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import OmgovError
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.provenance.overwrites import Overwrite, of_labels
from airflow_provider_omgov.engine.summaries import describe, describe_overwrites, listed
from airflow_provider_omgov.openmetadata.drafts import Draft, draft_of
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.patch import difference, essence
from airflow_provider_omgov.openmetadata.properties import Property
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset

Edit = Callable[[Asset], Sequence[str]]
"""Changes the asset that it is given, and returns what it could not do. The rest is written all the same.

It runs again when the asset is written, perhaps as part of its creation, so it must not go by the asset's id.
"""
ReadBack = Callable[[Asset], Iterable[Change]]
"""Gives the failures that an asset shows when it is read back."""


@dataclass(frozen=True, eq=False, kw_only=True, slots=True)
class AssetStep(Step):
    """One job's part in the write of an asset.

    Its own `write` serves a plan that is applied as it is. In a merged plan, `AssetWriter` writes all parts at once.
    """

    asset: StoredAsset
    edit: Edit | None = None
    """None for the step that creates the asset."""
    check: ReadBack | None = None
    in_bulk: bool = False
    """Whether the table may be created along with others. That goes over one that another run has just made."""
    after: Sequence[StoredAsset] = ()
    """Assets whose ids the edit needs, so that they are created first."""
    hides: bool = False
    """Whether the edit restricts the asset. If it is held back, a new asset is not created."""
    is_optional: bool = False
    """Whether the edit is made only along with another write. A later step of its job makes it otherwise."""


@dataclass(frozen=True, slots=True)
class _Write:
    """What a step does: an edit, or else the creation. A large plan has no room for the same as closures."""

    server: Server
    asset: StoredAsset
    edit: Edit | None = None

    def __call__(self) -> list[Change] | None:
        if self.edit:
            return apply_edit(self.server, self.server.assets.latest(self.asset).load(), self.edit)
        self.server.assets.create(self.asset.load())
        return None

    def drafts(self) -> list[Draft]:
        draft = self.asset.load()
        if self.edit:
            self.edit(draft)
        return [draft_of(draft, self.asset.load() if self.edit else None)]


def plan_edit(
    server: Server,
    asset: StoredAsset,
    edit: Edit,
    needs: Sequence[Step] = (),
    check: ReadBack | None = None,
    overwrites: Callable[[Asset, Asset], Iterable[Overwrite]] = lambda *_: (),
) -> AssetStep | Change:
    """The step for an edit that would change the asset, or else the finding that it would not.

    `overwrites` compares the fields that the edit keeps, before and after it.
    """
    before, draft = asset.load(), asset.load()
    try:
        problems = edit(draft)
        server.assets.settle_terms(before, draft)
        operations = difference(before, draft)
    except OmgovError as error:
        return Change.failure(asset.fqn, error, asset.kind)
    if not operations:
        return refusal(asset, problems) if problems else _with_nothing_to_write(draft)
    of_people = list(describe_overwrites([*overwrites(before, draft), *of_labels(before, draft)]))
    planned = Change(asset.fqn, "updated", intern("; ".join((describe(before, draft), *of_people))), asset.kind)
    return AssetStep(
        [refusal(asset, [*problems, *of_people]) if problems else planned],
        write := _Write(server, asset, edit),
        needs=needs,
        content=digest(essence(operations), length=32),
        drafts=write.drafts,
        asset=asset,
        edit=edit,
        check=check,
    )


def _with_nothing_to_write(asset: Asset) -> Change:
    """An asset counts as skipped for as long as a term that a task gives it waits for approval."""
    claimed = {tag for tags in asset.state.labels.values() for tag in tags}
    if waiting := sorted(claimed & {label["tagFQN"] for labels in asset.state.waiting.values() for label in labels}):
        return Change(asset.fqn, "skipped", f"{listed(waiting)} waits for approval in its glossary", asset.kind)
    return Change(asset.fqn, "unchanged", kind=asset.kind)


def plan_creation(
    server: Server,
    asset: Asset,
    change: Change,
    *,
    counted: bool = True,
    in_bulk: bool = False,
    check: ReadBack | None = None,
) -> AssetStep:
    """The step that creates an asset, unless somebody else has by then."""
    new = StoredAsset.of(asset, is_planned=True)
    return AssetStep(
        [change],
        write := _Write(server, new),
        counted=counted,
        content=digest(asset.as_json()),
        drafts=write.drafts,
        asset=new,
        in_bulk=in_bulk,
        check=check,
    )


def apply_edit(server: Server, asset: Asset, edit: Edit) -> list[Change]:
    """Write an edit, and return what it could not do. After a conflict it runs again, and may meet a new problem."""
    attempts: list[Sequence[str]] = []
    server.assets.update(asset, lambda draft: attempts.append(edit(draft)))
    return [refusal(asset, attempts[-1])] if attempts[-1] else []


def define_property(server: Server, kind: str, wanted: Property, description: str) -> Iterator[Step]:
    """The step, if one is needed, that must come before an edit sets this custom property."""
    if wanted.name not in server.properties.of(kind):
        change = Change(f"{kind}.{wanted.name}", "created", wanted.type, "property")
        yield Step([change], lambda: server.properties.define(kind, wanted, description), counted=False)


def refusal(asset: AnyAsset, problems: Sequence[str]) -> Change:
    """The failure for what an edit could not do."""
    return Change(asset.fqn, "failed", "; ".join(problems), asset.kind, permanent=True)
