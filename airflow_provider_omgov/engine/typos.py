"""Finds a slip among a selector's names, which the others would hide by matching."""

from collections.abc import Iterable, Iterator

from airflow_provider_omgov.common.suggestions import typo_hint
from airflow_provider_omgov.spec.globs import Globs, as_tuple, is_plain
from airflow_provider_omgov.spec.selector import Place, is_named


def slips(kind: str, globs: Globs, places: Iterable[Place]) -> Iterator[str]:
    """Plain names that nothing has, where something that the globs leave out has nearly that name.

    Any other may simply be yet to come. `places` are read only until every name is found.
    """
    missing = [name for name in as_tuple(globs) if is_plain(name)]
    seen: set[Place] = set()
    for place in places if missing else ():
        if place not in seen:
            seen.add(place)
            if is_named(place, missing) and not (missing := [it for it in missing if not is_named(place, it)]):
                return
    left_out = {it for place in seen if not is_named(place, globs) for it in (place[-1], ".".join(place))}
    for name in missing:
        if hint := typo_hint(name, left_out):
            yield f'no {kind} is named "{name}"{hint}'
