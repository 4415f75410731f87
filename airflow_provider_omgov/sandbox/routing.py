"""Requests as handlers see them, and the table that finds a handler."""

import json
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, TypeVar

from airflow_provider_omgov.common.clock import now
from airflow_provider_omgov.sandbox import sdk
from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.errors import BadRequest, HttpError, Unreadable
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.releases import Behaviour
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore
from airflow_provider_omgov.sandbox.tokens import authenticate

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Reply(NamedTuple):
    """What a handler returns when the status is not 200."""

    status: int
    body: Any


@dataclass
class Call:
    store: EntityStore
    method: str
    path: list[str]  # the decoded segments after /api
    query: Mapping[str, str]
    headers: Mapping[str, str]
    content: bytes
    by_name: bool = False  # whether the route has `/name/`, and so takes FQNs in place of ids

    @cached_property
    def subject(self) -> Principal:
        return authenticate(self.store, self.headers.get("authorization", ""))

    @property
    def include(self) -> str:
        return self.query.get("include", "non-deleted")

    def entity(self, kind: str, key: str, include: str = "non-deleted") -> EntityRecord:
        """Look up an entity that the path names, by its id or its FQN."""
        return (self.store.get_by_name if self.by_name else self.store.get)(kind, key, include)

    def permitted(self, operation: str, entity: EntityRecord) -> EntityRecord:
        self.subject.require(operation, entity)
        return entity

    def fields(self, kind: EntityType) -> Set[str]:
        text = self.query.get("fields", "")
        if text == "*":
            return kind.properties
        fields = set(text.replace(" ", "").split(",")) - {""}
        if unknown := fields - kind.properties:
            raise BadRequest(f"Invalid field name {min(unknown)}")
        return fields

    def flag(self, name: str, default: bool = False) -> bool:
        return self.query.get(name, str(default)).lower() == "true"

    def number(self, name: str, default: int, most: float = float("inf")) -> int:
        text = self.query.get(name, str(default))
        if not text.isdecimal() or int(text) > most:
            raise BadRequest(f"[query param {name} must be a number between 0 and {most}]")
        return int(text)

    def between(self, series: list[Json]) -> Json:
        """Answer with the points of a time series from `startTs` to `endTs`, the newest first."""
        start, end = self.number("startTs", 0), self.number("endTs", now())
        points = [point for point in series if start <= point.get("timestamp", 0) <= end]
        points.sort(key=lambda point: point.get("timestamp", 0), reverse=True)
        return {"data": points, "paging": {"total": len(points)}}

    def json(self, media_type: str = "application/json") -> Any:
        if self.headers.get("content-type", "").partition(";")[0].strip() != media_type:
            raise HttpError(415)
        try:
            return json.loads(self.content, parse_constant=_refuse)
        except ValueError:
            raise Unreadable("Unable to process JSON") from None

    def body(self, model: str) -> Json:
        return sdk.validated(model, self.json())

    def patch(self) -> list[Json]:
        steps = self.json("application/json-patch+json")
        if not isinstance(steps, list) or not all(
            isinstance(step, dict) and "op" in step and isinstance(step.get("path"), str) for step in steps
        ):
            raise Unreadable("Unable to process JSON")
        return steps


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


class Route(NamedTuple):
    methods: list[str]
    steps: list[str]
    handler: Callable[..., Any]
    public: bool
    needs: str | None
    only: Behaviour

    def matches(self, path: list[str]) -> bool:
        """Compare decoded segments. An FQN may hold an encoded slash, on which Starlette's router would split."""
        pairs = zip(self.steps, path, strict=False)
        return len(self.steps) == len(path) and all(step == segment or step[0] == "{" for step, segment in pairs)


_ALWAYS = Behaviour()
_ROUTES: dict[tuple[str, ...], list[Route]] = {}  # by their first two segments


def route(
    methods: str, path: str, needs: str | None = None, *, public: bool = False, only: Behaviour = _ALWAYS
) -> Callable[[Handler], Handler]:
    """Register a handler for methods such as "PUT POST". It gets the call, and each `{placeholder}`'s segment.

    For `{id:table}` or `{fqn:table}` it gets that table instead. `needs` is the operation to be allowed on it.
    `only` names the releases that have the route.
    """

    def register(handler: Handler) -> Handler:
        steps = ["v1", *path.split("/")]
        _ROUTES.setdefault(tuple(steps[:2]), []).append(Route(methods.split(), steps, handler, public, needs, only))
        return handler

    return register


def answer(call: Call) -> Any:
    """Find the route, authenticate, look up what the path names, authorize, and call the handler."""
    call.store.replicas.take_request()
    matching = [it for it in _ROUTES.get(tuple(call.path[:2]), ()) if it.matches(call.path) and it.only.applies()]
    if not (allowed := [it for it in matching if call.method in it.methods]):
        raise HttpError(405 if matching else 404)
    # A literal beats a placeholder, and a later route an earlier one.
    found = min(reversed(allowed), key=lambda it: [step[0] == "{" for step in it.steps])
    if not found.public:
        call.subject  # noqa: B018 (reading it checks the token)
    call.by_name = "name" in found.steps
    arguments: list[Any] = []
    for step, segment in zip(found.steps, call.path, strict=True):
        if step[0] == "{":
            key, _, kind = step.strip("{}").partition(":")
            look_up = call.store.get if key == "id" else call.store.get_by_name
            arguments.append(look_up(kind, segment) if kind else segment)
    if found.needs:
        call.subject.require(found.needs, arguments[0])
    return found.handler(call, *arguments)
