"""Turns the SDK's writes of assets into drafts that a job may amend or refuse, and the drafts back into requests."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import jsonpatch
from jsonpointer import JsonPointerException

from airflow_provider_omgov.common.change import Change
from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata import names, releases
from airflow_provider_omgov.openmetadata.agents import type_of
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Labelled
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.kinds import KINDS, holder_of
from airflow_provider_omgov.openmetadata.patch import Operation, add, difference, essence, label_json, unchanged
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import Loading
from airflow_provider_omgov.openmetadata.wire import edited

Json = dict[str, Any]
Review = Callable[[Asset | None, Asset], Sequence[str]]
"""Takes an asset as it is stored and as a write would leave it. Amends the latter's labels, or returns objections."""

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_KIND_AT = {kind.route: name for name, kind in KINDS.items() if name != "glossaryTerm"}
_PARENT_FIELDS = ("databaseSchema", "database", "service")


@dataclass
class Reviewed:
    body: Any
    """What to send. None, or an empty batch, if all of it was refused."""
    refusals: list[Change] = field(default_factory=list)


class AssetWrites:
    def __init__(self, server: Server, start_review: Callable[[], Review]) -> None:
        """Call `start_review` for each request, so that each meets the restrictions of that moment."""
        self._server, self._start_review = server, start_review
        self._listed = lru_cache(maxsize=4)(self._list)

    def review(self, method: str, path: str, sent: Any, *, overrides: bool) -> Reviewed:
        """Review one request. `overrides` says that the tags which it sends replace the stored ones."""
        review = self._start_review()
        route, _, last = path.rpartition("/")
        match method:
            case "PUT" if kind := _KIND_AT.get(path):
                return _attempt(kind, sent["name"], partial(self._put, kind, sent, review))
            case "PUT" if last == "bulk" and (kind := _KIND_AT.get(route)):
                put = partial(self._put, kind, review=review, in_bulk=True, overrides=overrides)
                rows = [_attempt(kind, row["name"], partial(put, row)) for row in sent]
                return Reviewed([row.body for row in rows if row.body], [it for row in rows for it in row.refusals])
            case "PUT" if last == "dataModel":
                return _attempt("table", route, partial(self._dbt_model, route, sent, review))
            case "PATCH" if ID.fullmatch(last) and (kind := _KIND_AT.get(route)):
                return _attempt(kind, path, partial(self._patch, kind, path, sent, review))
        return Reviewed(sent)

    def _put(self, kind: str, sent: Json, review: Review, in_bulk: bool = False, overrides: bool = False) -> Json:
        fqn = self._fqn(sent)
        assets = self._server.assets

        def draft_over(stored: Asset | None) -> tuple[Asset, bool]:
            draft = Asset.from_reply(kind, sent | {"fullyQualifiedName": fqn, "domains": None})
            draft.state = stored.state.clone() if stored else draft.state
            return draft, not stored or _merge(stored, draft, overrides, self._server.http)

        is_listed = in_bulk and kind not in ("database", "databaseSchema")
        stored = (
            self._listed(kind, *_holder(kind, fqn)).get(fqn) if is_listed else assets.find(kind, fqn, deleted_too=True)
        )
        draft, keeps_all = draft_over(stored)
        if is_listed and not keeps_all:  # somebody may have tagged it since the listing
            draft, _ = draft_over(stored := assets.find(kind, fqn, deleted_too=True))
        request = deepcopy(sent)
        amended = _amended(review, stored, draft)
        for _, path, part in _parts(kind, request):
            if path in amended:
                part["tags"] = amended[path]
        if not stored and draft.properties:  # it holds the claims on the added labels
            self._server.properties.make_room_for_state(draft)
            request["extension"] = draft.properties
        elif stored and draft.state != stored.state:  # first, and by itself: a bot's PUT changes no custom property
            assets.update(assets.revived(stored), partial(_copy_state, draft))
        return request

    def _patch(self, kind: str, path: str, sent: list[Operation], review: Review) -> list[Operation]:
        watched = ("tags", *KINDS[kind].columns_at[:1])
        if not (operations := [it for it in sent if it["path"].split("/")[1] in watched]):
            return sent
        reply = self._server.http.get(path, fields=KINDS[kind].fields)
        stored, patched = Asset.from_reply(kind, reply), _applied(reply, operations)
        if sent[0]["path"] == "/updatedAt" and sent[0] != unchanged(stored):
            return sent  # it was made for an older version, and the server will refuse it
        amended = _amended(review, stored, draft := Asset.from_reply(kind, patched))
        added = [add(f"{pointer}/tags", amended[at]) for pointer, at, _ in _parts(kind, patched) if at in amended]
        if draft.state != stored.state:
            self._server.properties.make_room_for_state(noted := edited(stored, partial(_copy_state, draft)))
            added += essence(difference(stored, noted))
        return [unchanged(stored), *sent, *added] if added else sent

    def _dbt_model(self, path: str, sent: Json, review: Review) -> Json:
        """Review a dbt model's tags. They replace those that they exclude, and on some servers all automated ones."""
        stored = Asset.from_reply("table", self._server.http.get(path, fields=KINDS["table"].fields))
        request, draft = deepcopy(sent), stored.clone()
        modelled = {column["name"].lower(): column for column in request.get("columns") or ()}
        parts = {"": request} | {
            names.join(it.name): modelled[it.name.lower()] for it in stored.columns if it.name.lower() in modelled
        }
        drafted = draft.parts()
        for at, part in parts.items():
            drafted[at].tags = Labelled.model_validate({"name": "", "tags": part.get("tags") or []}).tags
        for at, labels in _amended(review, stored, draft).items():
            parts.get(at, {})["tags"] = labels
        return request

    def _fqn(self, sent: Json) -> str:
        """The FQN that the server will give to what a request creates."""
        parents = [sent[it] for it in _PARENT_FIELDS if it in sent][:1]
        if container := sent.get("parent"):
            parents = [self._server.http.get(f"/containers/{segment(container['id'])}")["fullyQualifiedName"]]
        elif "dataModelType" in sent:
            parents.append("model")
        return ".".join([*parents, names.join(sent["name"].strip('"'))])

    def _list(self, kind: str, parent_kind: str, parent: str) -> Loading[str]:
        holder = Asset.new(parent_kind, *names.split(parent))
        return Loading({it.fqn: it for it in self._server.assets.inside(holder, kind, deleted_too=True)})


