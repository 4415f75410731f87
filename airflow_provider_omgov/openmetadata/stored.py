"""An asset as it was read: read-only, and small enough for a task to hold a whole service."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple, TypeVar

from airflow_provider_omgov.common.spool import Spooled
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import KINDS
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
        origin, key, uuid = intern(it.origin), intern(it.key), it.uuid and intern(it.uuid)
        return cls(origin, key, uuid, it.version, it.moves, it.moved_to, old_names, bool(it.former))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class StoredAsset:
    """Has at hand what jobs select and sort by. For anything else, and for editing, `load` gives a private copy.

    As objects, a table of 20 columns takes 45 to 120 KiB. Kept like this, any table takes less than 1: its content
    is spooled, and it shares its texts with other tables and with its own other versions.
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
    claimed_tags: frozenset[tuple[str, str]]
    """Each claimant with each tag that it claims."""
    edge_claimants: frozenset[str]
    risk_claimants: frozenset[str]
    source: IngestedFrom | None
    is_planned: bool
    """Whether it shows changes that are only planned. If its creation is one of them, its id is made up."""
    _content: Spooled[dict[str, Any]] = field(repr=False)

    @classmethod
    def of(cls, asset: Asset, *, is_planned: bool = False) -> "StoredAsset":
        return cls._of(asset, asset.as_json(), is_planned)

    @classmethod
    def from_reply(cls, kind: str, reply: dict[str, Any]) -> "StoredAsset":
        """Leaves the columns unparsed until `load`, as most of a listing is often of no interest."""
        if KINDS[kind].columns_at == ("columns",):
            head = Asset.from_reply(kind, reply | {"columns": None})
            if not head.state.waiting:  # those labels are shown on their columns
                return cls._of(head, head.as_json() | {"columns": reply.get("columns") or []}, is_planned=False)
        return cls.of(Asset.from_reply(kind, reply))

    @classmethod
    def _of(cls, asset: Asset, content: dict[str, Any], is_planned: bool) -> "StoredAsset":
        state = asset.state
        return cls(
            kind=intern(asset.kind),
            id=intern(asset.id),
            fqn=intern(asset.fqn),
            place=tuple(map(intern, asset.place)),
            deleted=asset.deleted,
            updated_at=asset.updated_at,
            service_type=asset.service_type and intern(asset.service_type),
            location_path=asset.location_path and intern(asset.location_path),
            tag_names=_shared(frozenset(asset.tag_names)),
            has_columns=bool(content.get("columns")),
            claimants=_shared(frozenset((*state.labels, *state.values, *state.handovers, *state.edges, *state.risks))),
            claimed_tags=_shared(frozenset((name, tag) for name, tags in state.labels.items() for tag in tags)),
            edge_claimants=_shared(frozenset(state.edges)),
            risk_claimants=_shared(frozenset(state.risks)),
            source=IngestedFrom.of(state.source) if state.source else None,
            is_planned=is_planned,
            _content=Spooled(content),
        )

    def load(self) -> Asset:
        """A new copy of the whole asset. Changing it changes nothing else."""
        return Asset.model_validate(self._content.load())

    @property
    def name(self) -> str:
        return names.split(self.fqn)[-1]

    @property
    def ref(self) -> Ref:
        return Ref(id=self.id, type=self.kind, fully_qualified_name=self.fqn)


@lru_cache(maxsize=4096)
def _shared(members: frozenset[Any]) -> frozenset[Any]:
    """An equal set that was seen before, if any."""
    return members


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
