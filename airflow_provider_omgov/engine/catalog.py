"""The view of OpenMetadata that the jobs of one run share."""

from collections.abc import Iterable, Iterator
from typing import Any

from airflow_provider_omgov.common.spool import SpooledDict
from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.access_drafts import AccessWithDrafts
from airflow_provider_omgov.openmetadata.assets import Assets
from airflow_provider_omgov.openmetadata.drafts import Drafts, drafted_asset, is_made_up
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import KINDS, OUR_SERVICE_TYPES, PARENT_KIND
from airflow_provider_omgov.openmetadata.overlays import (
    HttpWithDrafts,
    LineageWithDrafts,
    PeopleWithDrafts,
    PipelinesWithDrafts,
    UnitsWithDrafts,
    VocabularyWithDrafts,
)
from airflow_provider_omgov.openmetadata.properties import Properties
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset

_Key = tuple[str, str]
"""A kind and an FQN."""


class Catalog(Server):
    """OpenMetadata as it will be once the plans made so far are applied.

    While jobs plan, each asset is read once, and is shown with the drafts of earlier plans on top. So a job plans
    against what earlier jobs will create, and a dry run is the same plan, not applied. Once writing starts, every read
    goes to the server, since a write must see people's latest edits.
    """

    def __init__(self, server: Server, drafts: Drafts | None = None) -> None:
        """`drafts` are those of earlier tasks of the same dry run."""
        self._drafts = drafts or Drafts()
        super().__init__(http := HttpWithDrafts(server.http, self._drafts))
        self.access: AccessWithDrafts = AccessWithDrafts(http)
        self.people = PeopleWithDrafts(http)
        self.units = UnitsWithDrafts(http, self.people)
        self.vocabulary: VocabularyWithDrafts = VocabularyWithDrafts(http)
        self.assets = self._view = _AssetView(http, self.properties, self.vocabulary)
        self.lineage = LineageWithDrafts(http)
        self.pipelines = PipelinesWithDrafts(http, self.properties)
        self.shared: dict[type, Any] = {}
        """By its type, what else several jobs of the run have in common."""

    def hold(self, plan: Plan) -> None:
        """Show what this plan would write to the jobs that plan after it."""
        self._drafts.extend(draft for step in plan.steps for draft in step.drafts())
        self.vocabulary.forget()

    def assets_read(self) -> Iterable[StoredAsset]:
        """Each asset that planning has read, as it is stored."""
        return self._view.read_so_far().values()

    def planned_values(self, field: str) -> dict[_Key, Any]:
        """For each entity on which the plans so far set this field, the JSON of its last value."""
        drafts = self._drafts
        keys = ((kind, name) for kind in drafts.counts for name in drafts.names(kind))
        return {key: it[field] for key in keys for it in drafts.differences(*key) if field in it}

    def planned_changes(self, mentioning: str) -> Iterator[tuple[Asset | None, Asset | None]]:
        """Each asset whose drafts hold this text: as it is stored, and as it will be."""
        return self._view.changes(mentioning)

    def start_writing(self) -> None:
        """From now on, show only what the server has."""
        self._drafts.clear()
        self._view.stop_planning()
        self.access.stop_planning()
        self.vocabulary.stop_planning()


