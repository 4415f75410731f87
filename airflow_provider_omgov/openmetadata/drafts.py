"""Drafts: what a plan would change, in a form that later jobs and tasks can plan against.

A draft holds only the difference, with labels and columns keyed by name. So the drafts of two tasks that run side by
side add up, even on one table. It holds metadata alone, and never a cell's value.
"""

import base64
import json
import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, KeysView
from functools import reduce
from typing import Any, NamedTuple

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.common.spool import Spooled
from airflow_provider_omgov.openmetadata.entities import Asset, Label
from airflow_provider_omgov.openmetadata.lineage import StoredEdge
from airflow_provider_omgov.openmetadata.organization import Unit
from airflow_provider_omgov.openmetadata.stored import AnyAsset
from airflow_provider_omgov.spec.names import STATE_PROPERTIES

Json = dict[str, Any]
LABEL, EDGE, RESTRICTION = "label", "edge", "restriction"
"""The kinds of draft besides those of assets."""
MAX_PACKED_BYTES = 16 * 2**20
_TOO_LARGE = "too large"
_MADE_UP = "00000000-0000-5"
"""The start of every made-up id. The server's ids are UUIDs of version 4, so none starts like this."""
_COLUMN_LISTS = ("columns", "children")


class Draft(NamedTuple):
    """How a step would change one entity."""

    kind: str
    name: str
    difference: Json


def draft_of(entity: Asset | Label, before: Asset | None = None) -> Draft:
    """The draft of an entity as a step would leave it. `before` is the asset as it was read, unless it is new."""
    if isinstance(entity, Label):
        return Draft(LABEL, entity.tag, entity.as_json())
    return Draft(entity.kind, entity.fqn, _difference(_keyed_asset(before), _keyed_asset(entity)))


def unit_drafts(unit: Unit, before: Unit | None) -> list[Draft]:
    """The drafts of a step that creates or changes a team, domain, data product, classification, tag or service."""
    label = [draft_of(Label.automated(unit.fqn))] if unit.kind == "tag" else []
    return [Draft(unit.kind, unit.fqn, _difference(before.as_json() if before else {}, unit.as_json())), *label]


def deletion(asset: AnyAsset) -> list[Draft]:
    """The drafts of a step that soft-deletes an asset."""
    return [Draft(asset.kind, asset.fqn, {"deleted": True})]


def edge_drafts(edge: StoredEdge) -> list[Draft]:
    """The drafts of a step that changes or deletes an edge: one under the id of each end."""
    return [Draft(EDGE, end, edge.as_json()) for end in sorted({edge.upstream.id, edge.downstream.id})]


def made_up_id(kind: str, fqn: str) -> str:
    """The id that an asset has in plans until it is created. It is the same in every task."""
    return _MADE_UP + str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}:{fqn}"))[len(_MADE_UP) :]


def is_made_up(asset_id: str) -> bool:
    """Whether this is the id of an asset that is yet to be created."""
    return asset_id.startswith(_MADE_UP)


