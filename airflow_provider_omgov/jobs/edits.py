"""Turns an edit of an asset into a step of a plan, and into words."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from airflow_provider_omgov.model.errors import OmgovError
from airflow_provider_omgov.model.plan import Change, Step
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset, Labelled, own
from airflow_provider_omgov.openmetadata.patch import DEFINITION, difference, essence
from airflow_provider_omgov.openmetadata.server import Server

Edit = Callable[[Asset], Sequence[str]]
"""Changes the asset that it is given, and returns what it could not do. The rest is written all the same."""


def plan_edit(server: Server, asset: Asset, edit: Edit, needs: Sequence[Step] = ()) -> Step | Change:
    draft = asset.clone()
    try:
        problems = edit(draft)
        operations = difference(asset, draft)
    except OmgovError as error:
        return Change.failure(asset.fqn, error, asset.kind)
    if not operations:
        return refusal(asset, problems) if problems else Change(asset.fqn, "unchanged", kind=asset.kind)
    planned = Change(asset.fqn, "updated", describe(asset, draft), asset.kind)
    change = refusal(asset, problems) if problems else planned
    return Step([change], lambda: apply_edit(server, asset, edit), needs=needs, content=essence(operations))


def apply_edit(server: Server, asset: Asset, edit: Edit) -> list[Change]:
    """After a conflict the edit runs again, and may meet a problem that the plan did not."""
    attempts: list[Sequence[str]] = []
    server.assets.update(asset, lambda draft: attempts.append(edit(draft)))
    return [refusal(asset, attempts[-1])] if attempts[-1] else []


def refusal(asset: Asset, problems: Sequence[str]) -> Change:
    return Change(asset.fqn, "failed", "; ".join(problems), asset.kind, permanent=True)


def describe(before: Asset, after: Asset) -> str:
    return "; ".join(_differences(before, after)) or "this provider's own notes"


def listed(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def _differences(before: Asset, after: Asset) -> Iterator[str]:
    old, new = before.columns_by_path(), after.columns_by_path()
    kept = [path for path in new if path in old]
    columns = {
        "new columns": [path for path in new if path not in old],
        "columns gone": [_with_tags(path, old[path]) for path in old if path not in new],
        "retyped": [path for path in kept if _type(old[path]) != _type(new[path])],
        "descriptions of": [path for path in kept if (old[path].description or "") != (new[path].description or "")],
    }
    yield from (f"{what} {listed(paths)}" for what, paths in columns.items() if paths)
    if kept != [path for path in old if path in new]:
        yield "column order"

    old_labels, new_labels = _labels(before, kept), _labels(after, new)
    for sign, labels in (("+", new_labels - old_labels), ("-", old_labels - new_labels)):
        if labels:
            yield listed(sign + tag + (f" on {names.dotted(path)}" if path else "") for path, tag in sorted(labels))

    if (before.description or "") != (after.description or ""):
        yield "description"
    for field in ("owners", "domains"):
        old_refs, new_refs = (own(getattr(asset, field)) for asset in (before, after))
        if [ref.id for ref in old_refs] != [ref.id for ref in new_refs]:
            yield f"{field} {listed(ref.name or ref.id for ref in new_refs) or 'removed'}"
    for field in sorted(DEFINITION):
        if getattr(before, field) != getattr(after, field):
            yield field.replace("_", " ")
    yield from (
        f"{name} = {value}" for name, value in after.custom_properties.items() if before.extension.get(name) != value
    )


def _labels(asset: Asset, paths: Iterable[str]) -> set[tuple[str, str]]:
    parts = asset.parts()
    return {(path, label.tag) for path in ("", *paths) for label in parts[path].own_labels}


def _type(column: Labelled) -> str:
    return str(column.model_dump(include={"data_type", "data_type_display"})).lower()


def _with_tags(path: str, column: Labelled) -> str:
    return f"{path} (had {', '.join(sorted(column.tag_names))})" if column.tags else path