class _ObjectionError(ConfigurationError):
    def __init__(self, fqn: str, objections: Sequence[str]) -> None:
        super().__init__("; ".join(objections))
        self.fqn = fqn


def _attempt(kind: str, name: str, amend: Callable[[], Any]) -> Reviewed:
    """Run one review. An objection refuses the write, and so does a failure to review it."""
    try:
        return Reviewed(amend())
    except OmgovError as error:
        return Reviewed(None, [Change.failure(error.fqn if isinstance(error, _ObjectionError) else name, error, kind)])


def _copy_state(draft: Asset, asset: Asset) -> None:
    asset.state.sensitive_gone, asset.state.waiting = draft.state.sensitive_gone, draft.state.waiting


def _holder(kind: str, fqn: str) -> tuple[str, str]:
    """The kind and FQN of the schema or service by which such an asset is listed."""
    if kind in ("table", "storedProcedure"):
        return "databaseSchema", names.join(*names.split(fqn)[:3])
    return holder_of(kind, fqn)


def _amended(review: Review, stored: Asset | None, draft: Asset) -> dict[str, list[Json]]:
    """Run the review. Returns the labels of each part that it changed, by path."""
    before = {path: list(part.tags) for path, part in draft.parts().items()}
    if objections := review(stored, draft):
        raise _ObjectionError(draft.fqn, objections)
    changed = {path: part for path, part in draft.parts().items() if part.tags != before[path]}
    return {path: [label_json(label) for label in part.stored_labels] for path, part in changed.items()}


def _merge(stored: Asset, draft: Asset, overrides: bool, http: Http) -> bool:
    """Give the draft the labels that the server keeps in a PUT. Returns whether it keeps all of them."""

    def keep(old: Labelled, new: Labelled, is_retyped: bool = False) -> bool:
        is_dropped = is_retyped and http.has(releases.RETYPING_DROPS_TAGS)
        is_kept = not (is_dropped or (new.tags and (overrides or is_retyped)))
        new.tags += [label for label in old.tags if is_kept and label.tag not in new.tag_names]
        return is_kept and not is_retyped

    def keep_columns(olds: Sequence[Column], news: Sequence[Column]) -> Iterator[bool]:
        by_name = {column.name: column for column in news}
        for old in olds:
            new = by_name.get(old.name)
            yield new is not None and keep(old, new, type_of(old) != type_of(new))
            if new and type_of(old) == type_of(new):
                yield from keep_columns(old.children or (), new.children or ())

    kept = [keep(stored, draft), *keep_columns(stored.columns, draft.columns)]
    return all(kept)


def _applied(document: Json, operations: Sequence[Operation]) -> Json:
    document = deepcopy(document)
    for operation in deepcopy(operations):
        if operation["op"] == "replace" and not operation["path"].rpartition("/")[2].isdigit():
            operation["op"] = "add"  # as recent servers take it
        # What does not apply here is about a field that was not read, or the server will refuse it too.
        with suppress(jsonpatch.JsonPatchException, JsonPointerException):
            jsonpatch.apply_patch(document, [operation], in_place=True)
    return document


def _parts(kind: str, document: Json) -> Iterator[tuple[str, str, Json]]:
    """An asset's JSON and its columns', each after its JSON pointer and its path."""

    def walk(columns: Sequence[Json], pointer: str, prefix: str) -> Iterator[tuple[str, str, Json]]:
        for index, column in enumerate(columns):
            yield (at := f"{pointer}/{index}"), (path := prefix + names.join(column["name"])), column
            yield from walk(column.get("children") or (), f"{at}/children", f"{path}.")

    yield "", "", document
    columns: Any = document if KINDS[kind].columns_at else None
    for key in KINDS[kind].columns_at:
        columns = (columns or {}).get(key)
    yield from walk(columns or (), "/" + "/".join(KINDS[kind].columns_at), "")
