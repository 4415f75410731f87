"""Tells the names of fields from keys that are data, such as ids and e-mail addresses."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from airflow_provider_omgov.sources import detection
from airflow_provider_omgov.sources.files.json.values import NULL, OTHER_KEYS

_LONGEST_NAME = 128
_MOST_FIELDS, _MOST_RARE_COLUMNS = 200, 1_000
_MOST_ALIKE = 20
_LIKE_AN_ID = re.compile(r"^[\W\d_]*$|(\d\D*){5}|\w@\w|://|^/|^(?=.*\d)[0-9a-f]{8,}$", re.IGNORECASE)


def field_names(objects: Sequence[Mapping[str, Any]], *, are_rows: bool) -> list[str]:
    """The keys that become columns, in the order in which they first appear. The catalog shows them to everybody."""
    counts = Counter(chain.from_iterable(objects))
    common = {key for key, count in counts.items() if 2 * count > len(objects) and (count > 1 or are_rows)}
    ids = {key for key in counts if len(key) > _LONGEST_NAME or _LIKE_AN_ID.search(key)}
    if are_rows and len(objects) > 1 and len(ids) <= _MOST_FIELDS:  # such as a column for each year
        ids -= common
    kinds = () if are_rows else {type(value) for it in objects for value in it.values()} - {NULL}
    is_alike = len(kinds) == 1 or kinds == {int, float}
    rare, once = counts.keys() - common, {key for key, count in counts.items() if count == 1}
    with_own_key = sum(not once.isdisjoint(it) for it in objects)
    is_keyed_by_data = (
        with_own_key >= max(4, len(objects) / 4)  # new keys keep coming
        or len(ids) > max(1, len(ids | rare) / 2)
        or len(rare) > (_MOST_RARE_COLUMNS if are_rows else _MOST_FIELDS)
        or (is_alike and len(counts) > (_MOST_FIELDS if common or len(objects) == 1 else _MOST_ALIKE))
    )
    if is_keyed_by_data and is_alike:
        return []
    names: dict[str, str] = {}
    for key in counts:
        if key not in ids and (key in common or not is_keyed_by_data) and _may_be_shown(key):
            names.setdefault(key.strip().casefold(), key)  # the server does not tell `ID` from `id`
    return list(names.values())


def _may_be_shown(key: str) -> bool:
    is_legal = key.strip() and key.isprintable() and len(key) <= _LONGEST_NAME and key != OTHER_KEYS
    return bool(is_legal) and not any(detection.find(key))