class _AssetView(Assets):
    """While jobs plan, keeps what was read and shows drafts on top. Then it keeps only the replies to writes."""

    _vocabulary: VocabularyWithDrafts

    def __init__(self, http: HttpWithDrafts, properties: Properties, vocabulary: VocabularyWithDrafts) -> None:
        super().__init__(http, properties, vocabulary)
        self._live, self._drafts, self._is_planning = Assets(http, properties, vocabulary), http.drafts, True
        # These two are also keyed by whether deleted assets were asked for.
        self._found: dict[tuple[_Key, bool], StoredAsset | None] = {}
        self._listings: dict[tuple[_Key, bool], dict[str, StoredAsset]] = {}
        """By the kind that was listed, and the FQN of the parent."""
        self._drafted: dict[_Key, tuple[int, StoredAsset | None]] = {}
        """Each asset with drafts, and how many of them it shows."""
        self._service_names: list[str] | None = None
        self._replies: SpooledDict[_Key, Any] = SpooledDict()

    def read(self, asset: AnyAsset, *, deleted_too: bool = False) -> Asset:
        if self._is_planning and asset.fqn not in self._drafts.names(asset.kind):
            return self._live.read(asset, deleted_too=deleted_too)
        return super().read(asset, deleted_too=deleted_too)

    def read_so_far(self) -> dict[_Key, StoredAsset]:
        listed = (it for listing in self._listings.values() for it in listing.values())
        return {(it.kind, it.fqn): it for it in (*self._found.values(), *listed) if it}

    def changes(self, mentioning: str) -> Iterator[tuple[Asset | None, Asset | None]]:
        for kind in KINDS:
            for fqn in self._drafts.mentioning(kind, mentioning):
                stored = self._stored(kind, fqn, deleted_too=True)
                yield stored.load() if stored else None, self.find(kind, fqn, deleted_too=True)

    def stop_planning(self) -> None:
        self._is_planning = False
        for known in (self._found, self._listings, self._drafted):
            known.clear()

    def find(self, kind: str, fqn: str, *, deleted_too: bool = False) -> Asset | None:
        if not self._is_planning:
            return super().find(kind, fqn, deleted_too=deleted_too)
        found = self.find_stored(kind, fqn, deleted_too=deleted_too)
        return found.load() if found else None

    def find_stored(self, kind: str, fqn: str, *, deleted_too: bool = False) -> StoredAsset | None:
        if not self._is_planning:
            return super().find_stored(kind, fqn, deleted_too=deleted_too)
        fqn = names.as_listed(fqn)
        stored = self._stored(kind, fqn, deleted_too)
        if stored is None and fqn in self._drafts.names(kind):  # one of them may restore it
            stored = self._stored(kind, fqn, deleted_too=True)
        found = self._with_drafts(kind, fqn, stored)
        return found if found and (deleted_too or not found.deleted) else None

    def inside(self, parent: AnyAsset, kind: str, *, deleted_too: bool = False) -> Iterator[StoredAsset]:
        if not self._is_planning:
            return super().inside(parent, kind, deleted_too=deleted_too)
        prefix = f"{parent.fqn}."
        drafted = sorted(fqn for fqn in self._drafts.names(kind) if fqn.startswith(prefix))
        stored = self._listing(parent, kind, deleted_too)
        if not stored.keys() >= {*drafted}:
            stored = self._listing(parent, kind, deleted_too=True)
        fqns = dict.fromkeys((*(fqn for fqn in stored if fqn.startswith(prefix)), *drafted))
        shown = (self._with_drafts(kind, fqn, stored.get(fqn)) for fqn in fqns)
        return (it for it in shown if it and (deleted_too or not it.deleted))

    def everywhere(self, kind: str) -> Iterator[StoredAsset]:
        drafted = self._drafts.names(kind)
        yield from (it for it in super().everywhere(kind) if it.fqn not in drafted)
        yield from filter(None, (self.find_stored(kind, fqn) for fqn in drafted))

    def service_names(self) -> list[str]:
        planned = (names.split(fqn)[0] for fqn in self._drafts.names("databaseService"))
        if self._service_names is None or not self._is_planning:
            self._service_names = super().service_names()
        return list(dict.fromkeys((*self._service_names, *planned)))

    def latest(self, asset: StoredAsset) -> StoredAsset:
        if reply := self._replies.get((asset.kind, asset.fqn)):
            return StoredAsset.from_reply(asset.kind, reply)
        return super().latest(asset)

    def _written(self, asset: Asset, reply: Any) -> None:
        if reply:  # most are never needed, so they are parsed later
            self._replies[asset.kind, asset.fqn] = reply | {"connection": None}  # a service's secrets

    def _stored(self, kind: str, fqn: str, deleted_too: bool) -> StoredAsset | None:
        """What the server has, from an earlier read or listing if there was one."""
        if (listing := self._covering(kind, names.parent(fqn), deleted_too)) is not None:
            return listing.get(fqn)
        for key in (((kind, fqn), True), ((kind, fqn), deleted_too)):
            if key in self._found:
                return self._found[key]
        asset = super().find(kind, fqn, deleted_too=deleted_too)
        return self._found.setdefault(((kind, fqn), deleted_too), StoredAsset.of(asset) if asset else None)

    def _listing(self, parent: AnyAsset, kind: str, deleted_too: bool) -> dict[str, StoredAsset]:
        """The stored assets in this parent or in one above it, by FQN."""
        if (listing := self._covering(kind, parent.fqn, deleted_too)) is None:
            is_known = parent.id and not is_made_up(parent.id)
            exists = is_known or self._stored(parent.kind, parent.fqn, deleted_too=True)
            stored = super().inside(parent, kind, deleted_too=deleted_too) if exists else ()
            listing = self._listings[(kind, parent.fqn), deleted_too] = {it.fqn: it for it in stored}
        return listing

    def _covering(self, kind: str, parent: str, deleted_too: bool) -> dict[str, StoredAsset] | None:
        """An earlier listing that has all the assets of this kind in the parent."""
        while parent:
            for key in (((kind, parent), True), ((kind, parent), deleted_too)):
                if key in self._listings:
                    return self._listings[key]
            parent = names.parent(parent)
        return None

    def _with_drafts(self, kind: str, fqn: str, stored: StoredAsset | None) -> StoredAsset | None:
        stored = stored and self._vocabulary.terms.relabelled(stored, self._vocabulary.implied_by)
        applied, shown = self._drafted.get((kind, fqn), (0, stored))
        if not (differences := self._drafts.differences(kind, fqn, start=applied)):
            return shown
        if (asset := drafted_asset(kind, fqn, shown.load() if shown else None, differences)) is None:
            return None
        if shown is None:
            self._inherit(asset)
        if stored is None or stored.deleted:
            self._drafts.unwritten.update((asset.id, fqn))
        self._vocabulary.derive(asset)
        shown = StoredAsset.of(asset, is_planned=True)
        self._drafted[kind, fqn] = applied + len(differences), shown
        return shown

    def _inherit(self, asset: Asset) -> None:
        """Give a new asset what the server would take from its parent."""
        parent = asset.kind in PARENT_KIND and self.find(PARENT_KIND[asset.kind], names.parent(asset.fqn))
        asset.service_type = parent.service_type if parent else OUR_SERVICE_TYPES[0]
        if parent:
            asset.owners = asset.owners or [it.model_copy(update={"inherited": True}) for it in parent.owners]
            asset.domains = asset.domains or [it.model_copy(update={"inherited": True}) for it in parent.domains]
