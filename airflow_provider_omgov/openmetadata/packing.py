"""Lets a task hold a whole service. As objects, a table of 20 columns takes 45 to 120 KiB; packed, about 5."""

import pickle
import zlib
from threading import Lock
from typing import Any, cast

from cachetools import LRUCache, cached

from airflow_provider_omgov.openmetadata.entities import Asset

UNPACKED_COLUMNS = 25_000
"""So many stay unpacked, which spares a thousand ordinary tables the time of unpacking."""


def packed(asset: Asset) -> Asset:
    """A stand-in that reads like the asset. It is only for reading: a change may be lost, so edit its `clone()`."""
    if not asset.columns:
        return asset
    stand_in = _Packed(asset)
    with _lock:
        _unpacked[stand_in] = asset
    return cast(Asset, stand_in)


class _Packed:
    __slots__ = ("content", "deleted", "fqn", "id", "kind", "location_path", "place", "source", "updated_at")

    def __init__(self, asset: Asset) -> None:
        self.content = zlib.compress(pickle.dumps(asset.as_json()), level=1)
        # What jobs sort, index and search by needs no unpacking.
        self.id, self.kind, self.fqn, self.place = asset.id, asset.kind, asset.fqn, asset.place
        self.deleted, self.updated_at, self.location_path = asset.deleted, asset.updated_at, asset.location_path
        self.source = asset.source

    def __getattr__(self, name: str) -> Any:
        return getattr(_unpack(self), name)


def _room_for(asset: Asset) -> int:
    """Nested columns count, and the asset itself weighs as much as three."""
    return min(len(asset.columns_by_path()) + 3, UNPACKED_COLUMNS)


_lock = Lock()
_unpacked = LRUCache[_Packed, Asset](UNPACKED_COLUMNS, _room_for)


@cached(_unpacked, key=lambda stand_in: stand_in, lock=_lock)
def _unpack(stand_in: _Packed) -> Asset:
    return Asset.model_validate(pickle.loads(zlib.decompress(stand_in.content)))
