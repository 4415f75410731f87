"""What a workflow did to a service's assets, seen by reading them before and after, and what must be put right."""

from collections.abc import Iterator, Sequence

from airflow_provider_omgov.addons.sdk_workflows.process import WorkflowProcess
from airflow_provider_omgov.addons.sdk_workflows.protection import Assets, Lookalikes, Protection
from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import PARENTS, Restriction, apply_restrictions, stored_restrictions
from airflow_provider_omgov.engine.selection import Inventory
from airflow_provider_omgov.engine.summaries import ONLY_STATE, describe
from airflow_provider_omgov.openmetadata.agents import type_of
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import Loading
from airflow_provider_omgov.spec.selector import Selector


def outcomes(before: Assets, after: Assets, written: Sequence[Change], listed: set[str]) -> Iterator[Change]:
    """What became of each asset that the workflow met. A write that the server accepted may have changed nothing."""
    before = Loading({key: it for key, it in before.stored.items() if not it.deleted})
    met = listed | {change.entity for change in written}
    for kind, fqn in after:
        if fqn not in met:
            continue
        asset = after[kind, fqn]
        if not (old := before.get((kind, fqn))):
            yield Change(fqn, "created", f"{len(asset.columns)} columns" if asset.columns else "", kind)
        elif (old.version, old.updated_at) != (asset.version, asset.updated_at):
            parts = asset.parts()
            kept = {path: path for path in old.parts() if path in parts}
            yield Change(fqn, "updated", describe(old, asset, kept).removesuffix(ONLY_STATE), kind)
        else:
            yield Change(fqn, "unchanged", kind=kind)
    yield from (Change(fqn, "deleted", kind=kind) for kind, fqn in before.keys() - after.keys())
    yield from (it for it in written if it.detail or ((key := (it.kind, it.entity)) not in after and key not in before))


def repairs(
    server: Server, service: str, before: Assets, after: Assets, process: WorkflowProcess, dbt_tags: str | None
) -> list[Step | Change]:
    """The edits that could not be part of the workflow's own writes.

    They cover every asset that it met, written or not: a reply may have been lost, or an earlier run may have ended
    before this step.
    """
    restrictions, lookalikes = stored_restrictions(server, service), Lookalikes(before.values())
    protection = Protection(server, lambda _: lookalikes)
    met = process.listed | {change.entity for change in process.changes}

    def repair(asset: Asset) -> list[str]:
        if old := before.get((asset.kind, asset.fqn)):
            _restore_labels(old, asset, dbt_tags)
        elif asset.state.sensitive_gone:  # only now is it known which of its lookalikes the source still has
            protection.note_inherited_tags(asset, still_there=process.listed)
        protection.settle(asset)
        return apply_restrictions(restrictions, asset)

    touched = (asset for key, asset in after.stored.items() if asset.fqn in met or key not in before)
    edits: list[Step | Change] = [plan_edit(server, asset, repair) for asset in touched]
    if any(restriction.select.exclude for restriction in restrictions):
        edits += _open_new_parents(server, service, restrictions, before)
    return edits


def _restore_labels(old: Asset, asset: Asset, dbt_tags: str | None) -> None:
    """Put back the labels that the server drops for dbt or a changed column. Any other, a person has taken off."""
    earlier = {path.casefold(): part for path, part in old.parts().items()} | old.parts()
    for path, part in asset.parts().items():
        if not (was := earlier.get(path) or earlier.get(path.casefold())):
            continue
        replaced = {_family(tag) for tag in part.tag_names - was.tag_names}
        is_changed = _identity(was) != _identity(part)
        for label in was.own_labels:
            lost_to_dbt = dbt_tags and label.is_automated and _family(label.tag) != dbt_tags
            if label.tag not in part.tag_names and _family(label.tag) not in replaced and (lost_to_dbt or is_changed):
                part.tags.append(label)


def _open_new_parents(
    server: Server, service: str, restrictions: Sequence[Restriction], before: Assets
) -> Iterator[Step | Change]:
    """A new service, database or schema starts hidden. It is opened if it has come to hold an excluded asset."""
    inventory = Inventory.read(server, Selector(service=service))
    contents = [asset.place for asset in inventory.assets]
    not_new = {asset.place[:depth] for asset in before.stored.values() for depth in range(1, len(asset.place))}

    def edit(parent: Asset) -> list[str]:
        for restriction in restrictions:
            if restriction.covers(parent) and not restriction.covers(parent, contents):
                restriction.lift(parent)
        return apply_restrictions(restrictions, parent, contents)

    for parent in inventory.with_parents(server):
        is_new = parent.kind in PARENTS and parent.place not in not_new
        if is_new and isinstance(step := plan_edit(server, parent, edit), Step):
            yield step


def _identity(part: Labelled) -> object:
    return (part.name, type_of(part)) if isinstance(part, Column) else None


def _family(tag: str) -> str:
    return tag.partition(".")[0]
