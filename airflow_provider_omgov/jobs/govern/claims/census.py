"""Reads the whole catalog, and lists who claims what in it."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.suggestions import did_you_mean
from airflow_provider_omgov.engine.provenance.marks import is_source, mark_of
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.jobs.govern.curate.curator import in_words
from airflow_provider_omgov.jobs.govern.glossary.claims import claims_on
from airflow_provider_omgov.jobs.govern.organization.record import notes_in
from airflow_provider_omgov.jobs.govern.restrict.marks import restrictions_by_mark
from airflow_provider_omgov.jobs.rows.marked import MARKED
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.contracts import CONTRACT
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.glossaries import Term
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.packing import is_packed
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.state import LEDGER, PROPERTY, RESULTS
from airflow_provider_omgov.openmetadata.stored import AnyAsset, StoredAsset
from airflow_provider_omgov.spec.globs import matches
from airflow_provider_omgov.spec.names import RECORDS_SERVICE

log = logging.getLogger(__name__)

NOTE = "note"
"""The kind of claim that only helps its task to find or finish its work."""
_LABEL_KINDS = {"": "tag", " (propagation)": "carried tag", " (restriction)": "restricting tag"}


@dataclass(frozen=True, order=True)
class ListedClaim:
    mark: str
    kind: str
    service: str
    """Empty for what is in no service, such as a team or a term."""
    entity: str
    detail: str


class Census:
    """Every claim in the catalog. A soft-deleted asset cannot be written, so its claims are not among `claims`."""

    def __init__(self, server: Server) -> None:
        everything = list(_walk(server))
        self.assets = [it for it in everything if not it.deleted or is_record(it)]
        self.terms = list(server.glossaries.everywhere())
        self.marks_on: dict[StoredAsset, set[str]] = {}
        """For each asset that holds any of this provider's state, the marks that this names."""
        self.marks_on_deleted: dict[StoredAsset, set[str]] = {}
        """The same for the soft-deleted assets."""
        self._unreadable: dict[Change, str] = {}
        claims, fqns = list(_of_restrictions(server)), {it.id: it.fqn for it in everything}
        for stored in everything:
            if PROPERTY not in (asset := stored.load()).extension:
                continue
            if stored.deleted and not is_record(stored):
                self.marks_on_deleted[stored] = {it.mark for it in _of_asset(asset, fqns)}
            elif self._check_state(asset):
                claims += (found := [*_of_asset(asset, fqns), *_of_record(asset)])
                self.marks_on[stored] = {*(it.mark for it in found), *map(mark_of, stored.claimants)}
        claims += (claim for term in self.terms if self._check_state(term) for claim in _of_term(term))
        self.claims = sorted(set(claims))

    @property
    def failures(self) -> list[Change]:
        """The assets whose state cannot be read."""
        return list(self._unreadable)

    @cached_property
    def marks(self) -> list[str]:
        return sorted({it.mark for it in self.claims})

    def marks_with(self, kind: str) -> set[str]:
        """The marks that have a claim of this kind."""
        return {it.mark for it in self.claims if it.kind == kind}

    def of(self, glob: str) -> list[ListedClaim]:
        """The claims of a mark, or of all that a glob matches."""
        marks = set(self.named([glob]))
        return [it for it in self.claims if it.mark in marks]

    def named(self, globs: Sequence[str], also: Collection[str] = ()) -> list[str]:
        """The marks that these names or globs stand for. Each must find one, which may be one of `also`."""
        known, found = {*self.marks, *also}, set()
        for glob in globs:
            if not (matched := {glob} & known or {it for it in known if matches(it, glob)}):
                hint = did_you_mean(glob, sorted(known))
                raise ConfigurationError(
                    f'Nothing in OpenMetadata is claimed under the mark "{glob}"{hint}; `omgov claims` lists the marks.'
                )
            found |= matched
        return sorted(found)

    def holding(self, marks: Collection[str]) -> list[StoredAsset]:
        """The assets whose state names any of these marks."""
        return [asset for asset, its in self.marks_on.items() if not its.isdisjoint(marks)]

    def out_of_reach(self, marks: Collection[str]) -> Iterator[Change]:
        """The findings for the assets on which these marks' claims cannot be changed."""
        spellings = [json.dumps(it, ensure_ascii=False).rstrip('"') for it in marks]
        for failure, text in self._unreadable.items():
            if is_packed(text) or any(it in text for it in spellings):
                yield failure
        if deleted := sorted(it.fqn for it, its in self.marks_on_deleted.items() if not its.isdisjoint(marks)):
            detail = (
                f"their claims stay, as they cannot be written; run this again if one returns: {listed(deleted, 3)}"
            )
            yield Change("deleted assets", "skipped", detail, "claims on")

    def _check_state(self, asset: Asset) -> bool:
        """Return whether the asset's state can be read, and note a failure if it cannot."""
        if asset.state_error:
            failure = Change(asset.fqn, "failed", asset.state_error, asset.kind, permanent=True)
            self._unreadable[failure] = str(asset.extension[PROPERTY])
        return not asset.state_error


