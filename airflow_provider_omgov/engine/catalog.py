"""OpenMetadata as a dry run sees it: what is stored, with the drafts of earlier tasks on top. Jobs cannot tell."""

from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import unquote

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.access import Access
from airflow_provider_omgov.openmetadata.assets import Assets
from airflow_provider_omgov.openmetadata.drafts import EDGE, LABEL, RESTRICTION, Drafts
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import OUR_SERVICE_TYPES
from airflow_provider_omgov.openmetadata.lineage import Details, Lineage, StoredEdge, links
from airflow_provider_omgov.openmetadata.packing import packed
from airflow_provider_omgov.openmetadata.pipelines import Pipelines, fqn_of
from airflow_provider_omgov.openmetadata.properties import Properties
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import RestrictionState
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.spec.workflow import Workflow

_PARENT = {"table": "databaseSchema", "databaseSchema": "database", "database": "databaseService"}
_EMPTY = {"data": ()}


class Preview(Server):
    def __init__(self, server: Server, drafts: Drafts) -> None:
        super().__init__(http := _Http(server.http))
        self.access = _Access(http, drafts)
        self.assets = _Assets(http, self.properties, drafts)
        self.lineage = _Lineage(http, drafts)
        self.pipelines = _Pipelines(http, self.properties, drafts)
        self.vocabulary = _Vocabulary(http, drafts)


class _Http(Http):
    def __init__(self, http: Http) -> None:
        super().__init__(http.endpoint)
        self.server_version = http.server_version
        self.planned: set[str] = set()
        """The ids and FQNs of the assets seen so far that are yet to be created or restored."""

    def get(self, path: str, **params: Any) -> Any:
        """An asset that is only planned has no sample, settings, tests or stored edges, so the reply is empty."""
        try:
            return super().get(path, **params)
        except NotFoundError:
            linked = str(params.get("entityLink")).removesuffix(">").split("::")
            if self.planned.isdisjoint((*map(unquote, path.split("/")), *linked)):
                raise
            return _EMPTY

    def find(self, path: str, **params: Any) -> Any:
        return None if (reply := super().find(path, **params)) is _EMPTY else reply


class _Assets(Assets):
    def __init__(self, http: _Http, properties: Properties, drafts: Drafts) -> None:
        super().__init__(http, properties)
        self._drafts, self._planned = drafts, http.planned
        self._parent = cache(self.find)

    def find(self, kind: str, fqn: str, *, deleted_too: bool = False) -> Asset | None:
        if fqn not in self._drafts.names(kind):
            return super().find(kind, fqn, deleted_too=deleted_too)
        return self._drafted(kind, fqn, super().find(kind, fqn, deleted_too=True), deleted_too)

    def inside(self, parent: Asset, kind: str, *, deleted_too: bool = False) -> Iterator[Asset]:
        if not (drafted := {fqn for fqn in self._drafts.names(kind) if fqn.startswith(f"{parent.fqn}.")}):
            return super().inside(parent, kind, deleted_too=deleted_too)
        is_stored = super().find(parent.kind, parent.fqn, deleted_too=True)
        stored = super().inside(parent, kind, deleted_too=True) if is_stored else iter(())
        return self._merged(kind, stored, drafted, deleted_too)

    def everywhere(self, kind: str) -> Iterator[Asset]:
        stored = {it.fqn: it for it in super().everywhere(kind)}
        yield from (it for fqn, it in stored.items() if fqn not in self._drafts.names(kind))
        yield from filter(None, (self.find(kind, fqn) for fqn in self._drafts.names(kind)))

    def service_names(self) -> list[str]:
        planned = (names.split(fqn)[0] for fqn in self._drafts.names("databaseService"))
        return list(dict.fromkeys((*super().service_names(), *planned)))

    def _merged(self, kind: str, stored: Iterator[Asset], drafted: set[str], deleted_too: bool) -> Iterator[Asset]:
        for asset in stored:
            if asset.fqn in drafted:
                drafted.remove(asset.fqn)
                yield from map(packed, filter(None, [self._drafted(kind, asset.fqn, asset, deleted_too)]))
            elif deleted_too or not asset.deleted:
                yield asset
        yield from map(packed, filter(None, (self._drafted(kind, fqn, None, deleted_too) for fqn in sorted(drafted))))

    def _drafted(self, kind: str, fqn: str, stored: Asset | None, deleted_too: bool) -> Asset | None:
        asset = self._drafts.asset(kind, fqn, stored)
        if asset is None or (asset.deleted and not deleted_too):
            return None
        if stored is None:
            self._inherit(asset)
        if stored is None or stored.deleted:
            self._planned.update((asset.id, fqn))
        return asset

    def _inherit(self, asset: Asset) -> None:
        """Give a new asset what the server would take from its parent."""
        parent = asset.kind in _PARENT and self._parent(_PARENT[asset.kind], names.join(*names.split(asset.fqn)[:-1]))
        asset.service_type = parent.service_type if parent else OUR_SERVICE_TYPES[0]
        if parent:
            asset.owners = asset.owners or _inherited(parent.owners)
            asset.domains = asset.domains or _inherited(parent.domains)


