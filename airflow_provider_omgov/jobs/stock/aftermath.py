"""What a workflow did to a service's assets, seen by reading them before and after, and what must be put right."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from airflow_provider_omgov.jobs.edits import describe, plan_edit
from airflow_provider_omgov.jobs.guards import Guard, stored_guards, uphold
from airflow_provider_omgov.model.plan import Change, Step
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server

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
    """Assets come under the service's restrictions, and the tags that the server dropped go back.

    Not only those that were written: a reply may have been lost, or an earlier run may have ended before this step.
    """
    guards = stored_guards(server, service)
    return [
        plan_edit(server, asset, partial(_repair, before.get(key), guards, dbt_tags))
        for key, asset in after.items()
        if asset.fqn in met or key not in before
    ]


def _repair(old: Asset | None, guards: Sequence[Guard], dbt_tags: str | None, asset: Asset) -> list[str]:
    """Only where the server is known to drop tags: any other that is gone, a person took off meanwhile."""
    earlier = old.parts() if old else {}
    for path, part in asset.parts().items():
        if not (was := earlier.get(path)):
            continue
        replaced = {_family(tag) for tag in part.tag_names - was.tag_names}
        for label in was.own_labels:
            lost_to_dbt = dbt_tags and label.is_automated and _family(label.tag) not in {dbt_tags, *replaced}
            if label.tag not in part.tag_names and (lost_to_dbt or _is_retyped(was, part)):
                part.tags.append(label)
    return uphold(guards, asset)


def _is_retyped(old: Labelled, new: Labelled) -> bool:
    if not (isinstance(old, Column) and isinstance(new, Column)):
        return False
    return (old.data_type, old.array_data_type) != (new.data_type, new.array_data_type)


def _family(tag: str) -> str:
    return tag.partition(".")[0]