def is_record(asset: AnyAsset) -> bool:
    """Whether it is the pipeline on which a mark keeps its notes."""
    return asset.kind == "pipeline" and asset.place[0] == RECORDS_SERVICE


def _walk(server: Server) -> Iterator[StoredAsset]:
    """Yield every asset that can hold state, except terms. The catalog keeps these listings for the later jobs."""
    assets = server.assets
    for service_kind, kinds in ASSETS_OF_SERVICE.items():
        for service in list(assets.everywhere(service_kind)):
            log.info("Reading the claims in %s", service.name)
            if service_kind != "databaseService":
                yield from (it for kind in kinds for it in assets.inside(service, kind, deleted_too=True))
                continue
            yield from (databases := list(assets.inside(service, "database", deleted_too=True)))
            for database in (it for it in databases if not it.deleted):
                yield from assets.inside(database, "databaseSchema", deleted_too=True)
                yield from assets.inside(database, "table", deleted_too=True)
    yield from assets.everywhere("storedProcedure")  # the server cannot list those of one service


def _of_asset(asset: Asset, fqns: Mapping[str, str]) -> Iterator[ListedClaim]:
    service = asset.place[0]
    return (ListedClaim(mark_of(who), kind, service, asset.fqn, detail) for who, kind, detail in _in_state(asset, fqns))


def _in_state(asset: Asset, fqns: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """The claimant, kind and detail of each claim."""
    state = asset.state
    for who, tags in state.labels.items():
        kind = _LABEL_KINDS.get(who.removeprefix(mark_of(who)), "tag")
        yield from ((who, kind, _on(tag, path)) for tag, paths in tags.items() for path in paths)
    for who, risks in state.risks.items():
        yield from ((who, "carried tag", _on(it.tag, it.column)) for it in risks)
    for who, fields in state.values.items():
        if who.endswith(LEDGER):
            yield from [(who, "contract", "")] * any(it.startswith(CONTRACT) for it in fields)
            yield from [(who, "test results", "")] * (RESULTS in fields)
        elif not is_source(who):
            yield from ((who, "value", in_words(name)) for name in fields)
    for who, notes in state.handovers.items():
        yield from ((who, "waiting value", in_words(name)) for name, it in notes.items() if it.wants is not None)
    for who, sources in state.edges.items():
        yield from ((who, "edge", f"from {fqns.get(source, source)}") for source in sources)
    for who, keys in state.quality.tests.items() if state.quality else ():
        yield from ((who, "test", names.dotted(key)) for key in keys)
    yield from ((mark, job, "") for job, values in MARKED.items() if (mark := values.mark_in(state)))
    yield from ((who, NOTE, "its selector") for who in state.selectors)
    yield from ((who, NOTE, "asset events that it has yet to send") for who in state.unannounced)
    yield from ((who, NOTE, "where it has claims") for who in (*state.visited, *state.glossaries))


def _on(tag: str, path: str) -> str:
    return f"{tag} on {names.dotted(path)}" if path else tag


def _of_record(record: Asset) -> Iterator[ListedClaim]:
    mark = names.unescape(record.name)
    if record.state.row_work:
        yield ListedClaim(mark, NOTE, RECORDS_SERVICE, record.fqn, "what it does with its sources' rows")
    for (kind, fqn), notes in notes_in(record).items():
        service = names.place(fqn)[0] if kind in ASSETS_OF_SERVICE else ""
        details = ["created"] * bool(notes.made or notes.maker) + [it.replace("_", " ") for it in notes.fields]
        for detail in details or ["declared"]:
            yield ListedClaim(mark, "organization", service, f"{kind} {fqn}", detail)


def _of_term(term: Term) -> Iterator[ListedClaim]:
    for mark in {*term.state.imported, *term.state.terms}:
        if not (claim := term.state.terms.get(mark)) or not claim.left:
            fields = sorted({it.partition(" +")[0].replace("_", " ") for it in claims_on(term, mark)})
            yield ListedClaim(mark, "term", "", term.fqn, ", ".join(fields) or "declared")


def _of_restrictions(server: Server) -> Iterator[ListedClaim]:
    for mark, held in restrictions_by_mark(server).items():
        yield from (ListedClaim(mark, "restriction", "", f"policy {it.policy}", str(it)) for it in held)