class Drafts:
    """The drafts of earlier plans, in order. Each is spooled as text until it is used."""

    def __init__(self) -> None:
        self._texts: dict[str, dict[str, list[Spooled[str]]]] = {}
        self.counts: Counter[str] = Counter()
        """How many drafts there are of each kind."""
        self.unwritten: set[str] = set()
        """The ids and FQNs of the assets shown so far that are yet to be created or restored."""

    def add(self, packed: str, task_id: str) -> None:
        """Add what `pack` made in that task."""
        if packed == _TOO_LARGE:
            raise ConfigurationError(
                f'The plan of the task "{task_id}" is over {MAX_PACKED_BYTES >> 20} MiB, too large to pass on; '
                "narrow this dry run with only, or split that task into shards."
            )
        self.extend(Draft(*json.loads(line)) for line in zlib.decompress(base64.b64decode(packed)).splitlines())

    def extend(self, drafts: Iterable[Draft]) -> None:
        for kind, name, difference in drafts:
            self._texts.setdefault(kind, {}).setdefault(name, []).append(Spooled(json.dumps(difference)))
            self.counts[kind] += 1

    def clear(self) -> None:
        self._texts.clear()
        self.counts.clear()
        self.unwritten.clear()

    def names(self, kind: str) -> KeysView[str]:
        """The names of the entities of one kind that have drafts."""
        return self._texts.get(kind, {}).keys()

    def mentioning(self, kind: str, text: str) -> list[str]:
        """The names of the entities of one kind whose drafts hold this text."""
        encoded = json.dumps(text)[1:-1]
        drafted = self._texts.get(kind, {}).items()
        return [name for name, texts in drafted if any(encoded in it.load() for it in texts)]

    def differences(self, kind: str, name: str, start: int = 0) -> list[Json]:
        return [json.loads(text.load()) for text in self._texts.get(kind, {}).get(name, [])[start:]]

    def applied(self, kind: str, name: str, content: Json) -> Json:
        """The JSON of an entity, with its drafts applied."""
        return reduce(_patched, self.differences(kind, name), content)


def drafted_asset(kind: str, fqn: str, before: Asset | None, differences: Iterable[Json]) -> Asset | None:
    """An asset with these drafts applied. None if it does not exist, and no draft creates it."""
    content = reduce(_patched, differences, _keyed_asset(before))
    if "kind" not in content:
        return None
    asset = Asset.model_validate({"id": made_up_id(kind, fqn)} | _listed(content))
    asset.extension = asset.properties
    asset.schema_definition = before.schema_definition if before else None
    return asset


def pack(drafts: Iterable[Draft]) -> str:
    """Drafts as one compressed text, for an XCom. Past the limit it gives a text that `Drafts.add` refuses."""
    compressor, packed = zlib.compressobj(), bytearray()
    for draft in drafts:
        packed += compressor.compress(f"{json.dumps(draft)}\n".encode())
        if len(packed) * 4 / 3 > MAX_PACKED_BYTES:  # as base64
            return _TOO_LARGE
    return base64.b64encode(packed + compressor.flush()).decode()


def _keyed_asset(asset: Asset | None) -> Json:
    if asset is None:
        return {}
    content = asset.as_json()
    content.pop("schemaDefinition", None)  # long, of no use to a later task, and a view's SQL may hold values
    for name in STATE_PROPERTIES:  # `state` has the same
        content.get("extension", {}).pop(name, None)
    return _keyed(content)


def _keyed(part: Json) -> Json:
    """An asset or a column, with its lists of labels and columns turned into objects."""
    keyed = part | {"tags": {label["tagFQN"]: label for label in part.get("tags", ())}}
    for field in _COLUMN_LISTS:
        if columns := part.get(field):
            keyed[field] = {column["name"]: _keyed(column) for column in columns}
            keyed["order"] = list(keyed[field])
    return keyed


def _listed(keyed: Json) -> Json:
    """The reverse of `_keyed`."""
    part = keyed | {"tags": list(keyed.get("tags", {}).values())}
    order = part.pop("order", ())
    for field in _COLUMN_LISTS:
        if isinstance(columns := part.get(field), dict):
            part[field] = [_listed(columns[name] | {"name": name}) for name in order if name in columns]
    return part


def _difference(before: Json, after: Json) -> Json:
    """The members that differ, with None for each value that is gone."""
    difference: Json = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict | None):
            if inner := _difference(old, new or {}):
                difference[key] = inner
        elif old != new and new != {}:
            difference[key] = new
    return difference


def _patched(content: Json, difference: Json) -> Json:
    """The reverse of `_difference`. An object that loses its last member goes too."""
    patched = dict(content)
    for key, value in difference.items():
        if isinstance(value, dict):
            inner = patched.get(key)
            patched[key] = _patched(inner if isinstance(inner, dict) else {}, value) or None
        else:
            patched[key] = value
    return {key: value for key, value in patched.items() if value is not None}
