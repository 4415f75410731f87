"""Says in words how an edit changes an asset."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from airflow_provider_omgov.engine.provenance.overwrites import Overwrite
from airflow_provider_omgov.engine.provenance.rule import who
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.descriptions import gist
from airflow_provider_omgov.openmetadata.entities import Asset, Labelled, own
from airflow_provider_omgov.openmetadata.patch import DEFINITION

ONLY_STATE = "this provider's own notes"


def describe(before: Asset, after: Asset, new_paths: Mapping[str, str] | None = None) -> str:
    """`new_paths` says what the columns have become, where that is not what they were."""
    moves = new_paths or {path: path for path in before.parts()}
    return "; ".join((*_of_columns(before, after, moves), *_of_asset(before, after))) or ONLY_STATE


def describe_overwrites(overwrites: Sequence[Overwrite]) -> Iterator[str]:
    """One phrase for the people's values that are overwritten, and one for those that are restored."""
    for verb in sorted({it.verb for it in overwrites}):
        yield f"{verb} the {listed(it.what for it in overwrites if it.verb == verb)} that {who(())} set"


def listed(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def _of_columns(before: Asset, after: Asset, moves: Mapping[str, str]) -> Iterator[str]:
    old, new = before.parts(), after.parts()
    kept = {now: old[was] for was, now in moves.items()}
    changed = {path: was for path, was in kept.items() if vars(was) != vars(new[path])}
    redescribed = [path for path, was in changed.items() if _text(was) != _text(new[path])]
    columns = {
        "new columns": [path for path in new if path not in kept],
        "columns gone": [_with_tags(path, old[path]) for path in old if path not in moves],
        "renamed": [f"{was} to {now}" for was, now in moves.items() if old[was].name != new[now].name],
        "retyped": [path for path, was in changed.items() if _type(was) != _type(new[path])],
        "description of": [path or "the asset" for path in redescribed if _text(new[path])],
        "description removed from": [path or "the asset" for path in redescribed if not _text(new[path])],
    }
    yield from (f"{what} {listed(paths)}" for what, paths in columns.items() if paths)
    if [path for path in new if path in kept] != [moves[path] for path in old if path in moves]:
        yield "column order"
    old_labels, new_labels = _labels(kept), _labels(new)
    for sign, labels in (("+", new_labels - old_labels), ("-", old_labels - new_labels)):
        if labels:
            yield listed(sign + tag + (f" on {names.dotted(path)}" if path else "") for path, tag in sorted(labels))
    if waiting := {tag for _, tag in _waiting(new) - _waiting(old)}:
        yield f"{listed(sorted(waiting))} waits for approval"


def _of_asset(before: Asset, after: Asset) -> Iterator[str]:
    old, new = _values(before), _values(after)
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield f"{name} {f'= {new[name]}' if name in new else 'removed'}" + f" (was {old.get(name)})" * (name in old)
    yield from (it.replace("_", " ") for it in sorted(DEFINITION) if getattr(before, it) != getattr(after, it))


def _values(asset: Asset) -> dict[str, object]:
    links = {field: own(getattr(asset, field)) for field in ("owners", "domains")}
    links["data products"] = own(asset.data_products)
    named = {field: ", ".join(sorted(ref.name or ref.id for ref in refs)) for field, refs in links.items() if refs}
    certified = {"certification": asset.certification.tag_label.tag} if asset.certification else {}
    return asset.custom_properties | named | certified


def _labels(parts: Mapping[str, Labelled]) -> set[tuple[str, str]]:
    return {(path, label.tag) for path, part in parts.items() for label in part.stored_labels}


def _waiting(parts: Mapping[str, Labelled]) -> set[tuple[str, str]]:
    return {(path, label.tag) for path, part in parts.items() for label in part.tags if label.waiting_for}


def _text(part: Labelled) -> str:
    return gist(part.description)


def _type(column: Labelled) -> str:
    return str(column.model_dump(include={"data_type", "data_type_display"})).lower()


def _with_tags(path: str, column: Labelled) -> str:
    return f"{path} (had {', '.join(sorted(column.tag_names))})" if column.tags else path