def _inherited(refs: list[Ref]) -> list[Ref]:
    return [ref.model_copy(update={"inherited": True}) for ref in refs]


class _Access(Access):
    def __init__(self, http: Http, drafts: Drafts) -> None:
        super().__init__(http)
        self._drafts = drafts

    def restrictions(self) -> list[RestrictionState]:
        stored = super().restrictions()
        new = self._drafts.names(RESTRICTION) - {it.tag for it in stored}
        return [
            RestrictionState.model_validate(self._drafts.applied(RESTRICTION, it.tag, it.as_json()))
            for it in (*stored, *(RestrictionState(tag=tag) for tag in sorted(new)))
        ]


class _Vocabulary(Vocabulary):
    def __init__(self, http: Http, drafts: Drafts) -> None:
        super().__init__(http)
        self._drafts = drafts

    def find(self, tag: str) -> Label | None:
        planned = self._drafts.applied(LABEL, tag, {})
        return super().find(tag) or (Label.model_validate(planned) if planned else None)


class _Pipelines(Pipelines):
    def __init__(self, http: Http, properties: Properties, drafts: Drafts) -> None:
        super().__init__(http, properties)
        self._drafts = drafts

    def is_current(self, workflow: Workflow) -> bool:
        """Whichever task writes a pipeline also brings its list of tasks up to date."""
        return fqn_of(workflow) in self._drafts.names("pipeline") or super().is_current(workflow)


class _Lineage(Lineage):
    def __init__(self, http: Http, drafts: Drafts) -> None:
        super().__init__(http)
        self._edges: dict[str, list[StoredEdge]] = {}
        """The planned edges, under the id of each end."""
        for name in drafts.names(EDGE):
            for edge in map(StoredEdge.model_validate, drafts.differences(EDGE, name)):
                for end in set(_ends(edge)):
                    self._edges.setdefault(end, []).append(edge)

    def between(self, upstream: Ref, downstream: Ref) -> Details | None:
        details = super().between(upstream, downstream)
        for edge in self._edges.get(downstream.id, ()):
            if _ends(edge) == (upstream.id, downstream.id):
                details = _joined(details, edge.details)
        return details

    def around(self, asset: Asset, *, deleted_too: bool = False) -> list[StoredEdge]:
        edges = {_ends(it): it for it in super().around(asset, deleted_too=deleted_too)}
        for edge in self._edges.get(asset.id, ()):
            known = edges.get(_ends(edge))
            details = _joined(known.details if known else None, edge.details)
            edges[_ends(edge)] = edge.model_copy(update={"details": details})
        return list(edges.values())


def _ends(edge: StoredEdge) -> tuple[str, str]:
    return edge.upstream.id, edge.downstream.id


def _joined(known: Details | None, planned: Details) -> Details:
    """A write only adds to an edge."""
    if known is None:
        return planned
    joined = Details.model_validate(planned.as_json() | known.as_json())
    joined.columns_lineage = links(known.pairs | planned.pairs) or None
    return joined
