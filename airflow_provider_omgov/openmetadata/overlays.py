"""Parts of the client that show what is planned, such as teams, tags and edges, beside what is stored."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Any
from urllib.parse import unquote

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import folded
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import EDGE, LABEL, Drafts, is_made_up
from airflow_provider_omgov.openmetadata.entities import Label
from airflow_provider_omgov.openmetadata.errors import NotFoundError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.lineage import Details, Lineage, StoredEdge
from airflow_provider_omgov.openmetadata.organization import Unit, Units
from airflow_provider_omgov.openmetadata.people import Party, PartyKind, People
from airflow_provider_omgov.openmetadata.pipelines import Pipelines, fqn_of
from airflow_provider_omgov.openmetadata.planned_terms import PlannedTerms
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.openmetadata.vocabulary import DataProduct, Vocabulary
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


class VocabularyWithDrafts(Vocabulary):
    _http: HttpWithDrafts

    def __init__(self, http: HttpWithDrafts) -> None:
        super().__init__(http)
        self.terms = PlannedTerms(http.drafts)
        self._find_stored: Callable[[str], Label | None] = cache(super().find)

    def stop_planning(self) -> None:
        """While jobs plan, each tag is looked up once. From now on the run may define more."""
        self._find_stored = super().find
        self.forget()

    def find(self, tag: str) -> Label | None:
        if (renamed := self.terms.becomes(tag)) != tag:
            raise ConfigurationError(f'The term "{tag}" becomes "{renamed}" in this run; use that name.')
        planned = self._http.drafts.applied(LABEL, tag, {})
        stored = self._find_stored(tag)
        return stored.model_copy() if stored else Label.model_validate(planned) if planned else None

    def domain(self, name: str) -> Ref:
        return unit.ref if (unit := _planned(self._http.drafts, "domain", name)) else super().domain(name)

    def data_product(self, name: str) -> DataProduct:
        unit = _planned(self._http.drafts, "dataProduct", name)
        return DataProduct.model_validate(unit.as_json()) if unit else super().data_product(name)

    def _read_exists(self, tag: str) -> bool:
        return tag in self._http.drafts.names(LABEL) or (self.terms.becomes(tag) == tag and super()._read_exists(tag))

    def _read_implied_by(self, term: str) -> set[str]:
        return super()._read_implied_by(term) if (planned := self.terms.brings(term)) is None else planned

    def _read_is_exclusive(self, source: str, parent: tuple[str, ...]) -> bool:
        if source == "Glossary":
            return super()._read_is_exclusive(source, names.split(self.terms.was(names.join(*parent))))
        unit = _planned(self._http.drafts, "classification", names.join(*parent))
        return unit.mutually_exclusive if unit else super()._read_is_exclusive(source, parent)


class PeopleWithDrafts(People):
    _http: HttpWithDrafts

    def __init__(self, http: HttpWithDrafts) -> None:
        super().__init__(http)
        self._shown: dict[tuple[PartyKind, int], dict[str, Party]] = {}
        """By kind, and the number of drafts that it shows."""

    def read(self, party: Party) -> Party:
        is_planned = party.kind == "team" and _planned(self._http.drafts, "team", names.join(party.name))
        return self.named(party.name, "team") if is_planned else super().read(party)

    def _directory(self, kind: PartyKind) -> dict[str, Party]:
        stored, count = super()._directory(kind), self._http.drafts.counts["team"]
        if count and (kind, count) not in self._shown:
            self._shown[kind, count] = self._with_teams(stored) if kind == "team" else self._with_members(stored)
        return self._shown[kind, count] if count else stored

    def _with_teams(self, teams: dict[str, Party]) -> dict[str, Party]:
        drafts, shown = self._http.drafts, dict(teams)
        for fqn in drafts.names("team"):
            draft, name = drafts.applied("team", fqn, {}), folded(names.split(fqn)[0])
            if name not in teams and "id" in draft:
                shown[name] = Party.from_reply("team", draft)
            elif name in teams and "parents" in draft:
                shown[name] = teams[name].model_copy(update={"teams": list(map(Ref.model_validate, draft["parents"]))})
        return shown

    def _with_members(self, users: dict[str, Party]) -> dict[str, Party]:
        drafts, teams = self._http.drafts, self._directory("team")
        members: dict[str, set[str]] = {}
        for fqn in drafts.names("team"):
            changes = [it["users"] or () for it in drafts.differences("team", fqn) if "users" in it]
            if changes and (team := teams.get(folded(names.split(fqn)[0]))):
                members[team.id] = {it["id"] for it in changes[-1]}
        refs = {it.id: it.ref for it in teams.values()}

        def moved(user: Party) -> Party:
            joined = (refs[team] for team, ids in members.items() if user.id in ids)
            return user.model_copy(update={"teams": [*(it for it in user.teams if it.id not in members), *joined]})

        return {name: moved(user) for name, user in users.items()} if members else users


class UnitsWithDrafts(Units):
    _http: HttpWithDrafts

    def all(self, kind: str, needed: Collection[str] | None = None) -> dict[str, Unit]:
        drafts, units = self._http.drafts, super().all(kind, needed)
        for fqn in drafts.names(kind):
            if "id" in (content := drafts.applied(kind, fqn, units[fqn].as_json() if fqn in units else {})):
                units[fqn] = Unit.model_validate(content)
        return units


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


def _planned(drafts: Drafts, kind: str, fqn: str) -> Unit | None:
    """The team, domain, data product or classification of this name, if it is yet to be created."""
    content = drafts.applied(kind, fqn, {})
    return Unit.model_validate(content) if "id" in content else None


def _ends(edge: StoredEdge) -> tuple[str, str]:
    return edge.upstream.id, edge.downstream.id
