"""Parts of the client that show planned restrictions, tags, pipelines and edges beside the stored ones."""

from typing import Any
from urllib.parse import unquote

from airflow_provider_omgov.openmetadata.access import Access
from airflow_provider_omgov.openmetadata.drafts import EDGE, LABEL, RESTRICTION, Drafts, is_made_up
from airflow_provider_omgov.openmetadata.entities import Label
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.lineage import Details, Lineage, StoredEdge
from airflow_provider_omgov.openmetadata.pipelines import Pipelines, fqn_of
from airflow_provider_omgov.openmetadata.state import RestrictionState
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary
from airflow_provider_omgov.openmetadata.wire import Ref
from airflow_provider_omgov.spec.workflow import Workflow

_EMPTY = {"data": ()}


class HttpWithDrafts(Http):
    """Sends its requests through another client, and carries the drafts to the parts below."""

    def __init__(self, live: Http, drafts: Drafts) -> None:
        super().__init__(live.endpoint)
        self._live, self.drafts, self.server_version = live, drafts, live.server_version

    def send(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """A read about an asset that is only planned gets an empty reply: it has no sample, settings or tests yet."""
        try:
            return self._live.send(method, path, body, **options)
        except NotFoundError:
            linked = str(options.get("params", {}).get("entityLink")).removesuffix(">").split("::")
            if method != "GET" or self.drafts.unwritten.isdisjoint((*map(unquote, path.split("/")), *linked)):
                raise
            return _EMPTY

    def find(self, path: str, **params: Any) -> Any:
        return None if (reply := super().find(path, **params)) is _EMPTY else reply


class AccessWithDrafts(Access):
    _http: HttpWithDrafts

    def restrictions(self) -> list[RestrictionState]:
        stored = super().restrictions()
        new = self._http.drafts.names(RESTRICTION) - {it.tag for it in stored}
        return [
            RestrictionState.model_validate(self._http.drafts.applied(RESTRICTION, it.tag, it.as_json()))
            for it in (*stored, *(RestrictionState(tag=tag) for tag in sorted(new)))
        ]


class VocabularyWithDrafts(Vocabulary):
    _http: HttpWithDrafts

    def find(self, tag: str) -> Label | None:
        planned = self._http.drafts.applied(LABEL, tag, {})
        return super().find(tag) or (Label.model_validate(planned) if planned else None)


class PipelinesWithDrafts(Pipelines):
    _http: HttpWithDrafts

    def is_current(self, workflow: Workflow) -> bool:
        """Whichever task writes a pipeline also brings its list of tasks up to date."""
        return fqn_of(workflow) in self._http.drafts.names("pipeline") or super().is_current(workflow)


class LineageWithDrafts(Lineage):
    _http: HttpWithDrafts

    def between(self, upstream: Ref, downstream: Ref) -> Details | None:
        ends = upstream.id, downstream.id
        details = None if any(map(is_made_up, ends)) else super().between(upstream, downstream)
        for edge in self._planned(downstream.id):
            if _ends(edge) == ends:
                details = edge.applied_to(details)
        return details

    def around(self, asset: AnyAsset, *, deleted_too: bool = False) -> list[StoredEdge]:
        """With `deleted_too`, what is to be pruned still shows: a mask must not be lifted by a step that may fail."""
        stored = () if is_made_up(asset.id) else super().around(asset, deleted_too=deleted_too)
        edges = {_ends(it): it for it in stored}
        for edge in (it for it in self._planned(asset.id) if not (deleted_too and it.removes)):
            known = edges.pop(_ends(edge), None)
            if details := edge.applied_to(known.details if known else None):
                edges[_ends(edge)] = StoredEdge(upstream=edge.upstream, downstream=edge.downstream, details=details)
        return [
            it for it in edges.values() if deleted_too or not any(map(self._is_retired, (it.upstream, it.downstream)))
        ]

    def _is_retired(self, end: Ref) -> bool:
        """Whether an earlier plan soft-deletes this asset."""
        return bool(self._http.drafts.applied(end.type, end.fully_qualified_name or "", {}).get("deleted"))

    def _planned(self, end: str) -> list[StoredEdge]:
        return [StoredEdge.model_validate(it) for it in self._http.drafts.differences(EDGE, end)]


def _ends(edge: StoredEdge) -> tuple[str, str]:
    return edge.upstream.id, edge.downstream.id
