"""Requests as handlers see them, and the table that finds a handler."""

import json
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, TypeVar

from airflow_provider_omgov.sandbox import sdk, tokens
from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.errors import BadRequest, HttpError, Unreadable
from airflow_provider_omgov.sandbox.kinds import EntityType
from airflow_provider_omgov.sandbox.sdk import Json
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Reply(NamedTuple):
    """What a handler returns when the status is not 200."""

    status: int
    body: Any


@dataclass
class Call:
    store: EntityStore
    method: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    content: bytes
    by_name: bool = False  # whether the route has `/name/`, and so takes FQNs in place of ids

    @cached_property
    def subject(self) -> Principal:
        return Principal(self.store, tokens.authenticate(self.store, self.headers.get("authorization", "")))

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

    def answer(self, call: Call, segments: list[str]) -> Any:
        """Authenticate, look up what the path names, authorize, and call the handler."""
        if not self.public:
            _ = call.subject
        call.by_name = "name" in self.steps
        filled = zip(self.steps, segments, strict=True)
        arguments = [_argument(call.store, step, segment) for step, segment in filled if step[0] == "{"]
        if self.needs:
            call.subject.require(self.needs, arguments[0])
        return self.handler(call, *arguments)


def _argument(store: EntityStore, placeholder: str, segment: str) -> EntityRecord | str:
    key, _, kind = placeholder.strip("{}").partition(":")
    if not kind:
        return segment
    return store.get(kind, segment) if key == "id" else store.get_by_name(kind, segment)


class Router:
    """Finds handlers by decoded path segments. An FQN may hold an encoded slash, on which Starlette's would split."""

    def __init__(self) -> None:
        self.routes: list[Route] = []

    def on(
        self, methods: str, path: str, needs: str | None = None, *, public: bool = False
    ) -> Callable[[Handler], Handler]:
        """Register a handler for methods such as "PUT POST". It gets the call, and each `{placeholder}`'s segment.

        For `{id:table}` or `{fqn:table}` it gets that table instead. `needs` is the operation to be allowed on it.
        """

        def register(handler: Handler) -> Handler:
            self.routes.append(Route(methods.split(), path.strip("/").split("/"), handler, public, needs))
            return handler

        return register

    def find(self, method: str, segments: list[str]) -> Route:
        matching = [
            route
            for route in self.routes
            if route.steps[0] == segments[0]
            and len(route.steps) == len(segments)
            and all(step == segment or step[0] == "{" for step, segment in zip(route.steps, segments, strict=True))
        ]
        if not matching:
            raise HttpError(404)
        allowed = [route for route in matching if method in route.methods]
        if not allowed:
            raise HttpError(405)
        # A literal beats a placeholder, and a later route an earlier one.
        return min(reversed(allowed), key=lambda route: [step[0] == "{" for step in route.steps])


api = Router()
"""The routes under /api/v1."""
