"""Lets a task hold a whole service. As objects, a table of 20 columns takes 45 to 120 KiB; packed, about 5."""

import pickle
import zlib
from threading import Lock
from typing import Any, cast

from cachetools import LRUCache, cached

from airflow_provider_omgov.openmetadata.entities import Asset, Column

UNPACKED_COLUMNS = 25_000
UNPACKED_ASSETS = 64
"""A few for each thread. Keeping a thousand was slower than unpacking them again."""
_AT_HAND = ("id", "kind", "fqn", "place", "deleted", "updated_at", "location_path", "source", "tag_names")
"""What jobs select, sort and index by needs no unpacking."""


def packed(asset: Asset) -> Asset:
    """A stand-in that reads like the asset. It is only for reading: a change may be lost, so edit its `clone()`."""
    if not asset.columns:
        return asset
    stand_in = _Packed(asset)
    with _lock:
        _unpacked[stand_in] = asset
    return cast(Asset, stand_in)


class _Packed:
    __slots__ = ("content", *_AT_HAND)

    def __init__(self, asset: Asset) -> None:
        self.content = zlib.compress(pickle.dumps(asset.as_json()), level=1)
        for name in _AT_HAND:
            setattr(self, name, getattr(asset, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(_unpack(self), name)


def _room_for(asset: Asset) -> int:
    return min(max(_count(asset.columns), UNPACKED_COLUMNS // UNPACKED_ASSETS), UNPACKED_COLUMNS)


def _count(columns: list[Column]) -> int:
    return len(columns) + sum(_count(column.children) for column in columns if column.children)


_lock = Lock()
_unpacked = LRUCache[_Packed, Asset](UNPACKED_COLUMNS, _room_for)


@cached(_unpacked, key=lambda stand_in: stand_in, lock=_lock)
def _unpack(stand_in: _Packed) -> Asset:
    return Asset.model_validate(pickle.loads(zlib.decompress(stand_in.content)))
