"""An asset as it was read: read-only, and small enough for a task to hold a whole service."""

import pickle
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.state import SourceState
from airflow_provider_omgov.openmetadata.wire import Ref

_Key = TypeVar("_Key")


class IngestedFrom(NamedTuple):
    """The table in a source that an entity stands for."""

    origin: str
    key: str
    uuid: str | None
    version: str | None
    moves: int
    moved_to: str | None
    moved_from: tuple[str, ...]
    holds_snapshots: bool

    @classmethod
    def of(cls, it: SourceState) -> "IngestedFrom":
        old_names = tuple(link.fqn for link in it.moved_from)
        return cls(it.origin, it.key, it.uuid, it.version, it.moves, it.moved_to, old_names, bool(it.former))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StoredAsset:
    """Has at hand what jobs select and sort by. For anything else, and for editing, `load` gives a private copy.

    As objects, a table of 20 columns takes 45 to 120 KiB. Kept like this, it takes about 3.
    """

    kind: str
    id: str
    fqn: str
    place: tuple[str, ...]
    deleted: bool
    updated_at: int
    service_type: str | None
    location_path: str | None
    tag_names: frozenset[str]
    has_columns: bool
    claimants: frozenset[str]
    """Every task that claims a label, a value, an edge or a risk on it."""
    source: IngestedFrom | None
    is_planned: bool
    """Whether it shows changes that are only planned. If its creation is one of them, its id is made up."""
    _content: bytes = field(repr=False)

    @classmethod
    def of(cls, asset: Asset, *, is_planned: bool = False) -> "StoredAsset":
        state = asset.state
        return cls(
            kind=asset.kind,
            id=asset.id,
            fqn=asset.fqn,
            place=asset.place,
            deleted=asset.deleted,
            updated_at=asset.updated_at,
            service_type=asset.service_type,
            location_path=asset.location_path,
            tag_names=frozenset(asset.tag_names),
            has_columns=bool(asset.columns),
            claimants=frozenset((*state.labels, *state.values, *state.handovers, *state.edges, *state.risks)),
            source=IngestedFrom.of(state.source) if state.source else None,
            is_planned=is_planned,
            _content=zlib.compress(pickle.dumps(asset.as_json()), level=1),
        )

    def load(self) -> Asset:
        """A new copy of the whole asset. Changing it changes nothing else."""
        return Asset.model_validate(pickle.loads(zlib.decompress(self._content)))

    @property
    def name(self) -> str:
        return names.split(self.fqn)[-1]

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type=self.kind, fully_qualified_name=self.fqn)


AnyAsset = Asset | StoredAsset
"""For code that needs only what both have, such as the kind, the FQN and the tags' names."""


@dataclass(frozen=True)
class Loading(Mapping[_Key, Asset]):
    """A mapping of stored assets that gives a new copy at each look-up."""

    stored: Mapping[_Key, StoredAsset]

    def __getitem__(self, key: _Key) -> Asset:
        return self.stored[key].load()

    def __contains__(self, key: object) -> bool:
        return key in self.stored

    def __iter__(self) -> Iterator[_Key]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)
