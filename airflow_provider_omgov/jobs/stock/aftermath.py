"""What a workflow did to a service's assets, seen by reading them before and after, and what must be put right."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from airflow_provider_omgov.jobs.edits import describe, plan_edit
from airflow_provider_omgov.jobs.guards import PARENTS, Guard, stored_guards, uphold
from airflow_provider_omgov.jobs.selection import Inventory
from airflow_provider_omgov.jobs.stock.protection import Protection
from airflow_provider_omgov.model.plan import Change, Step
from airflow_provider_omgov.model.selector import Selector
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stock_runs import type_of

Assets = Mapping[tuple[str, str], Asset]
"""By kind and FQN."""


def assets_in(server: Server, service: Asset | None) -> Assets:
    if not service:
        return {}
    lists = [(service, kind) for kind in ASSETS_OF_SERVICE[service.kind]]
    if service.kind == "databaseService":
        lists = [*((it, "table") for it in server.assets.inside(service, "database")), (service, "storedProcedure")]
    return {(kind, it.fqn): it for parent, kind in lists for it in server.assets.inside(parent, kind)}


def outcomes(before: Assets, after: Assets, written: Sequence[Change], listed: set[str]) -> Iterator[Change]:
    """A write that the server accepted may have changed nothing. Assets that the workflow never met are left out."""
    met = listed | {change.entity for change in written}
    for (kind, fqn), asset in after.items():
        if fqn not in met:
            continue
        if not (old := before.get((kind, fqn))):
            yield Change(fqn, "created", f"{len(asset.columns)} columns" if asset.columns else "", kind)
        elif (old.version, old.updated_at) != (asset.version, asset.updated_at):
            parts = asset.parts()
            kept = {path: path for path in old.parts() if path in parts}
            yield Change(fqn, "updated", describe(old, asset, kept).removesuffix("this provider's own notes"), kind)
        else:
            yield Change(fqn, "unchanged", kind=kind)
    yield from (Change(fqn, "deleted", kind=kind) for kind, fqn in before.keys() - after.keys())
    yield from (it for it in written if it.detail or ((key := (it.kind, it.entity)) not in after and key not in before))


def repairs(
    server: Server, service: str, before: Assets, after: Assets, met: set[str], dbt_tags: str | None
) -> list[Step | Change]:
    """The edits that could not be part of the workflow's own writes.

    They cover every asset that it met, written or not: a reply may have been lost, or an earlier run may have ended
    before this step.
    """
    guards, protection = stored_guards(server, service), Protection(server)
    edits = [
        plan_edit(server, asset, partial(_repair, before.get(key), guards, protection, dbt_tags))
        for key, asset in after.items()
        if asset.fqn in met or key not in before
    ]
    if any(guard.select.exclude for guard in guards):
        edits += _open_new_parents(server, service, guards, before)
    return edits


def _repair(
    old: Asset | None, guards: Sequence[Guard], protection: Protection, dbt_tags: str | None, asset: Asset
) -> list[str]:
    if old:
        _restore_labels(old, asset, dbt_tags)
    protection.settle(asset)
    return uphold(guards, asset)


def _restore_labels(old: Asset, asset: Asset, dbt_tags: str | None) -> None:
    """Only where the server is known to drop tags: any other that is gone, a person took off meanwhile."""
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


def _open_new_parents(server: Server, service: str, guards: Sequence[Guard], before: Assets) -> Iterator[Step | Change]:
    """A new service, database or schema starts hidden. It is opened if it has come to hold an excluded asset."""
    inventory = Inventory.read(server, Selector(service=service))
    contents = [asset.place for asset in inventory.assets]
    not_new = {asset.place[:depth] for asset in before.values() for depth in range(1, len(asset.place))}

    def edit(parent: Asset) -> list[str]:
        for guard in guards:
            if guard.covers(parent) and not guard.covers(parent, contents):
                guard.lift(parent)
        return uphold(guards, parent, contents)

    for parent in inventory.with_parents(server):
        if (
            parent.kind in PARENTS
            and parent.place not in not_new
            and isinstance(step := plan_edit(server, parent, edit), Step)
        ):
            yield step


def _identity(part: Labelled) -> object:
    return (part.name, type_of(part)) if isinstance(part, Column) else None


def _family(tag: str) -> str:
    return tag.partition(".")[0]
